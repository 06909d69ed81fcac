"""The page in a fixed model's folder. It fits one screen."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from ..display import shortened
from ..fix.records import Fix
from .figures import Cell, Sheet
from .fix_summary import costs, fix_lines, fix_sheet, fix_title, trade_off_chart, tried_sheet
from .html import templates


def fix_page(fix: Fix, with_rows: bool, files: Mapping[str, str]) -> str:
    """`files` are those of the folder that hold the user's rows, or words."""
    return (
        templates()
        .get_template("fix_page.html")
        .render(fix=fix_view(fix, with_rows), files=files, version=version("despur"))
    )


def fix_view(fix: Fix, with_rows: bool) -> dict[str, Any]:
    """What the macro `fix` of figures.html shows."""
    first, *others = (line.replace("->", "→") for line in fix_lines(fix))
    examples = [
        [
            shortened(it.text, 200),
            Cell(f"{it.before} {it.chance_before:.2f}", "bad"),
            Cell(f"{it.after} {it.chance_after:.2f}", "good" if it.after == it.label else "bad"),
        ]
        for it in fix.examples[:3]
    ]
    taught = [[cause.term, shortened(text, 200)] for cause in fix.cause[:1] for text in cause.taught_by]
    advice = "Ship it, if the cost below is acceptable." if costs(fix) else "Ship it."
    return {
        "name": fix.name.rpartition("/")[2],
        "is_repair": fix.outcome == "repair",
        "verdict": advice if fix.outcome == "repair" else fix_title(fix),
        "lead": first.removeprefix(fix_title(fix)).strip(),
        "lines": others,
        "examples": Sheet(
            "",
            ["Complaint", "Before", "After"],
            examples * with_rows,
            f"The number is the probability of '{fix.goal.label}'.",
        ),
        "figures": fix_sheet(fix),
        "chart": trade_off_chart(fix),
        "tried": tried_sheet(fix),
        "taught": Sheet("Training rows that taught it", ["Term", "Text"], taught * with_rows),
    }
