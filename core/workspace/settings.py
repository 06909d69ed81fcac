"""despur.json: the format version, and all that is needed to make the rest again."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ..corpus.reading.options import Input, ReadOptions
from ..corpus.terms import Speller
from ..corpus.tokenizer import Tokenizer
from ..evaluate.recipes import Recipe
from .files import digest
from .inputs import Remembered

FORMAT = 1
DERIVATION = 3
"""Raise this when derived files come to be computed differently, and they are made again."""


@dataclass(frozen=True)
class Source:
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
    sources: list[Source]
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
        reading: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored["reading"].items()
        }
        parts: dict[str, Any] = {
            "sources": [
                Source(Remembered(**entry["text"]), entry["labels"] and Remembered(**entry["labels"]), entry["test"])
                for entry in stored["sources"]
            ],
            "reading": ReadOptions(**reading),
            "tokenizer": Tokenizer(**stored["tokenizer"]),
            "models": {name: Recipe.from_json(recipe) for name, recipe in stored["models"].items()},
        }
        return cls(**{name: value for name, value in (stored | parts).items() if name != "format"})

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @property
    def corpus_key(self) -> str:
        contents = [([(file.name, file.content) for file in source.files], source.test) for source in self.sources]
        return digest(contents, _as_set(self.reading), _as_set(self.tokenizer), self.split, self.seed, self.preset)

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
        )

    @property
    def speller(self) -> Speller:
        return Speller(self.tokenizer, tuple(self.account["text"]))


def _as_set(options: ReadOptions | Tokenizer) -> dict[str, Any]:
    """Without the defaults, so that a new option does not part a workspace from its trials."""
    return {name: value for name, value in asdict(options).items() if value != getattr(type(options), name)}
