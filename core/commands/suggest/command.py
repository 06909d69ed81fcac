"""`despur suggest`: weighs the candidates, with the models where they can be had."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array, best_first, sample
from despur.core.commands.mark import require_known
from despur.core.commands.request import About, Request
from despur.core.commands.scan.ranking import ranking
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import label_number
from despur.core.corpus.stop_words import STOP_WORDS, is_stop_word
from despur.core.corpus.tokenizer import Kind
from despur.core.display import listed, percent
from despur.core.errors import InputError, Message, Option, warn, worded
from despur.core.explain.relevance import affordable
from despur.core.explain.reliance import flips_by_example
from despur.core.find.candidates import Query
from despur.core.find.registry import DEFAULT
from despur.core.find.suggest.belief import Beliefs, Suggestion
from despur.core.find.suggest.clues import TermClues, subjects_of
from despur.core.find.suggest.concepts import Concept, concepts_among
from despur.core.find.suggest.meaning import described
from despur.core.find.suggest.weighing import Weighing
from despur.core.models.spec import located
from despur.core.terms.parser import term_of
from despur.core.terms.spans import Insertion
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE, SPURIOUS
from despur.core.workspace.project import Project
from despur.core.workspace.storage.advice_file import Advice
from despur.core.workspace.storage.code_stamp import code_stamp
from despur.core.workspace.storage.disk import digest

from .advice import FURTHER, open_concepts, teaching, unjudged
from .language_models import ENCODERS, LANGUAGE_MODEL, MayFetch, answers, embeddings

CANDIDATES, _SHOWN = 300, 30
_FLIP_ROWS, _COMMONEST = 100, 20


@dataclass(frozen=True, kw_only=True)
class SuggestRequest(Request):
    """Say how likely some terms, or the best candidates, are to be spurious."""

    COMMAND: ClassVar[str] = "suggest"

    terms: Annotated[tuple[str, ...], About("[default: those most worth judging]", "TERM...", positional=True)] = ()
    describe: Annotated[
        tuple[str, ...], About("What a label means, as in '1=a hateful post'. It is stored.", "LABEL=TEXT")
    ] = ()
    top: Annotated[int | None, About("[default: 30; with `mark_above`, all]", "N", minimum=0)] = None
    model: Annotated[str | None, About(f"An instruction-tuned model. [default: {LANGUAGE_MODEL}]", "hf:NAME")] = None
    no_model: Annotated[bool, About("Use the corpus and the verdicts alone.")] = False
    mark_above: Annotated[
        float | None, About("Mark those that are at least so likely as spurious, and as suggested.", "P")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.no_model:
            raise InputError(Option("no_model"), " cannot go with ", Option("model"), ". Leave one out.")
        if self.model is not None and not re.fullmatch("hf:.+", self.model):
            raise InputError("A language model is named as in ", Option("model", LANGUAGE_MODEL), ".")
        if self.mark_above is not None and not 0 <= self.mark_above <= 1:
            raise InputError(Option("mark_above"), " is a probability from 0 to 1, such as 0.8.")
        for typed in self.describe:
            if "=" not in typed:
                raise InputError("Write ", Option("describe"), f" as LABEL=TEXT; '{typed}' names no label.")

    @property
    def descriptions(self) -> dict[str, str]:
        """What each label means, by its name."""
        return {label: text for label, _, text in (typed.partition("=") for typed in self.describe)}

    @property
    def language_model(self) -> str | None:
        """The model that judges what a term means, if one is used."""
        return None if self.no_model else self.model or LANGUAGE_MODEL


@dataclass(frozen=True)
class Suggested:
    suggestions: list[Suggestion]
    concepts: list[Concept]
    marked: list[str]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def fetch_with_a_warning(notice: str) -> bool:
    """Allow a download where nobody can be asked."""
    warn(notice)
    return True


def suggest(project: Project, request: SuggestRequest, may_fetch: MayFetch = fetch_with_a_warning) -> Suggested:
    """Terms that are given keep their order. Otherwise those most worth judging come first."""
    view, project = project if project.view else None, project.viewing(None)
    require_known(project, request.terms)
    describe(project, request.descriptions)
    asked, advice = project.spell(request.terms), _advice(project, request, may_fetch)
    found = {own.term: own for own in advice.beliefs.suggestions(teaching(project))}
    shown = [found[term] for term in asked] or unjudged(project, advice)
    if view and not asked:
        shown = [own for own in shown if own.label == project.workspace.corpus.classes[view.view_number]]
    shown = shown[: _SHOWN if request.top is None and not asked and request.mark_above is None else request.top]
    marked = _mark(project, shown, request.mark_above) if request.mark_above is not None else []
    notes = [worded(own, project.wording) for own in (*advice.notes, *_of_verdicts(project))]
    notes += ["There is no candidate left to judge."] * (not shown and request.top != 0)
    return Suggested(shown, [] if asked else open_concepts(project), marked, notes)


def describe(project: Project, descriptions: Mapping[str, str]) -> None:
    names, log = project.workspace.corpus.classes, project.workspace.verdicts
    given = {names[label_number(names, label)]: " ".join(text.split()) for label, text in descriptions.items()}
    if changed := {label: text for label, text in given.items() if log.descriptions().get(label, "") != text}:
        log.describe(changed)


def undescribed(project: Project) -> list[str]:
    """Labels whose names do not say what they mean, and that have no description."""
    names = project.workspace.corpus.classes
    return [
        name
        for name, own in zip(names, described(names, project.workspace.verdicts.descriptions()), strict=True)
        if not own
    ]


def _advice(project: Project, request: SuggestRequest, may_fetch: MayFetch) -> Advice:
    workspace, model = project.workspace, request.language_model and located(request.language_model)
    candidates = _candidates(project, max(CANDIDATES, request.top or 0))
    judged = [term for term in teaching(project) if "<" not in term][-400:]
    terms = list(dict.fromkeys([*candidates, *project.spell(request.terms), *judged]))
    bound, descriptions = workspace.bound(terms), workspace.verdicts.descriptions()
    key = digest(bound, descriptions, model, project.models.default, code_stamp())
    if (advice := workspace.advice) is None or advice.key != key:
        workspace.progress("Weighing the candidates", None)
        subjects = subjects_of(workspace.corpus, terms, bound)
        weighing = Weighing(
            workspace.corpus, subjects, len(candidates), described(workspace.corpus.classes, descriptions)
        )
        notes, is_whole = (
            _consult(project, weighing, model, may_fetch)
            if model
            else (list[Message](["Only the corpus and the verdicts were used."]), True)
        )
        beliefs = weighing.beliefs(_flips(project, subjects))
        concepts = _concepts(project, weighing, beliefs, len(candidates))
        advice = Advice(
            beliefs, len(candidates), concepts, weighing.words, weighing.word_vectors, notes, key * is_whole
        )
        workspace.keep_advice(advice)
    return advice


def _candidates(project: Project, most: int) -> list[str]:
    """The default ranking's significant ones, and then the words that a model must lean on most. One form of each."""
    rows, found = project.workspace.corpus.rows, dict[Hashable, str]()
    best = [candidate for candidate in ranking(project, Query(DEFAULT)).candidates if candidate.significant][
        : most // 2
    ]
    shown = {term for own in best for term in own.also}
    others = (
        candidate
        for candidate in ranking(project, Query(FURTHER)).candidates
        if " " not in candidate.term and not is_stop_word(candidate.term.rstrip("*"))
    )
    for term in (own.term for own in (*best, *others) if own.term not in shown):
        found.setdefault(term_of(rows, term).families(rows.tokens.vocabulary), term)
    return list(found.values())[:most]


