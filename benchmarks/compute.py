"""Training and scoring at the paper's size, on one core.

Each contender has a process of its own, so that its peak memory is its own. They take short turns
on the same batches, so that a machine whose speed drifts treats them alike.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any, Literal, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import gigabytes, peak_bytes, print_table, require_close, seconds_of
from benchmarks.plain import PlainTrial
from benchmarks.workload import LOSSES, paper_corpus, paper_trial
from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus, write_corpus_files
from trainable.evaluation.evaluator import Evaluator
from trainable.metrics.bleu import count_ngrams
from trainable.metrics.paper import Scores
from trainable.models.kernels.stacked import product
from trainable.settings import Precision, TrainSettings
from trainable.training.cohort import Cohort
from trainable.training.device import DTYPES, has_native_bf16, keep_freed_memory, one_fast_thread

CPU = torch.device("cpu")
PRECISIONS: list[Precision] = ["fp32", "bf16"] if has_native_bf16(CPU) else ["fp32"]
TURNS = 3
EPOCH_SCALE = 0.1
EPOCHS_BEFORE_SCORING = 5
LOSS_TOLERANCE = {"fp32": 0.002, "bf16": 0.02}
SCORE_TOLERANCE = {"fp32": 0.1, "bf16": 1.5}
RATIOS = [f"Against plain {precision}" for precision in PRECISIONS]

Turn = Callable[[], tuple[float, Any]]
"""One piece of a contender's work. It returns its seconds and its result."""


class Contender(NamedTuple):
    code: Literal["plain", "d2tctl"]
    precision: Precision


BASELINES = [Contender("plain", precision) for precision in PRECISIONS]
CONTENDERS = [*BASELINES, *(Contender("d2tctl", precision) for precision in PRECISIONS)]


class Measured(NamedTuple):
    """What one contender's turns gave."""

    result: Any
    """That of the first turn, since rounding differences grow as training goes on."""
    seconds: list[float]
    """Those of each later turn. The first is a warm-up."""
    peak_bytes: int

    def ratio_to(self, plain: "Measured") -> str:
        ratios = [theirs / ours for theirs, ours in zip(plain.seconds, self.seconds, strict=True)]
        return f"{median(ratios):.2f}×"


def epoch() -> None:
    rates = {precision: _product_rate(precision) for precision in PRECISIONS}
    shown = [f"{precision} {rate / 1e9:.0f} GFLOP/s" for precision, rate in rates.items()]
    print(f"Matrix products: {', '.join(shown)}\n")
    columns = ["Loss", "Code", "Epoch", *RATIOS, "Of product rate", "Peak memory", "Loss value"]
    with _stored_corpus(EPOCH_SCALE) as (corpus, folder):
        print_table(columns, _epoch_lines(corpus, folder, rates))


def _epoch_lines(
    corpus: Corpus, folder: Path, rates: dict[Precision, float]
) -> Iterator[list[str]]:
    batches = math.ceil(len(corpus.splits["train"].owners) / TrainSettings().batch_size)
    for loss in LOSSES:
        operations = _operations_in_a_batch(corpus, loss) * batches
        measured = _take_turns(partial(_training, folder, loss))
        expected = measured[BASELINES[0]].result
        for contender, own in measured.items():
            precision = contender.precision
            require_close(loss, own.result, expected, LOSS_TOLERANCE[precision] * expected)
            seconds = median(own.seconds)
            yield [
                loss.upper(),
                " ".join(contender),
                f"{seconds / EPOCH_SCALE:.1f} s",
                *(own.ratio_to(measured[baseline]) for baseline in BASELINES),
                f"{operations / seconds / rates[precision]:.0%}",
                gigabytes(own.peak_bytes),
                f"{own.result:.4f}",
            ]


def scoring() -> None:
    with _stored_corpus(1.0) as (corpus, folder), one_fast_thread():
        cohort = Cohort([paper_trial(corpus, "base", PRECISIONS[-1])], corpus, CPU)
        for number in range(1, EPOCHS_BEFORE_SCORING + 1):
            cohort.train_epoch(number)
        save_file(cohort.optimizer.weights(0), folder / "weights.safetensors")
        columns = ["Code", "Split", *RATIOS, "Peak memory", "BLEU", "Accuracy", "Error rate"]
        print_table(columns, _scoring_lines(folder))


