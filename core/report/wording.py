"""Small pieces of phrasing that several reports share."""

from despur.core.display import percent


def capitalised(text: str) -> str:
    """Return the text with its first letter in upper case, and the rest as it is."""
    return text[:1].upper() + text[1:]


def as_sentence(clause: str) -> str:
    """Return a clause with a capital and a full stop."""
    return f"{capitalised(clause)}."


def on_one_line(text: str) -> str:
    """Return the text with each run of white space as one space."""
    return " ".join(text.split())


def before_and_after(before: float | None, after: float | None) -> str:
    """Return two shares as in "64% -> 62%"."""
    return f"{percent(before, 0)} -> {percent(after, 0)}"


def points(share: float) -> str:
    """Return a difference between shares as in "5 points"."""
    unit = "point" if share == 0.01 else "points"
    return f"{100 * share:.3g} {unit}"
