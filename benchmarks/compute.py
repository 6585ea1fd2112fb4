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
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import gigabytes, peak_bytes, print_table, require_close, seconds_of
from benchmarks.plain import PlainTrial
from benchmarks.workload import LOSSES, paper_corpus, paper_trial
from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus, save_corpus
from trainable.evaluation.evaluator import Evaluator
from trainable.loop import train
from trainable.metrics.bleu import count_ngrams
from trainable.metrics.paper import Scores
from trainable.models.kernels.stacked import product
from trainable.settings import Precision
from trainable.store import Store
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
Turns = dict[str, list[tuple[float, Any]]]
"""For each contender, every turn's seconds and result."""


def epoch() -> None:
    rates = {precision: _product_rate(precision) for precision in PRECISIONS}
    print("Matrix products:", ", ".join(f"{p} {r / 1e9:.0f} GFLOP/s" for p, r in rates.items()))

    def lines(corpus: Corpus, folder: Path) -> Iterator[list[str]]:
        batches = math.ceil(len(corpus.splits["train"].owners) / 50)
        for loss in LOSSES:
            work = _operations_in_a_batch(corpus, loss) * batches
            names = [*CONTENDERS, IN_A_COHORT] if loss == "token" else CONTENDERS
            turns, peaks = _take_turns(partial(_training, folder, loss), TURNS, names)
            for name in names:
                precision: Precision = "bf16" if name == "bf16" else "fp32"
                # Rounding differences grow as training goes on, so the first turn is compared.
                found = turns[name][0][1]
                expected = turns["plain"][0][1]
                require_close(loss, found, expected, LOSS_TOLERANCE[precision] * expected)
                seconds = _median_seconds(turns, name)
                share = work / seconds / rates[precision]
                figures = [f"{seconds / EPOCH_SCALE:.1f} s", _ratio(turns, name), f"{share:.0%}"]
                yield [loss.upper(), name, *figures, gigabytes(peaks[name]), f"{found:.4f}"]

    print()
    columns = ["Loss", "Code", "Epoch", "Ratio", "Of product rate", "Peak memory", "Loss value"]
    with _stored_corpus(EPOCH_SCALE) as (corpus, folder):
        print_table(columns, lines(corpus, folder))


def scoring() -> None:
    with _stored_corpus(1.0) as (corpus, folder), one_fast_thread():
        cohort = Cohort([paper_trial(corpus, "base", PRECISIONS[-1])], corpus, CPU)
        for number in range(1, EPOCHS_BEFORE_SCORING + 1):
            cohort.train_epoch(number)
        save_file(cohort.optimizer.weights(0), folder / "weights.safetensors")
        turns, peaks = _take_turns(partial(_scoring, folder), SCORING_TURNS, CONTENDERS)
    lines = []
    for name in CONTENDERS:
        found = turns[name][0][1]
        expected = turns["plain"][0][1]
        for metric in expected:
            require_close(metric, found[metric], expected[metric], SCORE_TOLERANCE.get(name, 0))
        timing = [f"{_median_seconds(turns, name):.2f} s", _ratio(turns, name)]
        scores = [f"{found[metric]:.2f}" for metric in ("bleu", "accuracy", "error_rate")]
        lines.append([name, *timing, gigabytes(peaks[name]), *scores])
    print_table(["Code", "Split", "Ratio", "Peak memory", "BLEU", "Accuracy", "Error rate"], lines)


def _training(folder: Path, loss: str, name: Any) -> Turn:
    """A turn is an epoch. Ours is the real loop's, with its scoring and its commits in between."""
    corpus = load_corpus(folder / "corpus")
    epochs = count(1)
    if name == "plain":
        _as_a_worker()  # So that the ratio owes nothing to the allocator or to denormals.
        plain = PlainTrial(paper_trial(corpus, loss, "fp32"), corpus, CPU)
        return _timed(lambda: fmean(plain.train(next(epochs))))
    precision: Precision = "bf16" if name == "bf16" else "fp32"
    size = COHORT if name == IN_A_COHORT else 1
    trials = [paper_trial(corpus, loss, precision, 1.0 + number) for number in range(size)]
    store = Store.create(folder / f"{loss} {name}")
    save_corpus(corpus, store.corpus(corpus.fingerprint))
    commits = train(store, trials, 1 + TURNS, "best", CPU)

    def turn() -> tuple[float, float]:
        (_, first), *_ = islice(commits, size)
        return first["train_seconds"], first["train_loss"]

    return turn


def _scoring(folder: Path, name: Any) -> Turn:
    corpus = load_corpus(folder / "corpus")
    weights = load_file(folder / "weights.safetensors")
    if name == "plain":
        plain = PlainTrial(paper_trial(corpus, "base", "fp32"), corpus, CPU)
        plain.model.take_weights(weights)
        return _timed(lambda: plain.evaluate("valid")[1])
    trial = paper_trial(corpus, "base", name)
    cohort = Cohort([trial], corpus, CPU)
    cohort.optimizer.restore(0, weights, cohort.optimizer.state(0))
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
) -> tuple[Turns, dict[str, int]]:
    with ExitStack() as stack:
        spawn = partial(ProcessPoolExecutor, 1, get_context("spawn"), _enter)
        pools = {name: stack.enter_context(spawn((prepare, name))) for name in names}
        results: Turns = {name: [] for name in names}
        # The first turn is a warm-up: its result is used, and its time is not.
        for _ in range(1 + turns):
            for name, pool in pools.items():
                results[name].append(pool.submit(_turn).result())
        return results, {name: pool.submit(peak_bytes).result() for name, pool in pools.items()}


_contender: list[Turn] = []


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


def _median_seconds(turns: Turns, name: str) -> float:
    return median(seconds for seconds, _ in turns[name][1:])


def _ratio(turns: Turns, name: str) -> str:
    pairs = zip(turns["plain"][1:], turns[name][1:], strict=True)
    return f"{median(plain[0] / ours[0] for plain, ours in pairs):.2f}×"


@contextmanager
def _stored_corpus(scale: float) -> Iterator[tuple[Corpus, Path]]:
    with TemporaryDirectory() as name:
        corpus = paper_corpus(scale)
        save_corpus(corpus, Path(name) / "corpus")
        yield corpus, Path(name)


def _product_rate(precision: Precision, size: int = 1_024) -> float:
    """The best of many large products, by the fastest route that torch has here."""
    matrix = torch.randn(1, size, size).to(DTYPES[precision])
    with one_fast_thread():
        return 2 * size**3 / min(seconds_of(lambda: product(matrix, matrix)) for _ in range(100))


def _operations_in_a_batch(corpus: Corpus, loss: str, batches: int = 5) -> float:
    """In the product's matrix products. The baseline is credited with the same useful work."""
    # The counter does not know the oneDNN call that fp32 products go through.
    cohort = Cohort([paper_trial(corpus, loss, "bf16")], corpus, CPU)
    with FlopCounterMode(display=False) as counter:
        cohort.train_epoch(1, batches)
    return float(counter.get_total_flops()) / batches
