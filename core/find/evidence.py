"""What a careful analyst would look up about one term. All of it is from training rows."""

from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from despur.core.arrays import Array, RowNumbers, argsort_descending, mean_of, sample
from despur.core.corpus.association import g_squared, purity, z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Kind, Shape
from despur.core.display import counted, percent, unbound
from despur.core.explain.analysis import Analysis
from despur.core.terms.filter import filter_of
from despur.core.terms.sets import TermSet
from despur.core.terms.spans import Spans
from despur.core.terms.term import Term

# Companions, capitals and relevance are measured on a sample of this many of the term's rows.
_SAMPLED_ROWS = 2_000
_MAX_SOURCES = 20
_MAX_COMPANIONS = 6
# A companion is over this many times as common in the term's rows as in all rows.
_MIN_LIFT = 2


@dataclass
class SourceRate:
    """A term in the training rows of one source."""

    source: str
    rows: int
    """The source's rows that hold the term."""
    rate: float
    """Those rows, as a share of all the source's rows."""
    label_share: float | None
    """Of those rows, the share with the label."""
    prior: float
    """The share of all the source's rows that have the label."""


@dataclass
class Member:
    """A term of a set, or one filling of a template, in the training rows."""

    term: str
    rows: int
    label: str | None
    label_share: float | None


@dataclass
class Flips:
    """The shares of predictions that change when a term is inserted or removed, each with the rows that were tried."""

    inserted: float | None
    inserted_rows: int
    removed: float | None
    removed_rows: int


@dataclass
class Evidence:
    """The figures of one term. Those from `label` on keep their defaults if no training row holds it."""

    term: str
    rows: int
    by_label: dict[str, int]
    test_rows: int
    label: str | None = None
    prior: float | None = None
    """The share of all training rows that have the label."""
    distinct: int = 0
    """Its rows, with near-duplicates counted once."""
    z: float = 0.0
    g_squared: float = 0.0
    purity: float = 0.0
    sources: list[SourceRate] = field(default_factory=list)
    """The source with most of its rows comes first."""
    companions: list[tuple[str, float]] = field(default_factory=list)
    """Words that come with it, each with the share of its rows that they are in."""
    name_share: float | None = None
    """How often it starts with a capital where a sentence does not start."""
    relevance: float | None = None
    """The mean relevance of an occurrence, in rows that the model gives its label."""
    wrong_rows: int | None = None
    """Its rows that the model gets wrong."""
    flips: Flips | None = None
    members: list[Member] = field(default_factory=list)

    @property
    def label_share(self) -> float | None:
        """The share of its rows that have the label."""
        return self.by_label[self.label] / self.rows if self.label is not None else None

    @property
    def summary(self) -> str:
        """The evidence in one sentence."""
        if self.label is None:
            return "In no training row."
        rows = counted(self.rows, "row")
        if self.distinct <= 0.6 * self.rows:
            rows += f", but only {counted(self.distinct, 'distinct text')}"
        if self.z >= 2:
            lean = f"{percent(self.label_share, 0)} are {self.label}, against {percent(self.prior, 0)} overall"
        else:
            lean = "its labels are much like the corpus's"
        return "; ".join([rows, lean, *self._remarks()]) + "."

    def to_json(self) -> dict[str, Any]:
        """Return the fields, the label's share and the summary as plain data."""
        companions = [{"term": word, "share": share} for word, share in self.companions]
        return {**asdict(self), "companions": companions, "label_share": self.label_share, "summary": self.summary}

    def _remarks(self) -> list[str]:
        """Return a clause for each figure that stands out."""
        remarks = []
        if (self.name_share or 0) > 0.7:
            remarks.append("mostly written as a name")
        pure_members = self._pure_members()
        if len(pure_members) > 1:
            clauses = [f"{member.term} is {label}" for label, member in islice(pure_members.items(), 2)]
            remarks.append("but " + " and ".join(clauses))
        if self._is_from_one_source():
            remarks.append(f"nearly all from {self.sources[0].source}")
        if self.flips and (self.flips.inserted or 0) >= 0.1:
            remarks.append(f"inserting it flips {percent(self.flips.inserted, 0)} of other rows")
        return remarks

    def _pure_members(self) -> dict[str | None, Member]:
        """Return, by label, the commonest member whose rows nearly all have that label."""
        rarest_first = reversed(self.members)
        return {
            member.label: member for member in rarest_first if member.rows >= 5 and (member.label_share or 0) >= 0.9
        }

    def _is_from_one_source(self) -> bool:
        """Return whether one source has nearly all its rows, and has it far more often than the next."""
        if len(self.sources) < 2:
            return False
        first, second = self.sources[:2]
        return first.rows >= max(0.9 * self.rows, 5) and first.rate > 3 * second.rate


