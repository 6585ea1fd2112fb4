"""Train one cohort from wherever the store has it, committing every epoch. Needs no Ray.

An epoch is: train; then for each trial score validation and test, commit, report and prune.
"""

import math
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch

from trainable.corpus.prepared import Corpus
from trainable.corpus.storage import load_corpus
from trainable.evaluation.rescoring import MetricSpec, Rescorer
from trainable.files import is_disk_full
from trainable.settings import Device, Keep, Patience, Trial
from trainable.store import Attempt, Store, Superseded, TrialFolder
from trainable.store.checksums import checksum_of
from trainable.store.resuming import ResumePoint, checked_resume_point
from trainable.store.retention import Commit
from trainable.store.schemas import example_table, scores_of
from trainable.trainers import trainer_for
from trainable.training.device import describe, is_out_of_memory, one_fast_thread, release_memory

WRITERS = 4
WRITING_BETWEEN_EPOCHS = {"cpu"}
"""Here writing and training need the same core. Elsewhere the next epoch starts meanwhile."""


class Committed(NamedTuple):
    trial_id: str
    commit: Commit


@dataclass
class _Member:
    trial: Trial
    attempt: Attempt
    trunk: TrialFolder | None
    active: bool = True

    def resume_point(self) -> ResumePoint:
        return checked_resume_point(self.attempt, self.trunk, self.attempt.history)


class _Task(NamedTuple):
    epochs: int
    keep: Keep
    patience: Patience | None
    shared_epochs: int
    may_go_on: bool
    rescorer: Rescorer
    store: Store
    device: torch.device
    cuda_graphs: bool
    notice: Callable[[str], None]
    parts: int = 1
    """Each batch is accumulated in so many."""

    def wants_more(self, attempt: Attempt) -> bool:
        if attempt.diverged_at() or len(attempt.history) >= self.epochs:
            return False
        return not attempt.ended_by(self.patience, attempt.history, self.shared_epochs)


def train(
    store: Store,
    trials: Sequence[Trial],
    epochs: int,
    keep: Keep,
    device: torch.device,
    *,
    cuda_graphs: bool = False,
    output_metrics: Sequence[MetricSpec] = (),
    lexicon: dict[str, Any] | None = None,
    edition: str | None = None,
    notice: Callable[[str], None] = lambda _: None,
    most_together: int | None = None,
    shared_epochs: int = 0,
    patience: Patience | None = None,
    may_go_on: bool = True,
) -> Iterator[Committed]:
    """Bring these trials, which share a cohort key, to `epochs`. Yields after each commit.

    shared_epochs: those that they take from their trunk, if the store has it.
    may_go_on: whether to keep the state from which more epochs can be trained.
    """
    members = []
    for trial in trials:
        trunk = store.trial(trial.trunk(shared_epochs).id) if shared_epochs else None
        members.append(_Member(trial, store.claim(trial.id, trial), trunk))
    for member in members:
        for damage in member.attempt.found_damage:
            notice(f"{damage}, so it is set aside and trained again.")
    try:
        with one_fast_thread():
            corpus = load_corpus(store.corpus(trials[0].corpus), lexicon, edition)
            place: Device = "cpu" if device.type == "cpu" else "auto"
            rescorer = Rescorer(output_metrics, corpus, store, place, notice)
            task = _Task(
                epochs,
                keep,
                patience,
                shared_epochs,
                may_go_on,
                rescorer,
                store,
                device,
                cuda_graphs,
                notice,
            )
            for member in members:
                with suppress(Superseded):
                    _catch_up(member, task)
            size = most_together or len(members)
            for first in range(0, len(members), size):
                yield from _train_members(members[first : first + size], corpus, task)
    except Exception as error:
        # A full disk is no fault of these trials.
        if not is_disk_full(error):
            _mark_failed(members)
        raise


def _catch_up(member: _Member, task: _Task) -> None:
    attempt = member.attempt
    if member.trunk:
        attempt.adopt(member.trunk, task.shared_epochs)
    if task.patience:  # A kill may have come between a commit and its scores.
        task.rescorer.update(attempt, attempt.history)


def _mark_failed(members: list[_Member]) -> None:
    for member in members:
        if member.active:
            # The first error is the one to raise, even if the disk cannot take its traceback.
            with suppress(OSError, Superseded):
                member.attempt.fail(traceback.format_exc())


