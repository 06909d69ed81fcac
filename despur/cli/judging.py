"""Commands that record and move verdicts."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .session import Answer, Session
from .wiring import Argument, Option


def mark(
    session: Session,
    terms: Annotated[
        list[str],
        Argument(
            metavar="TERM...", help="A word, 'a phrase', 'stem*' or '<url>'. Put -- before one that starts with -."
        ),
    ],
    verdict: Annotated[
        str, Option("--as", metavar="VERDICT", help="spurious, genuine or unsure; none takes a verdict away.")
    ] = "spurious",
    note: Annotated[str | None, Option(metavar="TEXT", help="Why.")] = None,
    group: Annotated[bool, Option("--group", help="Also judge the terms that are folded with them.")] = False,
) -> Answer:
    """Record verdicts on terms."""
    audit = session.open()
    marked = audit.filter.mark(
        audit.with_folded(terms) if group else terms, None if verdict == "none" else verdict, note
    )
    current = audit.filter.log.current()
    said = "Took the verdict from" if verdict == "none" else f"Marked as {verdict}:"
    return Answer(
        {"verdicts": [asdict(current[term]) for term in marked if term in current]},
        lambda: [
            f"{said} {core.listed(marked, 30)}. The filter has {core.counted(len(audit.filter.log.terms()), 'term')}."
        ],
    )


def undo(session: Session) -> Answer:
    """Take back the last verdict."""
    terms = session.open().filter.log.undo()
    return Answer(
        {"undone": terms},
        lambda: [f"Took back the last change to: {core.listed(terms)}." if terms else "There is nothing to undo."],
    )


def list_or_move(
    session: Session,
    source: Annotated[
        Path | None, Option("--import", metavar="FILE", help="Add the verdicts in a file, or a list of spurious terms.")
    ] = None,
    target: Annotated[
        Path | None, Option("--export", metavar="FILE", help="Write them as JSON Lines, or as .json, .csv or .tsv.")
    ] = None,
) -> Answer:
    """List, import or export the verdicts."""
    imported = core.import_verdicts(session.folder, session.files([source])[0]) if source else None
    log = core.VerdictLog(session.folder / core.VERDICTS_FILE)
    audit = _open_if_audited(session, needed=not (source or log.path.exists()))
    verdicts = list(log.current().values())
    if target:
        (audit.workspace.check_output if audit else core.check_writable)(target)
        core.write_verdicts(target, verdicts)

    def view() -> Iterator[Any]:
        yield from [f"Imported {core.counted(len(imported), 'verdict')}."] if imported is not None else ()
        if target:
            yield f"Wrote {core.counted(len(verdicts), 'verdict')} to {target}."
        elif not verdicts:
            yield f"No term has been judged yet. Run: {session.command('mark TERM...')}"
        else:
            reach = _reach(audit)
            yield core.verdict_sheet(verdicts, reach["term_rows"] if reach else {})
            yield from ("", core.reach_line(reach)) if reach else ()

    return Answer({"verdicts": list(map(asdict, verdicts))}, view)


def _open_if_audited(session: Session, needed: bool) -> "core.Audit | None":
    try:
        return session.open()
    except core.NoAudit:
        if needed:
            raise
        return None


def _reach(audit: "core.Audit | None") -> dict[str, Any] | None:
    """The verdicts are listed even where the corpus is gone."""
    try:
        return audit.filter.reach() if audit else None
    except core.InputError as error:
        core.warn(str(error))
        return None
