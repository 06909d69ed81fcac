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
    from despur.core.find.findings import (
        beyond_length,
        conflicts,
        giveaways,
        leakage,
        name_features,
        name_field_shortcuts,
        of_source,
    )

    workspace, model = project.workspace, project.models.default

    def of_corpus() -> list[dict[str, Any]]:
        corpus = workspace.corpus
        return [
            finding.to_json()
            for finding in (
                conflicts(corpus),
                *giveaways(corpus, corpus.others),
                *([of_source(corpus)] if workspace.settings.reading.source else ()),
            )
        ]

    def of_split() -> dict[str, Any]:
        can_regroup = workspace.settings.split != "grouped" and not workspace.settings.has_test_file
        return leakage(
            workspace.corpus, project.models.analysis(model).predictions if model else None, can_regroup
        ).to_json()

    found = [workspace.cache.json(f"leakage-{model and project.models.key(model)}.json", of_split)]
    with meanwhile(partial(workspace.cache.json, "findings.json", of_corpus)) as rest:
        candidates = ranking(project, Query(DEFAULT)).candidates
        found = [{**own, "text": worded(own["text"], project.wording)} for own in (*found, *rest())]
    name_field_shortcuts(found, candidates)
    name_features(found, candidates)
    found += [own.to_json() for own in beyond_length(workspace.corpus, candidates)]
    return found
