"""The Hugging Face protocol for text classification, as Inference Endpoints and Text Embeddings Inference speak it."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException, InvalidURL
from socket import gaierror
from typing import Any, Literal, get_args
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, Request, build_opener

from despur.core.display import shortened
from despur.core.errors import InputError
from despur.core.models.keys import ENDPOINT_KEY, KEY_PLACEHOLDER, read_key, without_keys

from .answers import Answer, Question
from .calls import MOST_REJECTED_AT_FIRST, Rejected, TryAgain, first_accepted
from .transport import REJECTING_STATUSES, reason_in, time_limit

BATCH_SIZE = 32
"""The most that Text Embeddings Inference takes, unless it is started with another limit."""
Dialect = Literal["pipeline", "nested", "plain"]
"""A transformers pipeline takes a list of texts, and Text Embeddings Inference wants each in a list of its own.
`plain` is for a server that takes no parameter but `top_k`."""


class _NoRedirect(HTTPRedirectHandler):
    """Refuses redirects, which would take the key and the rows to an address that the user never named."""

    def redirect_request(self, *_: Any) -> None:
        """Decline the redirect, so that it is raised as an HTTP error."""


class EndpointClient:
    """Posts batches of rows. It learns the server's dialect and its largest batch from what it rejects."""

    def __init__(self, address: str, wants_raw_scores: bool) -> None:
        self._address = address
        self._wants_raw_scores = wants_raw_scores
        self._key = read_key(ENDPOINT_KEY)
        if KEY_PLACEHOLDER in address and self._key is None:
            raise InputError(f"The address has {KEY_PLACEHOLDER} in it. Put the key in ${ENDPOINT_KEY}.")
        self._dialect: Dialect | None = None
        self._largest_batch = BATCH_SIZE
        self._has_answered = False

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        """Return each row's scores by label, or a `Rejected` for a row that the server will not take."""
        # Text Embeddings Inference takes two bare texts for one pair.
        may_be_read_as_pair = len(questions) == 2 and self._dialect is None
        if len(questions) > self._largest_batch or may_be_read_as_pair:
            return self._ask_in_halves(questions)
        dialects = [self._dialect] if self._dialect else get_args(Dialect)
        try:
            dialect, reply = first_accepted(dialects, partial(self._post, questions))
        except Rejected as rejection:
            return [rejection] if len(questions) == 1 else self._split_rejected_batch(questions)
        self._has_answered = True
        # Every dialect's server takes one bare text.
        if len(questions) > 1 or dialect != "pipeline":
            self._dialect = dialect
        return self._scores_in(reply, len(questions))

    def _split_rejected_batch(self, questions: Sequence[Question]) -> list[Answer]:
        """Retry a rejected batch in halves. If no row is then rejected, it was too large."""
        answers = self._ask_in_halves(questions)
        if not any(isinstance(answer, Rejected) for answer in answers):
            self._largest_batch = min(self._largest_batch, len(questions) - 1)
        return answers

    def _ask_in_halves(self, questions: Sequence[Question]) -> list[Answer]:
        """Send each half by itself. A server that has only ever rejected is spared the second half."""
        first_answers = self(questions[: len(questions) // 2])
        second_half = questions[len(first_answers) :]
        if not self._has_answered and len(first_answers) >= MOST_REJECTED_AT_FIRST:
            rejection = first_answers[0]
            return first_answers + [rejection] * len(second_half)
        return first_answers + self(second_half)

    def _body(self, questions: Sequence[Question], dialect: Dialect) -> dict[str, Any]:
        """Return the JSON body of a request in one dialect."""
        # Servers reject an empty text. A tokenizer makes as little of a space.
        rows = [[text or " " for text in texts] for texts in questions]
        texts = [row[0] if len(row) == 1 else {"text": row[0], "text_pair": row[1]} for row in rows]
        if dialect == "plain":
            return {"inputs": texts, "parameters": {"top_k": None}}
        options: dict[str, Any] = {"truncate": True}
        parameters: dict[str, Any] = {"top_k": None, "truncation": True}
        if self._wants_raw_scores:
            options["raw_scores"] = True
            parameters["function_to_apply"] = "none"
        if dialect == "nested":
            return {"inputs": rows, **options}
        return {"inputs": texts, "parameters": parameters, **options}

    def _post(self, questions: Sequence[Question], dialect: Dialect) -> Any:
        """Send one request, and return its parsed reply."""
        address = self._address
        headers = {"Content-Type": "application/json"}
        if self._key and KEY_PLACEHOLDER in address:
            address = address.replace(KEY_PLACEHOLDER, quote(self._key, safe=""))
        elif self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        request = Request(address, json.dumps(self._body(questions, dialect)).encode(), headers)
        try:
            with build_opener(_NoRedirect).open(request, timeout=time_limit()) as response:
                return json.load(response)
        except HTTPError as error:
            raise self._failure(error) from None
        except InvalidURL:
            raise InputError(f"{self._address} is not a valid address.") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", None)
            if isinstance(cause, ConnectionRefusedError | gaierror) and not self._has_answered:
                raise InputError(f"Cannot reach {self._address}: {cause}. Check the address.") from None
            raise TryAgain(without_keys(str(error)) or type(error).__name__, was_read=True) from None

    def _failure(self, error: HTTPError) -> Exception:
        """Return the exception for an error status: a rejection, a retry, or the user's mistake."""
        body = ""
        with suppress(OSError, HTTPException), error:
            body = error.read(10_000).decode(errors="replace")
        reason = f"HTTP {error.code}: {reason_in(body or error.reason)}"
        if error.code in REJECTING_STATUSES:
            return Rejected(reason)
        if error.code in (408, 424, 429) or error.code >= 500:
            return TryAgain(reason, error.headers.get("Retry-After"))
        advice = f"Put its key in ${ENDPOINT_KEY}." if error.code in (401, 403) else "Check the address."
        return InputError(f"{self._address} answered {reason.rstrip('.')}. {advice}")

    def _scores_in(self, reply: Any, row_count: int) -> list[Answer]:
        """Return each row's scores by label."""
        if not isinstance(reply, list):
            raise self._unreadable(reply)
        # For a single text, a server may leave out the outer list.
        is_one_row = row_count == 1 and all(isinstance(item, dict) for item in reply)
        by_row = [reply] if is_one_row else reply
        try:
            answers = [_scores_by_label(row) for row in by_row]
        except (KeyError, TypeError, ValueError):
            raise self._unreadable(reply) from None
        if not all(answer and all(map(math.isfinite, answer.values())) for answer in answers):
            raise self._unreadable(reply)
        return list(answers)

    def _unreadable(self, reply: Any) -> InputError:
        excerpt = shortened(without_keys(json.dumps(reply)), 80)
        return InputError(f"{self._address} answered {excerpt}. It must give a list of {{label, score}} for each text.")


def _scores_by_label(row: Any) -> dict[str, float]:
    """Read one row of a reply, which is a list of {label, score} or just one."""
    items = row if isinstance(row, list) else [row]
    return {str(item["label"]): float(item["score"]) for item in items}
