"""d2tctl study"""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import orchestrator
from orchestrator.cli.options import (
    RESULTS,
    Address,
    AsJson,
    Results,
    RunName,
    TrustCode,
    run_arguments,
)
from orchestrator.cli.printing import print_json, print_table, say
from orchestrator.render.quantities import duration, size
from trainable.errors import counted
from trainable.files import read_toml

if TYPE_CHECKING:
    from orchestrator.execution.plan import Plan

app = typer.Typer(no_args_is_help=True, help="Plan, run, resume and inspect studies.")

LONG_SECONDS = 3_600

StudyName = Annotated[
    str, typer.Argument(metavar="STUDY", help="A file, or a name in `study list`.")
]
Profile = Annotated[str | None, typer.Option(metavar="P", help="One of the study's profiles.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="K=V", help="Override a setting, or an axis as grid.K=[...]."),
]
Data = Annotated[str | None, typer.Option(metavar="PATH", help="The corpus's folder.")]
NewName = Annotated[str | None, typer.Option("--name", metavar="NAME", help="The run's name.")]
CohortSize = Annotated[
    int | None, typer.Option(metavar="N", help="The most trials that a worker trains together.")
]
WorkersPerGpu = Annotated[
    int | None, typer.Option(metavar="N", help="How many workers share each GPU. Default: 1.")
]
UseCudaGraphs = Annotated[
    bool | None,
    typer.Option("--cuda-graphs/--no-cuda-graphs", help="Replay updates as CUDA graphs (untried)."),
]
DeviceChoice = Annotated[
    str | None,
    typer.Option(metavar="auto|cpu|cuda", help="cuda insists on GPUs. Default: any that work."),
]
MostWorkers = Annotated[
    int | None, typer.Option(metavar="N", help="The most that work at once. Default: all that fit.")
]
Trackers = Annotated[
    list[str] | None,
    typer.Option(
        "--log",
        metavar="WHERE",
        help="Send the curves to tensorboard:DIR, mlflow[:URI] or wandb[:PROJECT]. Repeatable.",
    ),
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Train failed trials again.")]


@app.command("list")
def list_studies(results: Results = RESULTS) -> None:
    """List the studies that can be run, and the runs so far."""
    from orchestrator.selection.status import stored_runs
    from orchestrator.study.reading import studies_at_hand

    print_table("Studies", ["Name", "Profiles", "Description"], studies_at_hand(), labels=3)
    if runs := [[run.name, run.summary()] for run in stored_runs(results)]:
        print()
        print_table(f"Runs in {results}", ["Name", "Progress"], runs, labels=2)


@app.command("run", help="Train whatever the study wants and the results folder lacks.")
@app.command("plan", help="Show the trials wanted, done and left, with time and disk estimates.")
def plan_or_run(
    context: typer.Context,
    study: StudyName,
    profile: Profile = None,
    overrides: Overrides = None,
    data: Data = None,
    name: NewName = None,
    cohort: CohortSize = None,
    address: Address = None,
    workers_per_gpu: WorkersPerGpu = None,
    cuda_graphs: UseCudaGraphs = None,
    device: DeviceChoice = None,
    workers: MostWorkers = None,
    log: Trackers = None,
    retry_failed: RetryFailed = False,
    results: Results = RESULTS,
) -> None:
    plan = orchestrator.plan_study(
        study,
        profile=profile,
        overrides=overrides or (),
        data=data,
        name=name,
        cohort=cohort,
        address=address,
        workers_per_gpu=1 if workers_per_gpu is None else workers_per_gpu,
        cuda_graphs=bool(cuda_graphs),
        device=device or "auto",
        workers=workers,
        log=log or (),
        retry_failed=retry_failed,
        results=results,
    )
    if context.info_name == "run":
        _run(plan, results)
    else:
        print(_describe(plan))


@app.command()
def resume(
    name: RunName = None,
    cohort: CohortSize = None,
    address: Address = None,
    workers_per_gpu: WorkersPerGpu = None,
    cuda_graphs: UseCudaGraphs = None,
    device: DeviceChoice = None,
    workers: MostWorkers = None,
    log: Trackers = None,
    retry_failed: RetryFailed = False,
    continue_stopped: Annotated[
        list[str] | None,
        typer.Option("--continue", metavar="ID|all", help="Finish what halving has stopped."),
    ] = None,
    trust_code: TrustCode = False,
    results: Results = RESULTS,
) -> None:
    """Go on with a run, from each trial's last epoch."""
    plan = orchestrator.plan_resumption(
        name,
        cohort=cohort,
        address=address,
        workers_per_gpu=workers_per_gpu,
        cuda_graphs=cuda_graphs,
        device=device,
        workers=workers,
        log=log or (),
        retry_failed=retry_failed,
        continue_stopped=continue_stopped or (),
        trust_code=trust_code,
        results=results,
    )
    _run(plan, results)


@app.command()
def status(name: RunName = None, as_json: AsJson = False, results: Results = RESULTS) -> None:
    """Show each trial's progress and best validation scores."""
    from orchestrator.cli.progress import SHOWN_METRICS, best_text
    from orchestrator.execution.pace import seconds_left
    from orchestrator.report.progress import loss_text, time_left
    from orchestrator.selection.names import heading

    run = orchestrator.run_status(name, results=results)
    if as_json:
        print_json(run.as_dict() | {"seconds_left": seconds_left(run)})
        return
    lines, targets = [], run.manifest.selection.targets
    metrics = [*SHOWN_METRICS, *(m.name for m in run.manifest.output_metrics if m.name in targets)]
    for trial, done in zip(run.trials, run.epochs_done, strict=True):
        entry = trial.entry
        state = f"stopped {entry.id}" if trial.state == "stopped" else trial.state
        epochs = f"{done}/{entry.full_epochs}"
        best = (best_text([trial], metric, run.manifest.merit) for metric in metrics)
        lines.append([entry.label, state, epochs, *best, loss_text(trial)])
    notes = [
        "Scores are each metric's best on validation. The error rate's leaves out silent epochs, "
        "and is not tested without a finished BASE that has recall. The loss is the last epoch's."
    ]
    resume = f"d2tctl study resume {run_arguments(run.name, results)}"
    if any(trial.state == "stopped" for trial in run.trials):
        notes.append(f"To finish a stopped trial, with its other seeds: {resume} --continue ID")
    notes += [f"{t.entry.label} failed: see {t.failure}" for t in run.trials if t.failure]
    notes += [f"{t.damage}. To train it again: {resume}" for t in run.trials if t.damage]
    if run.is_trained and run.decodable:
        notes.append(f"To finish the {run.manifest.decoding_stage}: {resume}")
    elif run.is_trained and run.unmeasured:
        notes.append(f"To finish the scoring: {resume}")
    notes += run.lost_beams()
    columns = ["Trial", "State", "Epochs", *map(heading, metrics), "Training loss"]
    title, left = f"{run.name}: {run.summary()}", list(filter(None, [time_left(run)]))
    print_table(title, columns, lines, labels=2, caveats=left, notes=notes)


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .parquet, .csv or .db file.")],
    name: RunName = None,
    outputs: Annotated[
        bool, typer.Option("--outputs", help="The selected rows' generated texts instead.")
    ] = False,
    results: Results = RESULTS,
) -> None:
    """Write one row for each trial and epoch, or as .db a search for optuna-dashboard."""
    if out.suffix.lower() in (".db", ".sqlite", ".sqlite3") and not outputs:
        count = counted(orchestrator.export_search(name, out=out, results=results), "configuration")
        say(f"Wrote {count}. To see them: optuna-dashboard {shlex.quote(f'sqlite:///{out}')}")
        return
    from orchestrator.report.export import run_table, write_table
    from orchestrator.selection.run import Run

    stored = Run.load(name, results)
    table = run_table(stored, outputs=outputs)
    write_table(table, out)
    for caveat in stored.caveats:
        say(caveat)
    say(f"Wrote {len(table):,} rows to {out}.")


@app.command()
def remove(name: str, results: Results = RESULTS) -> None:
    """Forget a run. Its trials stay until `d2tctl gc`."""
    orchestrator.remove_run(name, results=results)
    say(f"Forgot {name}. Its trials stay in {results} until `d2tctl gc`.")


def _describe(plan: "Plan") -> str:
    from orchestrator.search.rounds import search_summary
    from trainable.errors import printable

    run = plan.status
    lines = [f"{run.name}: {run.summary()}."]
    if run.manifest.simulated:
        lines.append("The data is simulated.")
    if run.manifest.search:
        lines.append(search_summary(run.manifest))
    if not plan.cohorts:
        has_failed = any(trial.epochs_left for trial in run.trials)
        lines.append(f"Nothing is left to train{', but for failed trials' if has_failed else ''}.")
    if plan.hardware is not None:
        place = f"{plan.hardware} at {plan.address}" if plan.address else str(plan.hardware)
        precisions = {entry.trial.precision for each in plan.cohorts for entry in each.entries}
        if precisions:
            place += f", {' and '.join(sorted(precisions))}"
        time = "unknown until an epoch is stored"
        if plan.seconds is not None:
            time = f"about {duration(plan.seconds)}"
        if run.unscored or run.manifest.late_metrics:
            time += ", and the scoring"
        lines += [f"Left:  {'; then '.join(_work_left(plan))}", f"On:    {place}", f"Time:  {time}"]
        if plan.cohorts:
            lines.append(f"Disk:  about {size(plan.disk_bytes)}")
        if (plan.seconds or 0) > LONG_SECONDS:
            advice = "You can stop and resume at any time."
            if plan.quicker_profile:
                advice += f" For a table in minutes, add --profile {plan.quicker_profile}."
            lines.append(f"This will take hours. {advice}")
    if plan.trackers:
        shown = (each.kind if each.may_hold_a_secret else str(each) for each in plan.trackers)
        lines.append(f"Log:   {', '.join(shown)}")
    lines += [f"Warning: {warning}" for warning in (*plan.warnings, *run.lost_beams())]
    return "\n".join(map(printable, lines))


def _work_left(plan: "Plan") -> Iterator[str]:
    run = plan.status
    if plan.cohorts:
        trunks = {trunk.entry.id for trunk in run.trunks}
        trials = sum(e.id not in trunks for cohort in plan.cohorts for e in cohort.entries)
        shared = sum(each.epochs_left for each in plan.cohorts if each.entries[0].id in trunks)
        epochs = sum(len(cohort.entries) * cohort.epochs_left for cohort in plan.cohorts)
        cohorts = counted(len(plan.cohorts), "cohort")
        of_them = f" ({shared:,} of them shared)" if shared else ""
        yield f"{counted(trials, 'trial')}, {counted(epochs, 'epoch')}{of_them}, in {cohorts}"
    if run.unscored:
        yield f"scoring the stored outputs of {counted(len(run.unscored), 'trial')}"
    if run.most_beams:
        bound = "" if run.is_trained else "up to "
        yield f"{run.manifest.decoding_stage} of {bound}{counted(run.most_beams, 'checkpoint')}"
    if late := run.manifest.late_metrics:
        yield f"{', '.join(spec.name for spec in late)} of the selected checkpoints"


def _run(plan: "Plan", results: Path) -> None:
    from orchestrator.cli.progress import show_progress

    say(_describe(plan))
    which = run_arguments(plan.status.name, results)
    try:
        with show_progress(plan) as progress:
            run = orchestrator.run_plan(plan, progress)
    except SystemExit:
        say(f"Stopped. Every committed epoch is safe. To go on: d2tctl study resume {which}")
        raise
    if plan.hardware or plan.status.undecoded:
        say(f"{run.name}: {run.summary()}.")
    if run.complete:
        say(f"For the table: d2tctl report {which}")
        if run.manifest.search:
            say(f"For the proposals: d2tctl report {which} --table search")
        return
    if failed := [trial for trial in run.trials if trial.failure]:
        say(f"{failed[0].entry.label} failed: see {failed[0].failure}")
    if run.is_trained and run.undecoded:
        say(f"For the table, on greedy outputs: d2tctl report {which}")
    elif not any(trial.epochs_left for trial in run.trials):
        say(f"Some outputs are not scored. To try again: d2tctl study resume {which}")
    else:
        say(f"To try the unfinished trials again: d2tctl study resume {which} --retry-failed")
    raise typer.Exit(1)


@app.command()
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
    named = read_toml(study)["train"]["rule_table"]
    table = rules if named == rules.name else named
    for command in (
        ["data", "show", data],
        ["rules", "show", table, "--data", data],
        ["data", "audit", data, "--rules", table],
        ["study", "run", study],
        ["report"],
    ):
        say(f"  d2tctl {shlex.join(map(str, command))}")
