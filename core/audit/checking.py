"""`despur check`: gathers the verdicts, the data and the model from wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.association import FALSE_DISCOVERY_RATE
from ..corpus.corpus import Corpus
from ..corpus.tokenizer import Tokenizer
from ..detect.candidates import Candidate, Query
from ..detect.detector_input import DetectorInput
from ..detect.detectors import detector
from ..detect.registry import DEFAULT
from ..display import listed, with_terms_unbound
from ..errors import Command, InputError, Option, warn
from ..features.feature import Context
from ..features.parser import bind, feature_of
from ..features.sets import TermSet
from ..features.spelling import Speller
from ..formats.options import Input, ReadOptions
from ..gate.bounds import Requirement
from ..gate.checks import Check, check_data, check_model, check_swapped
from ..gate.probes import chance_probes, make_probes
from ..models.spec import TrainingData
from ..remedy.registry import REMEDIES
from ..services.further_files import Scoring
from ..services.staleness import of_input, warn_of_disputes
from ..trial.recipes import Treatment
from ..workspace.ledger import Verdict
from ..workspace.log_lines import GENUINE, SPURIOUS
from ..workspace.verdict_files import read_verdicts
from ..workspace.verdicts import VERDICTS_FILE
from ..workspace.workspace import Workspace
from .auditing import AuditRequest
from .bounds import check_harm, check_requirements
from .judging import spurious_labels
from .opening import Caller, OpenAudit, open_audit, open_if_audited
from .scanning import ranking


@dataclass(frozen=True)
class CheckRequest:
    inputs: Sequence[Input] = ()
    """New data. Without it, the data is what the model was trained on."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    verdicts: Path | None = None
    weight: str | None = None
    model: str | None = None
    use_model: bool = True
    rate: float = FALSE_DISCOVERY_RATE
    flips: float | None = None
    """The reliance that is allowed. Without it, as much as in a trial."""
    unjudged: int = 0
    """How many of the best significant candidates must have a verdict."""
    preset: str | None = None
    language: str | None = None
    """How to tokenise new data where there is no audit to say."""
    required: Sequence[tuple[Path | None, Requirement]] = ()
    """Each with the file that it must hold on. None is the test rows."""
    scoring: Scoring = field(default_factory=Scoring)
    only_bounds: bool = False


def run_check(folder: Path, request: CheckRequest, caller: Caller) -> dict[str, Any]:
    audit = open_if_audited(folder, caller) if request.inputs else open_audit(folder, caller)
    verdicts, workspace = _verdicts(folder, request, audit is not None), audit.workspace if audit else None
    warn_of_disputes(verdicts)
    terms, genuine = ([own.term for own in verdicts if own.verdict == kind] for kind in (SPURIOUS, GENUINE))
    if request.only_bounds and not request.required:
        raise InputError(Option("only_bounds"), " needs a bound. Give one with ", Option("require", "recall>=0.6"), ".")
    terms = [] if request.only_bounds else terms
    if not (terms or request.required):
        warn("No term is marked spurious, so there is none to check.")
    model = _model(audit, request)
    corpus, data = _audited_data(audit, model) if audit and not request.inputs else _new_data(request, workspace)
    _require_fields(terms, corpus)
    audited = _audited(workspace, corpus, needed=model is not None)
    context = Context(
        cache(lambda: audited.rows.take(audited.train)), workspace.verdicts.sets() if workspace else {}, genuine
    )
    terms, genuine = (
        [bind(Speller.of(audited.tokens.vocabulary), term, context) for term in own] for own in (terms, genuine)
    )
    # A column that the new data lacks would be in no row, and pass.
    for term in (term for term in terms if term.startswith("<column:")):
        bind(Speller.of(corpus.tokens.vocabulary), term, Context(lambda: corpus.rows))
    swapped = _swapped(audit, model, terms) if audit and model and not request.inputs else []
    labels = spurious_labels(verdicts, terms, audited.classes)
    probes = make_probes(audited, terms := [term for term in terms if term not in swapped], genuine, labels)
    groups = corpus.groups[corpus.train]
    if data.origins is not None:
        groups = np.where(data.origins < 0, len(corpus) + np.arange(len(data.origins)), groups[data.origins]).astype(
            np.int32
        )
    checks = check_data(data, groups, terms, request.rate, probes, labels)
    if audit and model:
        if probes:
            rows = replace(corpus, task=corpus.task.numbered_as(audited.classes))
            checks += check_model(rows, probes, chance_probes(audited, terms), audit.models.get(model), request.flips)
        for term in swapped:
            untreated = replace(audit.models.recipes()[model], treatment=Treatment())
            pair = audit.models.get(model), audit.models.get(audit.models.id_of(untreated), untreated)
            checks.append(check_swapped(corpus, term, *pair, request.flips))
        checks += check_harm(audit.workspace.trials, model) if not request.required else []
        checks += check_requirements(audit, model, request.required, request.scoring)
    if request.unjudged:
        query, given = Query(DEFAULT), DetectorInput(corpus, progress=caller.progress)
        found = ranking(audit, query) if audit and not request.inputs else detector(DEFAULT).rank(given, query)
        checks += _unjudged(found.candidates, verdicts, request.unjudged)
    return {
        "passed": all(check.passed for check in checks),
        "rows": len(data.used),
        "model": model,
        "checks": with_terms_unbound([check.to_json() for check in checks]),
    }


