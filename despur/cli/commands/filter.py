"""The view of `despur filter`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.session import Answer, Session
from despur.core.commands.filter import (
    FilterRequest,
    export_verdicts,
    import_verdicts,
    stored_verdicts,
    verdict_coverage,
)
from despur.core.display import counted
from despur.core.errors import InputError, warn
from despur.core.find.coverage import Coverage
from despur.core.report.corpus_figures import reach_line, verdict_sheet
from despur.core.workspace.project import Project


def run(session: Session, request: FilterRequest) -> Answer:
    """Import or export the verdicts if that is asked, and list them unless they were exported."""
    imported = import_verdicts(session.folder, request.source) if request.source else None
    verdicts = stored_verdicts(session.folder)
    if request.target:
        export_verdicts(session.folder, request.target)

    def view() -> Iterator[Any]:
        if imported is not None:
            yield f"Imported {counted(len(imported), 'verdict')}."
        if request.target:
            yield f"Wrote {counted(len(verdicts), 'verdict')} to {request.target}."
        elif not verdicts:
            yield f"No term has been judged yet. Run: {session.command('mark TERM...')}"
        elif rows_reached := _reach_if_known(session):
            yield from (verdict_sheet(verdicts, rows_reached.rows_by_term), "", reach_line(rows_reached))
        else:
            yield verdict_sheet(verdicts, {})

    disputes = [
        {"term": verdict.term, "verdicts": [verdict.verdict, *verdict.rivals]} for verdict in verdicts if verdict.rivals
    ]
    return Answer({"verdicts": [verdict.to_json() for verdict in verdicts], "disagreements": disputes}, view)


def _reach_if_known(session: Session) -> Coverage | None:
    """Return the rows that the verdicts touch. They are listed even where the corpus is gone."""
    project = Project.open_if_audited(session.folder, session.caller())
    try:
        return verdict_coverage(project) if project else None
    except InputError as error:
        warn(*error.args)
        return None
