"""Find the shortcuts in a text classifier's data, judge them, repair the data and prove the repair.

The names below are the public API. `despur.core`, `despur.tui` and `despur.ext` are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.audit import Audit
    from .api.functions import audit, check, fix, open
    from .core.errors import DespurError, InputError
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
    "check",
    "fix",
    "keep_mask",
    "load",
    "open",
    "repair",
    "row_weights",
]

_MODULES = {
    "Audit": "api.audit",
    **dict.fromkeys(("audit", "check", "fix", "open"), "api.functions"),
    **dict.fromkeys(("DespurError", "InputError"), "core.errors"),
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
