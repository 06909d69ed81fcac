"""The corpus, its candidates and their evidence, as figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from despur.core.display import counted, figure, listed, percent, shortened
from despur.core.find.candidates import Candidate

from .figures import GREY, Cell, Chart, Series, Sheet, colour

if TYPE_CHECKING:
    from despur.core.find.blame import BlamedTerm
    from despur.core.find.evidence import Evidence, Member
    from despur.core.find.profile import Profile
    from despur.core.workspace.log.ledger import Verdict

_CAUSE_CAPTION = (
    "Relevance: its share of what speaks for the error. Fixed: errors that go without it. "
    "Share: of its training rows, those with this label."
)
_VERDICT_CELLS = {"spurious": Cell("spurious", "bad"), "unsure": Cell("unsure"), "genuine": Cell("genuine", "good")}


def corpus_lines(corpus: Mapping[str, Any]) -> list[str]:
    files = [f"{file['name']} ({file['form']})" for file in corpus["files"]]
    sizes = [
        f"{corpus[key]:,} {name}"
        for key, name in (
            ("train", "to train"),
            ("test", "to test"),
            ("skipped", "skipped for want of a label"),
            ("left_out", "left out"),
        )
        if corpus.get(key)
    ]
    lines = [f"Read {listed(files, 2)}."]
    if corpus["label"]:
        lines.append(f"Text: {' and '.join(corpus['text'])}. Label: {corpus['label']}.")
    lines.append(counted(corpus["rows"], "row") + (f": {', '.join(sizes)}." if sizes else "."))
    if corpus["labels"]:
        lines.append(f"Labels: {listed((f'{name} ({count:,})' for name, count in corpus['labels'].items()), 8)}.")
    return lines + corpus["notes"]


def peek_sheet(peeked: Mapping[str, Any]) -> Sheet:
    roles = dict.fromkeys(peeked["text"], "text") | {peeked["label"]: "label"}
    rows = [
        [
            str(number),
            Cell(shortened(name, 24), "strong" if name in roles else "plain"),
            Cell(roles.get(name, ""), "good"),
            " | ".join(shortened(value, 60) for value in values),
        ]
        for number, (name, values) in enumerate(list(peeked["columns"].items())[:60], 1)
    ]
    return Sheet("", [">#", "Column", "As", "Values"], rows)


def candidate_sheet(candidates: Sequence[Candidate], verdicts: Mapping[str, "Verdict"], title: str) -> Sheet:
    has_verdicts = any(entry.term in verdicts or entry.new for entry in candidates)
    has_reasons = any(entry.why for entry in candidates)
    has_folded = any(entry.also for entry in candidates)
    rows = []
    for number, entry in enumerate(candidates, 1):
        verdict = (
            _VERDICT_CELLS[verdicts[entry.term].verdict]
            if entry.term in verdicts
            else Cell("new" * entry.new, "strong")
        )
        term = (
            Cell(shortened(entry.term, 34), "strong")
            if entry.significant or entry.new
            else Cell(f"{shortened(entry.term, 32)} ?", "faint")
        )
        cells: list[str | Cell] = [
            Cell(str(number), "faint"),
            term,
            shortened(entry.label, 16),
            f"{entry.rows:,}",
            percent(entry.label_share, 0),
            Cell(entry.why, "faint") if has_reasons else figure(entry.score),
        ]
        rows.append(cells + [verdict] * has_verdicts + [Cell(", ".join(entry.also[:5]), "faint")] * has_folded)
    columns = (
        [">#", "Term", "Label", ">Rows", ">Share", "Why" if has_reasons else ">Score"]
        + ["Verdict"] * has_verdicts
        + ["Also"] * has_folded
    )
    doubt = (
        " A ? after a term: that could be chance."
        if not all(entry.significant or entry.new for entry in candidates)
        else ""
    )
    return Sheet(title, columns, rows, f"Share: of its training rows, those with the label.{doubt}")


def cause_sheets(causes: Sequence["BlamedTerm"], texts: Mapping[int, str]) -> list[Sheet]:
    """One for each kind of error, and then the training rows."""
    sheets, taught = list[Sheet](), list[list[str]]()
    for (label, against), kind in groupby(causes, lambda cause: (cause.candidate.label, cause.against)):
        listed_causes = list(kind)
        title = f"Why '{label}' is missed" if against else f"Why rows are wrongly taken for '{label}'"
        columns = ["Term", ">Relevance", ">Errors", ">Fixed", ">Rows", ">Share", "Taught by the data"]
        sheets.append(Sheet(title, columns, list(map(_cause_cells, listed_causes)), _CAUSE_CAPTION * (not sheets)))
        taught += [
            [shortened(cause.candidate.term, 20), str(row), " ".join(texts[row][:300].split())]
            for cause in [cause for cause in listed_causes[:6] if cause.candidate.significant][:3]
            for row in cause.taught_by
        ]
    return sheets + [Sheet("Training rows that taught it", ["Term", ">Row", "Text"], taught)] * bool(taught)


def _cause_cells(cause: "BlamedTerm") -> list[object]:
    entry = cause.candidate
    counts = (f"{count:,}" for count in (cause.errors, cause.fixed, entry.rows))
    taught = "yes" if entry.significant else Cell("no", "faint")
    return [
        Cell(shortened(entry.term, 24), "strong"),
        percent(entry.score, 0),
        *counts,
        percent(entry.label_share, 0),
        taught,
    ]


def verdict_sheet(verdicts: Sequence["Verdict"], rows: Mapping[str, int]) -> Sheet:
    cells = [
        [
            Cell(shortened(own.term, 40), "strong"),
            _VERDICT_CELLS[own.verdict],
            f"{rows[own.term]:,}" if own.term in rows else "",
            own.remark,
        ]
        for own in sorted(verdicts, key=lambda own: list(_VERDICT_CELLS).index(own.verdict))
    ]
    return Sheet("", ["Term", "Verdict", ">Rows", "Note"], cells)


def reach_line(reach: Mapping[str, Any]) -> str:
    before, after = reach["balance"]["before"], reach["balance"]["after"]
    moved = sorted(before, key=lambda label: -abs(after[label] - before[label]))[:3]
    balance = ", ".join(f"label {label} {percent(before[label])} → {percent(after[label])}" for label in moved)
    return (
        f"The spurious terms are in {counted(reach['rows'], 'training row')} ({percent(reach['share'])}). "
        f"Without them: {balance}."
    )


def evidence_facts(evidence: "Evidence") -> list[tuple[str, str]]:
    by_label = sorted(evidence.by_label.items(), key=lambda entry: -entry[1])
    facts = [
        ("Labels", listed((f"{name} {count:,}" for name, count in by_label if count or len(by_label) < 4), 5)),
        ("Spread", f"{counted(evidence.distinct, 'distinct text')}; also in {counted(evidence.test_rows, 'test row')}"),
        ("Strength", f"z {evidence.z:.1f}, G² {evidence.g_squared:.0f}, purity {evidence.purity:.2f}"),
    ] * bool(evidence.rows)
    if members := [member for member in evidence.members if member.rows]:
        facts.append(
            (
                "Members",
                listed(
                    (
                        f"{member.term} {member.rows:,} ({percent(member.label_share, 0)} {member.label})"
                        for member in members
                    ),
                    6,
                ),
            )
        )
    if evidence.companions:
        facts.append(
            (
                "Comes with",
                ", ".join(f"{shortened(word, 20)} {percent(share, 0)}" for word, share in evidence.companions[:5]),
            )
        )
    if evidence.name_share:
        facts.append(("As a name", f"{percent(evidence.name_share, 0)} of the time"))
    if evidence.wrong_rows is not None:
        relevance = "" if evidence.relevance is None else f"relevance {evidence.relevance:+.2f} an occurrence; "
        facts.append(("Model", f"{relevance}wrong on {counted(evidence.wrong_rows, 'row')}"))
    if flips := evidence.flips:
        facts.append(
            (
                "Flips",
                f"inserted {percent(flips.inserted, 0)} of {flips.inserted_rows}, "
                f"removed {percent(flips.removed, 0)} of {flips.removed_rows}",
            )
        )
    return facts


def member_sheet(members: Sequence["Member"], verdicts: Mapping[str, "Verdict"], title: str) -> Sheet:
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
    return Sheet(
        title,
        ["Member", ">Rows", "Label", ">Share", "Verdict"],
        rows,
        "A member that is judged genuine is left out of the set.",
    )


def source_sheet(evidence: "Evidence", most: int = 20) -> Sheet:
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


def length_chart(findings: Sequence[Mapping[str, Any]]) -> Chart:
    [histogram] = [finding["histogram"] for finding in findings if finding["kind"] == "length"]
    largest = sorted(histogram["counts"].items(), key=lambda entry: -sum(entry[1]))[:6]
    series = [
        Series(
            name,
            [histogram["bin_width"] * (at + side) for at in range(len(counts)) for side in (0, 1)],
            [count / sum(counts) for count in counts for _ in range(2)],
            colour(number),
        )
        for number, (name, counts) in enumerate(largest)
    ]
    return Chart("Length of the training rows, by label", "tokens", series, y_format="{:.0%}")


def score_chart(profile: "Profile", series: int, sigma: float) -> Chart:
    if not profile.scores.size:
        return Chart(f"{profile.method}: nothing to show", "", [])
    scores, ranks = profile.scores[series], np.arange(1, profile.scores.shape[1] + 1)
    beyond, kept = profile.beyond(sigma)[series], profile.in_filter(sigma)
    # Stop words lie so far out that they would press all else into one line.
    limit = 1.15 * np.abs(scores[~(beyond & profile.is_stop_word)]).max(initial=np.abs(profile.band(sigma)[1][series]))
    scores, chosen = scores.clip(-limit, limit), np.flatnonzero(beyond & kept)
    chosen = chosen[np.argsort(-np.abs(scores[chosen]))]
    points = [
        Series("", ranks[~beyond].tolist(), scores[~beyond].tolist(), GREY, joined=False),
        Series(
            "outliers",
            ranks[chosen].tolist(),
            scores[chosen].tolist(),
            colour(0),
            False,
            [profile.words[at] for at in chosen[:12]],
        ),
        Series(
            "stop word (held at the edge) or shared",
            ranks[beyond & ~kept].tolist(),
            scores[beyond & ~kept].tolist(),
            colour(1),
            joined=False,
            marked=False,
        ),
    ]
    rules = [
        (float(bound[series]), f"{sign}{sigma:g}σ")
        for bound, sign in zip(profile.band(sigma), "−+", strict=True)
        if np.isfinite(bound[series])
    ]
    return Chart(
        f"{profile.method}: {profile.series[series]}",
        "words, commonest first (log scale)",
        points,
        rules,
        "{:,.0f}" if np.abs(scores).max() >= 100 else "{:.2g}",
        log_x=True,
    )


def overlap_sheet(filters: Mapping[str, Sequence[Candidate]]) -> Sheet:
    """How each filter divides between the labels, and how many words each two share."""
    terms = {name: {entry.term for entry in candidates} for name, candidates in filters.items()}
    rows = [
        [
            Cell(name, "strong"),
            str(len(candidates)),
            *("" if other == name else str(len(terms[name] & terms[other])) for other in terms),
            listed(
                (f"{label} {count}" for label, count in Counter(entry.label for entry in candidates).most_common()), 4
            ),
        ]
        for name, candidates in filters.items()
    ]
    everywhere = [
        entry.term for entry in next(iter(filters.values())) if all(entry.term in term for term in terms.values())
    ]
    caption = f"In {'both' if len(terms) == 2 else 'all three'}: {listed(everywhere, 8) or 'none'}."
    return Sheet("", ["Filter", ">Words", *(f">∩ {name}" for name in terms), "By label"], rows, caption)
