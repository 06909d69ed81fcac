"""The request of `despur scan`, and the ranking that it asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.commands.options import LabelColumn, LabelMap, ModelChoice, Sigma, TextColumns, one_of
from despur.core.commands.request import About
from despur.core.errors import InputError, Option
from despur.core.find.candidates import Ranking
from despur.core.find.registry import DEFAULT_METHOD, DETECTORS
from despur.core.workspace.project import Project

from .ranking import best_candidates

_METHODS = one_of(name for name in DETECTORS if name != DEFAULT_METHOD)


@dataclass(frozen=True, kw_only=True)
class ScanRequest(ModelChoice):
    """List the likely shortcuts, or the causes of some errors."""

    COMMAND: ClassVar[str] = "scan"

    method: Annotated[str | None, About(f"{_METHODS} [default: a combination]", "NAME")] = None
    top: Annotated[int | None, About("List the best N, significant or not.", "N", minimum=0)] = None
    sigma: Sigma = None
    cell: Annotated[str | None, About("Pool relevance in this cell of the confusion matrix.", "TRUE:PREDICTED")] = None
    errors: Annotated[Path | None, About("Rank what drives the model's errors on these rows.", "PATH")] = None
    error: Annotated[tuple[str, ...], About("The same for a sentence that it gets wrong. Repeatable.", "TEXT")] = ()
    text: TextColumns = ()
    label: LabelColumn = None
    label_map: LabelMap = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has_errors and (self.method or self.cell or (self.errors and self.error)):
            raise InputError(
                *("Give ", Option("errors"), " or ", Option("error"), " alone, "),
                *("without ", Option("method"), " or ", Option("cell"), "."),
            )

    @property
    def has_errors(self) -> bool:
        """Whether the causes of some errors are asked for, which `errors.trace` finds."""
        return bool(self.errors or self.error)


def scan(project: Project, request: ScanRequest) -> Ranking:
    """Return the best candidates of the corpus by the method that is asked for."""
    return best_candidates(project, request.method, request.top, request.sigma, request.cell, request.model)
