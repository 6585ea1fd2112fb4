"""`study run` and `study resume` with the address of a Jobs API."""

import shlex

from orchestrator.cli.options import run_arguments
from orchestrator.cli.printing import say
from orchestrator.execution.plan import Plan
from orchestrator.execution.submission import submit_plan
from trainable.errors import D2TError, printable


def run_as_job(plan: Plan, results: str, description: str, *, detach: bool) -> int:
    """Submit the plan, follow its job, and give the job's exit status.

    description: the plan as it was printed, whose lines the job's log need not repeat.
    """
    job = submit_plan(plan)
    if job.is_new:
        say(f"Submitted {job.name} as the job {job.id}. It no longer needs this machine.")
    else:
        say(f"The job {job.id} is already training {job.name}.")
    which = f"{run_arguments(job.name, results)} --address {shlex.quote(job.address)}"
    advice = f"To follow it: d2tctl study resume {which}\nTo stop it:   {job.stop_command}"
    if detach:
        say(advice)
        return 0

    def show(line: str) -> None:
        if line not in description.splitlines():
            say(printable(line))

    try:
        return job.follow(show)
    except SystemExit:
        say(f"The job goes on.\n{advice}")
        raise
    except D2TError as error:
        raise D2TError(f"{error} That does not stop the job.\n{advice}") from error
