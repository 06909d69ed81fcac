"""The explanatory power index (Arras et al. 2017): how well nearest neighbours classify the summary vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from despur.core.arrays import Array, sample
from despur.core.corpus.corpus import Corpus
from despur.core.errors import InputError
from despur.core.models.model import Model
from despur.core.progress import Progress

WEIGHTINGS = ["lrp-ew", "sa-ew", "lrp", "sa", "tfidf", "uniform"]
SPLITS, MOST_NEIGHBOURS = 10, 30
LEAST_ROWS, MOST_ROWS = 2 * MOST_NEIGHBOURS, 10_000
_MAP_POINTS = 1_500


@dataclass(frozen=True)
class Summaries:
    rows: Array
    labels: Array
    vectors: dict[str, Any]
    """Of unit length: an array, or a sparse matrix for a bag of words."""


def summarise_rows(model: Model, corpus: Corpus, rows: Array | None = None) -> Summaries:
    chosen = sample(corpus.test if rows is None else rows, MOST_ROWS)
    if len(chosen) < LEAST_ROWS:
        raise InputError(f"The explanatory power index needs {LEAST_ROWS} test rows, and there are {len(chosen)}.")
    vectors = model.summaries(corpus.rows.take(chosen), WEIGHTINGS)
    return Summaries(chosen, corpus.task.strata[chosen], {name: _unit_rows(matrix) for name, matrix in vectors.items()})


def explanatory_power(summaries: Summaries, progress: Progress) -> dict[str, dict[str, Any]]:
    indices = {}
    for number, (name, vectors) in enumerate(summaries.vectors.items()):
        progress("Classifying summary vectors", number / len(summaries.vectors))
        scores = neighbour_accuracies(vectors, summaries.labels)
        best = int(scores.mean(axis=0).argmax())
        indices[name] = {
            "mean": float(scores[:, best].mean()),
            "sd": float(scores[:, best].std()),
            "k": best + 1,
            "curve": scores.mean(axis=0).tolist(),
        }
    return indices


def neighbour_accuracies(vectors: Any, labels: Array) -> Array:
    """Splits × K: the accuracy on one half of the unit vectors, by plain votes among the K nearest of the other."""
    products = vectors.astype(np.float32) @ vectors.astype(np.float32).T
    # Cosines order unit vectors as distances do. By distance, an empty row would be nearer than most true neighbours.
    closeness = products if isinstance(products, np.ndarray) else products.toarray()
    scores, rng = np.empty((SPLITS, MOST_NEIGHBOURS)), np.random.default_rng(0)
    for split in range(SPLITS):
        known, tried = np.array_split(rng.permutation(len(labels)), 2)
        block = -closeness[tried].take(known, axis=1)
        nearest = np.argpartition(block, MOST_NEIGHBOURS - 1, axis=1)[:, :MOST_NEIGHBOURS]
        nearest = np.take_along_axis(nearest, np.take_along_axis(block, nearest, 1).argsort(axis=1, kind="stable"), 1)
        votes = np.zeros((len(tried), labels.max() + 1), np.int32)
        for k in range(MOST_NEIGHBOURS):
            votes[np.arange(len(tried)), labels[known[nearest[:, k]]]] += 1
            scores[split, k] = (votes.argmax(axis=1) == labels[tried]).mean()
    return scores


def principal_map(summaries: Summaries, weighting: str) -> dict[str, Any]:
    """The first two principal components of a sample of the vectors."""
    from sklearn.decomposition import PCA

    chosen = sample(np.arange(len(summaries.rows)), _MAP_POINTS)
    vectors = summaries.vectors[weighting][chosen]
    with np.errstate(all="ignore"):
        points = (
            np.nan_to_num(PCA(2, random_state=0).fit_transform(vectors))
            if vectors.shape[1] > 2
            else np.zeros((len(chosen), 2))
        )
    return {
        "weighting": weighting,
        "points": points.astype(np.float64).round(4).tolist(),
        "labels": summaries.labels[chosen].tolist(),
    }


def _unit_rows(matrix: Any) -> Any:
    scaled = matrix * (1 / np.maximum(np.sqrt((matrix * matrix).sum(axis=1)), 1e-30))[:, None]
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()
