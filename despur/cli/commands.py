"""The table of commands."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from . import auditing, checking, finding, fixing, interactive, judging, repairing, scoring, suggesting
from .help import ByJob
from .session import Answer, Session
from .wiring import as_command

COMMANDS: dict[str, Callable[..., Answer | None]] = {
    "demo": interactive.demo,
    "tui": interactive.tui,
    "peek": auditing.peek,
    "audit": auditing.audit,
    "fix": fixing.fix,
    "train": auditing.train,
    "scan": finding.scan,
    "show": finding.show,
    "explain": finding.explain,
    "words": finding.words,
    "suggest": suggesting.suggest,
    "mark": judging.mark,
    "set": judging.define,
    "undo": judging.undo,
    "filter": judging.list_or_move,
    "trial": repairing.trial,
    "history": repairing.history,
    "export": repairing.export,
    "save": repairing.save,
    "report": repairing.report,
    "predict": scoring.predict,
    "score": scoring.score,
    "check": checking.check,
    "plant": checking.plant,
    "validate": checking.validate,
    "jobs": interactive.jobs,
}


@click.group(
    cls=ByJob,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--workspace", "-w", type=click.Path(path_type=Path), metavar="DIR", help="Where your work is kept.")
@click.option("--model", metavar="py:module:name", help="Allow the app to import this Python model.")
@click.help_option("--help-all", hidden=True)
@click.option("--json", "as_json", is_flag=True, hidden=True)
@click.version_option(package_name="despur", message="%(prog)s %(version)s")
@click.pass_context
def app(context: click.Context, /, model: str | None, **before_command: Any) -> None:
    """Find out why a text classifier gets something wrong, fix it, and prove that the fix worked.

    Run `despur audit` once, and then `despur fix` with your complaint. With no command, despur opens its app.
    """
    if model and context.invoked_subcommand:
        raise click.UsageError(f"Put --model after the command: despur {context.invoked_subcommand} --model {model}")
    if context.invoked_subcommand is None and (model or (sys.stdin.isatty() and sys.stdout.isatty())):
        _run(interactive.tui, {"session": Session(), "model": model})
    elif context.invoked_subcommand is None:
        print(context.get_help())


def _run(function: Callable[..., Answer | None], values: dict[str, Any]) -> None:
    session = values["session"]
    for name in ("workspace", "as_json"):
        setattr(session, name, getattr(session, name) or click.get_current_context().find_root().params[name])
    session.run(lambda: function(**values))


for _name, _function in COMMANDS.items():
    app.add_command(as_command(_name, _function, partial(_run, _function)))
