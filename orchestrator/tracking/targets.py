"""The values of --log."""

import os
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

from orchestrator.tracking.history import Tracker
from trainable.errors import InputError, unknown
from trainable.files import as_meant

KINDS = ("tensorboard", "mlflow", "wandb")
"""Each is also the name of its extra, of its library, and after `to_` of its module here."""
NONE = "none"
SQLITE = "sqlite:///"


class Target(NamedTuple):
    kind: str
    place: str
    """A folder, a URI or a project. If it is empty, the tracker's own settings decide."""

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, place = text.partition(":")
        if (kind := kind.strip().lower()) not in KINDS:
            raise InputError(f"--log: {unknown('tracker', kind, KINDS)}")
        # Files are named in full, since the run may be resumed from another folder.
        if kind == "mlflow" and not (place or os.environ.get("MLFLOW_TRACKING_URI")):
            place = f"{SQLITE}mlflow.db"
        if kind == "mlflow" and place.startswith(SQLITE):
            place = f"{SQLITE}{Path(place.removeprefix(SQLITE)).absolute()}"
        if kind == "tensorboard":
            if not place or "://" in place:
                raise InputError("--log tensorboard needs a folder, as in --log tensorboard:logs.")
            place = str(Path(as_meant(place)).absolute())
        return cls(kind, place)

    def __str__(self) -> str:
        return f"{self.kind}:{self.place}" if self.place else self.kind

    @property
    def may_hold_a_secret(self) -> bool:
        return self.kind == "mlflow" and any(sign in self.place for sign in "@?")

    def require_extra(self) -> None:
        # A folder of logs that is named wandb or mlflow looks like a package with no origin.
        if getattr(find_spec(self.kind), "origin", None) is None:
            raise InputError(
                f"--log {self.kind} needs the extra {self.kind}. In d2tctl's folder, run: "
                f"pip install '.[{self.kind}]'"
            )

    def open(self, run: str) -> Tracker:
        self.require_extra()
        tracker: Tracker = import_module(f"{__package__}.to_{self.kind}").Sink(self.place, run)
        return tracker


def targets_of(texts: Sequence[str] | str) -> list[Target]:
    texts = [texts] if isinstance(texts, str) else texts
    targets = [Target.parse(text) for text in texts if text.lower() != NONE]
    for target in targets:
        target.require_extra()
    return list(dict.fromkeys(targets))
