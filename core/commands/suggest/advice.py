"""The stored suggestions as the verdicts so far revise them. No model is loaded, so a key can wait for this."""

from dataclasses import replace

import numpy as np

from despur.core.commands.scan.ranking import as_candidate, ranking
from despur.core.display import listed
from despur.core.errors import Command, InputError
from despur.core.find.candidates import Candidate, Query
from despur.core.find.registry import DEFAULT
from despur.core.find.suggest.belief import PLAINLY_GENUINE, Suggestion
from despur.core.find.suggest.concepts import Concept, most_alike
from despur.core.terms.filter import filter_of
from despur.core.terms.sets import set_name
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.log.lines import SPURIOUS, UNSURE
from despur.core.workspace.project import Project
from despur.core.workspace.storage.advice_file import Advice

__all__ = [
    "PLAINLY_GENUINE",
    "Suggestion",
    "candidates",
    "current",
    "more_like",
    "open_concepts",
    "teaching",
    "unjudged",
]
FURTHER = "residual"
"""The ranking that fills up the significant candidates."""


def teaching(project: Project) -> dict[str, bool]:
    """Whether a person took each term for spurious, by itself or in a set. A suggested verdict teaches nothing."""
    log = project.workspace.verdicts
    given = {
        term: own.verdict == SPURIOUS
        for term, own in log.current().items()
        if own.verdict != UNSURE and not own.suggested
    }
    sets = {**BUILT_IN, **log.sets()}
    return {
        term: given[own] for name, terms in sets.items() if (own := f"<set:{name}>") in given for term in terms
    } | given


def unjudged(project: Project, advice: Advice) -> list[Suggestion]:
    """Those most worth judging first. What was only suggested has not been judged."""
    known, verdicts = teaching(project), project.workspace.verdicts.current()
    found = advice.beliefs.suggestions(known)[: advice.candidates]
    left = (
        own for own in found if own.term not in known and (own.term not in verdicts or verdicts[own.term].suggested)
    )
    return sorted(left, key=lambda own: -own.worth)


def open_concepts(project: Project) -> list[Concept]:
    advice, verdicts = project.workspace.advice, project.workspace.verdicts.current()
    return [own for own in (advice.concepts if advice else ()) if f"<set:{own.name}>" not in verdicts]


def current(project: Project) -> tuple[list[Suggestion], dict[str, list[str]]]:
    """Every candidate, best first, with each concept in place of its members. Also gives each concept's members."""
    if (advice := project.workspace.advice) is None:
        return [], {}
    found = {own.term: own for own in advice.beliefs.suggestions(teaching(project))[: advice.candidates]}
    concepts = {f"<set:{concept.name}>": concept.terms for concept in advice.concepts}
    for term, terms in concepts.items():
        members = [found.pop(term) for term in terms]
        chance, rows = float(np.mean([member.spurious for member in members])), sum(member.rows for member in members)
        worth = sum(member.worth for member in members)
        found[term] = Suggestion(term, members[0].label, chance, listed(terms, 6), rows, worth)
    return sorted(found.values(), key=lambda own: -own.worth), concepts


def candidates(project: Project) -> dict[str, Candidate]:
    """The figures of all that `current` lists."""
    suggestions, concepts = current(project)
    known = (
        {
            candidate.term: candidate
            for method in (FURTHER, DEFAULT)
            for candidate in ranking(project, Query(method)).candidates
        }
        if suggestions
        else {}
    )
    known |= {
        term: replace(as_candidate(project, term), significant=True, also=terms) for term, terms in concepts.items()
    }
    return {suggestion.term: known[suggestion.term] for suggestion in suggestions if suggestion.term in known}


def more_like(project: Project, name: str, most: int = 20) -> list[str]:
    """Common words of the corpus that are like the members of a set."""
    advice, workspace = project.workspace.advice, project.workspace
    if advice is None or not advice.word_vectors.size:
        raise InputError("That needs the word vectors that the models of suggest give. First ", Command("suggest"))
    rows = workspace.corpus.rows
    ids = np.unique(rows.tokens.ids[filter_of(rows, workspace.bound([f"<set:{set_name(name)}>"])).covered(rows)])
    members = {rows.tokens.vocabulary.words[word] for word in ids.tolist()}
    if not (found := most_alike(advice.words, advice.word_vectors, members, most)):
        raise InputError(f"No member of the set '{name}' is among the corpus's common words. Add one that is.")
    return list(dict.fromkeys(found))
