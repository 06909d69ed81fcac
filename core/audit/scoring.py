"""Runs stored models on a file: `predict` and `score`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..corpus.preferences import Preferences
from ..corpus.reading import read_unlabelled
from ..corpus.rows import Rows
from ..corpus.task import NO_ANSWER
from ..corpus.texts import Texts
from ..errors import InputError, Option
from ..fix.records import Fix
from ..fix.review import row_key
from ..formats.answers import PROMPT
from ..formats.forms import sheet_writer_for
from ..formats.options import Input, ReadOptions
from ..formats.table import with_columns
from ..metrics.further_rows import FurtherRows
from ..metrics.side_by_side import Score, score_models
from ..models.families import StoredModel
from ..models.model import in_blocks
from ..models.registry import must_be_named
from ..models.spec import ModelSpec
from ..patch.taught import rows_of_records
from ..proof.bounds import OF_A_LABEL
from ..proof.evaluate import evaluate
from ..proof.evidence import Answers, Candidate, EvalSet, Kind
from ..proof.goal import MENDED, Goal
from ..proof.round import Round
from ..report.score_figures import Scored
from ..services.brief import kept_brief
from ..services.comparing import learning_of
from ..services.further_files import Scoring, positive_label, read_further, require_columns
from ..services.predicted import fill_column
from ..services.proofs import rounds_of
from ..trial.recipes import Recipe
from ..workspace.files import atomic_write
from .given_rows import live_model
from .judging import spell, spurious_terms
from .opening import OpenAudit, with_labels, with_new_labels


def probabilities(audit: OpenAudit, name: str, rows: Rows) -> Array:
    model, resources = audit.models.get(name), audit.models.resources
    blocks, parts = (
        list(in_blocks(rows, len(rows.tokens.ids) + len(rows) if model.budget else 2 * model.tokens_a_second)),
        [np.empty((0, len(model.classes)))],
    )
    # The user's own code is on this machine alone.
    is_own = model is audit.models.own(name)
    if resources.cluster and is_own and not model.budget and not must_be_named((spec := audit.models.spec(name)).name):
        found = resources.spread(
            _predicted, StoredModel(spec, model.stored(), resources.for_workers()), (own for _, own in blocks)
        )
    else:
        found = (model.probabilities(own) for _, own in blocks)
    for (part, _), chances in zip(blocks, found, strict=True):
        audit.workspace.progress("Predicting", part.stop / len(rows))
        parts.append(chances)
    return np.concatenate(parts)


def _predicted(stored: StoredModel, rows: Rows) -> Array:
    return stored.model.probabilities(rows)


def predict(
    audit: OpenAudit, path: Path, options: ReadOptions, wanted: str | None = None, out: Path | None = None
) -> tuple[Texts, list[dict[str, Any]]]:
    """Every row's text and prediction. `out` gets the file's own columns, the prediction, and each label's score."""
    name = audit.models.resolve(wanted)
    audit = with_labels(audit, audit.models.recipes()[name].new_labels)
    workspace, model = audit.workspace, audit.models.get(name)
    if out is not None:
        sheet_writer_for(out)
        workspace.check_output(out, [path])
    table, texts = read_unlabelled(path, options, workspace.settings.account["text"])
    rows, task = (
        Rows.of(texts, workspace.settings.tokenizer),
        workspace.corpus.task if workspace.settings.account.get("keeps_shape") else None,
    )
    if task and task.width > 1 and table.kind == "answers":
        rows = Preferences.of_prompts(table.arrow[PROMPT].to_pylist()).attached(rows)
    chances = probabilities(audit, name, rows)
    labels = list(map(model.head.named, model.head.decide_by_chance(chances).tolist()))
    if out is not None:
        added = {"prediction": labels} | {f"score_{name}": chances[:, at] for at, name in enumerate(model.classes)}
        with atomic_write(out) as temporary:
            sheet_writer_for(out)(with_columns(table.arrow, added), temporary)
    scores = (dict(zip(model.classes, own, strict=True)) for own in chances.tolist())
    return texts, [{"label": label, "scores": own} for label, own in zip(labels, scores, strict=True)]


