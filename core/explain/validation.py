"""The results of the tests of the explanations, as they are cached and as `--json` gives them."""

from typing import Literal, TypedDict


class DeletionCurves(TypedDict):
    """One experiment of word deletion. An order is a method of relevance, or 'random'."""

    name: str
    title: str
    rows: int
    better: Literal["lower", "higher"]
    """Where the curve of a better method lies."""
    curves: dict[str, list[float]]
    """For each order, the accuracy after each number of deleted words."""
    areas: dict[str, float]
    """For each order, the mean accuracy along its curve."""


class WordDeletion(TypedDict):
    """What deleting words in the order of their relevance does to the predictions."""

    least_tokens: int
    """The length that a row needed to take part."""
    deleted: list[int]
    """The number of deleted words at each point of the curves."""
    experiments: list[DeletionCurves]
    notes: list[str]


class PowerIndex(TypedDict):
    """The explanatory power index of one weighting: the accuracy of nearest neighbours, at the best number of them."""

    mean: float
    sd: float
    k: int
    curve: list[float]
    """The mean accuracy for each number of neighbours, from 1."""


class VectorMap(TypedDict):
    """A sample of the summary vectors, on their first two principal components."""

    weighting: str
    points: list[list[float]]
    labels: list[int]
    """Each point's label, as its place in `names`."""
    names: list[str]


class Validation(TypedDict, total=False):
    """The results of whichever tests were run."""

    model: str
    deletion: WordDeletion
    epi: dict[str, PowerIndex]
    """By weighting."""
    epi_rows: int
    map: VectorMap
