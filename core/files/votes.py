"""Several raters on one row: their majority, and how far they agree."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TypeVar

from despur.core.display import percent

from .table import FileTable

Vote = TypeVar("Vote", bound=Hashable)


def majority(votes: Sequence[Vote]) -> Vote | None:
    """None for a tie."""
    best = Counter(votes).most_common(2)
    return best[0][0] if len(best) == 1 or (best and best[0][1] > best[1][1]) else None


def note_agreement(table: FileTable, rows: Sequence[Sequence[Vote]], noun: str) -> None:
    if not (tallies := [Counter(votes) for votes in rows if len(votes) > 1]):
        return
    shares = [sum(n * (n - 1) for n in tally.values()) / (tally.total() * (tally.total() - 1)) for tally in tallies]
    table.agreement = sum(shares) / len(shares)
    table.notes.append(
        f"The {noun} is the majority of up to {max(map(len, rows))} votes. Two raters agree "
        f"{percent(table.agreement, 0)} of the time, "
        f"and all do on {percent(shares.count(1) / len(shares), 0)} of the rows."
    )
