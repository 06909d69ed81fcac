"""Finds where the table starts in a grid of cells, and whether its first row is a header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, Message, Option
from despur.core.files import limits

from .cells import is_number, label_key
from .names import is_known
from .options import ReadOptions

Record = list[str]
_MOST_TITLE_ROWS = 20


class BadLine(InputError):
    """A line that does not fit its table."""


@dataclass
class Layout:
    name: str
    width: int
    titles: list[Record]
    header: Record | None
    classes: dict[int, set[str]]
    """The values of each column that has only a few."""
    notes: list[Message] = field(default_factory=list)
    under_header: int = 0
    """How many further rows describe the columns."""
    labels_from: int | None = None
    """Where rows differ in length because each ends in its labels, one to a cell: the first of those columns."""

    @property
    def names(self) -> Record:
        return _fitted(self.header or [], self.width)

    def body(
        self, records: Iterable[tuple[int, Record]], options: ReadOptions, strict: bool = False
    ) -> Iterator[Record]:
        """The rows of data among the numbered records, each of the table's width."""
        skip, width, header = len(self.titles) + (self.header is not None) + self.under_header, self.width, self.header
        odd: dict[str, list[int]] = {"short": [], "long": [], "header": []}
        for number, record in records:
            if not (record and (record[0].strip() or filled(record))) or (record == ["```"] and not skip):
                yield from [record] if options.keep_empty_rows and not skip and len(record) == width else ()
                continue
            if skip:
                skip -= 1
            elif record == header:
                odd["header"].append(number)
            elif len(record) == width:
                yield record
            elif filled(record[width:]) or (strict and len(record) < width):
                if not options.skip_bad_lines:
                    raise BadLine(*self._misfit(number, record))
                odd["long"].append(number)
            else:
                odd["short"] += [number] if len(record) < width and self.labels_from is None else []
                yield _fitted(record, width)
        self._note(odd)

    def _misfit(self, number: int, record: Record) -> Message:
        return (
            f"Line {number:,} of {self.name} has {counted(len(record), 'cell')} where the others have {self.width}. "
            "Quote a text that holds the delimiter, set ",
            Option("delimiter"),
            " or ",
            Option("quote"),
            ", or add ",
            Option("skip_bad_lines"),
            ".",
        )

    def _note(self, odd: dict[str, list[int]]) -> None:
        if self.titles:
            first = shortened(" ".join(self.titles[0]).strip(), 40)
            self.notes.append(f"Passed over {counted(len(self.titles), 'line')} above the table, from '{first}'.")
        what = {
            "short": "Filled up with empty cells",
            "long": "Left out as unreadable",
            "header": "Left out a repeated header",
        }
        self.notes += [f"{what[kind]}: line {listed(lines)}." for kind, lines in odd.items() if lines]


def filled(record: Sequence[str]) -> int:
    return sum(1 for cell in record if cell.strip())


def find_layout(name: str, sample: Iterable[Record], header: bool | None) -> Layout:
    records = [record for record in sample if filled(record)]
    if not records:
        raise InputError(f"{name} is empty. Give a file with a text and a label in each row.")
    # Qualtrics puts each question under the header, and then its id.
    if len(records) > 2 and header is not False and all(cell.startswith('{"ImportId"') for cell in records[2]):
        layout = find_layout(name, [records[0], *records[3:]], True)
        return replace(
            layout, under_header=2, notes=["Passed over the two rows under the header, which Qualtrics adds."]
        )
    start = None if header is False else _header_row(records, forced=bool(header))
    names = None if start is None else records[start]
    titles = _titles_above_data(records) if start is None else records[:start]
    body = records[len(titles) + (names is not None) :]
    width = len(names) if names else usual_width(records)
    if names and body and usual_width(body) == width + 1 and all(record[-1].strip() for record in body):
        # R writes row names in a first column that it leaves out of the header.
        names, width = (["", *names], width + 1) if _is_row_names(body) else (names, width)
    labels_from = ragged_labels_start(body) if not names or len(names) < max(map(len, body), default=0) else None
    if labels_from is not None:
        width = max(map(len, body))
    limits.check_columns(name, width)
    columns = enumerate(_columns(body, width))
    classes = {at: set(map(label_key, cells)) for at, cells in columns if _is_categorical(cells)}
    return Layout(name, width, titles, names, classes, labels_from=labels_from)


