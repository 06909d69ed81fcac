"""The view of `despur export`."""

from typing import Any

from despur.cli.session import Answer, Session
from despur.core.commands.export.command import export
from despur.core.commands.export.repaired import HELD_BACK
from despur.core.commands.export.request import ExportRequest
from despur.core.display import counted
from despur.core.report.export_summary import export_lines
from despur.core.report.figures import Sheet

_MOST_WANTS = 15


def run(session: Session, request: ExportRequest) -> Answer:
    """Write the rows, and say what was written."""
    facts = export(session.open(request), request)
    receipt = f"Wrote {counted(facts['rows'], 'row')} to {request.out}."
    if request.labelled:
        return Answer.of_receipt(facts, receipt)
    if "wanted" in facts:
        then = f"Once you have labelled rows, run: {session.command('trial --add FILE')}"
        return Answer(facts, lambda: [_want_sheet(facts["wanted"]), "", f"{receipt} {then}"], receipt=receipt)
    lines = list(export_lines(facts))
    if HELD_BACK in facts.get("left_out", ()):
        lines.append("For the final fit, --all-rows writes the test rows too.")
    return Answer(facts, lambda: lines, receipt=lines[0])


def _want_sheet(wants: list[dict[str, Any]]) -> Sheet:
    """Return which terms lack rows of which label."""
    rows = [[want["term"], want["label"], f"{want['rows']:,}", f"{want['wanted']:,}"] for want in wants[:_MOST_WANTS]]
    return Sheet("", ["Term", "Label", ">Rows", ">Wanted"], rows)
