"""The models by name, with what each can do. A module is imported when it is first needed."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from despur.core.display import listed
from despur.core.errors import InputError, Option


@dataclass(frozen=True)
class ModelEntry:
    """A kind of model: where its code is, and what it can do."""

    module: str
    """Relative to this package, or absolute."""
    location: str = ""
    """What must follow its name and a colon, if anything."""
    options: tuple[str, ...] = ()
    """The fields of ModelSpec that it takes."""
    may_be_folder: bool = False
    is_user_code: bool = False
    """Whether running it imports or calls the user's own code, which may change unseen."""
    is_served: bool = False
    """Whether it answers from elsewhere, and so can be neither trained nor shipped."""
    is_quick: bool = True
    """Whether it loads and answers in an instant."""
    is_costly: bool = False
    """Whether a trial of it is long. Its module then has `estimate_seconds`."""
    is_bag_of_words: bool = False
    uses_a_gpu: bool = False
    """Whether each of a trial's models is trained on a GPU of its own, where there is one."""
    trains_as_a_stack: bool = False
    """Whether a trial's models can share one step on a GPU. Its module then has `cpu_seconds` and `train_together`."""
    uses_every_core: bool = False
    """Whether one model keeps all cores busy, so that a trial trains one at a time."""


_TRAINING = ("epochs", "batch_size", "learning_rate")
_CNN = ModelEntry(".cnn.family", options=(*_TRAINING, "width", "vectors", "freeze"), trains_as_a_stack=True)

_SERVED = partial(ModelEntry, is_served=True, is_quick=False)
COLUMN = "predicted"
MODELS = {
    **dict.fromkeys(("cnn", "cnn1", "cnn2", "cnn3"), _CNN),
    "svm": ModelEntry(".linear", is_bag_of_words=True),
    "hf": ModelEntry(
        ".transformer.family",
        "NAME_OR_FOLDER",
        (*_TRAINING, "label_map"),
        may_be_folder=True,
        is_quick=False,
        is_costly=True,
        uses_a_gpu=True,
        uses_every_core=True,
    ),
    "probe": ModelEntry(
        ".transformer.probe",
        "NAME_OR_FOLDER",
        may_be_folder=True,
        is_quick=False,
        uses_a_gpu=True,
        uses_every_core=True,
    ),
    "py": ModelEntry(
        ".python",
        "module:name",
        ("label_map",),
        is_user_code=True,
        is_quick=False,
        is_bag_of_words=True,
        uses_every_core=True,
    ),
    **dict.fromkeys(("http", "https"), _SERVED(".served.endpoint", "//HOST/PATH", ("label_map",))),
    "openai": _SERVED(".served.llm", "NAME", ("label_map", "instructions")),
    COLUMN: _SERVED(".served.column", "COL", ("label_map",)),
}


def model_names() -> list[str]:
    """Return how each kind of model is named, as in `hf:NAME_OR_FOLDER`."""
    return [f"{name}:{entry.location}" if entry.location else name for name, entry in MODELS.items()]


def must_be_named(name: str) -> bool:
    """Return whether a model runs only where a command names it. Its name may then be only that permission."""
    entry = MODELS.get(name.partition(":")[0]) if ":" in name else None
    return entry is not None and (entry.is_user_code or entry.is_served)


def refuse_a_file(name: str) -> None:
    """Raise if a name that means no model is that of a file, such as a pickle."""
    if Path(name).is_file():
        raise InputError(
            f"{name} is a file, and despur runs none by itself. Load it in a module of your own, such as a team.py "
            f"with the line model = joblib.load({name!r}), and give ",
            Option("model", "py:team:model"),
            ".",
        )


def model_entry(name: str) -> ModelEntry:
    """Return the kind of a named model, or raise if there is none."""
    family, colon, _ = name.partition(":")
    if family not in MODELS or bool(colon) != bool(MODELS[family].location):
        refuse_a_file(name)
        raise InputError(f"There is no model '{name}'. Choose from: {listed(model_names())}.")
    return MODELS[family]


def plain_models() -> list[str]:
    """Return the models whose name is all that they need."""
    return [name for name, entry in MODELS.items() if not entry.location]
