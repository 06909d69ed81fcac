"""Sizes beyond what corpora have, at which reading stops before memory runs out."""

from ..errors import InputError

ROW_SIZE = 10_000_000
COLUMNS = 2_000
FIELDS = 8
JSON_DEPTH = 100
JSON_DOCUMENT_SIZE = 1_000_000_000
WORKBOOK_CELLS = 20_000_000
PARQUET_ROWS = 200_000_000
# Text packs to a third or a tenth of its size. Only a bomb or a mistake packs to a hundredth.
UNPACKED_RATIO = 100
UNPACKED_ALWAYS_ALLOWED = 200_000_000


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_ALWAYS_ALLOWED, UNPACKED_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {UNPACKED_ALWAYS_ALLOWED // 10**6} MB and {UNPACKED_RATIO} times its own size, "
            "which is the limit. If it really is a corpus, unpack it or save it as CSV first."
        )


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Keep the text and the label.")


def row_too_long(place: str) -> InputError:
    return InputError(f"{place} is longer than {ROW_SIZE // 10**6} MB, the limit for one row. Shorten or remove it.")
