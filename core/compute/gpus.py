"""Which GPUs can really be used. One that is listed may be full, taken, or too old or too new for this PyTorch."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np

from despur.core.arrays import Array

_LEAST_FREE = 1 << 30


@dataclass(frozen=True)
class Gpu:
    name: str
    free: int
    """Bytes."""
    is_exclusive: bool = False
    """Whether only one process may use it."""


def may_have_gpu() -> bool:
    """Without importing torch."""
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")))


def listed_gpus() -> list[Gpu]:
    """The freest first. nvidia-smi says so without taking memory on each, as asking torch would."""
    import torch

    known, found = _from_the_driver(), []
    for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        try:
            # Before 2.5, torch does not give a card's uuid.
            own = known.get(f"GPU-{getattr(torch.cuda.get_device_properties(number), 'uuid', '')}") or (
                torch.cuda.mem_get_info(number)[0],
                False,
            )
        except RuntimeError:
            own = (0, False)
        found.append(Gpu(f"cuda:{number}", *own))
    return sorted(found, key=lambda gpu: -gpu.free)


def flaw_of(gpu: Gpu) -> str | None:
    """Why it cannot be used, as one small step of training shows beside the same on the CPU."""
    if gpu.free < _LEAST_FREE:
        return f"it has only {gpu.free >> 20:,} MB free"
    try:
        found = step_on(gpu.name)
    except RuntimeError as error:
        return str(error).strip().splitlines()[0].rstrip(".")
    return None if np.allclose(found, step_on("cpu"), 1e-2, 1e-3) else "its results differ from the CPU's"


def step_on(device: str) -> Array:
    import torch

    with torch.inference_mode(False), torch.enable_grad():
        inputs, weights = (torch.linspace(-1, end, 64).view(8, 8).to(device) for end in (1, 2))
        (inputs @ weights.requires_grad_()).relu().log_softmax(dim=1)[:, 0].sum().backward()
    return cast(torch.Tensor, weights.grad).cpu().numpy()


def _from_the_driver() -> dict[str, tuple[int, bool]]:
    query = ["nvidia-smi", "--query-gpu=uuid,memory.free,compute_mode", "--format=csv,noheader,nounits"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
        cards = [line.split(", ") for line in lines]
        # A card that is split into instances gives no number.
        return {uuid: (int(free) << 20, "Exclusive" in mode) for uuid, free, mode in cards if free.isdigit()}
    return {}
