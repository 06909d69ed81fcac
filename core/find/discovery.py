"""The features that no index of tokens holds: sets, styles, traits, templates, and pairs of distant words."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from despur.core.arrays import Array, RowNumbers, best_first, numbering, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import Role
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.files.cells import label_key
from despur.core.spread import Spread, locally
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import parse
from despur.core.terms.sets import TermSet
from despur.core.terms.spelling import Speller
from despur.core.terms.template import AND, Template
from despur.core.terms.term import Context, Term, single_tokens
from despur.core.terms.term_index import least_rows
from despur.core.terms.text_patterns import STYLES, Style
from despur.core.terms.traits import ColumnValue, Length, Longer, Overlap
from despur.core.terms.word_lists import BUILT_IN, NAMES, OF_ANSWERS

_MOST_TEMPLATES, _MOST_SLOTS, _LEAST_FILLINGS = 100, 300_000, 3
_SHAPES = ((0, 1), (0, 2), (0, 3), (1, 0), (2, 0), (1, 1))
"""How many tokens stand before a slot, and after it."""
_PAIR_WORDS, _PAIR_WORK, _MOST_PAIRS, _LEAST_PAIR_ROWS, _NEUTRAL = 3_000, 50_000_000, 30, 8, 3
_TELLING_COLUMN, _ONE_MEMBER = 0.2, 0.9


@dataclass(frozen=True)
class Found:
    feature: Term
    rows: RowNumbers
    """Training rows."""
    is_class: bool = False
    """Whether it is a set, a style or a trait, which stands for more than one wording."""
    fillings: Array | None = None
    """For a template or a set: the word in its slot, or its first member, for each row."""


def discover(corpus: Corpus, spread: Spread = locally) -> list[Found]:
    kinds = _classes, _columns, _templates, _distant_pairs
    return [own for found in spread(_of_kind, corpus, kinds) for own in found]


def _of_kind(corpus: Corpus, search: Callable[[Corpus], Iterable[Found]]) -> list[Found]:
    found = [_telling(corpus, own) for own in search(corpus)]
    return [own for own in found if least_rows(corpus) <= len(own.rows) < len(corpus.train)]


def _telling(corpus: Corpus, found: Found) -> Found:
    rows = corpus.task.telling(found.rows)
    return replace(
        found, rows=rows, fillings=None if found.fillings is None else found.fillings[np.searchsorted(found.rows, rows)]
    )


def _classes(corpus: Corpus) -> Iterator[Found]:
    speller, rows = Speller.of(corpus.tokens.vocabulary), corpus.rows
    context, fields = Context(lambda: rows.take(sample(corpus.train, 200_000))), range(len(speller.field_names))
    features: list[Term] = [
        TermSet(speller, field, name)
        for name in (*BUILT_IN, NAMES)
        if rows.pairs or name not in OF_ANSWERS
        for field in fields
    ]
    features += [Style(speller, field, name) for name in STYLES for field in fields]
    features += (
        [Longer(speller, None, None)]
        if rows.pairs
        else [Length(speller, None, side, None) for side in ("short", "long")]
    )
    if len(fields) > 1:
        features += [
            Overlap(speller, None, "high"),
            Overlap(speller, None, "low"),
            *(Longer(speller, None, at) for at in fields),
        ]
    for feature in (feature.bound(context) for feature in features):
        if isinstance(feature, TermSet):
            yield from _with_members(corpus, feature)
        else:
            yield Found(feature, corpus.in_training(feature.rows(rows)), is_class=True)


def _with_members(corpus: Corpus, members: TermSet) -> Iterator[Found]:
    """Which group a row names may give the label away, though naming one does not."""
    spans = members.spans(corpus.rows)
    spans = spans.take(corpus.roles[spans.occurrence_rows] != Role.TEST)
    rows, firsts = np.unique(spans.occurrence_rows, return_index=True)
    words = corpus.tokens.ids[spans.starts[firsts]]
    stems = corpus.tokens.vocabulary.stems.of_word[words]
    # A set that is nearly always one word, in any of its forms, says no more than that word.
    if len(rows) and max(
        np.bincount(own).max() for own in (words, np.append(stems[stems >= 0], 0))
    ) < _ONE_MEMBER * len(rows):
        yield Found(members, rows, True, None if members.name == NAMES else words)


def _columns(corpus: Corpus) -> Iterator[Found]:
    """Each column's most telling value. One that tells much of the label is a finding, and no shortcut of the text."""
    train, speller = corpus.train, Speller.of(corpus.tokens.vocabulary)
    for name, column in corpus.others.items():
        codes = column.codes[train].astype(np.int32)
        counts = corpus.task.take(train).count_terms(
            codes, len(column.names), np.arange(len(train) + 1), np.arange(len(train))
        )
        leans = corpus.task.leans(counts.rows, counts.total_rows, corpus.priors).max(axis=1)
        value = column.names[best := int(leans[:-1].argmax())]
        # A confidence, or a second copy of the label, was made with the label and did not come with the text.
        is_of_labelling = re.fullmatch(r"-?\d*\.\d+", value) or label_key(value) in map(label_key, corpus.label_names)
        is_nameable = "=" not in name and len(value) < 60
        if (leans**2).sum() < _TELLING_COLUMN * len(train) and is_nameable and not is_of_labelling:
            yield Found(ColumnValue(speller, None, name, value), train[codes == best])


