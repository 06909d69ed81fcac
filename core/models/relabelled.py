"""A model under other labels than its own: some that it lacks, or fewer than it has."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows

from .heads import SILENCE, Head, has_answer
from .model import NEVER, Explanation, Model, Rule, State
from .pretrained_heads import OpenHead, relative_to_others

_PASSED_ON = (
    *("methods", "parameters", "tokens_a_second", "relevance_effort", "reach", "pretrained", "can_be_retrained"),
    *("budget", "reads_new_text", "runs_without_despur", "rounds_logits"),
)


def with_classes(model: Model, classes: Sequence[str]) -> Model:
    """Return the model with just those labels. It never gives one that it lacks, and any other counts as wrong."""
    if model.classes == tuple(classes):
        return model
    shared = [ours for ours, _ in takewhile(lambda pair: pair[0] == pair[1], zip(classes, model.classes, strict=False))]
    if len(shared) < len(model.classes):
        model = Narrowed(model, shared)
    return widened(model, classes[len(shared) :])


def widened(model: Model, labels: Sequence[str], logit: float = NEVER) -> Model:
    """Return the model with more labels, each of which has that logit on every row.

    Such a label wins where no other reaches its logit, so a threshold for it is a fallback below some confidence.
    """
    if not labels:
        return model
    wide = model._widened(labels, logit)
    if wide is None:
        return WithFallback(model, labels, logit)
    # Two labels that shared one output now have half of it each.
    shifts = [shift * model.head.scale for shift in model.head.shifts]
    wide = wide.with_shifts((*shifts, *[0.0] * len(labels)) if shifts else ())
    wide.edits = model.edits
    return wide


class _Wrapper(Model):
    """Another model, whose logits are translated. Its thresholds are part of them."""

    def __init__(self, inner: Model, head: Head) -> None:
        self.inner = inner
        self.head = head
        for name in _PASSED_ON:
            setattr(self, name, getattr(inner, name))

    @abstractmethod
    def _translated(self, logits: Array) -> Array:
        """Return this model's logits from those of the inner one."""

    def _logits(self, rows: Rows) -> Array:
        return self._translated(self.inner.logits(rows))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        known = None if targets is None else np.minimum(targets, len(self.inner.classes) - 1)
        explanation = self.inner.explain(rows, rule, known)
        logits = self._translated(explanation.logits)
        return replace(explanation, logits=logits, targets=np.minimum(explanation.targets, len(self.classes) - 1))

    def read_tokens(self, rows: Rows) -> Array:
        return self.inner.read_tokens(rows)

    def revision(self) -> str | None:
        return self.inner.revision()

    def require_live(self) -> None:
        self.inner.require_live()

    def in_full_precision(self) -> AbstractContextManager[Any]:
        return self.inner.in_full_precision()

    def refit_operations(self, tokens: int) -> float:
        return self.inner.refit_operations(tokens)

    def state(self) -> State:
        return self.inner.state()


class WithFallback(_Wrapper):
    """A model that has no layer to give another output. Its confidence is the probability of its likeliest label."""

    def __init__(self, inner: Model, labels: Sequence[str], logit: float) -> None:
        super().__init__(inner, Head((*inner.classes, *labels)))
        self._labels = list(labels)
        self._logit = logit

    def _translated(self, logits: Array) -> Array:
        known = np.log(self.inner.head.probabilities(logits) + 1e-12)
        wide = np.pad(known, ((0, 0), (0, len(self._labels))), constant_values=self._logit)
        return np.where(has_answer(logits)[:, None], wide, SILENCE).astype(np.float32)

    def stored(self) -> State:
        return self._with_fallback(self.inner.stored())

    def save(self, folder: Path) -> State:
        return self._with_fallback(self.inner.save(folder))

    def _with_fallback(self, state: State) -> State:
        state.facts["fallback"] = {"labels": self._labels, "shifts": self.head.shifts}
        return state


class Narrowed(_Wrapper):
    """A model that has learned further labels, among rows that lack them."""

    def __init__(self, inner: Model, classes: Sequence[str]) -> None:
        super().__init__(inner, OpenHead(tuple(classes), other_labels=inner.classes[len(classes) :]))

    def _translated(self, logits: Array) -> Array:
        return relative_to_others(logits, list(range(len(self.classes))))
