"""Finds the columns of preference data, and in each record the answers that were compared."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from despur.core.display import listed
from despur.core.errors import InputError, Option

from .cells import as_number, is_number
from .leaves import cells_of, has_column, items_of, may_nest
from .options import ReadOptions
from .original import KeyPath, RecordCell
from .table import FileTable, cell_text
from .winners import winners

# Pairs of columns in which the first holds the better answer.
_RANKED_COLUMNS = (
    ("chosen", "rejected"),
    ("chosen_response", "rejected_response"),
    ("response_j", "response_k"),
    ("messages", "rejected_response"),
    ("response", "rejected_response"),
    ("messages", "rejected_messages"),
)
# Pairs of columns beside which one of `_WINNER_COLUMNS` says which answer is better.
_UNRANKED_COLUMNS = tuple(
    (f"{stem}{first}", f"{stem}{second}")
    for stem in ("response", "answer", "output", "completion", "conversation", "human_ref")
    for first, second in (("_a", "_b"), ("_0", "_1"), ("_1", "_2"), ("1", "2"))
)
_WINNER_COLUMNS = ("winner", "preference", "preferred", "better_response_id", "choice", "label", "labels", "votes")
ANSWER_LISTS = re.compile(r"(ranked_)?(responses|answers|completions|outputs|generations|candidates)", re.IGNORECASE)
"""The names of columns that list several answers in each cell."""
_RATING_NAMES = re.compile(r"(.*_)?(rank|score|rating|reward)(s|ings?)?", re.IGNORECASE)
# The records in which listed answers are searched for a key that rates them.
_SAMPLED_RECORDS = 100


class AnswerCell(NamedTuple):
    """Where one answer stands in its record."""

    cell: RecordCell
    item: KeyPath = ()
    """Its index, where the cell lists several answers."""
    beside: Sequence[RecordCell] = ()
    """The record's other lists that have an item for each answer, such as their scores."""


AnswerPair = tuple[AnswerCell, AnswerCell]
"""The better answer, and then the worse."""


class Comparisons(NamedTuple):
    """The pairs of answers in a table."""

    columns: list[str]
    """The columns of the answers, and then those that say which won."""
    pairs: list[list[AnswerPair]]
    """The pairs in each record. A record with a tie has none."""
    description: str
    """The columns of the answers, in words for the user."""


def find_comparisons(table: FileTable, options: ReadOptions) -> Comparisons | None:
    """Return the pairs in the columns that the options name, or in the usual ones. None for any other table."""
    winner = options.winner or options.label
    winner_columns = list(options.raters)
    if winner and not winner_columns:
        winner_columns = [winner]
    if bool(options.chosen) != bool(options.rejected):
        raise InputError("Give both ", Option("chosen"), " and ", Option("rejected"), ".")
    if options.chosen and options.rejected:
        first = _require_column(table, options.chosen, "chosen")
        second = _require_column(table, options.rejected, "rejected")
        if first == second:
            return _from_answer_list(table, first, winner_columns)
        return _from_two_columns(table, first, second, winner_columns)

    may_guess = not (options.text or options.conventions is False or table.find("text"))
    if may_guess and (comparisons := _from_usual_columns(table, winner_columns)):
        return comparisons
    if options.winner or options.raters or options.prompt:
        question = f"Which columns of {table.name} are the two answers? Give "
        raise InputError(question, Option("chosen"), " and ", Option("rejected"), ".")
    return None


def _from_usual_columns(table: FileTable, winner_columns: Sequence[str]) -> Comparisons | None:
    """Return the pairs in the first columns that have the usual names of answers, if there are any."""
    for names in (*_RANKED_COLUMNS, *_UNRANKED_COLUMNS):
        if all(has_column(table, name) for name in names):
            first, second = (_require_column(table, name, "chosen") for name in names)
            if names in _UNRANKED_COLUMNS and not winner_columns:
                winner_columns = [_usual_winner_column(table, *names)]
            return _from_two_columns(table, first, second, winner_columns)
    for name in table.columns:
        is_answer_list = ANSWER_LISTS.fullmatch(name) and may_nest(table, name)
        if is_answer_list and (comparisons := _from_answer_list(table, name, winner_columns)):
            return comparisons
    return None


def _require_column(table: FileTable, name: str, option: str) -> str:
    """Return a column as `FileTable.require` does, or the name itself for an object that was flattened."""
    is_flattened = has_column(table, name) and not table.find(name)
    return name if is_flattened else table.require(name, option)


