"""Lets a command take a dataclass of options as one parameter, which Typer cannot do by itself."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Group = TypeVar("Group")

_GROUPS: set[Any] = set()


def option_group(group: type[Group]) -> type[Group]:
    _GROUPS.add(group)
    return group


def flattened(function: Callable[..., Any], run: Callable[[dict[str, Any]], None]) -> Callable[..., None]:
    """A function with each group's fields as parameters, which gathers them again and hands all to `run`."""
    own = inspect.signature(function).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in own.items()
        if parameter.annotation in _GROUPS
    }

    def command(**values: Any) -> None:
        gathered = {
            name: own[name].annotation(**{key: values.pop(key) for key in fields}) for name, fields in groups.items()
        }
        run(values | gathered)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [parameter for fields in reversed(groups.values()) for parameter in fields.values()]
    command.__signature__ = inspect.Signature([entry.replace(kind=entry.KEYWORD_ONLY) for entry in parameters])  # type: ignore[attr-defined]
    command.__annotations__ = {entry.name: entry.annotation for entry in parameters}
    command.__doc__, command.__name__ = function.__doc__, function.__name__
    return command
