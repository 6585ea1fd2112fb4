"""The Ray Tune trainable. One Tune trial is one cohort; Tune keeps none of its state."""

import os
from typing import Any

from ray import tune

from trainable.settings import Trial


def train_cohort(config: dict[str, Any]) -> None:
    # Imported here, because the driver imports this module too and has no use for torch.
    import torch

    from trainable.device import keep_freed_memory
    from trainable.loop import train
    from trainable.store import Store

    job = config["job"]
    if job["home"] is not None:
        os.environ["HOME"] = job["home"]
    keep_freed_memory()
    trials = [Trial.from_dict(values) for values in job["trials"]]
    store, device = Store(job["results"]), torch.device(job["device"])
    for committed in train(store, trials, job["epochs"], job["keep"], device):
        # Tune adds keys of its own to a result, such as trial_id.
        tune.report({"committed": list(committed)})
