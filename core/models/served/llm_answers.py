"""Reads the label, and its probability, from what an LLM said. An unclear answer gives none."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from despur.core.models.keys import without_keys

from .answers import Answer
from .model import IN_A_SENTENCE

LABEL_FIELD = "label"
_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_START_OF_THOUGHT = re.compile(r"<think(?:ing)?>|\[THINK\]")
_NEGATION = re.compile(r"(?i)\b(no|not|non|none|neither|nor|never|cannot|false|hardly|without|whether)\b|n['’]t\b")
_BEFORE_THE_LABEL = re.compile(rf'\s*(\{{\s*"{LABEL_FIELD}"\s*:\s*")?')


def read_choice(choice: Any, labels: Sequence[str]) -> Answer:
    """Return the probability of each label from one choice of a chat completion, or else what it said."""
    text = _END_OF_THOUGHT.split(choice.message.content or "")[-1]
    if choice.finish_reason == "length" or _START_OF_THOUGHT.search(text):
        return "(cut off before it had answered)"
    if choice.finish_reason == "content_filter":
        return "(stopped by a content filter)"
    label = label_named(text, labels)
    if label is None:
        return without_keys(text.strip() or getattr(choice.message, "refusal", None) or "(nothing)")
    probabilities = _probabilities(choice, text, labels)
    if probabilities is None or np.argmax(probabilities) != label:
        probabilities = np.eye(len(labels))[label].tolist()
    is_sentence = _as_object(text) is None and len(text.split()) > len(labels[label].split()) + 1
    return {IN_A_SENTENCE: probabilities} if is_sentence else probabilities


def label_named(text: str, labels: Sequence[str]) -> int | None:
    """Return the one label that an answer gives: as JSON, alone on its first or last line, or in a plain sentence."""
    if (fields := _as_object(text)) is not None:
        return _label_in_object(fields, labels)
    lines = text.strip().splitlines()
    alone = {_exact_label(line, labels) for line in lines[:1] + lines[-1:]} - {None}
    if alone:
        return alone.pop() if len(alone) == 1 else None
    return _label_in_sentence(text, labels)


def _exact_label(text: str, labels: Sequence[str]) -> int | None:
    names = [label.casefold() for label in labels]
    for form in (text.strip(), re.sub(r"^\W+|[^\w?]+$", "", text)):
        if form.casefold() in names:
            return names.index(form.casefold())
    return None


def _as_object(text: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        value = json.loads(re.sub(r"^```\w*|```$", "", text.strip()))
        if isinstance(value, dict):
            return value
    return None


def _label_in_object(fields: dict[str, Any], labels: Sequence[str]) -> int | None:
    """A label is given as a value, or as a key that is true. Of two labels, one that is false gives the other."""
    if LABEL_FIELD in fields:
        return _exact_label(str(fields[LABEL_FIELD]), labels)
    given: set[int | None] = set()
    for key, value in fields.items():
        label = _exact_label(key, labels)
        if isinstance(value, bool) and label is not None:
            if value:
                given.add(label)
            elif len(labels) == 2:
                given.add(1 - label)
        elif isinstance(value, str | int):
            given.add(_exact_label(str(value), labels))
    given.discard(None)
    return given.pop() if len(given) == 1 else None


def _label_in_sentence(text: str, labels: Sequence[str]) -> int | None:
    """It must name one label, and that in no sentence that is a question or has a negation."""
    named = set()
    # The longest first, so that "not toxic" is not also taken for "toxic".
    for label in sorted(range(len(labels)), key=lambda label: -len(labels[label])):
        name = re.escape(labels[label])
        # A letter counts only where it is no word of the sentence.
        is_letter = len(labels[label]) == 1
        pattern = rf"(?<=[\w:] ){name}\b|(?<!\w){name}(?=[^\w ]| is\b|$)" if is_letter else rf"(?i)(?<!\w){name}(?!\w)"
        text, count = re.subn(pattern, "\0", text)
        if count:
            named.add(label)
    sentences = [sentence for sentence in re.split(r"(?<=[.!?])\s", text) if "\0" in sentence]
    is_unclear = any(_NEGATION.search(sentence) or "?" in sentence for sentence in sentences)
    is_scored = re.search(r"\0\W*[:=]\s*\d", text)
    return named.pop() if len(named) == 1 and not (is_unclear or is_scored) else None


def _probabilities(choice: Any, text: str, labels: Sequence[str]) -> list[float] | None:
    """Return each label's share at the token where the answer's label begins, if the server gave log-probabilities."""
    tokens = (choice.logprobs and choice.logprobs.content) or []
    opening = _BEFORE_THE_LABEL.match(text)
    assert opening is not None
    answer = text[opening.end() :].rstrip()
    # Tokens may include the model's thoughts, so the answer is looked for from their end.
    start = "".join(token.token for token in tokens).rfind(answer)
    if not any(answer.casefold().startswith(label.casefold()) for label in labels) or start < 0:
        return None
    ends = np.cumsum([len(token.token) for token in tokens])
    shares = np.zeros(len(labels))
    for rival in tokens[int(np.searchsorted(ends, start, side="right"))].top_logprobs or ():
        prefix = rival.token.strip(' \n":').casefold()
        matches = [label for label, name in enumerate(labels) if prefix and name.casefold().startswith(prefix)]
        if len(matches) == 1:
            shares[matches[0]] += math.exp(rival.logprob)
    return list((shares / shares.sum()).tolist()) if shares.sum() > 0.5 else None
