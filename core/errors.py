"""What can go wrong. A message holds its way out as data, which each front end words in its own terms."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .display import listed, unbound


class Option(NamedTuple):
    """A setting that a message points to: a flag, a keyword or a key."""

    name: str
    value: str | None = None


class Command(NamedTuple):
    """A use case that a message tells the user to run, and what to give it."""

    name: str
    argument: str | Option | None = None


Message = Sequence[str | Option | Command]
"""The cause, and then the way out. A plain string will do where there is nothing to point to."""
Wording = Callable[[Option | Command], str]
"""Names an option, or says in the imperative how to run a command."""

LOG = logging.getLogger("despur")
_KEYWORDS = {"eval": "evaluate"}


def in_python(pointer: Option | Command) -> str:
    if isinstance(pointer, Option):
        keyword = _KEYWORDS.get(pointer.name, pointer.name)
        return f"`{keyword}`" if pointer.value is None else f"`{keyword}={pointer.value!r}`"
    argument = in_python(pointer.argument).strip("`") if isinstance(pointer.argument, Option) else pointer.argument
    return f"call `{'despur' if pointer.name == 'audit' else 'audit'}.{pointer.name}({argument or ''})`"


def worded(message: Message, wording: Wording = in_python) -> str:
    text = ""
    for part in [message] if isinstance(message, str) else message:
        # In a message that was stored as JSON, an option has become a list.
        piece = part if isinstance(part, str) else wording(part if isinstance(part, Command) else Option(*part))
        text += piece[:1].upper() + piece[1:] if isinstance(part, Command) and text.endswith(". ") else piece
    return unbound(text)


def parts_of(message: Message) -> tuple[str | Option | Command, ...]:
    return (message,) if isinstance(message, str) else tuple(message)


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
    warnings.warn(DespurWarning(*message), stacklevel=2)


def tell(*message: str | Option | Command) -> None:
    """Log what was done, such as how a file was read. The command line shows it; a program may ask for it."""
    LOG.info(DespurWarning(*message))


def require_choice(name: str, choices: Collection[str], noun: str) -> str:
    if name not in choices:
        raise InputError(f"There is no {noun} '{name}'. Choose from: {listed(choices, 20)}.")
    return name


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the {extra} extra. In your clone of despur, run: pip install ".[{extra}]"'
        ) from error
