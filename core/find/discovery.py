"""Searches for the terms that no index of tokens holds: sets, styles, traits, templates, and pairs of distant words."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, Positions, RowNumbers, argsort_descending, inverse_index, sample
from despur.core.corpus.association import FALSE_DISCOVERY_RATE
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import Role
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.corpus.tokens import Tokens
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

# A term that depends on the corpus, as a long text or a name does, is defined on a sample of this many rows.
_CONTEXT_ROWS = 200_000
# A set with one word, in any of its forms, in this share of its rows says no more than that word.
_MAX_MEMBER_SHARE = 0.9

# A column whose values' squared z-scores sum to this much a row tells much of the label.
_TELLING_COLUMN = 0.2
# A column's value must be shorter than this to be written as a term.
_MAX_VALUE_LENGTH = 60

# How many tokens stand before a template's slot, and after it.
_TEMPLATE_SHAPES = ((0, 1), (0, 2), (0, 3), (1, 0), (2, 0), (1, 1))
_MAX_TEMPLATES_PER_SHAPE = 25
# Templates are counted on a sample of this many numbers.
_MAX_SLOTS = 300_000
_MIN_TEMPLATE_OCCURRENCES = 6
# With fewer different numbers in its slot, a template is only a phrase or two.
_MIN_FILLINGS = 3

# Pairs are sought among this many of the commonest neutral words.
_MAX_PAIR_WORDS = 3_000
# A word is neutral if its z-score toward every label is below this.
_NEUTRAL_Z = 3
# Rows × squared length. Pairs are sought in as many rows as this allows.
_PAIR_BUDGET = 50_000_000
# The distinct rows that a pair, and so each of its words, must be in.
_MIN_PAIR_ROWS = 8
_MAX_PAIRS = 30


@dataclass(frozen=True)
class DiscoveredTerm:
    """A term that a search found, with its rows."""

    term: Term
    rows: RowNumbers
    """The training rows that hold it, in order."""
    is_class: bool = False
    """Whether it is a set, a style or a trait, which stands for more than one wording."""
    fillings: Array | None = None
    """For each row, the id of the word in a template's slot, or of the first member of a set."""


def discover(corpus: Corpus, spread: Spread = locally) -> list[DiscoveredTerm]:
    """Run every search, each as one piece of work, and return all that they find."""
    searches = (_classes, _column_values, _templates, _distant_pairs)
    return [discovered for results in spread(_run_search, corpus, searches) for discovered in results]


def _run_search(corpus: Corpus, search: Callable[[Corpus], Iterable[DiscoveredTerm]]) -> list[DiscoveredTerm]:
    """Return the terms of one search that are in enough training rows, and not in all of them."""
    results = [_with_telling_rows(corpus, discovered) for discovered in search(corpus)]
    return [discovered for discovered in results if least_rows(corpus) <= len(discovered.rows) < len(corpus.train)]


def _with_telling_rows(corpus: Corpus, discovered: DiscoveredTerm) -> DiscoveredTerm:
    """Drop the rows that are no evidence of a label: those of a pair whose answers both have the term."""
    rows = corpus.task.telling(discovered.rows)
    fillings = discovered.fillings
    if fillings is not None:
        fillings = fillings[np.searchsorted(discovered.rows, rows)]
    return replace(discovered, rows=rows, fillings=fillings)


def _classes(corpus: Corpus) -> Iterator[DiscoveredTerm]:
    """Yield the built-in sets, styles and traits."""
    context = Context(lambda: corpus.rows.take(sample(corpus.train, _CONTEXT_ROWS)))
    for unbound_term in _class_terms(corpus):
        term = unbound_term.bound(context)
        if not isinstance(term, TermSet):
            yield DiscoveredTerm(term, corpus.in_training(term.rows(corpus.rows)), is_class=True)
        elif discovered := _set_with_fillings(corpus, term):
            yield discovered


def _class_terms(corpus: Corpus) -> list[Term]:
    """Return each set, style and trait that applies to the corpus's kind of rows."""
    speller = Speller.of(corpus.tokens.vocabulary)
    fields = range(len(speller.field_names))
    has_pairs = bool(corpus.rows.pairs)
    set_names = [name for name in (*BUILT_IN, NAMES) if has_pairs or name not in OF_ANSWERS]

    terms: list[Term] = [TermSet(speller, field, name) for name in set_names for field in fields]
    terms += [Style(speller, field, name) for name in STYLES for field in fields]
    if has_pairs:
        terms.append(Longer(speller, None, None))
    else:
        terms += [Length(speller, None, side, None) for side in ("short", "long")]
    if len(fields) > 1:
        terms += [Overlap(speller, None, "high"), Overlap(speller, None, "low")]
        terms += [Longer(speller, None, field) for field in fields]
    return terms


