"""Models side by side on a file, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from despur.core.display import counted, listed, percent, shortened
from despur.core.proof.metrics.registry import METRICS
from despur.core.proof.metrics.side_by_side import BROKEN, MENDED, Difference, ModelScore, Score, SliceScore
from despur.core.proof.round import Round, Status
from despur.core.proof.tallies import LUCK, chance_of_gain

from .figures import Cell, Sheet
from .narrator import by_label_json, by_label_sheet, capitalised, changes_clause, directions_clause, labels_sentence
from .trial_figures import SHIPPING, marked, number, shipping_caption
from .trial_summary import weakness_clause

_MOST_LABELS, _MOST_ROWS = 6, 10
_MOST_IN_JSON = 1_000


@dataclass(frozen=True)
class ScoreResult:
    """What `score` found."""

    score: Score
    proof: Round | None
    """The other models beside the first, on the rows that none learned from. None without labels."""


def score_json(scored: ScoreResult) -> dict[str, Any]:
    proof = scored.proof
    score = replace(scored.score, differences=scored.score.differences[:_MOST_IN_JSON])
    return asdict(score) | {"by_label": by_label_json(proof), "proof": proof and asdict(proof)}


def score_lines(scored: ScoreResult) -> list[str]:
    """Return the answer, and then what must be known before any figure is believed."""
    score = scored.score
    lines = list(_answer(score, scored.proof))
    if score.directions and not score.pairs:
        first, second = (model.name for model in score.models[:2])
        lines.append(f"From {first} to {second}: {directions_clause(score.directions)}.")
    if score.shared_terms:
        terms = listed(score.shared_terms, 3)
        lines.append(f"This file has the shortcut too ({terms}), so it favours a model that uses it.")
    lines += [f"{weakness_clause(it.weakness, f'The model {it.name!r}')}." for it in score.models if it.weakness]
    if score.in_training:
        lines.append(f"{score.in_training:,} of the rows repeat a training row, and flatter the models in the table.")
    if score.learned:
        lines.append(f"A repair learned from {score.learned:,} of the rows, which flatter it in the table.")
    if wrong := ", ".join(f"{name} gets {count:,} wrong" for name, count in score.wrong_complaints.items()):
        lines.append(f"Of your {counted(score.complaints, 'complaint')}, {wrong}.")
    return lines


def _answer(score: Score, proof: Round | None) -> Iterator[str]:
    first, *others = score.models
    if proof is None or (leader := proof.leader) is None:
        differ = f" The models differ on {score.differing:,} of them." if others else ""
        yield f"{score.file} has {counted(score.rows, 'row')}, and no labels.{differ}"
        return
    rows = f"the {counted(score.pairs, 'pair') if score.pairs else counted(score.rows, 'row')} of {score.file}"
    if not others:
        yield f"{first.name} gets {percent(first.metrics['accuracy'], 0)} of {rows} right."
    elif not leader.rows:
        yield f"The models learned from all of {rows}, so those cannot show which is better."
    else:
        verdict = "is not clearly different from"
        if leader.gain.status == Status.PASSED:
            verdict = "is better than" if leader.keeps_labels else "is right more often than"
        elif chance_of_gain(leader.broken, leader.mended) < LUCK:
            verdict = "is worse than"
        yield f"{leader.name} {verdict} {first.name}. {capitalised(changes_clause(leader))}."
        yield labels_sentence(leader, proof.goal)


def score_sheets(scored: ScoreResult) -> Iterator[Sheet]:
    score = scored.score
    overall = sliced = [f"predicted:{label}" for label in _shown_labels(score)]
    meaning = "How often each label is predicted."
    if score.pairs:
        overall, sliced, meaning = ["accuracy"], ["accuracy"], "Accuracy: pairs whose better answer scores higher."
    elif score.labelled and score.positive:
        overall = ["accuracy", "macro_f1", "auc", *SHIPPING]
        sliced = ["accuracy", "recall", "false_alarms", "false_alarms_at_equal_recall"]
        meaning = shipping_caption(score.positive, "the first model")
    elif score.labelled:
        overall, sliced, meaning = ["accuracy", "macro_f1", "auc"], ["accuracy"], "Name a label to see its recall."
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
        if scored.proof and scored.proof.leader and scored.proof.leader.rows:
            yield by_label_sheet(scored.proof.leader, scored.proof.goal)
        if score.broken is None:
            yield _differences(score, score.differences, f"The models differ on {counted(score.differing, 'row')}")
        for kind in (BROKEN, MENDED):
            if rows_of_kind := [difference for difference in score.differences if difference.change == kind]:
                title = f"{score.models[1].name} has {kind} {counted(len(rows_of_kind), 'row')}, the surest first"
                yield _differences(score, rows_of_kind, title)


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


def _differences(score: Score, differences: Sequence[Difference], title: str) -> Sheet:
    rows = [
        [
            str(difference.row),
            *[shortened(difference.label or "", 12)] * score.labelled,
            *(shortened(said, 12) for said in difference.predictions),
            shortened(" ".join(" ".join(difference.text).split()), 160),
        ]
        for difference in differences[:_MOST_ROWS]
    ]
    columns = [">Row", *["Label"] * score.labelled, *(shortened(model.name, 12) for model in score.models), "Text"]
    caption = f"The first {len(rows)}." if len(rows) < len(differences) else ""
    return Sheet(title, columns, rows, caption)
