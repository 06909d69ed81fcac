"""Copies a checkpoint's folder, without the files that a change to its weights makes stale."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

_WEIGHTS = re.compile(
    r"\.(safetensors|bin|pt|pth|ckpt|h5|keras|msgpack|ot|pb|onnx|onnx_data|onnx\.data|ort|gguf|ggml|tflite|mlmodel"
    r"|mlpackage|engine|plan|pte|neff|npz)(\.index\.json|\.index|\.data-\d+-of-\d+)?$|(^|/)openvino_model\w*\.xml$"
)
# The Trainer's settings have the ending of weights.
_NOT_WEIGHTS = {"training_args.bin"}
# A history has the old weights, and what despur wrote about another model may have the user's rows.
_NEVER_COPIED = re.compile(r"\.git|\.cache|despur-(model|gate|rows)\..*|.*\.despur")
_WORKSPACE_FILE = "despur.json"
_GATE_FILE = "despur-gate.json"
_PAGE_FILE = "report.html"


def files_in(folder: Path) -> Iterator[str]:
    """Yield the model's files, relative to its folder."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if not (_NEVER_COPIED.fullmatch(name) or (here / name / _WORKSPACE_FILE).exists())
            and not here.resolve().is_relative_to((here / name).resolve())
        )
        for name in sorted(files):
            is_page = name == _PAGE_FILE and _GATE_FILE in files
            if (here / name).is_file() and not (is_page or _NEVER_COPIED.fullmatch(name)):
                yield (here / name).relative_to(folder).as_posix()


def stale_among(files: Iterable[str], in_use: Collection[str]) -> set[str]:
    """Return the files that are weights but not `in_use`, with the whole of any subfolder that has such."""
    files = list(files)
    weights = {name for name in files if _WEIGHTS.search(name) and name not in in_use and name not in _NOT_WEIGHTS}
    subfolders = {_top(name) for name in weights} - {_top(name) for name in in_use}
    return weights | {name for name in files if _top(name) in subfolders}


def summarised(left_out: Iterable[str], copied: Iterable[str]) -> list[str]:
    """Return the names to show, in which a subfolder of which nothing was copied stands for its files."""
    partly_copied = set(map(_top, copied))
    return sorted({name if _top(name) in partly_copied else _top(name) for name in left_out})


def copy_files(source: Path, target: Path, files: Iterable[str]) -> None:
    """Copy contents rather than links, since a hub's cache is made of those."""
    for name in files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)
        (target / name).chmod((source / name).stat().st_mode | 0o600)


def _top(name: str) -> str:
    """Return the subfolder that a file is in, or else the file's own name."""
    first, *rest = PurePosixPath(name).parts
    return f"{first}/" if rest else first
