"""What is inserted into rows to see whether a model relies on a term."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import Array, Mask, best_first, numbering, ranges, sample
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import stop_words_among
from despur.core.corpus.tokenizer import Kind
from despur.core.models.model import Model
from despur.core.terms.filter import examples_of, filter_of
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Insertion, Spans
from despur.core.terms.term import SpanTerm, StyleTerm

from .companions import Companies, Company
from .kin import Lookalikes, suspect_members

_MOST_OCCURRENCES, _LONGEST_RUN = 60, 60
# A neighbour is fixed where this share of a term's occurrences have it, and at least this many.
_FIXED_SHARE, _LEAST_FIXED = 0.5, 4
# A large set has many words of its topic that come only with it. None of those can stand for the whole set.
_USUAL_SHARE = 0.2
# The chance that any of the terms is taken to lean to a label when none does.
_FALSE_LEANS = 0.02
_CHANCE_WORDS, _CHANCE_LEAN = 60, 1.5
# A slower model would take minutes over all of those words, so it gets a third of them.
_SLOW_ROWS_A_SECOND = 300


@dataclass(frozen=True)
class Probe:
    """Real occurrences of a term, each with the term's companions in its row.

    The companions stay when a remedy deletes the term, so that the remedy cannot cancel its own test.
    """

    term: str
    examples: tuple[Insertion, ...]
    label: int | None = None
    """The label that its training rows lean to, where they do beyond chance."""
    companions: tuple[str, ...] = ()
    tied: tuple[str, ...] = ()
    """The words and marks that come with enough of it to take its place."""
    contrasts: tuple[Insertion, ...] = ()
    """For a way of writing words, such as capitals: the same words written plainly, to compare the examples with."""

    lacks: int | None = None
    """The label that its training rows avoid beyond chance."""
    only_for: tuple[str, ...] = ()
    """The labels that it is spurious for, where the verdict names some."""
    member_of: str | None = None
    lookalikes: tuple[str, ...] = ()

    @property
    def leans(self) -> bool:
        return self.label is not None or self.lacks is not None

    @property
    def on_real_rows(self) -> bool:
        """A trait cannot be inserted, so rows that have it are compared with rows that do not."""
        return not self.examples


def make_probes(
    corpus: Corpus,
    terms: Sequence[str],
    genuine: Sequence[str] = (),
    labels: Mapping[str, Sequence[str]] | None = None,
    model: Model | None = None,
) -> list[Probe]:
    """One for each term, and then for the members of its sets that the data or the `model` make most suspect.

    A word that was judged genuine is no term's companion. `labels` are those that some terms are spurious for.
    """
    members = {member: term for term in terms for member in suspect_members(corpus, term, model) if member not in terms}
    spared, features = filter_of(corpus.rows, genuine).covered(corpus.rows), filter_of(corpus.rows, [*terms, *members])
    holders = [corpus.in_training(rows) for rows in features.rows_of_each(corpus.rows)]
    companies, probes, tests = Companies(corpus), [], sum(bool(len(rows)) for rows in holders) * len(corpus.classes)
    lookalikes = Lookalikes(corpus, [*terms, *genuine])
    for term, feature, spans, rows in zip(
        [*terms, *members], features.features, features.spans_of_each(corpus.rows), holders, strict=True
    ):
        only_for = tuple((labels or {}).get(members.get(term, term), ()))
        barred = ~np.isin(corpus.classes, only_for or corpus.classes)
        if isinstance(feature, SpanTerm) and feature.is_contiguous:
            probe = _probe(corpus, feature, spans, companies, spared, tests, barred)
        else:
            tails = corpus.tails(corpus.one_a_group(rows)) + barred
            label = int(tails.argmin()) if tails.min() * tests <= _FALSE_LEANS else None
            probe = Probe(term, tuple(examples_of(corpus.rows, term)), label)
        probe = replace(probe, term=term, only_for=only_for, member_of=members.get(term))
        probes.append(
            replace(probe, lacks=_avoided(corpus, rows, tests, barred), lookalikes=lookalikes.of(feature, probe.label))
        )
    return probes


def _avoided(corpus: Corpus, rows: Array, tests: int, barred: Mask) -> int | None:
    distinct = corpus.one_a_group(rows)
    tails = corpus.task.tails(len(distinct) - corpus.task.sizes(distinct), len(distinct), 1 - corpus.distinct_priors)
    return int((tails + barred).argmin()) if (tails + barred).min() * tests <= _FALSE_LEANS else None


def chance_probes(corpus: Corpus, terms: Sequence[str]) -> list[Probe]:
    """Content words whose rows lean to no label beyond chance. They show what a harmless term does to a model."""
    tokens, vocabulary, train = corpus.tokens, corpus.tokens.vocabulary, corpus.train
    rows = corpus.word_counts.rows * (vocabulary.kinds == Kind.WORD)
    marked = np.flatnonzero(filter_of(corpus.rows, terms).covered(corpus.rows))
    rows[tokens.ids[marked[np.isin(tokens.rows_of(marked), train, kind="table")]]] = 0
    words = np.argsort(-rows, kind="stable")[:2_000]
    words = words[(rows[words] >= min(10, rows.max(initial=1) // 2 + 1)) & ~stop_words_among(vocabulary, words)]
    leans = corpus.word_leans(tokens.translated(numbering(words, len(vocabulary))), len(words))
    # With many labels, few words are near the prior of every one.
    even = words[leans <= max(_CHANCE_LEAN, np.quantile(leans, 0.2))] if len(words) else words
    return [
        Probe(vocabulary.spellings[word], (Insertion(vocabulary.words[word], int(vocabulary.fields[word])),))
        for word in sample(even, _CHANCE_WORDS).tolist()
    ]


def _probe(
    corpus: Corpus, feature: SpanTerm, spans: Spans, companies: Companies, spared: Array, tests: int, barred: Mask
) -> Probe:
    rows = corpus.in_training(spans.rows)
    if not len(rows):
        return Probe(feature.spelling, (Insertion(feature.invented, feature.field),))
    distinct = corpus.one_a_group(rows)
    # A long footer makes near-duplicates of its rows, and must still be seen to be fixed.
    shown = distinct if len(distinct) >= 2 * _LEAST_FIXED else rows
    tails = corpus.tails(shown) + barred
    label = int(tails.argmin())
    chosen = spans.take(np.searchsorted(spans.occurrence_rows, sample(shown, _MOST_OCCURRENCES)))
    company, spellings = companies.of(rows, label), corpus.tokens.vocabulary.spellings
    parts = _with_companions(chosen, company, spared)
    examples, (companions, counts) = _examples(corpus, parts), _companions(chosen, parts)
    is_tied, is_usual = company.is_tied(companions), counts >= _USUAL_SHARE * len(parts)
    # Several can take turns, as the cities of a dateline do.
    tied_words = set(companions[is_tied].tolist())
    with_any = np.mean([not tied_words.isdisjoint(chosen.tokens.ids[part].tolist()) for part in parts])
    is_tied &= is_usual | (with_any >= _FIXED_SHARE and not isinstance(feature, TermSet))
    is_word = ~stop_words_among(corpus.tokens.vocabulary, companions)
    is_mark = ~is_word & (corpus.tokens.vocabulary.kinds[companions] != Kind.WORD)
    return Probe(
        feature.spelling,
        examples,
        label if tails[label] * tests <= _FALSE_LEANS or barred.any() else None,
        tuple(spellings[word] for word in companions[is_word].tolist()),
        tuple(spellings[word] for word in companions[(is_tied & is_word) | (is_mark & is_usual)].tolist()),
        tuple(replace(example, text=feature.plainly(example.text)) for example in examples)
        if isinstance(feature, StyleTerm)
        else (),
    )


def _with_companions(spans: Spans, company: Company, spared: Array) -> list[Array]:
    """For each occurrence, the positions of its own tokens and of its companions."""
    tokens, offsets = spans.tokens, spans.tokens.cell_offsets
    cells = np.searchsorted(offsets, spans.starts, side="right") - 1
    stops, own_words = spans.stops, np.unique(tokens.ids[spans.positions])
    firsts = spans.starts - _fixed_run(tokens.ids, spans.starts - 1, offsets[cells] - 1, -1)
    lasts = stops + _fixed_run(tokens.ids, stops, offsets[cells + 1], 1)
    lengths = offsets[cells + 1] - offsets[cells]
    positions, owners = ranges(offsets[cells], lengths), np.repeat(np.arange(len(cells)), lengths)
    words, in_run = tokens.ids[positions], (firsts[owners] <= positions) & (positions < lasts[owners])
    tied = company.is_tied(words) & (in_run | company.beyond_chance[words])
    kept = (tied | (in_run & ~company.leans_elsewhere(words))) & ~spared[positions] & ~np.isin(words, own_words)
    kept |= (spans.starts[owners] <= positions) & (positions < stops[owners])
    return np.split(positions[kept], np.flatnonzero(np.diff(owners[kept])) + 1)


def _fixed_run(ids: Array, positions: Array, ends: Array, step: int) -> Array:
    """For each occurrence, how many tokens from its position on are the same as beside most of the others."""
    lengths, alive = np.zeros(len(positions), np.int64), np.arange(len(positions))
    for length in range(_LONGEST_RUN):
        alive = alive[positions[alive] + step * length != ends[alive]]
        words = ids[positions[alive] + step * length]
        word, count = Counter(words.tolist()).most_common(1)[0] if len(words) else (0, 0)
        if count < max(_LEAST_FIXED, _FIXED_SHARE * len(positions)):
            break
        alive = alive[words == word]
        lengths[alive] += 1
    return lengths


def _examples(corpus: Corpus, parts: Sequence[Array]) -> tuple[Insertion, ...]:
    """As they were written, and at the start or the end of a text where they stood there."""
    tokens, offsets = corpus.tokens, corpus.tokens.cell_offsets
    texts: dict[bytes, str] = {}
    examples = []
    for positions in parts:
        cell = int(np.searchsorted(offsets, positions[0], side="right")) - 1
        key = tokens.ids[positions].tobytes() + tokens.shapes[positions].tobytes()
        if key not in texts:
            texts[key] = _text_of(corpus, cell, positions - offsets[cell])
        place = 1.0 if positions[-1] + 1 == offsets[cell + 1] else 0.0 if positions[0] == offsets[cell] else None
        examples.append(Insertion(texts[key], cell % len(tokens.vocabulary.field_names), place))
    return tuple(examples)


def _text_of(corpus: Corpus, cell: int, places: Array) -> str:
    text = corpus.texts.cell(cell)
    spans = corpus.tokens.vocabulary.tokenizer.spans(text)
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    return " ".join(text[spans[run[0], 0] : spans[run[-1], 1]] for run in runs)


def _companions(spans: Spans, parts: Sequence[Array]) -> tuple[Array, Array]:
    """The ids of their words, the commonest first, and how often each comes."""
    tokens = spans.tokens
    words, counts = np.unique(tokens.ids[np.setdiff1d(np.concatenate(parts), spans.positions)], return_counts=True)
    order = best_first(counts)
    return words[order], counts[order]


def probes_for(
    corpus: Corpus,
    terms: Sequence[str],
    genuine: Sequence[str],
    labels: Mapping[str, Sequence[str]],
    model: Model | None,
) -> tuple[list[Probe], list[Probe]]:
    """Of the terms, and of neutral words. Only a `model` that came trained can know a term that no training row has."""
    holders = zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), strict=True)
    known = [term for term, rows in holders if len(corpus.in_training(rows)) or (model and model.pretrained)]
    is_slow = model is not None and model.tokens_a_second < _SLOW_ROWS_A_SECOND * corpus.tokens.lengths.mean()
    return make_probes(corpus, known, genuine, labels, model), chance_probes(corpus, terms)[:: 3 if is_slow else 1]
