"""Whole studies, from the command's start to its end, on every core."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import psutil

from benchmarks.measure import (
    D2TCTL,
    Usage,
    gigabytes,
    peak_bytes,
    print_table,
    require_close,
    seconds_of,
    usage_of,
)
from orchestrator.execution.plan import Plan, plan_study
from orchestrator.execution.ray.launcher import driver_environment, scratch_folder
from orchestrator.execution.runner import run_plan
from orchestrator.status.reading import run_status
from trainable.store.retention import Commit

PAPER_SIZE = ["grid.seed=[0,1]", "grid.loss=[base]", "train.epochs=10"]
"""Two trials of the main table, for a tenth of its epochs."""


def quick_study() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        ours = usage_of([D2TCTL, "study", "run", "main_table", "--profile", "quick"], folder)
        found = [trial.commits for trial in run_status(results=folder / "results").trials]
        plan = plan_study("main_table", profile="quick", results=folder / "unused")
        theirs, expected = _stock_tune(plan, folder)

    gaps = []
    for our_curve, their_curve in zip(found, expected, strict=True):
        gaps.append(abs(our_curve[0]["train_loss"] / their_curve[0]["train_loss"] - 1))
    gap = median(gaps)
    require_close("the first epoch's loss", gap, 0, 0.02)
    lines = []
    for label, usage, curves in (("plain", theirs, expected), ("d2tctl", ours, found)):
        line = [
            label,
            f"{usage.seconds:.0f} s",
            f"{theirs.seconds / usage.seconds:.2f}×",
            gigabytes(usage.all_processes_bytes),
            f"{_mean_best(curves, 'bleu'):.1f}",
            f"{_mean_best(curves, 'accuracy'):.1f}",
        ]
        lines.append(line)
    print_table(["Code", "Wall clock", "Ratio", "Peak memory", "Best BLEU", "Best accuracy"], lines)
    print(f"\nThe first epoch's losses differ by {gap:.2%} at the median.")
    print(f"`study plan` estimated {plan.seconds:.0f} s.")


class Clock:
    """Notes when each epoch is reported, and how large the run's processes have been."""

    def __init__(self) -> None:
        self.epochs: dict[str, list[tuple[float, Commit]]] = defaultdict(list)
        self.peak_bytes = 0

    def epoch(self, trial_id: str, commit: Commit) -> None:
        self.epochs[trial_id].append((perf_counter(), commit))
        for child in psutil.Process().children(recursive=True):
            with suppress(OSError, IndexError):
                self.peak_bytes = max(self.peak_bytes, peak_bytes(child.pid))

    def notice(self, message: str) -> None:
        print(message)


def overhead() -> None:
    """Between two epochs' reports, whatever is not training or scoring is orchestration."""
    clock = Clock()
    with TemporaryDirectory() as name:
        plan = plan_study("main_table", overrides=PAPER_SIZE, results=name)
        seconds = seconds_of(lambda: run_plan(plan, clock))
    between_reports = 0.0
    computing = 0.0
    longest_trial = 0.0
    for epochs in clock.epochs.values():
        times = [time for time, _ in epochs]
        costs = [commit["train_seconds"] + commit["eval_seconds"] for _, commit in epochs]
        span = times[-1] - times[0]
        between_reports += span
        computing += sum(costs[1:])
        longest_trial = max(longest_trial, costs[0] + span)
    figures = {
        "Wall clock": f"{seconds:.0f} s",
        "Estimated": f"{plan.seconds:.0f} s",
        "Start and end": f"{seconds - longest_trial:.1f} s",
        "Orchestration in an epoch": f"{1 - computing / between_reports:.1%}",
        "Largest process": gigabytes(clock.peak_bytes),
    }
    print_table(list(figures), [list(figures.values())])


def flags(overrides: Iterable[str]) -> list[str]:
    arguments = []
    for override in overrides:
        arguments += ["--set", override]
    return arguments


def under_tune(module: str, request: object, folder: Path) -> tuple[Usage, Any]:
    """Run a baseline that starts Ray, with the product's loopback settings, and read its answer."""
    asked = folder / "request.json"
    answer = folder / "answer.json"
    asked.write_text(json.dumps(request))
    with scratch_folder() as scratch:
        environment = driver_environment(os.environ, Path(scratch), local=True)
        environment["PYTHONPATH"] = str(Path(__file__).parent.parent)
        usage = usage_of([sys.executable, "-m", module, asked, answer], folder, environment)
    return usage, json.loads(answer.read_text())


def _stock_tune(plan: Plan, folder: Path) -> tuple[Usage, list[list[Commit]]]:
    assert plan.hardware is not None
    entries = plan.status.manifest.entries
    jobs = [
        {
            "id": entry.id,
            "trial": entry.trial.as_dict(),
            "epochs": entry.epochs,
            "corpus": str(plan.store.corpora.place(entry.trial.corpus)),
        }
        for entry in entries
    ]
    usage, curves = under_tune("benchmarks.stock_tune", [plan.hardware.workers, jobs], folder)
    return usage, [curves[entry.id] for entry in entries]


def _mean_best(curves: Iterable[Sequence[Commit]], metric: str) -> float:
    bests = []
    for curve in curves:
        bests.append(max(commit[f"valid_{metric}"] for commit in curve))
    return fmean(bests)
