"""Putting a trial's large files in its folder, before the commit that names them.

Each is named by its hash, so two writers of one epoch can never spoil each other's.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from trainable.store.checksums import checksum_of, has_checksum
from trainable.store.listing import Listing
from trainable.store.parquet import parquet_bytes
from trainable.store.record import ExamplesFile, TensorFile, TensorKind

Pieces = Sequence[bytes | memoryview]
"""A file's content, in a form that can be read twice: for its hash, and to upload it."""
NAMED_DIGITS = 16


def upload_tensors(
    listing: Listing, kind: TensorKind, epoch: int, checksum: str, content: Pieces | Path
) -> TensorFile:
    name = f"{kind}/{epoch:04d}-{checksum[:NAMED_DIGITS]}.safetensors"
    _upload(listing, name, checksum, content)
    return TensorFile(name, checksum)


def upload_examples(
    listing: Listing, epochs: range, tables: Iterable[pa.Table], schema: pa.Schema
) -> ExamplesFile:
    content = parquet_bytes(tables, schema)
    checksum = checksum_of([content])
    name = f"examples/{epochs[0]:04d}-{epochs[-1]:04d}-{checksum[:NAMED_DIGITS]}.parquet"
    _upload(listing, name, checksum, [content])
    return ExamplesFile(name, len(content), epochs[0], epochs[-1])


def _upload(listing: Listing, name: str, checksum: str, content: Pieces | Path) -> None:
    while not listing.put(name, content):
        # A killed worker has left it, or it is the very file whose damage is being repaired.
        listing.refresh()
        with suppress(FileNotFoundError):
            if has_checksum(listing.local(name), checksum):
                return
        listing.delete([name])
