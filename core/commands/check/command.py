"""`despur check`: gathers the verdicts, the data and the model from wherever they are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.commands.audit.start import AuditPlan
from despur.core.commands.scan.ranking import ranking
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import listed
from despur.core.errors import Command, InputError, Option
from despur.core.find.candidates import Candidate, Query
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import detector
from despur.core.find.registry import DEFAULT
from despur.core.models.relabelled import with_classes
from despur.core.models.spec import TrainingData
from despur.core.proof.check_result import CheckResult
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.round import LabelRecall
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import SPURIOUS
from despur.core.workspace.log.verdict_files import read_verdicts
from despur.core.workspace.log.verdict_log import VERDICTS_FILE
from despur.core.workspace.models.comparison import Learning, learning_in, learning_of
from despur.core.workspace.models.folders import MODEL_FILE, read_model
from despur.core.workspace.models.gates import open_gate, read_gate
from despur.core.workspace.models.rulings import rulings
from despur.core.workspace.models.standalone import as_it_comes
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.brief import Brief, kept_brief
from despur.core.workspace.staleness import of_input, warn_of_disputes
from despur.core.workspace.workspace import Workspace

from .gate import Findings, check_against, check_folder
from .model import check_model
from .request import CheckRequest
from .terms import CheckSubject, check_terms


def run_check(folder: Path, request: CheckRequest, caller: Caller) -> CheckResult:
    """Make every test that was asked for. One that cannot be made fails."""
    caller = caller.naming(*request.named_models).trusting_pickles(request.allow_pickle)
    model = None if request.no_model else request.model
    by_gate = request.against or model
    if by_gate and _is_saved(by_gate) and (request.against is None or read_gate(Path(by_gate))):
        if request.inputs or request.verdicts or request.max_flips is not None or request.unjudged:
            raise InputError(
                "A folder is tested on labelled rows alone. Give those with ",
                Option("eval"),
                ", and check data or verdicts apart.",
            )
        return _result(*_by_gate(folder, request, caller, Path(by_gate)), 0, model)
    project = Project.open_if_audited(folder, caller) if request.inputs else _audit_for(folder, caller, model)
    verdicts, brief = (
        _verdicts(folder, request, project is not None),
        kept_brief(project.workspace) if project else Brief(),
    )
    warn_of_disputes(verdicts)
    if request.only_bounds and not (request.asked.required or brief.bounds):
        raise InputError(Option("only_bounds"), " needs a bound. Give one with ", Option("require", "recall>=0.6"), ".")
    spurious = [] if request.only_bounds else [verdict.term for verdict in verdicts if verdict.verdict == SPURIOUS]
    model = _model(project, request)
    earlier = [ruling for ruling in rulings(project.workspace) if model in ruling.models] if project else []
    corpus, data = (
        _audited_data(project, model)
        if project and not request.inputs
        else _new_data(request, project.workspace if project else None)
    )
    subject = CheckSubject(
        model, corpus, data, earlier[-1] if earlier else None, bool(request.inputs), request.fdr, request.max_flips
    )
    checks = check_terms(project, subject, verdicts, spurious)
    by_label: list[LabelRecall] = []
    if project and model:
        checks, by_label = check_model(project.with_new_labels(model), subject, request.against, request.asked, checks)
    if request.unjudged:
        query, given = Query(DEFAULT), DetectorInput(corpus, progress=caller.progress)
        found = ranking(project, query) if project and not request.inputs else detector(DEFAULT).rank(given, query)
        checks += _unjudged(found.candidates, verdicts, request.unjudged)
    return _result(checks, by_label, len(data.used), model)


def _is_saved(model: str) -> bool:
    return (Path(model) / MODEL_FILE).is_file()


def _audit_for(folder: Path, caller: Caller, model: str | None) -> Project:
    if (project := Project.open_if_audited(folder, caller)) is None and model and ":" not in model:
        raise InputError(
            f"There is no saved model in {model}, and no audit in {folder} that could know it by that name."
        )
    return project or Project.open(folder, caller)


def _by_gate(workspace: Path, request: CheckRequest, caller: Caller, folder: Path) -> Findings:
    """Test a saved model by its gate, or with `against`, another model by that gate."""
    asked = request.asked
    saved = read_model(folder, caller.resources.device, request.allow_pickle)
    if request.against is None or (request.model and Path(request.model).resolve() == folder.resolve()):
        return check_folder(folder, saved, asked)
    if request.model and _is_saved(request.model):
        model = read_model(Path(request.model), caller.resources.device, request.allow_pickle).model
        learned = learning_in(open_gate(Path(request.model)))
    elif project := Project.open_if_audited(workspace, caller):
        name = project.models.resolve(request.model)
        model, learned = project.models.own(name), learning_of(project.models, name)
        model.require_live()
    else:
        model, learned = as_it_comes(request.model, folder, saved, caller.resources), Learning([])
    shared = min(len(model.classes), len(saved.model.classes))
    if model.classes[:shared] != saved.model.classes[:shared]:
        raise InputError(
            f"The two models have other labels: {listed(model.classes)}, and {listed(saved.model.classes)}."
        )
    return check_against(with_classes(model, saved.model.classes), learned, folder, saved, asked)


def _result(checks: Sequence[Check], by_label: Sequence[LabelRecall], rows: int, model: str | None) -> CheckResult:
    """Return the result. Where nothing at all was tested, it does not pass."""
    if not any(check.made or not check.passed for check in checks):
        nothing = Check.unknown(CheckKind.NOTHING, "anything", "there is no spurious term, complaint or bound to test")
        checks = [nothing, *checks]
    return CheckResult(checks, by_label, rows, model)


def _model(project: Project | None, request: CheckRequest) -> str | None:
    if project and not request.no_model and (request.model or project.models.default):
        name = project.models.resolve(request.model)
        if project.models.spec(name).entry.is_served:
            project.models.get(name).require_live()
        return name
    if request.asked.required or request.evaluate or request.against:
        raise InputError(
            Option("against" if request.against else "require"),
            " needs the model of an audit, and none is being checked.",
        )
    return None


def _audited_data(project: Project, model: str | None) -> tuple[Corpus, TrainingData]:
    if changed := of_input(project.workspace):
        raise InputError(f"{changed[0]} Give it as the data to check, or first ", Command("audit"))
    corpus = project.workspace.corpus
    return corpus, project.models.whole(project.models.recipes()[model]).repaired(corpus)[
        0
    ] if model else TrainingData.of(corpus, 0)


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
    return AuditPlan((), preset=request.preset, language=request.language or "english").tokenizer()


def _new_data(request: CheckRequest, workspace: Workspace | None) -> tuple[Corpus, TrainingData]:
    from despur.core.corpus.reading import read_corpus

    options, tokenizer = request.read_options(), _tokenizer(request, workspace)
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
            CheckKind.VERDICT,
            entry.term,
            False,
            f"a strong candidate for {entry.label}, in {entry.rows:,} rows, with no verdict",
        )
        for entry in [entry for entry in candidates if entry.significant][:count]
        if judged.isdisjoint([entry.term, *entry.also[:5]])
    ]
    return failed or [Check(CheckKind.VERDICT, "candidates", True, f"each of the best {count:,} has a verdict")]
