"""What is amiss with the corpus as a whole, apart from any one term."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, Self, TypedDict

import numpy as np

from despur.core.arrays import Array, argsort_descending, mean_of
from despur.core.corpus.association import purity
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.corpus.task import NO_ANSWER
from despur.core.display import counted, listed, percent
from despur.core.errors import Message, Option, parts_of
from despur.core.terms.filter import filter_of
from despur.core.terms.traits import length_ratios, overlaps

from .candidates import Candidate
from .giveaways import MAX_ROWS, PartialInputModels, PartialInputScore
from .sources import SourcePriors

# With this share of test rows leaked, a grouped split is advised. Half of it is notable.
_HIGH_LEAKAGE = 0.1
# Conflicting labels are notable once they touch this share of the rows.
_NOTABLE_CONFLICTS = 0.01
# Pairs are sorted by their answers' ratio of lengths into this many bins of equal size.
_LENGTH_RATIO_BINS = 8


class FindingKind(StrEnum):
    """What a finding is about. From LENGTH to SOURCE, it says how well that alone predicts the label."""

    LEAKAGE = "leakage"
    CONFLICTS = "conflicts"
    LENGTH = "length"
    SURFACE = "surface"
    OVERLAP = "overlap"
    FIELD = "field"
    COLUMN = "column"
    SOURCE = "source"
    EMPTY = "empty"
    """The rows that leave a column empty mostly have one label."""
    LONGER = "longer"
    """How often the longer answer of a pair is chosen."""


# For a kind of finding, a pattern that matches the terms which may be behind it.
_TERMS_BEHIND = {
    FindingKind.LENGTH: "<length:",
    FindingKind.OVERLAP: "<overlap:",
    FindingKind.SURFACE: r"<(length|style|url|mention|hashtag|number|caps|invisible)|^\W+$",
}


class LengthHistogram(TypedDict):
    """The training rows, counted by their number of tokens."""

    bin_width: int
    median: float
    counts: dict[str, list[int]]
    """For each label, the rows in each bin. The last bin also holds the longest hundredth."""


@dataclass(frozen=True)
class Finding:
    """One fact about the corpus, in words and in figures."""

    kind: FindingKind
    text: Message
    notable: bool
    """Whether it deserves the user's attention."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The figures behind the text, which differ by kind."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the finding that `to_json` wrote."""
        facts = dict(stored)
        return cls(FindingKind(facts.pop("kind")), facts.pop("text"), facts.pop("notable"), facts)

    def to_json(self) -> dict[str, Any]:
        """Return the finding as one flat dictionary."""
        return {"kind": self.kind.value, "text": self.text, "notable": self.notable, **self.facts}

    def extended(self, sentence: str = "", **facts: Any) -> Self:
        """Return the finding with more figures, and with one more sentence if that is given."""
        text = (*parts_of(self.text), f" {sentence}") if sentence else self.text
        return replace(self, text=text, facts=self.facts | facts)


def leakage(corpus: Corpus, predictions: Array | None, can_regroup: bool) -> Finding:
    """Count the test rows that have a near-duplicate in training, and compare the model's accuracy on them."""
    group_is_trained = np.zeros(len(corpus), bool)
    group_is_trained[corpus.groups[corpus.train]] = True
    is_leaked = group_is_trained[corpus.groups[corpus.test]]
    rows = int(is_leaked.sum())
    share = mean_of(is_leaked) or 0.0
    text = f"{percent(share)} of test rows ({rows:,}) have a near-duplicate among the training rows."

    accuracy_leaked = accuracy_other = None
    if predictions is not None and 0 < share < 1 and (predictions != NO_ANSWER).all():
        is_right = corpus.task.is_right(predictions[corpus.test], corpus.test)
        accuracy_leaked = mean_of(is_right[is_leaked])
        accuracy_other = mean_of(is_right[~is_leaked])
        text += f" Accuracy is {percent(accuracy_leaked)} on them and {percent(accuracy_other)} on the rest."

    facts = {"rows": rows, "share": share, "accuracy_leaked": accuracy_leaked, "accuracy_other": accuracy_other}
    if share >= _HIGH_LEAKAGE and can_regroup:
        advice = (f"{text} ", Option("split", "grouped"), " keeps them on one side.")
        return Finding(FindingKind.LEAKAGE, advice, notable=True, facts=facts)
    return Finding(FindingKind.LEAKAGE, text, notable=share >= _HIGH_LEAKAGE / 2, facts=facts)


