"""What one model of a trial predicted, as one file."""

from dataclasses import asdict, fields
from pathlib import Path

from despur.core.errors import Unusable
from despur.core.models.pretrained_heads import head_from_json, head_to_json
from despur.core.proof.shortcuts.reactions import Reactions
from despur.core.repair.trial.predictions import Facts, Predictions

from .code_stamp import code_stamp
from .disk import as_record, read_arrays, write_arrays

_REACTIONS = ("validation", "test", "by_chance")
_PARTS = [part.name for part in fields(Reactions)]


def save_predictions(path: Path, own: Predictions) -> None:
    arrays = {f"logits {number}": logits for number, logits in enumerate(own.logits)}
    arrays |= {f"{name} {part}": getattr(getattr(own, name), part) for name in _REACTIONS for part in _PARTS}
    arrays |= {"stressed rows": own.stressed_rows}
    head = head_to_json(own.head)
    write_arrays(
        path, arrays, {"sets": len(own.logits), "head": head, "facts": asdict(own.facts), "code": code_stamp()}
    )


def load_predictions(path: Path) -> Predictions:
    arrays, stored = read_arrays(path)
    if stored.get("code") != code_stamp():
        raise Unusable("other code made these predictions")
    validation, test, by_chance = (Reactions(*(arrays[f"{name} {part}"] for part in _PARTS)) for name in _REACTIONS)
    logits = [arrays[f"logits {number}"] for number in range(stored["sets"])]
    facts = as_record(stored["facts"], Facts)
    return Predictions(
        head_from_json(stored["head"]),
        logits,
        arrays["stressed rows"],
        validation,
        test,
        by_chance,
        facts,
    )
