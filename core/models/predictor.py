"""Wraps a Python predictor, which is a function or a scikit-learn estimator, as a `Model`."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.label_pairs import renamed_labels
from despur.core.corpus.labels import label_number
from despur.core.corpus.rows import Rows
from despur.core.display import listed
from despur.core.errors import InputError
from despur.core.files.cells import label_key
from despur.core.files.chat import plain_prompt

from .estimators import Response, can_be_fitted, log_odds_of, responses_of, threshold_of, with_shifts
from .heads import Head, stored_head
from .label_map import match_labels
from .model import Model, State, two_sided
from .predictor_inputs import inputs_for, requiring_text_input
from .pretrained_heads import OpenHead, ThresholdedHead, relative_to_others

# The most rows in one call of the predictor.
_BATCH_SIZE = 2_000
# How far outside 0 to 1 rounding may put a probability.
_PROBABILITY_SLACK = 1e-6
# By how much the label that `predict` gives is put ahead, where the scores alone would give another.
_LEAD = 1e-3


class PythonModel(Model):
    """A classifier that is a Python function or a scikit-learn estimator.

    Its logits are log-odds, or the values of `decision_function`. Where they disagree with an estimator's `predict`,
    that has the last word.
    """

    tokens_a_second = 100_000
    runs_without_despur = True

    def __init__(
        self, predictor: Any, head: Head, label_map: str | None, pretrained: bool, response: Response | None = None
    ) -> None:
        """Wrap a predictor. `response` is the method that gives its scores, by default its most informative."""
        self.predictor = predictor
        self.label_map = label_map
        self.pretrained = pretrained
        self.response = response or next(iter(responses_of(predictor)), None)
        self._labels = _labels_of(predictor, head, label_map)
        self._label_count = len(self._labels)
        has_own_labels = self._labels != list(head.classes) or hasattr(predictor, "classes_")
        self.outputs = match_labels(head.classes, self._labels, label_map if has_own_labels else None)
        """For each of the corpus's labels, the predictor's column."""
        self._threshold = threshold_of(predictor) if self.response != "predict" and head.loss == "one" else None
        self.head = self._adapted_head(head)
        # Fitted again on the corpus, it would lose the labels that the corpus lacks.
        self.can_be_retrained = can_be_fitted(predictor) and not isinstance(self.head, OpenHead)

    def _adapted_head(self, head: Head) -> Head:
        """Return a head for the corpus's labels that allows for the predictor's other labels or threshold."""
        others = [name for output, name in enumerate(self._labels) if output not in self.outputs]
        if others and head.loss == "one":
            return OpenHead(head.classes, other_labels=tuple(others))
        if self._threshold is not None:
            positive = self.outputs.index(self._threshold.output)
            return ThresholdedHead(head.classes, "sigmoid", positive=positive, cut=self._threshold.log_odds)
        return stored_head({"classes": head.classes, "loss": head.loss}, "sigmoid")

    def state(self) -> State:
        """Return the facts that are needed to wrap the predictor again. It is not stored itself."""
        facts: dict[str, Any] = {"classes": self.classes, "loss": self.head.loss, "pretrained": self.pretrained}
        default_response = next(iter(responses_of(self.predictor)), None)
        if self.response not in (None, default_response):
            facts["response"] = self.response
        if isinstance(self.head, OpenHead):
            facts["other_labels"] = self.head.other_labels
        return State(facts=facts)

    def unknown_among(self, labels: Sequence[str]) -> list[str]:
        """Return those of the labels that the predictor has no output for, which widening it must add."""
        known = set(map(label_key, self._labels))
        return [label for label in labels if label_key(label) not in known]

    def _widened(self, labels: Sequence[str], logit: float) -> Model | None:
        if self.unknown_among(labels):
            return None
        head = Head((*self.classes, *labels))
        return PythonModel(self.predictor, head, self.label_map, self.pretrained, self.response)

    def agrees_with_predict(self, rows: Rows) -> bool:
        """Return whether the scores give the labels of the estimator's `predict`, on all rows that are not ties."""
        if not self._has_predict:
            return True
        inputs = inputs_for(self.predictor, rows)
        with requiring_text_input():
            scores = self._scores(inputs)
            aligned = self._aligned_with_predict(scores, inputs)
        if scores.shape != aligned.shape:
            return False
        return bool(np.abs(aligned - scores).max(initial=0) < 10 * _LEAD)

    def folded(self, rows: Rows) -> Model:
        """Return a model whose estimator applies the thresholds itself, where scikit-learn can express them."""
        can_hold_shifts = can_be_fitted(self.predictor) and self.response != "predict" and self.head.loss == "one"
        if not (any(self.head.shifts) and self.response and can_hold_shifts):
            return self
        shifts = np.zeros(self._label_count)
        shifts[self.outputs] = self.head.shifts
        estimator = with_shifts(self.predictor, self.response, shifts, compete=isinstance(self.head, OpenHead))
        model = PythonModel(estimator, self.head, self.label_map, self.pretrained)
        model.edits = self.edits
        return model

    def _logits(self, rows: Rows) -> Array:
        return self._logits_of(inputs_for(self.predictor, rows))

    def answers(self, questions: Sequence[tuple[str, ...]]) -> Array:
        """Return the probabilities of rows that are each given as a tuple of texts."""
        inputs = [texts[0] if len(texts) == 1 else texts for texts in questions]
        return self.head.probabilities(self._logits_of(inputs))

    def _logits_of(self, inputs: Any) -> Array:
        """Run the predictor in batches, and return the logits of the corpus's labels."""
        batch_scores = []
        with requiring_text_input():
            for start in range(0, len(inputs), _BATCH_SIZE):
                batch = inputs[start : start + _BATCH_SIZE]
                batch_scores.append(self._aligned_with_predict(self._scores(batch), batch))
        scores = np.concatenate(batch_scores)
        if not isinstance(self.head, OpenHead):
            return scores[:, self.outputs].astype(np.float32)
        if self.response != "decision_function":
            # From log-odds to log-probabilities.
            scores = -np.logaddexp(0, -scores)
        return relative_to_others(scores, self.outputs).astype(np.float32)

    def _scores(self, inputs: Any) -> Array:
        """Return a score for each of the model's own labels, with its own threshold applied."""
        if self.response == "decision_function":
            decisions = self.predictor.decision_function(inputs)
            scores = two_sided(np.reshape(decisions, (len(inputs), -1)))
        elif self.response == "predict" and self._has_predict:
            scores = log_odds_of(self._predicted_mask(inputs).astype(np.float64))
        else:
            method = getattr(self.predictor, self.response) if self.response else self.predictor
            scores = log_odds_of(self._as_probabilities(method(inputs), len(inputs)))
        if self._threshold is not None:
            toward_positive = np.array([-1, 1] if self._threshold.output == 1 else [1, -1])
            scores = scores - toward_positive * self._threshold.log_odds
        return scores

    @property
    def _has_predict(self) -> bool:
        """Whether it is an estimator with a `predict` of its own."""
        return hasattr(self.predictor, "predict") and hasattr(self.predictor, "classes_") and self.head.loss != "pairs"

    def _predicted_mask(self, inputs: Any) -> Array:
        """Return a mask of rows × the model's own labels, true where `predict` gives that label."""
        predictions = self.predictor.predict(inputs)
        if self.head.loss == "each":
            return np.asarray(predictions.toarray() if hasattr(predictions, "toarray") else predictions) > 0
        is_predicted = np.reshape(predictions, (-1, 1)).astype(object) == np.array(self.predictor.classes_, object)
        if not is_predicted.any(axis=1).all():
            raise InputError(
                f"The model's predict gives a label that is not in its classes_ ({listed(self._labels)}). "
                "Wrap it in a function, and use py:module:name."
            )
        return is_predicted

    def _aligned_with_predict(self, scores: Array, inputs: Any) -> Array:
        """Return the scores, moved just so far that they give the labels of `predict`, as they may not in a tie."""
        if not self._has_predict or self.response == "predict":
            return scores
        is_predicted = self._predicted_mask(inputs)
        if scores.shape != is_predicted.shape:
            return log_odds_of(is_predicted.astype(np.float64))
        if self.head.loss == "each":
            agrees = is_predicted == (scores > 0)
            return np.where(agrees, scores, np.where(is_predicted, _LEAD, -_LEAD))
        best_rival = np.where(is_predicted, -np.inf, scores).max(axis=1, keepdims=True)
        lacks_lead = is_predicted & (scores < best_rival + _LEAD / 100)
        return np.where(lacks_lead, best_rival + _LEAD, scores)

    def _as_probabilities(self, result: Any, row_count: int) -> Array:
        """Read what the predictor returned as probabilities of rows × its own labels, or raise if that cannot be."""
        advice = f"Return one row a text and one column a label, in the order {', '.join(self.classes)}."
        result = self._one_hot_if_labels(result, row_count)
        try:
            probabilities = np.asarray(result, np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"The model returned a {type(result).__name__} that is not an array of probabilities. {advice}"
            ) from None

        if probabilities.shape == (self._label_count, row_count, 2):
            # A multi-output estimator gives the probabilities of no and yes for each label in turn.
            probabilities = probabilities[:, :, 1].T
        is_binary = self.head.outputs == 1 and self._label_count == 2
        if is_binary and probabilities.shape in ((row_count,), (row_count, 1)):
            probabilities = np.column_stack([1 - probabilities, probabilities])

        shape = (row_count, self._label_count)
        if probabilities.shape != shape:
            raise InputError(
                f"The model returned the shape {probabilities.shape} for {row_count} texts, not {shape}. {advice}"
            )
        if not ((probabilities >= -_PROBABILITY_SLACK) & (probabilities <= 1 + _PROBABILITY_SLACK)).all():
            raise InputError("The model returned values outside 0 to 1. Return probabilities, not logits.")
        return probabilities

    def _one_hot_if_labels(self, result: Any, row_count: int) -> Any:
        """Turn a result that is one label a row, by name or by number, into one-hot rows. Leave any other as it is."""
        if isinstance(result, list | tuple | np.ndarray) and len(result) and isinstance(result[0], str):
            names = renamed_labels(list(map(str, result)), self.classes, self.label_map)
            columns = [self.outputs[label_number(self.classes, name)] for name in names]
        elif self._label_count > 2 and np.shape(result) == (row_count,) and self.head.loss == "one":
            columns = [label_number(self.classes, str(label)) for label in result]
        else:
            return result
        return np.eye(self._label_count)[columns]


class PythonReward(PythonModel):
    """A reward model in Python. A function takes a list of answers, or a list of prompts and a list of answers."""

    def _logits(self, rows: Rows) -> Array:
        if can_be_fitted(self.predictor):
            return super()._logits(rows)
        prompts = rows.pairs.prompt_texts if rows.pairs else [""] * len(rows)
        questions = list(zip(map(plain_prompt, prompts), rows.texts.cells(), strict=True))
        return two_sided(self.answers(questions))

    def answers(self, questions: Sequence[tuple[str, ...]]) -> Array:
        """Return the reward of each (prompt, answer), as a column. Of several numbers a row, the last counts."""
        parameters = inspect.signature(self.predictor).parameters.values()
        required_count = sum(parameter.default is parameter.empty for parameter in parameters)
        arguments = [list(column) for column in zip(*questions, strict=True)]
        if required_count < 2:
            # The function takes no prompts.
            arguments = arguments[1:]
        rewards = self.predictor(*arguments)
        try:
            return np.asarray(rewards, np.float32).reshape(len(questions), -1)[:, -1:]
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
