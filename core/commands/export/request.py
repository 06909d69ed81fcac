"""The request of `despur export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.commands.request import About
from despur.core.commands.trial.request import REMEDIES_HELP, RemedyOptions, TrialRequest
from despur.core.repair.remedies.registry import ADD


@dataclass(frozen=True, kw_only=True)
class ExportRequest(RemedyOptions):
    """Write the repaired training rows, or other rows in their place."""

    COMMAND: ClassVar[str] = "export"

    out: Annotated[Path, About("A .csv, .tsv, .jsonl or .parquet file.", "OUT", positional=True, is_output=True)]
    remedy: Annotated[str | None, About(f"{REMEDIES_HELP} [default: the last trial's recommendation]", "NAME")] = None
    as_input: Annotated[bool, About("Keep the input's exact shape, for the same training script.")] = False
    all_rows: Annotated[bool, About("Write the test rows too, for the final fit.")] = False
    round: Annotated[int | None, About("Export this trial's repair, even if it is out of date.", "N")] = None
    probes: Annotated[bool, About("Write test rows with the spurious terms inserted and removed instead.")] = False
    labelled: Annotated[bool, About("Write the labelled production rows instead.")] = False
    wanted: Annotated[bool, About("Write which terms lack rows of which label instead.")] = False
    source: Annotated[
        Path | None,
        About("With `wanted`: pick the rows of this file that are most worth labelling.", "PATH", name="from"),
    ] = None
    spreadsheet: Annotated[bool, About("Keep cells that start with = + - @ from running as formulas.")] = False

    def as_trial(self) -> TrialRequest:
        """Return the request of a trial that would try the same repair."""
        remedy = self.remedy or (ADD if self.add else None)
        return TrialRequest(
            remedies=(remedy,) if remedy else (),
            filter=self.filter,
            sigma=self.sigma,
            strengths=self.strengths,
            add=self.add,
        )
