"""Fine-tunes an encoder."""

from collections.abc import Iterator

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.models.batches import out_of_memory
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.models.tuning import rate_factor
from despur.core.progress import Progress

from .model import Encoder
from .pieces import Pieces

EPOCHS, BATCH_SIZE = 3, 32
_BATCHES_A_POOL = 50


def fine_tune(model: Encoder, spec: ModelSpec, data: TrainingData, progress: Progress) -> None:
    """AdamW for a fixed number of epochs, with a rate that rises for a tenth of them and then falls to nothing."""
    size, epochs, rows = spec.batch_size or BATCH_SIZE, spec.epochs or EPOCHS, data.fit
    pieces, rng, network = model.pieces(data.rows), np.random.default_rng(data.seed), model.network
    records, width = rows[:: data.task.width], np.arange(data.task.width)
    batches = [
        (own[:, None] + width).ravel()
        for _ in range(epochs)
        for own in _batches(records, pieces.lengths, max(size // len(width), 1), rng)
    ]
    labels = torch.tensor(data.task.targets, dtype=torch.long, device=model.device)
    weights = torch.tensor(data.weights / data.weights[rows].mean(), device=model.device)
    # The usual 5e-5 is for a width of 768; narrower models take proportionally more.
    rate = spec.learning_rate or 5e-5 * min(768 / network.config.get_text_config().hidden_size, 20)
    parameters = {name: network.get_parameter(name).requires_grad_(True) for name in model.tunable}
    optimiser = torch.optim.AdamW(parameters.values(), rate, fused=True)
    groups = model.batch_groups(pieces)
    network.train()
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, len(batches)))
    try:
        for step, batch in enumerate(batches):
            progress("Fine-tuning", step / len(batches))
            losses = model.head.torch_losses(_logits(model, pieces, batch, groups), labels[batch])
            (losses * weights[batch]).mean().backward()
            torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory(f"a batch of {size} rows") from None
    finally:
        network.requires_grad_(False).eval()
    for name, parameter in parameters.items():
        parameter.data = model.origin.rounded(name, parameter.data)


def _logits(model: Encoder, pieces: Pieces, batch: Array, groups: Array) -> torch.Tensor:
    """One output stays one, and speaks for the second label."""
    parts = batch[:, None] if np.ptp(groups[batch]) else [batch]
    outputs = torch.cat([model.forward(pieces, part) for part in parts])
    return model.as_logits(outputs)[:, 1:] if outputs.shape[1] == 1 else model.as_logits(outputs)


def _batches(rows: Array, lengths: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Rows of similar length share a batch, so that little of it is padding."""
    shuffled, pool = rng.permutation(rows), size * _BATCHES_A_POOL
    pools = (shuffled[start : start + pool] for start in range(0, len(rows), pool))
    ordered = np.concatenate([part[np.argsort(lengths[part], kind="stable")] for part in pools])
    for start in rng.permutation(np.arange(0, len(rows), size)):
        yield ordered[start : start + size]
