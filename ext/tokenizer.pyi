from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

class Style(IntEnum):
    DEFAULT = 0
    THESIS = 1
    ARRAS = 2

class Kind(IntEnum):
    WORD = 0
    NUMBER = 1
    URL = 2
    MENTION = 3
    HASHTAG = 4
    SIGN = 5
    HIDDEN = 6

class Shape(IntEnum):
    CAPITALISED = 1
    CAPITALS = 2

class Lexicon:
    def __init__(self, expected: int = 0) -> None: ...
    def blob(self) -> bytes: ...
    def kinds(self) -> _Array: ...
    def absorb(self, other: Lexicon, fold: Callable[[str, int], str]) -> _Array: ...

def on_huge_pages(count: int, dtype: type) -> _Array: ...
def tokenize_cells(
    data: _Array, offsets: _Array, style: int, cased: bool, drop_header: bool, with_spans: bool
) -> tuple[Lexicon, _Array, _Array, _Array, _Array]: ...
