"""`despur suggest`: weighs the candidates, with the models where they can be had."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, best_first, sample
from ..corpus.corpus import Corpus
from ..corpus.labels import label_number
from ..corpus.stop_words import STOP_WORDS, is_stop_word
from ..corpus.tokenizer import Kind
from ..detect.candidates import Query
from ..detect.registry import DEFAULT
from ..display import listed, percent
from ..errors import InputError, Message, Option, warn, worded
from ..explain.relevance import affordable
from ..explain.reliance import flips_by_example
from ..features.parser import feature_of
from ..features.spans import Example
from ..features.word_lists import BUILT_IN
from ..models.spec import located
from ..services.language_models import ENCODERS, LANGUAGE_MODEL, MayFetch, answers, embeddings
from ..services.language_models import download_notice as download_notice
from ..suggest.belief import Beliefs, Suggestion
from ..suggest.clues import Subject, subjects_of
from ..suggest.concepts import Concept, concepts_among
from ..suggest.meaning import described
from ..suggest.weighing import Weighing
from ..workspace.advice_file import Advice
from ..workspace.code_stamps import code_stamp
from ..workspace.files import digest
from ..workspace.ledger import Verdict
from ..workspace.log_lines import GENUINE, SPURIOUS
from .advising import FURTHER, open_concepts, teaching, unjudged
from .judging import require_known, spell
from .opening import OpenAudit, viewing
from .scanning import ranking

CANDIDATES, _SHOWN = 300, 30
_FLIP_ROWS, _COMMONEST = 100, 20


@dataclass(frozen=True)
class SuggestRequest:
    terms: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    top: int | None = None
    model: str | None = LANGUAGE_MODEL
    """None uses neither model."""
    mark_above: float | None = None
    may_fetch: MayFetch = lambda notice: warn(notice) or True  # type: ignore[func-returns-value]

    def __post_init__(self) -> None:
        if self.model is not None and not re.fullmatch("hf:.+", self.model):
            raise InputError("A language model is named as in ", Option("model", LANGUAGE_MODEL), ".")
        if self.mark_above is not None and not 0 <= self.mark_above <= 1:
            raise InputError(Option("mark_above"), " is a probability from 0 to 1, such as 0.8.")


@dataclass(frozen=True)
class Suggested:
    suggestions: list[Suggestion]
    concepts: list[Concept]
    marked: list[str]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def suggest(audit: OpenAudit, request: SuggestRequest) -> Suggested:
    """Terms that are given keep their order. Otherwise those most worth judging come first."""
    view, audit = audit if audit.view else None, viewing(audit, None)
    require_known(audit, request.terms)
    describe(audit, request.descriptions)
    asked, advice = spell(audit, request.terms), _advice(audit, request)
    found = {own.term: own for own in advice.beliefs.suggestions(teaching(audit))}
    shown = [found[term] for term in asked] or unjudged(audit, advice)
    if view and not asked:
        shown = [own for own in shown if own.label == audit.workspace.corpus.classes[view.view_number]]
    shown = shown[: _SHOWN if request.top is None and not asked and request.mark_above is None else request.top]
    marked = _mark(audit, shown, request.mark_above) if request.mark_above is not None else []
    notes = [worded(own, audit.wording) for own in (*advice.notes, *_of_verdicts(audit))]
    notes += ["There is no candidate left to judge."] * (not shown and request.top != 0)
    return Suggested(shown, [] if asked else open_concepts(audit), marked, notes)


def describe(audit: OpenAudit, descriptions: Mapping[str, str]) -> None:
    names, log = audit.workspace.corpus.classes, audit.workspace.verdicts
    given = {names[label_number(names, label)]: " ".join(text.split()) for label, text in descriptions.items()}
    if changed := {label: text for label, text in given.items() if log.descriptions().get(label, "") != text}:
        log.describe(changed)


def undescribed(audit: OpenAudit) -> list[str]:
    """Labels whose names do not say what they mean, and that have no description."""
    names = audit.workspace.corpus.classes
    return [
        name
        for name, own in zip(names, described(names, audit.workspace.verdicts.descriptions()), strict=True)
        if not own
    ]


def _advice(audit: OpenAudit, request: SuggestRequest) -> Advice:
    workspace, model = audit.workspace, request.model and located(request.model)
    candidates = _candidates(audit, max(CANDIDATES, request.top or 0))
    judged = [term for term in teaching(audit) if "<" not in term][-400:]
    terms = list(dict.fromkeys([*candidates, *spell(audit, request.terms), *judged]))
    bound, descriptions = workspace.bound(terms), workspace.verdicts.descriptions()
    key = digest(bound, descriptions, model, audit.models.default, code_stamp("audit"))
    if (advice := workspace.advice) is None or advice.key != key:
        workspace.progress("Weighing the candidates", None)
        subjects = subjects_of(workspace.corpus, terms, bound)
        weighing = Weighing(
            workspace.corpus, subjects, len(candidates), described(workspace.corpus.classes, descriptions)
        )
        notes, is_whole = (
            _consult(audit, weighing, model, request.may_fetch)
            if model
            else (list[Message](["Only the corpus and the verdicts were used."]), True)
        )
        beliefs = weighing.beliefs(_flips(audit, subjects))
        concepts = _concepts(audit, weighing, beliefs, len(candidates))
        advice = Advice(
            beliefs, len(candidates), concepts, weighing.words, weighing.word_vectors, notes, key * is_whole
        )
        workspace.keep_advice(advice)
    return advice


def _candidates(audit: OpenAudit, most: int) -> list[str]:
    """The default ranking's significant ones, and then the words that a model must lean on most. One form of each."""
    rows, found = audit.workspace.corpus.rows, dict[Hashable, str]()
    best = [candidate for candidate in ranking(audit, Query(DEFAULT)).candidates if candidate.significant][: most // 2]
    shown = {term for own in best for term in own.also}
    others = (
        candidate
        for candidate in ranking(audit, Query(FURTHER)).candidates
        if " " not in candidate.term and not is_stop_word(candidate.term.rstrip("*"))
    )
    for term in (own.term for own in (*best, *others) if own.term not in shown):
        found.setdefault(feature_of(rows, term).families(rows.tokens.vocabulary), term)
    return list(found.values())[:most]


def _consult(audit: OpenAudit, weighing: Weighing, model: str, may_fetch: MayFetch) -> tuple[list[Message], bool]:
    """Says what was lacking, and whether the models could be had."""
    notes, is_english = list[Message](), _is_english(audit.workspace.corpus)
    if bare := undescribed(audit):
        notes.append(
            (
                f"The meaning of the label {listed(bare)} is not known. Say it with ",
                Option("describe", f"{bare[0]}=TEXT"),
                ".",
            )
        )
    try:
        weighing.add_neighbours(partial(embeddings, audit.models, ENCODERS[is_english], may_fetch))
        if model == LANGUAGE_MODEL and not is_english:
            way = "To judge their meaning too, name a multilingual one with ", Option("model", "hf:NAME"), "."
            return [*notes, ("The language model cannot judge terms that are not English. ", *way)], True
        weighing.add_meaning(answers(audit.models, model, may_fetch))
    except InputError as error:
        if model != LANGUAGE_MODEL:
            raise
        return [*notes, (*error.args, " These suggestions are without that model, and are weaker.")], False
    if unread := weighing.unread:
        notes.append(f"The language model cannot read {listed(unread, 5)}.")
    if audit.workspace.corpus.task.width > 1:
        return notes, True
    if unnamed := [
        name for name in audit.workspace.corpus.classes if name not in (*bare, *audit.workspace.verdicts.descriptions())
    ]:
        notes.append(
            (
                f"Only its name says what {listed(unnamed, 4)} means. A few words help: ",
                Option("describe", f"{unnamed[0]}=TEXT"),
            )
        )
    return notes, True


def _is_english(corpus: Corpus) -> bool:
    """Unless it is said to be in another language, or most of its commonest short words are not English ones."""
    vocabulary = corpus.tokens.vocabulary
    common = best_first(corpus.word_counts.occurrences * (vocabulary.kinds == Kind.WORD))[:_COMMONEST]
    short = [word for own in common.tolist() if len(word := vocabulary.words[own]) <= 3 or not word.isascii()]
    is_foreign = len(short) >= _COMMONEST / 3 and 2 * sum(word in STOP_WORDS for word in short) < len(short)
    return not is_foreign and vocabulary.tokenizer.language in ("english", "none")


def _flips(audit: OpenAudit, subjects: Sequence[Subject]) -> Array:
    """The share of other rows that each turns, where the audit has a model that is quick."""
    flips, corpus, name = np.zeros(len(subjects)), audit.workspace.corpus, audit.models.default
    if name is None or not audit.models.spec(name).entry.is_quick:
        return flips
    model, said = audit.models.get(name), audit.models.analysis(name).predictions
    for label in range(len(corpus.classes)):
        own = [at for at, one in enumerate(subjects) if one.label == label and one.wordings]
        others = sample(corpus.train[~corpus.task.says(said[corpus.train], label)], _FLIP_ROWS)
        if own and len(rows := affordable(model, others, corpus.tokens.lengths, 1 / len(subjects))):
            examples = [Example(subjects[at].wordings[0]) for at in own]
            flips[own] = flips_by_example(model, corpus.task, corpus.rows.take(rows), said[rows], examples).mean(axis=1)
    return flips


def _concepts(audit: OpenAudit, weighing: Weighing, beliefs: Beliefs, candidates: int) -> list[Concept]:
    found, known = beliefs.suggestions({})[:candidates], teaching(audit)
    is_word = [
        bool(subject.wordings) and not subject.clues["function word"] and not set(subject.term) & set("< ")
        for subject in weighing.subjects
    ]
    chosen = [at for at, own in enumerate(found) if own.spurious >= 0.5 and is_word[at] and own.term not in known]
    chosen.sort(key=lambda at: -found[at].worth)
    taken = [*audit.workspace.verdicts.sets(), *BUILT_IN]
    return (
        concepts_among([found[at] for at in chosen], beliefs.vectors[chosen], weighing.examples, taken)
        if weighing.examples.size
        else []
    )


def _mark(audit: OpenAudit, shown: Sequence[Suggestion], least: float) -> list[str]:
    judged = audit.workspace.verdicts.current().keys() | teaching(audit)
    chosen = [own for own in shown if own.spurious >= least and own.term not in judged]
    if chosen:
        audit.workspace.verdicts.record_all(
            Verdict(own.term, SPURIOUS, f"{percent(own.spurious, 0)}: {own.reason}", suggested=True) for own in chosen
        )
    return [own.term for own in chosen]


def _of_verdicts(audit: OpenAudit) -> list[str]:
    kinds = set(teaching(audit).values())
    kind = SPURIOUS if True in kinds else GENUINE
    return [f"Every verdict so far is {kind}, so they speak only for terms that are much like theirs."] * (
        len(kinds) == 1
    )
