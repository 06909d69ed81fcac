"""The part of `check` that holds a model to floors and ceilings on a labelled file, and on each of its slices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.display import counted
from despur.core.errors import InputError
from despur.core.proof.bounds import LEAST_ROWS, Requirement
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.evidence import Answers, EvalSet, Kind
from despur.core.proof.goal import Goal
from despur.core.proof.keeping import bound_result, rows_behind
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.metrics.scored_sets import column_parts
from despur.core.proof.round import Status
from despur.core.report.narrator import bound_check

Required = Sequence[tuple[Path | None, Requirement]]
"""Each bound with the file that it must hold on. None is the test rows."""


def unseen_rows(file: EvalFile) -> EvalSet:
    """Return the rows of a file that the model did not learn from."""
    assert file.task is not None
    if not len(file.unseen):
        raise InputError(f"{file.name} has no row that the model was not trained on. Give rows that are new to it.")
    return EvalSet(file.name, Kind.FILE, file.task, file.groups, file.texts, file.tokens).take(file.unseen)


def file_checks(file: EvalFile, rows: EvalSet, goal: Goal, answers: Answers, live: Answers | None) -> Iterator[Check]:
    """Test the goal's bounds on a file's unseen `rows`, and on each slice of those.

    The `live` model's answers are needed only for a bound such as recall at equal false alarms.
    """
    learned_count = (len(file) - len(rows.task)) // rows.task.width
    left_out = f", without {learned_count:,} that it was trained on" if learned_count else ""
    columns = {name: replace(column, codes=column.codes[file.unseen]) for name, column in file.columns.items()}
    slices = column_parts(columns, np.arange(len(rows.task)))
    for stated_bound in goal.bounds:
        bound = stated_bound.about(goal.label)
        label = bound.label or goal.label
        if not rows_behind(rows, bound.metric, label):
            raise InputError(
                f"On {file.name}, {meaning_of(bound.metric, label)} is undefined: the rows lack a label that it needs."
            )
        check = bound_check(bound_result(bound, label, rows, answers, live), goal)
        yield replace(check, text=check.text + left_out, facts=check.facts | {"shared": learned_count})

        untested = 0
        for part in slices:
            slice_rows = replace(rows.take(part.rows), name=f"{file.name}, {part.by} {part.name}")
            slice_live = live.take(part.rows) if live else None
            result = bound_result(bound, label, slice_rows, answers.take(part.rows), slice_live)
            if result.status == Status.UNKNOWN:
                untested += 1
            else:
                yield bound_check(result, goal)
        if untested:
            text = f"{counted(untested, 'slice')} of {file.name}: under {LEAST_ROWS} of the rows that it needs"
            is_any_tested = untested < len(slices)
            yield Check(CheckKind.SLICES, check.term, is_any_tested, text, made=False)
