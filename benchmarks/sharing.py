"""python -m benchmarks.sharing DIR   A grid of 16 fine-tunings, against a script for each.

DIR is WebNLG. benchmarks/README.md explains the table.
"""

import argparse
import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.finetuning import BATCH, GENERATED_AT_ONCE, RATE
from benchmarks.measure import D2TCTL, Usage, gigabytes, print_table, require_close, usage_of
from benchmarks.studies import under_tune
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.execution.plan import Plan, plan_study
from orchestrator.models.finding import find_model
from orchestrator.status.reading import run_status
from trainable.corpus.prepared import Corpus
from trainable.metrics.facts.structure import triples_in
from trainable.pretrained.subwords import Subwords

EPOCHS = 4
SHARED_EPOCHS = 3
MAX_TOKENS = 192
ACCURACY_SENTENCES = 500
"""As in `webnlg_t5`, on the whole corpus."""
STUDY = f"""
data.source = "corpus"
eval.max_tokens = {MAX_TOKENS}
[train]
epochs = {EPOCHS}
shared_epochs = {SHARED_EPOCHS}
batch_size = {BATCH}
learning_rate = {RATE}
rule_table = "facts"
[[grid]]
loss = ["base"]
seed = [0]
[[grid]]
loss = ["unlike", "sent", "token"]
strength = [0.01, 0.1, 1, 10, 100]
seed = [0]
"""


def write_sample(whole: Corpus, folder: Path, every_nth: Mapping[str, int]) -> Corpus:
    """Write every nth input of each split as a corpus, and read that back."""
    folder.mkdir()
    for name, split in whole.splits.items():
        rows = [
            json.dumps({"triples": triples_in(given.record), "references": texts})
            for given, texts in zip(split.records, whole.written(name), strict=True)
        ]
        (folder / f"{name}.jsonl").write_text("\n".join(rows[:: every_nth[name]]))
    return read_corpus(DataSettings(str(folder)))


def script_request(plan: Plan, corpus: Corpus, model: Path) -> dict[str, Any]:
    assert plan.hardware is not None
    entries = plan.status.manifest.entries
    subwords = Subwords(model, entries[0].trial, corpus.format)
    texts: dict[str, list[tuple[str, str]]] = {name: [] for name in corpus.splits}
    for name, split in corpus.splits.items():
        for at, references in enumerate(corpus.written(name)):
            # The script decodes an input once for each reference that it is given.
            given = references if name == "train" else references[:1]
            texts[name] += [(subwords.prompt(split, at), text) for text in given]
    arguments = {
        "num_train_epochs": EPOCHS,
        "per_device_train_batch_size": BATCH,
        "per_device_eval_batch_size": GENERATED_AT_ONCE,
        "learning_rate": RATE,
        "generation_max_length": MAX_TOKENS + 1,
        "bf16": entries[0].trial.precision == "bf16",
    }
    sizes = {"workers": plan.hardware.workers, "trials": len(entries)}
    return {"model": str(model), "texts": texts, "arguments": arguments, **sizes}


def write_study(whole: Corpus, model: Path, every_nth: int, folder: Path) -> tuple[Path, Corpus]:
    # Every split shrinks alike, so scoring keeps its share of the work.
    corpus = write_sample(whole, folder / "corpus", dict.fromkeys(whole.splits, every_nth))
    own = [
        f"model.pretrained = '{model}'",
        f"eval.accuracy_sentences = {math.ceil(ACCURACY_SENTENCES / every_nth)}",
    ]
    (folder / "grid.toml").write_text("\n".join([*own, STUDY]))
    return folder / "grid.toml", corpus


def lines(whole: Corpus, model: Path, every_nth: int, folder: Path) -> Iterator[list[object]]:
    study, corpus = write_study(whole, model, every_nth, folder)
    request = script_request(plan_study(study, results=folder / "unused"), corpus, model)
    trials = request["trials"]
    # A machine's speed drifts in the script's long run, so ours is the mean of one on each side.
    before, found = _run_ours(study)
    theirs, expected = under_tune("benchmarks.stock_script", request, folder)
    after, _ = _run_ours(study)
    shared = SHARED_EPOCHS + trials * (EPOCHS - SHARED_EPOCHS)
    yield _line("The script, under Tune", trials * EPOCHS, [theirs], theirs)
    yield _line("d2tctl", shared, [before, after], theirs)
    # The two shuffle and drop out in their own ways.
    require_close("BASE's last loss", found, expected, 0.1 * expected)
    alone, _ = _run_ours(study, "--set", "train.shared_epochs=0")
    yield _line("d2tctl, with no shared epochs", trials * EPOCHS, [alone], theirs)


def _run_ours(study: Path, *options: str) -> tuple[Usage, float]:
    """Run the study in an empty results folder. Returns its usage and BASE's last loss."""
    results = study.with_name("results")
    usage = usage_of([D2TCTL, "study", "run", study, "--results", results, *options], study.parent)
    loss = run_status(results=results).trials[0].commits[-1]["train_loss"]
    shutil.rmtree(results)
    return usage, loss


def _line(name: str, epochs: int, runs: Sequence[Usage], script: Usage) -> list[object]:
    times = " and ".join(f"{run.seconds:,.0f} s" for run in runs)
    ratio = script.seconds / fmean(run.seconds for run in runs)
    memory = gigabytes(max(run.all_processes_bytes for run in runs))
    return [name, epochs, times, f"{ratio:.2f}×", memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DIR")
    parser.add_argument("--model", default="google-t5/t5-small", help="an encoder-decoder")
    parser.add_argument("--every", type=int, default=128, metavar="N", help="take every Nth input")
    options = parser.parse_args()
    whole = read_corpus(DataSettings(options.data))
    model = find_model(options.model).folder
    with TemporaryDirectory() as name:
        columns = ["Code", "Epochs trained", "Wall clock", "Ratio", "Memory of all processes"]
        print_table(columns, lines(whole, model.resolve(), options.every, Path(name)))


if __name__ == "__main__":
    main()
