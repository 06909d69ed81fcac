"""`despur report`: writes the audit as one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.arrays import sample
from despur.core.explain.heat_map import HeatMap
from despur.core.repair.trial.results import Trial
from despur.core.report.fix_page import fix_view
from despur.core.report.page import Page
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .audit.summary import summary
from .explain.heat_maps import heat_maps
from .filter import reach
from .history import last_round, trials_of
from .request import About, Request
from .scan.ranking import outlier_profiles
from .suggest.advice import current
from .validate import stored_results
from .words import relevant_words

_EXAMPLES, _CANDIDATES, _WORDS = 8, 40, 15


@dataclass(frozen=True, kw_only=True)
class ReportRequest(Request):
    """Write the audit as one page."""

    COMMAND: ClassVar[str] = "report"

    out: Annotated[Path, About(metavar="OUT.html", positional=True, is_output=True)]
    no_rows: Annotated[bool, About("Leave out the rows of the corpus.")] = False


def write_report(project: Project, request: ReportRequest) -> None:
    """Gather what the page shows, and write it."""
    path = request.out
    with_rows = not request.no_rows
    project.workspace.check_output(path)
    facts, trial, model = summary(project, _CANDIDATES), last_round(project), project.models.default
    page = Page(
        facts,
        project.verdicts(),
        reach(project)["term_rows"],
        trial,
        trials_of(project),
        _examples(project, trial, [candidate["term"] for candidate in facts["candidates"][:3]]) if with_rows else [],
        outlier_profiles(project),
        stored_results(project, model) if model else {},
        relevant_words(project, model, None, _WORDS) if model else {},
        [own for own in current(project)[0] if own.term not in project.verdicts()],
        fix_view(fix, with_rows) if (fix := project.workspace.fixes.last()) else None,
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page.html(), "utf-8", errors="replace")


def _examples(project: Project, trial: Trial | None, best: Sequence[str]) -> list[list[tuple[str, HeatMap]]]:
    """After a trial, rows that its leading remedy fixed or broke. Before one, a few rows with a filter term."""
    corpus, models = project.workspace.corpus, dict[str, str | None]({"": None})
    terms = project.workspace.bound(
        term
        for term in (trial.terms if trial else project.spurious_terms() or best)
        if not (trial and trial.stale and "<set:" in term)
    )
    rows = np.flatnonzero(filter_of(corpus.rows, terms).holds(corpus.rows))
    rows = sample(np.intersect1d(rows, corpus.test) if np.isin(rows, corpus.test).any() else rows, _EXAMPLES)
    if trial and trial.leading and project.models.is_allowed(trial.baseline.models[0]):
        models = {arm.name: arm.models[0] for arm in (trial.baseline, trial.arm(trial.leading))}
        rows = np.array([example.row - 1 for example in trial.turns.examples], np.int64) if trial.turns else rows
    maps = [heat_maps(project, rows, terms, model=model) for model in models.values()]
    return [list(zip(models, own, strict=True)) for own in zip(*maps, strict=True)]
