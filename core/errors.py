"""Errors, warnings and their messages.

A message holds the options and commands that it recommends as data, which each front end words in its own terms.
"""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from despur.core.display import listed, unbound


class Option(NamedTuple):
    """A setting that a message points to: a flag, a keyword or a key."""

    name: str
    value: str | None = None


class Command(NamedTuple):
    """A command that a message tells the user to run, and what to give it."""

    name: str
    argument: str | Option | None = None


Message = Sequence[str | Option | Command]
"""The cause, and then the way out. A plain string will do where there is nothing to point to."""
Wording = Callable[[Option | Command], str]
"""Names an option, or says in the imperative how to run a command."""

LOG = logging.getLogger("despur")
_KEYWORDS = {"eval": "evaluate", "error": "errors", "no_model": "model=None"}
"""The options that have another name in Python."""
_FUNCTIONS = ("audit", "check")
"""The commands that are functions of the package. The others are methods of an open audit."""
NOT_IN_PYTHON = ("demo", "shape", "share", "threads")
"""The commands and the options that only the command line has."""


def in_python(pointer: Option | Command) -> str:
    """Return an option as its keyword, or a command as the call that runs it."""
    if isinstance(pointer, Option):
        if pointer.name in NOT_IN_PYTHON:
            return f"{pointer.name}, an option of the command line"
        return f"`{_keyword(pointer)}`"
    if pointer.name in NOT_IN_PYTHON:
        return f"run `despur {pointer.name}` on the command line"
    owner = "despur" if pointer.name in _FUNCTIONS else "audit"
    if isinstance(pointer.argument, Option):
        return f"call `{owner}.{pointer.name}({_keyword(pointer.argument)})`"
    arguments = (pointer.argument or "").split()
    return f"call `{owner}.{pointer.name}({', '.join(arguments)})`"


def _keyword(option: Option) -> str:
    keyword = _KEYWORDS.get(option.name, option.name)
    return keyword if option.value is None else f"{keyword}={option.value!r}"


def worded(message: Message, wording: Wording = in_python) -> str:
    """Return a message as text, with its options and commands in the wording of one front end."""
    text = ""
    for part in parts_of(message):
        if isinstance(part, str):
            text += part
        elif isinstance(part, Command):
            instruction = wording(part)
            if text.endswith(". "):
                instruction = instruction[:1].upper() + instruction[1:]
            text += instruction
        else:
            # In a message that was stored as JSON, an option has become a list.
            text += wording(Option(*part))
    return unbound(text)


def parts_of(message: Message) -> tuple[str | Option | Command, ...]:
    """Return the parts of a message. A plain string is a single part."""
    return (message,) if isinstance(message, str) else tuple(message)


def message_to_json(message: Message) -> list[Any]:
    """Return a message as JSON, in which a command is an object and an option is a list."""
    return [{"command": part} if isinstance(part, Command) else part for part in parts_of(message)]


def message_from_json(parts: Sequence[Any]) -> Message:
    """Return the message that `message_to_json` wrote."""
    message: list[str | Option | Command] = []
    for part in parts:
        if isinstance(part, dict):
            name, argument = part["command"]
            message.append(Command(name, Option(*argument) if isinstance(argument, list) else argument))
        else:
            message.append(part if isinstance(part, str) else Option(*part))
    return message


class DespurError(Exception):
    """A failure that despur can explain. Its arguments are the parts of a message."""

    def __str__(self) -> str:
        return worded(self.args)


class InputError(DespurError, ValueError):
    """The data, an option or the order of commands is wrong."""


class NoAudit(InputError):
    """The folder holds no audit yet."""


class NoModel(InputError):
    """The work needs a model, and the workspace has none."""


class ModelAbsent(InputError):
    """The workspace names a model that this process may not import or fetch."""


class Unusable(Exception):
    """A stored file is missing, damaged or out of date. A fault in the code that loads it is never this."""


class DespurWarning(UserWarning):
    """The work goes on, but the user should know."""

    def __str__(self) -> str:
        return worded(self.args)


def warn(*message: str | Option | Command) -> None:
    """Issue a `DespurWarning` with these parts as its message."""
    warnings.warn(DespurWarning(*message), stacklevel=2)


def tell(*message: str | Option | Command) -> None:
    """Log what was done, such as how a file was read. The command line shows it; a program may ask for it."""
    LOG.info(DespurWarning(*message))


def require_choice(name: str, choices: Collection[str], noun: str) -> str:
    """Return the name if it is one of the choices, or else raise an error that lists them."""
    if name not in choices:
        raise InputError(f"There is no {noun} '{name}'. Choose from: {listed(choices, 20)}.")
    return name


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn an `ImportError` inside the block into an error that says which extra to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the {extra} extra. In your clone of despur, run: pip install ".[{extra}]"'
        ) from error
