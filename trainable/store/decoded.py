"""A trial's selected epochs, decoded in another way than greedily. They can be decoded again."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from trainable.files import writing
from trainable.records import as_record
from trainable.retention import Record
from trainable.store.folder import PARQUET_OPTIONS, Damaged, TrialFolder, read_parquet


class Decoded(TrialFolder):
    """Laid out like a running trial, with a record for each epoch that has been decoded."""

    def record_like(self, greedy: Record) -> Record | None:
        """None unless these very weights were decoded, and the file is whole."""
        with suppress(Damaged):
            table = read_parquet(self._record(greedy["epoch"]), greedy["epoch"])
            record: Record = table.drop_columns("examples").to_pylist()[0]
            if record["weights_sha256"] == greedy["weights_sha256"]:
                return record
        return None

    def write(self, record: Mapping[str, Any], examples: pa.Table) -> None:
        with writing(self._record(record["epoch"])) as draft:
            pq.write_table(as_record(record, examples), draft, **PARQUET_OPTIONS)
