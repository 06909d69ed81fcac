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
    """A model by its name, with the options of its training. Those that are unset take the model's own defaults."""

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
        """Return the fields. A model's id is a hash of them, so the newer ones are left out unless set."""
        return {name: value for name, value in asdict(self).items() if value or name not in ("instructions", "budget")}

    @property
    def family(self) -> str:
        """The part of the name before the colon."""
        return self.name.partition(":")[0]

    @property
    def location(self) -> str:
        """The part of the name after the colon, such as a folder."""
        return self.name.partition(":")[2]

    @property
    def entry(self) -> ModelEntry:
        """What this kind of model can do."""
        return model_entry(self.name)

    def without_idle_options(self) -> Self:
        """Drop the label map of a model that despur trains. That has the corpus's labels, so the map is for a file."""
        return self if "label_map" in self.entry.options else replace(self, label_map=None)

    @property
    def has_vector_file(self) -> bool:
        """Whether the word vectors come from a file."""
        family, colon, _ = (self.vectors or "").partition(":")
        return self.vectors not in (None, *TRAINED_VECTORS) and not (colon and family in MODELS)

    def located(self) -> Self:
        """Return the spec with its local paths made absolute, so that it means the same from any folder."""
        name = located(self.name)
        vectors = self.vectors
        if vectors is not None and vectors not in TRAINED_VECTORS:
            vectors = os.path.abspath(vectors) if self.has_vector_file else located(vectors)  # noqa: PTH100
        return replace(self, name=name, vectors=vectors)


def located(name: str) -> str:
    """Return a model's name as it is stored. Every name that a user gives passes through here."""
    if "://" in name:
        require_no_key(name)
    family, _, location = name.partition(":")
    if location and family in MODELS and MODELS[family].may_be_folder:
        folder = Path(location).expanduser()
        if folder.is_dir():
            return f"{family}:{folder.resolve()}"
    return name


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
    """What a model may use. `compute.resources` decides that."""

    @property
    def device(self) -> str:
        """As the user named it, which may be `auto`."""

    @property
    def devices(self) -> list[str]:
        """The GPUs to use, the best first, or just the CPU. Asking may import torch and start the first GPU."""

    @property
    def cluster(self) -> str | None:
        """The address of a Dask scheduler, if the work runs there."""

    @property
    def has_started_a_gpu(self) -> bool:
        """Whether this process uses a GPU already."""

    @property
    def named(self) -> frozenset[str]:
        """The only models that may be imported or downloaded."""

    @property
    def objects(self) -> dict[str, Any]:
        """Python models by name."""

    @property
    def python_token(self) -> str:
        """A random string in the cache keys of Python models. It is drawn anew whenever one may have changed."""

    @property
    def store(self) -> Path | None:
        """A folder for what is costly to compute again."""

    @property
    def budget(self) -> int | None:
        """The most texts that this command may send, where the user said."""

    @property
    def room(self) -> dict[str, int]:
        """The bytes that each of the `devices` has free."""

    @property
    def meter(self) -> Meter:
        """Counts the calls to served models."""

    @property
    def spread(self) -> Spread:
        """Runs pieces of work here, or on the cluster."""

    def for_workers(self) -> Self:
        """Return the resources to send to a worker of the cluster."""

    def on(self, device: str) -> Self:
        """Return the same resources on one device."""

    def on_nth_gpu(self, number: int) -> Self:
        """Return the resources of one of a machine's workers, which take its cards in turn."""

    def for_work(self, cpu_seconds: float) -> Self:
        """Return the resources for work that would take so long on the CPU."""


@dataclass(frozen=True)
class WordVectors:
    """Words, with one vector each."""

    words: list[str]
    vectors: Array


@dataclass(frozen=True)
class TrainingData:
    """The rows that a model is trained on, with their labels and weights. A model never sees a test row."""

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
        """Return a corpus's training rows as they are, each with a weight of 1."""
        train = corpus.train
        held_out = corpus.roles[train] == Role.VALIDATION
        weights = np.ones(len(train), np.float32)
        return cls(corpus.rows.take(train), corpus.task.take(train), weights, held_out, seed, vectors)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels."""
        return self.task.classes

    @property
    def head(self) -> Head:
        """The head that the task needs."""
        return head_for(self.task)

    @property
    def used(self) -> Array:
        """The rows that have any weight."""
        return np.flatnonzero(self.weights > 0)

    @property
    def fit(self) -> Array:
        """The used rows that the weights are fitted to."""
        return np.flatnonzero((self.weights > 0) & ~self.held_out)

    @property
    def validation(self) -> Array:
        """The used rows that choose the epoch or the penalty."""
        return np.flatnonzero((self.weights > 0) & self.held_out)
