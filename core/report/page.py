"""The audit as one self-contained page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from despur.core.display import counted, listed
from despur.core.explain.heat_map import HeatMap
from despur.core.find.candidates import DEFAULT_SIGMA, Candidate
from despur.core.find.profile import Profile
from despur.core.find.suggest.belief import PLAINLY_GENUINE, Suggestion
from despur.core.proof.metrics.registry import METRICS
from despur.core.repair.trial.results import Trial
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import SPURIOUS

from .audit_answer import audit_opening
from .corpus_figures import (
    candidate_sheet,
    corpus_lines,
    length_chart,
    overlap_sheet,
    score_chart,
    verdict_sheet,
)
from .html import templates
from .model_figures import model_lines, suspect_sheet
from .suggestion_figures import suggestion_sheet
from .trial_answer import cost_chart, trial_opening, verdict_table
from .trial_figures import HEADLINE, history_sheet, trial_details, trial_sheets, turn_counts
from .trial_summary import outcome_title, summary_of
from .validation_figures import validation_results, words_sheet


@dataclass(frozen=True)
class Page:
    summary: Mapping[str, Any]
    verdicts: Mapping[str, Verdict]
    term_rows: Mapping[str, int]
    trial: Trial | None
    rounds: Sequence[Trial]
    examples: list[list[tuple[str, HeatMap]]]
    """For each row, its heat map under each model, by the model's title."""
    profiles: Mapping[str, Profile]
    validation: Mapping[str, Any]
    words: Mapping[str, Sequence[tuple[str, float]]]
    suggestions: Sequence[Suggestion] = ()
    """Those without a verdict, best first."""
    fix: Mapping[str, Any] | None = None

    def html(self) -> str:
        return (
            templates()
            .get_template("page.html")
            .render(**self._first_screen(), **self._of_corpus(), **self._of_trial(), **self._of_words())
        )

    def _first_screen(self) -> dict[str, Any]:
        """Without a fix, the last trial's answer leads, and before any trial the audit's."""
        if self.trial:
            first, *others = (line.replace("->", "→") for line in trial_opening(self.trial))
            title = outcome_title(self.trial)
            lead = [first.removeprefix(title), *others]
            return {
                "verdict": title,
                "lead": lead,
                "table": verdict_table(self.trial),
                "trade_off": cost_chart(self.trial),
            }
        judged = {
            kind: [it.term for it in self.verdicts.values() if it.verdict == kind] for kind in (SPURIOUS, "genuine")
        }
        lead = [*audit_opening(self.summary, judged["genuine"]), *self.summary["stale"], _judged(judged[SPURIOUS])]
        best = [Candidate(**(entry | {"also": []})) for entry in self.summary["candidates"][:5]]
        table = candidate_sheet(best, self.verdicts, "")
        return {"verdict": "Nothing is fixed yet.", "lead": lead, "table": table, "trade_off": None}

    def _of_corpus(self) -> dict[str, Any]:
        corpus, model = self.summary["corpus"], self.summary["model"]
        return {
            "name": listed((file["name"] for file in corpus["files"]), 2),
            "about": corpus_lines(corpus) + (model_lines(model, corpus["rows"]) if model else []),
            "usual_suspects": model and model.get("suspects") and suspect_sheet(model),
            "examples": self.examples,
            "suspects": suggestion_sheet(
                [suggestion for suggestion in self.suggestions if suggestion.spurious >= 0.5][:20], ""
            ),
            "genuine": suggestion_sheet(
                [suggestion for suggestion in self.suggestions if suggestion.spurious < PLAINLY_GENUINE], ""
            ),
            "suggested": sum(verdict.suggested for verdict in self.verdicts.values()),
            "verdicts": verdict_sheet(list(self.verdicts.values()), self.term_rows),
            "candidates": candidate_sheet(
                [Candidate(**candidate) for candidate in self.summary["candidates"]], self.verdicts, ""
            ),
            "findings": self.summary["findings"],
            "lengths": length_chart(self.summary["findings"]),
            "version": version("despur"),
        }

    def _of_trial(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "trial_lines": trial and summary_of(trial),
            "outcome": trial and outcome_title(trial),
            "turn_counts": trial and turn_counts(trial),
            "trial": trial,
            "fix": self.fix,
            "headline": {name: METRICS[name].title for name in HEADLINE},
            "trial_sheets": trial and trial_sheets(trial),
            "trial_details": trial and trial_details(trial),
            "history": history_sheet(self.rounds),
        }

    def _of_words(self) -> dict[str, Any]:
        profiles = self.profiles.values()
        return {
            "score_charts": [
                score_chart(profile, at, DEFAULT_SIGMA)
                for profile in profiles
                for at in range(min(len(profile.series), 2))
            ],
            "overlap": overlap_sheet({name: own.candidates(DEFAULT_SIGMA) for name, own in self.profiles.items()}),
            "validation": validation_results(self.validation),
            "words": self.words and words_sheet(self.words),
        }


def _judged(spurious: Sequence[str]) -> str:
    judged = f"{counted(len(spurious), 'term')} judged spurious: {listed(spurious, 8)}."
    return f"{judged if spurious else 'No term has been judged spurious.'} No remedy has been tried yet."
