"""Why a model gets some rows wrong. A term is named only if those rows turn right without it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, mean_of, sample
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Record, Task
from despur.core.display import unbound
from despur.core.explain.relevance import affordable_rows
from despur.core.find.blame import BlamedTerm
from despur.core.models.model import Model
from despur.core.repair.fix.records import Blamed, Cause, Diagnosis
from despur.core.repair.patch.labelled_rows import rows_of_records
from despur.core.terms.edits import Edit
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.rewrites import rewritten_rows
from despur.core.terms.sets import TermSet
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.log.lines import SPURIOUS
from despur.core.workspace.project import Project

from .neighbours import text_of, with_neighbours
from .suspects import suspects_in

# The model is run on at most this many of the rows that are given.
_READ_ROWS = 200
# At most this many wrong rows are explained and edited, and no more than the model reads in this time.
_WRONG_ROWS = 60
_SECONDS = 1.0
# The terms that are tried for each kind of error, and the most that are named in all.
_SUSPECTS_A_KIND = 6
_MOST_TERMS = 3
# Taking any word out turns some rows right, so a term must turn this many times as many.
_TIMES_RANDOM = 2
# How often a random word is taken out of each row, to measure that.
_RANDOM_DRAWS = 3
# Where the terms turn fewer than this share of the wrong rows, the nearest training rows are looked at too.
_SHARE_EXPLAINED = 0.5


def cause_of(project: Project, records: Sequence[Record], model_id: str, quotes_rows: bool = True) -> Cause | None:
    """Explain the errors of a model among labelled rows. Without `quotes_rows`, the result holds none of their text."""
    corpus = project.workspace.corpus
    if not records or not project.models.get(model_id).reads_new_text:
        return None
    project.workspace.progress("Finding the cause", None)
    rows, task = rows_of_records(corpus, records[: _READ_ROWS // corpus.task.width])
    return cause_among(project, rows, task, model_id, quotes_rows)


def cause_among(
    project: Project, rows: Rows, task: Task | None, model_id: str, quotes_rows: bool = True
) -> Cause | None:
    """Explain the errors among some rows. Without labels, all are taken to be wrong, and any other answer right."""
    corpus = project.workspace.corpus
    model = project.models.get(model_id)
    predictions = model.predict(rows)
    wrong = np.arange(len(rows)) if task is None else np.flatnonzero(~task.is_right(predictions))

    diagnosis = Diagnosis(wrong=0, mended=0)
    if task is not None and task.loss == "one":
        # A label that the model lacks is cause enough.
        known_label_count = len(project.models.own(model_id).classes)
        lacked = wrong[task.strata[wrong] >= known_label_count]
        diagnosis = replace(diagnosis, lacked=len(lacked), lacked_labels=list(dict.fromkeys(task.spelled(lacked))))
        wrong = np.setdiff1d(wrong, lacked)
    if task is not None and task.width > 1:
        # Of a pair, the answer that wrongly won tells the story.
        wrong = wrong[predictions[wrong] == 1]
    wrong = affordable_rows(model, sample(wrong, _WRONG_ROWS), rows.tokens.lengths, _SECONDS)
    if not len(wrong):
        return Cause([], diagnosis) if diagnosis.lacked else None

    errors = _WrongRows(model, rows.take(wrong), None if task is None else task.take(wrong), predictions[wrong])
    suspects_by_kind = suspects_in(project, errors.rows, errors.task, model_id, _SUSPECTS_A_KIND, _SECONDS)
    causes = _true_causes(errors, [suspect for suspects in suspects_by_kind for suspect in suspects])
    mended = int(errors.right_without([cause.candidate.term for cause in causes]).sum()) if causes else 0
    training_rows = _learned_rows(project, model)
    terms = [_blamed(project, cause, errors, training_rows) for cause in causes]
    diagnosis = replace(diagnosis, wrong=len(wrong), mended=mended)
    if mended < _SHARE_EXPLAINED * len(wrong) and errors.task and errors.task.width == 1 and len(training_rows):
        diagnosis = with_neighbours(diagnosis, corpus, training_rows, errors.rows, errors.task, quotes_rows)
    return Cause(terms, diagnosis)


@dataclass(frozen=True, eq=False)
class _WrongRows:
    """Rows that a model gets wrong, and what editing them does."""

    model: Model
    rows: Rows
    task: Task | None
    """Their true labels. Without those, any other prediction counts as right."""
    predictions: Array

    def holds(self, term: str) -> RowMask:
        """Return which rows hold a term."""
        return filter_of(self.rows, [term]).holds(self.rows)

    def right_without(self, terms: Sequence[str]) -> RowMask:
        """Return which rows are right once the terms are taken out of them."""
        holders = np.flatnonzero(filter_of(self.rows, terms).holds(self.rows))
        edited = Edit("delete", tuple(terms)).apply(self.rows.take(holders))
        is_right = np.zeros(len(self.rows), bool)
        is_right[holders] = self._are_right(edited, holders)
        return is_right

    def right_without_a_random_word(self) -> Array:
        """Return how often each row is right once a random word is taken out of it."""
        origins = np.tile(np.arange(len(self.rows)), _RANDOM_DRAWS)
        edited = rewritten_rows(self.rows.take(origins), _without_a_word)
        return np.asarray(self._are_right(edited, origins).reshape(_RANDOM_DRAWS, -1).mean(axis=0))

    def _are_right(self, edited: Rows, origins: RowNumbers) -> RowMask:
        predictions = self.model.predict(edited)
        if self.task is None:
            return predictions != self.predictions[origins]
        return self.task.is_right(predictions, origins)


def _without_a_word(text: str, seed: int) -> str:
    words = text.split() or [""]
    del words[random.Random(seed).randrange(len(words))]
    return " ".join(words)


def _true_causes(errors: _WrongRows, suspects: Sequence[BlamedTerm]) -> list[BlamedTerm]:
    """Choose the few terms that turn most rows right, each clearly more than a random word would."""
    suspects = [suspect for suspect in suspects if not _is_set_of_one(errors.rows, suspect)]
    # Of a term that is suspected for several kinds of error, the first entry is kept.
    by_term = {suspect.candidate.term: suspect for suspect in reversed(suspects)}
    right_without = {term: errors.right_without([term]) for term in reversed(by_term)}
    right_at_random = errors.right_without_a_random_word()
    row_count = len(errors.rows)
    least_gain = 1 if row_count <= 3 else max(2, round(0.1 * row_count))
    least_gain_of_a_stop_word = max(3, row_count / 2)

    is_explained = np.zeros(row_count, bool)
    chosen: list[BlamedTerm] = []
    for term in sorted(right_without, key=lambda term: -right_without[term].sum()):
        is_right = right_without[term]
        gain = int((is_right & ~is_explained).sum())
        needed_gain = least_gain_of_a_stop_word if _is_stop_word_or_mark(errors.rows, term) else least_gain
        # A term that turns every row is always beyond chance.
        chance_level = min(_TIMES_RANDOM * right_at_random[errors.holds(term)].sum(), row_count - 0.5)
        if gain >= needed_gain and is_right.sum() > chance_level and len(chosen) < _MOST_TERMS:
            chosen.append(by_term[term])
            is_explained |= is_right
    return chosen


def _is_set_of_one(rows: Rows, suspect: BlamedTerm) -> bool:
    """Return whether a suspect is a set of which only one member is to blame."""
    return len(suspect.members) == 1 and isinstance(term_of(rows, suspect.candidate.term), TermSet)


def _is_stop_word_or_mark(rows: Rows, term: str) -> bool:
    """Return whether a term is a stop word or a mark. Taking one out breaks a sentence, which may move any model."""
    vocabulary = rows.tokens.vocabulary
    if term not in vocabulary.index:
        return False
    is_mark = not any(map(str.isalnum, term))
    return is_mark or bool(stop_words_among(vocabulary, np.array([vocabulary.index[term]]))[0])


def _learned_rows(project: Project, model: Model) -> RowNumbers:
    """Return the rows that the model may have been trained on. One that came trained may have had the whole file."""
    corpus = project.workspace.corpus
    if corpus.is_model_labelled:
        return corpus.train[:0]
    if model.pretrained and not project.workspace.settings.has_test_file:
        return np.arange(len(corpus))
    return corpus.train


def _blamed(project: Project, suspect: BlamedTerm, errors: _WrongRows, training_rows: RowNumbers) -> Blamed:
    """Gather what the training rows and the verdicts say of a term."""
    corpus = project.workspace.corpus
    candidate = suspect.candidate
    term = unbound(candidate.term)
    training_holders = corpus.task.telling(np.intersect1d(suspect.corpus_rows, training_rows))
    label = corpus.classes.index(candidate.label)
    is_taught = candidate.significant and not corpus.is_model_labelled
    sets = project.workspace.verdicts.sets() | BUILT_IN
    return Blamed(
        term=term,
        label=candidate.label,
        errors=int(errors.holds(candidate.term).sum()),
        mended=int(errors.right_without([candidate.term]).sum()),
        rows=None if corpus.is_model_labelled else len(training_holders),
        other_rows=len(suspect.corpus_rows) - len(training_holders),
        label_share=mean_of(corpus.task.has(label, training_holders)),
        usual_share=float(corpus.priors[label]),
        taught=is_taught,
        against=suspect.against,
        members=list(suspect.members),
        verdict=_verdict_of(project, candidate.term, errors.rows),
        taught_by=[text_of(corpus.rows, row - 1) for row in suspect.taught_by] if is_taught else [],
        in_set=next((f"<set:{name}>" for name, members in sets.items() if term in members), None),
    )


def _verdict_of(project: Project, term: str, rows: Rows) -> str | None:
    """Return a term's own verdict. One without is spurious if, in these rows, spurious terms such as a set cover it."""
    if verdict := project.verdicts().get(unbound(term)):
        return verdict.verdict
    is_spurious = filter_of(rows, project.workspace.bound(project.spurious_terms())).covered(rows)
    is_in_term = filter_of(rows, [term]).covered(rows)
    return SPURIOUS if is_spurious[is_in_term].all() else None
