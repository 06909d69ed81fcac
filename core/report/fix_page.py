"""The page in a fixed model's folder. It fits one screen."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from ..display import shortened
from ..fix.records import Example, Fix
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
    chances = f"In brackets is the probability of '{fix.goal.label}'."
    unseen = "By a patch that had not seen them. The saved model has, but will err on rows like them."
    taught = [[cause.term, shortened(text, 200)] for cause in fix.cause[:1] for text in cause.taught_by]
    advice = "Ship it, if the cost below is acceptable." if costs(fix) else "Ship it."
    return {
        "name": fix.name.rpartition("/")[2],
        "is_repair": fix.outcome == "repair",
        "verdict": advice if fix.outcome == "repair" else fix_title(fix),
        "lead": first.removeprefix(fix_title(fix)).strip(),
        "lines": others,
        "examples": _examples_sheet("Complaint", fix.examples[:3] * with_rows, chances),
        "new_errors": _examples_sheet("Worst new errors", fix.changes.worst[:2] * with_rows, unseen),
        "figures": fix_sheet(fix),
        "chart": trade_off_chart(fix),
        "tried": tried_sheet(fix),
        "taught": Sheet("Training rows that taught it", ["Term", "Text"], taught * with_rows),
    }


def _examples_sheet(heading: str, examples: Sequence[Example], caption: str) -> Sheet:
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
