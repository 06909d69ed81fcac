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
from .disk import TEMPORARY, as_record, digest, read_arrays, read_json, write_arrays, write_json

Value = TypeVar("Value")
Arrays = dict[str, Array]

_KEPT_CORPORA = 3


class Cache:
    def __init__(self, workspace: Path, corpus_key: str, on_use: Callable[[], object]) -> None:
        self._on_use = on_use
        self._workspace, root = workspace, workspace / "derived"
        # Format 1 put a number after the key.
        self.folder = max(root.glob(f"{corpus_key}-*"), default=root / corpus_key)

    def json(self, name: str, make: Callable[[], Any]) -> Any:
        """Return the stored JSON value of that name, or make it and store it."""

        def save(path: Path, value: Any) -> None:
            write_json(path, {"value": value, "code": code_stamp(), "checksum": digest(value)})

        return self._cached(name, _load_json, make, save)

    def stored_json(self, name: str) -> Any:
        """Whatever code made it. None if there is none."""
        with suppress(Unusable):
            return _load_json(self.folder / name)[0]
        return None

    def arrays(self, name: str, make: Callable[[], Arrays], shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
        def load(path: Path) -> tuple[Arrays, str | None]:
            arrays, facts = read_arrays(path)
            if {key: own.shape for key, own in arrays.items()} != shapes:
                raise Unusable("the arrays do not fit the corpus")
            return arrays, facts.get("code")

        return self._cached(name, load, make, lambda path, own: write_arrays(path, own, {"code": code_stamp()}))

    def keep(self, name: str, value: Value, save: Callable[[Path, Value], None]) -> None:
        """Where it cannot be saved, the work still goes on."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            save(self.folder / name, value)
        except OSError as error:
            warn(
                f"Cannot save results in {self._workspace} ({error.strerror or error}), so they will be computed again."
            )

    def tidy(self) -> None:
        """Removes what was derived from all but the latest corpora, and what killed processes left half written."""
        root = self.folder.parent
        with suppress(OSError):
            ours = {own for own in root.glob("*") if re.fullmatch(r"[0-9a-f]{12}(-\d+)?", own.name)} - {self.folder}
            others = sorted(ours, key=lambda path: -path.stat().st_mtime)
            for old in others[_KEPT_CORPORA - 1 :] if not root.is_symlink() else []:
                shutil.rmtree(old, ignore_errors=True)
            for left in [*self._workspace.glob(f".*{TEMPORARY}"), *self.folder.glob(f".*{TEMPORARY}")]:
                if left.stat().st_mtime < time.time() - 3_600:
                    left.unlink()

    def _cached(
        self,
        name: str,
        load: Callable[[Path], tuple[Value, str | None]],
        make: Callable[[], Value],
        save: Callable[[Path, Value], None],
    ) -> Value:
        self._on_use()
        stored = None
        with suppress(Unusable):
            stored = load(self.folder / name)
        if stored and stored[1] == code_stamp():
            return stored[0]
        try:
            value = make()
        except ModelAbsent:
            # An upgrade must not take away the results of a model that is not at hand.
            if stored:
                return stored[0]
            raise
        self.keep(name, value, save)
        return value


def _load_json(path: Path) -> tuple[Any, str | None]:
    """Format 1 has no checksums, and stored a ranking bare."""
    stored = as_record(read_json(path), dict[str, Any])
    value = stored if "candidates" in stored else stored.get("value")
    if value is None or stored.get("checksum") not in (None, digest(value)):
        raise Unusable(f"{path} is damaged")
    return value, stored.get("code")
