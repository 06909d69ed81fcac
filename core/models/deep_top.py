"""Tunes one matrix that has further layers above it. All patches take each step together, as one batch."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ..arrays import Array
from ..threads import thread_count
from .tops import Examples, States, Top

# The highest rate, relative to the size of the weights and the root of their inputs' number.
_RATE = 1.0
_ROWS_AT_ONCE = 2_048


class DeepTop(Top):
    shape: tuple[int, ...]
    inputs: int
    weight_size: float
    """Of the matrix: its shape, the inputs that each output has, and the root of its mean square."""
    device: str = "cpu"

    @abstractmethod
    def forward(self, states: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        """Patches × rows × labels."""

    @torch.no_grad()
    def logits(self, states: States, patches: Array | None = None) -> Array:
        changes = self._tensor(np.zeros((1, *self.shape), np.float32) if patches is None else patches)
        size, found = max(_ROWS_AT_ONCE // len(changes), 1), [np.empty((len(changes), 0, len(self.head.classes)))]
        for start in range(0, len(states), size):
            found.append(self.forward(self._tensor(states[start : start + size]), changes).cpu().numpy())
        return np.concatenate(found, axis=1)

    @torch.enable_grad()
    def tuned(self, states: States, lesson: Sequence[Examples], progress: Callable[[float], None]) -> Array:
        """Adam, at a rate that rises for a tenth of the steps and then falls to nothing."""
        torch.set_num_threads(thread_count())
        patches = torch.zeros((len(lesson[0].weights), *self.shape), device=self.device, requires_grad=True)
        rate, optimiser = _RATE * self.weight_size / self.inputs**0.5, _Adam(patches)
        steps = max(part.steps for part in lesson)
        batches = [_batches(part, steps, seed) for seed, part in enumerate(lesson)]
        for step, chosen in enumerate(zip(*batches, strict=True)):
            progress(step / steps)
            sides = [side[at] for part, at in zip(lesson, chosen, strict=True) for side in _sides(part)]
            logits = self.forward(self._tensor(states[np.concatenate(sides)]), patches)
            slopes = self._slopes(logits.detach().cpu().numpy(), lesson, chosen)
            [gradient] = torch.autograd.grad(logits, patches, self._tensor(slopes))
            optimiser.step(gradient, rate * min(10 * (step + 1) / steps, 1 - step / steps))
        return patches.detach().cpu().numpy()

    def _slopes(self, logits: Array, lesson: Sequence[Examples], chosen: Sequence[Array]) -> Array:
        """The gradient of the loss by the logits of one step's rows."""
        found, start = [], 0
        for part, at in zip(lesson, chosen, strict=True):
            scores, *against = np.split(logits[:, start : start + len(at) * len(_sides(part))], len(_sides(part)), 1)
            scores, start = scores - sum(against), start + len(at) * len(_sides(part))
            targets = np.tile(part.targets[at], (len(logits), 1))
            gradient = part.losses(self.head, scores.reshape(targets.shape), targets)[1].reshape(scores.shape)
            gradient = gradient * part.weights[:, at, None] * len(part.rows) / len(at)
            found += [gradient, *[-gradient] * len(against)]
        return np.concatenate(found, axis=1)

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self.device).float()


class _Adam:
    """torch.optim takes seconds to import, which is as long as the tuning."""

    def __init__(self, weights: torch.Tensor) -> None:
        self._weights, self._steps = weights.detach(), torch.zeros((), device=weights.device)
        self._means, self._squares = torch.zeros_like(self._weights), torch.zeros_like(self._weights)

    def step(self, gradient: torch.Tensor, rate: float) -> None:
        self._steps += 1
        tensors: Any = [self._weights], [gradient.contiguous()], [self._means], [self._squares], [], [self._steps]
        options: Any = {
            "beta1": 0.9,
            "beta2": 0.999,
            "weight_decay": 0.0,
            "eps": 1e-8,
            "amsgrad": False,
            "maximize": False,
        }
        torch._fused_adam_(*tensors, lr=rate, **options)


def _sides(part: Examples) -> list[Array]:
    return [part.rows] if part.against is None else [part.rows, part.against]


def _batches(part: Examples, steps: int, seed: int) -> Array:
    """Steps × examples. Each example comes as often as any other."""
    size, rng = min(part.batch, len(part.rows)), np.random.default_rng(seed)
    epochs = [rng.permutation(len(part.rows)) for _ in range(steps * size // len(part.rows) + 1)]
    return np.concatenate(epochs)[: steps * size].reshape(steps, size)
