"""A Python object that predicts, as a Model."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..corpus.label_pairs import renamed_labels
from ..corpus.labels import label_number
from ..corpus.rows import Rows
from ..display import listed
from ..errors import InputError, Option
from ..formats.chat import plain_prompt
from .heads import Head
from .label_map import match_labels
from .model import Model, State, two_sided

_BATCH = 2_000
_SMALLEST_CHANCE = 1e-7


class PythonModel(Model):
    """Its logits are log-odds, or the values of `decision_function` where there are no probabilities."""

    tokens_a_second = 100_000

    def __init__(self, predictor: Any, head: Head, label_map: str | None, pretrained: bool) -> None:
        self.predictor, self.head, self.pretrained, classes = (
            predictor,
            replace(head, link="sigmoid"),
            pretrained,
            head.classes,
        )
        self.label_map, self.can_be_retrained = label_map, can_be_fitted(predictor)
        # A function's columns go by their numbers, from 0.
        own = getattr(
            predictor, "classes_", range(len(classes)) if label_map and not hasattr(predictor, "fit") else None
        )
        # For several labels, scikit-learn knows its columns by no names.
        own = None if head.loss == "each" and not label_map else range(len(classes)) if head.loss == "each" else own
        self.outputs = (
            list(range(len(classes))) if own is None else match_labels(classes, list(map(str, own)), label_map)
        )
        self._width = len(classes if own is None else own)

    def state(self) -> State:
        return State(facts={"classes": self.classes, "loss": self.head.loss, "pretrained": self.pretrained})

    def shipped(self) -> Any | None:
        """An object whose own `predict` keeps the threshold, where scikit-learn has a way to say that."""
        if not any(self.head.shifts):
            return self.predictor
        if not (self.can_be_retrained and self.head.outputs == 1 and self._width == 2):
            return None
        from sklearn.frozen import FrozenEstimator
        from sklearn.model_selection import FixedThresholdClassifier

        cut, has_chances = self.head.threshold(self.outputs.index(1)), hasattr(self.predictor, "predict_proba")
        threshold = cut if has_chances else float(np.log(cut / (1 - cut)))
        # A frozen estimator learns nothing from these rows.
        return FixedThresholdClassifier(FrozenEstimator(self.predictor), threshold=threshold).fit(
            ["", ""], self.predictor.classes_
        )

    def _logits(self, rows: Rows) -> Array:
        texts = inputs_for(self.predictor, rows)
        with given_texts():
            parts = [self._score(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        return np.concatenate(parts)[:, self.outputs].astype(np.float32)

    def answers(self, questions: Sequence[tuple[str, ...]]) -> Array:
        """The probabilities of rows that are given as their texts."""
        with given_texts():
            scores = self._score([texts[0] if len(texts) == 1 else texts for texts in questions])
        return self.head.probabilities(scores[:, self.outputs])

    def _score(self, texts: Any) -> Array:
        if not hasattr(self.predictor, "predict_proba") and hasattr(self.predictor, "decision_function"):
            return two_sided(np.reshape(self.predictor.decision_function(texts), (len(texts), -1)))
        chances = self._checked(getattr(self.predictor, "predict_proba", self.predictor)(texts), len(texts))
        chances = np.clip(chances, _SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE)
        return np.log(chances / (1 - chances))

    def _checked(self, answer: Any, rows: int) -> Array:
        wanted = f"Return one row a text and one column a label, in the order {', '.join(self.classes)}."
        if isinstance(answer, list | tuple | np.ndarray) and len(answer) and isinstance(answer[0], str):
            names = renamed_labels(list(map(str, answer)), self.classes, self.label_map)
            answer = np.eye(self._width)[[self.outputs[label_number(self.classes, name)] for name in names]]
        elif self._width > 2 and np.shape(answer) == (rows,) and self.head.loss == "one":
            answer = np.eye(self._width)[[label_number(self.classes, str(name)) for name in answer]]
        try:
            chances = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"The model returned a {type(answer).__name__} that is not an array of probabilities. {wanted}"
            ) from None
        if chances.shape == (self._width, rows, 2):
            chances = chances[:, :, 1].T
        if self.head.outputs == 1 and self._width == 2 and chances.shape in ((rows,), (rows, 1)):
            chances = np.column_stack([1 - chances, chances])
        if chances.shape != (rows, self._width):
            raise InputError(
                f"The model returned the shape {chances.shape} for {rows} texts, not {(rows, self._width)}. {wanted}"
            )
        if not ((chances >= -1e-6) & (chances <= 1 + 1e-6)).all():
            raise InputError("The model returned values outside 0 to 1. Return probabilities, not logits.")
        return chances


class PythonReward(PythonModel):
    """A function gives each answer a score: of a list of answers, or of a list of prompts and one of answers."""

    def _logits(self, rows: Rows) -> Array:
        if can_be_fitted(self.predictor):
            return super()._logits(rows)
        prompts = rows.pairs.prompt_texts if rows.pairs else [""] * len(rows)
        return two_sided(self.answers(list(zip(map(plain_prompt, prompts), rows.texts.cells(), strict=True))))

    def answers(self, questions: Sequence[tuple[str, ...]]) -> Array:
        needed = [it for it in inspect.signature(self.predictor).parameters.values() if it.default is it.empty]
        scores = self.predictor(*[list(column) for column in zip(*questions, strict=True)][len(needed) < 2 :])
        try:
            return np.asarray(scores, np.float32).reshape(len(questions), -1)[:, -1:]
        except ValueError:
            raise InputError(
                f"A reward model must return one number for each of the {len(questions):,} answers."
            ) from None


def can_be_fitted(predictor: Any) -> bool:
    return hasattr(predictor, "fit") and hasattr(predictor, "get_params")


def inputs_of(rows: Rows) -> list[Any]:
    """Strings, or a tuple of strings for each pair."""
    columns = rows.texts.columns()
    return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))


def inputs_for(predictor: Any, rows: Rows) -> Any:
    """A data frame, for a pipeline that picks its columns by name."""
    first = predictor.steps[0][1] if hasattr(predictor, "steps") else predictor
    picked = [
        name
        for *_, own in getattr(first, "transformers", ())
        for name in ([own] if isinstance(own, str) else own if isinstance(own, list) else [])
    ]
    if not (names := picked or list(getattr(predictor, "feature_names_in_", ()))):
        return inputs_of(rows)
    import pandas as pd

    fields, columns = rows.texts.fields, rows.texts.columns()
    fields = tuple(names[:1]) if len(set(names)) == len(fields) == 1 else fields
    if others := sorted(set(map(str, names)) - set(fields)):
        raise InputError(
            f"The model also reads the column {listed(others)}, "
            f"and despur gives it only the text ({listed(fields)}). Add each with ",
            Option("text"),
            ", or wrap the model in a function of the text.",
        )
    frame = pd.DataFrame(dict(zip(fields, columns, strict=True)))
    return frame.reindex(columns=getattr(predictor, "feature_names_in_", fields))


@contextmanager
def given_texts() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not any(sign in str(error) for sign in ("could not convert string", "Expected 2D array", "bytes/strings")):
            raise
        raise InputError(
            "The model must take texts, and this one wants numbers. "
            "Put a vectoriser before it, as in make_pipeline(TfidfVectorizer(), model)."
        ) from None
