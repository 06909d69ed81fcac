"""The finished trials, one readable file a round."""

import re
import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..errors import Unusable
from ..trial.results import Trial
from .files import as_record, locked, read_json, write_json
from .migration import upgrade
from .settings import read_recipes


class TrialRecords:
    def __init__(self, workspace: Path, corpus_key: str) -> None:
        self._workspace, self._folder, self._corpus_key = workspace, workspace / "trials", corpus_key
        self._read: dict[Path, Trial] = {}

    def rounds(self) -> list[Trial]:
        """Oldest first, including those on earlier versions of the corpus."""
        for path in set(self._folder.glob("[0-9]*.json")) - set(self._read):
            with suppress(Unusable):
                self._read[path] = _read(path)
        found: list[Trial] = []
        # Two branches each have a round 2. Merged in either order, the later one is round 3.
        for _, trial in sorted(self._read.items(), key=lambda own: (own[1].round, own[1].time, own[0].name)):
            found.append(
                replace(trial, round=found[-1].round + 1) if found and trial.round <= found[-1].round else trial
            )
        return found

    def of_this_corpus(self) -> list[Trial]:
        return [trial for trial in self.rounds() if trial.corpus == self._corpus_key]

    def last(self) -> Trial | None:
        return next(reversed(self.of_this_corpus()), None)

    def add(self, trial: Trial) -> Trial:
        self._folder.mkdir(exist_ok=True)
        with locked(self._workspace):
            upgrade(self._workspace)
            numbers = [int(own[0]) for path in self._folder.glob("*.json") if (own := re.match(r"[0-9]+", path.name))]
            number = 1 + max([0, *numbers, *(own.round for own in self.rounds())])
            when = datetime.now(UTC).isoformat(timespec="seconds")
            record = replace(trial, round=number, time=when, corpus=self._corpus_key)
            write_json(self._folder / f"{number:04}-{secrets.token_hex(4)}.json", record.to_json(), indent=1)
        return record


def _read(path: Path) -> Trial:
    stored = read_json(path)
    trial = replace(as_record(stored, Trial), recipes=read_recipes(stored.get("recipes", {})))
    # A trial of format 1 has only its recommendation.
    return replace(trial, outcome="repair", leading=trial.recommended) if trial.recommended else trial