def conflicts(corpus: Corpus) -> Finding:
    """Count the groups of near-duplicates whose rows disagree on the label."""
    # A group is numbered by its first row. An answer of a pair is compared with the same answer of the first pair.
    reference_rows = corpus.groups + np.arange(len(corpus)) % corpus.task.width
    disagrees = corpus.task.strata != corpus.task.strata[reference_rows]
    group_is_mixed = np.zeros(len(corpus), bool)
    group_is_mixed[corpus.groups[disagrees]] = True
    sizes = np.bincount(corpus.groups[group_is_mixed[corpus.groups]], minlength=1)
    groups = int(group_is_mixed.sum())
    rows = int(sizes.sum())

    largest_groups = argsort_descending(sizes)[: min(groups, 5)]
    examples = [(np.flatnonzero(corpus.groups == group)[:20] + 1).tolist() for group in largest_groups]
    if groups:
        text = f"Near-duplicates disagree on the label in {counted(groups, 'group')} of {rows:,} rows in all."
    else:
        text = "No near-duplicates disagree on the label."
    facts = {"groups": groups, "rows": rows, "examples": examples}
    return Finding(FindingKind.CONFLICTS, text, notable=rows >= _NOTABLE_CONFLICTS * len(corpus), facts=facts)


def giveaways(corpus: Corpus, columns: dict[str, Categories]) -> Iterator[Finding]:
    """Yield how well the label is predicted by length, by surface features, by one field, and by other columns."""
    models = PartialInputModels(corpus)
    yield _score_finding(
        FindingKind.LENGTH, "Length alone gives", models.score_length(), histogram=_length_histogram(corpus)
    )
    yield _score_finding(
        FindingKind.SURFACE, "Length, links, symbols, digits and capitals give", models.score_surface()
    )

    fields = corpus.tokens.vocabulary.field_names
    if len(fields) > 1:
        overlap_tenths = np.round(10 * overlaps(corpus.tokens.take(models.rows))).astype(np.int64)
        score = models.score_columns([overlap_tenths])
        yield _score_finding(FindingKind.OVERLAP, "The overlap of the two texts alone gives", score)
        for number, name in enumerate(fields):
            yield _field_finding(name, models.score_field(number))

    for name, column in columns.items():
        if np.count_nonzero(column.counts) <= 1:
            continue
        score = models.score_columns([column.codes[models.rows]])
        if score.predicts:
            yield _score_finding(FindingKind.COLUMN, f"The column {name} alone gives", score, column=name)
        if finding := _empty_cells(corpus, name, column):
            yield finding


def source_finding(corpus: Corpus) -> Finding:
    """Return how well a row's source predicts its label, and whether terms can be ranked within sources."""
    assert corpus.sources is not None
    models = PartialInputModels(corpus)
    score = models.score_columns([corpus.sources.codes[models.rows]])
    finding = _score_finding(FindingKind.SOURCE, "The source alone gives", score)
    verdict = "It predicts the label" if score.predicts else "It does not predict the label"
    if SourcePriors.of(corpus):
        consequence = "and terms are ranked within sources"
    else:
        consequence = "so well that terms cannot be ranked within sources"
    return replace(finding, text=f"{finding.text} {verdict}, {consequence}.", notable=True)


def beyond_length(corpus: Corpus, candidates: Sequence[Candidate]) -> Iterator[Finding]:
    """Yield, for preference data only, which candidates still lean among pairs whose lengths differ alike."""
    if corpus.rows.pairs is None:
        return
    ratios = length_ratios(corpus.rows)
    is_chosen = corpus.task.has(1)
    win_rates = _win_rates_by_length(corpus, ratios, is_chosen)

    terms = [candidate.term for candidate in candidates[:50] if candidate.significant and candidate.term != "<longer>"]
    standing: list[str] = []
    explained: list[str] = []
    for term, corpus_rows in zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), strict=True):
        rows = corpus.one_per_group(corpus.in_training(corpus_rows))
        expected = win_rates[rows]
        excess_wins = is_chosen[rows].sum() - expected.sum()
        if abs(excess_wins) > 3 * np.sqrt(expected @ (1 - expected)):
            standing.append(term)
        else:
            explained.append(term)

    share = mean_of(is_chosen[corpus.train][ratios[corpus.train] > 0])
    text = f"The longer answer is chosen in {percent(share, 0)} of the training pairs."
    if terms:
        text += f" Once length is allowed for, these still stand: {listed(standing, 8) or 'none'}."
    if explained:
        text += f" These do not: {listed(explained, 8)}."
    yield Finding(
        FindingKind.LONGER, text, notable=True, facts={"share": share, "standing": standing, "explained": explained}
    )


