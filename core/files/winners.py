"""Which of two answers won, as one rater or several wrote it down."""

import re
from collections.abc import Sequence

from despur.core.errors import InputError, Option

from .cells import label_key
from .leaves import cells_of
from .table import FileTable, cell_text
from .votes import majority, note_agreement

_TIE = re.compile(r"0$|-1$|0\.5$|tie|draw|both|equal|neither|none")
# In the Stanford Human Preferences, and in a column such as a_wins, 1 answers "did A win?".
_ASKS_OF_THE_FIRST = re.compile(
    r"^human_ref_a |[ _](a|first)_(w[io]n|is|better|preferred)|winner_(model_)?a$", re.IGNORECASE
)


def winners(table: FileTable, columns: Sequence[str], first: str, second: str) -> list[int | None]:
    """0 for the first answer, 1 for the second, and None for a tie."""
    rows = [
        [
            key
            for cell in cells
            for vote in (cell.value if isinstance(cell.value, list) else [cell.value])
            if (key := label_key(cell_text(vote)))
        ]
        for cells in zip(*(cells_of(table, name) for name in columns), strict=True)
    ]
    sides = _sides({key for keys in rows for key in keys}, table, columns[0], first, second)
    votes = [[sides.get(key) for key in keys] for keys in rows]
    note_agreement(table, votes, "winner")
    return list(map(majority, votes))


def _sides(keys: set[str], table: FileTable, column: str, first: str, second: str) -> dict[str, int]:
    is_yes_or_no = "2" not in keys
    if is_yes_or_no and keys <= {"0", "1"} and first[-1] == "1":
        raise InputError(
            f"In the column '{column}', 1 could be {first} or the second answer. Write 1 or 2, or a or b, and tie."
        )
    numbers = "12" if not is_yes_or_no else "10" if _ASKS_OF_THE_FIRST.search(f"{first} {column}") else "01"
    sides = {
        key: side
        for side, (number, letter, name) in enumerate(zip(numbers, "ab", (first, second), strict=True))
        for key in (number, letter, f"model_{letter}", f"response_{letter}", name.casefold())
    }
    if odd := sorted(key for key in keys - sides.keys() if not _TIE.match(key)):
        raise InputError(
            f"The column '{column}' must name the winner as 1 or 2, a or b, or tie, and has '{odd[0]}'. Check ",
            Option("winner"),
            ".",
        )
    if keys & set(numbers):
        other_way = (" If it is the other way round, swap ", Option("chosen"), " and ", Option("rejected"), ".")
        said = f"In '{column}', {numbers[0]} was taken to mean that {first} won, and {numbers[1]} that {second} did."
        table.notes.append((said, *other_way * is_yes_or_no))
    return sides
