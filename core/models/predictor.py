"""A Python object that predicts, as a Model."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.label_pairs import renamed_labels
from despur.core.corpus.labels import label_number
from despur.core.corpus.rows import Rows
from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import label_key
from despur.core.files.chat import plain_prompt

from .estimators import Response, log_odds_of, responses_of, threshold_of, with_shifts
from .heads import Head, stored_head
from .label_map import match_labels
from .model import Model, State, two_sided
from .pretrained_heads import OpenHead, ThresholdedHead, relative_to_others

_BATCH = 2_000
# By how much the label that `predict` gives is put ahead, where the scores alone would give another.
_LEAD = 1e-3


class PythonModel(Model):
    """Its logits are log-odds, or the values of `decision_function`. An estimator's `predict` has the last word."""

    tokens_a_second = 100_000
    runs_without_despur = True

    def __init__(
        self, predictor: Any, head: Head, label_map: str | None, pretrained: bool, response: Response | None = None
    ) -> None:
        """`response` is the estimator's method for its scores, by default the most informative that it has."""
        self.predictor = predictor
        self.label_map = label_map
        self.pretrained = pretrained
        self.response = response or next(iter(responses_of(predictor)), None)
        self._labels = _labels_of(predictor, head, label_map)
        self._width = len(self._labels)
        has_own_labels = self._labels != list(head.classes) or hasattr(predictor, "classes_")
        self.outputs = match_labels(head.classes, self._labels, label_map if has_own_labels else None)
        self._threshold = threshold_of(predictor) if self.response != "predict" and head.loss == "one" else None
        self.head = self._own_head(head)
        # Fitted again on the corpus, it would lose the labels that the corpus lacks.
        self.can_be_retrained = can_be_fitted(predictor) and not isinstance(self.head, OpenHead)

    def _own_head(self, head: Head) -> Head:
        others = [name for output, name in enumerate(self._labels) if output not in self.outputs]
        if others and head.loss == "one":
            return OpenHead(head.classes, other_labels=tuple(others))
        if self._threshold is not None:
            positive = self.outputs.index(self._threshold.output)
            return ThresholdedHead(head.classes, "sigmoid", positive=positive, cut=self._threshold.log_odds)
        return stored_head({"classes": head.classes, "loss": head.loss}, "sigmoid")

    def state(self) -> State:
        facts: dict[str, Any] = {"classes": self.classes, "loss": self.head.loss, "pretrained": self.pretrained}
        if self.response not in (None, *responses_of(self.predictor)[:1]):
            facts["response"] = self.response
        if isinstance(self.head, OpenHead):
            facts["other_labels"] = self.head.other_labels
        return State(facts=facts)

    def unknown_among(self, labels: Sequence[str]) -> list[str]:
        """Return those of the labels that the predictor has no output for."""
        known = set(map(label_key, self._labels))
        return [label for label in labels if label_key(label) not in known]

    def _widened(self, labels: Sequence[str], logit: float) -> Model | None:
        if self.unknown_among(labels):
            return None
        return PythonModel(
            self.predictor, Head((*self.classes, *labels)), self.label_map, self.pretrained, self.response
        )

    def agrees_with_predict(self, rows: Rows) -> bool:
        """Whether its scores give the labels that the estimator's `predict` gives, on all rows that are not ties."""
        if not self._can_decide:
            return True
        inputs = inputs_for(self.predictor, rows)
        with given_texts():
            scores = self._scores(inputs)
            decided = self._decided(scores, inputs)
        return scores.shape == decided.shape and bool(np.abs(decided - scores).max(initial=0) < 10 * _LEAD)

    def folded(self, rows: Rows) -> Model:
        has_place = can_be_fitted(self.predictor) and self.response != "predict" and self.head.loss == "one"
        if not (any(self.head.shifts) and self.response and has_place):
            return self
        shifts = np.zeros(self._width)
        shifts[self.outputs] = self.head.shifts
        estimator = with_shifts(self.predictor, self.response, shifts, compete=isinstance(self.head, OpenHead))
        model = PythonModel(estimator, self.head, self.label_map, self.pretrained)
        model.edits = self.edits
        return model

    def _logits(self, rows: Rows) -> Array:
        return self._logits_of(inputs_for(self.predictor, rows))

    def answers(self, questions: Sequence[tuple[str, ...]]) -> Array:
        """The probabilities of rows that are given as their texts."""
        return self.head.probabilities(self._logits_of([texts[0] if len(texts) == 1 else texts for texts in questions]))

    def _logits_of(self, inputs: Any) -> Array:
        batches = (inputs[start : start + _BATCH] for start in range(0, len(inputs), _BATCH))
        with given_texts():
            scores = np.concatenate([self._decided(self._scores(batch), batch) for batch in batches])
        if not isinstance(self.head, OpenHead):
            return scores[:, self.outputs].astype(np.float32)
        if self.response != "decision_function":
            scores = -np.logaddexp(0, -scores)
        return relative_to_others(scores, self.outputs).astype(np.float32)

    def _scores(self, inputs: Any) -> Array:
        """Return a score for each of the model's own labels, with its own threshold applied."""
        if self.response == "decision_function":
            scores = two_sided(np.reshape(self.predictor.decision_function(inputs), (len(inputs), -1)))
        elif self.response == "predict" and self._can_decide:
            scores = log_odds_of(self._predicted(inputs).astype(np.float64))
        else:
            method = getattr(self.predictor, self.response) if self.response else self.predictor
            scores = log_odds_of(self._checked(method(inputs), len(inputs)))
        if self._threshold is not None:
            toward_positive = np.array([-1, 1] if self._threshold.output == 1 else [1, -1])
            scores = scores - toward_positive * self._threshold.log_odds
        return scores

    @property
    def _can_decide(self) -> bool:
        """Whether it is an estimator with a `predict` of its own."""
        return hasattr(self.predictor, "predict") and hasattr(self.predictor, "classes_") and self.head.loss != "pairs"

    def _predicted(self, inputs: Any) -> Array:
        """Return rows × the model's own labels, true where `predict` gives that label."""
        predictions = self.predictor.predict(inputs)
        if self.head.loss == "each":
            return np.asarray(predictions.toarray() if hasattr(predictions, "toarray") else predictions) > 0
        is_given = np.reshape(predictions, (-1, 1)).astype(object) == np.array(self.predictor.classes_, object)
        if not is_given.any(axis=1).all():
            raise InputError(
                f"The model's predict gives a label that is not in its classes_ ({listed(self._labels)}). "
                "Wrap it in a function, and use py:module:name."
            )
        return is_given

    def _decided(self, scores: Array, inputs: Any) -> Array:
        """Return the scores, moved just so far that they give the labels of `predict`, as they may not in a tie."""
        if not self._can_decide or self.response == "predict":
            return scores
        is_given = self._predicted(inputs)
        if scores.shape != is_given.shape:
            return log_odds_of(is_given.astype(np.float64))
        if self.head.loss == "each":
            return np.where(is_given == (scores > 0), scores, np.where(is_given, _LEAD, -_LEAD))
        best_rival = np.where(is_given, -np.inf, scores).max(axis=1, keepdims=True)
        return np.where(is_given & (scores < best_rival + _LEAD / 100), best_rival + _LEAD, scores)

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


def _labels_of(predictor: Any, head: Head, label_map: str | None) -> list[str]:
    """Return the model's names for its outputs. A function's columns, and those of several labels, have numbers."""
    if hasattr(predictor, "classes_") and head.loss != "each":
        return list(map(str, predictor.classes_))
    is_numbered = label_map and (head.loss == "each" or not hasattr(predictor, "fit"))
    return list(map(str, range(len(head.classes)))) if is_numbered else list(head.classes)


def with_more_classes(classes: Array, labels: Sequence[str]) -> Array:
    """Return an estimator's `classes_` with more labels. Numbers stay numbers, unless a new label is a word."""
    if not labels:
        return classes
    if classes.dtype.kind in "iu" and all(label.isdigit() for label in labels):
        return np.append(classes, list(map(int, labels)))
    return np.array([*classes.tolist(), *labels], object if classes.dtype.kind != "U" else None)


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
