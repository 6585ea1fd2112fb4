"""A run as one flat table: every epoch's scores, or the texts that the selected epochs wrote."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.manifest import Manifest
from orchestrator.report.data import csv_text
from orchestrator.report.rows import build_report
from orchestrator.status import RunStatus, run_status
from trainable.corpus.numbers import fill_numbers
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.files import writing_output
from trainable.records import RESULTS
from trainable.store import Store

OUTPUTS = pa.schema(
    [
        ("epoch", pa.int32()),
        ("split", pa.string()),
        ("input_id", pa.string()),
        ("output", pa.list_(pa.string())),
        ("references", pa.list_(pa.list_(pa.string()))),
        ("output_text", pa.string()),
        ("reference_text", pa.string()),
    ]
)


def export_run(
    name: str | None = None, *, outputs: bool = False, results: Path | str = "results"
) -> pa.Table:
    """A row for each trial and epoch, or with `outputs` for each selected epoch and input."""
    status, store = run_status(name, results=results), Store(results)
    trial = [("trial_id", pa.string()), *_axis_types(status.manifest)]
    if outputs:
        schema = pa.schema([("target", pa.string()), *trial, *OUTPUTS])
        return pa.Table.from_pylist(list(_outputs(status, store)), schema)
    schema = pa.schema([*trial, *RESULTS, ("checkpoint", pa.string())])
    return pa.Table.from_pylist(list(_epochs(status, store)), schema)


def write_table(table: pa.Table, path: Path) -> None:
    """As Parquet or CSV, by the file's ending. CSV has the texts, but not their lists of tokens."""
    suffix = path.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise InputError(f"{path}: unknown kind of file. Give --out a .parquet or .csv name.")
    with writing_output(path) as draft:
        if suffix == ".parquet":
            pq.write_table(table, draft, compression="zstd")
        else:
            flat = table.select([field.name for field in table.schema if not field.type.num_fields])
            draft.write_text(csv_text(flat.column_names, flat.to_pylist()), encoding="utf-8")


def _axis_types(manifest: Manifest) -> Iterator[tuple[str, pa.DataType]]:
    for axis in manifest.axes:
        kind = pa.infer_type([entry.axes[axis] for entry in manifest.entries])
        # In a study of BASE alone, some axes have no value to tell their type by.
        yield (
            axis,
            kind if kind != pa.null() else pa.float64() if axis == "strength" else pa.string(),
        )


def _epochs(status: RunStatus, store: Store) -> Iterator[dict[str, Any]]:
    for trial in status.trials:
        kept = store.trial(trial.entry.id).checkpoints()
        for record in trial.records:
            path = kept.get(record["epoch"])
            checkpoint = path and path.relative_to(store.root).as_posix()
            yield {
                "trial_id": trial.entry.id,
                **trial.entry.axes,
                **record,
                "checkpoint": checkpoint,
            }


def _outputs(status: RunStatus, store: Store) -> Iterator[dict[str, Any]]:
    @cache
    def test_set(fingerprint: str) -> tuple[Corpus, list[Any]]:
        corpus = Corpus.load(store.corpus(fingerprint))
        return corpus, corpus.references("test")

    for row in build_report(status, store, "main").rows:
        for trial, record in row.checkpoints.values():
            corpus, references = test_set(trial.entry.trial.corpus)
            examples = store.trial(trial.entry.id).examples(record["epoch"])
            for example in examples.select(["epoch", "split", "input", "output"]).to_pylist():
                if example["split"] != "test":
                    continue
                index = example["input"]
                texts = (_readable(corpus, index, tokens) for tokens in references[index])
                yield {
                    "target": row.target,
                    "trial_id": trial.entry.id,
                    **trial.entry.axes,
                    **example,
                    "input_id": str(corpus.splits["test"].ids[index]),
                    "references": references[index],
                    "output_text": _readable(corpus, index, example["output"]),
                    "reference_text": "\n".join(texts),
                }


def _readable(corpus: Corpus, index: int, tokens: list[str]) -> str:
    if corpus.kind == "truce":
        return " ".join(tokens)
    test = corpus.splits["test"]
    return "".join(fill_numbers(tokens, test.prices[index], int(test.hours[index])))
