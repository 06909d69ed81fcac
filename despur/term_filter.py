"""The remedies `delete` and `mask` as a step of a scikit-learn pipeline."""

from collections.abc import Iterable
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from despur.core.errors import require_choice
from despur.core.terms.edits import Edit
from despur.core.workspace.text_filter import ACTIONS, Action, Verdicts, edited, read_edits


class TermFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Deletes or masks the spurious terms, and leaves the rest of each text as it is.

    `verdicts` is a workspace, a file from `despur filter --export`, an export's manifest, or a list of terms. `fit`
    reads them into `terms_`, so a fitted pipeline no longer needs the file. With a manifest, it makes exactly the
    edits that the training rows had. `action` is "delete" or "mask", for the terms that have no remedy of their own.

    >>> TermFilter(["patio", "<url>"]).fit_transform(["Lunch on the Patio, see http://example.com"])
    ['Lunch on the, see']
    """

    def __init__(self, verdicts: Verdicts, action: Action = "delete", language: str = "english") -> None:
        self.verdicts = verdicts
        self.action = action
        self.language = language

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Read the verdicts. `X` and `y` are ignored."""
        require_choice(self.action, ACTIONS, "action")
        self.edits_, self.tokenizer_ = read_edits(self.verdicts, self.action, self.language)
        self.terms_ = tuple(term for edit in self.edits_ for term in edit.terms)
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Return the edited texts, as tuples for a data frame of pairs. An unfitted filter is fitted first."""
        if not hasattr(self, "terms_"):
            self.fit()
        # A filter that an earlier release fitted and pickled has only its terms.
        edits = getattr(self, "edits_", [Edit(self.action, self.terms_, tidy=False)])
        return edited(X, edits, self.tokenizer_)
