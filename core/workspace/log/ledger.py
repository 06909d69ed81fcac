"""From the lines of a verdict log, in any order, to the verdicts. So two logs merge by their union.

A line *stands* unless it was undone. Like a commit in git, it names the lines that it replaces, and the *heads* of a
term are the standing lines that nothing has replaced. A term has several heads where two branches both judged it.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from despur.core.display import unbound

from .lines import (
    CONFLICT_DIVIDER,
    CONFLICT_MARKERS,
    CONFLICT_START,
    LABEL_SEPARATOR,
    SPURIOUS,
    VERDICTS,
    Line,
    VerdictChange,
    parse_line,
)


@dataclass(frozen=True)
class Verdict:
    """How a term is judged now: spurious, genuine or unsure."""

    term: str
    verdict: str
    note: str | None = None
    rivals: tuple[str, ...] = ()
    """Other verdicts that were given on another branch, without either having seen the other."""
    suggested: bool = False
    """Whether despur suggested it, and no person gave it."""
    remedy: str | None = None
    """The term's own remedy, for the `mixed` arm."""
    by_label: tuple[tuple[str, str], ...] = ()
    """Pairs of a label and the verdict that holds for it. The label '' is every other label."""

    def for_label(self, label: str) -> str | None:
        """Return the verdict that holds for one label, or None if only other labels have one."""
        if not self.by_label:
            return self.verdict
        by_label = dict(self.by_label)
        return by_label.get(label, by_label.get(""))

    @property
    def remark(self) -> str:
        """All that is to be said beside the verdict itself, in sentences. The user's note comes last."""
        sentences = []
        if self.rivals:
            sentences.append(f"Disputed: also judged {' and '.join(self.rivals)}.")
        if self.suggested:
            sentences.append("Suggested.")
        if self.remedy:
            sentences.append(f"By {self.remedy}.")
        for label, verdict in self.by_label:
            sentences.append(f"{verdict.title()} for {label or 'other labels'}.")
        if self.note:
            sentences.append(self.note)
        return " ".join(sentences)

    def to_json(self) -> dict[str, Any]:
        """Return the verdict as plain values. All but the term, the verdict and the note appear only where set."""
        values: dict[str, Any] = {"term": self.term, "verdict": self.verdict, "note": self.note}
        if self.suggested:
            values["suggested"] = self.suggested
        if self.remedy:
            values["remedy"] = self.remedy
        if self.by_label:
            values["labels"] = dict(self.by_label)
        return values


class _Entry(NamedTuple):
    """A line, with the time and the id that the ledger knows it by. Entries sort from the oldest to the newest."""

    instant: int
    id: str
    line: Line


_Order = tuple[int, str, int]
"""Sorts judgements in the same way on every branch: by time, by the line's id, and by position in the line."""


class _Judgement(NamedTuple):
    """What one line says of one key."""

    entry: _Entry
    position: int
    """The key's place among all that the line judges."""
    change: VerdictChange

    def order(self) -> _Order:
        """Return the key that sorts judgements from the oldest to the newest."""
        return self.entry.instant, self.entry.id, self.position


class _Settled(NamedTuple):
    """The verdict on one key, and when the key first had one."""

    since: _Order
    verdict: Verdict


