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
    """The folder of a workspace's trials, or of its fixes. Other processes may add to it at any time."""

    def __init__(self, folder: Path, corpus_key: str, read: Callable[[Path], Entry]) -> None:
        self._workspace = folder.parent
        self._folder = folder
        self._corpus_key = corpus_key
        self._read: Callable[[Path], Entry] = read
        self._entries: dict[Path, Entry] = {}

    def rounds(self) -> list[Entry]:
        """Return every round, the oldest first, including those on earlier versions of the corpus."""
        for path in set(self._folder.glob("[0-9]*.json")) - set(self._entries):
            with suppress(Unusable):
                self._entries[path] = self._read(path)

        def order(path: Path) -> tuple[int, str, str]:
            return self._entries[path].round, self._entries[path].time, path.name

        entries: list[Entry] = []
        for path in sorted(self._entries, key=order):
            entry = self._entries[path]
            # Two branches each have a round 2. Merged in either order, the later one is round 3.
            if entries and entry.round <= entries[-1].round:
                entry = replace(entry, round=entries[-1].round + 1)
            entries.append(entry)
        return entries

    def of_this_corpus(self) -> list[Entry]:
        """Return the rounds on the corpus as it is now, the oldest first."""
        return [entry for entry in self.rounds() if entry.corpus == self._corpus_key]

    def last(self) -> Entry | None:
        """Return the latest round on the corpus as it is now, if there is one."""
        entries = self.of_this_corpus()
        return entries[-1] if entries else None

    def add(self, entry: Entry) -> Entry:
        """Store a round, and return it with its number, its time and its corpus filled in."""
        self._folder.mkdir(exist_ok=True)
        with locked(self._workspace):
            upgrade(self._workspace)
            number = self._highest_number() + 1
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            numbered = replace(entry, round=number, time=now, corpus=self._corpus_key)
            write_json(self._folder / f"{number:04}-{secrets.token_hex(4)}.json", numbered.to_json(), indent=1)
        return numbered

    def _highest_number(self) -> int:
        """Return the highest number that a round has taken. A file that cannot be read still has one in its name."""
        matches = [re.match(r"[0-9]+", path.name) for path in self._folder.glob("*.json")]
        numbers_in_names: list[int] = [int(match[0]) for match in matches if match]
        return max([0, *numbers_in_names, *(entry.round for entry in self.rounds())])


def read_trial(path: Path) -> Trial:
    """Return the trial in a file of any format, or raise `Unusable`."""
    stored = upgraded_round(as_record(read_json(path), dict[str, Any]))
    trial = as_record(stored, Trial)
    return replace(trial, recipes=read_recipes(stored.get("recipes", {})))


def read_fix(path: Path) -> Fix:
    """Return the fix in a file of any format, or raise `Unusable`.

    Its examples of changed rows quote production rows. They are stored apart, and joined to it if they are at hand.
    """
    stored = upgraded_round(as_record(read_json(path), dict[str, Any]))
    fix = as_record(stored, Fix)
    fix = replace(fix, recipes=read_recipes(stored.get("recipes", {})))
    workspace = path.parents[1]
    fix_answers = read_fix_answers(workspace, fix.answers) if fix.answers else None
    return replace(fix, changes=fix_answers.changes) if fix_answers else fix
