"""A model that is asked, row by row, for the probability of each label."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.display import shortened
from despur.core.errors import ModelAbsent, Option, warn
from despur.core.files.chat import plain_prompt
from despur.core.models.heads import NO_ANSWER_LOGIT, stored_head
from despur.core.models.model import BUDGET_SECONDS, Model, State, two_sided
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.vector_store import key_of

from .answers import Answer, AnswerStore, Question, is_open
from .calls import DEFAULT_CONCURRENCY, Ask, MeteredClient
from .spot_check import SpotCheck

# The most texts that a command sends, unless the user sets a budget.
_DEFAULT_BUDGET = 5_000
IN_A_SENTENCE = "sentence"
"""The key around the probabilities of an answer that said more than its label."""
# A bare label counts as this sure, which keeps its logit finite.
_SUREST = 1 - 1e-6
# The most rows that are sent to see whether a new model fits the corpus.
_FIRST_ROWS = 16


class ServedModel(Model):
    """A model whose answers are asked for within a budget, and stored.

    An answer is a probability for each label, or for a pair one score. A string is an answer that names no label.
    """

    pretrained = True
    can_be_retrained = False
    relevance_effort = 0.005
    runs_without_despur = True
    tolerance = 0.15
    """How far the same model may move a logit between two calls, as it does in 16 bits when its batch changes."""

    def __init__(self, facts: dict[str, Any], caller: MeteredClient) -> None:
        self._facts = facts
        self._caller = caller
        self.budget = facts["budget"]
        self.head = stored_head(facts, "log" if facts["loss"] == "one" else "sigmoid")
        # No real speed: samples are sized in seconds, and this makes `BUDGET_SECONDS` of them use up the budget.
        self.tokens_a_second = max(int(facts["budget"] * facts["row_tokens"] / BUDGET_SECONDS), 1)
        self._spot_check = SpotCheck(caller, self._comparable_logits, self.tolerance)

    def state(self) -> State:
        """Return its facts. Its answers have a file of their own."""
        return State(facts=dict(self._facts))

    def revision(self) -> str | None:
        """Run the spot check, and return the revision of the stored answers."""
        self._spot_check.run()
        return self._caller.answers.revision

    def require_live(self) -> None:
        """Raise unless this command has named the model."""
        if self.reads_new_text and not self._caller.is_allowed:
            raise _not_allowed(self._caller.name)

    def ask_first_rows(self, data: TrainingData) -> list[Answer]:
        """Ask about a few rows of every label, which shows at once whether the server fits, and how it answers."""
        count = min(_FIRST_ROWS, self._caller.budget // 10)
        rows_by_label = [np.flatnonzero(data.task.has(label))[:count] for label in range(len(self.classes))]
        interleaved = [row for rows in zip_longest(*rows_by_label) for row in rows if row is not None]
        chosen = interleaved[:count]
        if not (self._caller.is_allowed and chosen):
            return []
        return self._answers(self._questions(data.rows.take(np.array(chosen))))

    def remarks(self, rows: Rows) -> dict[str, Any]:
        """Count the stored answers to those rows, and those that were sentences or named no label."""
        stored = self._caller.answers
        answers = [stored[question] for question in self._questions(rows) if question in stored]
        open_answers = Counter(filter(is_open, answers))
        values = self._values(answers)
        return {
            "answers": len(answers),
            "sentence_answers": sum(map(_is_sentence, answers)),
            "unlabelled_answers": open_answers.total(),
            "unlabelled_examples": [shortened(" ".join(text.split()), 120) for text, _ in open_answers.most_common(3)],
            "has_probabilities": bool(((values != 0) & (values != 1) & ~np.isnan(values)).any()),
        }

    def _questions(self, rows: Rows) -> list[Question]:
        """Return each row as its texts, after its prompt if it has one."""
        prompts = [list(map(plain_prompt, rows.pairs.prompt_texts))] if rows.pairs else []
        return list(zip(*prompts, *rows.texts.columns(), strict=True))

    def _answers(self, questions: Sequence[Question]) -> list[Answer]:
        """Return the answer to each question, once the spot check has shown that stored answers still hold."""
        # A file in the older format has answers, but no questions for the check to ask again.
        self._spot_check.choose_from(questions)
        self._spot_check.run()
        answers = self._caller.ask_cached(questions)
        self._spot_check.choose_from(questions)
        return answers

    def _values(self, answers: Sequence[Answer]) -> Array:
        """Return a row of probabilities, or one reward, for each answer. It is NaN for one that names no label."""
        unwrapped = [answer[IN_A_SENTENCE] if isinstance(answer, dict) else answer for answer in answers]
        width = next((len(answer) for answer in unwrapped if not is_open(answer)), len(self.classes))
        rows = [[np.nan] * width if is_open(answer) else answer for answer in unwrapped]
        return np.array(rows, np.float64).reshape(-1, width)

    def _asked_values(self, questions: Sequence[Question]) -> Array:
        """Ask the questions and return their `_values`. The meter records those that got no label."""
        answers = self._answers(questions)
        unlabelled = (question for question, answer in zip(questions, answers, strict=True) if is_open(answer))
        self._caller.meter.unlabelled.update(unlabelled)
        return self._values(answers)

    def _logits(self, rows: Rows) -> Array:
        return self._as_logits(self._asked_values(self._questions(rows)))

    def _as_logits(self, values: Array) -> Array:
        """Turn `_values` into logits: rewards as they are, log-odds for several labels, or log-probabilities."""
        if self.head.loss == "pairs":
            return two_sided(values[:, -1:]).astype(np.float32)
        probabilities = values.clip(1 - _SUREST, _SUREST)
        if self.head.loss == "each":
            odds = probabilities / (1 - probabilities)
            return log_or_silence(odds)
        return log_or_silence(probabilities)

    def _comparable_logits(self, answers: Sequence[Answer]) -> Array:
        """Return the answers' logits without NaN, so that the spot check can subtract them."""
        return np.nan_to_num(self._as_logits(self._values(answers)), nan=NO_ANSWER_LOGIT)


