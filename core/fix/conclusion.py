"""From the measured remedies to the record of a fix."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..arrays import Array, RowsByLabels, best_first
from ..corpus.task import Task
from ..display import counted
from ..gate.decision import Decision
from ..gate.goals import LEAST_PRODUCTION, RELIANCE, Goal, sides_of
from ..gate.records import Probed
from ..gate.rule import Contender, merits
from ..metrics.bootstrap import Draws, interval_of, mean_value
from ..metrics.figures import Figures
from ..models.heads import Head
from ..patch.proof import Proof
from .measuring import Measured
from .records import Changes, Complaints, Example, Fix, Tried

_EXAMPLES, _POINTS = 5, 60


def conclude(
    proof: Proof,
    original: Measured,
    remedies: Sequence[Measured],
    decision: Decision,
    original_id: str,
    ids: Mapping[str, str],
    probed: Sequence[Probed],
) -> Fix:
    """`ids` are of each remedy's model."""
    goal, leading = proof.goal, next((it for it in remedies if it.remedy.name == decision.leading), original)
    before, after = original.contender, leading.contender
    place, test = before.places("production", "test")[0], before.places("test")[0]
    [free] = [it for it in before.places("corpus") if it.name == test.name]
    return Fix(
        original=original_id,
        model=ids[decision.leading] if decision.leading else original_id,
        outcome=decision.outcome,
        remedy=decision.leading,
        reason=decision.reason,
        goal=goal,
        terms=list(proof.taught.terms),
        complaints=_complaints(proof, original, leading),
        examples=_shown_complaints(proof, original, leading),
        changes=_changes(proof, original.held_out, leading.held_out),
        measured_on=place.name,
        rows=place.size,
        before=_values(before.figures[place][0]),
        after=_values(after.figures[place][0]),
        intervals={name: found for name, draws in after.figures[place][0].items() if (found := _on_new_rows(draws))},
        goal_figures=(_figure(before, goal), _figure(after, goal)),
        goal_rows=before.places(goal.on)[0].size,
        test_rows=test.size,
        test_before=_values(before.figures[test][0]),
        test_after=_values(after.figures[test][0]),
        accuracy_without_terms=(mean_value(before.draws(free, "accuracy")), mean_value(after.draws(free, "accuracy"))),
        threshold=leading.head.threshold(proof.positive) if leading.head.shifts else None,
        trade_offs=[curve for side in (original, leading) if (curve := _trade_off(proof, side))],
        tried=[
            Tried(it.remedy.name, ids[it.remedy.name], _figure(it.contender, goal), decision.tests[it.remedy.name])
            for it in remedies
        ],
        probes=list(probed),
        notes=list(_unknowns(proof, _values(before.figures[test][0]))),
    )


def _values(figures: Figures) -> dict[str, float]:
    return {name: draws.value for name, draws in figures.items() if draws.value is not None}


def _on_new_rows(draws: Draws) -> tuple[float, float] | None:
    """Where the figure will fall on another sample. That varies as much as this one did, so the variance doubles."""
    if draws.value is None or (interval := interval_of(draws)) is None:
        return None
    low, high = np.clip(draws.value + math.sqrt(2) * (np.array(interval) - draws.value), 0, 1).tolist()
    return low, high


def _figure(contender: Contender, goal: Goal) -> float | None:
    if goal.figure != RELIANCE:
        return mean_value(merits(contender, goal))
    tests = (test.facts for test in contender.term_tests if "flips" in test.facts)
    return max((max(facts["flips"] - facts["neutral_flips"], 0.0) for facts in tests), default=None)


def _is_wrong(proof: Proof, chances: RowsByLabels) -> Array:
    """One for each complaint, and then for each production row. A pair counts once."""
    task = proof.taught.task
    return ~task.is_right(proof.head.decide_by_chance(chances))[:: task.width]


def _wrong_complaints(proof: Proof, chances: RowsByLabels) -> list[int]:
    return list(np.flatnonzero(_is_wrong(proof, chances)[: len(proof.taught.complaints)]).tolist())


