"""The remedies `delete` and `mask` as a step of a scikit-learn pipeline."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin

from despur import core

Verdicts = str | os.PathLike[str] | Sequence[str]


class TermFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Deletes or masks the spurious terms, and leaves the rest of each text as it is.

    `verdicts` is a workspace, a file from `despur filter --export`, an export's manifest, or a list of terms. `fit`
    reads them into `terms_`, so a fitted pipeline no longer needs the file. A data frame of pairs gives tuples.

    >>> TermFilter(["patio", "<url>"]).fit_transform(["Lunch on the Patio, see http://example.com"])
    ['Lunch on the, see']
    """

    def __init__(
        self, verdicts: Verdicts, action: Literal["delete", "mask"] = "delete", language: str = "english"
    ) -> None:
        self.verdicts, self.action, self.language = verdicts, action, language

    def fit(self, X: Any = None, y: Any = None) -> Self:
        core.errors.require_choice(self.action, ("delete", "mask"), "action")
        self.terms_, self.tokenizer_ = core.filtering.read_filter(self.verdicts, self.language, for_text=True)
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        if not hasattr(self, "terms_"):
            self.fit()
        return core.filtering.edited(X, self.action, self.terms_, self.tokenizer_)
