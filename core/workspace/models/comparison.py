"""Sets any of a workspace's models beside another, on rows that neither learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, RowMask
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record, Task
from despur.core.errors import InputError
from despur.core.models.model import Model
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind, of_kind
from despur.core.repair.fix.records import Fix
from despur.core.repair.fix.review import row_key
from despur.core.repair.patch.labelled_rows import near_copy_mask, rows_of_records
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.fix_answers import FixAnswers, read_fix_answers

from .gates import LEARNED_KINDS, OpenGate, open_gate, text_hashes
from .store import ModelStore


@dataclass(frozen=True)
class LearnedRows:
    """The user's rows that a model learned from, whether in its weights or in its threshold."""

    records: list[Record]
    cross_fitted: FixAnswers | None = None
    """The answers to the production rows among them, from models that had not seen those rows."""
    hashes: Array | None = None
    """The `text_hashes` of learned rows, for those whose text is not at hand."""

    def has_learned(self, corpus: Corpus, rows: Rows, task: Task) -> RowMask:
        """Return whether each row is one of these, or a near-copy. The corpus says which words are rare."""
        is_learned = np.zeros(len(rows), bool)
        if self.hashes is not None:
            has_learned_hash = np.isin(text_hashes(task.records(rows.texts)), self.hashes)
            is_learned |= np.repeat(has_learned_hash, task.width)
        if self.records and len(rows):
            is_learned |= near_copy_mask(corpus, (), (rows, task), rows_of_records(corpus, self.records))
        return is_learned

    def is_fair(self, corpus: Corpus, eval_set: EvalSet) -> RowMask:
        """Return whether each row is new to the model, or has a cross-fitted answer."""
        cross_fitted_keys = set(self.cross_fitted.keys if self.cross_fitted else ())
        is_cross_fitted = np.array([row_key(record) in cross_fitted_keys for record in eval_set.records()], bool)
        is_learned = self.has_learned(corpus, eval_set.rows, eval_set.task)
        return np.repeat(is_cross_fitted, eval_set.task.width) | ~is_learned

    def answers(self, model: Model, eval_set: EvalSet) -> Answers:
        """Return the model's answers, which are cross-fitted on the traffic that it learned from."""
        answers = eval_set.answered_by(model)
        if self.cross_fitted and is_traffic(eval_set):
            return self.cross_fitted.in_place_of(answers, list(map(row_key, eval_set.records())))
        return answers


def learning_in(opened: OpenGate | None) -> LearnedRows:
    """Return what the model of a gate learned. Without a gate, it is taken to have learned nothing."""
    if opened is None:
        return LearnedRows([])
    sets = opened.rows.sets if opened.rows else []
    records = [record for stored in sets if stored.kind in LEARNED_KINDS for record in stored.records]
    cross_fitted = None
    for stored, answers in zip(sets, opened.answers.saved, strict=False):
        if stored.kind == Kind.PRODUCTION:
            cross_fitted = FixAnswers(list(map(row_key, stored.records)), answers)
            break
    return LearnedRows(records, cross_fitted, opened.answers.learned)


def learning_of(models: ModelStore, model_id: str) -> LearnedRows:
    """Return what a model learned beyond the corpus. Of a model from elsewhere, only its gate can tell."""
    if folder := models.folders.get(model_id):
        return learning_in(open_gate(folder))
    recipe = models.recipes().get(model_id)
    if recipe is None:
        return LearnedRows([])

    workspace = models.workspace
    fixes = _fixes_that_made(model_id, workspace.fixes.of_this_corpus())
    row_names = list(fixes[-1].kept_rows) if fixes else []
    row_names += _rows_named_by(recipe)
    records: list[Record] = []
    for name in dict.fromkeys(row_names):
        rows = kept_rows(workspace.folder, name)
        if rows is None:
            raise InputError(f"This copy of the workspace lacks the production rows that {model_id} learned from.")
        records += rows

    answer_names = [fix.answers for fix in fixes if fix.model == model_id and fix.answers]
    cross_fitted = read_fix_answers(workspace.folder, answer_names[-1]) if answer_names else None
    return LearnedRows(list(dict.fromkeys(records)), cross_fitted)


def _fixes_that_made(model_id: str, fixes: Sequence[Fix]) -> list[Fix]:
    """Return the fixes that had the model as a candidate, or failing those, the fixes that built on it."""
    listing = [fix for fix in fixes if model_id in fix.recipes and model_id != fix.original]
    # A later fix lists the model that it builds on, which has not learned that fix's rows.
    return [fix for fix in listing if fix.proof is None or model_id != fix.proof.live] or listing


def _rows_named_by(recipe: Recipe) -> list[str]:
    """Return the names of the stored rows that a recipe teaches its model."""
    names = []
    if recipe.patch:
        names += [recipe.patch.complaints, recipe.patch.production]
        if recipe.patch.further:
            names.append(recipe.patch.further)
    if recipe.treatment and recipe.treatment.added:
        names.append(recipe.treatment.added)
    return names


def side_by_side(
    models: ModelStore, model_ids: Sequence[str], sets: Sequence[EvalSet]
) -> tuple[list[EvalSet], list[CandidateModel]]:
    """Return the sets, cut to the rows that are fair to every model, and each model with its answers to them.

    A production row that a model learned from counts by its cross-fitted answer, and where there is none, not at all.
    """
    learnings = [learning_of(models, model_id) for model_id in model_ids]
    fair_sets = []
    for eval_set in sets:
        is_fair = np.ones(len(eval_set.task), bool)
        if is_traffic(eval_set):
            for learning in learnings:
                is_fair &= learning.is_fair(models.workspace.corpus, eval_set)
        fair_sets.append(eval_set if is_fair.all() else eval_set.take(np.flatnonzero(is_fair)))

    candidates = []
    for model_id, learning in zip(model_ids, learnings, strict=True):
        model = models.get(model_id)
        answers = {eval_set: learning.answers(model, eval_set) for eval_set in fair_sets}
        candidates.append(CandidateModel(model_id, model_id, model.head, [answers]))
    return fair_sets, candidates


def is_traffic(eval_set: EvalSet) -> bool:
    """Return whether a set is of production rows or a further file, which may hold rows that a fix learned."""
    return eval_set.kind in (Kind.PRODUCTION, Kind.FILE)


def with_traffic(sets: Sequence[EvalSet]) -> list[EvalSet]:
    """Return the sets, with the first further file standing for the production rows if there are none."""
    first_file = of_kind(sets, Kind.FILE)
    if of_kind(sets, Kind.PRODUCTION) or first_file is None:
        return list(sets)
    return [replace(eval_set, kind=Kind.PRODUCTION) if eval_set is first_file else eval_set for eval_set in sets]
