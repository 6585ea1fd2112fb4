"""Seconds on a device for each trial's epoch: training, scoring and storing a checkpoint."""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from benchmarks.plain import PlainTrial
from benchmarks.record_workload import record_trial
from benchmarks.workload import TrialMaker, paper_trial, train_in_new_store, with_decay
from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus, write_corpus_files
from trainable.settings import Trial
from trainable.store.schemas import SCORED_SPLITS

RECORD_COLUMNS = ["Code", "Epoch of one trial", "Of SENT"]
PAPER_COLUMNS = [*RECORD_COLUMNS, "Ratio", "main_table, projected"]
STRENGTHS = (0.01, 0.1, 1.0, 10.0, 100.0)
DECAY = 0.9


class Timing(NamedTuple):
    """The seconds of one trial's epoch, with SENT and with any other loss."""

    label: str
    ordinary: float
    sent: float

    @property
    def cells(self) -> list[str]:
        return [self.label, f"{self.ordinary:.2f} s", f"{self.sent:.2f} s"]

    @property
    def main_table_seconds(self) -> float:
        """The study has 100 epochs of 48 trials, 15 of them SENT's."""
        return 100 * (33 * self.ordinary + 15 * self.sent)


@dataclass(frozen=True)
class Timer:
    device: torch.device
    graph_choices: list[bool]
    folder: Path

    def paper_lines(self, corpus: Corpus, processes: list[int]) -> Iterator[list[str]]:
        """Ratios are to the first line."""
        first = None
        timings = chain(self._baselines(corpus, processes), self._products(corpus, paper_trial))
        for timing in timings:
            seconds = timing.main_table_seconds
            first = first or seconds
            yield [*timing.cells, f"{first / seconds:.1f}×", f"{seconds / 60:.0f} min"]

    def record_lines(self, corpus: Corpus) -> Iterator[list[str]]:
        """These have no ratios, since the baseline has no model of records."""
        return (timing.cells for timing in self._products(corpus, record_trial))

    def _products(self, corpus: Corpus, make_trial: TrialMaker) -> Iterator[Timing]:
        """Time d2tctl on the cohorts that one seed of `main_table` makes."""
        ordinary = [make_trial(corpus, "base", "bf16", 1.0)]
        for loss in ("unlike", "token"):
            ordinary += [make_trial(corpus, loss, "bf16", strength) for strength in STRENGTHS]
        sent = [make_trial(corpus, "sent", "bf16", strength) for strength in STRENGTHS]
        for graphs in self.graph_choices:
            label = "d2tctl, CUDA graphs" if graphs else "d2tctl"
            for decay, suffix in ((1.0, ""), (DECAY, f", decay {DECAY}")):
                seconds = []
                for cohort in (ordinary, sent):
                    trials = [with_decay(trial, decay) for trial in cohort]
                    seconds.append(self.seconds_of(corpus, trials, graphs=graphs))
                yield Timing(label + suffix, *seconds)

    def seconds_of(self, corpus: Corpus, trials: list[Trial], *, graphs: bool) -> float:
        """The time of one trial's epoch, from epochs 2 and 3 of four: the ends have other work."""
        with TemporaryDirectory(dir=self.folder) as name:
            store = Path(name) / "results"
            commits = train_in_new_store(store, corpus, trials, 4, self.device, cuda_graphs=graphs)
            times = {commit["epoch"]: time.perf_counter() for _, commit in commits}
        return (times[3] - times[1]) / 2 / len(trials)

    def _baselines(self, corpus: Corpus, processes: list[int]) -> Iterator[Timing]:
        write_corpus_files(corpus, self.folder / "corpus")
        for number in processes:
            seconds = (self._baseline(loss, number) for loss in ("token", "sent"))
            yield Timing(f"plain, {number} at a time", *seconds)

    def _baseline(self, loss: str, processes: int) -> float:
        spawn = get_context("spawn")
        with spawn.Manager() as manager, ProcessPoolExecutor(processes, spawn) as pool:
            arguments = (self.folder, loss, self.device, manager.Barrier(processes))
            runs = [pool.submit(_plain_epoch, *arguments) for _ in range(processes)]
            return max(run.result() for run in runs) / processes


def _plain_epoch(folder: Path, loss: str, device: torch.device, ready: Any) -> float:
    torch.set_num_threads(1)
    corpus = load_corpus(folder / "corpus")
    plain = PlainTrial(paper_trial(corpus, loss, "fp32"), corpus, device)
    list(plain.train(1))  # A warm-up, after which sentences end as a trained model's do.
    ready.wait()
    started = time.perf_counter()
    list(plain.train(2))
    for split in SCORED_SPLITS:
        plain.evaluate(split)
    with TemporaryDirectory(dir=folder) as name:
        torch.save([plain.model.state_dict(), plain.optimizer.state_dict()], Path(name) / "saved")
    return time.perf_counter() - started
