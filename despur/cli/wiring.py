"""Makes a Click command from a module in `commands`. Its options are those of its request, and of the session.

Typer would make one from annotations too, but takes longer to import than `despur mark` may take to run.
"""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from despur.core.commands.request import DeclaredOption, Request, flag_of, options_of

from .help import CommandWithTwoHelps, GroupedOption
from .session import Answer, Session, SessionOptions
from .typed import remember_typed
from .usage import USAGE


class DespurCommand(CommandWithTwoHelps):
    """A command that builds its request from the flags, and hands it to its module's `run`."""

    def __init__(self, name: str, run: Callable[..., Answer | None]) -> None:
        _, request, *others = inspect.signature(run).parameters.values()
        self.request: type[Request] = request.annotation
        self._run = run
        # The further parameters of `run` only change how or where the command works.
        self._further_options = [DeclaredOption.of(other.name, other.annotation, other.default) for other in others]
        options = [*options_of(self.request), *self._further_options, *options_of(SessionOptions)]

        usage = USAGE[name]
        arguments = [option.about for option in options if option.about.positional and option.about.help]
        paragraphs = [
            usage.summary,
            usage.more,
            *(f"{about.metavar}  {_with_flags(about.help)}" for about in arguments),
        ]
        super().__init__(
            name,
            callback=self._call,
            params=[_parameter(option) for option in options],
            help="\n\n".join(filter(None, paragraphs)),
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments, and remember them as typed, since Click forgets in which order the options came."""
        parameters_in_order = self.make_parser(ctx).parse_args(list(args))[2]
        remember_typed(ctx, args, [str(parameter.name) for parameter in parameters_in_order])
        return super().parse_args(ctx, args)

    def _call(self, **values: Any) -> None:
        """Run the command with the values that Click parsed."""
        before_the_command = click.get_current_context().find_root().params
        for name in ("workspace", "as_json"):
            values[name] = values[name] or before_the_command[name]
        session = Session(
            SessionOptions.of(**{option.field: values[option.field] for option in options_of(SessionOptions)})
        )

        def work() -> Answer | None:
            given = {
                option.field: _readable(session, option, values[option.field]) for option in options_of(self.request)
            }
            further = {option.field: values[option.field] for option in self._further_options}
            return self._run(session, self.request.of(**given), **further)

        session.run(work)


def load_command(name: str) -> DespurCommand:
    """Import the command of that name."""
    return DespurCommand(name, import_module(f".commands.{name}", __package__).run)


def _readable(session: Session, option: DeclaredOption, value: Any) -> Any:
    """Return an option's value, with each file to read in a form that can be read twice."""
    if option.kind is not Path or option.about.is_output or value is None:
        return value
    return [session.rereadable(path) for path in value] if option.is_repeatable else session.rereadable(value)


def _parameter(option: DeclaredOption) -> click.Parameter:
    """Return the Click parameter of an option."""
    about = option.about
    if about.positional:
        return click.Argument(
            [option.field],
            type=_click_type(option),
            nargs=-1 if option.is_repeatable else 1,
            required=option.is_required,
            metavar=about.metavar if option.is_required else f"[{about.metavar}]",
        )

    flag = flag_of(option.name)
    if about.opposite:
        flag += f"/{flag_of(about.opposite)}"
    names = [flag, f"-{about.short}", option.field] if about.short else [flag, option.field]
    settings: dict[str, Any] = {"help": _with_flags(about.help)}
    if option.kind is bool:
        settings |= {"is_flag": True, "default": option.default}
    else:
        settings |= {"type": _click_type(option), "multiple": option.is_repeatable, "metavar": about.metavar}
        if option.default not in (None, ()):
            settings |= {"default": option.default, "show_default": True}
    parameter = GroupedOption(names, **settings)
    parameter.heading = option.heading
    return parameter


def _click_type(option: DeclaredOption) -> Any:
    if option.kind is Path:
        return click.Path(path_type=Path, readable=False)
    if option.about.minimum is None:
        return option.kind
    range_type: Any = click.IntRange if option.kind is int else click.FloatRange
    return range_type(option.about.minimum, option.about.maximum)


def _with_flags(help_text: str) -> str:
    """Return an option's help, with each option that it names in backticks as a flag."""
    return re.sub(r"`(\w+)`", lambda match: flag_of(match[1]), help_text)
