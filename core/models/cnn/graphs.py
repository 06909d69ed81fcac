"""Replays a training step as a CUDA graph. The step is many tiny kernels, and launching them is most of its time."""

import warnings
import weakref
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from despur.core.errors import warn

Step = Callable[[Tensor, int], None]
"""Takes a batch's row numbers, and the length to pad them to."""


def rounded_length(length: int) -> int:
    """One of a few lengths, since each needs a graph of its own."""
    unit = max(16, (1 << length.bit_length()) // 4)
    return -(-length // unit) * unit


class GraphedStep:
    """A shape's first step runs as usual, which makes all that is made lazily. Its second is recorded."""

    def __init__(self, step: Step, device: str) -> None:
        # The step's trainer holds this. In a cycle, its graphs would be freed late, perhaps while another is recorded.
        self._method, self._device, self._stream = weakref.WeakMethod(step), device, torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._inputs: dict[tuple[int, int], Tensor] = {}
        self._graphs: dict[tuple[int, int], torch.cuda.CUDAGraph] = {}
        self._can_record = True

    def __call__(self, batch: Tensor, length: int) -> None:
        shape = len(batch), length
        with torch.cuda.device(self._device):
            if self._can_record and shape in self._inputs and shape not in self._graphs:
                self._record(shape)
            if shape in self._graphs:
                self._inputs[shape].copy_(batch)
                self._graphs[shape].replay()
            else:
                self._inputs[shape] = batch.clone()
                self._run_aside(shape)

    def _step(self, batch: Tensor, length: int) -> None:
        with warnings.catch_warnings():
            # The first step of each shape is meant to run unrecorded.
            warnings.filterwarnings("ignore", ".*capturable=True")
            cast(Step, self._method())(batch, length)

    def _run_aside(self, shape: tuple[int, int]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(self._inputs[shape], shape[1])
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, shape: tuple[int, int]) -> None:
        graph, usual_stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"):
                self._step(self._inputs[shape], shape[1])
        except RuntimeError as error:
            torch.cuda.set_stream(usual_stream)
            self._can_record = False
            warn(f"Training goes on without CUDA graphs, and more slowly: {str(error).splitlines()[0]}")
        else:
            self._graphs[shape] = graph
