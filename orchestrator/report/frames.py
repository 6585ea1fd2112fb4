"""A run's results as DataFrames. Their columns are public: docs/python.md.

Each is built from an Arrow schema, so that a column keeps its type even if all of it is missing.
"""

from functools import cache
from itertools import product
from typing import Any

import pandas as pd
import pyarrow as pa

from orchestrator.report.export import axis_types, outputs_table, run_table, selected_outputs
from orchestrator.report.tables.scores import main_table
from orchestrator.report.texts import Texts
from orchestrator.rows.chooser import Chooser
from orchestrator.rows.run import Run
from orchestrator.runs.manifest import Manifest
from trainable.store.schemas import SCORED_SPLITS

STANDING = pa.schema(
    [
        ("stopped", pa.bool_()),
        ("bold", pa.bool_()),
        ("star", pa.bool_()),
        ("p_value", pa.float64()),
        ("warnings", pa.string()),
        ("beam", pa.int64()),
        ("silent", pa.bool_()),
        ("verdict_withheld", pa.string()),
        ("caution", pa.string()),
        ("complete", pa.bool_()),
        ("simulated", pa.bool_()),
        ("significant", pa.bool_()),
        ("verdict", pa.string()),
        ("p_holm", pa.float64()),
        ("independent_verdicts", pa.string()),
    ]
)
"""How far a selected row can be trusted, as in the main table's CSV."""


def epochs_frame(run: Run) -> pd.DataFrame:
    return _as_frame(run_table(run, outputs=False))


def selected_frame(chooser: Chooser) -> pd.DataFrame:
    section = main_table(chooser, paper=False)
    facts = chooser.run.facts
    reliability = chooser.run.fact_trust.numbers
    rows = []
    for nested, flat in zip(section.data_rows, section.flat_rows or [], strict=True):
        row = {**flat, **reliability}
        row["seeds"] = [int(seed) for seed in nested["epochs"]]
        row["epochs"] = list(nested["epochs"].values())
        row["complete"] = facts["complete"]
        row["simulated"] = facts["simulated"]
        rows.append(row)
    schema = _selected_schema(chooser.run.manifest)
    for name in reliability:
        schema = schema.append(pa.field(name, pa.float64()))
    return _as_frame(pa.Table.from_pylist(rows, schema))


def outputs_frame(chooser: Chooser) -> pd.DataFrame:
    outputs = list(selected_outputs(chooser))
    frame = _as_frame(outputs_table(chooser.run.manifest, outputs))
    # Every checkpoint describes the same inputs, so each is read once.
    read_input = cache(_input_columns)
    inputs = pd.DataFrame([read_input(output.texts, output.place) for output in outputs])
    after_id = list(frame.columns).index("input_id") + 1
    return pd.concat([frame.iloc[:, :after_id], inputs, frame.iloc[:, after_id:]], axis="columns")


def _selected_schema(manifest: Manifest) -> pa.Schema:
    axes = [(axis, kind) for axis, kind in axis_types(manifest) if axis != "seed"]
    by_seed = [(name, pa.list_(pa.int64())) for name in ("seeds", "epochs")]
    means = [f"{split}_{metric}" for split, metric in product(SCORED_SPLITS, manifest.metrics)]
    spreads = [f"test_{metric}_sd" for metric in manifest.metrics]
    scores = [(name, pa.float64()) for name in (*means, *spreads)]
    penalty = [("stop_penalty", pa.float64())] if manifest.stop_penalties else []
    return pa.schema([("target", pa.string()), *axes, *by_seed, *scores, *STANDING, *penalty])


def _input_columns(texts: Texts, index: int) -> dict[str, Any]:
    """What the page shows of an input: a record, or a chart and perhaps one of daily closes."""
    if record := texts.record(index):
        return {"record": record}
    latest, *daily = texts.charts(index)
    columns: dict[str, Any] = {"prices": _as_tuples(latest.values)}
    if latest.level is not None:
        columns["previous_close"] = latest.level
    if daily:
        columns["closes"] = _as_tuples(daily[0].values)
    return columns


def _as_frame(table: pa.Table) -> pd.DataFrame:
    return pd.DataFrame({name: _as_series(table[name]) for name in table.column_names})


def _as_series(column: pa.ChunkedArray) -> "pd.Series[Any]":
    if pa.types.is_list(column.type):
        # Arrow would give arrays, which can be neither compared nor grouped by.
        return pd.Series(list(map(_as_tuples, column.to_pylist())), dtype=object)
    # With a gap, Arrow would make floats of whole numbers, and objects of truth values.
    if pa.types.is_integer(column.type):
        return pd.Series(column.to_pylist(), dtype="Int64" if column.null_count else "int64")
    if pa.types.is_boolean(column.type):
        return pd.Series(column.to_pylist(), dtype="boolean" if column.null_count else "bool")
    series: pd.Series[Any] = column.to_pandas()
    return series


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
