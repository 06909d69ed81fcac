"""What is registered, for help texts and menus. It loads nothing heavy."""

from ..detect.registry import DEFAULT, DETECTORS
from ..features.registry import pattern_spellings
from ..models.registry import COLUMN, MODELS, model_entry, model_names, must_be_named
from ..remedy.registry import REMEDIES, remedies_for_a_term, remedies_for_data, remedy_options

__all__ = [
    "COLUMN",
    "DEFAULT",
    "DETECTORS",
    "REMEDIES",
    "model_entry",
    "model_names",
    "must_be_named",
    "pattern_spellings",
    "plain_models",
    "remedies_for_a_term",
    "remedies_for_data",
    "remedy_options",
]


def plain_models() -> list[str]:
    """Those whose name is all that they need."""
    return [name for name, entry in MODELS.items() if not entry.location]