def with_terms_behind(finding: Finding, candidates: Sequence[Candidate]) -> Finding:
    """Add the terms behind a finding of length, overlap, surface or one field. Those can be judged and repaired."""
    if finding.kind == FindingKind.FIELD:
        return _with_field_shortcut(finding, candidates)
    pattern = _TERMS_BEHIND.get(finding.kind)
    if pattern is None:
        return finding
    significant = [candidate.term for candidate in candidates[:200] if candidate.significant]
    terms = [term for term in significant if re.search(pattern, term)][:3]
    if not (finding.notable and terms):
        return finding.extended(terms=terms)
    quoted = ", ".join(f"'{term}'" for term in terms)
    return finding.extended(f"The terms that do most of that: {quoted}.", terms=terms)


def _with_field_shortcut(finding: Finding, candidates: Sequence[Candidate]) -> Finding:
    """Add a term that settles the label from the finding's field, if there is one.

    Such a term shows that the field predicts the label, however few its rows.
    """
    shortcut = _field_shortcut(finding.facts["field"], candidates)
    if shortcut is None:
        return finding.extended(term=None)
    sentence = (
        f"{shortcut.term} predicts the label {shortcut.label} in {shortcut.rows:,} rows, without the other field."
    )
    return finding.extended(sentence, term=shortcut.term, predicts=True)


def _field_shortcut(field_name: str, candidates: Sequence[Candidate]) -> Candidate | None:
    """Return the best significant term of a field that nearly settles the label."""
    for candidate in candidates:
        settles_label = (candidate.label_share or 0) >= 0.95 and (candidate.distinct or 0) >= 20
        if candidate.term.startswith(f"{field_name}:") and candidate.significant and settles_label:
            return candidate
    return None


def _win_rates_by_length(corpus: Corpus, ratios: Array, is_chosen: Array) -> Array:
    """Return, for each answer, how often training answers with a like ratio of lengths are chosen."""
    train = corpus.train
    edges = np.quantile(ratios[train], np.linspace(0, 1, _LENGTH_RATIO_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, ratios)
    wins = np.bincount(bins[train], is_chosen[train], _LENGTH_RATIO_BINS)
    sizes = np.bincount(bins[train], minlength=_LENGTH_RATIO_BINS)
    smoothed_rates = (wins + 1) / (sizes + 2)
    return smoothed_rates[bins]


def _length_histogram(corpus: Corpus, bin_count: int = 16) -> LengthHistogram:
    """Count each label's training rows by their number of tokens."""
    lengths = corpus.tokens.lengths[corpus.train]
    bin_width = int(np.percentile(lengths, 99)) // bin_count + 1
    bins = np.minimum(lengths // bin_width, bin_count - 1)
    counts = np.array([corpus.task.sizes(corpus.train[bins == number]) for number in range(bins.max() + 1)])
    return {
        "bin_width": bin_width,
        "median": float(np.median(lengths)),
        "counts": dict(zip(corpus.classes, counts.T.tolist(), strict=True)),
    }


def _score_finding(kind: FindingKind, opening: str, score: PartialInputScore, **facts: Any) -> Finding:
    """Word the score of a model of partial input. The finding is notable if that model predicts the label."""
    on_test = "" if score.test_accuracy is None else f", and {percent(score.test_accuracy, 0)} on test rows"
    rows = f"a sample of {score.rows:,} rows" if score.rows == MAX_ROWS else "training rows"
    text = (
        f"{opening} {percent(score.accuracy, 0)} accuracy on {rows}{on_test}. "
        f"Always saying the commonest label gives {percent(score.majority, 0)}."
    )
    return Finding(kind, text, notable=score.predicts, facts={**asdict(score), "predicts": score.predicts, **facts})


def _field_finding(name: str, score: PartialInputScore) -> Finding:
    """Word the score of one field alone, which is notable whether or not it predicts the label."""
    finding = _score_finding(FindingKind.FIELD, f"The field {name} alone gives", score, field=name)
    verdict = "It predicts the label." if score.predicts else "So it is near chance."
    return replace(finding, text=f"{finding.text} {verdict}", notable=True)


def _empty_cells(corpus: Corpus, name: str, column: Categories) -> Finding | None:
    """Return a finding if the training rows that leave a column empty mostly have one label."""
    empty_code = column.names.index("") if "" in column.names else -1
    rows = corpus.train[column.codes[corpus.train] == empty_code]
    counts = corpus.task.sizes(rows)
    purities = purity(counts, np.array(len(rows)), corpus.priors)
    if not (len(rows) and purities.max() > 0.5):
        return None
    label = corpus.classes[purities.argmax()]
    share = float(counts[purities.argmax()] / len(rows))
    portion = "All" if share == 1 else f"{percent(share, 0)} of the"
    text = f"{portion} {len(rows):,} training rows with no {name} have the label {label}."
    facts = {"column": name, "rows": len(rows), "label": label, "share": share}
    return Finding(FindingKind.EMPTY, text, notable=True, facts=facts)
