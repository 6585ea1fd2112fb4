"""Writing one trial's folder. An attempt may do so until a later one claims the trial."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from trainable.drafts import DRAFT_SUFFIX, draft_beside, link, publish, write_json, writing
from trainable.errors import D2TError
from trainable.redaction import shareable
from trainable.settings import TRAINING_VERSION, Keep, Trial
from trainable.store.checksums import Chunks
from trainable.store.damage import set_damage_aside
from trainable.store.folder import TENSOR_KINDS, TrialFolder
from trainable.store.keeping import KEPT, LEAN, is_lean, own_commits, selectable_epochs
from trainable.store.parquet import WRITER_OPTIONS, Damaged, parquet_writer, write_parquet
from trainable.store.retention import Commit
from trainable.store.retraced import Retraced
from trainable.store.schemas import EXAMPLES, SCORES, as_commit


class Superseded(D2TError):
    """A later attempt holds the trial, so this one must drop it."""


class Attempt(TrialFolder):
    def __init__(self, path: Path, trial: Trial) -> None:
        """Claim the trial, and set aside whatever is damaged, so that it is trained again."""
        super().__init__(path)
        path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            for draft in path.rglob(f"*{DRAFT_SUFFIX}"):
                draft.unlink(missing_ok=True)
            self._number = self.latest_attempt() + 1
            header = {"attempt": self._number, "training_version": TRAINING_VERSION}
            write_json(self.header_file, header | trial.as_dict())
            self.found_damage = set_damage_aside(self, self._number)
            self.history = self.commits()
            self._compacted_epochs = len(self.compacted_commits())

    def commit(
        self, scores: Mapping[str, Any], examples: pa.Table, weights: Chunks, state: Chunks
    ) -> None:
        """Store the next epoch."""
        epoch = scores["epoch"]
        if epoch != len(self.history) + 1:
            raise ValueError(f"epoch {epoch} cannot follow epoch {len(self.history)}")
        commit = dict(scores)
        with self._publishing() as write:
            commit["weights_sha256"] = write(self.tensor_file("weights", epoch), weights)
            commit["state_sha256"] = write(self.tensor_file("state", epoch), state)
            # The scores come last: their file is the commit.
            write(self.commit_file(epoch), _commit_chunks(commit, examples))
        self.history.append(commit)

    def adopt(self, trunk: TrialFolder, epochs: int) -> None:
        """Take the trunk's first epochs as this trial's own.

        Nothing happens if the trial has them already, if its epochs so far are not the trunk's, or
        if the trunk lacks some. It then trains the rest itself.
        """
        shared = trunk.commits()[:epochs]
        done = len(self.history)
        if done >= epochs or len(shared) < epochs:
            return
        if _weights_checksums(self.history) != _weights_checksums(shared[:done]):
            return
        new = shared[done:]
        try:
            files = self._tensors_to_adopt(trunk, shared)
            examples = [trunk.examples(commit["epoch"]) for commit in new]
        except Damaged:
            return
        with self._holding():
            files += [file.path for file in trunk.metric_files()]
            # Files are only ever replaced, so a change to one trial's never reaches the other's.
            for path in files:
                link(path, self.path / path.relative_to(trunk.path))
        with self._publishing() as write:
            for commit, table in zip(new, examples, strict=True):
                write(self.commit_file(commit["epoch"]), _commit_chunks(commit, table))
        self.history += new

    def prune(self, keep: Keep, resume_points: int = 2) -> None:
        """Delete what no selection and no resumption needs. What a finished trial kept stays."""
        last = len(self.history)
        recent = set(range(last - resume_points + 1, last + 1))
        last_untouched = last if keep == "all" else self._compacted_epochs
        untouched = set(range(1, last_untouched + 1))
        selectable = selectable_epochs(self, self.history, keep)
        needed = {"state": recent, "weights": recent | untouched | selectable}
        with self._holding():
            for kind, epochs in needed.items():
                for epoch, path in self.checkpoints(kind).items():
                    if epoch not in epochs:
                        path.unlink()

    def finish(self, keep: Keep, *, may_go_on: bool = True) -> None:
        """Prune, and compact the loose commits into one file of scores and one of examples."""
        keeps_few = isinstance(keep, tuple)
        self.prune(keep, resume_points=0 if keeps_few and not may_go_on else 1)
        with self._holding():
            columns = self.examples(1).schema if self.history else EXAMPLES
            # The scores say which epochs are compacted, so the examples must be there first.
            with parquet_writer(self.examples_file, columns) as writer:
                for commit in self.history:
                    examples = self.examples(commit["epoch"])
                    writer.write_table(examples, row_group_size=len(examples))
            metadata = {KEPT: json.dumps(sorted(self.checkpoints()))}
            if keeps_few or is_lean(self):
                metadata[LEAN] = "true"
            schema = SCORES.with_metadata(metadata)
            write_parquet(self.scores_file, pa.Table.from_pylist(self.history, schema))
            for path in self.files_by_epoch("epochs").values():
                path.unlink()
        self._compacted_epochs = len(self.history)

    def diverge(self, epoch: int) -> None:
        with self._holding():
            write_json(self.diverged_file, {"epoch": epoch})

    def fail(self, traceback: str) -> None:
        with self._publishing() as write:
            write(self.failure_file(self._number), [_as_stored(traceback, self)])

    def _tensors_to_adopt(self, trunk: TrialFolder, shared: list[Commit]) -> list[Path]:
        """The trunk's weights that this trial may select, and both files of its last epoch."""
        kept = trunk.checkpoints()
        files = []
        for commit in own_commits(self, shared[:-1]):
            if commit["epoch"] in kept:
                files.append(trunk.checked_file("weights", commit))
        return files + [trunk.checked_file(kind, shared[-1]) for kind in TENSOR_KINDS]

    @contextmanager
    def _publishing(self) -> Iterator[Callable[[Path, Chunks], str]]:
        """Yield a function that drafts a file and returns its checksum. Then publish the drafts.

        They are published in the order of their writing. That slow part is done outside the lock.
        """
        drafts: dict[Path, Path] = {}

        def write(path: Path, chunks: Chunks) -> str:
            drafts[path] = draft_beside(path)
            digest = hashlib.sha256()
            with drafts[path].open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
            return digest.hexdigest()

        try:
            yield write
            # A later attempt sweeps away the drafts that it finds, but then this one is refused.
            with self._holding():
                for path, draft in drafts.items():
                    publish(draft, path)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    @contextmanager
    def _holding(self) -> Iterator[None]:
        """Hold the trial's lock. Raises Superseded if a later attempt has claimed the trial."""
        with self._lock():
            if self.latest_attempt() != self._number:
                raise Superseded(f"{self.path}: attempt {self._number} was superseded")
            yield

    def _lock(self) -> FileLock:
        return FileLock(self.path / "trial.lock")


