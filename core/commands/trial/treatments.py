"""From the remedies that were asked for to treatments: which suit the filter, each term's own, and rows to add."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.corpus.task import Record
from despur.core.display import counted, listed, unbound
from despur.core.errors import InputError, Message, Option, parts_of, warn
from despur.core.files.options import Input, ReadOptions
from despur.core.repair.patch.labelled_rows import LabelledRows, copied
from despur.core.repair.remedies.mixed import plan_for
from despur.core.repair.remedies.registry import REMEDIES
from despur.core.repair.remedies.repair import RemedyInput
from despur.core.repair.remedies.swap import swappable_sets
from despur.core.repair.trial.plan import TrialData
from despur.core.repair.trial.recipes import Treatment
from despur.core.workspace.project import Project
from despur.core.workspace.rows.further_files import ScoringOptions, read_further
from despur.core.workspace.storage.added_rows import keep_rows

from .request import TrialRequest


def treatments(
    project: Project,
    request: TrialRequest,
    terms: tuple[str, ...],
    data: TrialData | None = None,
    left_out: list[dict[str, str]] | None = None,
) -> list[Treatment]:
    """A remedy that was named must suit. In a trial, which has `data`, no added row gives away a row that judges."""
    unsuited, found = not_suited(project, request, terms, data.taught if data else None), []
    for name in (name for name in request.remedies if name in unsuited):
        raise InputError(*parts_of(unsuited[name]))
    names = list(dict.fromkeys(request.remedies or (name for name in REMEDIES if name not in unsuited)))
    rows = new_rows(project, request.add, request.scoring, terms, data) if request.add else ()
    if request.add and not rows:
        reason = f"Every row of {request.add.name} repeats a row that is tested on."
        if left_out is None or all(REMEDIES[name].needs_rows for name in names):
            raise InputError(f"{reason} Give ", Option("add"), " new rows.")
        left_out += [{"name": name, "reason": reason} for name in names if REMEDIES[name].needs_rows]
        names = [name for name in names if not REMEDIES[name].needs_rows]
    added = keep_rows(project.workspace.folder, rows, is_private=False) if rows else None
    for name, entry in ((name, REMEDIES[name]) for name in names):
        treatment = Treatment(
            name, terms, request.strengths_of(name), labels=tuple(project.spurious_labels(terms).items())
        )
        treatment = replace(treatment, plan=tuple(_plan(project, terms).items())) if entry.combines else treatment
        found.append(
            replace(treatment, added=added, new_rows=rows) if entry.needs_rows or entry.combines else treatment
        )
    return found


def not_suited(
    project: Project, request: TrialRequest, terms: tuple[str, ...], taught: LabelledRows | None = None
) -> dict[str, Message]:
    """By remedy, why it is left out."""
    reasons: dict[str, Message] = {}
    kinds, scoped = len(set(_plan(project, terms).values())) + bool(request.add), project.spurious_labels(terms)
    for name, entry in REMEDIES.items():
        try:
            if entry.needs_set:
                swappable_sets(project.workspace.corpus.rows, terms)
        except InputError as error:
            reasons[name] = error.args
        if entry.needs_rows and not request.add:
            reasons[name] = f"{name} needs rows of your own. Give them with ", Option("add"), "."
        elif request.remedies:
            continue
        elif entry.treats_model and not (taught and taught.production):
            reasons[name] = "It needs rows from production. Give them with ", Option("production"), "."
        elif entry.combines and kinds < 2:
            reasons[name] = "Every term would get the same remedy."
        elif scoped and not entry.heeds_labels:
            reasons[name] = f"It would take {listed(map(unbound, scoped), 3)} from labels that it is not spurious for."
        elif request.quick and not entry.is_promising:
            reasons[name] = "A quick trial does not try it."
    return reasons


def _plan(project: Project, terms: tuple[str, ...]) -> dict[str, str]:
    corpus, verdicts = project.workspace.corpus, project.workspace.verdicts.current()
    named = {term: own.remedy for term in terms if (own := verdicts.get(unbound(term))) and own.remedy}
    return plan_for(RemedyInput(corpus.rows, corpus.task, terms, plan=named, labels=project.spurious_labels(terms)))


def new_rows(
    project: Project, path: Path, scoring: ScoringOptions, terms: tuple[str, ...], data: TrialData | None
) -> tuple[Record, ...]:
    """A row that contains one that the model is judged on, or is a near-copy of one, would flatter it."""
    corpus, reading = project.workspace.corpus, ReadOptions(label_map=scoring.reading.label_map)
    file = read_further(project.workspace, Input(path), ScoringOptions(reading))
    assert file.task is not None
    if corpus.task.loss == "one" and (strangers := set(file.task.spelled()) - set(corpus.classes)):
        raise InputError(
            f"{path.name} has the label {listed(strangers)}, which no training row has. Leave those rows out."
        )
    held_out = np.union1d(corpus.test, corpus.validation) if data else corpus.test
    judges = [(corpus.rows.take(held_out), corpus.task.take(held_out))]
    if data:
        judges += [
            (data.taught.rows, data.taught.task),
            *((it.rows, it.task) for it in data.files if it.task is not None),
        ]
    is_tested = file.in_test | copied(corpus, terms, (file.rows, file.task), *judges)
    if is_tested.any() and not is_tested.all():
        count = counted(int(is_tested.sum()) // corpus.task.width, "row")
        warn(f"Left out {count} of {path.name} that would give away a row which the remedy is judged on.")
    kept = np.flatnonzero(~is_tested)
    return tuple(file.task.take(kept).records(file.texts.take(kept)))
