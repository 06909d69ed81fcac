"""What the user has allowed this process to use, and the choice of devices."""

import copy
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..errors import InputError, Option
from ..models.spec import located


@dataclass(frozen=True)
class Allowed:
    """What the user has allowed this process, as opposed to what a workspace says."""

    device: str = "auto"
    named: frozenset[str] = frozenset()
    """Models that the user named just now. Only these may be imported or downloaded."""
    objects: dict[str, Any] = field(default_factory=dict)
    """Python models by name."""
    cluster: str | None = None
    processes: bool = False
    """Whether a trial may start processes, which a script without a main guard does not survive."""
    store: Path | None = None
    run: str = field(default_factory=lambda: os.urandom(8).hex())

    def naming(self, *names: str | None) -> Self:
        return replace(self, named=self.named | {located(name) for name in names if name})

    def supplying(self, name: str, model: Any) -> Self:
        """A new run, since the object may not be the one that was last given this name."""
        # The user may fit an estimator again while the audit is open.
        model = copy.deepcopy(model) if hasattr(model, "get_params") else model
        return replace(self, objects={**self.objects, name: model}, run=os.urandom(8).hex())

    def on(self, device: str) -> Self:
        return replace(self, device=device)

    def without_objects(self) -> Self:
        return replace(self, objects={})

    def check_device(self) -> None:
        """Fails now, rather than after the reading, if the device cannot be had."""
        if self.device not in ("auto", "cpu") and self.cluster is None:
            _ = self.devices

    @cached_property
    def devices(self) -> list[str]:
        """The GPUs to use, or just the CPU. torch is imported only where there may be a GPU."""
        match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", self.device)
        if match is None:
            raise InputError(f"There is no device '{self.device}'. Choose from: auto, cpu, cuda, cuda:N.")
        may_have_gpu = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")))
        if self.device == "cpu" or (self.device == "auto" and not may_have_gpu):
            return ["cpu"]
        import torch

        gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
        chosen = [gpu for gpu in gpus if match[1] is None or gpu == f"cuda:{int(match[1])}"]
        if not chosen and self.device != "auto":
            found = f"only {', '.join(gpus)}" if gpus else "no CUDA GPU"
            raise InputError(
                Option("device", self.device),
                f" was asked for, but PyTorch sees {found}. Use ",
                Option("device", "cpu"),
                " or auto.",
            )
        return chosen or ["cpu"]
