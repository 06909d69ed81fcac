"""Verdicts as files to hand on: JSON Lines, JSON, CSV, TSV, or a plain list of terms."""

import csv
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import from_spreadsheet_text, listed, spreadsheet_text
from despur.core.errors import InputError
from despur.core.files.options import ReadOptions
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.workspace.storage.disk import atomic_write

from .ledger import Ledger, Verdict
from .lines import CONFLICT_END, CONFLICT_START, GENUINE, SPURIOUS, VERDICTS, parse_line
from .verdict_log import VERDICTS_FILE

if TYPE_CHECKING:
    from despur.core.files.table import FileTable

_OPTIONAL_COLUMNS = ("suggested", "remedy")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# JSON's {"labels": {"good": ...}} is read as the column labels.good.
_LABEL_PREFIX = "labels."
# A header is looked for in so many lines at the top of a file.
_HEADER_LINES = 10
# The start of a JSON object, or a term that is followed by a verdict.
_MORE_THAN_A_TERM = re.compile(r'\s*\{\s*"|[^,;\t]+[,;\t] ?(spurious|genuine|unsure)\b')


def write_verdicts(path: Path, verdicts: Sequence[Verdict]) -> None:
    """Write verdicts as CSV, TSV or JSON if the file's suffix says so, and else as JSON Lines."""
    suffix = path.suffix.lower()
    if suffix in _DELIMITERS and any(verdict.by_label for verdict in verdicts):
        raise InputError("A table has no place for verdicts that hold for some labels. Name a .jsonl file.")
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        if suffix in _DELIMITERS:
            csv.writer(file, delimiter=_DELIMITERS[suffix]).writerows(_table_rows(verdicts))
        elif suffix == ".json":
            document = {"verdicts": [verdict.to_json() for verdict in verdicts]}
            file.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")
        else:
            file.writelines(json.dumps(verdict.to_json(), ensure_ascii=False) + "\n" for verdict in verdicts)


def _table_rows(verdicts: Sequence[Verdict]) -> list[list[str]]:
    """Return a header and one row a verdict. An optional column appears only if some verdict fills it."""
    header = ["term", "verdict", "note"]
    for column in _OPTIONAL_COLUMNS:
        if any(getattr(verdict, column) for verdict in verdicts):
            header.append(column)
    rows = [header]
    for verdict in verdicts:
        rows.append([spreadsheet_text(str(getattr(verdict, column) or "")) for column in header])
    return rows


def read_verdicts(path: Path) -> list[Verdict]:
    """Return the verdicts in a file of any of these forms, in a workspace, or in a workspace's log.

    If the file has terms alone, all are spurious. If it has verdicts, a term without one is left out.
    """
    from despur.core.files.forms import read_table
    from despur.core.files.input_file import InputFile
    from despur.core.files.json_rows import is_json
    from despur.core.files.workbook import is_workbook

    file = InputFile(path / VERDICTS_FILE if path.is_dir() else path)
    lines = file.plain_lines() if file.head and not is_workbook(file) else []
    is_empty_log = file.name == VERDICTS_FILE and not lines
    if is_empty_log or any(parse_line(line.encode()) for line in lines):
        return _verdicts_in_log(lines, file.name)

    _refuse_conflict_markers(lines, file.name)
    delimiter = _DELIMITERS.get(path.suffix.lower())
    if not (is_workbook(file) or _looks_like_table(file.opening, delimiter) or is_json(file)):
        return _verdicts_in_list(lines, file.name)

    table = read_table(file.path, ReadOptions(header=True))
    unescape = str if is_json(file) else from_spreadsheet_text
    return _verdicts_in_table(table, file.name, unescape)


def with_members(speller: Speller, term: str, context: Context) -> str:
    """Return the term with each set in it spelled out by its members, so that a file of verdicts stands alone."""
    return re.sub(r"<set:[^<>=]*>", lambda match: bind(speller, match[0], context), term)


def _refuse_conflict_markers(lines: Sequence[str], file_name: str) -> None:
    for number, line in enumerate(lines, 1):
        if line.startswith((CONFLICT_START, CONFLICT_END)):
            raise InputError(f"Line {number:,} of {file_name} is a git conflict marker. Resolve the conflict first.")


