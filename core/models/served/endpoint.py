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
from despur.core.models.heads import NO_ANSWER_LOGIT
from despur.core.models.model import State
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress

from .answers import Answer, is_open
from .calls import MeteredClient
from .endpoint_client import BATCH_SIZE, EndpointClient
from .model import ServedModel, caller_for, served_facts
from .replies import ReplyFormat, Scores

# Far below any label's probability, for a reply that has no label beside the corpus's.
_NO_OTHER_LABEL = 1e-12
# A reward model is refused if over this share of its first rewards are exactly 1,
_MAX_SATURATED_SHARE = 0.75
# provided that there are at least so many.
_MIN_REWARDS_TO_JUDGE = 4


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> ServedModel:
    """Ask the endpoint about a few rows, check that its replies fit the task, and return it as a model."""
    if not urlsplit(spec.name).hostname:
        raise InputError("Give the address as http://HOST/PATH.")
    model = restore(spec, State(facts=served_facts(spec, data)), resources)
    replies = _replies_among(model.ask_first_rows(data))
    if data.task.loss == "pairs" and _are_saturated(replies):
        raise InputError(
            f"{spec.name} gives nearly every answer a reward of exactly 1, as a sigmoid does to large rewards. "
            "despur asks for raw scores, so have the server return those."
        )
    model.require_fit(replies)
    # Its head depends on the labels that the replies have shown.
    return restore(spec, model.state(), resources)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> "Endpoint":
    """Rebuild an endpoint's model from its facts and its stored answers."""
    connect = partial(EndpointClient, spec.name, wants_raw_scores=state.facts["loss"] == "pairs")
    caller = caller_for(spec, state.facts, resources, connect, identity=None, batch_size=BATCH_SIZE)
    return Endpoint(state.facts, caller, spec.label_map)


class Endpoint(ServedModel):
    """A model behind HTTP. What its scores mean is learned from all its replies so far."""

    def __init__(self, facts: dict[str, Any], caller: MeteredClient, label_map: str | None) -> None:
        super().__init__(facts, caller)
        self._label_map = label_map
        # A saved folder has no stored answers to learn the format from.
        saved_format = {} if caller.answers.path else facts.get("reply_format", {})
        initial_format = msgspec.convert(saved_format, ReplyFormat)
        self._format = initial_format.updated_with(_replies_among(caller.answers.values()))
        self._spot_check.run()
        # The check may have found another model, of which the format of the last says nothing.
        self._format = initial_format.updated_with(_replies_among(caller.answers.values()))
        if self.head.loss == "one":
            others = self._format.other_labels(self.classes, label_map)
            # A server that gives only its likeliest label may yet bring one that the corpus lacks.
            if others or self._format.gives_only_the_likeliest:
                self.head = OpenHead(self.classes, other_labels=tuple(others))

    def require_fit(self, replies: Sequence[Scores]) -> None:
        """Raise if the replies cannot be read as the corpus's labels."""
        self._values(replies)

    def revision(self) -> str | None:
        """Return the answers' revision and the kind of head, since the logits of one kind mean nothing to the other."""
        revision = super().revision()
        if not isinstance(self.head, OpenHead):
            return revision
        return f"{revision}-open" if revision else "open"

    def state(self) -> State:
        """Return its facts, with what is known of the format of its replies."""
        return State(facts=self._facts | {"reply_format": asdict(self._format)})

    def remarks(self, rows: Rows) -> dict[str, Any]:
        """Return the remarks on any served model, and the endpoint's labels that the corpus lacks."""
        remarks = super().remarks(rows)
        if isinstance(self.head, OpenHead):
            remarks["other_labels"] = self._format.other_labels(self.classes, self._label_map)
        return remarks

    def _values(self, answers: Sequence[Answer]) -> Array:
        """Read the replies by their format. With one label a row, a last column is for the likeliest other label."""
        reply_format = self._format.updated_with(_replies_among(answers))
        self._format = reply_format
        read_reply, width = {
            "one": (reply_format.one_label, len(self.classes) + 1),
            "each": (reply_format.several_labels, len(self.classes)),
            "pairs": (reply_format.reward, 1),
        }[self.head.loss]
        values = np.zeros((len(answers), width))
        for row, answer in zip(values, answers, strict=True):
            if is_open(answer):
                row[:] = np.nan
            elif isinstance(answer, list):
                # A file in the older format holds the probabilities of the corpus's labels.
                row[: len(answer)] = answer
            else:
                row[:] = read_reply(answer, self.classes, self._label_map)
        return values

    def _as_logits(self, values: Array) -> Array:
        """Turn `_values` into logits, which for an open head are relative to the other label."""
        if not isinstance(self.head, OpenHead):
            return super()._as_logits(values[:, : len(self.classes)])
        other_logit = np.log(np.maximum(values[:, -1:], _NO_OTHER_LABEL))
        logits = super()._as_logits(values[:, :-1]) - other_logit
        return np.nan_to_num(logits, nan=NO_ANSWER_LOGIT).astype(np.float32)


def _replies_among(answers: Sequence[Answer]) -> list[Scores]:
    return [answer for answer in answers if isinstance(answer, dict)]


def _are_saturated(replies: Sequence[Scores]) -> bool:
    """Return whether nearly all rewards are exactly 1, and so cannot be compared."""
    saturated_count = sum(list(reply.values()) == [1.0] for reply in replies)
    return len(replies) >= _MIN_REWARDS_TO_JUDGE and saturated_count > _MAX_SATURATED_SHARE * len(replies)
