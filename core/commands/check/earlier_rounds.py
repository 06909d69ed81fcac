"""The part of `check` that repeats what the trials and the fixes found of a model, where it is not tested again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.goal import RELIANCE
from despur.core.workspace.models.rulings import Ruling, rulings
from despur.core.workspace.project import Project

from .terms import CheckSubject


def with_rulings(project: Project, subject: CheckSubject, last: Ruling, checks: Sequence[Check]) -> list[Check]:
    """Add to some checks what earlier rounds failed the model for, and the claims that the `last` one proved."""
    is_retested = subject.max_flips is not None or subject.is_new_data
    its_rulings = [ruling for ruling in rulings(project.workspace) if subject.model in ruling.models]
    checks = [*checks, *_standing_failures(its_rulings, last, checks, is_retested)]
    if not (last.tests and last.is_proven):
        return checks
    claims = [
        replace(test, text=f"in {last.source}, {test.text}")
        for test in last.tests
        if test.test in (CheckKind.GOAL, CheckKind.LABEL)
    ]
    if last.goal.metric == RELIANCE or is_retested:
        return [*checks, *claims]
    # It was proven for another goal, which the user put first. What is left of the terms is then only noted.
    return [*map(_as_noted, checks), *claims]


def _standing_failures(
    its_rulings: Sequence[Ruling], last: Ruling, checks: Sequence[Check], is_retested: bool
) -> Iterator[Check]:
    """Yield each failed test of the last round, and each loss of any round, that the `checks` do not already have.

    A loss stands even after a later round that lacked its file, unless that round had a greater tolerance.
    """
    failing = {(check.test, check.term) for check in checks if not check.passed}
    tested_terms = {check.term for check in checks if check.test == CheckKind.MODEL}
    for ruling in its_rulings:
        for test in ruling.tests:
            if test.passed or (test.test, test.term) in failing:
                continue
            # Training rows are tested again in full, and a term that is no longer spurious has no test.
            if test.test == CheckKind.DATA:
                continue
            if test.test == CheckKind.MODEL and (is_retested or test.term not in tested_terms):
                continue
            is_loss = test.test in (CheckKind.HARM, CheckKind.LABEL) and test.made
            if ruling == last or (is_loss and ruling.goal.tolerance >= last.goal.tolerance):
                failing.add((test.test, test.term))
                facts = test.facts | {"round": ruling.round.round}
                yield replace(test, text=f"in {ruling.source}, {test.text}", facts=facts)


def _as_noted(check: Check) -> Check:
    """Turn a failed test of a term into a note that passes."""
    if check.passed or check.test not in (CheckKind.MODEL, CheckKind.DATA):
        return check
    text = f"noted, as the goal was another: {check.text}"
    return replace(check, passed=True, text=text, facts=check.facts | {"noted": True})
