"""Weights padded with zeros to the kernels' vector size. A padded unit is never active, so it stays zero."""

import math
from collections.abc import Sequence

import numpy as np

from despur.core.arrays import Array
from despur.core.threads import parallel, thread_slices
from despur.ext import dense

from .network import Weights

# Below this many multiplications, handing work to another thread costs more than it saves.
_WORTH_A_THREAD = 30_000_000
_STRIP_ROWS = 510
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
    """Return uninitialised floats that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def zeros(*shape: int) -> Array:
    """Return aligned zeros."""
    array = aligned(*shape)
    array.fill(0)
    return array


def padded_shapes(weights: Weights) -> list[tuple[int, ...]]:
    """Return the shape of each array once it is padded."""
    shapes = []
    for name, array in weights.named().items():
        shape = list(array.shape)
        for axis in _PADDED_AXES[name]:
            shape[axis] += -shape[axis] % dense.PADDING
        shapes.append(tuple(shape))
    return shapes


def flat_views(shapes: Sequence[tuple[int, ...]]) -> tuple[Array, list[Array]]:
    """Return a buffer of zeros, and arrays that share it, so that one call of the optimiser updates them all."""
    sizes = [math.prod(shape) for shape in shapes]
    flat = zeros(sum(sizes))
    parts = np.split(flat, np.cumsum(sizes)[:-1])
    return flat, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def pad(weights: Weights) -> tuple[Array, Weights]:
    """Return the buffer that holds all padded arrays but the embedding, and the padded weights."""
    embedding, *layers = padded_shapes(weights)
    flat, views = flat_views(layers)
    padded = Weights(zeros(*embedding), *views)
    for source, target in zip(weights.named().values(), padded.named().values(), strict=True):
        target[tuple(map(slice, source.shape))] = source
    return flat, padded


def unpad(padded: Weights, shapes: Sequence[tuple[int, ...]]) -> Weights:
    """Return a copy of the weights in their own shapes."""
    arrays = zip(padded.named().values(), shapes, strict=True)
    return Weights(*(array[tuple(map(slice, shape))].copy() for array, shape in arrays))


def product(left: Array, right: Array, bias: Array | None = None, out: Array | None = None) -> Array:
    """Return left @ right + bias, by the kernel whose sums do not depend on the batch."""
    result = aligned(len(left), right.shape[1]) if out is None else out
    dense.matmul(left, right, bias, result)
    return result


def word_table(vectors: Array, kernel: Array, dimensions: int, out: Array) -> Array:
    """Fill words × (offsets × filters) with each word's product with each filter's weights at each offset."""
    columns = kernel.reshape(-1, kernel.shape[2])[:, :dimensions].T
    parts = thread_slices(len(vectors), least=_WORTH_A_THREAD // columns.size + 1)
    parallel(lambda part: _in_strips(vectors[part, :dimensions], columns, out[part]), parts)
    return out


def _in_strips(left: Array, right: Array, out: Array) -> None:
    """Multiply a strip of rows at a time, which stays in the cache while the right side passes over it."""
    for start in range(0, len(left), _STRIP_ROWS):
        strip = slice(start, start + _STRIP_ROWS)
        dense.matmul(left[strip], right, None, out[strip])
