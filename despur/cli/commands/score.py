"""The view of `despur score`."""

import shlex
from collections.abc import Iterator
from typing import Any

from despur.cli.options import Cluster, Details
from despur.cli.session import Answer, Session
from despur.cli.typed import typed_command
from despur.cli.views import next_step, spaced
from despur.core.commands.score import ScoreRequest, open_for_score, score
from despur.core.display import counted
from despur.core.report.score_figures import score_json, score_lines, score_sheets
from despur.core.report.terminal import answer_texts


def run(session: Session, request: ScoreRequest, details: Details = False, cluster: Cluster = None) -> Answer:
    """Show the models side by side."""
    session.project = open_for_score(session.folder, session.scratch, request, session.caller(cluster))
    scored = score(session.project, request)
    facts = score_json(scored)
    receipt = ""
    if request.out:
        facts["path"] = str(request.out)
        receipt = f"Wrote the {counted(scored.score.differing, 'row')} that differ to {request.out}."

    def view() -> Iterator[Any]:
        sheets = score_sheets(scored)
        shown = sheets.all if details else [sheets.overall]
        if not details and (request.by or request.terms):
            shown += sheets.by_slice
        yield from answer_texts(score_lines(scored))
        yield from spaced(shown)
        if receipt:
            yield from spaced([receipt])
        elif scored.score.differing:
            yield from next_step(typed_command("--out=changed.csv"), "write the rows that differ")
        if len(shown) < len(sheets.all):
            yield from next_step(typed_command("--details"), "see the rows and the slices")
        elif scored.score.labelled:
            path = "-" if request.path in session.copies else shlex.quote(str(request.path))
            yield from next_step(
                session.command(f"fix --production {path}", reads_same_file=True), "improve the model there"
            )

    return Answer(facts, view, receipt=receipt)
