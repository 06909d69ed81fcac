"""Trains several CNNs at once on a GPU, as one stack. One model's step is too small to fill a card.

Nothing inside a step waits for the device, so a step can be recorded as a CUDA graph. No model's result depends on the
others in its stack, nor on the order in which the device adds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array, offsets_of
from despur.core.models.heads import Head
from despur.core.models.words import Encoded

from .device_rows import DeviceRows, PackedRows, add_exactly, as_floats, windows_of
from .graphs import GraphedStep, rounded_size
from .network import ADAM_BETAS, ADAM_EPSILON, CnnSettings, Learner, Weights

NO_ROW = -1
"""Fills the places of a batch that is short, or of a model that has finished."""
_LOW_32_BITS = 0xFFFFFFFF
# Each kind of dropout draws from a stream of its own.
_WORD_STREAM, _EMBEDDING_STREAM, _UNIT_STREAM = range(3)


@dataclass(frozen=True)
class _WordGradient:
    """The gradient of the embeddings that a step used."""

    words: Tensor
    """Rows of the stack's one table. A word that occurs twice stands twice, with its whole gradient each time."""
    values: Tensor


class StackTrainer:
    """Models of one shape, each with its own words, rows and weights, that take their steps together."""

    def __init__(self, learners: Sequence[Learner], settings: CnnSettings, head: Head, device: str) -> None:
        self._settings = settings
        self._head = head
        self._device = device
        is_on_gpu = device.startswith("cuda")

        def on_device(array: Array) -> Tensor:
            return torch.tensor(array, device=device)

        self._first_rows = offsets_of(np.array([len(learner.rows) for learner in learners]))[:-1]
        lengths = np.concatenate([np.diff(learner.rows.offsets) for learner in learners])
        all_rows = Encoded(np.concatenate([learner.rows.ids for learner in learners]), offsets_of(lengths))
        self._rows = DeviceRows(all_rows, device)
        # The filler row comes last. It has any label, and no weight.
        labels = [learner.labels for learner in learners]
        self._labels = on_device(np.concatenate([*labels, labels[0][:1]]).astype(np.int64))
        row_weights = np.concatenate([learner.row_weights for learner in learners])
        self._row_weights = on_device(np.append(row_weights, 0).astype(np.float32))
        self._seeds = on_device(np.array([learner.seed & _LOW_32_BITS for learner in learners]))

        # The vocabularies differ, so the embeddings share one table, model after model.
        self._word_bounds = offsets_of(np.array([len(learner.weights.embedding) for learner in learners]))
        self._first_words = on_device(self._word_bounds[:-1, None])
        self._embedding = on_device(np.concatenate([learner.weights.embedding for learner in learners]))
        self._word_moments = torch.zeros((2, *self._embedding.shape), device=device)
        self._word_sums = torch.zeros(self._embedding.shape, dtype=torch.long, device=device)
        self._layers = {
            name: on_device(np.stack([learner.weights.named()[name] for learner in learners])).requires_grad_()
            for name in learners[0].weights.named()
            if name != "embedding"
        }

        self._optimiser = torch.optim.Adam(
            self._layers.values(), settings.learning_rate, ADAM_BETAS, ADAM_EPSILON, fused=True, capturable=is_on_gpu
        )
        self._steps = torch.zeros((), dtype=torch.long, device=device)
        self._graphed = GraphedStep(self._learn, device) if is_on_gpu else None

    def train(self, batches: Array) -> None:
        """Take a step for each entry of steps × models × batch size. Each model numbers its own rows from 0."""
        rows = self._among_all_rows(batches)
        slot_counts = self._rows.slot_counts[rows].sum(axis=2).max(axis=1)
        on_device = torch.tensor(rows, device=self._device)
        step = self._graphed or self._learn
        for number, slot_count in enumerate(slot_counts.tolist()):
            step(on_device[number], rounded_size(slot_count))

    def weights(self, model: int) -> Weights:
        """Return a copy of one model's weights."""
        embedding = self._embedding[self._word_bounds[model] : self._word_bounds[model + 1]]
        return Weights(_to_array(embedding), *(_to_array(layer[model]) for layer in self._layers.values()))

    def gradients(self, batch: Array) -> list[Weights]:
        """Return each model's gradient for one batch of models × rows."""
        rows = self._among_all_rows(batch)
        slot_count = int(self._rows.slot_counts[rows].sum(axis=1).max())
        by_word = self._backpropagate(torch.tensor(rows, device=self._device), rounded_size(slot_count))
        table = torch.zeros_like(self._embedding)
        table[by_word.words] = by_word.values
        embeddings = np.split(_to_array(table), self._word_bounds[1:-1])
        # A network without hidden units has an empty layer, which gets no gradient.
        layers = [_to_array(layer if layer.grad is None else layer.grad) for layer in self._layers.values()]
        return [Weights(embedding, *(layer[model] for layer in layers)) for model, embedding in enumerate(embeddings)]

    def _among_all_rows(self, batches: Array) -> Array:
        """Turn each model's own row numbers into those of the stack."""
        return np.where(batches == NO_ROW, self._rows.filler, batches + self._first_rows[:, None])

    def _learn(self, rows: Tensor, slot_count: int) -> None:
        """Take one step. All that changes between steps is on the device, so that a recording can be replayed."""
        by_word = self._backpropagate(rows, slot_count)
        self._optimiser.step()
        self._steps.add_(1)
        if self._settings.embedding_rate:
            self._update_words(by_word)

    def _backpropagate(self, rows: Tensor, slot_count: int) -> _WordGradient:
        """Leave the layers' gradients in place, and return that of the embeddings."""
        settings = self._settings
        self._optimiser.zero_grad()
        packed = self._rows.packed(rows, slot_count, settings.width)
        ids = packed.ids
        if settings.word_dropout:
            slots = torch.arange(slot_count, device=rows.device)[None]
            ids = ids * self._is_kept(_WORD_STREAM, slots, 1, settings.word_dropout)[..., 0]
        words = ids + self._first_words
        vectors = self._embedding[words].requires_grad_()
        # As on a CPU, all occurrences of a word in the batch share one mask.
        logits = self._logits(self._dropped(vectors, _EMBEDDING_STREAM, ids, settings.embedding_dropout), packed)

        losses = self._head.torch_losses(logits.flatten(0, 1), self._labels[rows].flatten(0, 1)).view(rows.shape)
        batch_sizes = (rows != self._rows.filler).sum(dim=1, keepdim=True).clamp(min=1)
        (losses * self._row_weights[rows] / batch_sizes).sum().backward()

        assert vectors.grad is not None
        # Word 0 is the margin, and stays all zeros.
        by_slot = (vectors.grad * (ids != 0)[..., None]).flatten(0, 1)
        words = words.flatten()
        sums = add_exactly(self._word_sums.index_fill_(0, words, 0), words, by_slot)
        return _WordGradient(words, as_floats(sums[words]))

    def _logits(self, vectors: Tensor, packed: PackedRows) -> Tensor:
        """Return models × rows × logits, from models × slots × dimensions."""
        layers = self._layers
        model_count, batch_size = packed.starts.shape
        windows = windows_of(vectors, self._settings.width) * packed.in_window[:, :, None]
        totals = torch.einsum("msdo,mofd->msf", windows, layers["kernel"])
        # The spare slots go to one more row, which is then left out.
        lowest = totals.new_full((model_count, batch_size + 1, totals.shape[2]), -torch.inf)
        pooled = lowest.scatter_reduce(1, packed.row_of_slot[..., None].expand_as(totals), totals, "amax")[:, :-1]

        units = (pooled + layers["kernel_bias"][:, None]).relu()
        if layers["hidden"].numel():
            units = torch.baddbmm(layers["hidden_bias"][:, None], units, layers["hidden"]).relu()
        places = torch.arange(batch_size, device=units.device)[None]
        units = self._dropped(units, _UNIT_STREAM, places, self._settings.dropout)
        return torch.baddbmm(layers["output_bias"][:, None], units, layers["output"].transpose(1, 2))

    def _dropped(self, values: Tensor, stream: int, keys: Tensor, rate: float) -> Tensor:
        """Apply dropout to models × n × columns. Rows with the same key get the same mask."""
        if not rate:
            return values
        return values * self._is_kept(stream, keys, values.shape[2], rate) / (1 - rate)

    def _is_kept(self, stream: int, keys: Tensor, columns: int, rate: float) -> Tensor:
        """Draw a mask of models × keys × columns, as a hash of each model's own seed and of the step."""
        by_model = _mixed(_mixed(self._seeds) + 3 * self._steps + stream)
        by_key = _mixed(by_model[:, None] + keys)
        draws = _mixed(by_key[..., None] + torch.arange(columns, device=keys.device))
        return draws >= int(rate * _LOW_32_BITS)

    def _update_words(self, gradient: _WordGradient) -> None:
        """Take Adam's step on the batch's words. A repeated word writes the same row twice, which does no harm."""
        steps = self._steps.double()
        first_beta, second_beta = ADAM_BETAS
        root = (1 - (steps * math.log(second_beta)).exp()).sqrt()
        rate = self._settings.embedding_rate * root / (1 - (steps * math.log(first_beta)).exp())
        words = gradient.words
        means, squares = self._word_moments
        mean = means[words].lerp_(gradient.values, 1 - first_beta)
        square = squares[words].lerp_(gradient.values.square(), 1 - second_beta)
        means[words] = mean
        squares[words] = square
        self._embedding[words] = self._embedding[words] - rate * mean / (square.sqrt() + ADAM_EPSILON * root)


def _mixed(values: Tensor) -> Tensor:
    """Hash the low 32 bits of each value. The factor is small enough for the products to fit in 63 bits."""
    values = values & _LOW_32_BITS
    for _ in range(2):
        values = ((values ^ (values >> 16)) * 0x45D9F3B) & _LOW_32_BITS
    return values ^ (values >> 16)


def _to_array(tensor: Tensor) -> Array:
    return np.array(tensor.detach().cpu().numpy())
