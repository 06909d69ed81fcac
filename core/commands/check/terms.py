"""The part of `check` that tests the spurious terms, in the data and in the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.display import listed, unbound, with_terms_unbound
from despur.core.errors import InputError, Option
from despur.core.models.model import Model
from despur.core.models.spec import TrainingData
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.shortcuts.data_tests import check_data, groups_of
from despur.core.proof.shortcuts.probes import Probe, probes_for
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, react
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.repair.fix.records import Fix
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.workspace.log.ledger import Verdict, spurious_labels
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.models.rulings import Ruling
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import Workspace

_SECONDS, _LEAST_TEST_ROWS = 4, 50


class CheckSubject(NamedTuple):
    """What is checked."""

    model: str | None
    corpus: Corpus
    data: TrainingData
    ruling: Ruling | None
    """Of the last trial or fix that tested the model."""
    is_new_data: bool
    rate: float
    flips: float | None


def check_terms(
    project: Project | None, subject: CheckSubject, verdicts: Sequence[Verdict], terms: Sequence[str]
) -> list[Check]:
    """Whether each spurious term still gives the label away, and whether it still moves the model."""
    workspace, corpus, model = project.workspace if project else None, subject.corpus, subject.model
    _require_fields(terms, corpus)
    audited, genuine = (
        _audited(workspace, corpus, needed=model is not None),
        [it.term for it in verdicts if it.verdict == GENUINE],
    )
    context = Context(
        cache(lambda: audited.rows.take(audited.train)), workspace.verdicts.sets() if workspace else {}, genuine
    )
    terms, genuine = (
        [bind(Speller.of(audited.tokens.vocabulary), term, context) for term in side] for side in (terms, genuine)
    )
    # A column that the new data lacks would be in no row, and pass.
    for term in (term for term in terms if term.startswith("<column:")):
        bind(Speller.of(corpus.tokens.vocabulary), term, Context(lambda: corpus.rows))
    labels = spurious_labels(verdicts, terms, audited.classes)
    recipe = project.models.recipes()[model] if project and model else None
    # A fix chose the members of a set by the original model, and a patch of it is held to the same.
    loaded = (
        project.models.get(
            subject.ruling.round.original if subject.ruling and isinstance(subject.ruling.round, Fix) else model
        )
        if project and model and terms
        else None
    )
    probes, neutral = probes_for(audited, terms, genuine, labels, loaded)
    checks = check_data(subject.data, groups_of(corpus, subject.data), terms, subject.rate, probes, labels)
    if (
        recipe
        and not subject.is_new_data
        and (recipe.patch or recipe.shifts)
        and not (recipe.treatment and recipe.treatment.remedy)
    ):
        checks = [
            Check.note(CheckKind.DATA, term, "this remedy changed the model, and left its training rows as they were")
            for term in terms
        ]
    if project and model and terms:
        rows = replace(corpus, task=corpus.task.numbered_as(audited.classes))
        checks += _of_model(project.models.get(model), rows, probes, neutral, subject)
        tested = {probe.term for probe in probes}
        checks += [
            Check.note(CheckKind.MODEL, term, "no training row has it, so the model has not learned it")
            for term in terms
            if term not in tested
        ]
    return [replace(it, **with_terms_unbound(vars(it))) if "<" in repr(it) else it for it in checks]


def _of_model(
    model: Model, corpus: Corpus, probes: Sequence[Probe], neutral: Sequence[Probe], subject: CheckSubject
) -> list[Check]:
    """A model of a trial is tested as it was there: on the same rows, and with the same allowances."""
    ruling = subject.ruling
    allowed = {term.term: term.allowance for term in ruling.probes} if ruling and not subject.is_new_data else {}
    among = (
        choosing_rows(corpus)
        if allowed
        else corpus.test
        if len(corpus.test) >= _LEAST_TEST_ROWS
        else np.arange(len(corpus))
    )

    def reactions(tried: Sequence[Probe]) -> list[Reactions]:
        rows = probe_rows(model, corpus, among, len(tried), *[_SECONDS] * (not allowed))
        return [react(model, corpus, rows, tried, neutral)]

    if not probes:
        return []
    reliances = Reliances(corpus, probes, found := reactions(probes), partial(reactions, neutral), model.pretrained)
    limits = [
        subject.flips
        if subject.flips is not None
        else allowed.get(unbound(probe.term)) or reliances.probed[at].allowance
        for at, probe in enumerate(probes)
    ]
    checks = reliances.checks(found, [is_erased(model, corpus, probe) for probe in probes], limits)
    spellings = [
        Check.note(
            CheckKind.SPELLING, word, f"it looks like {probe.term} and goes with the same label, but has no verdict"
        )
        for probe in probes
        for word in probe.lookalikes
    ]
    return checks + spellings


def _audited(workspace: Workspace | None, checked: Corpus, needed: bool) -> Corpus:
    """The rows to learn a term's companions from: those of the audit, since a repair takes the term out of new data."""
    try:
        return (
            workspace.corpus
            if (workspace and workspace.corpus.texts.fields == checked.texts.fields) or (needed and workspace)
            else checked
        )
    except InputError:
        if needed:
            raise
        return checked


def _require_fields(terms: Sequence[str], corpus: Corpus) -> None:
    """Such a term would be in no row, and a renamed column would pass the check."""
    speller = Speller.of(corpus.tokens.vocabulary)
    for term in terms:
        if name := speller.unknown_field(term):
            raise InputError(
                f"The term '{term}' is for the field {name} of a pair, and the text is {listed(speller.field_names)}. "
                "Give ",
                Option("text"),
                " for each field, with the columns named as in the audit.",
            )
