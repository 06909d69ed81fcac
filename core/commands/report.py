"""`despur report`: writes the audit as one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.arrays import sample
from despur.core.explain.heat_map import HeatMap
from despur.core.repair.trial.results import Trial
from despur.core.report.fix_page import fix_section
from despur.core.report.page import Page
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .audit.summary import audit_summary
from .explain.heat_maps import heat_maps
from .filter import verdict_coverage
from .history import last_round, trials_of
from .request import About, Request
from .scan.ranking import outlier_profiles
from .suggest.advice import current_suggestions
from .validate import stored_results
from .words import relevant_words

# How much of each kind the page shows.
_EXAMPLE_ROWS = 8
_CANDIDATES = 40
_WORDS_A_LABEL = 15
# Before any verdict, the example rows are those of this many of the best candidates.
_EXAMPLE_TERMS = 3


@dataclass(frozen=True, kw_only=True)
class ReportRequest(Request):
    """Write the audit as one page."""

    COMMAND: ClassVar[str] = "report"

    out: Annotated[Path, About(metavar="OUT.html", positional=True, is_output=True)]
    no_rows: Annotated[bool, About("Leave out the rows of the corpus.")] = False


def write_report(project: Project, request: ReportRequest) -> None:
    """Gather what the page shows, and write it."""
    with_rows = not request.no_rows
    project.workspace.check_output(request.out)
    summary = audit_summary(project, _CANDIDATES)
    best_terms = [candidate.term for candidate in summary.candidates[:_EXAMPLE_TERMS]]
    trial = last_round(project)
    last_fix = project.workspace.fixes.last()
    model_id = project.models.default
    verdicts = project.verdicts()
    page = Page(
        summary=summary,
        verdicts=verdicts,
        term_rows=verdict_coverage(project).rows_by_term,
        trial=trial,
        rounds=trials_of(project),
        examples=_examples(project, trial, best_terms) if with_rows else [],
        profiles=outlier_profiles(project),
        validation=stored_results(project, model_id) if model_id else {},
        words=relevant_words(project, model_id, None, _WORDS_A_LABEL) if model_id else {},
        suggestions=[suggestion for suggestion in current_suggestions(project)[0] if suggestion.term not in verdicts],
        fix=fix_section(last_fix, with_rows) if last_fix else None,
    )
    with atomic_write(request.out) as temporary:
        temporary.write_text(page.html(), "utf-8", errors="replace")


def _examples(project: Project, trial: Trial | None, best_terms: Sequence[str]) -> list[list[tuple[str, HeatMap]]]:
    """Return, for each example row, the heat map of each model with that model's title.

    After a trial, they are rows that its leading remedy fixed or broke. Before one, they are rows with a term.
    """
    corpus = project.workspace.corpus
    spellings = trial.terms if trial else project.spurious_terms() or best_terms
    if trial and trial.stale:
        # Its sets may since have been changed or removed.
        spellings = [term for term in spellings if "<set:" not in term]
    terms = project.workspace.bound(spellings)

    rows = np.flatnonzero(filter_of(corpus.rows, terms).holds(corpus.rows))
    if np.isin(rows, corpus.test).any():
        rows = np.intersect1d(rows, corpus.test)
    rows = sample(rows, _EXAMPLE_ROWS)

    model_by_title: dict[str, str | None] = {"": None}
    if trial and trial.leading and project.models.is_allowed(trial.baseline.models[0]):
        model_by_title = {arm.name: arm.models[0] for arm in (trial.baseline, trial.arm(trial.leading))}
        if trial.turns:
            rows = np.array([example.row - 1 for example in trial.turns.examples], np.int64)
    maps_by_model = [heat_maps(project, rows, terms, model=model) for model in model_by_title.values()]
    return [list(zip(model_by_title, row_maps, strict=True)) for row_maps in zip(*maps_by_model, strict=True)]
