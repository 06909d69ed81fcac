"""The interface of every model: logits, relevance, patching and storage."""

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
"""The default stabiliser of LRP's epsilon rule, which keeps its denominators away from 0."""
MISSING_LABEL_LOGIT = -32.0
"""The logit of a label that a model lacks. A threshold can still raise it."""
BUDGET_SECONDS = 100
"""Samples are sized in seconds. For a model whose calls are paid for, its whole budget counts as so many."""


@dataclass(frozen=True)
class Rule:
    """A method of relevance, with the settings of LRP."""

    method: str = "lrp"
    delta: float = 0.0
    """How much of a layer's bias LRP shares out among the layer's inputs."""
    epsilon: float = EPSILON


@dataclass(frozen=True)
class Explanation:
    """A model's logits for some rows, and how much each token counts toward one label of its row."""

    logits: Array
    """Rows × labels."""
    targets: Array
    """For each row, the label that is explained."""
    relevance: Array
    """One value for each token."""
    read: Array
    """Whether the model read each token."""


@dataclass
class State:
    """A model as arrays and JSON, so that a workspace needs no pickle."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Model(ABC):
    """A text classifier or a reward model. A subclass implements `_logits` and `state`, and may `_explain`."""

    head: Head
    edits: tuple[Edit, ...] = ()
    """The edits that a remedy made to the training text, and that must be made to all input."""
    methods: tuple[str, ...] = ()
    """The relevance rules that it has beside occlusion, the default first."""
    parameters: int | None = None
    """How many weights it has, if that is known."""
    tokens_a_second: int = 2_000_000
    """Its speed, as a rough and fixed figure, from which the size of a sample follows."""
    relevance_effort: float = 1.0
    """Scales the samples that are explained. It is low where that takes far longer than training."""
    reach: int | None = None
    """How many tokens of a row it reads, or None for all."""
    pretrained: bool = False
    """Whether it was audited as it came, without seeing the corpus."""
    can_be_retrained: bool = True
    can_be_patched: bool = False
    """Whether it has a `tuner`."""
    has_inner_states: bool = False
    """Whether it has `logits_and_states`."""
    runs_without_despur: bool = False
    """Whether its users load or call it by other means than `despur.load`."""
    rounds_logits: bool = False
    """Whether it may compute in 16 bits, so that a near tie can fall either way."""
    budget: int | None = None
    """The most texts that a command may send it, where calls are scarce."""
    reads_new_text: bool = True
    """Whether it can be asked about any text. A column of predictions cannot."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of its labels, in the order of its logits."""
        return self.head.classes

    @property
    def default_method(self) -> str:
        """The method of relevance that is used unless the user names another."""
        return self.methods[0] if self.methods else "occlusion"

    def logits(self, rows: Rows) -> Array:
        """Return the logits as rows × labels, with the head's thresholds applied.

        An answer that has a rival is scored against it.
        """
        if not len(rows):
            return np.empty((0, len(self.classes)), np.float32)
        logits = self._logits(self.prepare(rows))
        if rows.pairs is None:
            return self.head.shifted(logits)
        rival_logits = self._logits(self.prepare(rows.pairs.rivals))
        return logits - rival_logits

    def logits_alone(self, rows: Rows) -> Array:
        """Return each row's logits with the thresholds applied, and an answer's without regard to its rival."""
        if not len(rows):
            return np.empty((0, len(self.classes)), np.float32)
        return self.head.shifted(self._logits(self.prepare(rows)))

    def logits_and_states(self, rows: Rows) -> tuple[Array, Array]:
        """Return the logits of one row or more, and for each a vector of what the model's inner layers make of it."""
        raise NotImplementedError

    def predict(self, rows: Rows) -> Array:
        """Return each row's prediction, encoded as `Head.decide` gives it."""
        return self.head.decide(self.logits(rows))

    def probabilities(self, rows: Rows) -> Array:
        """Return the probabilities as rows × labels."""
        return self.head.probabilities(self.logits(rows))

    def explain(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Explanation:
        """Return each token's relevance for its row's target label, by default the predicted one.

        The result is aligned with the tokens as they were given, before the model's `edits`.
        """
        prepared = self.prepare(rows)
        if rows.pairs is None:
            if targets is None and any(self.head.shifts):
                targets = self.logits(rows).argmax(axis=1)
            explanation = self._explain(prepared, rule, targets)
            logits = self.head.shifted(explanation.logits)
        else:
            if targets is None:
                # Both answers are explained toward being chosen, so that they can be read side by side.
                targets = np.ones(len(rows), np.int64)
            explanation = self._explain(prepared, rule, targets)
            logits = self.logits(rows)
        explanation = replace(explanation, logits=logits)
        if prepared.origins is None:
            return explanation
        return _aligned_with_original(explanation, prepared.origins, len(rows.tokens.ids))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        """Return what an audit should say of the model's answers to those rows, beside their accuracy."""
        return {}

    def revision(self) -> str | None:
        """Return a mark that changes whenever a served model is found to answer otherwise than it did."""
        return None

    def require_live(self) -> None:
        """Raise if this command may not call the model, and so could only repeat what it once answered."""
        return

    def in_full_precision(self) -> AbstractContextManager[Any]:
        """Return a context in which the model computes in 32 bits.

        Use it to measure small differences between logits, which 16 bits round to 0.
        """
        return nullcontext()

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return a tuner that patches the model on those prepared rows, numbered one after another."""
        raise NotImplementedError

    def blended(self, new: "Model", share: float) -> "Model | None":
        """Return a model whose weights lie that share of the way to a new one's, if the two are built alike."""
        return None

    def refit_operations(self, tokens: int) -> float:
        """Return about how many operations it takes to train it again on so many tokens, if that can be done."""
        # For a linear model: counting the words, and some hundred sparse passes at a small share of a core's speed.
        return tokens * (5e5 + 3e4 * self.head.outputs)

    def _widened(self, labels: Sequence[str], logit: float) -> "Model | None":
        """Return the model with an output for each new label, or None if it has no layer to put them in.

        See `relabelled.widened`.
        """
        return None

    def with_shifts(self, shifts: tuple[float, ...]) -> Self:
        """Return a model with the same weights and other thresholds."""
        model = copy(self)
        model.head = replace(self.head, shifts=shifts)
        return model

    def folded(self, rows: Rows) -> "Model":
        """Return the model as it is saved, with the thresholds in its weights, where its own library applies them.

        `rows` are typical of its input. A model that has no place for them keeps them in `head.shifts`.
        """
        return self

    def prepare(self, rows: Rows) -> Rows:
        """Return the rows as the model reads them, with its `edits` applied."""
        return apply_edits(Rows(rows.tokens, lambda: rows.texts, pairs=rows.pairs), self.edits)

    def read_tokens(self, rows: Rows) -> Array:
        """Return a mask of the tokens that the model reads, and does not drop or cut off.

        Only those are worth occluding or deleting, and a heat map greys out the others.
        """
        return np.ones(len(rows.tokens.ids), bool)

    def by_dimension(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Array:
        """Return relevance as tokens × dimensions of the embedding. Only a CNN has it."""
        raise InputError("Relevance by dimension needs a CNN. To train one, ", Command("train", Option("model", "cnn")))

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        """Return a matrix of summary vectors, one a row, for each of the weightings that the model has."""
        raise InputError(
            "Summary vectors need a CNN or the svm. To train one, ", Command("train", Option("model", "cnn"))
        )

    @abstractmethod
    def _logits(self, rows: Rows) -> Array:
        """Return the logits of prepared rows as rows × labels, before any threshold."""

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        """Explain prepared rows. The explanation's logits are before any threshold."""
        raise InputError(f"This model cannot explain by {rule.method}. Use ", Option("method", "occlusion"), ".")

    @abstractmethod
    def state(self) -> State:
        """Return the arrays and facts from which the model's family restores it."""

    def save(self, folder: Path) -> State:
        """Write any files of the model's own into a new folder, and return the rest of its state."""
        return self.stored()

    def left_out(self) -> list[str]:
        """Return the files of the original's folder that `save` does not copy, since the change makes them stale."""
        return []

    def stored(self) -> State:
        """Return `state()` with the facts that every model has, such as its edits and thresholds."""
        state = self.state()
        state.facts |= {
            "edits": [asdict(edit) for edit in self.edits],
            "parameters": self.parameters,
            "relevance": self.default_method,
            "pretrained": self.pretrained,
        }
        if self.head.shifts:
            state.facts["shifts"] = self.head.shifts
        return state


def _aligned_with_original(explanation: Explanation, origins: Array, token_count: int) -> Explanation:
    """Map an explanation of edited rows back to the original tokens. One that was edited away counts as unread.

    `origins` has each edited token's position among the original ones, or -1.
    """
    has_origin = origins >= 0
    positions = origins[has_origin]
    relevance = np.zeros(token_count, np.float32)
    relevance[positions] = explanation.relevance[has_origin]
    read = np.zeros(token_count, bool)
    read[positions] = explanation.read[has_origin]
    return Explanation(explanation.logits, explanation.targets, relevance, read)


def in_blocks(rows: Rows, tokens: int) -> Iterator[tuple[slice, Rows]]:
    """Yield the rows in blocks of about so many tokens, each with its slice, so that long work has bounded memory."""
    parts = blocks(rows.tokens.offsets, tokens)
    for part in parts:
        block = rows if len(parts) == 1 else rows.take(np.arange(part.start, part.stop))
        yield part, block


def two_sided(logits: Array) -> Array:
    """Turn a single column of logits into two: negated for the first label, and as it is for the second.

    An array with more columns is returned unchanged.
    """
    return np.concatenate([-logits, logits], axis=1) if logits.shape[1] == 1 else logits
