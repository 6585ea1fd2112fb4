"""Train one cohort from wherever the store has it, committing every epoch. Needs no Ray.

An epoch is: train the stack; then for each trial score validation and test, commit, report
and prune.
"""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import torch
from safetensors.torch import load, save

from trainable.cohort import Cohort
from trainable.corpus.prepared import Corpus
from trainable.device import describe, is_out_of_memory, one_fast_thread
from trainable.evaluate import Evaluator
from trainable.optimizer import Tensors
from trainable.records import SCORED_SPLITS, example_table
from trainable.retention import Record
from trainable.settings import Keep, Trial
from trainable.store import Attempt, Store, Superseded


class Committed(NamedTuple):
    trial_id: str
    record: Record


@dataclass
class _Member:
    trial: Trial
    attempt: Attempt
    active: bool = True


def train(
    store: Store, trials: Sequence[Trial], epochs: int, keep: Keep, device: torch.device
) -> Iterator[Committed]:
    """Bring these trials, which share a cohort key, to `epochs`. Yields after each commit."""
    members = [_Member(trial, store.trial(trial.id).claim(trial)) for trial in trials]
    try:
        with one_fast_thread():
            corpus = Corpus.load(store.corpus(trials[0].corpus))
            yield from _train_members(members, corpus, epochs, keep, device)
    except Exception:
        for member in members:
            if member.active:
                # The first error is the one to raise, even if the disk cannot take its record.
                with suppress(OSError, Superseded):
                    member.attempt.fail(traceback.format_exc())
        raise


def _train_members(
    members: list[_Member], corpus: Corpus, epochs: int, keep: Keep, device: torch.device
) -> Iterator[Committed]:
    # A kill between two commits leaves a cohort's trials at different epochs.
    by_start: dict[int, list[_Member]] = defaultdict(list)
    for member in members:
        attempt = member.attempt
        if member.active and len(attempt.history) < epochs and attempt.diverged_at() is None:
            by_start[_last_sound_epoch(attempt)].append(member)

    for start, group in by_start.items():
        try:
            yield from _Run(group, corpus, start, device).until(epochs, keep)
            continue
        except Exception as error:
            if len(group) == 1 or not is_out_of_memory(error):
                raise
        # Out here the traceback is gone, and with it the tensors that did not fit.
        middle = len(group) // 2
        for half in (group[:middle], group[middle:]):
            yield from _train_members(half, corpus, epochs, keep, device)


def _last_sound_epoch(attempt: Attempt) -> int:
    sound = (record for record in reversed(attempt.history) if attempt.resume_point(record))
    return next((record["epoch"] for record in sound), 0)


class _Run:
    """Some trials at one epoch, in memory."""

    def __init__(
        self, members: list[_Member], corpus: Corpus, start: int, device: torch.device
    ) -> None:
        self._members, self._start, self._device = members, start, describe(device)
        self._cohort = Cohort([member.trial for member in members], corpus, device)
        self._evaluators = {
            split: Evaluator(members[0].trial, corpus, split, self._cohort.vocabulary, device)
            for split in SCORED_SPLITS
        }
        for index, member in enumerate(members if start else ()):
            saved = member.attempt.resume_point(member.attempt.history[start - 1])
            if saved is None:
                raise OSError(f"{member.attempt.path}: epoch {start} changed while it was read")
            self._cohort.optimizer.restore(index, *map(load, saved))

    def until(self, epochs: int, keep: Keep) -> Iterator[Committed]:
        for epoch in range(self._start + 1, epochs + 1):
            if not any(member.active for member in self._members):
                return
            started = time.perf_counter()
            losses = self._cohort.train(self._cohort.batcher.epoch(epoch))
            seconds = (time.perf_counter() - started) / len(self._members)
            for index, member in enumerate(self._members):
                # After a damaged checkpoint, committed epochs are retraced but not stored again.
                if not member.active or epoch <= len(member.attempt.history):
                    continue
                try:
                    if self._is_finite(index, losses[index]):
                        self._commit(index, epoch, losses[index], seconds)
                        yield Committed(member.trial.id, member.attempt.history[-1])
                        member.active = epoch < epochs
                    else:
                        member.attempt.diverge(epoch)
                        member.active = False
                    (member.attempt.prune if member.active else member.attempt.finish)(keep)
                except Superseded:
                    member.active = False

    def _is_finite(self, index: int, loss: float) -> bool:
        total = sum(weight.sum() for weight in self._cohort.optimizer.weights(index).values())
        return math.isfinite(loss) and math.isfinite(total)

    def _commit(self, index: int, epoch: int, loss: float, train_seconds: float) -> None:
        started = time.perf_counter()
        model = self._cohort.model(index)
        evaluations = {split: evaluate(model) for split, evaluate in self._evaluators.items()}
        scores = {
            "epoch": epoch,
            "train_loss": loss,
            "train_seconds": train_seconds,
            "eval_seconds": time.perf_counter() - started,
            **{
                f"{split}_{metric}": value
                for split, evaluation in evaluations.items()
                for metric, value in evaluation.scores.items()
            },
            "device": self._device,
            "cohort_size": len(self._members),
        }
        tensors = (self._cohort.optimizer.weights(index), self._cohort.optimizer.state(index))
        self._members[index].attempt.commit(
            scores, example_table(epoch, evaluations), *map(_serialize, tensors)
        )


def _serialize(tensors: Tensors) -> bytes:
    return save({name: tensor.cpu() for name, tensor in tensors.items()})
