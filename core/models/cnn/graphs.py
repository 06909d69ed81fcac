"""Replays a training step as a CUDA graph. The step is many tiny kernels, and launching them is most of its time."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...errors import warn

Step = Callable[[Tensor, int], None]
"""Takes a batch's row numbers, and the length to pad them to."""


def rounded_length(length: int) -> int:
    """One of a few lengths, since each needs a graph of its own."""
    unit = max(16, (1 << length.bit_length()) // 4)
    return -(-length // unit) * unit


class GraphedStep:
    """A shape's first step runs as usual, which makes all that is made lazily. Its second is recorded."""

    def __init__(self, step: Step, device: str) -> None:
        self._step, self._device, self._stream = step, device, torch.cuda.Stream(device)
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

    def _run_aside(self, shape: tuple[int, int]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(self._inputs[shape], shape[1])
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, shape: tuple[int, int]) -> None:
        graph, usual_stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._step(self._inputs[shape], shape[1])
        except RuntimeError as error:
            torch.cuda.set_stream(usual_stream)
            self._can_record = False
            warn(f"Training goes on without CUDA graphs, and more slowly: {str(error).splitlines()[0]}")
        else:
            self._graphs[shape] = graph
