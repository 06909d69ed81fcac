"""A model's head: how many outputs it has, what it is trained toward, and how its logits become a decision.

There is one for each kind of task. A head is no part of a model's id, so moving a threshold retrains nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.several_labels import joined, packed
from despur.core.corpus.task import NO_ANSWER, UNANSWERED, Loss, Task

Link = Literal["softmax", "sigmoid", "apart", "log"]
"""From logits to probabilities. The last two need not sum to 1: `apart` gives each label a sigmoid of its own, and
`log` is of a model with further labels, which the corpus lacks."""
SILENCE = -1e4
"""The logit of every label where a model gave no answer. Each then has a probability of 0."""


def has_answer(logits: RowsByLabels) -> Array:
    return logits.max(axis=1) > SILENCE / 2


@dataclass(frozen=True)
class Head:
    """Picks one label a row."""

    classes: tuple[str, ...] = ()
    link: Link = "softmax"
    shifts: tuple[float, ...] = ()
    """The thresholds, as an amount that is added to each label's logit. Without any, the likeliest label wins."""

    loss: ClassVar[Loss] = "one"
    has_threshold: ClassVar[bool] = True

    @property
    def outputs(self) -> int:
        """Of a network that despur trains. A single output speaks for the second of two labels."""
        return len(self.classes) if len(self.classes) > 2 else 1

    def shifted(self, logits: RowsByLabels) -> RowsByLabels:
        """With the thresholds applied, so that everything downstream decides at the usual place."""
        if not any(self.shifts):
            return logits
        moved = logits + np.array(self.shifts, logits.dtype)
        if self.link == "log":
            others = np.maximum(1 - np.exp(logits).sum(axis=1, keepdims=True), 0)
            moved -= np.log(np.exp(moved).sum(axis=1, keepdims=True) + others)
        return moved

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        scores = logits.astype(np.float64)
        if self.link == "log":
            return np.exp(scores)
        if self.link == "apart":
            return _sigmoid(scores)
        return _softmax(-np.logaddexp(0, -scores) if self.link == "sigmoid" else scores)

    def decide(self, logits: RowsByLabels) -> Array:
        return np.where(has_answer(logits), logits.argmax(axis=1), NO_ANSWER)

    def decide_by_probability(self, probabilities: RowsByLabels) -> Array:
        """The same decision, where only the probabilities were kept."""
        return self.decide(np.where(probabilities.any(axis=1, keepdims=True), probabilities - 0.5, SILENCE))

    def named(self, prediction: int) -> str:
        """As a person reads it."""
        return (*self.classes, UNANSWERED)[prediction]

    def margins(self, logits: RowsByLabels, label: int) -> Array:
        """How far each row is from changing sides. It is over 0 where the row is given the label."""
        return logits[:, label] - np.delete(logits, label, axis=1).max(axis=1)

    def closest_call(self, logits: RowsByLabels) -> Array:
        """For each row, the least change in its logits that would change its prediction."""
        return np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1)

    def with_threshold(self, label: int, margin: float) -> Self:
        """Gives the label only to rows whose margin, before any shift, is over this one."""
        shifts = -margin * np.eye(len(self.classes))[label]
        shifts -= shifts.mean() * (self.outputs == 1)
        return replace(self, shifts=tuple(shifts.tolist()) if margin else ())

    def threshold(self, label: int) -> float:
        """As the probability that a row needed before the shift, against one rival label."""
        margin = self.margins(-np.array([self.shifts or (0.0,) * len(self.classes)]), label)
        return float(_sigmoid(margin * self.scale)[0])

    def cut_at(self, threshold: float) -> float:
        """The margin that goes with such a probability."""
        return float(np.log(threshold / (1 - threshold)) / self.scale)

    @property
    def scale(self) -> float:
        """Turns a margin into log-odds. A single output stands in the logits twice, once negated."""
        return 0.5 if self.link == "sigmoid" and self.outputs == 1 else 1.0

    def targets(self, task: Task) -> RowsByLabels:
        """The rows' labels, as probabilities."""
        return np.column_stack([task.has(label) for label in range(len(self.classes))]).astype(np.float32)

    def beliefs(self, logits: RowsByLabels) -> RowsByLabels:
        """The probabilities that `cross_entropy` is least for."""
        return _softmax(logits * self.scale)

    def cross_entropy(self, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        """Each row's loss against probabilities, and its gradient."""
        beliefs = self.beliefs(logits)
        return -(targets * np.log(beliefs + 1e-30)).sum(axis=1), (beliefs - targets) * self.scale

    def log_odds(self, differences: RowsByLabels) -> RowsByLabels:
        """The part of a change in the logits that changes the probabilities."""
        return (differences - differences.mean(axis=1, keepdims=True)) * self.scale

    def errors(self, outputs: Array, labels: Array) -> Array:
        """Probabilities less labels, from a network's own outputs. That is the gradient of the training loss."""
        if outputs.shape[1] == 1:
            return _sigmoid_errors(outputs, labels)
        found = _softmax(outputs)
        found[np.arange(len(found)), labels] -= 1
        return found

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        """The training loss, one a row."""
        from torch.nn import functional

        if outputs.shape[1] == 1:
            return _sigmoid_losses(outputs, labels)
        return functional.cross_entropy(outputs, labels, reduction="none")


@dataclass(frozen=True)
class SeveralLabelsHead(Head):
    """Says yes or no to each label. A prediction is a whole number with one bit a label."""

    loss: ClassVar[Loss] = "each"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        return _sigmoid(logits.astype(np.float64))

    def decide(self, logits: RowsByLabels) -> Array:
        return packed(logits > 0)

    def named(self, prediction: int) -> str:
        return joined(self.classes, prediction)

    def margins(self, logits: RowsByLabels, label: int) -> Array:
        return logits[:, label]

    def closest_call(self, logits: RowsByLabels) -> Array:
        return np.abs(logits).min(axis=1)

    def beliefs(self, logits: RowsByLabels) -> RowsByLabels:
        return _sigmoid(logits)

    def cross_entropy(self, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        return (np.logaddexp(0, logits) - targets * logits).sum(axis=1), _sigmoid(logits) - targets

    def log_odds(self, differences: RowsByLabels) -> RowsByLabels:
        return differences

    def errors(self, outputs: Array, labels: Array) -> Array:
        return _sigmoid_errors(outputs, labels)

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        return _sigmoid_losses(outputs, labels)


@dataclass(frozen=True)
class PairsHead(Head):
    """Scores one answer above the other. In training, the rows of a batch stand two by two."""

    loss: ClassVar[Loss] = "pairs"
    has_threshold: ClassVar[bool] = False
    """It would move both answers alike."""

    def errors(self, outputs: Array, labels: Array) -> Array:
        return _sigmoid_errors(outputs - outputs.reshape(-1, 2)[:, ::-1].reshape(-1, 1), labels)

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        return _sigmoid_losses(outputs - outputs.view(-1, 2).flip(1).view(-1, 1), labels)


_HEADS = {kind.loss: kind for kind in (Head, SeveralLabelsHead, PairsHead)}


def head_for(task: Task) -> Head:
    return _HEADS[task.loss](task.classes)


def stored_head(facts: Mapping[str, Any], link: Link = "softmax") -> Head:
    """From what is stored with a model."""
    return _HEADS[facts.get("loss", "one")](tuple(facts["classes"]), link)


def _sigmoid(scores: Array) -> Array:
    return np.exp(-np.logaddexp(0, -scores))


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _sigmoid_errors(outputs: Array, labels: Array) -> Array:
    found = 0.5 * np.tanh(0.5 * outputs) + 0.5
    found -= labels.reshape(len(found), -1)
    return found


def _sigmoid_losses(outputs: Any, labels: Any) -> Any:
    from torch.nn import functional

    wanted = labels.view(len(outputs), -1).float()
    return functional.binary_cross_entropy_with_logits(outputs, wanted, reduction="none").sum(dim=1)
