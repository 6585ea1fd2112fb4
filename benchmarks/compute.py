"""Training and scoring at the paper's size, on one core.

Each contender has a process of its own, so that its peak memory is its own. They take short turns
on the same batches, so that a machine whose speed drifts treats them alike.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import gigabytes, peak_bytes, print_table, require_close, seconds_of
from benchmarks.plain import PlainTrial
from benchmarks.workload import LOSSES, paper_corpus, paper_trial, train_in_new_store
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
CONTENDERS = ["plain", *PRECISIONS]
TURNS = 5
EPOCH_SCALE = 0.1
COHORT = 5
IN_A_COHORT = f"fp32, one of {COHORT}"
SCORING_TURNS = 5
EPOCHS_BEFORE_SCORING = 5
LOSS_TOLERANCE = {"fp32": 0.002, "bf16": 0.02}
SCORE_TOLERANCE = {"fp32": 0.1, "bf16": 1.5}

Turn = Callable[[], tuple[float, Any]]
"""One piece of a contender's work. It returns its seconds and its result."""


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
    columns = ["Loss", "Code", "Epoch", "Ratio", "Of product rate", "Peak memory", "Loss value"]
    with _stored_corpus(EPOCH_SCALE) as (corpus, folder):
        print_table(columns, _epoch_lines(corpus, folder, rates))


def _epoch_lines(
    corpus: Corpus, folder: Path, rates: dict[Precision, float]
) -> Iterator[list[str]]:
    batches = math.ceil(len(corpus.splits["train"].owners) / TrainSettings().batch_size)
    for loss in LOSSES:
        operations = _operations_in_a_batch(corpus, loss) * batches
        names = [*CONTENDERS, IN_A_COHORT] if loss == "token" else CONTENDERS
        measured = _take_turns(partial(_training, folder, loss), TURNS, names)
        plain = measured["plain"]
        for name, own in measured.items():
            precision = _precision_of(name)
            require_close(loss, own.result, plain.result, LOSS_TOLERANCE[precision] * plain.result)
            seconds = median(own.seconds)
            yield [
                loss.upper(),
                name,
                f"{seconds / EPOCH_SCALE:.1f} s",
                own.ratio_to(plain),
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
        measured = _take_turns(partial(_scoring, folder), SCORING_TURNS, CONTENDERS)
    plain = measured["plain"]
    lines = []
    for name, own in measured.items():
        for metric, expected in plain.result.items():
            require_close(metric, own.result[metric], expected, SCORE_TOLERANCE.get(name, 0))
        timing = [f"{median(own.seconds):.2f} s", own.ratio_to(plain)]
        scores = [f"{own.result[metric]:.2f}" for metric in ("bleu", "accuracy", "error_rate")]
        lines.append([name, *timing, gigabytes(own.peak_bytes), *scores])
    print_table(["Code", "Split", "Ratio", "Peak memory", "BLEU", "Accuracy", "Error rate"], lines)


def _precision_of(contender: str) -> Precision:
    return "bf16" if contender == "bf16" else "fp32"


def _training(folder: Path, loss: str, name: str) -> Turn:
    """A turn is an epoch. Ours is the real loop's, with its scoring and its commits in between."""
    corpus = load_corpus(folder / "corpus")
    epochs = count(1)
    if name == "plain":
        _as_a_worker()  # So that the ratio owes nothing to the allocator or to denormals.
        plain = PlainTrial(paper_trial(corpus, loss, "fp32"), corpus, CPU)
        return _timed(lambda: fmean(plain.train(next(epochs))))
    precision = _precision_of(name)
    size = COHORT if name == IN_A_COHORT else 1
    trials = [paper_trial(corpus, loss, precision, 1.0 + number) for number in range(size)]
    commits = train_in_new_store(folder / f"{loss} {name}", corpus, trials, 1 + TURNS, CPU)

    def turn() -> tuple[float, float]:
        of_this_epoch = [commit for _, commit in islice(commits, size)]
        first = of_this_epoch[0]
        return first["train_seconds"], first["train_loss"]

    return turn


def _scoring(folder: Path, name: str) -> Turn:
    corpus = load_corpus(folder / "corpus")
    weights = load_file(folder / "weights.safetensors")
    if name == "plain":
        plain = PlainTrial(paper_trial(corpus, "base", "fp32"), corpus, CPU)
        plain.model.take_weights(weights)
        return _timed(lambda: plain.evaluate("valid")[1])
    trial = paper_trial(corpus, "base", _precision_of(name))
    cohort = Cohort([trial], corpus, CPU)
    cohort.optimizer.restore(0, weights)
    evaluate = Evaluator(trial, corpus, "valid", cohort.vocabulary, CPU)

    def turn() -> Scores:
        count_ngrams.cache_clear()  # As if every output were new.
        return evaluate(cohort.model(0)).scores

    return _timed(turn)


def _timed(work: Callable[[], Any]) -> Turn:
    def turn() -> tuple[float, Any]:
        started = perf_counter()
        result = work()
        return perf_counter() - started, result

    return turn


def _take_turns(
    prepare: Callable[[str], Turn], turns: int, names: list[str]
) -> dict[str, Measured]:
    """prepare: makes a contender's turn from its name, in the contender's own process."""
    with ExitStack() as stack:
        processes = {}
        for name in names:
            process = ProcessPoolExecutor(1, get_context("spawn"), _enter, (prepare, name))
            processes[name] = stack.enter_context(process)
        results = {name: process.submit(_turn).result()[1] for name, process in processes.items()}
        seconds: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(turns):
            for name, process in processes.items():
                seconds[name].append(process.submit(_turn).result()[0])
        return {
            name: Measured(results[name], seconds[name], process.submit(peak_bytes).result())
            for name, process in processes.items()
        }


_contender: list[Turn] = []
"""In a contender's process, its turn."""


def _enter(prepare: Callable[[str], Any], name: str) -> None:
    torch.set_num_threads(1)
    if name != "plain":
        _as_a_worker()
    _contender.append(prepare(name))


def _as_a_worker() -> None:
    keep_freed_memory()
    torch.set_flush_denormal(True)


def _turn() -> tuple[float, Any]:
    return _contender[0]()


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
