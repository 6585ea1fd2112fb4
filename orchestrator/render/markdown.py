"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.render.layout import Cell, Span, Table
from trainable.errors import printable


def render(table: Table) -> str:
    numbers = len(table.columns) - table.labels
    lines = [_line(map(escape, table.columns)), _line([":--"] * table.labels + ["--:"] * numbers)]
    for block in table.blocks:
        if block.heading:
            lines.append(_line([f"*{escape(block.heading)}*", *[""] * (len(table.columns) - 1)]))
        lines += [_line(map(_cell, line)) for line in block.lines]
    paragraphs = [
        f"**{escape(table.title)}**",
        *(f"> {escape(caveat)}" for caveat in table.caveats),
        "\n".join(lines),
        "\n".join(f"- {escape(note)}" for note in table.footnotes("Bold:")),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def listing(heading: str, sentences: Sequence[str]) -> str:
    points = "".join(f"- {escape(sentence)}\n" for sentence in sentences)
    return f"\n**{escape(heading)}**\n\n{points}" if points else ""


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", printable(text))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _marked(span: Span) -> str:
    # As tags, because asterisks mark nothing in the middle of a text without spaces.
    text = f"<b>{escape(span.glossed)}</b>" if span.is_wrong else escape(span.glossed)
    return f"<ins>{text}</ins>" if span.is_term else text


def _cell(cell: Cell) -> str:
    if cell.spans:
        return "".join(map(_marked, cell.spans))
    text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
    spread = [f"±{cell.spread}"] if cell.spread else []
    return " ".join([text, *spread, *(mark.replace("*", "\\*") for mark in cell.marks)])
