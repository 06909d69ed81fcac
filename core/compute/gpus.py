"""Which GPUs can really be used. One that is listed may be full, taken, or too old or too new for this PyTorch.

A CUDA context takes memory from whoever else uses a card, so only a card that is about to be used is tried.
"""

import os
import subprocess
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from despur.core.arrays import Array

# A context and the smallest of models need about this much.
_LEAST_FREE = 1 << 30


@dataclass(frozen=True)
class Gpu:
    """A card, or one instance of a card that MIG has split."""

    name: str
    free: int
    """Bytes."""
    is_exclusive: bool = False
    """Whether only one process may use it."""

    @property
    def is_full(self) -> bool:
        """Whether it has too little memory left for any work."""
        return self.free < _LEAST_FREE


class UnusableGpu(Exception):
    """A card cannot be used. The message is a clause that says why."""


def may_have_gpu() -> bool:
    """Return whether the machine has a GPU driver, without importing torch."""
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")))


def listed_gpus() -> list[Gpu]:
    """Return the GPUs that torch sees, the freest first, without opening a context on any."""
    import torch

    if not torch.cuda.is_available():
        return []
    by_uuid = _from_the_driver()
    gpus = []
    for number in range(torch.cuda.device_count()):
        properties = torch.cuda.get_device_properties(number)
        # Before 2.5, torch does not give a card's uuid. An instance of MIG has no figure, or that of its whole card.
        uuid = f"GPU-{getattr(properties, 'uuid', '')}"
        free, is_exclusive = by_uuid.get(uuid, (properties.total_memory, False))
        gpus.append(Gpu(f"cuda:{number}", min(free, properties.total_memory), is_exclusive))
    return sorted(gpus, key=lambda gpu: -gpu.free)


def started(gpu: Gpu) -> Gpu:
    """Open a context on a card, and return it with its true free memory.

    Raises `UnusableGpu` unless one small step of training on it equals the same on the CPU.
    """
    import torch

    try:
        if not gpu.is_full:
            gradient = step_on(gpu.name)
            gpu = replace(gpu, free=torch.cuda.mem_get_info(torch.device(gpu.name))[0])
    except RuntimeError as error:
        raise UnusableGpu(str(error).strip().splitlines()[0].rstrip(".")) from None
    if gpu.is_full:
        raise UnusableGpu(f"it has only {gpu.free >> 20:,} MB free")
    if not np.allclose(gradient, step_on("cpu"), rtol=1e-2, atol=1e-3):
        raise UnusableGpu("its results differ from the CPU's")
    # cuDNN plans its attention anew for each shape of batch, which takes fifteen times as long as a step of BERT-base.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return gpu


def step_on(device: str) -> Array:
    """Return the gradient of a tiny network."""
    import torch

    with torch.inference_mode(False), torch.enable_grad():
        inputs = torch.linspace(-1, 1, 64).view(8, 8).to(device)
        weights = torch.linspace(-1, 2, 64).view(8, 8).to(device).requires_grad_()
        (inputs @ weights).relu().log_softmax(dim=1)[:, 0].sum().backward()
    return cast(torch.Tensor, weights.grad).cpu().numpy()


def _from_the_driver() -> dict[str, tuple[int, bool]]:
    """Return each card's free bytes and whether it is exclusive, by its uuid, as far as nvidia-smi tells."""
    query = ["nvidia-smi", "--query-gpu=uuid,memory.free,compute_mode", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
        cards = [line.split(", ") for line in lines]
        return {uuid: (int(free) << 20, "Exclusive" in mode) for uuid, free, mode in cards if free.isdigit()}
    except (OSError, ValueError, subprocess.SubprocessError):
        return {}
