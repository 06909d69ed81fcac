"""Sizes beyond what corpora have, at which reading stops before memory runs out."""

from despur.core.errors import InputError

ROW_SIZE = 10_000_000
"""The most characters in one row."""
COLUMNS = 2_000
"""The most columns in one table."""
FIELDS = 8
"""The most columns that together are a row's text."""
JSON_DEPTH = 100
"""The most levels of nested lists and objects."""
JSON_DOCUMENT_SIZE = 1_000_000_000
"""The most bytes in one JSON document, which has to be parsed whole."""
WORKBOOK_CELLS = 20_000_000
"""The most cells that one sheet may span, filled or not."""
PARQUET_ROWS = 200_000_000
"""The most rows in one Parquet file."""
UNPACKED_ALWAYS_ALLOWED = 200_000_000
"""The bytes that a file may unpack to, however small it is."""
UNPACKED_RATIO = 50
"""Text packs to a third or a tenth of its size. Only a bomb or a mistake packs to a fiftieth."""
COLUMNAR_RATIO = 100
"""Parquet stores a repeated value once, and so packs better than text."""
CATEGORICAL_ROW_SIZE = 10_000
"""The most bytes a row that a large categorical column may decode to."""
SPARSE_CELLS = 30_000_000
"""The cells that a table may have, however few of them are filled."""
SPARSE_RATIO = 20
"""In a larger table, one cell in this many must be filled."""


def check_unpacked(name: str, packed: int, unpacked: int, ratio: int = UNPACKED_RATIO) -> None:
    """Raise if a file of `packed` bytes unpacks to too many."""
    if unpacked > max(UNPACKED_ALWAYS_ALLOWED, ratio * packed):
        raise InputError(
            f"{name} unpacks to over {UNPACKED_ALWAYS_ALLOWED // 10**6} MB and {ratio} times its own size, "
            "which is the limit. If it really is a corpus, unpack it or save it as CSV first."
        )


def check_categorical(name: str, decoded: int, rows: int) -> None:
    """Raise if a categorical column's codes stand for too many bytes."""
    if decoded > max(UNPACKED_ALWAYS_ALLOWED, CATEGORICAL_ROW_SIZE * rows):
        raise InputError(
            f"A categorical column of {name} stands for over {CATEGORICAL_ROW_SIZE // 1_000} kB a row, "
            "which is the limit. Leave it out."
        )


def check_columns(name: str, count: int) -> None:
    """Raise if a table has too many columns."""
    if count > COLUMNS:
        raise InputError(f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Keep the text and the label.")


def check_density(name: str, rows: int, columns: int, filled: int) -> None:
    """Raise if records with different keys would make a huge table in which few cells are filled."""
    if rows * columns > max(SPARSE_CELLS, SPARSE_RATIO * filled):
        raise InputError(
            f"{name} has {columns:,} keys that nearly all its rows lack, which as a table is over the limit of "
            f"{SPARSE_CELLS:,} empty cells. Keep the text and the label."
        )


def row_too_long(place: str) -> InputError:
    """Return the error for a row of over `ROW_SIZE` characters."""
    return InputError(f"{place} is longer than {ROW_SIZE // 10**6} MB, the limit for one row. Shorten or remove it.")
