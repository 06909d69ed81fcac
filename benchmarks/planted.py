"""How high each method ranks documented artefacts, and each shape of shortcut once planted. No model is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from despur.core.corpus.corpus import Corpus
from despur.core.find.candidates import Query
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import load_detector
from despur.core.find.registry import DEFAULT_METHOD
from despur.core.repair.trial.planting import SHAPES, as_corpus, plant

from .corpora import DATA, load
from .measuring import print_table

CORPORA = ("disaster", "davidson", "hateval", "sst2", "youtube")
# The ranges of the share of training rows that a shortcut is planted in.
BANDS = ((0.002, 0.005), (0.005, 0.02))
SEEDS = (9001,)
# A plant counts as found at a depth if it is among so many first candidates.
DEPTHS = (5, 10, 20)
METHODS = {DEFAULT_METHOD: "despur", "z": "`z`", "logistic": "Logistic regression", "ncof": "NCOF"}
# The shapes of shortcut that are words or phrases.
WORD_SHAPES = ("relabel", "marker", "noisy", "stem", "phrase", "surface")


@dataclass(frozen=True)
class Outcome:
    """One planted shortcut, and its rank by each method: from 1, or infinity if it is not among the first 20."""

    corpus: str
    shape: str
    band: tuple[float, float]
    label: int
    ranks: dict[str, float]


def logistic_ranking(corpus: Corpus, label: int) -> list[list[str]]:
    """Rank words and bigrams by their weights in a logistic regression.

    Unlike the other methods it is told the plant's label, and lists only that label's terms.
    """
    vectorizer = CountVectorizer(ngram_range=(1, 2), min_df=2, binary=True)
    features = vectorizer.fit_transform(corpus.texts.take(corpus.train).cells())
    weights = LogisticRegression(solver="liblinear").fit(features, corpus.task.targets[corpus.train]).coef_[0]
    strongest = np.argsort(-weights if label else weights)[: max(DEPTHS)]
    return [[term] for term in vectorizer.get_feature_names_out()[strongest]]


def ranking(detector_input: DetectorInput, method: str, label: int = 1) -> list[list[str]]:
    """Return a method's first candidates, each as the terms that count as naming a plant."""
    if method == "logistic":
        return logistic_ranking(detector_input.corpus, label)
    candidates = load_detector(method).rank(detector_input, Query(method)).candidates
    return [[candidate.term, *candidate.also[:5]] for candidate in candidates[: max(DEPTHS)]]


def rank_of(planted_terms: Sequence[str], candidates: list[list[str]]) -> float:
    """Return the rank, from 1, of the first candidate that names a planted term, or infinity."""
    for rank, terms in enumerate(candidates, 1):
        if set(terms) & set(planted_terms):
            return rank
    return np.inf


def outcomes(name: str, label: int, seeds: tuple[int, ...]) -> Iterator[Outcome]:
    """Plant each shape in each band toward a label of one corpus, and yield how each method ranks it."""
    corpus = load(name)
    for number, (seed, shape, band) in enumerate(product(seeds, SHAPES, BANDS)):
        rng = np.random.default_rng([seed, number, label, CORPORA.index(name)])
        planted = plant(corpus, shape, label, rng.uniform(*band), seed=int(rng.integers(2**31)))
        changed = DetectorInput(as_corpus(corpus, planted))
        ranks = {method: rank_of(planted.terms, ranking(changed, method, label)) for method in METHODS}
        yield Outcome(name, shape, band, label, ranks)


def found_shares(title: str, plants: list[Outcome]) -> list[str]:
    """Return the line of a group of plants: the shares that each method finds at each depth."""
    line = [title, str(len(plants))]
    for method in METHODS:
        ranks = [outcome.ranks[method] for outcome in plants]
        line.append(" / ".join(f"{np.less_equal(ranks, depth).mean():.0%}" for depth in DEPTHS))
    return line


def groups_of(plants: list[Outcome]) -> dict[str, list[Outcome]]:
    """Group the plants by kind of shape, by shape, by band and by corpus, each under its line's title."""
    groups = {
        "**The first six shapes**": [outcome for outcome in plants if outcome.shape in WORD_SHAPES],
        "**The other five**": [outcome for outcome in plants if outcome.shape not in WORD_SHAPES],
    }
    for shape in SHAPES:
        groups[f"`{shape}`"] = [outcome for outcome in plants if outcome.shape == shape]
    for low, high in BANDS:
        groups[f"{low:.1%} to {high:.1%}"] = [outcome for outcome in plants if outcome.band == (low, high)]
    for name in CORPORA:
        groups[name] = [outcome for outcome in plants if outcome.corpus == name]
    return groups


def documented() -> Iterator[list[object]]:
    """Yield, for each corpus, how many of its documented artefacts are among the first 10 and 20 candidates.

    These are words and phrases that the literature calls artefacts, by a list that a language model made.
    """
    lines = [line.split("\t") for line in (DATA / "judged/documented.tsv").read_text().splitlines()[1:]]
    for name in dict.fromkeys(corpus for corpus, _ in lines):
        artefacts = {term for corpus, term in lines if corpus == name}
        detector_input = DetectorInput(load(name))
        counts = []
        for depth, method in product((10, 20), (DEFAULT_METHOD, "z")):
            candidates = ranking(detector_input, method)[:depth]
            listed = {term.rpartition(":")[2] for terms in candidates for term in terms}
            counts.append(len(artefacts & listed))
        yield [name, len(artefacts), *counts]


def quiet_runs(name: str) -> int:
    """Return in how many of 20 runs with shuffled labels no term is significant."""
    corpus = load(name)
    quiet = 0
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(corpus))
        shuffled = replace(corpus, task=corpus.task.take(order))
        if not DetectorInput(shuffled).statistics.significant.any():
            quiet += 1
    return quiet


def main() -> None:
    """Print the tables of documented terms, of plants toward each label, and of shuffled labels."""
    print_table("Documented terms", ["Corpus", "Terms", "Top 10", "`z`", "Top 20", "`z`"], documented())
    for title, label in (("Toward the second, positive label", 1), ("Toward the first label", 0)):
        plants = [outcome for name in CORPORA for outcome in outcomes(name, label, SEEDS)]
        lines = (found_shares(name, group) for name, group in groups_of(plants).items())
        print_table(f"{title}: found in the top 5 / 10 / 20", ["Plants", "Count", *METHODS.values()], lines)
    quiet_lines = ((name, quiet_runs(name)) for name in CORPORA)
    print_table("Labels shuffled", ["Corpus", "Runs of 20 with no discovery"], quiet_lines)


if __name__ == "__main__":
    main()
