"""The answers of one served model, in a file that is only appended to."""

import json
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from despur.core.models.vector_store import key_of

Question = tuple[str, ...]
"""The texts of one row."""
Answer = Any
"""A JSON value. A string names no label, but says what came instead. Such an answer is open, and any other settled."""

# Each line of the file is a JSON object. Answers stand under hexadecimal keys, and these keys mark other lines.
# A line with the full texts of some questions.
_QUESTIONS = "questions"
# A line that drops earlier answers, and gives the store a new revision.
_REVISION = "revision"
# In such a line: whether only the open answers are dropped.
_KEEPS_SETTLED = "keeps_settled"


class AnswerStore:
    """Answers by a hash of the question. A few questions are kept in full, so that they can be asked again."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.revision: str | None = None
        """Changes whenever stored answers are dropped."""
        self._answers: dict[str, Answer] = {}
        self._questions: dict[str, Question] = {}
        self._lock = Lock()
        lines = path.read_bytes().splitlines() if path and path.exists() else []
        for line in lines:
            # A kill may have cut the last line short.
            with suppress(ValueError, TypeError):
                self._apply(json.loads(line))

    def __len__(self) -> int:
        return len(self._answers)

    def __contains__(self, question: Question) -> bool:
        return _key(question) in self._answers

    def __getitem__(self, question: Question) -> Answer:
        return self._answers[_key(question)]

    def values(self) -> list[Answer]:
        """Return all stored answers."""
        return list(self._answers.values())

    def remembered(self) -> list[Question]:
        """Return the questions that are kept in full."""
        return [question for key, question in self._questions.items() if key in self._answers]

    def keep(self, questions: Iterable[Question], answers: Iterable[Answer]) -> None:
        """Store an answer for each question."""
        self._append(dict(zip(map(_key, questions), answers, strict=True)))

    def remember(self, questions: Iterable[Question]) -> None:
        """Keep the full texts of these questions, so that a spot check can ask them again."""
        by_key = {_key(question): question for question in questions}
        new_questions = {key: question for key, question in by_key.items() if key not in self._questions}
        if new_questions:
            self._append({_QUESTIONS: new_questions})

    def drop_all(self) -> None:
        """Forget every answer, so that all questions are asked again."""
        self._append({_REVISION: secrets.token_hex(4), _KEEPS_SETTLED: False})

    def drop_open(self) -> None:
        """Forget what came instead of an answer, so that those questions are asked again."""
        self._append({_REVISION: secrets.token_hex(4), _KEEPS_SETTLED: True})

    def _append(self, entry: Mapping[str, Any]) -> None:
        """Apply an entry in memory, and add it to the file as a line."""
        with self._lock:
            self._apply(entry)
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("a") as file:
                    file.write(f"\n{json.dumps(entry)}")

    def _apply(self, entry: Mapping[str, Any]) -> None:
        """Update the store by one line of the file."""
        if _REVISION in entry:
            self.revision = entry[_REVISION]
            kept = self._answers if entry[_KEEPS_SETTLED] else {}
            self._answers = {key: answer for key, answer in kept.items() if not is_open(answer)}
            self._questions = {key: question for key, question in self._questions.items() if key in self._answers}
        elif _QUESTIONS in entry:
            self._questions |= {key: tuple(texts) for key, texts in entry[_QUESTIONS].items()}
        else:
            self._answers |= entry


def is_open(answer: Answer) -> bool:
    """Return whether an answer settles nothing: it was refused, was cut off or named no label."""
    return isinstance(answer, str)


def _key(question: Question) -> str:
    return key_of("\0".join(question)).hex()
