"""The result of `score`: models side by side on a file, in sentences and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from despur.core.display import counted, listed, percent, shortened
from despur.core.proof.metrics.registry import METRICS, OF_A_LABEL, headline_metrics
from despur.core.proof.metrics.side_by_side import BROKEN, MENDED, Difference, ModelScore, Score, SliceScore
from despur.core.proof.round import Assessment, Round, Status
from despur.core.proof.tallies import LUCK, chance_of_gain

from .figures import Cell, Sheet
from .gains import changes_clause, directions_clause
from .label_recalls import by_label_json, by_label_sheet, labels_sentence
from .trial_cells import POSITIVE_LABEL_METRICS, SLICE_METRICS, change_cell, in_points, positive_label_caption
from .trial_summary import weakness_clause
from .wording import as_sentence, on_one_line

# For a file without labels, how many of the most predicted labels get a column.
_MAX_LABELS = 6
# How many of the rows on which the models differ a table shows.
_MAX_TABLE_ROWS = 10
# How many of those rows `--json` gives.
_MAX_JSON_ROWS = 1_000


@dataclass(frozen=True)
class ScoreResult:
    """What `score` found."""

    score: Score
    proof: Round | None
    """The other models beside the first, on the rows that none learned from. None without labels."""


class _ShownMetrics(NamedTuple):
    """The metrics that suit a file: for all its rows, for its slices, and a caption that explains them."""

    overall: Sequence[str]
    by_slice: Sequence[str]
    caption: str


def score_json(scored: ScoreResult) -> dict[str, Any]:
    """Return the result as `--json` gives it."""
    proof = scored.proof
    score = replace(scored.score, differences=scored.score.differences[:_MAX_JSON_ROWS])
    return asdict(score) | {"by_label": by_label_json(proof), "proof": asdict(proof) if proof else None}


def score_lines(scored: ScoreResult) -> list[str]:
    """Return the answer, and then what must be known before any figure is believed."""
    score = scored.score
    lines = _answer(score, scored.proof)
    if score.directions and not score.pairs:
        first, second = score.models[:2]
        lines.append(f"From {first.name} to {second.name}: {directions_clause(score.directions)}.")
    if score.shared_terms:
        terms = listed(score.shared_terms, 3)
        lines.append(f"This file has the shortcut too ({terms}), so it favours a model that uses it.")
    for model in score.models:
        if model.weakness:
            lines.append(weakness_clause(model.weakness, f"The model {model.name!r}") + ".")
    if score.in_training:
        lines.append(f"{score.in_training:,} of the rows repeat a training row, and flatter the models in the table.")
    if score.learned:
        lines.append(f"A repair learned {score.learned:,} of the rows or their near-copies, which flatter its figures.")
    if score.wrong_complaints:
        wrong = ", ".join(f"{name} gets {count:,} wrong" for name, count in score.wrong_complaints.items())
        lines.append(f"Of your {counted(score.complaints, 'complaint')}, {wrong}.")
    return lines


class ScoreSheets(NamedTuple):
    """The tables of a score."""

    overall: Sheet
    by_slice: list[Sheet]
    differences: list[Sheet]

    @property
    def all(self) -> list[Sheet]:
        """Every table, in the order in which they are shown."""
        return [self.overall, *self.by_slice, *self.differences]


def score_sheets(scored: ScoreResult) -> ScoreSheets:
    """Return the models' metrics, overall and by slice, and how and where the models differ."""
    score = scored.score
    is_comparison = len(score.models) > 1
    metrics = _shown_metrics(score)
    caption = f"Percent. {metrics.caption}"
    if is_comparison:
        caption += " ↑ and ↓ differ from the first model beyond the 95% interval; ≈ does not."
    rows = [[Cell(shortened(model.name, 16), "strong"), *_cells(model, metrics.overall)] for model in score.models]
    overall = Sheet("", ["Model", *_headings(metrics.overall)], rows, caption)
    differences = list(_comparison_sheets(score, scored.proof)) if is_comparison else []
    return ScoreSheets(overall, list(_slice_sheets(score, metrics.by_slice)), differences)


def _answer(score: Score, proof: Round | None) -> list[str]:
    """Return how good the one model is, or whether the best of the others is better than the first."""
    first, *others = score.models
    if proof is None or proof.leader is None:
        answer = f"{score.file} has {counted(score.rows, 'row')}, and no labels."
        if others:
            answer += f" The models differ on {score.differing:,} of them."
        return [answer]

    leader = proof.leader
    size = counted(score.pairs, "pair") if score.pairs else counted(score.rows, "row")
    rows = f"the {size} of {score.file}"
    if not others:
        return [f"{first.name} gets {percent(first.metrics['accuracy'], 0)} of {rows} right."]
    if not leader.rows:
        return [f"The models learned from all of {rows}, so those cannot show which is better."]
    return [
        f"{leader.name} {_comparison(leader)} {first.name}. {as_sentence(changes_clause(leader))}",
        labels_sentence(leader, proof.goal),
    ]


