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
Form = TypeVar("Form")
Reply = TypeVar("Reply")

_AT_ONCE = 4
_TRIES = 8
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 300
MOST_REJECTED_AT_FIRST = 4
"""A server that rejects so many rows before it has answered any is not asked further."""


class TryAgain(Exception):
    """A failure that may pass."""

    def __init__(self, cause: str, retry_after: str | None = None, was_read: bool = False) -> None:
        """`was_read` says that the texts may have been paid for."""
        super().__init__(cause)
        self.was_read, self.wait = was_read, None
        with suppress(TypeError, ValueError):
            self.wait = parsedate_to_datetime(retry_after).timestamp() - time.time()  # type: ignore[arg-type]
        with suppress(TypeError, ValueError):
            self.wait = float(retry_after)  # type: ignore[arg-type]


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
class Calls:
    name: str
    ask: Ask
    answers: AnswerStore
    meter: Meter
    budget: int
    batch: int = 1
    at_once: int = _AT_ONCE
    is_allowed: bool = False
    """Whether this command may call the model."""
    _accepted: Question | None = None
    """A question that the server has answered, which tells a bad row from a failing server."""
    _rejected_at_first: int = 0
    _paused_until: float = 0.0
    _lock: Lock = field(default_factory=Lock)

    def of(self, questions: Sequence[Question]) -> list[Answer]:
        """Return the answer to each question. Only those without a stored one are sent."""
        if missing := [question for question in dict.fromkeys(questions) if question not in self.answers]:
            self._send_all(missing, self._store)
        return [self.answers[question] for question in questions]

    def afresh(self, questions: Sequence[Question]) -> list[Answer]:
        """Return what the server says now, and store nothing."""
        fresh: dict[Question, Answer] = {}
        if questions:
            self._send_all(questions, fresh.update)
        return [fresh[question] for question in questions]

    def _store(self, answers: dict[Question, Answer]) -> None:
        self.answers.keep(answers, answers.values())
        self.answers.remember(question for question, answer in answers.items() if is_open(answer))

    def _send_all(self, questions: Sequence[Question], keep: Callable[[dict[Question, Answer]], None]) -> None:
        self._require_budget(len(questions))
        batches = [questions[start : start + self.batch] for start in range(0, len(questions), self.batch)]
        stopped = Event()

        def send(batch: Sequence[Question]) -> None:
            try:
                if not stopped.is_set():
                    self._send(batch, keep)
            except BaseException:
                stopped.set()
                raise

        # Calls go one by one until there is an answer, so that a wrong address or key costs few.
        send(batches.pop(0))
        while batches and self._accepted is None:
            send(batches.pop(0))
        with ThreadPoolExecutor(self.at_once) as pool:
            try:
                list(pool.map(send, batches) if self.at_once > 1 else map(send, batches))
            finally:
                stopped.set()

    def _send(self, batch: Sequence[Question], keep: Callable[[dict[Question, Answer]], None]) -> None:
        """Retries until each question is answered, or has been rejected twice by a server that answers others."""
        rejected_before: set[Question] = set()
        for attempt in range(_TRIES):
            time.sleep(max(self._paused_until - time.monotonic(), 0))
            try:
                answers, rejections = self._ask(batch)
                keep(answers)
                if not rejections:
                    return
                batch = list(rejections)
                self._require_working_server(rejections)
                if rejected_before >= set(rejections):
                    keep({question: f"(rejected: {reason})" for question, reason in rejections.items()})
                    return
                rejected_before |= set(rejections)
                failure, wait = str(rejections[batch[0]]), 0.0
            except TryAgain as error:
                failure, wait = str(error), _FIRST_WAIT * 2**attempt if error.wait is None else error.wait
            if wait > _LONGEST_WAIT:
                break
            with self._lock:
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
        raise DespurError(
            f"{self.name} keeps failing ({failure}). Its answers so far are stored; run this again to go on."
        )

    def _ask(self, batch: Sequence[Question]) -> tuple[dict[Question, Answer], dict[Question, Rejected]]:
        """Make one attempt, and count the texts that may have been paid for."""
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
        self._accepted = next(iter(answers), self._accepted)
        return answers, rejections

    def _require_working_server(self, rejections: dict[Question, Rejected]) -> None:
        """Raise unless the rejections are due to their rows. Exhausted credit, say, looks the same at first."""
        reason = next(iter(rejections.values()))
        if self._accepted is not None:
            if self._ask([self._accepted])[1]:
                raise TryAgain(str(reason))
            return
        # Each row is tried twice.
        self._rejected_at_first += len(rejections)
        if self._rejected_at_first >= 2 * MOST_REJECTED_AT_FIRST:
            self._rejected_at_first = 0
            raise InputError(f"{self.name} rejects every row. It answered {reason}")

    def _spend(self, texts: int) -> None:
        with self._lock:
            self._require_budget(texts)
            self.meter.sent += texts

    def _require_budget(self, more: int) -> None:
        if self.meter.sent + more > self.budget:
            raise InputError(
                f"This needs {counted(more, 'more text')} sent to {self.name}, after {self.meter.sent:,}, "
                f"and the budget is {self.budget:,}. The answers so far are stored. Raise ",
                Option("budget"),
                ".",
            )
