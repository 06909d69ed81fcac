"""The view of `despur export`."""

from collections.abc import Sequence

from despur.cli.session import Answer, Session
from despur.core.commands.export.command import export
from despur.core.commands.export.repaired import HELD_BACK
from despur.core.commands.export.request import ExportRequest
from despur.core.display import counted, unbound
from despur.core.repair.remedies.wanted import Shortage
from despur.core.report.export_summary import export_lines
from despur.core.report.figures import Sheet

_MOST_SHORTAGES = 15


def run(session: Session, request: ExportRequest) -> Answer:
    """Write the rows, and say what was written."""
    exported = export(session.open(request), request)
    facts = exported.to_json()
    receipt = f"Wrote {counted(exported.rows, 'row')} to {request.out}."
    if request.labelled:
        return Answer.of_receipt(facts, receipt)
    if exported.wanted is not None:
        sheet = _shortage_sheet(exported.wanted)
        then = f"Once you have labelled rows, run: {session.command('trial --add FILE')}"
        return Answer(facts, lambda: [sheet, "", f"{receipt} {then}"], receipt=receipt)
    lines = list(export_lines(exported))
    if exported.repair and HELD_BACK in exported.repair.left_out:
        lines.append("For the final fit, --all-rows writes the test rows too.")
    return Answer(facts, lambda: lines, receipt=lines[0])


def _shortage_sheet(shortages: Sequence[Shortage]) -> Sheet:
    """Return which terms lack rows of which label."""
    rows = [
        [unbound(shortage.term), shortage.label, f"{shortage.rows:,}", f"{shortage.wanted:,}"]
        for shortage in shortages[:_MOST_SHORTAGES]
    ]
    return Sheet("", ["Term", "Label", ">Rows", ">Wanted"], rows)
