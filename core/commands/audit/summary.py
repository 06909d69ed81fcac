"""What `despur audit` reports: the corpus, the model, the first candidates and the findings."""

from typing import Any

from despur.core.commands.scan.findings import findings
from despur.core.commands.scan.ranking import all_candidates, best_candidates
from despur.core.errors import worded
from despur.core.find.registry import DEFAULT
from despur.core.workspace.models.summary import summary_of
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import of_input


def summary(project: Project, top: int = 20) -> dict[str, Any]:
    """The corpus, the model, the first candidates and the findings."""
    corpus, model, account = project.workspace.corpus, project.models.default, project.workspace.settings.account
    labels = {name: int(corpus.task.has(label).sum()) for label, name in enumerate(corpus.label_names)}
    sizes = {"rows": len(corpus), "train": len(corpus.train), "test": len(corpus.test)}
    notes, amiss = [worded(note, project.wording) for note in account["notes"]], findings(project)
    found: dict[str, Any] = {
        "workspace": str(project.workspace.folder),
        "corpus": {**sizes, **account, "notes": notes, "labels": labels},
        "model": summary_of(project.models, model) if model else None,
        "candidates": [candidate.to_json() for candidate in best_candidates(project, top=top).candidates],
        "significant": sum(candidate.significant for candidate in all_candidates(project, DEFAULT).candidates),
        "findings": amiss,
        "stale": of_input(project.workspace),
    }
    if model and (meter := project.models.resources.meter).is_used | project.models.spec(model).entry.is_served:
        found["model"]["calls"] = meter.sent
    return found
