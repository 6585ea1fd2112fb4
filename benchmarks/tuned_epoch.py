"""python -m benchmarks.tuned_epoch DIR   An epoch of `webnlg_t5 --profile quick`, by its stages.

DIR is WebNLG. Times are the processor's, of one thread.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch

from benchmarks.measure import print_table
from orchestrator import plan_study
from trainable.store.schemas import Evaluation, example_table, scores_of
from trainable.trainers import trainer_for
from trainable.trainers.pretrained import PretrainedTrainer
from trainable.training.device import keep_freed_memory, one_fast_thread

Result = TypeVar("Result")

TEST = "Scoring test"
"""No epoch has this stage. Each selected checkpoint has it once."""


def stage_seconds(data: str, results: str) -> dict[str, float]:
    """The stages of the first trial's first epoch."""
    plan = plan_study("webnlg_t5", profile="quick", data=data, device="cpu", results=results)
    entry = plan.status.manifest.entries[0]
    corpus = plan.kinds.corpus(entry.trial.corpus)
    trainer = trainer_for([entry.trial], corpus, torch.device("cpu"), plan.store)
    assert isinstance(trainer, PretrainedTrainer)
    seconds = {}

    def timed(stage: str, work: Callable[[], Result]) -> Result:
        started = time.process_time()
        result = work()
        seconds[stage] = time.process_time() - started
        return result

    def store(loss: float, evaluations: dict[str, Evaluation]) -> None:
        attempt = plan.store.claim(entry.id, entry.trial)
        scores = {"epoch": 1, "train_loss": loss, **scores_of(evaluations)}
        attempt.add(scores, example_table(1, evaluations), trainer.weights(0))
        attempt.commit(entry.keep, trainer.state(0))

    (loss,) = timed("Training", partial(trainer.train_epoch, 1))
    (evaluations,) = timed("Scoring validation", partial(trainer.evaluate, [0]))
    timed("Storing", partial(store, loss, evaluations))
    timed(TEST, partial(trainer.evaluate_split, "test"))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DIR")
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    keep_freed_memory()
    with one_fast_thread(), TemporaryDirectory() as results:
        seconds = stage_seconds(options.data, results)
    with_test = sum(seconds.values())
    epoch = with_test - seconds[TEST]
    times = [f"{each:.0f} s" for each in (*seconds.values(), epoch)]
    print_table([*seconds, "An epoch", "Ratio"], [[*times, f"{with_test / epoch:.2f}×"]])


if __name__ == "__main__":
    main()
