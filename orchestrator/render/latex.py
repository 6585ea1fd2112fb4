"""Tables in LaTeX, as a float to \\input. They compile with booktabs alone."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.render.layout import Block, Cell, Span, Table
from trainable.errors import printable

FULL_PAGE = 15
"""After so many lines, a part that may be as long again starts another float."""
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
        "†": r"$\dagger$",
        "α": r"$\alpha$",
        "δ": r"$\delta$",
        "`": r"\textasciigrave{}",
        "Δ": r"$\Delta$",
        '"': r"\texttt{\char34}",
    }
)
_SPECIAL = re.compile("(?P<japanese>[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]+)|[^ -~]|-(?=-)")
# pdfLaTeX stops at a character that it does not know. Other engines take it from the font.
_MACROS = {
    r"\tablecjk": r"""% Its Japanese needs \usepackage{CJKutf8} in pdfLaTeX, and elsewhere a font.
\providecommand{\tablecjk}[1]{\ifdefined\pdftexversion\ifdefined\CJK
  \begin{CJK}{UTF8}{min}#1\end{CJK}\else
  \fbox{?}\PackageWarning{d2tctl}{Text is left out. Load CJKutf8}\fi
  \else#1\fi}""",
    r"\tablechar": r"""\providecommand{\tablechar}[2]{\ifdefined\pdftexversion
  \ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\else#1\fi}""",
}


def render(table: Table) -> str:
    notes = [note for note in table.footnotes("Bold:") if note not in table.asides]
    caption = [f"{table.title}.", *table.caveats, *(f"{n.removesuffix('.')}." for n in notes)]
    first, *later = _pages(table.blocks)
    lines = _float(table, first, caption)
    for blocks in later:
        lines += _float(table, blocks, [f"{table.title}, continued."])
    needs = [r"% Needs \usepackage{booktabs}."]
    body = "\n".join(lines)
    needs += [macro for name, macro in _MACROS.items() if name in body]
    asides = [f"% {printable(aside)}" for aside in table.asides]
    return "\n".join([*needs, *asides, body]) + "\n"


def _pages(blocks: Sequence[Block]) -> list[list[Block]]:
    pages: list[list[Block]] = [[]]
    for block in blocks:
        if block.may_start_page and sum(len(each.lines) + 1 for each in pages[-1]) > FULL_PAGE:
            pages.append([])
        pages[-1].append(block)
    return pages


def _float(table: Table, blocks: Sequence[Block], caption: Sequence[str]) -> list[str]:
    width = len(table.columns)
    body = [_line(map(escape, table.columns))]
    for block in blocks:
        body.append(r"\midrule")
        if block.heading:
            body.append(
                _line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escape(block.heading)}}}}}"])
            )
        body += [_line(map(_cell, line)) for line in block.lines]
    alignment = "l" * table.labels + "r" * (width - table.labels)
    if table.has_prose:
        alignment = alignment[:-1] + r"p{0.7\linewidth}"
    return [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\caption{" + "\n".join(map(escape, caption)) + "}",
        r"\end{table*}",
    ]


def escape(text: str) -> str:
    return _SPECIAL.sub(_guarded, printable(text).translate(_ESCAPES))


def _guarded(found: re.Match[str]) -> str:
    if found["japanese"]:
        return rf"\protect\tablecjk{{{found[0]}}}"
    if found[0] == "-":
        return "-{}"  # Or two would become a dash.
    return rf"\protect\tablechar{{{found[0]}}}{{{ord(found[0]):04X}}}"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _marked(span: Span) -> str:
    text = rf"\textbf{{{escape(span.glossed)}}}" if span.is_wrong else escape(span.glossed)
    return rf"\underline{{{text}}}" if span.is_term else text


def _cell(cell: Cell) -> str:
    if cell.spans:
        return "".join(map(_marked, cell.spans))
    text = re.sub(r"^-(?=\d+\.\d+$)", "$-$", escape(cell.text))
    text = rf"\textbf{{{text}}}" if cell.bold else text
    if cell.spread:
        text += rf"{{\tiny$\pm${cell.spread}}}"
    marks = cell.marks.replace("†", r"\dagger")
    if marks:
        text += rf"\rlap{{$^{{{marks}}}$}}"
    return text
