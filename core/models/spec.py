"""What to train, on which rows, and with which machine."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.corpus.split import Role
from despur.core.corpus.task import Task
from despur.core.errors import InputError, Option
from despur.core.spread import Spread

from .heads import Head, head_for
from .keys import require_no_key
from .registry import MODELS, ModelEntry, model_entry

TRAINED_VECTORS = ("skipgram", "cbow")


@dataclass(frozen=True)
class ModelSpec:
    """Unset options take the model's own defaults."""

    name: str = "cnn"
    preset: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    width: int | None = None
    vectors: str | None = None
    freeze: bool = False
    label_map: str | None = None
    instructions: str | None = None
    """For an LLM: their text, so that the workspace does not depend on their file."""
    budget: int | None = None
    """The texts that its audit may send."""

    def __post_init__(self) -> None:
        if self.freeze and self.vectors is None:
            raise InputError(Option("freeze"), " keeps word vectors as they are, so it needs ", Option("vectors"), ".")
        if self.instructions is not None and "instructions" not in self.entry.options:
            raise InputError(Option("instructions"), " is for an LLM, as in ", Option("model", "openai:NAME"), ".")

    def to_json(self) -> dict[str, Any]:
        """A model's id is a hash of this, so the newer options stand in it only where they are set."""
        return {name: value for name, value in asdict(self).items() if value or name not in ("instructions", "budget")}

    @property
    def family(self) -> str:
        return self.name.partition(":")[0]

    @property
    def location(self) -> str:
        return self.name.partition(":")[2]

    @property
    def entry(self) -> ModelEntry:
        return model_entry(self.name)

    def without_idle_options(self) -> Self:
        """A model that despur trains itself has the corpus's labels, so a map of labels is for a file."""
        return self if "label_map" in self.entry.options else replace(self, label_map=None)

    @property
    def has_vector_file(self) -> bool:
        family, colon, _ = (self.vectors or "").partition(":")
        return self.vectors not in (None, *TRAINED_VECTORS) and not (colon and family in MODELS)

    def located(self) -> Self:
        """With local paths made absolute, so that the spec means the same from any folder."""
        name, vectors = located(self.name), self.vectors
        if vectors is not None and vectors not in TRAINED_VECTORS:
            vectors = os.path.abspath(vectors) if self.has_vector_file else located(vectors)  # noqa: PTH100
        return replace(self, name=name, vectors=vectors)


def located(name: str) -> str:
    """Return a model's name as it is stored. Every name that a user gives passes through here."""
    if "://" in name:
        require_no_key(name)
    family, _, location = name.partition(":")
    may_be_folder = location and family in MODELS and MODELS[family].may_be_folder
    return (
        f"{family}:{folder.resolve()}" if may_be_folder and (folder := Path(location).expanduser()).is_dir() else name
    )


@dataclass
class Meter:
    """What one command has asked of served models."""

    is_used: bool = False
    sent: int = 0
    unlabelled: set[tuple[str, ...]] = field(default_factory=set)
    """The rows whose answer named no label."""
    checked: set[Path] = field(default_factory=set)
    """The files of stored answers that the model has been found to agree with."""


class ModelResources(Protocol):
    """What a model may use. `execution` decides that."""

    @property
    def device(self) -> str:
        """As the user named it, which may be `auto`."""

    @property
    def devices(self) -> list[str]:
        """The GPUs to use, or just the CPU."""

    @property
    def named(self) -> frozenset[str]:
        """The only models that may be imported or downloaded."""

    @property
    def objects(self) -> dict[str, Any]:
        """Python models by name."""

    @property
    def run(self) -> str:
        """Changes whenever a Python model may have changed."""

    @property
    def store(self) -> Path | None:
        """A folder for what is costly to compute again."""

    @property
    def budget(self) -> int | None:
        """The most texts that this command may send, where the user said."""

    @property
    def memory(self) -> int:
        """The bytes that the first device has room for."""

    @property
    def meter(self) -> Meter: ...

    @property
    def spread(self) -> Spread: ...

    def for_workers(self) -> Self: ...

    def on(self, device: str) -> Self: ...


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    vectors: Array


@dataclass(frozen=True)
class TrainingData:
    """Training rows alone: a model never sees a test row."""

    rows: Rows
    task: Task
    weights: Array
    held_out: Array
    """Marks the validation rows."""
    seed: int
    vectors: WordVectors | None = None
    retrain: bool = False
    """Whether a model that comes trained is trained further, or from the start."""
    origins: Array | None = None
    """After a repair: the training row that each is, or is a copy of, or else -1."""

    @classmethod
    def of(cls, corpus: Corpus, seed: int, vectors: WordVectors | None = None) -> Self:
        train = corpus.train
        held_out = corpus.roles[train] == Role.VALIDATION
        weights = np.ones(len(train), np.float32)
        return cls(corpus.rows.take(train), corpus.task.take(train), weights, held_out, seed, vectors)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @property
    def head(self) -> Head:
        return head_for(self.task)

    @property
    def used(self) -> Array:
        return np.flatnonzero(self.weights > 0)

    @property
    def fit(self) -> Array:
        return np.flatnonzero((self.weights > 0) & ~self.held_out)

    @property
    def validation(self) -> Array:
        return np.flatnonzero((self.weights > 0) & self.held_out)
