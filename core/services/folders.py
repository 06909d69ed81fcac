"""A model as a folder that stands alone."""

import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..corpus.rows import Rows
from ..corpus.tokenizer import Tokenizer
from ..errors import InputError, Option, Unusable, warn
from ..execution.resources import Allowed
from ..formats.options import ReadOptions
from ..models.families import StoredModel
from ..models.model import Model, State
from ..models.predictor import PythonModel
from ..models.spec import ModelSpec
from ..workspace.files import as_record, read_arrays, write_arrays
from .further_files import Likeness

MODEL_FILE, PICKLE_FILE = "despur-model.bundle", "despur-model.pickle"


@dataclass(frozen=True)
class Saved:
    model: Model
    tokenizer: Tokenizer
    like: Likeness

    @property
    def fields(self) -> tuple[str, ...]:
        return self.like.fields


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
