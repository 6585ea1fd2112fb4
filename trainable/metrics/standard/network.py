"""A pretrained network from a folder, run on batches of texts of like length."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from trainable.errors import InputError, counted
from trainable.metrics.standard.base import Pretrained
from trainable.model_folder import Unfit, load_model, tokenizer_of

TOKENS_AT_ONCE = {"cpu": 1_024, "cuda": 16_384}


class ScoringModel:
    """A metric's pretrained network, with its tokeniser."""

    def __init__(self, source: Pretrained, kind: Any, **settings: Any) -> None:
        """kind: one of transformers' Auto classes. settings: to change in its config."""
        try:
            self._tokenizer = tokenizer_of(source.folder)
            model, missing = load_model(source.folder, kind, **settings)
        except Unfit as error:
            raise InputError(f"{source.name}: {error}") from error
        # A bare encoder's pooler is never read, and many checkpoints have none.
        needed = [name for name in missing if not name.startswith("pooler.")]
        if needed:
            raise InputError(
                f"{source.name}: its files lack {counted(len(needed), 'weight')}, such as "
                f"{needed[0]}, which would be random. Name a complete model for this metric."
            )
        has_gpu = source.device != "cpu" and torch.cuda.is_available()
        self._model = model.eval().to("cuda" if has_gpu else "cpu")
        self.most_tokens: int = self._tokenizer.model_max_length
        positions = getattr(model.config, "max_position_embeddings", 514)
        if self.most_tokens > positions:
            # The tokeniser does not say. RoBERTa's kin keep two of their positions for padding.
            self.most_tokens = positions - 2
        self.cut_texts = 0
        """How many texts were longer than `most_tokens`."""

    @torch.inference_mode()
    def batches(self, *texts: Sequence[str]) -> Iterator[tuple[list[int], Any, Any]]:
        """Run the network on one list of texts, or on two that are read in pairs.

        Yields each batch's places in the list, its attention mask, and the network's output.
        """
        if not texts[0]:
            return
        lengths = list(map(len, self._tokenizer(*texts, verbose=False)["input_ids"]))
        self.cut_texts += sum(length > self.most_tokens for length in lengths)
        left = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
        while left:
            size = max(1, TOKENS_AT_ONCE[self._model.device.type] // lengths[left[0]])
            rows = left[:size]
            left = left[size:]
            columns = []
            for column in texts:
                columns.append([column[row] for row in rows])
            batch = self._tokenizer(
                *columns,
                padding=True,
                truncation=True,
                max_length=self.most_tokens,
                return_tensors="pt",
            ).to(self._model.device)
            yield rows, batch["attention_mask"].bool(), self._model(**batch)
