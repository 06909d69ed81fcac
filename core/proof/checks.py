"""The results of single tests, as they are stored and given as JSON."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Self

Outcome = Literal["repair", "leave", "undecided"]
"""What a round advises: take a remedy, leave the live model as it is, or bring more evidence."""


class CheckKind(StrEnum):
    """What a test is of. The values are stored, and `check` shows them."""

    DATA = "data"
    """A spurious term no longer gives the label away in the training rows."""
    MODEL = "model"
    """A spurious term no longer changes the model's predictions."""
    GOAL = "goal"
    """The model gains on the live one."""
    LABEL = "label"
    """No label loses more recall than is tolerated."""
    COMPLAINTS = "complaints"
    """The complaints that were right still are."""
    BOUND = "eval"
    """A metric keeps to its floor or its ceiling."""
    SLICES = "slices"
    """Slices of a file had too few rows to test a bound on."""
    VERDICT = "verdict"
    """Each strong candidate has a verdict, and no remedy goes beyond one."""
    ROWS = "rows"
    """A remedy leaves enough training rows."""
    PROOF = "proof"
    """A saved model was proven."""
    WEIGHTS = "weights"
    """A saved model's files are those that were proven."""
    ANSWERS = "answers"
    """A saved model still answers as it did when it was proven."""
    COST = "cost"
    """There were too few test rows to tell what a model costs on them."""
    SPELLING = "spelling"
    """A word looks like a spurious term, and has no verdict."""
    NOTHING = "nothing"
    """There was nothing to test."""
    # Only rounds and gates of formats 1 to 3 have these.
    HARM = "harm"
    """A remedy did not lower a metric."""
    SKILL = "skill"
    """A model does better than chance."""


@dataclass(frozen=True)
class Check:
    """One line of a gate: what was tested, and what was found."""

    test: CheckKind
    term: str
    """What was tested: a term, or else a label, a bound or a set of rows."""
    passed: bool
    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    """The figures behind the text."""
    made: bool = True
    """False where nothing was measured. The text then says why."""

    @classmethod
    def unknown(cls, test: CheckKind, term: str, why: str) -> Self:
        """Return a test that was asked for and could not be made. It never passes."""
        return cls(test, term, False, why, made=False)

    @classmethod
    def note(cls, test: CheckKind, term: str, text: str) -> Self:
        """Return a remark on something that nobody asked to be tested."""
        return cls(test, term, True, text, made=False)

    def to_json(self) -> dict[str, Any]:
        """Return the check as plain values, with its facts beside its fields."""
        fields = {"test": self.test, "term": self.term, "passed": self.passed, "made": self.made, "text": self.text}
        return fields | self.facts


@dataclass(frozen=True)
class Probed:
    """How a term was tested, and what it does to the original model."""

    term: str
    label: str
    """The label that it moves predictions to, or away from."""
    leans: bool
    """Whether its training rows have some label more often, or less often, than chance allows."""
    companions: list[str]
    """The words that come with it, and were inserted with it."""
    allowance: float
    """The most that a model may rely on it."""
    margin: float
    """Half the interval of the original model's reliance on validation rows."""
    on_real_rows: bool = False
    """Whether it cannot be inserted, so that rows with it were compared with rows without."""
    away: bool = False
    """Whether it takes predictions away from the label, rather than to it."""
    reliance: float | None = None
    """The share of predictions that it changes, less the share that a neutral word does. None if no row can change."""
    member_of: str | None = None
    """The set that has the verdict, where the term is one of its members."""
    lookalikes: list[str] = field(default_factory=list)
    """Other spellings that go with the same label and have no verdict."""
