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

from .estimators import with_more_classes
from .heads import Head
from .last_layer import LastLayer, LastLayerTuner, interpolate, with_more_outputs
from .model import Explanation, Model, Rule, two_sided
from .predictor import PythonModel
from .predictor_inputs import inputs_of
from .pretrained_heads import HuberHead, OpenHead
from .tuning import Tuner


def is_linear(pipeline: Any) -> bool:
    """Return whether a fitted pipeline counts words, at most rescales the counts, and ends in a linear model."""
    if len(pipeline.steps) < 2:
        return False
    first, *middle, last = [step for _, step in pipeline.steps]
    return (
        isinstance(first, CountVectorizer)
        and (first.analyzer, first.tokenizer, first.preprocessor) == ("word", None, None)
        and all(isinstance(step, TfidfTransformer | Normalizer | MaxAbsScaler) for step in middle)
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
    """A pipeline that `is_linear`, whose weights despur can therefore read, explain and patch."""

    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(self, pipeline: Any, head: Head, label_map: str | None, pretrained: bool) -> None:
        super().__init__(pipeline, head, label_map, pretrained)
        classifier = pipeline[-1]
        dense = classifier.coef_.toarray() if hasattr(classifier.coef_, "toarray") else classifier.coef_
        coefficients = np.atleast_2d(dense)
        output_count = len(coefficients)
        self._layer = np.vstack([coefficients.T, np.broadcast_to(classifier.intercept_, output_count)])
        """Features × outputs, and then a row for the bias."""
        self._to_labels = two_sided(np.eye(output_count))[:, self.outputs]
        self._weights = self._layer[:-1] @ self._to_labels
        self._bias = self._layer[-1] @ self._to_labels
        self.parameters = coefficients.size + output_count
        if isinstance(self.head, OpenHead):
            return
        if output_count > 1 and type(classifier).__name__.startswith("Logistic"):
            self.head = Head(head.classes, "softmax")
        elif getattr(classifier, "loss", None) == "modified_huber":
            self.head = HuberHead(head.classes, "sigmoid")

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return a tuner of the classifier's weights. The vectoriser stays as it is."""
        return LastLayerTuner(self._last_layer(), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        """Interpolate toward a refitted pipeline, in its vocabulary. A word that this one lacks starts at weight 0."""
        if not (
            isinstance(new, LinearPipeline) and new.classes == self.classes and new._label_count == self._label_count
        ):
            return None
        old_vocabulary = self.predictor[0].vocabulary_
        new_vocabulary = new.predictor[0].vocabulary_
        shared_words = old_vocabulary.keys() & new_vocabulary.keys()
        old_features = np.array([old_vocabulary[word] for word in shared_words], int)
        new_features = np.array([new_vocabulary[word] for word in shared_words], int)

        old_layer = np.zeros_like(new._layer)
        old_layer[new_features] = self._layer[old_features]
        old_layer[-1] = self._layer[-1]
        if self._label_count > 2:
            old_layer[:, new.outputs] = old_layer[:, self.outputs]
        return new._with_layer(interpolate(old_layer, new._layer, share))

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        """Return a copy whose classifier has a constant output for each of the labels that it lacks."""
        pipeline = deepcopy(self.predictor)
        classifier = pipeline[-1]
        if new_labels := self.unknown_among(labels):
            layer = with_more_outputs(self._layer[:-1], self._layer[-1], len(new_labels), logit)
            _set_layer(classifier, layer["weights"], layer["bias"])
            classifier.classes_ = with_more_classes(classifier.classes_, new_labels)
        return LinearPipeline(pipeline, Head((*self.classes, *labels)), self.label_map, self.pretrained)

    def _last_layer(self) -> LastLayer:
        others = np.delete(np.arange(self._label_count), self.outputs)
        return LastLayer(self.head, self._features, self._layer, self._to_labels, self._with_layer, others=others)

    def folded(self, rows: Rows) -> Model:
        """Return a copy that has the thresholds in its classifier's bias."""
        shifts = np.array(self.head.shifts or np.zeros(len(self.classes)))
        layer = self._layer.copy()
        layer[-1] += shifts @ np.linalg.pinv(self._to_labels)
        return self._with_layer(layer)

    def _with_layer(self, layer: Array) -> Model:
        """Return a copy with other weights in its classifier, and no thresholds."""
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
        """Share out each n-gram's relevance equally among the tokens of all its occurrences in the row."""
        texts = inputs_of(rows)
        offsets = rows.tokens.offsets
        features = self.predictor[:-1].transform(texts).tocsr()
        logits = self._last_layer().logits(features).astype(np.float32)
        if targets is None:
            targets = logits.argmax(axis=1)

        relevance = np.zeros(offsets[-1], np.float32)
        for row, text in enumerate(texts):
            entries = slice(features.indptr[row], features.indptr[row + 1])
            columns = features.indices[entries]
            column_relevance = self._column_relevance(columns, features.data[entries], targets[row], rule.method)
            tokens_by_column = self._tokens_by_column(text, rows.tokens.vocabulary.tokenizer.spans(text))
            for column, value in zip(columns.tolist(), column_relevance.tolist(), strict=True):
                tokens = tokens_by_column.get(column, ())
                for token in tokens:
                    relevance[offsets[row] + token] += value / len(tokens)
        return Explanation(logits, targets, relevance, np.ones(len(relevance), bool))

    def _column_relevance(self, columns: Array, values: Array, target: int, method: str) -> Array:
        """Return the relevance of one row's features: for `sa` the squared weight, for `lrp` the part of the logit."""
        weights = self._weights[columns, target]
        if method == "sa":
            return weights**2
        return weights * values + self._bias[target] / max(len(columns), 1)

    def _tokens_by_column(self, text: str, spans: Array) -> dict[int, list[int]]:
        """Return, for each feature of a text, the token under each word of each of its occurrences.

        `spans` is tokens × 2: where each of despur's tokens starts and ends in the text.
        """
        if not len(spans):
            return {}
        located_words = list(self._located_words(text))
        words = [word for word, _ in located_words]
        word_starts = [start for _, start in located_words]
        word_tokens = np.minimum(np.searchsorted(spans[:, 1], word_starts, side="right"), len(spans) - 1).tolist()

        vectorizer = self.predictor[0]
        shortest, longest = vectorizer.ngram_range
        tokens_by_column: dict[int, list[int]] = {}
        for size in range(shortest, longest + 1):
            for start in range(len(words) - size + 1):
                column = vectorizer.vocabulary_.get(" ".join(words[start : start + size]))
                if column is not None:
                    tokens_by_column.setdefault(column, []).extend(word_tokens[start : start + size])
        return tokens_by_column

    def _located_words(self, text: str) -> Iterator[tuple[str, int]]:
        """Yield the vectoriser's own words, each with the index at which it starts in the text as given."""
        vectorizer = self.predictor[0]
        preprocess = vectorizer.build_preprocessor()
        stop_words = vectorizer.get_stop_words() or ()
        origins: Sequence[int] = range(len(text))
        if not text.isascii():
            # Lowering the case or stripping an accent may change the number of characters.
            origins = [index for index, character in enumerate(text) for _ in preprocess(character)]
        for match in re.finditer(vectorizer.token_pattern, preprocess(text)):
            word = match[match.lastindex or 0]
            if word and word not in stop_words:
                yield word, origins[min(match.start(), len(origins) - 1)]
