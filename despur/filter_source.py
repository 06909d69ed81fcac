"""The filter and the rows, for use in the user's own training code."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from despur import core

Verdicts = str | os.PathLike[str] | Sequence[str]


def spurious_terms(verdicts: Verdicts) -> tuple[str, ...]:
    if not isinstance(verdicts, str | os.PathLike):
        return tuple(verdicts)
    return tuple(sorted(own.term for own in core.read_verdicts(Path(verdicts)) if own.verdict == "spurious"))


def tokenizer_for(verdicts: Verdicts, language: str) -> "core.Tokenizer":
    """A workspace knows how its text was tokenised. A file of verdicts gets the default."""
    is_folder = isinstance(verdicts, str | os.PathLike) and Path(verdicts).is_dir()
    settings = core.settings_if_any(Path(str(verdicts))) if is_folder else None
    return settings.tokenizer if settings else core.Tokenizer(language=language)


def rows_of(texts: Iterable[Any], tokenizer: "core.Tokenizer") -> "core.Rows":
    """Strings, or a data frame whose columns are the fields. What is missing is an empty text."""
    if isinstance(texts, str):
        raise core.InputError("Give a list of texts, not one string.")
    fields = [str(name) for name in getattr(texts, "columns", ["text"])]
    records = zip(*(texts[name] for name in texts.columns), strict=True) if hasattr(texts, "columns") else zip(texts)  # type: ignore[index]
    cells = ["" if cell is None or cell != cell else cell for record in records for cell in record]
    if strays := [cell for cell in cells if not isinstance(cell, str)]:
        raise core.InputError(
            f"Texts must be strings, and one is a {type(strays[0]).__name__}. For pairs, give a data frame."
        )
    return core.Rows.of(core.Texts.of(cells, fields), tokenizer)
