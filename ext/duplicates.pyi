from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

BANDS: int

def band_keys(bounds: _Array, words: _Array, keys: _Array) -> None: ...
def link_band(
    bounds: _Array, words: _Array, keyed_rows: _Array, groups: _Array, word_count: int, threshold: float
) -> _Array: ...
def join_groups(groups: _Array, links: _Array) -> None: ...
