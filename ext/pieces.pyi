from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def share_among_tokens(
    piece_spans: _Array, piece_cells: _Array, values: _Array, token_spans: _Array, cell_offsets: _Array
) -> tuple[_Array, _Array]: ...
