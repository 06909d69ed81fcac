"""The lines of the verdict log.

A line is {"terms": [...], "verdict": ..., "note": ...}, where a null verdict clears and a missing note stays;
{"verdicts": [...]} for several such at once; or {"undo": ID}. Its `id` names it, and `over` names the lines that it
replaces. A line may also define sets, descriptions of labels, complaints, production rows or the goal.
A line of format 1 has no `id` or `over`, and its {"undo": true} takes back the latest line that still stands.
"""

import codecs
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from despur.core.display import counted

SPURIOUS = "spurious"
GENUINE = "genuine"
UNSURE = "unsure"
VERDICTS = (SPURIOUS, GENUINE, UNSURE)

# The lines that git writes round a conflict.
CONFLICT_START = "<<<<<<< "
CONFLICT_BASE = "||||||| "
CONFLICT_DIVIDER = "======="
CONFLICT_END = ">>>>>>> "
CONFLICT_MARKERS = (CONFLICT_START, CONFLICT_BASE, CONFLICT_DIVIDER, CONFLICT_END)

LABEL_SEPARATOR = "\t"
"""Stands between the term and the label, in the key of a verdict that holds for one label."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class VerdictChange(msgspec.Struct, omit_defaults=True, kw_only=True):
    """One verdict that is given to some terms, or taken from them."""

    terms: list[str] = []
    verdict: Literal["spurious", "genuine", "unsure"] | msgspec.UnsetType | None = msgspec.UNSET
    """None takes the verdict away."""
    note: str | msgspec.UnsetType | None = msgspec.UNSET
    """Where it is unset, the earlier note stays."""
    suggested: bool = False
    remedy: str | None = None
    labels: list[str] = []
    """The labels that the verdict holds for. Without any, it holds for all."""

    @property
    def keys(self) -> list[str]:
        """What the change judges: each term, or each term joined to each of the labels."""
        return [f"{term}{LABEL_SEPARATOR}{label}" for term in self.terms for label in self.labels] or self.terms

    @property
    def is_valid(self) -> bool:
        """Whether the change gives or clears a verdict, and has terms, none of them blank."""
        return self.verdict is not msgspec.UNSET and bool(self.terms) and all(map(str.strip, self.terms))


class Line(VerdictChange):
    """One line of the log. It may change verdicts, define other things, or undo an earlier line."""

    verdicts: list[VerdictChange] | None = None
    undo: str | bool = False
    """The id of the line that is taken back. In format 1 it is only True."""
    sets: dict[str, list[str]] = {}
    """The members of each set, by its name. A set without members is removed."""
    descriptions: dict[str, str] = {}
    """What each label means."""
    complaints: list[tuple[str, ...]] = []
    """Rows that the model got wrong, each with its right label."""
    samples: dict[str, str] = {}
    """For a file of production rows, the name under which the workspace keeps them."""
    row_labels: dict[str, str] = {}
    """By the hash of a production row, the label that a person gave it. An empty one says that it was skipped."""
    reviewed: dict[str, str] = {}
    """The same for rows that a review asked for because a candidate changes them. They are no random sample."""
    new_labels: list[str] = []
    """Labels of the user's rows that the corpus lacks."""
    goal: dict[str, str | list[str]] = {}
    """Its `metric`, its `positive` label and more `bounds`. Format 3 has `require`, which replaces those before it."""
    withdraw: list[str] = []
    """Bounds, files of production rows and complaints that no longer count."""
    forget: bool = False
    """Whether the complaints, production rows and goal of earlier lines no longer count."""
    forgets: list[str] | None = None
    """The ids of the lines that it forgets, which spares those of another branch. Format 3 forgets all earlier ones."""
    labelled: list[tuple[str, ...]] = []
    """Format 3's `row_labels`, with each row's text."""
    production: dict[str, str] = {}
    """Format 3's `samples`, in which a file that is given again replaces its earlier rows."""
    id: str = ""
    over: list[str] = []
    """The ids of the lines whose verdicts this one replaces."""
    time: str = ""

    @property
    def changes(self) -> Sequence[VerdictChange]:
        """The changes of verdicts in this line: those that it lists, or else the line itself if it has terms."""
        if self.verdicts:
            return self.verdicts
        return (self,) if self.terms and not self.undo else ()

    @property
    def defines(self) -> list[str]:
        """What the line holds beside verdicts, in words. It is empty for a line of verdicts alone."""
        parts = [f"<set:{name}>" for name in self.sets]
        parts.extend(self.descriptions)
        if self.complaints:
            parts.append(counted(len(self.complaints), "complaint"))
        if label_count := len(self.labelled) + len(self.row_labels | self.reviewed):
            parts.append(counted(label_count, "label"))
        parts.extend(self.production)
        parts.extend(self.samples)
        parts.extend(f"the withdrawal of {name}" for name in self.withdraw)
        if self.goal:
            parts.append("the goal")
        if self.forget:
            parts.append("the fresh start")
        return parts

    @property
    def instant(self) -> int:
        """The line's time in microseconds since 1970, or 0 if it has none."""
        try:
            return (datetime.fromisoformat(self.time) - _EPOCH) // _MICROSECOND
        except (ValueError, TypeError):
            return 0


_DECODER = msgspec.json.Decoder(Line)


def parse_line(text: bytes) -> Line | None:
    """Return the line of the log that the bytes hold, or None if they hold anything else."""
    try:
        line = _DECODER.decode(text.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    # Every field has a default, so other JSON objects decode too, such as the rows of exported verdicts.
    if line.verdicts is None and not (line.undo or line.terms or line.defines):
        return None
    return line if all(change.is_valid for change in line.changes) else None


def encode_line(line: Line) -> bytes:
    """Return a line as it is written to the log, with its newline."""
    return json.dumps(msgspec.to_builtins(line), ensure_ascii=False).encode(errors="replace") + b"\n"


def time_after(instant: int) -> str:
    """Return the time for a new line: now, or just after `instant` if a colleague's clock was ahead of this one.

    So a line is always later than those that its writer has seen.
    """
    just_after = _EPOCH + (instant + 1) * _MICROSECOND
    return max(datetime.now(UTC), just_after).isoformat(timespec="microseconds")