def score(
    audit: OpenAudit,
    given: Input,
    wanted: Sequence[str],
    scoring: Scoring,
    terms: Sequence[str] = (),
    instructions: Mapping[str, str] | None = None,
    out: Path | None = None,
) -> Scored:
    """Without models named: the default one, and the one that the last trial recommended or came closest with.

    The figures are sliced by the terms, or else by those of the filter. Each of the `instructions`, by its name, makes
    one model of an LLM. `out` gets the rows on which the models differ.
    """
    if out is not None:
        sheet_writer_for(out)
        audit.workspace.check_output(out, [given.path])
    workspace, models, trial = audit.workspace, audit.models, audit.workspace.trials.last()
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
        _instructed(audit, wanted, instructions) if instructions else {models.resolve(name): name for name in asked}
    )
    audit = with_new_labels(audit, *titles)
    workspace, models, brief = audit.workspace, audit.models, kept_brief(audit.workspace)
    scoring = replace(scoring, reading=replace(scoring.reading, admits_new_labels=True))
    for name in (name for name in titles if not models.get(name).reads_new_text):
        fill_column(workspace, models.own(name), models.spec(name).location, given.path, scoring.reading)
    positive = positive_label(workspace, scoring.positive or audit.view or brief.positive)
    file = read_further(workspace, given, scoring, needs_labels=False, model=live_model(audit))
    if not len(file):
        raise InputError(f"{file.name} has no rows to score.")
    require_columns(scoring.by, [file])
    chances = {name: probabilities(audit, name, file.rows) for name in titles}
    for name, probabilities_by_row in chances.items():
        # The figures know no head, and count a row without any probability as wrong.
        probabilities_by_row[models.get(name).head.decide_by_chance(probabilities_by_row) == NO_ANSWER] = 0
    named = {name: title or models.recipes()[name].spec.name for name, title in titles.items()}
    if isinstance(last, Fix) and last.model != last.original and named.get(last.model) == last.model:
        named[last.model] = last.path or ("latest fix" if last.outcome == "repair" else "unproven fix")
    found = score_models(
        file,
        chances,
        named,
        workspace.corpus.task,
        positive,
        workspace.bound(spell(audit, terms) or spurious_terms(audit)),
    )

    goal = replace(brief, positive=scoring.positive or audit.view or brief.positive).goal(workspace)
    found = found if goal.shows_rates else _without_rates(found)
    if brief.complaints:
        rows, task = rows_of_records(workspace.corpus, brief.complaints)
        wrong = {
            title: int((~task.is_right(models.get(name).predict(rows))).sum()) // task.width
            for name, title in named.items()
        }
        found = replace(found, complaints=len(brief.complaints), wrong_complaints=wrong)
    if out is not None:
        _write_differences(audit, found, out)
    if file.task is None:
        return Scored(found, None)
    learned = [learning_of(models, name).has_learned(workspace.corpus, file.rows, file.task) for name in named]
    found = replace(found, learned=int(np.any(learned, axis=0).sum()) // file.task.width)
    return Scored(found, _compared(audit, file, named, chances, replace(goal, metric=MENDED, bounds=())))


def _write_differences(audit: OpenAudit, score: Score, path: Path) -> None:
    """Write the rows on which the models differ, with a column for their true labels."""
    import pyarrow as pa

    rows = score.differences
    columns: dict[str, list[Any]] = {"row": [row.row for row in rows]}
    for place, name in enumerate(audit.workspace.corpus.texts.fields):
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
    audit: OpenAudit, file: FurtherRows, titles: Mapping[str, str], probabilities: Mapping[str, Array], goal: Goal
) -> Round:
    """Hold the other models to the first, on the rows that none learned from. A single model is held to itself."""
    assert file.task is not None
    models = audit.models
    every = EvalSet(f"rows of {file.name}", Kind.PRODUCTION, file.task, file.groups, file.texts, file.tokens)
    learnings = {name: learning_of(models, name) for name in titles}
    marks = [learning.is_fair(audit.workspace.corpus, every) for learning in learnings.values()]
    fair = np.flatnonzero(np.all([~file.in_training, *marks], axis=0))
    rows, candidates = every.take(fair), []
    for name, title in titles.items():
        head, of_rows = models.get(name).head, probabilities[name][fair]
        answers = Answers(head.decide_by_chance(of_rows), of_rows, np.log(of_rows + 1e-12))
        if cross_fitted := learnings[name].cross_fitted:
            answers = cross_fitted.in_place_of(answers, list(map(row_key, rows.records())))
        candidates.append(Candidate(title, name, head, [{rows: answers}]))
    return evaluate(candidates[0], candidates[1:] or candidates, [rows], goal)


def _instructed(audit: OpenAudit, wanted: Sequence[str], instructions: Mapping[str, str]) -> dict[str, str | None]:
    """With one set of instructions, the audited ones stand beside it. The default model stays as it is."""
    models, settings = audit.models, audit.workspace.settings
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
