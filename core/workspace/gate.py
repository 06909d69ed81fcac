"""`despur check`: gathers the verdicts, the data and the model from wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from ..corpus.labels import label_key
from ..corpus.matching import speller_of
from ..corpus.reading.options import Input, ReadOptions
from ..corpus.tokenizer import Tokenizer
from ..detect import DEFAULT, detector
from ..detect.candidates import Candidate, Query
from ..detect.scene import Scene
from ..detect.statistics import FALSE_DISCOVERY_RATE
from ..errors import InputError, Option, listed, warn
from ..evaluate.checking import Check, check_data, check_model
from ..evaluate.probes import chance_probes, make_probes
from ..evaluate.requirements import Requirement
from ..models.spec import Resources, TrainingData
from ..progress import Progress
from .further_files import Scoring
from .gate_requirements import check_harm, check_requirements
from .history import History
from .models import Models
from .opening import AuditRequest
from .scans import Scans
from .verdict_files import read_verdicts
from .verdicts import GENUINE, SPURIOUS, VERDICTS_FILE, Verdict, VerdictLog
from .workspace import Workspace, read_settings, settings_if_any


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


def run_check(folder: Path, request: CheckRequest, resources: Resources, progress: Progress) -> dict[str, Any]:
    settings = settings_if_any(folder) if request.inputs else read_settings(folder)
    verdicts = _verdicts(folder, request, settings is not None)
    terms = [verdict.term for verdict in verdicts if verdict.verdict == SPURIOUS]
    if not (terms or request.required):
        warn("No term is marked spurious, so there is none to check.")
    workspace = Workspace(folder, settings, progress) if settings else None
    models = Models(workspace, History(workspace), resources) if workspace else None
    model = (
        models.resolve(request.model) if models and request.use_model and (request.model or models.default) else None
    )
    if request.required and model is None:
        raise InputError(Option("require"), " needs the model of an audit, and none is being checked.")
    if request.inputs:
        corpus, data = _new_data(request, workspace)
    else:
        assert workspace and models
        corpus = workspace.corpus
        data = models.recipes()[model].repaired(corpus)[0] if model else TrainingData.of(corpus, 0)
    _require_fields(terms, corpus)
    genuine = [verdict.term for verdict in verdicts if verdict.verdict == GENUINE]
    audited = _audited(workspace, corpus, needed=model is not None)
    probes = make_probes(audited, terms, genuine)
    checks = check_data(data, corpus.groups[corpus.train], terms, request.rate, probes)
    if workspace and models and model:
        if terms:
            rows = _numbered_as(corpus, audited.classes)
            checks += check_model(rows, probes, chance_probes(audited, terms), models.get(model), request.flips)
        checks += check_harm(History(workspace), model) if not request.required else []
        checks += check_requirements(workspace, models, model, request.required, request.scoring)
    if request.unjudged:
        if workspace and models and not request.inputs:
            ranking = Scans(workspace, models, History(workspace)).ranking(Query(DEFAULT))
        else:
            ranking = detector(DEFAULT).rank(Scene(corpus, progress=progress), Query(DEFAULT))
        checks += _unjudged(ranking.candidates, verdicts, request.unjudged)
    return {
        "passed": all(check.passed for check in checks),
        "rows": len(data.used),
        "model": model,
        "checks": [check.to_json() for check in checks],
    }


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


def _numbered_as(corpus: Corpus, classes: Sequence[str]) -> Corpus:
    """With its labels numbered as a model's are. Those that the model lacks come last."""
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    table = np.array([numbers.get(label_key(name), len(classes)) for name in corpus.label_names], np.int32)
    return replace(corpus, labels=table[corpus.labels])


def _verdicts(folder: Path, request: CheckRequest, has_audit: bool) -> list[Verdict]:
    if request.verdicts is not None:
        return read_verdicts(request.verdicts)
    if not (has_audit or (folder / VERDICTS_FILE).exists()):
        raise InputError(
            f"There are no verdicts in {folder}. Name a file of them with --verdicts, or a workspace with -w."
        )
    return list(VerdictLog(folder / VERDICTS_FILE).current().values())


def _require_fields(terms: Sequence[str], corpus: Corpus) -> None:
    """Such a term would be in no row, and a renamed column would pass the check."""
    speller = speller_of(corpus.tokens.vocabulary)
    for term in terms:
        if name := speller.unknown_field(term):
            raise InputError(
                f"The term '{term}' is for the field {name} of a pair, and the text is {listed(speller.field_names)}. "
                "Give --text for each field, with the columns named as in the audit."
            )


def _tokenizer(request: CheckRequest, workspace: Workspace | None) -> Tokenizer:
    if workspace and not (request.preset or request.language):
        return workspace.settings.tokenizer
    return AuditRequest((), preset=request.preset, language=request.language or "english").tokenizer()


def _new_data(request: CheckRequest, workspace: Workspace | None) -> tuple[Corpus, TrainingData]:
    from ..corpus.reading.reading import read_corpus

    options, tokenizer = request.reading, _tokenizer(request, workspace)
    reading = read_corpus(request.inputs, options, like=workspace.settings.further_options if workspace else None)
    dataset = replace(reading.dataset(), given_test=np.zeros(len(reading.kept), bool))
    corpus = Corpus.build(dataset, tokenizer)
    data = TrainingData.of(corpus, 0)
    return corpus, data if request.weight is None else replace(
        data, weights=reading.numbers(request.weight, "--weight")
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
