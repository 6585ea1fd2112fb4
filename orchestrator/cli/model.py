"""d2tctl model, and d2tctl generate"""

import json
from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import (
    RESULTS,
    Loss,
    NewFolder,
    OutFile,
    Results,
    RunName,
    Target,
    Where,
    axis_values,
    print_or_write,
    say,
)

app = typer.Typer(no_args_is_help=True, help="Take a selected model out of the results folder.")


@app.command()
def export(
    out: NewFolder,
    name: RunName = None,
    loss: Loss = None,
    target: Target = None,
    where: Where = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the best on validation.")
    ] = None,
    results: Results = RESULTS,
) -> None:
    """Write a selected checkpoint as a self-contained folder, for `d2tctl generate`."""
    description, same, inputs, warnings = orchestrator.export_model(
        name,
        out=out,
        loss=loss,
        target=target,
        where=axis_values(where),
        seed=seed,
        results=results,
    )
    say("\n".join([*warnings, f"Wrote {description}, to {out}."]))
    cause = " It computes in fp32 on the CPU, so near ties can differ." * (same < inputs)
    say(f"Its greedy test outputs equal the stored ones on {same:,} of {inputs:,} inputs.{cause}")


def generate(
    model: Annotated[Path, typer.Argument(metavar="DIR", help="From `d2tctl model export`.")],
    data: Annotated[str, typer.Option(metavar="PATH", help="A file, a corpus, or simulated.")],
    split: Annotated[str, typer.Option(metavar="train|valid|test", help="Of a corpus.")] = "test",
    beam: Annotated[int, typer.Option(metavar="N", help="The beam's width; 1 is greedy.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines, with the tokens.")] = False,
    out: OutFile = None,
) -> None:
    """Write a comment for each input, with real numbers."""
    from orchestrator.report.text import printable

    comments = orchestrator.generate_comments(model, data, split=split, beam=beam)
    if as_json or (out and out.suffix.lower() in (".json", ".jsonl")):
        lines = [json.dumps(comment._asdict(), ensure_ascii=False) for comment in comments]
    else:
        lines = [printable(comment.text) for comment in comments]
    inputs = [Path(data), *Path(data).glob("*.json"), *model.iterdir()]
    print_or_write("".join(f"{line}\n" for line in lines), out, inputs)
    if tagged := [comment.input_id for comment in comments if "<yen val=" in comment.text]:
        say(f"{len(tagged):,} keep number tags, for want of raw prices. The first is {tagged[0]}.")
