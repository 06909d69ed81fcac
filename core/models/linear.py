"""The linear SVM on unit-length TF-IDF rows."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from despur.core.arrays import Array, row_sums
from despur.core.corpus.rows import Rows
from despur.core.errors import Unusable
from despur.core.progress import Progress

from .heads import stored_head
from .last_layer import LastLayerTuner, interpolate, layer_of_arrays, with_more_outputs
from .linear_fit import fit_linear
from .model import Explanation, Model, Rule, State, two_sided
from .spec import ModelResources, ModelSpec, TrainingData
from .tuning import Tuner
from .words import WORD_RULES, WordIds, WordRule, smoothed_idf


class BagOfWords:
    """Rows as a sparse matrix of unit-length TF-IDF values. An entry is one distinct word of one row."""

    def __init__(self, rows: Rows, words: WordIds, idf: Array | None) -> None:
        tokens = rows.tokens
        word_ids = tokens.translated(words.table(tokens.vocabulary))
        self.vocabulary_size = len(words)
        self.is_known = word_ids > 0
        """For each token, whether the model has its word."""

        token_rows = np.repeat(np.arange(len(rows)), tokens.lengths)
        token_keys = token_rows[self.is_known] * len(words) + word_ids[self.is_known]
        entry_keys, self.entry_of_token, self.counts = np.unique(token_keys, return_inverse=True, return_counts=True)
        self.entry_rows, self.entry_words = np.divmod(entry_keys, len(words))
        self.offsets = np.searchsorted(self.entry_rows, np.arange(len(rows) + 1))

        # As in scikit-learn, the 1 lets the SVM count a word that is in every row.
        word_weights = 1.0 if idf is None else 1 + idf[self.entry_words]
        values = self.counts * word_weights
        row_norms = np.sqrt(row_sums(values**2, self.offsets))
        self.values = values / row_norms[self.entry_rows]

    def matrix(self, values: Array) -> Any:
        """Return a sparse matrix of rows × words that has these values, one for each entry."""
        shape = (len(self.offsets) - 1, self.vocabulary_size)
        return sparse.csr_array((values, self.entry_words.astype(np.int32), self.offsets.astype(np.int32)), shape)


class Svm(Model):
    """A linear SVM on a bag of words. Its arrays are `weights` (words × outputs), `bias` and `idf`."""

    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(self, words: WordIds, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
        self.words = words
        self._arrays = arrays
        self._facts = facts
        self.head = stored_head(facts, "sigmoid")
        self.parameters = arrays["weights"].size + arrays["bias"].size
        self._weights = two_sided(arrays["weights"])
        self._bias = two_sided(arrays["bias"][None])[0]

    def state(self) -> State:
        """Return its arrays, its vocabulary and its facts."""
        return State({**self._arrays, "words": self.words.to_array()}, dict(self._facts))

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return a tuner of its only layer."""
        return LastLayerTuner(layer_of_arrays(self.head, self._features, self._arrays, self._with_arrays), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        """Interpolate toward another SVM, if it has the same words and labels."""
        if not (isinstance(new, Svm) and new.words.spellings == self.words.spellings and new.classes == self.classes):
            return None
        return self._with_arrays(
            {name: interpolate(old, new._arrays[name], share) for name, old in self._arrays.items()}
        )

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        """Return the rows as sparse matrices of rows × words, under each weighting that a bag of words has."""
        bag = self._bag(self.prepare(rows))
        targets = self._bag_logits(bag).argmax(axis=1)
        values = {method: self._entry_relevance(bag, method, targets) for method in self.methods}
        values["tfidf"] = bag.counts * self._arrays["idf"][bag.entry_words]
        values["uniform"] = np.ones(len(bag.values))
        return {name: bag.matrix(values[name]) for name in weightings if name in values}

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        layer = with_more_outputs(self._arrays["weights"], self._arrays["bias"], len(labels), logit)
        return Svm(self.words, self._arrays | layer, self._facts | {"classes": [*self.classes, *labels]})

    def _with_arrays(self, arrays: dict[str, Array]) -> Model:
        return Svm(self.words, arrays, self._facts)

    def _logits(self, rows: Rows) -> Array:
        return self._bag_logits(self._bag(rows))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        """Give each occurrence of a word an equal share of the word's relevance in its row."""
        bag = self._bag(rows)
        logits = self._bag_logits(bag)
        if targets is None:
            targets = logits.argmax(axis=1)
        per_occurrence = self._entry_relevance(bag, rule.method, targets) / bag.counts
        relevance = np.zeros(len(bag.is_known), np.float32)
        relevance[bag.is_known] = per_occurrence[bag.entry_of_token]
        return Explanation(logits, targets, relevance, bag.is_known)

    def _bag(self, rows: Rows) -> BagOfWords:
        return BagOfWords(rows, self.words, self._arrays["idf"])

    def _features(self, rows: Rows) -> Any:
        bag = self._bag(rows)
        return bag.matrix(bag.values)

    def _bag_logits(self, bag: BagOfWords) -> Array:
        return (bag.matrix(bag.values) @ self._weights + self._bias).astype(np.float32)

    def _entry_relevance(self, bag: BagOfWords, method: str, targets: Array) -> Array:
        """Return each entry's relevance: for `sa` its squared weight, and for `lrp` its part of the logit."""
        entry_targets = targets[bag.entry_rows]
        weights = self._weights[bag.entry_words, entry_targets]
        if method == "sa":
            return weights**2
        bias_share = self._bias[entry_targets] / np.diff(bag.offsets)[bag.entry_rows]
        return weights * bag.values + bias_share


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Svm:
    """Choose a vocabulary, and fit scikit-learn's `LinearSVC` to the rows' TF-IDF values."""
    progress("Training", None)
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    # A trial chooses its remedy on the validation rows. Outside one, the SVM has no use for them but to learn.
    row_numbers = data.fit if data.retrain else data.used
    words = WordIds.of(data.rows.tokens, row_numbers, _word_rule(spec))
    rows = data.rows.take(row_numbers)
    rows_with_word = np.bincount(BagOfWords(rows, words, None).entry_words, minlength=len(words))
    idf = smoothed_idf(rows_with_word, len(rows))
    bag = BagOfWords(rows, words, idf)

    svm = LinearSVC(C=1.0, random_state=data.seed % 2**32)
    row_weights = data.weights[row_numbers] / data.weights[row_numbers].mean()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        layer = fit_linear(svm, bag.matrix(bag.values), data.task.take(row_numbers), row_weights)
    facts = {"classes": data.classes, "loss": data.task.loss, "vocabulary": len(words) - 1}
    return Svm(words, {**layer, "idf": idf}, facts)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Svm:
    """Rebuild an SVM from its stored state."""
    arrays = dict(state.arrays)
    words = WordIds.from_array(arrays.pop("words"), _word_rule(spec))
    if len(arrays["weights"]) != len(words):
        raise Unusable("the weights do not fit the words")
    return Svm(words, arrays, state.facts)


def _word_rule(spec: ModelSpec) -> WordRule:
    return replace(WORD_RULES[spec.preset], has_unknown=False)
