"""The filter on any texts, for the user's own training code."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ..arrays import Array
from ..corpus.labels import Categories, merge_spellings
from ..corpus.rows import Rows
from ..corpus.task import SingleLabel
from ..corpus.texts import Texts
from ..corpus.tokenizer import Tokenizer
from ..errors import InputError, warn
from ..features.edits import Edit
from ..features.feature import Context
from ..features.filter import filter_of
from ..features.parser import bind
from ..features.spelling import Speller
from ..formats.cells import is_missing
from ..remedy.repair import RemedyInput, remedy_named
from ..workspace.log_lines import SPURIOUS
from ..workspace.verdict_files import read_verdicts
from ..workspace.workspace import Workspace, settings_if_any

Verdicts = str | os.PathLike[str] | Sequence[str]
"""A workspace, a file of verdicts, or the spurious terms themselves."""


def read_filter(verdicts: Verdicts, language: str) -> tuple[tuple[str, ...], Tokenizer]:
    """The spurious terms. A workspace also knows how its text was tokenised; otherwise that is the default."""
    if not isinstance(verdicts, str | os.PathLike):
        return tuple(verdicts), Tokenizer(language=language)
    path = Path(verdicts)
    terms = tuple(sorted(own.term for own in read_verdicts(path) if own.verdict == SPURIOUS))
    settings = settings_if_any(path) if path.is_dir() else None
    if settings is None:
        return terms, Tokenizer(language=language)
    with suppress(InputError):
        terms = Workspace(path, settings).bound(terms)
    return terms, settings.tokenizer


def edited(
    texts: Iterable[Any], action: Literal["delete", "mask"], terms: tuple[str, ...], tokenizer: Tokenizer
) -> list[Any]:
    """Strings, or a tuple of them for each pair."""
    if whole := filter_of(rows := _rows_of(texts, tokenizer), terms).without_spans:
        warn(f"{whole[0].spelling} is no part of the text, and is left as it is. Use despur.row_weights for it.")
    columns = Edit(action, terms).apply(rows).texts.columns()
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
    terms, tokenizer = read_filter(verdicts, language)
    rows = _rows_of(texts, tokenizer, [match[1] for term in terms if (match := re.match(r"<column:([^=]*)=", term))])
    terms = tuple(
        bind(Speller.of(rows.tokens.vocabulary), term, Context(lambda: rows))
        if term.startswith(("<length:", "<column:"))
        else term
        for term in terms
    )
    merged = merge_spellings(Categories.of(["any"] * len(rows) if labels is None else labels))[0]
    if len(merged.codes) != len(rows) or (merged.codes < 0).any():
        raise InputError(f"Give one label for each of the {len(rows):,} texts, and leave none empty.")
    repair = remedy_named(remedy).repair(
        RemedyInput(rows, SingleLabel.of(merged.codes, merged.names), terms, seed, options)
    )
    for message in repair.warnings:
        warn(message)
    return repair.weights


def _rows_of(texts: Any, tokenizer: Tokenizer, further: Sequence[str] = ()) -> Rows:
    """Strings, or a data frame whose columns, but for the `further` ones, are the fields. A missing text is empty."""
    if isinstance(texts, str):
        raise InputError("Give a list of texts, not one string.")
    names = [name for name in getattr(texts, "columns", ["text"]) if name not in further]
    columns = {name: Categories.of(texts[name]) for name in getattr(texts, "columns", ()) if name in further}
    records = zip(*(texts[name] for name in names), strict=True) if hasattr(texts, "columns") else zip(texts)
    cells = ["" if is_missing(cell) else cell for record in records for cell in record]
    if strays := [cell for cell in cells if not isinstance(cell, str)]:
        raise InputError(
            f"Texts must be strings, and one is a {type(strays[0]).__name__}. For pairs, give a data frame."
        )
    return replace(Rows.of(Texts.of(cells, list(map(str, names))), tokenizer), column=columns.get)
