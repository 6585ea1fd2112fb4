"""Whole studies, from the command's start to its end, on every core."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from benchmarks.measure import D2TCTL, Usage, gigabytes, print_table, require_close, usage_of
from orchestrator.cluster import driver_environment, scratch_folder
from orchestrator.plan import Plan, plan_study
from orchestrator.status import run_status
from trainable.retention import Record

PAPER_SIZE = ["grid.seed=[0,1]", "grid.loss=[base]", "train.epochs=10"]
"""Two trials of the main table, for a tenth of its epochs."""


def quick_study() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        ours = usage_of([D2TCTL, "study", "run", "main_table", "--profile", "quick"], folder)
        found = [trial.records for trial in run_status(results=folder / "results").trials]
        plan = plan_study("main_table", profile="quick", results=folder / "unused")
        theirs, expected = _stock_tune(plan, folder)

    pairs = zip(found, expected, strict=True)
    gap = median(abs(a[0]["train_loss"] / b[0]["train_loss"] - 1) for a, b in pairs)
    require_close("the first epoch's loss", gap, 0, 0.02)
    print_table(
        ["Code", "Wall clock", "Ratio", "Peak memory", "Best BLEU", "Best accuracy"],
        (
            [
                label,
                f"{usage.seconds:.0f} s",
                f"{theirs.seconds / usage.seconds:.2f}×",
                gigabytes(usage.all_processes_bytes),
                *(f"{_mean_best(curves, metric):.1f}" for metric in ("bleu", "accuracy")),
            ]
            for label, usage, curves in (("plain", theirs, expected), ("d2tctl", ours, found))
        ),
    )
    print(f"\nThe first epoch's losses differ by {gap:.2%} at the median.")
    print(f"`study plan` estimated {plan.seconds:.0f} s.")


def overhead() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        plan = plan_study("main_table", overrides=PAPER_SIZE, results=folder / "results")
        usage = usage_of([D2TCTL, "study", "run", "main_table", *flags(PAPER_SIZE)], folder)
        trials = run_status(results=folder / "results").trials
    assert plan.hardware is not None
    computing = [sum(r["train_seconds"] + r["eval_seconds"] for r in t.records) for t in trials]
    busiest = max(computing) if plan.hardware.workers > 1 else sum(computing)
    print_table(
        ["Wall clock", "Estimated", "Training and scoring", "All else", "Largest process"],
        [
            [
                *(f"{seconds:.0f} s" for seconds in (usage.seconds, plan.seconds, busiest)),
                f"{usage.seconds - busiest:.1f} s",
                gigabytes(usage.largest_process_bytes),
            ]
        ],
    )


def flags(overrides: Iterable[str]) -> list[str]:
    return [part for override in overrides for part in ("--set", override)]


def _stock_tune(plan: Plan, folder: Path) -> tuple[Usage, list[list[Record]]]:
    assert plan.hardware is not None
    entries = plan.status.manifest.entries
    jobs = [
        {
            "id": entry.id,
            "trial": entry.trial.as_dict(),
            "epochs": entry.epochs,
            "corpus": str(plan.store.corpus(entry.trial.corpus)),
        }
        for entry in entries
    ]
    request, answer = folder / "request.json", folder / "answer.json"
    request.write_text(json.dumps([plan.hardware.workers, jobs]))
    with scratch_folder() as scratch:
        environment = driver_environment(os.environ, Path(scratch), local=True)
        environment["PYTHONPATH"] = str(Path(__file__).parent.parent)
        command = [sys.executable, "-m", "benchmarks.stock_tune", request, answer]
        usage = usage_of(command, folder, environment)
    curves = json.loads(answer.read_text())
    return usage, [curves[entry.id] for entry in entries]


def _mean_best(curves: Iterable[Sequence[Record]], metric: str) -> float:
    return fmean(max(record[f"valid_{metric}"] for record in curve) for curve in curves)
