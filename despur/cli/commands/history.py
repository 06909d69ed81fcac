"""The view of `despur history`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.options import Details
from despur.cli.session import Answer, Session
from despur.core.commands.history import History, HistoryRequest, history, trial_of_round, turned_rows
from despur.core.report.fix_summary import fix_json, fix_lines
from despur.core.report.trial_figures import history_sheet
from despur.core.report.trial_summary import trial_json

from .trial import trial_view


def run(session: Session, request: HistoryRequest, details: Details = False) -> Answer:
    """List the trials and the fixes, or show one trial."""
    project = session.open(request)
    if request.round is not None:
        trial = trial_of_round(project, request.round)
        return Answer(trial_json(trial), lambda: trial_view(trial, turned_rows(project, trial), details))
    so_far = history(project)
    facts = {"rounds": list(map(trial_json, so_far.trials)), "fixes": list(map(fix_json, so_far.fixes))}
    return Answer(facts, lambda: _view(so_far))


def _view(so_far: History) -> Iterator[Any]:
    yield history_sheet(so_far.trials) if so_far.trials else "No trial has been run yet."
    for fix in so_far.fixes:
        day = fix.time[:10]
        yield f"Fix {fix.round}, {day}: {fix_lines(fix)[0]}"
    if so_far.brief:
        yield f"Kept: {so_far.brief}."
