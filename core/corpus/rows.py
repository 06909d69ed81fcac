"""What a model is given: rows that offer both their ids and their text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import Array, RowNumbers

from .labels import Categories
from .texts import Texts
from .tokenizer import Tokenizer
from .tokens import Tokens, tokenize


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each of some answers: the other answer of its pair, and their prompt."""

    answers: "Rows"
    """All answers, among which the rivals are."""
    rival_numbers: RowNumbers
    """Each row's rival, by its place in `answers`."""
    prompts: Texts
    prompt_numbers: Array
    """Each row's place in `prompts`."""

    def take(self, rows: RowNumbers) -> Self:
        """Return the rivals and prompts of some of the rows."""
        return replace(self, rival_numbers=self.rival_numbers[rows], prompt_numbers=self.prompt_numbers[rows])

    @property
    def rivals(self) -> "Rows":
        """The other answer of each row's pair."""
        return replace(self.answers.take(self.rival_numbers), pairs=self)

    @property
    def prompt_texts(self) -> list[str]:
        """Each row's prompt."""
        return self.prompts.take(self.prompt_numbers).cells()


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows as tokens, with their text made on demand."""

    tokens: Tokens
    make_texts: Callable[[], Texts]
    """Called only for a model that reads text, so that selecting and editing rows cost the CNN no strings."""
    origins: Array | None = None
    """After edits, each token's position before them, or -1."""
    column: Callable[[str], Categories | None] = lambda name: None
    """A further column by its name, where the rows have it."""
    pairs: Pairs | None = None
    """Each row's rival and prompt, where the rows are answers in preference data."""

    @classmethod
    def of(cls, texts: Texts, tokenizer: Tokenizer) -> Self:
        """Tokenise some texts."""
        return cls(tokenize(texts, tokenizer), lambda: texts)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def texts(self) -> Texts:
        """The text of the rows."""
        return self.make_texts()

    def followed_by(self, texts: Texts) -> Self:
        """Return these rows and then new ones, which have no value in any further column."""

        def column(name: str) -> Categories | None:
            whole = self.column(name)
            return whole and replace(whole, codes=np.append(whole.codes, np.full(len(texts), -1)))

        def make_texts() -> Texts:
            return Texts.of([*self.texts.cells(), *texts.cells()], texts.fields)

        tokens = self.tokens.followed_by(tokenize(texts, self.tokens.vocabulary.tokenizer))
        return type(self)(tokens, make_texts, column=column)

    def take(self, rows: Array) -> Self:
        """Return some of the rows, by their numbers. They have no `origins`."""

        def column(name: str) -> Categories | None:
            whole = self.column(name)
            return whole and replace(whole, codes=whole.codes[rows])

        pairs = self.pairs and self.pairs.take(rows)
        return type(self)(self.tokens.take(rows), lambda: self.texts.take(rows), column=column, pairs=pairs)