class Ledger:
    """Adds up the lines of a log. A *key* is a term, or a term joined to a label, as in `VerdictChange.keys`.

    `respell` gives the current spelling of a term, which an earlier despur may have folded less.
    """

    def __init__(self, respell: Callable[[str], str] = str) -> None:
        self.latest_instant = 0
        self._respell = respell
        self._entries: dict[str, _Entry] = {}
        self._definitions: list[_Entry] = []
        self._undone_ids: set[str] = set()
        self._judgements: dict[str, list[_Judgement]] = {}
        self._settled: dict[str, _Settled] = {}
        self._unsettled_keys: set[str] = set()

        # Format 1 needs the rest: its lines have no ids, and its undo goes by the order of the file.
        self._times_seen: Counter[str] = Counter()
        self._undo_stack: list[str] = []
        self._stack_before_conflict: list[str] = []

    def take(self, text: bytes) -> bool:
        """Add one line of the log, and return whether it could be read."""
        line = parse_line(text)
        if line is None:
            return self._take_blank_or_marker(text.decode(errors="replace"))
        # A line of format 1 is later than all that are above it.
        instant = line.instant if line.id else max(line.instant, self.latest_instant + 1)
        self.latest_instant = max(self.latest_instant, instant)
        if line.undo is True:
            self._undo(self._last_standing_in_file())
        elif line.undo:
            self._undo(str(line.undo))
        elif line.id not in self._entries:
            self._add(_Entry(instant, line.id or self._id_from_content(text), line))
        return True

    def verdicts(self) -> dict[str, Verdict]:
        """Return the verdicts by term, in the order in which they were first given."""
        for key in self._unsettled_keys:
            self._settle(key)
        self._unsettled_keys.clear()
        in_order = sorted(self._settled.values(), key=lambda settled: settled.since)
        return _joined_by_term([settled.verdict for settled in in_order])

    def sets(self) -> dict[str, list[str]]:
        """Return the members of each set that the user has defined and not removed."""
        sets: dict[str, list[str]] = {}
        for line in self.definitions():
            sets |= line.sets
        return {name: members for name, members in sets.items() if members}

    def descriptions(self) -> dict[str, str]:
        """Return the latest description of each label."""
        descriptions: dict[str, str] = {}
        for line in self.definitions():
            descriptions |= line.descriptions
        return descriptions

    def definitions(self) -> list[Line]:
        """Return the standing lines that define something, the oldest first."""
        return [entry.line for entry in sorted(self._definitions) if self._stands(entry)]

    def last_standing(self) -> tuple[str, list[str]] | None:
        """Return the id of the line that an undo would take back, and what that line judges or defines."""
        entry = max(filter(self._stands, self._entries.values()), default=None)
        if entry is None:
            return None
        judged = [key.replace(LABEL_SEPARATOR, " for ") for key in self._keys_of_entry(entry)]
        return entry.id, [*judged, *entry.line.defines]

    def head_ids(self, keys: Iterable[str]) -> list[str]:
        """Return the ids of the lines that a new line on these keys replaces."""
        return sorted({head.entry.id for key in keys for head in self._heads(key)})

    def _stands(self, entry: _Entry) -> bool:
        return entry.id not in self._undone_ids

    def _add(self, entry: _Entry) -> None:
        """File a new line under its id, and under each key that it judges."""
        self._entries[entry.id] = entry
        self._undo_stack.append(entry.id)
        if entry.line.defines:
            self._definitions.append(entry)
        judged = [(key, change) for change in entry.line.changes for key in self._keys_of_change(change)]
        for position, (key, change) in enumerate(judged):
            self._judgements.setdefault(key, []).append(_Judgement(entry, position, change))
            self._unsettled_keys.add(key)

    def _undo(self, line_id: str) -> None:
        """Take a line back. After a merge, the line itself may come only later in the file."""
        self._undone_ids.add(line_id)
        if line_id in self._entries:
            self._unsettled_keys.update(self._keys_of_entry(self._entries[line_id]))

    def _last_standing_in_file(self) -> str:
        """Return the id of the line that an undo of format 1 takes back, or '' if there is none."""
        while self._undo_stack and self._undo_stack[-1] in self._undone_ids:
            self._undo_stack.pop()
        return self._undo_stack[-1] if self._undo_stack else ""

    def _take_blank_or_marker(self, text: str) -> bool:
        """Return whether a line is blank or one of git's conflict markers, and follow the sides of a conflict.

        Both sides count, but an undo of format 1 on the second side must not reach into the first.
        """
        if text.startswith(CONFLICT_START):
            self._stack_before_conflict = [line_id for line_id in self._undo_stack if line_id not in self._undone_ids]
        elif text.startswith(CONFLICT_DIVIDER):
            # What the first side undid still stood on the second, whose undo of it needs a stand-in to take back.
            self._undo_stack = [
                f"{line_id} again" if line_id in self._undone_ids else line_id
                for line_id in self._stack_before_conflict
            ]
        return not text.strip() or text.startswith(CONFLICT_MARKERS)

    def _id_from_content(self, text: bytes) -> str:
        """Return an id for a line of format 1, which is the same on every branch."""
        content_hash = hashlib.sha256(text.strip()).hexdigest()[:12]
        self._times_seen[content_hash] += 1
        return f"{content_hash}-{self._times_seen[content_hash]}"

    def _keys_of_entry(self, entry: _Entry) -> list[str]:
        return [key for change in entry.line.changes for key in self._keys_of_change(change)]

    def _keys_of_change(self, change: VerdictChange) -> list[str]:
        """Return the keys that a change judges, with their terms in the current spelling."""
        keys = []
        for key in change.keys:
            term, separator, label = key.partition(LABEL_SEPARATOR)
            keys.append(self._respell(term) + separator + label)
        return keys

    def _heads(self, key: str) -> list[_Judgement]:
        """Return the standing judgements of a key that no standing line has replaced, the latest first."""
        heads = []
        replaced_ids: set[str] = set()
        for judgement in sorted(self._judgements.get(key, ()), key=_Judgement.order, reverse=True):
            entry = judgement.entry
            is_replaced = entry.id in replaced_ids
            if self._stands(entry) and not is_replaced:
                heads.append(judgement)
            # An undone line replaces nothing by itself, but it passes on its being replaced.
            if self._stands(entry) or is_replaced:
                replaced_ids.update(entry.line.over, [entry.id])
                if not entry.line.id:
                    # A line of format 1 replaces all that came before it.
                    break
        return heads

    def _settle(self, key: str) -> None:
        """Work out the verdict on a key from all that the log says of it."""
        # A verdict outlives its being cleared on another branch.
        heads = [head for head in self._heads(key) if head.change.verdict]
        if not heads:
            self._settled.pop(key, None)
            return
        # Not even a merge lets a suggestion override a person.
        heads = [head for head in heads if not head.change.suggested] or heads
        latest = heads[0]

        since, note = self._start_and_note(key)
        if since is None:
            since = (latest.entry.instant, latest.entry.id, 0)
        if latest.change.suggested:
            note = latest.change.note or None
        verdict, *rivals = dict.fromkeys(str(head.change.verdict) for head in heads)
        self._settled[key] = _Settled(
            since, Verdict(key, verdict, note or None, tuple(rivals), latest.change.suggested, latest.change.remedy)
        )

    def _start_and_note(self, key: str) -> tuple[_Order | None, str | None]:
        """Return since when a key has had a person's verdict without a break, and the last note in that time."""
        since: _Order | None = None
        note: str | None = None
        for judgement in sorted(self._judgements[key], key=_Judgement.order):
            change = judgement.change
            if change.suggested or not self._stands(judgement.entry):
                continue
            if change.verdict is None:
                since, note = None, None
                continue
            since = since or judgement.order()
            if change.note is not msgspec.UNSET:
                note = change.note
        return since, note


