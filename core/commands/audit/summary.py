"""What `despur audit` reports: the corpus, the model, the first candidates and the findings."""

from despur.core.commands.scan.findings import findings
from despur.core.commands.scan.ranking import all_candidates, best_candidates
from despur.core.corpus.account import CorpusSummary
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.report.audit_answer import AuditSummary
from despur.core.workspace.models.summary import summary_of
from despur.core.workspace.project import Project
from despur.core.workspace.staleness import input_staleness


def audit_summary(project: Project, top: int = 20) -> AuditSummary:
    """Return the corpus's figures, the model's, the `top` best candidates and the findings."""
    corpus_findings = findings(project)
    model_id = project.models.default
    model = summary_of(project.models, model_id) if model_id else None
    best = best_candidates(project, top=top).candidates
    significant = sum(candidate.significant for candidate in all_candidates(project, DEFAULT_METHOD).candidates)

    # The calls are counted last, since all of the above may make some.
    meter = project.models.resources.meter
    if model and (meter.is_used or project.models.spec(model["id"]).entry.is_served):
        model["calls"] = meter.sent
    return AuditSummary(
        workspace=project.workspace.folder,
        corpus=_corpus_summary(project),
        model=model,
        candidates=list(best),
        significant=significant,
        findings=corpus_findings,
        stale=input_staleness(project.workspace),
    )


def _corpus_summary(project: Project) -> CorpusSummary:
    corpus = project.workspace.corpus
    account = project.workspace.settings.account.in_words(project.wording)
    label_counts = {name: int(corpus.task.has(label).sum()) for label, name in enumerate(corpus.label_names)}
    return CorpusSummary(account, len(corpus), label_counts, train=len(corpus.train), test=len(corpus.test))
