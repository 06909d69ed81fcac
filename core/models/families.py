"""What the module behind a registered model offers."""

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
    def train(self, spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Model: ...

    def restore(self, spec: ModelSpec, state: State, resources: ModelResources) -> Model:
        """Raises Unusable where the state does not give the model back."""

    def estimate_seconds(self, spec: ModelSpec, corpus: Corpus, resources: ModelResources) -> float:
        """Only for a model that is costly."""

    def own_labels(self, spec: ModelSpec, resources: ModelResources) -> list[str] | None:
        """Only for a model that comes trained and can say what its labels are."""


def family_of(spec: ModelSpec) -> Family:
    return cast(Family, import_module(spec.entry.module, __package__))


@dataclass(frozen=True)
class StoredModel:
    """A model as data, which can be read from a file or sent to a worker."""

    spec: ModelSpec
    state: State
    resources: ModelResources

    @cached_property
    def model(self) -> Model:
        model = family_of(self.spec).restore(self.spec, self.state, self.resources)
        model.edits = tuple(map(Edit.from_json, self.state.facts["edits"]))
        model.head = replace(model.head, shifts=tuple(self.state.facts.get("shifts", ())))
        if fallback := self.state.facts.get("fallback"):
            return widened(model, fallback["labels"]).with_shifts(tuple(fallback["shifts"]))
        return model


def revision_of(spec: ModelSpec, resources: ModelResources) -> str | None:
    """Of a model on the Hugging Face hub, whose name may stand for other weights tomorrow."""
    if not spec.entry.may_be_folder or Path(spec.location).is_dir():
        return None
    return cast(
        str | None, import_module(".transformer.loading", __package__).Checkpoint(spec.name, resources).revision
    )
