"""Why a model errs, in plain sentences. Every claim has its count."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from despur.core.display import counted, listed, percent, shortened
from despur.core.repair.fix.records import Blamed, Diagnosis

from .narrator import capitalised

# The data is called balanced only where its rows rule out that the label is this much commoner with the term.
_MOST_TIMES_USUAL, _MOST_POINTS = 1.5, 0.1
_DEVIATIONS = 1.64


def cause_sentence(terms: Sequence[Blamed], diagnosis: Diagnosis | None, most_sentences: int | None = None) -> str:
    """Return the cause, or nothing where none was found. A fix of format 3 has terms without a diagnosis."""
    sentences = []
    if diagnosis and diagnosis.lacked:
        names = listed((f"'{label}'" for label in diagnosis.lacked_labels), 3)
        sentences.append(
            f"the model lacks the label {names}, which {counted(diagnosis.lacked, 'wrong row')} should have."
        )
    if terms:
        sentences += [f"the model takes {_signs(terms)}.", _without_them(terms, diagnosis), _in_training(terms[0])]
    if diagnosis and diagnosis.wrong:
        sentences += _beside_terms(diagnosis, has_terms=bool(terms))
    first, *others = [sentence for sentence in sentences if sentence][:most_sentences] or [""]
    return " ".join([f"Cause: {first}", *map(capitalised, others)]) if first else ""


def neighbour_lines(diagnosis: Diagnosis | None, most: int = 3) -> Iterator[str]:
    """Give some wrong rows, each with the training row that is most like it."""
    for neighbour in diagnosis.neighbours[:most] if diagnosis else ():
        wrong = f'"{_on_one_line(neighbour.text)}"' if neighbour.text else "A wrong row"
        yield f"{wrong} should be {neighbour.label}."
        yield f'  Nearest in training: "{_on_one_line(neighbour.nearest)}" is {neighbour.nearest_label}.'


def _signs(terms: Sequence[Blamed]) -> str:
    clauses = []
    for (label, against), kind in groupby(terms, lambda term: (term.label, term.against)):
        *others, last = [_word(word) for term in kind for word in term.members or [term.term]][:3]
        words = f"{', '.join(others)} and {last} as signs" if others else f"{last} as a sign"
        clauses.append(f"{words} {'against' if against else 'of'} '{label}'")
    return ", and ".join(clauses)


def _without_them(terms: Sequence[Blamed], diagnosis: Diagnosis | None) -> str:
    if diagnosis is None:
        return ""
    them = "such words" if any(term.members for term in terms) else "them" if len(terms) > 1 else "it"
    if diagnosis.wrong == 1:
        return f"Without {them}, the wrong row is right."
    verb = "is" if diagnosis.mended == 1 else "are"
    return f"Without {them}, {diagnosis.mended:,} of {diagnosis.wrong:,} wrong rows {verb} right."


def _in_training(term: Blamed) -> str:
    """Return what the training rows say of a term."""
    if term.rows is None:
        return ""
    name = "such words" if term.members else _word(term.term)
    if not term.rows:
        subject = f"{name} are" if term.members else f"the word {name} is"
        if term.other_rows:
            return f"{subject} only in {counted(term.other_rows, 'row')} that the model was not trained on."
        return f"{subject} in no training row, so the data does not explain that."
    shares = (
        f"{percent(term.label_share, 0)} of the {counted(term.rows, 'training row')} with {name} "
        f"{'is' if term.rows == 1 else 'are'} '{term.label}', against {percent(term.usual_share, 0)} of all"
    )
    if term.taught:
        return f"{shares}."
    if _is_balanced(term):
        return f"The data is balanced, and the model is biased all the same: {shares}."
    return f"{shares}, which is too few rows to tell whether the data taught it."


def _is_balanced(term: Blamed) -> bool:
    """Return whether the rows with the term rule out that it leans to the wrong side."""
    share, usual = term.label_share or 0.0, term.usual_share
    if term.against:
        share, usual = 1 - share, 1 - usual
    rows = (term.rows or 0) + 4
    smoothed = (share * (rows - 4) + 2) / rows
    highest = smoothed + _DEVIATIONS * math.sqrt(smoothed * (1 - smoothed) / rows)
    return highest <= min(usual * _MOST_TIMES_USUAL, usual + _MOST_POINTS)


def _beside_terms(diagnosis: Diagnosis, has_terms: bool) -> Iterator[str]:
    other = "other " if diagnosis.lacked else ""
    rows = f"the {other}wrong row" if diagnosis.wrong == 1 else f"{diagnosis.wrong:,} {other}wrong rows"
    if not has_terms:
        yield f"no word or phrase explains {rows}."

    def subject(count: int) -> str:
        return "it" if diagnosis.wrong == 1 else f"{count:,} of them"

    if diagnosis.unlike:
        yield f"No training row is like {subject(diagnosis.unlike)}."
    if diagnosis.contradicted:
        yield f"For {subject(diagnosis.contradicted)}, the nearest training rows have another label."


def _word(term: str) -> str:
    return shortened(term, 24) if any(map(str.isalnum, term)) else f"'{term}'"


def _on_one_line(text: str) -> str:
    return shortened(" ".join(text.split()), 64)
