"""Sending a run's curves to TensorBoard, MLflow or W&B while it trains.

Each tracker has a thread, which reads the store and asks the tracker what it lacks. So nothing is
sent twice after a kill, and a tracker that fails or hangs cannot hold up the training.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from orchestrator.tracking.destinations import Destination
from orchestrator.tracking.sender import Sender
from trainable.store import Store


@contextmanager
def tracking(
    store: Store, name: str, destinations: list[Destination], notice: Callable[[str], None]
) -> Iterator[None]:
    """Sends a saved run's epochs during the block, and the rest if the block ends normally."""
    senders = [Sender(store, name, destination, notice) for destination in destinations]
    for sender in senders:
        sender.start()
    try:
        yield
    except BaseException:
        for sender in senders:
            sender.abandon()
        raise
    for sender in senders:
        sender.finish()
