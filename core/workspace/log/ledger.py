"""From the lines of a verdict log, in any order, to the verdicts. So two logs merge by their union."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from despur.core.display import unbound

from .lines import CONFLICT_MARKERS, SPURIOUS, VERDICTS, Line, VerdictChange, parse_line


@dataclass(frozen=True)
class Verdict:
    term: str
    verdict: str
    note: str | None = None
    rivals: tuple[str, ...] = ()
    """Other verdicts that were given on another branch, without either having seen the other."""
    suggested: bool = False
    """Whether no person gave it."""
    remedy: str | None = None
    """Its own, for the `mixed` arm."""
    by_label: tuple[tuple[str, str], ...] = ()
    """Verdicts that hold for one label each. '' is every other label."""

    def for_label(self, label: str) -> str | None:
        own = dict(self.by_label)
        return own.get(label, own.get("")) if own else self.verdict

    @property
    def remark(self) -> str:
        disputed = f"Disputed: also judged {' and '.join(self.rivals)}." if self.rivals else None
        return " ".join(
            filter(
                None,
                [
                    disputed,
                    "Suggested." * self.suggested,
                    self.remedy and f"By {self.remedy}.",
                    *(f"{own.title()} for {label or 'other labels'}." for label, own in self.by_label),
                    self.note,
                ],
            )
        )

    def to_json(self) -> dict[str, Any]:
        further = {name: value for name in ("suggested", "remedy") if (value := getattr(self, name))}
        further |= {"labels": dict(self.by_label)} if self.by_label else {}
        return {"term": self.term, "verdict": self.verdict, "note": self.note, **further}


class _Entry(NamedTuple):
    instant: int
    id: str
    line: Line


class Ledger:
    def __init__(self, respell: Callable[[str], str] = str) -> None:
        """`respell` gives today's spelling of a term, which an earlier despur may have folded less."""
        self.latest, self._respell = 0, respell
        self._entries: dict[str, _Entry] = {}
        self._by_term: dict[str, list[tuple[_Entry, int, VerdictChange]]] = {}
        self._undone, self._touched = set[str](), set[str]()
        self._settled: dict[str, tuple[tuple[int, str, int], Verdict]] = {}
        self._definitions: list[_Entry] = []
        self._repeats = Counter[str]()
        self._stack, self._fork = list[str](), list[str]()

    def take(self, text: bytes) -> bool:
        """Whether it could be read."""
        if (line := parse_line(text)) is None:
            return self._take_marker(text.decode(errors="replace"))
        instant = line.instant if line.id else max(line.instant, self.latest + 1)
        self.latest = max(self.latest, instant)
        if line.undo:
            self._undo(self._last_in_file() if line.undo is True else str(line.undo))
        elif line.id not in self._entries:
            self._add(_Entry(instant, line.id or self._name_for(text), line))
        return True

    def verdicts(self) -> dict[str, Verdict]:
        """In the order in which they were first given."""
        for term in self._touched:
            self._settle(term)
        self._touched.clear()
        found = {verdict.term: verdict for _, verdict in sorted(self._settled.values(), key=lambda own: own[0])}
        for key in [key for key in found if "\t" in key]:
            (term, _, label), own = key.partition("\t"), found.pop(key)
            earlier = found.get(term)
            by_label = (*((earlier.by_label or [("", earlier.verdict)]) if earlier else ()), (label, own.verdict))
            # A term is in the filter if it is spurious for any label.
            verdict = min((one for _, one in by_label), key=VERDICTS.index)
            found[term] = replace(earlier or own, term=term, verdict=verdict, by_label=by_label)
        return found

    def sets(self) -> dict[str, list[str]]:
        return {name: own for name, own in self._defined(lambda line: line.sets).items() if own}

    def descriptions(self) -> dict[str, str]:
        return self._defined(lambda line: line.descriptions)

    def definitions(self) -> list[Line]:
        """The lines that define something and still stand, the oldest first."""
        return [entry.line for entry in sorted(self._definitions) if entry.id not in self._undone]

    def _defined(self, part: Callable[[Line], dict[str, Any]]) -> dict[str, Any]:
        return {name: value for line in self.definitions() for name, value in part(line).items()}

    def last_standing(self) -> tuple[str, list[str]] | None:
        """The id and the terms of the line that an undo would take back."""
        entry = max((entry for entry in self._entries.values() if entry.id not in self._undone), default=None)
        return entry and (
            entry.id,
            [
                *(own.replace("\t", " for ") for own in self._terms_of(entry)),
                *entry.line.defines,
            ],
        )

    def heads(self, terms: Iterable[str]) -> list[str]:
        """The lines that a new one on these terms replaces."""
        return sorted({entry.id for term in terms for entry, _ in self._heads(term)})

    def _add(self, entry: _Entry) -> None:
        self._entries[entry.id] = entry
        self._stack.append(entry.id)
        self._definitions += [entry] * bool(entry.line.defines)
        places = ((term, change) for change in entry.line.changes for term in self._keys(change))
        for place, (term, change) in enumerate(places):
            self._by_term.setdefault(term, []).append((entry, place, change))
            self._touched.add(term)

    def _undo(self, target: str) -> None:
        self._undone.add(target)
        self._touched.update(self._terms_of(self._entries[target]) if target in self._entries else ())

    def _last_in_file(self) -> str:
        while self._stack and self._stack[-1] in self._undone:
            self._stack.pop()
        return self._stack[-1] if self._stack else ""

    def _take_marker(self, text: str) -> bool:
        """Both sides of a conflict count. An undo of format 1 on the second must not reach into the first."""
        if text.startswith(CONFLICT_MARKERS[0]):
            self._fork = [own for own in self._stack if own not in self._undone]
        elif text.startswith(CONFLICT_MARKERS[2]):
            self._stack = self._revived(self._fork)
        return not text.strip() or text.startswith(CONFLICT_MARKERS)

    def _revived(self, stack: list[str]) -> list[str]:
        """What the first side undid still stood on the second, whose undo of it must find something to take back."""
        return [f"{own} again" if own in self._undone else own for own in stack]

    def _name_for(self, text: bytes) -> str:
        """The same on every branch."""
        name = hashlib.sha256(text.strip()).hexdigest()[:12]
        self._repeats[name] += 1
        return f"{name}-{self._repeats[name]}"

    def _terms_of(self, entry: _Entry) -> list[str]:
        return [key for change in entry.line.changes for key in self._keys(change)]

    def _keys(self, change: VerdictChange) -> list[str]:
        return [self._respell(term) + tab + label for term, tab, label in (key.partition("\t") for key in change.keys)]

    def _heads(self, term: str) -> list[tuple[_Entry, VerdictChange]]:
        """The standing lines on a term that no standing line has replaced, the latest first."""
        heads, replaced = [], set[str]()
        for entry, _, change in sorted(self._by_term.get(term, ()), key=_order, reverse=True):
            stands = entry.id not in self._undone
            if stands and entry.id not in replaced:
                heads.append((entry, change))
            if stands or entry.id in replaced:
                replaced.update(entry.line.over, [entry.id])
                if not entry.line.id:
                    break
        return heads

    def _settle(self, term: str) -> None:
        first, note = None, None
        for own in sorted(self._by_term[term], key=_order):
            entry, _, change = own
            if entry.id not in self._undone and not change.suggested:
                first = (first or _order(own)) if change.verdict else None
                note = None if change.verdict is None else note if change.note is msgspec.UNSET else change.note
        # A verdict outlives its being cleared on another branch.
        if given := [(entry, change) for entry, change in self._heads(term) if change.verdict]:
            # Not even a merge lets a suggestion override a person.
            given = [own for own in given if not own[1].suggested] or given
            latest = given[0][1]
            note = latest.note or None if latest.suggested else note
            verdict, *rivals = dict.fromkeys(str(change.verdict) for _, change in given)
            self._settled[term] = (
                first or (*given[0][0][:2], 0),
                Verdict(term, verdict, note or None, tuple(rivals), latest.suggested, latest.remedy),
            )
        else:
            self._settled.pop(term, None)


def _order(own: tuple[_Entry, int, VerdictChange]) -> tuple[int, str, int]:
    return own[0].instant, own[0].id, own[1]


def spurious_labels(
    given: Iterable[Verdict], terms: Iterable[str], classes: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """For each of the terms whose verdict names labels, those that it is spurious for."""
    named = {unbound(own.term): own for own in given if own.by_label}
    return {
        term: tuple(name for name in classes if own.for_label(name) == SPURIOUS)
        for term in terms
        if (own := named.get(unbound(term)))
    }
