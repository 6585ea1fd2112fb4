"""How the commands grow with the number of trials and with the corpus."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import torch

from benchmarks.measure import D2TCTL, gigabytes, peak_bytes, print_table, seconds_of, usage_of
from benchmarks.studies import flags
from orchestrator.execution.plan import plan_study
from orchestrator.runs.registry import Runs
from trainable.jobs import Context, TrainRequest
from trainable.loop import train_cohort
from trainable.store import Store

QUICK = ["main_table", "--profile", "quick"]
HUNDRED_EPOCHS = ["train.epochs=100", "data.scale=0.02", "model.hidden=32"]
SEEDS = {48: 3, 1_008: 63}
"""For a number of trials, the seeds that give the main table so many."""
REPEATS = 5


def scale() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Command", "Trials of 100 epochs", "Time", "Memory"], _commands(folder))
        print()
        columns = ["Corpus", "Preparing", "Its memory", "One-epoch run", "Its largest process"]
        print_table(columns, (_corpus(folder, times) for times in (1, 10)))


def _commands(folder: Path) -> Iterator[list[str]]:
    def timed(label: str, trials: object, *arguments: str) -> list[str]:
        usages = [usage_of([D2TCTL, *arguments], folder) for _ in range(REPEATS)]
        memory = gigabytes(max(usage.largest_process_bytes for usage in usages))
        return [f"`{label}`", str(trials), f"{median(u.seconds for u in usages):.2f} s", memory]

    yield timed("--help", "", "--help")
    for trials, seeds in SEEDS.items():
        overrides = [*HUNDRED_EPOCHS, f"grid.seed={list(range(seeds))}"]
        fill(folder / "results", overrides)
        yield timed("study plan", trials, "study", "plan", *QUICK, *flags(overrides))
        longer = flags([*overrides, "train.epochs=101"])
        yield timed("study plan", f"{trials}, with epochs left", "study", "plan", *QUICK, *longer)
        yield timed("study status", trials, "study", "status")
        yield timed("report", trials, "report")
        yield ["`report --serve`, an answer", str(trials), *_answer(folder)]


def _answer(folder: Path) -> list[str]:
    """The slowest answer, since the first sets the server reading the store for the others."""
    command = [D2TCTL, "report", "--serve"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            assert server.stdout is not None
            (url,) = re.findall(r"http://\S+", server.stdout.readline())
            seconds = max(seconds_of(lambda: urlopen(url).read()) for _ in range(REPEATS))
            return [f"{seconds:.2f} s", gigabytes(peak_bytes(server.pid))]
        finally:
            server.terminate()


def fill(results: Path, overrides: list[str]) -> None:
    """Train one trial, and give every other a copy of its records: as much to read, at no cost."""
    plan = plan_study("main_table", profile="quick", overrides=overrides, results=results)
    manifest = plan.status.manifest
    store = Store(results)
    first = manifest.entries[0]
    Runs(store).save(manifest)
    context = Context(str(results), first.trial.corpus)
    request = TrainRequest(context, [first.trial], first.epochs, first.keep)
    list(train_cohort(request, torch.device("cpu")))
    source = results / "trials" / first.id
    for tensors in source.rglob("*.safetensors"):
        os.truncate(tensors, 0)  # They are listed, but not read.
    for entry in manifest.entries:
        if not (results / "trials" / entry.id).exists():
            shutil.copytree(source, results / "trials" / entry.id)


def _corpus(folder: Path, times: int) -> list[str]:
    overrides = [f"data.scale={times}", "grid.loss=[base]", "grid.seed=[0]", "train.epochs=1"]
    cells = [f"{times}× the paper's"]
    for command in ("plan", "run"):
        usage = usage_of([D2TCTL, "study", command, *QUICK, *flags(overrides)], folder)
        cells += [f"{usage.seconds:.0f} s", gigabytes(usage.largest_process_bytes)]
    return cells
