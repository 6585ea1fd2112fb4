"""Train one cohort from wherever the store has it, committing every epoch. Needs no Ray.

An epoch is: train; then for each trial score validation and test, commit, report and prune.
"""

import math
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch

from trainable.drafts import is_disk_full
from trainable.errors import is_out_of_memory
from trainable.evaluation.rescoring import Rescorer
from trainable.jobs import TrainRequest
from trainable.settings import Device, Trial
from trainable.store import Attempt, Superseded, TrialFolder
from trainable.store.checksums import checksum_of
from trainable.store.keeping import patience_ended_at
from trainable.store.resuming import ResumePoint, checked_resume_point
from trainable.store.retention import Commit
from trainable.store.schemas import example_table, scores_of
from trainable.trainers import trainer_for
from trainable.trainers.protocol import Trainer
from trainable.training.device import describe, one_fast_thread, release_memory

WRITERS = 4
WRITING_BETWEEN_EPOCHS = {"cpu"}
"""On these devices writing and training need the same core. On others they overlap."""

Notice = Callable[[str], None]


class Committed(NamedTuple):
    trial_id: str
    commit: Commit


@dataclass
class _Member:
    """One trial of the cohort."""

    trial: Trial
    attempt: Attempt
    trunk: TrialFolder | None
    is_active: bool = True
    """False once it has finished, or a later attempt has claimed it."""

    @property
    def epochs_done(self) -> int:
        return len(self.attempt.history)


def train_cohort(
    request: TrainRequest, device: torch.device, notice: Notice = lambda _: None
) -> Iterator[Committed]:
    """Carry out the request, yielding after each commit."""
    store = request.context.store
    members = []
    for trial in request.trials:
        attempt = store.claim(trial.id, trial)
        members.append(_Member(trial, attempt, store.trunk_of(trial, request.shared_epochs)))
        for damage in attempt.found_damage:
            notice(f"{damage}, so it is set aside and trained again.")
    try:
        with one_fast_thread():
            loop = _Loop(request, device, notice)
            for member in members:
                loop.catch_up(member)
            for first in range(0, len(members), request.group_size):
                yield from loop.train(members[first : first + request.group_size])
    except Exception as error:
        # A full disk is no fault of these trials.
        if not is_disk_full(error):
            _mark_failed(members)
        raise


def _mark_failed(members: list[_Member]) -> None:
    for member in members:
        if member.is_active:
            # The first error is the one to raise, even if the disk cannot take its traceback.
            with suppress(OSError, Superseded):
                member.attempt.fail(traceback.format_exc())


