"""What every model offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, blocks
from despur.core.corpus.rows import Rows
from despur.core.errors import Command, InputError, Option
from despur.core.terms.edits import Edit, apply_edits

from .heads import Head
from .tuning import Tuner

EPSILON = 0.01
NEVER = -32.0
"""The logit of a label that a model lacks. A threshold can still raise it."""
BUDGET_SECONDS = 100
"""Samples are sized in seconds. For a model whose calls are paid for, its whole budget counts as so many."""


@dataclass(frozen=True)
class Rule:
    method: str = "lrp"
    delta: float = 0.0
    epsilon: float = EPSILON


@dataclass(frozen=True)
class Explanation:
    logits: Array
    """Rows × labels."""
    targets: Array
    relevance: Array
    """One value a token."""
    read: Array
    """Whether the model read each token."""


@dataclass
class State:
    """A model as arrays and JSON, so that a workspace needs no pickle."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Model(ABC):
    head: Head
    edits: tuple[Edit, ...] = ()
    """What a remedy did to the training text that must be done to all input."""
    methods: tuple[str, ...] = ()
    """The relevance rules that it has beside occlusion, the default first."""
    parameters: int | None = None
    tokens_a_second: int = 2_000_000
    """A rough and fixed figure, from which the size of a sample follows."""
    relevance_effort: float = 1.0
    """Scales the samples that are explained. It is low where that takes far longer than training."""
    reach: int | None = None
    """How many tokens of a row it reads."""
    pretrained: bool = False
    """Whether it was audited as it came, without seeing the corpus."""
    can_be_retrained: bool = True
    can_be_patched: bool = False
    """Whether it has a `tuner`."""
    runs_without_despur: bool = False
    """Whether its users load or call it by other means than `despur.load`."""
    rounds_logits: bool = False
    """Whether it may compute in 16 bits, so that a near tie can fall either way."""
    budget: int | None = None
    """The most texts that a command may send it, where calls are scarce."""
    reads_new_text: bool = True
    """False for a column of predictions."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.head.classes

    @property
    def default_method(self) -> str:
        return self.methods[0] if self.methods else "occlusion"

    def logits(self, rows: Rows) -> Array:
        """With the head's thresholds applied. An answer that has a rival is scored against it."""
        if not len(rows):
            return np.empty((0, len(self.classes)), np.float32)
        own = self._logits(self.prepare(rows))
        return self.head.shifted(own) if rows.pairs is None else own - self._logits(self.prepare(rows.pairs.rivals))

    def logits_alone(self, rows: Rows) -> Array:
        """Return each row's logits with the thresholds applied, and an answer's without regard to its rival."""
        if not len(rows):
            return np.empty((0, len(self.classes)), np.float32)
        return self.head.shifted(self._logits(self.prepare(rows)))

    def predict(self, rows: Rows) -> Array:
        return self.head.decide(self.logits(rows))

    def probabilities(self, rows: Rows) -> Array:
        return self.head.probabilities(self.logits(rows))

    def explain(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Explanation:
        """Relevance for the targets, or else for the predicted labels, aligned with the tokens as they were given."""
        prepared = self.prepare(rows)
        if rows.pairs is None:
            if targets is None and any(self.head.shifts):
                targets = self.logits(rows).argmax(axis=1)
            found = self._explain(prepared, rule, targets)
            found = replace(found, logits=self.head.shifted(found.logits))
        else:
            # Both answers are explained toward being chosen, so that they can be read side by side.
            found = replace(
                self._explain(prepared, rule, np.ones(len(rows), np.int64) if targets is None else targets),
                logits=self.logits(rows),
            )
        if prepared.origins is None:
            return found
        kept, size = prepared.origins >= 0, len(rows.tokens.ids)
        relevance, read = np.zeros(size, np.float32), np.zeros(size, bool)
        relevance[prepared.origins[kept]], read[prepared.origins[kept]] = found.relevance[kept], found.read[kept]
        return Explanation(found.logits, found.targets, relevance, read)

    def remarks(self, rows: Rows) -> dict[str, Any]:
        """What an audit should say of its answers to those rows, beside their accuracy."""
        return {}

    def revision(self) -> str | None:
        """Return a mark that changes whenever a served model is found to answer otherwise than it did."""
        return None

    def require_live(self) -> None:
        """Raise if this command may not call the model, and so could only repeat what it once answered."""
        return

    def in_full_precision(self) -> AbstractContextManager[Any]:
        """For small differences between logits, which sixteen bits round to 0."""
        return nullcontext()

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return what patches the model on those prepared rows, which it numbers one after another."""
        raise NotImplementedError

    def blended(self, new: "Model", share: float) -> "Model | None":
        """Return a model whose weights lie that share of the way to a new one's, if the two are built alike."""
        return None

    def refit_operations(self, tokens: int) -> float:
        """Return about how many operations it takes to train it again on so many tokens, if that can be done."""
        # For a linear model: counting the words, and some hundred sparse passes at a small share of a core's speed.
        return tokens * (5e5 + 3e4 * self.head.outputs)

    def _widened(self, labels: Sequence[str], logit: float) -> "Model | None":
        """Return it with an output for each of those labels, if it has a layer to put them in. See `widened`."""
        return None

    def with_shifts(self, shifts: tuple[float, ...]) -> Self:
        """The same weights under other thresholds."""
        moved = copy(self)
        moved.head = replace(self.head, shifts=shifts)
        return moved

    def folded(self, rows: Rows) -> "Model":
        """Return the model as it is saved, with the thresholds in its weights, where its own library applies them.

        `rows` are typical of its input. A model that has no place for them keeps them in `head.shifts`.
        """
        return self

    def prepare(self, rows: Rows) -> Rows:
        return apply_edits(Rows(rows.tokens, lambda: rows.texts, pairs=rows.pairs), self.edits)

    def read_tokens(self, rows: Rows) -> Array:
        return np.ones(len(rows.tokens.ids), bool)

    def by_dimension(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Array:
        """Relevance as tokens × dimensions of the embedding."""
        raise InputError("Relevance by dimension needs a CNN. To train one, ", Command("train", Option("model", "cnn")))

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        """One summary vector a row, for each of the weightings that the model has."""
        raise InputError(
            "Summary vectors need a CNN or the svm. To train one, ", Command("train", Option("model", "cnn"))
        )

    @abstractmethod
    def _logits(self, rows: Rows) -> Array: ...

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        raise InputError(f"This model cannot explain by {rule.method}. Use ", Option("method", "occlusion"), ".")

    @abstractmethod
    def state(self) -> State: ...

    def save(self, folder: Path) -> State:
        """Writes any files of its own into a new folder, and returns the rest of its state."""
        return self.stored()

    def left_out(self) -> list[str]:
        """Return the files of the original's folder that `save` does not copy, since the change makes them stale."""
        return []

    def stored(self) -> State:
        """Its own state, with what any model has."""
        state = self.state()
        state.facts |= {"edits": [asdict(edit) for edit in self.edits], "parameters": self.parameters}
        state.facts |= {"relevance": self.default_method, "pretrained": self.pretrained}
        state.facts |= {"shifts": self.head.shifts} if self.head.shifts else {}
        return state


def in_blocks(rows: Rows, tokens: int) -> Iterator[tuple[slice, Rows]]:
    """Long work goes a block of rows at a time, so that its memory does not grow with the corpus."""
    parts = blocks(rows.tokens.offsets, tokens)
    for part in parts:
        yield part, rows if len(parts) == 1 else rows.take(np.arange(part.start, part.stop))


def two_sided(logits: Array) -> Array:
    """A single logit speaks for the second label, and negated for the first."""
    return np.concatenate([-logits, logits], axis=1) if logits.shape[1] == 1 else logits
