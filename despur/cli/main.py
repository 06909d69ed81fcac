"""The program itself: the options before a command, and the commands by job."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from .usage import JOBS, USAGE


class LazyCommands(Mapping[str, click.Command]):
    """The commands by name. Each is imported when it is looked up, so that no command waits for the others."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in USAGE:
            raise KeyError(name)
        from .wiring import load_command

        return load_command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(USAGE)

    def __len__(self) -> int:
        return len(USAGE)


class GroupByJob(click.Group):
    """A program whose help lists its commands under the jobs that they are for."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the commands under their jobs, and then the options."""
        for job, usages in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(8), usage.summary) for name, usage in usages.items()])
        click.Command.format_options(self, ctx, formatter)


@click.group(
    cls=GroupByJob,
    commands=LazyCommands(),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--workspace", "-w", type=click.Path(path_type=Path), metavar="DIR", help="Where your work is kept.")
@click.option("--model", metavar="py:module:name", help="Allow the app to import this Python model.")
@click.help_option("--help-all", hidden=True)
@click.option("--json", "as_json", is_flag=True, hidden=True)
@click.version_option(package_name="despur", message="%(prog)s %(version)s")
@click.pass_context
def app(context: click.Context, /, model: str | None, **_: Any) -> None:
    """Find out why a text classifier gets something wrong, fix it, and prove that the fix worked.

    Run `despur audit` once, and then `despur fix` with your complaint. With no command, despur opens its app.
    """
    if context.invoked_subcommand:
        if model:
            raise click.UsageError(
                f"Put --model after the command: despur {context.invoked_subcommand} --model {model}"
            )
    elif model or (sys.stdin.isatty() and sys.stdout.isatty()):
        context.invoke(app.commands["tui"], model=model)
    else:
        print(context.get_help())
