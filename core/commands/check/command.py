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
from despur.core.find.detectors import load_detector
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.models.relabelled import with_classes
from despur.core.models.spec import TrainingData
from despur.core.proof.check_result import CheckResult
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.round import LabelRecall
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import SPURIOUS
from despur.core.workspace.log.verdict_files import read_verdicts
from despur.core.workspace.log.verdict_log import VERDICTS_FILE
from despur.core.workspace.models.comparison import LearnedRows, learning_in, learning_of
from despur.core.workspace.models.folders import MODEL_FILE, read_model
from despur.core.workspace.models.gates import open_gate, read_gate
from despur.core.workspace.models.rulings import Ruling, rulings
from despur.core.workspace.models.standalone import load_pretrained
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.brief import Brief, read_brief
from despur.core.workspace.staleness import input_staleness, warn_of_disputes
from despur.core.workspace.workspace import Workspace

from .gate import Findings, check_against, check_folder
from .model import check_model
from .request import CheckRequest
from .terms import CheckSubject, check_terms

# A candidate counts as judged if one of its first so many folded terms has a verdict.
_FOLDED_TERMS = 5


def run_check(folder: Path, request: CheckRequest, caller: Caller) -> CheckResult:
    """Make every test that was asked for. One that cannot be made fails."""
    caller = caller.naming(*request.named_models).trusting_pickles(request.allow_pickle)
    model = None if request.no_model else request.model
    saved_folder = _folder_to_check_by(request.against, model)
    if saved_folder is None:
        return _check_by_workspace(folder, request, caller, model)
    if request.inputs or request.verdicts or request.max_flips is not None or request.unjudged:
        raise InputError(
            "A folder is tested on labelled rows alone. Give those with ",
            Option("eval"),
            ", and check data or verdicts apart.",
        )
    checks, by_label = _check_by_gate(folder, request, caller, saved_folder)
    return _result(checks, by_label, 0, model)


def _folder_to_check_by(against: str | None, model: str | None) -> Path | None:
    """Return the saved folder whose gate holds the tests, or None if a workspace holds them."""
    name = against or model
    if name and _is_saved(name) and (against is None or read_gate(Path(name))):
        return Path(name)
    return None


def _is_saved(model: str) -> bool:
    return (Path(model) / MODEL_FILE).is_file()


def _check_by_gate(workspace_folder: Path, request: CheckRequest, caller: Caller, folder: Path) -> Findings:
    """Test a saved model by its gate, or with `against`, another model by that gate."""
    extra = request.extra_tests
    saved = read_model(folder, caller.resources.device, request.allow_pickle)
    if request.against is None or (request.model and Path(request.model).resolve() == folder.resolve()):
        return check_folder(folder, saved, extra)

    if request.model and _is_saved(request.model):
        model = read_model(Path(request.model), caller.resources.device, request.allow_pickle).model
        learning = learning_in(open_gate(Path(request.model)))
    elif project := Project.open_if_audited(workspace_folder, caller):
        model_id = project.models.resolve(request.model)
        model = project.models.own(model_id)
        learning = learning_of(project.models, model_id)
        model.require_live()
    else:
        model = load_pretrained(request.model, folder, saved, caller.resources)
        learning = LearnedRows([])

    shared_count = min(len(model.classes), len(saved.model.classes))
    if model.classes[:shared_count] != saved.model.classes[:shared_count]:
        raise InputError(
            f"The two models have other labels: {listed(model.classes)}, and {listed(saved.model.classes)}."
        )
    return check_against(with_classes(model, saved.model.classes), learning, folder, saved, extra)


def _check_by_workspace(folder: Path, request: CheckRequest, caller: Caller, model: str | None) -> CheckResult:
    """Test the audited data or new data, and the model if there is one, by the verdicts and rows of a workspace."""
    project = Project.open_if_audited(folder, caller) if request.inputs else _open_audit(folder, caller, model)
    verdicts = _verdicts(folder, request, has_audit=project is not None)
    brief = read_brief(project.workspace) if project else Brief()
    warn_of_disputes(verdicts)
    if request.only_bounds and not (request.extra_tests.required or brief.bounds):
        raise InputError(Option("only_bounds"), " needs a bound. Give one with ", Option("require", "recall>=0.6"), ".")
    spurious = [] if request.only_bounds else [verdict.term for verdict in verdicts if verdict.verdict == SPURIOUS]

    subject = _subject(project, request)
    checks = check_terms(project, subject, verdicts, spurious)
    by_label: list[LabelRecall] = []
    if project and subject.model:
        with_labels = project.with_new_labels(subject.model)
        checks, by_label = check_model(with_labels, subject, request.against, request.extra_tests, checks)
    if request.unjudged:
        if project and not request.inputs:
            ranked = ranking(project, Query(DEFAULT_METHOD))
        else:
            ranked = load_detector(DEFAULT_METHOD).rank(
                DetectorInput(subject.corpus, progress=caller.progress), Query(DEFAULT_METHOD)
            )
        checks += _unjudged_checks(ranked.candidates, verdicts, request.unjudged)
    return _result(checks, by_label, len(subject.data.used), subject.model)


