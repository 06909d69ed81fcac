"""Batches of rows of similar length, for the back ends that pad."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.errors import DespurError, Option

Result = TypeVar("Result")


def by_length(
    lengths: Array, tokens: int, work: Callable[[Array], Result], rows: Array | None = None
) -> Iterator[tuple[Array, Result]]:
    """Runs `work` on batches of at most `tokens` padded tokens, longest first, and halves that when memory runs out.

    Only `rows` are run, if they are given.
    """
    rows = np.arange(len(lengths)) if rows is None else rows
    order, start = rows[(-lengths[rows]).argsort(kind="stable")], 0
    while start < len(order):
        batch = order[start : start + max(1, tokens // max(int(lengths[order[start]]), 1))]
        try:
            result = work(batch)
        except torch.cuda.OutOfMemoryError:
            if len(batch) == 1:
                raise out_of_memory("a single row") from None
            tokens = len(batch) // 2 * max(int(lengths[batch[0]]), 1)
            torch.cuda.empty_cache()
            continue
        yield batch, result
        start += len(batch)


def out_of_memory(what: str) -> DespurError:
    return DespurError(
        f"The GPU ran out of memory on {what}. Lower ",
        Option("batch_size"),
        ", choose a freer GPU with ",
        Option("device", "cuda:N"),
        ", or use ",
        Option("device", "cpu"),
        ".",
    )


def has_bfloat16(device: str) -> bool:
    """In hardware. Emulated, it is slower than 32 bits."""
    if device.startswith("cuda"):
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def moved(network: Any, device: str) -> Any:
    try:
        return network.to(device)
    except torch.cuda.OutOfMemoryError:
        raise out_of_memory("the model's weights") from None


def half_precision_on_a_gpu(device: str) -> torch.autocast:
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=device != "cpu" and has_bfloat16(device))
