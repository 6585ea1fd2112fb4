"""The model for records: an LSTM decoder that attends to the source, copies and keeps a checklist.

No step's attention feeds the next step's LSTM. So a whole sentence is attended in a few batched
products, after one pass of the same recurrence as the paper's model has.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad, softplus

from trainable.models.kernels.layers import Linear, dense, sum_rows, uniform
from trainable.models.kernels.lstm import unroll
from trainable.models.kernels.softmax import picked_log_probs
from trainable.models.kernels.stacked import with_spare_rows
from trainable.models.protocol import Inputs, Shape, State, Text
from trainable.models.source import Source, SourceEncoder, as_known
from trainable.settings import ModelSettings

NEVER = -1e9
LEAST_PROBABILITY = 1e-30


class Memory(NamedTuple):
    """What the decoder keeps of its inputs. Each tensor has a row for each input."""

    source: Source
    views: list[Tensor]
    """Of the source tokens, each (inputs, source tokens, width): attention's keys and values, and
    then the checklist's."""
    controls: Tensor | None  # (inputs, 4 × width) their share of the LSTM's gates
    dropout: Tensor | None


class Checklist(nn.Module):
    """How far each fact has been said (Kiddon et al., 2016), from the words read so far."""

    def __init__(self) -> None:
        super().__init__()
        # At first a fact is ticked off by its own words. Training adds its paraphrases.
        self.bias = nn.Parameter(torch.tensor(-5.0))
        self.match = nn.Parameter(torch.tensor(8.0))
        self.preference = nn.Parameter(torch.tensor(2.0))

    def forward(self, likeness: Tensor, words: Tensor, source: Source, before: Tensor) -> Tensor:
        """The tally after each word: a fact is unsaid with probability exp(-tally).

        likeness: (sentences, steps, source tokens). words: (sentences, steps).
        """
        is_its_word = words[:, :, None] == source.words[:, None]
        mentions = softplus(likeness + self.match * is_its_word + self.bias)
        return before[:, None] + (mentions @ _shares(source)).cumsum(1)


