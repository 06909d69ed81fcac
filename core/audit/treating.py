"""From the remedies that were asked for to treatments: which suit the filter, each term's own, and rows to add."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..display import counted, listed, unbound
from ..errors import InputError, Message, Option, parts_of, warn
from ..formats.options import Input, ReadOptions
from ..metrics.further_rows import FurtherRows
from ..remedy.mixed import plan_for
from ..remedy.registry import REMEDIES
from ..remedy.repair import RemedyInput
from ..remedy.swap import swappable_sets
from ..services.further_files import Scoring, read_further
from ..trial.recipes import Treatment
from ..workspace.added_rows import keep_rows
from .judging import scopes
from .opening import OpenAudit
from .trial_request import TrialRequest


def treatments(
    audit: OpenAudit, request: TrialRequest, terms: tuple[str, ...], kept_apart: Sequence[FurtherRows] = ()
) -> list[Treatment]:
    """A remedy that was named must suit. No added row repeats a row of `kept_apart`."""
    unsuited = not_suited(audit, request, terms)
    for name in (name for name in request.remedies if name in unsuited):
        raise InputError(*parts_of(unsuited[name]))
    rows = new_rows(audit, request.add, request.scoring, kept_apart) if request.add else ()
    added, found = keep_rows(audit.workspace.folder, rows) if rows else None, []
    for name in dict.fromkeys(request.remedies or (own for own in REMEDIES if own not in unsuited)):
        own, entry = (
            Treatment(name, terms, request.options_of(name), labels=tuple(scopes(audit, terms).items())),
            REMEDIES[name],
        )
        own = replace(own, plan=tuple(_plan(audit, terms).items())) if entry.combines else own
        found.append(replace(own, added=added, new_rows=rows) if entry.needs_rows or entry.combines else own)
    return found


def not_suited(audit: OpenAudit, request: TrialRequest, terms: tuple[str, ...]) -> dict[str, Message]:
    """By remedy, why it is left out."""
    reasons: dict[str, Message] = {}
    kinds = len(set(_plan(audit, terms).values())) + bool(request.add)
    for name, entry in REMEDIES.items():
        try:
            if entry.needs_set:
                swappable_sets(audit.workspace.corpus.rows, terms)
        except InputError as error:
            reasons[name] = error.args
        if entry.needs_rows and not request.add:
            reasons[name] = f"{name} needs rows of your own. Give them with ", Option("add"), "."
        elif entry.combines and kinds < 2 and not request.remedies:
            reasons[name] = "Every term would get the same remedy."
        elif request.quick and not (entry.is_promising or request.remedies):
            reasons[name] = "A quick trial does not try it."
    return reasons


def _plan(audit: OpenAudit, terms: tuple[str, ...]) -> dict[str, str]:
    corpus, verdicts = audit.workspace.corpus, audit.workspace.verdicts.current()
    named = {term: own.remedy for term in terms if (own := verdicts.get(unbound(term))) and own.remedy}
    return plan_for(RemedyInput(corpus.rows, corpus.task, terms, plan=named, labels=scopes(audit, terms)))


def new_rows(
    audit: OpenAudit, path: Path, scoring: Scoring, kept_apart: Sequence[FurtherRows]
) -> tuple[tuple[str, ...], ...]:
    """A row that the model is then tested on would flatter it, so it is left out."""
    corpus, own = audit.workspace.corpus, ReadOptions(label_map=scoring.reading.label_map)
    if corpus.task.loss != "one":
        raise InputError(Option("add"), " takes rows with one label each. Add these to the corpus, and audit it again.")
    file = read_further(audit.workspace, Input(path), Scoring(own))
    assert file.task is not None
    if strangers := set(file.task.spelled()) - set(corpus.classes):
        raise InputError(
            f"{path.name} has the label {listed(strangers)}, which no training row has. Leave those rows out."
        )
    is_tested = np.any([file.in_test, *(file.repeats(other) for other in kept_apart)], axis=0)
    if is_tested.all():
        raise InputError(
            f"Every row of {path.name} repeats a row that is tested on. Give ", Option("add"), " new rows."
        )
    if is_tested.any():
        warn(
            f"Left out {counted(int(is_tested.sum()), 'row')} of {path.name} "
            "that the test rows or a file to score on have too."
        )
    kept = np.flatnonzero(~is_tested)
    return tuple(zip(*file.texts.take(kept).columns(), file.task.spelled(kept), strict=True))
