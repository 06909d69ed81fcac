"""From signals and verdicts to a probability. The log odds of spurious are a weighted sum, and what verdicts add."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from despur.core.arrays import Array

PLAINLY_GENUINE = 0.15
_LEAST_COST = 0.05
_MOST_VERDICTS, _NEWTON_STEPS = 400, 5
# The prior variances of what verdicts can teach: about like terms, about each signal's weight, and about all terms.
_OF_LIKE_TERMS, _OF_SIGNALS, _OF_ALL = 3.0, 0.1, 0.5


class Signal(NamedTuple):
    weight: float
    reason: str
    """{label} is the term's label."""


SIGNALS = {
    "meaning": Signal(-1.2, "expresses what '{label}' means"),
    "neighbours": Signal(-0.7, "words like it go with '{label}' too"),
    "likeness": Signal(-0.2, "is close to what '{label}' means"),
    "strength": Signal(-0.8, "goes with '{label}' in many distinct texts"),
    "form": Signal(1.5, "is a matter of form, not of meaning"),
    "group": Signal(2.5, "only names a group of people"),
    "name": Signal(0.8, "is written as a name"),
    "function word": Signal(0.8, "has no meaning of its own"),
    "copies": Signal(1.2, "many of its rows are copies"),
    "source": Signal(1.2, "is nearly all from one source"),
    "position": Signal(1.5, "stands at a fixed place in the text"),
    "certainty": Signal(0.5, "never fails, as no ordinary word does"),
    "manner": Signal(1.5, "is a matter of manner, not of substance"),
}
# Most candidates are genuine. Once a model has looked, one that it finds no bearing in is likely not.
_UNSEEN, _NO_BEARING = -0.3, {"meaning": 0.7, "neighbours": 0.4}
_IS_NOT = {"manner": "is part of what the answer says"}
_LACKS = {"meaning": "does not express '{label}'", "neighbours": "words like it do not lean so"}


@dataclass(frozen=True)
class Suggestion:
    term: str
    label: str
    spurious: float
    reason: str
    rows: int
    worth: float
    """Of judging: what is at stake if it is spurious, for each verdict that is wasted if it is not."""


