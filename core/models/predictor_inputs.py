"""Turns rows into what a Python predictor takes: a list of texts, or a data frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from despur.core.corpus.rows import Rows
from despur.core.display import listed
from despur.core.errors import InputError, Option

# What scikit-learn says when it is given texts for numbers. It has no class of error for that.
_WANTS_NUMBERS = ("could not convert string", "Expected 2D array", "bytes/strings")


def inputs_of(rows: Rows) -> list[Any]:
    """Return each row as a string, or as a tuple of strings if rows have several fields."""
    columns = rows.texts.columns()
    if len(columns) == 1:
        return list(columns[0])
    return list(zip(*columns, strict=True))


def inputs_for(predictor: Any, rows: Rows) -> Any:
    """Return the rows as a data frame if the predictor picks its columns by name, or else as `inputs_of` does."""
    names = _column_names(predictor)
    if not names:
        return inputs_of(rows)
    import pandas as pd

    fields = rows.texts.fields
    columns = rows.texts.columns()
    if len(set(names)) == len(fields) == 1:
        # With one column on each side, the names need not agree.
        fields = (names[0],)
    if missing := sorted(set(map(str, names)) - set(fields)):
        raise InputError(
            f"The model also reads the column {listed(missing)}, "
            f"and despur gives it only the text ({listed(fields)}). Add each with ",
            Option("text"),
            ", or wrap the model in a function of the text.",
        )
    frame = pd.DataFrame(dict(zip(fields, columns, strict=True)))
    return frame.reindex(columns=getattr(predictor, "feature_names_in_", fields))


def _column_names(predictor: Any) -> list[Any]:
    """Return the columns that a leading `ColumnTransformer` picks, or else those that the predictor was fitted on."""
    first_step = predictor.steps[0][1] if hasattr(predictor, "steps") else predictor
    names = []
    for *_, selection in getattr(first_step, "transformers", ()):
        if isinstance(selection, str):
            names.append(selection)
        elif isinstance(selection, list):
            names += selection
    return names or list(getattr(predictor, "feature_names_in_", ()))


@contextmanager
def requiring_text_input() -> Iterator[None]:
    """Turn the error of an estimator that takes numbers, and not texts, into advice to add a vectoriser."""
    try:
        yield
    except ValueError as error:
        if not any(phrase in str(error) for phrase in _WANTS_NUMBERS):
            raise
        raise InputError(
            "The model must take texts, and this one wants numbers. "
            "Put a vectoriser before it, as in make_pipeline(TfidfVectorizer(), model)."
        ) from None
