"""A frozen Hugging Face encoder with a logistic head. A pair's texts are encoded apart, and then compared."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.errors import Unusable
from despur.core.models.heads import stored_head
from despur.core.models.last_layer import LastLayerTuner, interpolate, layer_of_arrays, with_more_outputs
from despur.core.models.linear_fit import fit_linear
from despur.core.models.model import Explanation, Model, Rule, State, two_sided
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.tuning import Tuner
from despur.core.progress import Progress

from .text_vectors import TextVectors, text_vectors

_PENALTIES = (1.0, 4.0, 16.0)
"""The values of scikit-learn's C among which the validation rows choose."""


class LinearProbe(Model):
    """A linear layer on stored vectors. Training is quick, and relevance, which runs the encoder, is not."""

    relevance_effort = 0.07
    can_be_patched = True

    def __init__(self, vectors: TextVectors, state: State) -> None:
        self._vectors = vectors
        self._state = state
        facts = state.facts
        self.methods = tuple(facts["methods"])
        self.reach = facts["reach"]
        self.tokens_a_second = facts["tokens_a_second"]
        self.parameters = state.arrays["weights"].size + state.arrays["bias"].size
        self.head = stored_head(facts, "sigmoid" if len(facts["classes"]) == 2 else "softmax")
        self._weights = two_sided(state.arrays["weights"])
        self._bias = two_sided(state.arrays["bias"][None])[0]

    def state(self) -> State:
        """Return the layer's weights and bias."""
        return State(dict(self._state.arrays), dict(self._state.facts))

    def save(self, folder: Path) -> State:
        """Copy the encoder into the folder, and return the layer."""
        self._vectors.embedder.save(folder)
        return self.stored()

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return what patches the layer on those rows."""
        return LastLayerTuner(layer_of_arrays(self.head, self._features, self._state.arrays, self._with_arrays), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        """Return a model whose layer is part of the way to another probe's."""
        if not isinstance(new, LinearProbe):
            return None
        old = self._state.arrays
        return self._with_arrays(
            {name: interpolate(old[name], array, share) for name, array in new._state.arrays.items()}
        )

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
        """Explain each field's vector toward its share of the target's logit."""
        logits = self._logits(rows)
        columns = rows.texts.columns()
        tokenizer = rows.tokens.vocabulary.tokenizer
        if targets is None:
            targets = logits.argmax(axis=1)
        directions = _directions(list(map(self._vectors.of, columns)), self._weights.T[targets].astype(np.float32))

        token_counts = [len(spans) for spans in tokenizer.spans_by_cell(rows.texts.cells())]
        field_of_token = np.repeat(np.arange(len(token_counts)) % len(columns), token_counts)
        relevance = np.zeros(len(field_of_token), np.float32)
        is_read = np.zeros(len(field_of_token), bool)
        for field, texts in enumerate(columns):
            tokens = field_of_token == field
            relevance[tokens], is_read[tokens] = self._vectors.embedder.relevance(
                texts, directions[field], rule.method, tokenizer
            )
        return Explanation(logits, targets, relevance, is_read)


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> LinearProbe:
    """Fit a logistic regression on the vectors, with the penalty that has the best Brier score on validation rows."""
    from sklearn.linear_model import LogisticRegression

    progress(f"Loading {spec.location}", None)
    vectors = text_vectors(spec.name, resources)
    facts = {"classes": data.classes, "loss": data.task.loss, **vectors.embedder.facts()}
    features = _features([vectors.of(texts, progress) for texts in data.rows.texts.columns()])
    estimator = LogisticRegression(max_iter=300, warm_start=True)
    fit, validation = data.fit, data.validation

    def layer_with(penalty: float) -> dict[str, Array]:
        return fit_linear(estimator.set_params(C=penalty), features[fit], data.task.take(fit), data.weights[fit])

    def brier_score(layer: dict[str, Array]) -> float:
        logits = features[validation] @ layer["weights"] + layer["bias"]
        errors = data.head.errors(logits, data.task.targets[validation])
        return float((errors**2).sum(axis=1) @ data.weights[validation])

    best = min(map(layer_with, _PENALTIES), key=brier_score) if len(validation) else layer_with(_PENALTIES[1])
    return LinearProbe(vectors, State(best, facts))


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> LinearProbe:
    """Return a stored probe."""
    # A workspace trains it again. A saved folder has no sentence-transformers modules, and so keeps its mean.
    if "pooling" not in state.facts and resources.store:
        raise Unusable("an earlier release took the mean of the states, whatever the encoder's own pooling")
    return LinearProbe(text_vectors(spec.name, resources), state)


def _features(fields: list[Array]) -> Array:
    """Return the fields' vectors side by side. A pair also has the size of its difference, and its product."""
    if len(fields) != 2:
        return np.concatenate(fields, axis=1)
    first, second = fields
    return np.concatenate([first, second, np.abs(first - second), first * second * first.shape[1] ** 0.5], axis=1)


def _directions(fields: list[Array], weights: Array) -> list[Array]:
    """Return, for each field, the vector whose product with it is that field's share of the logit."""
    dimensions = fields[0].shape[1]
    parts = np.split(weights, weights.shape[1] // dimensions, axis=1)
    if len(fields) != 2:
        return parts
    first, second = fields
    by_difference = parts[2] * np.sign(first - second)
    # Each of the two gets half of their product.
    by_product = parts[3] * dimensions**0.5 / 2
    return [parts[0] + by_difference + by_product * second, parts[1] - by_difference + by_product * first]
