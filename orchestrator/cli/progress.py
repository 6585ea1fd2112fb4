"""The progress of a run: one live display on a terminal, and otherwise plain lines."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.cli.printing import say
from orchestrator.execution.plan import Plan
from orchestrator.render.quantities import duration
from orchestrator.rows.names import axis_text, heading
from orchestrator.status.best import NO_SCORE, best_text, shown_metrics
from orchestrator.status.live import LiveStatus
from orchestrator.status.run import RunStatus
from orchestrator.status.time_left import seconds_left
from trainable.errors import counted, printable
from trainable.jobs import TrialEpoch
from trainable.store.retention import Commit

LINE_SECONDS = 10
"""The least time between two plain lines."""
WIDEST_BAR = 16
COUNTS_WIDTH = 28
"""Of the columns for the loss, the trials and the epochs."""


class Progress:
    def __init__(self, plan: Plan, console: Console) -> None:
        self._plan = plan
        self._console = console
        self._live = LiveStatus(plan.store, _with_retries_waiting(plan))
        self._metrics = shown_metrics(plan.status.manifest)
        self._has_beams = plan.status.most_beams > 0
        self._decodes_test = plan.status.most_without_test > 0
        self._has_trained = False
        self._last_epoch = time.monotonic()
        self._last_line = -float("inf")

    def epoch(self, trial_id: str, commit: Commit) -> None:
        self._live.note_change(trial_id)
        self._show_epoch()

    def trained(self, epochs: Sequence[TrialEpoch]) -> None:
        for trial_id, commit in epochs:
            self._live.note_trained(trial_id, commit)
        self._show_epoch()

    def _show_epoch(self) -> None:
        self._has_trained = True
        now = time.monotonic()
        self._last_epoch = now
        if not self._console.is_interactive and now - self._last_line >= LINE_SECONDS:
            self._last_line = now
            say(self.line())

    def round(self, status: RunStatus) -> None:
        was_stopped = {entry.id: entry.stopped for entry in self._live.now().manifest.entries}
        self._live.follow(status)
        stopped = set()
        proposed = set()
        for entry in status.manifest.entries:
            if entry.stopped and not was_stopped.get(entry.id):
                stopped.add(entry.configuration)
            if entry.id not in was_stopped:
                proposed.add(entry.configuration)
        if stopped:
            self.notice(f"Halving stops {counted(len(stopped), 'configuration')}.")
        if proposed:
            self.notice(f"The search proposes {counted(len(proposed), 'configuration')}.")

    def failed(self, trial_id: str) -> None:
        self._live.note_change(trial_id)

    def notice(self, message: str) -> None:
        self._console.print(Text(printable(message)), soft_wrap=True)

    def line(self) -> str:
        status = self._live.now()
        scores = []
        for metric in self._metrics:
            best = best_text([*status.trials, *status.needed_trunks], metric, status.manifest)
            if best != NO_SCORE:
                scores.append(f"{heading(metric)} {best}")
        if not scores:
            return self._summary(status)
        return f"{self._summary(status)} | best on validation: {', '.join(scores)}"

    def __rich__(self) -> Group:
        status = self._live.now()
        headings = [heading(metric) for metric in self._metrics]
        room = self._console.width - COUNTS_WIDTH - sum(len(name) + 3 for name in headings)
        table = Table(
            box=None, pad_edge=False, caption="best on validation", caption_justify="right"
        )
        table.add_column("Loss")
        table.add_column("", width=max(1, min(WIDEST_BAR, room)))
        for name in ("Trials", "Epochs", *headings):
            table.add_column(name, justify="right")
        for loss in dict.fromkeys(trial.entry.trial.loss for trial in status.trials):
            own = [t for t in (*status.trials, *status.needed_trunks) if t.entry.trial.loss == loss]
            counts = status.counts(loss)
            table.add_row(
                axis_text("loss", loss),
                ProgressBar(counts.epochs_wanted, counts.epochs_done),
                f"{counts.trials_ended}/{counts.trials_wanted}",
                f"{counts.epochs_done}/{counts.epochs_wanted}",
                *(best_text(own, metric, status.manifest) for metric in self._metrics),
            )
        return Group(table, Text(self._summary(status)))

    def _summary(self, status: RunStatus) -> str:
        summary = "{:,}/{:,} trials, {:,}/{:,} epochs".format(*status.counts())
        if status.manifest.epochs_to_come:
            summary += f" and up to {status.manifest.epochs_to_come:,} more"
        if failed := sum(trial.state == "failed" for trial in status.trials):
            summary += f", {failed:,} failed"
        if self._decodes_test:
            summary += ", then test"
        if self._has_beams:
            summary += f", then {status.manifest.decoding_stage}"
        seconds = self._plan.seconds
        if self._has_trained:
            seconds = (seconds_left(status) or 0.0) + self._plan.beam_seconds
        if seconds is None:
            return summary
        since_last_epoch = time.monotonic() - self._last_epoch
        return f"{summary}, {duration(max(0, seconds - since_last_epoch))} left"


def _with_retries_waiting(plan: Plan) -> RunStatus:
    """The plan's status, in which a failed trial that is to be tried again is no failure."""
    planned = set()
    for cohort in plan.cohorts:
        planned |= {entry.id for entry in cohort.entries}
    trials = []
    for trial in plan.status.trials:
        is_retried = trial.state == "failed" and trial.entry.id in planned
        trials.append(trial._replace(state="waiting") if is_retried else trial)
    return replace(plan.status, trials=trials)


@contextmanager
def show_progress(plan: Plan) -> Iterator[Progress]:
    console = Console(stderr=True)
    progress = Progress(plan, console)
    live = Live(progress, console=console, refresh_per_second=1)
    with live if console.is_interactive and plan.cohorts else nullcontext():
        yield progress
