"""python -m benchmarks.sharing DIR   A grid of 16 fine-tunings, against a script for each.

DIR is WebNLG. docs/performance.md explains the table.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.finetuning import BATCH, GENERATED_AT_ONCE, RATE
from benchmarks.gpu_pretrained import write_model
from benchmarks.measure import D2TCTL, gigabytes, print_table, require_close, usage_of
from benchmarks.studies import under_tune
from orchestrator.corpora.settings import DataSettings
from orchestrator.corpora.sources import read_corpus
from orchestrator.execution.plan import Plan, plan_study
from orchestrator.selection.status import run_status
from trainable.corpus.prepared import Corpus
from trainable.metrics.facts.structure import triples_in
from trainable.pretrained.subwords import Subwords

EVERY_NTH_INPUT = 32
SIZES = {"d_model": 192, "d_ff": 768, "num_layers": 2, "num_heads": 3}
EPOCHS, SHARED_EPOCHS, MAX_TOKENS = 4, 3, 64
STUDY = f"""
data.source = "corpus"
model.pretrained = "model"
eval = {{ max_tokens = {MAX_TOKENS}, accuracy_sentences = 16 }}
[train]
epochs = {EPOCHS}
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
    """every_nth: by split, which of its inputs to take."""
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
    texts = {
        name: [
            (subwords.prompt(split, at), text)
            for at, own in enumerate(corpus.written(name))
            for text in (own if name == "train" else own[:1])
        ]
        for name, split in corpus.splits.items()
    }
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


def lines(whole: Corpus, folder: Path) -> Iterator[list[object]]:
    # Every split shrinks alike, so scoring keeps its share of the work.
    corpus = write_sample(whole, folder / "corpus", dict.fromkeys(whole.splits, EVERY_NTH_INPUT))
    study = folder / "grid.toml"
    model = write_model(folder / "model", corpus, vocab_size=len(corpus.words) + 3, **SIZES)
    study.write_text(STUDY)
    request = script_request(plan_study(study, results=folder / "unused"), corpus, model)
    theirs, expected = under_tune("benchmarks.stock_script", request, folder)
    trials = request["trials"]
    memory = gigabytes(theirs.all_processes_bytes)
    yield ["The script, under Tune", trials * EPOCHS, f"{theirs.seconds:.0f} s", "", memory]
    for shared in (0, SHARED_EPOCHS):
        results = folder / f"results-{shared}"
        options = ["--results", results, "--set", f"train.shared_epochs={shared}"]
        ours = usage_of([D2TCTL, "study", "run", study, *options], folder)
        found = run_status(results=results).trials[0].commits[-1]["train_loss"]
        # The two shuffle in their own ways.
        require_close("BASE's last loss", found, expected, 0.05 * expected)
        yield [
            f"d2tctl, {shared} epochs shared",
            shared + trials * (EPOCHS - shared),
            f"{ours.seconds:.0f} s",
            f"{theirs.seconds / ours.seconds:.2f}×",
            gigabytes(ours.all_processes_bytes),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DIR")
    whole = read_corpus(DataSettings(parser.parse_args().data))
    with TemporaryDirectory() as name:
        columns = ["Code", "Epochs trained", "Wall clock", "Ratio", "Peak memory"]
        print_table(columns, lines(whole, Path(name)))


if __name__ == "__main__":
    main()
