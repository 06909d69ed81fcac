"""What an audit finds beside single terms: copies, conflicts, and columns that give the label away."""

from dataclasses import replace
from functools import partial
from typing import Any

from despur.core.errors import worded
from despur.core.find.candidates import Query
from despur.core.find.findings import (
    Finding,
    beyond_length,
    conflicts,
    giveaways,
    leakage,
    source_finding,
    with_terms_behind,
)
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.threads import in_background
from despur.core.workspace.project import Project

from .ranking import ranking


def findings(project: Project) -> list[Finding]:
    """Return the findings. Those that depend only on the corpus or the model are cached."""
    workspace = project.workspace
    model_id = project.models.default
    model_key = project.models.key(model_id) if model_id else None
    of_split = workspace.cache.json(f"leakage-{model_key}.json", partial(_leakage, project))
    cached_findings = partial(workspace.cache.json, "findings.json", partial(_corpus_findings, project))
    with in_background(cached_findings) as of_corpus:
        candidates = ranking(project, Query(DEFAULT_METHOD)).candidates
        stored = [of_split, *of_corpus()]
    results = [with_terms_behind(Finding.from_json(finding), candidates) for finding in stored]
    results += beyond_length(workspace.corpus, candidates)
    return [replace(finding, text=worded(finding.text, project.wording)) for finding in results]


def _leakage(project: Project) -> dict[str, Any]:
    """Return the finding on test rows that are copies of training rows."""
    settings = project.workspace.settings
    model_id = project.models.default
    can_regroup = settings.split != "grouped" and not settings.has_test_file
    predictions = project.models.analysis(model_id).predictions if model_id else None
    return leakage(project.workspace.corpus, predictions, can_regroup).to_json()


def _corpus_findings(project: Project) -> list[dict[str, Any]]:
    """Return the findings on conflicting labels, on columns that give the label away, and on the rows' sources."""
    corpus = project.workspace.corpus
    results = [conflicts(corpus), *giveaways(corpus, corpus.others)]
    if project.workspace.settings.reading.source:
        results.append(source_finding(corpus))
    return [finding.to_json() for finding in results]
