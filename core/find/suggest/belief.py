"""From signals and verdicts to the probability that a term is spurious.

The prior log odds are a weighted sum of the term's signals. A Gaussian process then adds what the verdicts teach.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array

PLAINLY_GENUINE = 0.15
"""A term that is less likely than this to be spurious is listed apart, as plainly genuine."""

# Most candidates are genuine, so these are the log odds of a term that has no signal.
_BIAS = -0.3
# What any verdict costs, beside the probability that it is wasted. It keeps the worth of a sure term finite.
_MIN_VERDICT_COST = 0.05
# Only this many of the last verdicts teach, since each step solves a system of that size.
_MAX_VERDICTS = 400
_NEWTON_STEPS = 5
# The prior variance of what verdicts can teach about like terms.
_SIMILAR_TERMS_VARIANCE = 3.0
# The prior variance of what they can teach about each signal's weight.
_SIGNAL_WEIGHTS_VARIANCE = 0.1
# The prior variance of what they can teach about all terms.
_BIAS_VARIANCE = 0.5
# A verdict is given as a term's reason if it moves that term's log odds by more than this.
_MIN_NAMED_SHIFT = 0.4


class Signal(NamedTuple):
    """One kind of evidence about a term. In its reasons, {label} stands for the term's label."""

    weight: float
    """What one unit of it adds to the log odds of spurious."""
    reason: str
    """What is said of a term that has it."""
    reason_if_absent: str = ""
    """What is said where its lack decides."""
    offset: float = 0.0
    """What it adds once it is known at all. A term in which a model finds no bearing is likely not genuine."""


_WEAK_LEAN = "goes with '{label}' only weakly"
SIGNALS = {
    "meaning": Signal(-1.2, "expresses what '{label}' means", "does not express '{label}'", offset=0.7),
    "neighbours": Signal(-0.7, "words like it go with '{label}' too", "words like it do not lean so", offset=0.4),
    "likeness": Signal(-0.2, "is close to what '{label}' means", _WEAK_LEAN),
    "strength": Signal(-0.8, "goes with '{label}' in many distinct texts", _WEAK_LEAN),
    "form": Signal(1.5, "is a matter of form, not of meaning"),
    "group": Signal(2.5, "only names a group of people"),
    "name": Signal(0.8, "is written as a name"),
    "function word": Signal(0.8, "has no meaning of its own"),
    "copies": Signal(1.2, "many of its rows are copies"),
    "source": Signal(1.2, "is nearly all from one source"),
    "position": Signal(1.5, "stands at a fixed place in the text"),
    "certainty": Signal(0.5, "never fails, as no ordinary word does"),
    "manner": Signal(1.5, "is a matter of manner, not of substance", "is part of what the answer says"),
}
_COLUMNS = {name: column for column, name in enumerate(SIGNALS)}


@dataclass(frozen=True)
class Suggestion:
    """How likely a term is to be spurious, and why."""

    term: str
    label: str
    spurious: float
    """The probability that it is spurious."""
    reason: str
    rows: int
    worth: float
    """The worth of judging it: what is at stake if it is spurious, for each verdict that is wasted if it is not."""


