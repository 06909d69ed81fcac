"""The lines of the verdict log.

A line is {"terms": [...], "verdict": ..., "note": ...}, where a null verdict clears and a missing note stays;
{"verdicts": [...]} for several such at once; or {"undo": ID}. Its `id` names it, and `over` names the lines that it
replaces. A line may also define sets, descriptions of labels, complaints, production rows or the goal.
A line of format 1 has neither, and its {"undo": true} takes back the latest line that still stands.
"""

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
CONFLICT_MARKERS = ("<<<<<<< ", "||||||| ", "=======", ">>>>>>> ")
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class VerdictChange(msgspec.Struct, omit_defaults=True, kw_only=True):
    terms: list[str] = []
    verdict: Literal["spurious", "genuine", "unsure"] | msgspec.UnsetType | None = msgspec.UNSET
    note: str | msgspec.UnsetType | None = msgspec.UNSET
    suggested: bool = False
    remedy: str | None = None
    labels: list[str] = []
    """Those that it holds for. Without any, it holds for all."""

    @property
    def keys(self) -> list[str]:
        """What it judges: each term, or each term with a tab and a label."""
        return [f"{term}\t{label}" for term in self.terms for label in self.labels] or self.terms

    @property
    def is_whole(self) -> bool:
        return self.verdict is not msgspec.UNSET and all(map(str.strip, self.terms))


class Line(VerdictChange):
    verdicts: list[VerdictChange] | None = None
    undo: str | bool = False
    sets: dict[str, list[str]] = {}
    """Members by name. Without any, the set is removed."""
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
    """Labels of those rows that the corpus lacks."""
    goal: dict[str, str | list[str]] = {}
    """Its `metric`, its `positive` label and more `bounds`. Format 3 has `require`, which replaces those before it."""
    withdraw: list[str] = []
    """Bounds, files of production rows and complaints that no longer count."""
    forget: bool = False
    """Whether the complaints, production rows and goal of earlier lines no longer count."""
    forgets: list[str] | None = None
    """The lines that it forgets, which spares those of another branch. In format 3 it is all earlier ones."""
    labelled: list[tuple[str, ...]] = []
    """Format 3's `row_labels`, with each row's text."""
    production: dict[str, str] = {}
    """Format 3's `samples`, in which a file that is given again replaces its earlier rows."""
    id: str = ""
    over: list[str] = []
    time: str = ""

    @property
    def changes(self) -> Sequence[VerdictChange]:
        return self.verdicts or ((self,) if self.terms and not self.undo else ())

    @property
    def defines(self) -> list[str]:
        """What it holds beside verdicts, in words."""
        counts = {"complaint": len(self.complaints), "label": len(self.labelled) + len(self.row_labels | self.reviewed)}
        return [
            *(f"<set:{name}>" for name in self.sets),
            *self.descriptions,
            *(counted(count, noun) for noun, count in counts.items() if count),
            *self.production,
            *self.samples,
            *(f"the withdrawal of {name}" for name in self.withdraw),
            *["the goal"] * bool(self.goal),
            *["the fresh start"] * self.forget,
        ]

    @property
    def instant(self) -> int:
        """In microseconds. 0 if it has no time."""
        try:
            return (datetime.fromisoformat(self.time) - _EPOCH) // _TICK
        except (ValueError, TypeError):
            return 0


_DECODER = msgspec.json.Decoder(Line)


def parse_line(text: bytes) -> Line | None:
    try:
        line = _DECODER.decode(text.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    is_export = line.verdicts is None and not (line.undo or line.terms or line.defines)
    return line if not is_export and all(change.is_whole and change.terms for change in line.changes) else None


def encode_line(line: Line) -> bytes:
    return json.dumps(msgspec.to_builtins(line), ensure_ascii=False).encode(errors="replace") + b"\n"


def time_after(instant: int) -> str:
    """Now, unless a colleague's clock was ahead of this one: a line is always later than those that it has seen."""
    return max(datetime.now(UTC), _EPOCH + (instant + 1) * _TICK).isoformat(timespec="microseconds")
