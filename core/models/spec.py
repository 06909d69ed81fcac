"""What to train, on which rows, and with which machine."""

import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..corpus.split import Role
from ..errors import InputError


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

    def __post_init__(self) -> None:
        if self.freeze and self.vectors is None:
            raise InputError("--freeze keeps word vectors as they are, so it needs --vectors.")

    @property
    def family(self) -> str:
        return self.name.partition(":")[0]

    @property
    def source(self) -> str:
        return self.name.partition(":")[2]

    def without_idle_options(self) -> Self:
        """A model that despur trains itself has the corpus's labels, so a map of labels is for a file."""
        return self if self.source else replace(self, label_map=None)

    def located(self) -> Self:
        """With local paths made absolute, so that the spec means the same from any folder."""
        name, vectors = located(self.name), self.vectors
        if vectors not in (None, "skipgram", "cbow"):
            vectors = located(str(vectors)) if str(vectors).startswith("hf:") else os.path.abspath(str(vectors))  # noqa: PTH100
        return replace(self, name=name, vectors=vectors)


def located(name: str) -> str:
    folder = Path(name.removeprefix("hf:")).expanduser()
    return f"hf:{folder.resolve()}" if name.startswith("hf:") and name != "hf:" and folder.is_dir() else name


@dataclass(frozen=True)
class Resources:
    """What the user has allowed this process, as opposed to what a workspace says."""

    device: str = "auto"
    named: frozenset[str] = frozenset()
    """Models that the user named just now. Only these may be imported or downloaded."""
    objects: dict[str, Any] = field(default_factory=dict)
    """Python models by name."""
    cluster: str | None = None
    processes: bool = False
    """Whether a trial may start processes, which a script without a main guard does not survive."""
    run: str = field(default_factory=lambda: os.urandom(8).hex())

    def naming(self, *names: str | None) -> Self:
        return replace(self, named=self.named | {located(name) for name in names if name})

    def supplying(self, name: str, model: Any) -> Self:
        """A new run, since the object may not be the one that was last given this name."""
        return replace(self, objects={**self.objects, name: model}, run=os.urandom(8).hex())

    def check_device(self) -> None:
        """Fails now, rather than after the reading, if the device cannot be had."""
        if self.device not in ("auto", "cpu") and self.cluster is None:
            _ = self.devices

    @cached_property
    def devices(self) -> list[str]:
        """The GPUs to use, or just the CPU. torch is imported only where there may be a GPU."""
        match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", self.device)
        if match is None:
            raise InputError(f"There is no device '{self.device}'. Choose from: auto, cpu, cuda, cuda:N.")
        may_have_gpu = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")))
        if self.device == "cpu" or (self.device == "auto" and not may_have_gpu):
            return ["cpu"]
        import torch

        gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
        chosen = [gpu for gpu in gpus if match[1] is None or gpu == f"cuda:{int(match[1])}"]
        if not chosen and self.device != "auto":
            found = f"only {', '.join(gpus)}" if gpus else "no CUDA GPU"
            raise InputError(
                f"--device {self.device} was asked for, but PyTorch sees {found}. Use --device cpu or auto."
            )
        return chosen or ["cpu"]


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    vectors: Array


@dataclass(frozen=True)
class TrainingData:
    """Training rows alone: a model never sees a test row."""

    rows: Rows
    labels: Array
    weights: Array
    held_out: Array
    """Marks the validation rows."""
    classes: tuple[str, ...]
    seed: int
    vectors: WordVectors | None = None
    retrain: bool = False
    """Whether a model that comes trained is trained further, or from the start."""

    @classmethod
    def of(cls, corpus: Corpus, seed: int, vectors: WordVectors | None = None) -> Self:
        train = corpus.train
        held_out = corpus.roles[train] == Role.VALIDATION
        weights = np.ones(len(train), np.float32)
        return cls(corpus.rows.take(train), corpus.labels[train], weights, held_out, corpus.classes, seed, vectors)

    @property
    def used(self) -> Array:
        return np.flatnonzero(self.weights > 0)

    @property
    def fit(self) -> Array:
        return np.flatnonzero((self.weights > 0) & ~self.held_out)

    @property
    def validation(self) -> Array:
        return np.flatnonzero((self.weights > 0) & self.held_out)
