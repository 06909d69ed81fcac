"""The view of `despur report`."""

from despur.cli.session import Answer, Session
from despur.core.commands.report import ReportRequest, write_report


def run(session: Session, request: ReportRequest) -> Answer:
    """Write the page."""
    write_report(session.open(request), request)
    return Answer.of_receipt({"path": str(request.out)}, f"Wrote {request.out}.")
