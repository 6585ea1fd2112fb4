"""How a worker on any node reaches the results: in a bucket, on a shared disk, or by the relay."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from trainable.store import Unreachable
from trainable.store.sharing import Relay, is_same_folder, register


@dataclass(frozen=True)
class ResultsAccess:
    """What the launcher gives each worker. It holds no secret, so Ray may write it anywhere."""

    results: str
    """The address by which the launcher opens them."""
    relay: Any = None
    """For a folder on a user's cluster: the actor that is its `RelayServer`."""
    relay_name: str = ""
    credentials: Any = None
    """For a bucket on a user's cluster: Ray's reference to the launcher's variables."""

    def open(self) -> str:
        """Prepare this process, and give the address by which it opens the results."""
        if self.credentials is not None:
            use_credentials(ray.get(self.credentials))
        if self.relay is None:
            return self.results
        relay = self.open_relay()
        return self.results if is_same_folder(relay, self.results) else relay

    def open_relay(self) -> str:
        call = partial(_call, self.relay, self.results)
        return register(Relay(self.relay_name, self.results, call))


def use_credentials(variables: dict[str, str]) -> None:
    """Let the launcher's variables replace this node's."""
    if "AWS_ACCESS_KEY_ID" in variables:
        os.environ.pop("AWS_SESSION_TOKEN", None)  # It belongs to the node's own key.
    os.environ.update(variables)


def _call(actor: Any, results: str, method: str, *arguments: object) -> Any:
    try:
        return ray.get(getattr(actor, method).remote(*arguments))
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        raise Unreachable(
            f"{results}: the launching node's relay does not answer ({type(error).__name__})."
        ) from error
