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

# A name's module is imported only when the name is first used, so that `import despur` stays quick.
_MODULES = {
    "Audit": "api.audit",
    "DespurError": "core.errors",
    "HeatMap": "results",
    "InputError": "core.errors",
    "SavedModel": "saved",
    "Table": "results",
    "TermFilter": "term_filter",
    "audit": "api.functions",
    "check": "api.functions",
    "fix": "api.functions",
    "keep_mask": "weights",
    "load": "saved",
    "open": "api.functions",
    "repair": "weights",
    "row_weights": "weights",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'despur' has no attribute {name!r}")
    module = import_module(f".{_MODULES[name]}", __name__)
    return getattr(module, name)


def __dir__() -> list[str]:
    return list(__all__)
