"""Any model from Python: a scikit-learn estimator, or a function from texts to probabilities."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from despur.core.arrays import Array, sample
from despur.core.display import listed
from despur.core.errors import Command, DespurError, InputError, ModelAbsent, Option, Unusable, warn
from despur.core.progress import Progress

from .estimators import Response, responses_of
from .heads import Head, stored_head
from .label_map import labels_differ, paired_outputs
from .model import Model, State
from .predictor import PythonModel, PythonReward, can_be_fitted, given_texts, inputs_for, with_more_classes
from .served.answers import Question
from .served.calls import TryAgain
from .served.model import ServedModel, calls_to, served_facts
from .spec import ModelResources, ModelSpec, TrainingData

_PAID_BATCH = 32
_COMPARED_ROWS = 2_000


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Model:
    if spec.budget and not data.retrain:
        return restore(spec, State(facts=served_facts(spec, data)), resources)
    predictor = _supplied(spec, resources)
    if not data.retrain and _is_ready(predictor):
        return _held_to_predict(_wrap(predictor, data.head, spec.label_map, pretrained=True), data)
    if not can_be_fitted(predictor):
        raise InputError(
            "A function cannot be retrained. Give a scikit-learn estimator, or use ",
            Option("model", "cnn"),
            " for the trial.",
        )
    progress("Training", None)
    label_map = spec.label_map if _is_ready(predictor) else None
    fitted = _fitted_clone(predictor, data, _labels_to_fit(predictor, data, label_map))
    return _held_to_predict(_wrap(fitted, data.head, label_map, pretrained=False), data)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Model:
    predictor = _supplied(spec, resources)
    if "budget" in state.facts:
        return _served(spec, state.facts, resources, predictor)
    if not (state.facts["pretrained"] and _is_ready(predictor)):
        raise Unusable("a fitted estimator is not stored, since that would take a pickle")
    return _wrap(predictor, stored_head(state.facts), spec.label_map, True, state.facts.get("response"))


def own_labels(spec: ModelSpec, resources: ModelResources) -> list[str] | None:
    """Return the labels of a fitted estimator. A function does not say."""
    predictor = _supplied(spec, resources)
    if not _is_ready(predictor):
        raise InputError(f"{spec.name} is not fitted. Give a model that comes trained.")
    return list(map(str, predictor.classes_)) if hasattr(predictor, "classes_") else None


def _served(spec: ModelSpec, facts: dict[str, Any], resources: ModelResources, predictor: Any) -> Model:
    """Its answers hold until its source changes. It may not be safe for threads, so it gets one call at a time."""
    model, source = _wrap(predictor, stored_head(facts), spec.label_map, True), resources.run
    with suppress(OSError, TypeError):
        source = inspect.getsource(sys.modules[spec.location.partition(":")[0]] if ":" in spec.location else predictor)

    def ask(questions: Sequence[Question]) -> list[Any]:
        try:
            return list(model.answers(questions).tolist())
        except DespurError:
            raise
        except Exception as error:
            headers = getattr(getattr(error, "response", error), "headers", None) or {}
            raise TryAgain(type(error).__name__, headers.get("Retry-After")) from None

    return ServedModel(facts, calls_to(spec, facts, resources, lambda: ask, source, _PAID_BATCH, at_once=1))


def _wrap(
    predictor: Any, head: Head, label_map: str | None, pretrained: bool, response: Response | None = None
) -> PythonModel:
    if head.loss == "pairs":
        return PythonReward(predictor, head, label_map, pretrained)
    if hasattr(predictor, "steps") and head.loss == "one" and response is None:
        from .pipeline import LinearPipeline, is_linear

        if is_linear(predictor):
            return LinearPipeline(predictor, head, label_map, pretrained)
    return PythonModel(predictor, head, label_map, pretrained, response)


def _held_to_predict(model: PythonModel, data: TrainingData) -> PythonModel:
    """Return the model, read through the first of its methods whose scores give the labels of its `predict`."""
    rows = data.rows.take(sample(np.arange(len(data.rows)), _COMPARED_ROWS))
    if model.agrees_with_predict(rows):
        return model
    candidates = (
        PythonModel(model.predictor, data.head, model.label_map, model.pretrained, response)
        for response in responses_of(model.predictor)
    )
    chosen = next(candidate for candidate in candidates if candidate.agrees_with_predict(rows))
    if model.pretrained and chosen.response != model.response:
        warn(f"The model's predict does not follow its {model.response}, so its scores are from {chosen.response}.")
    return chosen


def _supplied(spec: ModelSpec, resources: ModelResources) -> Any:
    if spec.name in resources.objects:
        return resources.objects[spec.name]
    module, _, name = spec.location.partition(":")
    if spec.name not in resources.named:
        way = (
            ("add ", Option("model", spec.name))
            if name
            else ("pass it to despur.open(model=...), or ", Command("train"))
        )
        cause = f"This needs the Python model {spec.name}, and a workspace never imports code by itself. To use it, "
        raise ModelAbsent(cause, *way, ".")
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


def _labels_to_fit(estimator: Any, data: TrainingData, label_map: str | None) -> Array:
    """Return each row's label as the estimator knows it, so that its classes keep their type and their order."""
    targets = data.task.targets
    if not _is_ready(estimator):
        return targets.astype(int) if targets.ndim > 1 else np.array(data.classes)[targets]
    if targets.ndim > 1:
        return targets.astype(int)[:, np.argsort(PythonModel(estimator, data.head, label_map, True).outputs)]
    classes = np.asarray(estimator.classes_)
    outputs = paired_outputs(data.classes, list(map(str, classes)), label_map)
    known = [output for output in outputs if output is not None]
    if len(known) < 2:
        raise labels_differ(data.classes, list(map(str, classes)))
    if lost := [str(name) for output, name in enumerate(classes) if output not in known]:
        warn(f"Trained again on the corpus, the model loses its label {listed(lost)}.")
    # The labels that a fix adds come last. scikit-learn sorts its classes, and so cannot mix numbers and words.
    labels = with_more_classes(classes[known], data.classes[len(known) :])
    return (labels.astype(str) if len(known) < len(outputs) and labels.dtype == object else labels)[targets]


def _fitted_clone(estimator: Any, data: TrainingData, labels: Array) -> Any:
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
    with given_texts():
        return fresh.fit(inputs_for(fresh, data.rows.take(rows)), labels[rows], **options)
