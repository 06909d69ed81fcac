"""Long work reports to a callback, which cancels it by raising."""

import re
from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called with the name of a stage and, where it is known, the share of it that is done."""

# No estimate is shown until a stage has run for this long.
_SECONDS_TO_JUDGE_SPEED = 2.0


def silent(stage: str, done: float | None) -> None:
    """Ignore a report of progress."""


def step_of(stage: str) -> str:
    """Return a stage's name without its running count, as in "Training model 7 of 30"."""
    return re.sub(r" \d+ of \d+$", "", stage)


class StageClock:
    """Estimates how long a stage has left, from how fast it has gone."""

    def __init__(self) -> None:
        self._stage = ""
        self._started = 0.0
        self._share_at_start = 0.0

    def time_left(self, stage: str, done: float | None, now: float) -> str:
        """Return words such as ", about 40 s left", or nothing while it is too early to say."""
        step = step_of(stage)
        if step != self._stage or done is None or done < self._share_at_start:
            self._stage = step
            self._started = now
            self._share_at_start = done or 0.0
            return ""
        elapsed = now - self._started
        if elapsed < _SECONDS_TO_JUDGE_SPEED or done <= self._share_at_start:
            return ""
        seconds = elapsed * (1 - done) / (done - self._share_at_start)
        if seconds >= 90:
            return f", about {seconds / 60:.0f} min left"
        rounded_up = 5 * -(-seconds // 5)
        return f", about {rounded_up:.0f} s left"
