"""The view of `despur demo`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from despur.cli.session import Answer, Session
from despur.cli.views import next_step
from despur.core.commands.audit.start import start_audit
from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.demo import SHORTCUT, DemoRequest, complain, demo_plan, reviewed_fix
from despur.core.commands.fix.command import usual_folder
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.suggest.command import SuggestRequest, suggest
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.report.corpus_figures import corpus_lines
from despur.core.report.fix_summary import fix_json
from despur.core.report.terminal import plain
from despur.core.report.trial_summary import trial_json
from despur.core.workspace.statement import Statement, add_statement

from .fix import fix_view
from .trial import trial_view
from .tui import open_app

_OF_THE_TRIAL = ("arms", "outcome", "recommended", "reason", "summary")


def run(session: Session, request: DemoRequest) -> Answer | None:
    """Audit the demo's corpus, and open the app on it. Without a terminal, do the whole job and show it."""
    project = start_audit(session.folder, demo_plan(session.scratch), session.caller())
    summary = audit_summary(project, top=8)
    suggestions = suggest(project, SuggestRequest(top=5, no_model=True)).suggestions
    complain(project, session.scratch)
    if request.no_trial:
        return Answer(summary.to_json(), lambda: corpus_lines(summary.corpus))
    if session.has_terminal and not request.headless:
        open_app(session)
        return None

    fixed = reviewed_fix(project, usual_folder(session.folder))
    term = summary.candidates[0].term
    mark(project, MarkRequest(terms=(term,), note="The demo marks its top candidate."))
    # The trial shows the second path, from a verdict alone. The complaint is then put back for the app.
    add_statement(project, Statement(forget=True))
    trial = run_trial(project, TrialRequest(remedies=("dropout", "delete", "scatter"), seeds=2))
    complain(project, session.scratch)

    def view() -> Iterator[Any]:
        yield f"These café reviews are synthetic. In training, only good ones mention the {SHORTCUT}."
        yield from _heading("1. A fix mends the model from one complaint. A few labels of an unlabelled log prove it.")
        yield from fix_view(session, fixed)
        yield from _heading(f"2. With {term} marked as spurious, a trial repairs the data for the next training run.")
        yield from trial_view(trial)
        yield from next_step(session.command(""), "do the same by keyboard")

    facts = summary.to_json() | {
        "planted": SHORTCUT,
        "suggestions": list(map(asdict, suggestions)),
        "marked": [term],
        "fix": fix_json(fixed),
    }
    facts |= {name: value for name, value in trial_json(trial).items() if name in _OF_THE_TRIAL}
    return Answer(facts, view)


def _heading(text: str) -> tuple[Any, ...]:
    return "", plain(text, "bold"), ""
