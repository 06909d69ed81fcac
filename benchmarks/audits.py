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
    """Audit a corpus through files, as a user's would come, with the same rows on each side of the split."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    spec = spec or ModelSpec()
    inputs = [Input(folder / "train.csv"), Input(folder / "test.csv", test=True)]
    for input_file, rows in zip(inputs, (corpus.train, corpus.test), strict=True):
        with input_file.path.open("w", encoding="utf-8", newline="") as file:
            records = zip(corpus.texts.take(rows).cells(), corpus.task.targets[rows], strict=True)
            csv.writer(file).writerows([("text", "label"), *records])
    plan = AuditPlan(inputs, spec=spec, preset=spec.preset)
    resources = Resources(processes=True).naming(spec.name)
    return start_audit(folder / "workspace", plan, Caller(resources))


def relabelled(corpus: Corpus, count: int, share: float) -> tuple[Corpus, tuple[str, ...]]:
    """Give the second label to all rows of `count` neutral words, and return the changed corpus and the words.

    Each word is in about `share` of the training rows.
    """
    # Where too few words have that share, the later seeds look among rarer ones.
    shares = [share] * (10 * count) + [share * 0.9**step for step in range(1, 2 * count)]
    words = [plant(corpus, "relabel", 1, word_share, seed=seed).terms[0] for seed, word_share in enumerate(shares)]
    distinct_words = list(dict.fromkeys(words))
    planted = plant(corpus, "relabel", 1, share, distinct_words[:count])
    return as_corpus(corpus, planted), planted.terms


def seeded_models(project: Project) -> list[str]:
    """Train a model with each of three seeds, and return their ids."""
    return [train(project, TrainRequest(seed=seed))["id"] for seed in range(3)]


def mean_scores(project: Project, models: Sequence[str], terms: Sequence[str]) -> dict[str, float]:
    """Return the models' mean accuracies on the test rows, and how many of those rows have a term.

    The rows are grouped by these terms, whatever filter the models were trained under.
    """
    corpus = project.workspace.corpus
    rows = corpus.rows.take(corpus.test)
    labels = corpus.task.targets[corpus.test]
    has_term = filter_of(rows, terms).holds(rows)
    hits = np.mean([project.models.get(model).predict(rows) == labels for model in models], axis=0)
    groups = [(labels == label) & (has_term == side) for label in np.unique(labels) for side in (False, True)]
    return {
        "accuracy": float(hits.mean()),
        "accuracy_with_terms": float(hits[has_term].mean()),
        "accuracy_without_terms": float(hits[~has_term].mean()),
        "worst_group": min(float(hits[group].mean()) for group in groups if group.any()),
        "rows": int(has_term.sum()),
    }
