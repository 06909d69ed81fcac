"""The epochs of training and its early stopping, for one model on a CPU or for a stack of them on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, gather, sample
from despur.core.errors import DespurError, Option
from despur.core.models.model import two_sided
from despur.core.models.spec import TrainingData
from despur.core.models.words import Encoded
from despur.core.progress import Progress

from .network import CnnSettings, Learner, Network, Weights
from .packed_network import PackedNetwork
from .packed_trainer import PackedTrainer

_STEPS_A_REPORT = 100
# A small corpus is gone through several times in what counts as an epoch, or it would stop before it had learned.
_LEAST_STEPS = 40
_MOST_VALIDATION_ROWS = 100_000


@dataclass(frozen=True)
class Fitted:
    """The weights of a model's best epoch."""

    weights: Weights
    epochs: int
    validation_accuracy: float | None


class Epochs:
    """One model's way through its epochs.

    It keeps the epoch with the best Brier score on the validation rows, which unlike the log loss forgives confidence.
    """

    def __init__(self, rows: Encoded, data: TrainingData, settings: CnnSettings) -> None:
        self.number = 0
        self.is_finished = False
        self._data = data
        self._settings = settings
        self._rng = np.random.default_rng([data.seed, 2])
        self._validation = sample(data.validation.reshape(-1, data.task.width), _MOST_VALIDATION_ROWS).ravel()
        positions, offsets = gather(rows.offsets, self._validation)
        self._validation_rows = Encoded(rows.ids[positions], offsets)
        self._averaged: Weights | None = None
        self._best: Fitted | None = None
        self._best_score = np.inf

    @property
    def best(self) -> Fitted:
        """The best epoch so far."""
        assert self._best is not None
        return self._best

    def begin(self) -> Array:
        """Begin the next epoch, and return the order of its rows."""
        self.number += 1
        rows = self._data.fit
        passes = min(-(-_LEAST_STEPS * self._settings.batch_size // len(rows)), _LEAST_STEPS)
        return np.concatenate([self._data.task.shuffled(rows, self._rng) for _ in range(passes)])

    def end(self, weights: Weights, network_of: Callable[[Weights], Network]) -> None:
        """Judge the weights at the end of an epoch, and decide whether it was the last."""
        weights = self._averaged = weights.blended(self._averaged, self._settings.averaging)
        if not np.isfinite(weights.output).all():
            raise DespurError("The training diverged. Lower ", Option("learning_rate"), ".")
        # Without validation rows, the latest epoch counts as the best.
        score, accuracy = -float(self.number), None
        if len(self._validation):
            score, accuracy = self._judged(network_of(weights).logits(self._validation_rows))
        if self._best is None or score < self._best_score:
            self._best = Fitted(weights, self.number, accuracy)
            self._best_score = score
        is_out_of_patience = self.number - self._best.epochs >= self._settings.patience
        self.is_finished = is_out_of_patience or self.number == self._settings.epochs

    def _judged(self, logits: Array) -> tuple[float, float]:
        """Return the Brier score and the accuracy on the validation rows."""
        task = self._data.task.take(self._validation)
        head = self._data.head
        errors = head.errors(logits, task.targets)
        brier_score = float(np.average((errors**2).sum(axis=1), weights=self._data.weights[self._validation]))
        if head.outputs == 1:
            # Of a pair, only the errors compare the two answers.
            return brier_score, float(np.mean(np.abs(errors[:, 0]) < 0.5))
        predictions = head.decide(two_sided(logits))
        return brier_score, float(task.is_right(predictions).mean())


def fit_on_cpu(learner: Learner, data: TrainingData, settings: CnnSettings, progress: Progress) -> Fitted:
    """Train one model with the kernels."""
    trainer = PackedTrainer(learner, settings, data.head)
    epochs = Epochs(learner.rows, data, settings)
    rows_a_report = _STEPS_A_REPORT * settings.batch_size
    while not epochs.is_finished:
        order = epochs.begin()
        for start in range(0, len(order), rows_a_report):
            progress(f"Training, epoch {epochs.number}", start / len(order))
            trainer.train(order[start : start + rows_a_report])
        epochs.end(trainer.weights(), PackedNetwork)
    return epochs.best


def fit_as_stack(
    learners: Sequence[Learner], datas: Sequence[TrainingData], settings: CnnSettings, device: str, progress: Progress
) -> list[Fitted]:
    """Train several models at once in torch. Their epochs differ in length, so each is judged when its own ends."""
    from .stack_trainer import NO_ROW, StackTrainer
    from .torch_network import TorchNetwork

    def as_batches(order: Array) -> Array:
        return np.pad(order, (0, -len(order) % settings.batch_size), constant_values=NO_ROW).reshape(
            -1, settings.batch_size
        )

    trainer = StackTrainer(learners, settings, datas[0].head, device)
    all_epochs = [Epochs(learner.rows, data, settings) for learner, data in zip(learners, datas, strict=True)]
    waiting = {model: as_batches(epochs.begin()) for model, epochs in enumerate(all_epochs)}
    while waiting:
        progress(f"Training, epoch {min(all_epochs[model].number for model in waiting)}", None)
        step_count = min(_STEPS_A_REPORT, *map(len, waiting.values()))
        batches = np.full((step_count, len(learners), settings.batch_size), NO_ROW)
        for model in waiting:
            batches[:, model], waiting[model] = np.split(waiting[model], [step_count])
        trainer.train(batches)

        for model in [model for model, left in waiting.items() if not len(left)]:
            epochs = all_epochs[model]
            epochs.end(trainer.weights(model), lambda weights: TorchNetwork(weights, device))
            if epochs.is_finished:
                del waiting[model]
            else:
                waiting[model] = as_batches(epochs.begin())
    return [epochs.best for epochs in all_epochs]
