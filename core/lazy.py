"""Imports a package's names on first use, from its stub, so that a quick command stays quick."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def from_stub(package: str, file: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names that the .pyi beside it imports."""
    lines = [
        line for line in ast.parse(Path(file).with_suffix(".pyi").read_bytes()).body if isinstance(line, ast.ImportFrom)
    ]
    homes = {alias.name: f".{line.module}" if line.module else "" for line in lines for alias in line.names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(homes[name], package) if homes[name] else None
        return getattr(home, name) if hasattr(home, name) else import_module(f"{homes[name]}.{name}", package)

    return find
