"""Several raters on one row: their majority, and how far they agree."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TypeVar

from despur.core.display import percent

from .table import FileTable

Vote = TypeVar("Vote", bound=Hashable)


def majority(votes: Sequence[Vote]) -> Vote | None:
    """Return the commonest vote, or None if there is a tie or no vote."""
    leaders = Counter(votes).most_common(2)
    is_tie = len(leaders) == 2 and leaders[0][1] == leaders[1][1]
    return None if is_tie or not leaders else leaders[0][0]


def note_agreement(table: FileTable, rows: Sequence[Sequence[Vote]], noun: str) -> None:
    """Set the table's `agreement` from each row's votes, and add a note. `noun` says what was voted on."""
    agreements = [_pairwise_agreement(votes) for votes in rows if len(votes) > 1]
    if not agreements:
        return
    table.agreement = sum(agreements) / len(agreements)
    unanimous_share = agreements.count(1) / len(agreements)
    table.notes.append(
        f"The {noun} is the majority of up to {max(map(len, rows))} votes. Two raters agree "
        f"{percent(table.agreement, 0)} of the time, and all do on {percent(unanimous_share, 0)} of the rows."
    )


def _pairwise_agreement(votes: Sequence[Vote]) -> float:
    """Return the probability that two different raters of one row voted alike."""
    agreeing_pairs = sum(count * (count - 1) for count in Counter(votes).values())
    return agreeing_pairs / (len(votes) * (len(votes) - 1))
