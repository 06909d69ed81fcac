"""`despur suggest`: weighs the candidates, with the models where they can be had."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array, argsort_descending, sample
from despur.core.commands.mark import require_known
from despur.core.commands.request import About, Request
from despur.core.commands.scan.ranking import ranking
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import label_number
from despur.core.corpus.stop_words import STOP_WORDS, is_stop_word
from despur.core.corpus.tokenizer import Kind
from despur.core.display import listed, percent
from despur.core.errors import InputError, Message, Option, warn, worded
from despur.core.explain.relevance import affordable_rows
from despur.core.explain.reliance import flips_by_example
from despur.core.find.candidates import Query
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.find.suggest.belief import Beliefs, Suggestion
from despur.core.find.suggest.clues import TermClues, gather_clues
from despur.core.find.suggest.concepts import Concept, concepts_among
from despur.core.find.suggest.meaning import label_meanings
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

from .advice import FURTHER, human_verdicts, open_concepts, unjudged
from .language_models import ENGLISH_ENCODER, LANGUAGE_MODEL, MULTILINGUAL_ENCODER, MayFetch, answers, embeddings

# The candidates that are weighed, unless more are asked for.
_WEIGHED_CANDIDATES = 300
# The suggestions that are listed by default.
_SHOWN = 30
# At most this many judged terms are weighed beside the candidates, to teach the rest.
_MOST_JUDGED = 400
# Each term is inserted into at most this many rows, to see whether it moves the model.
_FLIP_ROWS = 100
# The language of a corpus is told from this many of its commonest words.
_COMMONEST_WORDS = 20
# Only a word that is at least this likely to be spurious may become a member of a concept.
_LEAST_FOR_A_CONCEPT = 0.5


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
    """The result of `despur suggest`."""

    suggestions: list[Suggestion]
    concepts: list[Concept]
    """Proposed sets of terms that are alike."""
    marked: list[str]
    """The terms that `mark_above` gave a verdict."""
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the result as plain values."""
        return asdict(self)


def fetch_with_a_warning(notice: str) -> bool:
    """Allow a download where nobody can be asked."""
    warn(notice)
    return True


def suggest(project: Project, request: SuggestRequest, may_fetch: MayFetch = fetch_with_a_warning) -> Suggested:
    """Say how likely each term is to be spurious: those that are given, or else those most worth judging."""
    narrowed = project
    project = project.viewing(None)
    require_known(project, request.terms)
    _store_descriptions(project, request.descriptions)
    terms = project.spell(request.terms)
    advice = _advice(project, request, may_fetch)

    if terms:
        by_term = {suggestion.term: suggestion for suggestion in advice.beliefs.suggestions(human_verdicts(project))}
        shown = [by_term[term] for term in terms]
    else:
        shown = unjudged(project, advice)
        if narrowed.view:
            shown = [suggestion for suggestion in shown if suggestion.label == project.classes[narrowed.view_number]]
    limit = request.top
    if limit is None and not terms and request.mark_above is None:
        limit = _SHOWN
    shown = shown[:limit]

    marked = [] if request.mark_above is None else _mark_likely(project, shown, request.mark_above)
    notes = [worded(note, project.wording) for note in (*advice.notes, *_notes_on_verdicts(project))]
    if not shown and request.top != 0:
        notes.append("There is no candidate left to judge.")
    concepts = [] if terms else open_concepts(project)
    return Suggested(shown, concepts, marked, notes)


def _store_descriptions(project: Project, descriptions: Mapping[str, str]) -> None:
    """Log what the user says that each label means, where that is new."""
    labels = project.classes
    log = project.workspace.verdicts
    tidied = {labels[label_number(labels, label)]: " ".join(text.split()) for label, text in descriptions.items()}
    changed = {label: text for label, text in tidied.items() if log.descriptions().get(label, "") != text}
    if changed:
        log.describe(changed)


def undescribed(project: Project) -> list[str]:
    """Return the labels whose names do not say what they mean, and that have no description."""
    meanings = label_meanings(project.classes, project.workspace.verdicts.descriptions())
    return [label for label, meaning in zip(project.classes, meanings, strict=True) if not meaning]