def _looks_like_table(opening: str, delimiter: str | None) -> bool:
    """Return whether a file opens with a header that names term and verdict, or with lines that have the delimiter."""
    lines = opening.splitlines()
    if any("term" in line.lower() and "verdict" in line.lower() for line in lines[:_HEADER_LINES]):
        return True
    return delimiter is not None and bool(lines) and all(delimiter in line for line in lines[:2])


def _verdicts_in_log(lines: Sequence[str], file_name: str) -> list[Verdict]:
    """Return the verdicts that the lines of a log add up to, with their sets spelled out.

    A line that cannot be read is an error, since it could hide a spurious term from a gate. Only a torn last line is
    passed over: its writer was never told that it had been saved.
    """
    ledger = Ledger()
    for number, line in enumerate(lines, 1):
        was_read = ledger.take(line.encode())
        is_torn = number == len(lines) and line.startswith("{") and not line.endswith("}")
        if not was_read and not is_torn:
            raise InputError(f"Line {number:,} of {file_name} is not a verdict. Mend or remove it.")
    verdicts = ledger.verdicts().values()
    genuine = {verdict.term for verdict in verdicts if verdict.verdict == GENUINE}
    context = Context(None, ledger.sets(), genuine)
    speller = Speller(Tokenizer())
    return [replace(verdict, term=with_members(speller, verdict.term, context)) for verdict in verdicts]


def _verdicts_in_list(lines: Sequence[str], file_name: str) -> list[Verdict]:
    """Return each line as a spurious term, or raise if one seems to be a row of a table."""
    for number, line in enumerate(lines, 1):
        if _MORE_THAN_A_TERM.match(line):
            raise InputError(
                f"Line {number:,} of {file_name} is more than a term. Give one term a line, or a table whose first "
                "line names the columns term and verdict."
            )
    return [Verdict(line.strip(), SPURIOUS) for line in lines if line.strip()]


def _verdicts_in_table(table: "FileTable", file_name: str, unescape: Callable[[str], str]) -> list[Verdict]:
    """Return the verdict of each row that has a term and a verdict. `unescape` is applied to terms and notes."""
    if not len(table):
        return []
    term_column = table.find("term") or (table.columns[0] if len(table.columns) == 1 else None)
    if term_column is None:
        raise InputError(
            f"{file_name} has no column 'term', only {listed(table.columns)}. It needs term, verdict and note."
        )

    def cells(column: str | None, default: str = "") -> list[str]:
        """Return the cells of a column, or the default for every row if the table lacks it."""
        return table.strings(column).to_pylist() if column else [default] * len(table)

    rows = zip(
        cells(term_column),
        cells(table.find("verdict"), SPURIOUS),
        cells(table.find("note")),
        cells(table.find("suggested")),
        cells(table.find("remedy")),
        strict=True,
    )
    label_columns = [column for column in table.columns if column.startswith(_LABEL_PREFIX)]
    cells_by_label = {column.removeprefix(_LABEL_PREFIX): cells(column) for column in label_columns}

    verdicts = []
    for row, (term, verdict, note, suggested, remedy) in enumerate(rows):
        if not (term.strip() and verdict.strip()):
            continue
        overall = _parse_verdict(verdict, term, file_name)
        by_label = tuple(
            (label, _parse_verdict(label_cells[row], term, file_name))
            for label, label_cells in cells_by_label.items()
            if label_cells[row]
        )
        verdicts.append(
            Verdict(
                term=unescape(term.strip()),
                verdict=overall,
                note=unescape(note) or None,
                suggested=suggested.lower() == "true",
                remedy=remedy.strip() or None,
                by_label=by_label,
            )
        )
    return verdicts


def _parse_verdict(cell: str, term: str, file_name: str) -> str:
    verdict = cell.strip().lower()
    if verdict not in VERDICTS:
        raise InputError(f"In {file_name}, '{term}' has the verdict '{cell}'. Use one of: {listed(VERDICTS)}.")
    return verdict
