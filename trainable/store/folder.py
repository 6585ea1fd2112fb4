"""Reading one trial's folder. Readers take no lock, and are safe beside a writer."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from trainable.errors import InputError
from trainable.files import Unreadable, entries, read_json, reading, write_json, writing
from trainable.metrics.paper import METRICS, merit
from trainable.redaction import shareable
from trainable.settings import Keep, Patience
from trainable.store.checksums import Chunks, forget_sound_files, has_checksum
from trainable.store.metric_file import MetricFile
from trainable.store.parquet import Damage, Damaged, read_parquet, write_parquet
from trainable.store.retention import (
    WON_BY_SILENCE,
    Commit,
    Merits,
    best_of,
    last_of_patience,
    recall_front,
    worth_keeping,
)
from trainable.store.retraced import Retraced, read_retraced
from trainable.store.schemas import EXAMPLES, SCORES, TEXT, as_commit, examples_in

TENSOR_KINDS = ("weights", "state")
PARQUET_ENDING = b"PAR1"
KEPT = b"kept_weights"
"""In the metadata of scores.parquet: the epochs whose weights it had when it was finished."""
LEAN = b"lean"
"""There too, if it kept the weights for a few metrics only."""
ID = re.compile("[0-9a-f]{16}")


def checked_id(name: str) -> str:
    # Names come from manifests, which may be someone else's, and must not lead elsewhere.
    if not ID.fullmatch(name):
        raise InputError(f"A manifest names {name!r}, which is no id. Run the study again.")
    return name


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._scores = path / "scores.parquet"
        self._examples = path / "examples.parquet"
        self._header = path / "trial.json"
        self._redo = path / "redo.json"

    def commits(self) -> list[Commit]:
        return self.read()[0]

    def read(self) -> tuple[list[Commit], Damage | None]:
        """The committed epochs' scores in order, up to any damage that a quick look finds."""
        while True:
            # Listed first: compaction writes its files before it deletes the loose commits.
            loose = self._numbered("epochs")
            commits: list[Commit] = []
            try:
                commits += self._compacted_commits()
                for epoch in range(len(commits) + 1, max(loose, default=0) + 1):
                    commits += read_parquet(
                        self._commit_file(epoch), epoch, SCORES.names
                    ).to_pylist()
            except Damaged as error:
                if self._numbered("epochs") != loose:
                    continue
                return commits, error.damage
            return commits, None

    def examples(self, epoch: int) -> pa.Table:
        """One committed epoch's outputs and counts."""
        try:
            return examples_in(read_parquet(self._commit_file(epoch), epoch, ["examples"]))
        except Damaged:
            if self._commit_file(epoch).exists():
                raise
            return read_parquet(self._examples, epoch, EXAMPLES.names, epoch - 1, TEXT)

    def damage(self, *, tensors: bool = True) -> list[Damage]:
        """Read everything, against its checksum. Each damaged file once, earliest epoch first."""
        if tensors:
            forget_sound_files()
        commits, found = self.read()
        every = []
        for commit in commits:
            try:
                self.examples(commit["epoch"])
            except Damaged as error:
                every.append(error.damage)
            if tensors:
                every += self._damaged_tensors(commit)
        if found:
            every.append(found)
        firsts = {damage.path: damage for damage in reversed(every)}
        return sorted(firsts.values(), key=lambda damage: damage.epoch)

    def checkpoints(self, kind: str = "weights") -> dict[int, Path]:
        """The weights, or the optimizer's states, that are still there, by epoch."""
        return self._numbered(kind)

    def metric_file(self, key: str) -> MetricFile:
        return MetricFile(self.path / "metrics" / f"{checked_id(key)}.parquet")

    def shared_epochs(self) -> int:
        """Its first so many are BASE's, and no selection chooses among them."""
        with suppress(InputError, KeyError, TypeError):
            header = read_json(self._header)
            return 0 if header["loss"] == "base" else int(header["train"]["shared_epochs"])
        return 0

    def own(self, commits: Sequence[Commit]) -> Sequence[Commit]:
        return commits[self.shared_epochs() :]

    def selectable(self, commits: Sequence[Commit], keep: Keep = "best") -> set[int]:
        """The epochs among these that a selection could ask for: all, if there is no telling."""
        commits = self.own(commits)
        try:
            if isinstance(keep, tuple):
                best = {best_of(self._merits(commits, metric)) for metric in keep}
                # select.min_recall may pass over the best of these.
                for metric in set(keep) & set(WON_BY_SILENCE):
                    best |= recall_front(commits, metric)
            else:
                best = {MetricFile(path).best_epoch(commits) for path in self._metric_files()}
                best |= worth_keeping(commits)
        except Damaged:
            return {commit["epoch"] for commit in commits}
        return {epoch for epoch in best if epoch is not None}

    def ended_by(
        self, patience: Patience | None, commits: Sequence[Commit], shared_epochs: int = 0
    ) -> int | None:
        """The epoch among these after which patience has run out, if it has.

        It starts after the shared epochs, for BASE as for its rivals.
        """
        if patience and (own := commits[max(shared_epochs, self.shared_epochs()) :]):
            with suppress(Damaged):
                merits = self._merits(own, patience.metric)
                return last_of_patience(merits, own[0]["epoch"], patience.epochs)
        return None

    def kept_when_finished(self) -> set[int] | None:
        """The epochs whose weights it had then. None before that, or by an earlier release."""
        with suppress(TypeError, ValueError):
            return set(json.loads(self._metadata().get(KEPT, b"null")))
        return None

    def is_lean(self) -> bool:
        """Whether it was finished with only its targets' weights."""
        return LEAN in self._metadata()

    def derived_damage(self) -> list[Damage]:
        """In its metrics and its decoded epochs, which a run makes again from what is stored."""
        found = [damage for path in self._metric_files() if (damage := MetricFile(path).damage())]
        for decoded in map(TrialFolder, entries(self.path / "decoded")):
            found += decoded.derived_damage()
            for epoch, path in decoded._numbered("epochs").items():
                try:
                    read_parquet(path, epoch, [*SCORES.names, "examples"])
                except Damaged as error:
                    found.append(error.damage)
        return found

    def redo_from(self) -> int | None:
        """The first epoch that a repair has asked to have trained again."""
        return _number_in(self._redo, "epoch")

    def ask_to_redo(self, epoch: int) -> None:
        """Have the next attempt train it again from here. Until then, every file stays in use."""
        write_json(self._redo, {"epoch": self._first_to_redo(epoch)})

    def resumable_epochs(self) -> set[int]:
        """Those that have their own weights and the optimizer's state."""
        whole = self._numbered("weights").keys() & self._numbered("state").keys()
        return whole - self._numbered("retraced").keys()

    def retraced(self, commits: Sequence[Commit]) -> list[Retraced]:
        """Of these epochs, those whose weights were trained again and came out otherwise."""
        records = map(read_retraced, self._numbered("retraced").values())
        committed = {(commit["epoch"], commit["weights_sha256"]) for commit in commits}
        return [r for r in records if r and (r.epoch, r.committed_sha256) in committed]

    def put_back_weights(self, epoch: int, weights: Chunks, record: Retraced | None) -> None:
        """record: what they are, unless they have the committed checksum."""
        path = self.path / "retraced" / f"{epoch:04d}.json"
        # The record comes first, so that the weights never look damaged.
        if record:
            write_json(path, record._asdict())
        else:
            path.unlink(missing_ok=True)
        with writing(self.tensor_file("weights", epoch)) as draft, draft.open("wb") as file:
            file.writelines(weights)

    def tensor_file(self, kind: str, epoch: int) -> Path:
        return self.path / kind / f"{epoch:04d}.safetensors"

    def checked_file(self, kind: str, commit: Commit) -> Path:
        """The epoch's weights or state, once the file is seen to have the committed checksum."""
        path = self.tensor_file(kind, commit["epoch"])
        checksum = commit[f"{kind}_sha256"]
        if kind == "weights" and (records := self.retraced([commit])):
            checksum = records[0].weights_sha256
        with reading(path):
            try:
                is_sound = has_checksum(path, checksum)
            except FileNotFoundError:
                raise Damaged(Damage(path, "it is missing", commit["epoch"])) from None
        if not is_sound:
            raise Damaged(Damage(path, "its checksum is wrong", commit["epoch"]))
        return path

    def diverged_at(self) -> int | None:
        """The epoch in which the loss or the weights stopped being finite."""
        return _number_in(self.path / "diverged.json", "epoch")

    def failure(self) -> Path | None:
        """The traceback of the latest attempt, if that failed."""
        path = self._failure(self._attempt())
        return path if path.exists() else None

    def note_setback(self, traceback: str) -> None:
        """Store why the latest attempt ended, without marking the trial as failed."""
        with writing(self.path / "failures" / f"{self._attempt():04d}-retried.txt") as draft:
            draft.write_text(shareable(traceback, self.path.parents[1]), encoding="utf-8")

    def set_aside(self) -> list[Path]:
        """The files that were moved out of the way because of damage."""
        return sorted(path for path in (self.path / "damaged").rglob("*") if path.is_file())

    def is_compact(self) -> bool:
        return not self._numbered("epochs")

    def _metadata(self) -> dict[bytes, bytes]:
        with suppress(Damaged):
            return read_parquet(self._scores, 1, SCORES.names).schema.metadata or {}
        return {}

    def _merits(self, commits: Sequence[Commit], metric: str) -> Merits:
        if metric not in METRICS:
            return self.metric_file(metric).merits(commits)
        scores = ((commit["epoch"], commit[f"valid_{metric}"]) for commit in commits)
        return {epoch: score and merit(metric, score) for epoch, score in scores}

    def _compacted_commits(self) -> list[Commit]:
        if not self._scores.exists():
            # Compacted examples with no first commit beside them have lost their scores.
            lost = self._examples.exists() and not self._commit_file(1).exists()
            if not lost:
                return []
        columns = read_parquet(self._scores, 1, SCORES.names).to_pydict()
        if _ending(self._examples) != PARQUET_ENDING:
            raise Damaged(Damage(self._examples, "it is missing or cut short", 1))
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _first_to_redo(self, epoch: int) -> int:
        """Compacted epochs can only go together."""
        compacted = len(self._compacted_commits()) if self.commits() else 0
        return 1 if epoch <= compacted else epoch

    def _damaged_tensors(self, commit: Commit) -> Iterator[Damage]:
        for kind in TENSOR_KINDS:
            try:
                self.checked_file(kind, commit)
            except Damaged as error:
                # Most are pruned. Which ones must be there, only the runs that want them know.
                if error.damage.path.exists():
                    yield error.damage

    def _metric_files(self) -> list[Path]:
        return [path for path in entries(self.path / "metrics") if path.suffix == ".parquet"]

    def _attempt(self) -> int:
        return _number_in(self._header, "attempt") or 0

    def _numbered(self, name: str) -> dict[int, Path]:
        paths = entries(self.path / name)
        return {int(path.stem): path for path in paths if path.stem.isdecimal()}

    def _commit_file(self, epoch: int) -> Path:
        return self.path / "epochs" / f"{epoch:04d}.parquet"

    def _failure(self, attempt: int) -> Path:
        return self.path / "failures" / f"{attempt:04d}.txt"


def _ending(path: Path) -> bytes:
    with reading(path), suppress(FileNotFoundError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), len(PARQUET_ENDING), max(0, size - len(PARQUET_ENDING)))
    return b""


def _number_in(path: Path, key: str) -> int | None:
    """None too if the file is damaged: what it said is found again by training."""
    try:
        return int(read_json(path)[key])
    except Unreadable:
        raise
    except (InputError, KeyError, TypeError, ValueError):
        return None


class Decoded(TrialFolder):
    """A trial's selected epochs under a beam, laid out like a running trial."""

    def commit_like(self, greedy: Commit) -> Commit | None:
        """None unless these very weights were decoded, and the file is whole."""
        with suppress(Damaged):
            epoch = greedy["epoch"]
            table = read_parquet(self._commit_file(epoch), epoch, [*SCORES.names, "examples"])
            commit: Commit = table.drop_columns("examples").to_pylist()[0]
            if commit["weights_sha256"] == greedy["weights_sha256"]:
                return commit
        return None

    def write(self, commit: Mapping[str, Any], examples: pa.Table) -> None:
        write_parquet(self._commit_file(commit["epoch"]), as_commit(commit, examples))
