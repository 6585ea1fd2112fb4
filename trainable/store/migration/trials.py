"""A trial's folder of formats 1 to 3, as a record.

It had a file for each epoch while it trained, and scores.parquet and examples.parquet once it had
finished. What a record now says was in small JSON files, or in which tensors were there.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from trainable.store.listing import Listing
from trainable.store.metric_file import SCHEMA, SCORE_COLUMNS
from trainable.store.parquet import Damaged, parquet_bytes, read_parquet
from trainable.store.record import ExamplesFile, Retraced, TensorFile, TrialRecord
from trainable.store.schemas import examples_in

SCORES = [
    *("epoch", "train_loss", "train_seconds", "eval_seconds"),
    *("valid_bleu", "valid_accuracy", "valid_recall", "valid_precision", "valid_f1"),
    *("valid_error_rate", "test_bleu", "test_accuracy", "test_recall", "test_precision"),
    *("test_f1", "test_error_rate", "device", "cohort_size", "weights_sha256", "state_sha256"),
]
FORMAT_2_STATISTICS = ["test_parts", "test_wholes"]
METRIC = re.compile(r"(decoded/[0-9a-f]{16}/)?metrics/[0-9a-f]{16}\.parquet")
LOOSE_EPOCH = re.compile(r"epochs/([0-9]+)\.parquet")
NOTES = re.compile(r"diverged\.json|redo\.json|trial\.lock|retraced/[0-9]+\.json")


def convert_trial(listing: Listing) -> tuple[dict[str, bytes | Path], set[str]]:
    """The files that today's format has besides, by name, and the old ones that they replace."""
    trial = _OldTrial(listing)
    record = trial.record()
    new: dict[str, bytes | Path] = {**trial.examples, "commits/000001.parquet": record.as_bytes()}
    if trial.is_damaged:
        # A last commit that cannot be read is how today's format says the same.
        new["commits/000002.parquet"] = b""
    replaced = trial.carried_over | set(filter(NOTES.fullmatch, listing.items))
    for name in filter(METRIC.fullmatch, listing.items):
        new[f"{name.removesuffix('.parquet')}/000001.parquet"] = _metric(listing, name)
        replaced.add(name)
    return new, replaced


class _OldTrial:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._rows: list[dict[str, Any]] = []
        self._files: list[ExamplesFile] = []
        self._promised: set[int] = set()
        self._finished_epochs = 0
        self.examples: dict[str, bytes] = {}
        self.carried_over: set[str] = set()
        self.is_damaged = False
        self._loose = {}
        for name in listing.items:
            if match := LOOSE_EPOCH.fullmatch(name):
                self._loose[int(match[1])] = name
        try:
            self._read_compacted()
            self._read_loose()
        except Damaged:
            self.is_damaged = True

    def record(self) -> TrialRecord:
        header = self._json("trial.json")
        shared_epochs = 0
        with suppress(KeyError, TypeError, ValueError):
            shared_epochs = 0 if header["loss"] == "base" else int(header["train"]["shared_epochs"])
        weights = self._tensors("weights", self._promised)
        retraced = []
        for epoch, file in weights.items():
            note = self._json(f"retraced/{epoch:04d}.json")
            with suppress(KeyError):
                if note["committed_sha256"] == file.sha256:
                    retraced.append(Retraced(epoch, note["same_outputs"], note["outputs"]))
                    weights[epoch] = file._replace(sha256=note["weights_sha256"])
        times = [self._listing.items[name].modified for name in self.carried_over]
        record = TrialRecord(
            commits=list(self._rows),
            examples=self._files,
            weights=weights,
            state=self._tensors("state", ()),
            retraced=retraced,
            attempt=_number(header, "attempt") or 0,
            shared_epochs=shared_epochs,
            finished_epochs=self._finished_epochs,
            diverged_at=_number(self._json("diverged.json"), "epoch"),
            redo_from=_number(self._json("redo.json"), "epoch"),
            last_epoch_time=max(times, default=None),
        )
        aside = set(self._listing.below("damaged"))
        aside |= {"scores.parquet", "examples.parquet", *self._loose.values()} - self.carried_over
        return record.setting_aside(aside & self._listing.items.keys())

    def _read_compacted(self) -> None:
        items = self._listing.items
        # Compacted examples with no first epoch beside them have lost their scores.
        if "scores.parquet" not in items and ("examples.parquet" not in items or 1 in self._loose):
            return
        table = read_parquet(self._listing, "scores.parquet", 1, SCORES)
        if len(table):
            read_parquet(self._listing, "examples.parquet", 1, ["epoch"], row_group=len(table) - 1)
            size = items["examples.parquet"].size
            self._files.append(ExamplesFile("examples.parquet", size, 1, len(table)))
        self._rows = table.to_pylist()
        self._finished_epochs = len(table)
        self.carried_over.add("scores.parquet")
        with suppress(KeyError, TypeError, ValueError):
            self._promised = set(json.loads(table.schema.metadata[b"kept_weights"]))

    def _read_loose(self) -> None:
        for epoch in range(1, max(self._loose, default=0) + 1):
            name = f"epochs/{epoch:04d}.parquet"
            if epoch > self._finished_epochs:
                table = read_parquet(self._listing, name, epoch, [*SCORES, "examples"])
                examples = examples_in(table)
                content = parquet_bytes([examples], examples.schema)
                file = ExamplesFile(f"examples/{epoch:04d}.parquet", len(content), epoch, epoch)
                self.examples[file.name] = content
                self._files.append(file)
                self._rows += table.drop_columns("examples").to_pylist()
            if epoch in self._loose:
                self.carried_over.add(name)

    def _tensors(self, kind: str, promised: Iterable[int]) -> dict[int, TensorFile]:
        """Those that are there, and those that should be."""
        files = {}
        for row in self._rows:
            name = f"{kind}/{row['epoch']:04d}.safetensors"
            if name in self._listing.items or row["epoch"] in promised:
                files[row["epoch"]] = TensorFile(name, row[f"{kind}_sha256"])
        return files

    def _json(self, name: str) -> dict[str, Any]:
        """Empty if the file is missing or damaged, since training finds again what it said."""
        if name in self._listing.items:
            with suppress(TypeError, ValueError):
                return dict(json.loads(self._listing.get(name)))
        return {}


def _metric(listing: Listing, name: str) -> bytes | Path:
    """Only format 2 has other columns. A damaged file is carried over as it is."""
    try:
        table = read_parquet(listing, name, 1, SCORE_COLUMNS + FORMAT_2_STATISTICS)
    except Damaged:
        return listing.local(name)
    rows = table.to_pylist()
    for row in rows:
        row["test_statistics"] = [row[column] for column in FORMAT_2_STATISTICS]
    return parquet_bytes([pa.Table.from_pylist(rows, SCHEMA)], SCHEMA)


def _number(note: dict[str, Any], key: str) -> int | None:
    value = note.get(key)
    return value if isinstance(value, int) else None
