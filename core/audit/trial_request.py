"""What a user asks of a trial, or of an export."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ..errors import InputError, Option, require_choice
from ..models.spec import ModelSpec
from ..proof.goal import require_share
from ..remedy.registry import REMEDIES, remedy_options
from ..services.further_files import Scoring
from ..trial.plan import CONTROLS

DEFAULT_SEEDS = 3


@dataclass(frozen=True, kw_only=True)
class TrialRequest:
    remedies: tuple[str, ...] = ()
    """None named means all."""
    filter: str | None = None
    """A method whose outliers stand in for the verdicts."""
    sigma: float | None = None
    options: Mapping[str, float | None] = field(default_factory=dict)
    """Of the remedies, by name. None is not given."""
    seeds: int | None = None
    """For every arm. Without it, each has one, and those that can still win have DEFAULT_SEEDS."""
    evaluate: tuple[Path, ...] = ()
    control: str = "balance"
    spec: ModelSpec | None = None
    production: Path | None = None
    """Labelled production rows: half of them choose the remedy, and the other half report."""
    goal: str | None = None
    required: tuple[str, ...] = ()
    tolerance: float | None = None
    """These hold for this trial alone, beside the bounds that the workspace keeps."""
    scoring: Scoring = field(default_factory=Scoring)
    add: Path | None = None
    """Labelled rows to train on too."""
    quick: bool = False
    """Whether to try only the promising remedies, without controls."""

    def __post_init__(self) -> None:
        for name in self.remedies:
            require_choice(name, REMEDIES, "remedy")
        require_share(self.tolerance)
        require_choice(self.control, CONTROLS, "control")
        for name, value in self._given.items():
            self._check_option(name, value)
        if (
            self.add
            and self.remedies
            and not any(REMEDIES[remedy].needs_rows or REMEDIES[remedy].combines for remedy in self.remedies)
        ):
            raise InputError(Option("add"), " is for ", Option("remedy", "add"), ".")
        if self.seeds is not None and self.seeds < 1:
            raise InputError(Option("seeds"), " must be 1 or more.")

    def only(self, remedy: str) -> Self:
        return replace(
            self,
            remedies=(remedy,),
            options=dict(self.options_of(remedy)),
            add=self.add if REMEDIES[remedy].needs_rows or REMEDIES[remedy].combines else None,
        )

    @property
    def _given(self) -> dict[str, float]:
        return {name: value for name, value in self.options.items() if value is not None}

    def options_of(self, remedy: str) -> tuple[tuple[str, float], ...]:
        own = {option.name for option in REMEDIES[remedy].options}
        return tuple(sorted((name, float(value)) for name, value in self._given.items() if name in own))

    def _check_option(self, name: str, value: float) -> None:
        remedy, option = remedy_options()[require_choice(name, remedy_options(), "option of a remedy")]
        if option.excludes in self._given:
            raise InputError("Give ", Option(name), " or ", Option(str(option.excludes)), ", not both.")
        if not 0 <= value <= 1:
            raise InputError(Option(name), " is a share from 0 to 1, such as 0.8.")
        if self.remedies and remedy not in self.remedies:
            raise InputError(Option(name), " is for ", Option("remedy", remedy), ".")
