"""Asks a served model a few stored questions again, since another model may now stand behind its name."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from despur.core.arrays import Array
from despur.core.errors import InputError, warn

from .answers import Answer, Question, is_open
from .calls import Calls

QUESTIONS = 8
# A single answer may change by chance, even twice running.
_LEAST_CHANGED_SHARE = 0.25


class SpotCheck:
    def __init__(self, calls: Calls, scores_of: Callable[[Sequence[Answer]], Array], tolerance: float) -> None:
        """`scores_of` turns answers into logits, which the same model repeats to within `tolerance`."""
        self._calls = calls
        self._answers = calls.answers
        self._scores_of = scores_of
        self._tolerance = tolerance
        self._count = min(QUESTIONS, max(calls.budget // 4, 1))

    def choose_from(self, questions: Sequence[Question]) -> None:
        """Remember some answered questions for later checks, with no more than half of them of one label."""
        chosen = self._settled()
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
            labels = self._scores_of([self._answers[question] for question in candidates]).argmax(axis=1)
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
        checked, path = self._calls.meter.checked, self._answers.path
        if path is None or path in checked or not self._calls.is_allowed:
            return
        questions = self._settled()[: self._count]
        fresh = self._calls.afresh(questions)
        if self._has_changed(questions, fresh):
            warn(f"{self._calls.name} no longer gives its stored answers, so every row is sent again.")
            self._answers.drop_all()
            self._answers.keep(questions, fresh)
            self._answers.remember(questions)
        elif self._settles_open_questions():
            self._answers.drop_open()
        # The file of an earlier release remembers no questions until some have been chosen.
        if self._answers.remembered() or not len(self._answers):
            checked.add(path)

    def _settled(self) -> list[Question]:
        return [question for question in self._answers.remembered() if not is_open(self._answers[question])]

    def _has_changed(self, questions: list[Question], fresh: list[Answer]) -> bool:
        changed = self._changed(questions, fresh)
        changed_twice = self._changed(changed, self._calls.afresh(changed))
        return bool(changed_twice) and len(changed_twice) >= _LEAST_CHANGED_SHARE * len(questions)

    def _changed(self, questions: list[Question], fresh: list[Answer]) -> list[Question]:
        if not questions:
            return []
        stored = [self._answers[question] for question in questions]
        try:
            before, now = np.split(self._scores_of([*stored, *fresh]), 2)
        except InputError:
            # Answers whose labels do not match the corpus's must not outlive the server that gave them.
            return [question for question, old, new in zip(questions, stored, fresh, strict=True) if old != new]
        gaps = np.abs(before - now).max(axis=1)
        return [question for question, gap in zip(questions, gaps, strict=True) if gap > self._tolerance]

    def _settles_open_questions(self) -> bool:
        questions = [question for question in self._answers.remembered() if is_open(self._answers[question])]
        asked = random.sample(questions, min(len(questions), self._count))
        return not all(map(is_open, self._calls.afresh(asked)))
