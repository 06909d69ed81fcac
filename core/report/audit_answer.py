"""The answer of an audit: what it suspects most and why, and how good the model is."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from despur.core.corpus.account import CorpusSummary
from despur.core.display import counted, listed, percent, shortened
from despur.core.find.candidates import Candidate, ListedFor
from despur.core.find.findings import Finding, FindingKind, LengthHistogram
from despur.core.models.summary import ModelSummary

from .model_figures import model_cautions, model_score


@dataclass(frozen=True)
class AuditSummary:
    """All that an audit reports: the corpus, the model, the first candidates and the findings."""

    workspace: Path
    corpus: CorpusSummary
    model: ModelSummary | None
    candidates: list[Candidate]
    significant: int
    """How many of all the candidates predict the label beyond chance."""
    findings: list[Finding]
    stale: list[str]
    """A sentence for each input that has changed since the audit."""

    @property
    def lengths(self) -> LengthHistogram:
        """The lengths of the training rows, by label."""
        [finding] = [finding for finding in self.findings if finding.kind == FindingKind.LENGTH]
        histogram: LengthHistogram = finding.facts["histogram"]
        return histogram

    def top_suspect(self, judged: Collection[str]) -> Candidate | None:
        """Return the best significant candidate that is not among the `judged` terms."""
        for candidate in self.candidates:
            if candidate.significant and candidate.term not in judged:
                return candidate
        return None

    def moving_suspects(self, judged: Collection[str]) -> list[str]:
        """Return the usual suspects that move the model's score and are not `judged`, the strongest first."""
        suspects = self.model.get("suspects", []) if self.model else []
        strongest_first = sorted(suspects, key=lambda suspect: -suspect["shift"])
        return [suspect["term"] for suspect in strongest_first if suspect["moves"] and suspect["term"] not in judged]

    def to_json(self) -> dict[str, Any]:
        """Return the summary as `--json` gives it."""
        return {
            "workspace": str(self.workspace),
            "corpus": self.corpus.to_json(),
            "model": self.model,
            "candidates": [candidate.to_json() for candidate in self.candidates],
            "significant": self.significant,
            "findings": [finding.to_json() for finding in self.findings],
            "stale": self.stale,
        }


def audit_opening(summary: AuditSummary, judged: Collection[str]) -> list[str]:
    """Return the answer, and then the model's score and cautions. Terms `judged` genuine are no longer suspected."""
    lines = [_answer(summary, judged)]
    if summary.model:
        lines.append(model_score(summary.model, summary.corpus.rows))
        lines += model_cautions(summary.model)
    return lines


def _answer(summary: AuditSummary, judged: Collection[str]) -> str:
    """Return the line that names what is most suspect."""
    candidate = summary.top_suspect(judged)
    # A term that predicts the label is often genuine. A usual suspect that moves the model seldom is.
    moving = summary.moving_suspects(judged)
    if not moving:
        return _suspicion(candidate, summary.corpus) if candidate else _no_suspect(summary)
    which = "it" if len(moving) == 1 else "any one of them"
    answer = f"Most suspect: {listed(moving, 3)}. Adding {which} to a text moves the model's score."
    if candidate:
        answer += f" In the data, {shortened(candidate.term, 40)} stands out most."
    return answer


def _suspicion(candidate: Candidate, corpus: CorpusSummary) -> str:
    """Return a candidate's figures in the data, and what the model does with it if that is why it is listed."""
    label = candidate.label
    shares = f"{percent(candidate.label_share, 0)} of its {counted(candidate.rows, 'training row')} are '{label}'"
    if label_rows := corpus.labels.get(label):
        shares += f", against {percent(label_rows / corpus.rows, 0)} of all rows"
    answer = f"Most suspect: {shortened(candidate.term, 40)}. {shares}."

    if candidate.listed_for == ListedFor.RELIANCE:
        answer += f" {candidate.why.capitalize()} to '{label}'."
    elif candidate.listed_for == ListedFor.ERRORS:
        answer += f" The model errs there: {candidate.why}."
    return answer


def _no_suspect(summary: AuditSummary) -> str:
    """Return the answer where no term is significant, or those that are have been judged."""
    if summary.significant:
        return f"{counted(summary.significant, 'term')} predict the label beyond chance."
    answer = "No term is significant. None predicts the label more than chance could."
    if summary.candidates:
        answer += f" The nearest is {shortened(summary.candidates[0].term, 40)}."
    return answer
