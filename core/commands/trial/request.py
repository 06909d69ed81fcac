"""The request of `despur trial`, and the choice of remedies that it shares with `despur export`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, ClassVar, Self

from despur.core.commands.options import (
    By,
    GoalMetric,
    LabelColumn,
    ModelOptions,
    Positive,
    Require,
    Sigma,
    TextColumns,
    Tolerance,
    one_of,
)
from despur.core.commands.request import About, DeclaredOption, Request
from despur.core.errors import InputError, Option, require_choice
from despur.core.files.options import ReadOptions
from despur.core.proof.goal import require_share
from despur.core.repair.remedies.registry import REMEDIES, remedy_options
from despur.core.repair.trial.plan import CONTROLS
from despur.core.workspace.rows.further_files import ScoringOptions

DEFAULT_SEEDS = 3
REMEDIES_HELP = one_of(REMEDIES)


@dataclass(frozen=True, kw_only=True)
class RemedyOptions(Request):
    """Which terms to repair, and how strongly."""

    ENTRIES_FIELD: ClassVar[str] = "strengths"

    filter: Annotated[str | None, About("Use this method's outliers in place of the verdicts.", "METHOD")] = None
    sigma: Sigma = None
    add: Annotated[Path | None, About("Labelled rows of your own, for the remedy add.", "PATH")] = None
    strengths: Mapping[str, float] = field(default_factory=dict)
    """The options of single remedies, by name."""

    @classmethod
    def entries(cls) -> list[DeclaredOption]:
        """Return an option for each one in the registry of remedies."""
        return [
            DeclaredOption(name, About(f"For {remedy}: {option.about}", "X"), float, False, None, "Remedies", True)
            for name, (remedy, option) in remedy_options().items()
        ]


@dataclass(frozen=True, kw_only=True)
class TrialRequest(RemedyOptions, ModelOptions):
    """Retrain under several remedies, and compare the models.

    The goal, the bounds and the tolerance hold for this trial alone, beside the bounds that the workspace keeps.
    """

    COMMAND: ClassVar[str] = "trial"

    remedies: Annotated[
        tuple[str, ...], About(f"{REMEDIES_HELP} Repeatable. [default: all that suit]", "NAME", name="remedy")
    ] = ()
    seeds: Annotated[
        int | None, About("Models for each remedy. [default: 1, and 3 for those that can win]", "N", minimum=1)
    ] = None
    evaluate: Annotated[tuple[Path, ...], About("Another labelled file to score on.", "PATH", name="eval")] = ()
    production: Annotated[Path | None, About("Labelled production rows: half choose, and half report.", "PATH")] = None
    goal: GoalMetric = None
    require: Require = ()
    tolerance: Tolerance = None
    quick: Annotated[bool, About("Try only the promising remedies, without controls.")] = False
    by: By = ()
    positive: Positive = None
    text: TextColumns = ()
    label: LabelColumn = None
    control: Annotated[
        str, About("A control copies the change in label balance, only in size, or none is run.", "KIND")
    ] = "balance"
    choose_with_cnn: Annotated[bool, About("Choose the remedy with the CNN, and confirm only that one.")] = False
    estimate: Annotated[bool, About("For a Hugging Face model, only say how long it would take.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.remedies:
            require_choice(name, REMEDIES, "remedy")
        require_share(self.tolerance)
        require_choice(self.control, CONTROLS, "control")
        for name, value in self.strengths.items():
            self._check_strength(name, value)
        if self.add and self.remedies and not any(map(_takes_rows, self.remedies)):
            raise InputError(Option("add"), " is for ", Option("remedy", "add"), ".")

    @property
    def scoring(self) -> ScoringOptions:
        """How the further files are read and reported on."""
        return ScoringOptions(ReadOptions(self.text, self.label, label_map=self.label_map), self.by, self.positive)

    def only(self, remedy: str) -> Self:
        """Return the same request for one remedy, without the options of the others."""
        add = self.add if _takes_rows(remedy) else None
        return replace(self, remedies=(remedy,), strengths=dict(self.strengths_of(remedy)), add=add)

    def with_the_cnn(self) -> Self:
        """Return the same request for the default CNN, whatever options the model had."""
        defaults = {option.name: option.default for option in fields(ModelOptions) if option.name != "label_map"}
        return replace(self, **defaults | {"model": "cnn"})  # type: ignore[arg-type]

    def strengths_of(self, remedy: str) -> tuple[tuple[str, float], ...]:
        """Return the options that were given for one remedy, by name."""
        names = {option.name for option in REMEDIES[remedy].options}
        return tuple(sorted((name, float(value)) for name, value in self.strengths.items() if name in names))

    def _check_strength(self, name: str, value: float) -> None:
        """Raise unless a remedy's option is known, is a share, and suits the remedies that are named."""
        remedy, option = remedy_options()[require_choice(name, remedy_options(), "option of a remedy")]
        if option.excludes in self.strengths:
            raise InputError("Give ", Option(name), " or ", Option(str(option.excludes)), ", not both.")
        if not 0 <= value <= 1:
            raise InputError(Option(name), " is a share from 0 to 1, such as 0.8.")
        if self.remedies and remedy not in self.remedies:
            raise InputError(Option(name), " is for ", Option("remedy", remedy), ".")


def _takes_rows(remedy: str) -> bool:
    """Return whether a remedy can use rows that the user adds."""
    return REMEDIES[remedy].needs_rows or REMEDIES[remedy].combines
