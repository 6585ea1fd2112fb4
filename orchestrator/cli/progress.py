"""The progress of a run: one live display on a terminal, and otherwise plain lines."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import takewhile
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.cli.printing import percent, say
from orchestrator.comparison.verdicts import NOT_TESTED
from orchestrator.execution.plan import Plan
from orchestrator.render.quantities import duration
from orchestrator.rows.names import axis_text
from orchestrator.runs.trials import TrialStatus
from orchestrator.selection.grouping import with_base_recalls
from orchestrator.status.run import RunStatus
from trainable.errors import counted, printable
from trainable.metrics.paper import METRICS, Merit, merit
from trainable.store.retention import ENDS, Commit

SHOWN_METRICS = {"bleu": "BLEU", "accuracy": "Accuracy", "error_rate": "Error rate"}
LINE_SECONDS = 10
"""The least time between two plain lines."""


def best_text(trials: Sequence[TrialStatus], metric: str, merit: Merit = merit) -> str:
    """The best of these trials' validation scores, or why none is called best."""
    values = [value for trial in trials if (value := trial.best(metric, merit)) is not None]
    if values:
        return percent(max(values, key=partial(merit, metric)))
    scored = [t for t in trials if any(r[f"valid_{metric}"] is not None for r in t.own_commits)]
    if not scored:
        return percent(None)
    return NOT_TESTED if any(metric in trial.untested for trial in scored) else "silent"


