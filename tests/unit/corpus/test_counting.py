"""The counting kernels, each held to a slow and readable twin."""

from collections import Counter

import numpy as np
import pytest

from despur.core import threads
from despur.core.arrays import offsets_of
from despur.core.corpus import counts as counts_module
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.counts import count_terms, pool
from despur.core.terms.term_index import term_indexes
from despur.ext import counting, logistic
from tests.support.twins import counting as twin


def random_rows(seed, count=200, words=12, longest=9):
    """Return random rows as lists of ids, the same ids flat with their offsets, and a label for each row."""
    rng = np.random.default_rng(seed)
    rows = [rng.integers(words, size=rng.integers(longest)).tolist() for _ in range(count)]
    flat = np.array([word for row in rows for word in row], np.int32)
    return rows, flat, offsets_of(np.array([len(row) for row in rows])), rng.integers(3, size=count).astype(np.int32)


def corpus_of(rows):
    """Return a corpus of training rows in which the id 7 is the word w7."""
    texts = [" ".join(f"w{word}" for word in row) for row in rows]
    return Corpus.from_lists(texts, [number % 2 for number in range(len(rows))], test_rows=0, language="none")


@pytest.mark.parametrize("thread_count", [1, 3])
def test_counts_equal_their_twin(thread_count, monkeypatch):
    monkeypatch.setattr(threads, "_limit", thread_count)
    monkeypatch.setattr(counts_module, "_ROWS_A_THREAD", 10)
    rows, flat, offsets, labels = random_rows(0)
    groups = np.random.default_rng(1).integers(30, size=len(rows)).astype(np.int32)
    counts = count_terms(flat, 12, offsets, np.arange(len(rows)), labels, 3, groups)
    for table, expected in zip(
        (counts.occurrences, counts.rows, counts.groups), twin.counts(rows, labels, groups), strict=True
    ):
        assert table.tolist() == [[expected[word, label] for label in range(3)] for word in range(12)]


def test_pooling_equals_its_twin():
    rows, flat, offsets, cells = random_rows(2)
    values = np.random.default_rng(0).normal(size=len(flat)).astype(np.float32)
    expected = np.zeros((3, 12))
    for row in range(0, len(rows), 2):
        for position in range(offsets[row], offsets[row + 1]):
            expected[cells[row], flat[position]] += values[position]
    assert pool(flat, 12, offsets, np.arange(0, len(rows), 2), cells[::2], 3, values) == pytest.approx(expected)


def test_distinct_words_and_first_sights_equal_their_twins():
    rows, flat, offsets, _ = random_rows(3)
    chosen = np.array([5, 1, 9])
    table = np.array([word // 2 if word % 5 else -1 for word in range(12)], np.int32)
    bounds, words = counting.distinct_by_row(flat, table, offsets, chosen)
    assert [part.tolist() for part in np.split(words, bounds[1:-1])] == [
        list(dict.fromkeys(word // 2 for word in rows[row] if word % 5)) for row in chosen
    ]
    seen = [word for row in chosen for word in rows[row]]
    assert counting.first_positions(flat, offsets, chosen, 12).tolist() == [
        seen.index(word) if word in seen else -1 for word in range(12)
    ]


@pytest.mark.parametrize(("count", "words", "least"), [(300, 15, 2), (120_000, 60, 3)])
def test_phrases_equal_their_twin(count, words, least):
    rows = random_rows(4, count, words, longest=6)[0]
    corpus = corpus_of(rows)
    for index in term_indexes(corpus)[-2:]:
        counts = count_terms(
            index.terms(corpus.tokens), index.size, corpus.tokens.offsets, corpus.train, corpus.task.targets, 2
        ).rows.sum(axis=1)
        named = {
            tuple(int(word[1:]) for word in index.describe(term).words): int(counts[term]) for term in range(index.size)
        }
        assert named == twin.phrases(rows, index.span, least)


def test_near_duplicates_equal_their_twin():
    rng = np.random.default_rng(5)
    stories = [rng.choice(2_000, rng.integers(3, 25), replace=False).tolist() for _ in range(80)]
    rows = [
        [*stories[rng.integers(80)][rng.integers(3) :], *rng.integers(2_000, size=rng.integers(2))] for _ in range(300)
    ]
    expected = twin.near_duplicates([*rows, [], []])
    assert 80 < len(set(expected)) < 250
    assert corpus_of([*rows, [], []]).groups.tolist() == expected


def test_a_retweet_is_a_near_duplicate():
    texts = [
        "Plane counts off the coast http://t.co/1",
        "@a plane counts off the coast! http://t.co/2",
        "Plane lost",
        "?",
        "?",
    ]
    assert Corpus.from_lists(texts, [0, 1, 0, 1, 0], test_rows=0).groups.tolist() == [0, 0, 2, 3, 3]


def test_a_hundred_thousand_copies_are_one_group():
    corpus = Corpus.from_lists(["the same few words"] * 100_000 + ["other"], [0, 1] * 50_000 + [0])
    assert Counter(corpus.groups.tolist()) == {0: 100_000, 100_000: 1}


def test_logistic_kernels_equal_their_twins():
    rows, flat, offsets, labels = random_rows(6)
    everything = np.arange(len(rows))
    same = np.arange(12, dtype=np.int32)
    bags = counting.distinct_by_row(flat, same, offsets, everything)
    weights = np.zeros((13, 3), np.float32)
    squares = np.full((13, 3), 0.1, np.float32)
    decay = np.full(13, 0.01, np.float32)
    expected = weights.astype(np.float64)
    twin.adagrad_epoch(
        [list(dict.fromkeys(row)) for row in rows], labels, expected, squares.astype(np.float64), decay, 0.3
    )
    logistic.logistic_epoch(*bags, labels, everything, weights, squares, decay, 0.3)
    assert weights == pytest.approx(expected, abs=1e-5)

    toward = np.arange(12, dtype=np.int32) % 3
    logits = logistic.logistic_logits(*bags, everything, weights)
    sums = logistic.sum_residuals(
        flat, 1, toward, flat, same, offsets, everything, labels, np.ones(len(rows), np.float32), logits, weights
    )
    assert sums == pytest.approx(
        np.array([twin.residual_sums(rows, labels, expected, word, toward[word]) for word in range(12)]), abs=1e-3
    )
