"""python -m benchmarks.search TRUCE_FOLDER RESULTS   The study `search` against the whole grid.

It can be stopped and run again. The searches share RESULTS with the grids, to save time, but are
given no warm start, and their budgets count every epoch as if it had to be trained.
"""

import sys
from collections.abc import Iterator
from statistics import stdev
from typing import Any

from benchmarks.measure import print_table
from orchestrator import plan_study, run_plan
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.row import Row
from orchestrator.rows.run import Run

TARGET = "accuracy"
SAMPLER_SEEDS = range(5)
METHODS = {"TPE with halving": [], "Random": ["search.sampler=random", "halving.epochs=[]"]}


def best_row(study: str, results: str, **options: Any) -> tuple[Row, int]:
    """Run a study. Returns its best row on validation, BASE included, and the epochs it took."""
    status = run_plan(plan_study(study, results=results, **options))
    chooser = Chooser(Run.load(status.name, results))
    rows = [*chooser.block(TARGET), *(chooser.retuned(base, TARGET) for base in chooser.bases)]
    epochs = sum(trial.entry.epochs for trial in status.trials)
    return max(rows, key=lambda row: row.mean("valid", TARGET) or 0), epochs


def lines(truce: str, results: str) -> Iterator[list[object]]:
    sizes: dict[str, tuple[str, dict[str, Any]]] = {
        "quick": ("main_table", {"profile": "quick"}),
        "truce": ("truce", {"data": truce}),
    }
    for size, (study, options) in sizes.items():
        best, epochs = best_row(study, results, **options)
        top = best.mean("valid", TARGET) or 0
        spread = stdev(best.values("valid", TARGET))
        yield [size, "Grid", "", epochs, _choice(best), f"{top:.2f} ± {spread:.2f}", ""]
        for method, changes in METHODS.items():
            for seed in SAMPLER_SEEDS:
                overrides = [*changes, f"search.sampler_seed={seed}", "search.warm_start=false"]
                own = options | {"profile": size, "overrides": overrides}
                row, epochs = best_row("search", results, **own)
                score = row.mean("valid", TARGET) or 0
                is_near = "yes" if score >= top - spread else "no"
                yield [size, method, seed, epochs, _choice(row), f"{score:.2f}", is_near]


def _choice(row: Row) -> str:
    return f"{row.axes['loss'].upper()} {row.axes['strength'] or ''}"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    columns = ["Size", "Method", "Sampler seed", "Epochs", "Best", "Accuracy", "Within 1 sd"]
    print_table(columns, lines(*sys.argv[1:]))
