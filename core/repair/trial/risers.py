"""What took the filter's place: words that are tied to its rows beyond chance, and whose relevance there rose."""

from collections.abc import Collection, Sequence

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.proof.shortcuts.companions import Companies
from despur.core.proof.shortcuts.probes import Probe
from despur.core.terms.parser import term_of

from .results import Riser

_MOST_RISERS, _MOST_OUTLIERS = 10, 12
_LEAST_RISE = 0.002

Shares = Sequence[dict[str, float]]
"""For each seed, a figure by word."""


def tied_words(corpus: Corpus, probes: Sequence[Probe]) -> set[str]:
    """Honest words gain too when a shortcut goes. These are in a term's rows more often than its label explains."""
    companies, spellings, words = Companies(corpus), corpus.tokens.vocabulary.spellings, set[str]()
    for probe in probes:
        if probe.label is not None:
            company = companies.of(corpus.in_training(term_of(corpus.rows, probe.term).rows(corpus.rows)), probe.label)
            words.update(probe.companions, (spellings[word] for word in np.flatnonzero(company.beyond_chance).tolist()))
    return words


def risers(runs: Shares, baseline: Shares, tied: Collection[str]) -> list[Riser]:
    """Those that rose under most seeds, the largest rise first."""
    after, before = _mean_by_word(runs), _mean_by_word(baseline)
    pairs = list(zip(runs, baseline, strict=False))
    rises = {
        word: after[word] - before.get(word, 0.0)
        for word in after
        if word in tied and np.mean([own.get(word, 0) > base.get(word, 0) for own, base in pairs]) > 0.5
    }
    best = sorted((word for word in rises if rises[word] >= _LEAST_RISE), key=lambda word: -rises[word])
    return [Riser(word, before.get(word, 0.0), after[word]) for word in best[:_MOST_RISERS]]


def common_outliers(runs: Shares) -> list[str]:
    means = _mean_by_word(runs)
    common = [word for word in means if 2 * sum(word in run for run in runs) > len(runs)]
    return sorted(common, key=lambda word: -means[word])[:_MOST_OUTLIERS]


def _mean_by_word(runs: Shares) -> dict[str, float]:
    return {word: sum(run.get(word, 0.0) for run in runs) / len(runs) for run in runs for word in run}
