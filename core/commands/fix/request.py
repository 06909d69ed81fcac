"""The request of `despur fix`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.commands.options import FileOptions, GoalMetric, LabelColumn, LabelMap, Positive, Require, Tolerance
from despur.core.commands.request import About
from despur.core.proof.goal import require_share
from despur.core.workspace.statement import Statement


@dataclass(frozen=True, kw_only=True)
class FixRequest(FileOptions):
    """Mend the live model, prove the result, and save it."""

    COMMAND: ClassVar[str] = "fix"

    error: Annotated[tuple[str, ...], About("A sentence that the model gets wrong. Repeatable.", "TEXT")] = ()
    errors: Annotated[Path | None, About("A file of rows that it gets wrong.", "PATH")] = None
    should: Annotated[str | None, About("The right label of complaints that have none.", "LABEL")] = None
    production: Annotated[
        Path | None, About("A log or a random sample of what the model meets in use. It needs no labels.", "PATH")
    ] = None
    reviewed: Annotated[Path | None, About("The review.csv of the last run, with your labels in it.", "FILE")] = None
    goal: GoalMetric = None
    require: Require = ()
    tolerance: Tolerance = None
    withdraw: Annotated[
        tuple[str, ...], About("Take back a bound, a goal, a complaint or a file of production rows.", "WHAT")
    ] = ()
    out: Annotated[
        Path | None,
        About(
            "For the fixed model. [default: fixed, then fixed-2 for another model, and so on]",
            "FOLDER",
            short="o",
            is_output=True,
            is_carried_over=True,
        ),
    ] = None
    threshold: Annotated[
        float | None,
        About(
            "Flag rows over this probability. [default: chosen for the goal]",
            "X",
            minimum=1e-6,
            maximum=1 - 1e-6,
            is_carried_over=True,
        ),
    ] = None
    no_rows: Annotated[bool, About("Keep your rows out of the gate and the page.", is_carried_over=True)] = False
    forget: Annotated[bool, About("Start afresh, without the rows and the goal of earlier runs.")] = False
    positive: Positive = None
    label: LabelColumn = None
    label_map: LabelMap = None
    model: Annotated[str | None, About("Without an audit: the model's folder, hf:NAME or py:module:name.", "NAME")] = (
        None
    )
    writes_sheet: bool = True
    """Whether the rows to label go into a CSV. The app shows them itself."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_share(self.tolerance)

    @property
    def named_models(self) -> tuple[str | None, ...]:
        """The live model, if it was given."""
        return (self.model,)

    @property
    def statement(self) -> Statement:
        """The part of the request that the workspace keeps for later runs: the rows and the goal."""
        return Statement(
            errors=self.errors,
            texts=self.error,
            should=self.should,
            production=self.production,
            goal=self.goal,
            required=self.require,
            positive=self.positive,
            withdrawn=self.withdraw,
            forget=self.forget,
            reading=replace(self.read_options(), label=self.label, label_map=self.label_map),
        )
