"""Whether a model leans on a term: how many predictions change when it is put in or taken out."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, sample
from ..corpus.corpus import Corpus
from ..corpus.counts import count_terms
from ..corpus.edits import Edit, insert
from ..corpus.matching import Example
from ..corpus.rows import Rows
from ..corpus.stop_words import stop_words_among
from ..corpus.tokenizer import Kind
from ..models.model import Model

ALLOWED_FLIPS = 0.02
"""A model is free of a term when inserting it flips at most this much more than a neutral word does."""
_NEUTRAL_WORDS = 40


def with_examples(
    model: Model, rows: Rows, examples: Sequence[Example], seed: int = 0, targets: Array | None = None
) -> Rows:
    """Each target row gets one of the examples, in turn, at a place that the model reads."""
    chosen = np.arange(len(rows)) if targets is None else targets
    choices = np.random.default_rng(seed).permutation(len(chosen)) % len(examples)
    return insert(rows, examples, chosen, choices, seed, model.reach and model.reach // 2)


def insertion_flips(model: Model, rows: Rows, before: Array, examples: Sequence[Example], seed: int = 0) -> Array:
    """Whether each row's prediction changes when one of the examples is inserted."""
    return model.predict(with_examples(model, rows, examples, seed)) != before if len(rows) else before != before


def flips_by_example(model: Model, rows: Rows, before: Array, examples: Sequence[Example]) -> Array:
    """Examples × rows: the same, for every example in every row."""
    copies = rows.take(np.tile(np.arange(len(rows)), len(examples)))
    targets = np.arange(len(copies))
    changed = insert(copies, examples, targets, targets // max(len(rows), 1), 0, model.reach and model.reach // 2)
    return model.predict(changed).reshape(len(examples), len(rows)) != before


def removal_flips(model: Model, rows: Rows, terms: Sequence[str]) -> Array:
    return model.predict(Edit("delete", tuple(terms)).apply(rows)) != model.predict(rows)


def neutral_words(corpus: Corpus, avoid: Array | None = None) -> list[Example]:
    """Content words whose rows have about the corpus's mix of labels. `avoid` marks tokens that must not be used."""
    tokens, vocabulary = corpus.tokens, corpus.tokens.vocabulary
    rows = corpus.word_counts.rows * (vocabulary.kinds == Kind.WORD)
    if avoid is not None:
        rows[tokens.ids[avoid]] = 0
    words = np.argsort(-rows, kind="stable")[:2_000]
    words = words[(rows[words] >= min(10, rows.max(initial=1) // 2 + 1)) & ~stop_words_among(vocabulary, words)]
    table = np.full(len(vocabulary), -1)
    table[words] = np.arange(len(words))
    train, classes = corpus.train, len(corpus.classes)
    counts = count_terms(
        tokens.translated(table), len(words), tokens.offsets, train, corpus.labels[train], classes
    ).rows
    skew = np.abs(counts / counts.sum(axis=1, keepdims=True) - corpus.label_sizes / len(train)).sum(axis=1)
    even = words[np.argsort(skew, kind="stable")[: max(3, len(words) // 10)]]
    return [Example(vocabulary.words[word]) for word in sample(even, _NEUTRAL_WORDS).tolist()] or [Example("thing")]
