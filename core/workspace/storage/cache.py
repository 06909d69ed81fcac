"""The files that are derived from one corpus. What is missing, damaged or made by other code is made again."""

import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from despur.core.arrays import Array
from despur.core.errors import ModelAbsent, Unusable, warn

from .code_stamp import code_stamp
from .disk import TEMPORARY_SUFFIX, as_record, digest, read_arrays, read_json, write_arrays, write_json

Value = TypeVar("Value")
Arrays = dict[str, Array]

# How many corpora keep their derived files, the current one included.
_KEPT_CORPORA = 3
# A temporary file that is younger than this may still be being written by another process.
_ABANDONED_SECONDS = 3_600
_CORPUS_FOLDER = re.compile(r"[0-9a-f]{12}(-\d+)?")


class Cache:
    """The folder under `derived/` for one corpus. `on_use` is called whenever a cached result is asked for."""

    def __init__(self, workspace: Path, corpus_key: str, on_use: Callable[[], object]) -> None:
        self._on_use = on_use
        self._workspace = workspace
        root = workspace / "derived"
        # Format 1 put a number after the key.
        self.folder = max(root.glob(f"{corpus_key}-*"), default=root / corpus_key)

    def json(self, name: str, make: Callable[[], Any]) -> Any:
        """Return the stored JSON value of that name, or make it and store it."""
        return self._cached(name, _load_json, make, _save_json)

    def stored_json(self, name: str) -> Any:
        """Return the stored JSON value of that name, whatever code made it, or None if there is none."""
        with suppress(Unusable):
            value, _ = _load_json(self.folder / name)
            return value
        return None

    def arrays(self, name: str, make: Callable[[], Arrays], shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
        """Return the stored arrays of that name if they have the expected `shapes`, or make them and store them."""

        def load(path: Path) -> tuple[Arrays, str | None]:
            arrays, facts = read_arrays(path)
            if {key: array.shape for key, array in arrays.items()} != shapes:
                raise Unusable("the arrays do not fit the corpus")
            return arrays, facts.get("code")

        return self._cached(name, load, make, _save_arrays)

    def keep(self, name: str, value: Value, save: Callable[[Path, Value], None]) -> None:
        """Store a value by calling `save`. If it cannot be written, warn and let the work go on."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            save(self.folder / name, value)
        except OSError as error:
            reason = error.strerror or error
            warn(f"Cannot save results in {self._workspace} ({reason}), so they will be computed again.")

    def tidy(self) -> None:
        """After an audit, remove what was derived from old corpora, and what killed processes left half written."""
        with suppress(OSError):
            self._remove_old_corpora()
            self._remove_abandoned_files()

    def _remove_old_corpora(self) -> None:
        """Remove the folders of all but the latest corpora, unless `derived/` is a link to somewhere else."""
        root = self.folder.parent
        others = {path for path in root.glob("*") if _CORPUS_FOLDER.fullmatch(path.name)} - {self.folder}
        newest_first = sorted(others, key=lambda path: -path.stat().st_mtime)
        if not root.is_symlink():
            for folder in newest_first[_KEPT_CORPORA - 1 :]:
                shutil.rmtree(folder, ignore_errors=True)

    def _remove_abandoned_files(self) -> None:
        pattern = f".*{TEMPORARY_SUFFIX}"
        for path in [*self._workspace.glob(pattern), *self.folder.glob(pattern)]:
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()

    def _cached(
        self,
        name: str,
        load: Callable[[Path], tuple[Value, str | None]],
        make: Callable[[], Value],
        save: Callable[[Path, Value], None],
    ) -> Value:
        """Return the stored value if this code made it, and else make and store a new one.

        `load` returns a value with the stamp of the code that made it.
        """
        self._on_use()
        stored: Value | None = None
        with suppress(Unusable):
            stored, stamp = load(self.folder / name)
            if stamp == code_stamp():
                return stored
        try:
            value = make()
        except ModelAbsent:
            # An upgrade must not take away the results of a model that is not at hand.
            if stored is not None:
                return stored
            raise
        self.keep(name, value, save)
        return value


def _save_arrays(path: Path, arrays: Arrays) -> None:
    write_arrays(path, arrays, {"code": code_stamp()})


def _save_json(path: Path, value: Any) -> None:
    write_json(path, {"value": value, "code": code_stamp(), "checksum": digest(value)})


def _load_json(path: Path) -> tuple[Any, str | None]:
    """Return a stored value, and the stamp of the code that made it."""
    stored = as_record(read_json(path), dict[str, Any])
    # Format 1 stored a ranking bare, and has no checksums.
    value = stored if "candidates" in stored else stored.get("value")
    if value is None or stored.get("checksum") not in (None, digest(value)):
        raise Unusable(f"{path} is damaged")
    return value, stored.get("code")
