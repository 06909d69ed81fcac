"""What every kind of model needs to be patched: the terms of a loss, their batches, and the interface of a tuner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, RowNumbers, RowsByLabels

from .heads import Head

AnyModel = Any
"""A `Model`. That class cannot be imported here, since its module imports this one."""
ReportShare = Callable[[float], None]
"""A callback that is given the share of the work that is done."""

MOST_OPERATIONS = 8e12
"""The budget of one patch or one refit on a CPU, in floating-point operations. Two cores take about a minute."""
# Batches are sorted by length within a pool of so many, which saves padding and keeps their order random.
_BATCHES_A_POOL = 8
# The share of the steps over which the learning rate rises.
_WARM_UP_SHARE = 0.1


class LossKind(Enum):
    """What a term of the loss measures, and so what its targets are."""

    CROSS_ENTROPY = auto()
    """The targets are probabilities."""
    CONSISTENCY = auto()
    """The squared difference of two rows' logits. The targets are 1 for each label that must not move."""
    SQUARED_ERROR = auto()
    """The squared error of the logits. The targets are logits."""


@dataclass(frozen=True)
class LossTerm:
    """One term of a patch's loss: a weighted sum over examples. Rows are numbered as the tuner was given them."""

    rows: RowNumbers
    against: RowNumbers | None
    """Rows whose logits are subtracted first: the rival answers, or the copies that must score alike."""
    targets: RowsByLabels
    """As its `kind` says."""
    weights: Array
    """One weight for each example."""
    batch_size: int
    kind: LossKind = LossKind.CROSS_ENTROPY
    sharpness: float = 1.0
    """Multiplies the logits. An SVM's margins are too small to be read as log-odds."""
    only_restrains: bool = False
    """Whether a linear model must leave alone the words that only this term's rows have.

    With those it could keep just these rows as they were, while other rows like them change.
    """
    is_adversarial: bool = False
    """Whether a transformer should also learn it on perturbed embeddings, where there is time for that."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sides(self) -> list[RowNumbers]:
        """The rows that the model must be run on: the examples, and then whatever they are set against."""
        return [self.rows] if self.against is None else [self.rows, self.against]

    def take(self, examples: Array) -> Self:
        """Return the term for some of its examples."""
        return replace(
            self,
            rows=self.rows[examples],
            against=None if self.against is None else self.against[examples],
            targets=self.targets[examples],
            weights=self.weights[examples],
        )

    def value_and_gradient(self, head: Head, logits: RowsByLabels) -> tuple[float, RowsByLabels]:
        """Return the loss, and its gradient by the logits.

        `logits` are those of the rows of `sides`, one side after the other, before any threshold.
        """
        count = len(self)
        scores = head.shifted(logits) if self.against is None else logits[:count] - logits[count:]
        if self.kind == LossKind.CONSISTENCY:
            differences = head.log_odds(scores * self.sharpness) * self.targets
            losses = (differences**2).sum(axis=1)
            gradient = 2 * head.log_odds(differences)
        elif self.kind == LossKind.SQUARED_ERROR:
            errors = head.log_odds(scores * self.sharpness - self.targets)
            losses = (errors**2).sum(axis=1)
            gradient = 2 * head.log_odds(errors)
        else:
            losses, gradient = head.cross_entropy(scores * self.sharpness, self.targets)
        gradient = gradient * self.weights[:, None] * self.sharpness
        if self.against is not None:
            gradient = np.vstack([gradient, -gradient])
        return float(losses @ self.weights), gradient


Loss = Sequence[LossTerm]


class Tuner(ABC):
    """Tunes copies of one model on fixed rows, each under a loss of its own. The model itself never changes."""

    @abstractmethod
    def tuned(self, losses: Sequence[Loss], progress: ReportShare) -> Iterator[AnyModel]:
        """Yield one model for each loss, without thresholds. The last loss has every example."""

    @abstractmethod
    def extent(self, loss: Loss) -> str:
        """Return which of the model's weights are tuned under that loss, in words."""


def minibatches(loss: Loss, steps: int, lengths: Array) -> list[tuple[LossTerm, ...]]:
    """Return a batch of each term for every step. `lengths` are those of all the tuner's rows."""
    batches_by_term = [_batches_of(term, steps, lengths, seed) for seed, term in enumerate(loss)]
    return list(zip(*batches_by_term, strict=True))


def _batches_of(term: LossTerm, steps: int, lengths: Array, seed: int) -> list[LossTerm]:
    """Draw each example in proportion to its weight, and give every batch the weight of the whole term."""
    rng = np.random.default_rng(seed)
    total_weight = term.weights.sum()
    draw_count = steps * term.batch_size
    # Systematic sampling: the draws are evenly spaced along the cumulative weights.
    points = (np.arange(draw_count) + 0.5) * total_weight / draw_count
    drawn = rng.permutation(np.searchsorted(np.cumsum(term.weights), points))

    batches_a_pool = int(np.clip(len(term) // term.batch_size, 1, _BATCHES_A_POOL))
    pool_size = term.batch_size * batches_a_pool
    batches = []
    for start in range(0, draw_count, pool_size):
        pool = drawn[start : start + pool_size]
        pool = pool[np.argsort(lengths[term.rows[pool]], kind="stable")]
        for examples in rng.permutation(pool.reshape(-1, term.batch_size)):
            distinct, repeats = np.unique(examples, return_counts=True)
            batches.append(replace(term.take(distinct), weights=total_weight * repeats / term.batch_size))
    return batches


def rate_factor(step: int, steps: int) -> float:
    """Return the share of the full learning rate, which rises for a tenth of the steps and then falls to nothing."""
    warm_up = (step + 1) / (_WARM_UP_SHARE * steps + 1)
    decay = 1 - step / steps
    return min(warm_up, decay)


def tokens_a_step(loss: Loss, lengths: Array) -> float:
    """Return how many tokens the model reads in one step, on average."""
    tokens_by_side = []
    for term in loss:
        for side in term.sides:
            mean_length = float(np.average(lengths[side], weights=term.weights))
            tokens_by_side.append(term.batch_size * mean_length)
    return sum(tokens_by_side)
