"""Opening a tracker. Its library is imported only then, and with its telemetry off."""

import os

from orchestrator.tracking.destinations import Destination
from orchestrator.tracking.history import Tracker

QUIET = {
    "mlflow": {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        # It would print the server's address, password and all, as each trial ends.
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    },
    "wandb": {"WANDB_ERROR_REPORTING": "false"},
}
"""The variables that are set before a library is imported, unless the user has set them."""


def open_tracker(destination: Destination, run: str) -> Tracker:
    destination.require_extra()
    for name, value in QUIET.get(destination.kind, {}).items():
        os.environ.setdefault(name, value)
    if destination.kind == "tensorboard":
        from orchestrator.tracking.to_tensorboard import TensorBoardTracker

        return TensorBoardTracker(destination.place, run)
    if destination.kind == "mlflow":
        from orchestrator.tracking.to_mlflow import MlflowTracker

        return MlflowTracker(destination.place, run)
    from orchestrator.tracking.to_wandb import WandbTracker

    return WandbTracker(destination.place, run)
