"""A model that is asked, row by row, for the probability of each label."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...arrays import Array
from ...corpus.rows import Rows
from ...display import shortened
from ...errors import ModelAbsent, Option, warn
from ...formats.chat import plain_prompt
from ..heads import SILENCE, stored_head
from ..model import BUDGET_SECONDS, Model, State, two_sided
from ..spec import ModelSpec, Resources, TrainingData
from ..vector_store import key_of
from .calls import Answers, Ask, Calls, Question

USUAL_BUDGET = 5_000
IN_A_SENTENCE = "sentence"
"""The key around the probabilities of an answer that said more than its label."""
# A bare label counts as this sure, which keeps its logit finite.
_SUREST = 1 - 1e-6


class ServedModel(Model):
    """An answer is a probability for each label, or for a pair one score. A string is an answer that names no label."""

    pretrained, can_be_retrained, relevance_effort = True, False, 0.005

    def __init__(self, facts: dict[str, Any], calls: Calls) -> None:
        self._facts, self._calls, self.budget = facts, calls, facts["budget"]
        self.head = stored_head(facts, "log" if facts["loss"] == "one" else "sigmoid")
        self.tokens_a_second = max(int(facts["budget"] * facts["row_tokens"] / BUDGET_SECONDS), 1)

    def state(self) -> State:
        return State(facts=dict(self._facts))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        stored = self._calls.answers
        answers = [stored[question] for question in self._questions(rows) if question in stored]
        strays = Counter(answer for answer in answers if isinstance(answer, str))
        return {
            "answers": len(answers),
            "sentence_answers": sum(
                isinstance(it, dict) or (isinstance(it, str) and it.count(" ") > 2) for it in answers
            ),
            "unlabelled_answers": strays.total(),
            "unlabelled_examples": [shortened(" ".join(text.split()), 70) for text, _ in strays.most_common(3)],
            "has_probabilities": any(
                0 < value < 1 for it in map(_bare, answers) if isinstance(it, list) for value in it
            ),
        }

    def _questions(self, rows: Rows) -> list[Question]:
        prompts = [list(map(plain_prompt, rows.pairs.prompt_texts))] if rows.pairs else []
        return list(zip(*prompts, *rows.texts.columns(), strict=True))

    def _chances(self, questions: Sequence[Question]) -> Array:
        """NaN where an answer names no label."""
        answers, nothing = self._calls.of(questions), [np.nan] * len(self.classes)
        self._calls.meter.unlabelled.update(
            it for it, answer in zip(questions, answers, strict=True) if isinstance(answer, str)
        )
        return np.array([nothing if isinstance(answer, str) else _bare(answer) for answer in answers], np.float64)

    def _logits(self, rows: Rows) -> Array:
        chances = self._chances(self._questions(rows))
        if self.head.loss == "pairs":
            return two_sided(chances[:, -1:]).astype(np.float32)
        chances = chances.clip(1 - _SUREST, _SUREST)
        return as_logits(chances / (1 - chances) if self.head.loss == "each" else chances)


def _bare(answer: Any) -> Any:
    return answer[IN_A_SENTENCE] if isinstance(answer, dict) else answer


def as_logits(chances: Array) -> Array:
    return np.nan_to_num(np.log(chances), nan=SILENCE).astype(np.float32)


def served_facts(spec: ModelSpec, data: TrainingData) -> dict[str, Any]:
    return {
        "classes": data.classes,
        "loss": data.task.loss,
        "pretrained": True,
        "budget": spec.budget or USUAL_BUDGET,
        "row_tokens": float(data.rows.tokens.lengths.mean()) + 2,
    }


def stored_answers(resources: Resources, *identity: object) -> Answers:
    """They are kept beside the folders of the corpora, since they hold for any."""
    return Answers(
        resources.store and resources.store.with_name("answers") / f"{key_of(repr(identity)).hex()[:16]}.jsonl"
    )


def calls_to(
    spec: ModelSpec,
    facts: dict[str, Any],
    resources: Resources,
    connect: Callable[[], Ask],
    identity: object,
    batch: int,
    at_once: int = 4,
) -> Calls:
    """`identity` is all else that the answers depend on. Stored answers need no permission, and new ones do."""
    budget, asks = resources.budget or facts["budget"], list[Ask]()

    def ask(questions: Sequence[Question]) -> Sequence[Any]:
        if not asks:
            if spec.name not in resources.named:
                resources.meter.sent -= len(questions)
                cause = f"This needs {spec.name}, and a workspace never calls a model by itself. To allow it, add "
                raise ModelAbsent(cause, Option("model", spec.name), ".")
            asks.append(connect())
            warn(
                f"Sending at most {budget:,} texts to {spec.name}. Every answer is stored, and ",
                Option("budget"),
                " sets the limit.",
            )
        return asks[0](questions)

    resources.meter.is_used = True
    answers = stored_answers(resources, spec.name, tuple(facts["classes"]), spec.label_map, identity)
    return Calls(spec.name, ask, answers, resources.meter, budget, batch, at_once)


def time_limit() -> float:
    return float(os.environ.get("DESPUR_TIMEOUT") or 60)