def _usual_winner_column(table: FileTable, first: str, second: str) -> str:
    """Return the column with a usual name that says which answer won. Raise if there is none."""
    for name in _WINNER_COLUMNS:
        if column := table.find(name):
            return column
    raise InputError(
        f"Which column says whether {first} or {second} won? Give ",
        Option("winner"),
        f" one of these, or one for each rater: {listed(table.columns, 20)}.",
    )


def _from_two_columns(table: FileTable, first: str, second: str, winner_columns: Sequence[str]) -> Comparisons:
    """Pair each answer of the winning column with each of the other. Without `winner_columns`, the first wins."""
    raters = [table.require(name, "winner") for name in winner_columns]
    winning_sides = winners(table, raters, first, second) if raters else [0] * len(table)
    records = zip(cells_of(table, first), cells_of(table, second), winning_sides, strict=True)
    pairs: list[list[AnswerPair]] = []
    for first_cell, second_cell, side in records:
        if side is None:
            pairs.append([])
            continue
        winner, loser = (first_cell, second_cell) if side == 0 else (second_cell, first_cell)
        pairs.append(list(product(_answers_in(winner), _answers_in(loser))))
    return Comparisons([first, second, *raters], pairs, f"{first} and {second}")


def _answers_in(cell: RecordCell) -> list[AnswerCell]:
    return [AnswerCell(cell, item) for item in items_of(cell)]


def _from_answer_list(table: FileTable, column: str, winner_columns: Sequence[str]) -> Comparisons | None:
    """Pair each answer in a list with every worse one. Return None if nothing says which is better.

    An answer's rank or score is in a parallel list, or is a key of the answer itself. A column that is named as ranked
    needs neither.
    """
    cells = cells_of(table, column)
    answer_lists = [cell.value if isinstance(cell.value, list) else [] for cell in cells]
    parallel_columns = _parallel_columns(table, column, answer_lists)
    rating = _rating_name([*parallel_columns, *_keys_of_answers(answer_lists)], winner_columns)
    if rating is None and (winner_columns or not column.lower().startswith("ranked")):
        return None

    is_rank = rating is None or "rank" in rating.lower()
    if not rating:
        order = "the first is"
    elif is_rank:
        order = f"'{rating}' gives each one's rank, the lowest"
    else:
        order = f"'{rating}' gives each one's score, the highest"
    table.notes.append(f"Each answer in '{column}' is set against every worse one: {order} best.")

    pairs = []
    for row, (cell, items) in enumerate(zip(cells, answer_lists, strict=True)):
        if rating in parallel_columns:
            ratings = parallel_columns[rating][row].value or []
        elif rating:
            ratings = [item.get(rating) for item in items]
        else:
            ratings = list(range(len(items)))
        beside = [column_cells[row] for column_cells in parallel_columns.values()]
        answers = [AnswerCell(cell, (index,), beside) for index in range(len(items))]
        pairs.append([(answers[better], answers[worse]) for better, worse in _ordered_pairs(ratings, is_rank)])
    return Comparisons([column, *parallel_columns], pairs, column)


def _parallel_columns(table: FileTable, column: str, answer_lists: list[list[Any]]) -> dict[str, list[RecordCell]]:
    """Return the cells of the other columns that, in every record, list one value for each answer."""
    parallel = {}
    for name in table.columns:
        if name != column and may_nest(table, name):
            cells = cells_of(table, name)
            if all(map(_is_parallel, cells, answer_lists)):
                parallel[name] = cells
    return parallel


def _is_parallel(cell: RecordCell, answers: list[Any]) -> bool:
    values = cell.value or []
    if not isinstance(values, list) or len(values) != len(answers):
        return False
    return not any(isinstance(value, dict) for value in values)


def _keys_of_answers(answer_lists: list[list[Any]]) -> list[str]:
    objects = [item for items in answer_lists[:_SAMPLED_RECORDS] for item in items if isinstance(item, dict)]
    return list(dict.fromkeys(key for answer in objects for key in answer))


def _rating_name(names: Sequence[str], winner_columns: Sequence[str]) -> str | None:
    """Return the first name that the user gave as the winner. If none was given, the first that suggests a rating."""
    if winner_columns:
        return next((name for name in names if name in winner_columns), None)
    return next((name for name in names if _RATING_NAMES.fullmatch(name)), None)


def _ordered_pairs(ratings: Sequence[Any], is_rank: bool) -> Iterator[tuple[int, int]]:
    """Yield the indices of every two answers whose ratings are different numbers, the better one first."""
    sign = -1 if is_rank else 1
    merits = {index: sign * as_number(text) for index, text in enumerate(map(cell_text, ratings)) if is_number(text)}
    for first, second in combinations(merits, 2):
        if merits[first] > merits[second]:
            yield first, second
        elif merits[first] < merits[second]:
            yield second, first
