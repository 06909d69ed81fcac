"""A model that is asked, row by row, for the probability of each label."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.display import shortened
from despur.core.errors import ModelAbsent, Option, warn
from despur.core.files.chat import plain_prompt
from despur.core.models.heads import SILENCE, stored_head
from despur.core.models.keys import without_keys
from despur.core.models.model import BUDGET_SECONDS, Model, State, two_sided
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.vector_store import key_of

from .answers import Answer, AnswerStore, Question, is_open
from .calls import Ask, Calls
from .spot_check import SpotCheck

USUAL_BUDGET = 5_000
IN_A_SENTENCE = "sentence"
"""The key around the probabilities of an answer that said more than its label."""
# A bare label counts as this sure, which keeps its logit finite.
_SUREST = 1 - 1e-6
_FIRST_ROWS = 16
_REASON_FIELDS = ("error", "message", "detail", "code")


class ServedModel(Model):
    """An answer is a probability for each label, or for a pair one score. A string is an answer that names no label."""

    pretrained, can_be_retrained, relevance_effort = True, False, 0.005
    runs_without_despur = True
    tolerance = 0.15
    """How far the same model may move a logit between two calls, as it does in 16 bits when its batch changes."""

    def __init__(self, facts: dict[str, Any], calls: Calls) -> None:
        self._facts, self._calls, self.budget = facts, calls, facts["budget"]
        self.head = stored_head(facts, "log" if facts["loss"] == "one" else "sigmoid")
        self.tokens_a_second = max(int(facts["budget"] * facts["row_tokens"] / BUDGET_SECONDS), 1)
        self._spot_check = SpotCheck(calls, self._comparable, self.tolerance)

    def state(self) -> State:
        return State(facts=dict(self._facts))

    def revision(self) -> str | None:
        self._spot_check.run()
        return self._calls.answers.revision

    def require_live(self) -> None:
        if self.reads_new_text and not self._calls.is_allowed:
            raise _not_allowed(self._calls.name)

    def greet(self, data: TrainingData) -> list[Answer]:
        """Ask about a few rows of every label, which shows at once whether the server fits, and how it answers."""
        count = min(_FIRST_ROWS, self._calls.budget // 10)
        by_label = [np.flatnonzero(data.task.has(label))[:count] for label in range(len(self.classes))]
        in_turn = [row for rows in zip_longest(*by_label) for row in rows if row is not None]
        if not (self._calls.is_allowed and in_turn[:count]):
            return []
        return self._answers(self._questions(data.rows.take(np.array(in_turn[:count]))))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        stored = self._calls.answers
        answers = [stored[question] for question in self._questions(rows) if question in stored]
        strays = Counter(filter(is_open, answers))
        values = self._values(answers)
        return {
            "answers": len(answers),
            "sentence_answers": sum(map(_is_sentence, answers)),
            "unlabelled_answers": strays.total(),
            "unlabelled_examples": [shortened(" ".join(text.split()), 120) for text, _ in strays.most_common(3)],
            "has_probabilities": bool(((values != 0) & (values != 1) & ~np.isnan(values)).any()),
        }

    def _questions(self, rows: Rows) -> list[Question]:
        prompts = [list(map(plain_prompt, rows.pairs.prompt_texts))] if rows.pairs else []
        return list(zip(*prompts, *rows.texts.columns(), strict=True))

    def _answers(self, questions: Sequence[Question]) -> list[Answer]:
        # Answers that an earlier release stored come without questions to ask again.
        self._spot_check.choose_from(questions)
        self._spot_check.run()
        answers = self._calls.of(questions)
        self._spot_check.choose_from(questions)
        return answers

    def _values(self, answers: Sequence[Answer]) -> Array:
        """Return a row of probabilities, or one reward, for each answer. It is NaN for one that names no label."""
        settled = [answer[IN_A_SENTENCE] if isinstance(answer, dict) else answer for answer in answers]
        width = next((len(answer) for answer in settled if not is_open(answer)), len(self.classes))
        rows = [[np.nan] * width if is_open(answer) else answer for answer in settled]
        return np.array(rows, np.float64).reshape(-1, width)

    def _asked_values(self, questions: Sequence[Question]) -> Array:
        answers = self._answers(questions)
        unlabelled = (question for question, answer in zip(questions, answers, strict=True) if is_open(answer))
        self._calls.meter.unlabelled.update(unlabelled)
        return self._values(answers)

    def _logits(self, rows: Rows) -> Array:
        return self._as_logits(self._asked_values(self._questions(rows)))

    def _as_logits(self, values: Array) -> Array:
        if self.head.loss == "pairs":
            return two_sided(values[:, -1:]).astype(np.float32)
        probabilities = values.clip(1 - _SUREST, _SUREST)
        return as_logits(probabilities / (1 - probabilities) if self.head.loss == "each" else probabilities)

    def _comparable(self, answers: Sequence[Answer]) -> Array:
        return np.nan_to_num(self._as_logits(self._values(answers)), nan=SILENCE)


def _is_sentence(answer: Answer) -> bool:
    """despur's own notes on a question that stays open stand in brackets."""
    if is_open(answer):
        return answer.count(" ") > 2 and not answer.startswith("(")
    return isinstance(answer, dict) and IN_A_SENTENCE in answer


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


def stored_answers(resources: ModelResources, *identity: object) -> AnswerStore:
    """They are kept beside the folders of the corpora, since they hold for any."""
    return AnswerStore(
        resources.store and resources.store.with_name("answers") / f"{key_of(repr(identity)).hex()[:16]}.jsonl"
    )


def calls_to(
    spec: ModelSpec,
    facts: dict[str, Any],
    resources: ModelResources,
    connect: Callable[[], Ask],
    identity: object,
    batch: int,
    at_once: int = 4,
) -> Calls:
    """`identity` is all else that the answers depend on. Stored answers need no permission, and new ones do."""
    budget, asks = resources.budget or facts["budget"], list[Ask]()
    is_allowed = spec.name in resources.named or spec.name in resources.objects

    def ask(questions: Sequence[Question]) -> Sequence[Any]:
        if not asks:
            if not is_allowed:
                resources.meter.sent -= len(questions)
                raise _not_allowed(spec.name)
            asks.append(connect())
            warn(
                f"Sending at most {budget:,} texts to {spec.name}. Every answer is stored, and ",
                Option("budget"),
                " sets the limit.",
            )
        return asks[0](questions)

    resources.meter.is_used = True
    answers = stored_answers(resources, spec.name, tuple(facts["classes"]), spec.label_map, identity)
    return Calls(spec.name, ask, answers, resources.meter, budget, batch, at_once, is_allowed)


def _not_allowed(name: str) -> ModelAbsent:
    cause = f"This needs {name}, and a workspace never calls a model by itself. To allow it, add "
    return ModelAbsent(cause, Option("model", name), ".")


def time_limit(usual: float = 60) -> float:
    """Return the seconds to wait for a reply."""
    return float(os.environ.get("DESPUR_TIMEOUT") or usual)


def reason_in(body: str) -> str:
    """Return the server's own reason for an error, from the body of its reply, on one line and without any key."""
    reason: Any = body
    with suppress(ValueError):
        reason = json.loads(body)
    while isinstance(reason, dict) and (field := next((name for name in _REASON_FIELDS if reason.get(name)), None)):
        reason = reason[field]
    return shortened(" ".join(without_keys(str(reason)).split()), 200)