def note_setback(folder: TrialFolder, traceback: str) -> None:
    """Store why the latest attempt ended, without marking the trial as failed."""
    with writing(folder.failure_file(folder.latest_attempt(), "-retried")) as draft:
        draft.write_bytes(_as_stored(traceback, folder))


def put_back_weights(
    folder: TrialFolder, epoch: int, weights: Chunks, record: Retraced | None
) -> None:
    """Store retraced weights. They need a record unless they have the committed checksum."""
    # The record comes first, so that the weights never look damaged.
    if record:
        write_json(folder.retraced_file(epoch), record._asdict())
    else:
        folder.retraced_file(epoch).unlink(missing_ok=True)
    with writing(folder.tensor_file("weights", epoch)) as draft, draft.open("wb") as file:
        file.writelines(weights)


def _as_stored(traceback: str, folder: TrialFolder) -> bytes:
    results = folder.path.parents[1]
    return shareable(traceback, results).encode()


def _weights_checksums(commits: list[Commit]) -> list[str]:
    return [commit["weights_sha256"] for commit in commits]


def _commit_chunks(commit: Commit, examples: pa.Table) -> Chunks:
    parquet = pa.BufferOutputStream()
    pq.write_table(as_commit(commit, examples), parquet, **WRITER_OPTIONS)
    return [parquet.getvalue()]
