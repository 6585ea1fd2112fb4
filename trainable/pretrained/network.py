"""A pretrained model's logits for whole sentences.

Sentences share rows where that gives what a padded batch gives. The output layer is given only the
places that predict a wanted token.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from trainable.corpus.prepared import Indices
from trainable.evaluation.search import StepDecoder
from trainable.pretrained.kernels.attention import QuickAttention
from trainable.pretrained.layouts import Layout, PaddedRows, ScoringRequest, SharedRows
from trainable.pretrained.loading import adapted, round_linear_layers
from trainable.pretrained.rows import spread
from trainable.pretrained.subwords import Ids
from trainable.settings import Lora, Precision
from trainable.training.device import DTYPES
from trainable.training.packing import upload

CPU_TOKENS_AT_ONCE = 750
GPU_TOKENS_AT_ONCE = 32_768
"""More are taken in parts. While T5-small trains, each token takes over a megabyte."""
T5_SMALL_PARAMETERS = 60_000_000

ReaderClass = Callable[["Network", Sequence[Ids], int], StepDecoder]
"""It takes the network, the inputs, and the token that ends a text."""


class ForwardPass(Protocol):
    logits: Tensor
    cache: Any


class Network:
    def __init__(self, model: Any, reader_class: ReaderClass) -> None:
        """model: in fp32, on the CPU. `probes.network_of` makes a quicker one."""
        self.model = model.eval()
        self.reader_class = reader_class
        self.has_encoder: bool = model.config.is_encoder_decoder
        self.shared_up_to: float = 0
        """Sentences share rows if no input and text are together longer than this."""
        self.adapter: Any = None
        """peft's wrapper of the model, if it has LoRA."""
        self.move(torch.device("cpu"), "fp32")

    def move(self, device: torch.device, precision: Precision) -> None:
        self.model.to(device)
        self.device = device
        self._dtype = DTYPES[precision]
        # A token's activations shrink about as the root of the parameters.
        room = max(1, math.sqrt(T5_SMALL_PARAMETERS / self.model.num_parameters()))
        self._at_once = CPU_TOKENS_AT_ONCE * room if device.type == "cpu" else GPU_TOKENS_AT_ONCE

    def adapt(self, lora: Lora) -> None:
        """Give it a new adapter, in place of any that it has."""
        if self.adapter is None:
            round_linear_layers(self.model, self._dtype)
        else:
            self.adapter.unload()
        self.adapter = adapted(self.model, lora)

    @property
    def trained(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in self.trained.items():
            weight.detach().copy_(weights[name])

    def computing(self) -> AbstractContextManager[object]:
        """The weights are rounded once for all that is done within it."""
        if self._dtype == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self._dtype)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Like `computing`, without dropout or gradients."""
        self.model.eval()
        with torch.no_grad(), self.computing():
            yield

    def on_cpu(self, quicker: QuickAttention) -> AbstractContextManager[object]:
        """Any other device is left to its own kernels."""
        return quicker if self.device.type == "cpu" else nullcontext()

    def reader(self, sources: Sequence[Ids], end: int) -> StepDecoder:
        """What writes a text for each of these inputs. end: the token that ends one."""
        return self.reader_class(self, sources, end)

    def parts_of(self, requests: Sequence[ScoringRequest], times: int = 1) -> list[list[int]]:
        """The places of those to take together. times: in so many times as many parts as usual."""
        sizes = [each.tokens for each in requests]
        return spread(sizes, times * math.ceil(sum(sizes) / self._at_once))

    def encoded(self, sources: Sequence[Ids]) -> Any:
        """The encoder's output as for a padded batch, of which the padding means nothing."""
        requests = [ScoringRequest(source, []) for source in sources]
        layout = self._layout(requests)
        table = np.zeros((len(sources), max(map(len, sources))), np.int64)
        states: list[Tensor] = []
        for part in self.parts_of(requests):
            arguments, places = layout.for_encoder([sources[at] for at in part])
            with self.on_cpu(QuickAttention()):
                output = self.model.get_encoder()(**arguments)
            for at, own in zip(part, places, strict=True):
                table[at, : len(own)] = sum(map(len, states)) + own
            states.append(output.last_hidden_state.flatten(0, 1))
        output.last_hidden_state = torch.cat(states)[upload(table, self.device)]
        return output

    def logits(self, requests: Sequence[ScoringRequest]) -> Tensor:
        """(tokens, words): in the place of each wanted token, end to end."""
        layout = self._layout(requests)
        prepare = layout.for_encoder_decoder if self.has_encoder else layout.for_decoder
        arguments, places = prepare(requests)
        firsts = [each.first for each in requests for _ in each.targets]
        wanted = [own[first:] for own, first in zip(places, firsts, strict=True)]
        # Indexing would fill and copy a whole matrix for the gradient.
        return self.call(np.concatenate(wanted), **arguments).logits.squeeze(0)

    def call(self, wanted: Indices, *, use_cache: bool = False, **inputs: Any) -> ForwardPass:
        """Its logits are (1, wanted, words). wanted: places in the rows, end to end."""
        places = upload(wanted, self.device)

        def select(_: object, given: tuple[Tensor, ...]) -> Tensor:
            return given[0].flatten(0, 1).index_select(0, places)[None]

        with self.model.get_output_embeddings().register_forward_pre_hook(select):
            output: ForwardPass = self.model(**inputs, use_cache=use_cache)
        return output

    def _layout(self, requests: Sequence[ScoringRequest]) -> Layout:
        longest = max(len(each.source) + max(map(len, [[], *each.targets])) for each in requests)
        kind = SharedRows if longest <= self.shared_up_to else PaddedRows
        return kind(self.model, self.device)
