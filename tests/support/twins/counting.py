"""Counts and scores from lists of words."""

import math
from collections import Counter
from itertools import combinations

import numpy as np


def counts(rows, labels, groups):
    """By (term, label): occurrences, rows, and groups of rows."""
    occurrences = Counter((term, label) for row, label in zip(rows, labels, strict=True) for term in row)
    holders = Counter((term, label) for row, label in zip(rows, labels, strict=True) for term in set(row))
    firsts = {}
    for row, label, group in zip(rows, labels, groups, strict=True):
        for term in row:
            firsts.setdefault((term, group), label)
    return occurrences, holders, Counter((term, label) for (term, _), label in firsts.items())


def ncof(rows, labels, vocabulary, label):
    def shares(inside):
        tally = Counter(word for row, own in zip(rows, labels, strict=True) if (own == label) == inside for word in row)
        return np.array([tally[word] for word in vocabulary]) / sum(tally[word] for word in vocabulary)

    return shares(True) - shares(False)


def tfidf(rows, labels, vocabulary, label):
    own = [row for row, given in zip(rows, labels, strict=True) if given == label]
    holders = [sum(word in row for row in own) for word in vocabulary]
    return np.array(
        [
            sum(row.count(word) for row in own) * math.log(len(own) / count) if count else 0
            for word, count in zip(vocabulary, holders, strict=True)
        ]
    )


def phrases(rows, size, least):
    tally = Counter(phrase for row in rows for phrase in set(zip(*(row[at:] for at in range(size)), strict=False)))
    return {phrase: count for phrase, count in tally.items() if count >= least}


def near_duplicates(rows):
    groups = list(range(len(rows)))
    for (one, first), (other, second) in combinations(enumerate(map(set, rows)), 2):
        if first and 5 * len(first & second) >= 4 * len(first | second):
            low, high = sorted((groups[one], groups[other]))
            groups = [low if group == high else group for group in groups]
    return groups


def starts_of(row, phrase):
    return [at for at in range(len(row)) if row[at : at + len(phrase)] == phrase]


def without(row, phrases):
    while covered := {at + step for phrase in phrases for at in starts_of(row, phrase) for step in range(len(phrase))}:
        row = [word for at, word in enumerate(row) if at not in covered]
    return row


def adagrad_epoch(rows, labels, weights, squares, decay, rate):
    for row, label in zip(rows, labels, strict=True):
        features = [*row, len(weights) - 1]
        errors = 1 / (1 + np.exp(-weights[features].sum(axis=0))) - (np.arange(weights.shape[1]) == label)
        gradient = errors + decay[features, None] * weights[features]
        squares[features] += gradient**2
        weights[features] -= rate * gradient / np.sqrt(squares[features])


def residual_sums(rows, labels, weights, word, label):
    """Σ(y − q) and Σ q(1 − q) over the rows with the word, its own weight left out."""
    logits = [weights[[*(set(row) - {word}), -1], label].sum() for row in rows if word in row]
    chances = 1 / (1 + np.exp(-np.array(logits)))
    hits = sum(own == label for row, own in zip(rows, labels, strict=True) if word in row)
    return hits - chances.sum(), (chances * (1 - chances)).sum()
