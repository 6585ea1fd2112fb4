"""python -m benchmarks.worker_memory DIR   The most that a worker holds while it tunes T5-small.

DIR is WebNLG. One worker trains a shared epoch and then two trials, as it would in `webnlg_t5`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import gigabytes, print_table
from benchmarks.sharing import write_sample
from benchmarks.studies import Clock
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.execution.plan import plan_study
from orchestrator.execution.runner import run_plan

EVERY_NTH_INPUT = {"train": 1, "valid": 12, "test": 12}
"""Scoring takes a fixed number of tokens at a time, so more inputs would only take longer."""
SMALLER = [
    "grid.seed=[0]",
    "grid.loss=[sent,token]",
    "train.epoch_size=192",
    "eval.accuracy_sentences=30",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DIR")
    whole = read_corpus(DataSettings(parser.parse_args().data))
    clock = Clock()
    with TemporaryDirectory() as name:
        corpus = Path(name, "corpus")
        results = Path(name, "results")
        write_sample(whole, corpus, EVERY_NTH_INPUT)
        overrides = [*SMALLER, f"data.source='{corpus}'"]
        plan = plan_study(
            "webnlg_t5", profile="quick", overrides=overrides, results=results, workers=1
        )
        run_plan(plan, clock)
        # Trials share the files of shared epochs.
        files = {path.stat().st_ino: path.stat().st_size for path in results.glob("trials/**/*.*")}
    sizes = [clock.peak_bytes, sum(files.values()), plan.disk_bytes]
    print_table(["Largest process", "Disk", "Disk, as planned"], [list(map(gigabytes, sizes))])


if __name__ == "__main__":
    main()
