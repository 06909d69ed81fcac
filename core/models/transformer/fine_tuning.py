"""Fine-tunes a transformer on a corpus: every weight or, if it has an adapter, those of the adapter."""

from collections.abc import Iterator

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.models.batches import out_of_memory, to_device
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.models.tuning import rate_factor
from despur.core.progress import Progress

from .model import Encoder

EPOCHS = 3
BATCH_SIZE = 32
# The usual rate is for BERT-base's width. Narrower models take proportionally more, up to a limit.
_USUAL_RATE = 5e-5
_USUAL_WIDTH = 768
_MOST_RATE_FACTOR = 20
# Rows are sorted by length within a pool of so many batches.
_BATCHES_A_POOL = 50


def fine_tune(model: Encoder, spec: ModelSpec, data: TrainingData, progress: Progress) -> None:
    """Run AdamW for a fixed number of epochs, at a rate that rises for a tenth of them and then falls to nothing."""
    network = model.network
    batch_size = spec.batch_size or BATCH_SIZE
    pieces = model.pieces(data.rows)
    groups = model.batch_groups(pieces)
    batches = _batches(data, pieces.lengths, batch_size, spec.epochs or EPOCHS)
    labels = data.task.targets.astype(np.int64)
    row_weights = data.weights / data.weights[data.fit].mean()

    width = network.config.get_text_config().hidden_size
    rate = spec.learning_rate or _USUAL_RATE * min(_USUAL_WIDTH / width, _MOST_RATE_FACTOR)
    parameters = {name: network.get_parameter(name).requires_grad_(True) for name in model.tunable}
    optimiser = torch.optim.AdamW(parameters.values(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, len(batches)))
    network.train()
    try:
        for step, batch in enumerate(batches):
            progress("Fine-tuning", step / len(batches))
            outputs = model.forward_by_group(pieces, batch, groups)
            # One output stays one, and speaks for the second label.
            logits = model.as_logits(outputs)[:, 1:] if outputs.shape[1] == 1 else model.as_logits(outputs)
            losses = model.head.torch_losses(logits, to_device(labels[batch], model.device))
            (losses * to_device(row_weights[batch], model.device)).mean().backward()
            torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory(f"a batch of {batch_size} rows") from None
    finally:
        network.requires_grad_(False).eval()
    for name, parameter in parameters.items():
        parameter.data = model.origin.rounded(name, parameter.data)


def _batches(data: TrainingData, lengths: Array, batch_size: int, epochs: int) -> list[Array]:
    """Return the rows of each step. The two answers of a pair stay together."""
    rng = np.random.default_rng(data.seed)
    rows_a_record = data.task.width
    first_rows = data.fit[::rows_a_record]
    batches = []
    for _ in range(epochs):
        for batch in _of_like_length(first_rows, lengths, max(batch_size // rows_a_record, 1), rng):
            batches.append((batch[:, None] + np.arange(rows_a_record)).ravel())
    return batches


def _of_like_length(rows: Array, lengths: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Give one epoch's batches in a random order. Rows of similar length share one, so that little is padding."""
    shuffled = rng.permutation(rows)
    pool_size = size * _BATCHES_A_POOL
    pools = [shuffled[start : start + pool_size] for start in range(0, len(rows), pool_size)]
    ordered = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]
