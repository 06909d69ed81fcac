"""Gathers what the HTML report shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..arrays import sample
from ..explain.heat_map import HeatMap
from ..features.filter import filter_of
from ..report.fix_page import fix_view
from ..report.page import Page
from ..trial.results import Trial
from ..workspace.files import atomic_write
from .advising import current
from .auditing import summary
from .judging import reach, spurious_terms, verdicts
from .opening import OpenAudit
from .scanning import outlier_profiles
from .trials import last_round, rounds
from .validating import relevant_words, stored_results
from .viewing import heat_maps

_EXAMPLES, _CANDIDATES, _WORDS = 8, 40, 15


def write_report(audit: OpenAudit, path: Path, with_rows: bool = True) -> None:
    audit.workspace.check_output(path)
    facts, trial, model = summary(audit, _CANDIDATES), last_round(audit), audit.models.default
    page = Page(
        facts,
        verdicts(audit),
        reach(audit)["term_rows"],
        trial,
        rounds(audit),
        _examples(audit, trial, [candidate["term"] for candidate in facts["candidates"][:3]]) if with_rows else [],
        outlier_profiles(audit),
        stored_results(audit, model) if model else {},
        relevant_words(audit, model, None, _WORDS) if model else {},
        [own for own in current(audit)[0] if own.term not in verdicts(audit)],
        fix_view(fix, with_rows) if (fix := audit.workspace.fixes.last()) else None,
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page.html(), "utf-8", errors="replace")


def _examples(audit: OpenAudit, trial: Trial | None, best: Sequence[str]) -> list[list[tuple[str, HeatMap]]]:
    """After a trial, rows that its leading remedy fixed or broke. Before one, a few rows with a filter term."""
    corpus, models = audit.workspace.corpus, dict[str, str | None]({"": None})
    terms = audit.workspace.bound(
        term
        for term in (trial.terms if trial else spurious_terms(audit) or best)
        if not (trial and trial.stale and "<set:" in term)
    )
    rows = np.flatnonzero(filter_of(corpus.rows, terms).holds(corpus.rows))
    rows = sample(np.intersect1d(rows, corpus.test) if np.isin(rows, corpus.test).any() else rows, _EXAMPLES)
    if trial and trial.leading and audit.models.is_allowed(trial.baseline.models[0]):
        models = {arm.name: arm.models[0] for arm in (trial.baseline, trial.arm(trial.leading))}
        rows = np.array([example.row - 1 for example in trial.turns.examples], np.int64) if trial.turns else rows
    maps = [heat_maps(audit, rows, terms, model=model) for model in models.values()]
    return [list(zip(models, own, strict=True)) for own in zip(*maps, strict=True)]
