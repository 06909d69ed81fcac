"""Labels that are scores, or one column a label."""

import json
from itertools import compress

import numpy as np

from ..arrays import Array
from ..display import listed, shortened
from ..errors import InputError, Option, warn
from .cells import is_number, label_key
from .names import LABEL_NAMES, is_id, mentions
from .options import ReadOptions
from .table import Table, distinct_names
from .thresholds import threshold_advice

_LEAST_COLUMNS = 3
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def cut_scores(table: Table, options: ReadOptions) -> bool:
    """Adds a column of labels. The scores stay as they are, for the export."""
    columns = [table.require(own, "label") for own in options.label_columns] or _score_columns(table, options)
    if len(columns) < 2 and options.threshold is None:
        if options.band is not None:
            raise InputError(Option("band"), " lies around a ", Option("threshold"), ". Give that too.")
        return False
    if not columns:
        raise InputError(f"Which column of {table.name} has the scores? Name it with ", Option("label"), ".")
    scores = np.column_stack([_numbers(table, own) for own in columns])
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


def _score_columns(table: Table, options: ReadOptions) -> list[str]:
    """The one that was named, or else all that run from 0 to 1, unless a column is named as labels are."""
    if options.label:
        return [table.require(options.label, "label")] if options.threshold is not None else []
    if named := [own for own in table.columns if mentions(own, LABEL_NAMES)]:
        return named[:1] if options.threshold is not None and len(named) == 1 else []
    samples = {
        name: [own for own in table.sample(name, 300) if own.strip()]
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


def _numbers(table: Table, column: str) -> Array:
    cells = table.strings(column).to_pylist()
    try:
        known = {cell: _number(cell) for cell in set(cells)}
    except ValueError:
        odd = next(own for own in cells if own.strip() and not is_number(own.strip()) and label_key(own) not in _TRUTHS)
        raise InputError(
            f"The column '{column}' must hold numbers, and has '{shortened(odd, 30)}'. Check ", Option("label"), "."
        ) from None
    return np.array([known[cell] for cell in cells])


def _number(cell: str) -> float:
    return _TRUTHS[key] if (key := cell.strip().lower()) in _TRUTHS else float(key.replace(",", ".") or "nan")
