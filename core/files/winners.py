"""Which of two answers won, as one rater or several wrote it down."""

import re
from collections.abc import Sequence

from despur.core.errors import InputError, Option

from .cells import label_key
from .leaves import as_list, cells_of
from .original import RecordCell
from .table import FileTable, cell_text
from .votes import majority, note_agreement

_TIE = re.compile(r"0$|-1$|0\.5$|tie|draw|both|equal|neither|none")
# In the Stanford Human Preferences, and in a column such as a_wins, 1 answers "did A win?".
_ASKS_IF_FIRST_WON = re.compile(
    r"^human_ref_a |[ _](a|first)_(w[io]n|is|better|preferred)|winner_(model_)?a$", re.IGNORECASE
)


def winners(table: FileTable, rater_columns: Sequence[str], first: str, second: str) -> list[int | None]:
    """Return each record's winner by majority: 0 for the column `first`, 1 for `second`, and None for a tie."""
    columns = [cells_of(table, name) for name in rater_columns]
    keys_by_row = [_vote_keys(cells) for cells in zip(*columns, strict=True)]
    all_keys = {key for keys in keys_by_row for key in keys}
    sides = _sides_by_key(all_keys, table, rater_columns[0], first, second)
    votes = [[sides.get(key) for key in keys] for keys in keys_by_row]
    note_agreement(table, votes, "winner")
    return list(map(majority, votes))


def _vote_keys(cells: Sequence[RecordCell]) -> list[str]:
    """Return the label key of each vote in one record. A cell has one vote, a list of them, or none."""
    keys = (label_key(cell_text(vote)) for cell in cells for vote in as_list(cell.value))
    return [key for key in keys if key]


def _sides_by_key(keys: set[str], table: FileTable, column: str, first: str, second: str) -> dict[str, int]:
    """Return the side, 0 or 1, that each way of naming a winner stands for, and note how numbers were taken.

    `keys` are the votes that occur. Raise if one of them names neither a side nor a tie.
    """
    if keys <= {"0", "1"} and first[-1] == "1":
        raise InputError(
            f"In the column '{column}', 1 could be {first} or the second answer. Write 1 or 2, or a or b, and tie."
        )
    counts_from_one = "2" in keys
    if counts_from_one:
        numbers = ("1", "2")
    elif _ASKS_IF_FIRST_WON.search(f"{first} {column}"):
        numbers = ("1", "0")
    else:
        numbers = ("0", "1")

    sides: dict[str, int] = {}
    for side, (number, letter, name) in enumerate(zip(numbers, "ab", (first, second), strict=True)):
        sides |= dict.fromkeys((number, letter, f"model_{letter}", f"response_{letter}", name.casefold()), side)
    if unknown := sorted(key for key in keys - sides.keys() if not _TIE.match(key)):
        raise InputError(
            f"The column '{column}' must name the winner as 1 or 2, a or b, or tie, and has '{unknown[0]}'. Check ",
            Option("winner"),
            ".",
        )

    if keys & set(numbers):
        note = f"In '{column}', {numbers[0]} was taken to mean that {first} won, and {numbers[1]} that {second} did."
        advice = (" If it is the other way round, swap ", Option("chosen"), " and ", Option("rejected"), ".")
        table.notes.append((note,) if counts_from_one else (note, *advice))
    return sides