class RecordModel(nn.Module):
    """A state's `hidden` is the output vector and the attention. Its `cell` is the LSTM's two
    states and the checklist's tally.
    """

    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.hidden
        size = settings.word_embedding
        known = shape.words - shape.copy_slots
        self._settings = settings
        self._shape = shape
        self._known = known
        self.encoder = SourceEncoder(known, shape.fields, size, width)
        self.bridge = Linear(self.encoder.width, width)
        views = 0  # Keys and values, for attention and for the checklist.
        if settings.attention:
            views += 2
        if settings.checklist:
            views += 2
        self.views = nn.ModuleList(Linear(self.encoder.width, width) for _ in range(views))
        self.words = nn.Parameter(torch.randn(known, size) / 2)
        self.word_weight = uniform((size, 4 * width), width)
        self.hidden_weight = uniform((width, 4 * width), width)
        self.bias = uniform((1, 4 * width), width)
        self.combine = Linear(width, width)
        self.output = Linear(width, known)
        if shape.controls and settings.controls == "embeddings":
            self.control_words = nn.Parameter(torch.randn(known, size) / 2)
            self.control_weight = uniform((shape.controls * size, 4 * width), width)
        if settings.checklist:
            self.checklist = Checklist()
        if settings.copy:
            self.switch = Linear(width, 1)

    def start(self, inputs: Inputs) -> State:
        features = inputs.features
        count = self._shape.controls
        controls = None
        if count and self._settings.controls == "embeddings":
            # At every step of the decoder (Ficler and Goldberg, 2017).
            asked = embedding(features[:, :count, 1], self.control_words)
            controls = asked.flatten(1) @ self.control_weight
        # As tokens they stay at the head of the source (Sennrich et al., 2016).
        first_token = 0 if self._settings.controls == "tokens" else count
        source = Source(*features[:, first_token:].unbind(2))
        encoded = self.encoder(source)
        is_token = source.fields > 0
        mean = (encoded * is_token[:, :, None]).sum(1) / is_token.sum(1, keepdim=True)
        hidden = self.bridge(mean, tanh=True)
        rows = encoded.flatten(0, 1)
        views = [view(rows).float().unflatten(0, is_token.shape) for view in self.views]
        nothing = torch.zeros(is_token.shape, device=features.device)
        cell = torch.cat([hidden, torch.zeros_like(hidden), nothing], 1)
        memory = Memory(source, views, controls, inputs.dropout)
        return State.first(torch.cat([hidden, nothing], 1), cell, memory)

    def read(self, state: State, text: Text) -> State:
        memory: Memory = state.memory
        origins = state.origins[text.rows]
        first = state.take(text.rows[: text.sizes[0]])
        width = self._settings.hidden
        hidden, cell, tally = first.cell.tensor_split([width, 2 * width], 1)

        words = embedding(as_known(text.words, self._known), self.words)
        table = dense(words, self.word_weight, self.bias)
        terms = [text.tokens]
        if memory.controls is not None:
            table = torch.cat([table, memory.controls])
            terms.append(origins + len(text.words))
        drive = sum_rows(table, torch.stack(terms, 1))
        hidden, cell = unroll(drive, hidden, cell, self.hidden_weight, text.sizes)

        output = _in_few_shapes(self.combine, hidden)
        hidden = hidden.float()
        if memory.views:
            context, attention, tally = self._attend(hidden, text, first, tally)
            output = output + context
        else:
            attention = tally = torch.zeros(len(origins), tally.shape[1], device=origins.device)
        # tanh, by way of the sigmoid, which is several times as fast on some processors.
        output = 2 * torch.sigmoid(2 * output) - 1
        if memory.dropout is not None:
            output = output * embedding(origins, memory.dropout)
        carried = torch.cat([hidden, cell, tally], 1)
        return State(torch.cat([output, attention], 1), carried, origins, memory)

    def logits(self, state: State) -> Tensor:
        output, attention = state.hidden.tensor_split([self._settings.hidden], 1)
        scores: Tensor = self.output(output)
        if not self._settings.copy:
            return scores
        generating = self.switch(output).float().sigmoid()
        generated = pad(generating * scores.float().softmax(1), (0, self._shape.copy_slots))
        words = state.memory.source.words[state.origins]
        mixed = generated.scatter_add(1, words, (1 - generating) * attention)
        # Label smoothing takes the gradient of this, which at 0 would be no number.
        return (mixed + LEAST_PROBABILITY if self.training else mixed).log()

    def log_probs(self, state: State, rows: Tensor, words: Tensor) -> Tensor:
        output, attention = state.hidden.tensor_split([self._settings.hidden], 1)
        known = as_known(words, self._known)
        layer = self.output
        generated = picked_log_probs(output, layer.weight, layer.bias, rows, known)
        if not self._settings.copy:
            return generated
        # The pointer-generator of See et al. (2017), equation 9.
        switch = _in_few_shapes(self.switch, output)[rows, 0]
        is_there = state.memory.source.words[state.origins[rows]] == words[:, None]
        copied = (embedding(rows, attention) * is_there).sum(1)
        by_generating = switch.sigmoid() * generated.exp() * (known == words)
        by_copying = (-switch).sigmoid() * copied
        return torch.log(by_generating + by_copying + LEAST_PROBABILITY)

    def _attend(
        self, hidden: Tensor, text: Text, first: State, tally: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each packed token: what it takes from the source, its attention, and the tally."""
        memory: Memory = first.memory
        source = Source(*(part[first.origins] for part in memory.source))
        keys, values, *more = (_rows_of(view, first.origins) for view in memory.views)
        places, packed = _by_sentence(text)
        queries = embedding(places, hidden * hidden.shape[1] ** -0.5)
        is_token = (source.fields > 0)[:, None]
        scores = queries @ keys.mT
        tallies = tally[:, None].expand(-1, places.shape[1], -1)
        if self._settings.checklist:
            mention_keys, agenda = more
            words = text.words[text.tokens[places]]
            tallies = self.checklist(queries @ mention_keys.mT, words, source, tally)
            unsaid = (-tallies).exp() * is_token
            scores = scores + self.checklist.preference * unsaid
        attention = weights = scores.where(is_token, NEVER).softmax(2)
        if self._settings.checklist:
            # What is left to say reaches the output too, each fact once however many its words.
            once = _shares(source).diagonal(dim1=1, dim2=2)[:, None]
            weights = torch.cat([attention, unsaid * once], 2)
            values = torch.cat([values, agenda], 1)

        def repacked(by_sentence: Tensor) -> Tensor:
            return embedding(packed, by_sentence.flatten(0, 1))

        return repacked(weights @ values), repacked(attention), repacked(tallies)


def _in_few_shapes(layer: Linear, values: Tensor) -> Tensor:
    """Applies the layer to a rounded number of rows, since each new shape compiles a kernel."""
    outputs: Tensor = layer(with_spare_rows(values[None])[0])
    return outputs[: len(values)].float()


def _shares(source: Source) -> Tensor:
    """(inputs, source tokens, source tokens): averages over the words of each fact."""
    same = (source.facts[:, :, None] == source.facts[:, None]).float()
    return same / same.sum(1, keepdim=True)


def _rows_of(view: Tensor, rows: Tensor) -> Tensor:
    return embedding(rows, view.flatten(1)).view(-1, *view.shape[1:])


def _by_sentence(text: Text) -> tuple[Tensor, Tensor]:
    """(sentences, steps) of packed positions, and where in that each packed token is.

    Past a sentence's end come other tokens, which nothing then reads.
    """
    sizes = text.sizes
    ranks = torch.arange(text.sizes[0], device=text.rows.device)
    places = torch.stack([ranks + start for start in accumulate(sizes[:-1], initial=0)], 1)
    firsts = ranks * len(sizes)
    packed = torch.cat([firsts[:size] + step for step, size in enumerate(sizes)])
    return places.clamp(max=len(packed) - 1), packed
