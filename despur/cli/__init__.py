"""The command line: parsing and printing only. The core is imported when a command runs, so that --help is instant."""


def main() -> None:
    from .commands import app

    app(prog_name="despur")
