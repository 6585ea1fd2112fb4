"""The baseline: the paper's method as a good engineer would write it with torch's own layers.

An nn.Sequential for each input, nn.LSTM, no logits for padding, fused Adam, autocast for bf16, and
each contrastive sentence scored in full. The LSTM reads padded batches, since on a CPU packed ones
are slower. It shares no kernel with the product, so the tests also use it as their reference.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby

import numpy as np
import torch
from sacrebleu.metrics.bleu import BLEU
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.prepared import Corpus
from trainable.corpus.vocabulary import END, START, UNKNOWN
from trainable.metrics.paper import Scores, count_terms
from trainable.metrics.text import Tokens
from trainable.models.build import initial_model
from trainable.rules import Rules
from trainable.settings import ModelSettings, Trial, random_stream

PAD = -100
SCORING_BATCH = 100

Sentence = tuple[int, Tokens]
"""An input's row in its split, and a text for it."""
Swap = tuple[int, str]
"""A place in a text, and a contrast of the term there."""


class PlainModel(nn.Module):
    def __init__(self, widths: list[int], words: int, size: ModelSettings, hours: int) -> None:
        super().__init__()
        self.widths = widths
        inner = size.encoder_hidden
        encoded = size.encoder_output
        self.mlps = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, inner),
                nn.Tanh(),
                nn.Linear(inner, inner),
                nn.Tanh(),
                nn.Linear(inner, encoded),
                nn.Tanh(),
            )
            for width in widths
        )
        self.merge = nn.Linear(len(widths) * encoded, size.hidden)
        self.words = nn.Embedding(words, size.word_embedding)
        self.hours = nn.Embedding(24, hours) if hours else None
        self.lstm = nn.LSTM(size.word_embedding + hours, size.hidden, batch_first=True)
        self.output = nn.Linear(size.hidden, words)

    def encode(self, features: Tensor, dropout: Tensor | None) -> tuple[Tensor, Tensor]:
        parts = zip(self.mlps, features.split(self.widths, 1), strict=True)
        hidden = self.merge(torch.cat([mlp(part) for mlp, part in parts], 1))
        hidden = hidden if dropout is None else hidden * dropout
        return hidden[None], torch.zeros_like(hidden)[None]

    def forward(
        self, tokens: Tensor, hours: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The LSTM's outputs, for `self.output` to score, and its last state."""
        inputs = self.words(tokens)
        if self.hours is not None:
            inputs = torch.cat([inputs, self.hours(hours[:, None].expand_as(tokens))], 2)
        outputs, state = self.lstm(inputs, state)
        return outputs, state

    def take_weights(self, theirs: dict[str, Tensor]) -> None:
        """Load the product's weights, which are stacked and transposed."""
        # It stacks the networks of neighbouring inputs that have one width.
        places = []
        for group, (_, widths) in enumerate(groupby(self.widths)):
            places += [(group, copy) for copy, _ in enumerate(widths)]
        ours = {}
        for index, (group, copy) in enumerate(places):
            for layer in range(3):
                source = f"encoder.groups.{group}.layers.{layer}"
                ours[f"mlps.{index}.{2 * layer}.weight"] = theirs[f"{source}.weight"][copy].T
                ours[f"mlps.{index}.{2 * layer}.bias"] = theirs[f"{source}.bias"][copy, 0]
        for name, source in (("merge", "encoder.merge"), ("output", "output")):
            ours[f"{name}.weight"] = theirs[f"{source}.weight"].T
            ours[f"{name}.bias"] = theirs[f"{source}.bias"][0]
        ours["words.weight"] = theirs["words"]
        input_weights = [theirs["word_weight"]]
        if self.hours is not None:
            ours["hours.weight"] = theirs["hours"]
            input_weights.append(theirs["hour_weight"])
        ours["lstm.weight_ih_l0"] = torch.cat(input_weights).T
        ours["lstm.weight_hh_l0"] = theirs["hidden_weight"].T
        ours["lstm.bias_ih_l0"], ours["lstm.bias_hh_l0"] = theirs["biases"]
        # nn.LSTM has the output gate last, and the product has it first.
        for name, weight in ours.items():
            if name.startswith("lstm"):
                ours[name] = weight.roll(-len(weight) // 4, 0)
        self.load_state_dict(ours)


class PlainTrial:
    """Starts from the product's initial weights and draws from its random streams."""

    def __init__(self, trial: Trial, corpus: Corpus, device: torch.device) -> None:
        self.trial = trial
        self.corpus = corpus
        self.device = device
        self.vocabulary = learn_vocabulary(corpus, trial.rule_words, trial.model)
        hours = trial.model.hour_embedding if corpus.has_hours else 0
        widths = list(corpus.inputs.values())
        self.model = PlainModel(widths, len(self.vocabulary), trial.model, hours).to(device)
        self.model.take_weights(initial_model(trial, self.vocabulary).state_dict())
        rate = trial.train.learning_rate
        self.optimizer = torch.optim.Adam(self.model.parameters(), rate, fused=True)
        self.autocast = torch.autocast(device.type, torch.bfloat16, trial.precision == "bf16")
        self.references = {name: corpus.references(name) for name in corpus.splits}
        self.sentences: dict[str, list[Sentence]] = {name: [] for name in corpus.splits}
        for name, references in self.references.items():
            for row, texts in enumerate(references):
                self.sentences[name] += [(row, text) for text in texts]

    def train(self, epoch: int) -> Iterator[float]:
        """Yields each batch's loss."""
        trial = self.trial
        sentences = self.sentences["train"]
        shuffled = random_stream(trial.seed, epoch, "order").permutation(len(sentences))
        dropout = random_stream(trial.seed, epoch, "dropout")
        sent_draws = random_stream(trial.seed, epoch, "sent")
        size = trial.train.batch_size
        for start in range(0, len(shuffled), size):
            batch = [sentences[index] for index in shuffled[start : start + size]]
            swaps = [_swaps(text, trial.train_rules) for _, text in batch]
            total = self._update(self._token_loss(batch, swaps, dropout))
            if trial.loss == "sent" and any(swaps):
                total += self._update(self._sentence_loss(batch, swaps, sent_draws))
            yield total

    @torch.no_grad()
    def evaluate(self, split: str) -> tuple[list[Tokens], Scores]:
        references = self.references[split]
        rows = range(len(references))
        outputs = []
        with self.autocast:
            for start in rows[::SCORING_BATCH]:
                outputs += self._decode(split, rows[start : start + SCORING_BATCH])
        pairs = zip(outputs, references, strict=True)
        counts = [count_terms(output, own, self.trial.eval_rules) for output, own in pairs]
        terms, generated, hits, errors, shared = map(sum, zip(*counts, strict=True))
        return outputs, {
            "bleu": _bleu(outputs, references),
            "accuracy": self._accuracy(split),
            "recall": 100 * hits / terms,
            "precision": 100 * shared / generated if generated else None,
            "error_rate": 100 * errors / terms,
        }

    def _token_loss(
        self, batch: list[Sentence], swaps: list[list[Swap]], dropout: np.random.Generator
    ) -> Tensor:
        """Cross-entropy, and what UNLIKE or TOKEN adds to it, for each token."""
        log_probs, gold = self._forward("train", batch, self._dropout_mask(dropout, len(batch)))
        loss = -gold.sum()
        starts = list(accumulate((len(text) + 1 for _, text in batch), initial=0))
        contrasts = []
        for row, own in enumerate(swaps):
            for at, word in own:
                contrasts.append((row, at, starts[row] + at, self.vocabulary.ids[word]))
        if contrasts and self.trial.loss in ("unlike", "token"):
            rows, steps, tokens, words = torch.tensor(contrasts, device=self.device).T
            contrast = log_probs[tokens, words]
            strength = self.trial.strength or 0.0
            if self.trial.loss == "unlike":
                loss -= strength * (1 - contrast.exp()).clamp(min=1e-6).log().sum()
            else:
                loss += (strength - gold[rows, steps] + contrast).clamp(min=0).sum()
        return loss / len(log_probs)

    def _sentence_loss(
        self, batch: list[Sentence], swaps: list[list[Swap]], draws: np.random.Generator
    ) -> Tensor:
        """SENT's margin, between up to half a batch of sentences and one contrast of each."""
        crucial = [row for row, own in enumerate(swaps) if own]
        chosen = draws.permutation(crucial)[: max(1, self.trial.train.batch_size // 2)]
        picks = draws.integers(0, [len(swaps[row]) for row in chosen])
        references = [batch[row] for row in chosen]
        contrasts = []
        for row, pick in zip(chosen, picks, strict=True):
            owner, text = batch[row]
            contrasts.append((owner, _swapped(text, *swaps[row][pick])))
        mask = self._dropout_mask(draws, len(chosen)).repeat(2, 1)
        _, gold = self._forward("train", references + contrasts, mask)
        right, wrong = gold.sum(1).chunk(2)
        margin = self.trial.strength or 0.0
        return (margin - right + wrong).clamp(min=0).mean()

    def _dropout_mask(self, random: np.random.Generator, rows: int) -> Tensor:
        model = self.trial.model
        kept = random.random((rows, model.hidden), np.float32) >= model.dropout
        return torch.tensor(kept, device=self.device) / (1 - model.dropout)

    def _accuracy(self, split: str) -> float:
        """How often a reference is likelier than all its contrastive sentences."""
        contests = []
        for row, text in self.sentences[split]:
            swaps = _swaps(text, self.trial.eval_rules)
            if swaps:
                contests.append([(row, text), *((row, _swapped(text, *swap)) for swap in swaps)])
        sentences = list(chain.from_iterable(contests))
        likelihoods = []
        for start in range(0, len(sentences), SCORING_BATCH):
            _, gold = self._forward(split, sentences[start : start + SCORING_BATCH], None)
            likelihoods.append(gold.sum(1))
        by_contest = torch.cat(likelihoods).cpu().split([len(contest) for contest in contests])
        wins = sum(bool(own[0] > own[1:].max()) for own in by_contest)
        return 100 * wins / len(contests)

    def _inputs(self, split: str, rows: Sequence[int]) -> tuple[Tensor, Tensor]:
        arrays = self.corpus.splits[split]
        features = arrays.features[list(rows)]
        hours = arrays.hours[list(rows)]
        return torch.from_numpy(features).to(self.device), torch.from_numpy(hours).to(self.device)

    def _forward(
        self, split: str, batch: Sequence[Sentence], dropout: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities: all, (tokens, words), and the targets', (sentences, steps).

        The first has no rows for padding, and the second has 0 there.
        """
        ids = self.vocabulary.ids
        texts = []
        for _, text in batch:
            words = [ids.get(word, UNKNOWN) for word in text]
            texts.append(torch.tensor([START, *words, END]))
        padded = pad_sequence(texts, batch_first=True, padding_value=PAD).to(self.device)
        features, hours = self._inputs(split, [row for row, _ in batch])
        targets = padded[:, 1:]
        is_token = targets != PAD
        with self.autocast:
            state = self.model.encode(features, dropout)
            hidden, _ = self.model(padded[:, :-1].clamp(min=0), hours, state)
            logits = self.model.output(hidden[is_token])
        log_probs = logits.log_softmax(1, torch.float32)
        gold = log_probs.gather(1, targets[is_token, None])
        return log_probs, gold.new_zeros(targets.shape).masked_scatter(is_token, gold)

    def _update(self, loss: Tensor) -> float:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def _decode(self, split: str, rows: Sequence[int]) -> list[Tokens]:
        features, hours = self._inputs(split, rows)
        state = self.model.encode(features, None)
        tokens = torch.full((len(rows), 1), START, device=self.device)
        steps = []
        ended = torch.zeros_like(tokens, dtype=torch.bool)
        for _ in range(self.trial.eval.max_tokens):
            hidden, state = self.model(tokens, hours, state)
            tokens = self.model.output(hidden).argmax(2)
            steps.append(tokens)
            ended |= tokens == END
            if ended.all():
                break
        outputs = []
        for ids in torch.cat(steps, 1).tolist():
            length = ids.index(END) if END in ids else len(ids)
            outputs.append(tuple(self.vocabulary.words[each] for each in ids[:length]))
        return outputs


def _bleu(outputs: list[Tokens], references: Sequence[Sequence[Tokens]]) -> float:
    def line(text: Tokens) -> str:
        return " ".join(word.replace(" ", "_").replace("\u3000", "_") for word in text)

    streams = [list(map(line, stream)) for stream in zip(*references, strict=False)]
    bleu = BLEU(tokenize="none", force=True).corpus_score(list(map(line, outputs)), streams)
    return float(bleu.score)


def _swaps(text: Tokens, rules: Rules) -> list[Swap]:
    swaps = []
    for at, word in enumerate(text):
        swaps += [(at, contrast) for contrast in rules.get(word, ())]
    return swaps


def _swapped(text: Tokens, at: int, contrast: str) -> Tokens:
    return (*text[:at], contrast, *text[at + 1 :])
