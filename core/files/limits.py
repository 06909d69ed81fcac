"""Sizes beyond what corpora have, at which reading stops before memory runs out."""

from despur.core.errors import InputError

ROW_SIZE = 10_000_000
COLUMNS = 2_000
FIELDS = 8
JSON_DEPTH = 100
JSON_DOCUMENT_SIZE = 1_000_000_000
WORKBOOK_CELLS = 20_000_000
PARQUET_ROWS = 200_000_000
# Text packs to a third or a tenth of its size. Only a bomb or a mistake packs to a fiftieth.
UNPACKED_RATIO = 50
# Parquet stores a repeated value once, and so does better.
COLUMNAR_RATIO = 100
SPARSE_CELLS = 30_000_000
UNPACKED_ALWAYS_ALLOWED = 200_000_000


def check_unpacked(name: str, packed: int, unpacked: int, ratio: int = UNPACKED_RATIO) -> None:
    if unpacked > max(UNPACKED_ALWAYS_ALLOWED, ratio * packed):
        raise InputError(
            f"{name} unpacks to over {UNPACKED_ALWAYS_ALLOWED // 10**6} MB and {ratio} times its own size, "
            "which is the limit. If it really is a corpus, unpack it or save it as CSV first."
        )


def check_categorical(name: str, decoded: int, rows: int) -> None:
    if decoded > max(UNPACKED_ALWAYS_ALLOWED, 10_000 * rows):
        raise InputError(
            f"A categorical column of {name} stands for over 10 kB a row, which is the limit. Leave it out."
        )


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Keep the text and the label.")


def check_density(name: str, rows: int, columns: int, filled: int) -> None:
    if rows * columns > max(SPARSE_CELLS, 20 * filled):
        raise InputError(
            f"{name} has {columns:,} keys that nearly all its rows lack, which as a table is over the limit of "
            f"{SPARSE_CELLS:,} empty cells. Keep the text and the label."
        )


def row_too_long(place: str) -> InputError:
    return InputError(f"{place} is longer than {ROW_SIZE // 10**6} MB, the limit for one row. Shorten or remove it.")
