"""An LLM behind OpenAI's protocol, which labels a text or judges a pair by the user's instructions."""

import os
from functools import partial
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.errors import InputError, Option
from despur.core.files.chat import plain_prompt
from despur.core.models.heads import stored_head
from despur.core.models.model import State
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress

from .answers import Question
from .calls import Calls
from .chat_client import SIDES, ChatClient
from .model import ServedModel, as_logits, calls_to, served_facts


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> ServedModel:
    if not (spec.instructions or "").strip():
        raise InputError(
            f"{spec.name} must be told its task. Give a file that says it, with ", Option("instructions"), "."
        )
    if data.task.loss == "each":
        raise InputError("An LLM is asked for one label a row. Choose one of the labels with ", Option("positive"), ".")
    model = restore(spec, State(facts=served_facts(spec, data)), resources)
    model.greet(data)
    return model


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> ServedModel:
    facts, is_judge = state.facts, state.facts["loss"] == "pairs"
    mapped = dict(pair.partition("=")[::2] for pair in (spec.label_map or "").split(","))
    connect = partial(ChatClient, spec, SIDES if is_judge else [mapped.get(name, name) for name in facts["classes"]])
    calls = calls_to(spec, facts, resources, connect, (spec.instructions, os.environ.get("OPENAI_BASE_URL")), 1)
    return (Judge if is_judge else Llm)(facts, calls)


class Llm(ServedModel):
    # Hosted models do not repeat their log-probabilities closely, even at a temperature of 0.
    tolerance = 2.0


class Judge(Llm):
    """Each pair is put in both orders, so that a liking for the first place cancels out."""

    relevance_effort = 0.0

    def __init__(self, facts: dict[str, Any], calls: Calls) -> None:
        super().__init__(facts, calls)
        self.head, self.tokens_a_second = stored_head(facts, "log"), max(self.tokens_a_second * 2 // 3, 1)

    def logits(self, rows: Rows) -> Array:
        wins = self._first_wins(rows) if len(rows) else np.empty((2, 0))
        chosen = ((wins[0] + 1 - wins[1]) / 2).clip(1e-6, 1 - 1e-6)
        return as_logits(np.column_stack([1 - chosen, chosen]))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        asked = rows.take(np.flatnonzero([question in self._calls.answers for question in self._questions(rows)]))
        wins = self._first_wins(asked)
        wins = wins[:, ~np.isnan(wins).any(axis=0)] > 0.5
        bias = (
            {"first_wins": float(wins.mean()), "order_decides": float((wins[0] == wins[1]).mean())}
            if wins.size
            else None
        )
        return super().remarks(rows) | {"position_bias": bias}

    def _questions(self, rows: Rows) -> list[Question]:
        if rows.pairs is None:
            raise InputError("A judge compares two answers. Give it a file of pairs, or the number of a row.")
        return list(
            zip(
                map(plain_prompt, rows.pairs.prompt_texts),
                rows.texts.cells(),
                rows.pairs.rivals.texts.cells(),
                strict=True,
            )
        )

    def _first_wins(self, rows: Rows) -> Array:
        """With each answer first, and then with its rival first."""
        questions = self._questions(rows)
        both = [*questions, *((prompt, other, one) for prompt, one, other in questions)]
        return self._asked_values(both).reshape(2, len(questions), 2)[..., 0]

    def _as_logits(self, values: Array) -> Array:
        """Of one order of a pair."""
        return as_logits(values.clip(1e-6, 1))
