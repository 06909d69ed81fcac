"""Sends questions to a served model: within the budget, with retries, and storing each answer as it arrives."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from threading import Event, Lock
from typing import TypeVar

from despur.core.display import counted
from despur.core.errors import DespurError, InputError, Option
from despur.core.models.spec import Meter

from .answers import Answer, AnswerStore, Question, is_open

Ask = Callable[[Sequence[Question]], Sequence[Answer]]
"""Gives an answer for each question, or a `Rejected` for one that the server would not take."""
_Keep = Callable[[dict[Question, Answer]], None]
"""Receives the answers of each batch as they arrive."""
Form = TypeVar("Form")
Reply = TypeVar("Reply")

DEFAULT_CONCURRENCY = 4
"""How many requests are in flight at a time."""
# How often one batch is sent before the command gives up.
_MAX_ATTEMPTS = 8
# The seconds before the first retry. They double with each attempt, unless the server says how long to wait.
_FIRST_WAIT = 0.25
# If the server asks for a wait of more seconds than this, the command gives up at once.
_LONGEST_WAIT = 300
MOST_REJECTED_AT_FIRST = 4
"""A server that rejects so many rows before it has answered any is not asked further."""


class TryAgain(Exception):
    """A failure that may pass, such as a rate limit or a timeout."""

    def __init__(self, cause: str, retry_after: str | None = None, was_read: bool = False) -> None:
        """Take the reply's Retry-After header. `was_read` says that the texts may have been paid for."""
        super().__init__(cause)
        self.was_read = was_read
        self.wait = _seconds_to_wait(retry_after)


def _seconds_to_wait(retry_after: str | None) -> float | None:
    """Read a Retry-After header, which is a number of seconds or a date."""
    if retry_after is None:
        return None
    with suppress(TypeError, ValueError):
        return float(retry_after)
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None


class Rejected(Exception):
    """The server would not take a request, for the reason in the message. That may be due to the row or the server."""


def first_accepted(forms: Sequence[Form], send: Callable[[Form], Reply]) -> tuple[Form, Reply]:
    """Send a request in each form, the best first, and return the first that the server takes, with its reply.

    Better forms then get a second try, so that a passing rejection does not settle on a worse one.
    """
    rejections = []
    for number, form in enumerate(forms):
        try:
            reply = send(form)
        except Rejected as rejection:
            rejections.append(rejection)
            continue
        for better in forms[:number]:
            with suppress(Rejected):
                return better, send(better)
        return form, reply
    raise Rejected("; ".join(dict.fromkeys(map(str, rejections))))