def _templates(corpus: Corpus) -> Iterator[Found]:
    """A number with the same words beside it."""
    tokens, vocabulary = corpus.tokens, corpus.tokens.vocabulary
    slots = single_tokens(tokens, vocabulary.kinds == Kind.NUMBER).starts
    slots = slots[corpus.roles[tokens.rows_of(slots)] != Role.TEST]
    cells, found = np.searchsorted(tokens.cell_offsets, slots, "right"), []
    for before, after in _SHAPES:
        own = slots[(slots - before >= tokens.cell_offsets[cells - 1]) & (slots + after < tokens.cell_offsets[cells])]
        keys = reduce(
            lambda key, step: key * 1_000_003 + tokens.ids[own + step],
            (step for step in range(-before, after + 1) if step),
            own * 0,
        )
        values, counts = np.unique(sample(keys, _MOST_SLOTS), return_counts=True)
        found += [
            (before, after, own[keys == key])
            for key in values[best_first(counts)[: min(_MOST_TEMPLATES // 4, (counts >= 6).sum())]]
        ]
    for before, after, places in found:
        rows, firsts = np.unique(tokens.rows_of(places), return_index=True)
        ids = tokens.ids[places[0] - before : places[0] + after + 1]
        if (
            len(np.unique(tokens.ids[places])) >= _LEAST_FILLINGS
            and not np.isin(vocabulary.kinds[ids], (Kind.URL, Kind.HIDDEN)).any()
        ):
            words = ["<number>" if at == before else vocabulary.words[word] for at, word in enumerate(ids.tolist())]
            feature = Template.parse(Speller.of(vocabulary), int(vocabulary.fields[ids[0]]), " ".join(words))
            yield from [Found(feature, rows, fillings=tokens.ids[places[firsts]])] if feature else []


def _distant_pairs(corpus: Corpus) -> list[Found]:
    """Two words that each lean to no label, and together do, beyond chance among all the pairs tried."""
    from scipy import sparse

    tokens, vocabulary = corpus.tokens, corpus.tokens.vocabulary
    cost = (np.minimum(tokens.lengths[corpus.train], 400) ** 2).mean() + 1
    rows = sample(corpus.one_a_group(corpus.train_by_group), int(_PAIR_WORK / cost))
    sizes = (
        corpus.word_counts.rows
        * (vocabulary.kinds == Kind.WORD)
        * (corpus.word_leans(tokens.ids, len(vocabulary)) < _NEUTRAL)
    )
    words = best_first(sizes)[: min(_PAIR_WORDS, (sizes >= _LEAST_PAIR_ROWS).sum())]
    words = words[~stop_words_among(vocabulary, words)]
    bounds, ids = tokens.distinct(numbering(words, len(vocabulary)), rows)
    holders = sparse.csr_array((np.ones(len(ids), np.int32), ids, bounds), (len(rows), len(words)))
    together = sparse.triu(holders.T @ holders, 1).tocoo()
    first, second = (coord[together.data >= _LEAST_PAIR_ROWS] for coord in together.coords)
    if not len(first):
        return []
    by_label = (holders[np.flatnonzero(corpus.task.has(label, rows))] for label in range(len(corpus.classes)))
    tails = corpus.task.tails(
        np.column_stack([(own.T @ own)[first, second] for own in by_label]),
        together.data[together.data >= _LEAST_PAIR_ROWS],
        corpus.distinct_priors,
    ).min(axis=1)
    best = best_first(-tails)[: min(_MOST_PAIRS, (tails * len(first) < FALSE_DISCOVERY_RATE).sum())].tolist()
    return _conjunctions(corpus, [[vocabulary.spellings[words[own[at]]] for own in (first, second)] for at in best])


def _conjunctions(corpus: Corpus, pairs: list[list[str]]) -> list[Found]:
    holders = (
        filter_of(corpus.rows, [word for pair in pairs for word in pair]).rows_of_each(corpus.rows) if pairs else []
    )
    speller = Speller.of(corpus.tokens.vocabulary)
    return [
        Found(parse(speller, AND.join(pair)), corpus.in_training(np.intersect1d(one, other, assume_unique=True)))
        for pair, one, other in zip(pairs, holders[::2], holders[1::2], strict=True)
    ]
