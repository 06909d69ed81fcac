"""What an audit finds beside single terms: copies, conflicts, and columns that give the label away."""

from functools import partial
from typing import Any

from despur.core.errors import worded
from despur.core.find.candidates import Query
from despur.core.find.registry import DEFAULT
from despur.core.threads import meanwhile
from despur.core.workspace.project import Project

from .ranking import ranking


def findings(project: Project) -> list[dict[str, Any]]:
    """Return the findings as plain values. Those that depend only on the corpus or the model are cached."""
    from despur.core.find.findings import beyond_length, name_features, name_field_shortcuts

    workspace = project.workspace
    model_id = project.models.default
    model_key = project.models.key(model_id) if model_id else None
    of_split = workspace.cache.json(f"leakage-{model_key}.json", partial(_leakage, project))
    cached_findings = partial(workspace.cache.json, "findings.json", partial(_corpus_findings, project))
    with meanwhile(cached_findings) as of_corpus:
        candidates = ranking(project, Query(DEFAULT)).candidates
        stored = [of_split, *of_corpus()]
    results = [{**finding, "text": worded(finding["text"], project.wording)} for finding in stored]
    name_field_shortcuts(results, candidates)
    name_features(results, candidates)
    return [*results, *(finding.to_json() for finding in beyond_length(workspace.corpus, candidates))]


def _leakage(project: Project) -> dict[str, Any]:
    """Return the finding on test rows that are copies of training rows."""
    from despur.core.find.findings import leakage

    settings = project.workspace.settings
    model_id = project.models.default
    can_regroup = settings.split != "grouped" and not settings.has_test_file
    predictions = project.models.analysis(model_id).predictions if model_id else None
    return leakage(project.workspace.corpus, predictions, can_regroup).to_json()


def _corpus_findings(project: Project) -> list[dict[str, Any]]:
    """Return the findings on conflicting labels, on columns that give the label away, and on the rows' sources."""
    from despur.core.find.findings import conflicts, giveaways, of_source

    corpus = project.workspace.corpus
    results = [conflicts(corpus), *giveaways(corpus, corpus.others)]
    if project.workspace.settings.reading.source:
        results.append(of_source(corpus))
    return [finding.to_json() for finding in results]
