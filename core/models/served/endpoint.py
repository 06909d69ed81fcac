"""A classifier behind HTTP, by the Hugging Face protocol for text classification."""

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from http.client import HTTPException
from socket import gaierror
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import numpy as np

from ...corpus.label_pairs import renamed_labels
from ...display import listed, shortened
from ...errors import InputError, Option
from ...formats.cells import label_key
from ...progress import Progress
from ..model import State
from ..spec import ModelSpec, Resources, TrainingData
from .calls import Question, TryAgain
from .model import ServedModel, calls_to, served_facts, time_limit

KEY = "DESPUR_API_KEY"
# The most that Text Embeddings Inference takes, unless it is started with another limit.
_BATCH = 32


def train(spec: ModelSpec, data: TrainingData, resources: Resources, progress: Progress) -> ServedModel:
    address = urlsplit(spec.name)
    if not address.hostname or address.username or re.search(r"(?i)(key|token|secret|sig\w*)=", address.query):
        raise InputError(
            f"Give the address as http://HOST/PATH, with no key in it, since it is stored. Put a key in ${KEY}."
        )
    return restore(spec, State(facts=served_facts(spec, data)), resources)


def restore(spec: ModelSpec, state: State, resources: Resources) -> ServedModel:
    connect = partial(_Endpoint, spec, state.facts["classes"], state.facts["loss"])
    return ServedModel(state.facts, calls_to(spec, state.facts, resources, connect, None, _BATCH))


class _NoRedirect(HTTPRedirectHandler):
    """A redirect would take the key and the rows to an address that the user never named."""

    def redirect_request(self, *_: Any) -> None:
        return None


class _Endpoint:
    """Text Embeddings Inference wants each text in a list of its own. It refuses three bare texts, but takes two for
    one pair, so two are never sent bare until the server has shown which kind it is.
    """

    def __init__(self, spec: ModelSpec, classes: Sequence[str], loss: str) -> None:
        self._spec, self._classes, self._loss = spec, classes, loss
        self._nests: bool | None = None
        self._most = _BATCH

    def __call__(self, questions: Sequence[Question]) -> list[Any]:
        if len(questions) > self._most or (len(questions) == 2 and self._nests is None):
            return [*self(questions[: len(questions) // 2]), *self(questions[len(questions) // 2 :])]
        nests = self._nests
        try:
            reply = self._post(questions)
        except HTTPError as error:
            if error.code == 413 and len(questions) > 1:
                self._most = len(questions) // 2
            elif error.code in (400, 422) and nests is None:
                self._nests = True
            else:
                raise self._failure(error) from None
            return self(questions)
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(getattr(error, "reason", None), ConnectionRefusedError | gaierror) and nests is None:
                raise InputError(f"Cannot reach {self._spec.name}: {error.reason}. Check the address.") from None  # type: ignore[union-attr]
            raise TryAgain(str(error) or type(error).__name__, was_read=True) from None
        if not isinstance(reply, list):
            raise self._misfit(reply)
        self._nests = nests or (False if len(questions) > 2 else nests)
        is_one = len(questions) == 1 and all(isinstance(item, dict) for item in reply)
        return [
            self._answer(scores if isinstance(scores, list) else [scores]) for scores in ([reply] if is_one else reply)
        ]

    def _post(self, questions: Sequence[Question]) -> Any:
        bare = [texts[0] if len(texts) == 1 else {"text": texts[0], "text_pair": texts[1]} for texts in questions]
        body = (
            {"inputs": questions, "truncate": True} if self._nests else {"inputs": bare, "parameters": {"top_k": None}}
        )
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if (key := os.environ.get(KEY)) else {}
        )
        request = Request(self._spec.name, json.dumps(body).encode(), headers)
        with build_opener(_NoRedirect).open(request, timeout=time_limit()) as response:
            return json.load(response)

    def _answer(self, scores: list[Any]) -> list[float]:
        """Labels that a server leaves out share what is left."""
        try:
            names, values = [str(item["label"]) for item in scores], [float(item["score"]) for item in scores]
        except (KeyError, TypeError, ValueError):
            raise self._misfit(scores) from None
        if self._loss == "pairs":
            return values[:1]
        keys = [label_key(name).removeprefix("label_") for name in names]
        ours = renamed_labels([*names, *keys], self._classes, self._spec.label_map)
        given = dict(zip(map(label_key, ours), values * 2, strict=True))
        found = np.array([given.get(label_key(name), np.nan) for name in self._classes])
        if np.isnan(found).all() or (len(names) > 1 and (~np.isnan(found)).sum() < min(len(names), len(found))):
            pairs = ",".join(f"{one}={other}" for one, other in zip(self._classes, sorted(names), strict=False))
            cause = f"The corpus's labels ({listed(self._classes)}) do not match the model's ({listed(sorted(names))})."
            raise InputError(f"{cause} Pair them one to one, as in: ", Option("label_map", pairs))
        rest = max(1 - sum(values), 0) / max(np.isnan(found).sum(), 1) * (self._loss == "one")
        return list(np.nan_to_num(found, nan=rest).tolist())

    def _failure(self, error: HTTPError) -> Exception:
        if error.code in (408, 424, 429) or error.code >= 500:
            return TryAgain(f"HTTP {error.code}", error.headers.get("Retry-After"))
        way = f" Put its key in ${KEY}." if error.code in (401, 403) else " Check the address."
        return InputError(f"{self._spec.name} answered HTTP {error.code}, {error.reason}.{way}")

    def _misfit(self, reply: Any) -> InputError:
        said = shortened(json.dumps(reply).replace(os.environ.get(KEY) or "\0", "…"), 80)
        return InputError(f"{self._spec.name} answered {said}. It must give a list of {{label, score}} for each text.")
