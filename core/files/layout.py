"""Finds where the table starts in a grid of cells, and whether its first row is a header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, Message, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .names import are_short, is_usual_name
from .options import ReadOptions

Cells = list[str]
"""The cells of one row."""

MOST_TITLE_ROWS = 20
"""The header is looked for among this many rows."""
# A cell with more words than this is a sentence, and a sign that its row is no header.
_MOST_WORDS_IN_HEADER = 5
# The share of rows that must bear it out, for a table to be read as listing its labels one to a cell.
_RAGGED_SHARE = 0.8


class BadLine(InputError):
    """A line that does not fit its table."""


@dataclass
class Layout:
    """Where a table lies in a file's records, and what its columns are like."""

    file_name: str
    width: int
    titles: list[Cells]
    """The records above the table."""
    header: Cells | None
    categories: dict[int, set[str]]
    """For each column that has only a few values, by its index: their label keys."""
    notes: list[Message] = field(default_factory=list)
    under_header: int = 0
    """How many further rows describe the columns."""
    labels_from: int | None = None
    """Where rows differ in length because each ends in its labels, one to a cell: the first of those columns."""

    @property
    def names(self) -> Cells:
        """The name of each column. It is empty where the header gives none."""
        return _fitted(self.header or [], self.width)

    def body(
        self, records: Iterable[tuple[int, Cells]], options: ReadOptions, refuses_short_rows: bool = False
    ) -> Iterator[Cells]:
        """Yield the rows of data among records with line numbers, each fitted to the table's width.

        When all have been yielded, `notes` says which lines were padded or left out.
        """
        width, header = self.width, self.header
        rows_above = len(self.titles) + self.under_header
        if header is not None:
            rows_above += 1
        padded: list[int] = []
        unreadable: list[int] = []
        repeated_headers: list[int] = []
        for number, record in records:
            # The test of the first cell spares most rows the count.
            is_empty = not (record and (record[0].strip() or count_filled(record)))
            if rows_above:
                if not is_empty:
                    rows_above -= 1
            elif is_empty or record == ["```"]:
                if options.keep_empty_rows and len(record) == width:
                    yield record
            elif record == header:
                repeated_headers.append(number)
            elif len(record) == width:
                yield record
            elif count_filled(record[width:]) or (refuses_short_rows and len(record) < width):
                if not options.skip_bad_lines:
                    raise self._wrong_width(number, record)
                unreadable.append(number)
            else:
                if len(record) < width and self.labels_from is None:
                    padded.append(number)
                yield _fitted(record, width)
        self._note_titles()
        self._note_lines("Filled up with empty cells", padded)
        self._note_lines("Left out as unreadable", unreadable)
        self._note_lines("Left out a repeated header", repeated_headers)

    def _wrong_width(self, number: int, record: Cells) -> BadLine:
        """Return the error for a line with too many cells, or too few."""
        return BadLine(
            f"Line {number:,} of {self.file_name} has {counted(len(record), 'cell')} "
            f"where the others have {self.width}. Quote a text that holds the delimiter, set ",
            Option("delimiter"),
            " or ",
            Option("quote"),
            ", or add ",
            Option("skip_bad_lines"),
            ".",
        )

    def _note_titles(self) -> None:
        if self.titles:
            first_title = shortened(" ".join(self.titles[0]).strip(), 40)
            self.notes.append(f"Passed over {counted(len(self.titles), 'line')} above the table, from '{first_title}'.")

    def _note_lines(self, what_happened: str, numbers: list[int]) -> None:
        if numbers:
            self.notes.append(f"{what_happened}: line {listed(numbers)}.")


def find_layout(file_name: str, sample: Iterable[Cells], has_header: bool | None) -> Layout:
    """Work out a table's layout from its first records. If `has_header` is None, that is worked out too."""
    records = [record for record in sample if count_filled(record)]
    if not records:
        raise InputError(f"{file_name} is empty. Give a file with a text and a label in each row.")
    # Qualtrics puts each question under the header, and then its id.
    if len(records) > 2 and has_header is not False and all(cell.startswith('{"ImportId"') for cell in records[2]):
        layout = find_layout(file_name, [records[0], *records[3:]], has_header=True)
        note = "Passed over the two rows under the header, which Qualtrics adds."
        return replace(layout, under_header=2, notes=[note])

    header_row = None if has_header is False else _header_row(records, is_certain=bool(has_header))
    if header_row is None:
        header = None
        titles = _titles_above_data(records)
        body = records[len(titles) :]
        width = usual_width(records)
    else:
        titles = records[:header_row]
        body = records[header_row + 1 :]
        header = _with_row_name_column(records[header_row], body)
        width = len(header)

    longest = max(map(len, body), default=0)
    labels_from = ragged_labels_start(body) if header is None or len(header) < longest else None
    if labels_from is not None:
        width = longest
    limits.check_columns(file_name, width)
    columns = _filled_columns(body, width)
    categories = {index: set(map(label_key, cells)) for index, cells in enumerate(columns) if _is_categorical(cells)}
    return Layout(file_name, width, titles, header, categories, labels_from=labels_from)


def count_filled(cells: Sequence[str]) -> int:
    """Count the cells that hold more than white space."""
    return sum(1 for cell in cells if cell.strip())


def usual_width(records: Sequence[Cells]) -> int:
    """Return the commonest number of cells in a record. In a tie, the smaller one."""
    counts = Counter(map(len, records))
    return max(counts, key=lambda width: (counts[width], -width))


