"""The verdict log: JSON Lines, only ever appended to, and on the disk before a call returns."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import IO, Any, cast

import msgspec

from despur.core.errors import require_choice, warn
from despur.core.workspace.storage.disk import locked, sync
from despur.core.workspace.storage.migration import upgrade

from .ledger import Ledger, Verdict
from .lines import SPURIOUS, VERDICTS, Line, VerdictChange, encode_line, parse_line, time_after

VERDICTS_FILE = "verdicts.jsonl"


class VerdictLog:
    """Reads and writes a workspace's log. Every call first takes in what other threads and processes have added.

    `respell` gives the current spelling of a stored term.
    """

    def __init__(self, path: Path, respell: Callable[[str], str] = str) -> None:
        self.path = path
        self._respell = respell
        self._thread_lock = RLock()
        self._verdicts: dict[str, Verdict] | None = None
        self._reset()

    def current(self) -> dict[str, Verdict]:
        """Return the verdicts by term. The same object is returned until the log changes."""
        with self._reading():
            if self._verdicts is None:
                self._verdicts = self._ledger.verdicts()
            return self._verdicts

    def terms(self, verdict: str = SPURIOUS) -> list[str]:
        """Return the terms that have a verdict, in the order in which they were first judged."""
        return [judged.term for judged in self.current().values() if judged.verdict == verdict]

    def sets(self) -> dict[str, list[str]]:
        """Return the members of each set that the user has defined."""
        with self._reading():
            return self._ledger.sets()

    def descriptions(self) -> dict[str, str]:
        """Return what the user says that each label means."""
        with self._reading():
            return self._ledger.descriptions()

    def definitions(self) -> list[Line]:
        """Return the lines that define something and were not undone, the oldest first."""
        with self._reading():
            return self._ledger.definitions()

    def record(
        self,
        terms: Sequence[str],
        verdict: str | None,
        note: str | None = None,
        sets: Mapping[str, list[str]] | None = None,
        remedy: str | None = None,
        labels: Sequence[str] = (),
    ) -> None:
        """Give the terms a verdict, or with None take theirs away. Without a `note`, the earlier one stays.

        `sets` are defined in the same line. With `labels`, the verdict holds only for those.
        """
        if verdict:
            require_choice(verdict, VERDICTS, "verdict")
        if not terms:
            return
        line = Line(
            terms=list(terms),
            verdict=cast(Any, verdict),
            note=msgspec.UNSET if note is None else note,
            sets=dict(sets or {}),
            remedy=remedy,
            labels=list(labels),
        )
        self._write(line)

    def record_all(self, verdicts: Iterable[Verdict], sets: Mapping[str, list[str]] | None = None) -> None:
        """Record several verdicts and sets as one line, so that one undo takes them all back."""
        changes = [change for verdict in verdicts for change in _changes_for(verdict)]
        self._write(Line(verdicts=changes or None, sets=dict(sets or {})))

    def define(self, line: Line) -> None:
        """Append a line of definitions, such as complaints or a goal, unless it is empty."""
        if line.defines:
            self._write(line)

    def describe(self, descriptions: dict[str, str]) -> None:
        """Record what some labels mean."""
        self._write(Line(descriptions=descriptions))

    def undo(self) -> list[str]:
        """Take back the latest line that still stands, and return what it judged or defined."""
        with self._writing():
            last = self._ledger.last_standing()
            if last is None:
                return []
            line_id, subjects = last
            self._append(Line(undo=line_id))
            return subjects

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Bring the ledger up to date, and keep other threads from it."""
        with self._thread_lock:
            self._catch_up()
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Do as `_reading` does, and keep other processes from writing too."""
        with locked(self.path.parent), self._reading():
            yield

    def _write(self, line: Line) -> None:
        """Append a line, with the ids of the lines that it replaces or forgets."""
        with self._writing():
            line.over = self._ledger.head_ids(key for change in line.changes for key in change.keys)
            if line.forget:
                line.forgets = [earlier.id for earlier in self._ledger.definitions()]
            self._append(line)

    def _append(self, line: Line) -> None:
        """Give a line its id and its time, and put it on the disk whole or not at all. The caller holds the lock."""
        upgrade(self.path.parent)
        line.id = secrets.token_hex(6)
        line.time = time_after(self._ledger.latest_instant)
        with self.path.open("a+b", buffering=0) as file:
            size_before = _mend_tail(file)
            unwritten = encode_line(line)
            try:
                while unwritten:
                    written = file.write(unwritten)
                    unwritten = unwritten[written:]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size_before)
                raise
        if size_before == 0:
            # The file may be new, and then its name must reach the disk too.
            sync(self.path.parent)

    def _reset(self) -> None:
        """Forget all that was read."""
        self._ledger = Ledger(self._respell)
        self._content_read = b""
        self._size_and_time: tuple[int, int] | None = None
        self._verdicts = None

    def _catch_up(self) -> None:
        """Give the ledger the lines that were appended since the last call."""
        status = self.path.stat() if self.path.exists() else None
        size_and_time = (status.st_size, status.st_mtime_ns) if status else None
        if size_and_time == self._size_and_time:
            return
        content = self.path.read_bytes() if status else b""
        if not content.startswith(self._content_read):
            # Something else rewrote the file, as git does in a merge.
            self._reset()

        *lines, tail = content[len(self._content_read) :].split(b"\n")
        # A last line without its end is torn, or still being written, unless it is whole all the same.
        if parse_line(tail) is not None:
            lines.append(tail)
        else:
            content = content.removesuffix(tail)
        first_number = self._content_read.count(b"\n") + 1
        for number, line in enumerate(lines, first_number):
            if not self._ledger.take(line):
                warn(f"Line {number:,} of {self.path} is not a verdict, and is passed over.")

        self._content_read = content
        self._size_and_time = size_and_time
        self._verdicts = None


def _changes_for(verdict: Verdict) -> list[VerdictChange]:
    """Return the changes that record a verdict: one, or one for each label that it names."""
    by_label = verdict.by_label or (("", verdict.verdict),)
    return [
        VerdictChange(
            terms=[verdict.term],
            verdict=cast(Any, label_verdict),
            labels=[label] if label else [],
            note=verdict.note or msgspec.UNSET,
            suggested=verdict.suggested,
            remedy=verdict.remedy,
        )
        for label, label_verdict in by_label
    ]


def _mend_tail(file: IO[bytes]) -> int:
    """Make the file end in a newline, and return its size.

    A whole last line gets its newline. A torn one, which nobody was told had been saved, is cut off.
    """
    size = file.seek(0, os.SEEK_END)
    if size == 0 or os.pread(file.fileno(), 1, size - 1) == b"\n":
        return size
    _, _, tail = os.pread(file.fileno(), size, 0).rpartition(b"\n")
    if parse_line(tail) is None:
        return file.truncate(size - len(tail))
    return size + file.write(b"\n")
