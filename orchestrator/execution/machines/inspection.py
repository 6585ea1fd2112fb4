"""What a node says of itself when it is asked, before it is given any work."""

from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.execution.machines.child import ChildFailed, in_child
from orchestrator.execution.machines.hardware import Node, local_node
from orchestrator.execution.machines.libraries import lacking
from trainable.errors import InputError, counted
from trainable.store.sharing import bucket_fault

if TYPE_CHECKING:
    from trainable.access import ResultsAccess  # It imports Ray.

SELFTEST_SECONDS = 45


class Requirements(NamedTuple):
    """The libraries that a run needs, as pip takes them."""

    worker: list[str]
    launcher: list[str]
    """On the head, where a submitted job runs."""


def inspect_here(
    access: "ResultsAccess", mark: str | None, with_gpus: bool, is_thorough: bool
) -> dict[str, Any]:
    """This machine's "fault", or else its "node" and whether it "is_relayed".

    mark: for a bucket, an object that the launcher has just put there.
    is_thorough: also train a small model on each device, and give "torch" and "devices".
    """
    address = access.open()
    if mark and (fault := bucket_fault(address, mark)):
        return {"fault": fault}
    node = local_node(with_gpus=with_gpus)
    answer: dict[str, Any] = {"node": node._asdict(), "is_relayed": address != access.results}
    if is_thorough:
        answer |= {"torch": version("torch"), "devices": _device_faults(node)}
    return answer


def _device_faults(node: Node) -> dict[str, str | None]:
    from orchestrator.execution.machines.selftest import device_faults

    gpus = [f"cuda:{index}" for index in range(node.gpus)]
    if not gpus:  # Then there is no context to be rid of, and no need for a child.
        return device_faults([])
    try:
        return dict(in_child(device_faults, gpus, seconds=SELFTEST_SECONDS))
    except ChildFailed as error:
        return device_faults([]) | dict.fromkeys(gpus, str(error))


def fault_of(answer: dict[str, Any], needed: Requirements) -> str | None:
    """What keeps the node from the run. A missing library comes first, as it causes others."""
    if "libraries" in answer:
        own = needed.launcher if answer.get("is_launcher") else needed.worker
        if missing := lacking(answer["libraries"], own):
            return missing
    return answer.get("fault")


def fit_nodes(answers: Iterable[dict[str, Any]], needed: Requirements) -> list[Node]:
    """The nodes that gave these answers. Raises one InputError with the faults of all."""
    nodes = []
    names_by_fault = defaultdict(list)
    for answer in answers:
        if fault := fault_of(answer, needed):
            names_by_fault[fault].append(answer["name"])
        elif "node" in answer:
            nodes.append(Node(**answer["node"]))
    refusals = []
    for fault, (first, *others) in names_by_fault.items():
        alike = f", nor on {counted(len(others), 'other node')} like it" if others else ""
        refusals.append(f"Cannot train on {first}{alike}: {fault}")
    if refusals:
        raise InputError(" | ".join(refusals))
    return nodes
