"""Writes a table in the form that its name asks for."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..corpus.labels import is_number
from ..corpus.reading.table import as_strings, distinct_names
from ..display import spreadsheet_text
from ..errors import InputError, listed

FORMS = (".csv", ".tsv", ".jsonl", ".parquet")


def check_form(path: Path, spreadsheet: bool = False) -> None:
    forms = FORMS[:2] if spreadsheet else FORMS
    if path.suffix.lower() not in forms:
        raise InputError(
            f"Cannot tell how to write {path.name}{' for a spreadsheet' * spreadsheet}. "
            f"End its name with one of: {listed(forms)}."
        )


def with_columns(table: Any, added: dict[str, Any]) -> Any:
    """An added column gives way where the table has its name."""
    for name, cells in added.items():
        table = table.append_column(distinct_names([*table.column_names, name])[-1], pa.array(cells))
    return table


def write_table(table: Any, path: Path, form: str, spreadsheet: bool = False) -> None:
    if form == ".parquet":
        import pyarrow.parquet as pq

        pq.write_table(table, path)
        return
    # The byte-order mark tells Excel that the file is UTF-8.
    with path.open("w", encoding="utf-8-sig" if spreadsheet else "utf-8", newline="") as file:
        if form == ".jsonl":
            records = (record for batch in table.to_batches(20_000) for record in batch.to_pylist())
            file.writelines(
                json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in map(_without_nan, records)
            )
        else:
            csv.writer(file, delimiter="\t" if form == ".tsv" else ",").writerows(_lines(table, spreadsheet))


def _lines(table: Any, spreadsheet: bool) -> Iterator[list[str]]:
    def safe(cells: Any) -> list[str]:
        return [cell if is_number(cell) else spreadsheet_text(cell) for cell in cells] if spreadsheet else list(cells)

    yield safe(table.column_names)
    for batch in table.to_batches(20_000):
        yield from map(
            safe, zip(*(as_strings(pa.chunked_array([column])).to_pylist() for column in batch.columns), strict=True)
        )


def _without_nan(record: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value != value else value for name, value in record.items()}
