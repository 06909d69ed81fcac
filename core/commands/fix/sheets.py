"""The CSV of a review: written for a spreadsheet, and read back by its row numbers, however it was saved."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key, tidy_label
from despur.core.files.options import ReadOptions
from despur.core.repair.fix.review import AskedRow, Log, row_key
from despur.core.workspace.storage.disk import atomic_write

ROW, TEXT, LABEL = "row", "text", "label"
# What people type for a row that they cannot decide.
_UNDECIDED = re.compile(r"\W*|skip(ped)?|unsure|unclear|n/a")
# Excel cuts a longer cell off, and carries the rest over to a row of its own.
_LONGEST_CELL = 32_000
_COMPARED_LETTERS = 30


@dataclass(frozen=True)
class ReviewedSheet:
    """The labels of a sheet that came back, as they were typed."""

    labels: dict[str, str]
    """By their rows' keys."""
    blank: int


def write_sheet(folder: Path, rows: Sequence[AskedRow]) -> Path:
    """Write review.csv, or review-2.csv and so on. A file that someone may have typed in is never replaced."""
    import pyarrow as pa

    from despur.core.files.forms import writer_for

    texts = [shortened(" | ".join(row.texts), _LONGEST_CELL) for row in rows]
    table = pa.table({ROW: [row.number for row in rows], TEXT: texts, LABEL: [""] * len(rows)})
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(draft := folder / ".review.csv") as temporary:
        writer_for(draft, spreadsheet=True)(table, temporary)
    try:
        paths = (folder / (f"review-{number}.csv" if number > 1 else "review.csv") for number in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == draft.read_bytes())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def read_sheet(path: Path, log: Log, reading: ReadOptions, known: Sequence[str]) -> ReviewedSheet:
    """Read the labels of a sheet. Its order, separator, encoding and letter case do not matter."""
    from despur.core.corpus.label_pairs import renamed_labels
    from despur.core.files.forms import read_table

    table = read_table(path, replace(reading, header=True, text=(), label=None))
    row_column, text_column = table.find(ROW), table.find(TEXT)
    label_column = table.find(reading.label or LABEL)
    if row_column is None or label_column is None:
        raise InputError(
            f"{path.name} has no column '{ROW if row_column is None else reading.label or LABEL}', only "
            f"{listed(table.columns)}. Give the file that the last fix wrote, or other labelled rows with ",
            Option("production"),
            ".",
        )
    numbers = [tidy_label(cell) for cell in table.strings(row_column).to_pylist()]
    typed = [cell.strip() for cell in table.strings(label_column).to_pylist()]
    texts = table.strings(text_column).to_pylist() if text_column else [""] * len(numbers)
    by_number = {str(number): record for number, record in zip(log.numbers, log.records, strict=True)}
    _require_rows_of(log, by_number, path, [it for it in zip(numbers, texts, typed, strict=True) if any(it)])

    names = dict(zip(set(typed), renamed_labels(list(set(typed)), known, reading.label_map), strict=True))
    known_keys = set(map(label_key, known))
    labels: dict[str, str] = {}
    blank = 0
    for number, label in ((number, names[cell]) for number, cell in zip(numbers, typed, strict=True) if number):
        if label_key(label) not in known_keys and _UNDECIDED.fullmatch(label_key(label)):
            blank += 1
        elif label_key(labels.setdefault(row_key(by_number[number]), label)) != label_key(label):
            raise InputError(f"Row {number} stands twice in {path.name}, with different labels. Keep one of them.")
    if not labels:
        raise InputError(f"No row of {path.name} has a label yet. Fill in its column '{label_column}', and save it.")
    return ReviewedSheet(labels, blank)


def _require_rows_of(
    log: Log, by_number: Mapping[str, tuple[str, ...]], path: Path, lines: Sequence[tuple[str, str, str]]
) -> None:
    """Refuse a sheet of another log, and one whose numbers were sorted apart from its texts."""
    if strays := [number or "(empty)" for number, _, label in lines if number not in by_number and (number or label)]:
        raise InputError(
            f"{path.name} has the row {listed(strays, 3)}, which is no unlabelled row of {log.name}. "
            "Give the file that the last fix wrote, with its column of rows as it was."
        )
    matches = Counter(
        _letters(text) == _letters(" ".join(by_number[number]))
        for number, text, _ in lines
        if number and _letters(text) and _letters(" ".join(by_number[number]))
    )
    # A spreadsheet rewrites a few texts, such as those that look like dates.
    if matches[False] > matches[True]:
        raise InputError(
            f"{counted(matches[False], 'text')} of {path.name} are not those that {log.name} has in those rows. "
            "The file is of another log, or its columns were sorted apart."
        )


def _letters(text: str) -> str:
    """Return the start of a text as any encoding keeps it."""
    return re.sub("[^a-z]", "", text.lower())[:_COMPARED_LETTERS]
