"""The core of despur. It never prints. Its names are listed in __init__.pyi, and each is imported on first use."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_MODULES = {alias.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for alias in line.names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
