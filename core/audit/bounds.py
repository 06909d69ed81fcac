"""The part of `check` that holds a model to floors and ceilings on labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import RowsByLabels
from ..formats.options import Input
from ..gate.bounds import Requirement
from ..gate.goals import Goal, Kind, Place
from ..gate.records import Check
from ..gate.rule import Contender, keeps, mends_complaints
from ..gate.slices import bound_checks
from ..metrics.figures import Figures
from ..metrics.further_rows import FurtherRows
from ..metrics.records import TEST_ROWS
from ..metrics.scored_sets import ScoredSet
from ..patch.proof import COMPLAINTS, PRODUCTION
from ..services.brief import as_file, kept_brief, without_training_rows
from ..services.further_files import Scoring, positive_label, read_further, require_columns
from ..workspace.workspace import Workspace
from .given_rows import live_model
from .opening import OpenAudit
from .scoring import probabilities

Required = Sequence[tuple[Path | None, Requirement]]
"""Each bound with the file that it must hold on. None is the test rows."""


def check_requirements(audit: OpenAudit, model: str, required: Required, scoring: Scoring) -> list[Check]:
    workspace, paths, checks = audit.workspace, dict.fromkeys(path for path, _ in required), list[Check]()
    live = live_model(audit)
    files = {
        path: read_further(workspace, Input(path), scoring, model=live) if path else _test_rows(workspace, scoring)
        for path in paths
    }
    require_columns(scoring.by if files else (), list(files.values()))
    for path, file in files.items():
        bounds = [bound for place, bound in required if place == path]
        chances = _beside_original(audit, model, file, bounds)
        checks += bound_checks(file, bounds, positive_label(workspace, scoring.positive), *chances)
    return checks


def check_brief(audit: OpenAudit, model: str, goal: Goal) -> list[Check]:
    """The complaints and the bounds that the workspace keeps. `goal` has the label that they are about."""
    workspace, brief = audit.workspace, kept_brief(audit.workspace)
    kinds: dict[Kind, FurtherRows] = {}
    if brief.complaints:
        kinds["complaints"] = as_file(workspace.corpus, COMPLAINTS, brief.complaints)
    if brief.bounds:
        rows = without_training_rows(workspace.corpus, brief).production
        kinds |= {"production": as_file(workspace.corpus, PRODUCTION, rows)} if rows else {}
        kinds["test"] = _test_rows(workspace, Scoring())
    figures = dict(
        figures_on(kind, file, goal.label, *_beside_original(audit, model, file, brief.bounds))
        for kind, file in kinds.items()
    )
    contender = Contender(model, figures)
    return [
        *mends_complaints(contender),
        *(test for bound in brief.bounds for test in keeps(contender, bound, goal.label)),
    ]


def figures_on(
    kind: Kind, file: FurtherRows, label: str, chances: RowsByLabels, original: RowsByLabels | None
) -> tuple[Place, list[Figures]]:
    assert file.task is not None
    scored = ScoredSet.of(file.name, file.task, file.task.names.index(label), file.groups, np.arange(len(file)))
    return Place(file.name, kind, len(file) // file.task.width), [scored.scored(chances, original).figures()]


def _beside_original(
    audit: OpenAudit, model: str, file: FurtherRows, bounds: Sequence[Requirement]
) -> tuple[RowsByLabels, RowsByLabels | None]:
    """The audited model is run only for a bound that equals one of its rates."""
    is_equalled = any("_at_equal_" in bound.metric for bound in bounds)
    original = probabilities(audit, audit.models.resolve(None), file.rows) if is_equalled else None
    return probabilities(audit, model, file.rows), original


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
