"""The values of --log: which tracker gets a run's curves, and where."""

import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from trainable.errors import InputError, unknown
from trainable.files import as_meant
from trainable.redaction import without_credentials

KINDS = ("tensorboard", "mlflow", "wandb")
"""Each is also the name of its extra and of its library."""
NONE = "none"
SQLITE = "sqlite:///"


class Destination(NamedTuple):
    kind: str
    place: str
    """A folder, a URI or a project. If it is empty, the tracker's own settings decide."""

    @classmethod
    def parse(cls, text: str, folder: Path = Path()) -> Self:
        """text: KIND[:PLACE]. folder: where a relative path starts."""
        kind, _, place = text.partition(":")
        kind = kind.strip().lower()
        if kind not in KINDS:
            raise InputError(f"--log: {unknown('tracker', kind, KINDS)}")
        if kind == "mlflow":
            place = _mlflow_place(place)
        if kind == "tensorboard" and not place:
            raise InputError("--log tensorboard needs a folder, as in --log tensorboard:logs.")
        if kind == "wandb" and any(sign in place for sign in "/\\#?%:"):
            raise InputError(
                "--log wandb takes a project's name, as in --log wandb:my-paper. Put a server in "
                "WANDB_BASE_URL, and a team in WANDB_ENTITY."
            )
        destination = cls(kind, place)
        if destination.path is None:
            return destination
        # Files are named in full, since the run may be resumed from another folder.
        return destination.at((folder / as_meant(destination.path)).absolute())

    def __str__(self) -> str:
        if not self.place:
            return self.kind
        shown = self.censored(self.place) if self.may_hold_a_secret else self.place
        return f"{self.kind}:{shown}"

    def __repr__(self) -> str:
        return f"<Destination {self}>"

    @property
    def is_sqlite(self) -> bool:
        return self.kind == "mlflow" and self.place.startswith(SQLITE)

    @property
    def path(self) -> Path | None:
        """The tracker's folder or database, if that is on this machine."""
        if self.is_sqlite:
            return Path(self.place.removeprefix(SQLITE))
        is_mlflow_folder = self.kind == "mlflow" and "/" in self.place and "://" not in self.place
        if is_mlflow_folder or self.kind == "tensorboard":
            return Path(self.place)
        return None

    def at(self, path: Path) -> Self:
        """The same kind of tracker in another folder or database."""
        if self.is_sqlite:
            return self._replace(place=f"{SQLITE}{path}")
        if self.kind == "mlflow" and not path.is_absolute():
            return self._replace(place=f"./{path}")  # Without a slash it would be no folder.
        return self._replace(place=str(path))

    @property
    def may_hold_a_secret(self) -> bool:
        return self.path is None and any(sign in self.place for sign in "@?")

    def censored(self, text: str) -> str:
        """The text without any credential by which this tracker may be reached."""
        servers = (os.environ.get(name, "") for name in ("MLFLOW_TRACKING_URI", "WANDB_BASE_URL"))
        return without_credentials(text, self.place, *servers)

    def require_extra(self) -> None:
        library = find_spec(self.kind)
        # A folder of logs that is named wandb or mlflow looks like a package with no origin.
        if library is None or library.origin is None:
            raise InputError(
                f"--log {self.kind} needs the extra {self.kind}. In d2tctl's folder, run: "
                f"pip install '.[{self.kind}]'"
            )


def destinations_of(texts: Sequence[str] | str) -> list[Destination]:
    """The distinct values of --log. Raises InputError if one is wrong, or lacks its library."""
    if isinstance(texts, str):
        texts = [texts]
    destinations = [Destination.parse(text) for text in texts if text.lower() != NONE]
    for destination in destinations:
        destination.require_extra()
    return list(dict.fromkeys(destinations))


def _mlflow_place(place: str) -> str:
    if not place and not os.environ.get("MLFLOW_TRACKING_URI"):
        return f"{SQLITE}mlflow.db"
    if place.startswith("file:"):
        place = unquote(urlsplit(place).path)
    if "@" in place and not re.match(r"/|[\w+]+://", place):
        raise InputError("--log mlflow: start a server's address with http:// or https://.")
    return place
