"""Help in two depths. --help has an example and the usual options, and --help-all has every option, in groups."""

import click

from .usage import USAGE

_ALWAYS_LISTED = ("--workspace", "--json")


class GroupedOption(click.Option):
    """An option that --help-all lists under a heading. A command's own options have none."""

    heading = ""


class CommandWithTwoHelps(click.Command):
    """A command whose --help is short, and whose --help-all is whole."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Return the command's parameters, and --help-all."""
        return [*super().get_params(ctx), _HELP_ALL]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the example, and the options of the depth that was asked for."""
        is_whole = ctx.meta.get("help_all", False)
        formatter.write(f"\nExample:\n  despur {USAGE[str(self.name)].example}\n")
        sections = self._every_option() if is_whole else {"Options": self._usual_options()}
        for heading, options in sections.items():
            records = (option.get_help_record(ctx) for option in options)
            with formatter.section(heading):
                formatter.write_dl([record for record in records if record])
        if not is_whole:
            formatter.write("\n--help-all lists every option.\n")

    @property
    def _options(self) -> list[GroupedOption]:
        return [option for option in self.params if isinstance(option, GroupedOption)]

    def _every_option(self) -> dict[str, list[GroupedOption]]:
        """Return the options by their headings, with the command's own first."""
        sections: dict[str, list[GroupedOption]] = {}
        for option in sorted(self._options, key=lambda option: bool(option.heading)):
            sections.setdefault(option.heading or "Options", []).append(option)
        return sections

    def _usual_options(self) -> list[GroupedOption]:
        """Return the options that the short help lists."""
        by_flag = {option.opts[0]: option for option in self._options}
        own_flags = [flag for flag, option in by_flag.items() if not option.heading]
        flags = USAGE[str(self.name)].options.split() or own_flags
        return [by_flag[flag] for flag in (*flags, *_ALWAYS_LISTED)]


def _show_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


_HELP_ALL = click.Option(["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_all)
