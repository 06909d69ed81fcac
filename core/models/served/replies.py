"""Turns an endpoint's scores by label into probabilities for the corpus's labels, or into a reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.models.label_map import label_of_single_output, labels_differ, match_labels, paired_outputs

Scores = Mapping[str, float]
"""What a server says of one row."""


@dataclass(frozen=True)
class ReplyFormat:
    """How a server's scores are meant.

    One reply cannot show that. A lone label may be the model's only output or the likeliest of several, and a logit
    may lie between 0 and 1.
    """

    labels: tuple[str, ...] = ()
    lowest: float = 0.0
    highest: float = 1.0
    sums_to_100: bool = True
    has_lone_labels: bool = False

    def having_seen(self, replies: Sequence[Scores]) -> Self:
        scores = [score for reply in replies for score in reply.values()]
        sums = [sum(reply.values()) for reply in replies if len(reply) > 1]
        return type(self)(
            labels=tuple(sorted(set(self.labels).union(*replies))),
            lowest=min([self.lowest, *scores]),
            highest=max([self.highest, *scores]),
            sums_to_100=self.sums_to_100 and all(abs(total - 100) < 2 for total in sums),
            has_lone_labels=self.has_lone_labels or len(sums) < len(replies),
        )

    @property
    def scale(self) -> Literal["probability", "percent", "logit"]:
        if self.lowest < -1e-6 or self.highest > 100:
            return "logit"
        if self.highest <= 1 + 1e-6:
            return "probability"
        return "percent" if self.sums_to_100 else "logit"

    @property
    def gives_only_the_likeliest(self) -> bool:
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
            # The only output of a model is called LABEL_0, unless it was given a name.
            if self.labels != ("LABEL_0",):
                self._paired(reply, classes, label_map)
            [probability] = self._probabilities(reply, compete=False)
            is_first = label_of_single_output(classes, self.labels[0], label_map) == 0
            return [probability, 1 - probability, 0.0] if is_first else [1 - probability, probability, 0.0]
        by_label = dict(zip(reply, self._probabilities(reply, compete=len(reply) > 1), strict=True))
        labels = self._paired(reply, classes, label_map)
        # Labels that a server leaves out share what is left, and none of them is likelier than one that it gave.
        left_out = sum(label not in by_label for label in labels)
        rest = min(max(1 - sum(by_label.values()), 0) / max(left_out, 1), 0.999 * min(by_label.values()))
        other = max((probability for label, probability in by_label.items() if label not in labels), default=0.0)
        return [*(rest if label is None else by_label.get(label, rest) for label in labels), other]

    def several_labels(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return each label's own probability."""
        by_label = dict(zip(reply, self._probabilities(reply, compete=False), strict=True))
        return [0.0 if label is None else by_label.get(label, 0.0) for label in self._paired(reply, classes, label_map)]

    def reward(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[float]:
        """Return the only output, or the margin of the output for the chosen answer over that for the rejected one."""
        if len(self.labels) == 1:
            return list(reply.values())
        is_numbered = not label_map and None not in _outputs(("0", "1"), self.labels, None)
        rejected, chosen = match_labels(("0", "1") if is_numbered else classes, self.labels, label_map)
        return [reply.get(self.labels[chosen], 0.0) - reply.get(self.labels[rejected], 0.0)]

    def _paired(self, reply: Scores, classes: Sequence[str], label_map: str | None) -> list[str | None]:
        """Return the model's label for each of the corpus's, or None for one that no reply has had so far."""
        outputs = _outputs(tuple(classes), self.labels, label_map)
        paired = sum(output is not None for output in outputs)
        # Labels are left over on both sides only where their names differ.
        if paired < min(len(classes), len(self.labels)) and (len(reply) > 1 or len(classes) == 2 or not paired):
            raise labels_differ(classes, self.labels)
        return [None if output is None else self.labels[output] for output in outputs]

    def _probabilities(self, reply: Scores, compete: bool) -> list[float]:
        scores: Array = np.array(list(reply.values()))
        if self.scale == "percent":
            scores = scores / 100
        elif self.scale == "logit":
            scores = np.exp(scores - (np.logaddexp.reduce(scores) if compete else np.logaddexp(0, scores)))
        return list(scores.tolist())


@lru_cache(64)
def _outputs(classes: tuple[str, ...], labels: tuple[str, ...], label_map: str | None) -> list[int | None]:
    return paired_outputs(classes, labels, label_map)
