"""Any model from Python: a scikit-learn estimator, or a function from texts to probabilities."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..corpus.rows import Rows
from ..errors import InputError
from ..progress import Progress
from .label_map import match_labels
from .model import Link, Model, State, two_sided
from .spec import ModelSpec, Resources, TrainingData

_BATCH = 2_000
_SMALLEST_CHANCE = 1e-7


class PythonModel(Model):
    """Its logits are log-odds, or the values of `decision_function` where there are no probabilities."""

    link: Link = "sigmoid"
    tokens_a_second = 100_000

    def __init__(self, predictor: Any, classes: tuple[str, ...], label_map: str | None, pretrained: bool) -> None:
        self.predictor, self.classes, self.pretrained = predictor, classes, pretrained
        own = getattr(predictor, "classes_", None)
        self.outputs = (
            list(range(len(classes))) if own is None else match_labels(classes, list(map(str, own)), label_map)
        )
        self._width = len(classes if own is None else own)

    def state(self) -> State:
        return State(facts={"classes": self.classes, "pretrained": self.pretrained})

    def _logits(self, rows: Rows) -> Array:
        texts = inputs_of(rows)
        with _given_texts():
            parts = [self._score(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        return np.concatenate(parts)[:, self.outputs].astype(np.float32)

    def _score(self, texts: list[Any]) -> Array:
        if not hasattr(self.predictor, "predict_proba") and hasattr(self.predictor, "decision_function"):
            return two_sided(np.reshape(self.predictor.decision_function(texts), (len(texts), -1)))
        chances = self._checked(getattr(self.predictor, "predict_proba", self.predictor)(texts), len(texts))
        chances = np.clip(chances, _SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE)
        return np.log(chances / (1 - chances))

    def _checked(self, answer: Any, rows: int) -> Array:
        wanted = f"Return one row a text and one column a label, in the order {', '.join(self.classes)}."
        try:
            chances = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"The model returned a {type(answer).__name__} that is not an array of probabilities. {wanted}"
            ) from None
        if self._width == 2 and chances.shape in ((rows,), (rows, 1)):
            chances = np.column_stack([1 - chances, chances])
        if chances.shape != (rows, self._width):
            raise InputError(
                f"The model returned the shape {chances.shape} for {rows} texts, not {(rows, self._width)}. {wanted}"
            )
        if not ((chances >= -1e-6) & (chances <= 1 + 1e-6)).all():
            raise InputError("The model returned values outside 0 to 1. Return probabilities, not logits.")
        return chances


def inputs_of(rows: Rows) -> list[Any]:
    """Strings, or a tuple of strings for each pair."""
    columns = rows.texts.columns()
    return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))


def train(spec: ModelSpec, data: TrainingData, resources: Resources, progress: Progress) -> Model:
    predictor = _supplied(spec, resources)
    if not data.retrain and _is_ready(predictor):
        return _wrap(predictor, data.classes, spec.label_map, pretrained=True)
    if not (hasattr(predictor, "fit") and hasattr(predictor, "get_params")):
        raise InputError(
            "A function cannot be retrained. Give a scikit-learn estimator, or use --model cnn for the trial."
        )
    progress("Training", None)
    return _wrap(_fitted_clone(predictor, data), data.classes, None, pretrained=False)


def restore(spec: ModelSpec, state: State, resources: Resources) -> Model:
    predictor = _supplied(spec, resources)
    if not state.facts["pretrained"]:
        raise ValueError("a fitted estimator is not stored, since that would take a pickle")
    return _wrap(predictor, tuple(state.facts["classes"]), spec.label_map, pretrained=True)


def _wrap(predictor: Any, classes: tuple[str, ...], label_map: str | None, pretrained: bool) -> Model:
    if hasattr(predictor, "steps"):
        from .pipeline import LinearPipeline, is_linear

        if is_linear(predictor):
            return LinearPipeline(predictor, classes, label_map, pretrained)
    return PythonModel(predictor, classes, label_map, pretrained)


def _supplied(spec: ModelSpec, resources: Resources) -> Any:
    if spec.name in resources.objects:
        return resources.objects[spec.name]
    module, _, name = spec.source.partition(":")
    if spec.name not in resources.named:
        way = f"add --model {spec.name}" if name else "pass it to despur.open(model=...), or run despur train"
        raise InputError(
            f"This needs the Python model {spec.name}, and a workspace never imports code by itself. To use it, {way}."
        )
    if not (module and name) or module.startswith("."):
        raise InputError("A Python model is named py:module:name, as in py:my_project.model:pipeline.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        predictor = reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load {spec.name}: {error}. Run despur in the module's folder, or set PYTHONPATH."
        ) from None
    if not (callable(predictor) or hasattr(predictor, "fit") or hasattr(predictor, "predict_proba")):
        raise InputError(f"{spec.name} is a {type(predictor).__name__}. Name a function or a scikit-learn estimator.")
    return predictor


def _is_ready(predictor: Any) -> bool:
    return not hasattr(predictor, "fit") or hasattr(predictor, "classes_")


def _fitted_clone(estimator: Any, data: TrainingData) -> Any:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    fresh, rows, options = clone(estimator), data.fit if data.retrain else data.used, {}
    unseeded = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
    fresh.set_params(**dict.fromkeys(unseeded, data.seed))
    name, last = fresh.steps[-1] if hasattr(fresh, "steps") else (None, fresh)
    weights = data.weights[rows] / data.weights[rows].mean()
    if np.ptp(weights) and has_fit_parameter(last, "sample_weight"):
        options[f"{name}__sample_weight" if name else "sample_weight"] = weights
    elif np.ptp(weights):
        # An estimator that takes no weights gets each row about as often as it weighs.
        rows = np.repeat(rows, np.floor(weights + np.random.default_rng(data.seed).random(len(rows))).astype(np.int64))
    with _given_texts():
        return fresh.fit(inputs_of(data.rows.take(rows)), np.array(data.classes)[data.labels[rows]], **options)


@contextmanager
def _given_texts() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not any(sign in str(error) for sign in ("could not convert string", "Expected 2D array", "bytes/strings")):
            raise
        raise InputError(
            "The model must take texts, and this one wants numbers. "
            "Put a vectoriser before it, as in make_pipeline(TfidfVectorizer(), model)."
        ) from None
