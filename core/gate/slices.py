"""Holds a model to floors and ceilings on one labelled file, and on each of its slices."""

from collections.abc import Iterator, Sequence

from ..arrays import RowsByLabels
from ..display import counted, percent
from ..errors import InputError
from ..metrics.further_rows import FurtherRows
from ..metrics.registry import meaning_of
from ..metrics.scored_sets import LEAST_GROUP, ScoredSet, column_parts
from .bounds import Requirement
from .records import Check


def bound_checks(
    file: FurtherRows,
    required: Sequence[Requirement],
    positive: int,
    chances: RowsByLabels,
    original: RowsByLabels | None,
) -> Iterator[Check]:
    """`original` is the probabilities of the model whose rates are to be equalled."""
    assert file.task is not None
    if not len(rows := file.unseen):
        raise InputError(f"{file.name} has no row that the model was not trained on. Give rows that are new to it.")
    scored = ScoredSet.of(file.name, file.task, positive, file.groups, rows).scored(chances, original)
    parts, label, shared = column_parts(file.columns, rows), file.task.names[positive], len(file) - len(rows)
    figures = {file.name: (rows, scored.figures())} | {
        f"{file.name}, {part.by} {part.name}": (
            part.rows,
            scored.on(part.rows).figures() | scored.slice_figures(part.rows),
        )
        for part in parts
        if len(part.rows) >= LEAST_GROUP
    }
    for bound in required:
        meaning, untested = meaning_of(bound.metric, label), len(parts) + 1 - len(figures)
        if figures[file.name][1][bound.metric].value is None and bound.metric != "precision":
            raise InputError(f"On {file.name}, {meaning} is undefined: the rows lack a label that it needs.")
        for place, (counted_rows, found) in figures.items():
            if (value := found[bound.metric].value) is None and place != file.name:
                untested += 1
                continue
            note = f", without {shared:,} that it was trained on" * (shared > 0 and place == file.name)
            text = (
                f"{meaning} is {'undefined' if value is None else percent(value)} on {place} "
                f"({counted(len(counted_rows), 'row')}{note})"
            )
            facts = {"file": place, "metric": bound.metric, "value": value, "label": label, "shared": shared}
            yield Check("eval", str(bound), value is not None and bound.holds(value), text, facts)
        if untested:
            why = (
                f"{counted(untested, 'slice')} of {file.name}: under {LEAST_GROUP} rows, "
                "or without the label that it needs"
            )
            yield Check.not_made("slices", str(bound), why)
