"""The running command as the user typed it, for the commands that it suggests."""

import shlex
from collections.abc import Collection, Sequence

import click
from click.core import ParameterSource


def remember_typed(context: click.Context, arguments: Sequence[str], order: Sequence[str]) -> None:
    """Keep a command's arguments, and the names of its parameters in the order in which they were given."""
    context.meta["arguments"] = list(arguments)
    context.meta["order"] = list(order)


def given_order() -> list[str]:
    """Return the running command's parameters by name, once for each time that one was given."""
    return list(click.get_current_context().meta["order"])


def typed_command(option: str) -> str:
    """Return the running command with one more option. That goes first, since a typed `--` ends the options."""
    context = click.get_current_context()
    return shlex.join(["despur", str(context.command.name), option, *context.meta["arguments"]])


def given_options(flags: Collection[str], command: str) -> list[tuple[str, str]]:
    """Return the flag and the value of each of these options that the user gave, and that another command takes too."""
    context = click.get_current_context()
    given = [
        parameter
        for parameter in context.command.params
        if parameter.opts[0] in flags
        and context.get_parameter_source(str(parameter.name)) is ParameterSource.COMMANDLINE
    ]
    accepted = _flags_of(context, command) if given else set()
    options = []
    for parameter in given:
        flag = parameter.opts[0]
        value = context.params[str(parameter.name)]
        if flag not in accepted:
            continue
        if isinstance(value, bool):
            options.append((flag if value else parameter.secondary_opts[0], ""))
        else:
            options += [(flag, str(item)) for item in (value if isinstance(value, tuple) else [value])]
    return options


def _flags_of(context: click.Context, name: str) -> set[str]:
    """Return the flags that a command takes."""
    group = context.find_root().command
    command = group.get_command(context, name) if isinstance(group, click.Group) else None
    return {flag for parameter in command.params for flag in parameter.opts} if command else set()
