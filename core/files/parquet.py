"""Parquet files, and Arrow's own."""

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
from .table import FileTable, as_strings, concatenate, take_rows, with_cells, with_columns

# A repeated value is stored once, so a file's true size shows only as it is read. So few rows always fit in memory.
_ROWS_A_STEP, _STEPS_A_CHUNK = 100, 200
_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0", b"\xff\xff\xff\xff"


def is_columnar(file: InputFile) -> bool:
    return file.head.startswith((b"PAR1", _ARROW_FILE, _ARROW_STREAM)) and b"\0" in file.head[:1_000]


def read_columnar(file: InputFile) -> FileTable:
    form = "Parquet" if file.head.startswith(b"PAR1") else "Arrow"
    try:
        with file.seekable() as stream:
            arrow = _parquet(file, stream) if form == "Parquet" else _arrow(file, stream)
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        raise InputError(f"{file.name} is a damaged {form} file ({error}). Fetch or write it again.") from None
    return FileTable(file.name, form, arrow, original=lambda: _Columnar(arrow, file.head[:7]))


def write_parquet(table: Any, stream: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    pq.write_table(with_arrow_types(table), stream)


class _Columnar(Original):
    def __init__(self, arrow: Any, start: bytes) -> None:
        self._arrow, self._start, self.shape = arrow, start, tuple(arrow.column_names)
        self.suffixes = (".parquet",) if start.startswith(b"PAR1") else (".arrow",)

    def rewritten(self, rewrites: Sequence[Rewrite]) -> list[Any]:
        table, changed = (
            take_rows(self._arrow, np.array([rewrite.row for rewrite in rewrites], np.int64)),
            dict[str, list[Any]](),
        )
        for at, own in enumerate(rewrites):
            for path, text in own.cells.items():
                name, *inner = _nested(table.schema, str(path[0]))
                cells = changed[name] if name in changed else changed.setdefault(name, table[name].to_pylist())
                cells[at] = with_cell(cells[at], (*inner, *path[1:]), text)
        for name, cells in changed.items():
            table = with_cells(table, name, cells)
        return (
            [with_columns(table, {name: [rewrite.added[name] for rewrite in rewrites] for name in rewrites[0].added})]
            if rewrites
            else []
        )

    def content(self, rows: list[Any], added: Sequence[str]) -> bytes:
        table, sink = concatenate(rows), io.BytesIO()
        if self._start.startswith(b"PAR1"):
            write_parquet(table, sink)
        else:
            with (pa.ipc.new_file if self._start == _ARROW_FILE else pa.ipc.new_stream)(sink, table.schema) as writer:
                writer.write_table(table.unify_dictionaries())
        return sink.getvalue()


def _nested(fields: Any, name: str) -> list[str]:
    """The keys behind a flattened name."""
    if name in (field.name for field in fields):
        return [name]
    outer = next(field for field in fields if name.startswith(f"{field.name}.") and pa.types.is_struct(field.type))
    return [outer.name, *_nested(outer.type, name[len(outer.name) + 1 :])]


def _arrow(file: InputFile, stream: IO[bytes]) -> Any:
    if file.head.startswith(_ARROW_FILE):
        reader = pa.ipc.open_file(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = reader = pa.ipc.open_stream(stream)
    limits.check_columns(file.name, len(reader.schema))
    return pa.Table.from_batches(_within_limit(file, batches), reader.schema)


def _parquet(file: InputFile, stream: IO[bytes]) -> Any:
    import pyarrow.parquet as pq

    # In nanoseconds, the dates that Spark writes for "never" would wrap around.
    parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
    _check_metadata(file, parquet.metadata)
    schema = parquet.schema_arrow
    # Each step would carry a copy of a categorical column's values, so those are read whole, as their codes.
    categorical = [own.name for own in schema if pa.types.is_dictionary(own.type)]
    plain = [name for name in schema.names if name not in categorical] if categorical else None
    steps, chunks = _within_limit(file, parquet.iter_batches(_ROWS_A_STEP, columns=plain, use_threads=False)), []
    while plain != [] and (batches := list(islice(steps, _STEPS_A_CHUNK))):
        chunks += pa.Table.from_batches(batches).combine_chunks().to_batches()
    if not (categorical and parquet.metadata.num_rows):
        return pa.Table.from_batches(chunks, schema)
    coded, rest = parquet.read(categorical), pa.Table.from_batches(chunks) if plain else None
    for column in coded.columns:
        limits.check_categorical(file.name, sum(_decoded_size(chunk) for chunk in column.chunks), len(column))
    return pa.table(
        [coded[name] if rest is None or name in categorical else rest[name] for name in schema.names], schema=schema
    )


def _decoded_size(codes: Any) -> int:
    lengths = pc.binary_length(as_strings(pa.chunked_array([codes.dictionary])))
    return int(pc.sum(lengths.take(codes.indices)).as_py() or 0)


def _check_metadata(file: InputFile, metadata: Any) -> None:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    limits.check_unpacked(file.name, file.path.stat().st_size, size, limits.COLUMNAR_RATIO)
    limits.check_columns(file.name, metadata.num_columns)
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{file.name} has over {limits.PARQUET_ROWS:,} rows, which is the limit. Take a sample.")


def _within_limit(file: InputFile, batches: Iterable[Any]) -> Iterator[Any]:
    packed, size = file.path.stat().st_size, 0
    for batch in batches:
        size += sum(
            (column.indices if pa.types.is_dictionary(column.type) else column).nbytes for column in batch.columns
        )
        limits.check_unpacked(file.name, packed, size, limits.COLUMNAR_RATIO)
        yield batch
