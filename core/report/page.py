"""The audit as one self-contained page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from despur.core.display import counted, listed
from despur.core.explain.heat_map import HeatMap
from despur.core.explain.validation import Validation
from despur.core.find.candidates import DEFAULT_SIGMA
from despur.core.find.profile import Profile
from despur.core.find.suggest.belief import PLAINLY_GENUINE, Suggestion
from despur.core.proof.metrics.registry import METRICS
from despur.core.repair.trial.results import Trial
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE, SPURIOUS

from .audit_answer import AuditSummary, audit_opening
from .corpus_figures import candidate_sheet, corpus_lines, length_chart, overlap_sheet, score_chart, verdict_sheet
from .html import templates
from .model_figures import model_lines, suspect_sheet
from .suggestion_figures import suggestion_sheet
from .trial_answer import cost_chart, trial_opening, verdict_table
from .trial_cells import HEADLINE_METRICS
from .trial_figures import history_sheet, trial_details, trial_sheets, turn_counts
from .trial_summary import outcome_title, trial_sentences
from .validation_figures import validation_results, words_sheet

# How many candidates the first screen lists, before any trial.
_LEADING_CANDIDATES = 5
# How many of the terms that are likely spurious are listed.
_MAX_SUSPECTS = 20
# How many series of each profile get a chart.
_CHARTS_PER_PROFILE = 2


@dataclass(frozen=True)
class Page:
    """All that the page of an audit shows. Each private method gives the variables of one part of page.html."""

    summary: AuditSummary
    verdicts: Mapping[str, Verdict]
    term_rows: Mapping[str, int]
    """The number of rows of each judged term."""
    trial: Trial | None
    """The trial that is shown in full."""
    rounds: Sequence[Trial]
    """The trials that are listed in the history."""
    examples: list[list[tuple[str, HeatMap]]]
    """For each row, its heat map under each model, by the model's title."""
    profiles: Mapping[str, Profile]
    validation: Validation
    """The results of the tests of the explanations."""
    words: Mapping[str, Sequence[tuple[str, float]]]
    """Each label's most relevant words, with their relevance."""
    suggestions: Sequence[Suggestion] = ()
    """Those without a verdict, best first."""
    fix: Mapping[str, Any] | None = None
    """What `fix_section` gives. It takes the first screen."""

    def html(self) -> str:
        """Return the whole page."""
        # Without a fix, the last trial's answer leads, and before any trial the audit's.
        opening = self._trial_opening(self.trial) if self.trial else self._audit_opening()
        variables = opening | self._corpus_part() | self._trial_part() | self._words_part()
        return templates().get_template("page.html").render(variables, fix=self.fix, version=version("despur"))

    def _trial_opening(self, trial: Trial) -> dict[str, Any]:
        """Return the first screen after a trial."""
        title = outcome_title(trial)
        answer, *cautions = (line.replace("->", "→") for line in trial_opening(trial))
        return {
            "verdict": title,
            "lead": [answer.removeprefix(title), *cautions],
            "table": verdict_table(trial),
            "trade_off": cost_chart(trial),
        }

    def _audit_opening(self) -> dict[str, Any]:
        """Return the first screen before any trial."""
        spurious = self._terms_judged(SPURIOUS)
        judged = "No term has been judged spurious."
        if spurious:
            judged = f"{counted(len(spurious), 'term')} judged spurious: {listed(spurious, 8)}."
        lead = [
            *audit_opening(self.summary, self._terms_judged(GENUINE)),
            *self.summary.stale,
            f"{judged} No remedy has been tried yet.",
        ]
        leading = [replace(candidate, also=[]) for candidate in self.summary.candidates[:_LEADING_CANDIDATES]]
        table = candidate_sheet(leading, self.verdicts, "")
        return {"verdict": "Nothing is fixed yet.", "lead": lead, "table": table, "trade_off": None}

    def _corpus_part(self) -> dict[str, Any]:
        """Return the sections on the corpus, the model, the candidates and the verdicts."""
        corpus = self.summary.corpus
        model = self.summary.model
        about = corpus_lines(corpus)
        if model:
            about += model_lines(model, corpus.rows)
        suspects = [suggestion for suggestion in self.suggestions if suggestion.spurious >= 0.5]
        genuine = [suggestion for suggestion in self.suggestions if suggestion.spurious < PLAINLY_GENUINE]
        return {
            "name": listed((file.name for file in corpus.account.files), 2),
            "about": about,
            "usual_suspects": suspect_sheet(model) if model and model.get("suspects") else None,
            "examples": self.examples,
            "suspects": suggestion_sheet(suspects[:_MAX_SUSPECTS], ""),
            "genuine": suggestion_sheet(genuine, ""),
            "suggested": sum(verdict.suggested for verdict in self.verdicts.values()),
            "verdicts": verdict_sheet(list(self.verdicts.values()), self.term_rows),
            "candidates": candidate_sheet(self.summary.candidates, self.verdicts, ""),
            "findings": self.summary.findings,
            "lengths": length_chart(self.summary.lengths),
        }

    def _trial_part(self) -> dict[str, Any]:
        """Return the sections on the last trial and the earlier ones."""
        trial = self.trial
        history = history_sheet(self.rounds)
        if trial is None:
            return {"trial": None, "turn_counts": "", "history": history}
        return {
            "trial": trial,
            "turn_counts": turn_counts(trial),
            "history": history,
            "trial_lines": trial_sentences(trial),
            "outcome": outcome_title(trial),
            "headline": {name: METRICS[name].title for name in HEADLINE_METRICS},
            "trial_sheets": trial_sheets(trial),
            "trial_details": trial_details(trial),
        }

    def _words_part(self) -> dict[str, Any]:
        """Return the sections on the scores of the vocabulary, and on the explanations."""
        charts = [
            score_chart(profile, series, DEFAULT_SIGMA)
            for profile in self.profiles.values()
            for series in range(min(len(profile.series), _CHARTS_PER_PROFILE))
        ]
        filters = {name: profile.candidates(DEFAULT_SIGMA) for name, profile in self.profiles.items()}
        return {
            "score_charts": charts,
            "overlap": overlap_sheet(filters),
            "validation": validation_results(self.validation),
            "words": words_sheet(self.words) if self.words else None,
        }

    def _terms_judged(self, kind: str) -> list[str]:
        return [verdict.term for verdict in self.verdicts.values() if verdict.verdict == kind]
