"""Texts as people type or paste them: with bullets, numbers or quotes, under a title."""

import csv
import re
from contextlib import suppress
from statistics import median

from despur.core.display import listed, shortened

from .input_file import InputFile
from .names import MOST_WORDS_IN_NAME, is_column_name
from .table import FileFormat, FileTable, from_records

# In each of these two decorations, the one group is the text inside it.
_BULLETED = re.compile(r"\s*(?:[-*•–—·>]|\(?\d+[.):]|\[\d+\]|#\d+:?)\s+(?:\[[ xX]\]\s+)?(.*)", re.DOTALL)
QUOTED = re.compile(r"\s*[\"'“‘„«`](.*)[\"'”’“»`]\s*[,;]?\s*", re.DOTALL)
# A line that only opens or closes a list: a Markdown fence, a rule, or a bracket of Python's.
_FENCE = re.compile(r"\s*(```\w*|[-=]{3,}|(\w+ = )?[\[\]])\s*")
HEADING = re.compile(rf"\s*(#+ .*|[-=]{{3,}} .*|.*:)\s*|{_FENCE.pattern}")
USUAL_SHARE = 2 / 3
"""A list counts as being written in some way if more than this share of its lines are."""
# The header of a sheet's one column has at least this many words fewer than a usual text.
_HEADER_SHORTER_BY = 2


def read_pasted_list(file: InputFile) -> FileTable:
    """Read one text a line, or one a record where the file is a column of CSV."""
    texts = file.plain_lines()
    with suppress(csv.Error):
        records = list(csv.reader(file.lines(), strict=True))
        # The first line may be a header, so the second and the last are looked at.
        seems_quoted = all(line.startswith('"') for line in texts[1:2] + texts[-1:])
        has_one_column = not any("".join(cells[1:]).strip() for cells in records)
        if has_one_column and (seems_quoted or ".csv" in file.name.lower()):
            texts = [cells[0] if cells else "" for cells in records]
    arrow = from_records(([text] for text in texts), ["text"])
    return FileTable(file.name, f"one row a line, {file.encoding}", arrow, FileFormat.LINES, has_header=False)


def tidy_list(table: FileTable, keeps_lines: bool) -> None:
    """Take the title, the headings and the decoration off a lone column without a header, and note the result.

    Predictions must stay in step with their lines. Where it `keeps_lines`, only the name of a column is taken off.
    """
    lines = table.strings(table.columns[0]).to_pylist()
    if keeps_lines:
        if lines and _is_name(lines[0]):
            table.arrow = table.arrow.slice(1)
        return
    is_sheet = ".csv" in table.name.lower() or table.format is FileFormat.WORKBOOK
    title_length = _title_length(lines, is_sheet)
    texts, inner_headings = undecorate([line for line in lines[title_length:] if not _FENCE.fullmatch(line)])
    table.arrow = from_records(([text] for text in texts), table.columns)

    headings = [f"'{shortened(line.strip(), 30)}'" for line in lines[:title_length] + inner_headings if line.strip()]
    if headings:
        table.notes.append(f"Took {listed(headings, 3)} for {'a heading' if len(headings) == 1 else 'headings'}.")
    examples = [f'"{shortened(" ".join(text.split()), 40)}"' for text in texts[:20] if text.strip()]
    table.notes.append(f"The first texts are {', '.join(examples[:3])}.")


def undecorate(lines: list[str]) -> tuple[list[str], list[str]]:
    """Remove the bullets and the quotes that most lines have. Return the texts, and the headings that were among them.

    In a decorated list, an indented line without the decoration continues the text before it.
    """
    headings = []
    for decoration in (_BULLETED, QUOTED):
        if not _most_lines_have(decoration, lines):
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
    return lines, headings


def _most_lines_have(decoration: re.Pattern[str], lines: list[str]) -> bool:
    """Return whether most lines have the decoration. Headings and indented lines do not count against it."""
    lines = [line for line in lines if line.strip() and not HEADING.fullmatch(line)]
    decorated = sum(bool(decoration.fullmatch(line)) for line in lines)
    bare = sum(not decoration.fullmatch(line) and not line[0].isspace() for line in lines)
    return decorated > USUAL_SHARE * (decorated + bare)


def _is_name(line: str) -> bool:
    return len(line.split()) <= 2 and is_column_name(line)


def _title_length(lines: list[str], may_have_header: bool) -> int:
    """Count the lines on top that name the list. A short text of the list itself is no title.

    If it `may_have_header`, as a spreadsheet's column may, a line that is much shorter than the rest counts too.
    """
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if len(filled) < 2:
        return 0
    first, second = filled[:2]
    title = lines[first].strip()
    if HEADING.fullmatch(title) or title.startswith("sep="):
        return second + _title_length(lines[second:], may_have_header)

    word_counts = [len(lines[index].split()) for index in filled]
    is_short = word_counts[0] <= min(MOST_WORDS_IN_NAME, median(word_counts) - _HEADER_SHORTER_BY)
    is_header = may_have_header and is_short and title[-1] not in ".!?"
    # A blank line sets it off from several lines that have none between them.
    rest_count = len(filled) - 1
    rest_is_unbroken = filled[-1] - second + 1 == rest_count
    stands_apart = second > first + 1 and rest_count > 2 and rest_is_unbroken
    if is_header or stands_apart or _is_name(title):
        header_may_follow = may_have_header and (stands_apart or ":" in title)
        return second + _title_length(lines[second:], header_may_follow)
    return 0
