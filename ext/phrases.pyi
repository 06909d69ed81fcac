from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def sketch_pairs(heads: _Array, tails: _Array, offsets: _Array, rows: _Array, gap: int, size: int) -> _Array: ...
def number_pairs(
    heads: _Array, tails: _Array, offsets: _Array, rows: _Array, gap: int, common: _Array, out: _Array
) -> _Array: ...