def _comparison(leader: Assessment) -> str:
    """Return the words that stand between the leading model's name and the first model's."""
    if leader.gain.status == Status.PASSED:
        return "is better than" if leader.keeps_labels else "is right more often than"
    if chance_of_gain(leader.broken, leader.mended) < LUCK:
        return "is worse than"
    return "is not clearly different from"


def _shown_metrics(score: Score) -> _ShownMetrics:
    """Choose the metrics by whether the file has pairs, labels, and a positive label."""
    if score.pairs:
        return _ShownMetrics(["accuracy"], ["accuracy"], "Accuracy: pairs whose better answer scores higher.")
    if not score.labelled:
        shares = [f"predicted:{label}" for label in _most_predicted_labels(score)]
        return _ShownMetrics(shares, shares, "How often each label is predicted.")
    overall = [name for name in headline_metrics() if name not in OF_A_LABEL]
    if not score.positive:
        return _ShownMetrics(overall, ["accuracy"], "Name a label to see its recall.")
    columns = dict.fromkeys([*overall, *headline_metrics(), *POSITIVE_LABEL_METRICS])
    caption = positive_label_caption(score.positive, columns, "the first model")
    return _ShownMetrics(list(columns), SLICE_METRICS, caption)


def _most_predicted_labels(score: Score) -> list[str]:
    """Return all the labels in their own order or, of many, those that the first model predicts most."""
    shares = score.models[0].predicted
    if len(shares) <= _MAX_LABELS:
        return list(shares)
    return sorted(shares, key=lambda label: -(shares[label] or 0))[:_MAX_LABELS]


def _slice_sheets(score: Score, metrics: Sequence[str]) -> Iterator[Sheet]:
    """Yield a table for each way of slicing the rows, with a line for each slice and model."""
    first = score.models[0]
    for sliced_by in dict.fromkeys(part.by for part in first.slices):
        rows = []
        for index, part in enumerate(first.slices):
            if part.by != sliced_by or not part.rows:
                continue
            for model in score.models:
                name_and_size = [shortened(part.name, 20), f"{part.rows:,}"] if model is first else ["", ""]
                rows.append([*name_and_size, shortened(model.name, 12), *_cells(model.slices[index], metrics)])
        if rows:
            yield Sheet(f"By {sliced_by}", ["", ">Rows", "Model", *_headings(metrics)], rows)


def _comparison_sheets(score: Score, proof: Round | None) -> Iterator[Sheet]:
    """Yield each label's recall, and the rows on which the models differ."""
    if proof and proof.leader and proof.leader.rows:
        yield by_label_sheet(proof.leader, proof.goal)
    if score.broken is None:
        yield _differences_sheet(score, score.differences, f"The models differ on {counted(score.differing, 'row')}")
    for change in (BROKEN, MENDED):
        differences = [difference for difference in score.differences if difference.change == change]
        if differences:
            title = f"{score.models[1].name} has {change} {counted(len(differences), 'row')}, the surest first"
            yield _differences_sheet(score, differences, title)


def _differences_sheet(score: Score, differences: Sequence[Difference], title: str) -> Sheet:
    """Return a table of the first few rows on which the models differ, with each model's prediction."""
    rows = []
    for difference in differences[:_MAX_TABLE_ROWS]:
        cells = [str(difference.row)]
        if score.labelled:
            cells.append(shortened(difference.label or "", 12))
        cells += [shortened(prediction, 12) for prediction in difference.predictions]
        cells.append(shortened(on_one_line(" ".join(difference.text)), 160))
        rows.append(cells)
    columns = [">Row", "Label"] if score.labelled else [">Row"]
    columns += [shortened(model.name, 12) for model in score.models]
    caption = f"The first {len(rows)}." if len(rows) < len(differences) else ""
    return Sheet(title, [*columns, "Text"], rows, caption)


def _headings(metrics: Sequence[str]) -> list[str]:
    """Return each metric's heading. That of "predicted:LABEL" is the label."""
    titles = [METRICS[name].title if name in METRICS else shortened(name.partition(":")[2], 12) for name in metrics]
    return [f">{title}" for title in titles]


def _cells(scored: ModelScore | SliceScore, metrics: Sequence[str]) -> list[Cell]:
    return [change_cell(in_points(scored.metrics[name]), name, scored.changes.get(name)) for name in metrics]
