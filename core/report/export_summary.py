"""What an export holds, what it lacks, and how to train on it."""

from collections.abc import Iterator, Mapping
from typing import Any

from despur.core.display import counted, listed


def export_lines(manifest: Mapping[str, Any]) -> Iterator[str]:
    """Yield what was written, and then what the user must know to train and predict with it."""
    how = "as test insertions" if manifest.get("probes") else f"repaired by {manifest['remedy']}"
    rows = counted(manifest["rows"], manifest.get("unit", "row"))
    yield f"Wrote {rows} to {manifest['path']}, {how}, and its manifest beside it."
    if left_out := manifest.get("left_out"):
        causes = [f"{count:,} {cause}" for cause, count in left_out.items()]
        yield f"Left out: {'; '.join(causes)}."
    if manifest.get("weight_column"):
        yield (
            f"Train with the column '{manifest['weight_column']}' as sample weights. TRL and the Hugging Face Trainer "
            "ignore weights, so for them use the remedy balance."
        )
    if manifest.get("rows_added"):
        added_column, origin_column = manifest["added_columns"]
        yield (
            f"{manifest['rows_added']:,} are added, as '{added_column}' says. "
            f"Rows of one '{origin_column}' must stay on one side of a split."
        )
    if not manifest.get("apply_before_prediction"):
        return
    if manifest.get("plan"):
        terms = listed(manifest["prediction_terms"])
        yield f"Before prediction, edit only {terms}; despur.TermFilter(MANIFEST) does it."
    else:
        yield "Make the same edit to all text before prediction; despur.TermFilter does it."
