"""Help in two depths. --help has an example and the usual options, and --help-all has every option, in groups."""

from itertools import groupby

import click

from .usage import JOBS, USAGE

_ALWAYS_LISTED = ("--workspace", "--json")


class GroupedOption(click.Option):
    group = ""
    """The heading under which --help-all lists it. A command's own options have none."""


class TwoDepths(click.Command):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), _HELP_ALL]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        usage = USAGE[str(self.name)]
        formatter.write(f"\nExample:\n  despur {usage.example}\n")
        options = [option for option in self.params if isinstance(option, GroupedOption)]
        if ctx.meta.get("help_all"):
            sections = {name or "Options": list(members) for name, members in groupby(options, lambda it: it.group)}
        else:
            by_flag = {flag: option for option in options for flag in option.opts}
            flags = usage.options.split() or [option.opts[0] for option in options if not option.group]
            sections = {"Options": [by_flag[flag] for flag in (*flags, *_ALWAYS_LISTED)]}
        for name, members in sections.items():
            with formatter.section(name):
                formatter.write_dl([record for it in members if (record := it.get_help_record(ctx))])
        if not ctx.meta.get("help_all"):
            formatter.write("\n--help-all lists every option.\n")


class ByJob(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(USAGE)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(8), self.commands[name].get_short_help_str(90)) for name in names])
        click.Command.format_options(self, ctx, formatter)


def _show_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


_HELP_ALL = click.Option(["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_all)
