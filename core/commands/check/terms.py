"""The part of `check` that tests the spurious terms, in the data and in the model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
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
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, reactions_to
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.repair.fix.records import Fix
from despur.core.repair.trial.recipes import Recipe
from despur.core.terms.parser import bind, term_of
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context
from despur.core.terms.traits import ColumnValue
from despur.core.workspace.log.ledger import Verdict, spurious_labels
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.models.rulings import Ruling
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import Workspace

# A model that no round has probed gets as many rows as it reads in about this time.
_PROBING_SECONDS = 4
# With fewer test rows than this, the terms are inserted into any rows of the corpus.
_LEAST_TEST_ROWS = 50


class CheckSubject(NamedTuple):
    """The model and the data that are checked, and how strictly."""

    model: str | None
    """The model's id, or None if only the data is checked."""
    corpus: Corpus
    data: TrainingData
    """The training rows of that corpus, after any remedy."""
    ruling: Ruling | None
    """That of the last trial or fix that tested the model."""
    is_new_data: bool
    false_discovery_rate: float
    max_flips: float | None
    """The user's limit on the share of predictions that a term may change, in place of each term's allowance."""


def check_terms(
    project: Project | None, subject: CheckSubject, verdicts: Sequence[Verdict], terms: Sequence[str]
) -> list[Check]:
    """Test whether each of the spurious `terms` still gives the label away, and whether it still moves the model."""
    workspace = project.workspace if project else None
    corpus = subject.corpus
    _require_fields(terms, corpus)
    audited = _corpus_to_learn_from(workspace, corpus, needs_audit=subject.model is not None)
    terms, genuine = _bound_terms(workspace, audited, terms, verdicts)
    _require_columns(terms, corpus)
    labels = spurious_labels(verdicts, terms, audited.classes)

    recipe = project.models.recipes()[subject.model] if project and subject.model else None
    choosing_model = _model_that_chooses_members(project, subject) if terms else None
    probes, neutral = probes_for(audited, terms, genuine, labels, choosing_model)
    if recipe and not subject.is_new_data and _changes_only_the_model(recipe):
        text = "this remedy changed the model, and left its training rows as they were"
        checks = [Check.note(CheckKind.DATA, term, text) for term in terms]
    else:
        groups = groups_of(corpus, subject.data)
        checks = check_data(subject.data, groups, terms, subject.false_discovery_rate, probes, labels)

    if project and subject.model and terms:
        renumbered = replace(corpus, task=corpus.task.numbered_as(audited.classes))
        checks += _reliance_checks(project.models.get(subject.model), renumbered, probes, neutral, subject)
        checks += _lookalike_notes(probes)
        probed_terms = {probe.term for probe in probes}
        text = "no training row has it, so the model has not learned it"
        checks += [Check.note(CheckKind.MODEL, term, text) for term in terms if term not in probed_terms]
    return list(map(_without_set_members, checks))


def _bound_terms(
    workspace: Workspace | None, audited: Corpus, spurious: Sequence[str], verdicts: Sequence[Verdict]
) -> tuple[list[str], list[str]]:
    """Return the spurious terms and the genuine ones, each with its sets spelled out."""
    genuine = [verdict.term for verdict in verdicts if verdict.verdict == GENUINE]
    training_rows = cache(lambda: audited.rows.take(audited.train))
    context = Context(training_rows, workspace.verdicts.sets() if workspace else {}, genuine)
    speller = Speller.of(audited.tokens.vocabulary)
    return [bind(speller, term, context) for term in spurious], [bind(speller, term, context) for term in genuine]


def _model_that_chooses_members(project: Project | None, subject: CheckSubject) -> Model | None:
    """Return the model by which the members of a set are chosen for probing.

    A fix chose them by the original model, and a patch of it is held to the same.
    """
    if not (project and subject.model):
        return None
    if subject.ruling and isinstance(subject.ruling.round, Fix):
        return project.models.get(subject.ruling.round.original)
    return project.models.get(subject.model)


def _changes_only_the_model(recipe: Recipe) -> bool:
    treats_data = recipe.treatment and recipe.treatment.remedy
    return bool(recipe.patch or recipe.shifts) and not treats_data


def _reliance_checks(
    model: Model, corpus: Corpus, probes: Sequence[Probe], neutral: Sequence[Probe], subject: CheckSubject
) -> list[Check]:
    """Test how many predictions each probe changes.

    A model of a trial is tested as it was there: on the same rows, and with the same allowances.
    """
    if not probes:
        return []
    earlier_allowances = {}
    if subject.ruling and not subject.is_new_data:
        earlier_allowances = {probed.term: probed.allowance for probed in subject.ruling.probes}
    if earlier_allowances:
        rows_for = partial(probe_rows, model, corpus, choosing_rows(corpus))
    else:
        pool = corpus.test if len(corpus.test) >= _LEAST_TEST_ROWS else np.arange(len(corpus))
        rows_for = partial(probe_rows, model, corpus, pool, seconds=_PROBING_SECONDS)

    def measure(inserted: Sequence[Probe]) -> list[Reactions]:
        return [reactions_to(model, corpus, rows_for(len(inserted)), inserted, neutral)]

    reactions = measure(probes)
    reliances = Reliances(corpus, probes, reactions, partial(measure, neutral), model.pretrained)
    if subject.max_flips is not None:
        limits = [subject.max_flips] * len(probes)
    else:
        limits = [
            earlier_allowances.get(unbound(probe.term)) or reliances.probed[index].allowance
            for index, probe in enumerate(probes)
        ]
    return reliances.checks(reactions, [is_erased(model, corpus, probe) for probe in probes], limits)


def _lookalike_notes(probes: Sequence[Probe]) -> Iterator[Check]:
    """Note each word that may be another spelling of a spurious term."""
    for probe in probes:
        text = f"it looks like {probe.term} and goes with the same label, but has no verdict"
        for word in probe.lookalikes:
            yield Check.note(CheckKind.SPELLING, word, text)


def _without_set_members(check: Check) -> Check:
    """Return a check that names each set as the user does, without its members spelled out."""
    may_hold_a_set = "<" in repr(check)
    return replace(check, **with_terms_unbound(vars(check))) if may_hold_a_set else check


def _corpus_to_learn_from(workspace: Workspace | None, checked: Corpus, needs_audit: bool) -> Corpus:
    """Return the rows to learn a term's companions from.

    They are the audit's wherever it can be read and has the same fields, since a repair takes the term out of new data.
    """
    if workspace is None:
        return checked
    if needs_audit:
        return workspace.corpus
    with suppress(InputError):
        if workspace.corpus.texts.fields == checked.texts.fields:
            return workspace.corpus
    return checked


def _require_fields(terms: Sequence[str], corpus: Corpus) -> None:
    """Refuse a term of a field that the corpus lacks. It would be in no row, so a renamed column would pass."""
    speller = Speller.of(corpus.tokens.vocabulary)
    for term in terms:
        if name := speller.unknown_field(term):
            raise InputError(
                f"The term '{term}' is for the field {name} of a pair, and the text is {listed(speller.field_names)}. "
                "Give ",
                Option("text"),
                " for each field, with the columns named as in the audit.",
            )


def _require_columns(terms: Sequence[str], corpus: Corpus) -> None:
    """Refuse a term of a column that the corpus lacks, which would be in no row, and pass. Binding it raises."""
    for spelling in terms:
        term = term_of(corpus.rows, spelling)
        if isinstance(term, ColumnValue):
            term.bound(Context(lambda: corpus.rows))