def _is_sentence(answer: Answer) -> bool:
    """Return whether the model answered in prose. despur's own notes on an open question stand in brackets."""
    if is_open(answer):
        return answer.count(" ") > 2 and not answer.startswith("(")
    return isinstance(answer, dict) and IN_A_SENTENCE in answer


def log_or_silence(values: Array) -> Array:
    """Return the logarithms of probabilities or odds as logits. NaN, for no answer, becomes `NO_ANSWER_LOGIT`."""
    return np.nan_to_num(np.log(values), nan=NO_ANSWER_LOGIT).astype(np.float32)


def served_facts(spec: ModelSpec, data: TrainingData) -> dict[str, Any]:
    """Return the facts of a new served model. The mean length of a row turns its budget into a speed."""
    return {
        "classes": data.classes,
        "loss": data.task.loss,
        "pretrained": True,
        "budget": spec.budget or _DEFAULT_BUDGET,
        "row_tokens": float(data.rows.tokens.lengths.mean()) + 2,
    }


def _answer_store(resources: ModelResources, *identity: object) -> AnswerStore:
    """Open the answers of the model with that identity. They hold for any corpus, and so lie beside those folders."""
    if resources.store is None:
        return AnswerStore(None)
    digest = key_of(repr(identity)).hex()[:16]
    return AnswerStore(resources.store.with_name("answers") / f"{digest}.jsonl")


def caller_for(
    spec: ModelSpec,
    facts: dict[str, Any],
    resources: ModelResources,
    connect: Callable[[], Ask],
    identity: object,
    batch_size: int,
    concurrency: int = DEFAULT_CONCURRENCY,
) -> MeteredClient:
    """Return the caller of a served model, which connects only when it first has something to send.

    `identity` is all that the answers depend on beside the name and the labels. Stored answers need no permission,
    and new ones do.
    """
    budget = resources.budget or facts["budget"]
    is_allowed = spec.name in resources.named or spec.name in resources.objects
    client: Ask | None = None

    def ask(questions: Sequence[Question]) -> Sequence[Any]:
        """Send a batch. Before the first, check the permission, connect, and tell the user the budget."""
        nonlocal client
        if client is None:
            if not is_allowed:
                # The caller has already counted them as sent.
                resources.meter.sent -= len(questions)
                raise _not_allowed(spec.name)
            client = connect()
            warn(
                f"Sending at most {budget:,} texts to {spec.name}. Every answer is stored, and ",
                Option("budget"),
                " sets the limit.",
            )
        return client(questions)

    resources.meter.is_used = True
    answers = _answer_store(resources, spec.name, tuple(facts["classes"]), spec.label_map, identity)
    return MeteredClient(spec.name, ask, answers, resources.meter, budget, batch_size, concurrency, is_allowed)


def _not_allowed(name: str) -> ModelAbsent:
    cause = f"This needs {name}, and a workspace never calls a model by itself. To allow it, add "
    return ModelAbsent(cause, Option("model", name), ".")
