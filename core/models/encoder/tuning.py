"""Fine-tunes an encoder."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from ...arrays import Array
from ...progress import Progress
from ..batches import out_of_memory
from ..spec import ModelSpec, TrainingData
from .model import Encoder

EPOCHS, BATCH_SIZE = 3, 32
_BATCHES_A_POOL = 50


def fine_tune(model: Encoder, spec: ModelSpec, data: TrainingData, progress: Progress) -> None:
    """AdamW for a fixed number of epochs, with a rate that rises for a tenth of them and then falls to nothing."""
    size, epochs, rows = spec.batch_size or BATCH_SIZE, spec.epochs or EPOCHS, data.fit
    pieces, rng, network = model.pieces(data.rows), np.random.default_rng(data.seed), model.network
    batches = [batch for _ in range(epochs) for batch in _batches(rows, pieces.lengths, size, rng)]
    labels = torch.tensor(data.task.targets, dtype=torch.long, device=model.device)
    weights = torch.tensor(data.weights / data.weights[rows].mean(), device=model.device)
    # The usual 5e-5 is for a width of 768; narrower models take proportionally more.
    rate = spec.learning_rate or 5e-5 * min(768 / network.get_input_embeddings().embedding_dim, 20)
    optimiser = torch.optim.AdamW(network.requires_grad_(True).train().parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.1 * len(batches) + 1), 1 - step / len(batches))
    )
    try:
        for step, batch in enumerate(batches):
            progress("Fine-tuning", step / len(batches))
            losses = functional.cross_entropy(model.forward(pieces, batch), labels[batch], reduction="none")
            (losses * weights[batch]).mean().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory(f"a batch of {size} rows") from None
    finally:
        network.requires_grad_(False).eval()


def _batches(rows: Array, lengths: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Rows of similar length share a batch, so that little of it is padding."""
    shuffled, pool = rng.permutation(rows), size * _BATCHES_A_POOL
    pools = (shuffled[start : start + pool] for start in range(0, len(rows), pool))
    ordered = np.concatenate([part[np.argsort(lengths[part], kind="stable")] for part in pools])
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]
