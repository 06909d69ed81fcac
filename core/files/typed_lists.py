"""Texts as people type or paste them: bullets, numbers or quotes under a title."""

import csv
import re
from contextlib import suppress
from statistics import median

from despur.core.display import listed, shortened

from .input_file import InputFile
from .names import is_column_name
from .table import FileTable, from_records

_BULLET = re.compile(r"\s*(?:[-*•–—·>]|\(?\d+[.):]|\[\d+\]|#\d+:?)\s+(?:\[[ xX]\]\s+)?(.*)", re.DOTALL)
QUOTED = re.compile(r"\s*[\"'“‘„«`](.*)[\"'”’“»`]\s*[,;]?\s*", re.DOTALL)
_FENCE = re.compile(r"\s*(```\w*|[-=]{3,}|(\w+ = )?[\[\]])\s*")
HEADING = re.compile(rf"\s*(#+ .*|[-=]{{3,}} .*|.*:)\s*|{_FENCE.pattern}")
MOST = 2 / 3
"""The share of its lines from which a list counts as being written in some way."""


def read_typed_list(file: InputFile) -> FileTable:
    """Read one text a line, or one a record where the file is a column of CSV."""
    texts = file.plain_lines()
    with suppress(csv.Error):
        records = list(csv.reader(file.lines(), strict=True))
        is_all_quoted = all(line.startswith('"') for line in texts[1:2] + texts[-1:])
        if (is_all_quoted or ".csv" in file.name.lower()) and not any("".join(cells[1:]).strip() for cells in records):
            texts = ["".join(cells[:1]) for cells in records]
    arrow = from_records(([text] for text in texts), ["text"])
    return FileTable(file.name, f"one row a line, {file.encoding}", arrow, has_header=False)


def tidy_list(table: FileTable, keeps_lines: bool) -> None:
    """Take the title, the headings and the decoration off a lone column without a header, and show the result.

    Predictions must stay in step with their lines. Where it `keeps_lines`, only the name of a column is taken off.
    """
    lines = table.strings(table.columns[0]).to_pylist()
    if keeps_lines:
        table.arrow = table.arrow.slice(1 if lines and _is_name(lines[0]) else 0)
        return
    is_sheet = ".csv" in table.name.lower() or table.form.startswith("workbook")
    start = _title_length(lines, is_sheet)
    headings = lines[:start]
    plain = undecorated([line for line in lines[start:] if not _FENCE.fullmatch(line)], headings)
    table.arrow = from_records(([text] for text in plain), table.columns)
    if passed := [f"'{shortened(line.strip(), 30)}'" for line in headings if line.strip()]:
        table.notes.append(f"Took {listed(passed, 3)} for {'a heading' if len(passed) == 1 else 'headings'}.")
    shown = [f'"{shortened(" ".join(text.split()), 40)}"' for text in plain[:20] if text.strip()]
    table.notes.append(f"The first texts are {', '.join(shown[:3])}.")


def _is_name(line: str) -> bool:
    return len(line.split()) <= 2 and is_column_name(line)


def _title_length(lines: list[str], is_sheet: bool) -> int:
    """Count the lines on top that name the list. A short text of the list itself is no title."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if len(filled) < 2:
        return 0
    first, second = filled[:2]
    title, words = lines[first].strip(), [len(lines[at].split()) for at in filled]
    is_header = is_sheet and words[0] <= 3 and words[0] + 2 <= median(words) and title[-1] not in ".!?"
    stands_apart = second > first + 1 and 2 < len(filled) - 1 == filled[-1] - second + 1
    if HEADING.fullmatch(title) or title.startswith("sep="):
        return second + _title_length(lines[second:], is_sheet)
    if is_header or stands_apart or _is_name(title):
        return second + _title_length(lines[second:], is_sheet and (stands_apart or ":" in title))
    return 0


def undecorated(lines: list[str], headings: list[str]) -> list[str]:
    """Remove what most lines have around them. Of the other lines, headings are moved out, and indented ones run on."""
    for decoration in (_BULLET, QUOTED):
        starts = [line for line in lines if line.strip() and not HEADING.fullmatch(line)]
        marked = sum(bool(decoration.fullmatch(line)) for line in starts)
        unmarked = sum(not decoration.fullmatch(line) and not line[0].isspace() for line in starts)
        if marked <= MOST * (marked + unmarked):
            continue
        texts: list[str] = []
        for line in lines:
            if match := decoration.fullmatch(line):
                texts.append(match[1])
            elif HEADING.fullmatch(line) or not any(texts):
                headings.append(line)
            elif line.strip() and line[0].isspace():
                texts[-1] += f" {line.strip()}"
            else:
                texts.append(line)
        lines = texts
    return lines
