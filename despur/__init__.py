"""Find the shortcuts in a text classifier's data, judge them, repair the data and prove the repair.

The names below are the public API. `despur.core`, `despur.tui` and `despur.ext` are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Audit, audit, fix, open
    from .core import DespurError, InputError
    from .results import HeatMap, Table
    from .saved import SavedModel, load
    from .term_filter import TermFilter
    from .weights import keep_mask, repair, row_weights

__all__ = [
    "Audit",
    "DespurError",
    "HeatMap",
    "InputError",
    "SavedModel",
    "Table",
    "TermFilter",
    "audit",
    "fix",
    "keep_mask",
    "load",
    "open",
    "repair",
    "row_weights",
]

_MODULES = {
    **dict.fromkeys(("Audit", "audit", "fix", "open"), "api"),
    **dict.fromkeys(("DespurError", "InputError"), "core"),
    **dict.fromkeys(("HeatMap", "Table"), "results"),
    **dict.fromkeys(("keep_mask", "repair", "row_weights"), "weights"),
    **dict.fromkeys(("SavedModel", "load"), "saved"),
    "TermFilter": "term_filter",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'despur' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return list(__all__)
