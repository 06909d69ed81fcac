"""Why a model gets some rows wrong. A term is named only if those rows turn right without it."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array, RowMask, RowNumbers, best_first, mean_of, sample
from despur.core.corpus.copies import wordings
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.task import Record, Task
from despur.core.display import unbound
from despur.core.explain.relevance import affordable
from despur.core.find.blame import BlamedTerm
from despur.core.models.model import Model
from despur.core.repair.fix.records import Blamed, Cause, Diagnosis, Neighbour
from despur.core.repair.patch.labelled_rows import rows_of_records
from despur.core.terms.edits import Edit
from despur.core.terms.filter import filter_of
from despur.core.terms.rewrites import rewritten_rows
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.log.lines import SPURIOUS
from despur.core.workspace.project import Project

from .suspects import suspects_in

_READ_ROWS, _WRONG_ROWS = 200, 60
_SECONDS = 1.0
_SUSPECTS_A_KIND, _MOST_TERMS = 6, 3
# Taking any word out turns some rows right, so a term must turn this many times as many.
_TIMES_CHANCE, _CHANCE_DRAWS = 2, 3
# Where the terms turn fewer than this share of the wrong rows, the nearest training rows are looked at too.
_SHARE_EXPLAINED = 0.5
# Rows whose words, weighted by their rarity, have a smaller cosine than this are not alike.
_LEAST_LIKENESS = 0.3
_NEIGHBOURS, _SEARCHED_ROWS, _SHOWN_NEIGHBOURS = 3, 20_000, 3


def cause_of(project: Project, records: Sequence[Record], name: str, quotes_rows: bool = True) -> Cause | None:
    """Explain the errors of a model among labelled rows. Without `quotes_rows`, the result holds none of their text."""
    corpus = project.workspace.corpus
    if not records or not project.models.get(name).reads_new_text:
        return None
    project.workspace.progress("Finding the cause", None)
    return cause_among(project, *rows_of_records(corpus, records[: _READ_ROWS // corpus.task.width]), name, quotes_rows)


def cause_among(project: Project, rows: Rows, task: Task | None, name: str, quotes_rows: bool = True) -> Cause | None:
    """Explain the errors among some rows. Without labels, all are taken to be wrong, and any other answer right."""
    corpus, model = project.workspace.corpus, project.models.get(name)
    answers = model.predict(rows)
    wrong = np.arange(len(rows)) if task is None else np.flatnonzero(~task.is_right(answers))
    # A label that the model lacks is cause enough.
    own_labels = len(project.models.own(name).classes)
    lacked = wrong[task.strata[wrong] >= own_labels] if task is not None and task.loss == "one" else wrong[:0]
    lacked_labels = list(dict.fromkeys(task.spelled(lacked))) if task is not None else []
    wrong = np.setdiff1d(wrong, lacked)
    # Of a pair, the answer that wrongly won tells the story.
    wrong = wrong[answers[wrong] == 1] if task is not None and task.width > 1 else wrong
    wrong = affordable(model, sample(wrong, _WRONG_ROWS), rows.tokens.lengths, _SECONDS)
    if not len(wrong):
        return Cause([], Diagnosis(0, 0, lacked=len(lacked), lacked_labels=lacked_labels)) if len(lacked) else None

    errors = _Errors(model, rows.take(wrong), None if task is None else task.take(wrong), answers[wrong])
    suspects = suspects_in(project, errors.rows, errors.task, name, _SUSPECTS_A_KIND, _SECONDS)
    chosen = _true_causes(errors, [suspect for kind in suspects for suspect in kind])
    mended = int(errors.turn_right([suspect.candidate.term for suspect in chosen]).sum()) if chosen else 0
    learned_from = _learned_rows(project, model)
    terms = [_blamed(project, suspect, errors, learned_from) for suspect in chosen]
    diagnosis = Diagnosis(len(wrong), mended, lacked=len(lacked), lacked_labels=lacked_labels)
    if mended < _SHARE_EXPLAINED * len(wrong) and errors.task and errors.task.width == 1 and len(learned_from):
        diagnosis = _with_neighbours(diagnosis, corpus, learned_from, errors, quotes_rows)
    return Cause(terms, diagnosis)


class _Errors:
    """Rows that a model gets wrong, and what editing them does."""

    def __init__(self, model: Model, rows: Rows, task: Task | None, answers: Array) -> None:
        self.model, self.rows, self.task, self._answers = model, rows, task, answers

    def holds(self, term: str) -> RowMask:
        return filter_of(self.rows, [term]).holds(self.rows)

    def turn_right(self, terms: Sequence[str]) -> RowMask:
        """Return which rows are right once the terms are taken out of them."""
        holders = np.flatnonzero(filter_of(self.rows, terms).holds(self.rows))
        is_right = np.zeros(len(self.rows), bool)
        is_right[holders] = self._are_right(Edit("delete", tuple(terms)).apply(self.rows.take(holders)), holders)
        return is_right

    def chance_to_turn_right(self) -> Array:
        """Return how often each row is right once a random word is taken out of it."""
        places = np.tile(np.arange(len(self.rows)), _CHANCE_DRAWS)
        edited = rewritten_rows(self.rows.take(places), _without_a_word)
        return np.asarray(self._are_right(edited, places).reshape(_CHANCE_DRAWS, -1).mean(axis=0))

    def _are_right(self, edited: Rows, places: RowNumbers) -> RowMask:
        answers = self.model.predict(edited)
        return answers != self._answers[places] if self.task is None else self.task.is_right(answers, places)


def _without_a_word(text: str, seed: int) -> str:
    words = text.split() or [""]
    del words[random.Random(seed).randrange(len(words))]
    return " ".join(words)


def _true_causes(errors: _Errors, suspects: Sequence[BlamedTerm]) -> list[BlamedTerm]:
    """Choose the few terms that turn most rows right, each clearly more than a random word would."""
    suspects = [it for it in suspects if len(it.members) != 1 or not it.candidate.term.startswith("<set:")]
    by_term = {suspect.candidate.term: suspect for suspect in reversed(suspects)}
    turned = {term: errors.turn_right([term]) for term in reversed(by_term)}
    by_chance = errors.chance_to_turn_right()
    count = len(errors.rows)
    least = 1 if count <= 3 else max(2, round(0.1 * count))
    explained = np.zeros(count, bool)
    chosen: list[BlamedTerm] = []
    for term in sorted(turned, key=lambda term: -turned[term].sum()):
        gained = int((turned[term] & ~explained).sum())
        is_beyond_chance = turned[term].sum() > min(_TIMES_CHANCE * by_chance[errors.holds(term)].sum(), count - 0.5)
        needed = max(3, count / 2) if _says_nothing(errors.rows, term) else least
        if gained >= needed and is_beyond_chance and len(chosen) < _MOST_TERMS:
            chosen.append(by_term[term])
            explained |= turned[term]
    return chosen


def _says_nothing(rows: Rows, term: str) -> bool:
    """Return whether a term is a stop word or a mark. Taking one out breaks a sentence, which may move any model."""
    vocabulary = rows.tokens.vocabulary
    if term not in vocabulary.index:
        return False
    return not any(map(str.isalnum, term)) or bool(stop_words_among(vocabulary, np.array([vocabulary.index[term]]))[0])


def _learned_rows(project: Project, model: Model) -> RowNumbers:
    """Return the rows that the model may have been trained on. One that came trained may have had the whole file."""
    corpus = project.workspace.corpus
    if corpus.is_model_labelled:
        return corpus.train[:0]
    return np.arange(len(corpus)) if model.pretrained and not project.workspace.settings.has_test_file else corpus.train


def _blamed(project: Project, suspect: BlamedTerm, errors: _Errors, learned_from: RowNumbers) -> Blamed:
    """Gather what the training rows and the verdicts say of a term. A word in a spurious set has that verdict."""
    corpus, candidate, rows = project.workspace.corpus, suspect.candidate, errors.rows
    term, judged = unbound(candidate.term), project.verdicts()
    covered = filter_of(rows, project.workspace.bound(project.spurious_terms())).covered(rows)
    is_covered = covered[filter_of(rows, [candidate.term]).covered(rows)].all()
    everywhere = np.flatnonzero(filter_of(corpus.rows, [candidate.term]).holds(corpus.rows))
    holders = corpus.task.telling(np.intersect1d(everywhere, learned_from))
    label = corpus.classes.index(candidate.label)
    is_taught = candidate.significant and not corpus.is_model_labelled
    sets = project.workspace.verdicts.sets() | BUILT_IN
    return Blamed(
        term=term,
        label=candidate.label,
        errors=int(errors.holds(candidate.term).sum()),
        mended=int(errors.turn_right([candidate.term]).sum()),
        rows=None if corpus.is_model_labelled else len(holders),
        other_rows=len(everywhere) - len(holders),
        label_share=mean_of(corpus.task.has(label, holders)),
        usual_share=float(corpus.priors[label]),
        taught=is_taught,
        against=suspect.against,
        members=list(suspect.members),
        verdict=judged[term].verdict if term in judged else SPURIOUS if is_covered else None,
        taught_by=[_text_of(corpus, row - 1) for row in suspect.taught_by] if is_taught else [],
        in_set=next((f"<set:{name}>" for name, members in sets.items() if term in members), None),
    )


def _with_neighbours(
    diagnosis: Diagnosis, corpus: Corpus, among: RowNumbers, errors: _Errors, quotes_rows: bool
) -> Diagnosis:
    """Count the wrong rows that no training row is like, and those whose nearest ones have another label."""
    assert errors.task is not None
    among = sample(among, _SEARCHED_ROWS)
    likeness = _cosines(corpus, errors.rows, corpus.rows.take(among))
    shown: dict[bool, list[Neighbour]] = {False: [], True: []}
    for row, (label, cosines) in enumerate(zip(errors.task.spelled(), likeness, strict=True)):
        nearest = [place for place in best_first(cosines)[:_NEIGHBOURS] if cosines[place] >= _LEAST_LIKENESS]
        labels = corpus.task.spelled(among[nearest])
        if nearest and 2 * Counter(labels)[label] >= len(labels):
            continue
        place = next((at for at, other in zip(nearest, labels, strict=True) if other != label), int(cosines.argmax()))
        text = " ".join(errors.rows.texts.take(np.array([row])).cells()) if quotes_rows else ""
        found = int(among[place])
        shown[bool(nearest)].append(
            Neighbour(text, label, _text_of(corpus, found), corpus.task.spelled(among[[place]])[0])
        )
    commoner = max(shown.values(), key=len)
    return Diagnosis(
        diagnosis.wrong,
        diagnosis.mended,
        unlike=len(shown[False]),
        contradicted=len(shown[True]),
        lacked=diagnosis.lacked,
        lacked_labels=diagnosis.lacked_labels,
        neighbours=commoner[:_SHOWN_NEIGHBOURS],
    )


def _cosines(corpus: Corpus, rows: Rows, others: Rows) -> Array:
    """Return rows × others: the cosine of their words, weighted by rarity."""
    sets = [(part.tokens, np.zeros(len(part.tokens.ids), bool)) for part in (rows, others)]
    ours, theirs = (wording.words for wording in wordings(corpus, sets))
    lengths = [np.sqrt((words * words).sum(axis=1)).clip(1e-9) for words in (ours, theirs)]
    return np.asarray((ours @ theirs.T).toarray() / np.outer(*lengths))


def _text_of(corpus: Corpus, row: int) -> str:
    return " ".join(corpus.texts.take(np.array([row])).cells())
