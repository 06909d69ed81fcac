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
    def __init__(self, path: Path, respell: Callable[[str], str] = str) -> None:
        self.path, self._respell, self._guard = path, respell, RLock()
        self._verdicts: dict[str, Verdict] | None
        self._forget()

    def current(self) -> dict[str, Verdict]:
        """By term, with whatever other processes have added. The same object is returned until something changes."""
        with self._guard:
            self._catch_up()
            if self._verdicts is None:
                self._verdicts = self._ledger.verdicts()
            return self._verdicts

    def terms(self, verdict: str = SPURIOUS) -> list[str]:
        return [entry.term for entry in self.current().values() if entry.verdict == verdict]

    def record(
        self,
        terms: Sequence[str],
        verdict: str | None,
        note: str | None = None,
        sets: Mapping[str, list[str]] | None = None,
        remedy: str | None = None,
        labels: Sequence[str] = (),
    ) -> None:
        checked: Any = verdict and require_choice(verdict, VERDICTS, "verdict")
        if terms:
            said = msgspec.UNSET if note is None else note
            self._write(
                Line(
                    terms=list(terms),
                    verdict=checked,
                    note=said,
                    sets=dict(sets or {}),
                    remedy=remedy,
                    labels=list(labels),
                )
            )

    def sets(self) -> dict[str, list[str]]:
        with self._guard:
            self._catch_up()
            return self._ledger.sets()

    def descriptions(self) -> dict[str, str]:
        with self._guard:
            self._catch_up()
            return self._ledger.descriptions()

    def definitions(self) -> list[Line]:
        with self._guard:
            self._catch_up()
            return self._ledger.definitions()

    def define(self, line: Line) -> None:
        if line.defines:
            self._write(line)

    def describe(self, descriptions: dict[str, str]) -> None:
        self._write(Line(descriptions=descriptions))

    def record_all(self, verdicts: Iterable[Verdict], sets: Mapping[str, list[str]] | None = None) -> None:
        """As one line, so that one undo takes it back."""
        changes = [
            VerdictChange(
                terms=[own.term],
                verdict=cast(Any, verdict),
                labels=[label] * bool(label),
                note=own.note or msgspec.UNSET,
                suggested=own.suggested,
                remedy=own.remedy,
            )
            for own in verdicts
            for label, verdict in own.by_label or [("", own.verdict)]
        ]
        self._write(Line(verdicts=changes or None, sets=dict(sets or {})))

    def undo(self) -> list[str]:
        """The terms of the line that was taken back."""
        with self._writing():
            if (last := self._ledger.last_standing()) is None:
                return []
            self._append(Line(undo=last[0]))
            return last[1]

    def _write(self, line: Line) -> None:
        with self._writing():
            line.over = self._ledger.heads(term for change in line.changes for term in change.keys)
            if line.forget:
                line.forgets = [earlier.id for earlier in self._ledger.definitions()]
            self._append(line)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with locked(self.path.parent), self._guard:
            self._catch_up()
            yield

    def _append(self, line: Line) -> None:
        upgrade(self.path.parent)
        line.id, line.time = secrets.token_hex(6), time_after(self._ledger.latest)
        with self.path.open("a+b", buffering=0) as file:
            start, content = _mend_tail(file), encode_line(line)
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(start)
                raise
        if not start:
            sync(self.path.parent)

    def _forget(self) -> None:
        self._content, self._ledger, self._verdicts = b"", Ledger(self._respell), None
        self._stamp: tuple[int, int] | None = None

    def _catch_up(self) -> None:
        status = self.path.stat() if self.path.exists() else None
        if (stamp := status and (status.st_size, status.st_mtime_ns)) == self._stamp:
            return
        content = self.path.read_bytes() if status else b""
        if not content.startswith(self._content):
            self._forget()
        *lines, tail = content[len(self._content) :].split(b"\n")
        # A last line without its end is torn, or still being written, unless it is whole all the same.
        whole_tail = parse_line(tail) is not None
        for number, line in enumerate([*lines, tail] if whole_tail else lines, self._content.count(b"\n") + 1):
            if not self._ledger.take(line):
                warn(f"Line {number:,} of {self.path} is not a verdict, and is passed over.")
        self._content, self._stamp, self._verdicts = (
            content if whole_tail else content[: len(content) - len(tail)],
            stamp,
            None,
        )


def _mend_tail(file: IO[bytes]) -> int:
    """Ends a whole last line, or cuts off a torn one, which nobody was told had been saved. Returns the size."""
    size = file.seek(0, os.SEEK_END)
    if not size or os.pread(file.fileno(), 1, size - 1) == b"\n":
        return size
    tail = os.pread(file.fileno(), size, 0).rpartition(b"\n")[2]
    return size + file.write(b"\n") if parse_line(tail) is not None else file.truncate(size - len(tail))
