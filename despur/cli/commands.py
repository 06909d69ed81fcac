"""The table of commands."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from . import auditing, checking, finding, interactive, judging, repairing
from .session import Answer, Session
from .wiring import flattened

COMMANDS: dict[str, Callable[..., Answer | None]] = {
    "demo": interactive.demo,
    "tui": interactive.tui,
    "peek": auditing.peek,
    "audit": auditing.audit,
    "train": auditing.train,
    "scan": finding.scan,
    "show": finding.show,
    "explain": finding.explain,
    "words": finding.words,
    "mark": judging.mark,
    "undo": judging.undo,
    "filter": judging.list_or_move,
    "trial": repairing.trial,
    "history": repairing.history,
    "export": repairing.export,
    "save": repairing.save,
    "report": repairing.report,
    "predict": checking.predict,
    "check": checking.check,
    "plant": checking.plant,
    "validate": checking.validate,
    "jobs": interactive.jobs,
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_before_command: dict[str, Any] = {}


@app.callback(invoke_without_command=True)
def despur(
    context: typer.Context,
    workspace: Annotated[Path | None, typer.Option("--workspace", "-w", metavar="DIR", help="The workspace.")] = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find the shortcuts in a text classifier's data, judge them, repair the data and prove the repair.

    Start with `despur audit FILE`, or `despur demo`. Without a command, opens the app.
    """
    _before_command.update(workspace=workspace, as_json=as_json)
    if version:
        from importlib.metadata import version as version_of

        print(f"despur {version_of('despur')}")
        raise typer.Exit
    if context.invoked_subcommand is None and sys.stdin.isatty() and sys.stdout.isatty():
        _run(interactive.tui, {"session": Session()})
    elif context.invoked_subcommand is None:
        print(context.get_help())


def _run(function: Callable[..., Answer | None], values: dict[str, Any]) -> None:
    session = values["session"]
    for name, value in _before_command.items():
        setattr(session, name, getattr(session, name) or value)
    session.run(lambda: function(**values))


for _name, _function in COMMANDS.items():
    app.command(_name)(flattened(_function, partial(_run, _function)))
