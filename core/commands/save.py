"""`despur save`: writes a model as a folder. A model that was tried also gets a gate, in a folder beside it."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record
from despur.core.errors import Command, DespurError, InputError, warn
from despur.core.models.model import Model
from despur.core.models.registry import model_entry, must_be_named
from despur.core.proof.evidence import Answers, EvalSet, Kind, Run
from despur.core.proof.held_out import sample_of_records
from despur.core.repair.fix.records import Fix
from despur.core.repair.patch.labelled_rows import rows_of_records
from despur.core.workspace.models.folders import Saved, read_model, write_model
from despur.core.workspace.models.gates import (
    GATE_FILES,
    file_digests,
    gate_folder,
    write_gate,
)
from despur.core.workspace.models.rulings import rounds_of, rulings
from despur.core.workspace.project import Project
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.disk import atomic_write, remove_leftovers
from despur.core.workspace.text_filter import rows_of

from .options import ModelChoice
from .request import About
from .save_gate import Proven, as_it_was_judged, gate_answers, gate_of, gate_rows

MOST_DIFFERING = 0.01
"""The share of decisions that rounding, as to 16 bits or on another processor, may change."""
REPEATED = (Kind.HELD_OUT, Kind.MODEL_LABELLED)
"""The rows on which a saved model must answer as it did when it was proven."""

# A threshold is fitted into the weights on at most this many rows of each kind.
_TYPICAL_ROWS = 500
# A decision whose logits are within this of another decision is a tie, which rounding may turn.
_NEAR_TIE = 0.05


@dataclass(frozen=True, kw_only=True)
class SaveRequest(ModelChoice):
    """Save a model, by default the latest repair, as a folder."""

    COMMAND: ClassVar[str] = "save"

    folder: Annotated[Path, About(metavar="FOLDER", positional=True, is_output=True)]
    no_rows: Annotated[bool, About("Keep your rows out of the model's gate and page.")] = False


def rows_for(saved: Saved, texts: Iterable[Any]) -> Rows:
    """Tokenise texts as a saved model reads them. They are strings or, for pairs, tuples or a data frame."""
    if hasattr(texts, "columns") and set(saved.fields) <= set(texts.columns):
        texts = texts[list(saved.fields)]  # type: ignore[index]
    return rows_of(texts, saved.tokenizer, fields=saved.fields)


def save(project: Project, request: SaveRequest) -> str:
    """Save the model, and return its id."""
    folder = request.folder
    # A Python model must be named to be imported at all, so its name alone does not ask for the unrepaired one.
    wanted = None if must_be_named(request.model or "") else request.model
    model_id = project.models.resolve(wanted or _latest_repair(project))
    require_new_folder(project, folder)
    recipe = project.models.recipes()[model_id]
    model = project.models.own(model_id)
    project = project.with_labels(recipe.new_labels)
    if recipe.spec.entry.is_user_code and model.pretrained and not recipe.is_repaired:
        raise InputError(f"{recipe.spec.name} is your own model, as you gave it. To repair it, ", Command("fix"))

    its_rulings = [ruling for ruling in rulings(project.workspace) if ruling.models[0] == model_id and ruling.tests]
    if its_rulings and recipe.is_repaired:
        ruling = its_rulings[-1]
        if not ruling.is_proven:
            warn(f"This model is saved without proof, so `check` will fail it. {ruling.round.reason}")
        save_proven(project, folder, as_it_was_judged(project, ruling), with_rows=not request.no_rows)
    else:
        with _writing_model(project, folder, model_id, to_repeat={}, user_records=()):
            pass  # There is no gate to write beside it.

    if not recipe.is_repaired:
        warn(f"No remedy was applied to {model_id}. To repair it first, ", Command("fix"))
    if model.edits and recipe.spec.entry.is_costly:
        warn(
            f"This model was trained with {model.edits[0].action}. despur.load applies that; "
            "with any other loader, apply despur.TermFilter to text before it predicts."
        )
    return model_id


def save_proven(project: Project, folder: Path, proven: Proven, with_rows: bool) -> None:
    """Write the model's folder, with the gate and the page beside it.

    The model takes its name last. So a kill leaves no model without its gate, and the next run replaces what is left.
    """
    from despur.core.report.fix_page import fix_page

    rows = gate_rows(project, proven) if with_rows else None
    answers = gate_answers(project, proven)
    record = proven.ruling.round
    page = fix_page(record, with_rows) if isinstance(record, Fix) and record.model == proven.model_id else None
    gate = gate_of(proven)
    repeated_sets = [eval_set for eval_set in proven.sets_with_rows if eval_set.kind in (Kind.COMPLAINTS, *REPEATED)]
    to_repeat = {eval_set: proven.saved[eval_set] for eval_set in repeated_sets}
    with _writing_model(project, folder, proven.model_id, to_repeat, proven.user_records[::-1]) as files:
        write_gate(folder, replace(gate, files=file_digests(files)), rows, answers, page)


def require_new_folder(project: Project, folder: Path) -> None:
    """Fail now, rather than after the work, if the model or its gate could not be written."""
    for recipe in project.workspace.settings.models.values():
        if not recipe.spec.entry.may_be_folder:
            continue
        source = Path(recipe.spec.location)
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{folder} is in the model's own folder, which is never written. Choose another name.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new name.")
    # The gate of a model that is gone may be replaced, and nothing else.
    beside = gate_folder(folder)
    if beside.exists() and not _is_only_a_gate(beside):
        raise InputError(f"The model's gate would go in {beside}, which holds other files. Choose a new name.")
    parent = next(path for path in folder.absolute().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write {folder}, since {parent} is no folder that you may write in. Choose another.")


def _is_only_a_gate(path: Path) -> bool:
    """Return whether a path is a folder that holds nothing but the files of a gate, and hidden ones."""
    return not path.is_file() and all(file.name in GATE_FILES or file.name.startswith(".") for file in path.iterdir())


@contextmanager
def _writing_model(
    project: Project, folder: Path, model_id: str, to_repeat: Run, user_records: Sequence[Record]
) -> Iterator[Path]:
    """Write a model into a temporary folder and yield that, which becomes `folder` when the block ends.

    Loaded again from its files, the model must give the answers in `to_repeat`.
    """
    workspace = project.workspace
    model = project.models.own(model_id)
    spec = project.models.spec(model_id)
    device = project.models.resources.device
    held_out = [record for rows in to_repeat if rows.kind in REPEATED for record in rows.records()[:_TYPICAL_ROWS]]
    # A threshold fits into some networks only roughly. If that changes the answers, the model is written again without
    # rows to fit it on, and the user must apply it.
    rows_to_try: list[Rows | None] = [_typical_rows(project, [*user_records[:_TYPICAL_ROWS], *held_out])]
    if spec.entry.may_be_folder and any(model.head.shifts):
        rows_to_try.append(None)
    # The folder of a model that answers from elsewhere holds nothing but its threshold.
    can_verify = bool(to_repeat) and not (spec.entry.is_served or spec.budget)

    beside = gate_folder(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(folder)
    with atomic_write(folder) as temporary:
        for rows in rows_to_try:
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir()
            written = write_model(temporary, model, spec, workspace.settings.tokenizer, CorpusShape.of(workspace), rows)
            if not can_verify:
                break
            difference = _difference(read_model(temporary, device, allow_pickle=True), to_repeat)
            if difference is None:
                break
        else:
            raise DespurError(
                f"No model was written. Loaded again from its files, {difference}. This is a fault in despur."
            )
        shutil.rmtree(beside, ignore_errors=True)
        yield temporary
    if written.left_out:
        warn(f"These still hold the old weights, and are left out: {', '.join(written.left_out)}.")
    if not written.applies_threshold:
        warn("The saved files have no place for the new threshold. Apply it to the model's scores where you call it.")


def _typical_rows(project: Project, further: Sequence[Record]) -> Rows:
    """Return some training rows and the `further` ones, for a threshold in the weights to keep its decisions on."""
    corpus = project.workspace.corpus
    training = sample_of_records(corpus, corpus.train, _TYPICAL_ROWS)
    if not further:
        return corpus.rows.take(training)
    records = corpus.task.take(training).records(corpus.texts.take(training))
    rows, _ = rows_of_records(corpus, [*records, *further])
    return rows


def _difference(saved: Saved, proven: Run) -> str | None:
    """Return how a saved model's decisions differ from those that were proven, if they do."""
    for rows, answers in proven.items():
        differing = differing_records(saved.model, rows, answers)
        allowed = 0 if rows.kind == Kind.COMPLAINTS else MOST_DIFFERING * len(rows)
        if differing > allowed:
            return f"it decides {differing:,} of the {len(rows):,} {rows.name} otherwise than the model that was proven"
    return None


def differing_records(model: Model, rows: EvalSet, proven: Answers) -> int:
    """Count the records that a model decides otherwise than it did. Rounding may turn a tie, but no complaint."""
    differs = model.predict(rows.rows) != proven.decisions
    if rows.kind != Kind.COMPLAINTS and model.rounds_logits:
        differs &= model.head.min_flip_margin(proven.logits) > _NEAR_TIE
    return int(differs.sum()) // rows.task.width


def _latest_repair(project: Project) -> str | None:
    """Return the model that the last round chose, unless it is a quick one that only stood in for a costly one."""
    rounds = rounds_of(project.workspace)
    if not rounds:
        return None
    last = rounds[-1]
    if isinstance(last, Fix):
        return None if last.outcome == "leave" else last.model
    default = project.models.default
    is_stand_in = default and project.models.spec(default).entry.is_costly and not model_entry(last.model).is_costly
    return None if is_stand_in else last.recommended
