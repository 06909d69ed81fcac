"""What `despur audit` reports: the corpus, the model, the first candidates and the findings."""

from typing import Any

from despur.core.commands.scan.findings import findings
from despur.core.commands.scan.ranking import all_candidates, best_candidates
from despur.core.errors import worded
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.workspace.models.summary import summary_of
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import input_staleness


def audit_summary(project: Project, top: int = 20) -> dict[str, Any]:
    """Return the corpus's figures, the model's, the `top` best candidates and the findings, as plain values."""
    corpus = project.workspace.corpus
    account = project.workspace.settings.account
    model_id = project.models.default
    label_counts = {name: int(corpus.task.has(label).sum()) for label, name in enumerate(corpus.label_names)}
    sizes = {"rows": len(corpus), "train": len(corpus.train), "test": len(corpus.test)}
    notes = [worded(note, project.wording) for note in account["notes"]]
    corpus_findings = findings(project)
    facts: dict[str, Any] = {
        "workspace": str(project.workspace.folder),
        "corpus": {**sizes, **account, "notes": notes, "labels": label_counts},
        "model": summary_of(project.models, model_id) if model_id else None,
        "candidates": [candidate.to_json() for candidate in best_candidates(project, top=top).candidates],
        "significant": sum(candidate.significant for candidate in all_candidates(project, DEFAULT_METHOD).candidates),
        "findings": corpus_findings,
        "stale": input_staleness(project.workspace),
    }
    meter = project.models.resources.meter
    if model_id and (meter.is_used or project.models.spec(model_id).entry.is_served):
        facts["model"]["calls"] = meter.sent
    return facts
