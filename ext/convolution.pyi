from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def pack_rows(
    ids: _Array, offsets: _Array, rows: _Array, places: _Array, dropout: float = 0, seed: int = 0
) -> tuple[_Array, _Array, _Array]: ...
def pool_windows(
    table: _Array,
    ids: _Array,
    offsets: _Array,
    bias: _Array,
    best: _Array,
    winners: _Array,
    parts: _Array | None = None,
) -> None: ...
def winner_gradients(
    factors: _Array,
    winners: _Array,
    ids: _Array,
    offsets: _Array,
    inputs: _Array,
    kernel: _Array,
    input_gradient: _Array,
    kernel_gradient: _Array,
    start: int,
    stop: int,
) -> None: ...
def winner_relevance(factors: _Array, winners: _Array, parts: _Array, offsets: _Array, out: _Array) -> None: ...
def spread_evenly(amounts: _Array, winners: _Array, offsets: _Array, width: int, out: _Array) -> None: ...
