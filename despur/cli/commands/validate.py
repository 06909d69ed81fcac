"""The view of `despur validate`."""

from despur.cli.session import Answer, Session
from despur.cli.views import spaced
from despur.core.commands.validate import ValidateRequest, validate
from despur.core.report.validation_figures import validation_results


def run(session: Session, request: ValidateRequest) -> Answer:
    """Show the results of the tests."""
    results = validate(session.open(request), request)
    parts = list(spaced(validation_results(results)))[1:]
    receipt = f"Wrote {request.save_vectors}." if request.save_vectors else ""
    if receipt:
        parts.append(receipt)
    return Answer(dict(results), lambda: parts, receipt=receipt)
