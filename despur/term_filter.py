"""The remedies `delete` and `mask` as a step of a scikit-learn pipeline."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin

from despur import core

from .filter_source import Verdicts, rows_of, spurious_terms, tokenizer_for


class TermFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Deletes or masks the spurious terms, and leaves the rest of each text as it is.

    `verdicts` is a workspace, a file from `despur filter --export`, or a list of terms. `fit` reads them into
    `terms_`, so a fitted pipeline no longer needs the file. A data frame of pairs gives a list of tuples.

    >>> TermFilter(["patio", "<url>"]).fit_transform(["Lunch on the Patio, see http://example.com"])
    ['Lunch on the, see']
    """

    def __init__(
        self, verdicts: Verdicts, action: Literal["delete", "mask"] = "delete", language: str = "english"
    ) -> None:
        self.verdicts, self.action, self.language = verdicts, action, language

    def fit(self, X: Any = None, y: Any = None) -> Self:
        core.require_choice(self.action, ("delete", "mask"), "action")
        self.terms_, self.tokenizer_ = spurious_terms(self.verdicts), tokenizer_for(self.verdicts, self.language)
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        if not hasattr(self, "terms_"):
            self.fit()
        columns = core.Edit(self.action, self.terms_).apply(rows_of(X, self.tokenizer_)).texts.columns()
        return list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))
