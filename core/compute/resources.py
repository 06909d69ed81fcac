"""What the user has allowed this process to use, and the choice of devices."""

import copy
import os
import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from despur.core import quotas
from despur.core.compute import gpus
from despur.core.errors import InputError, Option, warn
from despur.core.models.spec import Meter, located
from despur.core.spread import Spread, locally

from .gpus import Gpu


@dataclass(frozen=True)
class Resources:
    """What the user has allowed this process, as opposed to what a workspace says."""

    device: str = "auto"
    named: frozenset[str] = frozenset()
    """Models that the user named just now. Only these may be imported or downloaded."""
    objects: dict[str, Any] = field(default_factory=dict)
    """Python models by name."""
    cluster: str | None = None
    processes: bool = False
    """Whether a trial may start processes, which a script without a main guard does not survive."""
    pickles: bool = False
    """Whether a saved folder may hold a pickle, which can run any code."""
    store: Path | None = None
    budget: int | None = None
    meter: Meter = field(default_factory=Meter, compare=False)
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

    @property
    def spread(self) -> Spread:
        if self.cluster is None:
            return locally
        from .cluster import spread_on

        return partial(spread_on, self.cluster)

    def for_workers(self) -> Self:
        """A worker has neither this process's objects nor its files, and does its work itself."""
        return replace(self, objects={}, cluster=None, store=None) if self.cluster else self

    def check_device(self) -> None:
        """Fails now, rather than after the reading, if the device cannot be had."""
        if self.device not in ("auto", "cpu") and self.cluster is None:
            _ = self.devices

    @property
    def devices(self) -> list[str]:
        """The GPUs to use, the freest first, or just the CPU."""
        return [gpu.name for gpu in self.gpus] or ["cpu"]

    @property
    def memory(self) -> int:
        return self.gpus[0].free if self.gpus else quotas.memory()

    @property
    def gpus(self) -> list[Gpu]:
        return _usable(self.device)


@cache
def _usable(device: str) -> list[Gpu]:
    """torch is imported only where there may be a GPU."""
    if (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", device)) is None:
        raise InputError(f"There is no device '{device}'. Choose from: auto, cpu, cuda, cuda:N.")
    if device == "cpu" or (device == "auto" and not gpus.may_have_gpu()):
        return []
    seen = gpus.listed_gpus()
    flaws = {gpu: gpus.flaw_of(gpu) for gpu in seen if match[1] is None or gpu.name == f"cuda:{int(match[1])}"}
    usable, reasons = (
        [gpu for gpu in flaws if not flaws[gpu]],
        "; ".join(f"{gpu.name}: {own}" for gpu, own in flaws.items() if own),
    )
    if not usable and device != "auto":
        found = f"only {', '.join(gpu.name for gpu in seen)}" if seen else "no CUDA GPU"
        cause = f"it cannot be used ({reasons})" if reasons else f"PyTorch sees {found}"
        raise InputError(
            Option("device", device), f" was asked for, but {cause}. Use ", Option("device", "cpu"), " or auto."
        )
    if reasons:
        warn(f"{'Some GPUs are left out' if usable else 'The CPU is used, since no GPU can be'} ({reasons}).")
    return usable
