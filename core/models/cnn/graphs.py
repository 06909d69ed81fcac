"""Replays a training step as a CUDA graph. The step is many tiny kernels, and launching them is most of its time."""

import warnings
import weakref
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from despur.core.errors import warn

Step = Callable[[Tensor, int], None]
"""Takes a batch's row numbers, and the number of slots to pack them into."""


def rounded_size(size: int) -> int:
    """Round up to one of four sizes between two powers of two, since each size needs a graph of its own."""
    unit = max(16, (1 << size.bit_length()) // 8)
    return -(-size // unit) * unit


class GraphedStep:
    """A step that is recorded for each size, and replayed from then on.

    The first step of a size runs as usual, which creates all that is created lazily. The second is recorded.
    """

    def __init__(self, step: Step, device: str) -> None:
        # The step's trainer holds this. In a cycle, its graphs would be freed late, perhaps while another is recorded.
        self._method = weakref.WeakMethod(step)
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._inputs: dict[int, Tensor] = {}
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._can_record = True

    def __call__(self, batch: Tensor, size: int) -> None:
        """Take the step on a batch, which always has the same shape."""
        with torch.cuda.device(self._device):
            if self._can_record and size in self._inputs and size not in self._graphs:
                self._record(size)
            if size in self._graphs:
                self._inputs[size].copy_(batch)
                self._graphs[size].replay()
            else:
                self._inputs[size] = batch.clone()
                self._run_on_own_stream(size)

    def _step(self, size: int) -> None:
        with warnings.catch_warnings():
            # The first step of each size is meant to run unrecorded.
            warnings.filterwarnings("ignore", ".*capturable=True")
            cast(Step, self._method())(self._inputs[size], size)

    def _run_on_own_stream(self, size: int) -> None:
        """Run a step on the stream that it will be recorded on, as the warm-up of a graph must."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(size)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, size: int) -> None:
        """Record the step without running it. If that fails, no further one is recorded."""
        graph = torch.cuda.CUDAGraph()
        usual_stream = torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"):
                self._step(size)
        except RuntimeError as error:
            torch.cuda.set_stream(usual_stream)
            self._can_record = False
            warn(f"Training goes on without CUDA graphs, and more slowly: {str(error).splitlines()[0]}")
        else:
            self._graphs[size] = graph
