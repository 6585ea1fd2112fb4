"""d2tctl score"""

from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import AsJson, percent, print_json, print_table, say


def score(
    file: Annotated[
        Path,
        typer.Argument(help="JSON Lines of output and reference(s), or with --data, outputs."),
    ],
    rules: Annotated[str, typer.Option(metavar="R", help="A rule file, or nikkei|truce|e2e.")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The corpus of records that was described.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="S", help="Its split: valid or test. Default: test.")
    ] = None,
    control: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of it that is no fact.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score any system's outputs: BLEU, the crucial-term metrics and, with --data, facts."""
    result = orchestrator.score_file(file, rules, data=data, split=split, controls=control or ())
    for warning in result.warnings:
        say(warning)
    if as_json:
        print_json(result.scores)
        return
    lines = [[metric, percent(value)] for metric, value in result.scores.items()]
    notes = [
        f"{result.reference_terms:,} reference terms, {result.generated_terms:,} generated terms.",
        f"BLEU: {result.bleu_signature}",
    ]
    if result.facts is not None:
        notes.insert(0, f"Fact errors are in percent of the inputs' {result.facts:,} facts.")
    print_table(str(file), ["Metric", "Score (%)"], lines, labels=1, notes=notes)
