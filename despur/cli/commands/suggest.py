"""The view of `despur suggest`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.session import Answer, Session
from despur.core.commands.suggest.command import SuggestRequest, suggest
from despur.core.display import counted
from despur.core.report.suggestion_figures import concept_sheet, suggestion_sheet

_USUALLY_SHOWN = 30


def run(session: Session, request: SuggestRequest) -> Answer:
    """Show how likely each term is to be spurious. A download is announced, and on a terminal it can be refused."""

    def may_fetch(notice: str) -> bool:
        session.progress.say(notice)
        return not session.can_ask or session.asks("Go on?")

    suggested = suggest(session.open(request), request, may_fetch)

    def view() -> Iterator[Any]:
        shown = suggested.suggestions[: request.top or len(request.terms) or _USUALLY_SHOWN]
        if shown:
            yield from (suggestion_sheet(shown), "")
        if suggested.concepts:
            yield from (concept_sheet(suggested.concepts), "")
        yield from suggested.notes
        if request.mark_above is not None:
            line = f"Marked {counted(len(suggested.marked), 'term')} as spurious, by suggestion."
            if suggested.marked:
                line += f" To take them all back, run: {session.command('undo')}"
            yield line

    return Answer(suggested.to_json(), view)
