"""What a study says under [data]."""

from dataclasses import dataclass
from pathlib import Path

from trainable.settings import bounded

SIMULATED = "simulated"
ONE_LANGUAGE = "only WebNLG's files say which language each text is in"
NO_LANGUAGE = f"The language that was asked for has no effect: {ONE_LANGUAGE}."


@dataclass(frozen=True)
class DataSection:
    source: str = SIMULATED
    """The simulator, or a folder."""
    scale: float = bounded(1.0, gt=0, le=100)
    """The simulator's size, as a multiple of the paper's, or the share of training records."""
    seed: int = bounded(0, ge=0)
    """The simulator's seed, or the seed that draws the share of training records."""
    controls: tuple[str, ...] = ()
    """Columns of a corpus of records that describe the text, or "length"."""
    encoding: str | None = None
    """The encoding of a corpus's tables of records. Default: it is detected."""
    reader: str | None = None
    """A user's reader, as module:name. Default: the built-in one that knows the source's files."""
    language: str | None = None
    """The language to read, where a corpus has several. Default: the one that is not English."""
    scored_inputs: int | None = bounded(None, ge=1)
    """Of records, validation and test each keep a fixed draw of so many inputs. Default: all."""


@dataclass(frozen=True)
class DataSettings(DataSection):
    code_folders: tuple[Path, ...] = (Path(),)
    """Where the reader's module is looked for first."""
