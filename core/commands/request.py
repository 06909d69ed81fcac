"""The base of every request: what a user asks of one command.

A request is a frozen dataclass, and each field that is annotated with `About` is an option. The command line makes
its flags and its help from those, the Python API passes its keywords to `Request.of`, and the app starts a job with
`Request.arguments`. So an option that is added to a request is there in every front end.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

from despur.core.errors import InputError, Option


@dataclass(frozen=True)
class About:
    """Describes an option to the user. Its help names other options in backticks, as in `label_map`."""

    help: str = ""
    metavar: str | None = None
    name: str | None = None
    """What the command line calls the option, where that is not the name of the field."""
    short: str | None = None
    """One letter that stands for the name."""
    opposite: str | None = None
    """For a switch: the name that turns it off."""
    minimum: float | None = None
    maximum: float | None = None
    positional: bool = False
    is_output: bool = False
    """Whether a path is written, and not read."""
    is_carried_over: bool = False
    """Whether the command that is suggested for the next round must be given the option too."""


@dataclass(frozen=True)
class DeclaredOption:
    """An option, as its annotation and its default declare it."""

    field: str
    about: About
    kind: type
    """The type of one value."""
    is_repeatable: bool
    default: Any
    heading: str = ""
    """The group that it is listed in. A command's own options have none."""
    is_entry: bool = False
    """Whether it is an entry of the request's `ENTRIES_FIELD`, and no field of its own."""

    @classmethod
    def of(cls, field: str, annotation: Any, default: Any, heading: str = "") -> Self:
        """Read an annotation such as `Annotated[int | None, About(...)]`."""
        kind, about = get_args(annotation)
        if isinstance(kind, UnionType):
            [kind] = set(get_args(kind)) - {NoneType}
        is_repeatable = get_origin(kind) is tuple
        if is_repeatable:
            kind = get_args(kind)[0]
        return cls(field, about, kind, is_repeatable, default, heading)

    @property
    def name(self) -> str:
        """What the command line and the core's messages call the option."""
        return self.about.name or self.field

    @property
    def is_required(self) -> bool:
        """Whether the option has no default."""
        return self.default is MISSING

    def converted(self, value: Any) -> Any:
        """Return a value from Python as the request holds it. One value will do for a repeatable option."""
        if not self.is_repeatable:
            return self._converted_item(value)
        is_single = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
        return tuple(map(self._converted_item, [value] if is_single else value))

    def _converted_item(self, value: Any) -> Any:
        if self.kind is str and isinstance(value, Mapping):
            return spelled_pairs(value) or None
        if self.kind is str:
            return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        return Path(value) if self.kind is Path else value

    def require_in_range(self, value: Any) -> None:
        """Raise if a number is outside the option's range."""
        low, high = self.about.minimum, self.about.maximum
        if value is None or low is None:
            return
        if high is None and not value >= low:
            raise InputError(Option(self.name), f" must be {low:g} or more.")
        if high is not None and not low <= value <= high:
            raise InputError(Option(self.name), f" must be from {low:g} to {high:g}.")

    def arguments(self, value: Any) -> list[str]:
        """Return the words of a command line that give the option this value."""
        if value == self.default:
            return []
        if self.kind is bool:
            return [flag_of(self.name if value else str(self.about.opposite))]
        values = value if self.is_repeatable else [value]
        prefix = "" if self.about.positional else f"{flag_of(self.name)}="
        return [f"{prefix}{item}" for item in values]


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a user asks of one command. A group of options that commands share is a request to inherit from."""

    COMMAND: ClassVar[str]
    HEADING: ClassVar[str] = ""
    """Where a group's options are listed in the help."""
    ENTRIES_FIELD: ClassVar[str] = ""
    """A field that maps names to values, each of which the user gives as an option. `entries` declares them."""

    def __post_init__(self) -> None:
        for option in options_of(type(self)):
            option.require_in_range(self.value_of(option))

    @classmethod
    def entries(cls) -> list[DeclaredOption]:
        """Return the options that are kept in `ENTRIES_FIELD`."""
        return []

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Make a request from values as a user gives them. None stands for the default."""
        options = {option.field: option for option in options_of(cls)}
        known = {field.name for field in fields(cls)} | options.keys()
        if unknown := keywords.keys() - known:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        values: dict[str, Any] = {}
        for name, value in keywords.items():
            option = options.get(name)
            if value is None:
                continue
            if option is None:
                values[name] = value
            elif option.is_entry:
                values.setdefault(cls.ENTRIES_FIELD, {})[name] = value
            else:
                values[name] = option.converted(value)
        return cls(**values)

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """The models that the user names here, which may therefore be imported or downloaded."""
        return ()

    def value_of(self, option: DeclaredOption) -> Any:
        """Return the value that the request has for one of its options."""
        if option.is_entry:
            return getattr(self, self.ENTRIES_FIELD).get(option.field)
        return getattr(self, option.field)

    def arguments(self) -> list[str]:
        """Return the command line that asks the same, without the program's name."""
        named: list[str] = []
        positional: list[str] = []
        for option in options_of(type(self)):
            words = positional if option.about.positional else named
            words += option.arguments(self.value_of(option))
        if positional:
            positional.insert(0, "--")
        return [self.COMMAND, *named, *positional]


def options_of(request: type[Request]) -> list[DeclaredOption]:
    """Return the options of a kind of request: its own first, and then those of each group."""
    defaults = {field.name: field.default for field in fields(request)}
    options: dict[str, DeclaredOption] = {}
    for group in request.__mro__:
        for name, annotation in getattr(group, "__annotations__", {}).items():
            if get_origin(annotation) is Annotated and name not in options:
                options[name] = DeclaredOption.of(name, annotation, defaults[name], vars(group).get("HEADING", ""))
    own_first = sorted(options.values(), key=lambda option: bool(option.heading))
    return [*own_first, *request.entries()]


def flag_of(name: str) -> str:
    """Return the flag of an option: its name with dashes."""
    return "-" * 2 + name.replace("_", "-")


def spelled_pairs(pairs: Mapping[Any, Any]) -> str:
    """Return a dictionary as `A=X,B=Y`. A key whose value is a list is paired with each of its items."""
    spelled = []
    for key, values in pairs.items():
        spelled += [f"{key}={value}" for value in (values if isinstance(values, list | tuple) else [values])]
    return ",".join(spelled)
