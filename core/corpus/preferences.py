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
WINNERS = ("first", "second")
"""The label of a stored pair, which follows its prompt and its two answers."""


@dataclass(frozen=True, eq=False)
class Preferences(SingleLabel):
    loss: ClassVar[Loss] = "pairs"
    width: ClassVar[int] = 2
    pairs: Array
    """Each row's pair."""
    prompt_numbers: Array
    """Each row's place in `prompts`. Pairs without a prompt have one each."""
    prompts: Texts

    @classmethod
    def of_prompts(cls, prompts: Sequence[str], records: Sequence[Hashable] = ()) -> Self:
        """From each row's prompt. Rows without one go by their record, which may hold several pairs."""
        keys = [" ".join(prompt.split()) or (records[at] if records else at // 2) for at, prompt in enumerate(prompts)]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        texts = dict(zip(keys, prompts, strict=True))
        rows, places = np.arange(len(keys), dtype=np.int32), np.array([numbers[key] for key in keys], np.int32)
        return cls(SIDES, SIDES, 1 - rows % 2, rows // 2, places, Texts.of(texts.values()))

    def take(self, rows: RowNumbers) -> Self:
        return replace(self, codes=self.codes[rows], pairs=self.pairs[rows], prompt_numbers=self.prompt_numbers[rows])

    def followed_by(self, other: Self) -> Self:
        return replace(
            super().followed_by(other),
            pairs=np.append(self.pairs, other.pairs + self.pairs.max(initial=-1) + 1),
            prompt_numbers=np.append(self.prompt_numbers, other.prompt_numbers + len(self.prompts)),
            prompts=Texts.of([*self.prompts.cells(), *other.prompts.cells()]),
        )

    def of_records(self, records: Sequence[Record], fields: Sequence[str]) -> tuple[Texts, Self]:
        answers = (record[2:0:-1] if record[-1] == WINNERS[1] else record[1:3] for record in records)
        prompts = [record[0] for record in records for _ in SIDES]
        return Texts.of((answer for pair in answers for answer in pair), fields), self.of_prompts(prompts)

    def records(self, texts: Texts) -> list[Record]:
        prompts, answers = self.prompts.take(self.prompt_numbers[::2]).cells(), texts.cells()
        return [(*pair, WINNERS[0]) for pair in zip(prompts, answers[::2], answers[1::2], strict=True)]

    def spelling(self, typed: str) -> str:
        return WINNERS[label_number(WINNERS, typed)]

    def units(self, groups: Array | None) -> Array:
        return self.prompt_numbers

    def partners(self, rows: RowNumbers) -> RowNumbers:
        others = np.clip(rows + 2 * self.codes[rows] - 1, 0, len(self) - 1)
        return np.where(self.pairs[others] == self.pairs[rows], others, rows)

    def telling(self, rows: RowNumbers) -> RowNumbers:
        """What both answers have says nothing of why one was chosen."""
        return rows[~np.isin(self.partners(rows), rows)]

    def count_terms(
        self, terms: TokenIds, size: int, offsets: Offsets, rows: RowNumbers, groups: Array | None = None
    ) -> Counts:
        """Only where the other answer lacks the term. At priors of a half, the test is then the exact sign test."""
        places = np.flatnonzero(terms >= 0)
        owners = np.searchsorted(offsets, places, "right") - 1
        is_shared = np.isin(owners * size + terms[places], self.partners(owners) * size + terms[places])
        alone = terms.copy()
        alone[places[is_shared]] = -1
        return super().count_terms(alone, size, offsets, rows, groups)

    def attached(self, rows: Rows) -> Rows:
        return replace(rows, pairs=Pairs(rows, self.partners(np.arange(len(self))), self.prompts, self.prompt_numbers))

    def relabelled(self, rows: RowNumbers, label: int) -> Self:
        raise InputError("One answer of a pair cannot be relabelled. Plant another ", Option("shape", "marker"), ".")
