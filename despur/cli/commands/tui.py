"""The view of `despur tui`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from despur.cli.session import Session
from despur.core.commands.request import About, Request
from despur.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class AppRequest(Request):
    """Open the app."""

    COMMAND: ClassVar[str] = "tui"

    model: Annotated[str | None, About("Allow the workspace's Python model to be imported.", "py:module:name")] = None


def run(session: Session, request: AppRequest) -> None:
    """Run the app until the user quits."""
    if not session.has_terminal:
        raise InputError("The app needs a terminal. Over SSH, use ssh -t; in a script, use the other commands.")
    open_app(session, request.model)


def open_app(session: Session, model: str | None = None) -> None:
    """Open the app on the session's workspace. Textual is imported only here."""
    from despur.tui.app import run_app

    session.progress.clear()
    run_app(session.folder, session.resources.naming(model))
