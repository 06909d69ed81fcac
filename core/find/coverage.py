"""How much of a corpus the user's verdicts touch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Coverage:
    """The training rows that hold a judged term, and the labels' shares with and without them."""

    rows_by_term: dict[str, int]
    """How many training rows hold each judged term."""
    rows: int
    """How many hold any spurious term."""
    share: float
    """Those rows, as a share of all training rows."""
    label_shares: dict[str, float]
    """Each label's share of the training rows."""
    label_shares_without: dict[str, float]
    """Each label's share of the rows that hold no spurious term."""
