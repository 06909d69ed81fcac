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

from .estimators import Response, can_be_fitted, responses_of, with_more_classes
from .heads import Head, stored_head
from .label_map import labels_differ, paired_outputs
from .model import Model, State
from .predictor import PythonModel, PythonReward
from .predictor_inputs import inputs_for, requiring_text_input
from .served.answers import Question
from .served.calls import TryAgain
from .served.model import ServedModel, caller_for, served_facts
from .spec import ModelResources, ModelSpec, TrainingData

# The most rows in one call of a function that has a budget.
_PAID_BATCH_SIZE = 32
# On how many rows an estimator's scores are compared with its `predict`.
_COMPARED_ROWS = 2_000


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Model:
    """Wrap the user's predictor. An estimator is cloned and fitted if it is unfitted, or is to be retrained."""
    if spec.budget and not data.retrain:
        return restore(spec, State(facts=served_facts(spec, data)), resources)
    predictor = _load_predictor(spec, resources)
    if not data.retrain and _is_ready(predictor):
        model = _wrap(predictor, data.head, spec.label_map, pretrained=True)
        return _with_faithful_response(model, data)
    if not can_be_fitted(predictor):
        raise InputError(
            "A function cannot be retrained. Give a scikit-learn estimator, or use ",
            Option("model", "cnn"),
            " for the trial.",
        )
    progress("Training", None)
    label_map = spec.label_map if _is_ready(predictor) else None
    labels = _labels_to_fit(predictor, data, label_map)
    fitted = _fitted_clone(predictor, data, labels)
    model = _wrap(fitted, data.head, label_map, pretrained=False)
    return _with_faithful_response(model, data)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Model:
    """Load the user's predictor again and wrap it. One that despur fitted cannot be restored."""
    predictor = _load_predictor(spec, resources)
    if "budget" in state.facts:
        return _served(spec, state.facts, resources, predictor)
    if not (state.facts["pretrained"] and _is_ready(predictor)):
        raise Unusable("a fitted estimator is not stored, since that would take a pickle")
    head = stored_head(state.facts)
    return _wrap(predictor, head, spec.label_map, pretrained=True, response=state.facts.get("response"))


def own_labels(spec: ModelSpec, resources: ModelResources) -> list[str] | None:
    """Return the labels of a fitted estimator, or None for a function."""
    predictor = _load_predictor(spec, resources)
    if not _is_ready(predictor):
        raise InputError(f"{spec.name} is not fitted. Give a model that comes trained.")
    return list(map(str, predictor.classes_)) if hasattr(predictor, "classes_") else None


def _served(spec: ModelSpec, facts: dict[str, Any], resources: ModelResources, predictor: Any) -> Model:
    """Wrap a predictor whose calls are paid for, so that they are counted and its answers are stored.

    The answers hold until its source changes. It may not be safe for threads, so it gets one call at a time.
    """
    model = _wrap(predictor, stored_head(facts), spec.label_map, pretrained=True)
    source = resources.python_token
    with suppress(OSError, TypeError):
        module_name, colon, _ = spec.location.partition(":")
        source = inspect.getsource(sys.modules[module_name] if colon else predictor)

    def ask(questions: Sequence[Question]) -> list[Any]:
        """Call the predictor. Any failure of its own may pass, and is retried."""
        try:
            return list(model.answers(questions).tolist())
        except DespurError:
            raise
        except Exception as error:
            response = getattr(error, "response", error)
            headers = getattr(response, "headers", None) or {}
            raise TryAgain(type(error).__name__, headers.get("Retry-After")) from None

    caller = caller_for(spec, facts, resources, lambda: ask, source, _PAID_BATCH_SIZE, concurrency=1)
    return ServedModel(facts, caller)


def _wrap(
    predictor: Any, head: Head, label_map: str | None, pretrained: bool, response: Response | None = None
) -> PythonModel:
    """Wrap a predictor in the kind of `PythonModel` that can do the most with it."""
    if head.loss == "pairs":
        return PythonReward(predictor, head, label_map, pretrained)
    if hasattr(predictor, "steps") and head.loss == "one" and response is None:
        from .pipeline import LinearPipeline, is_linear

        if is_linear(predictor):
            return LinearPipeline(predictor, head, label_map, pretrained)
    return PythonModel(predictor, head, label_map, pretrained, response)


