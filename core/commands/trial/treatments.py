"""Turns the remedies of a request into treatments: finds which suit the terms, and reads the rows to add."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.corpus.task import Record
from despur.core.display import counted, listed, unbound
from despur.core.errors import InputError, Message, Option, parts_of, warn
from despur.core.files.columns import AmbiguousColumns
from despur.core.files.options import Input, ReadOptions
from despur.core.repair.patch.labelled_rows import LabelledRows, near_copy_mask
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
    """Return a treatment for each remedy that is named, which must suit the terms, or else for every one that suits.

    In a trial, which has `data`, no added row may give away a row that judges. If that leaves none, the remedies that
    need rows are appended to `left_out`, each with the reason. Without that list, it is an error.
    """
    unsuited = not_suited(project, request, terms, data.taught if data else None)
    for name in request.remedies:
        if name in unsuited:
            raise InputError(*parts_of(unsuited[name]))
    names = list(dict.fromkeys(request.remedies)) or [name for name in REMEDIES if name not in unsuited]

    rows = _rows_to_add(project, request.add, request.scoring, terms, data) if request.add else ()
    if request.add and not rows:
        reason = f"Every row of {request.add.name} repeats a row that is tested on."
        if left_out is None or all(REMEDIES[name].needs_rows for name in names):
            raise InputError(f"{reason} Give ", Option("add"), " new rows.")
        left_out += [{"name": name, "reason": reason} for name in names if REMEDIES[name].needs_rows]
        names = [name for name in names if not REMEDIES[name].needs_rows]
    stored_as = keep_rows(project.workspace.folder, rows, is_private=False) if rows else None

    labels = tuple(project.spurious_labels(terms).items())
    chosen = []
    for name in names:
        entry = REMEDIES[name]
        treatment = Treatment(name, terms, request.strengths_of(name), labels=labels)
        if entry.combines:
            treatment = replace(treatment, plan=tuple(_remedy_of_each_term(project, terms).items()))
        if entry.needs_rows or entry.combines:
            treatment = replace(treatment, added=stored_as, new_rows=rows)
        chosen.append(treatment)
    return chosen


def not_suited(
    project: Project, request: TrialRequest, terms: tuple[str, ...], taught: LabelledRows | None = None
) -> dict[str, Message]:
    """Return why each remedy is left out, by its name. Where the user names remedies, only what cannot work is."""
    remedies_to_mix = len(set(_remedy_of_each_term(project, terms).values()))
    if request.add:
        remedies_to_mix += 1
    labels_by_term = project.spurious_labels(terms)
    reasons: dict[str, Message] = {}
    for name, entry in REMEDIES.items():
        if entry.needs_set:
            try:
                swappable_sets(project.workspace.corpus.rows, terms)
            except InputError as error:
                reasons[name] = error.args
        if entry.needs_rows and not request.add:
            reasons[name] = f"{name} needs rows of your own. Give them with ", Option("add"), "."
        elif request.remedies:
            continue
        elif entry.treats_model and not (taught and taught.production):
            reasons[name] = "It needs rows from production. Give them with ", Option("production"), "."
        elif entry.combines and remedies_to_mix < 2:
            reasons[name] = "Every term would get the same remedy."
        elif labels_by_term and not entry.heeds_labels:
            scoped_terms = listed(map(unbound, labels_by_term), 3)
            reasons[name] = f"It would take {scoped_terms} from labels that it is not spurious for."
        elif request.quick and not entry.is_promising:
            reasons[name] = "A quick trial does not try it."
    return reasons


def _remedy_of_each_term(project: Project, terms: tuple[str, ...]) -> dict[str, str]:
    """Return the plan of the remedy `mixed`: for each term, the remedy in its verdict, or else one that suits it."""
    corpus = project.workspace.corpus
    verdicts = project.verdicts()
    named = {}
    for term in terms:
        verdict = verdicts.get(unbound(term))
        if verdict and verdict.remedy:
            named[term] = verdict.remedy
    return plan_for(RemedyInput(corpus.rows, corpus.task, terms, plan=named, labels=project.spurious_labels(terms)))


def _rows_to_add(
    project: Project, path: Path, scoring: ScoringOptions, terms: tuple[str, ...], data: TrialData | None
) -> tuple[Record, ...]:
    """Read the user's rows, without those that contain or nearly copy a row that the model is judged on."""
    corpus = project.workspace.corpus
    reading = ReadOptions(label_map=scoring.reading.label_map)
    try:
        file = read_further(project.workspace, Input(path), ScoringOptions(reading))
    except AmbiguousColumns:
        # The options that name columns are chiefly for the files to score on, which may be of another shape.
        file = read_further(project.workspace, Input(path), ScoringOptions(scoring.reading))
    assert file.task is not None
    if corpus.task.loss == "one" and (unknown_labels := set(file.task.spelled()) - set(corpus.classes)):
        raise InputError(
            f"{path.name} has the label {listed(unknown_labels)}, which no training row has. Leave those rows out."
        )

    held_out = np.union1d(corpus.test, corpus.validation) if data else corpus.test
    judged_on = [(corpus.rows.take(held_out), corpus.task.take(held_out))]
    if data:
        judged_on.append((data.taught.rows, data.taught.task))
        judged_on += [(other.rows, other.task) for other in data.files if other.task is not None]
    is_leak = file.in_test | near_copy_mask(corpus, terms, (file.rows, file.task), *judged_on)
    if is_leak.any() and not is_leak.all():
        count = counted(int(is_leak.sum()) // corpus.task.width, "row")
        warn(f"Left out {count} of {path.name} that would give away a row which the remedy is judged on.")
    kept = np.flatnonzero(~is_leak)
    return tuple(file.task.take(kept).records(file.texts.take(kept)))
