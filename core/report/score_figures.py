"""Models side by side on a file, as tables."""

from collections.abc import Iterator, Sequence

from ..display import counted, listed, percent, shortened
from ..metrics.registry import METRICS
from ..metrics.side_by_side import ModelScore, Score, SliceScore
from .figures import Cell, Sheet
from .trial_figures import SHIPPING, marked, number, shipping_caption
from .trial_summary import weakness_clause

_MOST_LABELS, _MOST_ROWS = 6, 10


def score_lines(score: Score) -> list[str]:
    """The answer, and then what must be known before any figure is believed."""
    weak = [
        weakness_clause(model.weakness, f"The model '{model.name}'") + "." for model in score.models if model.weakness
    ]
    trained = [f"{score.in_training:,} of the rows repeat a training row, and flatter the models."] * bool(
        score.in_training
    )
    shared = f"This file has the shortcut too ({listed(score.shared_terms, 3)}), so it favours a model that uses it."
    wrong = ", ".join(f"{name} gets {count:,} wrong" for name, count in score.wrong_complaints.items())
    return [
        _answer(score),
        *[shared] * bool(score.shared_terms),
        *weak,
        *trained,
        *[f"Of your {counted(score.complaints, 'complaint')}, {wrong}."] * bool(wrong),
    ]


def _answer(score: Score) -> str:
    first, *others = score.models
    if not score.labelled:
        differ = f" The models differ on {score.differing:,} of them." * bool(others)
        return f"{score.file} has {counted(score.rows, 'row')}, and no labels.{differ}"
    rows = f"the {counted(score.pairs, 'pair') if score.pairs else counted(score.rows, 'row')} of {score.file}"
    if not others:
        return f"{first.name} gets {percent(first.metrics['accuracy'], 0)} of {rows} right."
    best = max(others, key=lambda model: model.metrics["accuracy"] or 0)
    before, after, change = first.metrics["accuracy"] or 0, best.metrics["accuracy"] or 0, best.changes.get("accuracy")
    is_sure = change is not None and not change.within_noise
    verdict = ("is better than" if after > before else "is worse than") if is_sure else "is not clearly different from"
    moved = [
        f"{name.replace('_', ' ')} {percent(first.metrics[name], 0)} -> {percent(best.metrics[name], 0)}"
        for name in ("accuracy", *("false_alarms", "recall") * (not score.pairs))
        if first.metrics[name] is not None
    ]
    return f"{best.name} {verdict} {first.name} in accuracy. On {rows}: {', '.join(moved)}."


def score_sheets(score: Score) -> Iterator[Sheet]:
    shares = [f"predicted:{label}" for label in _shown_labels(score)]
    overall = ["accuracy", "macro_f1", "auc", *SHIPPING] if score.labelled else shares
    sliced = ["accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall"] if score.labelled else shares
    meaning = (
        shipping_caption(score.positive, "the first model") if score.labelled else "How often each label is predicted."
    )
    if score.pairs:
        overall, sliced, meaning = ["accuracy"], ["accuracy"], "Accuracy: pairs whose better answer scores higher."
    marks = " ↑ and ↓ differ from the first model beyond the 95% interval; ≈ does not." * (len(score.models) > 1)
    rows = [[Cell(shortened(model.name, 16), "strong"), *_cells(model, overall)] for model in score.models]
    yield Sheet("", ["Model", *_titles(overall)], rows, f"Percent. {meaning}{marks}")
    for by in dict.fromkeys(own.by for own in score.models[0].slices):
        lines = [
            [
                shortened(own.name, 20) * (model is score.models[0]),
                f"{own.rows:,}" * (model is score.models[0]),
                shortened(model.name, 12),
                *_cells(model.slices[at], sliced),
            ]
            for at, own in enumerate(score.models[0].slices)
            if own.by == by and own.rows
            for model in score.models
        ]
        yield from [Sheet(f"By {by}", ["", ">Rows", "Model", *_titles(sliced)], lines)] if lines else []
    if len(score.models) > 1:
        yield _differences(score)


def _shown_labels(score: Score) -> list[str]:
    shares = score.models[0].predicted
    return (
        list(shares)
        if len(shares) <= _MOST_LABELS
        else sorted(shares, key=lambda own: -(shares[own] or 0))[:_MOST_LABELS]
    )


def _titles(names: Sequence[str]) -> list[str]:
    return [f">{METRICS[name].title if name in METRICS else shortened(name.partition(':')[2], 12)}" for name in names]


def _cells(scored: ModelScore | SliceScore, names: Sequence[str]) -> list[Cell]:
    return [marked(number(scored.metrics[name]), name, scored.changes.get(name)) for name in names]


def _differences(score: Score) -> Sheet:
    rows = [
        [
            str(difference.row),
            *[shortened(difference.label or "", 12)] * score.labelled,
            *(shortened(said, 12) for said in difference.predictions),
            shortened(" ".join(" ".join(difference.text).split()), 160),
        ]
        for difference in score.differences[:_MOST_ROWS]
    ]
    columns = [">Row", *["Label"] * score.labelled, *(shortened(model.name, 12) for model in score.models), "Text"]
    caption = f"The first {len(rows)}." * (len(rows) < score.differing)
    return Sheet(f"The models differ on {counted(score.differing, 'row')}", columns, rows, caption)
