"""A network's weights and training settings, in the one form that both back ends load and save."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Protocol, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.models.model import Rule
from despur.core.models.spec import ModelSpec
from despur.core.models.words import Encoded

# Keras's defaults, with which the thesis trained.
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-7


@dataclass(frozen=True)
class CnnSettings:
    """The shape of a CNN, and how it is trained."""

    dimensions: int
    """Of a word's embedding."""
    width: int
    """The words that a filter spans."""
    filters: int
    hidden: int
    """Units of the dense layer. With 0, there is none."""
    embedding_dropout: float
    dropout: float
    learning_rate: float
    embedding_rate: float
    """The learning rate of the embeddings. It is higher, since a word is in few batches; 0 freezes them."""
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
        """Return the settings of a named CNN, with the options that the user gave."""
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
        """Return the settings for further steps on trained weights, without any dropout."""
        width, filters, dimensions = weights.kernel.shape
        return cls(
            dimensions=dimensions,
            width=width,
            filters=filters,
            hidden=weights.hidden.shape[1],
            embedding_dropout=0,
            dropout=0,
            learning_rate=learning_rate,
            embedding_rate=embedding_rate,
            batch_size=1,
            epochs=1,
            patience=1,
        )


_THESIS = CnnSettings(
    dimensions=50,
    width=3,
    filters=250,
    hidden=250,
    embedding_dropout=0.2,
    dropout=0.2,
    learning_rate=5e-4,
    embedding_rate=6e-3,
    batch_size=64,
    epochs=10,
    patience=2,
)
_ARRAS = CnnSettings(
    dimensions=300,
    width=1,
    filters=600,
    hidden=0,
    embedding_dropout=0.3,
    dropout=0.3,
    learning_rate=1e-3,
    embedding_rate=1e-2,
    batch_size=32,
    epochs=18,
    patience=5,
    word_dropout=0.6,
    averaging=0.7,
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
    """The arrays of one CNN."""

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
        """Draw weights as Keras does: embeddings within ±0.05, Glorot's uniform rule, and biases of zero."""

        def uniform(limit: float, *shape: int) -> Array:
            return (rng.random(shape, np.float32) * 2 - 1) * np.float32(limit)

        def glorot(*shape: int) -> Array:
            return uniform((6 / (np.prod(shape[:-2]) * sum(shape[-2:]))) ** 0.5, *shape)

        embedding = uniform(0.05, words, settings.dimensions)
        embedding[0] = 0
        return cls(
            embedding=embedding,
            kernel=glorot(settings.width, settings.filters, settings.dimensions),
            kernel_bias=np.zeros(settings.filters, np.float32),
            hidden=glorot(settings.filters, settings.hidden),
            hidden_bias=np.zeros(settings.hidden, np.float32),
            output=glorot(logits, settings.hidden or settings.filters),
            output_bias=np.zeros(logits, np.float32),
        )

    @property
    def count(self) -> int:
        """The number of parameters."""
        return sum(array.size for array in self.named().values())

    def named(self) -> dict[str, Array]:
        """Return the arrays by name, from the input up."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def blended(self, earlier: Self | None, share: float) -> Self:
        """Move these weights that share of the way to earlier ones, in place, and return them."""
        if earlier is not None and share:
            for array, old in zip(self.named().values(), earlier.named().values(), strict=True):
                array += np.float32(share) * (old - array)
        return self


@dataclass(frozen=True)
class Learner:
    """One model before its training: its first weights, and the rows that it learns from."""

    weights: Weights
    rows: Encoded
    labels: Array
    row_weights: Array
    seed: int
    """For dropout."""


def adam_scales(step: int) -> tuple[float, float]:
    """Return Adam's bias corrections, as a factor for the learning rate and the value that stands for epsilon."""
    first_beta, second_beta = ADAM_BETAS
    root = (1 - second_beta**step) ** 0.5
    return root / (1 - first_beta**step), ADAM_EPSILON * root


class Network(Protocol):
    """A back end with fixed weights."""

    def logits(self, rows: Encoded) -> Array:
        """Return rows × logits, with one column for two labels."""

    def relevance(self, rows: Encoded, rule: Rule, targets: Array | None) -> tuple[Array, Array]:
        """Return the logits, and one value a token."""

    def by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Iterator[tuple[slice, Array]]:
        """Give each block of rows with its relevance, as tokens × dimensions."""
