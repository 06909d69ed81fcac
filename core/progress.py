"""Long work reports to a callback, which cancels it by raising."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called with the name of a stage and, where it is known, the share of it that is done."""


def silent(stage: str, done: float | None) -> None:
    """Reports nothing."""
