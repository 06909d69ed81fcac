"""Calls are scarce. Every answer is stored as it arrives, no text is sent twice, and a command keeps to its budget."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event, Lock
from typing import Any

from ...display import counted
from ...errors import DespurError, InputError, Option
from ..spec import Meter
from ..vector_store import key_of

Question = tuple[str, ...]
"""The texts of one row."""
Ask = Callable[[Sequence[Question]], Sequence[Any]]
"""Gives one JSON value for each question."""
_AT_ONCE, _TRIES, _FIRST_WAIT, _LONGEST_WAIT = 4, 8, 0.25, 300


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


class Answers:
    """By a hash of the question, in a file that is only appended to."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._known, self._lock = path, dict[str, Any](), Lock()
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            # A kill may have cut the last line short.
            with suppress(ValueError, TypeError):
                self._known |= json.loads(line)

    def __contains__(self, question: Question) -> bool:
        return _key(question) in self._known

    def __getitem__(self, question: Question) -> Any:
        return self._known[_key(question)]

    def keep(self, questions: Sequence[Question], answers: Sequence[Any]) -> None:
        new = dict(zip(map(_key, questions), answers, strict=True))
        with self._lock:
            self._known |= new
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a") as file:
                    file.write(f"\n{json.dumps(new)}")


@dataclass
class Calls:
    name: str
    ask: Ask
    answers: Answers
    meter: Meter
    budget: int
    batch: int = 1
    at_once: int = _AT_ONCE
    _paused_until: float = 0.0
    _lock: Lock = field(default_factory=Lock)

    def of(self, questions: Sequence[Question]) -> list[Any]:
        if missing := [question for question in dict.fromkeys(questions) if question not in self.answers]:
            self._require_budget(len(missing))
            self._send_all([missing[start : start + self.batch] for start in range(0, len(missing), self.batch)])
        return [self.answers[question] for question in questions]

    def _send_all(self, batches: Sequence[Sequence[Question]]) -> None:
        """The first goes alone, so that a wrong address or key costs one call."""
        stopped = Event()

        def send(batch: Sequence[Question]) -> None:
            try:
                if not stopped.is_set():
                    self._send(batch)
            except BaseException:
                stopped.set()
                raise

        send(batches[0])
        with ThreadPoolExecutor(self.at_once) as pool:
            try:
                list(pool.map(send, batches[1:]) if self.at_once > 1 else map(send, batches[1:]))
            finally:
                stopped.set()

    def _send(self, batch: Sequence[Question]) -> None:
        for attempt in range(_TRIES):
            time.sleep(max(self._paused_until - time.monotonic(), 0))
            with self._lock:
                self._require_budget(len(batch))
                self.meter.sent += len(batch)
            try:
                if len(answers := self.ask(batch)) != len(batch):
                    raise TryAgain(
                        f"{counted(len(answers), 'answer')} for {counted(len(batch), 'text')}", was_read=True
                    )
                self.answers.keep(batch, answers)
                return
            except TryAgain as error:
                failure, wait = error, _FIRST_WAIT * 2**attempt if error.wait is None else error.wait
            with self._lock:
                self.meter.sent -= len(batch) * (not failure.was_read)
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
            if wait > _LONGEST_WAIT:
                break
        raise DespurError(
            f"{self.name} keeps failing ({failure}). Its answers so far are stored; run this again to go on."
        )

    def _require_budget(self, more: int) -> None:
        if self.meter.sent + more > self.budget:
            raise InputError(
                f"This needs {counted(more, 'more text')} sent to {self.name}, after {self.meter.sent:,}, "
                "and the budget is "
                f"{self.budget:,}. The answers so far are stored. Raise ",
                Option("budget"),
                ".",
            )


def _key(question: Question) -> str:
    return key_of("\0".join(question)).hex()
