"""The part of `check` that holds a model to floors and ceilings on labelled rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..display import counted, percent
from ..errors import InputError
from ..formats.options import Input
from ..gate.bounds import Requirement
from ..gate.checks import Check
from ..metrics.comparison import harm_clause
from ..metrics.further_rows import FurtherRows
from ..metrics.records import TEST_ROWS
from ..metrics.registry import meaning_of
from ..metrics.scored_sets import LEAST_GROUP, ScoredSet, column_parts
from ..services.further_files import Scoring, positive_label, read_further, require_columns
from ..workspace.trial_records import TrialRecords
from ..workspace.workspace import Workspace
from .opening import OpenAudit
from .scoring import probabilities


def check_harm(trials: TrialRecords, model: str) -> list[Check]:
    """A model that a trial saw doing harm does not pass for having lost its shortcut."""
    harms = {
        harm.file: (trial, harm)
        for trial in trials.of_this_corpus()
        for arm in trial.arms
        if model in arm.models
        for harm in arm.harms
    }
    return [
        Check(
            "harm", file, False, f"in round {trial.round}, {harm_clause(harm, trial.positive)}", {"round": trial.round}
        )
        for file, (trial, harm) in harms.items()
    ]


def check_requirements(
    audit: OpenAudit,
    model: str,
    required: Sequence[tuple[Path | None, Requirement]],
    scoring: Scoring,
) -> list[Check]:
    workspace, paths = audit.workspace, dict.fromkeys(path for path, _ in required)
    files = {
        path: read_further(workspace, Input(path), scoring) if path else _test_rows(workspace, scoring)
        for path in paths
    }
    require_columns(scoring.by if files else (), list(files.values()))
    return [
        check
        for path, file in files.items()
        for check in _on_file(audit, model, file, [own for at, own in required if at == path], scoring)
    ]


def _test_rows(workspace: Workspace, scoring: Scoring) -> FurtherRows:
    corpus, by = workspace.corpus, {name.casefold(): name for name in scoring.by}
    test, rows = corpus.test, corpus.rows.take(corpus.test)
    columns = {
        by[name.casefold()]: replace(own, codes=own.codes[test])
        for name, own in corpus.others.items()
        if name.casefold() in by
    }
    nowhere = np.zeros(len(test), bool)
    sides = corpus.task.take(test), corpus.groups[test], nowhere, ~nowhere
    return FurtherRows(TEST_ROWS, rows.texts, rows.tokens, *sides, columns, tuple(corpus.others))


def _on_file(
    audit: OpenAudit,
    model: str,
    file: FurtherRows,
    required: Sequence[Requirement],
    scoring: Scoring,
) -> Iterator[Check]:
    assert file.task is not None
    if not len(rows := file.unseen):
        raise InputError(f"{file.name} has no row that the model was not trained on. Give rows that are new to it.")
    names, positive = audit.workspace.corpus.label_names, positive_label(audit.workspace, scoring.positive)
    chances = probabilities(audit, model, file.rows)
    equalled = any(own.metric == "false_alarms_at_equal_recall" for own in required)
    reference = probabilities(audit, audit.models.resolve(None), file.rows) if equalled else None
    scored = ScoredSet.of(file.name, file.task, positive, file.groups, rows).scored(chances, reference)
    parts = [part for part in column_parts(file.columns, rows) if len(part.rows) >= LEAST_GROUP]
    figures = {file.name: (rows, scored.figures())} | {
        f"{file.name}, {part.by} {part.name}": (
            part.rows,
            scored.on(part.rows).figures() | scored.slice_figures(part.rows),
        )
        for part in parts
    }
    shared = len(file) - len(rows)
    for own in required:
        meaning = meaning_of(own.metric, names[positive])
        if figures[file.name][1][own.metric].value is None and own.metric != "precision":
            raise InputError(f"On {file.name}, {meaning} is undefined: the rows lack a label that it needs.")
        for place, (counted_rows, found) in figures.items():
            if (value := found[own.metric].value) is not None or place == file.name:
                note = f", without {shared:,} that it was trained on" * (shared > 0 and place == file.name)
                size = counted(len(counted_rows), "row") + note
                text = f"{meaning} is {'undefined' if value is None else percent(value)} on {place} ({size})"
                facts = {
                    "file": place,
                    "metric": own.metric,
                    "value": value,
                    "label": names[positive],
                    "shared": shared,
                }
                yield Check("eval", str(own), value is not None and own.holds(value), text, facts)
