"""A classifier or a reward model behind HTTP, as a Model. Replies are stored as they came, and read when used."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.errors import InputError
from despur.core.models.heads import SILENCE
from despur.core.models.model import State
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress

from .answers import Answer, is_open
from .calls import Calls
from .endpoint_client import BATCH, EndpointClient
from .model import ServedModel, calls_to, served_facts
from .replies import ReplyFormat, Scores

# Far below any label's probability, for a reply that has no label beside the corpus's.
_NO_OTHER_LABEL = 1e-12


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> ServedModel:
    if not urlsplit(spec.name).hostname:
        raise InputError("Give the address as http://HOST/PATH.")
    model = restore(spec, State(facts=served_facts(spec, data)), resources)
    replies = _replies_among(model.greet(data))
    saturated = sum(list(reply.values()) == [1.0] for reply in replies)
    if data.task.loss == "pairs" and len(replies) > 3 and saturated > 0.75 * len(replies):
        raise InputError(
            f"{spec.name} gives nearly every answer a reward of exactly 1, as a sigmoid does to large rewards. "
            "despur asks for raw scores, so have the server return those."
        )
    model.require_fit(replies)
    # Its head depends on the labels that the replies have shown.
    return restore(spec, model.state(), resources)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> "Endpoint":
    connect = partial(EndpointClient, spec.name, wants_raw_scores=state.facts["loss"] == "pairs")
    return Endpoint(state.facts, calls_to(spec, state.facts, resources, connect, None, BATCH), spec.label_map)


class Endpoint(ServedModel):
    def __init__(self, facts: dict[str, Any], calls: Calls, label_map: str | None) -> None:
        super().__init__(facts, calls)
        self._label_map = label_map
        # A saved folder has no stored answers to learn the format from.
        known = msgspec.convert({} if calls.answers.path else facts.get("reply_format", {}), ReplyFormat)
        self._format = known.having_seen(_replies_among(calls.answers.values()))
        self._spot_check.run()
        # The check may have found another model, of which the format of the last says nothing.
        self._format = known.having_seen(_replies_among(calls.answers.values()))
        if self.head.loss == "one":
            others = self._format.other_labels(self.classes, label_map)
            # A server that gives only its likeliest label may yet bring one that the corpus lacks.
            if others or self._format.gives_only_the_likeliest:
                self.head = OpenHead(self.classes, other_labels=tuple(others))

    def require_fit(self, replies: Sequence[Scores]) -> None:
        """Raise if the replies cannot be read as the corpus's labels."""
        self._values(replies)

    def revision(self) -> str | None:
        """Logits that were computed for one kind of head mean nothing to the other."""
        parts = [super().revision(), "open" if isinstance(self.head, OpenHead) else None]
        return "-".join(filter(None, parts)) or None

    def state(self) -> State:
        return State(facts=self._facts | {"reply_format": asdict(self._format)})

    def remarks(self, rows: Rows) -> dict[str, Any]:
        remarks = super().remarks(rows)
        if isinstance(self.head, OpenHead):
            remarks["other_labels"] = self._format.other_labels(self.classes, self._label_map)
        return remarks

    def _values(self, answers: Sequence[Answer]) -> Array:
        reply_format = self._format = self._format.having_seen(_replies_among(answers))
        read, width = {
            "one": (reply_format.one_label, len(self.classes) + 1),
            "each": (reply_format.several_labels, len(self.classes)),
            "pairs": (reply_format.reward, 1),
        }[self.head.loss]
        values = np.zeros((len(answers), width))
        for row, answer in zip(values, answers, strict=True):
            if is_open(answer):
                row[:] = np.nan
            elif isinstance(answer, list):
                # An earlier release stored the probabilities of the corpus's labels.
                row[: len(answer)] = answer
            else:
                row[:] = read(answer, self.classes, self._label_map)
        return values

    def _as_logits(self, values: Array) -> Array:
        if not isinstance(self.head, OpenHead):
            return super()._as_logits(values[:, : len(self.classes)])
        other = np.log(np.maximum(values[:, -1:], _NO_OTHER_LABEL))
        return np.nan_to_num(super()._as_logits(values[:, :-1]) - other, nan=SILENCE).astype(np.float32)


def _replies_among(answers: Sequence[Answer]) -> list[Scores]:
    return [answer for answer in answers if isinstance(answer, dict)]
