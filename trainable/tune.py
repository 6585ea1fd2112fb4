"""The Ray Tune trainable. One Tune trial is one job; Tune keeps none of its state."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ray import tune

from trainable.access import ResultsAccess
from trainable.drafts import is_disk_full
from trainable.jobs import Observer, TrialEpoch, read_job
from trainable.store.retention import Commit
from trainable.worker import run_job


class _Reporter(Observer):
    def epoch(self, trial_id: str, commit: Commit, /) -> None:
        _report("epoch", trial_id=trial_id, commit=commit)

    def trained(self, epochs: Sequence[TrialEpoch], /) -> None:
        _report("trained", epochs=[list(each) for each in epochs])

    def notice(self, message: str, /) -> None:
        _report("notice", message=message)


def tune_trainable(config: dict[str, Any], access: ResultsAccess, home: str | None) -> None:
    """Run config["job"]. home: the user's own, which a local Ray is started without."""
    if home is not None:
        os.environ["HOME"] = home
    # Tune's folder for it is deleted when a run is killed, while this may still be at work. An
    # import that then asked for the working folder would mark sound trials as failed.
    os.chdir(tempfile.gettempdir())
    job = read_job(config["job"]["text"])
    try:
        context = replace(job.context, results=access.open())
        run_job(replace(job, context=context), _Reporter())
    except OSError as error:
        if not is_disk_full(error):
            raise
        _report("disk_full")


def _report(event: str, **details: Any) -> None:
    # In a list, since Tune adds keys of its own to a result, and flattens those within it.
    tune.report({"event": [event, details]})
