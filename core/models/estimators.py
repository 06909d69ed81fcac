"""Reads and sets the thresholds and classes of scikit-learn estimators, with scikit-learn's own parts alone."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from despur.core.arrays import Array

Response = Literal["predict_proba", "decision_function", "predict"]
"""The method of an estimator that gives its scores."""
SMALLEST_PROBABILITY = 1e-7
"""Probabilities are kept this far from 0 and 1, so that their log-odds are finite."""


@dataclass(frozen=True)
class Threshold:
    """The threshold of a binary estimator, which predicts one class where that class's score reaches `value`."""

    response: Response
    output: int
    """The place of that class in `classes_`."""
    value: float

    @property
    def log_odds(self) -> float:
        """The threshold on the scale of the logits."""
        return float(log_odds_of(np.array(self.value))) if self.response == "predict_proba" else self.value


def log_odds_of(probabilities: Array) -> Array:
    """Return the log-odds of probabilities, clipped so that they are finite."""
    clipped = np.clip(probabilities, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def can_be_fitted(predictor: Any) -> bool:
    """Return whether a predictor is a scikit-learn estimator, which can be cloned and fitted."""
    return hasattr(predictor, "fit") and hasattr(predictor, "get_params")


def with_more_classes(classes: Array, labels: Sequence[str]) -> Array:
    """Return an estimator's `classes_` with more labels. Numbers stay numbers, unless a new label is a word."""
    if not labels:
        return classes
    if classes.dtype.kind in "iu" and all(label.isdigit() for label in labels):
        return np.append(classes, list(map(int, labels)))
    return np.array([*classes.tolist(), *labels], object if classes.dtype.kind != "U" else None)


def responses_of(estimator: Any) -> list[Response]:
    """Return the methods that may give an estimator's scores, the most informative first. A function has none."""
    if (threshold := threshold_of(estimator)) is not None:
        return [threshold.response, "predict"]
    methods: list[Response] = ["predict_proba", "decision_function"]
    if hasattr(estimator, "classes_"):
        methods.append("predict")
    return [method for method in methods if hasattr(estimator, method)]


def threshold_of(estimator: Any) -> Threshold | None:
    """Return the threshold of a `FixedThresholdClassifier` or `TunedThresholdClassifierCV` in the estimator."""
    holder = _threshold_holder(estimator)
    if holder is None:
        return None
    response = holder.response_method
    if response == "auto":
        response = "predict_proba" if hasattr(holder, "predict_proba") else "decision_function"
    if hasattr(holder, "best_threshold_"):
        value = holder.best_threshold_
        positive_label = holder._curve_scorer._get_pos_label()
    else:
        value = holder.threshold
        positive_label = holder.pos_label
    if value == "auto":
        value = 0.5 if response == "predict_proba" else 0.0
    output = 1 if positive_label is None else list(holder.classes_).index(positive_label)
    return Threshold(response, output, float(value))


def with_shifts(estimator: Any, response: Response, shifts: Array, compete: bool) -> Any:
    """Return an estimator whose `predict` first adds a shift to the score of each of its classes.

    Scores are log-odds, or with `compete` the logarithms of probabilities.
    """
    if len(shifts) == 2:
        return _with_binary_threshold(estimator, response, shifts)
    return _with_decision_layer(estimator, response, shifts, compete)


def _with_binary_threshold(estimator: Any, response: Response, shifts: Array) -> Any:
    """Wrap a binary estimator in a `FixedThresholdClassifier`, or move its threshold in a copy."""
    from scipy.special import expit
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    old_threshold = threshold_of(estimator)
    output = old_threshold.output if old_threshold else 1
    old_cut = old_threshold.log_odds if old_threshold else 0.0
    # Each class has the same score with the opposite sign, so the margin between them is twice the log-odds.
    cut = old_cut + float(shifts[1 - output] - shifts[output]) / 2
    value = float(expit(cut)) if response == "predict_proba" else cut
    if old_threshold is None:
        wrapper = FixedThresholdClassifier(FrozenEstimator(estimator), threshold=value, response_method=response)
        # A frozen estimator learns nothing from these rows.
        return wrapper.fit(["", ""], estimator.classes_)
    estimator = deepcopy(estimator)
    holder = _threshold_holder(estimator)
    if hasattr(holder, "best_threshold_"):
        holder.best_threshold_ = value
    else:
        holder.threshold = value
    return estimator


def _with_decision_layer(estimator: Any, response: Response, shifts: Array, compete: bool) -> Any:
    """Return a pipeline that shifts an estimator's scores and then decides.

    scikit-learn has no threshold for more than two classes. The last step is a logistic regression whose weights are
    the identity, which makes it a plain softmax.
    """
    from scipy.special import log_expit, logit
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    steps = [FunctionTransformer(getattr(estimator, response))]
    if response == "predict_proba":
        limits = {"a_min": SMALLEST_PROBABILITY, "a_max": 1 - SMALLEST_PROBABILITY}
        steps += [FunctionTransformer(np.clip, kw_args=limits), FunctionTransformer(np.log if compete else logit)]
    steps.append(FunctionTransformer(partial(np.add, shifts)))
    if not compete:
        steps.append(FunctionTransformer(log_expit))
    if hasattr(estimator, "feature_names_in_"):
        steps[0].feature_names_in_ = estimator.feature_names_in_
    softmax = LogisticRegression()
    softmax.classes_ = estimator.classes_
    softmax.coef_ = np.eye(len(shifts))
    softmax.intercept_ = np.zeros(len(shifts))
    return make_pipeline(*steps, softmax)


def _threshold_holder(estimator: Any) -> Any:
    """Follow `predict` through pipelines, searches and frozen estimators, to a step that applies a threshold."""
    while estimator is not None:
        kinds = {kind.__name__ for kind in type(estimator).__mro__}
        if "BaseThresholdClassifier" in kinds:
            return estimator
        if "FrozenEstimator" in kinds:
            estimator = estimator.estimator
        elif "Pipeline" in kinds:
            estimator = estimator.steps[-1][1]
        else:
            estimator = getattr(estimator, "best_estimator_", None)
    return None
