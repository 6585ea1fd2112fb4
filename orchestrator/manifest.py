"""A run's manifest: all that resuming and reporting need, with no study file and no path."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock

from orchestrator.search.settings import Dimension, Halving, SearchSettings, Space
from trainable.errors import InputError, unknown
from trainable.files import content_hash, read_json, write_json
from trainable.settings import Keep, Precision, Trial, bounded
from trainable.store import Store

NOT_FOR_BASE = ("strength", "rules", "train.rule_table")
"""The axes on which BASE has no value."""


@dataclass(frozen=True)
class Selection:
    rows: tuple[str, ...] = ("loss", "rules")
    """The axes that a table shows. Every other axis but the seed is tuned."""
    targets: tuple[str, ...] = ("bleu", "accuracy", "recall", "precision", "error_rate")
    min_recall: float | None = bounded(None, ge=0, le=10)
    """The share of BASE's validation recall that an epoch needs to be chosen on error rate."""


@dataclass(frozen=True)
class Placement:
    """Where and how a run trains. None of it is in a trial's id."""

    cohort: int | None = None
    workers_per_gpu: int = 1
    cuda_graphs: bool = False
    address: str | None = None
    address_for: str | None = None
    """The identity of the store for which the address was given. A copy does not follow it."""


class Entry(NamedTuple):
    """A trial as one study wants it. Another study may want the same trial for more epochs."""

    id: str
    axes: dict[str, Any]
    epochs: int
    """Those that are wanted now."""
    keep: Keep
    trial: Trial
    goal: int | None = None
    """The epochs that it would have without halving, if those are more."""
    stopped: bool = False
    batch: int | None = None
    """The search's batch that proposed it, from 1. A warm start has 0, and a grid's trial none."""

    @property
    def full_epochs(self) -> int:
        return self.goal or self.epochs

    @property
    def label(self) -> str:
        values = {key: value for key, value in self.axes.items() if value is not None}
        loss = values.pop("loss")
        return " ".join([loss, *(f"{key}={show(value)}" for key, value in values.items())])

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"trial": self.trial.as_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored | {"trial": Trial.from_dict(stored["trial"])})


@dataclass(frozen=True)
class Search:
    """All that proposing needs. The proposals so far are among the manifest's entries."""

    settings: SearchSettings
    space: Space
    templates: list[Entry]
    """A trial for each combination of the choices that need files, such as rules and corpora."""

    @property
    def budget(self) -> int:
        return self.settings.budget or 0

    def as_dict(self) -> dict[str, Any]:
        templates = [entry.as_dict() for entry in self.templates]
        return {"settings": asdict(self.settings), "space": self.space, "templates": templates}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        space = {
            loss: {key: Dimension(*dimension) for key, dimension in own.items()}
            for loss, own in stored["space"].items()
        }
        templates = list(map(Entry.from_dict, stored["templates"]))
        return cls(SearchSettings(**_with_tuples(stored["settings"])), space, templates)


class CorpusNote(NamedTuple):
    kind: str
    bleu_signature: str


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    entries: list[Entry]
    selection: Selection
    corpora: dict[str, CorpusNote]
    """By fingerprint."""
    auto_precision: Precision | None
    """What `precision = "auto"` came to when the run first needed it."""
    glosses: dict[str, str] = field(default_factory=dict)
    same_type: dict[str, list[str]] = field(default_factory=dict)
    """Each term's contrasts of its own polarity. Both are the evaluation tables'."""
    placement: Placement = Placement()
    environment: dict[str, Any] = field(default_factory=dict)
    """The versions and the hardware that it was started with."""
    search: Search | None = None
    halving: Halving = field(default_factory=Halving)
    continued: list[str] = field(default_factory=list)
    """The ids of the trials that go on although halving has stopped them."""
    epochs_to_come: int = 0
    """The most that later rounds of halving or searching can add to the entries' epochs."""

    @property
    def axes(self) -> list[str]:
        return list(self.entries[0].axes)

    @property
    def search_key(self) -> str | None:
        """Equal for searches that are one, whatever their budgets and the size of their batches."""
        if self.search is None:
            return None
        settings = replace(self.search.settings, budget=None, batch=1)
        search = replace(self.search, settings=settings).as_dict()
        return content_hash([search, asdict(self.halving), self.selection.min_recall])

    @property
    def simulated(self) -> bool:
        return any(corpus.kind == "simulated" for corpus in self.corpora.values())

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "entries": [entry.as_dict() for entry in self.entries],
            "search": self.search and self.search.as_dict(),
            "halving": asdict(self.halving),
            "selection": asdict(self.selection),
            "placement": asdict(self.placement),
            "corpora": {key: corpus._asdict() for key, corpus in self.corpora.items()},
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            "entries": list(map(Entry.from_dict, stored["entries"])),
            "search": Search.from_dict(stored["search"]) if stored.get("search") else None,
            "halving": Halving(**_with_tuples(stored.get("halving", {}))),
            "selection": Selection(**_with_tuples(stored["selection"])),
            "placement": Placement(**stored["placement"]),
            "corpora": {key: CorpusNote(**corpus) for key, corpus in stored["corpora"].items()},
        }
        return cls(**stored | parsed)


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()}


