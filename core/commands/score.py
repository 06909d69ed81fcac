"""`despur score`: sets models side by side on a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import NO_ANSWER
from despur.core.errors import InputError, Option
from despur.core.files.forms import sheet_writer_for
from despur.core.files.options import Input
from despur.core.models.registry import must_be_named
from despur.core.models.spec import ModelSpec
from despur.core.proof.bounds import OF_A_LABEL
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind
from despur.core.proof.goal import MENDED, Goal
from despur.core.proof.metrics.eval_file import EvalFile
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
from despur.core.workspace.rows.brief import kept_brief
from despur.core.workspace.rows.further_files import ScoringOptions, positive_label, read_further, require_columns
from despur.core.workspace.rows.predicted_column import fill_column
from despur.core.workspace.statement import Statement
from despur.core.workspace.storage.disk import atomic_write
from despur.core.workspace.storage.migration import SETTINGS_FILE

from .audit.from_log import start_from_log
from .options import AllowPickle, By, FileOptions, LabelMap, Positive, read_instructions
from .predict import probabilities_of
from .request import About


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
    """Without models named: the default one, and the one that the last trial recommended or came closest with.

    The figures are sliced by the terms, or else by those of the filter. Each file of instructions makes one model of
    an LLM.
    """
    given = Input(request.path, request.labels)
    wanted = request.models
    scoring = request.scoring
    instructions = {str(path): read_instructions(path) for path in request.instructions}
    out = request.out
    if out is not None:
        sheet_writer_for(out)
        project.workspace.check_output(out, [given.path])
    workspace, models, trial = project.workspace, project.models, project.workspace.trials.last()
    arms = ["baseline"] * (models.default is None) + [trial.leading] if trial and trial.leading else []
    last = next(reversed(rounds_of(workspace)), None)
    arms = [last.model] if isinstance(last, Fix) else arms
    # A Python model must be named to be imported at all, so its name alone leaves the usual choice.
    is_permit = (
        len(wanted) == 1
        and must_be_named(wanted[0])
        and not instructions
        and models.resolve(wanted[0]) == models.default
    )
    asked: Sequence[str | None] = [*wanted, *arms * is_permit] or [
        *[None] * (models.default is not None or not arms),
        *arms,
    ]
    titles = (
        _instructed(project, wanted, instructions) if instructions else {models.resolve(name): name for name in asked}
    )
    project = project.with_new_labels(*titles)
    workspace, models, brief = project.workspace, project.models, kept_brief(project.workspace)
    scoring = replace(scoring, reading=replace(scoring.reading, admits_new_labels=True))
    for name in (name for name in titles if not models.get(name).reads_new_text):
        fill_column(workspace, models.own(name), models.spec(name).location, given.path, scoring.reading)
    positive = positive_label(workspace, scoring.positive or project.view or brief.positive)
    file = read_further(workspace, given, scoring, needs_labels=False, model=live_model(project))
    if not len(file):
        raise InputError(f"{file.name} has no rows to score.")
    require_columns(scoring.by, [file])
    chances = {name: probabilities_of(project, name, file.rows) for name in titles}
    for name, probabilities_by_row in chances.items():
        # The figures know no head, and count a row without any probability as wrong.
        probabilities_by_row[models.get(name).head.decide_by_probability(probabilities_by_row) == NO_ANSWER] = 0
    named = {name: title or models.recipes()[name].spec.name for name, title in titles.items()}
    if isinstance(last, Fix) and last.model != last.original and named.get(last.model) == last.model:
        named[last.model] = last.path or ("latest fix" if last.outcome == "repair" else "unproven fix")
    found = score_models(
        file,
        chances,
        named,
        workspace.corpus.task,
        positive,
        workspace.bound(project.spell(request.terms) or project.spurious_terms()),
    )

    goal = replace(brief, positive=scoring.positive or project.view or brief.positive).goal(workspace)
    found = found if goal.shows_rates else _without_rates(found)
    if brief.complaints:
        rows, task = rows_of_records(workspace.corpus, brief.complaints)
        wrong = {
            title: int((~task.is_right(models.get(name).predict(rows))).sum()) // task.width
            for name, title in named.items()
        }
        found = replace(found, complaints=len(brief.complaints), wrong_complaints=wrong)
    if out is not None:
        _write_differences(project, found, out)
    if file.task is None:
        return ScoreResult(found, None)
    learned = [learning_of(models, name).has_learned(workspace.corpus, file.rows, file.task) for name in named]
    found = replace(found, learned=int(np.any(learned, axis=0).sum()) // file.task.width)
    return ScoreResult(found, _compared(project, file, named, chances, replace(goal, metric=MENDED, bounds=())))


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

    def bare(scored: Any) -> Any:
        metrics = {name: value for name, value in scored.metrics.items() if name not in OF_A_LABEL}
        changes = {name: change for name, change in scored.changes.items() if name not in OF_A_LABEL}
        return replace(scored, metrics=metrics, changes=changes)

    models = [replace(bare(model), slices=list(map(bare, model.slices))) for model in score.models]
    return replace(score, positive=None, models=models)


def _compared(
    project: Project, file: EvalFile, titles: Mapping[str, str], probabilities: Mapping[str, Array], goal: Goal
) -> Round:
    """Hold the other models to the first, on the rows that none learned from. A single model is held to itself."""
    assert file.task is not None
    models = project.models
    every = EvalSet(f"rows of {file.name}", Kind.PRODUCTION, file.task, file.groups, file.texts, file.tokens)
    learnings = {name: learning_of(models, name) for name in titles}
    marks = [learning.is_fair(project.workspace.corpus, every) for learning in learnings.values()]
    fair = np.flatnonzero(np.all([~file.in_training, *marks], axis=0))
    rows, candidates = every.take(fair), []
    for name, title in titles.items():
        head, of_rows = models.get(name).head, probabilities[name][fair]
        answers = Answers(head.decide_by_probability(of_rows), of_rows, np.log(of_rows + 1e-12))
        if cross_fitted := learnings[name].cross_fitted:
            answers = cross_fitted.in_place_of(answers, list(map(row_key, rows.records())))
        candidates.append(CandidateModel(title, name, head, [{rows: answers}]))
    return evaluate(candidates[0], candidates[1:] or candidates, [rows], goal)


def _instructed(project: Project, wanted: Sequence[str], instructions: Mapping[str, str]) -> dict[str, str | None]:
    """With one set of instructions, the audited ones stand beside it. The default model stays as it is."""
    models, settings = project.models, project.workspace.settings
    if len(wanted) != 1:
        raise InputError(Option("instructions"), " is for one LLM. Name it with ", Option("model", "openai:NAME"), ".")
    known = {name: recipe.spec for name, recipe in settings.models.items() if recipe.spec.name == wanted[0]}
    spec = [ModelSpec(wanted[0]), *known.values()][-1]
    recipes = {title: Recipe(replace(spec, instructions=text), settings.seed) for title, text in instructions.items()}
    titles: dict[str, str | None] = dict.fromkeys(list(known)[-1:] * (len(recipes) == 1), "audited")
    for title, recipe in recipes.items():
        models.know({(name := models.id_of(recipe)): recipe})
        titles[name] = title
    return titles
