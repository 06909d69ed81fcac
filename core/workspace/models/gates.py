"""The gate of a saved model: what it was proven on, kept beside its folder so that the model alone can be published."""

import hashlib
import json
from collections.abc import Iterable, Sequence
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

GATE_FILE, ROWS_FILE, PAGE_FILE = "despur-gate.json", "despur-rows.json", "report.html"
ANSWERS_FILE = "despur-answers.safetensors"
GATE_FILES = (GATE_FILE, ROWS_FILE, PAGE_FILE, ANSWERS_FILE)
_FORMAT = 2
# A model card or a licence may be edited before the folder is published.
_PROSE = ("*.md", "LICENSE*", "NOTICE*", ".*")


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What a model was held to, and how it did. It holds none of the user's rows."""

    format: int = _FORMAT
    model: str = ""
    """Its id in the workspace that made it."""
    goal: Goal
    outcome: Outcome | None = None
    """None in a gate of format 1, which recorded neither that nor the files."""
    tests: list[Check] = field(default_factory=list)
    by_label: list[LabelRecall] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of the model."""
    complaints: int
    wrong_complaints: int
    """As the model was saved."""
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
    """The user's rows, which they may leave out."""

    sets: list[StoredSet]
    shortcuts: Shortcuts | None = None


@dataclass(frozen=True)
class GateAnswers:
    """For each of the sets, the answers of the model that was live and those of the saved one."""

    live: list[Answers]
    saved: list[Answers]
    """Cross-fitted on the production rows. A gate of format 1 has none."""
    learned: Array
    """The hash of each row that the saved model learned from."""


@dataclass(frozen=True)
class OpenGate:
    """A gate with what stands beside it."""

    gate: Gate
    rows: GateRows | None
    """None where they were left out, or are no longer those that were saved."""
    answers: GateAnswers


def gate_folder(model: Path) -> Path:
    """Return the folder beside a model's that has its page and its gate."""
    model = model.resolve() if model.name in ("", "..") else model
    return model.with_name(f"{model.name}.despur")


def text_hashes(records: Iterable[Record]) -> Array:
    """Return a number for each record's texts, which is equal where only their case and spacing differ."""
    texts = (" ".join(" ".join(record[:-1]).casefold().split()).encode(errors="replace") for record in records)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<i8")


def file_digests(model: Path) -> dict[str, str]:
    """Return the SHA-256 of each file that may bear on the model's answers."""
    digests = {}
    for path in sorted(model.rglob("*")):
        inner = path.relative_to(model)
        if path.is_file() and not any(Path(part).match(pattern) for part in inner.parts for pattern in _PROSE):
            with path.open("rb") as file:
                digests[inner.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def changed_files(model: Path, gate: Gate) -> list[str]:
    """Return the model's files that are no longer as they were proven. A further file, such as an export, is none."""
    now = file_digests(model)
    return [name for name, proven in gate.files.items() if now.get(name) != proven]


def write_gate(model: Path, gate: Gate, rows: GateRows | None, answers: GateAnswers, page: str | None) -> None:
    """Write the folder beside a model's. The rows go under their own name at once, so a kill leaves no stray copy."""
    folder = gate_folder(model)
    folder.mkdir(exist_ok=True)
    stored = None if rows is None else msgspec.to_builtins(rows)
    if stored is not None:
        (folder / ROWS_FILE).write_text(json.dumps(stored))
    if page is not None:
        (folder / PAGE_FILE).write_text(page, "utf-8", errors="replace")
    arrays = {"learned": answers.learned}
    for side, of_sets in (("live", answers.live), ("saved", answers.saved)) if rows else ():
        for number, of_set in enumerate(of_sets):
            arrays |= {f"{side} {number} {name}": array for name, array in vars(of_set).items()}
    write_arrays(folder / ANSWERS_FILE, arrays, {})
    gate = replace(gate, rows=None if stored is None else digest(stored))
    write_json(folder / GATE_FILE, msgspec.to_builtins(gate), indent=2)


def read_gate(model: Path) -> Gate | None:
    """Return a model's gate, or None if it has none. One of format 1 stands in the model's own folder."""
    for folder in (gate_folder(model), model):
        if (folder / GATE_FILE).exists():
            try:
                stored = as_record(read_json(folder / GATE_FILE), dict[str, Any])
                if "format" not in stored:
                    stored |= {"format": 1, "goal": upgraded_goal(stored.get("goal") or {}), "rows": None}
                gate = as_record(stored, Gate)
            except Unusable as error:
                raise _damaged(model, error) from None
            if gate.format > _FORMAT:
                raise InputError(f"The gate of {model} is from a newer despur. Upgrade despur.")
            return gate
    return None


def open_gate(model: Path) -> OpenGate | None:
    """Return a model's gate with its rows and answers, or None if it has none."""
    if (gate := read_gate(model)) is None:
        return None
    try:
        return _of_format_1(model, gate) if gate.format == 1 else _opened(gate_folder(model), gate)
    except (Unusable, KeyError) as error:
        raise _damaged(model, error) from None


def _opened(folder: Path, gate: Gate) -> OpenGate:
    arrays = read_arrays(folder / ANSWERS_FILE)[0]
    stored = read_json(folder / ROWS_FILE) if (folder / ROWS_FILE).exists() else None
    rows = as_record(stored, GateRows) if stored is not None and digest(stored) == gate.rows else None

    def answers(side: str) -> list[Answers]:
        numbers = range(len(rows.sets) if rows else 0)
        return [Answers(*(arrays[f"{side} {number} {part.name}"] for part in fields(Answers))) for number in numbers]

    return OpenGate(gate, rows, GateAnswers(answers("live"), answers("saved"), arrays["learned"]))


@dataclass(frozen=True)
class _SetOfFormat1:
    name: str
    kind: str
    records: list[Record]
    original: list[list[float]]


def _of_format_1(model: Path, gate: Gate) -> OpenGate:
    """Its sets have the live model's probabilities alone. The caller decides from those."""
    parts = as_record(read_json(model / ROWS_FILE), list[_SetOfFormat1]) if (model / ROWS_FILE).exists() else []
    kinds = {"production": Kind.PRODUCTION, "complaints": Kind.COMPLAINTS, "corpus": Kind.HELD_OUT, "test": Kind.TEST}
    sets = [StoredSet(part.name, kinds[part.kind], part.records, []) for part in parts]
    probabilities = [np.array(part.original) for part in parts]
    live = [Answers(np.empty(0), of_set, np.log(of_set + 1e-9)) for of_set in probabilities]
    taught: Sequence[Record] = [
        record for it in sets if it.kind in (Kind.PRODUCTION, Kind.COMPLAINTS) for record in it.records
    ]
    return OpenGate(gate, GateRows(sets) if sets else None, GateAnswers(live, [], text_hashes(taught)))


def _damaged(model: Path, error: Exception) -> InputError:
    return InputError(f"The gate of {model} is damaged ({error}). To write it again, ", Command("save", "FOLDER"))
