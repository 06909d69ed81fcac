"""Each limit is refused by name, in a process that is capped at 2 GB and 10 seconds of work."""

import gzip
import json
import resource
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import run_process, write_rows


def long_row(path):
    path.write_text("text,label\na,b\n" + "x" * 30_000_000 + ",a\n")


def open_quote(path):
    path.write_text('text,label\n"a, b",c\n"' + "many lines, and, more\n" * 1_000_000)


def many_labels(path):
    write_rows(path, [(f"row {index}", f"kind{index % 1_001}") for index in range(5_000)])


def many_columns(path):
    write_rows(path, [range(5_000)] * 3, [f"c{index}" for index in range(5_000)])


def many_keys(path):
    path.write_text("".join(json.dumps({f"key{index}": 1}) + "\n" for index in range(20_000)))


def sparse_keys(path):
    path.write_text(
        "".join(
            json.dumps({"text": "a b", "label": index % 2, f"key{index % 1_990}": 1}) + "\n" for index in range(100_000)
        )
    )


def deep_json(path):
    path.write_text('{"text": "a", "label": ' + "[" * 200_000 + "]" * 200_000 + "}\n")


def large_json(path):
    with path.open("wb") as file:
        file.write(b'[\n{"text": "a"},' + b" " * 9_000_000)
        file.truncate(1_100_000_000)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"a,b\n" * 2_500_000) * 500)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(210_000_000))


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "text", "stray"
    book.save(path)


def parquet_bomb(path):
    table = pa.table(
        {
            "text": pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), 50_000), ["x" * 500_000]),
            "label": pa.repeat(1, 50_000),
        }
    )
    pq.write_table(table, path, store_schema=False, compression="zstd")


def parquet_rows(path):
    table = pa.table({"text": pa.nulls(10_100_000)})
    with pq.ParquetWriter(path, table.schema) as writer:
        for _ in range(20):
            writer.write_table(table)


def cap():
    """Limit the process to 2 GB of memory and 10 seconds of work."""
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (long_row, "longer than 10 MB"),
        (open_quote, "line 3"),
        (many_labels, "at most 1,000"),
        (many_columns, "the limit is 2,000"),
        (many_keys, "the limit is 2,000"),
        (sparse_keys, "nearly all its rows lack"),
        (deep_json, "deeper than 100"),
        (large_json, "over 1 GB"),
        (gzip_bomb, "50 times its own size"),
        (zip_bomb, "50 times its own size"),
        (far_cell, "20,000,000 cells"),
        (parquet_bomb, "100 times its own size"),
        (parquet_rows, "200,000,000 rows"),
    ],
)
def test_beyond_a_limit(tmp_path, write, limit):
    write(path := tmp_path / "data")
    result = run_process("audit", path, "--threads", 2, preexec_fn=cap)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert limit in result.stderr
    path.unlink()
