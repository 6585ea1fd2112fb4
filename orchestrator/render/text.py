"""Tables for the terminal. Marks stand in for bold, so that nothing is lost in a log."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from orchestrator.render.layout import Cell, Span, Table
from trainable.errors import printable

GAP = "  "
BETTER = "+"
HIGHLIGHT = "^"
"""For any other emphasis, so that a + only ever means better."""


def render(table: Table) -> str:
    mark = BETTER if table.emphasis == "Bold" else HIGHLIGHT
    columns = []
    for index, (name, *cells) in enumerate(zip(table.columns, *table.lines, strict=True)):
        texts = _labels(cells) if index < table.labels else _numbers(cells, mark)
        columns.append([printable(name), *texts])
    widths = [max(map(cell_len, column)) for column in columns]
    header, *body = (_padded(line, widths) for line in zip(*columns, strict=True))
    rule = "-" * cell_len(header)

    output = [printable(table.title), *map(printable, table.caveats), "", header, rule]
    for block in table.blocks:
        if block.heading:
            output += ["", printable(block.heading)]
        output += body[: len(block.lines)]
        body = body[len(block.lines) :]
    if footnotes := table.footnotes(mark):
        output += [rule, *map(printable, footnotes)]
    return "".join(line.rstrip() + "\n" for line in output)


def listing(heading: str, sentences: Sequence[str]) -> str:
    if not sentences:
        return ""
    return "".join(f"{line}\n" for line in ("", heading, *map(printable, sentences)))


def _padded(texts: Sequence[str], widths: Sequence[int]) -> str:
    """A line whose columns have these widths on a terminal, where a CJK character takes two."""
    return GAP.join(set_cell_size(text, width) for text, width in zip(texts, widths, strict=True))


def _labels(cells: Sequence[Cell]) -> list[str]:
    return [printable("".join(map(_marked, cell.spans)) or cell.text) for cell in cells]


def _marked(span: Span) -> str:
    if not span.is_term:
        return span.glossed
    return f"[{span.glossed}]{HIGHLIGHT}" if span.is_wrong else f"[{span.glossed}]"


def _numbers(cells: Sequence[Cell], mark: str) -> list[str]:
    """The numbers aligned on their last digit, each followed by its spread and marks."""
    width = max((len(cell.text) for cell in cells), default=0)
    return [cell.text.rjust(width) + _after_number(cell, mark) for cell in cells]


def _after_number(cell: Cell, mark: str) -> str:
    spread = f"±{cell.spread}" if cell.spread else ""
    return spread + (mark if cell.bold else "") + cell.marks
