"""A plan as `study plan` and `study run` print it."""

from collections.abc import Iterator

from orchestrator.execution.plan import Plan
from orchestrator.render.quantities import duration, size
from orchestrator.search.rounds import search_summary
from orchestrator.study.summary import model_summaries
from trainable.errors import counted, printable

LONG_SECONDS = 3_600


def describe_plan(plan: Plan) -> str:
    run = plan.status
    lines = [f"{run.name}: {run.summary()}."]
    if plan.named_after and plan.named_after.run_name != run.name:
        usual = plan.named_after.run_name
        lines.append(f"The name {usual} went to another study's run, so this one is {run.name}.")
    if run.manifest.simulated:
        lines.append("The data is simulated.")
    if run.manifest.search:
        lines.append(search_summary(run.manifest))
    if not plan.cohorts:
        lines.append(_nothing_to_train(plan))
    lines += [f"Model: {line}" for line in model_summaries(run.manifest)]
    if plan.hardware is not None:
        lines.append(f"Left:  {'; then '.join(_work_left(plan))}")
        lines.append(f"On:    {_place(plan)}")
        lines += _costs(plan)
    if plan.trackers:
        lines.append(f"Log:   {', '.join(map(str, plan.trackers))}")
    lines += [f"Warning: {warning}" for warning in plan.warnings]
    return "\n".join(map(printable, lines))


def _nothing_to_train(plan: Plan) -> str:
    nothing = "No new epoch" if plan.retraces or plan.most_retraced_later else "Nothing"
    if any(trial.epochs_left for trial in plan.status.trials):
        return f"{nothing} is left to train, but for failed trials."
    return f"{nothing} is left to train."


def _place(plan: Plan) -> str:
    place = f"{plan.hardware} at {plan.address}" if plan.address else str(plan.hardware)
    precisions = sorted({cohort.trial.precision for cohort in plan.cohorts})
    if precisions:
        place += f", {' and '.join(precisions)}"
    is_on_gpu = plan.hardware is not None and plan.hardware.device == "cuda"
    if is_on_gpu and any(plan.kinds.graphs.of(cohort.trial) for cohort in plan.cohorts):
        place += ", with CUDA graphs"
    return place


def _costs(plan: Plan) -> Iterator[str]:
    time = "unknown until an epoch is stored"
    if plan.seconds is not None:
        time = f"about {duration(plan.seconds)}"
    if plan.status.unscored or plan.status.manifest.late_metrics:
        time += ", and the scoring"
    yield f"Time:  {time}"
    if plan.cohorts or plan.retraces:
        yield f"Disk:  about {size(plan.disk_bytes)}"
    if plan.memory_bytes:
        is_on_gpu = plan.hardware is not None and plan.hardware.device == "cuda"
        where = "of a GPU, and more where it is free" if is_on_gpu else "of memory"
        yield f"Room:  a worker takes about {size(plan.memory_bytes)} {where}"
    if (plan.seconds or 0) > LONG_SECONDS:
        advice = "You can stop and resume at any time."
        if plan.quicker_profile:
            advice += f" For a table in minutes, add --profile {plan.quicker_profile}."
        yield f"This will take hours. {advice}"


def _work_left(plan: Plan) -> Iterator[str]:
    """The stages, in the order in which they run."""
    run = plan.status
    if plan.cohorts:
        yield from _training_left(plan)
    if run.unscored:
        yield f"scoring the stored outputs of {counted(len(run.unscored), 'trial')}"
    if plan.retraces:
        epochs = sum(each.epochs for each in plan.retraces)
        lacking = counted(sum(len(each.checkpoints) for each in plan.retraces), "checkpoint")
        when = "selected" if run.is_trained else "selected so far"
        if epochs:
            work = f"retracing {counted(epochs, 'stored epoch')}"
            yield f"{work}, for the weights of {lacking} {when}"
        else:
            yield f"copying from the shared epochs the weights of {lacking} {when}"
    if plan.most_retraced_later:
        most = counted(plan.most_retraced_later, "stored epoch")
        yield f"retracing up to {most}, if the new scores select weights that were not kept"
    bound = "" if run.is_trained else "up to "
    if run.most_without_test:
        yield f"decoding test for {bound}{counted(run.most_without_test, 'checkpoint')}"
    if run.most_beams:
        yield f"{run.manifest.decoding_stage} of {bound}{counted(run.most_beams, 'checkpoint')}"
    if run.manifest.late_metrics:
        names = ", ".join(spec.name for spec in run.manifest.late_metrics)
        yield f"{names} of the selected checkpoints"


def _training_left(plan: Plan) -> Iterator[str]:
    run = plan.status
    to_retrace = {trial.entry.id: trial.to_retrace for trial in (*run.trials, *run.trunks)}
    trunk_ids = {trunk.entry.id for trunk in run.trunks}
    retraced = 0
    trials = 0
    shared_epochs = 0
    for cohort in plan.cohorts:
        for entry in cohort.entries:
            retraced += to_retrace[entry.id]
            if entry.id in trunk_ids:
                shared_epochs += cohort.epochs_left
            else:
                trials += 1

    if retraced:
        yield f"retracing {counted(retraced, 'stored epoch')}, as no state was kept to go on from"
    epochs = counted(sum(cohort.trial_epochs for cohort in plan.cohorts), "epoch")
    if shared_epochs:
        epochs += f" ({shared_epochs:,} of them shared)"
    yield f"{counted(trials, 'trial')}, {epochs}, in {counted(len(plan.cohorts), 'cohort')}"
