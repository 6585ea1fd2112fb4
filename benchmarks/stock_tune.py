"""The baseline's study: one plain trial for each Tune trial, with reused actors.

`benchmarks.studies` starts this with the product's own loopback settings.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune

from trainable.corpus.storage import load_corpus

COLUMNS = ("train_loss", "valid_bleu", "valid_accuracy")


def train(config: dict[str, Any]) -> None:
    import torch

    from benchmarks.plain import PlainTrial
    from trainable.settings import Trial

    job = config["job"]
    torch.set_num_threads(1)
    corpus = load_corpus(Path(job["corpus"]))
    # On the demo's small model, autocast trains no faster and scores more slowly.
    trial = replace(Trial.from_dict(job["trial"]), precision="fp32")
    plain = PlainTrial(trial, corpus, torch.device("cpu"))
    for epoch in range(1, job["epochs"] + 1):
        row: dict[str, float | None] = {"train_loss": fmean(plain.train(epoch))}
        for split in ("valid", "test"):
            _, scores = plain.evaluate(split)
            row |= {f"{split}_{name}": value for name, value in scores.items()}
        with TemporaryDirectory() as folder:
            state = {"model": plain.model.state_dict(), "adam": plain.optimizer.state_dict()}
            torch.save(state, Path(folder) / "state.pt")
            tune.report(row, checkpoint=tune.Checkpoint.from_directory(folder))


def main(request: Path, answer: Path) -> None:
    workers, jobs = json.loads(request.read_text())
    ray.init(address="local", num_cpus=workers, num_gpus=0, include_dashboard=False)
    results = tune.Tuner(
        train,
        param_space={"job": tune.grid_search(jobs)},
        tune_config=tune.TuneConfig(reuse_actors=True, trial_dirname_creator=lambda t: t.trial_id),
        run_config=tune.RunConfig(storage_path=str(answer.parent / "tune"), verbose=0),
    ).fit()
    curves = {}
    for index in range(len(results)):
        result = results[index]
        assert result.config is not None and result.best_checkpoints is not None
        curve = []
        for _, row in result.best_checkpoints:
            curve.append({column: row[column] for column in COLUMNS})
        curves[result.config["job"]["id"]] = curve
    answer.write_text(json.dumps(curves))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
