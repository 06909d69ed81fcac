"""What is amiss with the corpus as a whole, apart from any one term."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from despur.core.arrays import Array, best_first, mean_of
from despur.core.corpus.association import purity
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.corpus.task import NO_ANSWER
from despur.core.display import counted, listed, percent
from despur.core.errors import Message, Option
from despur.core.terms.filter import filter_of
from despur.core.terms.traits import length_ratios, overlaps

from .candidates import Candidate
from .giveaways import MOST_ROWS, Giveaways, Predictor
from .sources import SourcePriors

HIGH_LEAKAGE = 0.1
_BEHIND = {
    "length": "<length:",
    "overlap": "<overlap:",
    "surface": r"<(length|style|url|mention|hashtag|number|caps|invisible)|^\W+$",
}


@dataclass
class Finding:
    kind: str
    text: Message
    notable: bool
    facts: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, "notable": self.notable, **self.facts}


def leakage(corpus: Corpus, predictions: Array | None, can_regroup: bool) -> Finding:
    trained = np.zeros(len(corpus), bool)
    trained[corpus.groups[corpus.train]] = True
    leaked = trained[corpus.groups[corpus.test]]
    share = mean_of(leaked) or 0.0
    facts: dict[str, Any] = {"rows": int(leaked.sum()), "share": share, "accuracy_leaked": None, "accuracy_other": None}
    text = f"{percent(share)} of test rows ({leaked.sum():,}) have a near-duplicate among the training rows."
    if predictions is not None and 0 < share < 1 and (predictions != NO_ANSWER).all():
        correct = corpus.task.is_right(predictions[corpus.test], corpus.test)
        facts |= {"accuracy_leaked": mean_of(correct[leaked]), "accuracy_other": mean_of(correct[~leaked])}
        text += (
            f" Accuracy is {percent(facts['accuracy_leaked'])} on them and {percent(facts['accuracy_other'])} "
            "on the rest."
        )
    if share >= HIGH_LEAKAGE and can_regroup:
        return Finding("leakage", (f"{text} ", Option("split", "grouped"), " keeps them on one side."), True, facts)
    return Finding("leakage", text, share >= HIGH_LEAKAGE / 2, facts)


def conflicts(corpus: Corpus) -> Finding:
    mixed = np.zeros(len(corpus), bool)
    mixed[
        corpus.groups[
            corpus.task.strata != corpus.task.strata[corpus.groups + np.arange(len(corpus)) % corpus.task.width]
        ]
    ] = True
    sizes = np.bincount(corpus.groups[mixed[corpus.groups]], minlength=1)
    groups, rows = int(mixed.sum()), int(sizes.sum())
    examples = [
        (np.flatnonzero(corpus.groups == group)[:20] + 1).tolist() for group in best_first(sizes)[: min(groups, 5)]
    ]
    text = f"Near-duplicates disagree on the label in {counted(groups, 'group')} of {rows:,} rows in all."
    if not groups:
        text = "No near-duplicates disagree on the label."
    return Finding(
        "conflicts", text, rows >= 0.01 * len(corpus), {"groups": groups, "rows": rows, "examples": examples}
    )


def length_histogram(corpus: Corpus, bins: int = 16) -> dict[str, Any]:
    """Training rows by their number of tokens. The last bin also holds the longest hundredth."""
    lengths = corpus.tokens.lengths[corpus.train]
    width = int(np.percentile(lengths, 99)) // bins + 1
    places = np.minimum(lengths // width, bins - 1)
    counts = np.array([corpus.task.sizes(corpus.train[places == place]) for place in range(places.max() + 1)]).T
    return {
        "bin_width": width,
        "median": float(np.median(lengths)),
        "counts": dict(zip(corpus.classes, counts.tolist(), strict=True)),
    }


def giveaways(corpus: Corpus, columns: dict[str, Categories]) -> Iterator[Finding]:
    fitter = Giveaways(corpus)
    yield _predictor("length", "Length alone gives", fitter.of_length(), histogram=length_histogram(corpus))
    yield _predictor("surface", "Length, links, symbols, digits and capitals give", fitter.of_surface())
    fields = corpus.tokens.vocabulary.field_names
    if len(fields) > 1:
        shared = np.round(10 * overlaps(corpus.tokens.take(fitter.rows))).astype(np.int64)
        yield _predictor("overlap", "The overlap of the two texts alone gives", fitter.of_columns([shared]))
    for number, name in enumerate(fields if len(fields) > 1 else ()):
        yield _predictor("field", f"The field {name} alone gives", fitter.of_field(number), field=name)
    for name, column in columns.items():
        if np.count_nonzero(column.counts) > 1:
            found = _predictor(
                "column", f"The column {name} alone gives", fitter.of_columns([column.codes[fitter.rows]]), column=name
            )
            yield from [found] if found.notable else []
            yield from _empty_cells(corpus, name, column)


def of_source(corpus: Corpus) -> Finding:
    assert corpus.sources is not None
    found = _predictor(
        "source",
        "The source alone gives",
        (fitter := Giveaways(corpus)).of_columns([corpus.sources.codes[fitter.rows]]),
    )
    says = "It predicts the label" if found.notable else "It does not predict the label"
    how = (
        "and terms are ranked within sources"
        if SourcePriors.of(corpus)
        else "so well that terms cannot be ranked within sources"
    )
    return replace(found, text=f"{found.text} {says}, {how}.", notable=True)


def beyond_length(corpus: Corpus, candidates: Sequence[Candidate]) -> Iterator[Finding]:
    """For answers that have rivals: which candidates still lean, among pairs whose lengths differ alike."""
    if corpus.rows.pairs is None:
        return
    ratios, is_chosen = length_ratios(corpus.rows), corpus.task.has(1)
    bins = np.searchsorted(np.quantile(ratios[corpus.train], np.linspace(0, 1, 9)[1:-1]), ratios)
    rates = (np.bincount(bins[corpus.train], is_chosen[corpus.train], 8) + 1) / (
        np.bincount(bins[corpus.train], minlength=8) + 2
    )
    terms, stands = (
        [candidate.term for candidate in candidates[:50] if candidate.significant and candidate.term != "<longer>"],
        {},
    )
    for term, holders in zip(terms, filter_of(corpus.rows, terms).rows_of_each(corpus.rows), strict=True):
        chances = rates[bins[rows := corpus.one_a_group(corpus.in_training(holders))]]
        stands[term] = abs(is_chosen[rows].sum() - chances.sum()) > 3 * np.sqrt(chances @ (1 - chances))
    kept, gone = ([term for term in terms if stands[term] == own] for own in (True, False))
    share = mean_of(is_chosen[corpus.train][ratios[corpus.train] > 0])
    text = f"The longer answer is chosen in {percent(share, 0)} of the training pairs."
    text += f" Once length is allowed for, these still stand: {listed(kept, 8) or 'none'}." * bool(
        terms
    ) + f" These do not: {listed(gone, 8)}." * bool(gone)
    yield Finding("longer", text, True, {"share": share, "standing": kept, "explained": gone})


def name_features(findings: list[dict[str, Any]], candidates: Sequence[Candidate]) -> None:
    """A finding is only of use with the terms behind it, which can be judged and repaired."""
    for finding in (finding for finding in findings if finding["kind"] in _BEHIND):
        finding["terms"] = [
            candidate.term
            for candidate in candidates[:200]
            if candidate.significant and re.search(_BEHIND[finding["kind"]], candidate.term)
        ][:3]
        if finding["notable"] and finding["terms"]:
            quoted = ", ".join(f"'{term}'" for term in finding["terms"])
            finding["text"] += f" The terms that do most of that: {quoted}."


def name_field_shortcuts(findings: list[dict[str, Any]], candidates: Sequence[Candidate]) -> None:
    """A term that settles the label from one field shows that the field predicts it, however few its rows."""
    for finding in (finding for finding in findings if finding["kind"] == "field"):
        own = (entry for entry in candidates if entry.term.startswith(f"{finding['field']}:") and entry.significant)
        telling = next(
            (entry for entry in own if (entry.label_share or 0) >= 0.95 and (entry.distinct or 0) >= 20), None
        )
        finding["term"] = telling and telling.term
        if telling:
            finding["notable"] = finding["predicts"] = True
            finding["text"] += (
                f" {telling.term} predicts the label {telling.label} in {telling.rows:,} rows, without the other field."
            )


def _predictor(kind: str, subject: str, found: Predictor, **facts: Any) -> Finding:
    on_test = "" if found.test_accuracy is None else f", and {percent(found.test_accuracy, 0)} on test rows"
    rows = f"a sample of {found.rows:,} rows" if found.rows == MOST_ROWS else "training rows"
    text = f"{subject} {percent(found.accuracy, 0)} accuracy on {rows}{on_test}."
    text += f" Always saying the commonest label gives {percent(found.majority, 0)}."
    if kind == "field":
        text += " It predicts the label." if found.predicts else " So it is near chance."
    return Finding(
        kind, text, found.predicts or kind == "field", {**asdict(found), "predicts": found.predicts, **facts}
    )


def _empty_cells(corpus: Corpus, name: str, column: Categories) -> Iterator[Finding]:
    empty = corpus.train[column.codes[corpus.train] == (column.names.index("") if "" in column.names else -1)]
    counts = corpus.task.sizes(empty)
    scores = purity(counts, np.array(len(empty)), corpus.priors)
    if len(empty) and scores.max() > 0.5:
        label, share = corpus.classes[scores.argmax()], float(counts[scores.argmax()] / len(empty))
        portion = "All" if share == 1 else f"{percent(share, 0)} of the"
        text = f"{portion} {len(empty):,} training rows with no {name} have the label {label}."
        yield Finding("empty", text, True, {"column": name, "rows": len(empty), "label": label, "share": share})
