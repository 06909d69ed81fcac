"""Parquet files."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from . import limits
from .files import InputFile
from .table import Table

# A repeated value is stored once, so a file's true size shows only as it is read. So few rows always fit in memory.
_ROWS_A_STEP, _STEPS_A_CHUNK = 100, 200


def is_parquet(file: InputFile) -> bool:
    return file.head.startswith(b"PAR1") and b"\0" in file.head[:1_000]


def read_parquet(file: InputFile) -> Table:
    import pyarrow.parquet as pq

    try:
        with file.binary() as stream:
            parquet = pq.ParquetFile(stream)
            _check_metadata(file, parquet.metadata)
            steps, chunks = _steps(file, parquet), []
            while batches := list(islice(steps, _STEPS_A_CHUNK)):
                chunks += pa.Table.from_batches(batches).combine_chunks().to_batches()
            return Table(file.name, "Parquet", pa.Table.from_batches(chunks, parquet.schema_arrow.remove_metadata()))
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        raise InputError(f"{file.name} is a damaged Parquet file ({error}). Fetch or write it again.") from None


def write_parquet(table: Any, path: Path) -> None:
    import pyarrow.parquet as pq

    pq.write_table(table, path)


def _check_metadata(file: InputFile, metadata: Any) -> None:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_unpacked(file.name, file.path.stat().st_size, sum(group.total_byte_size for group in groups))
    limits.check_columns(file.name, metadata.num_columns)
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{file.name} has over {limits.PARQUET_ROWS:,} rows, which is the limit. Take a sample.")


def _steps(file: InputFile, parquet: Any) -> Iterator[Any]:
    packed, unpacked = file.path.stat().st_size, 0
    for batch in parquet.iter_batches(_ROWS_A_STEP, use_threads=False):
        unpacked += batch.get_total_buffer_size()
        limits.check_unpacked(file.name, packed, unpacked)
        yield batch
