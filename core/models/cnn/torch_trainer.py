"""Training in torch, for a GPU. Nothing inside a step waits for the device."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from despur.core.arrays import Array
from despur.core.models.batches import out_of_memory
from despur.core.models.heads import Head
from despur.core.models.words import Encoded

from .graphs import GraphedStep, rounded_length
from .network import ADAM_EPSILON, CnnSettings, Weights
from .torch_layers import DeviceRows, Layers


class TorchTrainer:
    def __init__(
        self,
        weights: Weights,
        settings: CnnSettings,
        rows: Encoded,
        labels: Array,
        row_weights: Array,
        seed: int,
        device: str,
        head: Head | None = None,
    ) -> None:
        torch.manual_seed(seed)
        self._head = head or Head()
        self._settings, self._device, on_gpu = settings, device, device.startswith("cuda")
        self._steps = torch.zeros((), dtype=torch.float64, device=device)
        self._graphed = GraphedStep(self._learn, device) if on_gpu else None
        self._layers, self._rows = Layers(weights, device), DeviceRows(rows, device)
        self._labels = torch.tensor(labels, dtype=torch.long, device=device)
        self._row_weights = torch.tensor(row_weights, device=device)
        dense = [tensor.requires_grad_() for name, tensor in self._layers.tensors.items() if name != "embedding"]
        self._optimiser = torch.optim.Adam(
            dense, settings.learning_rate, eps=ADAM_EPSILON, fused=True, capturable=on_gpu
        )
        self._word_moments = torch.zeros((2, *weights.embedding.shape), device=device)
        self._word_gradient = torch.zeros_like(self._layers.embedding)
        self._places = torch.zeros(len(weights.embedding), dtype=torch.long, device=device)

    def train(self, order: Array) -> None:
        size, on_device = self._settings.batch_size, torch.tensor(order, device=self._device)
        try:
            for start in range(0, len(order), size):
                part = slice(start, start + size)
                (self._graphed or self._learn)(on_device[part], rounded_length(self._rows.longest(order[part])))
        except torch.cuda.OutOfMemoryError:
            raise out_of_memory(f"a batch of {size} rows") from None

    def gradients(self, batch: Array) -> Weights:
        self._word_gradient.zero_()
        self._backpropagate(torch.tensor(batch, device=self._device), self._rows.longest(batch))
        layers = [tensor if tensor.grad is None else tensor.grad for tensor in list(self._layers.tensors.values())[1:]]
        return Weights(*map(_to_array, [self._word_gradient, *layers]))

    def weights(self) -> Weights:
        return Weights(*map(_to_array, self._layers.tensors.values()))

    def _learn(self, batch: Tensor, length: int) -> None:
        """All that changes from step to step is on the device, so that a recording of this can be replayed."""
        ids = self._backpropagate(batch, length)
        self._optimiser.step()
        self._steps.add_(1)
        if self._settings.embedding_rate:
            self._update_words(ids)

    def _backpropagate(self, batch: Tensor, length: int) -> Tensor:
        """Leaves the gradients in place, and returns the ids of the batch's tokens."""
        self._optimiser.zero_grad()
        ids, real, _ = self._rows.padded(batch, length)
        if self._settings.word_dropout:
            ids = ids * (torch.rand(ids.shape, device=ids.device) >= self._settings.word_dropout)
        vectors = self._layers.embedding[ids].requires_grad_()
        logits = self._layers.forward(self._dropped(vectors, ids), real, self._settings.dropout).logits
        losses = self._head.torch_losses(logits, self._labels[batch])
        (losses * self._row_weights[batch]).mean().backward()
        assert vectors.grad is not None
        ids = ids.flatten()
        self._word_gradient.index_fill_(0, ids, 0).index_add_(0, ids, vectors.grad.flatten(0, 1))[0].zero_()
        return ids

    def _dropped(self, vectors: Tensor, ids: Tensor) -> Tensor:
        """As on a CPU, all occurrences of a word in the batch share one mask."""
        if not self._settings.embedding_dropout:
            return vectors
        self._places[ids.flatten()] = torch.arange(ids.numel(), device=ids.device)
        masks = functional.dropout(torch.ones_like(vectors).flatten(0, 1), self._settings.embedding_dropout)
        return vectors * masks[self._places[ids]]

    def _update_words(self, ids: Tensor) -> None:
        """Adam on the batch's words. A repeated id writes the same row twice, which spares finding the distinct."""
        root = (1 - (self._steps * math.log(0.999)).exp()).sqrt()
        rate = self._settings.embedding_rate * root / (1 - (self._steps * math.log(0.9)).exp())
        gradient, (means, squares) = self._word_gradient[ids], self._word_moments
        mean, square = means[ids].lerp_(gradient, 0.1), squares[ids].lerp_(gradient.square(), 0.001)
        means[ids], squares[ids] = mean, square
        embedding = self._layers.embedding
        embedding[ids] = embedding[ids] - rate * mean / (square.sqrt() + ADAM_EPSILON * root)


def _to_array(tensor: Tensor) -> Array:
    return np.array(tensor.detach().cpu().numpy())
