"""A candidate as one line of the list."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from rich.cells import cell_len
from rich.text import Text

from despur.core.display import format_number, percent
from despur.core.find.candidates import Candidate
from despur.core.find.suggest.belief import Suggestion
from despur.core.workspace.log.ledger import Verdict

from .lines import column
from .panes import verdict_mark

# The widths of the columns, in terminal cells.
_ROWS_WIDTH = 8
_SHARE_WIDTH = 6
_SCORE_WIDTH = 9
_MAX_LABEL_WIDTH = 14
_MIN_TERM_WIDTH = 8
_MAX_TERM_WIDTH = 32
# The term's column grows past this only once the last column has `_USUAL_WHY_WIDTH`.
_USUAL_TERM_WIDTH = 20
_USUAL_WHY_WIDTH = 28
# With less room than this, the last column is left out.
_MIN_WHY_WIDTH = 8
# How many of the terms that are folded into a candidate its line names.
_MAX_FOLDED_TERMS = 4


class _Cells(NamedTuple):
    """The text of the columns that follow the term."""

    label: str
    rows: str
    share: str
    score: str
    why: str


@dataclass(frozen=True)
class CandidateLines:
    """Draws the heading and the lines of the list of candidates, with their columns aligned."""

    label_width: int = len("Label")

    @classmethod
    def fitting(cls, candidates: Iterable[Candidate]) -> Self:
        """Make the label's column as wide as the candidates need."""
        labels = {"Label", *(candidate.label for candidate in candidates)}
        longest = max(map(cell_len, labels))
        return cls(min(longest, _MAX_LABEL_WIDTH))

    def heading(self, width: int, is_suggested: bool) -> Text:
        """Draw the titles of the columns."""
        titles = _Cells("Label", "Rows", "Share", "Spurious" if is_suggested else "Score", "Why")
        # The first space stands over the list's cursor.
        return Text.assemble(" ", self._joined(Text(" "), Text("Term"), titles, width))

    def line(
        self,
        candidate: Candidate,
        verdict: Verdict | None,
        width: int,
        suggestion: Suggestion | None,
        is_suggested: bool,
    ) -> Text:
        """Draw a candidate. In a suggested list, the probability that it is spurious takes the place of its score."""
        tag = _tag(candidate, verdict)
        style = "bold" if candidate.significant or candidate.new else "dim"
        term = column(candidate.term, self._term_width(width) - tag.cell_len, style)
        term.rstrip()
        if not is_suggested:
            score = format_number(candidate.score) if candidate.score else ""
            why = _why(candidate)
        elif suggestion:
            score = percent(suggestion.spurious, 0)
            why = suggestion.reason
        else:
            score = "–"
            why = ""
        cells = _Cells(candidate.label, f"{candidate.rows:,}", percent(candidate.label_share, 0), score, why)
        return self._joined(verdict_mark(verdict), Text.assemble(term, tag), cells, width)

    def _term_width(self, line_width: int) -> int:
        room = line_width - self.label_width - _ROWS_WIDTH - _SHARE_WIDTH - _SCORE_WIDTH - 4
        beside_why = min(room - _USUAL_WHY_WIDTH, _MAX_TERM_WIDTH)
        usual = min(room, _USUAL_TERM_WIDTH)
        return max(beside_why, usual, _MIN_TERM_WIDTH)

    def _joined(self, mark: Text, term: Text, cells: _Cells, width: int) -> Text:
        """Pad each cell to its column, and join them into a line."""
        term.align("left", self._term_width(width))
        line = Text.assemble(
            mark,
            " ",
            term,
            " ",
            column(cells.label, self.label_width),
            column(cells.rows, _ROWS_WIDTH, right=True),
            column(cells.share, _SHARE_WIDTH, right=True),
            column(cells.score, _SCORE_WIDTH, right=True),
        )
        why_width = width - line.cell_len - 2
        if why_width < _MIN_WHY_WIDTH:
            return line
        return Text.assemble(line, "  ", column(cells.why, why_width, "dim"))


def _why(candidate: Candidate) -> str:
    """Return why a candidate is listed, and the terms that are folded into it."""
    parts = []
    if candidate.why:
        parts.append(candidate.why)
    elif candidate.significant:
        parts.append("leans to the label")
    if candidate.also:
        parts.append(f"also {', '.join(candidate.also[:_MAX_FOLDED_TERMS])}")
    return "; ".join(parts)


def _tag(candidate: Candidate, verdict: Verdict | None) -> Text:
    """Return what follows the term: that it is new, or that its verdict is suggested, disputed or has a note."""
    if verdict is None:
        return Text(" new" if candidate.new else "", "bold cyan")
    if verdict.suggested:
        return Text(" suggested", "italic")
    if verdict.rivals:
        return Text(" disputed", "bold yellow")
    return Text(" ✎" if verdict.note else "")
