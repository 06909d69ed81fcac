"""A trial's arms as tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from despur.core.display import counted, listed, percent, shortened
from despur.core.proof.metrics.records import TEST_ROWS, Metric, MetricChange, Metrics
from despur.core.proof.metrics.registry import METRICS, meaning_of
from despur.core.proof.metrics.scored_sets import LEAST_GROUP
from despur.core.repair.trial.results import Arm, Trial, TurnedRow

from .figures import Cell, Sheet
from .trial_summary import file_note

HEADLINE = ("accuracy", "macro_f1", "accuracy_with_terms", "worst_group", "reliance")
SHIPPING = ("recall", "precision", "false_alarms", "false_alarms_at_equal_recall")
_FURTHER = ("auc", "accuracy_without_terms", "relevance_share", "validation_reliance", "validation_macro_f1")
_BIAS = ("false_positive_gap", "false_negative_gap", "subgroup_auc", "bpsn_auc", "bnsp_auc")
_SLICED = ("accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall")


def trial_sheets(trial: Trial) -> list[Sheet]:
    title = f"Round {trial.round}: {trial.model}, filtering {listed(trial.terms, 6)}"
    title += "" if trial.filter == "verdicts" else f", from the {trial.filter} ranking"
    sheets = [_scores(trial, title, [arm.metrics for arm in trial.arms], HEADLINE, _caption(trial))]
    if trial.baseline.choice:
        title, caption = f"On the rows of {trial.files[0].name} that choose", f"{trial.files[0].choosing:,} rows."
        sheets.append(_scores(trial, title, [arm.choice for arm in trial.arms], HEADLINE[:2] + SHIPPING[::2], caption))
    sheets += [_on_file(trial, name) for name in trial.baseline.eval]
    return [*sheets, *_labels(trial), *_slices(trial, by_term=False), *_reliances(trial)]


def trial_details(trial: Trial) -> list[Sheet]:
    metrics = [arm.metrics for arm in trial.arms]
    caption = (
        "No terms: accuracy on test rows without them. Relevance: the terms' share of it. The last two, "
        "on validation rows, choose the remedy."
    )
    shipping = _scores(trial, "On test rows", metrics, SHIPPING, shipping_caption(trial.positive))
    return [
        *[shipping] * bool(trial.positive),
        *_intervals(trial),
        _scores(trial, "Further measures", metrics, _FURTHER, caption),
        _groups(trial),
        *(_bias(trial) if trial.positive or trial.proof is None else ()),
        *_slices(trial, by_term=True),
        _training_rows(trial),
        _words(trial),
    ]


def turn_sheet(trial: Trial, rows: Sequence[tuple[TurnedRow, str]]) -> list[Sheet]:
    """None where no prediction changed."""
    if not (rows and trial.turns):
        return []
    cells = [
        [
            Cell("fixed", "good") if own.after == own.label else Cell("broken", "bad"),
            str(own.row),
            f"{shortened(own.before, 12)} → {shortened(own.after, 12)}",
            shortened(" ".join(text.split()), 160),
        ]
        for own, text in rows
    ]
    return [
        Sheet(f"Test rows that {trial.leading} changes", ["", ">Row", "Predicted", "Text"], cells, turn_counts(trial))
    ]


def turn_counts(trial: Trial) -> str:
    turns = trial.turns
    return (
        f"Under the first seed, {trial.leading} fixes {counted(turns.fixed, 'test row')} and breaks {turns.broken:,}."
        if turns
        else ""
    )


def history_sheet(rounds: Sequence[Trial]) -> Sheet:
    rows = []
    for trial in rounds:
        shown = [trial.baseline, *([trial.arm(trial.recommended)] if trial.recommended else [])]
        changes = [" → ".join(_value(arm.metrics[key]) for arm in shown) for key in ("macro_f1", "reliance")]
        outcome = Cell(
            (trial.recommended or trial.outcome) + " (out of date)" * bool(trial.stale),
            "faint" if trial.stale else "strong",
        )
        rows.append([str(trial.round), trial.time[:10], outcome, *changes, listed(trial.terms, 20)])
    return Sheet("History", [">#", "Date", "Outcome", ">Macro-F1", ">Reliance", "Filter"], rows)


def shipping_caption(positive: str | None, reference: str = "the original model") -> str:
    if positive is None:
        return ""
    return (
        f"Recall, precision and false alarms are for the label '{positive}'. "
        f"'At = recall' is the false alarms if the threshold is moved to give the recall of {reference}."
    )


def marked(text: str, metric: str, change: MetricChange | None) -> Cell:
    """With an arrow where a change is beyond its interval."""
    if change is None:
        return Cell(f"{text} ")
    if change.within_noise:
        return Cell(f"{text}≈")
    better = change.change * METRICS[metric].better if metric in METRICS else 0
    return Cell(text + ("↑" if change.change > 0 else "↓"), "good" if better > 0 else "bad" if better < 0 else "plain")


def number(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}"


def _caption(trial: Trial) -> str:
    parts = [
        f"Percent on test rows, {trial.rows_with_terms['test']:,} of them with a spurious term; "
        f"the mean of {counted(len(trial.seeds), 'seed')}"
        + ", or one for a remedy that could not win" * any(len(arm.models) < len(trial.seeds) for arm in trial.arms)
        + ".",
        "↑ and ↓ differ from the baseline, the original model, beyond the 95% interval, and ≈ does not.",
        "Reliance: predictions that the worst term changes, beyond what a neutral word changes.",
    ]
    if any(arm.metrics["reliance"].by_construction for arm in trial.arms):
        parts.append("(0) is so by construction, and no evidence.")
    if any(group.inserted and group.rows >= LEAST_GROUP for group in trial.baseline.groups):
        parts.append(
            f"Too few rows have {trial.probes[0].term} against its label, so that group is built by insertion."
        )
    elif trial.probes and not any(_contradicts(trial, group) for group in trial.baseline.groups):
        parts.append(
            f"The group that matters is missing: too few test rows could have {trial.probes[0].term} against its label."
        )
    return " ".join(parts)


def _contradicts(trial: Trial, group: Any) -> bool:
    return (
        group.has_term and (group.label == trial.probes[0].label) == trial.probes[0].away and group.rows >= LEAST_GROUP
    )


def _on_file(trial: Trial, name: str) -> Sheet:
    metrics, uses = [arm.eval[name] for arm in trial.arms], [use for use in trial.files if use.name == name]
    if not uses:
        return _scores(trial, f"On {name}", metrics, HEADLINE[:-1])
    caption = f"{counted(uses[0].rows, 'row')}. {file_note(uses[0])}{shipping_caption(trial.positive)}"
    return _scores(trial, f"On {name}", metrics, ("macro_f1", "auc", *SHIPPING), caption)


def _shown(trial: Trial, names: Sequence[str]) -> list[str]:
    """Leave out the metrics of one label, where there are many and the user named none."""
    return [name for name in names if trial.positive or name not in SHIPPING]


def _scores(trial: Trial, title: str, metrics: Sequence[Metrics], names: Sequence[str], caption: str = "") -> Sheet:
    names = _shown(trial, names)
    rows = [
        [_arm(trial, arm), *(score_cell(arm, name, own.get(name)) for name in names)]
        for arm, own in zip(trial.arms, metrics, strict=True)
    ]
    return Sheet(title, ["Remedy", *_titles(names)], rows, caption)


def _titles(names: Sequence[str]) -> list[str]:
    return [f">{METRICS[name].title}" for name in names]


def _arm(trial: Trial, arm: Arm) -> Cell:
    if arm.name == trial.recommended:
        return Cell(f"{arm.name} ★", "good")
    return Cell(arm.name, "faint" if arm.role == "control" else "strong")


def score_cell(arm: Arm, name: str, entry: Metric | None) -> Cell:
    if entry is None or entry.mean is None or entry.by_construction:
        return Cell("(0)" if entry and entry.by_construction else "– ", "faint")
    if arm.role == "baseline" or entry.within_noise is None:
        return marked(_value(entry), name, None)
    cell = marked(_value(entry), name, MetricChange(entry.change or 0, entry.interval or (0, 0), entry.within_noise))
    return Cell(cell.text, "faint") if arm.role == "control" and entry.within_noise else cell


def _value(entry: Metric) -> str:
    return "(0)" if entry.by_construction else number(entry.mean)


def _compared(trial: Trial) -> list[Arm]:
    """The baseline and the leading remedy, or every remedy in a trial that names none."""
    return [trial.baseline, *(arm for arm in trial.remedies if trial.leading in (None, arm.name))]


def _intervals(trial: Trial) -> Iterator[Sheet]:
    if not (trial.leading and trial.probes):
        return
    arm = trial.arm(trial.leading)
    rows = [
        [
            shortened(place, 20) if name == "accuracy" else "",
            METRICS[name].title,
            number(base[name].mean),
            score_cell(arm, name, own[name]),
            _span(own[name].interval),
            _span(control.interval if (control := own[name].against_control) else None),
        ]
        for place, own, base in [
            (TEST_ROWS, arm.metrics, trial.baseline.metrics),
            *((name, own, trial.baseline.eval[name]) for name, own in arm.eval.items()),
        ]
        for name in _shown(trial, (*HEADLINE, "auc", *SHIPPING))
        if name in own and not own[name].by_construction
    ]
    caption = (
        "95% intervals in points, which hold for all remedies at once, "
        "from resampling over near-duplicate groups and seeds."
    )
    columns = ["On", "Metric", ">Baseline", f">{arm.name}", ">Change", ">Against control"]
    yield Sheet(f"What {arm.name} changes", columns, rows, caption)


def _span(interval: tuple[float, float] | None) -> str:
    return "–" if interval is None else f"{100 * interval[0]:+.1f} to {100 * interval[1]:+.1f}"


def _labels(trial: Trial) -> Iterator[Sheet]:
    arms, names = _compared(trial)[:2], ("f1", "auc", "recall", "precision")

    def cell(before: Metric, after: Metric, name: str) -> Cell:
        own = score_cell(arms[-1], name, after)
        return Cell(f"{number(before.mean)}→{own.text}", own.tone) if len(arms) > 1 else own

    rows = [
        [shortened(label, 20), *(cell(own[name], arms[-1].labels[label][name], name) for name in names)]
        for label, own in trial.baseline.labels.items()
    ]
    mean = [
        "Mean",
        *(cell(arms[0].metrics[name], arms[-1].metrics[name], name) for name in ("macro_f1", "auc")),
        "",
        "",
    ]
    caption = f"{' → '.join(arm.name for arm in arms)}. Accuracy above counts rows with every label right."
    yield from [Sheet("Each label", ["Label", *_titles(names)], [*rows, mean], caption)] if rows else []


def _reliances(trial: Trial) -> Iterator[Sheet]:
    shown = [probe for probe in trial.probes if probe.term in trial.baseline.terms][:10]
    if len(shown) < 2 and not any(own.companions for own in shown):
        return
    arms = _compared(trial)
    rows = [
        [
            Cell(shortened(own.term, 20), "strong" if own.term in trial.baseline.relies_on else "faint"),
            "not " * own.away + shortened(own.label, 12),
            *(score_cell(arm, "reliance", arm.terms[own.term]["reliance"]) for arm in arms),
            number(own.allowance),
            ", ".join(own.companions[:5]),
        ]
        for own in shown
    ]
    caption = f"The worst {len(shown)} of {len(trial.probes)}. " * (len(shown) < len(trial.probes))
    caption += "A term is inserted with its companions, which a remedy that deletes it leaves behind."
    columns = ["Term", "Toward", *(f">{arm.name}" for arm in arms), ">Allowed", "Companions"]
    yield Sheet("Reliance on each term", columns, rows, caption)


def _slices(trial: Trial, by_term: bool) -> Iterator[Sheet]:
    arms, names = _compared(trial)[:2], _shown(trial, _SLICED)
    for place, slices in trial.baseline.slices.items():
        for by in dict.fromkeys(own.by for own in slices if own.is_term == by_term):
            rows = [
                [shortened(own.name, 18), f"{own.rows:,}", *(_moved(arms, place, at, name) for name in names)]
                for at, own in enumerate(slices)
                if own.by == by and own.is_term == by_term
            ]
            caption = f"{' → '.join(arm.name for arm in arms)}. {shipping_caption(trial.positive)}"
            yield Sheet(f"On {place}, by {by}", ["", ">Rows", *_titles(names)], rows, caption)


def _moved(arms: Sequence[Arm], place: str, at: int, name: str) -> Cell:
    before, after = (arm.slices[place][at].metrics[name] for arm in (arms[0], arms[-1]))
    cell = score_cell(arms[-1], name, after)
    return cell if before.mean is None or len(arms) < 2 else Cell(f"{number(before.mean)}→{cell.text}", cell.tone)


def _training_rows(trial: Trial) -> Sheet:
    rows = [
        [
            _arm(trial, arm),
            *(percent(arm.metrics[key].mean) for key in ("rows_kept", "data_changed")),
            listed((f"{label} {percent(share)}" for label, share in arm.balance.items()), 4),
        ]
        for arm in trial.arms
    ]
    caption = f"{trial.rows_with_terms['train']:,} hold a spurious term."
    return Sheet("Training rows", ["Remedy", ">Kept", ">Changed", "Label balance"], rows, caption)


def _words(trial: Trial) -> Sheet:
    rows: list[list[str | Cell]] = []
    for arm in [trial.baseline, *trial.remedies]:
        rows.append([_arm(trial, arm), "outliers", ", ".join(arm.outliers) or "none"])
        if arm.risers:
            rows.append(["", "rose most", ", ".join(riser.term for riser in arm.risers)])
    caption = "Outliers are 3σ above the mean, on test rows. What rose is from training rows."
    return Sheet("Relevance in rows with a spurious term", ["Remedy", "Words", ""], rows, caption)


def _groups(trial: Trial) -> Sheet:
    arms = [trial.baseline, *trial.remedies]
    rows = [
        [
            shortened(group.label, 12),
            "built" if group.inserted else "worst" if group.term else "yes" if group.has_term else "no",
            Cell(f"{group.rows:,}", "faint" if group.rows < LEAST_GROUP else "plain"),
            *(number(arm.groups[at].accuracy.mean) for arm in arms),
        ]
        for at, group in enumerate(trial.baseline.groups)
    ]
    caption = f"A group under {LEAST_GROUP} rows never counts as the worst." + "".join(
        f" {'Built: given' if inserted else 'Worst: with'} {term}."
        for term, inserted in dict.fromkeys(
            (group.term, group.inserted) for group in trial.baseline.groups if group.term
        )
    )
    return Sheet("Accuracy by group", ["Label", "Term", ">Rows", *(f">{arm.name[:7]}" for arm in arms)], rows, caption)


def _bias(trial: Trial) -> Iterator[Sheet]:
    shown = _compared(trial)
    rows = [
        [
            Cell(shortened(term, 14) if arm is shown[0] else "", "strong"),
            arm.name,
            f"{arm.terms[term]['rows'].mean:.0f}",
            *(score_cell(arm, name, arm.terms[term][name]) for name in _BIAS),
        ]
        for term in trial.baseline.terms
        for arm in shown
    ]
    positive = trial.positive or list(trial.baseline.balance)[-1]
    caption = f"Test rows with the term against the rest. FP gap is {meaning_of('false_positive_gap', positive)}."
    yield from [Sheet("Each term", ["Term", "Remedy", ">Rows", *_titles(_BIAS)], rows, caption)] if rows else []
