"""Turns what a program passes, such as a data frame or an estimator, into the paths and names that requests hold."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeGuard

from despur.core.commands.fix.request import FixRequest
from despur.core.compute.resources import Resources
from despur.core.errors import InputError
from despur.core.files.frames import write_frame
from despur.core.workspace.project import default_workspace

Location = str | os.PathLike[str]


def folder_of(workspace: Location | None) -> Path:
    """Return the workspace that is named, or else the usual one."""
    return default_workspace() if workspace is None else Path(workspace)


def flattened(names: Iterable[str | Iterable[str]]) -> tuple[str, ...]:
    """Return names that were given one by one, or in lists."""
    return tuple(name for entry in names for name in ([entry] if isinstance(entry, str) else entry))


def is_location(value: object) -> TypeGuard[Location]:
    """Return whether a value names a file, and is no data itself."""
    return isinstance(value, str | os.PathLike)


def as_files(data: Any, labels: Any, copy: Path) -> tuple[list[Path], list[Path]]:
    """Return the files of some rows, and those of their labels. Rows that are in memory are written to `copy`."""
    if data is None:
        return [], []
    if is_location(data):
        if labels is not None and not is_location(labels):
            raise InputError("With a path, `labels` is the path of a file of labels. To name a column, use `label`.")
        return [Path(data)], [] if labels is None else [Path(labels)]
    if isinstance(data, list | tuple) and data and all(isinstance(path, Path) for path in data):
        return list(data), []
    if isinstance(labels, str):
        raise InputError(f"`labels` holds one label a text. To name a column, use label={labels!r}.")
    write_frame(data, labels, copy)
    return [copy], []


def as_one_file(data: Any, copy: Path) -> Path | None:
    """Return the file of some rows, if any were given."""
    paths, _ = as_files(data, None, copy)
    if len(paths) > 1:
        raise InputError(f"This takes one file, and was given {len(paths)}.")
    return paths[0] if paths else None


def complaint_options(errors: Location | Sequence[str]) -> dict[str, Any]:
    """Return the option that gives some complaints: their file, or their texts."""
    return {"errors": errors} if is_location(errors) else {"error": errors}


def model_name(model: Any) -> str | None:
    """Return what a workspace calls a model: a name as it is, a folder by its path, and an object by its class."""
    if model is None:
        return None
    if is_location(model):
        return os.fspath(model)
    return "py:" + re.sub(r"\W", "", getattr(model, "__name__", type(model).__name__))


def allowing(resources: Resources, model: Any, vectors: str | None = None) -> Resources:
    """Return resources that may load this model, which is kept in them if it is an object."""
    name = model_name(model)
    if name and not is_location(model):
        resources = resources.supplying(name, model)
    return resources.naming(name, vectors)


def training_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of training. In Python, `instructions` is the text itself, and no file."""
    return {"instruction_text" if name == "instructions" else name: value for name, value in options.items()}


def fix_request(
    errors: Location | Sequence[str], production: Any, scratch: Path, rows: bool = True, **options: Any
) -> FixRequest:
    """Return the request of a fix. Production rows that are not in a file are written to the scratch folder."""
    log = as_one_file(production, scratch / "data.parquet")
    return FixRequest.of(**complaint_options(errors), production=log, no_rows=not rows, **options)
