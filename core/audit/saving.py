"""A model as a folder that stands alone, with the edits that it makes before it predicts."""

import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..corpus.rows import Rows
from ..corpus.tokenizer import Tokenizer
from ..errors import Command, InputError, Option, Unusable, warn
from ..execution.resources import Allowed
from ..models.families import StoredModel
from ..models.model import Model, State
from ..models.predictor import PythonModel
from ..models.registry import model_entry
from ..models.spec import ModelSpec
from ..workspace.files import atomic_write, read_arrays, write_arrays
from .filtering import rows_of
from .opening import OpenAudit

MODEL_FILE, PICKLE_FILE = "despur-model.bundle", "despur-model.pickle"


@dataclass(frozen=True)
class Saved:
    model: Model
    tokenizer: Tokenizer
    fields: tuple[str, ...]

    def rows(self, texts: Any) -> Rows:
        """Of strings, or for pairs of tuples or a data frame."""
        if hasattr(texts, "columns"):
            texts = texts[list(self.fields)] if set(self.fields) <= set(texts.columns) else texts
        return rows_of(texts, self.tokenizer, fields=self.fields)


def save(audit: OpenAudit, folder: Path, model: str | None = None) -> str:
    """By default the recommended repair. Returns the model's id."""
    models, settings, name = audit.models, audit.workspace.settings, audit.models.resolve(model or _recommended(audit))
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new name.")
    recipe, loaded = models.recipes()[name], models.get(name)
    if recipe.spec.entry.is_user_code and loaded.pretrained:
        raise InputError(
            f"{recipe.spec.name} is your own model, as you gave it. To have despur train it, ", Command("trial")
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(folder) as temporary:
        temporary.mkdir()
        state = loaded.save(temporary)
        about = {
            "spec": asdict(recipe.spec),
            "tokenizer": asdict(settings.tokenizer),
            "fields": settings.account["text"],
        }
        write_arrays(temporary / MODEL_FILE, state.arrays, {"format": 1, "model": state.facts, **about})
        if isinstance(loaded, PythonModel):
            (temporary / PICKLE_FILE).write_bytes(pickle.dumps(loaded.predictor))
    if not (recipe.treatment and recipe.treatment.remedy):
        warn(f"No remedy was applied to {name}. To repair it first, ", Command("trial"))
    if loaded.edits and recipe.spec.entry.is_costly:
        warn(
            f"This model was trained with {loaded.edits[0].action}. despur.load applies that; "
            "with any other loader, apply despur.TermFilter to text before it predicts."
        )
    return name


def load(folder: Path, device: str = "auto", allow_pickle: bool = False) -> Saved:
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
        if not allow_pickle:
            raise InputError(
                "A scikit-learn model is a pickle, which can run any code. If you trust it, add ",
                Option("allow_pickle"),
                ".",
            )
        resources = resources.supplying(spec.name, pickle.loads((folder / PICKLE_FILE).read_bytes()))
        spec, state.facts["pretrained"] = replace(spec, label_map=None), True
    return Saved(StoredModel(spec, state, resources).model, Tokenizer(**facts["tokenizer"]), tuple(facts["fields"]))


def _recommended(audit: OpenAudit) -> str | None:
    """Not that of a quick model that only stood in for a costly one."""
    trial, default = audit.workspace.trials.last(), audit.models.default
    is_stand_in = (
        trial and default and audit.models.spec(default).entry.is_costly and not model_entry(trial.model).is_costly
    )
    return trial.recommended if trial and not is_stand_in else None
