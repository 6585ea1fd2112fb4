"""What a submitted Ray job runs on the cluster's head: a look at the nodes, or `study resume`.

The head may lack libraries, and must be able to say which. So they are imported only when needed.
"""

import json
import os
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import metadata
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from orchestrator.execution.machines.libraries import installed, lacking
from orchestrator.execution.ray.address import IN_JOB
from orchestrator.execution.ray.sealing import EVENT_MARK, unseal


def inspect(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The events of an inspection: the head's answer, and each node's if the head can ask them."""
    head: dict[str, Any] = {"name": "the cluster's head", "is_launcher": True}
    pythons = SpecifierSet(metadata("d2tctl")["Requires-Python"])
    if platform.python_version() not in pythons:
        unfit = f"it has Python {platform.python_version()}. Start Ray there on Python {pythons}."
        yield {"event": "node", "answer": head | {"fault": unfit}}
        return
    head["libraries"] = installed()
    if lacking(head["libraries"], request["requirements"]):
        yield {"event": "node", "answer": head}
        return

    from orchestrator.execution.ray.launcher import inspect_cluster
    from trainable.access import use_credentials
    from trainable.errors import InputError
    from trainable.store.sharing import bucket_fault

    use_credentials(request["variables"])
    if fault := bucket_fault(request["results"], request["mark"]):
        yield {"event": "node", "answer": head | {"fault": fault}}
        return
    yield {"event": "node", "answer": head}
    try:
        answers = inspect_cluster(
            os.environ["RAY_ADDRESS"],
            request["results"],
            with_gpus=request["with_gpus"],
            is_thorough=request["is_thorough"],
        )
    except InputError as error:
        yield {"event": "refused", "message": str(error)}
        return
    for answer in answers:
        yield {"event": "node", "answer": answer}


def resume(request: dict[str, Any]) -> None:
    """Run the submitter's command, trusting just the code that the submitter trusted."""
    from orchestrator import cli
    from orchestrator.runs.trust import trust_stored_code
    from trainable.access import use_credentials
    from trainable.store import Store

    use_credentials(request["variables"])
    os.environ[IN_JOB] = "1"
    os.environ["XDG_STATE_HOME"] = str(Path("state").absolute())  # Ray removes it with the job.
    for code in request["code"]:
        trust_stored_code(Store(request["results"]), code)
    sys.argv = ["d2tctl", *request["arguments"]]
    cli.main()


def main() -> None:
    request = unseal(Path.cwd())
    if request["task"] == "inspect":
        for event in inspect(request):
            print(f"\n{EVENT_MARK}{json.dumps(event)}")
    else:
        resume(request)


if __name__ == "__main__":
    main()
