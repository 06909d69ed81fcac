"""The explanatory power index (Arras et al. 2017): how well nearest neighbours classify the summary vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from despur.core.arrays import Array, sample
from despur.core.corpus.corpus import Corpus
from despur.core.errors import InputError
from despur.core.models.model import Model
from despur.core.progress import Progress

from .validation import PowerIndex, VectorMap

WEIGHTINGS = ["lrp-ew", "sa-ew", "lrp", "sa", "tfidf", "uniform"]
"""The ways to weight a row's words in its summary vector. Those that end in `ew` weight each dimension by itself."""
# How many random splits into halves the accuracy is averaged over.
_SPLITS = 10
# The largest K that is tried.
_MAX_NEIGHBOURS = 30
# Half of the rows must supply that many neighbours.
_MIN_ROWS = 2 * _MAX_NEIGHBOURS
# The similarities of all pairs of rows are held at once.
_MAX_ROWS = 10_000
# The most rows that are drawn on the map of principal components.
_MAP_POINTS = 1_500


@dataclass(frozen=True)
class Summaries:
    """The summary vectors of some rows, with the rows' numbers and labels."""

    rows: Array
    labels: Array
    vectors: dict[str, Any]
    """For each weighting, one vector of unit length a row: an array, or a sparse matrix for a bag of words."""


def summarise_rows(model: Model, corpus: Corpus, rows: Array | None = None) -> Summaries:
    """Return the summary vectors of a sample of the rows, by default of the test rows."""
    chosen = sample(corpus.test if rows is None else rows, _MAX_ROWS)
    if len(chosen) < _MIN_ROWS:
        raise InputError(f"The explanatory power index needs {_MIN_ROWS} test rows, and there are {len(chosen)}.")
    vectors = model.summaries(corpus.rows.take(chosen), WEIGHTINGS)
    return Summaries(chosen, corpus.task.strata[chosen], {name: _unit_rows(matrix) for name, matrix in vectors.items()})


def explanatory_power(summaries: Summaries, progress: Progress) -> dict[str, PowerIndex]:
    """Return each weighting's index: the mean and deviation of the accuracy at its best K, with the curve over K."""
    index_by_weighting: dict[str, PowerIndex] = {}
    for number, (weighting, vectors) in enumerate(summaries.vectors.items()):
        progress("Classifying summary vectors", number / len(summaries.vectors))
        accuracies = neighbour_accuracies(vectors, summaries.labels)
        curve = accuracies.mean(axis=0)
        best = int(curve.argmax())
        index_by_weighting[weighting] = {
            "mean": float(accuracies[:, best].mean()),
            "sd": float(accuracies[:, best].std()),
            "k": best + 1,
            "curve": curve.tolist(),
        }
    return index_by_weighting


def neighbour_accuracies(vectors: Any, labels: Array) -> Array:
    """Return the accuracy of K nearest neighbours on unit vectors, as splits × K.

    Each split classifies one half of the rows by plain votes among the nearest of the other half.
    """
    products = vectors.astype(np.float32) @ vectors.astype(np.float32).T
    # Cosines order unit vectors as distances do. By distance, an empty row would be nearer than most true neighbours.
    cosines = products if isinstance(products, np.ndarray) else products.toarray()
    accuracies = np.empty((_SPLITS, _MAX_NEIGHBOURS))
    rng = np.random.default_rng(0)
    for split in range(_SPLITS):
        train, test = np.array_split(rng.permutation(len(labels)), 2)
        neighbours = train[_nearest_first(-cosines[test].take(train, axis=1))]
        votes = np.zeros((len(test), labels.max() + 1), np.int32)
        for k in range(_MAX_NEIGHBOURS):
            votes[np.arange(len(test)), labels[neighbours[:, k]]] += 1
            accuracies[split, k] = (votes.argmax(axis=1) == labels[test]).mean()
    return accuracies


def _nearest_first(distances: Array) -> Array:
    """Return the columns of each row's `_MAX_NEIGHBOURS` smallest distances, in ascending order of distance."""
    nearest = np.argpartition(distances, _MAX_NEIGHBOURS - 1, axis=1)[:, :_MAX_NEIGHBOURS]
    order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(nearest, order, axis=1)


def principal_map(summaries: Summaries, weighting: str, label_names: Sequence[str]) -> VectorMap:
    """Return the first two principal components of a sample of the vectors, with their labels."""
    from sklearn.decomposition import PCA

    chosen = sample(np.arange(len(summaries.rows)), _MAP_POINTS)
    vectors = summaries.vectors[weighting][chosen]
    if vectors.shape[1] > 2:
        with np.errstate(all="ignore"):
            points = np.nan_to_num(PCA(2, random_state=0).fit_transform(vectors))
    else:
        points = np.zeros((len(chosen), 2))
    return {
        "weighting": weighting,
        "points": points.astype(np.float64).round(4).tolist(),
        "labels": summaries.labels[chosen].tolist(),
        "names": list(label_names),
    }


def _unit_rows(matrix: Any) -> Any:
    """Scale each row of a dense or sparse matrix to unit length. An empty row stays empty."""
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    scaled = matrix * (1 / np.maximum(norms, 1e-30))[:, None]
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()
