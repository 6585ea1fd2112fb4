"""d2tctl report"""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import orchestrator
from orchestrator.cli.common import RESULTS, Results, RunName, say
from trainable.files import writing_output

FORMAT_OF_SUFFIX = {".md": "md", ".tex": "latex", ".csv": "csv", ".json": "json"}


def report(
    name: RunName = None,
    table: Annotated[
        str, typer.Option(metavar="main|rules", help="The paper's Table 3, or its Table 6.")
    ] = "main",
    format: Annotated[
        str | None,
        typer.Option(metavar="text|md|latex|csv|json", help="Default: by --out's ending, or text."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="Write to this file.")] = None,
    results: Results = RESULTS,
) -> None:
    """Pick the best checkpoints on validation, and show their test scores."""
    implied = FORMAT_OF_SUFFIX.get(out.suffix.lower(), "text") if out else "text"
    # The functions check these two, and name the choices.
    kind: Any = (format or implied).lower()
    which: Any = table.lower()
    rendered = orchestrator.render_report(
        orchestrator.load_report(name, table=which, results=results), kind
    )
    if out is not None:
        with writing_output(out) as draft:
            draft.write_text(rendered, encoding="utf-8")
        say(f"Wrote {out}.")
    elif kind == "text" and sys.stdout.isatty():
        print(re.sub(r"[\d.±]+\+", lambda cell: typer.style(cell[0], bold=True), rendered), end="")
    else:
        print(rendered, end="")