def _complaints(proof: Proof, original: Measured, leading: Measured) -> Complaints:
    sides = original.shipped, leading.shipped, leading.held_out
    return Complaints(len(proof.taught.complaints), *(len(_wrong_complaints(proof, chances)) for chances in sides))


def _shown_complaints(proof: Proof, original: Measured, leading: Measured) -> list[Example]:
    """The first complaints that were wrong, and the first that still is."""
    was_wrong, is_wrong = (_wrong_complaints(proof, side.shipped) for side in (original, leading))
    chosen = list(dict.fromkeys([*was_wrong[:1], *is_wrong[:1], *was_wrong]))
    return _examples(proof, np.array(chosen, np.int64), original.shipped, leading.shipped)


def _changes(proof: Proof, before: RowsByLabels, after: RowsByLabels) -> Changes:
    """A rate that stays level can hide as many new errors as mended ones."""
    was_wrong, is_wrong, width = _is_wrong(proof, before), _is_wrong(proof, after), proof.taught.task.width
    is_changed = (was_wrong != is_wrong) & ~proof.taught.is_complaint[::width]
    broken = np.flatnonzero(is_changed & is_wrong)
    worst = broken[best_first(np.abs(after - before)[broken * width].max(axis=1, initial=0))]
    return Changes(int((is_changed & was_wrong).sum()), len(broken), _examples(proof, worst, before, after))


def _examples(proof: Proof, records: Array, *sides: RowsByLabels) -> list[Example]:
    """`sides` are the probabilities before and after."""
    taught, head, rows = proof.taught, proof.head, records[:_EXAMPLES] * proof.taught.task.width
    texts = map(" ".join, zip(*taught.rows.texts.take(rows).columns(), strict=True))
    said = (map(head.named, head.decide_by_chance(side[rows]).tolist()) for side in sides)
    chances = (side[rows, proof.positive].tolist() for side in sides)
    return list(map(Example, texts, taught.task.spelled(rows), *said, *chances))


def _trade_off(proof: Proof, side: Measured) -> list[tuple[float, float]]:
    rows, task = np.flatnonzero(~proof.taught.is_complaint), proof.taught.task
    if task.width > 1 or not all(sides_of(task.take(rows), proof.goal.label)):
        return []
    return trade_off(proof.head, task.take(rows), side.remedy.held_out[rows], proof.positive)


def trade_off(head: Head, task: Task, logits: RowsByLabels, label: int) -> list[tuple[float, float]]:
    has = task.has(label)[np.argsort(-head.margins(logits, label), kind="stable")]
    alarms, hits = (np.append(0, np.cumsum(side)) / side.sum() for side in (~has, has))
    at = np.unique(np.linspace(0, len(has), _POINTS).astype(int))
    return list(zip(alarms[at].round(4).tolist(), hits[at].round(4).tolist(), strict=True))


def _unknowns(proof: Proof, on_test_rows: Mapping[str, float]) -> Iterator[str]:
    """What the rows that were given cannot show."""
    taught, label = proof.taught, proof.goal.label
    production = taught.task.take(np.flatnonzero(~taught.is_complaint))
    if 0 < len(taught.production) < LEAST_PRODUCTION:
        yield (
            f"{counted(len(taught.production), 'production row')} can teach, "
            f"but a rate takes {LEAST_PRODUCTION} or more."
        )
    if taught.task.width > 1 or not len(taught):
        return
    has_positives, has_negatives = sides_of(production, label)
    share = float(np.clip(on_test_rows.get("false_alarms" if has_positives else "recall", 0.5), 0.15, 0.85))
    rows = f"About {10 * math.ceil(1.96**2 * share * (1 - share) / 0.1**2 / 10)} production rows"
    if not has_positives:
        yield f"Recall in production is unknown. {rows} that are '{label}' would give it to within 10 points."
    elif not has_negatives:
        yield (
            "False alarms in production are unknown. "
            f"{rows} that are not '{label}' would give them to within 10 points."
        )
