"""The finished trials, one readable file a round."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..evaluate.results import Trial
from .files import DAMAGED, locked, read_record, write_record
from .workspace import Workspace

_MOST_NEW = 5


class History:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.folder / "trials"
        self._read: dict[Path, Trial] = {}

    def rounds(self) -> list[Trial]:
        """Oldest first, including those on earlier versions of the corpus."""
        for path in set(self._folder.glob("[0-9]*.json")) - set(self._read):
            with suppress(*DAMAGED):
                self._read[path] = _with_outcome(read_record(path, Trial))
        return sorted(self._read.values(), key=lambda trial: trial.round)

    def of_this_corpus(self) -> list[Trial]:
        return [trial for trial in self.rounds() if trial.corpus == self._workspace.settings.corpus_key]

    def last(self) -> Trial | None:
        return next(reversed(self.of_this_corpus()), None)

    def add(self, trial: Trial) -> Trial:
        self._folder.mkdir(exist_ok=True)
        with locked(self._workspace.folder):
            number = 1 + max(
                (int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal()), default=0
            )
            when = datetime.now(UTC).isoformat(timespec="seconds")
            record = replace(trial, round=number, time=when, corpus=self._workspace.settings.corpus_key)
            write_record(self._folder / f"{number:04}.json", record)
        return record

    def risers(self, judged: Container[str]) -> list[str]:
        """What took the filter's place in the last trial: in its recommended arm, or else in any remedy."""
        if (trial := self.last()) is None:
            return []
        arms = [arm for arm in trial.remedies if trial.recommended in (None, arm.name)]
        places = sorted((place, riser.term) for arm in arms for place, riser in enumerate(arm.risers))
        return list(dict.fromkeys(term for _, term in places if term not in judged))[:_MOST_NEW]


def _with_outcome(trial: Trial) -> Trial:
    """A trial of format 1 has only its recommendation."""
    return replace(trial, outcome="repair", leading=trial.recommended) if trial.recommended else trial
