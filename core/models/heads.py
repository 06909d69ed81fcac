"""A model's head: how many outputs it has, what it is trained toward, and how its logits become a decision.

There is one for each kind of task. A head is no part of a model's id, so moving a threshold retrains nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.several_labels import label_names_of, pack_labels
from despur.core.corpus.task import NO_ANSWER, UNANSWERED, Loss, Task

Link = Literal["softmax", "sigmoid", "apart", "log"]
"""How logits become probabilities. With the last two, those need not sum to 1: `apart` gives each label a sigmoid of
its own, and `log` takes the logits as log-probabilities of a model that may have labels which the corpus lacks."""
NO_ANSWER_LOGIT = -1e4
"""The logit of every label where a model gave no answer. Each then has a probability of 0."""


def has_answer(logits: RowsByLabels) -> Array:
    """Return a mask of the rows for which the model gave an answer. See `NO_ANSWER_LOGIT`."""
    return logits.max(axis=1) > NO_ANSWER_LOGIT / 2


@dataclass(frozen=True)
class Head:
    """The head of a classifier that picks one label a row, and the base of all other heads."""

    classes: tuple[str, ...] = ()
    link: Link = "softmax"
    shifts: tuple[float, ...] = ()
    """The thresholds, as an amount that is added to each label's logit. Without any, the likeliest label wins."""

    loss: ClassVar[Loss] = "one"
    has_threshold: ClassVar[bool] = True

    @property
    def outputs(self) -> int:
        """How many outputs a network that despur trains has. Two labels share one, which is for the second."""
        return len(self.classes) if len(self.classes) > 2 else 1

    def shifted(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the logits with the thresholds applied, so that everything downstream decides at the usual place."""
        if not any(self.shifts):
            return logits
        shifted = logits + np.array(self.shifts, logits.dtype)
        if self.link == "log":
            # Normalise again, counting the probability of the labels that the corpus lacks.
            other_probability = np.maximum(1 - np.exp(logits).sum(axis=1, keepdims=True), 0)
            shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True) + other_probability)
        return shifted

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Turn logits into probabilities by the head's `link`."""
        scores = logits.astype(np.float64)
        if self.link == "log":
            return np.exp(scores)
        if self.link == "apart":
            return _sigmoid(scores)
        if self.link == "sigmoid":
            # One against the rest: each label's sigmoid, scaled so that a row sums to 1.
            log_sigmoids = -np.logaddexp(0, -scores)
            return _softmax(log_sigmoids)
        return _softmax(scores)

    def decide(self, logits: RowsByLabels) -> Array:
        """Return each row's prediction: the number of its likeliest label, or `NO_ANSWER`."""
        return np.where(has_answer(logits), logits.argmax(axis=1), NO_ANSWER)

    def decide_by_probability(self, probabilities: RowsByLabels) -> Array:
        """Return the same predictions as `decide`, where only the probabilities were kept."""
        is_answered = probabilities.any(axis=1, keepdims=True)
        return self.decide(np.where(is_answered, probabilities - 0.5, NO_ANSWER_LOGIT))

    def named(self, prediction: int) -> str:
        """Return a prediction as a person reads it."""
        return (*self.classes, UNANSWERED)[prediction]

    def margins(self, logits: RowsByLabels, label: int) -> Array:
        """Return each row's lead of the label over its best rival. It is over 0 where the row is given the label."""
        best_rival = np.delete(logits, label, axis=1).max(axis=1)
        return logits[:, label] - best_rival

    def min_flip_margin(self, logits: RowsByLabels) -> Array:
        """Return, for each row, the least change in its logits that would change its prediction."""
        top_two = np.sort(logits, axis=1)[:, -2:]
        return np.ptp(top_two, axis=1)

    def with_threshold(self, label: int, margin: float) -> Self:
        """Return a head that gives the label only to rows whose margin, before any shift, is over this one."""
        if not margin:
            return replace(self, shifts=())
        shifts = np.zeros(len(self.classes))
        shifts[label] = -margin
        if self.outputs == 1:
            # The two logits of a single output must stay each other's negation.
            shifts -= shifts.mean()
        return replace(self, shifts=tuple(shifts.tolist()))

    def threshold(self, label: int) -> float:
        """Return the label's threshold: the unshifted probability that a row needs against one rival label."""
        shifts = self.shifts or (0.0,) * len(self.classes)
        margin = self.margins(-np.array([shifts]), label)
        return float(_sigmoid(margin * self.scale)[0])

    def margin_for_threshold(self, threshold: float) -> float:
        """Return the margin that goes with a threshold given as a probability."""
        return float(np.log(threshold / (1 - threshold)) / self.scale)

    @property
    def scale(self) -> float:
        """The factor from a margin to log-odds. A single output stands in the logits twice, once negated."""
        return 0.5 if self.link == "sigmoid" and self.outputs == 1 else 1.0

    def targets(self, task: Task) -> RowsByLabels:
        """Return the rows' labels as probabilities of 0 or 1."""
        return np.column_stack([task.has(label) for label in range(len(self.classes))]).astype(np.float32)

    def loss_probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the probabilities that `cross_entropy` compares with its targets."""
        return _softmax(logits * self.scale)

    def cross_entropy(self, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        """Return each row's loss against target probabilities, and its gradient by the logits."""
        probabilities = self.loss_probabilities(logits)
        losses = -(targets * np.log(probabilities + 1e-30)).sum(axis=1)
        gradient = (probabilities - targets) * self.scale
        return losses, gradient

    def log_odds(self, differences: RowsByLabels) -> RowsByLabels:
        """Return the part of a change in the logits that changes the probabilities, as log-odds."""
        return (differences - differences.mean(axis=1, keepdims=True)) * self.scale

    def errors(self, outputs: Array, labels: Array) -> Array:
        """Return the gradient of the training loss by a network's raw outputs: the probabilities less the labels."""
        if outputs.shape[1] == 1:
            return _sigmoid_errors(outputs, labels)
        errors = _softmax(outputs)
        errors[np.arange(len(errors)), labels] -= 1
        return errors

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        """Return each row's training loss, from tensors of a network's raw outputs and the labels."""
        from torch.nn import functional

        if outputs.shape[1] == 1:
            return _sigmoid_losses(outputs, labels)
        return functional.cross_entropy(outputs, labels, reduction="none")


@dataclass(frozen=True)
class SeveralLabelsHead(Head):
    """The head of a multi-label classifier. A prediction is an integer with one bit for each label."""

    loss: ClassVar[Loss] = "each"

    @property
    def outputs(self) -> int:
        """One output for each label."""
        return len(self.classes)

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the sigmoid of each logit."""
        return _sigmoid(logits.astype(np.float64))

    def decide(self, logits: RowsByLabels) -> Array:
        """Return, for each row, the labels whose logit is over 0, as bits."""
        return pack_labels(logits > 0)

    def named(self, prediction: int) -> str:
        """Return the names of the labels in a prediction, joined."""
        return label_names_of(self.classes, prediction)

    def margins(self, logits: RowsByLabels, label: int) -> Array:
        """Return the label's logit, since it has no rival."""
        return logits[:, label]

    def min_flip_margin(self, logits: RowsByLabels) -> Array:
        """Return, for each row, how near to 0 its nearest logit is."""
        return np.abs(logits).min(axis=1)

    def loss_probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the sigmoid of each logit, in the logits' own precision."""
        return _sigmoid(logits)

    def cross_entropy(self, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        """Return each row's binary cross-entropy, summed over the labels, and its gradient by the logits."""
        losses = (np.logaddexp(0, logits) - targets * logits).sum(axis=1)
        gradient = _sigmoid(logits) - targets
        return losses, gradient

    def log_odds(self, differences: RowsByLabels) -> RowsByLabels:
        """Return the differences unchanged, since each logit is already log-odds."""
        return differences

    def errors(self, outputs: Array, labels: Array) -> Array:
        """Return the sigmoid of each output less its label."""
        return _sigmoid_errors(outputs, labels)

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        """Return each row's binary cross-entropy, summed over the labels."""
        return _sigmoid_losses(outputs, labels)


@dataclass(frozen=True)
class PairsHead(Head):
    """The head of a reward model. In a training batch, the two answers of a pair are neighbours."""

    loss: ClassVar[Loss] = "pairs"
    has_threshold: ClassVar[bool] = False
    """A threshold would move both answers alike."""

    def errors(self, outputs: Array, labels: Array) -> Array:
        """Return the gradient of the Bradley-Terry loss by each answer's reward."""
        rival_outputs = outputs.reshape(-1, 2)[:, ::-1].reshape(-1, 1)
        return _sigmoid_errors(outputs - rival_outputs, labels)

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        """Return each answer's Bradley-Terry loss against its rival."""
        rival_outputs = outputs.view(-1, 2).flip(1).view(-1, 1)
        return _sigmoid_losses(outputs - rival_outputs, labels)


_HEAD_BY_LOSS = {kind.loss: kind for kind in (Head, SeveralLabelsHead, PairsHead)}


def head_for(task: Task) -> Head:
    """Return the head that suits a task."""
    return _HEAD_BY_LOSS[task.loss](task.classes)


def stored_head(facts: Mapping[str, Any], link: Link = "softmax") -> Head:
    """Return the head that a model's stored facts describe."""
    return _HEAD_BY_LOSS[facts.get("loss", "one")](tuple(facts["classes"]), link)


def _sigmoid(scores: Array) -> Array:
    return np.exp(-np.logaddexp(0, -scores))


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _sigmoid_errors(outputs: Array, labels: Array) -> Array:
    # The sigmoid, in a form that cannot overflow.
    errors = 0.5 * np.tanh(0.5 * outputs) + 0.5
    errors -= labels.reshape(len(errors), -1)
    return errors


def _sigmoid_losses(outputs: Any, labels: Any) -> Any:
    from torch.nn import functional

    targets = labels.view(len(outputs), -1).float()
    return functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none").sum(dim=1)
