"""python -m benchmarks.quality TRUCE_FOLDER   What bf16 does to validation scores."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import print_table
from orchestrator.execution.plan import plan_study
from orchestrator.execution.runner import run_plan

AXES = ["grid.loss=[base,token]", "grid.strength=[1]", "grid.train.precision=[fp32,bf16]"]


def lines(truce: str, results: str) -> Iterator[list[str]]:
    studies: dict[str, tuple[str, list[str], dict[str, Any]]] = {
        "quick": ("main_table", [], {"profile": "quick"}),
        "TRUCE": ("truce", [], {"data": truce}),
        "paper size": ("main_table", ["grid.seed=[0]", "train.epochs=5"], {}),
    }
    for label, (study, overrides, options) in studies.items():
        plan = plan_study(study, overrides=[*AXES, *overrides], results=results, **options)
        seeds = defaultdict(list)
        for trial in run_plan(plan).trials:
            best = trial.best_valid(plan.status.manifest)
            seeds[trial.entry.trial.loss, trial.entry.trial.precision].append(best)
        for (loss, precision), scores in seeds.items():
            bleu = ", ".join(f"{each['bleu']:.1f}" for each in scores)
            accuracy = ", ".join(f"{each['accuracy']:.1f}" for each in scores)
            yield [label, loss.upper(), precision, bleu, accuracy]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        columns = ["Study", "Loss", "Precision", "Best BLEU by seed", "Best accuracy by seed"]
        print_table(columns, lines(sys.argv[1], folder))
