"""A model as a folder that stands alone."""

import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ..corpus.rows import Rows
from ..corpus.task import Record
from ..corpus.tokenizer import Tokenizer
from ..errors import InputError, Option, Unusable, warn
from ..execution.resources import Allowed
from ..formats.options import ReadOptions
from ..gate.goals import Goal, Kind
from ..models.families import StoredModel
from ..models.model import Model, State
from ..models.predictor import PythonModel
from ..models.spec import ModelSpec
from ..workspace.files import as_record, read_arrays, read_json, write_arrays, write_json
from .further_files import Likeness

MODEL_FILE, PICKLE_FILE = "despur-model.bundle", "despur-model.pickle"
GATE_FILE, ROWS_FILE, PAGE_FILE = "despur-gate.json", "despur-rows.json", "report.html"


@dataclass(frozen=True)
class Saved:
    model: Model
    tokenizer: Tokenizer
    like: Likeness

    @property
    def fields(self) -> tuple[str, ...]:
        return self.like.fields


@dataclass(frozen=True)
class GateRows:
    """Labelled rows, with the original model's probabilities."""

    name: str
    kind: Kind
    records: list[Record]
    original: list[list[float]]


@dataclass(frozen=True)
class Gate:
    """What a fixed model was held to. Its rows are in a file of their own, which may be left out."""

    goal: Goal
    complaints: int
    wrong_complaints: int
    """As the model was saved."""
    has_rows: bool


def write_model(
    folder: Path, model: Model, spec: ModelSpec, tokenizer: Tokenizer, like: Likeness, typical: Rows
) -> None:
    model = model.folded(typical)
    if isinstance(model, PythonModel):
        spec = replace(spec, label_map=model.label_map)
        _write_pickle(folder / PICKLE_FILE, model, spec.name)
    state = model.save(folder)
    about = {"spec": spec.to_json(), "tokenizer": asdict(tokenizer), "fields": like.fields, "like": asdict(like)}
    write_arrays(folder / MODEL_FILE, state.arrays, {"format": 1, "model": state.facts, **about})


def _write_pickle(path: Path, model: PythonModel, name: str) -> None:
    if (shipped := model.shipped()) is None:
        warn(f"{name} has no place for a threshold. despur.load applies it, and the pickle alone does not.")
    try:
        path.write_bytes(pickle.dumps(model.predictor if shipped is None else shipped))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"{name} cannot be pickled ({error}). Define it at the top of a module.") from None


def read_model(folder: Path, device: str = "auto", allow_pickle: bool = False) -> Saved:
    try:
        arrays, facts = read_arrays(folder / MODEL_FILE)
    except Unusable:
        raise InputError(
            f"{folder} holds no model that despur saved, or a damaged one. To save one, run: despur save FOLDER"
        ) from None
    spec, state, resources = ModelSpec(**facts["spec"]), State(arrays, facts["model"]), Allowed(device)
    if spec.entry.may_be_folder:
        spec = replace(spec, name=f"{spec.family}:{folder.resolve()}")
    if spec.entry.is_user_code:
        resources = resources.supplying(spec.name, _read_pickle(folder, allow_pickle, "shifts" in state.facts))
        spec, state.facts["pretrained"] = spec if "like" in facts else replace(spec, label_map=None), True
    model, fields = StoredModel(spec, state, resources).model, tuple(facts["fields"])
    like = Likeness(ReadOptions(fields), fields, model.head.loss, model.classes, model.classes)
    return Saved(
        model, Tokenizer(**facts["tokenizer"]), as_record(facts["like"], Likeness) if "like" in facts else like
    )


def _read_pickle(folder: Path, is_allowed: bool, has_threshold: bool) -> Any:
    if not is_allowed:
        raise InputError(
            "A scikit-learn model is a pickle, which can run any code. If you trust it, add ",
            Option("allow_pickle"),
            ".",
        )
    try:
        predictor = pickle.loads((folder / PICKLE_FILE).read_bytes())
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load the model in {folder}: {error}. Set PYTHONPATH to the folder of its code."
        ) from None
    # The head applies the threshold, so it needs the estimator inside the wrapper that would apply it again.
    is_wrapped = has_threshold and type(getattr(predictor, "estimator", None)).__name__ == "FrozenEstimator"
    return predictor.estimator.estimator if is_wrapped else predictor


def write_gate(folder: Path, gate: Gate, rows: list[GateRows]) -> None:
    write_json(folder / GATE_FILE, msgspec.to_builtins(gate), indent=2)
    if gate.has_rows:
        write_json(folder / ROWS_FILE, msgspec.to_builtins(rows))


def read_gate(folder: Path) -> tuple[Gate | None, list[GateRows]]:
    """A folder from a trial has none. Its rows may have been deleted before it was published."""
    try:
        gate = as_record(read_json(folder / GATE_FILE), Gate) if (folder / GATE_FILE).exists() else None
        return gate, as_record(read_json(folder / ROWS_FILE), list[GateRows]) if (folder / ROWS_FILE).exists() else []
    except Unusable as error:
        raise InputError(f"The gate of {folder} is damaged ({error}). Save the model again.") from None