class _Loop:
    def __init__(self, request: TrainRequest, device: torch.device, notice: Notice) -> None:
        self._request = request
        self._device = device
        self._notice = notice
        self._store = request.context.store
        self._corpus = request.context.corpus()
        metrics_device: Device = "cpu" if device.type == "cpu" else "auto"
        metrics = request.context.output_metrics
        self._rescorer = Rescorer(metrics, self._corpus, self._store, metrics_device, notice)

    def catch_up(self, member: _Member) -> None:
        """Give the trial what needs no training: its trunk's epochs, and any missing scores."""
        with suppress(Superseded):
            if member.trunk:
                member.attempt.adopt(member.trunk, self._request.shared_epochs)
            if self._request.patience:  # A kill may have come between a commit and its scores.
                self._rescorer.update(member.attempt, member.attempt.history)

    def train(self, members: list[_Member], parts: int = 1) -> Iterator[Committed]:
        """Train these to their end, in smaller groups if memory runs out.

        parts: in how many each batch is accumulated. That rises once a trial alone does not fit.
        """
        while unfinished := [each for each in members if self._wants_more(each)]:
            group, points, last = self._next_stretch(unfinished)
            try:
                yield from self._train_stretch(group, points, last, parts)
                continue
            except Exception as error:
                can_shrink = len(group) > 1 or parts < group[0].trial.train.batch_size
                if not (can_shrink and is_out_of_memory(error)):
                    raise
            # Out here the traceback is gone, and with it the tensors that did not fit.
            release_memory()
            if len(group) == 1:
                yield from self.train(group, 2 * parts)
            else:
                middle = len(group) // 2
                yield from self.train(group[:middle], parts)
                yield from self.train(group[middle:], parts)

    def _wants_more(self, member: _Member) -> bool:
        request = self._request
        attempt = member.attempt
        if not member.is_active or attempt.diverged_at() or member.epochs_done >= request.epochs:
            return False
        ended = patience_ended_at(attempt, request.patience, attempt.history, request.shared_epochs)
        return ended is None

    def _next_stretch(self, members: list[_Member]) -> tuple[list[_Member], list[ResumePoint], int]:
        """The trials that are furthest behind, where each goes on from, and the epoch to stop at.

        A kill between two commits leaves a cohort's trials at different epochs. Those behind train
        until they reach the next ones, and then they go on together.
        """
        points = [
            checked_resume_point(each.attempt, each.trunk, each.attempt.history) for each in members
        ]
        start = min(point.epoch for point in points)
        group = [each for each, point in zip(members, points, strict=True) if point.epoch == start]
        ahead = [point.epoch for point in points if point.epoch > start]
        meeting = min(ahead, default=self._request.epochs)
        # A trial that only retraces its stored epochs would be no further next time.
        first_new = max(each.epochs_done for each in group) + 1
        return group, [point for point in points if point.epoch == start], max(meeting, first_new)

    def _train_stretch(
        self, group: list[_Member], points: list[ResumePoint], last: int, parts: int
    ) -> Iterator[Committed]:
        """Load trials that are at one epoch into a trainer, and train them up to `last`."""
        trainer = self._restored_trainer(group, points, parts)
        writes: list[tuple[_Member, Future[None]]] = []
        with ThreadPoolExecutor(WRITERS) as writers:
            for epoch in range(points[0].epoch + 1, last + 1):
                if not any(member.is_active for member in group):
                    return
                started = time.perf_counter()
                losses = trainer.train_epoch(epoch)
                seconds = (time.perf_counter() - started) / len(group)
                yield from self._await_writes(writes)
                trained = {}
                for index, member in enumerate(group):
                    # With its resume state gone, a trial retraces epochs that are stored already.
                    if member.is_active and epoch == member.epochs_done:
                        self._check_retraced(member, trainer, index)
                    elif member.is_active and epoch > member.epochs_done:
                        trained[index] = {
                            "epoch": epoch,
                            "train_loss": losses[index],
                            "train_seconds": seconds,
                            "device": describe(self._device),
                            "cohort_size": len(group),
                        }
                for index, write in _score_epoch(group, trainer, trained):
                    writes.append((group[index], writers.submit(write)))
                    if self._device.type in WRITING_BETWEEN_EPOCHS:
                        yield from self._await_writes(writes)
            yield from self._await_writes(writes)

    def _restored_trainer(
        self, group: list[_Member], points: list[ResumePoint], parts: int
    ) -> Trainer:
        trials = [member.trial for member in group]
        graphs = self._request.cuda_graphs and self._device.type != "cpu"
        trainer = trainer_for(
            trials,
            self._corpus,
            self._device,
            self._store,
            cuda_graphs=graphs,
            parts=parts,
            notice=self._notice,
        )
        for index, point in enumerate(points):
            if point.files:
                trainer.restore(index, *point.files)
        return trainer

    def _check_retraced(self, member: _Member, trainer: Trainer, index: int) -> None:
        commit = member.attempt.history[-1]
        if checksum_of(trainer.save(index).weights) != commit["weights_sha256"]:
            self._notice(
                f"Trial {member.trial.id} was retraced to epoch {commit['epoch']}, and its "
                "weights came out differently, as they can on a GPU or in another cohort. Its "
                "stored scores stay, and its later epochs go on from the new weights."
            )

    def _await_writes(self, writes: list[tuple[_Member, Future[None]]]) -> Iterator[Committed]:
        """Empty the list. As each epoch reaches the disk, report it and prune its trial."""
        request = self._request
        while writes:
            member, write = writes.pop(0)
            attempt = member.attempt
            try:
                write.result()
                # Before pruning, which keeps each metric's best epoch.
                self._rescorer.update(attempt, attempt.history)
                wants_more = self._wants_more(member)
                if attempt.diverged_at() is None:
                    yield Committed(member.trial.id, attempt.history[-1])
                member.is_active = wants_more
                if wants_more:
                    attempt.prune(request.keep)
                else:
                    attempt.finish(request.keep, may_go_on=request.may_go_on)
            except Superseded:
                member.is_active = False


def _score_epoch(
    group: list[_Member], trainer: Trainer, trained: dict[int, Commit]
) -> Iterator[tuple[int, Callable[[], None]]]:
    """Evaluate trials in one pass. Yields for each a function that stores its epoch.

    trained: by a trial's place in the group, the columns that are known before the evaluation.
    """
    finite = []
    for index, columns in trained.items():
        if math.isfinite(columns["train_loss"]):
            finite.append(index)
        else:
            yield index, partial(group[index].attempt.diverge, columns["epoch"])
    started = time.perf_counter()
    evaluated = trainer.evaluate(finite)
    seconds = time.perf_counter() - started
    for index, evaluations in zip(finite, evaluated, strict=True):
        scores = {**trained[index], "eval_seconds": seconds / len(finite), **scores_of(evaluations)}
        examples = example_table(scores["epoch"], evaluations)
        yield index, partial(group[index].attempt.commit, scores, examples, *trainer.save(index))
