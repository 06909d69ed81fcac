"""Says how to put a saved fix to use."""

from pathlib import Path

from despur.core.repair.fix.records import Fix
from despur.core.report.fix_summary import threshold_rule
from despur.core.workspace.models.folders import PICKLE_FILE, read_written


def loading_advice(folder: Path, record: Fix) -> str:
    """Return a sentence on how to load the folder's model, or on the threshold that its files lack."""
    if not read_written(folder).applies_threshold:
        return f"The files lack the threshold, so apply it where you call the model: {threshold_rule(record)}."
    if (folder / PICKLE_FILE).exists():
        return f"pickle.load reads the model from its {PICKLE_FILE}."
    if record.name.startswith(("hf:", "py:")):
        return "It loads wherever your model did."
    return "despur.load opens it."
