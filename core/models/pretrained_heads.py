"""Heads for models that come trained, and decide in a way that despur's own models do not."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.task import NO_ANSWER

from .heads import Head, has_answer


@dataclass(frozen=True)
class OpenHead(Head):
    """The head of a model that has labels which the corpus lacks.

    Logits are relative to the strongest of those other labels, whose logit is therefore 0. Where it wins, the
    decision is `NO_ANSWER`, which is wrong for every row.
    """

    other_labels: tuple[str, ...] = ()

    def with_threshold(self, label: int, margin: float) -> Self:
        """Shift that label alone, so that the rest stand against the model's other labels as they did."""
        shifts = tuple(-margin if index == label else 0.0 for index in range(len(self.classes)))
        return replace(self, shifts=shifts if margin else ())

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the probabilities of the corpus's labels. What is left of 1 goes to the other label."""
        return super().probabilities(_with_other(logits))[:, :-1]

    def decide(self, logits: RowsByLabels) -> Array:
        """Return each row's likeliest label, or `NO_ANSWER` where one wins that the corpus lacks."""
        return np.where(logits.max(axis=1) >= 0, logits.argmax(axis=1), NO_ANSWER)

    def decide_by_probability(self, probabilities: RowsByLabels) -> Array:
        """Return the same predictions as `decide`, where only the probabilities were kept."""
        other_probability = 1 - probabilities.sum(axis=1, keepdims=True)
        return self.decide(probabilities - other_probability)

    def named(self, prediction: int) -> str:
        """Return a prediction's name. `NO_ANSWER` is named for the other label, if there is just one."""
        if prediction != NO_ANSWER:
            return self.classes[prediction]
        return self.other_labels[0] if len(self.other_labels) == 1 else "(another label)"

    def says_other(self, logits: RowsByLabels) -> Array:
        """Return a mask of the rows on which a label wins that the corpus lacks."""
        return has_answer(logits) & (self.decide(logits) == NO_ANSWER)

    def margins(self, logits: RowsByLabels, label: int) -> Array:
        """Return each row's lead of the label over its best rival, which may be the other label."""
        return super().margins(_with_other(logits), label)

    def min_flip_margin(self, logits: RowsByLabels) -> Array:
        """Return the gap between each row's two highest logits, counting the other label's."""
        return super().min_flip_margin(_with_other(logits))

    def loss_probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Return the probabilities, among which the other label takes its share."""
        return self.probabilities(logits)

    def cross_entropy(self, logits: RowsByLabels, targets: RowsByLabels) -> tuple[Array, RowsByLabels]:
        """Return each row's loss and its gradient, with the other label as one more rival."""
        log_total = np.logaddexp.reduce(_with_other(logits), axis=1)
        return log_total - (targets * logits).sum(axis=1), self.loss_probabilities(logits) - targets

    def log_odds(self, differences: RowsByLabels) -> RowsByLabels:
        """Return the differences unchanged: against the other label's fixed logit, all of them count."""
        return differences

    def torch_losses(self, outputs: Any, labels: Any) -> Any:
        """Return each row's training loss, with the other label as one more rival."""
        from torch.nn import functional

        return super().torch_losses(functional.pad(outputs, (0, 1)), labels)


@dataclass(frozen=True)
class ThresholdedHead(Head):
    """The head of a binary estimator that has a threshold of its own, which its logits already apply.

    A threshold is still given and reported in terms of the estimator's `predict_proba`.
    """

    positive: int = 1
    """The label that the estimator's threshold is for."""
    cut: float = 0.0
    """That threshold, as log-odds."""

    def threshold(self, label: int) -> float:
        """Return the label's threshold as a value of `predict_proba`, counting the estimator's own."""
        margin = self.margins(-np.array([self.shifts or (0.0, 0.0)]), label)[0]
        cut = self.cut if label == self.positive else -self.cut
        return float(np.exp(-np.logaddexp(0, -(margin * self.scale + cut))))

    def margin_for_threshold(self, threshold: float) -> float:
        """Return the margin that moves the estimator's own threshold to this probability."""
        return super().margin_for_threshold(threshold) - self.cut / self.scale


@dataclass(frozen=True)
class HuberHead(Head):
    """The head of a linear model with the modified Huber loss, whose probabilities are linear in its scores."""

    def probabilities(self, logits: RowsByLabels) -> RowsByLabels:
        """Map scores from -1 to 1 linearly to probabilities, as scikit-learn does."""
        linear = (logits.astype(np.float64).clip(-1, 1) + 1) / 2
        # Clipping makes ties. A trace of the usual probabilities breaks them as `predict` does.
        weights = linear + 1e-9 * super().probabilities(logits)
        return weights / weights.sum(axis=1, keepdims=True)


def head_to_json(head: Head) -> dict[str, Any]:
    """Describe a head of any kind, without its thresholds."""
    return {"kind": type(head).__name__, **asdict(replace(head, shifts=()))}


def head_from_json(stored: dict[str, Any]) -> Head:
    """Return the head that `head_to_json` described."""
    kinds: list[type[Head]] = [Head, *Head.__subclasses__()]
    stored_kind = next(kind for kind in kinds if kind.__name__ == stored["kind"])
    return msgspec.convert(stored, stored_kind)


def relative_to_others(outputs: Array, kept: list[int]) -> Array:
    """Return an `OpenHead`'s logits: the kept outputs of a model, less the strongest of its other outputs."""
    return outputs[..., kept] - np.delete(outputs, kept, axis=-1).max(axis=-1, keepdims=True)


def _with_other(logits: RowsByLabels) -> RowsByLabels:
    """Append a column for the strongest of the labels that the corpus lacks, whose logit is 0."""
    return np.pad(logits, ((0, 0), (0, 1)))
