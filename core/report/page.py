"""The audit as one self-contained page."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import sample
from ..corpus.matching import occurrences
from ..detect.candidates import DEFAULT_SIGMA, Candidate
from ..errors import counted, listed
from ..evaluate.metrics import METRICS
from ..evaluate.results import Trial
from ..explain.heat_map import HeatMap
from ..workspace.files import whole
from ..workspace.services import Services
from .corpus_figures import (
    candidate_sheet,
    corpus_lines,
    length_chart,
    model_lines,
    overlap_sheet,
    score_chart,
    verdict_sheet,
)
from .html import templates
from .trial_figures import HEADLINE, history_sheet, trial_details, trial_sheets, turn_counts
from .trial_summary import outcome_title, summary_of
from .validation_figures import validation_figures, words_sheet

_EXAMPLES = 8


def write_report(path: Path, audit: Services, summary: Mapping[str, Any], with_rows: bool) -> None:
    corpus, model, trial = summary["corpus"], summary["model"], audit.history.last()
    verdicts, candidates = audit.filter.log.current(), [Candidate(**entry) for entry in summary["candidates"]]
    profiles = audit.scans.thesis_profiles()
    page = (
        templates()
        .get_template("page.html")
        .render(
            name=listed((file["name"] for file in corpus["files"]), 2),
            lead=summary_of(trial) if trial else [_lead(audit.filter.log.terms())],
            outcome=trial and outcome_title(trial),
            turn_counts=trial and turn_counts(trial),
            about=corpus_lines(corpus) + (model_lines(model, corpus["rows"]) if model else []),
            trial=trial,
            headline={name: METRICS[name].title for name in HEADLINE},
            trial_sheets=trial and trial_sheets(trial),
            trial_details=trial and trial_details(trial),
            history=history_sheet(audit.history.rounds()),
            examples=_examples(audit, trial, candidates) if with_rows else [],
            verdicts=verdict_sheet(list(verdicts.values()), audit.filter.reach()["term_rows"]),
            candidates=candidate_sheet(candidates, verdicts, ""),
            findings=summary["findings"],
            lengths=length_chart(summary["findings"]),
            score_charts=[
                score_chart(own, at, DEFAULT_SIGMA)
                for own in profiles.values()
                for at in range(min(len(own.series), 2))
            ],
            overlap=overlap_sheet({name: own.candidates(DEFAULT_SIGMA) for name, own in profiles.items()}),
            validation=model and validation_figures(audit.validation.stored(model["id"])),
            words=model and words_sheet(audit.validation.top_words(model["id"], None, 15)),
            version=version("despur"),
        )
    )
    with whole(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _lead(spurious: Sequence[str]) -> str:
    judged = f"{counted(len(spurious), 'term')} judged spurious: {listed(spurious, 8)}."
    return f"{judged if spurious else 'No term has been judged spurious.'} No remedy has been tried yet."


def _examples(audit: Services, trial: Trial | None, candidates: Sequence[Candidate]) -> list[list[tuple[str, HeatMap]]]:
    """After a trial, rows that its leading remedy fixed or broke. Before one, a few rows with a filter term."""
    corpus, models = audit.workspace.corpus, dict[str, str | None]({"": None})
    terms = trial.terms if trial else audit.filter.log.terms() or [candidate.term for candidate in candidates[:3]]
    rows = np.flatnonzero(occurrences(corpus.tokens, terms))
    rows = sample(np.intersect1d(rows, corpus.test) if np.isin(rows, corpus.test).any() else rows, _EXAMPLES)
    if trial and trial.leading and audit.models.is_allowed(trial.baseline.models[0]):
        models = {arm.name: arm.models[0] for arm in (trial.baseline, trial.arm(trial.leading))}
        rows = np.array([own.row - 1 for own in trial.turns.examples], np.int64) if trial.turns else rows
    maps = [audit.viewer.heat_maps(rows, terms, model=model) for model in models.values()]
    return [list(zip(models, own, strict=True)) for own in zip(*maps, strict=True)]
