"""Turns an endpoint's scores by label into probabilities for the corpus's labels, or into a reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.models.label_map import label_of_single_output, labels_differ, match_labels, paired_outputs

Scores = Mapping[str, float]
"""What a server says of one row: a score for each label."""

# How far outside 0 to 1 rounding may put a probability.
_PROBABILITY_SLACK = 1e-6
# How far from 100 rounded percentages may sum.
_PERCENT_SLACK = 2


@dataclass(frozen=True)
class ReplyFormat:
    """How a server's scores are meant.

    One reply cannot show that. A lone label may be the model's only output or the likeliest of several, and a logit
    may lie between 0 and 1.
    """

    labels: tuple[str, ...] = ()
    """Every label that a reply has had, sorted."""
    lowest: float = 0.0
    """The lowest score so far, or 0."""
    highest: float = 1.0
    """The highest score so far, or 1."""
    sums_to_100: bool = True
    """Whether the scores have summed to about 100 in every reply with several labels."""
    has_lone_labels: bool = False
    """Whether any reply has had just one label."""

    def updated_with(self, replies: Sequence[Scores]) -> Self:
        """Return the format that also accounts for these replies."""
        scores = [score for reply in replies for score in reply.values()]
        sums = [sum(reply.values()) for reply in replies if len(reply) > 1]
        return type(self)(
            labels=tuple(sorted(set(self.labels).union(*replies))),
            lowest=min([self.lowest, *scores]),
            highest=max([self.highest, *scores]),
            sums_to_100=self.sums_to_100 and all(abs(total - 100) < _PERCENT_SLACK for total in sums),
            has_lone_labels=self.has_lone_labels or len(sums) < len(replies),
        )

    @property
    def scale(self) -> Literal["probability", "percent", "logit"]:
        """What the scores are, to judge by their range and their sums."""
        if self.lowest < -_PROBABILITY_SLACK or self.highest > 100:
            return "logit"
        if self.highest <= 1 + _PROBABILITY_SLACK:
            return "probability"
        return "percent" if self.sums_to_100 else "logit"

    @property
    def gives_only_the_likeliest(self) -> bool:
        """Whether the model has several labels, and yet has replied with just one."""
        return self.has_lone_labels and len(self.labels) > 1

    def other_labels(self, classes: Sequence[str], label_map: str | None) -> list[str]:
        """Return the model's labels that the corpus lacks."""
        if len(self.labels) < 2:
            return []
        outputs = _outputs(tuple(classes), self.labels, label_map)
        return [label for output, label in enumerate(self.labels) if output not in outputs]

    def one_label(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return each label's probability, and last that of the likeliest label which the corpus lacks."""
        if len(self.labels) == 1 and len(classes) == 2:
            return [*self._from_single_output(reply, classes, label_map), 0.0]
        by_label = dict(zip(reply, self._probabilities(reply, compete=len(reply) > 1), strict=True))
        labels = self._model_labels(reply, classes, label_map)

        # Labels that a server leaves out share what is left, and none of them is likelier than one that it gave.
        omitted_count = sum(label not in by_label for label in labels)
        remainder = max(1 - sum(by_label.values()), 0)
        omitted_probability = min(remainder / max(omitted_count, 1), 0.999 * min(by_label.values()))

        probabilities = [
            omitted_probability if label is None else by_label.get(label, omitted_probability) for label in labels
        ]
        others = [probability for label, probability in by_label.items() if label not in labels]
        return [*probabilities, max(others, default=0.0)]

    def _from_single_output(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return the probabilities of two labels from a model that has only ever given one."""
        # The only output of a model is called LABEL_0, unless it was given a name. A name must match the corpus's.
        if self.labels != ("LABEL_0",):
            self._model_labels(reply, classes, label_map)
        [probability] = self._probabilities(reply, compete=False)
        if label_of_single_output(classes, self.labels[0], label_map) == 0:
            return [probability, 1 - probability]
        return [1 - probability, probability]

    def several_labels(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return each label's own probability."""
        by_label = dict(zip(reply, self._probabilities(reply, compete=False), strict=True))
        labels = self._model_labels(reply, classes, label_map)
        return [0.0 if label is None else by_label.get(label, 0.0) for label in labels]

    def reward(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return the only output, or the margin of the output for the chosen answer over that for the rejected one."""
        if len(self.labels) == 1:
            return list(reply.values())
        is_numbered = not label_map and None not in _outputs(("0", "1"), self.labels, None)
        rejected, chosen = match_labels(("0", "1") if is_numbered else classes, self.labels, label_map)
        return [reply.get(self.labels[chosen], 0.0) - reply.get(self.labels[rejected], 0.0)]

    def _model_labels(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[str | None]:
        """Return the model's label for each of the corpus's, or None for one that no reply has had so far.

        Raise if the two sets of labels cannot be paired.
        """
        outputs = _outputs(tuple(classes), self.labels, label_map)
        paired_count = sum(output is not None for output in outputs)
        # Labels are left over on both sides where their names differ, or where lone labels have not shown them all.
        are_left_over = paired_count < min(len(classes), len(self.labels))
        may_yet_pair = len(reply) <= 1 and len(classes) != 2 and paired_count > 0
        if are_left_over and not may_yet_pair:
            raise labels_differ(classes, self.labels)
        return [None if output is None else self.labels[output] for output in outputs]

    def _probabilities(self, reply: Scores, compete: bool) -> list[float]:
        """Return a reply's scores as probabilities. Logits get a softmax if they `compete`, or else sigmoids."""
        scores: Array = np.array(list(reply.values()))
        if self.scale == "percent":
            scores = scores / 100
        elif self.scale == "logit":
            log_total = np.logaddexp.reduce(scores) if compete else np.logaddexp(0, scores)
            scores = np.exp(scores - log_total)
        return list(scores.tolist())


@lru_cache(64)
def _outputs(classes: tuple[str, ...], labels: tuple[str, ...], label_map: str | None) -> list[int | None]:
    return paired_outputs(classes, labels, label_map)
