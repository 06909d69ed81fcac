"""What one model of a trial predicted, as one file."""

from dataclasses import asdict, fields
from pathlib import Path

from despur.core.errors import Unusable
from despur.core.models.pretrained_heads import head_from_json, head_to_json
from despur.core.proof.shortcuts.reactions import Reactions
from despur.core.repair.trial.predictions import Facts, Predictions

from .code_stamp import code_stamp
from .disk import as_record, read_arrays, write_arrays

_REACTION_FIELDS = ("validation", "test", "by_chance")
"""The fields of `Predictions` that each hold a `Reactions`."""
_REACTION_ARRAYS = [part.name for part in fields(Reactions)]


def save_predictions(path: Path, predictions: Predictions) -> None:
    """Write a model's predictions to a file."""
    arrays = {f"logits {number}": logits for number, logits in enumerate(predictions.logits)}
    for name in _REACTION_FIELDS:
        reactions = getattr(predictions, name)
        arrays |= {f"{name} {part}": getattr(reactions, part) for part in _REACTION_ARRAYS}
    arrays["stressed rows"] = predictions.stressed_rows
    facts = {
        "sets": len(predictions.logits),
        "head": head_to_json(predictions.head),
        "facts": asdict(predictions.facts),
        "code": code_stamp(),
    }
    write_arrays(path, arrays, facts)


def load_predictions(path: Path) -> Predictions:
    """Return the predictions in a file, or raise `Unusable` if it is missing, damaged or made by other code."""
    arrays, stored = read_arrays(path)
    if stored.get("code") != code_stamp():
        raise Unusable("other code made these predictions")

    def reactions(name: str) -> Reactions:
        """Return the reactions that were stored for one field."""
        return Reactions(*(arrays[f"{name} {part}"] for part in _REACTION_ARRAYS))

    validation, test, by_chance = map(reactions, _REACTION_FIELDS)
    logits = [arrays[f"logits {number}"] for number in range(stored["sets"])]
    facts = as_record(stored["facts"], Facts)
    head = head_from_json(stored["head"])
    return Predictions(head, logits, arrays["stressed rows"], validation, test, by_chance, facts)
