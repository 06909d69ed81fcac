"""Verdicts as files to hand on: JSON Lines, JSON, CSV, TSV, or a plain list of terms."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import from_spreadsheet_text, listed, spreadsheet_text
from despur.core.errors import InputError
from despur.core.files.options import ReadOptions
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.workspace.storage.disk import atomic_write

from .ledger import Ledger, Verdict
from .lines import CONFLICT_MARKERS, GENUINE, SPURIOUS, VERDICTS, parse_line
from .verdict_log import VERDICTS_FILE

_FURTHER = ("suggested", "remedy")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def write_verdicts(path: Path, verdicts: Sequence[Verdict]) -> None:
    if path.suffix.lower() in _DELIMITERS and any(verdict.by_label for verdict in verdicts):
        raise InputError("A table has no place for verdicts that hold for some labels. Name a .jsonl file.")
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        if delimiter := _DELIMITERS.get(path.suffix.lower()):
            names = [
                "term",
                "verdict",
                "note",
                *(name for name in _FURTHER if any(getattr(verdict, name) for verdict in verdicts)),
            ]
            rows = ([spreadsheet_text(str(getattr(verdict, name) or "")) for name in names] for verdict in verdicts)
            csv.writer(file, delimiter=delimiter).writerows([names, *rows])
        elif path.suffix.lower() == ".json":
            file.write(
                json.dumps({"verdicts": [verdict.to_json() for verdict in verdicts]}, ensure_ascii=False, indent=2)
                + "\n"
            )
        else:
            file.writelines(json.dumps(verdict.to_json(), ensure_ascii=False) + "\n" for verdict in verdicts)


def read_verdicts(path: Path) -> list[Verdict]:
    """Also takes a workspace, or its log. A term without a verdict is spurious, unless others have one."""
    from despur.core.files.forms import read_table
    from despur.core.files.input_file import InputFile
    from despur.core.files.json_rows import is_json
    from despur.core.files.workbook import is_workbook

    file = InputFile(path / VERDICTS_FILE if path.is_dir() else path)
    lines = file.plain_lines() if file.head and not is_workbook(file) else []
    if (file.name == VERDICTS_FILE and not lines) or any(parse_line(line.encode()) for line in lines):
        return _of_log(lines, file.name)
    if marked := [number for number, line in enumerate(lines, 1) if line.startswith(CONFLICT_MARKERS[::3])]:
        raise InputError(f"Line {marked[0]:,} of {file.name} is a git conflict marker. Resolve the conflict first.")
    has_header = is_workbook(file) or any(_names_columns(line) for line in file.opening.splitlines()[:10])
    delimiter = _DELIMITERS.get(path.suffix.lower())
    has_columns = delimiter and all(delimiter in line for line in file.opening.splitlines()[:2])
    if not (has_header or (has_columns and file.opening) or is_json(file)):
        return _of_list(lines, file.name)
    table = read_table(file.path, ReadOptions(header=True))
    if not len(table):
        return []
    if (term := table.find("term") or (table.columns[0] if len(table.columns) == 1 else None)) is None:
        raise InputError(
            f"{file.name} has no column 'term', only {listed(table.columns)}. It needs term, verdict and note."
        )
    cells = [
        table.strings(name).to_pylist() if name else [default] * len(table)
        for name, default in (
            (term, ""),
            (table.find("verdict"), SPURIOUS),
            *((table.find(own), "") for own in ("note", *_FURTHER)),
        )
    ]
    plain = str if is_json(file) else from_spreadsheet_text
    by_label = {
        name.removeprefix("labels."): table.strings(name).to_pylist()
        for name in table.columns
        if name.startswith("labels.")
    }
    return [
        Verdict(
            plain(term.strip()),
            _checked(verdict, term, file.name),
            plain(note) or None,
            (),
            suggested.lower() == "true",
            remedy.strip() or None,
            tuple((label, _checked(own[row], term, file.name)) for label, own in by_label.items() if own[row]),
        )
        for row, (term, verdict, note, suggested, remedy) in enumerate(zip(*cells, strict=True))
        if term.strip() and verdict.strip()
    ]


def _of_log(lines: Sequence[str], name: str) -> list[Verdict]:
    """A line that is passed over could hide a spurious term from a gate. Only a torn last one was never confirmed."""
    ledger = Ledger()
    for number, line in enumerate(lines, 1):
        if not ledger.take(line.encode()) and not (
            number == len(lines) and line.startswith("{") and not line.endswith("}")
        ):
            raise InputError(f"Line {number:,} of {name} is not a verdict. Mend or remove it.")
    found, speller = ledger.verdicts(), Speller(Tokenizer())
    context = Context(None, ledger.sets(), {term for term, own in found.items() if own.verdict == GENUINE})
    return [replace(own, term=with_members(speller, own.term, context)) for own in found.values()]


def with_members(speller: Speller, term: str, context: Context) -> str:
    """A set in a file of verdicts is spelled with its members, so that the file stands alone."""
    return re.sub(r"<set:[^<>=]*>", lambda own: bind(speller, own[0], context), term)


def _of_list(lines: Sequence[str], name: str) -> list[Verdict]:
    for number, line in enumerate(lines, 1):
        if re.match(r'\s*\{\s*"|[^,;\t]+[,;\t] ?(spurious|genuine|unsure)\b', line):
            raise InputError(
                f"Line {number:,} of {name} is more than a term. Give one term a line, or a table whose first line "
                "names the columns term and verdict."
            )
    return [Verdict(line.strip(), SPURIOUS) for line in lines if line.strip()]


def _names_columns(line: str) -> bool:
    return "term" in line.lower() and "verdict" in line.lower()


def _checked(verdict: str, term: str, name: str) -> str:
    if verdict.strip().lower() not in VERDICTS:
        raise InputError(f"In {name}, '{term}' has the verdict '{verdict}'. Use one of: {listed(VERDICTS)}.")
    return verdict.strip().lower()
