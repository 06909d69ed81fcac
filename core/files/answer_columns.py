"""Finds the columns of preference data, and in each record the answers that were set against each other."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from despur.core.display import listed
from despur.core.errors import InputError, Option

from .cells import is_number
from .leaves import cells_of, has_column, items_of, may_nest
from .options import ReadOptions
from .original import KeyPath, RecordCell
from .table import FileTable, cell_text
from .winners import winners

_RANKED = (
    *(("chosen", "rejected"), ("chosen_response", "rejected_response"), ("response_j", "response_k")),
    *(("messages", "rejected_response"), ("response", "rejected_response"), ("messages", "rejected_messages")),
)
_UNRANKED = tuple(
    (f"{stem}{first}", f"{stem}{second}")
    for stem in ("response", "answer", "output", "completion", "conversation", "human_ref")
    for first, second in (("_a", "_b"), ("_0", "_1"), ("_1", "_2"), ("1", "2"))
)
_WINNERS = ("winner", "preference", "preferred", "better_response_id", "choice", "label", "labels", "votes")
ANSWER_LISTS = re.compile(r"(ranked_)?(responses|answers|completions|outputs|generations|candidates)", re.IGNORECASE)
_ORDER = re.compile(r"(.*_)?(rank|score|rating|reward)(s|ings?)?", re.IGNORECASE)


class AnswerCell(NamedTuple):
    cell: RecordCell
    item: KeyPath = ()
    beside: Sequence[RecordCell] = ()


class Contests(NamedTuple):
    columns: list[str]
    """Those of the answers, and then those that say who won."""
    pairs: list[list[tuple[AnswerCell, AnswerCell]]]
    """By record, with the winner first. A record with a tie has none."""
    name: str


def contests(table: FileTable, options: ReadOptions) -> Contests | None:
    """None for a table of another kind."""
    named = [*options.raters] or [*filter(None, [options.winner or options.label])]
    if bool(options.chosen) != bool(options.rejected):
        raise InputError("Give both ", Option("chosen"), " and ", Option("rejected"), ".")
    if options.chosen and options.rejected:
        first, second = _required(table, options.chosen, "chosen"), _required(table, options.rejected, "rejected")
        return _in_order(table, first, named) if first == second else _two_columns(table, first, second, named)
    if not (options.text or options.conventions is False or table.find("text")):
        for names in (names for names in (*_RANKED, *_UNRANKED) if all(has_column(table, name) for name in names)):
            first, second = (_required(table, name, "chosen") for name in names)
            return _two_columns(
                table, first, second, named or (_usual_winners(table, names) if names in _UNRANKED else [])
            )
        for name in (name for name in table.columns if ANSWER_LISTS.fullmatch(name) and may_nest(table, name)):
            if found := _in_order(table, name, named):
                return found
    if options.winner or options.raters or options.prompt:
        raise InputError(
            f"Which columns of {table.name} are the two answers? Give ",
            Option("chosen"),
            " and ",
            Option("rejected"),
            ".",
        )
    return None


def _required(table: FileTable, name: str, option: str) -> str:
    return name if has_column(table, name) and not table.find(name) else table.require(name, option)


def _usual_winners(table: FileTable, answers: Sequence[str]) -> list[str]:
    if winner := next(filter(None, map(table.find, _WINNERS)), None):
        return [winner]
    raise InputError(
        f"Which column says whether {answers[0]} or {answers[1]} won? Give ",
        Option("winner"),
        f" one of these, or one for each rater: {listed(table.columns, 20)}.",
    )


def _two_columns(table: FileTable, first: str, second: str, named: Sequence[str]) -> Contests:
    raters = [table.require(name, "winner") for name in named]
    won = winners(table, raters, first, second) if raters else [0] * len(table)
    pairs = [
        []
        if side is None
        else list(
            product(*([AnswerCell(cell, item) for item in items_of(cell) or [()]] for cell in cells[:: 1 - 2 * side]))
        )
        for *cells, side in zip(cells_of(table, first), cells_of(table, second), won, strict=True)
    ]
    return Contests([first, second, *raters], pairs, f"{first} and {second}")  # type: ignore[arg-type]


def _in_order(table: FileTable, column: str, named: Sequence[str]) -> Contests | None:
    """A list of answers, with a rank or a score for each: in another list, or as a key of the answer itself."""
    cells = cells_of(table, column)
    lists = [cell.value if isinstance(cell.value, list) else [] for cell in cells]
    others = {name: cells_of(table, name) for name in table.columns if name != column and may_nest(table, name)}
    beside = {name: its for name, its in others.items() if all(map(_is_parallel, its, lists))}
    keys = list(dict.fromkeys(key for items in lists[:100] for item in items if isinstance(item, dict) for key in item))
    order = next((name for name in (*beside, *keys) if (name in named if named else _ORDER.fullmatch(name))), None)
    if order is None and (named or not column.lower().startswith("ranked")):
        return None
    is_rank = order is None or "rank" in order.lower()
    how = (
        f"'{order}' gives each one's {'rank, the lowest' if is_rank else 'score, the highest'}"
        if order
        else "the first is"
    )
    table.notes.append(f"Each answer in '{column}' is set against every worse one: {how} best.")
    pairs = []
    for row, (cell, items) in enumerate(zip(cells, lists, strict=True)):
        marks = (
            beside[order][row].value
            if order in beside
            else [it.get(order) if order else at for at, it in enumerate(items)]
        )
        answers = [AnswerCell(cell, (at,), [its[row] for its in beside.values()]) for at in range(len(items))]
        pairs.append([(answers[one], answers[other]) for one, other in _better_first(marks or [], is_rank)])
    return Contests([column, *beside], pairs, column)


def _is_parallel(cell: RecordCell, items: list[Any]) -> bool:
    marks = cell.value or []
    return isinstance(marks, list) and len(marks) == len(items) and not any(isinstance(it, dict) for it in marks)


def _better_first(marks: Sequence[Any], is_rank: bool) -> Iterator[tuple[int, int]]:
    merits = {at: float(text) * (1 - 2 * is_rank) for at, text in enumerate(map(cell_text, marks)) if is_number(text)}
    for one, other in (pair for pair in combinations(merits, 2) if merits[pair[0]] != merits[pair[1]]):
        yield (one, other) if merits[one] > merits[other] else (other, one)
