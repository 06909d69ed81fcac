"""The view of `despur words`."""

from dataclasses import replace

from despur.cli.session import Answer, Session
from despur.core.commands.words import WordsRequest, words
from despur.core.report.validation_figures import words_sheet


def run(session: Session, request: WordsRequest) -> Answer:
    """List each label's words."""
    by_label = words(session.open(request), request)
    return Answer(by_label.to_json(), lambda: [replace(words_sheet(by_label.words), wraps=True)])
