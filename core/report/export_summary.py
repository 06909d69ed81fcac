"""What an export holds, what it lacks, and how to train on it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from despur.core.display import counted, listed, with_terms_unbound
from despur.core.repair.remedies.wanted import Shortage
from despur.core.repair.trial.recipes import Treatment
from despur.core.terms.edits import Edit


@dataclass(frozen=True)
class RepairFacts:
    """What the manifest of repaired rows says of the repair. Its counts are in the `unit`."""

    treatment: Treatment
    seed: int
    all_rows: bool
    """Whether the test rows were repaired and written too."""
    unit: str
    """A 'row', or a 'pair'."""
    rows_before: int
    rows_changed: int
    rows_added: int
    left_out: dict[str, int]
    """The number of records that were not written, by the reason."""
    new_shortcuts: list[str]
    added_columns: list[str]
    """If rows were added: the column that says whether a row was, and the one that says which row it copies."""
    weight_column: str | None
    edits: list[Edit]
    apply_before_prediction: bool
    prediction_terms: list[str]
    """The terms that must be edited before prediction."""
    suggested: int = 0
    """How many of the terms were judged by no person."""
    round: int | None = None
    """The trial that the treatment comes from."""
    stale: list[str] = field(default_factory=list)
    as_input: bool = False
    """Whether the export has the shape of the input."""

    def to_json(self) -> dict[str, Any]:
        """Return the facts as the manifest has them, where the treatment's fields stand among the others."""
        treatment = self.treatment.to_json()
        del treatment["control"]
        facts = asdict(self)
        del facts["treatment"]
        return {**with_terms_unbound(treatment), **facts}


@dataclass(frozen=True)
class Exported:
    """A file that an export wrote."""

    path: Path
    rows: int
    manifest_path: Path | None = None
    """Repaired rows and probes have a manifest."""
    manifest: dict[str, Any] = field(default_factory=dict)
    repair: RepairFacts | None = None
    wanted: list[Shortage] | None = None
    """The shortages, if the file lists them or has rows to label for them."""

    def to_json(self) -> dict[str, Any]:
        """Return the export as `--json` gives it."""
        facts: dict[str, Any] = {"path": str(self.path), "rows": self.rows}
        if self.manifest_path:
            facts |= {"manifest": str(self.manifest_path), **self.manifest}
        if self.wanted is not None:
            facts["wanted"] = with_terms_unbound(list(map(asdict, self.wanted)))
        return facts


def export_lines(exported: Exported) -> Iterator[str]:
    """Yield what was written with a manifest, and then what the user must know to train and predict with it."""
    repair = exported.repair
    how = f"repaired by {repair.treatment.remedy}" if repair else "as test insertions"
    rows = counted(exported.rows, repair.unit if repair else "row")
    yield f"Wrote {rows} to {exported.path}, {how}, and its manifest beside it."
    if repair:
        yield from _repair_lines(repair)


def _repair_lines(repair: RepairFacts) -> Iterator[str]:
    """Yield what was left out or added, and what training and prediction must do."""
    if repair.left_out:
        causes = [f"{count:,} {cause}" for cause, count in repair.left_out.items()]
        yield f"Left out: {'; '.join(causes)}."
    if repair.weight_column:
        yield (
            f"Train with the column '{repair.weight_column}' as sample weights. TRL and the Hugging Face Trainer "
            "ignore weights, so for them use the remedy balance."
        )
    if repair.rows_added:
        added_column, origin_column = repair.added_columns
        yield (
            f"{repair.rows_added:,} are added, as '{added_column}' says. "
            f"Rows of one '{origin_column}' must stay on one side of a split."
        )
    if not repair.apply_before_prediction:
        return
    if repair.treatment.plan:
        yield f"Before prediction, edit only {listed(repair.prediction_terms)}; despur.TermFilter(MANIFEST) does it."
    else:
        yield "Make the same edit to all text before prediction; despur.TermFilter does it."
