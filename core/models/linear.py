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
from .last_layer import LastLayerTuner, between, layer_of_arrays, with_more_outputs
from .linear_fit import fit_linear
from .model import Explanation, Model, Rule, State, two_sided
from .spec import ModelResources, ModelSpec, TrainingData
from .tuning import Tuner
from .words import WORD_RULES, WordIds, WordRule, smoothed_idf


class Bag:
    """Rows as a sparse matrix of TF-IDF values, with the entry that each token went into."""

    def __init__(self, rows: Rows, words: WordIds, idf: Array | None) -> None:
        tokens = rows.tokens
        ids = tokens.translated(words.table(tokens.vocabulary))
        self.known = ids > 0
        keys = np.repeat(np.arange(len(rows)), tokens.lengths)[self.known] * len(words) + ids[self.known]
        entries, self.entry_of_token, self.counts = np.unique(keys, return_inverse=True, return_counts=True)
        self.rows, self.words = np.divmod(entries, len(words))
        self.offsets, self.size = np.searchsorted(self.rows, np.arange(len(rows) + 1)), len(words)
        # As in scikit-learn, the 1 lets the SVM count a word that is in every row.
        values = self.counts * (1.0 if idf is None else 1 + idf[self.words])
        self.values = values / np.sqrt(row_sums(values**2, self.offsets))[self.rows]

    def matrix(self, values: Array) -> Any:
        shape = (len(self.offsets) - 1, self.size)
        return sparse.csr_array((values, self.words.astype(np.int32), self.offsets.astype(np.int32)), shape)


class Svm(Model):
    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(self, words: WordIds, arrays: dict[str, Array], facts: dict[str, Any]) -> None:
        self.words, self._arrays, self._facts, self.head = words, arrays, facts, stored_head(facts, "sigmoid")
        self.parameters = arrays["weights"].size + arrays["bias"].size
        self._weights, self._bias = two_sided(arrays["weights"]), two_sided(arrays["bias"][None])[0]

    def state(self) -> State:
        return State({**self._arrays, "words": self.words.to_array()}, dict(self._facts))

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        def features(rows: Rows) -> Any:
            bag = self._bag(rows)
            return bag.matrix(bag.values)

        return LastLayerTuner(layer_of_arrays(self.head, features, self._arrays, self._with_arrays), rows)

    def blended(self, new: Model, share: float) -> Model | None:
        if not (isinstance(new, Svm) and new.words.spellings == self.words.spellings and new.classes == self.classes):
            return None
        return self._with_arrays({name: between(old, new._arrays[name], share) for name, old in self._arrays.items()})

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        layer = with_more_outputs(self._arrays["weights"], self._arrays["bias"], len(labels), logit)
        return Svm(self.words, self._arrays | layer, self._facts | {"classes": [*self.classes, *labels]})

    def _with_arrays(self, arrays: dict[str, Array]) -> Model:
        return Svm(self.words, arrays, self._facts)

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        bag = self._bag(self.prepare(rows))
        targets = self._scores(bag).argmax(axis=1)
        values = {method: self._by_entry(bag, method, targets) for method in self.methods}
        values |= {"tfidf": bag.counts * self._arrays["idf"][bag.words], "uniform": np.ones(len(bag.values))}
        return {name: bag.matrix(values[name]) for name in weightings if name in values}

    def _logits(self, rows: Rows) -> Array:
        return self._scores(self._bag(rows))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        bag = self._bag(rows)
        logits = self._scores(bag)
        targets = logits.argmax(axis=1) if targets is None else targets
        relevance = np.zeros(len(bag.known), np.float32)
        # The occurrences of a word share its relevance.
        relevance[bag.known] = (self._by_entry(bag, rule.method, targets) / bag.counts)[bag.entry_of_token]
        return Explanation(logits, targets, relevance, bag.known)

    def _bag(self, rows: Rows) -> Bag:
        return Bag(rows, self.words, self._arrays["idf"])

    def _scores(self, bag: Bag) -> Array:
        return (bag.matrix(bag.values) @ self._weights + self._bias).astype(np.float32)

    def _by_entry(self, bag: Bag, method: str, targets: Array) -> Array:
        weights = self._weights[bag.words, targets[bag.rows]]
        if method == "sa":
            return weights**2
        return weights * bag.values + self._bias[targets[bag.rows]] / np.diff(bag.offsets)[bag.rows]


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Svm:
    progress("Training", None)
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    # A trial chooses its remedy on the validation rows. Outside one, the SVM has no use for them but to learn.
    fitted = data.fit if data.retrain else data.used
    words, rows = WordIds.of(data.rows.tokens, fitted, _rule(spec)), data.rows.take(fitted)
    idf = smoothed_idf(np.bincount(Bag(rows, words, None).words, minlength=len(words)), len(rows))
    bag, svm = Bag(rows, words, idf), LinearSVC(C=1.0, random_state=data.seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        head = fit_linear(
            svm, bag.matrix(bag.values), data.task.take(fitted), data.weights[fitted] / data.weights[fitted].mean()
        )
    arrays = {**head, "idf": idf}
    return Svm(words, arrays, {"classes": data.classes, "loss": data.task.loss, "vocabulary": len(words) - 1})


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Svm:
    arrays = dict(state.arrays)
    words = WordIds.from_array(arrays.pop("words"), _rule(spec))
    if len(arrays["weights"]) != len(words):
        raise Unusable("the weights do not fit the words")
    return Svm(words, arrays, state.facts)


def _rule(spec: ModelSpec) -> WordRule:
    return replace(WORD_RULES[spec.preset], has_unknown=False)