def ragged_labels_start(records: Sequence[Cells]) -> int | None:
    """Return the column from which each row lists its labels, one to a cell, or None if the rows do not.

    Rows also differ in length where a text has unquoted delimiters, but the pieces of such a text seldom recur.
    """
    if len(set(map(count_filled, records))) < 2:
        return None
    distinct_counts = [len(set(cells)) for cells in _filled_columns(records, min(map(len, records)))]
    text_column = max(range(len(distinct_counts)), key=lambda column: (distinct_counts[column], column))
    start = text_column + 1

    tails = [[cell.strip() for cell in record[start:] if cell.strip()] for record in records]
    long_tails = [tail for tail in tails if len(tail) > 1]
    counts = Counter(cell for tail in tails for cell in tail)
    first_cells = {tail[0] for tail in tails if tail}
    last_cells = {tail[-1] for tail in tails if tail}
    # A spreadsheet fills the rows up. Then only a label that stands in several columns shows what they are.
    is_ragged = len(set(map(len, records))) > 1 or any(tail[-1] in first_cells for tail in long_tails)
    most_have_labels = sum(map(bool, tails)) > _RAGGED_SHARE * len(tails)
    recurring = sum(tail[0] in last_cells and counts[tail[0]] > 1 for tail in long_tails)
    most_recur = recurring > _RAGGED_SHARE * len(long_tails)
    if is_ragged and most_have_labels and most_recur and _is_categorical(list(counts.elements())):
        return start
    return None


def _titles_above_data(records: Sequence[Cells]) -> list[Cells]:
    """Return the titles of a table without a header.

    A lone first cell is a title only if it would otherwise be a label that no row has.
    """
    lone_cells = list(takewhile(_has_only_first_cell, records[:MOST_TITLE_ROWS]))
    [first_column] = _filled_columns(records[len(lone_cells) :], 1)
    if not _is_categorical(first_column):
        return []
    labels = set(map(label_key, first_column))
    return list(takewhile(lambda record: label_key(record[0]) not in labels, lone_cells))


def _has_only_first_cell(record: Cells) -> bool:
    return count_filled(record) == 1 and bool(record[0].strip())


def _with_row_name_column(header: Cells, body: Sequence[Cells]) -> Cells:
    """Return the header with an empty name in front, if it leaves out a first column of row names, as R's does."""
    is_one_short = body and usual_width(body) == len(header) + 1 and all(record[-1].strip() for record in body)
    return ["", *header] if is_one_short and _starts_with_row_numbers(body) else header


def _starts_with_row_numbers(body: Sequence[Cells]) -> bool:
    first_cells = [record[0] for record in body]
    return all(map(str.isdecimal, first_cells)) and len(set(first_cells)) == len(first_cells)


def _header_row(records: list[Cells], is_certain: bool) -> int | None:
    """Return the index of the header, or None. If it `is_certain` that there is one, the likeliest row is returned."""
    top_rows = records[:MOST_TITLE_ROWS]
    for index, record in enumerate(top_rows):
        if has_usual_names(record) and _is_header(record, records[index + 1 :]):
            return index
    width = usual_width(records)
    start = next((index for index, record in enumerate(top_rows) if _fills_table(record, width)), 0)
    return start if is_certain or _is_header(records[start], records[start + 1 :]) else None


def has_usual_names(record: Cells) -> bool:
    """Return whether at least two cells of a record are usual names of columns."""
    return sum(map(is_usual_name, record)) > 1


def _fills_table(record: Cells, width: int) -> bool:
    """Return whether a record has enough cells to be a row of the table. A title has fewer."""
    filled = count_filled(record)
    # pandas leaves the name of its index empty.
    if not record[0] and width <= 2:
        filled += 1
    return filled >= min(2, width) and len(record) > width / 2


def _is_header(candidate: Cells, rest: list[Cells]) -> bool:
    """Return whether a record is unlike the columns below it, as a word is over numbers or a new name over labels."""
    columns = _filled_columns([record for record in rest if record != candidate], len(candidate))
    tops = [(cell.strip(), column) for cell, column in zip(candidate, columns, strict=True) if cell.strip()]
    cells = [cell for cell, _ in tops]
    # One entry for each categorical column, and one for each numeric column.
    are_categories = [label_key(cell) in map(label_key, column) for cell, column in tops if _is_categorical(column)]
    are_numbers = [is_number(cell) for cell, column in tops if column and all(map(is_number, column))]
    usual_names = sum(map(is_usual_name, candidate))

    header_votes = usual_names + are_numbers.count(False)
    is_pandas_series = len(candidate) == 2 and not candidate[0] and rest and _starts_with_row_numbers(rest)
    if is_pandas_series:
        header_votes += 1
    data_votes = are_categories.count(True) + are_numbers.count(True)
    has_sentence = any(len(cell.split()) > _MOST_WORDS_IN_HEADER and cell[-1] not in "?:" for cell in cells)
    if has_sentence and not usual_names:
        data_votes += 1

    if header_votes or data_votes:
        return header_votes > data_votes
    return bool(are_categories) and are_short(cells) and not any(cell[-1] in ".!" for cell in cells)


def _filled_columns(records: Sequence[Cells], width: int) -> list[list[str]]:
    """Return the first `width` columns, each as its stripped cells without the empty ones."""
    columns = []
    for index in range(width):
        cells = (record[index].strip() for record in records if index < len(record))
        columns.append([cell for cell in cells if cell])
    return columns


def _is_categorical(cells: Sequence[str]) -> bool:
    """Return whether a column has only two values, or has each three times on average."""
    return len(cells) > 2 and len(set(cells)) <= max(2, len(cells) // 3)


def _fitted(record: Cells, width: int) -> Cells:
    return record[:width] + [""] * (width - len(record))