def _consult(project: Project, weighing: Weighing, model: str, may_fetch: MayFetch) -> tuple[list[Message], bool]:
    """Says what was lacking, and whether the models could be had."""
    notes, is_english = list[Message](), _is_english(project.workspace.corpus)
    if bare := undescribed(project):
        notes.append(
            (
                f"The meaning of the label {listed(bare)} is not known. Say it with ",
                Option("describe", f"{bare[0]}=TEXT"),
                ".",
            )
        )
    try:
        weighing.add_neighbours(partial(embeddings, project.models, ENCODERS[is_english], may_fetch))
        if model == LANGUAGE_MODEL and not is_english:
            way = "To judge their meaning too, name a multilingual one with ", Option("model", "hf:NAME"), "."
            return [*notes, ("The language model cannot judge terms that are not English. ", *way)], True
        weighing.add_meaning(answers(project.models, model, may_fetch))
    except InputError as error:
        if model != LANGUAGE_MODEL:
            raise
        return [*notes, (*error.args, " These suggestions are without that model, and are weaker.")], False
    if unread := weighing.unread:
        notes.append(f"The language model cannot read {listed(unread, 5)}.")
    if project.workspace.corpus.task.width > 1:
        return notes, True
    if unnamed := [
        name
        for name in project.workspace.corpus.classes
        if name not in (*bare, *project.workspace.verdicts.descriptions())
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


def _flips(project: Project, subjects: Sequence[TermClues]) -> Array:
    """The share of other rows that each turns, where the audit has a model that is quick."""
    flips, corpus, name = np.zeros(len(subjects)), project.workspace.corpus, project.models.default
    if name is None or not project.models.spec(name).entry.is_quick:
        return flips
    model, said = project.models.get(name), project.models.analysis(name).predictions
    for label in range(len(corpus.classes)):
        own = [at for at, one in enumerate(subjects) if one.label == label and one.wordings]
        others = sample(corpus.train[~corpus.task.says(said[corpus.train], label)], _FLIP_ROWS)
        if own and len(rows := affordable(model, others, corpus.tokens.lengths, 1 / len(subjects))):
            examples = [Insertion(subjects[at].wordings[0]) for at in own]
            flips[own] = flips_by_example(model, corpus.task, corpus.rows.take(rows), said[rows], examples).mean(axis=1)
    return flips


def _concepts(project: Project, weighing: Weighing, beliefs: Beliefs, candidates: int) -> list[Concept]:
    found, known = beliefs.suggestions({})[:candidates], teaching(project)
    is_word = [
        bool(subject.wordings) and not subject.clues["function word"] and not set(subject.term) & set("< ")
        for subject in weighing.subjects
    ]
    chosen = [at for at, own in enumerate(found) if own.spurious >= 0.5 and is_word[at] and own.term not in known]
    chosen.sort(key=lambda at: -found[at].worth)
    taken = [*project.workspace.verdicts.sets(), *BUILT_IN]
    return (
        concepts_among([found[at] for at in chosen], beliefs.vectors[chosen], weighing.examples, taken)
        if weighing.examples.size
        else []
    )


def _mark(project: Project, shown: Sequence[Suggestion], least: float) -> list[str]:
    judged = project.workspace.verdicts.current().keys() | teaching(project)
    chosen = [own for own in shown if own.spurious >= least and own.term not in judged]
    if chosen:
        project.workspace.verdicts.record_all(
            Verdict(own.term, SPURIOUS, f"{percent(own.spurious, 0)}: {own.reason}", suggested=True) for own in chosen
        )
    return [own.term for own in chosen]


def _of_verdicts(project: Project) -> list[str]:
    kinds = set(teaching(project).values())
    kind = SPURIOUS if True in kinds else GENUINE
    return [f"Every verdict so far is {kind}, so they speak only for terms that are much like theirs."] * (
        len(kinds) == 1
    )
