"""Labels that are scores, or one column a label."""

import json
from collections.abc import Sequence
from itertools import compress

import numpy as np

from despur.core.arrays import Array
from despur.core.display import listed, shortened
from despur.core.errors import InputError, Option, warn

from .cells import is_number
from .label_lists import put_label_lists
from .names import LABEL_NAMES, is_id, mentions
from .options import ReadOptions
from .table import FileTable, distinct_names
from .thresholds import threshold_advice

_LEAST_COLUMNS = 3
_MISSING = ("", "n/a", "na", "nan", "null", "none", "#n/a", "-", "?")
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def cut_scores(table: FileTable, options: ReadOptions) -> bool:
    """Adds a column of labels. The scores stay as they are, for the export."""
    is_ragged = bool(table.label_columns) and not (options.label or options.label_columns)
    named = table.label_columns if is_ragged else options.label_columns
    table.label_columns = ()
    columns = [table.require(column, "label") for column in named] or _score_columns(table, options)
    if len(columns) < 2 and options.threshold is None:
        if options.band is not None:
            raise InputError(Option("band"), " lies around a ", Option("threshold"), ". Give that too.")
        return False
    if not columns:
        raise InputError(f"Which column of {table.name} has the scores? Name it with ", Option("label"), ".")
    table.label_columns = tuple(columns)
    if len(columns) > 1 and (is_ragged or options.label_list or any(_holds_names(table, name) for name in columns)):
        return _one_name_a_cell(table, columns, options)
    scores = np.column_stack([_numbers(table, column) for column in columns])
    known = scores[~np.isnan(scores)]
    if options.threshold is None and not np.isin(known, (0, 1)).all():
        raise InputError(f"The columns {listed(columns, 4)} hold scores. ", *threshold_advice(known))
    threshold, band = 0.5 if options.threshold is None else options.threshold, options.band or 0
    if options.class_names and np.isin(known, (0, 1)).all() and not 0 < threshold <= 1:
        if len(known) and known.all():
            raise InputError(
                f"Every row of {table.name} has 1 in '{columns[0]}', which could be a label or a score to "
                f"cut at {threshold:g}. Add a row with another value."
            )
        warn(f"{table.name} has only 0 and 1, so they are read as labels, and not cut at {threshold:g}.")
        threshold, band = 0.5, 0
    is_left = np.isnan(scores).all(axis=1) | (np.abs(scores - threshold) < band - 1e-12).any(axis=1)
    is_high = scores >= threshold
    if not options.class_names and (is_high[~is_left].all() or not is_high[~is_left].any()):
        raise InputError(f"A threshold of {threshold:g} leaves no row on one side. ", *threshold_advice(known))
    if len(columns) == 1:
        table.label, table.kind, cells = (
            f"{columns[0]}>={threshold:g}",
            "scores",
            np.where(is_high[:, 0], "1", "0").tolist(),
        )
        table.notes.append(f"The label is 1 where {columns[0]} is at least {threshold:g}, and else 0.")
    else:
        table.label, table.kind = distinct_names([*table.columns, "labels"])[-1], "lists"
        cells = [json.dumps(list(compress(columns, own))) for own in is_high.tolist()]
        if absent := list(compress(columns, is_high.sum(axis=0) == 0)):
            table.notes.append(f"Left out the label {listed(absent)}, which no row has.")
    table.put(table.label, ["" if left else cell for left, cell in zip(is_left.tolist(), cells, strict=True)], columns)
    return True


def _score_columns(table: FileTable, options: ReadOptions) -> list[str]:
    """The one that was named, or else all that run from 0 to 1, unless a column is named as labels are."""
    if options.label:
        return [table.require(options.label, "label")] if options.threshold is not None else []
    if named := [column for column in table.columns if mentions(column, LABEL_NAMES)]:
        return named[:1] if options.threshold is not None and len(named) == 1 else []
    samples = {
        name: [cell.strip() for cell in table.sample(name, 300) if cell.strip().lower() not in _MISSING]
        for name in table.columns[:200]
        if not is_id(name) and name not in options.text
    }
    shares = [
        name for name, own in samples.items() if own and all(is_number(one) and 0 <= _number(one) <= 1 for one in own)
    ]
    return (
        shares
        if (len(shares) >= _LEAST_COLUMNS and options.conventions is not False) or options.threshold is not None
        else []
    )


def _holds_names(table: FileTable, column: str) -> bool:
    cells = [cell.strip().lower() for cell in table.sample(column, 300) if cell.strip().lower() not in _MISSING]
    return bool(cells) and not any(is_number(cell) or cell in _TRUTHS for cell in cells)


def _one_name_a_cell(table: FileTable, columns: Sequence[str], options: ReadOptions) -> bool:
    rows = zip(*(table.strings(name).to_pylist() for name in columns), strict=True)
    names = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    table.label = distinct_names([*table.columns, "labels"])[-1]
    table.put(table.label, [""] * len(table), columns)
    put_label_lists(table, table.label, names, options.label_list, must=True)
    table.kind = "lists" if table.kind == "lists" else "scores"
    return True


def _numbers(table: FileTable, column: str) -> Array:
    cells = [cell.strip().lower() for cell in table.strings(column).to_pylist()]
    distinct = dict.fromkeys(cells)
    if odd := [cell for cell in distinct if not (is_number(cell) or cell in _TRUTHS or cell in _MISSING)]:
        raise InputError(
            f"The column '{column}' must hold numbers, and has '{shortened(odd[0], 30)}'. Check ", Option("label"), "."
        )
    if missing := [cell for cell in distinct if cell and cell in _MISSING]:
        table.notes.append(f"In '{column}', {listed(missing)} was read as an empty cell.")
    known = {cell: _number(cell) for cell in distinct}
    return np.array([known[cell] for cell in cells])


def _number(cell: str) -> float:
    return np.nan if cell in _MISSING else _TRUTHS[cell] if cell in _TRUTHS else float(cell.replace(",", "."))
