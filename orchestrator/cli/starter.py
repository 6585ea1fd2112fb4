"""d2tctl study init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the two files go.")],
    data: Annotated[str, typer.Option(metavar="PATH", help="The corpus's folder.")] = "simulated",
) -> None:
    """Write a commented study and a rule table that suit a corpus and run as they are."""
    study, rules, warnings = orchestrator.init_study(folder, data)
    say(f"Wrote {study} and {rules}.")
    for warning in warnings:
        say(f"Warning: {warning}")
    say("Next, check the rules and the corpus, train, and read the table:")
    for command in (
        ["rules", "show", rules, "--data", data],
        ["data", "audit", data, "--rules", rules],
        ["study", "run", study],
        ["report"],
    ):
        say(f"  d2tctl {shlex.join(map(str, command))}")
