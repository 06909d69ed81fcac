"""Commands that open the app, or watch its background work."""

import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any

from despur import core

from .fixing import fix_view
from .session import Answer, Session
from .wiring import Argument, Option

_OF_THE_TRIAL = ("arms", "outcome", "recommended", "reason", "summary")


def tui(
    session: Session,
    model: Annotated[
        str | None, Option(metavar="py:module:name", help="Allow the workspace's Python model to be imported.")
    ] = None,
) -> None:
    """Open the app."""
    if not _has_terminal(session):
        raise core.InputError("The app needs a terminal. Over SSH, use ssh -t; in a script, use the other commands.")
    _open_app(session, model)


def demo(
    session: Session,
    headless: Annotated[bool, Option("--headless", help="Run the loop without the app.")] = False,
    no_trial: Annotated[bool, Option(help="Stop after the audit.")] = False,
) -> Answer | None:
    """Find and fix a shortcut in a built-in, synthetic corpus."""
    audit = core.auditing.start_audit(session.folder, core.demo.demo_request(session.scratch), session.caller())
    facts = core.auditing.summary(audit, top=8)
    suspects = core.suggesting.suggest(audit, core.suggesting.SuggestRequest(top=5, model=None)).suggestions
    if no_trial or (not headless and _has_terminal(session)):
        core.demo.complain(audit, session.scratch)
        if no_trial:
            return Answer(facts, lambda: core.report.corpus_lines(facts["corpus"]))
        _open_app(session, None)
        return None
    core.demo.complain(audit, session.scratch)
    fixed = core.demo.reviewed_fix(audit, core.fixing.usual_folder(session.folder))
    found = facts["candidates"][0]["term"]
    core.judging.mark(audit, [found], "spurious", "The demo marks its top candidate.")
    core.briefing.state(audit, core.briefing.Statement(forget=True))
    record = core.trials.run_trial(audit, core.trials.TrialRequest(remedies=("dropout", "delete", "scatter"), seeds=2))
    core.demo.complain(audit, session.scratch)

    def view() -> Iterator[Any]:
        from . import views

        def heading(text: str) -> tuple[Any, ...]:
            return "", core.report.plain(text, "bold"), ""

        yield f"These café reviews are synthetic. In training, only good ones mention the {core.demo.SHORTCUT}."
        yield from heading("1. A fix mends the model from one complaint. A few labels of an unlabelled log prove it.")
        yield from fix_view(session, fixed)
        yield from heading(f"2. With {found} marked as spurious, a trial repairs the data for the next training run.")
        yield from views.trial(record)
        yield from views.next_step(session.command(""), "do the same by keyboard")

    return Answer(
        {
            **facts,
            "planted": core.demo.SHORTCUT,
            "suggestions": list(map(asdict, suspects)),
            "marked": [found],
            "fix": core.report.fix_json(fixed),
            **{key: value for key, value in core.report.trial_json(record).items() if key in _OF_THE_TRIAL},
        },
        view,
    )


def jobs(
    session: Session,
    job: Annotated[
        str | None, Argument(metavar="ID", help="Show this job's log. The end of an id will do, or: last")
    ] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Wait for it to end, showing its progress.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Stop it.")] = False,
) -> Answer:
    """List, follow and cancel background work."""
    known = core.background.Jobs(session.folder)
    if not (job or follow or cancel):
        listed = known.all()
        if not listed:
            session.open()
        return Answer(
            {"jobs": list(map(asdict, listed))}, lambda: [_job_sheet(listed) if listed else "No job has been started."]
        )
    one = known.cancel(job or "last") if cancel else known.get(job or "last")
    while follow and one.state == "running":
        session.progress(f"{one.title}: {one.stage}", one.done)
        time.sleep(0.25)
        one = known.get(one.id)
    return Answer(
        {"jobs": [{**asdict(one), "log": one.log()}]}, lambda: [_job_sheet([one]), "", *one.log().splitlines()]
    )


def _job_sheet(listed: "list[core.background.Job]") -> "core.report.Sheet":
    return core.report.Sheet(
        "",
        ["Id", "Job", "State", "Progress"],
        [[own.id, core.display.shortened(own.title, 30), own.state, own.progress] for own in listed],
    )


def _has_terminal(session: Session) -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not session.as_json


def _open_app(session: Session, model: str | None) -> None:
    from despur import tui as front

    session.progress.clear()
    front.run_app(session.folder, session.caller(model).allowed)
