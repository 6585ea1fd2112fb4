"""A table as data. All its text is plain; each renderer escapes it for its own format."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple


class Span(NamedTuple):
    """A piece of a sentence."""

    text: str
    is_term: bool = False
    is_wrong: bool = False
    gloss: str = ""

    @property
    def glossed(self) -> str:
        return f"{self.text} ({self.gloss})" if self.gloss else self.text


@dataclass(frozen=True)
class Cell:
    text: str
    spread: str = ""
    bold: bool = False
    star: bool = False
    silent: bool = False
    dagger: bool = False
    spans: tuple[Span, ...] = ()
    """A sentence with its terms marked, shown in place of `text`."""

    @property
    def marks(self) -> str:
        marks = {"*": self.star, "†": self.dagger, "!": self.silent}
        return "".join(mark for mark, is_set in marks.items() if is_set)


@dataclass(frozen=True)
class Block:
    heading: str
    lines: list[list[Cell]]
    may_start_page: bool = False
    """Whether a table that is too long for one may be cut before it."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    labels: int
    """How many of the first columns hold words. The rest hold numbers."""
    blocks: list[Block]
    caveats: list[str] = field(default_factory=list)
    """Shown before the numbers."""
    notes: list[str] = field(default_factory=list)
    bold_means: str = ""
    """For the legend, which each format words for its own kind of emphasis."""
    has_prose: bool = False
    """Its last column holds sentences, which may need wrapping."""
    asides: list[str] = field(default_factory=list)
    """Those of the notes that are for the user alone, and not for a paper's caption."""
    emphasis: Literal["Bold", "Shaded", "Red"] = "Shaded"
    """How HTML shows what other formats embolden. On a page, bold only ever means better."""

    @property
    def lines(self) -> list[list[Cell]]:
        """The lines of all its blocks."""
        return list(chain.from_iterable(block.lines for block in self.blocks))

    def footnotes(self, emphasis: str) -> list[str]:
        return [f"{emphasis} {self.bold_means}", *self.notes] if self.bold_means else self.notes


@dataclass(frozen=True)
class Section:
    """One table, laid out for people and unrounded for programs."""

    name: str
    table: Table
    data_rows: list[dict[str, Any]]
    flat_rows: list[dict[str, Any]] | None = None
    """For CSV, where the records are nested."""
