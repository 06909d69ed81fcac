"""The finished trials, one readable file a round."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..errors import Unusable
from ..evaluate.results import Trial
from .files import as_record, locked, read_json, write_json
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
        return sorted(self._read.values(), key=lambda trial: trial.round)

    def of_this_corpus(self) -> list[Trial]:
        return [trial for trial in self.rounds() if trial.corpus == self._corpus_key]

    def last(self) -> Trial | None:
        return next(reversed(self.of_this_corpus()), None)

    def add(self, trial: Trial) -> Trial:
        self._folder.mkdir(exist_ok=True)
        with locked(self._workspace):
            numbers = (int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal())
            when = datetime.now(UTC).isoformat(timespec="seconds")
            record = replace(trial, round=1 + max(numbers, default=0), time=when, corpus=self._corpus_key)
            write_json(self._folder / f"{record.round:04}.json", record.to_json(), indent=1)
        return record


def _read(path: Path) -> Trial:
    stored = read_json(path)
    trial = replace(as_record(stored, Trial), recipes=read_recipes(stored.get("recipes", {})))
    # A trial of format 1 has only its recommendation.
    return replace(trial, outcome="repair", leading=trial.recommended) if trial.recommended else trial
