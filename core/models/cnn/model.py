"""A trained CNN as a Model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from despur.core.arrays import Array, row_sums
from despur.core.corpus.rows import Rows
from despur.core.errors import require_choice
from despur.core.models.heads import stored_head
from despur.core.models.last_layer import interpolate, with_more_outputs
from despur.core.models.model import Explanation, Model, Rule, State, in_blocks, two_sided
from despur.core.models.spec import ModelResources
from despur.core.models.tuning import Tuner
from despur.core.models.words import Encoded, WordIds

from .network import Network, Weights
from .packed_network import PackedNetwork
from .tuner import CnnTuner

# Tokens × weights of the convolution that a CPU predicts in a second.
_PRODUCTS_A_SECOND = 10**11
# For fewer products, the CPU has answered before the rows have crossed to a GPU and back.
_WORTH_A_GPU = 2 * 10**10
# Summary vectors need relevance by dimension, which is large, so they are made in blocks of so many tokens.
_SUMMARY_TOKENS = 60_000


class Cnn(Model):
    """Embeddings, one convolution, max pooling and dense layers, as in the thesis and in Arras et al."""

    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(
        self, weights: Weights, words: WordIds, idf: Array, facts: dict[str, Any], resources: ModelResources
    ) -> None:
        self.weights = weights
        self.words = words
        self._idf = idf
        self._facts = facts
        self._resources = resources
        self.parameters = weights.count
        self.reach = words.rule.length
        self.head = stored_head(facts, "sigmoid" if len(weights.output) == 1 else "softmax")
        self.tokens_a_second = min(self.tokens_a_second, _PRODUCTS_A_SECOND // weights.kernel.size)

    def state(self) -> State:
        """Return the weights, the words and their inverse document frequencies."""
        return State({**self.weights.named(), "words": self.words.to_array(), "idf": self._idf}, dict(self._facts))

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return what patches every layer on those rows."""
        encoded = [self.words.encode(part.tokens) for part in rows]
        return CnnTuner(self.weights, self.head, encoded, self._with_weights)

    def refit_operations(self, tokens: int) -> float:
        """Return the operations of as many epochs as this model took: six for each token and convolution weight."""
        return 6.0 * self.weights.kernel.size * tokens * self._facts.get("epochs", 10)

    def blended(self, new: Model, share: float) -> Model | None:
        """Return a model part of the way to a CNN that has the same words and labels."""
        if not (isinstance(new, Cnn) and new.words.spellings == self.words.spellings and new.classes == self.classes):
            return None
        pairs = zip(self.weights.named().values(), new.weights.named().values(), strict=True)
        return self._with_weights(Weights(*(interpolate(old, tuned, share) for old, tuned in pairs)))

    def read_tokens(self, rows: Rows) -> Array:
        """Mark the tokens that are neither dropped from the vocabulary nor beyond the model's reach."""
        return _is_read(self.words.encode(rows.tokens), rows)

    def by_dimension(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Array:
        """Return relevance as tokens × dimensions of the embedding."""
        require_choice(rule.method, self.methods, "method of relevance by dimension")
        prepared = self.prepare(rows)
        encoded = self.words.encode(prepared.tokens)
        positions = np.arange(len(encoded.ids)) if encoded.positions is None else encoded.positions
        if prepared.origins is not None:
            positions = prepared.origins[positions]
        # A token that an edit put in has the origin -1, so it goes to one more row at the end.
        relevance = np.zeros((len(rows.tokens.ids) + 1, self.weights.embedding.shape[1]), np.float32)
        relevance[positions] = self._by_dimension(encoded, rule, targets)
        return relevance[:-1]

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        """Return each row's sum of word vectors, under each of the weightings."""
        blocks = in_blocks(self.prepare(rows), _SUMMARY_TOKENS)
        parts = [self._summaries(self.words.encode(block.tokens)) for _, block in blocks]
        return {name: np.concatenate([part[name] for part in parts]) for name in weightings}

    def _summaries(self, rows: Encoded) -> dict[str, Array]:
        """Return the summary vectors under every weighting. Those that end in -ew weight element by element."""
        weightings = {"tfidf": self._idf[rows.ids, None], "uniform": np.ones((1, 1), np.float32)}
        for method in self.methods:
            relevance = self._by_dimension(rows, Rule(method, delta=1), None)
            weightings[f"{method}-ew"] = relevance
            weightings[method] = relevance.sum(axis=1, keepdims=True)
        vectors = self.weights.embedding[rows.ids]
        return {
            name: row_sums(vectors * weight, rows.offsets).astype(np.float32) for name, weight in weightings.items()
        }

    def _by_dimension(self, rows: Encoded, rule: Rule, targets: Array | None) -> Array:
        return np.concatenate([block for _, block in self._network(rows).by_dimension(rows, rule, targets)])

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        layer = with_more_outputs(self.weights.output.T, self.weights.output_bias, len(labels), logit)
        weights = replace(self.weights, output=np.ascontiguousarray(layer["weights"].T), output_bias=layer["bias"])
        facts = self._facts | {"classes": [*self.classes, *labels]}
        return Cnn(weights, self.words, self._idf, facts, self._resources)

    def _with_weights(self, weights: Weights) -> Model:
        return Cnn(weights, self.words, self._idf, self._facts, self._resources)

    def _logits(self, rows: Rows) -> Array:
        encoded = self.words.encode(rows.tokens)
        return two_sided(self._network(encoded).logits(encoded))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        encoded = self.words.encode(rows.tokens)
        outputs, relevance = self._network(encoded).relevance(encoded, rule, targets)
        logits = two_sided(outputs)
        targets = logits.argmax(axis=1) if targets is None else targets
        return Explanation(logits, targets, encoded.scattered(relevance, len(rows.tokens.ids)), _is_read(encoded, rows))

    def _network(self, rows: Encoded) -> Network:
        """Return the back end for some rows. Left to choose, it starts no GPU: that takes longer than any block."""
        resources = self._resources
        if resources.device == "auto":
            is_large = len(rows.ids) * self.weights.kernel.size >= _WORTH_A_GPU
            return self._on_gpu if is_large and resources.has_started_a_gpu else self._on_cpu
        return self._on_cpu if resources.devices == ["cpu"] else self._on_gpu

    @cached_property
    def _on_cpu(self) -> PackedNetwork:
        return PackedNetwork(self.weights)

    @cached_property
    def _on_gpu(self) -> Network:
        from .torch_network import TorchNetwork

        return TorchNetwork(self.weights, self._resources.devices[0])


def _is_read(encoded: Encoded, rows: Rows) -> Array:
    """Mark those of the rows' tokens that were encoded."""
    return encoded.scattered(np.ones(len(encoded.ids), bool), len(rows.tokens.ids))
