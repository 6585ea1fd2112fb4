"""Two ways to hand a model a batch of inputs and texts: padded, or with several to a row."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.pretrained.rows import Piece, Rows, lay_out, mask, spread
from trainable.pretrained.subwords import Ids
from trainable.training.packing import upload

ROW_TOKENS = 192
"""About so many share a row. Longer rows have less padding, but their attention costs more."""


class ScoringRequest(NamedTuple):
    """An input, and the texts whose likelihoods are wanted for it."""

    source: Ids
    targets: Sequence[Ids]
    first: int = 0
    """The place of the first wanted token in each."""

    @property
    def tokens(self) -> int:
        return len(self.source) + sum(map(len, self.targets))


class ModelInputs(NamedTuple):
    arguments: dict[str, Any]
    """For the model."""
    places: list[Indices]
    """For each text, the places that predict its tokens, counted through the rows end to end."""


class Layout(Protocol):
    def for_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs: ...

    def for_encoder_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs: ...

    def for_encoder(self, sources: Sequence[Ids]) -> ModelInputs:
        """The places are those of each input's own tokens."""


class PaddedRows(Layout):
    """A row for each text, and a mask of ones and zeros from which the model makes its own."""

    def __init__(self, model: Any, device: torch.device) -> None:
        self._model = model
        self._device = device

    def for_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs:
        sources, targets = _pairs(requests)
        rows = [source + target[:-1] for source, target in zip(sources, targets, strict=True)]
        arguments, places = self.for_encoder(rows)
        # An input's last token predicts the first of its text.
        pairs = zip(places, sources, strict=True)
        return ModelInputs(arguments, [own[len(source) - 1 :] for own, source in pairs])

    def for_encoder_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs:
        sources, targets = _pairs(requests)
        start = self._model.generation_config.decoder_start_token_id
        texts, _, places = self._padded([[start, *target[:-1]] for target in targets])
        return ModelInputs(
            self.for_encoder(sources).arguments | {"decoder_input_ids": texts}, places
        )

    def for_encoder(self, sources: Sequence[Ids]) -> ModelInputs:
        tokens, is_token, places = self._padded(sources)
        return ModelInputs({"input_ids": tokens, "attention_mask": is_token}, places)

    def _padded(self, rows: Sequence[Ids]) -> tuple[Tensor, Tensor, list[Indices]]:
        """The rows padded on the right, their mask, and the places of each one's tokens."""
        width = max(map(len, rows))
        table = np.zeros((2, len(rows), width), np.int64)
        places = []
        for index, row in enumerate(rows):
            table[0, index, : len(row)] = row
            table[1, index, : len(row)] = 1
            places.append(index * width + np.arange(len(row)))
        tokens, is_token = upload(table, self._device)
        return tokens, is_token, places


class SharedRows(Layout):
    """Several sentences share a row, and the texts for one input share the work on it.

    transformers hands these masks to every layer unchanged, so the model's own sliding window is
    lost, and nothing keeps sentences apart in a convolution or a recurrence.
    """

    def __init__(self, model: Any, device: torch.device) -> None:
        self._model = model
        self._device = device

    def for_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs:
        numbers = count(len(requests))
        pieces = []
        for at, (source, targets, _) in enumerate(requests):
            texts = [Piece(target[:-1], next(numbers), at, len(source)) for target in targets]
            pieces.append([Piece(source, at, at), *texts])
        rows, found = self._lay_out(pieces, requests)
        arguments = {
            "input_ids": rows.tokens,
            "attention_mask": mask(rows, rows, causal=True),
            "position_ids": rows.positions,
        }
        places = []
        for given, *texts in pieces:
            # An input's last token predicts the first of each of its texts.
            places += [np.append(found[given.number][-1], found[text.number]) for text in texts]
        return ModelInputs(arguments, places)

    def for_encoder_decoder(self, requests: Sequence[ScoringRequest]) -> ModelInputs:
        start = self._model.generation_config.decoder_start_token_id
        numbers = count(len(requests))
        pieces = []
        for at, (_, targets, _) in enumerate(requests):
            pieces.append([Piece([start, *target[:-1]], next(numbers), at) for target in targets])
        sources, _ = self._sources(requests)
        texts, found = self._lay_out(pieces, requests)
        encode = self._model.get_encoder()
        encoded = encode(input_ids=sources.tokens, attention_mask=mask(sources, sources))
        arguments = {
            "encoder_outputs": encoded,
            "attention_mask": mask(texts, sources),
            "decoder_input_ids": texts.tokens,
            "decoder_attention_mask": mask(texts, texts, causal=True),
        }
        return ModelInputs(arguments, [found[number] for number in sorted(found)])

    def for_encoder(self, sources: Sequence[Ids]) -> ModelInputs:
        rows, found = self._sources([ScoringRequest(source, []) for source in sources])
        arguments = {"input_ids": rows.tokens, "attention_mask": mask(rows, rows)}
        return ModelInputs(arguments, [found[number] for number in sorted(found)])

    def _sources(self, requests: Sequence[ScoringRequest]) -> tuple[Rows, dict[int, Indices]]:
        pieces = [[Piece(each.source, at, at)] for at, each in enumerate(requests)]
        return self._lay_out(pieces, requests)

    def _lay_out(
        self, pieces: Sequence[Sequence[Piece]], requests: Sequence[ScoringRequest]
    ) -> tuple[Rows, dict[int, Indices]]:
        """pieces: those of each request. The requests alone decide which row each is in."""
        sizes = [each.tokens for each in requests]
        rows = []
        for group in spread(sizes, max(1, sum(sizes) // ROW_TOKENS)):
            rows.append([piece for at in group for piece in pieces[at]])
        return lay_out(rows, self._device)


def _pairs(requests: Sequence[ScoringRequest]) -> tuple[list[Ids], list[Ids]]:
    """Each text's input, and the texts."""
    sources: list[Ids] = []
    targets: list[Ids] = []
    for request in requests:
        sources += [request.source] * len(request.targets)
        targets += request.targets
    return sources, targets
