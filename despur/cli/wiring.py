"""Makes a Click command from a function's annotations. A dataclass of options counts as one parameter.

Typer does the first of these, but takes longer to import than `despur mark` may take to run.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click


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


class _Command(click.Command):
    """Click gathers the values of each option apart, and forgets in which order the options came."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["order"] = [parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2]]
        return super().parse_args(ctx, args)


def given_order() -> list[str]:
    """The running command's parameters by name, once for each time that one was given."""
    return list(click.get_current_context().meta["order"])


def as_command(name: str, function: Callable[..., Any], run: Callable[[dict[str, Any]], None]) -> click.Command:
    """`run` is handed the function's arguments."""
    own = inspect.signature(function).parameters
    groups = {
        key: inspect.signature(entry.annotation).parameters
        for key, entry in own.items()
        if hasattr(entry.annotation, "__dataclass_fields__")
    }
    flat = [entry for key, entry in own.items() if key not in groups]
    flat += [entry for fields in reversed(groups.values()) for entry in fields.values()]

    def gather(**parsed: Any) -> None:
        values = {key: list(value) or None if isinstance(value, tuple) else value for key, value in parsed.items()}
        gathered = {
            key: own[key].annotation(**{field: values.pop(field) for field in fields}) for key, fields in groups.items()
        }
        run(values | gathered)

    described = [get_args(entry.annotation)[1] for entry in flat]
    notes = [f"{about.metavar}  {about.help}" for about in described if isinstance(about, Argument) and about.help]
    return _Command(
        name, callback=gather, params=list(map(_parameter, flat)), help="\n\n".join([function.__doc__ or "", *notes])
    )


def _parameter(entry: inspect.Parameter) -> click.Parameter:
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
        return click.Option(names, is_flag=True, default=entry.default, help=about.help)
    given = {} if entry.default is None else {"default": entry.default, "show_default": True}
    return click.Option(names, type=kind, multiple=many, metavar=about.metavar, help=about.help, **given)


def _click_type(kind: Any, limits: tuple[Any, Any]) -> Any:
    if kind is Path:
        return click.Path(path_type=Path, readable=False)
    return kind if limits == (None, None) else (click.IntRange if kind is int else click.FloatRange)(*limits)
