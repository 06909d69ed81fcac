"""Why a model errs, in plain sentences. Every claim has its count."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from despur.core.display import counted, listed, percent, shortened
from despur.core.repair.fix.records import Blamed, Diagnosis

from .wording import capitalised, on_one_line

# The data is called balanced only where its rows rule out that the label is this many times as common with the term,
_MAX_BALANCED_RATIO = 1.5
# and that its share is this much higher.
_MAX_BALANCED_DIFFERENCE = 0.1
# The z of a one-sided 95% interval.
_ONE_SIDED_Z = 1.64


def cause_sentence(terms: Sequence[Blamed], diagnosis: Diagnosis | None, most_sentences: int | None = None) -> str:
    """Return the cause, or nothing where none was found. A fix of format 3 has terms without a diagnosis."""
    sentences = []
    if diagnosis and diagnosis.lacked:
        names = listed((f"'{label}'" for label in diagnosis.lacked_labels), 3)
        rows = counted(diagnosis.lacked, "wrong row")
        sentences.append(f"the model lacks the label {names}, which {rows} should have.")
    if terms:
        sentences.append(f"the model takes {_signs(terms)}.")
        if diagnosis:
            sentences.append(_effect_of_removal(terms, diagnosis))
        if terms[0].rows is not None:
            sentences.append(_in_training(terms[0]))
    if diagnosis and diagnosis.wrong:
        sentences += _other_causes(diagnosis, has_terms=bool(terms))

    sentences = sentences[:most_sentences]
    if not sentences:
        return ""
    return " ".join([f"Cause: {sentences[0]}", *map(capitalised, sentences[1:])])


def neighbour_lines(diagnosis: Diagnosis | None, most: int = 3) -> Iterator[str]:
    """Yield some wrong rows, each followed by the training row that is most like it."""
    if diagnosis is None:
        return
    for neighbour in diagnosis.neighbours[:most]:
        wrong_row = _quoted_row(neighbour.text) if neighbour.text else "A wrong row"
        yield f"{wrong_row} should be {neighbour.label}."
        yield f"  Nearest in training: {_quoted_row(neighbour.nearest)} is {neighbour.nearest_label}."


def _signs(terms: Sequence[Blamed]) -> str:
    """Return what the model takes the terms for, as in "gay and muslim as signs of 'hate'"."""
    clauses = []
    for (label, against), same_kind in groupby(terms, lambda term: (term.label, term.against)):
        words = [_shown_term(word) for term in same_kind for word in term.members or [term.term]]
        *others, last = words[:3]
        subject = f"{', '.join(others)} and {last} as signs" if others else f"{last} as a sign"
        direction = "against" if against else "of"
        clauses.append(f"{subject} {direction} '{label}'")
    return ", and ".join(clauses)


def _effect_of_removal(terms: Sequence[Blamed], diagnosis: Diagnosis) -> str:
    """Return how many of the wrong rows are right without the terms."""
    if any(term.members for term in terms):
        them = "such words"
    elif len(terms) > 1:
        them = "them"
    else:
        them = "it"
    if diagnosis.wrong == 1:
        return f"Without {them}, the wrong row is right."
    verb = "is" if diagnosis.mended == 1 else "are"
    return f"Without {them}, {diagnosis.mended:,} of {diagnosis.wrong:,} wrong rows {verb} right."


def _in_training(term: Blamed) -> str:
    """Return what the training rows say of a term."""
    name = _shown_term(term.term)
    if term.members:
        name = "those words" if term.term.startswith("<set:") else "such words"
    if not term.rows:
        subject = f"{name} are" if term.members else f"the word {name} is"
        if term.other_rows:
            return f"{subject} only in {counted(term.other_rows, 'row')} that the model was not trained on."
        return f"{subject} in no training row, so the data does not explain that."
    verb = "is" if term.rows == 1 else "are"
    shares = (
        f"{percent(term.label_share, 0)} of the {counted(term.rows, 'training row')} with {name} "
        f"{verb} '{term.label}', against {percent(term.usual_share, 0)} of all"
    )
    if term.taught:
        return f"{shares}."
    if _is_balanced(term, term.rows):
        return f"The data is balanced, and the model is biased all the same: {shares}."
    return f"{shares}, which is too few rows to tell whether the data taught it."


def _is_balanced(term: Blamed, rows: int) -> bool:
    """Return whether the training rows with the term rule out that it leans to the wrong side."""
    share = term.label_share or 0.0
    usual_share = term.usual_share
    if term.against:
        share = 1 - share
        usual_share = 1 - usual_share
    # Agresti and Coull's interval, which adds two rows with the label and two without.
    smoothed = (share * rows + 2) / (rows + 4)
    upper_limit = smoothed + _ONE_SIDED_Z * math.sqrt(smoothed * (1 - smoothed) / (rows + 4))
    return upper_limit <= min(usual_share * _MAX_BALANCED_RATIO, usual_share + _MAX_BALANCED_DIFFERENCE)


def _other_causes(diagnosis: Diagnosis, has_terms: bool) -> Iterator[str]:
    """Yield what accounts for the wrong rows apart from any term."""
    is_single = diagnosis.wrong == 1
    if not has_terms:
        other = "other " if diagnosis.lacked else ""
        rows = f"the {other}wrong row" if is_single else f"{diagnosis.wrong:,} {other}wrong rows"
        yield f"no word or phrase explains {rows}."
    if diagnosis.unlike:
        subject = "it" if is_single else f"{diagnosis.unlike:,} of the wrong rows"
        yield f"No training row is like {subject}."
    if diagnosis.contradicted:
        subject = "it" if is_single else f"{diagnosis.contradicted:,} of the wrong rows"
        yield f"For {subject}, the nearest training rows have another label."


def _shown_term(term: str) -> str:
    """Return a term for a sentence. One of punctuation alone is quoted."""
    return shortened(term, 24) if any(map(str.isalnum, term)) else f"'{term}'"


def _quoted_row(text: str) -> str:
    return f'"{shortened(on_one_line(text), 64)}"'
