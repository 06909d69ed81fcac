"""An LLM behind OpenAI's protocol, which labels a text or judges a pair by the user's instructions."""

import os
from collections.abc import Sequence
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
from .calls import MeteredClient
from .chat_client import SIDES, ChatClient
from .model import ServedModel, caller_for, log_or_silence, served_facts

# Keeps the logits of a judge finite where it is certain.
_MIN_PROBABILITY = 1e-6


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> ServedModel:
    """Check that an LLM can do the task, ask it about a few rows, and return it as a model."""
    if not (spec.instructions or "").strip():
        raise InputError(
            f"{spec.name} must be told its task. Give a file that says it, with ", Option("instructions"), "."
        )
    if data.task.loss == "each":
        raise InputError("An LLM is asked for one label a row. Choose one of the labels with ", Option("positive"), ".")
    model = restore(spec, State(facts=served_facts(spec, data)), resources)
    model.ask_first_rows(data)
    return model


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> ServedModel:
    """Rebuild an LLM's model from its facts and its stored answers."""
    facts = state.facts
    is_judge = facts["loss"] == "pairs"
    labels = SIDES if is_judge else _labels_to_offer(facts["classes"], spec.label_map)
    connect = partial(ChatClient, spec, labels)
    identity = (spec.instructions, os.environ.get("OPENAI_BASE_URL"))
    caller = caller_for(spec, facts, resources, connect, identity, batch_size=1)
    return Judge(facts, caller) if is_judge else Llm(facts, caller)


def _labels_to_offer(classes: Sequence[str], label_map: str | None) -> list[str]:
    """Return the corpus's labels under the names that the map `corpus=model,...` gives them."""
    renamed = {}
    for pair in (label_map or "").split(","):
        corpus_label, _, model_label = pair.partition("=")
        renamed[corpus_label] = model_label
    return [renamed.get(name, name) for name in classes]


class Llm(ServedModel):
    """An LLM that labels a text."""

    # Hosted models do not repeat their log-probabilities closely, even at a temperature of 0.
    tolerance = 2.0


class Judge(Llm):
    """An LLM that judges pairs. Each is put in both orders, so that a liking for the first place cancels out."""

    relevance_effort = 0.0

    def __init__(self, facts: dict[str, Any], caller: MeteredClient) -> None:
        super().__init__(facts, caller)
        self.head = stored_head(facts, "log")
        self.tokens_a_second = max(self.tokens_a_second * 2 // 3, 1)

    def logits(self, rows: Rows) -> Array:
        """Return the log-probabilities that each answer is rejected and chosen, averaged over both orders."""
        wins_as_first, rival_wins_as_first = self._first_wins(rows) if len(rows) else np.empty((2, 0))
        chosen = (wins_as_first + 1 - rival_wins_as_first) / 2
        chosen = chosen.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return log_or_silence(np.column_stack([1 - chosen, chosen]))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        """Return the remarks on any served model, and the judge's bias for position on the pairs already asked."""
        was_asked = [question in self._caller.answers for question in self._questions(rows)]
        probabilities = self._first_wins(rows.take(np.flatnonzero(was_asked)))
        is_answered_twice = ~np.isnan(probabilities).any(axis=0)
        first_wins = probabilities[:, is_answered_twice] > 0.5
        position_bias = None
        if first_wins.size:
            position_bias = {
                "first_wins": float(first_wins.mean()),
                "order_decides": float((first_wins[0] == first_wins[1]).mean()),
            }
        return super().remarks(rows) | {"position_bias": position_bias}

    def _questions(self, rows: Rows) -> list[Question]:
        """Return each row as (prompt, answer, rival)."""
        if rows.pairs is None:
            raise InputError("A judge compares two answers. Give it a file of pairs, or the number of a row.")
        prompts = map(plain_prompt, rows.pairs.prompt_texts)
        return list(zip(prompts, rows.texts.cells(), rows.pairs.rivals.texts.cells(), strict=True))

    def _first_wins(self, rows: Rows) -> Array:
        """Return the probability that the first place wins, as 2 × rows: with the answer there, then with its rival."""
        questions = self._questions(rows)
        swapped = [(prompt, rival, answer) for prompt, answer, rival in questions]
        return self._asked_values(questions + swapped).reshape(2, len(questions), 2)[..., 0]

    def _as_logits(self, values: Array) -> Array:
        """Return the logits of a pair in one order, which a spot check compares."""
        return log_or_silence(values.clip(_MIN_PROBABILITY, 1))