@dataclass
class MeteredClient:
    """Answers questions from the store, and sends the model those that have no stored answer."""

    name: str
    ask: Ask
    answers: AnswerStore
    meter: Meter
    budget: int
    """The most texts that this command may send."""
    batch_size: int = 1
    concurrency: int = DEFAULT_CONCURRENCY
    is_allowed: bool = False
    """Whether this command may call the model."""
    _accepted_question: Question | None = None
    """A question that the server has answered, which tells a bad row from a failing server."""
    _rejected_at_first: int = 0
    """How many rejections there have been before any answer."""
    _paused_until: float = 0.0
    """The time on the monotonic clock before which no thread sends."""
    _lock: Lock = field(default_factory=Lock)

    def ask_cached(self, questions: Sequence[Question]) -> list[Answer]:
        """Return the answer to each question. Only those without a stored one are sent."""
        if missing := [question for question in dict.fromkeys(questions) if question not in self.answers]:
            self._send_all(missing, self._store)
        return [self.answers[question] for question in questions]

    def ask_afresh(self, questions: Sequence[Question]) -> list[Answer]:
        """Return what the server says now, and store nothing."""
        fresh: dict[Question, Answer] = {}
        if questions:
            self._send_all(questions, fresh.update)
        return [fresh[question] for question in questions]

    def _store(self, answers: dict[Question, Answer]) -> None:
        self.answers.keep(answers.keys(), answers.values())
        self.answers.remember(question for question, answer in answers.items() if is_open(answer))

    def _send_all(self, questions: Sequence[Question], keep: _Keep) -> None:
        """Send the questions in batches, several at a time. After a failure, no further batch is started."""
        self._require_budget(len(questions))
        batches = [questions[start : start + self.batch_size] for start in range(0, len(questions), self.batch_size)]
        stopped = Event()

        def send(batch: Sequence[Question]) -> None:
            """Send a batch, unless another has failed."""
            try:
                if not stopped.is_set():
                    self._send(batch, keep)
            except BaseException:
                stopped.set()
                raise

        # Calls go one by one until there is an answer, so that a wrong address or key costs few.
        send(batches.pop(0))
        while batches and self._accepted_question is None:
            send(batches.pop(0))
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                list(pool.map(send, batches) if self.concurrency > 1 else map(send, batches))
            finally:
                stopped.set()

    def _send(self, batch: Sequence[Question], keep: _Keep) -> None:
        """Retry until each question is answered, or has been rejected twice by a server that answers others."""
        rejected_before: set[Question] = set()
        for attempt in range(_MAX_ATTEMPTS):
            time.sleep(max(self._paused_until - time.monotonic(), 0))
            try:
                answers, rejections = self._attempt(batch)
                keep(answers)
                if not rejections:
                    return
                batch = list(rejections)
                self._require_working_server(rejections)
                if rejected_before >= set(rejections):
                    keep({question: f"(rejected: {reason})" for question, reason in rejections.items()})
                    return
                rejected_before |= set(rejections)
                failure = str(rejections[batch[0]])
                wait = 0.0
            except TryAgain as error:
                failure = str(error)
                wait = _FIRST_WAIT * 2**attempt if error.wait is None else error.wait
            if wait > _LONGEST_WAIT:
                break
            with self._lock:
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
        raise DespurError(
            f"{self.name} keeps failing ({failure}). Its answers so far are stored; run this again to go on."
        )

    def _attempt(self, batch: Sequence[Question]) -> tuple[dict[Question, Answer], dict[Question, Rejected]]:
        """Send a batch once, and return its answers and its rejections. Only texts that may be paid for are counted."""
        self._spend(len(batch))
        try:
            replies = self.ask(batch)
        except TryAgain as error:
            if not error.was_read:
                self._spend(-len(batch))
            raise
        if len(replies) != len(batch):
            raise TryAgain(f"{counted(len(replies), 'answer')} for {counted(len(batch), 'text')}", was_read=True)
        by_question = dict(zip(batch, replies, strict=True))
        rejections = {question: reply for question, reply in by_question.items() if isinstance(reply, Rejected)}
        answers = {question: reply for question, reply in by_question.items() if question not in rejections}
        self._spend(-len(rejections))
        self._accepted_question = next(iter(answers), self._accepted_question)
        return answers, rejections

    def _require_working_server(self, rejections: dict[Question, Rejected]) -> None:
        """Raise unless the rejections are due to their rows. Exhausted credit, say, looks the same at first."""
        reason = next(iter(rejections.values()))
        if self._accepted_question is not None:
            _, rejected_now = self._attempt([self._accepted_question])
            if rejected_now:
                raise TryAgain(str(reason))
            return
        # Each row is tried twice.
        self._rejected_at_first += len(rejections)
        if self._rejected_at_first >= 2 * MOST_REJECTED_AT_FIRST:
            self._rejected_at_first = 0
            raise InputError(f"{self.name} rejects every row. It answered {reason}")

    def _spend(self, text_count: int) -> None:
        """Count texts against the budget. A negative count gives them back."""
        with self._lock:
            self._require_budget(text_count)
            self.meter.sent += text_count

    def _require_budget(self, text_count: int) -> None:
        """Raise if so many more texts would exceed the budget."""
        if self.meter.sent + text_count > self.budget:
            raise InputError(
                f"This needs {counted(text_count, 'more text')} sent to {self.name}, after {self.meter.sent:,}, "
                f"and the budget is {self.budget:,}. The answers so far are stored. Raise ",
                Option("budget"),
                ".",
            )
