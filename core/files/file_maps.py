"""The option `file_map`, which says what one of several files calls its text, its label and each of its labels.

A map is written `FILE:text=COLUMN,label=COLUMN,OURS=THEIRS`.
"""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from despur.core.errors import InputError, Option

from .options import Input, ReadOptions


def check_file_maps(options: ReadOptions, inputs: Sequence[Input]) -> None:
    """Raise if a map names none of the inputs."""
    for file_map in options.file_maps:
        if all(_entries_for(given, file_map) is None for given in inputs):
            example = f"{inputs[-1].path.name}:text=COL,label=COL,OURS=THEIRS"
            raise InputError(f"'{file_map}' names none of the files. Write it as ", Option("file_map", example), ".")


def apply_file_maps(given: Input, options: ReadOptions) -> tuple[ReadOptions, str | None]:
    """Return the options with the columns that a file's maps name, and the rest of the maps as its label map."""
    text_columns = []
    label_columns = []
    label_entries = []
    for file_map in options.file_maps:
        for entry in _entries_for(given, file_map) or ():
            key, _, value = entry.partition("=")
            if key.strip() == "text":
                text_columns.append(value.strip())
            elif key.strip() == "label":
                label_columns.append(value.strip())
            else:
                label_entries.append(entry)
    label = label_columns[0] if label_columns else options.label
    return replace(options, text=tuple(text_columns) or options.text, label=label), ",".join(label_entries) or None


def _entries_for(given: Input, file_map: str) -> list[str] | None:
    """Return the `KEY=VALUE` entries of a map, or None if it names another file."""
    name = file_map.partition("=")[0].rpartition(":")[0]
    if not name:
        return None
    if given.path.match(glob.escape(name)) or given.path == Path(name).resolve() or name == given.shard_of:
        return file_map.removeprefix(f"{name}:").split(",")
    return None