def _set_with_fillings(corpus: Corpus, term_set: TermSet) -> DiscoveredTerm | None:
    """Return a set with its rows, or None if it is absent or nearly always one word.

    Which group a row names may give the label away, though naming one does not. So each row gets a *filling*: the id of
    the word with which the set first occurs there. The set of names gets none.
    """
    spans = term_set.spans(corpus.rows)
    spans = spans.take(corpus.roles[spans.occurrence_rows] != Role.TEST)
    rows, first_occurrences = np.unique(spans.occurrence_rows, return_index=True)
    words = corpus.tokens.ids[spans.starts[first_occurrences]]
    stems = corpus.tokens.vocabulary.stems.of_word[words]
    if not len(rows):
        return None
    commonest_word_rows = np.bincount(words).max()
    # The appended 0 gives bincount something to count where no member has a stem.
    commonest_stem_rows = np.bincount(np.append(stems[stems >= 0], 0)).max()
    if max(commonest_word_rows, commonest_stem_rows) >= _MAX_MEMBER_SHARE * len(rows):
        return None
    return DiscoveredTerm(term_set, rows, is_class=True, fillings=None if term_set.name == NAMES else words)


def _column_values(corpus: Corpus) -> Iterator[DiscoveredTerm]:
    """Yield the most telling value of each column that is neither text nor label.

    A column that tells much of the label is skipped: it is a finding, and no shortcut of the text.
    """
    train = corpus.train
    speller = Speller.of(corpus.tokens.vocabulary)
    for name, column in corpus.others.items():
        # Each row is counted as a text of one token, which is its value.
        codes = column.codes[train].astype(np.int32)
        offsets = np.arange(len(train) + 1)
        counts = corpus.task.take(train).count_terms(codes, len(column.names), offsets, np.arange(len(train)))
        z_scores = corpus.task.leans(counts.rows, counts.total_rows, corpus.priors).max(axis=1)
        best_code = int(z_scores[:-1].argmax())
        value = column.names[best_code]
        # A confidence, or a second copy of the label, was made with the label and did not come with the text.
        is_of_labelling = re.fullmatch(r"-?\d*\.\d+", value) or label_key(value) in map(label_key, corpus.label_names)
        is_nameable = "=" not in name and len(value) < _MAX_VALUE_LENGTH
        tells_little = (z_scores**2).sum() < _TELLING_COLUMN * len(train)
        if tells_little and is_nameable and not is_of_labelling:
            yield DiscoveredTerm(ColumnValue(speller, None, name, value), train[codes == best_code])


def _templates(corpus: Corpus) -> Iterator[DiscoveredTerm]:
    """Yield the commonest templates in which a varying number has the same words beside it."""
    tokens = corpus.tokens
    slots = single_tokens(tokens, tokens.vocabulary.kinds == Kind.NUMBER).starts
    slots = slots[corpus.roles[tokens.rows_of(slots)] != Role.TEST]
    next_cells = np.searchsorted(tokens.cell_offsets, slots, "right")
    for before, after in _TEMPLATE_SHAPES:
        fits_before = slots - before >= tokens.cell_offsets[next_cells - 1]
        fits_after = slots + after < tokens.cell_offsets[next_cells]
        for same_slots in _grouped_by_neighbours(tokens, slots[fits_before & fits_after], before, after):
            if discovered := _template_at(tokens, same_slots, before, after):
                yield discovered


def _grouped_by_neighbours(tokens: Tokens, slots: Positions, before: int, after: int) -> list[Positions]:
    """Group slots by a hash of the tokens around them, and return the largest groups."""
    hashes = np.zeros_like(slots)
    for step in range(-before, after + 1):
        if step:
            hashes = hashes * 1_000_003 + tokens.ids[slots + step]
    values, counts = np.unique(sample(hashes, _MAX_SLOTS), return_counts=True)
    group_count = min(_MAX_TEMPLATES_PER_SHAPE, (counts >= _MIN_TEMPLATE_OCCURRENCES).sum())
    return [slots[hashes == value] for value in values[argsort_descending(counts)[:group_count]]]


