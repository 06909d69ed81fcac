"""What can go wrong, in the two kinds that the command line tells apart."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class DespurError(Exception):
    """A failure that despur can explain. The message names the cause and the way out."""


class InputError(DespurError, ValueError):
    """The data, an option or the order of commands is wrong."""


class DespurWarning(UserWarning):
    """The work goes on, but the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, DespurWarning, stacklevel=2)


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
