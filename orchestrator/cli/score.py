"""d2tctl score"""

from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import AsJson, percent, print_json, print_table


def score(
    file: Annotated[Path, typer.Argument(help="JSON Lines of output and reference(s).")],
    rules: Annotated[str, typer.Option(metavar="R", help="A rule file, or nikkei|truce|e2e.")],
    as_json: AsJson = False,
) -> None:
    """Score any system's outputs: BLEU and the crucial-term metrics."""
    result = orchestrator.score_file(file, rules)
    if as_json:
        print_json(result.scores)
        return
    lines = [[metric, percent(value)] for metric, value in result.scores.items()]
    notes = [
        f"{result.reference_terms:,} reference terms, {result.generated_terms:,} generated terms.",
        f"BLEU: {result.bleu_signature}",
    ]
    print_table(str(file), ["Metric", "Score (%)"], lines, labels=1, notes=notes)
