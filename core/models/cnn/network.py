"""A network's weights and training settings, in the one form that both back ends load and save."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Protocol, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.models.model import Rule
from despur.core.models.spec import ModelSpec
from despur.core.models.words import Encoded

ADAM_EPSILON = 1e-7


@dataclass(frozen=True)
class CnnSettings:
    dimensions: int
    width: int
    filters: int
    hidden: int
    embedding_dropout: float
    dropout: float
    learning_rate: float
    embedding_rate: float
    batch_size: int
    epochs: int
    patience: int
    """Epochs without a better validation score before training stops."""
    word_dropout: float = 0.0
    """The share of a batch's tokens that are blanked, so that a long text is not learned by its one best word."""
    averaging: float = 0.0
    """The share that the weights of earlier epochs keep in those that are judged and saved."""

    @classmethod
    def of(cls, spec: ModelSpec) -> "CnnSettings":
        settings = _SETTINGS[spec.name]
        rate = spec.learning_rate or settings.learning_rate
        return replace(
            settings,
            width=spec.width or settings.width,
            learning_rate=rate,
            embedding_rate=0.0 if spec.freeze else settings.embedding_rate * rate / settings.learning_rate,
            batch_size=spec.batch_size or settings.batch_size,
            epochs=spec.epochs or settings.epochs,
        )

    @classmethod
    def for_patch(cls, weights: "Weights", learning_rate: float, embedding_rate: float) -> "CnnSettings":
        """Return those for further steps on trained weights, without any dropout."""
        width, filters, dimensions = weights.kernel.shape
        return cls(dimensions, width, filters, weights.hidden.shape[1], 0, 0, learning_rate, embedding_rate, 1, 1, 1)


_THESIS = CnnSettings(50, 3, 250, 250, 0.2, 0.2, 5e-4, 6e-3, batch_size=64, epochs=10, patience=2)
_ARRAS = CnnSettings(
    300, 1, 600, 0, 0.3, 0.3, 1e-3, 1e-2, batch_size=32, epochs=18, patience=5, word_dropout=0.6, averaging=0.7
)
_WIDER = replace(_ARRAS, learning_rate=5e-4, word_dropout=0.5)
_SETTINGS = {
    "cnn": _THESIS,
    "cnn1": _ARRAS,
    "cnn2": replace(_WIDER, width=2, filters=800),
    "cnn3": replace(_WIDER, width=3),
}


@dataclass
class Weights:
    embedding: Array
    """Words × dimensions. Word 0 is all zeros."""
    kernel: Array
    """Offsets × filters × dimensions."""
    kernel_bias: Array
    hidden: Array
    """Filters × units; with no units, the output reads the filters."""
    hidden_bias: Array
    output: Array
    """Logits × units."""
    output_bias: Array

    @classmethod
    def initial(cls, settings: CnnSettings, words: int, logits: int, rng: np.random.Generator) -> Self:
        """As Keras starts them: embeddings within ±0.05, Glorot's uniform rule, and biases of zero."""

        def uniform(limit: float, *shape: int) -> Array:
            return (rng.random(shape, np.float32) * 2 - 1) * np.float32(limit)

        def glorot(*shape: int) -> Array:
            return uniform((6 / (np.prod(shape[:-2]) * sum(shape[-2:]))) ** 0.5, *shape)

        size, filters, hidden = settings.dimensions, settings.filters, settings.hidden
        embedding = uniform(0.05, words, size)
        embedding[0] = 0
        layers = glorot(settings.width, filters, size), glorot(filters, hidden), glorot(logits, hidden or filters)
        biases = (np.zeros(units, np.float32) for units in (filters, hidden, logits))
        return cls(embedding, *(array for layer in zip(layers, biases, strict=True) for array in layer))

    def named(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def blended(self, earlier: Self | None, share: float) -> Self:
        if earlier is not None and share:
            for own, old in zip(self.named().values(), earlier.named().values(), strict=True):
                own += np.float32(share) * (old - own)
        return self

    @property
    def count(self) -> int:
        return sum(array.size for array in self.named().values())


def adam_scales(step: int) -> tuple[float, float]:
    """Adam's bias corrections, as a factor for the learning rate and the value that stands for epsilon."""
    root = (1 - 0.999**step) ** 0.5
    return root / (1 - 0.9**step), ADAM_EPSILON * root


class Network(Protocol):
    """A back end with fixed weights. Logits have one column for two labels."""

    def logits(self, rows: Encoded) -> Array: ...

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        """The logits, and one value a token."""

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        """For each block of rows, its tokens × dimensions."""


class Trainer(Protocol):
    """A back end that learns from fixed rows, labels and sample weights."""

    def train(self, order: Array) -> None:
        """One step for each batch of the rows in `order`."""

    def gradients(self, batch: Array) -> Weights: ...

    def weights(self) -> Weights: ...