def _advice(project: Project, request: SuggestRequest, may_fetch: MayFetch) -> Advice:
    """Return the stored advice if it is for the same terms and models. Otherwise weigh the terms, and store that."""
    workspace = project.workspace
    language_model = located(request.language_model) if request.language_model else None
    candidates = _candidates(project, max(_WEIGHED_CANDIDATES, request.top or 0))
    judged = [term for term in human_verdicts(project) if "<" not in term][-_MOST_JUDGED:]
    terms = list(dict.fromkeys([*candidates, *project.spell(request.terms), *judged]))
    bound = workspace.bound(terms)
    descriptions = workspace.verdicts.descriptions()
    key = digest(bound, descriptions, language_model, project.models.default, code_stamp())
    stored = workspace.advice
    if stored is not None and stored.key == key:
        return stored

    workspace.progress("Weighing the candidates", None)
    subjects = gather_clues(workspace.corpus, terms, bound)
    weighing = Weighing(workspace.corpus, subjects, len(candidates), label_meanings(project.classes, descriptions))
    notes: list[Message] = ["Only the corpus and the verdicts were used."]
    is_complete = True
    if language_model:
        notes, is_complete = _consult_models(project, weighing, language_model, may_fetch)
    beliefs = weighing.beliefs(_flip_rates(project, subjects))
    advice = Advice(
        beliefs=beliefs,
        candidates=len(candidates),
        concepts=_concepts(project, weighing, beliefs, len(candidates)),
        words=weighing.words,
        word_vectors=weighing.word_vectors,
        notes=notes,
        # Advice that lacks a model matches no key, so that the next run tries that model again.
        key=key if is_complete else "",
    )
    workspace.keep_advice(advice)
    return advice


