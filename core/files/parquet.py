"""Parquet files, and Arrow's own file and stream formats."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from despur.core.errors import InputError
from despur.core.files import limits

from .input_file import InputFile
from .json_cells import with_arrow_types
from .original import Original, Rewrite, with_cell
from .table import FileFormat, FileTable, as_strings, concatenate, take_rows, with_cells, with_columns

# A repeated value is stored once, so a file's true size shows only as it is read. So few rows always fit in memory.
_ROWS_A_BATCH = 100
# This many batches are then joined into one chunk of the table.
_BATCHES_A_CHUNK = 200

_PARQUET_SIGNATURE = b"PAR1"
_ARROW_FILE_SIGNATURE = b"ARROW1\0"
_ARROW_STREAM_SIGNATURE = b"\xff\xff\xff\xff"


def is_columnar(file: InputFile) -> bool:
    """Return whether a file is Parquet or Arrow. A text that happens to start with `PAR1` has no zero byte."""
    has_signature = file.head.startswith((_PARQUET_SIGNATURE, _ARROW_FILE_SIGNATURE, _ARROW_STREAM_SIGNATURE))
    return has_signature and b"\0" in file.head[:1_000]


def read_columnar(file: InputFile) -> FileTable:
    """Read a Parquet or an Arrow file, with the types that it has."""
    is_parquet = file.head.startswith(_PARQUET_SIGNATURE)
    is_stream = file.head.startswith(_ARROW_STREAM_SIGNATURE)
    form = "Parquet" if is_parquet else "Arrow"
    try:
        with file.seekable() as stream:
            arrow = _read_parquet(file, stream) if is_parquet else _read_arrow(file, stream)
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        raise InputError(f"{file.name} is a damaged {form} file ({error}). Fetch or write it again.") from None
    file_format = FileFormat.PARQUET if is_parquet else FileFormat.ARROW
    return FileTable(
        file.name, form, arrow, file_format, original=lambda: _ColumnarOriginal(arrow, is_parquet, is_stream)
    )


def write_parquet(table: Any, stream: IO[bytes]) -> None:
    """Write an Arrow table as Parquet."""
    import pyarrow.parquet as pq

    pq.write_table(with_arrow_types(table), stream)


class _ColumnarOriginal(Original):
    """The table of a Parquet or an Arrow file, with its nested columns whole."""

    def __init__(self, arrow: Any, is_parquet: bool, is_stream: bool) -> None:
        self._arrow = arrow
        self._is_parquet = is_parquet
        self._is_stream = is_stream
        self.shape = tuple(arrow.column_names)
        self.suffixes = (".parquet",) if is_parquet else (".arrow",)

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        """Return one Arrow table of all the rows, or none if there are no rows."""
        if not rewrites:
            return []
        table = take_rows(self._arrow, np.array([rewrite.row for rewrite in rewrites], np.int64))
        changed_columns: dict[str, list[Any]] = {}
        for row, rewrite in enumerate(rewrites):
            for path, value in rewrite.cells.items():
                name, *inner_keys = _nested_keys(table.schema, str(path[0]))
                if name not in changed_columns:
                    changed_columns[name] = table[name].to_pylist()
                cells = changed_columns[name]
                cells[row] = with_cell(cells[row], (*inner_keys, *path[1:]), value)
        for name, cells in changed_columns.items():
            table = with_cells(table, name, cells)
        added = {name: [rewrite.added[name] for rewrite in rewrites] for name in rewrites[0].added}
        return [with_columns(table, added)]

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        """Return the tables as one file of the input's format."""
        table = concatenate(rows)
        sink = io.BytesIO()
        if self._is_parquet:
            write_parquet(table, sink)
        else:
            new_writer = pa.ipc.new_stream if self._is_stream else pa.ipc.new_file
            with new_writer(sink, table.schema) as writer:
                writer.write_table(table.unify_dictionaries())
        return sink.getvalue()


def _nested_keys(fields: Any, name: str) -> list[str]:
    """Return the keys behind a flattened name such as `meta.source`, in a schema or a struct type."""
    if any(field.name == name for field in fields):
        return [name]
    outer = next(field for field in fields if name.startswith(f"{field.name}.") and pa.types.is_struct(field.type))
    return [outer.name, *_nested_keys(outer.type, name.removeprefix(f"{outer.name}."))]


def _read_arrow(file: InputFile, stream: IO[bytes]) -> Any:
    """Read Arrow's file format or its stream format, within the limits."""
    if file.head.startswith(_ARROW_FILE_SIGNATURE):
        reader = pa.ipc.open_file(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = pa.ipc.open_stream(stream)
        batches = reader
    limits.check_columns(file.name, len(reader.schema))
    return pa.Table.from_batches(_within_limit(file, batches), reader.schema)


def _read_parquet(file: InputFile, stream: IO[bytes]) -> Any:
    """Read Parquet, within the limits."""
    import pyarrow.parquet as pq

    # In nanoseconds, the dates that Spark writes for "never" would wrap around.
    parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
    _check_metadata(file, parquet.metadata)
    schema = parquet.schema_arrow
    categorical_names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    if not (categorical_names and parquet.metadata.num_rows):
        return pa.Table.from_batches(_read_chunks(file, parquet), schema)

    # Each batch would carry a copy of a categorical column's values, so those are read whole, as their codes.
    other_names = [name for name in schema.names if name not in categorical_names]
    others = pa.Table.from_batches(_read_chunks(file, parquet, other_names)) if other_names else {}
    categoricals = parquet.read(categorical_names)
    for column in categoricals.columns:
        limits.check_categorical(file.name, sum(map(_decoded_size, column.chunks)), len(column))
    columns = [categoricals[name] if name in categorical_names else others[name] for name in schema.names]
    return pa.table(columns, schema=schema)


def _read_chunks(file: InputFile, parquet: Any, names: list[str] | None = None) -> list[Any]:
    """Read the named columns, or all, a few rows at a time, and return them as large record batches."""
    stream = _within_limit(file, parquet.iter_batches(_ROWS_A_BATCH, columns=names, use_threads=False))
    chunks = []
    while batches := list(islice(stream, _BATCHES_A_CHUNK)):
        chunks += pa.Table.from_batches(batches).combine_chunks().to_batches()
    return chunks


def _decoded_size(categorical: Any) -> int:
    """Return the bytes that a dictionary array would take as plain strings."""
    lengths = pc.binary_length(as_strings(pa.chunked_array([categorical.dictionary])))
    return int(pc.sum(lengths.take(categorical.indices)).as_py() or 0)


def _check_metadata(file: InputFile, metadata: Any) -> None:
    """Raise if a Parquet file declares too many bytes, columns or rows."""
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    size = sum(group.total_byte_size for group in row_groups)
    limits.check_unpacked(file.name, file.path.stat().st_size, size, limits.COLUMNAR_RATIO)
    limits.check_columns(file.name, metadata.num_columns)
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{file.name} has over {limits.PARQUET_ROWS:,} rows, which is the limit. Take a sample.")


def _within_limit(file: InputFile, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the record batches, and raise as soon as they take too much memory for the size of their file."""
    packed_size = file.path.stat().st_size
    size = 0
    for batch in batches:
        for column in batch.columns:
            size += column.indices.nbytes if pa.types.is_dictionary(column.type) else column.nbytes
        limits.check_unpacked(file.name, packed_size, size, limits.COLUMNAR_RATIO)
        yield batch
