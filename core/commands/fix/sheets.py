"""The CSV of a review: written for a spreadsheet, and read back by its row numbers, however it was saved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key, tidy_label
from despur.core.files.options import ReadOptions
from despur.core.repair.fix.review import AskedRow, Log, row_key
from despur.core.workspace.storage.disk import atomic_write

# The columns of a sheet.
ROW = "row"
TEXT = "text"
LABEL = "label"

# What people type for a row that they cannot decide.
_UNDECIDED = re.compile(r"\W*|skip(ped)?|unsure|unclear|n/a")
# Excel cuts a longer cell off, and carries the rest over to a row of its own.
_LONGEST_CELL = 32_000
# A text that comes back is matched to its row of the log by its first so many letters.
_COMPARED_LETTERS = 30


@dataclass(frozen=True)
class ReviewedSheet:
    """The labels of a sheet that came back, as they were typed."""

    labels: dict[str, str]
    """The labels by their rows' keys."""
    blank: int
    """The number of rows that have none, or that are marked as undecided."""


class _SheetLine(NamedTuple):
    """The cells of one line of a sheet."""

    number: str
    text: str
    label: str


def write_sheet(folder: Path, rows: Sequence[AskedRow]) -> Path:
    """Write review.csv, or review-2.csv and so on. A file that someone may have typed in is never replaced."""
    import pyarrow as pa

    from despur.core.files.forms import writer_for

    texts = [shortened(" | ".join(row.texts), _LONGEST_CELL) for row in rows]
    table = pa.table({ROW: [row.number for row in rows], TEXT: texts, LABEL: [""] * len(rows)})
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / ".review.csv"
    with atomic_write(draft) as temporary:
        writer_for(draft, spreadsheet=True)(table, temporary)
    try:
        paths = (folder / (f"review-{number}.csv" if number > 1 else "review.csv") for number in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == draft.read_bytes())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def read_sheet(path: Path, log: Log, reading: ReadOptions, known_labels: Sequence[str]) -> ReviewedSheet:
    """Read the labels of a sheet. Its order, separator, encoding and letter case do not matter."""
    from despur.core.corpus.label_pairs import renamed_labels

    lines, label_column = _read_lines(path, reading)
    by_number = {str(number): record for number, record in zip(log.numbers, log.records, strict=True)}
    _require_rows_of(log, by_number, path, lines)

    typed_labels = list({line.label for line in lines})
    renamed = dict(zip(typed_labels, renamed_labels(typed_labels, known_labels, reading.label_map), strict=True))
    known_keys = set(map(label_key, known_labels))
    labels: dict[str, str] = {}
    blank = 0
    for line in lines:
        if not line.number:
            continue
        label = renamed[line.label]
        if label_key(label) not in known_keys and _UNDECIDED.fullmatch(label_key(label)):
            blank += 1
            continue
        first_label = labels.setdefault(row_key(by_number[line.number]), label)
        if label_key(first_label) != label_key(label):
            raise InputError(f"Row {line.number} stands twice in {path.name}, with different labels. Keep one of them.")
    if not labels:
        raise InputError(f"No row of {path.name} has a label yet. Fill in its column '{label_column}', and save it.")
    return ReviewedSheet(labels, blank)


def _read_lines(path: Path, reading: ReadOptions) -> tuple[list[_SheetLine], str]:
    """Return the lines of a sheet, and the name of its column of labels. Its column of texts may be gone."""
    from despur.core.files.forms import read_table

    table = read_table(path, replace(reading, header=True, text=(), label=None))
    wanted_label_column = reading.label or LABEL
    row_column = table.find(ROW)
    text_column = table.find(TEXT)
    label_column = table.find(wanted_label_column)
    if row_column is None or label_column is None:
        missing = ROW if row_column is None else wanted_label_column
        raise InputError(
            f"{path.name} has no column '{missing}', only {listed(table.columns)}. "
            "Give the file that the last fix wrote, or other labelled rows with ",
            Option("production"),
            ".",
        )
    numbers = [tidy_label(cell) for cell in table.strings(row_column).to_pylist()]
    labels = [cell.strip() for cell in table.strings(label_column).to_pylist()]
    texts = table.strings(text_column).to_pylist() if text_column else [""] * len(numbers)
    return [_SheetLine(*cells) for cells in zip(numbers, texts, labels, strict=True)], label_column


def _require_rows_of(
    log: Log, by_number: Mapping[str, tuple[str, ...]], path: Path, lines: Sequence[_SheetLine]
) -> None:
    """Refuse a sheet of another log, and one whose numbers were sorted apart from its texts."""
    filled = [line for line in lines if line.number or line.label]
    if strays := [line.number or "(empty)" for line in filled if line.number not in by_number]:
        raise InputError(
            f"{path.name} has the row {listed(strays, 3)}, which is no unlabelled row of {log.name}. "
            "Give the file that the last fix wrote, with its column of rows as it was."
        )
    same = different = 0
    for line in filled:
        in_sheet = _letters(line.text)
        in_log = _letters(" ".join(by_number[line.number]))
        if not (in_sheet and in_log):
            continue
        if in_sheet == in_log:
            same += 1
        else:
            different += 1
    # A spreadsheet rewrites a few texts, such as those that look like dates.
    if different > same:
        raise InputError(
            f"{counted(different, 'text')} of {path.name} are not those that {log.name} has in those rows. "
            "The file is of another log, or its columns were sorted apart."
        )


def _letters(text: str) -> str:
    """Return the start of a text as any encoding keeps it."""
    return re.sub("[^a-z]", "", text.lower())[:_COMPARED_LETTERS]
