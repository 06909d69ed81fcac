"""Trains CNNs, and restores them from what was stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from despur.core.corpus.counts import count_words
from despur.core.errors import Unusable
from despur.core.models.model import State
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.models.words import WORD_RULES, WordIds, smoothed_idf
from despur.core.progress import Progress

from .model import Cnn
from .network import CnnSettings, Learner, Weights
from .training import Fitted, fit_as_stack, fit_on_cpu

# Tokens × weights of the convolution that one core trains on in a second.
_PRODUCTS_A_SECOND = 4e10
# Early stopping usually ends the training after about this share of the epochs.
_USUAL_SHARE_OF_EPOCHS = 0.5


@dataclass(frozen=True)
class _Untrained:
    """A model that is ready to be trained."""

    data: TrainingData
    words: WordIds
    learner: Learner
    facts: dict[str, Any]


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Cnn:
    """Train one model, on a GPU only if that is asked for or is faster."""
    device = resources.for_work(cpu_seconds(spec, len(data.rows.tokens.ids))).devices[0]
    if device != "cpu":
        return train_together(spec, [data], resources, device, progress)[0]
    settings = _settings(spec, data)
    untrained = _untrained(spec, settings, data)
    return _trained(untrained, fit_on_cpu(untrained.learner, data, settings, progress), device, resources)


def train_together(
    spec: ModelSpec, datas: Sequence[TrainingData], resources: ModelResources, device: str, progress: Progress
) -> list[Cnn]:
    """Train one model on each set of rows, as a stack in torch. A stack that does not fit is halved."""
    import torch

    from despur.core.models.batches import out_of_memory

    settings = _settings(spec, datas[0])

    def fitted(models: Sequence[_Untrained]) -> list[Fitted]:
        try:
            learners = [model.learner for model in models]
            return fit_as_stack(learners, [model.data for model in models], settings, device, progress)
        except torch.cuda.OutOfMemoryError:
            if len(models) == 1:
                raise out_of_memory(f"a batch of {settings.batch_size} rows") from None
        half = len(models) // 2
        return fitted(models[:half]) + fitted(models[half:])

    models = [_untrained(spec, settings, data) for data in datas]
    return [_trained(model, best, device, resources) for model, best in zip(models, fitted(models), strict=True)]


def cpu_seconds(spec: ModelSpec, tokens: int) -> float:
    """Return about how long one core takes to train a model on so many tokens."""
    settings = CnnSettings.of(spec)
    products = tokens * settings.width * settings.filters * settings.dimensions
    return products * settings.epochs * _USUAL_SHARE_OF_EPOCHS / _PRODUCTS_A_SECOND


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Cnn:
    """Return a stored model, or raise `Unusable` if its arrays do not fit one another."""
    arrays = dict(state.arrays)
    words = WordIds.from_array(arrays.pop("words"), WORD_RULES[spec.preset])
    idf = arrays.pop("idf")
    weights = Weights(**arrays)
    _, filters, dimensions = weights.kernel.shape
    logits, units = weights.output.shape
    hidden = weights.hidden.shape[1]
    expected_shapes = [
        (len(words), dimensions),
        weights.kernel.shape,
        (filters,),
        (filters, hidden),
        (hidden,),
        (logits, hidden or filters),
        (logits,),
    ]
    shapes = [array.shape for array in weights.named().values()]
    if shapes != expected_shapes or not (weights.kernel.size and units and logits):
        raise Unusable("the weights do not fit one another")
    return Cnn(weights, words, idf, state.facts, resources)


def _settings(spec: ModelSpec, data: TrainingData) -> CnnSettings:
    """Return the settings, with a batch size that never parts the two answers of a pair."""
    settings = CnnSettings.of(spec)
    rows_a_record = data.task.width
    return replace(settings, batch_size=-(-settings.batch_size // rows_a_record) * rows_a_record)


def _untrained(spec: ModelSpec, settings: CnnSettings, data: TrainingData) -> _Untrained:
    """Choose a model's words, and draw its first weights."""
    tokens = data.rows.tokens
    words = WordIds.of(tokens, data.used, WORD_RULES[spec.preset])
    weights, facts = _starting_weights(settings, words, data)
    if data.task.loss == "each":
        # Most labels are rare, and the first epochs would go to learning just that.
        sizes = data.task.sizes(data.fit) + 1
        weights.output_bias[:] = np.log(sizes / (len(data.fit) + 2 - sizes))
    row_weights = (data.weights / data.weights[data.fit].mean()).astype(np.float32)
    return _Untrained(
        data, words, Learner(weights, words.encode(tokens), data.task.targets, row_weights, data.seed), facts
    )


def _starting_weights(settings: CnnSettings, words: WordIds, data: TrainingData) -> tuple[Weights, dict[str, Any]]:
    """Return random weights with the word vectors that were given, and the share of the words that those cover."""
    rng = np.random.default_rng(data.seed)
    given = data.vectors
    if given is None:
        return Weights.initial(settings, len(words), data.head.outputs, rng), {}
    weights = Weights.initial(replace(settings, dimensions=given.vectors.shape[1]), len(words), data.head.outputs, rng)
    number_of = {word: number for number, word in enumerate(given.words)}
    vocabulary = data.rows.tokens.vocabulary
    plain_words = [vocabulary.words[vocabulary.index[spelling]] for spelling in words.spellings]
    numbers = np.array([number_of.get(word, -1) for word in plain_words], np.int64)
    covered = np.flatnonzero(numbers >= 0)
    weights.embedding[words.first + covered] = given.vectors[numbers[covered]]
    return weights, {"vector_coverage": len(covered) / max(len(numbers), 1)}


def _trained(model: _Untrained, fitted: Fitted, device: str, resources: ModelResources) -> Cnn:
    """Return the model with the weights of its best epoch, and with what is stored about it."""
    data = model.data
    rows = model.learner.rows
    rows_with_word = count_words(rows.ids, len(model.words), rows.offsets, data.used).rows
    idf = smoothed_idf(rows_with_word, len(data.used)).astype(np.float32)
    facts = model.facts | {
        "classes": data.classes,
        "loss": data.task.loss,
        "device": device,
        "epochs": fitted.epochs,
        "validation_accuracy": fitted.validation_accuracy,
        "vocabulary": len(model.words),
        "rows_cut": model.words.rows_cut(data.rows.tokens),
    }
    return Cnn(fitted.weights, model.words, idf, facts, resources)
