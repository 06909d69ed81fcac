"""The remedies `delete` and `mask` as a step of a scikit-learn pipeline."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin

from despur.core.errors import require_choice
from despur.core.terms.edits import Edit
from despur.core.workspace.text_filter import edited, read_edits

Verdicts = str | os.PathLike[str] | Sequence[str]


class TermFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Deletes or masks the spurious terms, and leaves the rest of each text as it is.

    `verdicts` is a workspace, a file from `despur filter --export`, an export's manifest, or a list of terms. `fit`
    reads them into `terms_`, so a fitted pipeline no longer needs the file. With a manifest, it makes
    exactly the edits that the training rows had. A data frame of pairs gives tuples.

    >>> TermFilter(["patio", "<url>"]).fit_transform(["Lunch on the Patio, see http://example.com"])
    ['Lunch on the, see']
    """

    def __init__(
        self, verdicts: Verdicts, action: Literal["delete", "mask"] = "delete", language: str = "english"
    ) -> None:
        self.verdicts, self.action, self.language = verdicts, action, language

    def fit(self, X: Any = None, y: Any = None) -> Self:
        require_choice(self.action, ("delete", "mask"), "action")
        self.edits_, self.tokenizer_ = read_edits(self.verdicts, self.action, self.language)
        self.terms_ = tuple(term for edit in self.edits_ for term in edit.terms)
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        if not hasattr(self, "terms_"):
            self.fit()
        # One that an earlier release fitted and pickled has only its terms.
        edits = getattr(self, "edits_", [Edit(self.action, self.terms_, tidy=False)])
        return edited(X, edits, self.tokenizer_)
