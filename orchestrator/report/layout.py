"""A table as data. All its text is plain; each renderer escapes it for its own format."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    text: str
    spread: str = ""
    bold: bool = False
    star: bool = False
    silent: bool = False


@dataclass(frozen=True)
class Block:
    heading: str
    lines: list[list[Cell]]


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

    def footnotes(self, emphasis: str) -> list[str]:
        return [f"{emphasis} {self.bold_means}"] * bool(self.bold_means) + self.notes