def _open_audit(folder: Path, caller: Caller, model: str | None) -> Project:
    """Open the workspace. If there is none and the model may be a mistyped folder, the error says both."""
    project = Project.open_if_audited(folder, caller)
    if project is None and model and ":" not in model:
        raise InputError(
            f"There is no saved model in {model}, and no audit in {folder} that could know it by that name."
        )
    return project or Project.open(folder, caller)


def _result(checks: Sequence[Check], by_label: Sequence[LabelRecall], rows: int, model: str | None) -> CheckResult:
    """Return the result. Where nothing at all was tested, it does not pass."""
    if not any(check.made or not check.passed for check in checks):
        nothing = Check.unknown(CheckKind.NOTHING, "anything", "there is no spurious term, complaint or bound to test")
        checks = [nothing, *checks]
    return CheckResult(checks, by_label, rows, model)


def _verdicts(folder: Path, request: CheckRequest, has_audit: bool) -> list[Verdict]:
    """Return the verdicts of the file that was given, or else those of the workspace."""
    if request.verdicts is not None:
        return read_verdicts(request.verdicts)
    if (folder / VERDICTS_FILE).exists():
        return read_verdicts(folder)
    if has_audit:
        return []
    raise InputError(
        f"There are no verdicts in {folder}. Name a file of them with ",
        Option("verdicts"),
        ", or another ",
        Option("workspace"),
        ".",
    )


def _subject(project: Project | None, request: CheckRequest) -> CheckSubject:
    """Gather the model and the data that are to be checked."""
    model_id = _model_id(project, request)
    ruling = _last_ruling(project, model_id) if project else None
    if project and not request.inputs:
        corpus, data = _audited_data(project, model_id)
    else:
        corpus, data = _new_data(request, project.workspace if project else None)
    return CheckSubject(
        model=model_id,
        corpus=corpus,
        data=data,
        ruling=ruling,
        is_new_data=bool(request.inputs),
        false_discovery_rate=request.fdr,
        max_flips=request.max_flips,
    )


def _model_id(project: Project | None, request: CheckRequest) -> str | None:
    """Return the id of the model to check, or None if only data is checked."""
    if project and not request.no_model and (request.model or project.models.default):
        model_id = project.models.resolve(request.model)
        if project.models.spec(model_id).entry.is_served:
            project.models.get(model_id).require_live()
        return model_id
    if request.extra_tests.required or request.evaluate or request.against:
        raise InputError(
            Option("against" if request.against else "require"),
            " needs the model of an audit, and none is being checked.",
        )
    return None


def _last_ruling(project: Project, model_id: str | None) -> Ruling | None:
    its_rulings = [ruling for ruling in rulings(project.workspace) if model_id in ruling.models]
    return its_rulings[-1] if its_rulings else None


def _audited_data(project: Project, model_id: str | None) -> tuple[Corpus, TrainingData]:
    """Return the audited corpus, and its training rows as the model saw them after its remedy."""
    if changes := input_staleness(project.workspace):
        raise InputError(f"{changes[0]} Give it as the data to check, or first ", Command("audit"))
    corpus = project.workspace.corpus
    if not model_id:
        return corpus, TrainingData.of(corpus, 0)
    recipe = project.models.with_added_rows(project.models.recipes()[model_id])
    data, _ = recipe.repaired(corpus)
    return corpus, data


def _new_data(request: CheckRequest, workspace: Workspace | None) -> tuple[Corpus, TrainingData]:
    """Read the files to check as a corpus. Every row is a training row, unless the files have a split of their own."""
    from despur.core.corpus.loading import read_corpus

    tokenizer = _tokenizer(request, workspace)
    like = workspace.settings.further_options if workspace else None
    reading = read_corpus(request.inputs, request.read_options(), like=like, keep_split=True)
    dataset = reading.dataset()
    is_test = np.zeros(len(reading.kept), bool) if dataset.given_test is None else dataset.given_test
    corpus = Corpus.build(replace(dataset, given_test=is_test), tokenizer)
    data = TrainingData.of(corpus, 0)
    if request.weight is not None:
        data = replace(data, weights=reading.numbers(request.weight, "weight")[corpus.train])
    return corpus, data


def _tokenizer(request: CheckRequest, workspace: Workspace | None) -> Tokenizer:
    if workspace and not (request.preset or request.language):
        return workspace.settings.tokenizer
    return AuditPlan((), preset=request.preset, language=request.language or "english").tokenizer()


def _unjudged_checks(candidates: Sequence[Candidate], verdicts: Sequence[Verdict], count: int) -> list[Check]:
    """Fail each of the best `count` significant candidates that has no verdict, or pass them all in one check."""
    judged = {verdict.term for verdict in verdicts}
    significant = [candidate for candidate in candidates if candidate.significant]
    failures = []
    for candidate in significant[:count]:
        if judged.isdisjoint([candidate.term, *candidate.also[:_FOLDED_TERMS]]):
            text = f"a strong candidate for {candidate.label}, in {candidate.rows:,} rows, with no verdict"
            failures.append(Check(CheckKind.VERDICT, candidate.term, False, text))
    return failures or [Check(CheckKind.VERDICT, "candidates", True, f"each of the best {count:,} has a verdict")]
