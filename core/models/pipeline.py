"""Exact relevance for a scikit-learn pipeline that counts words and ends in a linear model."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import MaxAbsScaler, Normalizer

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows

from .heads import Head
from .last_layer import LastLayer, LastLayerTuner, between, with_more_outputs
from .model import Explanation, Model, Rule, two_sided
from .predictor import PythonModel, inputs_of, with_more_classes
from .pretrained_heads import HuberHead, OpenHead
from .tuning import Tuner


def is_linear(pipeline: Any) -> bool:
    first, *between, last = [step for _, step in pipeline.steps] if len(pipeline.steps) > 1 else (None, None)
    return (
        isinstance(first, CountVectorizer)
        and (first.analyzer, first.tokenizer, first.preprocessor) == ("word", None, None)
        and all(isinstance(step, TfidfTransformer | Normalizer | MaxAbsScaler) for step in between)
        and type(last).__module__.startswith(("sklearn.linear_model", "sklearn.svm._classes"))
        and getattr(last, "kernel", None) is None
        and hasattr(last, "coef_")
    )


def _set_layer(estimator: Any, weights: Array, bias: Array) -> None:
    """Give a linear estimator other weights, as features × outputs."""
    is_flat = estimator.coef_.ndim == 1 and len(bias) == 1
    estimator.coef_ = weights[:, 0].copy() if is_flat else np.ascontiguousarray(weights.T)
    estimator.intercept_ = bias.copy()


class LinearPipeline(PythonModel):
    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(self, pipeline: Any, head: Head, label_map: str | None, pretrained: bool) -> None:
        super().__init__(pipeline, head, label_map, pretrained)
        last = pipeline[-1]
        weights = np.atleast_2d(last.coef_.toarray() if hasattr(last.coef_, "toarray") else last.coef_)
        self._layer = np.vstack([weights.T, np.broadcast_to(last.intercept_, len(weights))])
        self._to_labels = two_sided(np.eye(len(weights)))[:, self.outputs]
        self._weights, self._bias = self._layer[:-1] @ self._to_labels, self._layer[-1] @ self._to_labels
        self.parameters = weights.size + len(weights)
        if isinstance(self.head, OpenHead):
            return
        if len(weights) > 1 and type(last).__name__.startswith("Logistic"):
            self.head = Head(head.classes, "softmax")
        elif getattr(last, "loss", None) == "modified_huber":
            self.head = HuberHead(head.classes, "sigmoid")

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        return LastLayerTuner(self._last_layer(), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        """A refitted pipeline has other words. Those that this one lacks had no weight in it."""
        if not (isinstance(new, LinearPipeline) and new.classes == self.classes and new._width == self._width):
            return None
        old = np.zeros_like(new._layer)
        ours, theirs = self.predictor[0].vocabulary_, new.predictor[0].vocabulary_
        shared = np.array([(ours[word], theirs[word]) for word in ours.keys() & theirs.keys()], int).reshape(-1, 2)
        old[shared[:, 1]] = self._layer[shared[:, 0]]
        old[-1] = self._layer[-1]
        if self._width > 2:
            old[:, new.outputs] = old[:, self.outputs]
        return new._with_layer(between(old, new._layer, share))

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        pipeline = deepcopy(self.predictor)
        last = pipeline[-1]
        if added := self.unknown_among(labels):
            layer = with_more_outputs(self._layer[:-1], self._layer[-1], len(added), logit)
            _set_layer(last, layer["weights"], layer["bias"])
            last.classes_ = with_more_classes(last.classes_, added)
        return LinearPipeline(pipeline, Head((*self.classes, *labels)), self.label_map, self.pretrained)

    def _last_layer(self) -> LastLayer:
        others = np.delete(np.arange(self._width), self.outputs)
        return LastLayer(self.head, self._features, self._layer, self._to_labels, self._with_layer, others=others)

    def folded(self, rows: Rows) -> Model:
        layer = self._layer.copy()
        layer[-1] += np.array(self.head.shifts or np.zeros(len(self.classes))) @ np.linalg.pinv(self._to_labels)
        return self._with_layer(layer)

    def _with_layer(self, layer: Array) -> Model:
        pipeline = deepcopy(self.predictor)
        _set_layer(pipeline[-1], layer[:-1], layer[-1])
        model = LinearPipeline(pipeline, Head(self.classes), self.label_map, self.pretrained)
        model.edits = self.edits
        return model

    def _features(self, rows: Rows) -> Any:
        return sparse.csr_array(self.predictor[:-1].transform(inputs_of(rows)), dtype=np.float64)

    def _logits(self, rows: Rows) -> Array:
        return self._last_layer().logits(self._features(rows)).astype(np.float32)

    def _scores(self, inputs: Any) -> Array:
        return two_sided(self.predictor[:-1].transform(inputs) @ self._layer[:-1] + self._layer[-1])

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        texts, offsets = inputs_of(rows), rows.tokens.offsets
        features = self.predictor[:-1].transform(texts).tocsr()
        logits = self._last_layer().logits(features).astype(np.float32)
        targets = logits.argmax(axis=1) if targets is None else targets
        relevance = np.zeros(offsets[-1], np.float32)
        for row, text in enumerate(texts):
            own = slice(features.indptr[row], features.indptr[row + 1])
            columns, weights = features.indices[own], self._weights[features.indices[own], targets[row]]
            values = (
                weights**2
                if rule.method == "sa"
                else weights * features.data[own] + self._bias[targets[row]] / max(len(columns), 1)
            )
            places = self._places(text, rows.tokens.vocabulary.tokenizer.spans(text))
            for column, value in zip(columns.tolist(), values.tolist(), strict=True):
                for token in places.get(column, ()):
                    relevance[offsets[row] + token] += value / len(places[column])
        return Explanation(logits, targets, relevance, np.ones(len(relevance), bool))

    def _places(self, text: str, spans: Array) -> dict[int, list[int]]:
        """For each feature, the token under each word of each of its occurrences."""
        vectorizer, places = self.predictor[0], dict[int, list[int]]()
        found = list(self._words(text)) if len(spans) else []
        tokens = np.minimum(
            np.searchsorted(spans[:, 1], [start for _, start in found], side="right"), len(spans) - 1
        ).tolist()
        words = [word for word, _ in found]
        for size in range(vectorizer.ngram_range[0], vectorizer.ngram_range[1] + 1):
            for start in range(len(words) - size + 1):
                if (column := vectorizer.vocabulary_.get(" ".join(words[start : start + size]))) is not None:
                    places.setdefault(column, []).extend(tokens[start : start + size])
        return places

    def _words(self, text: str) -> Iterator[tuple[str, int]]:
        """The vectorizer's own words, each with its place in the text as given."""
        vectorizer = self.predictor[0]
        prepare, stop_words = vectorizer.build_preprocessor(), vectorizer.get_stop_words() or ()
        prepared, origins = prepare(text), range(len(text))
        if not text.isascii():
            origins = [at for at, character in enumerate(text) for _ in prepare(character)]  # type: ignore[assignment]
        for match in re.finditer(vectorizer.token_pattern, prepared):
            if (word := match[match.lastindex or 0]) and word not in stop_words:
                yield word, origins[min(match.start(), len(origins) - 1)]
