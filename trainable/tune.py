"""The Ray Tune trainable. One Tune trial is one job; Tune keeps none of its state."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ray import tune

from trainable.drafts import is_disk_full
from trainable.errors import D2TError
from trainable.jobs import Observer, TrialEpoch, read_job
from trainable.release import release
from trainable.store.retention import Commit
from trainable.worker import run_job


class _Reporter(Observer):
    def epoch(self, trial_id: str, commit: Commit, /) -> None:
        _report("epoch", trial_id=trial_id, commit=commit)

    def trained(self, epochs: Sequence[TrialEpoch], /) -> None:
        _report("trained", epochs=[list(each) for each in epochs])

    def notice(self, message: str, /) -> None:
        _report("notice", message=message)


def tune_trainable(config: dict[str, Any]) -> None:
    """Run config["job"], on a node with the right `release` that can see the `results`."""
    wanted = config["release"]
    # A node that joins late can be given a job before the driver has checked it.
    if wanted is not None and release() != wanted:
        raise D2TError(f"A node has d2tctl {release()}. Install {wanted} there.")
    if not Path(config["results"], "store.json").exists():
        raise D2TError("A node cannot see the results. Give --results a folder that all share.")
    if config["home"] is not None:
        os.environ["HOME"] = config["home"]
    # Tune's folder for it is deleted when a run is killed, while this may still be at work. An
    # import that then asked for the working folder would mark sound trials as failed.
    os.chdir(tempfile.gettempdir())
    try:
        run_job(read_job(config["job"]["text"]), _Reporter())
    except OSError as error:
        if not is_disk_full(error):
            raise
        _report("disk_full")


def _report(event: str, **details: Any) -> None:
    # In a list, since Tune adds keys of its own to a result, and flattens those within it.
    tune.report({"event": [event, details]})
