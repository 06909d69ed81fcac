"""The remedies on any texts, outside a workspace, for the user's own training code."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from despur.core.arrays import Array
from despur.core.corpus.labels import Categories, merge_spellings
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import SingleLabel
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.display import listed, unbound
from despur.core.errors import InputError, Option, require_choice, warn
from despur.core.files.cells import is_missing
from despur.core.repair.remedies.registry import REMEDIES, remedies_for_data
from despur.core.repair.remedies.repair import RemedyInput, Repair
from despur.core.repair.trial.recipes import Treatment
from despur.core.terms.edits import Edit, apply_edits
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.term import Context
from despur.core.terms.traits import ColumnValue, Length

from .log.lines import SPURIOUS
from .log.verdict_files import read_verdicts
from .workspace import Workspace, settings_if_any

Action = Literal["delete", "mask"]
ACTIONS: tuple[Action, ...] = ("delete", "mask")
Verdicts = str | os.PathLike[str] | Sequence[str]
"""A workspace, a file of verdicts, or the spurious terms themselves."""


def read_edits(verdicts: Verdicts, action: Action, language: str) -> tuple[tuple[Edit, ...], Tokenizer]:
    """Return the edits that a text needs before prediction, and the tokenizer to find their terms with.

    An export's manifest lists its edits itself. Elsewhere a term's own remedy holds, and `action` is for the terms
    without one.
    """
    if isinstance(verdicts, str | os.PathLike) and Path(verdicts).name.endswith(".manifest.json"):
        return _edits_in_manifest(Path(verdicts), action)
    plan, tokenizer = _read_plan(verdicts, language)
    edits = []
    for name in ACTIONS:
        terms = tuple(term for term, remedy in plan.items() if (remedy or action) == name)
        if terms:
            edits.append(Edit(name, terms))
    return tuple(edits), tokenizer


def _edits_in_manifest(path: Path, action: Action) -> tuple[tuple[Edit, ...], Tokenizer]:
    """Return those edits of an export that must also be made before prediction, and its tokenizer."""
    manifest = json.loads(path.read_bytes())
    edits = [Edit.from_json(edit) for edit in manifest["edits"]] if manifest["apply_before_prediction"] else []
    prediction_terms = manifest.get("prediction_terms")
    if prediction_terms is not None:
        edits = [edit for edit in edits if all(unbound(term) in prediction_terms for term in edit.terms)]
    deletions = [edit for edit in edits if edit.action != "mask"]
    if action == "mask" and deletions:
        warn(f"The training rows had {listed(map(unbound, deletions[0].terms), 3)} deleted, so that is done here too.")
    return tuple(edits), Tokenizer(**manifest["tokenizer"])


def _read_plan(verdicts: Verdicts, language: str) -> tuple[dict[str, str], Tokenizer]:
    """Return each spurious term with its own remedy or '', and a tokenizer. A workspace gives the one that it used."""
    if not isinstance(verdicts, str | os.PathLike):
        return dict.fromkeys(verdicts, ""), Tokenizer(language=language)
    path = Path(verdicts)
    spurious = [verdict for verdict in read_verdicts(path) if verdict.verdict == SPURIOUS]
    plan = dict(sorted((verdict.term, verdict.remedy or "") for verdict in spurious))
    settings = settings_if_any(path) if path.is_dir() else None
    if settings is None:
        return plan, Tokenizer(language=language)
    with suppress(InputError):
        bound_terms = Workspace(path, settings).bound(plan)
        plan = dict(zip(bound_terms, plan.values(), strict=True))
    return plan, settings.tokenizer


def edited(texts: Iterable[Any], edits: Sequence[Edit], tokenizer: Tokenizer) -> list[Any]:
    """Return the texts with the edits made: a string for each row, or a tuple of strings if it has several fields."""
    rows = rows_of(texts, tokenizer)
    terms = [term for edit in edits for term in edit.terms]
    if traits := filter_of(rows, terms).without_spans:
        warn(f"{traits[0].spelling} is no part of the text, and is left as it is. Use despur.row_weights for it.")
    columns = apply_edits(rows, edits).texts.columns()
    if len(columns) == 1:
        return list(columns[0])
    return list(zip(*columns, strict=True))


def remedy_weights(
    texts: Iterable[Any],
    labels: Iterable[object] | None,
    verdicts: Verdicts,
    language: str,
    remedy: str,
    seed: int = 0,
    **options: float,
) -> Array:
    """Return the weight that a remedy gives each text. A row that it removes has 0."""
    remedy_input = replace(_remedy_input(texts, labels, verdicts, language), seed=seed, options=options)
    return _run_remedy(remedy, remedy_input).weights


def repaired_rows(
    texts: Any,
    labels: Iterable[object],
    verdicts: Verdicts,
    language: str,
    remedy: str,
    seed: int,
    add: Iterable[Sequence[Any]],
) -> list[dict[str, Any]]:
    """Return the rows that a remedy leaves or adds, as dictionaries. A label is the very object that was given."""
    labels = list(labels)
    remedy_input = _remedy_input(texts, labels, verdicts, language)
    fields = remedy_input.rows.texts.fields
    new_rows = [tuple(map(str, row)) for row in add]
    _check_new_rows(new_rows, len(fields), remedy)
    remedy_input = replace(remedy_input, seed=seed, new_rows=new_rows)

    result = _run_remedy(remedy, remedy_input).result(remedy_input)
    label_by_spelling = dict(zip(remedy_input.task.spelled(), labels, strict=True))
    columns = [*result.rows.texts.columns(), result.task.spelled(), result.weights.tolist(), result.origins.tolist()]
    rows = []
    for number, (*cells, spelling, weight, origin) in enumerate(zip(*columns, strict=True)):
        if not weight:
            continue
        row: dict[str, Any] = dict(zip(fields, cells, strict=True))
        row["label"] = label_by_spelling[spelling]
        row["weight"] = weight
        row["origin"] = None if origin < 0 else origin
        row["added"] = number >= len(labels)
        rows.append(row)
    return rows


def _check_new_rows(new_rows: Sequence[Sequence[str]], field_count: int, remedy: str) -> None:
    """Raise unless each row to add has its texts and a label, and the remedy is one that takes such rows."""
    if not new_rows:
        return
    if any(len(row) != field_count + 1 for row in new_rows):
        raise InputError("Each row of ", Option("add"), " is its text and then its label.")
    entry = REMEDIES.get(remedy)
    if not (entry and (entry.needs_rows or entry.combines)):
        raise InputError(Option("add"), " is for ", Option("remedy", "add"), ".")


def _run_remedy(remedy: str, remedy_input: RemedyInput) -> Repair:
    """Return what a remedy of the data does to the rows, and pass its warnings on."""
    treatment = Treatment(require_choice(remedy, remedies_for_data(), "remedy"))
    repair = treatment.repair(remedy_input)
    for message in repair.warnings:
        warn(message)
    return repair


def _remedy_input(texts: Any, labels: Iterable[object] | None, verdicts: Verdicts, language: str) -> RemedyInput:
    """Return the user's texts, labels and spurious terms as a remedy takes them. Without labels, all rows share one."""
    plan, tokenizer = _read_plan(verdicts, language)
    matches = [re.match(r"<column:([^=]*)=", term) for term in plan]
    rows = rows_of(texts, tokenizer, other_columns=[match[1] for match in matches if match])

    # A length or a column's value gets its meaning from the rows at hand.
    bound_plan = {}
    for spelling, remedy in plan.items():
        term = term_of(rows, spelling)
        if isinstance(term, Length | ColumnValue):
            bound_plan[term.bound(Context(lambda: rows)).spelling] = remedy
        else:
            bound_plan[spelling] = remedy

    categories = merge_spellings(Categories.of(["any"] * len(rows) if labels is None else labels))[0]
    if len(categories.codes) != len(rows) or (categories.codes < 0).any():
        raise InputError(f"Give one label for each of the {len(rows):,} texts, and leave none empty.")
    task = SingleLabel.of(categories.codes, categories.names)
    return RemedyInput(rows, task, tuple(bound_plan), plan=bound_plan)


