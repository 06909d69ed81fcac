"""The interface of a family of models, and how a stored model is restored through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from despur.core.corpus.corpus import Corpus
from despur.core.progress import Progress
from despur.core.terms.edits import Edit

from .model import Model, State
from .relabelled import widened
from .spec import ModelResources, ModelSpec, TrainingData


class Family(Protocol):
    """The functions of a module that the registry names."""

    def train(self, spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Model:
        """Train a model on the data, or load one that comes trained."""

    def restore(self, spec: ModelSpec, state: State, resources: ModelResources) -> Model:
        """Rebuild a model from its state. Raise `Unusable` if the state does not give it back."""

    def estimate_seconds(self, spec: ModelSpec, corpus: Corpus, resources: ModelResources) -> float:
        """Return about how long training takes. Only a costly family has this."""

    def cpu_seconds(self, spec: ModelSpec, tokens: int) -> float:
        """Return about how long one core takes to train a model. Only a family that trains as a stack has this."""

    def train_together(
        self, spec: ModelSpec, datas: Sequence[TrainingData], resources: ModelResources, device: str, progress: Progress
    ) -> Sequence[Model]:
        """Train one model on each set of rows, all at once. Only a family that trains as a stack has this."""

    def own_labels(self, spec: ModelSpec, resources: ModelResources) -> list[str] | None:
        """Return the labels of a model that comes trained. Only a family that can tell has this."""


def family_of(spec: ModelSpec) -> Family:
    """Import and return the module that implements a spec's model."""
    return cast(Family, import_module(spec.entry.module, __package__))


@dataclass(frozen=True)
class StoredModel:
    """A model as data, which can be read from a file or sent to a worker."""

    spec: ModelSpec
    state: State
    resources: ModelResources

    @cached_property
    def model(self) -> Model:
        """The restored model, with its edits, its thresholds and any fallback labels."""
        model = family_of(self.spec).restore(self.spec, self.state, self.resources)
        model.edits = tuple(map(Edit.from_json, self.state.facts["edits"]))
        model.head = replace(model.head, shifts=tuple(self.state.facts.get("shifts", ())))
        if fallback := self.state.facts.get("fallback"):
            return widened(model, fallback["labels"]).with_shifts(tuple(fallback["shifts"]))
        return model


def revision_of(spec: ModelSpec, resources: ModelResources) -> str | None:
    """Return the revision of a model on the Hugging Face hub, whose name may stand for other weights tomorrow."""
    if not spec.entry.may_be_folder or Path(spec.location).is_dir():
        return None
    loading = import_module(".transformer.loading", __package__)
    return cast(str | None, loading.Checkpoint(spec.name, resources).revision)
