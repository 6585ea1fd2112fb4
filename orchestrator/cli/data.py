"""d2tctl data"""

from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import AsJson, print_json, print_table, say

app = typer.Typer(no_args_is_help=True, help="Simulate, fetch and describe corpora.")


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR")] = Path("data/simulated"),
    scale: Annotated[float, typer.Option(help="Size, as a multiple of the paper's corpus.")] = 1.0,
    seed: int = 0,
) -> None:
    """Write the simulated corpus in the authors' format."""
    orchestrator.simulate_corpus(out, scale=scale, seed=seed)
    say(f"Wrote a simulated corpus to {out}.")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="truce")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: data/NAME.")] = None,
    url: Annotated[str | None, typer.Option(help="A mirror's folder with the same files.")] = None,
) -> None:
    """Download a public corpus, and check it against its checksums."""
    from trainable.corpus.fetch import DOWNLOADS

    folder = out or Path("data") / name
    orchestrator.fetch_corpus(name, folder, url=url)
    say(f"{folder} holds {DOWNLOADS[name].credit}.")


@app.command()
def stats(
    source: Annotated[str, typer.Argument(metavar="[DIR]", help="A corpus.")] = "simulated",
    rules: Annotated[
        str | None, typer.Option(metavar="R", help="A rule table. Default: the corpus's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count a corpus's sentences and crucial terms: the paper's Table 2."""
    from orchestrator.report.tables.corpus import count_lines

    found = orchestrator.corpus_stats(source, rules)
    if as_json:
        print_json(found)
        return
    print_table(
        f"{source}: {found['training_words']:,} training words, fingerprint {found['fingerprint']}",
        ["", "Train", "Valid", "Test"],
        count_lines(found["splits"].values()),
        labels=1,
        caveats=["The data is simulated."] * found["simulated"],
    )
