"""What a careful analyst would look up about one term. All of it is from training rows."""

from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from despur.core.arrays import Array, RowNumbers, best_first, mean_of, sample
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

_COMPANION_ROWS = 2_000


@dataclass
class SourceRate:
    source: str
    rows: int
    rate: float
    """The share of the source's rows that hold the term."""
    label_share: float | None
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
    inserted: float | None
    inserted_rows: int
    removed: float | None
    removed_rows: int


@dataclass
class Evidence:
    term: str
    rows: int
    by_label: dict[str, int]
    test_rows: int
    label: str | None = None
    prior: float | None = None
    distinct: int = 0
    z: float = 0.0
    g_squared: float = 0.0
    purity: float = 0.0
    sources: list[SourceRate] = field(default_factory=list)
    companions: list[tuple[str, float]] = field(default_factory=list)
    """Words that come with it, each with the share of its rows that they are in."""
    name_share: float | None = None
    """How often it starts with a capital where a sentence does not start."""
    relevance: float | None = None
    """The mean relevance of an occurrence, in rows that the model gives its label."""
    wrong_rows: int | None = None
    flips: Flips | None = None
    members: list[Member] = field(default_factory=list)

    @property
    def label_share(self) -> float | None:
        return self.by_label[self.label] / self.rows if self.label is not None else None

    @property
    def summary(self) -> str:
        if self.label is None:
            return "In no training row."
        rows = counted(self.rows, "row")
        if self.distinct <= 0.6 * self.rows:
            rows += f", but only {counted(self.distinct, 'distinct text')}"
        lean = f"{percent(self.label_share, 0)} are {self.label}, against {percent(self.prior, 0)} overall"
        remarks = [lean if self.z >= 2 else "its labels are much like the corpus's", *self._remarks()]
        return f"{rows}; {'; '.join(remarks)}."

    def _remarks(self) -> list[str]:
        remarks = ["mostly written as a name"] if (self.name_share or 0) > 0.7 else []
        if (
            len(
                leans := {
                    member.label: member
                    for member in self.members[::-1]
                    if member.rows >= 5 and (member.label_share or 0) >= 0.9
                }
            )
            > 1
        ):
            remarks.append("but " + " and ".join(f"{own.term} is {label}" for label, own in islice(leans.items(), 2)))
        if (
            len(self.sources) > 1
            and self.sources[0].rows >= max(0.9 * self.rows, 5)
            and self.sources[0].rate > 3 * self.sources[1].rate
        ):
            remarks.append(f"nearly all from {self.sources[0].source}")
        if self.flips and (self.flips.inserted or 0) >= 0.1:
            remarks.append(f"inserting it flips {percent(self.flips.inserted, 0)} of other rows")
        return remarks

    def to_json(self) -> dict[str, Any]:
        companions = [{"term": word, "share": share} for word, share in self.companions]
        return {**asdict(self), "companions": companions, "label_share": self.label_share, "summary": self.summary}


def gather_evidence(
    corpus: Corpus, term: str, holders: RowNumbers, spans: Spans, analysis: Analysis | None, label: int | None = None
) -> Evidence:
    """`holders` and `spans` are in the whole corpus."""
    rows = corpus.in_training(holders)
    counts = corpus.task.sizes(rows)
    evidence = Evidence(
        term, len(rows), dict(zip(corpus.classes, counts.tolist(), strict=True)), len(holders) - len(rows)
    )
    if not len(rows):
        return evidence
    sizes = counts, np.array(len(rows)), corpus.priors
    label = corpus.leaning(rows) if label is None else label
    evidence.label, evidence.prior = corpus.classes[label], float(sizes[2][label])
    evidence.z, evidence.g_squared, evidence.purity = (
        float(score(*sizes)[label]) for score in (z_score, g_squared, purity)
    )
    evidence.distinct = len(np.unique(corpus.groups[rows]))
    evidence.sources = _source_rates(corpus, rows, label)
    shown = sample(rows, _COMPANION_ROWS)
    own = spans.take(np.isin(spans.occurrence_rows, shown, kind="table"))
    evidence.companions, evidence.name_share = _companions(corpus, shown, own), _name_share(own)
    if analysis is not None:
        evidence.wrong_rows = len(analysis.wrong(corpus, rows))
        counts_toward = analysis.explained[own.occurrence_rows] & corpus.task.says(
            analysis.predictions[own.occurrence_rows], label
        )
        values = own.sums(analysis.relevance)[counts_toward]
        evidence.relevance = float(values.mean()) if len(values) else None
    return evidence


def member_figures(corpus: Corpus, feature: Term) -> list[Member]:
    """The commonest first."""
    terms = feature.terms if isinstance(feature, TermSet) else ()
    holders = dict(
        zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), strict=True)
    ) or feature.variants(corpus.rows)
    found = []
    for term, rows in sorted(
        ((term, corpus.in_training(own)) for term, own in holders.items()), key=lambda own: -len(own[1])
    ):
        label = corpus.leaning(rows)
        found.append(
            Member(
                unbound(term),
                len(rows),
                corpus.classes[label] if len(rows) else None,
                mean_of(corpus.task.has(label, rows)),
            )
        )
    return found


def _source_rates(corpus: Corpus, rows: Array, label: int) -> list[SourceRate]:
    if corpus.sources is None:
        return []
    codes, names = corpus.sources.codes, corpus.sources.names
    sizes, hits, own, own_hits = (
        np.bincount(codes[chosen], weights, len(names))
        for chosen in (corpus.train, rows)
        for weights in (None, corpus.task.has(label, chosen))
    )
    return [
        SourceRate(
            names[at] or "(empty)",
            int(own[at]),
            own[at] / sizes[at],
            own_hits[at] / own[at] if own[at] else None,
            hits[at] / sizes[at],
        )
        for at in best_first(own)[:20].tolist()
        if sizes[at]
    ]


def _companions(corpus: Corpus, rows: RowNumbers, spans: Spans) -> list[tuple[str, float]]:
    tokens, words = corpus.tokens.take(rows), corpus.tokens.vocabulary.spellings
    pairs = np.unique(tokens.ids.astype(np.int64) * len(tokens) + np.repeat(np.arange(len(tokens)), tokens.lengths))
    ids, together = np.unique(pairs // len(tokens), return_counts=True)
    shares = together / len(tokens)
    lifts = shares * len(corpus.train) / corpus.word_counts.rows[ids]
    telling = (together > 1) & (lifts > 2) & ~np.isin(ids, corpus.tokens.ids[spans.positions])
    order = best_first(shares * np.log(lifts))
    best = [at for at in order[telling[order]][:40].tolist() if not is_stop_word(tokens.vocabulary.words[ids[at]])]
    return [(words[ids[at]], float(shares[at])) for at in best[:6]]


def _name_share(spans: Spans) -> float | None:
    """Headlines capitalise every word, so only occurrences beside a word in lower case say anything."""
    tokens, starts = spans.tokens, spans.starts
    starts = starts[starts > tokens.offsets[spans.occurrence_rows]]
    kinds = tokens.vocabulary.kinds
    telling = starts[
        (kinds[tokens.ids[starts]] == Kind.WORD)
        & (kinds[tokens.ids[starts - 1]] == Kind.WORD)
        & (tokens.shapes[starts - 1] == 0)
    ]
    return float((tokens.shapes[telling] == Shape.CAPITALISED).mean()) if len(telling) >= 3 else None
