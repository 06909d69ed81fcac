"""The view of `despur peek`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.session import Answer, Session
from despur.cli.views import spaced
from despur.cli.wording import as_typed
from despur.core.commands.peek import PeekRequest, peek
from despur.core.report.corpus_figures import corpus_lines, peek_sheet
from despur.core.report.terminal import plain


def run(session: Session, request: PeekRequest) -> Answer:
    """Show the columns that would be read, and what would stop an audit."""
    preview = peek(request, as_typed)

    def view() -> Iterator[Any]:
        yield from corpus_lines(preview.corpus)
        yield from spaced([peek_sheet(preview.corpus.account, preview.columns)])
        if preview.problem:
            yield from spaced([plain(preview.problem, "bold")])

    return Answer(preview.to_json(), view)