def ragged_labels_start(records: Sequence[Record]) -> int | None:
    """Return the column from which each row lists its labels. The pieces of an unquoted text seldom recur."""
    if len(set(map(filled, records))) < 2:
        return None
    variety = [len(set(cells)) for cells in _columns(records, min(map(len, records)))]
    start = max(range(len(variety)), key=lambda column: (variety[column], column)) + 1
    tails = [[cell.strip() for cell in record[start:] if cell.strip()] for record in records]
    counts = Counter(cell for tail in tails for cell in tail)
    firsts, lasts = ({tail[end] for tail in tails if tail} for end in (0, -1))
    longer = [tail for tail in tails if len(tail) > 1]
    # A spreadsheet fills the rows up. Then only a label that stands in several columns shows what they are.
    is_ragged = len(set(map(len, records))) > 1 or any(tail[-1] in firsts for tail in longer)
    plausible = sum(tail[0] in lasts and counts[tail[0]] > 1 for tail in longer)
    are_usual = sum(map(bool, tails)) > 0.8 * len(tails) and plausible > 0.8 * len(longer)
    return start if is_ragged and are_usual and _is_categorical(list(counts.elements())) else None


def usual_width(records: Sequence[Record]) -> int:
    return max(Counter(map(len, records)).items(), key=lambda entry: (entry[1], -entry[0]))[0]


def _titles_above_data(records: Sequence[Record]) -> list[Record]:
    """Without a header, a lone first cell is a title only if it would otherwise be a label that no row has."""
    lone = list(takewhile(lambda record: filled(record) == 1 and record[0].strip(), records[:_MOST_TITLE_ROWS]))
    [values] = _columns(records[len(lone) :], 1)
    known = set(map(label_key, values))
    return list(takewhile(lambda record: label_key(record[0]) not in known, lone)) if _is_categorical(values) else []


def _is_row_names(body: Sequence[Record]) -> bool:
    return all(record[0].isdecimal() for record in body) and len({record[0] for record in body}) == len(body)


def _header_row(records: list[Record], forced: bool) -> int | None:
    opening = range(min(len(records), _MOST_TITLE_ROWS))
    for start in opening:
        if sum(map(is_known, records[start])) > 1 and _is_header(records[start], records[start + 1 :]):
            return start
    # A title fills fewer cells than the table does.
    usual = usual_width(records)
    # pandas leaves the name of its index empty.
    sizes = [filled(records[at]) + (0 if records[at][0] or usual > 2 else 1) for at in opening]
    start = next((at for at in opening if sizes[at] >= min(2, usual) and 2 * len(records[at]) > usual), 0)
    return start if forced or _is_header(records[start], records[start + 1 :]) else None


def _is_header(first: Record, rest: list[Record]) -> bool:
    """A header is unlike its columns: a word over numbers, or a name that is not among the column's few values."""
    columns = _columns([record for record in rest if record != first], len(first))
    pairs = [(cell.strip(), cells) for cell, cells in zip(first, columns, strict=True) if cell.strip()]
    recurs = [label_key(cell) in set(map(label_key, cells)) for cell, cells in pairs if _is_categorical(cells)]
    numbers = [is_number(cell) for cell, cells in pairs if cells and all(map(is_number, cells))]
    is_index = len(first) == 2 and not first[0] and bool(rest) and _is_row_names(rest)
    for_header = sum(map(is_known, first)) + numbers.count(False) + (1 if is_index else 0)
    is_prose = not any(map(is_known, first)) and any(
        len(cell.split()) > 5 and cell[-1] not in "?:" for cell, _ in pairs
    )
    for_data = recurs.count(True) + numbers.count(True) + is_prose
    if for_header or for_data:
        return for_header > for_data
    return bool(recurs) and all(len(cell.split()) <= 3 and cell[-1] not in ".!" for cell, _ in pairs)


def _columns(records: Sequence[Record], width: int) -> list[list[str]]:
    return [[cell for record in records if at < len(record) and (cell := record[at].strip())] for at in range(width)]


def _is_categorical(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and len(set(cells)) <= max(2, len(cells) // 3)


def _fitted(record: Record, width: int) -> Record:
    return record[:width] + [""] * (width - len(record))