def _with_faithful_response(model: PythonModel, data: TrainingData) -> PythonModel:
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


def _load_predictor(spec: ModelSpec, resources: ModelResources) -> Any:
    """Return the object that was passed from Python, or import it if this command names it."""
    if spec.name in resources.objects:
        return resources.objects[spec.name]
    module, _, attribute = spec.location.partition(":")
    if spec.name not in resources.named:
        cause = f"This needs the Python model {spec.name}, and a workspace never imports code by itself. To use it, "
        if attribute:
            raise ModelAbsent(cause, "add ", Option("model", spec.name), ".")
        raise ModelAbsent(cause, "pass it to despur.open(model=...), or ", Command("train"), ".")
    if not (module and attribute) or module.startswith("."):
        raise InputError("A Python model is named py:module:name, as in py:my_project.model:pipeline.")

    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        predictor = reduce(getattr, attribute.split("."), import_module(module))
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load {spec.name}: {error}. Run despur in the module's folder, or set PYTHONPATH."
        ) from None
    if not (callable(predictor) or hasattr(predictor, "fit") or hasattr(predictor, "predict_proba")):
        raise InputError(f"{spec.name} is a {type(predictor).__name__}. Name a function or a scikit-learn estimator.")
    return predictor


def _is_ready(predictor: Any) -> bool:
    """Return whether a predictor can predict as it is: it is a function, or a fitted estimator."""
    return not hasattr(predictor, "fit") or hasattr(predictor, "classes_")


def _labels_to_fit(estimator: Any, data: TrainingData, label_map: str | None) -> Array:
    """Return each row's label as the estimator knows it, so that its classes keep their type and their order."""
    targets = data.task.targets
    is_multi_label = targets.ndim > 1
    if not _is_ready(estimator):
        return targets.astype(int) if is_multi_label else np.array(data.classes)[targets]
    if is_multi_label:
        columns = PythonModel(estimator, data.head, label_map, pretrained=True).outputs
        return targets.astype(int)[:, np.argsort(columns)]

    classes = np.asarray(estimator.classes_)
    class_names = list(map(str, classes))
    outputs = paired_outputs(data.classes, class_names, label_map)
    known_outputs = [output for output in outputs if output is not None]
    if len(known_outputs) < 2:
        raise labels_differ(data.classes, class_names)
    if lost := [name for output, name in enumerate(class_names) if output not in known_outputs]:
        warn(f"Trained again on the corpus, the model loses its label {listed(lost)}.")

    # The labels that a fix adds come last.
    new_labels = data.classes[len(known_outputs) :]
    labels = with_more_classes(classes[known_outputs], new_labels)
    if new_labels and labels.dtype == object:
        # scikit-learn sorts its classes, and so cannot mix numbers and words.
        labels = labels.astype(str)
    return labels[targets]


def _fitted_clone(estimator: Any, data: TrainingData, labels: Array) -> Any:
    """Fit a fresh copy of an estimator to the weighted rows. Any step that has no seed gets the data's."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    fresh = clone(estimator)
    unseeded = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
    fresh.set_params(**dict.fromkeys(unseeded, data.seed))

    rows = data.fit if data.retrain else data.used
    weights = data.weights[rows] / data.weights[rows].mean()
    step_name, last_step = fresh.steps[-1] if hasattr(fresh, "steps") else (None, fresh)
    fit_options = {}
    if np.ptp(weights):
        if has_fit_parameter(last_step, "sample_weight"):
            keyword = f"{step_name}__sample_weight" if step_name else "sample_weight"
            fit_options[keyword] = weights
        else:
            # An estimator that takes no weights gets each row about as often as it weighs.
            noise = np.random.default_rng(data.seed).random(len(rows))
            rows = np.repeat(rows, np.floor(weights + noise).astype(np.int64))
    with requiring_text_input():
        return fresh.fit(inputs_for(fresh, data.rows.take(rows)), labels[rows], **fit_options)
