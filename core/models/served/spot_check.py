"""Asks a served model a few stored questions again, since another model may now stand behind its name."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from despur.core.arrays import Array
from despur.core.errors import InputError, warn

from .answers import Answer, Question, is_open
from .calls import MeteredClient

QUESTIONS = 8
"""The most questions that are asked again."""
# The model has changed only if this share of them has. A single answer may change by chance, even twice running.
_LEAST_CHANGED_SHARE = 0.25


class SpotCheck:
    """Tests whether a served model still gives its stored answers, and drops them if it does not."""

    def __init__(self, caller: MeteredClient, logits_of: Callable[[Sequence[Answer]], Array], tolerance: float) -> None:
        """Take a function from answers to logits, which the same model repeats to within `tolerance`."""
        self._caller = caller
        self._answers = caller.answers
        self._logits_of = logits_of
        self._tolerance = tolerance
        self._question_count = min(QUESTIONS, max(caller.budget // 4, 1))

    def choose_from(self, questions: Sequence[Question]) -> None:
        """Remember some answered questions for later checks, with no more than half of them of one label."""
        chosen = self._settled_questions()
        if len(chosen) >= QUESTIONS:
            return
        candidates = [
            question
            for question in dict.fromkeys([*chosen, *questions])
            if question in self._answers and not is_open(self._answers[question])
        ]
        if not candidates:
            return
        labels = np.zeros(len(candidates), int)
        with suppress(InputError):
            labels = self._logits_of([self._answers[question] for question in candidates]).argmax(axis=1)
        counts: Counter[int] = Counter()
        balanced = []
        for question, label in zip(candidates, labels.tolist(), strict=True):
            counts[label] += 1
            if counts[label] <= QUESTIONS // 2:
                balanced.append(question)
        self._answers.remember(balanced[:QUESTIONS])

    def run(self) -> None:
        """Drop all stored answers if the model has changed, or else the open ones if it now settles any.

        It is done once a command, and only if the command may call the model.
        """
        checked = self._caller.meter.checked
        path = self._answers.path
        if path is None or path in checked or not self._caller.is_allowed:
            return
        questions = self._settled_questions()[: self._question_count]
        fresh = self._caller.ask_afresh(questions)
        if self._has_changed(questions, fresh):
            warn(f"{self._caller.name} no longer gives its stored answers, so every row is sent again.")
            self._answers.drop_all()
            self._answers.keep(questions, fresh)
            self._answers.remember(questions)
        elif self._settles_open_questions():
            self._answers.drop_open()
        # A file in the older format remembers no questions until some have been chosen.
        if self._answers.remembered() or not len(self._answers):
            checked.add(path)

    def _settled_questions(self) -> list[Question]:
        return [question for question in self._answers.remembered() if not is_open(self._answers[question])]

    def _has_changed(self, questions: list[Question], fresh: list[Answer]) -> bool:
        """Return whether enough answers differ from the stored ones, and do so again when asked twice."""
        changed = self._changed_questions(questions, fresh)
        changed_twice = self._changed_questions(changed, self._caller.ask_afresh(changed))
        return bool(changed_twice) and len(changed_twice) >= _LEAST_CHANGED_SHARE * len(questions)

    def _changed_questions(self, questions: list[Question], fresh: list[Answer]) -> list[Question]:
        """Return the questions whose fresh answer differs from the stored one beyond the tolerance."""
        if not questions:
            return []
        stored = [self._answers[question] for question in questions]
        try:
            before, now = np.split(self._logits_of([*stored, *fresh]), 2)
        except InputError:
            # Answers whose labels do not match the corpus's must not outlive the server that gave them.
            return [question for question, old, new in zip(questions, stored, fresh, strict=True) if old != new]
        gaps = np.abs(before - now).max(axis=1)
        return [question for question, gap in zip(questions, gaps, strict=True) if gap > self._tolerance]

    def _settles_open_questions(self) -> bool:
        """Ask a few open questions again, and return whether any now gets a label."""
        questions = [question for question in self._answers.remembered() if is_open(self._answers[question])]
        asked = random.sample(questions, min(len(questions), self._question_count))
        return not all(map(is_open, self._caller.ask_afresh(asked)))
