"""Commands that record and move verdicts."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import one_of
from .session import Answer, Session
from .wiring import Argument, Option

_PATTERNS = one_of(core.catalogue.pattern_spellings())


def mark(
    session: Session,
    terms: Annotated[
        list[str],
        Argument(
            metavar="TERM...", help=f"A word, 'a phrase', 'stem*', or {_PATTERNS} Put -- before one that starts with -."
        ),
    ],
    verdict: Annotated[
        str, Option("--as", metavar="VERDICT", help="spurious, genuine or unsure; none takes a verdict away.")
    ] = "spurious",
    note: Annotated[str | None, Option(metavar="TEXT", help="Why.")] = None,
    group: Annotated[bool, Option("--group", help="Also judge the terms that are folded with them.")] = False,
    remedy: Annotated[str | None, Option(metavar="NAME", help="Their own remedy, for the remedy mixed.")] = None,
) -> Answer:
    """Say that a word, a phrase or a set is spurious: no real sign of the label.

    `despur fix` and `despur trial` then stop the model from relying on it.
    """
    audit = session.open()
    marked = core.judging.mark(
        audit,
        core.scanning.with_folded(audit, terms) if group else terms,
        None if verdict == "none" else verdict,
        note,
        remedy,
    )
    current = core.judging.verdicts(audit)
    count = len(core.judging.spurious_terms(audit))
    size = f"{core.display.counted(count, 'term')} {'is' if count == 1 else 'are'}"
    said = "Took the verdict from" if verdict == "none" else f"Marked as {verdict}:"
    return Answer(
        {"verdicts": [current[term].to_json() for term in marked if term in current]},
        lambda: [f"{said} {core.display.listed(marked, 30)}. In all, {size} marked spurious."],
    )


def define(
    session: Session,
    name: Annotated[str | None, Argument(metavar="NAME", help="Without one, lists the sets.")] = None,
    terms: Annotated[
        list[str] | None, Argument(metavar="TERM...", help="Its members. Without any, shows them.")
    ] = None,
    file: Annotated[Path | None, Option("--from", metavar="FILE", help="Its members, one a line.")] = None,
    remove: Annotated[bool, Option("--remove", help="Remove the set.")] = False,
    more: Annotated[bool, Option("--more", help="List words of the corpus that are like its members.")] = False,
) -> Answer:
    """List, show or define sets, which are then terms: <set:NAME>."""
    audit = session.open()
    if name and remove:
        core.defining.remove(audit, name)
    elif name and (terms or file):
        core.defining.define(audit, name, terms or (), session.files([file])[0] if file else None)
    sets = core.defining.sets(audit)
    if not name or remove:
        rows = [[f"<set:{own}>", f"{len(words):,}", core.display.listed(words, 10)] for own, words in sets.items()]
        return Answer(
            {"sets": [{"name": own, "terms": words} for own, words in sets.items()]},
            lambda: [core.report.Sheet("", ["Set", ">Terms", "Members"], rows)],
        )
    members, name = core.defining.members(audit, name), core.defining.set_name(name)
    sheet = core.report.member_sheet(members[:100], core.judging.verdicts(audit), f"<set:{name}>")
    facts = {"name": name, "terms": sets[name], "members": list(map(asdict, members))}
    alike = core.advising.more_like(audit, name) if more else []
    return Answer(
        {"sets": [facts | {"more": alike}]}, lambda: [sheet, *[f"More like these: {', '.join(alike)}"] * more]
    )


def undo(session: Session) -> Answer:
    """Take back the last verdict."""
    terms = core.judging.undo(session.open())
    return Answer(
        {"undone": terms},
        lambda: [
            f"Took back the last change to: {core.display.listed(terms)}." if terms else "There is nothing to undo."
        ],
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
    imported = core.judging.import_verdicts(session.folder, session.files([source])[0]) if source else None
    verdicts = core.judging.stored_verdicts(session.folder)
    if target:
        core.judging.export_verdicts(session.folder, target)

    disputes = [
        {"term": verdict.term, "verdicts": [verdict.verdict, *verdict.rivals]} for verdict in verdicts if verdict.rivals
    ]

    def view() -> Iterator[Any]:
        yield from [f"Imported {core.display.counted(len(imported), 'verdict')}."] if imported is not None else ()
        if target:
            yield f"Wrote {core.display.counted(len(verdicts), 'verdict')} to {target}."
        elif not verdicts:
            yield f"No term has been judged yet. Run: {session.command('mark TERM...')}"
        else:
            reach = _reach(session)
            yield core.report.verdict_sheet(verdicts, reach["term_rows"] if reach else {})
            yield from ("", core.report.reach_line(reach)) if reach else ()

    return Answer({"verdicts": [verdict.to_json() for verdict in verdicts], "disagreements": disputes}, view)


def _reach(session: Session) -> dict[str, Any] | None:
    """The verdicts are listed even where the corpus is gone."""
    audit = core.opening.open_if_audited(session.folder, session.caller())
    try:
        return core.judging.reach(audit) if audit else None
    except core.InputError as error:
        core.errors.warn(*error.args)
        return None
