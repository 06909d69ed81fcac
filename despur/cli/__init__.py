"""The command line. Each module in `commands` takes a request and gives a view, and is imported when it is called."""


def main() -> None:
    """Run the program."""
    from .main import app

    app(prog_name="despur")
