"""`despur check` of a saved folder, which needs no workspace."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..corpus.labels import label_number, usual_positive
from ..display import percent
from ..errors import InputError, Option
from ..formats.options import Input
from ..gate.records import Check
from ..gate.rule import Contender, harms, improves, within_bounds
from ..gate.slices import bound_checks
from ..metrics.bootstrap import mean_value
from ..metrics.further_rows import FurtherRows
from ..services.folders import Gate, GateRows, Saved, read_gate
from ..services.further_files import Scoring, read_like, require_columns
from ..services.live_model import LiveModel
from .bounds import Required, figures_on


def check_folder(folder: Path, saved: Saved, required: Required, files: list[Path], scoring: Scoring) -> list[Check]:
    """Its own rows are tested again, and its own bounds also hold on the `files`."""
    gate, rows = read_gate(folder)
    checks = list(_on_its_rows(saved, gate, rows)) if gate else []
    if any(path is None for path, _ in required):
        raise InputError("A folder has no test rows. Name the file for each bound with ", Option("eval"), ".")
    required = [*required, *((path, bound) for path in files for bound in (gate.goal.bounds if gate else ()))]
    if bare := [path for path in files if all(path != place for place, _ in required)]:
        raise InputError(f"Say what {bare[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    names = saved.like.names
    live = LiveModel(lambda: saved.model, saved.tokenizer, learned=[row for part in rows for row in part.records])
    named = scoring.positive or (gate.goal.label if gate else saved.like.options.positive)
    for path in dict.fromkeys(path for path, _ in required if path):
        file = read_like(saved.like, Input(path), scoring, True, partial(FurtherRows.alone, saved.tokenizer), live)
        require_columns(scoring.by, [file])
        bounds = list(dict.fromkeys(bound for place, bound in required if place == path))
        if equalled := [bound for bound in bounds if "_at_equal_" in bound.metric]:
            checks += [
                Check.not_made("eval", str(bound), "it needs the original model, which the folder lacks")
                for bound in equalled
            ]
        assert file.task is not None
        positive = label_number(names, named) if named else usual_positive(names, file.task.sizes())
        checks += bound_checks(
            file, [it for it in bounds if it not in equalled], positive, saved.model.probabilities(file.rows), None
        )
    if not any(check.made for check in checks):
        raise InputError(
            f"{folder} holds no rows to test on. Give a labelled file with ",
            Option("eval"),
            ", and what it must meet with ",
            Option("require"),
            ".",
        )
    return checks


def _on_its_rows(saved: Saved, gate: Gate, rows: list[GateRows]) -> Iterator[Check]:
    if not rows:
        yield from [Check.not_made("complaints", "complaints", "the folder was saved without its rows")] * bool(
            gate.complaints
        )
        yield from (
            Check.not_made("eval", str(bound), "the folder was saved without its rows") for bound in gate.goal.bounds
        )
        return
    model, original, goal = Contender("", {}), Contender("", {}), gate.goal
    for part in rows:
        file = FurtherRows.alone(
            saved.tokenizer, part.name, *saved.like.no_rows().of_records(part.records, saved.fields)
        )
        before, now = np.array(part.original), saved.model.probabilities(file.rows)
        model, original = (
            replace(side, figures={**side.figures, **dict([figures_on(part.kind, file, goal.label, chances, before)])})
            for side, chances in ((model, now), (original, before))
        )
    for test in within_bounds(model, original, goal):
        is_worse = test.test == "complaints" and test.facts["wrong"] > gate.wrong_complaints + gate.complaints // 20
        yield (
            replace(test, passed=False, text=f"{test.text}, against {gate.wrong_complaints:,} when it was saved")
            if is_worse
            else test
        )
    harmed = {harm.file for harm in harms(model, original, goal)}
    for place in (place for place in model.places("corpus") if place.name not in harmed):
        areas = (percent(mean_value(side.draws(place, "auc"))) for side in (original, model))
        text = f"it orders {place.size:,} {place.name} without a spurious term about as well: AUC {' -> '.join(areas)}"
        yield Check("harm", place.name, True, text)
    if goal.on == "production":
        yield from (
            replace(test, text=f"{test.text}, which flatters it, since it learned from those rows")
            for test in improves(model, original, goal, 1)
        )
