"""The stored suggestions as the verdicts so far revise them. No model is loaded, so a key can wait for this."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from despur.core.commands.scan.ranking import as_candidate, ranking
from despur.core.display import listed
from despur.core.errors import Command, InputError
from despur.core.find.candidates import Candidate, Query
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.find.suggest.belief import Suggestion
from despur.core.find.suggest.concepts import Concept, most_alike
from despur.core.terms.filter import filter_of
from despur.core.terms.sets import set_name
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.log.lines import SPURIOUS, UNSURE
from despur.core.workspace.project import Project
from despur.core.workspace.storage.advice_file import Advice

FURTHER = "residual"
"""The ranking that fills up the significant candidates."""

# The reason for a concept lists this many of its members.
_LISTED_MEMBERS = 6


def human_verdicts(project: Project) -> dict[str, bool]:
    """Return, for each term that a person judged by itself or in a set, whether it is spurious.

    These teach the suggestions. A verdict that was only suggested, or is unsure, teaches nothing.
    """
    log = project.workspace.verdicts
    is_spurious = {
        term: verdict.verdict == SPURIOUS
        for term, verdict in log.current().items()
        if verdict.verdict != UNSURE and not verdict.suggested
    }
    through_sets: dict[str, bool] = {}
    for name, members in {**BUILT_IN, **log.sets()}.items():
        spelling = f"<set:{name}>"
        if spelling in is_spurious:
            through_sets |= dict.fromkeys(members, is_spurious[spelling])
    return through_sets | is_spurious


def unjudged(project: Project, advice: Advice) -> list[Suggestion]:
    """Return the candidates that no person has judged, those most worth judging first."""
    judged = human_verdicts(project)
    verdicts = project.verdicts()

    def is_open(term: str) -> bool:
        return term not in judged and (term not in verdicts or verdicts[term].suggested)

    suggestions = advice.beliefs.suggestions(judged)[: advice.candidates]
    return _by_worth(suggestion for suggestion in suggestions if is_open(suggestion.term))


def open_concepts(project: Project) -> list[Concept]:
    """Return the proposed sets that have no verdict yet."""
    advice = project.workspace.advice
    verdicts = project.verdicts()
    concepts = advice.concepts if advice else []
    return [concept for concept in concepts if f"<set:{concept.name}>" not in verdicts]


def current_suggestions(project: Project) -> tuple[list[Suggestion], dict[str, list[str]]]:
    """Return every suggestion, best first, with each concept in place of its members; and each concept's members."""
    advice = project.workspace.advice
    if advice is None:
        return [], {}
    suggestions = advice.beliefs.suggestions(human_verdicts(project))[: advice.candidates]
    by_term = {suggestion.term: suggestion for suggestion in suggestions}
    concepts = {f"<set:{concept.name}>": concept.terms for concept in advice.concepts}
    for spelling, terms in concepts.items():
        members = [by_term.pop(term) for term in terms]
        by_term[spelling] = Suggestion(
            term=spelling,
            label=members[0].label,
            spurious=float(np.mean([member.spurious for member in members])),
            reason=listed(terms, _LISTED_MEMBERS),
            rows=sum(member.rows for member in members),
            worth=sum(member.worth for member in members),
        )
    return _by_worth(by_term.values()), concepts


def _by_worth(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    return sorted(suggestions, key=lambda suggestion: -suggestion.worth)


def suggested_candidates(project: Project) -> dict[str, Candidate]:
    """Return the figures of each term that `current` lists, in the same order."""
    suggestions, concepts = current_suggestions(project)
    if not suggestions:
        return {}
    by_term: dict[str, Candidate] = {}
    for method in (FURTHER, DEFAULT_METHOD):
        by_term |= {candidate.term: candidate for candidate in ranking(project, Query(method)).candidates}
    for spelling, members in concepts.items():
        by_term[spelling] = replace(as_candidate(project, spelling), significant=True, also=members)
    return {suggestion.term: by_term[suggestion.term] for suggestion in suggestions if suggestion.term in by_term}


def more_like(project: Project, name: str, most: int = 20) -> list[str]:
    """Return common words of the corpus that are like the members of a set."""
    workspace = project.workspace
    advice = workspace.advice
    if advice is None or not advice.word_vectors.size:
        raise InputError("That needs the word vectors that the models of suggest give. First ", Command("suggest"))
    rows = workspace.corpus.rows
    is_member = filter_of(rows, workspace.bound([f"<set:{set_name(name)}>"])).covered(rows)
    member_ids = np.unique(rows.tokens.ids[is_member])
    members = {rows.tokens.vocabulary.words[word_id] for word_id in member_ids.tolist()}
    alike = most_alike(advice.words, advice.word_vectors, members, most)
    if not alike:
        raise InputError(f"No member of the set '{name}' is among the corpus's common words. Add one that is.")
    return list(dict.fromkeys(alike))
