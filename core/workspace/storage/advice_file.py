"""What `suggest` last found, as one file, so that the app and the report need no model."""

from dataclasses import asdict, dataclass
from pathlib import Path

from despur.core.arrays import Array
from despur.core.errors import Message, Unusable
from despur.core.find.suggest.belief import SIGNALS, Beliefs
from despur.core.find.suggest.concepts import Concept

from .disk import read_arrays, write_arrays

ADVICE_FILE = "advice.safetensors"
_ARRAYS = ("rows", "stakes", "signals", "vectors")


@dataclass(frozen=True, eq=False)
class Advice:
    beliefs: Beliefs
    candidates: int
    """The first so many terms. The others were asked about, or judged."""
    concepts: list[Concept]
    words: list[str]
    word_vectors: Array
    notes: list[Message]
    """What it lacked."""
    key: str = ""
    """Of all that it was made from."""


def save_advice(path: Path, own: Advice) -> None:
    arrays = {name: getattr(own.beliefs, name) for name in _ARRAYS} | {"word vectors": own.word_vectors}
    facts = {name: getattr(own, name) for name in ("candidates", "words", "notes", "key")}
    facts |= {"terms": own.beliefs.terms, "labels": own.beliefs.labels, "concepts": list(map(asdict, own.concepts))}
    write_arrays(path, arrays, facts | {"signals": list(SIGNALS)})


def load_advice(folder: Path) -> Advice | None:
    try:
        arrays, facts = read_arrays(folder / ADVICE_FILE)
    except Unusable:
        return None
    if facts["signals"] != list(SIGNALS):
        return None
    beliefs = Beliefs(facts["terms"], facts["labels"], *(arrays[name] for name in _ARRAYS))
    concepts = [Concept(**concept) for concept in facts["concepts"]]
    return Advice(
        beliefs, facts["candidates"], concepts, facts["words"], arrays["word vectors"], facts["notes"], facts["key"]
    )
