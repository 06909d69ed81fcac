"""Plain text, with one row a line."""

from .files import InputFile
from .table import Table, from_records


def read_lines(file: InputFile) -> Table:
    arrow = from_records(([line] for line in file.plain_lines()), ["text"])
    return Table(file.name, f"one row a line, {file.encoding}", arrow, has_header=False)
