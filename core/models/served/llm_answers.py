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
"""The field of the JSON object that an LLM is asked to answer with."""
_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_START_OF_THOUGHT = re.compile(r"<think(?:ing)?>|\[THINK\]")
_NEGATION = re.compile(r"(?i)\b(no|not|non|none|neither|nor|never|cannot|false|hardly|without|whether)\b|n['’]t\b")
# White space, and perhaps the opening of the JSON object up to its label.
_BEFORE_THE_LABEL = re.compile(rf'\s*(\{{\s*"{LABEL_FIELD}"\s*:\s*")?')

# Stands in a sentence where a label was found.
_LABEL_MARK = "\0"
# A label that is followed by a number, as in "toxic: 0.1".
_SCORED_LABEL = re.compile(rf"{_LABEL_MARK}\W*[:=]\s*\d")
# Log-probabilities are used only if the tokens that begin a label have more than this probability in all.
_MIN_LABEL_MASS = 0.5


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
    bare_labels = {_exact_label(line, labels) for line in lines[:1] + lines[-1:]} - {None}
    if bare_labels:
        return bare_labels.pop() if len(bare_labels) == 1 else None
    return _label_in_sentence(text, labels)


def _exact_label(text: str, labels: Sequence[str]) -> int | None:
    """Return the label that a text is, apart from its case and any punctuation around it."""
    names = [label.casefold() for label in labels]
    for form in (text.strip(), re.sub(r"^\W+|[^\w?]+$", "", text)):
        if form.casefold() in names:
            return names.index(form.casefold())
    return None


def _as_object(text: str) -> dict[str, Any] | None:
    """Return a text as a JSON object, even if it is in a code fence, or None if it is not one."""
    with suppress(ValueError):
        value = json.loads(re.sub(r"^```\w*|```$", "", text.strip()))
        if isinstance(value, dict):
            return value
    return None


def _label_in_object(fields: dict[str, Any], labels: Sequence[str]) -> int | None:
    """Return the one label that a JSON object gives, as a value or as a key that is true.

    Of two labels, one that is false gives the other.
    """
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
    """Return the only label that prose names, unless it is negated, questioned or followed by a score."""
    named = set()
    # The longest first, so that "not toxic" is not also taken for "toxic".
    for label in sorted(range(len(labels)), key=lambda label: -len(labels[label])):
        text, count = re.subn(_label_pattern(labels[label]), _LABEL_MARK, text)
        if count:
            named.add(label)
    sentences = [sentence for sentence in re.split(r"(?<=[.!?])\s", text) if _LABEL_MARK in sentence]
    is_unclear = any(_NEGATION.search(sentence) or "?" in sentence for sentence in sentences)
    if len(named) != 1 or is_unclear or _SCORED_LABEL.search(text):
        return None
    return named.pop()


def _label_pattern(name: str) -> str:
    """Return a regular expression that finds a label in prose."""
    escaped = re.escape(name)
    if len(name) == 1:
        # A letter counts only where it is no word of the sentence, as "A" is in "A good answer".
        return rf"(?<=[\w:] ){escaped}\b|(?<!\w){escaped}(?=[^\w ]| is\b|$)"
    return rf"(?i)(?<!\w){escaped}(?!\w)"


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
    token_ends = np.cumsum([len(token.token) for token in tokens])
    first_token = tokens[int(np.searchsorted(token_ends, start, side="right"))]

    shares = np.zeros(len(labels))
    for alternative in first_token.top_logprobs or ():
        prefix = alternative.token.strip(' \n":').casefold()
        matches = [label for label, name in enumerate(labels) if prefix and name.casefold().startswith(prefix)]
        if len(matches) == 1:
            shares[matches[0]] += math.exp(alternative.logprob)
    return list((shares / shares.sum()).tolist()) if shares.sum() > _MIN_LABEL_MASS else None
