"""The view of `despur scan`."""

from collections.abc import Iterator
from typing import Annotated, Any

from despur.cli.session import Answer, Session
from despur.cli.views import spaced
from despur.core.commands.request import About
from despur.core.commands.scan.command import ScanRequest, scan
from despur.core.commands.scan.errors import Trace, trace_errors
from despur.core.commands.scan.ranking import make_query, profile
from despur.core.find.registry import DETECTORS
from despur.core.report.cause_summary import cause_sentence, neighbour_lines
from despur.core.report.corpus_figures import candidate_sheet, cause_sheets, score_chart
from despur.core.workspace.project import Project

_MOST_CHARTS = 4


def run(
    session: Session,
    request: ScanRequest,
    plot: Annotated[bool, About("For an outlier filter, also plot the scores.")] = False,
) -> Answer:
    """List the candidates, or the causes of the errors that were given."""
    project = session.open(request)
    if request.has_errors:
        traced = trace_errors(project, request)
        return Answer(traced.to_json(), lambda: _causes(traced))
    ranking = scan(project, request)

    def view() -> Iterator[Any]:
        if plot:
            yield from _charts(project, request)
        if ranking.candidates:
            title = f"The {ranking.method} ranking. {DETECTORS[ranking.method].asks}"
            yield candidate_sheet(ranking.candidates, project.verdicts(), title)
        if ranking.note:
            yield ranking.note

    return Answer(ranking.to_json(), view)


def _causes(traced: Trace) -> Iterator[Any]:
    """Give the cause that holds up, and the terms that weigh most for the errors."""
    if traced.cause:
        yield cause_sentence(traced.cause.terms, traced.cause.diagnosis)
        yield from neighbour_lines(traced.cause.diagnosis)
    yield traced.note
    if traced.causes:
        yield from spaced(cause_sheets(traced.causes, traced.texts))


def _charts(project: Project, request: ScanRequest) -> Iterator[Any]:
    """Give a chart of every word's score, for each of the first labels."""
    query = make_query(project, request.method, request.sigma, request.cell)
    scores = profile(project, query, request.model)
    for series in range(min(len(scores.series), _MOST_CHARTS)):
        yield score_chart(scores, series, query.sigma)
        yield ""
