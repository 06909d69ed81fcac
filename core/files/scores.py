"""Labels that are scores, or one column a label."""

import json
from collections.abc import Sequence
from itertools import compress

import numpy as np

from despur.core.arrays import Array
from despur.core.display import listed, shortened
from despur.core.errors import InputError, Option, warn

from .cells import as_number, is_number
from .label_lists import put_label_lists
from .names import ALL_LABEL_NAMES, is_id, mentions
from .options import ReadOptions
from .table import SMALL_SAMPLE, FileTable, unused_name
from .thresholds import threshold_advice

# With no option, it takes this many columns of numbers from 0 to 1 for them to be read as one column a label.
_LEAST_COLUMNS = 3
# Those are looked for in this many columns.
_SEARCHED_COLUMNS = 200
# The threshold for columns that hold only 0 and 1.
_BINARY_THRESHOLD = 0.5
# A score on the very edge of the band is outside it, however the subtraction rounds.
_ROUNDING = 1e-12
_MISSING = ("", "n/a", "na", "nan", "null", "none", "#n/a", "-", "?")
_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def cut_scores(table: FileTable, options: ReadOptions) -> bool:
    """Make a label column from a column of scores, or from one column a label. Return whether the table has those.

    The label replaces them in the table. They stay as they are in the file, for the export.
    """
    # A reader has set `label_columns` if each row ends in its labels, one to a cell.
    is_ragged = bool(table.label_columns) and not (options.label or options.label_columns)
    named = table.label_columns if is_ragged else options.label_columns
    table.label_columns = ()
    columns = [table.require(column, "label") for column in named] or _find_score_columns(table, options)
    if len(columns) < 2 and options.threshold is None:
        if options.band is not None:
            raise InputError(Option("band"), " lies around a ", Option("threshold"), ". Give that too.")
        return False
    if not columns:
        raise InputError(f"Which column of {table.name} has the scores? Name it with ", Option("label"), ".")
    table.label_columns = tuple(columns)
    if len(columns) > 1 and (is_ragged or options.label_list or any(_holds_names(table, name) for name in columns)):
        _put_listed_names(table, columns, options)
    else:
        _put_cut_scores(table, columns, options)
    return True


def _put_cut_scores(table: FileTable, columns: Sequence[str], options: ReadOptions) -> None:
    """Replace columns of scores by a label: 1 or 0 for one column, and for several the list of those that are high."""
    scores = np.column_stack([_read_scores(table, column) for column in columns])  # (rows, columns)
    given_scores = scores[~np.isnan(scores)]
    threshold, band = _threshold_and_band(table, columns, given_scores, options)
    is_in_band = (np.abs(scores - threshold) < band - _ROUNDING).any(axis=1)
    is_unlabelled = np.isnan(scores).all(axis=1) | is_in_band
    is_high = scores >= threshold
    is_one_sided = is_high[~is_unlabelled].all() or not is_high[~is_unlabelled].any()
    if is_one_sided and not options.class_names:
        raise InputError(f"A threshold of {threshold:g} leaves no row on one side. ", *threshold_advice(given_scores))

    if len(columns) == 1:
        table.label = f"{columns[0]}>={threshold:g}"
        table.kind = "scores"
        labels = np.where(is_high[:, 0], "1", "0").tolist()
        table.notes.append(f"The label is 1 where {columns[0]} is at least {threshold:g}, and else 0.")
    else:
        table.label = unused_name("labels", table.columns)
        table.kind = "lists"
        labels = [json.dumps(list(compress(columns, row))) for row in is_high.tolist()]
        if absent := list(compress(columns, is_high.sum(axis=0) == 0)):
            table.notes.append(f"Left out the label {listed(absent)}, which no row has.")
    cells = ["" if is_blank else label for is_blank, label in zip(is_unlabelled.tolist(), labels, strict=True)]
    table.put(table.label, cells, instead_of=columns)


