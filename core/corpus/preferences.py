"""Preferences: each answer is a row, and the chosen one stands just before its rejected rival."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from despur.core.arrays import Array, Offsets, RowNumbers, TokenIds
from despur.core.errors import InputError, Option

from .counts import Counts
from .labels import label_number
from .rows import Pairs, Rows
from .task import Loss, Record, SingleLabel
from .texts import Texts

SIDES = ("rejected", "chosen")
"""The labels of the answers."""
WINNERS = ("first", "second")
"""The label of a stored pair, which follows its prompt and its two answers."""


@dataclass(frozen=True, eq=False)
class Preferences(SingleLabel):
    """Pairs of answers to a prompt, each labelled as chosen or rejected."""

    loss: ClassVar[Loss] = "pairs"
    width: ClassVar[int] = 2
    pairs: Array
    """Each row's pair."""
    prompt_numbers: Array
    """Each row's place in `prompts`. Pairs without a prompt have one each."""
    prompts: Texts

    @classmethod
    def of_prompts(cls, prompts: Sequence[str], records: Sequence[Hashable] = ()) -> Self:
        """Build the task from each row's prompt. Rows without one go by their record, which may hold several pairs."""
        keys: list[Hashable] = []
        for row, prompt in enumerate(prompts):
            record = records[row] if records else row // 2
            keys.append(" ".join(prompt.split()) or record)
        prompts_by_key = dict(zip(keys, prompts, strict=True))
        numbers = {key: number for number, key in enumerate(prompts_by_key)}
        rows = np.arange(len(keys), dtype=np.int32)
        return cls(
            names=SIDES,
            classes=SIDES,
            codes=1 - rows % 2,
            pairs=rows // 2,
            prompt_numbers=np.array([numbers[key] for key in keys], np.int32),
            prompts=Texts.of(prompts_by_key.values()),
        )

    def take(self, rows: RowNumbers) -> Self:
        """Return the task of some of the answers."""
        return replace(self, codes=self.codes[rows], pairs=self.pairs[rows], prompt_numbers=self.prompt_numbers[rows])

    def followed_by(self, other: Self) -> Self:
        """Return these pairs and then the other's, whose pairs and prompts are numbered on from these."""
        return replace(
            super().followed_by(other),
            pairs=np.append(self.pairs, other.pairs + self.pairs.max(initial=-1) + 1),
            prompt_numbers=np.append(self.prompt_numbers, other.prompt_numbers + len(self.prompts)),
            prompts=Texts.of([*self.prompts.cells(), *other.prompts.cells()]),
        )

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        """Return the answers of stored pairs, each winner first, and their task."""
        answers: list[str] = []
        prompts = []
        for record in records:
            pair = record[1:3]
            second_wins = record[-1] == WINNERS[1]
            answers += reversed(pair) if second_wins else pair
            prompts += [record[0], record[0]]
        return Texts.of(answers, fields), self.of_prompts(prompts)

    def records(self, texts: Texts) -> list[Record]:
        """Return one record a pair: the prompt, the chosen answer, the rejected one, and that the first wins."""
        prompts = self.prompts.take(self.prompt_numbers[::2]).cells()
        answers = texts.cells()
        return [(*pair, WINNERS[0]) for pair in zip(prompts, answers[::2], answers[1::2], strict=True)]

    def spelling(self, typed: str) -> str:
        """Return the winner that a user typed, as a record stores it."""
        return WINNERS[label_number(WINNERS, typed)]

    def units(self, groups: Array | None) -> Array:
        """Return each row's prompt, since all answers to a prompt stay on one side of a split."""
        return self.prompt_numbers

    def partners(self, rows: RowNumbers) -> RowNumbers:
        """Return the other answer of each row's pair, or the row itself where that is absent."""
        # The rival of a chosen answer (1) is the next row, and that of a rejected one (0) the row before.
        neighbours = np.clip(rows + 2 * self.codes[rows] - 1, 0, len(self) - 1)
        return np.where(self.pairs[neighbours] == self.pairs[rows], neighbours, rows)

    def telling(self, rows: RowNumbers) -> RowNumbers:
        """Return the rows whose rival lacks the term. What both answers have says nothing of why one was chosen."""
        return rows[~np.isin(self.partners(rows), rows)]

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Count each term only where the rival lacks it. At priors of a half, the test is then the exact sign test."""
        positions = np.flatnonzero(terms >= 0)
        token_rows = np.searchsorted(offsets, positions, "right") - 1
        in_this_row = token_rows * size + terms[positions]
        in_the_rival = self.partners(token_rows) * size + terms[positions]
        unshared = terms.copy()
        unshared[positions[np.isin(in_this_row, in_the_rival)]] = -1
        return super().count_terms(unshared, size, offsets, rows, groups)

    def attached(self, rows: Rows) -> Rows:
        """Return the rows with each one's rival and prompt."""
        return replace(rows, pairs=Pairs(rows, self.partners(np.arange(len(self))), self.prompts, self.prompt_numbers))

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        """Refuse, since an answer has its label only against its rival."""
        raise InputError("One answer of a pair cannot be relabelled. Plant another ", Option("shape", "marker"), ".")
