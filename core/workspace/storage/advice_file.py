"""What `suggest` last found, as one file, so that the app and the report need no model."""

from dataclasses import asdict, dataclass
from pathlib import Path

from despur.core.arrays import Array
from despur.core.errors import Message, Unusable
from despur.core.find.suggest.belief import SIGNALS, Beliefs
from despur.core.find.suggest.concepts import Concept

from .disk import read_arrays, write_arrays

ADVICE_FILE = "advice.safetensors"
_BELIEF_ARRAYS = ("rows", "stakes", "signals", "vectors")
"""The fields of `Beliefs` that are arrays, in the order of its constructor."""


@dataclass(frozen=True, eq=False)
class Advice:
    """The result of `suggest`: how likely each term is to be spurious, and the sets that it proposes."""

    beliefs: Beliefs
    candidates: int
    """How many terms at the start of `beliefs` are candidates. The others were asked about, or judged."""
    concepts: list[Concept]
    words: list[str]
    word_vectors: Array
    notes: list[Message]
    """Messages on what `suggest` had to do without."""
    key: str = ""
    """A digest of all that the advice was made from."""


def save_advice(path: Path, advice: Advice) -> None:
    """Write the advice to a file."""
    arrays = {name: getattr(advice.beliefs, name) for name in _BELIEF_ARRAYS}
    arrays["word vectors"] = advice.word_vectors
    facts = {
        "candidates": advice.candidates,
        "words": advice.words,
        "notes": advice.notes,
        "key": advice.key,
        "terms": advice.beliefs.terms,
        "labels": advice.beliefs.labels,
        "concepts": [asdict(concept) for concept in advice.concepts],
        "signals": list(SIGNALS),
    }
    write_arrays(path, arrays, facts)


def load_advice(folder: Path) -> Advice | None:
    """Return the advice in a cache folder, or None if it is missing, damaged, or made from other signals."""
    try:
        arrays, facts = read_arrays(folder / ADVICE_FILE)
    except Unusable:
        return None
    if facts["signals"] != list(SIGNALS):
        return None
    return Advice(
        beliefs=Beliefs(facts["terms"], facts["labels"], *(arrays[name] for name in _BELIEF_ARRAYS)),
        candidates=facts["candidates"],
        concepts=[Concept(**concept) for concept in facts["concepts"]],
        words=facts["words"],
        word_vectors=arrays["word vectors"],
        notes=facts["notes"],
        key=facts["key"],
    )
