"""A frozen Hugging Face encoder with a logistic head. A pair's texts are encoded apart, and then compared."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.errors import Unusable
from despur.core.models.heads import stored_head
from despur.core.models.last_layer import LastLayerTuner, between, layer_of_arrays, with_more_outputs
from despur.core.models.linear_fit import fit_linear
from despur.core.models.model import Explanation, Model, Rule, State, two_sided
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.tuning import Tuner
from despur.core.progress import Progress

from .text_vectors import TextVectors, text_vectors

_PENALTIES = (1.0, 4.0, 16.0)
"""The values of scikit-learn's C among which the validation rows choose."""


class LinearProbe(Model):
    relevance_effort = 0.07

    can_be_patched = True

    def __init__(self, vectors: TextVectors, state: State) -> None:
        self._vectors, self._state, facts = vectors, state, state.facts
        self.methods = tuple(facts["methods"])
        self.reach, self.tokens_a_second = facts["reach"], facts["tokens_a_second"]
        self.parameters = state.arrays["weights"].size + state.arrays["bias"].size
        self.head = stored_head(facts, "sigmoid" if len(facts["classes"]) == 2 else "softmax")
        self._weights, self._bias = two_sided(state.arrays["weights"]), two_sided(state.arrays["bias"][None])[0]

    def state(self) -> State:
        return State(dict(self._state.arrays), dict(self._state.facts))

    def save(self, folder: Path) -> State:
        self._vectors.embedder.save(folder)
        return self.stored()

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        return LastLayerTuner(layer_of_arrays(self.head, self._features, self._state.arrays, self._with_arrays), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        if not isinstance(new, LinearProbe):
            return None
        old = self._state.arrays
        return self._with_arrays({name: between(old[name], array, share) for name, array in new._state.arrays.items()})

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        arrays = self._state.arrays
        layer = with_more_outputs(arrays["weights"], arrays["bias"], len(labels), logit)
        return LinearProbe(
            self._vectors, State(arrays | layer, self._state.facts | {"classes": [*self.classes, *labels]})
        )

    def _with_arrays(self, arrays: dict[str, Array]) -> Model:
        return LinearProbe(self._vectors, State(arrays, self._state.facts))

    def _features(self, rows: Rows) -> Array:
        return _features(list(map(self._vectors.of, rows.texts.columns())))

    def _logits(self, rows: Rows) -> Array:
        return (self._features(rows) @ self._weights + self._bias).astype(np.float32)

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        logits, columns = self._logits(rows), rows.texts.columns()
        targets = logits.argmax(axis=1) if targets is None else targets
        directions = _directions(list(map(self._vectors.of, columns)), self._weights.T[targets].astype(np.float32))
        by_field = (
            self._vectors.embedder.relevance(texts, own, rule.method, rows.tokens.vocabulary.tokenizer)
            for texts, own in zip(columns, directions, strict=True)
        )
        relevance, read = map(
            np.concatenate, zip(*(cell for row in zip(*by_field, strict=True) for cell in row), strict=True)
        )
        return Explanation(logits, targets, relevance.astype(np.float32), read)


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> LinearProbe:
    from sklearn.linear_model import LogisticRegression

    progress(f"Loading {spec.location}", None)
    vectors = text_vectors(spec.name, resources)
    facts = {"classes": data.classes, "loss": data.task.loss, **vectors.embedder.facts()}
    features = _features([vectors.of(texts, progress) for texts in data.rows.texts.columns()])
    fit, held, heads = data.fit, data.validation, []
    estimator = LogisticRegression(max_iter=300, warm_start=True)
    for penalty in _PENALTIES if len(held) else _PENALTIES[1:2]:
        head = fit_linear(estimator.set_params(C=penalty), features[fit], data.task.take(fit), data.weights[fit])
        logits = features[held] @ head["weights"] + head["bias"]
        brier = (
            (data.head.errors(logits, data.task.targets[held]) ** 2).sum(axis=1) @ data.weights[held]
            if len(held)
            else 0
        )
        heads.append((brier, head))
    return LinearProbe(vectors, State(min(heads, key=lambda own: own[0])[1], facts))


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> LinearProbe:
    # A workspace trains it again. A saved folder has no sentence-transformers modules, and so keeps its mean.
    if "pooling" not in state.facts and resources.store:
        raise Unusable("an earlier release took the mean of the states, whatever the encoder's own pooling")
    return LinearProbe(text_vectors(spec.name, resources), state)


def _features(fields: list[Array]) -> Array:
    """A pair also has the size of its difference, and its product."""
    compared = (
        [np.abs(fields[0] - fields[1]), fields[0] * fields[1] * fields[0].shape[1] ** 0.5] if len(fields) == 2 else []
    )
    return np.concatenate([*fields, *compared], axis=1)


def _directions(fields: list[Array], weights: Array) -> list[Array]:
    """For each field, the vector whose product with it is that field's share of the logit."""
    parts = np.split(weights, weights.shape[1] // fields[0].shape[1], axis=1)
    if len(fields) != 2:
        return parts
    apart, together = parts[2] * np.sign(fields[0] - fields[1]), parts[3] * fields[0].shape[1] ** 0.5 / 2
    return [parts[0] + apart + together * fields[1], parts[1] - apart + together * fields[0]]
