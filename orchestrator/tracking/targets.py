"""The values of --log."""

import os
import re
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from orchestrator.tracking.history import Tracker
from trainable.errors import InputError, unknown
from trainable.files import as_meant
from trainable.redaction import without_credentials

KINDS = ("tensorboard", "mlflow", "wandb")
"""Each is also the name of its extra, of its library, and after `to_` of its module here."""
NONE = "none"
SQLITE = "sqlite:///"
QUIET = {
    "mlflow": {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # It would print the server's address, password and all, as each trial ends.
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    },
    "wandb": {"WANDB_ERROR_REPORTING": "false"},
}
"""Set before a library is imported, unless the user has. Or it would report to its makers."""


class Target(NamedTuple):
    kind: str
    place: str
    """A folder, a URI or a project. If it is empty, the tracker's own settings decide."""

    @classmethod
    def parse(cls, text: str, folder: Path = Path()) -> Self:
        """folder: where a relative path starts."""
        kind, _, place = text.partition(":")
        if (kind := kind.strip().lower()) not in KINDS:
            raise InputError(f"--log: {unknown('tracker', kind, KINDS)}")
        if kind == "mlflow" and not (place or os.environ.get("MLFLOW_TRACKING_URI")):
            place = f"{SQLITE}mlflow.db"
        if kind == "mlflow" and place.startswith("file:"):
            place = unquote(urlsplit(place).path)
        if kind == "tensorboard" and not place:
            raise InputError("--log tensorboard needs a folder, as in --log tensorboard:logs.")
        if kind == "wandb" and any(sign in place for sign in "/\\#?%:"):
            raise InputError(
                "--log wandb takes a project's name, as in --log wandb:my-paper. Put a server in "
                "WANDB_BASE_URL, and a team in WANDB_ENTITY."
            )
        if kind == "mlflow" and "@" in place and not re.match(r"/|[\w+]+://", place):
            raise InputError("--log mlflow: start a server's address with http:// or https://.")
        target = cls(kind, place)
        if target.path is None:
            return target
        # Files are named in full, since the run may be resumed from another folder.
        return target.at((folder / as_meant(target.path)).absolute())

    def __str__(self) -> str:
        if not self.place:
            return self.kind
        shown = self.censored(self.place) if self.may_hold_a_secret else self.place
        return f"{self.kind}:{shown}"

    def __repr__(self) -> str:
        return f"<Target {self}>"

    @property
    def path(self) -> Path | None:
        """Its folder or its database, if that is on this machine."""
        if self.kind == "mlflow" and self.place.startswith(SQLITE):
            return Path(self.place.removeprefix(SQLITE))
        is_folder = "/" in self.place and "://" not in self.place and self.kind == "mlflow"
        return Path(self.place) if is_folder or self.kind == "tensorboard" else None

    def at(self, path: Path) -> Self:
        """The same kind of tracker in another folder or database."""
        if self.kind == "tensorboard":
            return self._replace(place=str(path))
        if self.place.startswith(SQLITE):
            return self._replace(place=f"{SQLITE}{path}")
        return self._replace(place=str(path) if path.is_absolute() else f"./{path}")

    @property
    def may_hold_a_secret(self) -> bool:
        return self.path is None and any(sign in self.place for sign in "@?")

    def censored(self, text: str) -> str:
        """The text without any credential by which this tracker may be reached."""
        servers = (os.environ.get(name, "") for name in ("MLFLOW_TRACKING_URI", "WANDB_BASE_URL"))
        return without_credentials(text, self.place, *servers)

    def require_extra(self) -> None:
        # A folder of logs that is named wandb or mlflow looks like a package with no origin.
        if getattr(find_spec(self.kind), "origin", None) is None:
            raise InputError(
                f"--log {self.kind} needs the extra {self.kind}. In d2tctl's folder, run: "
                f"pip install '.[{self.kind}]'"
            )

    def open(self, run: str) -> Tracker:
        self.require_extra()
        for name, value in QUIET.get(self.kind, {}).items():
            os.environ.setdefault(name, value)
        tracker: Tracker = import_module(f"{__package__}.to_{self.kind}").Sink(self.place, run)
        return tracker


def targets_of(texts: Sequence[str] | str) -> list[Target]:
    texts = [texts] if isinstance(texts, str) else texts
    targets = [Target.parse(text) for text in texts if text.lower() != NONE]
    for target in targets:
        target.require_extra()
    return list(dict.fromkeys(targets))