def _model(audit: OpenAudit | None, request: CheckRequest) -> str | None:
    if audit and request.use_model and (request.model or audit.models.default):
        return audit.models.resolve(request.model)
    if request.required:
        raise InputError(Option("require"), " needs the model of an audit, and none is being checked.")
    return None


def _swapped(audit: OpenAudit, model: str, terms: Sequence[str]) -> list[str]:
    """The sets that the model was taught to read alike. Naming some member may still predict the label."""
    treatment, rows = audit.models.recipes()[model].treatment or Treatment(), audit.workspace.corpus.rows
    remedies = {term: treatment.remedy_of(term) for term in terms if term in treatment.terms}
    return [
        term
        for term, own in remedies.items()
        if own and REMEDIES[own].needs_set and isinstance(feature_of(rows, term), TermSet)
    ]


def _audited_data(audit: OpenAudit, model: str | None) -> tuple[Corpus, TrainingData]:
    if changed := of_input(audit.workspace):
        raise InputError(f"{changed[0]} Give it as the data to check, or first ", Command("audit"))
    corpus = audit.workspace.corpus
    return corpus, audit.models.whole(audit.models.recipes()[model]).repaired(corpus)[0] if model else TrainingData.of(
        corpus, 0
    )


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


def _verdicts(folder: Path, request: CheckRequest, has_audit: bool) -> list[Verdict]:
    if request.verdicts is not None:
        return read_verdicts(request.verdicts)
    if not (has_audit or (folder / VERDICTS_FILE).exists()):
        raise InputError(
            f"There are no verdicts in {folder}. Name a file of them with ",
            Option("verdicts"),
            ", or another ",
            Option("workspace"),
            ".",
        )
    return read_verdicts(folder) if (folder / VERDICTS_FILE).exists() else []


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


def _tokenizer(request: CheckRequest, workspace: Workspace | None) -> Tokenizer:
    if workspace and not (request.preset or request.language):
        return workspace.settings.tokenizer
    return AuditRequest((), preset=request.preset, language=request.language or "english").tokenizer()


def _new_data(request: CheckRequest, workspace: Workspace | None) -> tuple[Corpus, TrainingData]:
    from ..corpus.reading import read_corpus

    options, tokenizer = request.reading, _tokenizer(request, workspace)
    reading = read_corpus(
        request.inputs, options, like=workspace.settings.further_options if workspace else None, keep_split=True
    )
    dataset = reading.dataset()
    is_test = np.zeros(len(reading.kept), bool) if dataset.given_test is None else dataset.given_test
    corpus = Corpus.build(replace(dataset, given_test=is_test), tokenizer)
    data = TrainingData.of(corpus, 0)
    return corpus, data if request.weight is None else replace(
        data, weights=reading.numbers(request.weight, "weight")[corpus.train]
    )


def _unjudged(candidates: Sequence[Candidate], verdicts: Sequence[Verdict], count: int) -> list[Check]:
    judged = {verdict.term for verdict in verdicts}
    return [
        Check(
            "verdict",
            entry.term,
            False,
            f"a strong candidate for {entry.label}, in {entry.rows:,} rows, with no verdict",
        )
        for entry in [entry for entry in candidates if entry.significant][:count]
        if judged.isdisjoint([entry.term, *entry.also[:5]])
    ]
