"""What the core's messages point to, as flags and commands."""

import shlex
from collections.abc import Sequence

from despur.core.commands.request import flag_of
from despur.core.errors import Command, DespurError, DespurWarning, Option, worded


def as_typed(pointer: Option | Command) -> str:
    """Return an option as its flag, or a command as the words that run it."""
    if isinstance(pointer, Option):
        flag = flag_of(pointer.name)
        return flag if pointer.value is None else f"{flag} {shlex.quote(pointer.value)}"
    argument = as_typed(pointer.argument) if isinstance(pointer.argument, Option) else pointer.argument
    return f"run: despur {pointer.name} {argument or ''}".rstrip()


def with_terms(command: str, terms: Sequence[str]) -> str:
    """Return a command with terms as its arguments. One that starts with a dash must not be read as an option."""
    if any(term.startswith("-") for term in terms):
        return shlex.join([command, "--", *terms])
    return shlex.join([command, *terms])


def said(problem: BaseException | str) -> str:
    """Return an error or a warning in the words of the command line."""
    if isinstance(problem, DespurError | DespurWarning):
        return worded(problem.args, as_typed)
    return str(problem)
