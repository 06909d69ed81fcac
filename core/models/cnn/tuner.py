"""Patches a CNN. Every weight is tuned, the embeddings too, by the kernels that trained it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from despur.core.arrays import Array, offsets_of
from despur.core.models.heads import Head
from despur.core.models.model import Model, two_sided
from despur.core.models.tuning import Loss, LossTerm, ReportShare, Tuner, minibatches, rate_factor
from despur.core.models.words import Encoded

from .network import CnnSettings, Learner, Weights
from .packed_trainer import PackedTrainer

_STEPS = 150
_LEARNING_RATE = 5e-4
# A word is in few batches, so its vector takes longer steps.
_EMBEDDING_RATE = 6e-3


class CnnTuner(Tuner):
    """Runs Adam without dropout, on the CPU: a step is too small to gain from a GPU."""

    def __init__(
        self, weights: Weights, head: Head, rows: Sequence[Encoded], with_weights: Callable[[Weights], Model]
    ) -> None:
        self._weights = weights
        self._head = head
        self._with_weights = with_weights
        self._lengths = np.concatenate([np.diff(part.offsets) for part in rows])
        self._rows = Encoded(np.concatenate([part.ids for part in rows]), offsets_of(self._lengths))

    def extent(self, loss: Loss) -> str:
        """Return which weights are tuned, which is all of them."""
        return "every layer"

    def tuned(self, losses: Sequence[Loss], progress: ReportShare) -> Iterator[Model]:
        """Give one model for each loss."""
        for number, loss in enumerate(losses):
            progress(number / len(losses))
            yield self._with_weights(self._tuned_weights(loss))

    def _tuned_weights(self, loss: Loss) -> Weights:
        """Return the weights after the steps of one patch."""
        settings = CnnSettings.for_patch(self._weights, _LEARNING_RATE, _EMBEDDING_RATE)
        # The loss has the targets and the weights of the rows.
        learner = Learner(self._weights, self._rows, labels=np.empty(0), row_weights=np.empty(0), seed=0)
        trainer = PackedTrainer(learner, settings, self._head)
        for step, batches in enumerate(minibatches(loss, _STEPS, self._lengths)):
            rows = np.concatenate([side for batch in batches for side in batch.sides])
            trainer.step(rows, partial(self._gradient, batches), rate_factor(step, _STEPS))
        return trainer.weights()

    def _gradient(self, batches: Sequence[LossTerm], outputs: Array) -> Array:
        """Return the gradient of one step's loss by the network's outputs."""
        ends = np.cumsum([len(batch) * len(batch.sides) for batch in batches])
        logits = np.split(two_sided(outputs), ends[:-1])
        by_logit = np.vstack(
            [batch.value_and_gradient(self._head, of_batch)[1] for batch, of_batch in zip(batches, logits, strict=True)]
        )
        by_output = np.diff(by_logit, axis=1) if outputs.shape[1] == 1 else by_logit
        return by_output.astype(np.float32)
