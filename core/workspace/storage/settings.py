"""despur.json: the format version, and all that is needed to make the rest again."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from despur.core.corpus.tokenizer import Tokenizer
from despur.core.files.options import Input, ReadOptions
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.recipes import Recipe
from despur.core.terms.parser import canonical
from despur.core.terms.spelling import Speller

from .disk import as_record, digest
from .inputs import Remembered
from .migration import FORMAT

MODEL_LABELLED_FILE = "model-labelled.parquet"
"""The name of the corpus where a log stands in for the training data."""
_OF_THE_TASK = (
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


@dataclass(frozen=True)
class AuditedInput:
    text: Remembered
    labels: Remembered | None
    test: bool

    @classmethod
    def of(cls, given: Input, workspace: Path) -> Self:
        return cls(
            Remembered.of(given.path, workspace),
            Remembered.of(given.labels, workspace) if given.labels else None,
            given.test,
        )

    @property
    def files(self) -> list[Remembered]:
        return [self.text, *filter(None, [self.labels])]

    def locate(self, workspace: Path) -> Input:
        return Input(self.text.locate(workspace), self.labels.locate(workspace) if self.labels else None, self.test)


@dataclass
class Settings:
    sources: list[AuditedInput]
    reading: ReadOptions
    tokenizer: Tokenizer
    split: str
    seed: int
    preset: str | None
    relevance: str | None
    account: dict[str, Any]
    """How the inputs were read: their forms, the chosen columns, and the rows left out."""
    models: dict[str, Recipe] = field(default_factory=dict)
    """By id, the default last."""
    use_model: bool = True
    demo: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        recipes = read_recipes(stored.get("models"))
        settings = replace(as_record(stored | {"models": {}}, cls), models=recipes)
        # Format 1 knew no conventions, and its inputs must be read again as they were then.
        return replace(settings, reading=replace(settings.reading, conventions=bool(settings.reading.conventions)))

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "models": {name: own.to_json() for name, own in self.models.items()}}

    @property
    def files(self) -> list[Remembered]:
        return [file for given in self.sources for file in given.files]

    @property
    def has_test_file(self) -> bool:
        return any(given.test for given in self.sources) or "test" in self.account.get("kept_splits", ())

    @property
    def is_model_labelled(self) -> bool:
        return self.sources[0].text.name == MODEL_LABELLED_FILE

    @property
    def corpus_key(self) -> str:
        contents = [([(file.name, file.content) for file in given.files], given.test) for given in self.sources]
        return digest(
            contents,
            _as_set(replace(self.reading, conventions=self.reading.conventions or None)),
            _as_set(self.tokenizer),
            self.split,
            self.seed,
            self.preset,
        )

    @property
    def default_model(self) -> str | None:
        return next(reversed(self.models), None) if self.use_model else None

    def make_default(self, name: str, recipe: Recipe) -> None:
        self.models.pop(name, None)
        self.models[name], self.use_model = recipe, True

    @property
    def further_options(self) -> ReadOptions:
        """For another file of the same corpus: its columns and labels, but not its dialect, which may differ."""
        own = self.reading
        return ReadOptions(
            tuple(self.account["text"]),
            self.account["label"],
            None,
            own.labels_keep,
            own.positive,
            label_map=own.label_map,
            class_names=tuple(self.account.get("class_names", ())),
            **{name: getattr(own, name) for name in _OF_THE_TASK},
            winner=own.winner or (own.label if self.account["label"] == "preference" else None),
        )

    def fitted(self, spec: ModelSpec) -> ModelSpec:
        """With the audit's preset. Where the file names its numbered labels, a model may know them by either."""
        numbers = ",".join(
            f"{name}={at}" for at, name in enumerate(self.account.get("class_names", ())) if not set(name) & {",", "="}
        )
        return (
            replace(spec, preset=self.preset, label_map=spec.label_map or numbers or None)
            .without_idle_options()
            .located()
        )

    def respelled(self, term: str) -> str:
        """A stored term as it is spelled today. Only the folding of letters beyond ASCII has changed."""
        return term if term.isascii() else canonical(self.speller, term)

    @property
    def speller(self) -> Speller:
        return Speller(self.tokenizer, tuple(self.account["text"]))


def read_recipes(stored: Any) -> dict[str, Recipe]:
    """By the ids of their models."""
    as_record(stored, dict[str, Recipe])
    return {name: Recipe.from_json(own) for name, own in stored.items()}


def _as_set(options: ReadOptions | Tokenizer) -> dict[str, Any]:
    """Without the defaults, so that a new option does not part a workspace from its trials."""
    return {name: value for name, value in asdict(options).items() if value != getattr(type(options), name)}
