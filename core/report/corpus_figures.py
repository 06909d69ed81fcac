"""The corpus, its candidates and their evidence, as figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from despur.core.corpus.account import Account, CorpusSummary
from despur.core.display import counted, format_number, listed, percent, shortened
from despur.core.find.candidates import Candidate

from .figures import GREY, Cell, Chart, Series, Sheet, colour
from .wording import on_one_line

if TYPE_CHECKING:
    from despur.core.find.blame import BlamedTerm
    from despur.core.find.coverage import Coverage
    from despur.core.find.evidence import Evidence, Member
    from despur.core.find.findings import LengthHistogram
    from despur.core.find.profile import Profile
    from despur.core.workspace.log.ledger import Verdict

_CAUSE_COLUMNS = ("Term", ">Relevance", ">Errors", ">Fixed", ">Rows", ">Share", "Taught by the data")
_CAUSE_CAPTION = (
    "Relevance: its share of what speaks for the error. Fixed: errors that go without it. "
    "Share: of its training rows, those with this label."
)
# In the order in which verdicts are listed.
_VERDICT_CELLS = {"spurious": Cell("spurious", "bad"), "unsure": Cell("unsure"), "genuine": Cell("genuine", "good")}


def corpus_lines(corpus: CorpusSummary) -> list[str]:
    """Return what was read: the files, their columns, the numbers of rows, the labels, and any notes."""
    account = corpus.account
    files = [f"{file.name} ({file.form})" for file in account.files]
    lines = [f"Read {listed(files, 2)}."]
    if account.label:
        lines.append(f"Text: {' and '.join(account.text)}. Label: {account.label}.")
    rows = counted(corpus.rows, "row")
    sizes = {
        "to train": corpus.train,
        "to test": corpus.test,
        "skipped for want of a label": account.skipped,
        "left out": account.left_out,
    }
    parts = [f"{size:,} {words}" for words, size in sizes.items() if size]
    lines.append(f"{rows}: {', '.join(parts)}." if parts else f"{rows}.")
    if corpus.labels:
        labels = [f"{name} ({count:,})" for name, count in corpus.labels.items()]
        lines.append(f"Labels: {listed(labels, 8)}.")
    return lines + account.notes


def peek_sheet(account: Account, samples: Mapping[str, Sequence[str]]) -> Sheet:
    """Return a table of a file's columns, with what each would be read as and a few of its values."""
    roles = dict.fromkeys(account.text, "text") | {account.label: "label"}
    columns = list(samples.items())[:60]
    rows = [
        [
            str(number),
            Cell(shortened(name, 24), "strong" if name in roles else "plain"),
            Cell(roles.get(name, ""), "good"),
            " | ".join(shortened(value, 60) for value in values),
        ]
        for number, (name, values) in enumerate(columns, 1)
    ]
    return Sheet("", [">#", "Column", "As", "Values"], rows)


def candidate_sheet(candidates: Sequence[Candidate], verdicts: Mapping[str, "Verdict"], title: str) -> Sheet:
    """Return a ranking as a table. A column that would be empty is left out, and reasons take the scores' place."""
    has_verdicts = any(candidate.term in verdicts or candidate.new for candidate in candidates)
    has_reasons = any(candidate.why for candidate in candidates)
    has_folded = any(candidate.also for candidate in candidates)
    columns = [">#", "Term", "Label", ">Rows", ">Share", "Why" if has_reasons else ">Score"]
    if has_verdicts:
        columns.append("Verdict")
    if has_folded:
        columns.append("Also")

    rows = []
    for number, candidate in enumerate(candidates, 1):
        cells: list[str | Cell] = [
            Cell(str(number), "faint"),
            _term_cell(candidate),
            shortened(candidate.label, 16),
            f"{candidate.rows:,}",
            percent(candidate.label_share, 0),
            Cell(candidate.why, "faint") if has_reasons else format_number(candidate.score),
        ]
        if has_verdicts:
            cells.append(_verdict_cell(candidate, verdicts))
        if has_folded:
            cells.append(Cell(", ".join(candidate.also[:5]), "faint"))
        rows.append(cells)

    caption = "Share: of its training rows, those with the label."
    if any(map(_could_be_chance, candidates)):
        caption += " A ? after a term: that could be chance."
    return Sheet(title, columns, rows, caption)


def _could_be_chance(candidate: Candidate) -> bool:
    return not (candidate.significant or candidate.new)


def _term_cell(candidate: Candidate) -> Cell:
    if _could_be_chance(candidate):
        return Cell(f"{shortened(candidate.term, 32)} ?", "faint")
    return Cell(shortened(candidate.term, 34), "strong")


def _verdict_cell(candidate: Candidate, verdicts: Mapping[str, "Verdict"]) -> Cell:
    if candidate.term in verdicts:
        return _VERDICT_CELLS[verdicts[candidate.term].verdict]
    return Cell("new" if candidate.new else "", "strong")


