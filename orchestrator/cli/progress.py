"""The progress of a run: one live display on a terminal, and otherwise plain lines."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.cli.common import counted, duration, percent, say
from orchestrator.cohorts import epoch_weight
from orchestrator.grouping import configuration_key
from orchestrator.plan import Plan
from orchestrator.report.names import axis_text
from orchestrator.status import RunStatus
from trainable.metrics import merit
from trainable.retention import Record

SHOWN_METRICS = {"bleu": "BLEU", "accuracy": "Accuracy", "error_rate": "Error rate"}
LINE_SECONDS = 10
"""The least time between two plain lines."""


class Progress:
    def __init__(self, plan: Plan, console: Console) -> None:
        self._console, self._planned_seconds = console, plan.seconds
        self._epochs: dict[str, int] = defaultdict(int)
        self._best: dict[str, dict[str, float]] = defaultdict(dict)
        self._follow(plan.status)
        self._workers = min(plan.hardware.workers if plan.hardware else 1, len(plan.jobs))
        self._work_done = self._seconds_spent = 0.0
        self._last_epoch = time.monotonic()
        self._last_line = -float("inf")

    def epoch(self, trial_id: str, record: Record) -> None:
        self._note(trial_id, record)
        self._work_done += self._weights[trial_id]
        self._seconds_spent += record["train_seconds"] + record["eval_seconds"]
        self._last_epoch = now = time.monotonic()
        if not self._console.is_interactive and now - self._last_line >= LINE_SECONDS:
            self._last_line = now
            best = (f"{name} {percent(self._best_of(m))}" for m, name in SHOWN_METRICS.items())
            say(f"{self._summary()} | best on validation: {', '.join(best)}")

    def round(self, status: RunStatus) -> None:
        known = {entry.id: entry.stopped for entry in self._entries}
        self._follow(status)
        stopped = {configuration_key(e) for e in self._entries if e.stopped and not known.get(e.id)}
        new = {configuration_key(entry) for entry in self._entries if entry.id not in known}
        if stopped:
            self.notice(f"Halving stops {counted(len(stopped), 'configuration')}.")
        if new:
            self.notice(f"The search proposes {counted(len(new), 'configuration')}.")

    def notice(self, message: str) -> None:
        self._console.print(Text(message), soft_wrap=True)

    def __rich__(self) -> Group:
        table = Table(
            box=None, pad_edge=False, caption="best on validation", caption_justify="right"
        )
        table.add_column("Loss")
        table.add_column("", width=max(1, min(16, self._console.width - 64)))
        for name in ("Trials", "Epochs", *SHOWN_METRICS.values()):
            table.add_column(name, justify="right")
        for loss in dict.fromkeys(self._losses.values()):
            trials_done, trials, epochs_done, epochs = self._counts(loss)
            best = (percent(self._best[loss].get(metric)) for metric in SHOWN_METRICS)
            bar = ProgressBar(epochs, epochs_done)
            table.add_row(
                axis_text("loss", loss),
                bar,
                f"{trials_done}/{trials}",
                f"{epochs_done}/{epochs}",
                *best,
            )
        return Group(table, Text(self._summary()))

    def _follow(self, status: RunStatus) -> None:
        entries = [trial.entry for trial in status.trials]
        # The entries come last, since the display's own thread looks the others up by them.
        self._losses = {entry.id: entry.trial.loss for entry in entries}
        self._weights = {entry.id: epoch_weight(entry.trial) for entry in entries}
        self._entries, self._epochs_to_come = entries, status.manifest.epochs_to_come
        for trial in status.trials:
            for record in trial.records:
                self._note(trial.entry.id, record)

    def _note(self, trial_id: str, record: Record) -> None:
        self._epochs[trial_id] = max(self._epochs[trial_id], record["epoch"])
        best = self._best[self._losses[trial_id]]
        for metric in SHOWN_METRICS:
            if record[f"valid_{metric}"] is not None:
                value: float = record[f"valid_{metric}"]
                best[metric] = max(value, best.get(metric, value), key=partial(merit, metric))

    def _best_of(self, metric: str) -> float | None:
        values = [best[metric] for best in self._best.values() if metric in best]
        return max(values, key=partial(merit, metric), default=None)

    def _counts(self, loss: str | None = None) -> tuple[int, int, int, int]:
        """Trials done and wanted, and epochs done and wanted."""
        entries = [entry for entry in self._entries if loss in (None, entry.trial.loss)]
        done = [min(self._epochs[entry.id], entry.epochs) for entry in entries]
        ends = (entry.epochs if entry.stopped else entry.full_epochs for entry in entries)
        finished = sum(epochs == end for epochs, end in zip(done, ends, strict=True))
        return finished, len(entries), sum(done), sum(entry.epochs for entry in entries)

    def _summary(self) -> str:
        summary = "{:,}/{:,} trials, {:,}/{:,} epochs".format(*self._counts())
        if self._epochs_to_come:
            summary += f" and up to {self._epochs_to_come:,} more"
        seconds = self._planned_seconds
        if self._work_done:
            work_left = self._epochs_to_come * fmean(self._weights.values()) + sum(
                max(0, entry.epochs - self._epochs[entry.id]) * self._weights[entry.id]
                for entry in self._entries
            )
            seconds = work_left * self._seconds_spent / self._work_done / self._workers
        if seconds is None:
            return summary
        return f"{summary}, {duration(max(0, seconds - time.monotonic() + self._last_epoch))} left"


@contextmanager
def show_progress(plan: Plan) -> Iterator[Progress]:
    console = Console(stderr=True)
    progress = Progress(plan, console)
    live = Live(progress, console=console, refresh_per_second=1)
    with live if console.is_interactive and plan.jobs else nullcontext():
        yield progress