class Progress:
    def __init__(self, plan: Plan, console: Console) -> None:
        self._console = console
        self._planned_seconds = plan.seconds
        self._beam_seconds = plan.beam_seconds
        self._beams = plan.status.most_beams
        self._epochs: dict[str, int] = defaultdict(int)
        self._scores: dict[str, dict[int, Commit]] = defaultdict(dict)
        """On validation, by trial and epoch."""
        planned = {entry.id for cohort in plan.cohorts for entry in cohort.entries}
        self._failed = {t.entry.id for t in plan.status.trials if t.state == "failed"} - planned
        self._follow(plan.status)
        self._workers = min(plan.hardware.workers if plan.hardware else 1, len(plan.cohorts) or 1)
        self._work_done = self._seconds_spent = 0.0
        self._last_epoch = time.monotonic()
        self._last_line = -float("inf")

    def epoch(self, trial_id: str, commit: Commit) -> None:
        self._note(trial_id, commit)
        if commit.get(ENDS):
            self._end(trial_id, commit["epoch"])
        self._work_done += self._weights[trial_id]
        self._seconds_spent += commit["train_seconds"] + commit["eval_seconds"]
        self._last_epoch = now = time.monotonic()
        if not self._console.is_interactive and now - self._last_line >= LINE_SECONDS:
            self._last_line = now
            trials = self._trials()
            best = (f"{name} {best_text(trials, m)}" for m, name in SHOWN_METRICS.items())
            say(f"{self._summary()} | best on validation: {', '.join(best)}")

    def round(self, status: RunStatus) -> None:
        known = {entry.id: entry.stopped for entry in self._entries}
        self._follow(status)
        stopped = {e.configuration for e in self._entries if e.stopped and not known.get(e.id)}
        new = {entry.configuration for entry in self._entries if entry.id not in known}
        if stopped:
            self.notice(f"Halving stops {counted(len(stopped), 'configuration')}.")
        if new:
            self.notice(f"The search proposes {counted(len(new), 'configuration')}.")

    def failed(self, trial_id: str) -> None:
        self._failed.add(trial_id)

    def notice(self, message: str) -> None:
        self._console.print(Text(printable(message)), soft_wrap=True)

    def __rich__(self) -> Group:
        table = Table(
            box=None, pad_edge=False, caption="best on validation", caption_justify="right"
        )
        table.add_column("Loss")
        table.add_column("", width=max(1, min(16, self._console.width - 64)))
        for name in ("Trials", "Epochs", *SHOWN_METRICS.values()):
            table.add_column(name, justify="right")
        every = self._trials()
        for loss in dict.fromkeys(trial.entry.trial.loss for trial in every):
            trials_done, trials, epochs_done, epochs = self._counts(loss)
            own = [trial for trial in every if trial.entry.trial.loss == loss]
            best = (best_text(own, metric) for metric in SHOWN_METRICS)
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
        needed = {trial.needed_trunk for trial in status.trials}
        self._trunks = [trunk.entry for trunk in status.trunks if trunk.entry.id in needed]
        self._branches: dict[str | None, list[str]] = defaultdict(list)
        for trial in status.trials:
            self._branches[trial.needed_trunk].append(trial.entry.id)
        self._weights = {e.id: e.trial.loss_cost.epoch_weight for e in (*entries, *self._trunks)}
        self._entries = entries
        self._epochs_to_come = status.manifest.epochs_to_come
        self._status = status
        for trial in (*status.trials, *status.trunks):
            for commit in trial.commits:
                self._note(trial.entry.id, commit)

    def _note(self, trial_id: str, commit: Commit) -> None:
        self._epochs[trial_id] = max(self._epochs[trial_id], commit["epoch"])
        columns = ("epoch", *(f"valid_{metric}" for metric in METRICS))
        self._scores[trial_id][commit["epoch"]] = {column: commit[column] for column in columns}
        for branch in self._branches[trial_id]:
            self._note(branch, commit)

    def _end(self, trial_id: str, epoch: int) -> None:
        """Its patience has run out."""
        trials = [
            t._replace(entry=replace(t.entry, epochs=epoch, goal=None))
            if t.entry.id == trial_id
            else t
            for t in self._status.trials
        ]
        self._status = replace(self._status, trials=trials)
        self._entries = [t.entry for t in trials]

    def _trials(self) -> list[TrialStatus]:
        """As they are now. What is silent can only be told once BASE has finished."""
        status = self._status
        trials = []
        for trial in status.trials:
            entry = trial.entry
            scores = self._scores[trial.entry.id]
            epochs = takewhile(scores.__contains__, range(1, entry.epochs + 1))
            now = trial._replace(commits=[scores[e] for e in epochs], is_unscored=False)
            is_done = len(now.commits) == entry.full_epochs
            trials.append(now._replace(state="done") if is_done else now)
        return with_base_recalls(status.manifest, trials)

    def _counts(self, loss: str | None = None) -> tuple[int, int, int, int]:
        """Trials done and wanted, and epochs done and wanted."""
        entries = [entry for entry in self._entries if loss in (None, entry.trial.loss)]
        done = [min(self._epochs[entry.id], entry.epochs) for entry in entries]
        ends = (entry.epochs if entry.stopped else entry.full_epochs for entry in entries)
        finished = sum(epochs == end for epochs, end in zip(done, ends, strict=True))
        return finished, len(entries), sum(done), sum(entry.epochs for entry in entries)

    def _summary(self) -> str:
        summary = "{:,}/{:,} trials, {:,}/{:,} epochs".format(*self._counts())
        if failed := sum(entry.id in self._failed for entry in self._entries):
            summary += f", {failed:,} failed"
        if self._epochs_to_come:
            summary += f" and up to {self._epochs_to_come:,} more"
        if self._beams:
            summary += f", then {self._status.manifest.decoding_stage}"
        seconds = self._planned_seconds
        if self._work_done:
            work_left = self._epochs_to_come * fmean(self._weights.values()) + sum(
                max(0, entry.epochs - max(self._epochs[entry.id], entry.shared_epochs))
                * self._weights[entry.id]
                for entry in (*self._entries, *self._trunks)
                if entry.id not in self._failed
            )
            seconds = work_left * self._seconds_spent / self._work_done / self._workers
            seconds += self._beam_seconds
        if seconds is None:
            return summary
        return f"{summary}, {duration(max(0, seconds - time.monotonic() + self._last_epoch))} left"


@contextmanager
def show_progress(plan: Plan) -> Iterator[Progress]:
    console = Console(stderr=True)
    progress = Progress(plan, console)
    live = Live(progress, console=console, refresh_per_second=1)
    with live if console.is_interactive and plan.cohorts else nullcontext():
        yield progress
