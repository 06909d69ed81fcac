"""Makes a Click command from a function's annotations. A dataclass with a HEADING is a group of options.

Typer does the first of these, but takes longer to import than `despur mark` may take to run.
"""

import inspect
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

from .help import GroupedOption, TwoDepths


class Option:
    def __init__(
        self,
        *flags: str,
        metavar: str | None = None,
        help: str = "",
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        self.flags, self.metavar, self.help, self.range = flags, metavar, help, (min, max)


class Argument(Option):
    """Given by position."""


class _Command(TwoDepths):
    """Click gathers the values of each option apart, and forgets in which order the options came."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = ["despur", str(self.name)], list(args)
        ctx.meta["order"] = [parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2]]
        return super().parse_args(ctx, args)


def given_order() -> list[str]:
    """The running command's parameters by name, once for each time that one was given."""
    return list(click.get_current_context().meta["order"])


def typed_command(option: str) -> str:
    """The running command with one more option. That goes first, since a typed `--` ends the options."""
    command, arguments = click.get_current_context().meta["typed"]
    return shlex.join([*command, option, *arguments])


def given_options(names: Collection[str], command: str) -> list[tuple[str, str]]:
    """Return the flag and the value of each of these options that the user gave, and that the command takes too."""
    context = click.get_current_context(silent=True)
    group = context and context.find_root().command
    if context is None or not isinstance(group, click.Group) or command not in group.commands:
        return []
    accepted = {flag for parameter in group.commands[command].params for flag in parameter.opts}
    options = []
    for parameter in context.command.params:
        flag, value = parameter.opts[0], context.params.get(str(parameter.name))
        is_typed = context.get_parameter_source(str(parameter.name)) is click.core.ParameterSource.COMMANDLINE
        if not (is_typed and flag in names and flag in accepted):
            continue
        if isinstance(value, bool):
            options.append((flag if value else parameter.secondary_opts[0], ""))
        else:
            options += [(flag, str(item)) for item in (value if isinstance(value, tuple) else [value])]
    return options


def as_command(name: str, function: Callable[..., Any], run: Callable[[dict[str, Any]], None]) -> click.Command:
    """`run` is handed the function's arguments."""
    declared = inspect.signature(function).parameters
    groups = {key: entry.annotation for key, entry in declared.items() if hasattr(entry.annotation, "HEADING")}
    fields = {key: inspect.signature(group).parameters for key, group in groups.items()}
    flat = [(entry, "") for key, entry in declared.items() if key not in groups]
    flat += [(entry, groups[key].HEADING) for key in reversed(groups) for entry in fields[key].values()]

    def gather(**parsed: Any) -> None:
        values = {key: list(value) or None if isinstance(value, tuple) else value for key, value in parsed.items()}
        gathered = {key: group(**{field: values.pop(field) for field in fields[key]}) for key, group in groups.items()}
        run(values | gathered)

    described = [get_args(entry.annotation)[1] for entry, _ in flat]
    notes = [f"{about.metavar}  {about.help}" for about in described if isinstance(about, Argument) and about.help]
    text = "\n\n".join([inspect.getdoc(function) or "", *notes])
    return _Command(name, callback=gather, params=[_parameter(*entry) for entry in flat], help=text)


def _parameter(entry: inspect.Parameter, group: str) -> click.Parameter:
    kind, about = get_args(entry.annotation)
    if isinstance(kind, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    many, required = get_origin(kind) is list, entry.default is entry.empty
    kind = _click_type(get_args(kind)[0] if many else kind, about.range)
    if isinstance(about, Argument):
        metavar = about.metavar if required else f"[{about.metavar}]"
        return click.Argument([entry.name], type=kind, nargs=-1 if many else 1, required=required, metavar=metavar)
    names = [*(about.flags or [f"--{entry.name.replace('_', '-')}"]), entry.name]
    if kind is bool:
        option = GroupedOption(names, is_flag=True, default=entry.default, help=about.help)
    else:
        given = {} if entry.default is None else {"default": entry.default, "show_default": True}
        option = GroupedOption(names, type=kind, multiple=many, metavar=about.metavar, help=about.help, **given)
    option.group = group
    return option


def _click_type(kind: Any, limits: tuple[Any, Any]) -> Any:
    if kind is Path:
        return click.Path(path_type=Path, readable=False)
    return kind if limits == (None, None) else (click.IntRange if kind is int else click.FloatRange)(*limits)