def _train_members(members: list[_Member], corpus: Corpus, task: _Task) -> Iterator[Committed]:
    # A kill between two commits leaves a cohort's trials at different epochs. Those behind catch
    # up first, and then all go on together.
    while wanting := [m for m in members if m.active and task.wants_more(m.attempt)]:
        every_point = [member.resume_point() for member in wanting]
        starts = [point.epoch for point in every_point]
        start = min(starts)
        group = [member for member, own in zip(wanting, starts, strict=True) if own == start]
        points = [point for point in every_point if point.epoch == start]
        pause = min((own for own in starts if own > start), default=task.epochs)
        pause = max(pause, *(len(member.attempt.history) + 1 for member in group))
        try:
            yield from _Stretch(group, corpus, points, task).until(pause)
            continue
        except Exception as error:
            can_shrink = len(group) > 1 or task.parts < group[0].trial.train.batch_size
            if not (can_shrink and is_out_of_memory(error)):
                raise
        # Out here the traceback is gone, and with it the tensors that did not fit.
        release_memory()
        if len(group) == 1:
            yield from _train_members(group, corpus, task._replace(parts=2 * task.parts))
            continue
        middle = len(group) // 2
        for half in (group[:middle], group[middle:]):
            yield from _train_members(half, corpus, task)


class _Stretch:
    """Some trials at one epoch, in memory."""

    def __init__(
        self, members: list[_Member], corpus: Corpus, points: list[ResumePoint], task: _Task
    ) -> None:
        self._members = members
        self._start = points[0].epoch
        self._task = task
        self._writes: list[tuple[_Member, Future[None]]] = []
        trials = [member.trial for member in members]
        self._trainer = trainer_for(
            trials, corpus, task.device, task.store, cuda_graphs=task.cuda_graphs, parts=task.parts
        )
        if self._start:
            for index, point in enumerate(points):
                self._trainer.restore(index, *point.files)

    def until(self, last: int) -> Iterator[Committed]:
        with ThreadPoolExecutor(WRITERS) as writers:
            for epoch in range(self._start + 1, last + 1):
                if not any(member.active for member in self._members):
                    return
                started = time.perf_counter()
                losses = self._trainer.train_epoch(epoch)
                seconds = (time.perf_counter() - started) / len(self._members)
                yield from self._await_writes()
                for index, member in enumerate(self._members):
                    # With its resume state gone, a trial retraces epochs that are stored already.
                    if member.active and epoch == len(member.attempt.history):
                        self._check_retraced(index)
                    elif member.active and epoch > len(member.attempt.history):
                        write = self._conclude(index, epoch, losses[index], seconds)
                        self._writes.append((member, writers.submit(write)))
                    if self._task.device.type in WRITING_BETWEEN_EPOCHS:
                        yield from self._await_writes()
            yield from self._await_writes()

    def _check_retraced(self, index: int) -> None:
        attempt = self._members[index].attempt
        commit = attempt.history[-1]
        if checksum_of(self._trainer.save(index).weights) != commit["weights_sha256"]:
            self._task.notice(
                f"Trial {attempt.path.name} was retraced to epoch {commit['epoch']}, and its "
                "weights came out differently, as they can on a GPU or in another cohort. Its "
                "stored scores stay, and its later epochs go on from the new weights."
            )

    def _await_writes(self) -> Iterator[Committed]:
        while self._writes:
            member, write = self._writes.pop(0)
            attempt = member.attempt
            try:
                write.result()
                # Before pruning, which keeps each metric's best epoch.
                self._task.rescorer.update(attempt, attempt.history)
                wants_more = self._task.wants_more(attempt)
                keep = self._task.keep
                if attempt.diverged_at() is None:
                    yield Committed(member.trial.id, attempt.history[-1])
                member.active = wants_more
                if wants_more:
                    attempt.prune(keep)
                else:
                    attempt.finish(keep, may_go_on=self._task.may_go_on)
            except Superseded:
                member.active = False

    def _conclude(self, index: int, epoch: int, loss: float, seconds: float) -> Callable[[], None]:
        """Score one trial's epoch. Returns what stores it, which needs the trainer no more."""
        attempt = self._members[index].attempt
        if not math.isfinite(loss):
            return partial(attempt.diverge, epoch)
        started = time.perf_counter()
        evaluations = self._trainer.evaluate(index)
        scores = {
            "epoch": epoch,
            "train_loss": loss,
            "train_seconds": seconds,
            "eval_seconds": time.perf_counter() - started,
            **scores_of(evaluations),
            "device": describe(self._task.device),
            "cohort_size": len(self._members),
        }
        snapshot = self._trainer.save(index)
        return lambda: attempt.commit(scores, example_table(epoch, evaluations), *snapshot)
