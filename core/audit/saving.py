"""Saves a model as a folder, and opens one again. A fixed model also gets its page and its gate."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..arrays import sample
from ..corpus.rows import Rows
from ..corpus.task import Record
from ..errors import Command, InputError, warn
from ..fix.measuring import held_out_rows
from ..fix.records import Fix
from ..gate.goals import Kind
from ..metrics.records import TEST_ROWS
from ..models.registry import model_entry
from ..patch.patching import free_rows
from ..patch.proof import COMPLAINTS, PRODUCTION
from ..patch.taught import Taught, rows_of_records
from ..remedy.registry import ADD
from ..services.folders import (
    MODEL_FILE,
    PAGE_FILE,
    PICKLE_FILE,
    ROWS_FILE,
    Gate,
    GateRows,
    Saved,
    read_model,
    write_gate,
    write_model,
)
from ..services.further_files import Likeness
from ..services.proofs import rounds_of
from ..workspace.added_rows import kept_rows
from ..workspace.files import atomic_write
from .filtering import rows_of
from .opening import OpenAudit

load = read_model
_TYPICAL_ROWS = 500


def rows_for(saved: Saved, texts: Iterable[Any]) -> Rows:
    """Of strings, or for pairs of tuples or a data frame."""
    if hasattr(texts, "columns") and set(saved.fields) <= set(texts.columns):
        texts = texts[list(saved.fields)]  # type: ignore[index]
    return rows_of(texts, saved.tokenizer, fields=saved.fields)


def save(audit: OpenAudit, folder: Path, model: str | None = None, with_rows: bool = True) -> str:
    """By default the latest repair. Returns the model's id."""
    name = audit.models.resolve(model or _latest_repair(audit))
    require_new_folder(audit, folder)
    recipe, loaded = audit.models.recipes()[name], audit.models.get(name)
    if recipe.spec.entry.is_user_code and loaded.pretrained and not recipe.is_repaired:
        raise InputError(f"{recipe.spec.name} is your own model, as you gave it. To repair it, ", Command("fix"))
    if fixes := [fix for fix in audit.workspace.fixes.of_this_corpus() if fix.model == name != fix.original]:
        if fixes[-1].outcome != "repair":
            warn(f"This model is saved without proof. {fixes[-1].reason}")
        save_fix(audit, folder, fixes[-1], with_rows)
        return name
    with _writing(audit, folder, name):
        if not recipe.is_repaired:
            warn(f"No remedy was applied to {name}. To repair it first, ", Command("fix"))
    if loaded.edits and recipe.spec.entry.is_costly:
        warn(
            f"This model was trained with {loaded.edits[0].action}. despur.load applies that; "
            "with any other loader, apply despur.TermFilter to text before it predicts."
        )
    return name


def save_fix(audit: OpenAudit, folder: Path, fix: Fix, with_rows: bool) -> None:
    from ..report.fix_page import fix_page

    with _writing(audit, folder, fix.model) as temporary:
        gate = Gate(fix.goal, fix.complaints.rows, fix.complaints.wrong_after, with_rows)
        write_gate(temporary, gate, list(_gate_rows(audit, fix)) if with_rows else [])
        page = fix_page(fix, with_rows, files_with_text(temporary, with_rows))
        (temporary / PAGE_FILE).write_text(page, "utf-8", errors="replace")


def files_with_text(folder: Path, with_rows: bool = True) -> dict[str, str]:
    """By name, what each holds of the user's text."""
    found = dict.fromkeys([ROWS_FILE, PAGE_FILE] * with_rows, "rows")
    if not any(folder.glob("*config.json")):
        found[PICKLE_FILE if (folder / PICKLE_FILE).exists() else MODEL_FILE] = "words"
    return found


def require_new_folder(audit: OpenAudit, folder: Path) -> None:
    """Fails now, rather than after the work."""
    for spec in (recipe.spec for recipe in audit.workspace.settings.models.values() if recipe.spec.entry.may_be_folder):
        if Path(spec.location).is_dir() and folder.resolve().is_relative_to(Path(spec.location).resolve()):
            raise InputError(f"{folder} is in the model's own folder, which is never written. Choose another name.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new name.")
    parent = next(path for path in folder.absolute().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write {folder}, since {parent} is no folder that you may write in. Choose another.")


@contextmanager
def _writing(audit: OpenAudit, folder: Path, name: str) -> Iterator[Path]:
    workspace, model, folder = audit.workspace, audit.models.get(name), folder.resolve()
    typical = workspace.corpus.rows.take(sample(workspace.corpus.train, _TYPICAL_ROWS))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(folder) as temporary:
        temporary.mkdir()
        written = write_model(
            temporary, model, audit.models.spec(name), workspace.settings.tokenizer, Likeness.of(workspace), typical
        )
        yield temporary
    if written.left_out:
        warn(f"These still hold the old weights, and are left out: {', '.join(written.left_out)}.")
    if not written.applies_threshold:
        warn("The saved files have no place for the new threshold. Apply it to the model's scores where you call it.")


def _gate_rows(audit: OpenAudit, fix: Fix) -> Iterator[GateRows]:
    """Those that the fix was judged on."""
    corpus, models, terms = audit.workspace.corpus, audit.models, fix.bound_terms
    complaints, production = (list(kept_rows(audit.workspace.folder, name) or ()) for name in fix.kept_rows)
    model, patcher = models.get(fix.original), models.patcher(fix.original, fix.recipes[fix.original], terms, {})
    test = held_out_rows(model, corpus, Taught.of(corpus, complaints, production, tuple(terms)))[1]
    free, every = (
        corpus.task.take(rows).records(corpus.texts.take(rows)) for rows in (free_rows(corpus, test, terms), test)
    )
    sets: list[tuple[str, Kind, list[Record]]] = [
        (PRODUCTION, "production", production),
        (COMPLAINTS, "complaints", complaints),
        (TEST_ROWS, "corpus", free),
    ]
    for name, kind, records in [*sets, *[(TEST_ROWS, "test", every)] * bool(fix.goal.bounds)]:
        if records:
            rows, task = rows_of_records(corpus, records)
            chances = (
                patcher.top.head.probabilities(patcher.logits(rows, task)) if patcher else model.probabilities(rows)
            )
            if name == TEST_ROWS and fix.remedy == ADD and model.pretrained:
                # The original may have been trained on these rows, so the retrained model is held to itself.
                chances = models.get(fix.model).probabilities(rows)
            yield GateRows(name, kind, records, chances.round(6).tolist())  # type: ignore[arg-type]


def _latest_repair(audit: OpenAudit) -> str | None:
    """Not that of a quick model that only stood in for a costly one."""
    rounds, default = rounds_of(audit.workspace), audit.models.default
    if not rounds:
        return None
    if isinstance(last := rounds[-1], Fix):
        return None if last.outcome == "leave" else last.model
    is_stand_in = default and audit.models.spec(default).entry.is_costly and not model_entry(last.model).is_costly
    return None if is_stand_in else last.recommended
