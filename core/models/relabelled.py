"""A model under other labels than its own: some that it lacks, or fewer than it has."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows

from .heads import NO_ANSWER_LOGIT, Head, has_answer
from .model import MISSING_LABEL_LOGIT, Explanation, Model, Rule, State
from .pretrained_heads import OpenHead, relative_to_others

# What a wrapper copies from the model inside it.
_COPIED_ATTRIBUTES = (
    "methods",
    "parameters",
    "tokens_a_second",
    "relevance_effort",
    "reach",
    "pretrained",
    "can_be_retrained",
    "budget",
    "reads_new_text",
    "runs_without_despur",
    "rounds_logits",
)


def with_classes(model: Model, classes: Sequence[str]) -> Model:
    """Return the model with just those labels. It never gives one that it lacks, and any other counts as wrong."""
    if model.classes == tuple(classes):
        return model
    shared = []
    for label, model_label in zip(classes, model.classes, strict=False):
        if label != model_label:
            break
        shared.append(label)
    if len(shared) < len(model.classes):
        model = Narrowed(model, shared)
    return widened(model, classes[len(shared) :])


def widened(model: Model, labels: Sequence[str], logit: float = MISSING_LABEL_LOGIT) -> Model:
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
    if shifts:
        shifts += [0.0] * len(labels)
    wide = wide.with_shifts(tuple(shifts))
    wide.edits = model.edits
    return wide


class _Wrapper(Model):
    """A model that translates the logits of an inner one, after the inner one's thresholds."""

    def __init__(self, inner: Model, head: Head) -> None:
        self.inner = inner
        self.head = head
        for name in _COPIED_ATTRIBUTES:
            setattr(self, name, getattr(inner, name))

    @abstractmethod
    def _translated(self, logits: Array) -> Array:
        """Return this model's logits from those of the inner one."""

    def _logits(self, rows: Rows) -> Array:
        return self._translated(self.inner.logits(rows))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        """Explain by the inner model. A target that one of the two models lacks becomes that model's last label."""
        inner_targets = None if targets is None else np.minimum(targets, len(self.inner.classes) - 1)
        explanation = self.inner.explain(rows, rule, inner_targets)
        logits = self._translated(explanation.logits)
        return replace(explanation, logits=logits, targets=np.minimum(explanation.targets, len(self.classes) - 1))

    def read_tokens(self, rows: Rows) -> Array:
        """Return a mask of the tokens that the inner model reads."""
        return self.inner.read_tokens(rows)

    def revision(self) -> str | None:
        """Return the inner model's revision."""
        return self.inner.revision()

    def require_live(self) -> None:
        """Raise if this command may not call the inner model."""
        self.inner.require_live()

    def in_full_precision(self) -> AbstractContextManager[Any]:
        """Return a context in which the inner model computes in 32 bits."""
        return self.inner.in_full_precision()

    def refit_operations(self, tokens: int) -> float:
        """Return what it costs to train the inner model again."""
        return self.inner.refit_operations(tokens)

    def state(self) -> State:
        """Return the inner model's state."""
        return self.inner.state()


class WithFallback(_Wrapper):
    """Adds labels of a constant logit to a model that has no layer to give another output.

    The inner model's logits become log-probabilities. So a new label wins where the probability of the likeliest old
    one is too low.
    """

    def __init__(self, inner: Model, labels: Sequence[str], logit: float) -> None:
        super().__init__(inner, Head((*inner.classes, *labels)))
        self._labels = list(labels)
        self._logit = logit

    def _translated(self, logits: Array) -> Array:
        log_probabilities = np.log(self.inner.head.probabilities(logits) + 1e-12)
        wide = np.pad(log_probabilities, ((0, 0), (0, len(self._labels))), constant_values=self._logit)
        return np.where(has_answer(logits)[:, None], wide, NO_ANSWER_LOGIT).astype(np.float32)

    def stored(self) -> State:
        """Return the inner model's stored state, with the fallback labels and their thresholds."""
        return self._with_fallback(self.inner.stored())

    def save(self, folder: Path) -> State:
        """Save the inner model, and return its state with the fallback labels and their thresholds."""
        return self._with_fallback(self.inner.save(folder))

    def _with_fallback(self, state: State) -> State:
        state.facts["fallback"] = {"labels": self._labels, "shifts": self.head.shifts}
        return state


class Narrowed(_Wrapper):
    """A model cut down to its first labels, for rows that lack the further labels which it has learned."""

    def __init__(self, inner: Model, classes: Sequence[str]) -> None:
        super().__init__(inner, OpenHead(tuple(classes), other_labels=inner.classes[len(classes) :]))

    def _translated(self, logits: Array) -> Array:
        return relative_to_others(logits, list(range(len(self.classes))))