def _template_at(tokens: Tokens, slots: Positions, before: int, after: int) -> DiscoveredTerm | None:
    """Return the template around some slots, or None if its number hardly varies or it cannot be written."""
    vocabulary = tokens.vocabulary
    if len(np.unique(tokens.ids[slots])) < _MIN_FILLINGS:
        return None
    ids = tokens.ids[slots[0] - before : slots[0] + after + 1]
    if np.isin(vocabulary.kinds[ids], (Kind.URL, Kind.HIDDEN)).any():
        return None
    words = [vocabulary.words[word] for word in ids.tolist()]
    words[before] = "<number>"
    template = Template.parse(Speller.of(vocabulary), int(vocabulary.fields[ids[0]]), " ".join(words))
    if not template:
        return None
    rows, first_slots = np.unique(tokens.rows_of(slots), return_index=True)
    return DiscoveredTerm(template, rows, fillings=tokens.ids[slots[first_slots]])


def _distant_pairs(corpus: Corpus) -> list[DiscoveredTerm]:
    """Return pairs of words that each lean to no label, and together do, beyond chance among all the pairs tried."""
    from scipy import sparse

    tokens = corpus.tokens
    cost_per_row = (np.minimum(tokens.lengths[corpus.train], 400) ** 2).mean() + 1
    rows = sample(corpus.one_per_group(corpus.train_by_group), int(_PAIR_BUDGET / cost_per_row))
    words = _neutral_words(corpus)
    offsets, ids = tokens.distinct(inverse_index(words, len(tokens.vocabulary)), rows)
    has_word = sparse.csr_array((np.ones(len(ids), np.int32), ids, offsets), (len(rows), len(words)))

    cooccurrences = sparse.triu(has_word.T @ has_word, 1).tocoo()
    is_common = cooccurrences.data >= _MIN_PAIR_ROWS
    first, second = (indices[is_common] for indices in cooccurrences.coords)
    if not len(first):
        return []
    counts_by_label = []
    for label in range(len(corpus.classes)):
        of_label = has_word[np.flatnonzero(corpus.task.has(label, rows))]
        counts_by_label.append((of_label.T @ of_label)[first, second])
    totals = cooccurrences.data[is_common]
    tails = corpus.task.tails(np.column_stack(counts_by_label), totals, corpus.distinct_priors).min(axis=1)

    # Bonferroni's correction, for the number of pairs that were tested.
    significant_count = (tails * len(first) < FALSE_DISCOVERY_RATE).sum()
    best_pairs = argsort_descending(-tails)[: min(_MAX_PAIRS, significant_count)].tolist()
    spellings = tokens.vocabulary.spellings
    return _conjunctions(
        corpus, [(spellings[words[first[pair]]], spellings[words[second[pair]]]) for pair in best_pairs]
    )


def _neutral_words(corpus: Corpus) -> Array:
    """Return the ids of the commonest content words that lean to no label."""
    vocabulary = corpus.tokens.vocabulary
    is_neutral = corpus.term_z_scores(corpus.tokens.ids, len(vocabulary)) < _NEUTRAL_Z
    row_counts = corpus.word_counts.rows * (vocabulary.kinds == Kind.WORD) * is_neutral
    words = argsort_descending(row_counts)[: min(_MAX_PAIR_WORDS, (row_counts >= _MIN_PAIR_ROWS).sum())]
    return words[~stop_words_among(vocabulary, words)]


def _conjunctions(corpus: Corpus, pairs: list[tuple[str, str]]) -> list[DiscoveredTerm]:
    """Return each pair of words as one term, with the training rows that hold both."""
    if not pairs:
        return []
    words = [word for pair in pairs for word in pair]
    rows_by_word = filter_of(corpus.rows, words).rows_of_each(corpus.rows)
    speller = Speller.of(corpus.tokens.vocabulary)
    conjunctions = []
    for pair, first_rows, second_rows in zip(pairs, rows_by_word[::2], rows_by_word[1::2], strict=True):
        rows = corpus.in_training(np.intersect1d(first_rows, second_rows, assume_unique=True))
        conjunctions.append(DiscoveredTerm(parse(speller, AND.join(pair)), rows))
    return conjunctions
