"""The training loop that both back ends share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from despur.core.arrays import Array, gather, sample
from despur.core.corpus.task import Task
from despur.core.errors import DespurError, Option
from despur.core.models.heads import head_for
from despur.core.models.model import two_sided
from despur.core.models.spec import TrainingData
from despur.core.models.words import Encoded
from despur.core.progress import Progress

from .network import CnnSettings, Network, Trainer, Weights

_STEPS_A_REPORT = 100
# A small corpus is gone through several times in what counts as an epoch, or it would stop before it had learned.
_LEAST_STEPS = 40
_MOST_VALIDATION_ROWS = 100_000


@dataclass(frozen=True)
class Fitted:
    weights: Weights
    epochs: int
    validation_accuracy: float | None


def fit(
    trainer: Trainer,
    load: Callable[[Weights], Network],
    rows: Encoded,
    data: TrainingData,
    settings: CnnSettings,
    progress: Progress,
) -> Fitted:
    """Keeps the epoch with the best Brier score on the validation rows, which unlike the log loss forgives
    confidence.
    """
    rng = np.random.default_rng([data.seed, 2])
    fitted, validation = data.fit, sample(data.validation.reshape(-1, data.task.width), _MOST_VALIDATION_ROWS).ravel()
    positions, offsets = gather(rows.offsets, validation)
    held_out = Encoded(rows.ids[positions], offsets)
    passes = min(-(-_LEAST_STEPS * settings.batch_size // len(fitted)), _LEAST_STEPS)
    best, best_score, weights = None, np.inf, None
    for epoch in range(1, settings.epochs + 1):
        order = np.concatenate([data.task.shuffled(fitted, rng) for _ in range(passes)])
        for start in range(0, len(order), step := _STEPS_A_REPORT * settings.batch_size):
            progress(f"Training, epoch {epoch}", start / len(order))
            trainer.train(order[start : start + step])
        weights = trainer.weights().blended(weights, settings.averaging)
        if not np.isfinite(weights.output).all():
            raise DespurError("The training diverged. Lower ", Option("learning_rate"), ".")
        score, accuracy = -float(epoch), None
        if len(validation):
            score, accuracy = _judge(
                load(weights).logits(held_out), data.task.take(validation), data.weights[validation]
            )
        if best is None or score < best_score:
            best, best_score = Fitted(weights, epoch, accuracy), score
        elif epoch - best.epochs >= settings.patience:
            break
    assert best is not None
    return best


def _judge(logits: Array, task: Task, weights: Array) -> tuple[float, float]:
    """The Brier score and the accuracy."""
    head = head_for(task)
    found, is_right = head.errors(logits, task.targets), task.is_right(head.decide(two_sided(logits)))
    if head.outputs == 1:
        # Of a pair, only the errors compare the two answers.
        is_right = np.abs(found[:, 0]) < 0.5
    return float(np.average((found**2).sum(axis=1), weights=weights)), float(is_right.mean())
