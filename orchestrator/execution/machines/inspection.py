"""What a node says of itself when it is asked, before it is given any work."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, NamedTuple

from orchestrator.execution.machines.child import ChildFailed, in_child
from orchestrator.execution.machines.hardware import Node, local_node
from orchestrator.execution.machines.locks import sharing_fault
from trainable.errors import InputError

SELFTEST_SECONDS = 45


class Inspection(NamedTuple):
    """What each node is asked."""

    locked_files: list[str]
    with_gpus: bool
    is_thorough: bool
    """Whether to train a small model on each of its devices, as `doctor` does."""


def inspect_here(asked: Inspection) -> dict[str, Any]:
    """This machine's "fault", or else its "node", and if thorough its "torch" and "devices"."""
    if fault := sharing_fault(asked.locked_files):
        return {"fault": fault}
    node = local_node(with_gpus=asked.with_gpus)
    answer: dict[str, Any] = {"node": node._asdict()}
    if asked.is_thorough:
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


def fit_nodes(answers: Iterable[dict[str, Any]]) -> list[Node]:
    """The nodes that gave these answers. Raises InputError if any has a fault."""
    nodes = []
    for answer in answers:
        if "fault" in answer:
            raise InputError(f"Cannot train on {answer['name']}: {answer['fault']}")
        nodes.append(Node(**answer["node"]))
    return nodes