def _scoring_lines(folder: Path) -> Iterator[list[str]]:
    measured = _take_turns(partial(_scoring, folder))
    for contender, own in measured.items():
        tolerance = SCORE_TOLERANCE[contender.precision]
        for metric, expected in measured[BASELINES[0]].result.items():
            require_close(metric, own.result[metric], expected, tolerance)
        yield [
            " ".join(contender),
            f"{median(own.seconds):.2f} s",
            *(own.ratio_to(measured[baseline]) for baseline in BASELINES),
            gigabytes(own.peak_bytes),
            *(f"{own.result[metric]:.2f}" for metric in ("bleu", "accuracy", "error_rate")),
        ]


def _training(folder: Path, loss: str, contender: Contender) -> Turn:
    """A turn is an epoch, with its batching. `studies.overhead` times what a run adds to that."""
    corpus = load_corpus(folder / "corpus")
    trial = paper_trial(corpus, loss, contender.precision)
    epochs = count(1)
    if contender.code == "plain":
        plain = PlainTrial(trial, corpus, CPU)
        return _timed(lambda: fmean(plain.train(next(epochs))))
    cohort = Cohort([trial], corpus, CPU)
    return _timed(lambda: cohort.train_epoch(next(epochs))[0])


def _scoring(folder: Path, contender: Contender) -> Turn:
    corpus = load_corpus(folder / "corpus")
    weights = load_file(folder / "weights.safetensors")
    trial = paper_trial(corpus, "base", contender.precision)
    if contender.code == "plain":
        plain = PlainTrial(trial, corpus, CPU)
        plain.model.take_weights(weights)
        return _timed(lambda: plain.evaluate("valid")[1])
    cohort = Cohort([trial], corpus, CPU)
    cohort.optimizer.restore(0, weights)
    evaluate = Evaluator(trial, corpus, "valid", cohort.vocabulary, CPU)

    def turn() -> Scores:
        count_ngrams.cache_clear()  # As if every output were new.
        return evaluate(cohort.model(0)).scores

    return _timed(turn)


def _timed(work: Callable[[], Any]) -> Turn:
    def turn() -> tuple[float, Any]:
        started = process_time()
        result = work()
        return process_time() - started, result

    return turn


def _take_turns(prepare: Callable[[Contender], Turn]) -> dict[Contender, Measured]:
    """prepare: makes a contender's turn, in the contender's own process."""
    with ExitStack() as stack:
        processes = {}
        for contender in CONTENDERS:
            process = ProcessPoolExecutor(1, get_context("spawn"), _enter, (prepare, contender))
            processes[contender] = stack.enter_context(process)
        results = {each: process.submit(_turn).result()[1] for each, process in processes.items()}
        seconds: dict[Contender, list[float]] = {each: [] for each in CONTENDERS}
        for _ in range(TURNS):
            for each, process in processes.items():
                seconds[each].append(process.submit(_turn).result()[0])
        return {
            each: Measured(results[each], seconds[each], process.submit(peak_bytes).result())
            for each, process in processes.items()
        }


_own_turn: list[Turn] = []
"""In a contender's process, its turn."""


def _enter(prepare: Callable[[Contender], Turn], contender: Contender) -> None:
    """All compute as a worker does, so that no ratio is owed to the allocator or to denormals."""
    torch.set_num_threads(1)
    keep_freed_memory()
    torch.set_flush_denormal(True)
    _own_turn.append(prepare(contender))


def _turn() -> tuple[float, Any]:
    return _own_turn[0]()


@contextmanager
def _stored_corpus(scale: float) -> Iterator[tuple[Corpus, Path]]:
    with TemporaryDirectory() as name:
        corpus = paper_corpus(scale)
        write_corpus_files(corpus, Path(name) / "corpus")
        yield corpus, Path(name)


def _product_rate(precision: Precision, size: int = 1_024) -> float:
    """Operations a second in the best of many large products, by the fastest route here."""
    matrix = torch.randn(1, size, size).to(DTYPES[precision])
    with one_fast_thread():
        return 2 * size**3 / min(seconds_of(lambda: product(matrix, matrix)) for _ in range(100))


def _operations_in_a_batch(corpus: Corpus, loss: str, batches: int = 5) -> float:
    """Those of our matrix products. The baseline is credited with the same useful work."""
    # The counter does not know the oneDNN call that fp32 products go through.
    cohort = Cohort([paper_trial(corpus, loss, "bf16")], corpus, CPU)
    with FlopCounterMode(display=False) as counter:
        cohort.train_epoch(1, batches)
    return float(counter.get_total_flops()) / batches