@dataclass(frozen=True)
class Beliefs:
    """Each array has one line a term."""

    terms: list[str]
    labels: list[str]
    rows: Array
    stakes: Array
    signals: Array
    """Terms × SIGNALS. NaN is unknown."""
    vectors: Array
    """Of unit length or zero. Terms that are alike are judged alike."""

    def suggestions(self, verdicts: Mapping[str, bool]) -> list[Suggestion]:
        """`verdicts` says of some terms whether they are spurious."""
        judged = [self._places[term] for term in verdicts if term in self._places][-_MOST_VERDICTS:]
        learned, teachers = self._learned(judged, np.array([verdicts[self.terms[at]] for at in judged], float))
        chances = _sigmoid(self._prior + learned).tolist()
        return [
            Suggestion(
                term,
                self.labels[at],
                chance,
                self._reason(at, chance, teachers.get(at)),
                rows,
                stake * chance / (_LEAST_COST + 1 - chance),
            )
            for at, (term, chance, rows, stake) in enumerate(
                zip(self.terms, chances, self.rows.tolist(), self.stakes.tolist(), strict=True)
            )
        ]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: at for at, term in enumerate(self.terms)}

    @cached_property
    def _parts(self) -> Array:
        """What each signal adds to the log odds."""
        weights = np.array([signal.weight for signal in SIGNALS.values()])
        # A word that speaks for another label has a bearing too, so it is less suspect than one that speaks for none.
        signals = np.where(
            [name in _NO_BEARING for name in SIGNALS], np.maximum(self.signals, -1 - self.signals), self.signals
        )
        # Where a term does not mean the label, its lean is no sign of being genuine, and nor is that of its
        # neighbours: they may be a whole kind of shortcut, as genres are.
        meaning, by_neighbours, _, strength = signals.T[:4]
        bearing = np.where(np.isnan(meaning), np.inf, np.maximum(meaning, 0))
        by_neighbours[:], strength[:] = np.minimum(by_neighbours, 0.25 + 2 * bearing), np.minimum(strength, bearing)
        return np.nan_to_num(signals * weights + [_NO_BEARING.get(name, 0) for name in SIGNALS])

    @cached_property
    def _prior(self) -> Array:
        return _UNSEEN + self._parts.sum(axis=1)

    @cached_property
    def _alike(self) -> Array:
        labels = np.unique(self.labels, return_inverse=True)[1]
        return (self.vectors @ self.vectors.T) ** 2 * (0.5 + 0.5 * (labels[:, None] == labels))

    def _learned(self, judged: list[int], spurious: Array) -> tuple[Array, dict[int, str]]:
        """The mode of a Gaussian process over the log odds. Also names any verdict that moved a term much."""
        if not judged:
            return np.zeros(len(self.terms)), {}
        kernel = alike = _OF_LIKE_TERMS * self._alike[:, judged]
        # Verdicts that are all alike show only which were given, and nothing of terms at large.
        if np.ptp(spurious):
            kernel = alike + _OF_SIGNALS * self._parts @ self._parts[judged].T + _OF_ALL
        own, pulls = kernel[judged], np.zeros(len(judged))
        for _ in range(_NEWTON_STEPS):
            chances = _sigmoid(self._prior[judged] + own @ pulls)
            slopes = np.maximum(chances * (1 - chances), 0.1)
            pulls += np.linalg.solve(np.eye(len(own)) + slopes[:, None] * own, spurious - chances - pulls)
        learned, shares = kernel @ pulls, alike * pulls
        signs = np.sign(self._prior + learned)
        best, teachers = (shares * signs[:, None]).argmax(axis=1), {}
        for at in np.flatnonzero(shares[np.arange(len(best)), best] * signs > 0.4).tolist():
            if (other := judged[best[at]]) != at:
                teachers[at] = f"is like {self.terms[other]}, judged {'spurious' if spurious[best[at]] else 'genuine'}"
        return learned, teachers

    def _reason(self, at: int, chance: float, teacher: str | None) -> str:
        return teacher or self._reasons[at][chance >= 0.5]

    @cached_property
    def _reasons(self) -> list[tuple[str, str]]:
        """For each term, the best that speaks for genuine, and for spurious."""
        names, found = list(SIGNALS), []
        for parts, label in zip(self._parts, self.labels, strict=True):
            low, high = names[parts.argmin()], names[parts.argmax()]
            genuine = (
                _IS_NOT.get(low, SIGNALS[low].reason)
                if parts.min() < -0.1
                else "nothing in the corpus speaks against it"
            )
            weak = "goes with '{label}' only weakly" if SIGNALS[high].weight < 0 else SIGNALS[high].reason
            found.append((genuine.replace("{label}", label), _LACKS.get(high, weak).replace("{label}", label)))
        return found


def stake(hits: int, rows: int, prior: float, flips: float) -> float:
    """The rows that have its label beyond chance, by how far it settles it, and the predictions that it turns."""
    excess = max(hits - prior * rows, 0)
    return float(np.log1p(excess * (excess / max(rows, 1) / (1 - prior)) ** 2 * (1 + 10 * flips)) ** 0.5)


def spelling_vectors(terms: Sequence[str], size: int = 256) -> Array:
    """Without an encoder, terms are alike if they share runs of letters."""
    vectors = np.zeros((len(terms), size), np.float32)
    for at, term in enumerate(terms):
        for start in range(len(term)):
            code = zlib.crc32(f" {term} "[start : start + 3].encode(errors="replace"))
            vectors[at, code % size] += 1 if code & size else -1
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def _sigmoid(odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(odds / 2)
