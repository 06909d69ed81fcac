"""despur.json: the format version, and all that is needed to make the rest again."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from despur.core.corpus.account import Account
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.options import Input, ReadOptions
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.recipes import Recipe
from despur.core.terms.parser import canonical
from despur.core.terms.spelling import Speller

from .disk import as_record, digest
from .inputs import RememberedFile
from .migration import FORMAT, upgraded_account

MODEL_LABELLED_FILE = "model-labelled.parquet"
"""The name of the corpus where a log stands in for the training data."""
_TASK_OPTIONS = (
    "prompt",
    "chosen",
    "rejected",
    "label_columns",
    "threshold",
    "band",
    "several",
    "raters",
    "label_list",
    "predicted",
)
"""The reading options that say how labels follow from columns. A further file is read with the same."""


@dataclass(frozen=True)
class AuditedInput:
    """One input of the audit: a file of rows, and perhaps another with their labels."""

    text: RememberedFile
    labels: RememberedFile | None
    test: bool
    """Whether it was given as the test set."""

    @classmethod
    def of(cls, source: Input, workspace: Path) -> Self:
        """Remember the files of an input as they are now."""
        text = RememberedFile.of(source.path, workspace)
        labels = RememberedFile.of(source.labels, workspace) if source.labels else None
        return cls(text, labels, source.test)

    @property
    def files(self) -> list[RememberedFile]:
        """The file of rows, and then that of labels if there is one."""
        return [self.text, self.labels] if self.labels else [self.text]

    def locate(self, workspace: Path) -> Input:
        """Return the input with the paths at which to look for its files now."""
        text = self.text.locate(workspace)
        labels = self.labels.locate(workspace) if self.labels else None
        return Input(text, labels, self.test)


@dataclass
class Settings:
    """What was audited and how, and the recipes of the models that `audit` and `train` made."""

    sources: list[AuditedInput]
    reading: ReadOptions
    tokenizer: Tokenizer
    split: str
    seed: int
    preset: str | None
    relevance: str | None
    """The method of relevance that the user chose. Without one, each model has its own."""
    account: Account
    models: dict[str, Recipe] = field(default_factory=dict)
    """The recipes by their models' ids. The default model comes last."""
    use_model: bool = True
    demo: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the settings in a parsed despur.json, or raise `Unusable`."""
        recipes = read_recipes(stored.get("models"))
        settings = as_record(stored | {"models": {}, "account": upgraded_account(stored.get("account"))}, cls)
        # Format 1 knew no conventions, and its inputs must be read again as they were then.
        reading = replace(settings.reading, conventions=bool(settings.reading.conventions))
        return replace(settings, reading=reading, models=recipes)

    def to_json(self) -> dict[str, Any]:
        """Return the content of despur.json."""
        models = {model_id: recipe.to_json() for model_id, recipe in self.models.items()}
        return {"format": FORMAT, **asdict(self), "models": models}

    @property
    def files(self) -> list[RememberedFile]:
        """The files of all inputs."""
        return [file for source in self.sources for file in source.files]

    @property
    def has_test_file(self) -> bool:
        """Whether the test rows came as such, in a file or a split of their own, and were not drawn by despur."""
        return any(source.test for source in self.sources) or "test" in self.account.kept_splits

    @property
    def is_model_labelled(self) -> bool:
        """Whether the corpus is a log with the model's own answers as its labels."""
        return self.sources[0].text.name == MODEL_LABELLED_FILE

    @property
    def corpus_key(self) -> str:
        """A digest of all that decides the corpus. Derived files and rounds are filed under it."""
        contents = []
        for source in self.sources:
            files = [(file.name, file.content) for file in source.files]
            contents.append((files, source.test))
        reading = replace(self.reading, conventions=self.reading.conventions or None)
        return digest(
            contents, _without_defaults(reading), _without_defaults(self.tokenizer), self.split, self.seed, self.preset
        )

    @property
    def default_model(self) -> str | None:
        """The id of the model that commands use unless they are given another. None in an audit without a model."""
        return next(reversed(self.models), None) if self.use_model else None

    def make_default(self, model_id: str, recipe: Recipe) -> None:
        """Add a model, or move it to the end, so that it is the default."""
        self.models.pop(model_id, None)
        self.models[model_id] = recipe
        self.use_model = True

    @property
    def further_options(self) -> ReadOptions:
        """The options to read a further file with: the corpus's columns and labels, but not its dialect."""
        reading = self.reading
        is_preference = self.account.label == "preference"
        return ReadOptions(
            tuple(self.account.text),
            self.account.label,
            None,
            reading.labels_keep,
            reading.positive,
            label_map=reading.label_map,
            class_names=tuple(self.account.class_names),
            **{name: getattr(reading, name) for name in _TASK_OPTIONS},
            winner=reading.winner or (reading.label if is_preference else None),
        )

    def completed_spec(self, spec: ModelSpec) -> ModelSpec:
        """Return a model's spec, completed for this audit: with its preset, a map of labels and a located path.

        Where the file names its numbered labels, the map lets a model know them by either.
        """
        class_names = self.account.class_names
        # A name with one of the map's own separators cannot be written in it.
        pairs = [f"{name}={number}" for number, name in enumerate(class_names) if not set(name) & {",", "="}]
        label_map = spec.label_map or ",".join(pairs) or None
        return replace(spec, preset=self.preset, label_map=label_map).without_idle_options().located()

    def respelled(self, term: str) -> str:
        """Return a stored term in its current spelling. Releases differ only in how they fold letters beyond ASCII."""
        return term if term.isascii() else canonical(self.speller, term)

    @property
    def speller(self) -> Speller:
        """The speller of terms for this audit's tokenizer and text columns."""
        return Speller(self.tokenizer, tuple(self.account.text))


def read_recipes(stored: Any) -> dict[str, Recipe]:
    """Return stored recipes by their models' ids, or raise `Unusable` if they have another shape."""
    # This only checks the shape. The options of a treatment need `from_json`.
    as_record(stored, dict[str, Recipe])
    return {model_id: Recipe.from_json(recipe) for model_id, recipe in stored.items()}


def _without_defaults(options: ReadOptions | Tokenizer) -> dict[str, Any]:
    """Return the options that differ from their defaults, so that a new option does not change the corpus's key."""
    return {name: value for name, value in asdict(options).items() if value != getattr(type(options), name)}
