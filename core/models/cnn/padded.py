"""Weights padded with zeros to the kernels' vector size. A padded unit is never active, so it stays zero."""

import math
from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.threads import parallel, shares
from despur.ext import dense

from .network import Weights

# Below this many multiplications, handing work to another thread costs more than it saves.
_WORTH_A_THREAD = 30_000_000
_PADDED_AXES = {
    "embedding": (1,),
    "kernel": (1, 2),
    "kernel_bias": (0,),
    "hidden": (0, 1),
    "hidden_bias": (0,),
    "output": (1,),
    "output_bias": (),
}


def aligned(*shape: int) -> Array:
    """Uninitialised floats that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def zeros(*shape: int) -> Array:
    array = aligned(*shape)
    array.fill(0)
    return array


def padded_shapes(weights: Weights) -> list[tuple[int, ...]]:
    return [
        tuple(
            -(-size // dense.PADDING) * dense.PADDING if axis in _PADDED_AXES[name] else size
            for axis, size in enumerate(array.shape)
        )
        for name, array in weights.named().items()
    ]


def flat_views(shapes: Sequence[tuple[int, ...]]) -> tuple[Array, list[Array]]:
    """Arrays of zeros that share one buffer, so that one call of the optimiser updates them all."""
    sizes = [math.prod(shape) for shape in shapes]
    flat = zeros(sum(sizes))
    return flat, [
        part.reshape(shape) for part, shape in zip(np.split(flat, np.cumsum(sizes)[:-1]), shapes, strict=True)
    ]


def pad(weights: Weights) -> tuple[Array, Weights]:
    """The padded weights, and the buffer of all but the embedding."""
    embedding, *layers = padded_shapes(weights)
    flat, views = flat_views(layers)
    padded = Weights(zeros(*embedding), *views)
    for source, target in zip(weights.named().values(), padded.named().values(), strict=True):
        target[tuple(map(slice, source.shape))] = source
    return flat, padded


def unpad(padded: Weights, shapes: Sequence[tuple[int, ...]]) -> Weights:
    return Weights(
        *(array[tuple(map(slice, shape))].copy() for array, shape in zip(padded.named().values(), shapes, strict=True))
    )


def product(left: Array, right: Array, bias: Array | None = None, out: Array | None = None) -> Array:
    result = aligned(len(left), right.shape[1]) if out is None else out
    dense.matmul(left, right, bias, result)
    return result


def word_table(vectors: Array, kernel: Array, dimensions: int, out: Array) -> Array:
    """out[word, offset × filter] = the word's vector · the filter's weights at that offset."""
    columns = kernel.reshape(-1, kernel.shape[2])[:, :dimensions].T
    parts = shares(len(vectors), least=_WORTH_A_THREAD // columns.size + 1)
    parallel(lambda part: _in_strips(vectors[part, :dimensions], columns, out[part]), parts)
    return out


def _in_strips(left: Array, right: Array, out: Array) -> None:
    # A strip of the left side stays in the cache while every panel of the right side passes over it.
    step = 510
    for start in range(0, len(left), step):
        dense.matmul(left[start : start + step], right, None, out[start : start + step])
