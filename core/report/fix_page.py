"""The page beside a fixed model: the verdict, each label's recall, and the rows that change most."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from despur.core.display import shortened
from despur.core.repair.fix.records import ChangedRow, Fix

from .figures import Cell, Sheet
from .fix_figures import by_label_sheets, fix_sheet, trade_off_chart, tried_sheet
from .fix_summary import fix_lines, fix_title
from .html import templates

# How many rows each table of examples shows.
_EXAMPLES = 3
# A row's text is cut to this many characters.
_TEXT_WIDTH = 200


def fix_page(fix: Fix, with_rows: bool) -> str:
    """Return the page that is saved beside a model."""
    view = fix_section(fix, with_rows)
    return templates().get_template("fix_page.html").render(fix=view, with_rows=with_rows, version=version("despur"))


def fix_section(fix: Fix, with_rows: bool) -> dict[str, Any]:
    """Return what the macro `fixed` of figures.html shows. Without `with_rows`, it quotes none of the user's rows."""
    if not with_rows:
        fix = replace(fix, cause=[], diagnosis=None, examples=[], changes=replace(fix.changes, worst=[], best=[]))
    title = fix_title(fix)
    verdict_line, *other_lines = (line.replace("->", "→") for line in fix_lines(fix))
    label = f"'{fix.goal.label}'" if fix.goal.shows_rates else "the right label"
    probability_caption = f"In brackets is the probability of {label}."
    unseen_caption = "By a model that had not seen them. The saved one has, but will err on rows like them."
    changes = fix.changes
    return {
        "name": fix.name.rpartition("/")[2],
        "is_repair": fix.outcome == "repair",
        "verdict": title,
        "lead": verdict_line.removeprefix(title).strip(),
        "lines": other_lines,
        "by_label": by_label_sheets(fix),
        "examples": _examples_sheet("Complaint", fix.examples, probability_caption),
        "mended": _examples_sheet(f"Mended most, of {changes.mended:,}", changes.best, probability_caption),
        "broken": _examples_sheet(f"Broken worst, of {changes.broken:,}", changes.worst, unseen_caption),
        "figures": fix_sheet(fix),
        "chart": trade_off_chart(fix),
        "tried": tried_sheet(fix),
        "taught": _training_rows_sheet(fix),
    }


def _examples_sheet(heading: str, examples: Sequence[ChangedRow], caption: str) -> Sheet:
    """Return a table of the first few rows, with each model's prediction."""
    rows = [
        [
            shortened(example.text, _TEXT_WIDTH),
            _prediction_cell(example.before, example.chance_before, example.label),
            _prediction_cell(example.after, example.chance_after, example.label),
        ]
        for example in examples[:_EXAMPLES]
    ]
    return Sheet("", [heading, "Before", "After"], rows, caption)


def _prediction_cell(prediction: str, probability: float, label: str) -> Cell:
    return Cell(f"{prediction}\N{NO-BREAK SPACE}({probability:.2f})", "good" if prediction == label else "bad")


def _training_rows_sheet(fix: Fix) -> Sheet:
    """Return the training rows that taught the main cause, or else those that are nearest to the wrong rows."""
    if fix.cause and fix.cause[0].taught_by:
        cause = fix.cause[0]
        rows = [[cause.term, shortened(text, _TEXT_WIDTH)] for text in cause.taught_by]
        return Sheet("Training rows that taught it", ["Term", "Text"], rows)
    neighbours = fix.diagnosis.neighbours if fix.diagnosis else []
    rows = [[neighbour.nearest_label, shortened(neighbour.nearest, _TEXT_WIDTH)] for neighbour in neighbours]
    return Sheet("Training rows nearest to the wrong ones", ["Label", "Text"], rows)
