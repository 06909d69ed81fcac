"""`despur check`: gathers the verdicts, the data and the model from wherever they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from ..errors import Command, InputError, Option, warn
from ..formats.options import Input, ReadOptions
from ..gate.bounds import Requirement as Requirement
from ..gate.goals import RELIANCE
from ..gate.records import Check
from ..models.spec import TrainingData
from ..services.brief import Brief, kept_brief
from ..services.folders import MODEL_FILE, read_model
from ..services.further_files import Scoring
from ..services.proofs import Ruling, rulings
from ..services.staleness import of_input, warn_of_disputes
from ..workspace.ledger import Verdict
from ..workspace.log_lines import SPURIOUS
from ..workspace.verdict_files import read_verdicts
from ..workspace.verdicts import VERDICTS_FILE
from ..workspace.workspace import Workspace
from .auditing import AuditRequest
from .bounds import Required, check_brief, check_requirements
from .gating import check_folder
from .opening import Caller, OpenAudit, open_audit, open_if_audited
from .scanning import ranking
from .term_checks import Subject, check_terms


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
    required: Required = ()
    scoring: Scoring = field(default_factory=Scoring)
    only_bounds: bool = False
    files: Sequence[Path] = ()
    """Labelled files that were given without a bound. Those that are kept then hold on them."""
    allow_pickle: bool = False


def run_check(folder: Path, request: CheckRequest, caller: Caller) -> dict[str, Any]:
    if request.model and request.use_model and (Path(request.model) / MODEL_FILE).is_file():
        if request.inputs or request.verdicts or request.flips is not None or request.unjudged:
            raise InputError(
                "A folder is tested on labelled rows alone. Give those with ",
                Option("eval"),
                ", and check data or verdicts apart.",
            )
        saved = read_model(Path(request.model), caller.allowed.device, request.allow_pickle)
        return _result(
            check_folder(Path(request.model), saved, request.required, list(request.files), request.scoring),
            None,
            request.model,
        )
    audit = open_if_audited(folder, caller) if request.inputs else open_audit(folder, caller)
    verdicts, brief = _verdicts(folder, request, audit is not None), kept_brief(audit.workspace) if audit else Brief()
    warn_of_disputes(verdicts)
    required = [*request.required, *((path, bound) for path in request.files for bound in brief.bounds)]
    if request.files and not brief.bounds:
        raise InputError(f"Say what {request.files[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    if request.only_bounds and not (required or brief.bounds):
        raise InputError(Option("only_bounds"), " needs a bound. Give one with ", Option("require", "recall>=0.6"), ".")
    spurious = [] if request.only_bounds else [verdict.term for verdict in verdicts if verdict.verdict == SPURIOUS]
    model = _model(audit, replace(request, required=required))
    earlier = [ruling for ruling in rulings(audit.workspace) if model in ruling.models] if audit else []
    corpus, data = (
        _audited_data(audit, model)
        if audit and not request.inputs
        else _new_data(request, audit.workspace if audit else None)
    )
    subject = Subject(
        model, corpus, data, earlier[-1] if earlier else None, bool(request.inputs), request.rate, request.flips
    )
    checks = check_terms(audit, subject, verdicts, spurious)
    if audit and model:
        goal = earlier[-1].goal if earlier and earlier[-1].goal.label else brief.goal(audit.workspace)
        checks += [test for test in check_brief(audit, model, goal) if not request.only_bounds or test.test == "eval"]
        checks += check_requirements(
            audit, model, required, replace(request.scoring, positive=request.scoring.positive or brief.positive)
        )
        checks = (
            checks
            if request.only_bounds
            else with_rulings(checks, earlier, request.flips is not None, bool(request.inputs))
        )
    if not checks:
        warn("No term is marked spurious, so there is none to check.")
    if request.unjudged:
        query, given = Query(DEFAULT), DetectorInput(corpus, progress=caller.progress)
        found = ranking(audit, query) if audit and not request.inputs else detector(DEFAULT).rank(given, query)
        checks += _unjudged(found.candidates, verdicts, request.unjudged)
    return _result(checks, len(data.used), model)


def _result(checks: Sequence[Check], rows: int | None, model: str | None) -> dict[str, Any]:
    return {
        "passed": all(check.passed for check in checks),
        "rows": rows or 0,
        "model": model,
        "checks": [check.to_json() for check in checks],
    }


def with_rulings(
    checks: Sequence[Check], earlier: Sequence[Ruling], has_own_limit: bool, has_new_data: bool
) -> list[Check]:
    """What the rule failed in a trial fails here too. Harm stands even after a trial that lacked its file."""
    found = {(check.test, check.term, at if check.test == "eval" else 0): check for at, check in enumerate(checks)}
    for ruling in earlier:
        for test in (
            test for test in ruling.tests if not test.passed and (ruling is earlier[-1] or test.test == "harm")
        ):
            now = found.get(key := (test.test, test.term, -1 if test.test == "eval" else 0))
            # Training rows are tested again in full, and a term that is no longer spurious has no test.
            if test.test == "data" or (test.test == "model" and (now is None or has_own_limit or has_new_data)):
                continue
            if now is None or now.passed or test.test == "harm":
                found[key] = replace(
                    test, text=f"in {ruling.source}, {test.text}", facts=test.facts | {"round": ruling.round.round}
                )
    last = earlier[-1] if earlier else None
    if (
        not (last and last.tests and last.goal.figure != RELIANCE and all(test.passed for test in last.tests))
        or has_own_limit
    ):
        return list(found.values())
    # It was proved for another goal, which the user put first. What is left of the terms is then only noted.
    return [
        replace(
            check,
            passed=True,
            text=f"noted, as the goal was another: {check.text}",
            facts=check.facts | {"noted": True},
        )
        if not check.passed and check.test in ("model", "data") and not has_new_data
        else check
        for check in found.values()
    ]


def _model(audit: OpenAudit | None, request: CheckRequest) -> str | None:
    if audit and request.use_model and (request.model or audit.models.default):
        name = audit.models.resolve(request.model)
        if audit.models.spec(name).entry.is_served:
            audit.models.get(name).require_live()
        return name
    if request.required:
        raise InputError(Option("require"), " needs the model of an audit, and none is being checked.")
    return None


def _audited_data(audit: OpenAudit, model: str | None) -> tuple[Corpus, TrainingData]:
    if changed := of_input(audit.workspace):
        raise InputError(f"{changed[0]} Give it as the data to check, or first ", Command("audit"))
    corpus = audit.workspace.corpus
    return corpus, audit.models.whole(audit.models.recipes()[model]).repaired(corpus)[0] if model else TrainingData.of(
        corpus, 0
    )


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
