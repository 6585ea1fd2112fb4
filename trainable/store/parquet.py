"""Our Parquet files, and what proves one damaged.

Arrow is only ever given open files. It would take run-05:58/a for a URI, expand ~, and refuse a
name that is not UTF-8.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from trainable.drafts import writing
from trainable.errors import InputError
from trainable.files import Unreadable, reading

WRITER_OPTIONS = {"compression": "zstd", "write_page_checksum": True}
OUT_OF_MEMORY = ("bad_alloc", "not enough memory")
"""How Thrift and zstd say that memory ran out. They raise no MemoryError."""


class Damage(NamedTuple):
    path: Path
    cause: str
    epoch: int
    """The first epoch that it spoils."""

    @property
    def is_of_state(self) -> bool:
        return self.path.parent.name == "state"

    def __str__(self) -> str:
        return f"{self.path} is damaged ({self.cause})"


class Damaged(InputError):
    def __init__(self, damage: Damage) -> None:
        super().__init__(f"{damage}. Run `d2tctl study verify --repair`, and resume the run.")
        self.damage = damage


def read_parquet(
    path: Path, epoch: int, columns: list[str], row_group: int | None = None, optional: str = ""
) -> pa.Table:
    """Read these columns, and the `optional` one if the file has it.

    Raises Damaged, which names `epoch` as the first that is spoiled, only if the file is at fault.
    """
    altered = Damaged(Damage(path, "it is cut short or altered", epoch))
    with reading(path):
        try:
            with path.open("rb") as source:
                file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
                groups = range(file.num_row_groups) if row_group is None else [row_group]
                if optional and optional in file.schema_arrow.names:
                    columns = [*columns, optional]
                table = file.read_row_groups(groups, columns, use_threads=False)
        except FileNotFoundError:
            raise Damaged(Damage(path, "it is missing", epoch)) from None
        except (OSError, pa.ArrowException, IndexError, UnicodeDecodeError) as error:
            # What the system reports, such as a lost mount, says nothing about the file itself.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            if any(words in str(error) for words in OUT_OF_MEMORY):
                raise MemoryError(f"{path}: {error}") from error
            if isinstance(error, NotImplementedError):
                raise Unreadable(f"{path}: {error}. Install pyarrow again.") from error
            raise altered from error
    # The columns' names are in the footer, which has no checksum.
    if table.column_names != columns:
        raise altered
    return table


@contextmanager
def parquet_writer(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    with (
        writing(path) as draft,
        draft.open("wb") as file,
        pq.ParquetWriter(file, schema, **WRITER_OPTIONS) as writer,
    ):
        yield writer


def write_parquet(path: Path, table: pa.Table) -> None:
    with parquet_writer(path, table.schema) as writer:
        writer.write_table(table)