def rows_of(texts: Any, tokenizer: Tokenizer, other_columns: Sequence[str] = (), fields: Sequence[str] = ()) -> Rows:
    """Tokenise the user's texts. A missing text counts as empty.

    They are strings, or tuples of strings if there are several `fields`, or a data frame. Every column of a frame is a
    text, except the `other_columns`, which terms such as `<column:source=web>` can then refer to.
    """
    if isinstance(texts, str):
        raise InputError("Give a list of texts, not one string.")
    is_frame = hasattr(texts, "columns")
    all_names = texts.columns if is_frame else fields or ["text"]
    text_names = [name for name in all_names if name not in other_columns]
    categories = {}
    if is_frame:
        categories = {name: Categories.of(texts[name]) for name in all_names if name in other_columns}
        records = list(zip(*(texts[name] for name in text_names), strict=True))
    elif len(fields) > 1:
        records = list(texts)
    else:
        records = [(text,) for text in texts]

    if any(isinstance(record, str) or len(record) != len(fields or text_names) for record in records):
        raise InputError(f"Each row must have one text for each of: {listed(fields)}.")
    cells = ["" if is_missing(cell) else cell for record in records for cell in record]
    for cell in cells:
        if not isinstance(cell, str):
            raise InputError(
                f"Texts must be strings, and one is a {type(cell).__name__}. For pairs, give a data frame."
            )
    rows = Rows.of(Texts.of(cells, fields or list(map(str, text_names))), tokenizer)
    return replace(rows, column=categories.get)
