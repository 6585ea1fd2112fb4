"""The Parquet form of an epoch: its scores, and a row for each input that was scored."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from trainable.corpus.prepared import Indices
from trainable.metrics.paper import ACCURACY_COUNTS, METRICS, OUTPUT_COUNTS, Scores
from trainable.metrics.text import Tokens, Written

SCORED_SPLITS = ("valid", "test")

RESULTS = pa.schema(
    [
        ("epoch", pa.int32()),
        *((name, pa.float64()) for name in ("train_loss", "train_seconds", "eval_seconds")),
        *((f"{split}_{metric}", pa.float64()) for split in SCORED_SPLITS for metric in METRICS),
    ]
)
SCORES = pa.schema(
    [
        *RESULTS,
        ("device", pa.string()),
        ("cohort_size", pa.int32()),
        ("weights_sha256", pa.string()),
        ("state_sha256", pa.string()),
    ]
)
EXAMPLES = pa.schema(
    [
        ("epoch", pa.int32()),
        ("split", pa.string()),
        ("input", pa.int32()),
        ("output", pa.list_(pa.string())),
        *((name, pa.int32()) for name in (*OUTPUT_COUNTS, *ACCURACY_COUNTS)),
    ]
)
TEXT = "text"
"""A further column of the examples, if the model wrote running text and not tokens."""


class Evaluation(NamedTuple):
    """One model on one split."""

    outputs: list[Tokens]
    counts: dict[str, Indices]  # each (inputs,)
    scores: Scores


def scores_of(evaluations: Mapping[str, Evaluation]) -> Scores:
    """By stored column, from the evaluations by split."""
    each = ((split, evaluation.scores) for split, evaluation in evaluations.items())
    return {f"{split}_{metric}": scores[metric] for split, scores in each for metric in scores}


def example_table(epoch: int, evaluations: Mapping[str, Evaluation]) -> pa.Table:
    sizes = [len(evaluation.outputs) for evaluation in evaluations.values()]
    columns: dict[str, Any] = {
        "epoch": np.full(sum(sizes), epoch),
        "split": np.repeat(list(evaluations), sizes),
        "input": np.concatenate([np.arange(size) for size in sizes]),
        "output": list(chain(*(evaluation.outputs for evaluation in evaluations.values()))),
    }
    for name in (*OUTPUT_COUNTS, *ACCURACY_COUNTS):
        columns[name] = np.concatenate([each.counts[name] for each in evaluations.values()])
    table = pa.table(columns, EXAMPLES)
    outputs = columns["output"]
    texts = [each.text for each in outputs if isinstance(each, Written)]
    return table.append_column(TEXT, pa.array(texts, pa.string())) if texts else table


def outputs_in(examples: pa.Table) -> list[Tokens]:
    tokens = examples["output"].to_pylist()
    if TEXT in examples.column_names:
        return list(map(Written, tokens, examples[TEXT].to_pylist()))
    return list(map(tuple, tokens))


def accuracy_counts(examples: pa.Table, split: str) -> list[Indices]:
    is_wanted = np.array(examples["split"].to_pylist()) == split
    return [examples[name].to_numpy().astype(np.int64)[is_wanted] for name in ACCURACY_COUNTS]


def as_commit(scores: Mapping[str, Any], examples: pa.Table) -> pa.Table:
    """One row that holds the whole epoch, so that one file can commit it."""
    nested = pa.ListArray.from_arrays([0, len(examples)], examples.to_struct_array().chunk(0))
    return pa.Table.from_pylist([scores], SCORES).append_column("examples", nested)


def examples_in(commit: pa.Table) -> pa.Table:
    nested = commit["examples"].combine_chunks().flatten()
    table = pa.Table.from_struct_array(nested)
    has_text = TEXT in table.column_names
    return table.cast(EXAMPLES.append(pa.field(TEXT, pa.string())) if has_text else EXAMPLES)
