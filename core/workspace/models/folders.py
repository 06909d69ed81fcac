"""A model as a folder that stands alone."""

import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.compute.resources import Resources
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import InputError, Option, Unusable
from despur.core.files.options import ReadOptions
from despur.core.models.estimators import threshold_of
from despur.core.models.families import StoredModel
from despur.core.models.model import Model, State
from despur.core.models.predictor import PythonModel
from despur.core.models.relabelled import WithFallback
from despur.core.models.spec import ModelSpec
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.disk import as_record, read_arrays, write_arrays

MODEL_FILE = "despur-model.bundle"
"""What despur needs to load a saved model: its spec, its tokenizer, and any arrays that are in no other file."""
PICKLE_FILE = "despur-model.pickle"
"""A Python model that can be used without despur."""
_PICKLE_ARRAY = "pickle"
"""The array of the bundle that holds a Python model's pickle, where that has no file of its own."""


@dataclass(frozen=True)
class Saved:
    """A model that was read from a folder, with what it takes to prepare texts for it."""

    model: Model
    tokenizer: Tokenizer
    like: CorpusShape
    """The shape of the corpus that the model was made for."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the texts that make one row."""
        return self.like.fields


@dataclass(frozen=True)
class Written:
    """What the user must know about a folder that was saved."""

    applies_threshold: bool
    """Whether the model's usual loader gives its decisions. If not, the user must apply the threshold to its scores."""
    left_out: list[str]
    """The files of the original's folder that were not copied, since the change made them stale."""


def write_model(
    folder: Path, model: Model, spec: ModelSpec, tokenizer: Tokenizer, like: CorpusShape, typical: Rows | None
) -> Written:
    """Save a model in an empty folder.

    Its threshold is folded into its weights so that the decisions on the `typical` rows stay as they are. Without such
    rows, the threshold stays out of the weights.
    """
    if typical is not None:
        model = model.folded(typical)
    state = model.save(folder)
    lacks_threshold = any(model.head.shifts) and model.runs_without_despur
    written = Written(applies_threshold=not lacks_threshold, left_out=model.left_out())

    inner = model.inner if isinstance(model, WithFallback) else model
    if isinstance(inner, PythonModel):
        spec = replace(spec, label_map=inner.label_map)
        pickled = _pickled(inner.predictor, spec.name)
        if written.applies_threshold:
            (folder / PICKLE_FILE).write_bytes(pickled)
        else:
            # As a file of its own it would pass for the fixed model, though it lacks the threshold.
            state.arrays[_PICKLE_ARRAY] = np.frombuffer(pickled, np.uint8)

    facts = {
        "format": 1,
        "model": state.facts,
        "spec": spec.to_json(),
        "tokenizer": asdict(tokenizer),
        "fields": like.fields,
        "like": asdict(like),
        **asdict(written),
    }
    write_arrays(folder / MODEL_FILE, state.arrays, facts)
    return written


def _pickled(predictor: Any, name: str) -> bytes:
    try:
        return pickle.dumps(predictor)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"{name} cannot be pickled ({error}). Define it at the top of a module.") from None


def read_written(folder: Path) -> Written:
    """Return what `write_model` returned for a folder that this release saved."""
    _, facts = _read_bundle(folder)
    return as_record(facts, Written)


def read_model(
    folder: Path, device: str = "auto", allow_pickle: bool = False, allowed: Resources | None = None
) -> Saved:
    """Open a saved model from its files as they are.

    A folder never calls a served model by itself. To permit that, give `allowed` resources that name it.
    """
    arrays, facts = _read_bundle(folder)
    spec = ModelSpec(**facts["spec"])
    state = State(arrays, facts["model"])
    resources = allowed or Resources(device)
    if spec.entry.may_be_folder:
        spec = replace(spec, name=f"{spec.family}:{folder.resolve()}")
        # An adapter's base may have to be fetched.
        resources = resources.naming(spec.name)
    if spec.entry.is_user_code and "budget" in state.facts:
        # A function with a budget is imported by its name, which takes as much trust as a pickle.
        resources = resources.naming(spec.name if allow_pickle else None)
    elif spec.entry.is_user_code:
        resources = resources.supplying(spec.name, _unpickled(folder, state, allow_pickle))
        state.facts["pretrained"] = True
        if "like" not in facts:
            spec = replace(spec, label_map=None)
    model = StoredModel(spec, state, resources).model
    return Saved(model, Tokenizer(**facts["tokenizer"]), _corpus_shape(facts, model))


def _corpus_shape(facts: dict[str, Any], model: Model) -> CorpusShape:
    """Return the shape that a bundle has stored. One from an earlier release has only its fields and its model."""
    if "like" in facts:
        return as_record(facts["like"], CorpusShape)
    fields = tuple(facts["fields"])
    return CorpusShape(ReadOptions(fields), fields, model.head.loss, model.classes, model.classes)


def _read_bundle(folder: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and the facts of a saved model, or raise an error for the user."""
    try:
        return read_arrays(folder / MODEL_FILE)
    except Unusable:
        raise InputError(
            f"{folder} holds no model that despur saved, or a damaged one. To save one, run: despur save FOLDER"
        ) from None


def _unpickled(folder: Path, state: State, is_allowed: bool) -> Any:
    """Return the user's Python model. If it applies its threshold itself, that is taken out of `state`."""
    if not is_allowed:
        raise InputError(
            "A scikit-learn model is a pickle, which can run any code. If you trust it, add ",
            Option("allow_pickle"),
            ".",
        )
    try:
        if _PICKLE_ARRAY in state.arrays:
            return pickle.loads(state.arrays[_PICKLE_ARRAY].tobytes())
        predictor = pickle.loads((folder / PICKLE_FILE).read_bytes())
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load the model in {folder}: {error}. Set PYTHONPATH to the folder of its code."
        ) from None
    # Earlier releases noted a threshold in the bundle even where the pickle applies it.
    if type(getattr(predictor, "estimator", None)).__name__ == "FrozenEstimator" and threshold_of(predictor):
        state.facts.pop("shifts", None)
    return predictor
