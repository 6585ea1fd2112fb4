"""Train a trial's stored epochs again, to get back weights that were not kept.

No score or output changes. Each epoch's checksum shows whether the training is on the stored
course. Weights that are not are compared with the stored outputs, and the result is recorded.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from trainable.corpus.prepared import Corpus
from trainable.settings import Trial
from trainable.store import Store, TrialFolder
from trainable.store.checksums import Chunks, checksum_of
from trainable.store.folder import TENSOR_KINDS
from trainable.store.resuming import checked_resume_point
from trainable.store.retention import Commit
from trainable.store.retraced import Retraced
from trainable.store.schemas import example_table
from trainable.trainers import trainer_for
from trainable.trainers.protocol import Trainer
from trainable.training.device import is_out_of_memory, one_fast_thread, release_memory


def retrace(
    store: Store,
    trial: Trial,
    epochs: Sequence[int],
    corpus: Corpus,
    device: torch.device,
    *,
    shared_epochs: int = 0,
    companions: Sequence[Trial] = (),
) -> None:
    """Store the weights of these committed epochs.

    companions: trials that may have been in its cohort. Their contrasts are in the cohort's
    batches, and so change how its gradients are rounded.
    """
    folder = store.trial(trial.id)
    trunk = store.trial(trial.trunk(shared_epochs).id) if shared_epochs else None
    parts = 1
    with one_fast_thread():
        while True:
            build = partial(trainer_for, corpus=corpus, device=device, store=store, parts=parts)
            try:
                _retrace(folder, trunk, epochs, _cohorts(trial, companions), build)
                return
            except Exception as error:
                if parts >= trial.train.batch_size or not is_out_of_memory(error):
                    raise
            release_memory()
            parts *= 2


def _cohorts(trial: Trial, companions: Sequence[Trial]) -> list[list[Trial]]:
    """Those that it may have been trained in. It is the first of each."""
    cohorts = [[trial], *([trial, companion] for companion in companions)]
    if len(companions) > 1:
        cohorts.append([trial, *companions])
    return cohorts


def _retrace(
    folder: TrialFolder,
    trunk: TrialFolder | None,
    epochs: Sequence[int],
    cohorts: list[list[Trial]],
    build: Callable[[list[Trial]], Trainer],
) -> None:
    missing = sorted(set(epochs) - folder.checkpoints().keys())
    if not missing:
        return
    commits = folder.commits()[: missing[-1]]
    start = checked_resume_point(folder, trunk, commits[: missing[0]])
    with TemporaryDirectory() as scratch:
        course = _Course(cohorts, build, start.files, Path(scratch))
        for commit in commits[max(0, start.epoch - 1) :]:
            if commit["epoch"] > start.epoch:
                course.follow(commit)
            if commit["epoch"] in missing:
                _store_weights(folder, course.trainer, commit)


class _Course:
    """Trains in whichever cohort gives each epoch's committed weights, for as long as one does."""

    def __init__(
        self,
        cohorts: list[list[Trial]],
        build: Callable[[list[Trial]], Trainer],
        files: Sequence[Path],
        scratch: Path,
    ) -> None:
        self._cohorts = cohorts
        self._build = build
        self._files = files
        self._scratch = scratch
        self.trainer = self._restored(cohorts[0])

    def follow(self, commit: Commit) -> None:
        self.trainer.train_epoch(commit["epoch"])
        if len(self._cohorts) == 1:
            return
        if self._matches(self.trainer, commit) or self._change_cohort(commit):
            self._save()
        else:
            # Once off the course, no cohort leads back to it.
            self._cohorts = self._cohorts[:1]

    def _change_cohort(self, commit: Commit) -> bool:
        """Train the epoch again in each of the others. Returns whether one matched."""
        for cohort in self._cohorts[1:]:
            trainer = self._restored(cohort)
            trainer.train_epoch(commit["epoch"])
            if self._matches(trainer, commit):
                self.trainer = trainer
                self._cohorts = [cohort, *(other for other in self._cohorts if other != cohort)]
                return True
        return False

    def _restored(self, cohort: list[Trial]) -> Trainer:
        trainer = self._build(cohort)
        if self._files:
            # The companions' weights have no effect on the trial's, so they get the same ones.
            for member in range(len(cohort)):
                trainer.restore(member, *self._files)
        return trainer

    def _save(self) -> None:
        self._files = [self._scratch / kind for kind in TENSOR_KINDS]
        for path, chunks in zip(self._files, self.trainer.save(0), strict=True):
            _write(path, chunks)

    @staticmethod
    def _matches(trainer: Trainer, commit: Commit) -> bool:
        return bool(checksum_of(trainer.save(0).weights) == commit["weights_sha256"])


def _write(path: Path, chunks: Chunks) -> None:
    path.unlink(missing_ok=True)  # A trainer may still have the old file mapped.
    with path.open("wb") as file:
        file.writelines(chunks)


def _store_weights(folder: TrialFolder, trainer: Trainer, commit: Commit) -> None:
    epoch = commit["epoch"]
    committed = commit["weights_sha256"]
    checksum = checksum_of(trainer.save(0).weights)
    record = None
    if checksum != committed:
        stored = folder.examples(epoch)["output"].to_pylist()
        written = example_table(epoch, trainer.evaluate(0))["output"].to_pylist()
        same = sum(ours == theirs for ours, theirs in zip(written, stored, strict=True))
        record = Retraced(epoch, committed, checksum, same, len(stored))
    folder.put_back_weights(epoch, trainer.save(0).weights, record)
