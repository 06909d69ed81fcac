"""A hash of the source that computes a derived file, so that a change to it makes the file again."""

import zlib
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from despur import ext

from .files import digest

Layer = Literal[
    "corpus",
    "features",
    "models",
    "explain",
    "detect",
    "suggest",
    "remedy",
    "metrics",
    "proof",
    "patch",
    "trial",
    "fix",
    "services",
    "audit",
]
_LAYERS: tuple[Layer, ...] = get_args(Layer)
_CORE = Path(__file__).parents[1]


@cache
def code_stamp(layer: Layer) -> str:
    """Of the layer, and of all that it may import."""
    at = _LAYERS.index(layer)
    files = [*(_CORE / layer).rglob("*.py")]
    if not at:
        files += [
            _CORE / "arrays.py",
            *(own for own in Path(ext.__file__).parent.iterdir() if own.suffix in (".pyx", ".pxi", ".h")),
        ]
    return digest(
        code_stamp(_LAYERS[at - 1]) if at else None, [zlib.crc32(file.read_bytes()) for file in sorted(files)]
    )
