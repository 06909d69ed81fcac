"""The results of single tests, as they are stored and given as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = Literal["repair", "leave", "undecided"]


@dataclass(frozen=True)
class Check:
    """One line of a gate: what was tested, and what was found."""

    test: str
    term: str
    passed: bool
    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    made: bool = True
    """False where nothing was measured. The text then says why."""

    @classmethod
    def unknown(cls, test: str, term: str, why: str) -> "Check":
        """Return a test that was asked for and could not be made. It never passes."""
        return cls(test, term, False, why, made=False)

    @classmethod
    def note(cls, test: str, term: str, text: str) -> "Check":
        """Return a remark on something that nobody asked to be tested."""
        return cls(test, term, True, text, made=False)

    def to_json(self) -> dict[str, Any]:
        found = {"test": self.test, "term": self.term, "passed": self.passed, "made": self.made, "text": self.text}
        return found | self.facts


@dataclass(frozen=True)
class Probed:
    """How a term was tested, and what it does to the original model."""

    term: str
    label: str
    leans: bool
    """Whether its training rows have some label more often, or less often, than chance allows."""
    companions: list[str]
    allowance: float
    margin: float
    """Half the interval of the original model's reliance on validation rows."""
    on_real_rows: bool = False
    away: bool = False
    """Whether it takes predictions away from the label, rather than to it."""
    reliance: float | None = None
    member_of: str | None = None
    lookalikes: list[str] = field(default_factory=list)
    """Other spellings that go with the same label and have no verdict."""
