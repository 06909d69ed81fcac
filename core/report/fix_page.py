"""The page beside a fixed model: the verdict, each label's recall, and the rows that change most."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from despur.core.display import shortened
from despur.core.repair.fix.records import ChangedRow, Fix

from .figures import Cell, Sheet
from .fix_summary import by_label_sheets, fix_lines, fix_sheet, fix_title, trade_off_chart, tried_sheet
from .html import templates


def fix_page(fix: Fix, with_rows: bool) -> str:
    """Return the page that is saved beside a model."""
    view = fix_view(fix, with_rows)
    return templates().get_template("fix_page.html").render(fix=view, with_rows=with_rows, version=version("despur"))


def fix_view(fix: Fix, with_rows: bool) -> dict[str, Any]:
    """Return what the macro `fix` of figures.html shows."""
    shown = (
        fix
        if with_rows
        else replace(fix, cause=[], diagnosis=None, examples=[], changes=replace(fix.changes, worst=[], best=[]))
    )
    first, *others = (line.replace("->", "→") for line in fix_lines(shown))
    label = f"'{fix.goal.label}'" if fix.goal.shows_rates else "the right label"
    chances = f"In brackets is the probability of {label}."
    unseen = "By a model that had not seen them. The saved one has, but will err on rows like them."
    taught = [[cause.term, shortened(text, 200)] for cause in shown.cause[:1] for text in cause.taught_by]
    if not taught and shown.diagnosis:
        taught = [[it.nearest_label, shortened(it.nearest, 200)] for it in shown.diagnosis.neighbours]
    is_of_a_term = any(cause.taught_by for cause in shown.cause[:1])
    title, column = ("that taught it", "Term") if is_of_a_term else ("nearest to the wrong ones", "Label")
    changes = shown.changes
    return {
        "name": fix.name.rpartition("/")[2],
        "is_repair": fix.outcome == "repair",
        "verdict": fix_title(fix),
        "lead": first.removeprefix(fix_title(fix)).strip(),
        "lines": others,
        "by_label": by_label_sheets(fix),
        "examples": _examples_sheet("Complaint", shown.examples[:3], chances),
        "mended": _examples_sheet(f"Mended most, of {changes.mended:,}", changes.best[:3], chances),
        "broken": _examples_sheet(f"Broken worst, of {changes.broken:,}", changes.worst[:3], unseen),
        "figures": fix_sheet(fix),
        "chart": trade_off_chart(fix),
        "tried": tried_sheet(fix),
        "taught": Sheet(f"Training rows {title}", [column, "Text"], taught),
    }


def _examples_sheet(heading: str, examples: Sequence[ChangedRow], caption: str) -> Sheet:
    rows = [
        [
            shortened(it.text, 200),
            *(
                Cell(f"{said}\N{NO-BREAK SPACE}({chance:.2f})", "good" if said == it.label else "bad")
                for said, chance in ((it.before, it.chance_before), (it.after, it.chance_after))
            ),
        ]
        for it in examples
    ]
    return Sheet("", [heading, "Before", "After"], rows, caption)
