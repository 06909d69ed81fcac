"""Fits the default ranking's weights, and reports each documented corpus under weights that were fitted without it."""

import copy
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from despur.core.arrays import best_first, offsets_of
from despur.core.corpus.corpus import Corpus
from despur.core.detect.candidates import Query
from despur.core.detect.detector_input import DetectorInput
from despur.core.detect.detectors import detector
from despur.core.detect.ranking import folded
from despur.core.detect.registry import DEFAULT
from despur.core.detect.scores import ECHO, WEIGHTS, Weights, signals, suspicion
from despur.core.trial.planting import SHAPES, as_corpus, plant

from .corpora import DATA, load
from .measuring import print_table

DOCUMENTED = ("snli", "sick", "imdb", "injections", "hc3")
PLANTED = ("disaster", "hateval", "youtube", "davidson")
TOP, STEPS = 20, 300
DEPTHS = (10, TOP, TOP, 30)
"""A fit also gains by moving a term toward the top, or it would seldom find a step that helps."""
FREE = [
    *(("broad", name) for name in ("z", "purity", "no more than its words", "class")),
    *(("overriding", name) for name in ("offset", "common")),
    *(("unanchored", name) for name in ("offset", "purity", "cohesion", "loose neighbours", "looked for")),
]
START: Weights = {
    "broad": {**WEIGHTS["broad"], "z": 3, "purity": 1, "no more than its words": -3, "class": 1.5},
    "overriding": {**WEIGHTS["overriding"], "offset": -1, "common": -8},
    "unanchored": {
        **WEIGHTS["unanchored"],
        "offset": -1,
        "purity": 10,
        "cohesion": -7,
        "loose neighbours": -5,
        "looked for": 0,
    },
}


def documented(name: str) -> set[str]:
    lines = (line.split("\t") for line in (DATA / "judged/documented.tsv").read_text().splitlines())
    return {term for corpus, term in lines if corpus == name}


def named(terms: Sequence[str], wanted: set[str]) -> set[str]:
    """A candidate names its own term and the first five that are folded into it, in any field, and a stem its word."""
    return {re.sub(r"^\w+:(?=\S)", "", term).removesuffix("*") for term in terms[:6]} & wanted


class Case:
    """One corpus, folded once, so that any weights can be tried on it in an instant."""

    def __init__(self, corpus: Corpus, wanted: set[str]) -> None:
        statistics = DetectorInput(corpus).statistics
        groups = folded(statistics, suspicion(found := signals(statistics), START), 400)
        terms = [[group.head, *group.also] for group in groups]
        self._signals = {name: own[np.concatenate(terms)] for name, own in found.items()}
        self._starts = offsets_of(np.array(list(map(len, terms))))[:-1]
        self._shifts = np.array([ECHO * own.is_echo - 1e3 * (not statistics.significant[own.head]) for own in groups])
        self._names = [named([statistics.spelling(term) for term in own[:6]], wanted) for own in terms]

    def found(self, weights: Weights, depths: Sequence[int] = (TOP,)) -> int:
        """Summed over the depths."""
        order = best_first(np.maximum.reduceat(suspicion(self._signals, weights), self._starts) + self._shifts)
        return sum(len(set().union(*(self._names[at] for at in order[:depth]))) for depth in depths)


def planted_cases() -> Iterator[Case]:
    for number, (name, shape, label) in enumerate(product(PLANTED, SHAPES, (0, 1))):
        corpus, share = load(name), np.random.default_rng(number).uniform(0.003, 0.015)
        planted = plant(corpus, shape, label, share, seed=number)
        yield Case(as_corpus(corpus, planted), {term.removesuffix("*") for term in planted.terms})


def fit(real: Sequence[Case], planted: Sequence[Case]) -> Weights:
    """A seeded search in whole steps. A documented term and a plant count alike."""

    def merit(weights: Weights) -> int:
        return sum(own.found(weights, DEPTHS) for own in (*real, *planted))

    rng, best, most = np.random.default_rng(0), START, merit(START)
    for _ in range(STEPS):
        tried: Any = copy.deepcopy(best)
        for at in rng.choice(len(FREE), 2, replace=False):
            tried[FREE[at][0]][FREE[at][1]] += float(rng.choice([-2, -1, 1, 2]))
        if _is_allowed(tried) and (own := merit(tried)) > most:
            best, most = tried, own
    return best


def _is_allowed(weights: Weights) -> bool:
    """Plants alone would reward rare and pure terms, and fill the top of a real corpus with those."""
    broad = weights["broad"]
    return (
        broad["z"] >= 3
        and broad["class"] >= 1
        and all(own["offset"] < 0 for own in weights.values() if own is not broad)
    )


def in_top(corpus: Corpus, method: str, wanted: set[str]) -> int:
    candidates = detector(method).rank(DetectorInput(corpus), Query(method)).candidates[:TOP]
    return len(set().union(*(named([own.term, *own.also], wanted) for own in candidates)))


def main() -> None:
    real, planted = {name: Case(load(name), documented(name)) for name in DOCUMENTED}, list(planted_cases())
    rows = (
        [
            name,
            len(documented(name)),
            own.found(fit([other for other in real.values() if other is not own], planted)),
            *(in_top(load(name), method, documented(name)) for method in ("z", DEFAULT)),
        ]
        for name, own in real.items()
    )
    print_table(f"Documented terms in the top {TOP}", ["Corpus", "Documented", "Held out", "`z`", "As shipped"], rows)
    print(f"\nFitted on all five: {fit(list(real.values()), planted)}")


if __name__ == "__main__":
    main()
