"""Texts as people type or paste them: bullets, numbers or quotes under a title, or blocks of `Name: value`."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from statistics import median

from ..display import listed, shortened
from .files import InputFile
from .leaves import decoded
from .names import is_column_name
from .table import Table, from_records

_BULLET = re.compile(r"\s*(?:[-*•–—·>]|\(?\d+[.):]|\[\d+\]|#\d+:?)\s+(?:\[[ xX]\]\s+)?(.*)", re.DOTALL)
_QUOTED = re.compile(r"\s*[\"'“‘„«`](.*)[\"'”’“»`]\s*[,;]?\s*", re.DOTALL)
_FENCE = re.compile(r"\s*(```\w*|[-=]{3,}|(\w+ = )?[\[\]])\s*")
_HEADING = re.compile(rf"\s*(#+ .*|[-=]{{3,}} .*|.*:)\s*|{_FENCE.pattern}")
_FIELD = re.compile(r"\s*(?:[-*•]\s+|\d+[.)]\s+)?(\w[\w ]{0,30}?)\s*:\s*(.*)")
TABLE_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?\s*)?\s*")
_LABEL_MARKS = ("->", "=>", "→", " - ", " – ", " — ", ":", "|", ";", ",")
_MOST = 2 / 3
Rows = tuple[list[str], list[list[str]]]
"""The names of the columns, and the records."""


def read_typed(file: InputFile, is_label: Callable[[str], bool]) -> Table:
    """Read blocks of named values, a Markdown table, lines with a label at one end, or else a list of texts."""
    for parse in (_blocks, _markdown_table, lambda lines: _labelled_lines(lines, is_label)):
        if parse([line.rstrip("\r\n") for line in file.sample]) and (rows := parse(file.plain_lines())):
            names, records = rows
            return Table(file.name, f"a typed table, {file.encoding}", from_records(records, names))
    texts = file.plain_lines()
    with suppress(csv.Error):
        records = list(csv.reader(file.lines(), strict=True))
        is_all_quoted = all(line.startswith('"') for line in texts[1:2] + texts[-1:])
        if (is_all_quoted or ".csv" in file.name.lower()) and not any("".join(cells[1:]).strip() for cells in records):
            texts = ["".join(cells[:1]) for cells in records]
    if file.opening.startswith("[") and (parsed := decoded(file.read().strip())):
        texts = list(map(str, parsed[0]))
    arrow = from_records(([text] for text in texts), ["text"])
    return Table(file.name, f"one row a line, {file.encoding}", arrow, has_header=False)


def tidy_list(table: Table) -> None:
    """Take the title, the headings and the decoration off a lone column without a header, and show the result."""
    lines = table.strings(table.columns[0]).to_pylist()
    is_sheet = ".csv" in table.name.lower() or table.form.startswith("workbook")
    start = _title_length(lines, is_sheet)
    headings = lines[:start]
    plain = _undecorated([line for line in lines[start:] if not _FENCE.fullmatch(line)], headings)
    table.arrow = from_records(([text] for text in plain), table.columns)
    if passed := [f"'{shortened(line.strip(), 30)}'" for line in headings if line.strip()]:
        table.notes.append(f"Passed over {listed(passed, 3)}.")
    shown = [f'"{shortened(" ".join(text.split()), 40)}"' for text in plain[:20] if text.strip()]
    table.notes.append(f"The first texts are {', '.join(shown[:3])}.")


def _title_length(lines: list[str], is_sheet: bool) -> int:
    """Count the lines on top that name the list. A short text of the list itself is no title."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if len(filled) < 2:
        return 0
    first, second = filled[:2]
    title, words = lines[first].strip(), [len(lines[at].split()) for at in filled]
    is_header = is_sheet and words[0] <= 3 and words[0] + 2 <= median(words) and title[-1] not in ".!?"
    stands_apart = second > first + 1 and 2 < len(filled) - 1 == filled[-1] - second + 1
    if is_header or stands_apart or _HEADING.fullmatch(title) or (words[0] <= 2 and is_column_name(title)):
        return second + (_title_length(lines[second:], False) if _HEADING.fullmatch(lines[second]) else 0)
    return 0


def _undecorated(lines: list[str], headings: list[str]) -> list[str]:
    """Remove what most lines have around them. Of the other lines, headings are moved out, and indented ones run on."""
    for decoration in (_BULLET, _QUOTED):
        starts = [line for line in lines if line.strip() and not _HEADING.fullmatch(line)]
        marked = sum(bool(decoration.fullmatch(line)) for line in starts)
        unmarked = sum(not decoration.fullmatch(line) and not line[0].isspace() for line in starts)
        if marked <= _MOST * (marked + unmarked):
            continue
        texts: list[str] = []
        for line in lines:
            if match := decoration.fullmatch(line):
                texts.append(match[1])
            elif _HEADING.fullmatch(line) or not any(texts):
                headings.append(line)
            elif line.strip() and line[0].isspace():
                texts[-1] += f" {line.strip()}"
            else:
                texts.append(line)
        lines = texts
    return lines


def _blocks(lines: list[str]) -> Rows | None:
    """A block starts wherever its first name comes again. A line without a name continues the value above."""
    fields = [_FIELD.fullmatch(line) for line in lines]
    counts = Counter(field[1] for field in fields if field)
    most = max(counts.values(), default=0)
    names = [name for name, count in counts.items() if 2 * count > most]
    if not any(map(is_column_name, names)) or 3 * most * len(names) < sum(map(bool, lines)):
        return None
    blocks: list[dict[str, str]] = []
    for line, field in zip(lines, fields, strict=True):
        if field and field[1] in names:
            if not blocks or field[1] in blocks[-1]:
                blocks.append({})
            blocks[-1][field[1]] = field[2]
        elif blocks and not _HEADING.fullmatch(line):
            blocks[-1][next(reversed(blocks[-1]))] += f"\n{line}"
    return _unquoted(names, [[block.get(name, "").strip() for name in names] for block in blocks])


def _markdown_table(lines: list[str]) -> Rows | None:
    lines = [line.strip() for line in lines if "|" in line]
    if len(lines) < 3 or not TABLE_RULE.fullmatch(lines[1]):
        return None
    cells = (re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|")) for line in lines)
    names, _, *records = ([cell.strip().replace("\\|", "|") for cell in record] for record in cells)
    return _unquoted(names, records) if all(len(record) == len(names) for record in records) else None


def _labelled_lines(lines: list[str], is_label: Callable[[str], bool]) -> Rows | None:
    """As in `some text -> label`, or `label: some text`. A line without a label is all text."""
    lines = _undecorated([line for line in lines if line.strip() and not _HEADING.fullmatch(line)], [])
    for mark in _LABEL_MARKS:
        for splits in ([line.rpartition(mark) for line in lines], [line.partition(mark)[::-1] for line in lines]):
            records = [
                [text.strip(), label] if text.strip() and is_label(label) else [line, ""]
                for line, (text, _, label) in zip(lines, splits, strict=True)
            ]
            if sum(bool(label) for _, label in records) > _MOST * len(records):
                return _unquoted(["text", "label"], records)
    return None


def _unquoted(names: list[str], records: list[list[str]]) -> Rows:
    """Remove the quotes from each column that has them around every value."""
    is_quoted = [all(map(_QUOTED.fullmatch, cells)) for cells in zip(*records, strict=True)]
    return names, [
        [_QUOTED.sub(r"\1", cell) if quoted else cell for cell, quoted in zip(record, is_quoted, strict=True)]
        for record in records
    ]
