"""Updates replayed as CUDA graphs: one launch, where Python would make a thousand.

A graph repeats the same kernels on the same memory. So each bucket, which is each shape of
examples, has static buffers into which its examples are copied.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

Update = Callable[[], Tensor]


class Recorder(Protocol):
    def rehearse(self, update: Update) -> Tensor:
        """Make the update in the ordinary way, so that the libraries set themselves up."""

    def record(self, update: Update) -> Update:
        """A function that makes the update, without running its Python code again."""


class CudaGraphs:
    def __init__(self) -> None:
        # One pool serves all, since they run one at a time and each result is used at once.
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()

    def rehearse(self, update: Update) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = update()
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def record(self, update: Update) -> Update:
        graph = torch.cuda.CUDAGraph()
        with (
            # After a failed capture, `graph` would leave its own stream as the current one.
            torch.cuda.stream(self._stream),
            # Other threads, which write checkpoints and talk to Ray, must stay free to call CUDA.
            torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
        ):
            result = update()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay


@dataclass
class _Bucket:
    examples: Any
    replay: Update | None = None


class Replayer:
    """Rehearses a bucket's first update, records its second, and replays that ever after.

    Once a recording has failed, every update is made in the ordinary way.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._buckets: dict[object, _Bucket] = {}
        self.failure: str | None = None

    def __call__(self, update: Callable[[Any], Tensor], examples: Any) -> Tensor:
        """The result holds only until the next call."""
        if self.failure:
            return update(examples)
        key = (type(examples), *map(_shape_of, _leaves(examples)))
        if key not in self._buckets:
            bucket = self._buckets[key] = _Bucket(_cloned(examples))
            return self._recorder.rehearse(lambda: update(bucket.examples))
        bucket = self._buckets[key]
        for static, value in zip(_leaves(bucket.examples), _leaves(examples), strict=True):
            if isinstance(static, Tensor):
                static.copy_(value)
        if bucket.replay is None:
            try:
                bucket.replay = self._recorder.record(lambda: update(bucket.examples))
            except RuntimeError as error:
                self.failure = f"an update could not be captured ({_first_cause(error)})"
        if bucket.replay is None:
            # A capture runs no kernel, so the update is yet to be made.
            self._buckets.clear()
            return update(examples)
        return bucket.replay()


def _first_cause(error: BaseException) -> str:
    """Ending a capture that has gone wrong raises a second error, which hides the cause."""
    while error.__context__:
        error = error.__context__
    return str(error).partition("\n")[0]


def _leaves(value: Any) -> Iterator[Any]:
    """The tensors, the lists of sizes and the plain values inside nested named tuples."""
    if isinstance(value, tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _shape_of(leaf: object) -> object:
    if isinstance(leaf, list):
        return tuple(leaf)
    return leaf.shape if isinstance(leaf, Tensor) else leaf


def _cloned(value: Any) -> Any:
    """Nested named tuples, with a copy of each tensor."""
    if isinstance(value, tuple):
        return type(value)(*map(_cloned, value))
    return value.clone() if isinstance(value, Tensor) else value
