"""The arguments and the ways of printing that several commands share."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

RESULTS = Path("results")

Results = Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")]
RunName = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="A run. Default: the latest.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def print_table(
    title: str,
    columns: Sequence[str],
    lines: Iterable[Sequence[str]],
    *,
    labels: int,
    caveats: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """labels: how many of the first columns hold words, not numbers."""
    from orchestrator.report import text
    from orchestrator.report.layout import Block, Cell, Table

    block = Block("", [list(map(Cell, line)) for line in lines])
    print(text.render(Table(title, [*columns], labels, [block], [*caveats], [*notes])), end="")


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (40, 600, 9_000, 300_000)]
    ['40 s', '10 min', '2.5 hours', '3.5 days']
    """
    for limit, unit, name, digits in (
        (90, 1, "s", 0),
        (5_400, 60, "min", 0),
        (172_800, 3_600, "hours", 1),
    ):
        if seconds < limit:
            return f"{seconds / unit:.{digits}f} {name}"
    return f"{seconds / 86_400:.1f} days"
