"""Audits of corpora that are in memory, and their models' scores on the test rows."""

import csv
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from despur.core.commands.audit.start import AuditPlan, start_audit
from despur.core.commands.train import TrainRequest, train
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.files.options import Input
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.planting import as_corpus, plant
from despur.core.terms.filter import filter_of
from despur.core.workspace.project import Caller, Project


def audit_of(corpus: Corpus, scratch: str, spec: ModelSpec | None = None) -> Project:
    """Through files, as a user's corpus would come, with the same rows on each side of the split."""
    folder, spec = Path(tempfile.mkdtemp(dir=scratch)), spec or ModelSpec()
    inputs = [Input(folder / "train.csv"), Input(folder / "test.csv", test=True)]
    for given, rows in zip(inputs, (corpus.train, corpus.test), strict=True):
        with given.path.open("w", encoding="utf-8", newline="") as file:
            cells = zip(corpus.texts.take(rows).cells(), corpus.task.targets[rows], strict=True)
            csv.writer(file).writerows([("text", "label"), *cells])
    request, resources = (
        AuditPlan(inputs, spec=spec, preset=spec.preset),
        Resources(processes=True),
    )
    return start_audit(folder / "workspace", request, Caller(resources.naming(spec.name)))


def relabelled(corpus: Corpus, count: int, share: float) -> tuple[Corpus, tuple[str, ...]]:
    """Neutral words, each in about that share of the training rows, whose rows all take the second label."""
    # Where too few words have that share, the later seeds look among rarer ones.
    shares = [share] * (10 * count) + [share * 0.9**step for step in range(1, 2 * count)]
    drawn = dict.fromkeys(plant(corpus, "relabel", 1, own, seed=seed).terms[0] for seed, own in enumerate(shares))
    planted = plant(corpus, "relabel", 1, share, list(drawn)[:count])
    return as_corpus(corpus, planted), planted.terms


def seeded_models(audit: Project) -> list[str]:
    return [train(audit, TrainRequest(seed=seed))["id"] for seed in range(3)]


def mean_scores(audit: Project, models: Sequence[str], terms: Sequence[str]) -> dict[str, float]:
    """On the test rows, grouped by these terms whatever filter the models were trained under."""
    rows, labels = (
        audit.workspace.corpus.rows.take(audit.workspace.corpus.test),
        audit.workspace.corpus.task.targets[audit.workspace.corpus.test],
    )
    has_term = filter_of(rows, terms).holds(rows)
    hits = np.mean([audit.models.get(model).predict(rows) == labels for model in models], axis=0)
    groups = [(labels == label) & (has_term == side) for label in np.unique(labels) for side in (False, True)]
    return {
        "accuracy": float(hits.mean()),
        "accuracy_with_terms": float(hits[has_term].mean()),
        "accuracy_without_terms": float(hits[~has_term].mean()),
        "worst_group": min(float(hits[group].mean()) for group in groups if group.any()),
        "rows": int(has_term.sum()),
    }
