"""What the user has allowed this process to use, and the choice of devices."""

import copy
import os
import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from despur.core import quotas
from despur.core.compute import gpus
from despur.core.errors import InputError, Option, warn
from despur.core.models.spec import Meter, located
from despur.core.spread import Spread, locally

from .gpus import Gpu, UnusableGpu

# Importing torch and starting a card take several seconds. Work that a CPU does in twice that time stays there.
_WORTH_A_GPU_SECONDS = 15

_chosen_gpus: dict[str, list[Gpu]] = {}
"""By the device that was asked for. A process chooses once."""


def _new_token() -> str:
    return os.urandom(8).hex()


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
    """A folder for what is costly to compute again."""
    budget: int | None = None
    """The most texts to send to a served model."""
    meter: Meter = field(default_factory=Meter, compare=False)
    python_token: str = field(default_factory=_new_token)
    """A random string in the cache keys of Python models. It is drawn anew whenever one may have changed."""

    def naming(self, *names: str | None) -> Self:
        """Return the same resources, with leave to import or download these models."""
        return replace(self, named=self.named | {located(name) for name in names if name})

    def supplying(self, name: str, model: Any) -> Self:
        """Return resources that hold a Python model. The token is new, since that name may have meant another."""
        # The user may fit an estimator again while the audit is open.
        model = copy.deepcopy(model) if hasattr(model, "get_params") else model
        return replace(self, objects={**self.objects, name: model}, python_token=_new_token())

    def on(self, device: str) -> Self:
        """Return the same resources on one device."""
        return replace(self, device=device)

    def on_if_usable(self, device: str) -> Self:
        """Return the same resources on one of their `devices`. Those after the first are only tried now."""
        try:
            _gpus_for(device)
        except InputError:
            return self.on(self.devices[0])
        return self.on(device)

    def on_nth_gpu(self, number: int) -> Self:
        """Return the resources of one of a machine's workers, which take its cards in turn, one card each."""
        if self.device not in ("auto", "cuda") or not gpus.may_have_gpu():
            return self
        names = sorted(gpu.name for gpu in gpus.listed_gpus())
        return self.on_if_usable(names[number % len(names)]) if names else self

    def for_work(self, cpu_seconds: float) -> Self:
        """Return the resources for work that would take so long on the CPU. Under auto, short work stays there."""
        return self.on("cpu") if self.device == "auto" and cpu_seconds < _WORTH_A_GPU_SECONDS else self

    def for_workers(self) -> Self:
        """Return the resources of a cluster's worker, which has neither this process's objects nor its files."""
        return replace(self, objects={}, cluster=None, store=None) if self.cluster else self

    def check_device(self) -> None:
        """Fail now, rather than after the reading, if a GPU was asked for and cannot be had."""
        if self.device not in ("auto", "cpu") and self.cluster is None:
            _gpus_for(self.device)

    @property
    def spread(self) -> Spread:
        """Runs pieces of work here, or on the cluster."""
        if self.cluster is None:
            return locally
        from .cluster import spread_on

        return partial(spread_on, self.cluster)

    @property
    def gpus(self) -> list[Gpu]:
        """The GPUs to use, the best first. Asking may import torch, and starts the first."""
        return _gpus_for(self.device)

    @property
    def devices(self) -> list[str]:
        """The names of the `gpus`, or just the CPU."""
        return [gpu.name for gpu in self.gpus] or ["cpu"]

    @property
    def room(self) -> dict[str, int]:
        """The bytes that each of the `devices` has free."""
        return {gpu.name: gpu.free for gpu in self.gpus} or {"cpu": quotas.memory()}

    @property
    def has_started_a_gpu(self) -> bool:
        """Whether this process uses a GPU already."""
        return bool(_chosen_gpus.get(self.device))


def _gpus_for(device: str) -> list[Gpu]:
    if device not in _chosen_gpus:
        _chosen_gpus[device] = _choose_gpus(device)
    return _chosen_gpus[device]


def _choose_gpus(device: str) -> list[Gpu]:
    """Start the freest card that works, and return it with the rest that have room. Those are left untouched."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", device)
    if match is None:
        raise InputError(f"There is no device '{device}'. Choose from: auto, cpu, cuda, cuda:N.")
    if device == "cpu" or (device == "auto" and not gpus.may_have_gpu()):
        return []
    listed = gpus.listed_gpus()
    wanted = [gpu for gpu in listed if match[1] is None or gpu.name == f"cuda:{int(match[1])}"]
    chosen: list[Gpu] = []
    flaws = []
    for gpu in wanted:
        try:
            chosen.append(gpu if chosen and not gpu.is_full else gpus.started(gpu))
        except UnusableGpu as flaw:
            flaws.append(f"{gpu.name}: {flaw}")

    reasons = "; ".join(flaws)
    if not chosen and device != "auto":
        seen = f"only {', '.join(gpu.name for gpu in listed)}" if listed else "no CUDA GPU"
        cause = f"it cannot be used ({reasons})" if reasons else f"PyTorch sees {seen}"
        raise InputError(
            Option("device", device), f" was asked for, but {cause}. Use ", Option("device", "cpu"), " or auto."
        )
    if reasons:
        warn(f"{'Some GPUs are left out' if chosen else 'The CPU is used, since no GPU can be'} ({reasons}).")
    return chosen
