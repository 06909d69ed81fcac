"""`despur check`: gathers the verdicts, the data and the model from wherever they are."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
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
from ..display import listed
from ..errors import Command, InputError, Option
from ..formats.options import Input, ReadOptions
from ..models.relabelled import with_classes
from ..models.spec import TrainingData
from ..proof.bounds import Requirement as Requirement
from ..proof.checks import Check
from ..proof.goal import require_share
from ..proof.round import LabelRecall
from ..services.brief import Brief, kept_brief
from ..services.comparing import Learning, learning_in, learning_of
from ..services.folders import MODEL_FILE, read_model
from ..services.further_files import Scoring
from ..services.gates import open_gate, read_gate
from ..services.proofs import rulings
from ..services.staleness import of_input, warn_of_disputes
from ..services.standalone import as_it_comes
from ..workspace.ledger import Verdict
from ..workspace.log_lines import SPURIOUS
from ..workspace.verdict_files import read_verdicts
from ..workspace.verdicts import VERDICTS_FILE
from ..workspace.workspace import Workspace
from .auditing import AuditRequest
from .bounds import Required
from .gating import Asked, Findings, check_against, check_folder
from .model_checks import check_model
from .opening import Caller, OpenAudit, open_audit, open_if_audited, with_new_labels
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
    against: str | None = None
    """The live model. Without it, that is the last fix that was saved, or else the audited model."""
    tolerance: float | None = None


def run_check(folder: Path, request: CheckRequest, caller: Caller) -> dict[str, Any]:
    """Make every test that was asked for. One that cannot be made fails."""
    require_share(request.tolerance)
    caller = replace(caller, allowed=replace(caller.allowed, pickles=request.allow_pickle))
    model = request.model if request.use_model else None
    by_gate = request.against or model
    if by_gate and _is_saved(by_gate) and (request.against is None or read_gate(Path(by_gate))):
        if request.inputs or request.verdicts or request.flips is not None or request.unjudged:
            raise InputError(
                "A folder is tested on labelled rows alone. Give those with ",
                Option("eval"),
                ", and check data or verdicts apart.",
            )
        return _result(*_by_gate(folder, request, caller, Path(by_gate)), None, model)
    audit = open_if_audited(folder, caller) if request.inputs else _audit_for(folder, caller, model)
    verdicts, brief = _verdicts(folder, request, audit is not None), kept_brief(audit.workspace) if audit else Brief()
    warn_of_disputes(verdicts)
    if request.only_bounds and not (request.required or brief.bounds):
        raise InputError(Option("only_bounds"), " needs a bound. Give one with ", Option("require", "recall>=0.6"), ".")
    spurious = [] if request.only_bounds else [verdict.term for verdict in verdicts if verdict.verdict == SPURIOUS]
    model = _model(audit, request)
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
    by_label: list[LabelRecall] = []
    if audit and model:
        asked = Asked(request.required, request.files, request.scoring, request.only_bounds, request.tolerance)
        checks, by_label = check_model(with_new_labels(audit, model), subject, request.against, asked, checks)
    if request.unjudged:
        query, given = Query(DEFAULT), DetectorInput(corpus, progress=caller.progress)
        found = ranking(audit, query) if audit and not request.inputs else detector(DEFAULT).rank(given, query)
        checks += _unjudged(found.candidates, verdicts, request.unjudged)
    return _result(checks, by_label, len(data.used), model)


def _is_saved(model: str) -> bool:
    return (Path(model) / MODEL_FILE).is_file()


def _audit_for(folder: Path, caller: Caller, model: str | None) -> OpenAudit:
    if (audit := open_if_audited(folder, caller)) is None and model and ":" not in model:
        raise InputError(
            f"There is no saved model in {model}, and no audit in {folder} that could know it by that name."
        )
    return audit or open_audit(folder, caller)


def _by_gate(workspace: Path, request: CheckRequest, caller: Caller, folder: Path) -> Findings:
    """Test a saved model by its gate, or with `against`, another model by that gate."""
    asked = Asked(request.required, request.files, request.scoring, request.only_bounds, request.tolerance)
    saved = read_model(folder, caller.allowed.device, request.allow_pickle)
    if request.against is None or (request.model and Path(request.model).resolve() == folder.resolve()):
        return check_folder(folder, saved, asked)
    if request.model and _is_saved(request.model):
        model = read_model(Path(request.model), caller.allowed.device, request.allow_pickle).model
        learned = learning_in(open_gate(Path(request.model)))
    elif audit := open_if_audited(workspace, caller):
        name = audit.models.resolve(request.model)
        model, learned = audit.models.own(name), learning_of(audit.models, name)
        model.require_live()
    else:
        model, learned = as_it_comes(request.model, folder, saved, caller.allowed), Learning([])
    shared = min(len(model.classes), len(saved.model.classes))
    if model.classes[:shared] != saved.model.classes[:shared]:
        raise InputError(
            f"The two models have other labels: {listed(model.classes)}, and {listed(saved.model.classes)}."
        )
    return check_against(with_classes(model, saved.model.classes), learned, folder, saved, asked)


def _result(
    checks: Sequence[Check], by_label: Sequence[LabelRecall], rows: int | None, model: str | None
) -> dict[str, Any]:
    if not any(check.made or not check.passed for check in checks):
        checks = [
            Check.unknown("nothing", "anything", "there is no spurious term, complaint or bound to test"),
            *checks,
        ]
    return {
        "passed": all(check.passed for check in checks),
        "rows": rows or 0,
        "model": model,
        "checks": [check.to_json() for check in checks],
        "by_label": list(map(asdict, by_label)),
    }


def _model(audit: OpenAudit | None, request: CheckRequest) -> str | None:
    if audit and request.use_model and (request.model or audit.models.default):
        name = audit.models.resolve(request.model)
        if audit.models.spec(name).entry.is_served:
            audit.models.get(name).require_live()
        return name
    if request.required or request.files or request.against:
        raise InputError(
            Option("against" if request.against else "require"),
            " needs the model of an audit, and none is being checked.",
        )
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
    failed = [
        Check(
            "verdict",
            entry.term,
            False,
            f"a strong candidate for {entry.label}, in {entry.rows:,} rows, with no verdict",
        )
        for entry in [entry for entry in candidates if entry.significant][:count]
        if judged.isdisjoint([entry.term, *entry.also[:5]])
    ]
    return failed or [Check("verdict", "candidates", True, f"each of the best {count:,} has a verdict")]
