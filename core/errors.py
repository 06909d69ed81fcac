"""What can go wrong, in the two kinds that the command line tells apart."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """A setting that a message points to. Each front end words it: as a flag, a keyword or a key."""

    name: str
    value: str | None = None


@dataclass(frozen=True)
class Command:
    """A use case that a message points to, with what to give it."""

    name: str
    argument: str | Option | None = None


Part = str | Option | Command
Message = tuple[Part, ...]
Wording = Callable[[Option | Command], str]

_KEYWORDS = {"eval": "evaluate"}


def in_python(pointer: Option | Command) -> str:
    """As the Python API has it, which is how an exception reads unless a front end words it."""
    if isinstance(pointer, Option):
        keyword = _KEYWORDS.get(pointer.name, pointer.name)
        return f"{keyword}=" + ("" if pointer.value is None else repr(pointer.value))
    argument = in_python(pointer.argument) if isinstance(pointer.argument, Option) else pointer.argument
    return f"{'despur' if pointer.name == 'audit' else 'audit'}.{pointer.name}({argument or ''})"


def worded(message: Message, wording: Wording = in_python) -> str:
    return "".join(part if isinstance(part, str) else wording(part) for part in message)


class DespurError(Exception):
    """A failure that despur can explain. Its arguments are the parts of a message: the cause, then the way out."""

    def __str__(self) -> str:
        return worded(self.args)


class InputError(DespurError, ValueError):
    """The data, an option or the order of commands is wrong."""


class DespurWarning(UserWarning):
    """The work goes on, but the user should know."""

    def __str__(self) -> str:
        return worded(self.args)


def warn(*message: Part) -> None:
    warnings.warn(DespurWarning(*message), stacklevel=2)


def listed(names: Iterable[object], most: int = 12) -> str:
    spelled = [str(name) for name in names]
    rest = f" and {len(spelled) - most:,} more" if len(spelled) > most else ""
    return ", ".join(spelled[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
