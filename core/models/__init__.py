"""The models by name. Each module has `train` and `restore`, and is imported when it is first needed."""

from importlib import import_module
from typing import Protocol, cast

from ..errors import InputError, listed
from ..progress import Progress
from .model import Model, State
from .spec import ModelSpec, Resources, TrainingData

MODELS = {"cnn": "cnn.model", "cnn1": "cnn.model", "cnn2": "cnn.model", "cnn3": "cnn.model", "svm": "linear"}
PREFIXES = {"hf": "encoder.model", "py": "python"}


class Family(Protocol):
    def train(self, spec: ModelSpec, data: TrainingData, resources: Resources, progress: Progress) -> Model: ...

    def restore(self, spec: ModelSpec, state: State, resources: Resources) -> Model: ...


def family_of(spec: ModelSpec) -> Family:
    module = PREFIXES.get(spec.family) if ":" in spec.name else MODELS.get(spec.name)
    if module is None:
        raise InputError(
            f"There is no model '{spec.name}'. Choose from: {listed(MODELS)}, hf:NAME_OR_FOLDER, py:module:name."
        )
    return cast(Family, import_module(f".{module}", __name__))
