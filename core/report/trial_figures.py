"""A trial's arms as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..display import percent, shortened
from ..errors import counted, listed
from ..evaluate.metrics import LEAST_GROUP
from .figures import Cell, Sheet

Trial = Mapping[str, Any]

HEADLINE = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "accuracy_with_terms": "With terms",
    "worst_group": "Worst group",
    "reliance": "Reliance",
}
_FURTHER = {
    "auc": "AUC",
    "accuracy_without_terms": "No terms",
    "relevance_share": "Relevance",
    "validation_reliance": "Val. rel.",
    "validation_macro_f1": "Val. F1",
}
_BIAS = {
    "false_positive_gap": "FP gap",
    "false_negative_gap": "FN gap",
    "subgroup_auc": "Sub. AUC",
    "bpsn_auc": "BPSN",
    "bnsp_auc": "BNSP",
}
_LOWER_IS_BETTER = ("reliance", "relevance_share", "validation_reliance")


def trial_sheets(trial: Trial) -> list[Sheet]:
    with_terms, seeds = trial["rows_with_terms"], counted(len(trial["seeds"]), "seed")
    caption = (
        f"Percent on test rows, {with_terms['test']:,} of them with a filter term; mean ± sd over {seeds}. "
        + (
            "≈ is within the noise of the baseline. "
            if len(trial["seeds"]) > 1
            else "With one seed the noise is unknown. "
        )
        + "Reliance: rows flipped by inserting a filter term, beyond what a neutral word flips."
    )
    title = f"Round {trial['round']}: {trial['model']}, filtering {listed(trial['terms'], 6)}"
    evaluations = [
        _scores(
            trial,
            f"On {name}",
            [arm["eval"][name] for arm in trial["arms"]],
            {key: own for key, own in HEADLINE.items() if key != "reliance"},
        )
        for name in trial["arms"][0]["eval"]
    ]
    return [
        _scores(trial, title, [arm["metrics"] for arm in trial["arms"]], HEADLINE, caption),
        *evaluations,
        _training_rows(trial),
        _words(trial),
    ]


def trial_details(trial: Trial) -> list[Sheet]:
    caption = (
        "No terms: accuracy on test rows without them. Relevance: the terms' share of it. The last two, "
        "on validation rows, choose the remedy."
    )
    return [
        _scores(trial, "Further measures", [arm["metrics"] for arm in trial["arms"]], _FURTHER, caption),
        _groups(trial),
        *_bias(trial),
    ]


def history_sheet(rounds: Sequence[Trial]) -> Sheet:
    rows = []
    for trial in rounds:
        arms = {arm["name"]: arm["metrics"] for arm in trial["arms"]}
        shown = [arms["baseline"], *([arms[trial["recommended"]]] if trial["recommended"] else [])]
        changes = [" → ".join(_number(metrics[key]["mean"]) for metrics in shown) for key in ("macro_f1", "reliance")]
        rows.append(
            [
                str(trial["round"]),
                trial["time"][:10],
                Cell(trial["recommended"] or "none", "strong"),
                *changes,
                listed(trial["terms"], 20),
            ]
        )
    return Sheet("History", [">#", "Date", "Remedy", ">Macro-F1", ">Reliance", "Filter"], rows)


def export_lines(manifest: Mapping[str, Any]) -> list[str]:
    how = "as probes" if manifest.get("probes") else f"repaired by {manifest['remedy']}"
    lines = [f"Wrote {counted(manifest['rows'], 'row')} to {manifest['path']}, {how}, and its manifest beside it."]
    if manifest.get("weight_column"):
        lines.append(f"Train with the column '{manifest['weight_column']}' as sample weights.")
    if manifest.get("apply_before_prediction"):
        lines.append("Make the same edit to all text before prediction; despur.TermFilter does it.")
    return lines


def _scores(
    trial: Trial, title: str, metrics: Sequence[Mapping[str, Any]], names: Mapping[str, str], caption: str = ""
) -> Sheet:
    rows = [
        [_arm(trial, arm), *(_score(arm, key, own[key]) for key in names)]
        for arm, own in zip(trial["arms"], metrics, strict=True)
    ]
    return Sheet(title, ["Arm", *(f">{name}" for name in names.values())], rows, caption)


def _arm(trial: Trial, arm: Mapping[str, Any]) -> Cell:
    if arm["name"] == trial["recommended"]:
        return Cell(f"{arm['name']} ★", "good")
    return Cell(arm["name"], "faint" if arm["role"] == "control" else "strong")


def _score(arm: Mapping[str, Any], key: str, entry: Mapping[str, Any]) -> Cell:
    if entry["mean"] is None:
        return Cell("– ", "faint")
    text = _number(entry["mean"]) + (f" ±{100 * entry['sd']:.1f}" if len(entry["values"]) > 1 else "")
    if arm["role"] == "baseline" or entry["within_noise"] is None:
        return Cell(f"{text} ")
    if entry["within_noise"]:
        return Cell(f"{text}≈", "faint" if arm["role"] == "control" else "plain")
    is_better = (entry["change"] < 0) == (key in _LOWER_IS_BETTER)
    return Cell(
        text + ("↑" if entry["change"] > 0 else "↓"), "plain" if key.endswith("gap") else "good" if is_better else "bad"
    )


def _number(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}"


def _training_rows(trial: Trial) -> Sheet:
    rows = [
        [
            _arm(trial, arm),
            *(percent(arm["metrics"][key]["mean"]) for key in ("rows_kept", "data_changed")),
            listed((f"{label} {percent(share)}" for label, share in arm["balance"].items()), 4),
        ]
        for arm in trial["arms"]
    ]
    return Sheet(
        "Training rows",
        ["Arm", ">Kept", ">Changed", "Label balance"],
        rows,
        f"{trial['rows_with_terms']['train']:,} hold a filter term.",
    )


def _words(trial: Trial) -> Sheet:
    rows: list[list[str | Cell]] = []
    for arm in (arm for arm in trial["arms"] if arm["role"] != "control"):
        rows.append([_arm(trial, arm), "outliers", ", ".join(arm["outliers"]) or "none"])
        if arm["risers"]:
            rows.append(["", "rose most", ", ".join(riser["term"] for riser in arm["risers"])])
    return Sheet(
        "Relevance in rows with a filter term",
        ["Arm", "Words", ""],
        rows,
        "Outliers are 3σ above the mean, on test rows. What rose is from training rows.",
    )


def _groups(trial: Trial) -> Sheet:
    arms = [arm for arm in trial["arms"] if arm["role"] != "control"]
    rows = [
        [
            shortened(group["label"], 12),
            "yes" if group["has_term"] else "no",
            Cell(f"{group['rows']:,}", "faint" if group["rows"] < LEAST_GROUP else "plain"),
            *(_number(arm["groups"][at]["accuracy"]["mean"]) for arm in arms),
        ]
        for at, group in enumerate(arms[0]["groups"])
    ]
    return Sheet(
        "Accuracy by group",
        ["Label", "Term", ">Rows", *(f">{arm['name'][:7]}" for arm in arms)],
        rows,
        f"A group under {LEAST_GROUP} rows never counts as the worst.",
    )


def _bias(trial: Trial) -> list[Sheet]:
    shown = [
        arm
        for arm in trial["arms"]
        if arm["role"] == "baseline" or (arm["role"] == "remedy" and trial["recommended"] in (None, arm["name"]))
    ]
    rows = [
        [
            Cell(shortened(term, 14) if arm is shown[0] else "", "strong"),
            arm["name"],
            f"{arm['terms'][term]['rows']['mean']:.0f}",
            *(_number(arm["terms"][term][key]["mean"]) for key in _BIAS),
        ]
        for term in shown[0]["terms"]
        for arm in shown
    ]
    caption = "Test rows with the term against the rest; the second label is the positive one."
    return (
        [Sheet("Each term", ["Term", "Arm", ">Rows", *(f">{name}" for name in _BIAS.values())], rows, caption)]
        if rows
        else []
    )
