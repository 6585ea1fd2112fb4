"""The d2tctl command. Each command parses, calls one function of `orchestrator`, and prints.

Results go to stdout; progress and messages go to stderr.
"""

import gc
import signal
import sys
from types import FrameType
from typing import Annotated

import typer

from orchestrator.cli import (
    audit,
    data,
    humaneval,
    model,
    report,
    rules,
    score,
    starter,
    study,
    upkeep,
)
from orchestrator.cli.common import say
from trainable.errors import D2TError, InputError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(study.app, name="study")
app.add_typer(data.app, name="data")
app.add_typer(rules.app, name="rules")
app.add_typer(model.app, name="model")
app.add_typer(humaneval.app, name="humaneval")
app.command()(report.report)
app.command()(model.generate)
app.command()(score.score)
app.command()(upkeep.gc)
study.app.command()(upkeep.verify)
study.app.command()(starter.init)
data.app.command()(audit.audit)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"d2tctl {version('d2tctl')}")
        raise typer.Exit


@app.callback()
def d2tctl(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train data-to-text studies on Ray, resumably, and render their tables."""


def main() -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    for number in STOP_SIGNALS:
        # nohup has asked for SIGHUP to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    # Importing torch and reading a large study make millions of objects and almost no garbage.
    gc.set_threshold(200_000)
    try:
        app()
    except D2TError as error:
        say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        say(f"{error.filename or 'd2tctl'}: {error.strerror or error}. Nothing stored is lost.")
        sys.exit(1)
    finally:
        gc.freeze()  # Or the interpreter's exit would search them all.