def show(value: object) -> str:
    """An axis value as people write it: 10, not 10.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0")


class Runs:
    """The runs of a store. A run is a folder of manifests, the last of which is current."""

    def __init__(self, store: Store) -> None:
        self._store, self._latest = store, store.root / "latest.json"

    def names(self) -> list[str]:
        return sorted({path.parent.name for path in self._store.runs.glob("*/[0-9]*.json")})

    def find(self, name: str) -> Manifest | None:
        revisions = self._revisions(name)
        return self.read(revisions[-1]) if revisions else None

    def every_revision(self) -> list[Path]:
        return [path for name in self.names() for path in self._revisions(name)]

    def read(self, revision: Path) -> Manifest:
        try:
            return Manifest.from_dict(read_json(revision) | {"name": revision.parent.name})
        except (AttributeError, InputError, KeyError, TypeError) as error:
            raise InputError(
                f"{revision}: not a run's manifest. Delete it, and run the study again."
            ) from error

    def lock(self) -> FileLock:
        """While it is held, no run is saved."""
        return FileLock(self._store.root / "runs.lock")

    def load(self, name: str | None) -> Manifest:
        """The named run, or the latest."""
        manifest = self.find(self._resolve(name))
        assert manifest is not None
        return manifest

    def save(self, manifest: Manifest) -> None:
        """Add a revision, unless nothing has changed, and make this the latest run."""
        with self.lock():
            self._revise(manifest)
            order = [name for name in self.order() if name != manifest.name]
            write_json(self._latest, [*order, manifest.name])

    def upgrade(self) -> None:
        """Mark an older store as being of today's format, which adds to it and changes nothing."""
        if not self._store.is_of_older_format:
            return
        with self.lock():
            before = self._store.identity
            self._store.mark()
            # The new marker makes it look like a copy, which would forget its cluster.
            for manifest in map(self.load, self.names()):
                if manifest.placement.address_for == before:
                    placement = replace(manifest.placement, address_for=self._store.identity)
                    self._revise(replace(manifest, placement=placement))

    def remove(self, name: str) -> None:
        for path in self._revisions(self._resolve(name)):
            path.unlink()
        with suppress(OSError):
            (self._store.runs / name).rmdir()

    def _revise(self, manifest: Manifest) -> None:
        stored, revisions = (
            json.loads(json.dumps(manifest.as_dict())),
            self._revisions(manifest.name),
        )
        if not revisions or read_json(revisions[-1]) != stored:
            number = int(revisions[-1].stem) + 1 if revisions else 1
            write_json(self._store.runs / manifest.name / f"{number:04d}.json", stored)

    def _resolve(self, name: str | None) -> str:
        names = self.names()
        if not names:
            raise InputError(
                f"{self._store.root}: no runs here. Start one with `d2tctl study run STUDY`, "
                "or name another folder with --results."
            )
        if name is None:
            return [*names, *(run for run in self.order() if run in names)][-1]
        if name not in names:
            raise InputError(f"{self._store.root}: {unknown('run', name, names)}")
        return name

    def order(self) -> list[str]:
        # Kept in a file, since a copy of the folder need not keep modification times.
        try:
            return list(read_json(self._latest)) if self._latest.exists() else []
        except (InputError, TypeError) as error:
            raise InputError(
                f"{self._latest}: damaged. Delete it: it only says which run is the latest."
            ) from error

    def _revisions(self, name: str) -> list[Path]:
        if not re.fullmatch(r"\w[^/\\\x00-\x1f]*", name) or len(os.fsencode(name)) > 200:
            raise InputError(
                f'"{name}" cannot name a run. Give a --name that starts with a letter or a digit, '
                "has no slash and is under 200 bytes."
            )
        paths = (self._store.runs / name).glob("[0-9]*.json")
        return sorted((p for p in paths if p.stem.isdecimal()), key=lambda path: int(path.stem))
