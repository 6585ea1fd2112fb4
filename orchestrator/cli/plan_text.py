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
        has_failed = any(trial.epochs_left for trial in run.trials)
        nothing = "No new epoch" if plan.retraces or plan.most_retraced_later else "Nothing"
        lines.append(
            f"{nothing} is left to train{', but for failed trials' if has_failed else ''}."
        )
    lines += [f"Model: {line}" for line in model_summaries(run.manifest)]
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
        if plan.cohorts or plan.retraces:
            lines.append(f"Disk:  about {size(plan.disk_bytes)}")
        if (plan.seconds or 0) > LONG_SECONDS:
            advice = "You can stop and resume at any time."
            if plan.quicker_profile:
                advice += f" For a table in minutes, add --profile {plan.quicker_profile}."
            lines.append(f"This will take hours. {advice}")
    if plan.trackers:
        lines.append(f"Log:   {', '.join(map(str, plan.trackers))}")
    lines += [f"Warning: {warning}" for warning in plan.warnings]
    return "\n".join(map(printable, lines))


def _work_left(plan: Plan) -> Iterator[str]:
    run = plan.status
    if plan.cohorts:
        planned = {entry.id for cohort in plan.cohorts for entry in cohort.entries}
        to_retrace = {t.entry.id: t.to_retrace for t in (*run.trials, *run.trunks)}
        if again := sum(to_retrace[trial_id] for trial_id in planned):
            yield f"retracing {counted(again, 'stored epoch')}, as no state was kept to go on from"
        trunks = {trunk.entry.id for trunk in run.trunks}
        trials = sum(e.id not in trunks for cohort in plan.cohorts for e in cohort.entries)
        shared = sum(each.epochs_left for each in plan.cohorts if each.entries[0].id in trunks)
        epochs = sum(len(cohort.entries) * cohort.epochs_left for cohort in plan.cohorts)
        cohorts = counted(len(plan.cohorts), "cohort")
        of_them = f" ({shared:,} of them shared)" if shared else ""
        yield f"{counted(trials, 'trial')}, {counted(epochs, 'epoch')}{of_them}, in {cohorts}"
    if run.unscored:
        yield f"scoring the stored outputs of {counted(len(run.unscored), 'trial')}"
    if plan.retraces:
        epochs = sum(each.epochs for each in plan.retraces)
        lacking = counted(sum(len(each.checkpoints) for each in plan.retraces), "checkpoint")
        when = "selected" if run.is_trained else "selected so far"
        work = (
            f"retracing {counted(epochs, 'stored epoch')}" if epochs else "copying a shared epoch"
        )
        yield f"{work}, for the weights of {lacking} {when}"
    if plan.most_retraced_later:
        most = counted(plan.most_retraced_later, "stored epoch")
        yield f"retracing up to {most}, if the new scores select weights that were not kept"
    if run.most_beams:
        bound = "" if run.is_trained else "up to "
        yield f"{run.manifest.decoding_stage} of {bound}{counted(run.most_beams, 'checkpoint')}"
    if late := run.manifest.late_metrics:
        yield f"{', '.join(spec.name for spec in late)} of the selected checkpoints"
