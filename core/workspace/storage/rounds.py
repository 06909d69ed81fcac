"""The finished trials and fixes, one readable file a round."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from despur.core.errors import Unusable
from despur.core.repair.fix.records import Fix
from despur.core.repair.trial.results import Trial

from .disk import as_record, locked, read_json, write_json
from .fix_answers import read_fix_answers
from .migration import upgrade, upgraded_round
from .settings import read_recipes

Entry = TypeVar("Entry", Trial, Fix)


class Rounds(Generic[Entry]):
    def __init__(self, folder: Path, corpus_key: str, read: Callable[[Path], Entry]) -> None:
        self._workspace, self._folder, self._corpus_key = folder.parent, folder, corpus_key
        self._reader: Callable[[Path], Entry] = read
        self._read: dict[Path, Entry] = {}

    def rounds(self) -> list[Entry]:
        """Oldest first, including those on earlier versions of the corpus."""
        for path in set(self._folder.glob("[0-9]*.json")) - set(self._read):
            with suppress(Unusable):
                self._read[path] = self._reader(path)
        found: list[Entry] = []
        # Two branches each have a round 2. Merged in either order, the later one is round 3.
        for _, entry in sorted(self._read.items(), key=lambda own: (own[1].round, own[1].time, own[0].name)):
            found.append(
                replace(entry, round=found[-1].round + 1) if found and entry.round <= found[-1].round else entry
            )
        return found

    def of_this_corpus(self) -> list[Entry]:
        return [entry for entry in self.rounds() if entry.corpus == self._corpus_key]

    def last(self) -> Entry | None:
        return next(reversed(self.of_this_corpus()), None)

    def add(self, entry: Entry) -> Entry:
        self._folder.mkdir(exist_ok=True)
        with locked(self._workspace):
            upgrade(self._workspace)
            numbers: list[int] = [
                int(own[0]) for path in self._folder.glob("*.json") if (own := re.match(r"[0-9]+", path.name))
            ]
            number = 1 + max([0, *numbers, *(own.round for own in self.rounds())])
            when = datetime.now(UTC).isoformat(timespec="milliseconds")
            record = replace(entry, round=number, time=when, corpus=self._corpus_key)
            write_json(self._folder / f"{number:04}-{secrets.token_hex(4)}.json", record.to_json(), indent=1)
        return record


def read_trial(path: Path) -> Trial:
    stored = upgraded_round(as_record(read_json(path), dict[str, Any]))
    return replace(as_record(stored, Trial), recipes=read_recipes(stored.get("recipes", {})))


def read_fix(path: Path) -> Fix:
    stored = upgraded_round(as_record(read_json(path), dict[str, Any]))
    fix = replace(as_record(stored, Fix), recipes=read_recipes(stored.get("recipes", {})))
    private = read_fix_answers(path.parents[1], fix.answers) if fix.answers else None
    return replace(fix, changes=private.changes) if private else fix
