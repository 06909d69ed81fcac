"""The verdict log: JSON Lines, only ever appended to, and on the disk before a call returns.

A line is {"terms": [...], "verdict": ..., "note": ...}, where a null verdict clears and a missing note stays;
{"verdicts": [...]} for several such at once; or {"undo": true}, which takes back the latest line still standing.
"""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from threading import RLock
from typing import IO, Any

from ..errors import require_choice, warn
from .files import locked, sync

SPURIOUS, GENUINE, UNSURE = VERDICTS = ("spurious", "genuine", "unsure")
VERDICTS_FILE = "verdicts.jsonl"

Entry = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    term: str
    verdict: str
    note: str | None = None


class VerdictLog:
    def __init__(self, path: Path) -> None:
        self.path, self._guard = path, RLock()
        self._forget()

    def current(self) -> dict[str, Verdict]:
        """By term, with whatever other processes have added. The same object is returned until something changes."""
        with self._guard:
            self._catch_up()
            return self._verdicts

    def terms(self, verdict: str = SPURIOUS) -> list[str]:
        return [entry.term for entry in self.current().values() if entry.verdict == verdict]

    def record(self, terms: Sequence[str], verdict: str | None, note: str | None = None) -> None:
        checked = verdict and require_choice(verdict, VERDICTS, "verdict")
        with locked(self.path.parent):
            self._append({"terms": list(terms), "verdict": checked, **({} if note is None else {"note": note})})

    def record_all(self, verdicts: Iterable[Verdict]) -> None:
        """As one line, so that one undo takes it back."""
        entries = [
            {"terms": [own.term], "verdict": own.verdict, **({"note": own.note} if own.note else {})}
            for own in verdicts
        ]
        with locked(self.path.parent):
            self._append({"verdicts": entries})

    def undo(self) -> list[str]:
        """The terms of the line that was taken back."""
        with locked(self.path.parent), self._guard:
            self._catch_up()
            terms = [term for change in self._standing[-1] for term in change["terms"]] if self._standing else []
            if self._standing:
                self._append({"undo": True})
            return terms

    def _append(self, entry: Entry) -> None:
        line = json.dumps({**entry, "time": datetime.now(UTC).isoformat(timespec="seconds")}, ensure_ascii=False)
        with self.path.open("a+b", buffering=0) as file:
            start = _mend_tail(file)
            content = line.encode(errors="replace") + b"\n"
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
        self._content, self._verdicts = b"", dict[str, Verdict]()
        self._standing: list[list[Entry]] = []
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
        whole_tail = _parse(tail) is not None
        first, self._verdicts = self._content.count(b"\n") + 1, dict(self._verdicts)
        for number, line in enumerate([*lines, tail] if whole_tail else lines, first):
            self._take(line, number)
        self._content, self._stamp = content if whole_tail else content[: len(content) - len(tail)], stamp

    def _take(self, line: bytes, number: int) -> None:
        changes = _parse(line)
        if changes:
            self._standing.append(changes)
            self._apply(changes)
        elif changes is not None and b'"undo"' in line:
            del self._standing[-1:]
            self._verdicts = {}
            self._apply(change for earlier in self._standing for change in earlier)
        elif changes is None and line.strip():
            warn(f"Line {number:,} of {self.path} is not a verdict, and is passed over.")

    def _apply(self, changes: Iterable[Entry]) -> None:
        for change in changes:
            for term in change["terms"]:
                if change["verdict"] is None:
                    self._verdicts.pop(term, None)
                else:
                    note = change.get("note", self._verdicts[term].note if term in self._verdicts else None)
                    self._verdicts[term] = Verdict(term, change["verdict"], note or None)


def _parse(line: bytes) -> list[Entry] | None:
    """A line's changes: none for an undo, and None if it is not a line of the log."""
    try:
        entry = json.loads(line)
        changes = [] if entry.get("undo") else entry.get("verdicts", [entry])
        return changes if all(map(_is_change, changes)) else None
    except (ValueError, AttributeError, TypeError, KeyError, RecursionError):
        return None


def _is_change(change: Entry) -> bool:
    terms = change["terms"]
    spelled = isinstance(terms, list) and all(isinstance(term, str) and term.strip() for term in terms)
    return spelled and change["verdict"] in (*VERDICTS, None) and isinstance(change.get("note") or "", str)


def _mend_tail(file: IO[bytes]) -> int:
    """Ends a whole last line, or cuts off a torn one, which nobody was told had been saved. Returns the size."""
    size = file.seek(0, os.SEEK_END)
    if not size or os.pread(file.fileno(), 1, size - 1) == b"\n":
        return size
    tail = os.pread(file.fileno(), size, 0).rpartition(b"\n")[2]
    return size + file.write(b"\n") if _parse(tail) is not None else file.truncate(size - len(tail))
