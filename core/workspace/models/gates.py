"""The gate of a saved model: what it was proven on, kept beside its folder so that the model alone can be published."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.task import Record
from despur.core.errors import Command, InputError, Unusable
from despur.core.proof.checks import Check, Outcome
from despur.core.proof.evidence import Answers, Kind
from despur.core.proof.goal import Goal
from despur.core.proof.round import LabelRecall
from despur.core.proof.shortcuts.probes import Probe
from despur.core.workspace.storage.disk import as_record, digest, read_arrays, read_json, write_arrays, write_json
from despur.core.workspace.storage.migration import upgraded_goal

GATE_FILE = "despur-gate.json"
ROWS_FILE = "despur-rows.json"
PAGE_FILE = "report.html"
ANSWERS_FILE = "despur-answers.safetensors"
GATE_FILES = (GATE_FILE, ROWS_FILE, PAGE_FILE, ANSWERS_FILE)

LEARNED_KINDS = (Kind.PRODUCTION, Kind.COMPLAINTS)
"""The kinds of set whose rows a saved model has learned."""

_FORMAT = 2
_KINDS_IN_FORMAT_1 = {
    "production": Kind.PRODUCTION,
    "complaints": Kind.COMPLAINTS,
    "corpus": Kind.HELD_OUT,
    "test": Kind.TEST,
}
# A model card or a licence may be edited before the folder is published.
_UNCHECKED_NAMES = ("*.md", "LICENSE*", "NOTICE*", ".*")


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What a model was held to, and how it did. It holds none of the user's rows."""

    format: int = _FORMAT
    model: str = ""
    """The model's id in the workspace that made it."""
    goal: Goal
    outcome: Outcome | None = None
    """None in a gate of format 1, which recorded neither that nor the files."""
    tests: list[Check] = field(default_factory=list)
    by_label: list[LabelRecall] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of the model."""
    complaints: int
    wrong_complaints: int
    """How many of the complaints the model got wrong when it was saved."""
    terms: list[str] = field(default_factory=list)
    rows: str | None = None
    """The digest of the file of rows, if one was written."""


@dataclass(frozen=True)
class StoredSet:
    """One set of labelled rows."""

    name: str
    kind: Kind
    records: list[Record]
    groups: list[int]


@dataclass(frozen=True)
class Shortcuts:
    """All that it takes to test the spurious terms again without the corpus."""

    records: list[Record]
    probes: list[Probe]
    neutral: list[Probe]
    limits: list[float]
    """The most reliance on each term that passes."""
    is_pretrained: bool


@dataclass(frozen=True)
class GateRows:
    """The user's rows that a model was proven on. The user may save a gate without them."""

    sets: list[StoredSet]
    shortcuts: Shortcuts | None = None


@dataclass(frozen=True)
class GateAnswers:
    """For each of the sets, the answers of the model that was live and those of the saved one."""

    live: list[Answers]
    saved: list[Answers]
    """On the production rows these are cross-fitted. A gate of format 1 has none."""
    learned: Array
    """The hash of each row that the saved model learned from."""


@dataclass(frozen=True)
class OpenGate:
    """A gate, with the rows and the answers that are stored beside it."""

    gate: Gate
    rows: GateRows | None
    """None where the rows were left out, or are no longer those that were saved."""
    answers: GateAnswers


def gate_folder(model: Path) -> Path:
    """Return the folder beside a model's that has its page and its gate."""
    if model.name in ("", ".."):
        model = model.resolve()
    return model.with_name(f"{model.name}.despur")


def text_hashes(records: Iterable[Record]) -> Array:
    """Return an int64 for each record's texts, which is equal where only their case and spacing differ."""
    hashes = []
    for record in records:
        words = " ".join(record[:-1]).casefold().split()
        normalised = " ".join(words).encode(errors="replace")
        hashes.append(hashlib.blake2b(normalised, digest_size=8).digest())
    return np.frombuffer(b"".join(hashes), "<i8")


