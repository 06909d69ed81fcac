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
from despur.core.repair.fix.review import row_key
from despur.core.repair.patch.labelled_rows import copied, rows_of_records
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.fix_answers import FixAnswers, read_fix_answers

from .gates import OpenGate, open_gate, text_hashes
from .store import ModelStore


@dataclass(frozen=True)
class Learning:
    """The user's rows that a model learned from, whether in its weights or in its threshold."""

    records: list[Record]
    cross_fitted: FixAnswers | None = None
    """Its answers to those that are production rows, from models that had not seen them."""
    hashes: Array | None = None
    """Those of further rows, whose text is not at hand."""

    def has_learned(self, corpus: Corpus, rows: Rows, task: Task) -> RowMask:
        """Return whether each row is one of these, or a near-copy. The corpus says which words are rare."""
        is_learned = np.zeros(len(rows), bool)
        if self.hashes is not None:
            is_learned |= np.repeat(np.isin(text_hashes(task.records(rows.texts)), self.hashes), task.width)
        if self.records and len(rows):
            is_learned |= copied(corpus, (), (rows, task), rows_of_records(corpus, self.records))
        return is_learned

    def is_fair(self, corpus: Corpus, rows: EvalSet) -> RowMask:
        """Return whether each row is new to the model, or has a cross-fitted answer."""
        answered = set(self.cross_fitted.keys if self.cross_fitted else ())
        is_answered = np.array([row_key(record) in answered for record in rows.records()], bool)
        return np.repeat(is_answered, rows.task.width) | ~self.has_learned(corpus, rows.rows, rows.task)

    def answers(self, model: Model, rows: EvalSet) -> Answers:
        """Return the model's answers, which are cross-fitted on the traffic that it learned from."""
        answers = rows.answered_by(model)
        if self.cross_fitted and is_traffic(rows):
            return self.cross_fitted.in_place_of(answers, list(map(row_key, rows.records())))
        return answers


def learning_in(opened: OpenGate | None) -> Learning:
    """Return what the model of a gate learned."""
    if opened is None:
        return Learning([])
    sets = opened.rows.sets if opened.rows else []
    records = [
        record for stored in sets if stored.kind in (Kind.PRODUCTION, Kind.COMPLAINTS) for record in stored.records
    ]
    cross_fitted = [
        FixAnswers(list(map(row_key, stored.records)), answers)
        for stored, answers in zip(sets, opened.answers.saved, strict=False)
        if stored.kind == Kind.PRODUCTION
    ]
    return Learning(records, next(iter(cross_fitted), None), opened.answers.learned)


def learning_of(models: ModelStore, name: str) -> Learning:
    """Return what a model learned beyond the corpus. Of a model from elsewhere, only its gate can tell."""
    workspace, recipe = models.workspace, models.recipes().get(name)
    if folder := models.folders.get(name):
        return learning_in(open_gate(folder))
    if recipe is None:
        return Learning([])
    fixes = [fix for fix in workspace.fixes.of_this_corpus() if name in fix.recipes and name != fix.original]
    # A later fix lists the model that it builds on, which has not learned that fix's rows.
    fixes = [fix for fix in fixes if fix.proof is None or name != fix.proof.live] or fixes
    names = list(fixes[-1].kept_rows) if fixes else []
    names += [recipe.patch.complaints, recipe.patch.production] if recipe.patch else []
    names += [recipe.patch.further] if recipe.patch and recipe.patch.further else []
    names += [recipe.treatment.added] if recipe.treatment and recipe.treatment.added else []
    records: list[Record] = []
    for kept in dict.fromkeys(names):
        if (rows := kept_rows(workspace.folder, kept)) is None:
            raise InputError(f"This copy of the workspace lacks the production rows that {name} learned from.")
        records += rows
    stored = [fix.answers for fix in fixes if fix.model == name and fix.answers]
    return Learning(list(dict.fromkeys(records)), read_fix_answers(workspace.folder, stored[-1]) if stored else None)


def side_by_side(
    models: ModelStore, names: Sequence[str], sets: Sequence[EvalSet]
) -> tuple[list[EvalSet], list[CandidateModel]]:
    """Return the sets and each model's answers to them.

    A production row that a model learned from counts by its cross-fitted answer, and where there is none, not at all.
    """
    learnings = [learning_of(models, name) for name in names]
    fair = []
    for rows in sets:
        is_fair = np.ones(len(rows.task), bool)
        for learning in learnings if is_traffic(rows) else ():
            is_fair &= learning.is_fair(models.workspace.corpus, rows)
        fair.append(rows if is_fair.all() else rows.take(np.flatnonzero(is_fair)))
    candidates = [
        CandidateModel(
            name, name, models.get(name).head, [{rows: learning.answers(models.get(name), rows) for rows in fair}]
        )
        for name, learning in zip(names, learnings, strict=True)
    ]
    return fair, candidates


def is_traffic(rows: EvalSet) -> bool:
    return rows.kind in (Kind.PRODUCTION, Kind.FILE)


def with_traffic(sets: Sequence[EvalSet]) -> list[EvalSet]:
    """Let the first further file stand for the traffic, where there are no production rows."""
    if of_kind(sets, Kind.PRODUCTION) or (file := of_kind(sets, Kind.FILE)) is None:
        return list(sets)
    return [replace(rows, kind=Kind.PRODUCTION) if rows is file else rows for rows in sets]
