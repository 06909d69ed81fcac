"""Finds the words that took the spurious terms' place: tied to their rows beyond chance, and more relevant there."""

from collections.abc import Collection, Sequence

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.proof.shortcuts.companions import Companies
from despur.core.proof.shortcuts.probes import Probe
from despur.core.terms.parser import term_of

from .results import Riser

# How many risers the record of an arm keeps.
_MOST_RISERS = 10
# How many outliers it keeps.
_MOST_OUTLIERS = 12
# A word is a riser only if its share of the relevance grows by this much.
_LEAST_RISE = 0.002

RelevanceBySeed = Sequence[dict[str, float]]
"""For each seed of an arm, the relevance of some words. A word that is missing has 0."""


def tied_words(corpus: Corpus, probes: Sequence[Probe]) -> set[str]:
    """Return the words that are in a term's training rows more often than its label explains.

    Honest words gain relevance too when a shortcut goes, so only these can be risers.
    """
    companies = Companies(corpus)
    spellings = corpus.tokens.vocabulary.spellings
    words: set[str] = set()
    for probe in probes:
        if probe.label is None:
            continue
        term_rows = corpus.in_training(term_of(corpus.rows, probe.term).rows(corpus.rows))
        company = companies.of(term_rows, probe.label)
        words.update(probe.companions)
        words.update(spellings[word] for word in np.flatnonzero(company.beyond_chance).tolist())
    return words


def risers(arm: RelevanceBySeed, baseline: RelevanceBySeed, possible_risers: Collection[str]) -> list[Riser]:
    """Return the possible risers whose relevance is above the baseline's under most seeds, the largest rise first."""
    before = _mean_by_word(baseline)
    after = _mean_by_word(arm)
    seed_pairs = list(zip(arm, baseline, strict=False))
    risen = []
    for word in after:
        if word not in possible_risers:
            continue
        seeds_with_a_rise = sum(run.get(word, 0) > baseline_run.get(word, 0) for run, baseline_run in seed_pairs)
        riser = Riser(word, before.get(word, 0.0), after[word])
        if 2 * seeds_with_a_rise > len(seed_pairs) and riser.after - riser.before >= _LEAST_RISE:
            risen.append(riser)
    risen.sort(key=lambda riser: riser.after - riser.before, reverse=True)
    return risen[:_MOST_RISERS]


def common_outliers(outliers: RelevanceBySeed) -> list[str]:
    """Return the words that are outliers under most seeds, the most relevant first."""
    means = _mean_by_word(outliers)
    common = [word for word in means if 2 * sum(word in run for run in outliers) > len(outliers)]
    return sorted(common, key=lambda word: -means[word])[:_MOST_OUTLIERS]


def _mean_by_word(runs: RelevanceBySeed) -> dict[str, float]:
    words = dict.fromkeys(word for run in runs for word in run)
    return {word: sum(run.get(word, 0.0) for run in runs) / len(runs) for word in words}
