"""`despur score`: sets models side by side on a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import NO_ANSWER, Record
from despur.core.errors import InputError, Option
from despur.core.files.forms import sheet_writer_for
from despur.core.files.options import Input
from despur.core.models.registry import must_be_named
from despur.core.models.spec import ModelSpec
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind
from despur.core.proof.goal import MENDED, Goal
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.metrics.registry import OF_A_LABEL
from despur.core.proof.metrics.side_by_side import Score, score_models
from despur.core.proof.round import Round
from despur.core.repair.fix.records import Fix
from despur.core.repair.fix.review import row_key
from despur.core.repair.patch.labelled_rows import rows_of_records
from despur.core.repair.trial.recipes import Recipe
from despur.core.report.score_figures import ScoreResult
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.models.comparison import learning_of
from despur.core.workspace.models.rulings import rounds_of
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.brief import read_brief
from despur.core.workspace.rows.further_files import ScoringOptions, positive_label, read_further, require_columns
from despur.core.workspace.rows.predicted_column import fill_column
from despur.core.workspace.statement import Statement
from despur.core.workspace.storage.disk import atomic_write
from despur.core.workspace.storage.migration import SETTINGS_FILE

from .audit.from_log import start_from_log
from .options import AllowPickle, By, FileOptions, LabelMap, Positive, read_instructions
from .predict import probabilities_of
from .request import About

# Keeps the logarithm of a probability of 0 finite.
_EPSILON = 1e-12


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(FileOptions):
    """Set models side by side on a file, with or without labels."""

    COMMAND: ClassVar[str] = "score"

    path: Annotated[Path, About("With or without labels.", "PATH", positional=True)]
    models: Annotated[
        tuple[str, ...],
        About(
            "A folder, hf:NAME, py:module:name, an id or a remedy. Repeatable. [default: the model and its fix]",
            "ID",
            name="model",
        ),
    ] = ()
    instructions: Annotated[
        tuple[Path, ...], About("For openai:NAME. Give two, to set them side by side.", "FILE")
    ] = ()
    by: By = ()
    terms: Annotated[
        tuple[str, ...], About("Also give the figures for its rows. [default: the spurious terms]", "TERM", name="term")
    ] = ()
    positive: Positive = None
    label: Annotated[str | None, About("The true label's column or path, or none.", "COL")] = None
    labels: Annotated[Path | None, About("One label for each line of a text file.", "FILE")] = None
    label_map: LabelMap = None
    out: Annotated[
        Path | None, About("Write the rows on which the models differ.", "FILE", short="o", is_output=True)
    ] = None
    allow_pickle: AllowPickle = False

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """Every model that was given."""
        return self.models

    @property
    def scoring(self) -> ScoringOptions:
        """How the file is read and reported on."""
        return ScoringOptions(
            replace(self.read_options(), label=self.label, label_map=self.label_map), self.by, self.positive
        )


def open_for_score(folder: Path, scratch: Path, request: ScoreRequest, caller: Caller) -> Project:
    """Open the workspace in which to compare models. Without one, those that are named get one in `scratch`."""
    caller = caller.naming(*request.models).trusting_pickles(request.allow_pickle)
    if request.models and not (folder / SETTINGS_FILE).exists():
        statement = Statement(production=request.path, reading=request.scoring.reading)
        return start_from_log(scratch / "workspace", request.models[0], statement, caller)
    return Project.open(folder, caller)


def score(project: Project, request: ScoreRequest) -> ScoreResult:
    """Run the models on a file and set them side by side. If it has labels, also hold the others to the first.

    The figures are sliced by the terms of the request, or else by the spurious ones.
    """
    instructions = {str(path): read_instructions(path) for path in request.instructions}
    if request.out is not None:
        sheet_writer_for(request.out)
        project.workspace.check_output(request.out, [request.path])
    names = _chosen_models(project, request.models, instructions)
    project = project.with_new_labels(*names)
    workspace = project.workspace
    brief = read_brief(workspace)
    scoring = replace(request.scoring, reading=replace(request.scoring.reading, admits_new_labels=True))

    _fill_predicted_columns(project, names, request.path, scoring)
    named_positive = scoring.positive or project.view or brief.positive
    positive = positive_label(workspace, named_positive)
    file = _read_file(project, Input(request.path, request.labels), scoring)
    probabilities = {model_id: _answered_probabilities(project, model_id, file) for model_id in names}
    titles = _titles(project, names)
    terms = workspace.bound(project.spell(request.terms) or project.spurious_terms())
    figures = score_models(file, probabilities, titles, workspace.corpus.task, positive, terms)

    goal = replace(brief, positive=named_positive).goal(workspace)
    if not goal.shows_rates:
        figures = _without_rates(figures)
    if brief.complaints:
        wrong_complaints = _wrong_complaints(project, brief.complaints, titles)
        figures = replace(figures, complaints=len(brief.complaints), wrong_complaints=wrong_complaints)
    if request.out is not None:
        _write_differences(project, figures, request.out)
    if file.task is None:
        return ScoreResult(figures, None)

    learnings = [learning_of(project.models, model_id) for model_id in titles]
    is_learned = [learning.has_learned(workspace.corpus, file.rows, file.task) for learning in learnings]
    figures = replace(figures, learned=int(np.any(is_learned, axis=0).sum()) // file.task.width)
    comparison = _compared(project, file, titles, probabilities, replace(goal, metric=MENDED, bounds=()))
    return ScoreResult(figures, comparison)


def _chosen_models(project: Project, wanted: Sequence[str], instructions: Mapping[str, str]) -> dict[str, str | None]:
    """Return the id of each model to score, with the name that it was asked for by. The default model has none.

    If the user names no model, they are the default one and that of the last round.
    """
    models = project.models
    if instructions:
        return _instructed_models(project, wanted, instructions)
    latest = _models_of_the_last_round(project)
    names: Sequence[str | None]
    if not wanted:
        names = latest if latest and models.default is None else [None, *latest]
    elif len(wanted) == 1 and must_be_named(wanted[0]) and models.resolve(wanted[0]) == models.default:
        # A Python model must be named to be imported at all, so its name alone leaves the usual choice.
        names = [*wanted, *latest]
    else:
        names = wanted
    return {models.resolve(name): name for name in names}


def _models_of_the_last_round(project: Project) -> list[str]:
    """Return the model of the last fix, or the remedy that the last trial recommended or came closest with."""
    if fix := _last_round_if_a_fix(project):
        return [fix.model]
    trial = project.workspace.trials.last()
    if not (trial and trial.leading):
        return []
    return ["baseline", trial.leading] if project.models.default is None else [trial.leading]


def _last_round_if_a_fix(project: Project) -> Fix | None:
    last = next(reversed(rounds_of(project.workspace)), None)
    return last if isinstance(last, Fix) else None


def _instructed_models(
    project: Project, wanted: Sequence[str], instructions: Mapping[str, str]
) -> dict[str, str | None]:
    """Make one model of an LLM for each file of instructions, and return their ids with their titles.

    With a single file, the audited instructions stand beside it. The default model stays as it is.
    """
    settings = project.workspace.settings
    if len(wanted) != 1:
        raise InputError(Option("instructions"), " is for one LLM. Name it with ", Option("model", "openai:NAME"), ".")
    audited_ids = [model_id for model_id, recipe in settings.models.items() if recipe.spec.name == wanted[0]]
    spec = settings.models[audited_ids[-1]].spec if audited_ids else ModelSpec(wanted[0])
    titles: dict[str, str | None] = {}
    if audited_ids and len(instructions) == 1:
        titles[audited_ids[-1]] = "audited"
    for title, text in instructions.items():
        recipe = Recipe(replace(spec, instructions=text), settings.seed)
        model_id = project.models.id_of(recipe)
        project.models.add_recipes({model_id: recipe})
        titles[model_id] = title
    return titles


def _titles(project: Project, names: Mapping[str, str | None]) -> dict[str, str]:
    """Return the title of each model, by its id. That of the last fix is its folder, or says what it is."""
    titles = {model_id: name or project.models.spec(model_id).name for model_id, name in names.items()}
    fix = _last_round_if_a_fix(project)
    if fix and fix.model != fix.original and titles.get(fix.model) == fix.model:
        titles[fix.model] = fix.path or ("latest fix" if fix.outcome == "repair" else "unproven fix")
    return titles


def _fill_predicted_columns(project: Project, model_ids: Iterable[str], path: Path, scoring: ScoringOptions) -> None:
    """Give each model that is only a column of predictions the answers that the file has in that column."""
    models = project.models
    for model_id in model_ids:
        if not models.get(model_id).reads_new_text:
            fill_column(project.workspace, models.own(model_id), models.spec(model_id).location, path, scoring.reading)


def _read_file(project: Project, source: Input, scoring: ScoringOptions) -> EvalFile:
    """Read the file to score. It must have rows, and the columns to slice by."""
    file = read_further(project.workspace, source, scoring, needs_labels=False, model=live_model(project))
    if not len(file):
        raise InputError(f"{file.name} has no rows to score.")
    require_columns(scoring.by, [file])
    return file


def _answered_probabilities(project: Project, model_id: str, file: EvalFile) -> Array:
    """Return a model's probabilities, as rows × labels, with zeros in the rows that it gives no answer to."""
    probabilities = probabilities_of(project, model_id, file.rows)
    decisions = project.models.get(model_id).head.decide_by_probability(probabilities)
    # The figures know no head, and count a row without any probability as wrong.
    probabilities[decisions == NO_ANSWER] = 0
    return probabilities


