"""A trained CNN as a Model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from despur.core.arrays import Array, row_sums
from despur.core.corpus.counts import count_words
from despur.core.corpus.rows import Rows
from despur.core.corpus.tokens import Tokens
from despur.core.errors import Unusable, require_choice
from despur.core.models.heads import stored_head
from despur.core.models.last_layer import between, with_more_outputs
from despur.core.models.model import Explanation, Model, Rule, State, in_blocks, two_sided
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.tuning import Tuner
from despur.core.models.words import WORD_RULES, Encoded, WordIds, smoothed_idf
from despur.core.progress import Progress

from .network import CnnSettings, Network, Trainer, Weights
from .packed_network import PackedNetwork
from .packed_trainer import PackedTrainer
from .training import fit
from .tuner import CnnTuner

# Multiplications. For fewer, the CPU has answered before torch has loaded.
_WORTH_A_GPU = 2 * 10**10
_SUMMARY_TOKENS = 60_000


class Cnn(Model):
    methods = ("lrp", "sa")
    can_be_patched = True

    def __init__(
        self, weights: Weights, words: WordIds, idf: Array, facts: dict[str, Any], resources: ModelResources
    ) -> None:
        self.weights, self.words, self._idf, self._facts, self._resources = weights, words, idf, facts, resources
        self.parameters, self.reach = weights.count, words.rule.length
        self.head = stored_head(facts, "sigmoid" if len(weights.output) == 1 else "softmax")
        self.tokens_a_second = min(self.tokens_a_second, 10**11 // weights.kernel.size)

    def state(self) -> State:
        return State({**self.weights.named(), "words": self.words.to_array(), "idf": self._idf}, dict(self._facts))

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        encoded = [self.words.encode(part.tokens) for part in rows]
        return CnnTuner(self.weights, self.head, encoded, self._with_weights)

    def refit_operations(self, tokens: int) -> float:
        return 6.0 * self.weights.kernel.size * tokens * self._facts.get("epochs", 10)

    def blended(self, new: Model, share: float) -> Model | None:
        if not (isinstance(new, Cnn) and new.words.spellings == self.words.spellings and new.classes == self.classes):
            return None
        pairs = zip(self.weights.named().values(), new.weights.named().values(), strict=True)
        return self._with_weights(Weights(*(between(old, tuned, share) for old, tuned in pairs)))

    def _widened(self, labels: Sequence[str], logit: float) -> Model:
        layer = with_more_outputs(self.weights.output.T, self.weights.output_bias, len(labels), logit)
        weights = replace(self.weights, output=np.ascontiguousarray(layer["weights"].T), output_bias=layer["bias"])
        facts = self._facts | {"classes": [*self.classes, *labels]}
        return Cnn(weights, self.words, self._idf, facts, self._resources)

    def _with_weights(self, weights: Weights) -> Model:
        return Cnn(weights, self.words, self._idf, self._facts, self._resources)

    def read_tokens(self, rows: Rows) -> Array:
        encoded = self.words.encode(rows.tokens)
        return encoded.scattered(np.ones(len(encoded.ids), bool), len(rows.tokens.ids))

    def by_dimension(self, rows: Rows, rule: Rule, targets: Array | None = None) -> Array:
        require_choice(rule.method, self.methods, "method of relevance by dimension")
        prepared = self.prepare(rows)
        encoded = self.words.encode(prepared.tokens)
        positions = np.arange(len(encoded.ids)) if encoded.positions is None else encoded.positions
        values = np.zeros((len(rows.tokens.ids) + 1, self.weights.embedding.shape[1]), np.float32)
        found = np.concatenate([block for _, block in self._network(encoded).by_dimension(encoded, rule, targets)])
        values[positions if prepared.origins is None else prepared.origins[positions]] = found
        return values[:-1]

    def summaries(self, rows: Rows, weightings: list[str]) -> dict[str, Any]:
        parts = [
            self._summaries(self.words.encode(block.tokens))
            for _, block in in_blocks(self.prepare(rows), _SUMMARY_TOKENS)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in weightings}

    def _summaries(self, rows: Encoded) -> dict[str, Array]:
        weights = {"tfidf": self._idf[rows.ids, None], "uniform": np.ones((1, 1), np.float32)}
        for method in self.methods:
            values = np.concatenate(
                [block for _, block in self._network(rows).by_dimension(rows, Rule(method, delta=1), None)]
            )
            weights |= {f"{method}-ew": values, method: values.sum(axis=1, keepdims=True)}
        vectors = self.weights.embedding[rows.ids]
        return {name: row_sums(vectors * weight, rows.offsets).astype(np.float32) for name, weight in weights.items()}

    def _logits(self, rows: Rows) -> Array:
        encoded = self.words.encode(rows.tokens)
        return two_sided(self._network(encoded).logits(encoded))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        encoded, size = self.words.encode(rows.tokens), len(rows.tokens.ids)
        logits, relevance = self._network(encoded).relevance(encoded, rule, targets)
        logits, read = two_sided(logits), encoded.scattered(np.ones(len(encoded.ids), bool), size)
        return Explanation(
            logits, logits.argmax(axis=1) if targets is None else targets, encoded.scattered(relevance, size), read
        )

    def _network(self, rows: Encoded) -> Network:
        small = len(rows.ids) * self.weights.kernel.size < _WORTH_A_GPU and self._resources.device == "auto"
        return self._on_cpu if small or self._resources.devices == ["cpu"] else self._on_gpu

    @cached_property
    def _on_cpu(self) -> PackedNetwork:
        return PackedNetwork(self.weights)

    @cached_property
    def _on_gpu(self) -> Network:
        return _load(self._resources.devices[0], self.weights)


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Cnn:
    settings, device, tokens = CnnSettings.of(spec), resources.devices[0], data.rows.tokens
    words = WordIds.of(tokens, data.used, WORD_RULES[spec.preset])
    rows, settings = (
        words.encode(tokens),
        replace(settings, batch_size=-(-settings.batch_size // data.task.width) * data.task.width),
    )
    weights, facts = _starting_weights(settings, words, tokens, data)
    if data.task.loss == "each":
        # Most labels are rare, and the first epochs would go to learning just that.
        sizes = data.task.sizes(data.fit) + 1
        weights.output_bias[:] = np.log(sizes / (len(data.fit) + 2 - sizes))
    row_weights = (data.weights / data.weights[data.fit].mean()).astype(np.float32)
    trainer: Trainer
    if device == "cpu":
        trainer = PackedTrainer(weights, settings, rows, data.task.targets, row_weights, data.seed, data.head)
    else:
        from .torch_trainer import TorchTrainer

        trainer = TorchTrainer(weights, settings, rows, data.task.targets, row_weights, data.seed, device, data.head)
    fitted = fit(trainer, partial(_load, device), rows, data, settings, progress)
    idf = smoothed_idf(count_words(rows.ids, len(words), rows.offsets, data.used).rows, len(data.used))
    facts |= {
        "classes": data.classes,
        "loss": data.task.loss,
        "device": device,
        "epochs": fitted.epochs,
        "validation_accuracy": fitted.validation_accuracy,
        "vocabulary": len(words),
        "rows_cut": words.rows_cut(tokens),
    }
    return Cnn(fitted.weights, words, idf.astype(np.float32), facts, resources)


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Cnn:
    arrays = dict(state.arrays)
    words, idf = WordIds.from_array(arrays.pop("words"), WORD_RULES[spec.preset]), arrays.pop("idf")
    weights = Weights(**arrays)
    (_, filters, size), (logits, units) = weights.kernel.shape, weights.output.shape
    hidden = weights.hidden.shape[1]
    expected = [
        (len(words), size),
        weights.kernel.shape,
        (filters,),
        (filters, hidden),
        (hidden,),
        (logits, hidden or filters),
        (logits,),
    ]
    if [array.shape for array in weights.named().values()] != expected or not (
        weights.kernel.size and units and logits
    ):
        raise Unusable("the weights do not fit one another")
    return Cnn(weights, words, idf, state.facts, resources)


def _load(device: str, weights: Weights) -> Network:
    if device == "cpu":
        return PackedNetwork(weights)
    from .torch_network import TorchNetwork

    return TorchNetwork(weights, device)


def _starting_weights(
    settings: CnnSettings, words: WordIds, tokens: Tokens, data: TrainingData
) -> tuple[Weights, dict[str, Any]]:
    rng, given = np.random.default_rng(data.seed), data.vectors
    if given is None:
        return Weights.initial(settings, len(words), data.head.outputs, rng), {}
    weights = Weights.initial(replace(settings, dimensions=given.vectors.shape[1]), len(words), data.head.outputs, rng)
    index, vocabulary = {word: number for number, word in enumerate(given.words)}, tokens.vocabulary
    numbers = np.array([index.get(vocabulary.words[vocabulary.index[word]], -1) for word in words.spellings], np.int64)
    found = np.flatnonzero(numbers >= 0)
    weights.embedding[words.first + found] = given.vectors[numbers[found]]
    return weights, {"vector_coverage": len(found) / max(len(numbers), 1)}