def _threshold_and_band(
    table: FileTable, columns: Sequence[str], scores: Array, options: ReadOptions
) -> tuple[float, float]:
    """Return where to cut the scores, and how far from there a row is left out. Raise if the user must say where."""
    is_binary = np.isin(scores, (0, 1)).all()
    if options.threshold is None and not is_binary:
        raise InputError(f"The columns {listed(columns, 4)} hold scores. ", *threshold_advice(scores))
    threshold = _BINARY_THRESHOLD if options.threshold is None else options.threshold
    # A later file may have plain labels where the corpus has scores on another scale.
    if options.class_names and is_binary and not 0 < threshold <= 1:
        if len(scores) and scores.all():
            raise InputError(
                f"Every row of {table.name} has 1 in '{columns[0]}', which could be a label or a score to "
                f"cut at {threshold:g}. Add a row with another value."
            )
        warn(f"{table.name} has only 0 and 1, so they are read as labels, and not cut at {threshold:g}.")
        return _BINARY_THRESHOLD, 0
    return threshold, options.band or 0


def _find_score_columns(table: FileTable, options: ReadOptions) -> list[str]:
    """Return the columns of scores, or none.

    A label column, named by the user or by its name, holds scores if there is a threshold. In a table without one,
    every column that runs from 0 to 1 does.
    """
    has_threshold = options.threshold is not None
    if options.label:
        return [table.require(options.label, "label")] if has_threshold else []
    if named := [name for name in table.columns if mentions(name, ALL_LABEL_NAMES)]:
        return named if has_threshold and len(named) == 1 else []
    candidates = [name for name in table.columns[:_SEARCHED_COLUMNS] if not is_id(name) and name not in options.text]
    columns = [name for name in candidates if _runs_from_zero_to_one(table, name)]
    is_obvious = len(columns) >= _LEAST_COLUMNS and options.conventions is not False
    return columns if has_threshold or is_obvious else []


def _sampled_cells(table: FileTable, column: str) -> list[str]:
    """Return a sample of a column in lower case, without the cells that stand for a missing value."""
    cells = (cell.strip().lower() for cell in table.sample(column, SMALL_SAMPLE))
    return [cell for cell in cells if cell not in _MISSING]


def _runs_from_zero_to_one(table: FileTable, column: str) -> bool:
    cells = _sampled_cells(table, column)
    return bool(cells) and all(is_number(cell) and 0 <= _score(cell) <= 1 for cell in cells)


def _holds_names(table: FileTable, column: str) -> bool:
    cells = _sampled_cells(table, column)
    return bool(cells) and not any(is_number(cell) or cell in _BOOLEANS for cell in cells)


def _put_listed_names(table: FileTable, columns: Sequence[str], options: ReadOptions) -> None:
    """Replace columns that each hold one of a row's labels, or one rater's vote, by one label column."""
    rows = zip(*(table.strings(name).to_pylist() for name in columns), strict=True)
    names = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    table.label = unused_name("labels", table.columns)
    table.put(table.label, [""] * len(table), instead_of=columns)
    put_label_lists(table, table.label, names, options.label_list, rewrites_names=True)
    if table.kind != "lists":
        table.kind = "scores"


def _read_scores(table: FileTable, column: str) -> Array:
    """Return a column as numbers of shape (rows,), with NaN for what is missing. Raise if it holds other text."""
    cells = [cell.strip().lower() for cell in table.strings(column).to_pylist()]
    distinct = dict.fromkeys(cells)
    if words := [cell for cell in distinct if not (is_number(cell) or cell in _BOOLEANS or cell in _MISSING)]:
        problem = f"The column '{column}' must hold numbers, and has '{shortened(words[0], 30)}'. Check "
        raise InputError(problem, Option("label"), ".")
    if missing := [cell for cell in distinct if cell and cell in _MISSING]:
        table.notes.append(f"In '{column}', {listed(missing)} was read as an empty cell.")
    scores = {cell: _score(cell) for cell in distinct}
    return np.array([scores[cell] for cell in cells])


def _score(cell: str) -> float:
    if cell in _MISSING:
        return np.nan
    if cell in _BOOLEANS:
        return _BOOLEANS[cell]
    return as_number(cell)