def _wrong_complaints(project: Project, complaints: Sequence[Record], titles: Mapping[str, str]) -> dict[str, int]:
    """Count the complaints that each model gets wrong, by its title."""
    rows, task = rows_of_records(project.workspace.corpus, complaints)
    counts = {}
    for model_id, title in titles.items():
        is_wrong = ~task.is_right(project.models.get(model_id).predict(rows))
        counts[title] = int(is_wrong.sum()) // task.width
    return counts


def _write_differences(project: Project, score: Score, path: Path) -> None:
    """Write the rows on which the models differ, with a column for their true labels."""
    import pyarrow as pa

    rows = score.differences
    columns: dict[str, list[Any]] = {"row": [row.row for row in rows]}
    for place, name in enumerate(project.workspace.corpus.texts.fields):
        columns[name] = [row.text[place] for row in rows]
    columns["label"] = [row.label or "" for row in rows]
    for place in range(len(score.models)):
        columns[f"prediction_{place + 1}"] = [row.predictions[place] for row in rows]
    if score.labelled:
        columns["change"] = [row.change or "" for row in rows]
    with atomic_write(path) as temporary:
        sheet_writer_for(path)(pa.table(columns), temporary)


def _without_rates(score: Score) -> Score:
    """Leave out the metrics of one label, where no label stands out."""

    def without_label_metrics(scored: Any) -> Any:
        metrics = {name: value for name, value in scored.metrics.items() if name not in OF_A_LABEL}
        changes = {name: change for name, change in scored.changes.items() if name not in OF_A_LABEL}
        return replace(scored, metrics=metrics, changes=changes)

    models = []
    for model in score.models:
        slices = list(map(without_label_metrics, model.slices))
        models.append(replace(without_label_metrics(model), slices=slices))
    return replace(score, positive=None, models=models)


