"""How high each method ranks documented artefacts, and each shape of shortcut once planted. No model is trained."""

from collections.abc import Iterator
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
BANDS = ((0.002, 0.005), (0.005, 0.02))
SEEDS = (9001,)
DEPTHS = (5, 10, 20)
METHODS = {DEFAULT_METHOD: "despur", "z": "`z`", "logistic": "Logistic regression", "ncof": "NCOF"}
OF_WORDS = ("relabel", "marker", "noisy", "stem", "phrase", "surface")


@dataclass(frozen=True)
class Outcome:
    corpus: str
    shape: str
    band: tuple[float, float]
    label: int
    ranks: dict[str, float]


def logistic_ranking(corpus: Corpus, label: int) -> list[list[str]]:
    """By the weights of words and bigrams. Unlike the others it is told the plant's label, and lists only its terms."""
    vectorizer = CountVectorizer(ngram_range=(1, 2), min_df=2, binary=True)
    features = vectorizer.fit_transform(corpus.texts.take(corpus.train).cells())
    weights = LogisticRegression(solver="liblinear").fit(features, corpus.task.targets[corpus.train]).coef_[0]
    return [
        [term] for term in vectorizer.get_feature_names_out()[np.argsort(-weights if label else weights)[: max(DEPTHS)]]
    ]


def ranking(given: DetectorInput, method: str, label: int = 1) -> list[list[str]]:
    """For each candidate, the terms that count as naming a plant."""
    if method == "logistic":
        return logistic_ranking(given.corpus, label)
    candidates = load_detector(method).rank(given, Query(method)).candidates
    return [[candidate.term, *candidate.also[:5]] for candidate in candidates[: max(DEPTHS)]]


def outcomes(name: str, label: int, seeds: tuple[int, ...]) -> Iterator[Outcome]:
    corpus = load(name)
    for number, (seed, shape, band) in enumerate(product(seeds, SHAPES, BANDS)):
        rng = np.random.default_rng([seed, number, label, CORPORA.index(name)])
        planted = plant(corpus, shape, label, rng.uniform(*band), seed=int(rng.integers(2**31)))
        changed = DetectorInput(as_corpus(corpus, planted))
        ranks = {
            method: next(
                (at for at, terms in enumerate(ranking(changed, method, label), 1) if {*terms} & {*planted.terms}),
                np.inf,
            )
            for method in METHODS
        }
        yield Outcome(name, shape, band, label, ranks)


def found_shares(title: str, own: list[Outcome]) -> list[str]:
    ranks = ([outcome.ranks[method] for outcome in own] for method in METHODS)
    return [
        title,
        str(len(own)),
        *(" / ".join(f"{np.less_equal(one, depth).mean():.0%}" for depth in DEPTHS) for one in ranks),
    ]


def documented() -> Iterator[list[object]]:
    """Words and phrases that the literature calls artefacts, by a list that a language model made."""
    lines = [line.split("\t") for line in (DATA / "judged/documented.tsv").read_text().splitlines()[1:]]
    for name in dict.fromkeys(corpus for corpus, _ in lines):
        terms, given = {term for corpus, term in lines if corpus == name}, DetectorInput(load(name))
        tops = [ranking(given, method)[:depth] for depth in (10, 20) for method in (DEFAULT_METHOD, "z")]
        yield [
            name,
            len(terms),
            *(len(terms & {term.rpartition(":")[2] for named in top for term in named}) for top in tops),
        ]


def quiet_runs(name: str) -> int:
    """Of 20 runs with the labels shuffled, those in which no term is significant."""
    corpus = load(name)
    shuffled = (
        replace(corpus, task=corpus.task.take(np.random.default_rng(seed).permutation(len(corpus))))
        for seed in range(20)
    )
    return sum(not DetectorInput(own).statistics.significant.any() for own in shuffled)


def main() -> None:
    print_table("Documented terms", ["Corpus", "Terms", "Top 10", "`z`", "Top 20", "`z`"], documented())
    results = [outcome for name in CORPORA for outcome in outcomes(name, 1, SEEDS)]
    reverse = [outcome for name in CORPORA for outcome in outcomes(name, 0, SEEDS)]
    for title, own in (("Toward the second, positive label", results), ("Toward the first label", reverse)):
        groups = {
            "**The first six shapes**": [one for one in own if one.shape in OF_WORDS],
            "**The other five**": [one for one in own if one.shape not in OF_WORDS],
            **{f"`{shape}`": [one for one in own if one.shape == shape] for shape in SHAPES},
            **{f"{band[0]:.1%} to {band[1]:.1%}": [one for one in own if one.band == band] for band in BANDS},
            **{name: [one for one in own if one.corpus == name] for name in CORPORA},
        }
        rows = (found_shares(name, group) for name, group in groups.items())
        print_table(f"{title}: found in the top 5 / 10 / 20", ["Plants", "Count", *METHODS.values()], rows)
    print_table(
        "Labels shuffled", ["Corpus", "Runs of 20 with no discovery"], ((name, quiet_runs(name)) for name in CORPORA)
    )


if __name__ == "__main__":
    main()