def file_digests(model: Path) -> dict[str, str]:
    """Return the SHA-256 of each file that may bear on the model's answers, by its path within the folder."""
    digests = {}
    for path in sorted(model.rglob("*")):
        relative = path.relative_to(model)
        if path.is_file() and not any(map(_is_unchecked, relative.parts)):
            with path.open("rb") as file:
                digests[relative.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _is_unchecked(name: str) -> bool:
    return any(Path(name).match(pattern) for pattern in _UNCHECKED_NAMES)


def changed_files(model: Path, gate: Gate) -> list[str]:
    """Return the model's files that are no longer as they were proven. A file that was added since does not count."""
    current = file_digests(model)
    return [name for name, proven in gate.files.items() if current.get(name) != proven]


def write_gate(model: Path, gate: Gate, rows: GateRows | None, answers: GateAnswers, page: str | None) -> None:
    """Write the folder beside a model's: the rows and the page if they are given, the answers, and last the gate."""
    folder = gate_folder(model)
    folder.mkdir(exist_ok=True)
    rows_digest = None
    arrays = {"learned": answers.learned}
    if rows is not None:
        stored_rows = msgspec.to_builtins(rows)
        # The rows go under their own name at once, so that a kill leaves no stray copy of them.
        (folder / ROWS_FILE).write_text(json.dumps(stored_rows))
        rows_digest = digest(stored_rows)
        arrays |= _answer_arrays("live", answers.live) | _answer_arrays("saved", answers.saved)
    if page is not None:
        (folder / PAGE_FILE).write_text(page, "utf-8", errors="replace")
    write_arrays(folder / ANSWERS_FILE, arrays, {})
    write_json(folder / GATE_FILE, msgspec.to_builtins(replace(gate, rows=rows_digest)), indent=2)


def _answer_arrays(side: str, answers_by_set: list[Answers]) -> dict[str, Array]:
    """Return the answers of the "live" or the "saved" model to each set, as named arrays."""
    arrays: dict[str, Array] = {}
    for number, answers in enumerate(answers_by_set):
        arrays |= {f"{side} {number} {name}": array for name, array in vars(answers).items()}
    return arrays


def _answers_in(arrays: dict[str, Array], side: str, set_count: int) -> list[Answers]:
    """Return the answers that `_answer_arrays` named."""
    names = [part.name for part in fields(Answers)]
    return [Answers(*(arrays[f"{side} {number} {name}"] for name in names)) for number in range(set_count)]


def read_gate(model: Path) -> Gate | None:
    """Return a model's gate, or None if it has none. One of format 1 stands in the model's own folder."""
    for folder in (gate_folder(model), model):
        if not (folder / GATE_FILE).exists():
            continue
        try:
            stored = as_record(read_json(folder / GATE_FILE), dict[str, Any])
            if "format" not in stored:
                stored |= {"format": 1, "goal": upgraded_goal(stored.get("goal") or {}), "rows": None}
            gate = as_record(stored, Gate)
        except Unusable as error:
            raise _damaged_gate(model, error) from None
        if gate.format > _FORMAT:
            raise InputError(f"The gate of {model} is from a newer despur. Upgrade despur.")
        return gate
    return None


def open_gate(model: Path) -> OpenGate | None:
    """Return a model's gate with its rows and answers, or None if it has none."""
    gate = read_gate(model)
    if gate is None:
        return None
    try:
        return _open_format_1(model, gate) if gate.format == 1 else _open(gate_folder(model), gate)
    except (Unusable, KeyError) as error:
        raise _damaged_gate(model, error) from None


def _open(folder: Path, gate: Gate) -> OpenGate:
    """Read the answers in a gate's folder, and its rows if they are still those that the gate names."""
    arrays, _ = read_arrays(folder / ANSWERS_FILE)
    stored_rows = read_json(folder / ROWS_FILE) if (folder / ROWS_FILE).exists() else None
    rows = None
    if stored_rows is not None and digest(stored_rows) == gate.rows:
        rows = as_record(stored_rows, GateRows)
    set_count = len(rows.sets) if rows else 0
    live = _answers_in(arrays, "live", set_count)
    saved = _answers_in(arrays, "saved", set_count)
    return OpenGate(gate, rows, GateAnswers(live, saved, arrays["learned"]))


@dataclass(frozen=True)
class _Format1Set:
    """One set of labelled rows, as a gate of format 1 stored it."""

    name: str
    kind: str
    records: list[Record]
    original: list[list[float]]
    """The live model's probabilities, rows × labels."""


def _open_format_1(model: Path, gate: Gate) -> OpenGate:
    """Read the rows of a gate of format 1. It has only the live model's probabilities, so the caller must decide."""
    rows_file = model / ROWS_FILE
    old_sets = as_record(read_json(rows_file), list[_Format1Set]) if rows_file.exists() else []
    sets = [StoredSet(old.name, _KINDS_IN_FORMAT_1[old.kind], old.records, []) for old in old_sets]
    live = []
    for old in old_sets:
        probabilities = np.array(old.original)
        live.append(Answers(np.empty(0), probabilities, np.log(probabilities + 1e-9)))
    learned = [record for stored in sets if stored.kind in LEARNED_KINDS for record in stored.records]
    return OpenGate(gate, GateRows(sets) if sets else None, GateAnswers(live, [], text_hashes(learned)))


def _damaged_gate(model: Path, error: Exception) -> InputError:
    return InputError(f"The gate of {model} is damaged ({error}). To write it again, ", Command("save", "FOLDER"))
