"""Tables in LaTeX, as a float to \\input. They need booktabs and nothing else."""

from collections.abc import Iterable

from orchestrator.report.layout import Cell, Table
from orchestrator.report.text import printable

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a line, these would be read as part of the \\ before it.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "α": r"$\alpha$",
        "δ": r"$\delta$",
    }
)


def render(table: Table) -> str:
    width = len(table.columns)
    body = [_line(map(escape, table.columns))]
    for block in table.blocks:
        body.append(r"\midrule")
        if block.heading:
            body.append(
                _line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escape(block.heading)}}}}}"])
            )
        body += [_line(map(_cell, line)) for line in block.lines]
    caption = [f"{table.title}.", *table.caveats, *table.footnotes("Bold:")]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (width - table.labels)}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\caption{" + "\n".join(map(escape, caption)) + "}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    if cell.spread:
        text += rf"{{\tiny$\pm${cell.spread}}}"
    marks = "*" * cell.star + "!" * cell.silent
    return text + (marks and rf"\rlap{{$^{{{marks}}}$}}")