def cause_sheets(causes: Sequence["BlamedTerm"], texts: Mapping[int, str]) -> list[Sheet]:
    """Return a table of causes for each kind of error, and then one of the training rows that taught them.

    `texts` has those training rows by their numbers.
    """
    sheets: list[Sheet] = []
    training_rows = []
    for (label, against), grouped in groupby(causes, lambda cause: (cause.candidate.label, cause.against)):
        of_kind = list(grouped)
        title = f"Why '{label}' is missed" if against else f"Why rows are wrongly taken for '{label}'"
        caption = "" if sheets else _CAUSE_CAPTION
        sheets.append(Sheet(title, list(_CAUSE_COLUMNS), [_cause_cells(cause) for cause in of_kind], caption))
        taught_causes = [cause for cause in of_kind[:6] if cause.candidate.significant]
        for cause in taught_causes[:3]:
            term = shortened(cause.candidate.term, 20)
            training_rows += [[term, str(row), on_one_line(texts[row][:300])] for row in cause.taught_by]
    if training_rows:
        sheets.append(Sheet("Training rows that taught it", ["Term", ">Row", "Text"], training_rows))
    return sheets


def _cause_cells(cause: "BlamedTerm") -> list[object]:
    """Return one line of a table of causes."""
    candidate = cause.candidate
    return [
        Cell(shortened(candidate.term, 24), "strong"),
        percent(candidate.score, 0),
        f"{cause.errors:,}",
        f"{cause.fixed:,}",
        f"{candidate.rows:,}",
        percent(candidate.label_share, 0),
        "yes" if candidate.significant else Cell("no", "faint"),
    ]


def verdict_sheet(verdicts: Sequence["Verdict"], rows: Mapping[str, int]) -> Sheet:
    """Return a table of verdicts, the spurious first. `rows` has the number of rows of each term that was counted."""
    order = list(_VERDICT_CELLS)
    cells = [
        [
            Cell(shortened(verdict.term, 40), "strong"),
            _VERDICT_CELLS[verdict.verdict],
            f"{rows[verdict.term]:,}" if verdict.term in rows else "",
            verdict.remark,
        ]
        for verdict in sorted(verdicts, key=lambda verdict: order.index(verdict.verdict))
    ]
    return Sheet("", ["Term", "Verdict", ">Rows", "Note"], cells)


def reach_line(reach: "Coverage") -> str:
    """Return how many training rows hold a spurious term, and how the labels' shares would move without those."""
    before = reach.label_shares
    after = reach.label_shares_without
    moved_most = sorted(before, key=lambda label: -abs(after[label] - before[label]))[:3]
    balance = ", ".join(f"label {label} {percent(before[label])} → {percent(after[label])}" for label in moved_most)
    return (
        f"The spurious terms are in {counted(reach.rows, 'training row')} ({percent(reach.share)}). "
        f"Without them: {balance}."
    )


def evidence_facts(evidence: "Evidence") -> list[tuple[str, str]]:
    """Return whatever is known of a term, as pairs of a heading and a text."""
    facts = []
    if evidence.rows:
        by_label = sorted(evidence.by_label.items(), key=lambda entry: -entry[1])
        labels = [f"{name} {count:,}" for name, count in by_label if count or len(by_label) < 4]
        spread = f"{counted(evidence.distinct, 'distinct text')}; also in {counted(evidence.test_rows, 'test row')}"
        strength = f"z {evidence.z:.1f}, G² {evidence.g_squared:.0f}, purity {evidence.purity:.2f}"
        facts += [("Labels", listed(labels, 5)), ("Spread", spread), ("Strength", strength)]
    members = [
        f"{member.term} {member.rows:,} ({percent(member.label_share, 0)} {member.label})"
        for member in evidence.members
        if member.rows
    ]
    if members:
        facts.append(("Members", listed(members, 6)))
    if evidence.companions:
        companions = [f"{shortened(word, 20)} {percent(share, 0)}" for word, share in evidence.companions[:5]]
        facts.append(("Comes with", ", ".join(companions)))
    if evidence.name_share:
        facts.append(("As a name", f"{percent(evidence.name_share, 0)} of the time"))
    if evidence.wrong_rows is not None:
        relevance = "" if evidence.relevance is None else f"relevance {evidence.relevance:+.2f} an occurrence; "
        facts.append(("Model", f"{relevance}wrong on {counted(evidence.wrong_rows, 'row')}"))
    if flips := evidence.flips:
        inserted = f"inserted {percent(flips.inserted, 0)} of {flips.inserted_rows}"
        removed = f"removed {percent(flips.removed, 0)} of {flips.removed_rows}"
        facts.append(("Flips", f"{inserted}, {removed}"))
    return facts


