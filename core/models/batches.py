"""What the models in torch share: batches of rows of similar length, and the way to and from a device."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array
from despur.core.errors import DespurError, Option

Result = TypeVar("Result")


def by_length(
    lengths: Array, tokens: int, work: Callable[[Array], Result], rows: Array | None = None
) -> Iterator[tuple[Array, Result]]:
    """Run `work` on batches of at most so many padded tokens, longest first, and give each batch with its result.

    Only `rows` are run, if they are given. When memory runs out, the batches are halved.
    """
    rows = np.arange(len(lengths)) if rows is None else rows
    order = rows[(-lengths[rows]).argsort(kind="stable")]
    start = 0
    while start < len(order):
        longest = max(int(lengths[order[start]]), 1)
        batch = order[start : start + max(1, tokens // longest)]
        try:
            result = work(batch)
        except torch.cuda.OutOfMemoryError:
            if len(batch) == 1:
                raise out_of_memory("a single row") from None
            tokens = len(batch) // 2 * longest
            torch.cuda.empty_cache()
            continue
        yield batch, result
        start += len(batch)


def to_device(array: Array, device: str | torch.device) -> Tensor:
    """Send an array to a device. A plain copy would first wait for all the work that a GPU has queued."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if torch.device(device).type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def in_row_order(results: Iterable[tuple[Array, Tensor]]) -> Tensor:
    """Bring the results of batches to the host in one copy, sorted by their rows' numbers."""
    batches, tensors = zip(*results, strict=True)
    return torch.cat(tensors).cpu()[np.concatenate(batches).argsort(kind="stable")]


def out_of_memory(what: str) -> DespurError:
    """Return the error for work that does not fit on the GPU."""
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
    """Return whether a device has bfloat16 in hardware. Emulated, it is slower than 32 bits."""
    if device.startswith("cuda"):
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


def half_precision_on_a_gpu(device: str) -> torch.autocast:
    """Return a context in which a GPU that has bfloat16 computes in it."""
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=device != "cpu" and has_bfloat16(device))