@dataclass(frozen=True)
class Beliefs:
    """What is known of some terms before any verdict. Each array has one line a term."""

    terms: list[str]
    labels: list[str]
    rows: Array
    """How many training rows hold each term."""
    stakes: Array
    """How much each term would matter if it were spurious: see `stake`."""
    signals: Array
    """Terms × SIGNALS. NaN is unknown."""
    vectors: Array
    """Embeddings of unit length or zero. Terms that are alike are judged alike."""

    def suggestions(self, verdicts: Mapping[str, bool]) -> list[Suggestion]:
        """Return a suggestion for each term, in order. `verdicts` says of some terms whether they are spurious."""
        judged = [self._index_of_term[term] for term in verdicts if term in self._index_of_term][-_MAX_VERDICTS:]
        is_spurious = np.array([verdicts[self.terms[index]] for index in judged], float)
        shifts, reasons_by_verdict = self._learn(judged, is_spurious)
        probabilities = _sigmoid(self._prior_log_odds + shifts).tolist()

        suggestions = []
        figures = zip(probabilities, self.rows.tolist(), self.stakes.tolist(), strict=True)
        for index, (probability, rows, term_stake) in enumerate(figures):
            for_genuine, for_spurious = self._reasons_by_signal[index]
            reason = reasons_by_verdict.get(index, for_spurious if probability >= 0.5 else for_genuine)
            worth = term_stake * probability / (_MIN_VERDICT_COST + 1 - probability)
            suggestions.append(Suggestion(self.terms[index], self.labels[index], probability, reason, rows, worth))
        return suggestions

    @cached_property
    def _index_of_term(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}

    @cached_property
    def _contributions(self) -> Array:
        """Terms × SIGNALS: what each signal adds to the log odds."""
        meaning = _COLUMNS["meaning"]
        neighbours = _COLUMNS["neighbours"]
        strength = _COLUMNS["strength"]
        signals = self.signals.copy(order="K")
        # A word that speaks for another label has a bearing too, so it is less suspect than one that speaks for none.
        for column in (meaning, neighbours):
            signals[:, column] = np.maximum(signals[:, column], -1 - signals[:, column])
        # Where a term does not mean the label, its lean is no sign of being genuine, and nor is that of its
        # neighbours: they may be a whole kind of shortcut, as genres are.
        bearing = np.where(np.isnan(signals[:, meaning]), np.inf, np.maximum(signals[:, meaning], 0))
        signals[:, neighbours] = np.minimum(signals[:, neighbours], 0.25 + 2 * bearing)
        signals[:, strength] = np.minimum(signals[:, strength], bearing)

        weights = np.array([signal.weight for signal in SIGNALS.values()])
        offsets = np.array([signal.offset for signal in SIGNALS.values()])
        return np.nan_to_num(signals * weights + offsets)

    @cached_property
    def _prior_log_odds(self) -> Array:
        return _BIAS + self._contributions.sum(axis=1)

    @cached_property
    def _similarities(self) -> Array:
        """Terms × terms: the squared cosine of their vectors, halved where their labels differ."""
        _, labels = np.unique(self.labels, return_inverse=True)
        same_label = labels[:, None] == labels
        return (self.vectors @ self.vectors.T) ** 2 * (0.5 + 0.5 * same_label)

    def _learn(self, judged: list[int], is_spurious: Array) -> tuple[Array, dict[int, str]]:
        """Return what the verdicts add to each term's log odds, and a reason for each term that one moved much.

        The shifts are the posterior mode of a Gaussian process, found by Newton's method.
        """
        if not judged:
            return np.zeros(len(self.terms)), {}
        # Each kernel is terms × judged terms.
        similarity_kernel = _SIMILAR_TERMS_VARIANCE * self._similarities[:, judged]
        kernel = similarity_kernel
        # Verdicts that are all alike show only which were given, and nothing of terms at large.
        if np.ptp(is_spurious):
            signal_kernel = _SIGNAL_WEIGHTS_VARIANCE * self._contributions @ self._contributions[judged].T
            kernel = similarity_kernel + signal_kernel + _BIAS_VARIANCE

        gram = kernel[judged]
        coefficients = np.zeros(len(judged))
        for _ in range(_NEWTON_STEPS):
            probabilities = _sigmoid(self._prior_log_odds[judged] + gram @ coefficients)
            curvatures = np.maximum(probabilities * (1 - probabilities), 0.1)
            jacobian = np.eye(len(gram)) + curvatures[:, None] * gram
            coefficients += np.linalg.solve(jacobian, is_spurious - probabilities - coefficients)
        shifts = kernel @ coefficients

        # How far each verdict moves each term, by their likeness alone, toward the side where the term ends up.
        sides = np.sign(self._prior_log_odds + shifts)
        support = similarity_kernel * coefficients * sides[:, None]
        return shifts, self._reasons_by_verdict(support, judged, is_spurious)

    def _reasons_by_verdict(self, support: Array, judged: list[int], is_spurious: Array) -> dict[int, str]:
        """Name, for each term that another's verdict moved much, that verdict. `support` is terms × judged terms."""
        strongest = support.argmax(axis=1)
        reasons = {}
        for index in np.flatnonzero(support.max(axis=1) > _MIN_NAMED_SHIFT).tolist():
            judged_index = judged[strongest[index]]
            if judged_index != index:
                verdict = "spurious" if is_spurious[strongest[index]] else "genuine"
                reasons[index] = f"is like {self.terms[judged_index]}, judged {verdict}"
        return reasons

    @cached_property
    def _reasons_by_signal(self) -> list[tuple[str, str]]:
        """For each term, the best reason to think it genuine, and the best to think it spurious."""
        signals = list(SIGNALS.values())
        reasons = []
        for contributions, label in zip(self._contributions, self.labels, strict=True):
            for_genuine = "nothing in the corpus speaks against it"
            if contributions.min() < -0.1:
                lowest = signals[contributions.argmin()]
                for_genuine = lowest.reason if lowest.weight < 0 else lowest.reason_if_absent or lowest.reason
            highest = signals[contributions.argmax()]
            for_spurious = highest.reason if highest.weight > 0 else highest.reason_if_absent
            reasons.append((for_genuine.replace("{label}", label), for_spurious.replace("{label}", label)))
        return reasons


def stake(hits: int, rows: int, prior: float, flips: float) -> float:
    """Return how much a term would matter if it were spurious.

    That grows with the rows that have its label beyond chance, with how far it settles the label, and with `flips`,
    the share of predictions that it changes.
    """
    excess = max(hits - prior * rows, 0)
    purity = excess / max(rows, 1) / (1 - prior)
    return float(np.log1p(excess * purity**2 * (1 + 10 * flips)) ** 0.5)


def spelling_vectors(terms: Sequence[str], size: int = 256) -> Array:
    """Return terms × size of hashed character trigrams, which stand in for embeddings where there is no encoder."""
    vectors = np.zeros((len(terms), size), np.float32)
    for index, term in enumerate(terms):
        padded = f" {term} "
        for start in range(len(term)):
            code = zlib.crc32(padded[start : start + 3].encode(errors="replace"))
            vectors[index, code % size] += 1 if code & size else -1
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def _sigmoid(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