def _joined_by_term(by_key: Sequence[Verdict]) -> dict[str, Verdict]:
    """Return one verdict a term, into which the verdicts that hold for single labels are folded."""
    verdicts = {verdict.term: verdict for verdict in by_key if LABEL_SEPARATOR not in verdict.term}
    for for_one_label in by_key:
        term, separator, label = for_one_label.term.partition(LABEL_SEPARATOR)
        if not separator:
            continue
        earlier = verdicts.get(term)
        by_label = []
        if earlier:
            by_label = list(earlier.by_label) or [("", earlier.verdict)]
        by_label.append((label, for_one_label.verdict))
        # A term is in the filter if it is spurious for any label.
        overall = min((verdict for _, verdict in by_label), key=VERDICTS.index)
        verdicts[term] = replace(earlier or for_one_label, term=term, verdict=overall, by_label=tuple(by_label))
    return verdicts


def spurious_labels(
    verdicts: Iterable[Verdict], terms: Iterable[str], classes: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Return the labels that a term is spurious for, for each of the terms whose verdict names labels."""
    with_labels = {unbound(verdict.term): verdict for verdict in verdicts if verdict.by_label}
    labels_by_term = {}
    for term in terms:
        if verdict := with_labels.get(unbound(term)):
            labels_by_term[term] = tuple(label for label in classes if verdict.for_label(label) == SPURIOUS)
    return labels_by_term
