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
    rival_numbers: RowNumbers
    prompts: Texts
    prompt_numbers: Array

    def take(self, rows: RowNumbers) -> Self:
        return replace(self, rival_numbers=self.rival_numbers[rows], prompt_numbers=self.prompt_numbers[rows])

    @property
    def rivals(self) -> "Rows":
        return replace(self.answers.take(self.rival_numbers), pairs=self)

    @property
    def prompt_texts(self) -> list[str]:
        return self.prompts.take(self.prompt_numbers).cells()


@dataclass(frozen=True, eq=False)
class Rows:
    tokens: Tokens
    make_texts: Callable[[], Texts]
    """Called only for a model that reads text, so that selecting and editing rows cost the CNN no strings."""
    origins: Array | None = None
    """After edits, each token's position before them, or -1."""
    column: Callable[[str], Categories | None] = lambda name: None
    """A further column by its name, where the rows have it."""
    pairs: Pairs | None = None

    @classmethod
    def of(cls, texts: Texts, tokenizer: Tokenizer) -> Self:
        return cls(tokenize(texts, tokenizer), lambda: texts)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def texts(self) -> Texts:
        return self.make_texts()

    def followed_by(self, texts: Texts) -> Self:
        """The new rows have no further columns."""

        def column(name: str) -> Categories | None:
            whole = self.column(name)
            return whole and replace(whole, codes=np.append(whole.codes, np.full(len(texts), -1)))

        tokens = self.tokens.followed_by(tokenize(texts, self.tokens.vocabulary.tokenizer))
        return type(self)(tokens, lambda: Texts.of([*self.texts.cells(), *texts.cells()], texts.fields), None, column)

    def take(self, rows: Array) -> Self:
        def column(name: str) -> Categories | None:
            whole = self.column(name)
            return whole and replace(whole, codes=whole.codes[rows])

        return type(self)(
            self.tokens.take(rows), lambda: self.texts.take(rows), None, column, self.pairs and self.pairs.take(rows)
        )