def member_sheet(members: Sequence["Member"], verdicts: Mapping[str, "Verdict"], title: str) -> Sheet:
    """Return a table of a set's members, each with its rows, its label and any verdict."""
    rows = [
        [
            Cell(shortened(member.term, 30), "strong"),
            f"{member.rows:,}",
            member.label or "",
            percent(member.label_share, 0),
            verdicts[member.term].verdict if member.term in verdicts else "",
        ]
        for member in members
    ]
    caption = "A member that is judged genuine is left out of the set."
    return Sheet(title, ["Member", ">Rows", "Label", ">Share", "Verdict"], rows, caption)


def source_sheet(evidence: "Evidence", most: int = 20) -> Sheet:
    """Return a table of how common a term is in each source, and how often it has its label there."""
    rows = [
        [
            shortened(source.source, 28),
            f"{source.rows:,}",
            percent(source.rate),
            percent(source.label_share, 0),
            percent(source.prior, 0),
        ]
        for source in evidence.sources[:most]
    ]
    return Sheet("", ["Source", ">Rows", ">Rate", f">{shortened(str(evidence.label), 12)}", ">Usually"], rows)


def length_chart(histogram: "LengthHistogram") -> Chart:
    """Return the histograms of the training rows' lengths, for the six largest labels."""
    width = histogram["bin_width"]
    largest_labels = sorted(histogram["counts"].items(), key=lambda entry: -sum(entry[1]))[:6]
    series = []
    for number, (label, counts) in enumerate(largest_labels):
        # Each bin is a level line from its left edge to its right.
        edges = []
        shares = []
        for index, count in enumerate(counts):
            edges += [width * index, width * (index + 1)]
            shares += [count / sum(counts)] * 2
        series.append(Series(label, edges, shares, colour(number)))
    return Chart("Length of the training rows, by label", "tokens", series, y_format="{:.0%}")


def score_chart(profile: "Profile", series: int, sigma: float) -> Chart:
    """Return one series of a profile as a dot for each word, with the band's limits and the outliers' names."""
    if not profile.scores.size:
        return Chart(f"{profile.method}: nothing to show", "", [])
    low, high = (limits[series] for limits in profile.band(sigma))
    is_outlier = profile.is_outlier(sigma)[series]
    in_filter = profile.in_filter(sigma)
    scores = profile.scores[series]
    # Stop words lie so far out that they would press all else into one line.
    is_far_stop_word = is_outlier & profile.is_stop_word
    edge = 1.15 * np.abs(scores[~is_far_stop_word]).max(initial=np.abs(high))
    scores = scores.clip(-edge, edge)
    ranks = np.arange(1, len(scores) + 1)

    taken = np.flatnonzero(is_outlier & in_filter)
    taken = taken[np.argsort(-np.abs(scores[taken]))]
    names = [profile.words[word] for word in taken[:12]]
    is_spared = is_outlier & ~in_filter
    spared_name = "stop word (held at the edge) or shared"
    dots = [
        Series("", ranks[~is_outlier].tolist(), scores[~is_outlier].tolist(), GREY, joined=False),
        Series("outliers", ranks[taken].tolist(), scores[taken].tolist(), colour(0), joined=False, names=names),
        Series(
            spared_name, ranks[is_spared].tolist(), scores[is_spared].tolist(), colour(1), joined=False, marked=False
        ),
    ]
    rules = [(float(limit), f"{sign}{sigma:g}σ") for limit, sign in ((low, "−"), (high, "+")) if np.isfinite(limit)]
    return Chart(
        f"{profile.method}: {profile.series[series]}",
        "words, commonest first (log scale)",
        dots,
        rules,
        y_format="{:,.0f}" if np.abs(scores).max() >= 100 else "{:.2g}",
        log_x=True,
    )


def overlap_sheet(filters: Mapping[str, Sequence[Candidate]]) -> Sheet:
    """Return a table of how each filter divides between the labels, and how many words each two share."""
    terms = {name: {candidate.term for candidate in candidates} for name, candidates in filters.items()}
    rows = []
    for name, candidates in filters.items():
        shared = ["" if other == name else str(len(terms[name] & terms[other])) for other in terms]
        label_counts = Counter(candidate.label for candidate in candidates).most_common()
        by_label = listed((f"{label} {count}" for label, count in label_counts), 4)
        rows.append([Cell(name, "strong"), str(len(candidates)), *shared, by_label])

    common_terms = set.intersection(*terms.values())
    first_filter = next(iter(filters.values()))
    in_all = [candidate.term for candidate in first_filter if candidate.term in common_terms]
    which = "both" if len(terms) == 2 else "all three"
    caption = f"In {which}: {listed(in_all, 8) or 'none'}."
    return Sheet("", ["Filter", ">Words", *(f">∩ {name}" for name in terms), "By label"], rows, caption)
