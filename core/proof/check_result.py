"""The result of `check`: every test that was asked for, and whether all passed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .checks import Check
from .round import LabelRecall


@dataclass(frozen=True)
class CheckResult:
    """The tests of one model, or of new data."""

    checks: Sequence[Check]
    by_label: Sequence[LabelRecall]
    rows: int
    """How many training rows were tested. A saved folder has none."""
    model: str | None

    @property
    def passed(self) -> bool:
        """Whether every test was made, and passed."""
        return all(check.passed for check in self.checks)

    @property
    def first_failure(self) -> Check | None:
        """The first test that was made and failed."""
        return next((check for check in self.checks if check.made and not check.passed), None)

    def to_json(self) -> dict[str, Any]:
        """Return the result as plain values."""
        return {
            "passed": self.passed,
            "rows": self.rows,
            "model": self.model,
            "checks": [check.to_json() for check in self.checks],
            "by_label": [asdict(recall) for recall in self.by_label],
        }
