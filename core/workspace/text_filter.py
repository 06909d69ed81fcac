"""The filter on any texts, for the user's own training code."""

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
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context

from .log.lines import SPURIOUS
from .log.verdict_files import read_verdicts
from .workspace import Workspace, settings_if_any

Action = Literal["delete", "mask"]
Verdicts = str | os.PathLike[str] | Sequence[str]
"""A workspace, a file of verdicts, or the spurious terms themselves."""


def read_edits(verdicts: Verdicts, action: Action, language: str) -> tuple[tuple[Edit, ...], Tokenizer]:
    """What must be done to text before prediction. A manifest says so itself. Elsewhere a term's own remedy holds,
    and `action` is for the terms without one.
    """
    if isinstance(verdicts, str | os.PathLike) and (path := Path(verdicts)).name.endswith(".manifest.json"):
        manifest = json.loads(path.read_bytes())
        made = (Edit.from_json(edit) for edit in manifest["edits"] * manifest["apply_before_prediction"])
        wanted = manifest.get("prediction_terms")
        edits = [edit for edit in made if wanted is None or all(unbound(term) in wanted for term in edit.terms)]
        if action == "mask" and (others := [edit for edit in edits if edit.action != action]):
            warn(f"The training rows had {listed(map(unbound, others[0].terms), 3)} deleted, so that is done here too.")
        return tuple(edits), Tokenizer(**manifest["tokenizer"])
    plan, tokenizer = _read_plan(verdicts, language)
    actions: tuple[Action, ...] = ("delete", "mask")
    terms = {name: tuple(term for term, remedy in plan.items() if (remedy or action) == name) for name in actions}
    return tuple(Edit(name, chosen) for name, chosen in terms.items() if chosen), tokenizer


def _read_plan(verdicts: Verdicts, language: str) -> tuple[dict[str, str], Tokenizer]:
    """Each with its own remedy or ''. A workspace also knows how its text was tokenised."""
    if not isinstance(verdicts, str | os.PathLike):
        return dict.fromkeys(verdicts, ""), Tokenizer(language=language)
    path = Path(verdicts)
    plan = dict(sorted((own.term, own.remedy or "") for own in read_verdicts(path) if own.verdict == SPURIOUS))
    settings = settings_if_any(path) if path.is_dir() else None
    if settings is None:
        return plan, Tokenizer(language=language)
    with suppress(InputError):
        plan = dict(zip(Workspace(path, settings).bound(plan), plan.values(), strict=True))
    return plan, settings.tokenizer


def edited(texts: Iterable[Any], edits: Sequence[Edit], tokenizer: Tokenizer) -> list[Any]:
    """Strings, or a tuple of them for each pair."""
    if whole := filter_of(
        rows := rows_of(texts, tokenizer), [term for edit in edits for term in edit.terms]
    ).without_spans:
        warn(f"{whole[0].spelling} is no part of the text, and is left as it is. Use despur.row_weights for it.")
    columns = apply_edits(rows, edits).texts.columns()
    return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))


def weights(
    texts: Iterable[Any],
    labels: Iterable[object] | None,
    verdicts: Verdicts,
    language: str,
    remedy: str,
    seed: int = 0,
    **options: float,
) -> Array:
    given = _input(texts, labels, verdicts, language)
    return _repair(replace(given, seed=seed, options=options), remedy).weights


def repaired(
    texts: Any,
    labels: Iterable[object],
    verdicts: Verdicts,
    language: str,
    remedy: str,
    seed: int,
    add: Iterable[Sequence[Any]],
) -> list[dict[str, Any]]:
    """The rows that are left or added, each with its label as it was given."""
    given = _input(texts, labels := list(labels), verdicts, language)
    given, fields = replace(given, seed=seed, new_rows=[tuple(map(str, row)) for row in add]), given.rows.texts.fields
    if any(len(row) != len(fields) + 1 for row in given.new_rows):
        raise InputError("Each row of ", Option("add"), " is its text and then its label.")
    if given.new_rows and not ((entry := REMEDIES.get(remedy)) and (entry.needs_rows or entry.combines)):
        raise InputError(Option("add"), " is for ", Option("remedy", "add"), ".")
    result, as_given = _repair(given, remedy).result(given), dict(zip(given.task.spelled(), labels, strict=True))
    rows = zip(
        *result.rows.texts.columns(),
        result.task.spelled(),
        result.weights.tolist(),
        result.origins.tolist(),
        strict=True,
    )
    return [
        dict(zip(fields, cells, strict=True))
        | {
            "label": as_given[label],
            "weight": weight,
            "origin": None if origin < 0 else origin,
            "added": at >= len(labels),
        }
        for at, (*cells, label, weight, origin) in enumerate(rows)
        if weight
    ]


def _repair(given: RemedyInput, remedy: str) -> Repair:
    repair = Treatment(require_choice(remedy, remedies_for_data(), "remedy")).repair(given)
    for message in repair.warnings:
        warn(message)
    return repair


def _input(texts: Any, labels: Iterable[object] | None, verdicts: Verdicts, language: str) -> RemedyInput:
    plan, tokenizer = _read_plan(verdicts, language)
    rows = rows_of(texts, tokenizer, [match[1] for term in plan if (match := re.match(r"<column:([^=]*)=", term))])
    speller, context = Speller.of(rows.tokens.vocabulary), Context(lambda: rows)
    plan = {
        bind(speller, term, context) if term.startswith(("<length:", "<column:")) else term: own
        for term, own in plan.items()
    }
    merged = merge_spellings(Categories.of(["any"] * len(rows) if labels is None else labels))[0]
    if len(merged.codes) != len(rows) or (merged.codes < 0).any():
        raise InputError(f"Give one label for each of the {len(rows):,} texts, and leave none empty.")
    return RemedyInput(rows, SingleLabel.of(merged.codes, merged.names), tuple(plan), plan=plan)


def rows_of(texts: Any, tokenizer: Tokenizer, further: Sequence[str] = (), fields: Sequence[str] = ()) -> Rows:
    """Strings, or a data frame whose columns, but for the `further` ones, are the fields. A missing text is empty."""
    if isinstance(texts, str):
        raise InputError("Give a list of texts, not one string.")
    names = [name for name in getattr(texts, "columns", fields or ["text"]) if name not in further]
    columns = {name: Categories.of(texts[name]) for name in getattr(texts, "columns", ()) if name in further}
    records: Any = zip(*(texts[name] for name in names), strict=True) if hasattr(texts, "columns") else zip(texts)
    if len(fields) > 1 and not hasattr(texts, "columns"):
        records = iter(texts)
    records = list(records)
    if any(isinstance(record, str) or len(record) != len(fields or names) for record in records):
        raise InputError(f"Each row must have one text for each of: {listed(fields)}.")
    cells = ["" if is_missing(cell) else cell for record in records for cell in record]
    if strays := [cell for cell in cells if not isinstance(cell, str)]:
        raise InputError(
            f"Texts must be strings, and one is a {type(strays[0]).__name__}. For pairs, give a data frame."
        )
    return replace(Rows.of(Texts.of(cells, fields or list(map(str, names))), tokenizer), column=columns.get)
