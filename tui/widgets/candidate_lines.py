"""A candidate as one line of the list."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from rich.cells import cell_len
from rich.text import Text

from despur.core.display import figure, percent
from despur.core.find.candidates import Candidate
from despur.core.find.suggest.belief import Suggestion
from despur.core.workspace.log.ledger import Verdict

from .lines import column
from .panes import verdict_mark

_ROWS, _SHARE, _SCORE = 8, 6, 9
_USUAL_TERM, _LONGEST_TERM, _LONGEST_LABEL, _WHY = 20, 32, 14, 28


@dataclass(frozen=True)
class CandidateLines:
    label_width: int = len("Label")

    @classmethod
    def fitting(cls, candidates: "Iterable[Candidate]") -> Self:
        labels = {"Label", *(candidate.label for candidate in candidates)}
        return cls(min(max(map(cell_len, labels)), _LONGEST_LABEL))

    def heading(self, width: int, is_suggested: bool) -> Text:
        names = ["Label", "Rows", "Share", *(("Spurious", "Why") if is_suggested else ("Score", "Why"))]
        return Text.assemble(" ", self._joined(Text(" "), Text("Term"), names, width))

    def line(
        self,
        candidate: "Candidate",
        verdict: "Verdict | None",
        width: int,
        suggestion: "Suggestion | None",
        is_suggested: bool,
    ) -> Text:
        tag, style = _tag(candidate, verdict), "bold" if candidate.significant or candidate.new else "dim"
        name = column(candidate.term, self._term_width(width) - tag.cell_len, style)
        name.rstrip()
        cells = [
            candidate.label,
            f"{candidate.rows:,}",
            percent(candidate.label_share, 0),
            figure(candidate.score) if candidate.score else "",
            _why(candidate),
        ]
        if is_suggested:
            cells[3:] = (percent(suggestion.spurious, 0), suggestion.reason) if suggestion else ("–", "")
        return self._joined(verdict_mark(verdict), Text.assemble(name, tag), cells, width)

    def _term_width(self, width: int) -> int:
        room = width - self.label_width - _ROWS - _SHARE - _SCORE - 4
        return max(min(room - _WHY, _LONGEST_TERM), min(room, _USUAL_TERM), 8)

    def _joined(self, mark: Text, term: Text, cells: list[str], width: int) -> Text:
        label, *numbers, also = cells
        term.align("left", self._term_width(width))
        figures = (column(own, size, right=True) for own, size in zip(numbers, (_ROWS, _SHARE, _SCORE), strict=True))
        line = Text.assemble(mark, " ", term, " ", column(label, self.label_width), *figures)
        room = width - line.cell_len - 2
        return Text.assemble(line, "  ", column(also, room, "dim")) if room >= 8 else line


def _why(candidate: "Candidate") -> str:
    """Return why a candidate is listed, and the terms that are folded into it."""
    why = candidate.why or ("leans to the label" if candidate.significant else "")
    also = f"also {', '.join(candidate.also[:4])}" if candidate.also else ""
    return "; ".join(filter(None, [why, also]))


def _tag(candidate: "Candidate", verdict: "Verdict | None") -> Text:
    if verdict is None:
        return Text(" new" * candidate.new, "bold cyan")
    if verdict.suggested:
        return Text(" suggested", "italic")
    return Text(" disputed", "bold yellow") if verdict.rivals else Text(" ✎" * bool(verdict.note))
