"""d2tctl score"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import orchestrator
from orchestrator.cli.options import AsJson
from orchestrator.cli.printing import percent, print_json, print_table, say

if TYPE_CHECKING:
    from orchestrator.tools.score import FileScores


def score(
    file: Annotated[
        Path,
        typer.Argument(help="Outputs with their references, or with --data, alone."),
    ],
    rules: Annotated[
        str | None,
        typer.Option(metavar="R", help="A file, or facts|nikkei|truce|e2e. Default: the corpus's."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The corpus that was described.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="S", help="Its split: valid or test. Default: test.")
    ] = None,
    control: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of it that is no fact.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's column of outputs.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="E", help="Of the text files and tables, such as cp932.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Split the scores by it, or by: seen.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score any system's outputs: BLEU, the crucial-term metrics and, with --data, facts."""
    from trainable.errors import printable

    result = orchestrator.score_file(
        file,
        rules,
        data=data,
        split=split,
        controls=control or (),
        column=column,
        encoding=encoding,
        by=by,
    )
    for warning in result.warnings:
        say(printable(warning))
    if as_json:
        say("\n".join(map(printable, result.notes)))
        print_json({**result.scores, "groups": result.groups} if by else result.scores)
        return
    lines = [[metric, percent(value)] for metric, value in result.scores.items()]
    notes = [f"BLEU: {result.bleu_signature}", *map(printable, result.notes)]
    if "recall" in result.scores:
        terms = f"{result.reference_terms:,} reference terms, {result.generated_terms:,} generated"
        notes.insert(0, f"{terms} terms.")
    if result.facts:
        notes.insert(0, f"Fact errors are in percent of the inputs' {result.facts:,} facts.")
    print_table(str(file), ["Metric", "Score (%)"], lines, labels=1, notes=notes)
    if by:
        _print_groups(by, result)
    if any(counts.errors for counts in result.fields.values()):
        _print_fields(result)


def _print_groups(by: str, result: "FileScores") -> None:
    lines = (
        [value or "(none)", f"{result.group_sizes[value]:,}", *map(percent, scores.values())]
        for value, scores in result.groups.items()
    )
    print()
    print_table(f"Scores (%) by {by}", ["", "Inputs", *result.scores], lines, labels=1)


def _print_fields(result: "FileScores") -> None:
    from orchestrator.report.tables.facts import SHOWN_FIELDS, field_line
    from trainable.metrics.facts.matcher import FACT_METRICS

    lines = [field_line(*each) for each in result.fields.items()]
    more = [f"The {SHOWN_FIELDS} with the most errors, of {len(lines):,}."]
    print()
    print_table(
        "Fact errors by field, in percent of its facts",
        ["Field", "Facts", *FACT_METRICS],
        lines[:SHOWN_FIELDS],
        labels=1,
        notes=more if len(lines) > SHOWN_FIELDS else [],
    )