def gather_evidence(
    corpus: Corpus, term: str, holders: RowNumbers, spans: Spans, analysis: Analysis | None, label: int | None = None
) -> Evidence:
    """Return a term's evidence, but for its `flips` and `members`.

    `holders` and `spans` are its rows and its occurrences in the whole corpus. Without a `label`, the evidence is
    for the one that the term leans to most.
    """
    rows = corpus.in_training(holders)
    counts = corpus.task.sizes(rows)
    by_label = dict(zip(corpus.classes, counts.tolist(), strict=True))
    evidence = Evidence(term, len(rows), by_label, test_rows=len(holders) - len(rows))
    if not len(rows):
        return evidence

    if label is None:
        label = corpus.leaning(rows)
    total = np.array(len(rows))
    priors = corpus.priors
    evidence.label = corpus.classes[label]
    evidence.prior = float(priors[label])
    evidence.z = float(z_score(counts, total, priors)[label])
    evidence.g_squared = float(g_squared(counts, total, priors)[label])
    evidence.purity = float(purity(counts, total, priors)[label])
    evidence.distinct = len(np.unique(corpus.groups[rows]))
    evidence.sources = _source_rates(corpus, rows, label)

    sampled_rows = sample(rows, _SAMPLED_ROWS)
    sampled_spans = spans.take(np.isin(spans.occurrence_rows, sampled_rows, kind="table"))
    evidence.companions = _companions(corpus, sampled_rows, sampled_spans)
    evidence.name_share = _name_share(sampled_spans)
    if analysis is not None:
        evidence.wrong_rows = len(analysis.wrong(corpus, rows))
        evidence.relevance = _mean_relevance(corpus, analysis, sampled_spans, label)
    return evidence


def member_figures(corpus: Corpus, term: Term) -> list[Member]:
    """Return the members of a set, or the variants of any other term, the commonest first."""
    spellings = term.terms if isinstance(term, TermSet) else ()
    rows_by_member = dict(zip(spellings, filter_of(corpus.rows, spellings).rows_of_each(corpus.rows), strict=True))
    if not rows_by_member:
        rows_by_member = term.variants(corpus.rows)

    members = []
    for spelling, corpus_rows in rows_by_member.items():
        rows = corpus.in_training(corpus_rows)
        label = corpus.leaning(rows)
        label_name = corpus.classes[label] if len(rows) else None
        members.append(Member(unbound(spelling), len(rows), label_name, mean_of(corpus.task.has(label, rows))))
    return sorted(members, key=lambda member: -member.rows)


def _mean_relevance(corpus: Corpus, analysis: Analysis, spans: Spans, label: int) -> float | None:
    """Return the mean relevance of the occurrences in explained rows that the model gives the label."""
    rows = spans.occurrence_rows
    is_toward_label = analysis.explained[rows] & corpus.task.says(analysis.predictions[rows], label)
    return mean_of(spans.sums(analysis.relevance)[is_toward_label])


def _source_rates(corpus: Corpus, rows: Array, label: int) -> list[SourceRate]:
    """Return a term's figures in each of the sources that have most of its rows."""
    if corpus.sources is None:
        return []
    codes = corpus.sources.codes
    names = corpus.sources.names
    source_sizes = np.bincount(codes[corpus.train], minlength=len(names))
    source_hits = np.bincount(codes[corpus.train], corpus.task.has(label, corpus.train), len(names))
    term_sizes = np.bincount(codes[rows], minlength=len(names))
    term_hits = np.bincount(codes[rows], corpus.task.has(label, rows), len(names))
    return [
        SourceRate(
            source=names[source] or "(empty)",
            rows=int(term_sizes[source]),
            rate=term_sizes[source] / source_sizes[source],
            label_share=term_hits[source] / term_sizes[source] if term_sizes[source] else None,
            prior=source_hits[source] / source_sizes[source],
        )
        for source in argsort_descending(term_sizes)[:_MAX_SOURCES].tolist()
        if source_sizes[source]
    ]


def _companions(corpus: Corpus, rows: RowNumbers, spans: Spans) -> list[tuple[str, float]]:
    """Return the content words that are much commoner in a term's rows, each with the share of those that have it."""
    vocabulary = corpus.tokens.vocabulary
    tokens = corpus.tokens.take(rows)
    row_count = len(tokens)
    row_of_token = np.repeat(np.arange(row_count), tokens.lengths)
    word_row_keys = np.unique(tokens.ids.astype(np.int64) * row_count + row_of_token)
    ids, rows_with_word = np.unique(word_row_keys // row_count, return_counts=True)

    shares = rows_with_word / row_count
    lifts = shares * len(corpus.train) / corpus.word_counts.rows[ids]
    is_part_of_term = np.isin(ids, corpus.tokens.ids[spans.positions])
    is_companion = (rows_with_word > 1) & (lifts > _MIN_LIFT) & ~is_part_of_term
    order = argsort_descending(shares * np.log(lifts))
    shortlist = order[is_companion[order]][:40].tolist()
    best = [index for index in shortlist if not is_stop_word(vocabulary.words[ids[index]])]
    return [(vocabulary.spellings[ids[index]], float(shares[index])) for index in best[:_MAX_COMPANIONS]]


def _name_share(spans: Spans) -> float | None:
    """Return the share of occurrences that start with a capital, or None if fewer than three can tell.

    Headlines capitalise every word, so only occurrences after a word in lower case say anything.
    """
    tokens = spans.tokens
    kinds = tokens.vocabulary.kinds
    starts = spans.starts[spans.starts > tokens.offsets[spans.occurrence_rows]]
    is_word = kinds[tokens.ids[starts]] == Kind.WORD
    follows_lower_case = (kinds[tokens.ids[starts - 1]] == Kind.WORD) & (tokens.shapes[starts - 1] == 0)
    starts = starts[is_word & follows_lower_case]
    if len(starts) < 3:
        return None
    return float((tokens.shapes[starts] == Shape.CAPITALISED).mean())
