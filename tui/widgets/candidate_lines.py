"""A candidate as one line of the list."""

from rich.text import Text

from despur import core

from .lines import column
from .panes import verdict_mark


def heading_line(width: int) -> Text:
    return Text.assemble(
        " ", _line(Text(" "), column("Term", _term_width(width)), ["Label", "Rows", "Share", "Score", "Also"], width)
    )


def candidate_line(candidate: "core.Candidate", verdict: "core.Verdict | None", width: int) -> Text:
    tag = (
        Text(" new", "bold cyan")
        if candidate.new and not verdict
        else Text(" ✎")
        if verdict and verdict.note
        else Text()
    )
    name = column(
        candidate.term, _term_width(width) - tag.cell_len, "bold" if candidate.significant or candidate.new else "dim"
    )
    name.rstrip()
    term = Text.assemble(name, tag)
    term.align("left", _term_width(width))
    score = core.figure(candidate.score) if candidate.score else ""
    cells = [
        candidate.label,
        f"{candidate.rows:,}",
        core.percent(candidate.label_share, 0),
        score,
        ", ".join(candidate.also[:4]),
    ]
    return _line(verdict_mark(verdict), term, cells, width)


def _term_width(width: int) -> int:
    return max(min(width - 38, 22), 8)


def _line(mark: Text, term: Text, cells: list[str], width: int) -> Text:
    label, rows, share, score, also = cells
    line = Text.assemble(
        mark,
        " ",
        term,
        " ",
        column(label, 12),
        column(rows, 8, right=True),
        column(share, 6, right=True),
        column(score, 8, right=True),
    )
    return Text.assemble(line, "  ", column(also, room, "dim")) if (room := width - line.cell_len - 2) >= 8 else line