def _compared(
    project: Project, file: EvalFile, titles: Mapping[str, str], probabilities: Mapping[str, Array], goal: Goal
) -> Round:
    """Hold the other models to the first, on the rows that none learned from. A single model is held to itself."""
    assert file.task is not None
    models = project.models
    all_rows = EvalSet(f"rows of {file.name}", Kind.PRODUCTION, file.task, file.groups, file.texts, file.tokens)
    learnings = {model_id: learning_of(models, model_id) for model_id in titles}
    is_fair_by_model = [learning.is_fair(project.workspace.corpus, all_rows) for learning in learnings.values()]
    fair = np.flatnonzero(np.all([~file.in_training, *is_fair_by_model], axis=0))
    rows = all_rows.take(fair)

    candidates = []
    for model_id, title in titles.items():
        head = models.get(model_id).head
        fair_probabilities = probabilities[model_id][fair]
        logits = np.log(fair_probabilities + _EPSILON)
        answers = Answers(head.decide_by_probability(fair_probabilities), fair_probabilities, logits)
        if cross_fitted := learnings[model_id].cross_fitted:
            answers = cross_fitted.in_place_of(answers, list(map(row_key, rows.records())))
        candidates.append(CandidateModel(title, model_id, head, [{rows: answers}]))
    return evaluate(candidates[0], candidates[1:] or candidates, [rows], goal)