def _candidates(project: Project, most: int) -> list[str]:
    """Return the terms to weigh, with one form of each.

    Up to half are the default ranking's significant ones, and the rest are the words that a model must lean on most.
    """
    rows = project.workspace.corpus.rows
    significant = [
        candidate for candidate in ranking(project, Query(DEFAULT_METHOD)).candidates if candidate.significant
    ]
    best = significant[: most // 2]
    folded = {term for candidate in best for term in candidate.also}
    words = [
        candidate
        for candidate in ranking(project, Query(FURTHER)).candidates
        if " " not in candidate.term and not is_stop_word(candidate.term.rstrip("*"))
    ]
    by_family: dict[Hashable, str] = {}
    for candidate in (*best, *words):
        if candidate.term not in folded:
            family = term_of(rows, candidate.term).families(rows.tokens.vocabulary)
            by_family.setdefault(family, candidate.term)
    return list(by_family.values())[:most]


def _consult_models(
    project: Project, weighing: Weighing, language_model: str, may_fetch: MayFetch
) -> tuple[list[Message], bool]:
    """Add what the encoder and the language model say to a weighing.

    Return notes on what was lacking, and whether the models could be had. Only the default model may be missing.
    """
    corpus = project.workspace.corpus
    is_english = _is_english(corpus)
    notes: list[Message] = []
    unknown_labels = undescribed(project)
    if unknown_labels:
        problem = f"The meaning of the label {listed(unknown_labels)} is not known. Say it with "
        notes.append((problem, Option("describe", f"{unknown_labels[0]}=TEXT"), "."))

    encoder = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    try:
        weighing.add_neighbours(partial(embeddings, project.models, encoder, may_fetch))
        if language_model == LANGUAGE_MODEL and not is_english:
            problem = "The language model cannot judge terms that are not English. "
            way_out = "To judge their meaning too, name a multilingual one with "
            return [*notes, (problem, way_out, Option("model", "hf:NAME"), ".")], True
        weighing.add_meaning(answers(project.models, language_model, may_fetch))
    except InputError as error:
        if language_model != LANGUAGE_MODEL:
            raise
        return [*notes, (*error.args, " These suggestions are without that model, and are weaker.")], False

    if unread := weighing.unread:
        notes.append(f"The language model cannot read {listed(unread, 5)}.")
    descriptions = project.workspace.verdicts.descriptions()
    only_named = [label for label in corpus.classes if label not in unknown_labels and label not in descriptions]
    if only_named and corpus.task.width == 1:
        problem = f"Only its name says what {listed(only_named, 4)} means. A few words help: "
        notes.append((problem, Option("describe", f"{only_named[0]}=TEXT")))
    return notes, True


def _is_english(corpus: Corpus) -> bool:
    """Return False if the corpus is said to be in another language, or its commonest short words are mostly foreign."""
    vocabulary = corpus.tokens.vocabulary
    word_counts = corpus.word_counts.occurrences * (vocabulary.kinds == Kind.WORD)
    commonest = [vocabulary.words[word_id] for word_id in argsort_descending(word_counts)[:_COMMONEST_WORDS].tolist()]
    short_words = [word for word in commonest if len(word) <= 3 or not word.isascii()]
    english_count = sum(word in STOP_WORDS for word in short_words)
    is_foreign = len(short_words) >= _COMMONEST_WORDS / 3 and 2 * english_count < len(short_words)
    return not is_foreign and vocabulary.tokenizer.language in ("english", "none")


def _flip_rates(project: Project, subjects: Sequence[TermClues]) -> Array:
    """Return the share of other labels' predictions that inserting each term changes. It is 0 without a quick model."""
    corpus = project.workspace.corpus
    model_id = project.models.default
    rates = np.zeros(len(subjects))
    if model_id is None or not project.models.spec(model_id).entry.is_quick:
        return rates
    model = project.models.get(model_id)
    predictions = project.models.analysis(model_id).predictions
    for label in range(len(corpus.classes)):
        indices = [index for index, subject in enumerate(subjects) if subject.label == label and subject.wordings]
        if not indices:
            continue
        other_rows = corpus.train[~corpus.task.says(predictions[corpus.train], label)]
        # All the terms together take about a second.
        rows = affordable_rows(model, sample(other_rows, _FLIP_ROWS), corpus.tokens.lengths, 1 / len(subjects))
        if len(rows):
            insertions = [Insertion(subjects[index].wordings[0]) for index in indices]
            flips = flips_by_example(model, corpus.task, corpus.rows.take(rows), predictions[rows], insertions)
            rates[indices] = flips.mean(axis=1)
    return rates


def _concepts(project: Project, weighing: Weighing, beliefs: Beliefs, candidate_count: int) -> list[Concept]:
    """Propose sets among the unjudged words that are likely to be spurious. That needs the encoder's vectors."""
    if not weighing.examples.size:
        return []
    suggestions = beliefs.suggestions({})[:candidate_count]
    judged = human_verdicts(project)
    chosen = [
        index
        for index, suggestion in enumerate(suggestions)
        if suggestion.spurious >= _LEAST_FOR_A_CONCEPT
        and _is_content_word(weighing.subjects[index])
        and suggestion.term not in judged
    ]
    chosen.sort(key=lambda index: -suggestions[index].worth)
    members = [suggestions[index] for index in chosen]
    taken_names = [*project.workspace.verdicts.sets(), *BUILT_IN]
    return concepts_among(members, beliefs.vectors[chosen], weighing.examples, taken_names)


def _is_content_word(subject: TermClues) -> bool:
    is_phrase_or_pattern = " " in subject.term or "<" in subject.term
    return bool(subject.wordings) and not subject.clues["function word"] and not is_phrase_or_pattern


def _mark_likely(project: Project, suggestions: Sequence[Suggestion], threshold: float) -> list[str]:
    """Mark the unjudged terms from that probability up as spurious and as suggested, and return them."""
    judged = project.verdicts().keys() | human_verdicts(project)
    verdicts = []
    for suggestion in suggestions:
        if suggestion.spurious >= threshold and suggestion.term not in judged:
            note = f"{percent(suggestion.spurious, 0)}: {suggestion.reason}"
            verdicts.append(Verdict(suggestion.term, SPURIOUS, note, suggested=True))
    if verdicts:
        project.workspace.verdicts.record_all(verdicts)
    return [verdict.term for verdict in verdicts]


def _notes_on_verdicts(project: Project) -> list[str]:
    """Return a note if all the verdicts are of one kind, since they then teach little."""
    kinds = {SPURIOUS if is_spurious else GENUINE for is_spurious in human_verdicts(project).values()}
    if len(kinds) != 1:
        return []
    [kind] = kinds
    return [f"Every verdict so far is {kind}, so they speak only for terms that are much like theirs."]
