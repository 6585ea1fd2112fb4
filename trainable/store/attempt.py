"""Writing one trial's folder, until a later attempt claims it."""

import hashlib
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from trainable.errors import D2TError
from trainable.files import DRAFT_SUFFIX, draft_beside, link, publish, write_json
from trainable.redaction import shareable
from trainable.settings import TRAINING_VERSION, Keep, Trial
from trainable.store.checksums import Chunks
from trainable.store.folder import KEPT, LEAN, TENSOR_KINDS, TrialFolder
from trainable.store.parquet import WRITER_OPTIONS, Damage, Damaged, parquet_writer, write_parquet
from trainable.store.resuming import last_resume_epoch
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
            self._number = self._attempt() + 1
            header = {"attempt": self._number, "training_version": TRAINING_VERSION}
            write_json(self._header, header | trial.as_dict())
            self.found_damage = self._damage_in_the_way()
            spoiled = []
            for damage in self.found_damage:
                if damage.is_of_state and self._first_to_redo(damage.epoch) < damage.epoch:
                    self._move_aside(damage.path)  # It is no reason to give up finished epochs.
                else:
                    spoiled.append(damage.epoch)
            if first := min(filter(None, [*spoiled, self.redo_from()]), default=None):
                self._set_aside(first)
            self._redo.unlink(missing_ok=True)
            self.history = self.commits()
            self._compacted = len(self._compacted_commits())

    def commit(
        self, scores: Mapping[str, Any], examples: pa.Table, weights: Chunks, state: Chunks
    ) -> None:
        epoch = scores["epoch"]
        if epoch != len(self.history) + 1:
            raise ValueError(f"epoch {epoch} cannot follow epoch {len(self.history)}")
        commit = dict(scores)
        with self._publishing() as write:
            for kind, chunks in zip(TENSOR_KINDS, (weights, state), strict=True):
                commit[f"{kind}_sha256"] = write(self.tensor_file(kind, epoch), chunks)
            # The scores come last: their file is the commit.
            write(self._commit_file(epoch), _commit_chunks(commit, examples))
        self.history.append(commit)

    def adopt(self, trunk: TrialFolder, epochs: int) -> None:
        """Take the trunk's first epochs for its own, if it is behind them and on the same course.

        Otherwise it is left as it is, and trains them itself.
        """
        theirs = trunk.commits()[:epochs]
        done = len(self.history)
        checksums = ([c["weights_sha256"] for c in own] for own in (self.history, theirs[:done]))
        if not done < epochs == len(theirs) or operator.ne(*checksums):
            return
        kept = trunk.checkpoints()
        wanted = [("weights", c) for c in self.own(theirs[:-1]) if c["epoch"] in kept]
        wanted += [(kind, theirs[-1]) for kind in TENSOR_KINDS]
        try:
            files = [trunk.checked_file(kind, commit) for kind, commit in wanted]
            examples = [trunk.examples(commit["epoch"]) for commit in theirs[done:]]
        except Damaged:
            return
        with self._holding():
            # Files are only ever replaced, so a change to one trial's never reaches the other's.
            for path in (*files, *trunk._metric_files()):
                link(path, self.path / path.relative_to(trunk.path))
        with self._publishing() as write:
            for commit, own in zip(theirs[done:], examples, strict=True):
                write(self._commit_file(commit["epoch"]), _commit_chunks(commit, own))
        self.history += theirs[done:]

    def prune(self, keep: Keep, resume_points: int = 2) -> None:
        """Delete what no selection and no resumption needs. What a finished trial kept stays."""
        last = len(self.history)
        recent = set(range(last - resume_points + 1, last + 1))
        settled = set(range(1, (last if keep == "all" else self._compacted) + 1))
        selectable = self.selectable(self.history, keep)
        needed = {"state": recent, "weights": recent | settled | selectable}
        with self._holding():
            for kind, epochs in needed.items():
                for epoch, path in self._numbered(kind).items():
                    if epoch not in epochs:
                        path.unlink()

    def finish(self, keep: Keep, *, may_go_on: bool = True) -> None:
        """Prune, and fold the loose commits into one file of scores and one of examples."""
        is_lean = isinstance(keep, tuple)
        self.prune(keep, resume_points=0 if is_lean and not may_go_on else 1)
        with self._holding():
            columns = self.examples(1).schema if self.history else EXAMPLES
            # The scores say which epochs are compacted, so the examples must be there first.
            with parquet_writer(self._examples, columns) as writer:
                for commit in self.history:
                    examples = self.examples(commit["epoch"])
                    writer.write_table(examples, row_group_size=len(examples))
            metadata = {KEPT: json.dumps(sorted(self.checkpoints()))}
            if is_lean or self.is_lean():
                metadata[LEAN] = "true"
            schema = SCORES.with_metadata(metadata)
            write_parquet(self._scores, pa.Table.from_pylist(self.history, schema))
            for path in self._numbered("epochs").values():
                path.unlink()
        self._compacted = len(self.history)

    def diverge(self, epoch: int) -> None:
        with self._holding():
            write_json(self.path / "diverged.json", {"epoch": epoch})

    def fail(self, traceback: str) -> None:
        with self._publishing() as write:
            write(
                self._failure(self._number), [shareable(traceback, self.path.parents[1]).encode()]
            )

    def _damage_in_the_way(self) -> list[Damage]:
        """Of the checkpoints, only those that training would go on from are read."""
        found = self.damage(tensors=False)
        commits = self.commits()[: min((damage.epoch - 1 for damage in found), default=None)]
        while (start := last_resume_epoch(self, None, commits)) and (
            spoiled := list(self._damaged_tensors(commits[start - 1]))
        ):
            found = spoiled + found
            commits = commits[: start - 1]
        return found

    def _set_aside(self, first: int) -> None:
        """Move this epoch and all later ones to damaged/."""
        first = self._first_to_redo(first)
        # Latest first, and commits before the rest, so that a kill leaves a shorter history.
        paths = [self.path / "diverged.json", *self._from_epoch("epochs", first)]
        paths += [self._scores, self._examples] if first == 1 else []
        for kind in (*TENSOR_KINDS, "retraced"):
            paths += self._from_epoch(kind, first)
        for path in filter(Path.exists, paths):
            self._move_aside(path)

    def _move_aside(self, path: Path) -> None:
        aside = self.path / "damaged" / f"{self._number:04d}" / path.relative_to(self.path)
        aside.parent.mkdir(parents=True, exist_ok=True)
        path.replace(aside)

    def _from_epoch(self, name: str, first: int) -> list[Path]:
        latest_first = sorted(self._numbered(name).items(), reverse=True)
        return [path for epoch, path in latest_first if epoch >= first]

    @contextmanager
    def _publishing(self) -> Iterator[Callable[[Path, Chunks], str]]:
        """Yield what drafts a file and returns its checksum. Afterwards, publish them in order.

        The slow part, writing them, is done outside the lock.
        """
        drafts: dict[Path, Path] = {}

        def write(path: Path, chunks: Chunks) -> str:
            drafts[path], digest = draft_beside(path), hashlib.sha256()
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
        with self._lock():
            if self._attempt() != self._number:
                raise Superseded(f"{self.path}: attempt {self._number} was superseded")
            yield

    def _lock(self) -> FileLock:
        return FileLock(self.path / "trial.lock")


def _commit_chunks(commit: Mapping[str, Any], examples: pa.Table) -> Chunks:
    parquet = pa.BufferOutputStream()
    pq.write_table(as_commit(commit, examples), parquet, **WRITER_OPTIONS)
    return [parquet.getvalue()]
