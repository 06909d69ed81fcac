"""The bound that every remedy must keep without being asked: it does no harm on labelled rows."""

from collections.abc import Sequence

from ..metrics.bootstrap import deviations_for
from ..metrics.comparison import Comparison, gain
from ..metrics.figures import Figures
from ..metrics.records import Harm
from .goals import AT_EQUAL_RECALL, Goal, Place

LEAST_LOSS = 0.01
"""On a file, a loss of this size that is beyond the noise is harm."""
LARGE_LOSS = 0.05
"""So is one of this size within the noise, unless a sure gain stands beside it."""
CORPUS_LOSS = 0.03
"""The corpus's own rows share its bias, so a real repair may cost a little there."""


def harm_on(place: Place, goal: Goal, runs: Sequence[Figures], original: Sequence[Figures]) -> Harm | None:
    """With it goes any fall in recall."""
    names, is_corpus = _watched(place, goal, original[0]), place.kind == "corpus"
    aims = [goal.figure] * (place.kind == goal.on and goal.figure in original[0])
    compare = Comparison(deviations_for(len(names))).metric
    metrics = {
        name: compare([run[name] for run in runs], [run[name] for run in original])
        for name in ("recall", *names, *aims)
    }
    gains = {name: gain(name, metric) for name, metric in metrics.items()}
    is_sure = {name: metric.within_noise is False for name, metric in metrics.items()}
    lost = [name for name in metrics if is_sure[name] and gains[name] <= -(CORPUS_LOSS if is_corpus else LEAST_LOSS)]
    large = [name for name in metrics if gains[name] <= -LARGE_LOSS and not is_corpus]
    is_certain, is_outweighed = (
        bool({*lost} & {*names}),
        any(is_sure[name] and gains[name] > 0 for name in (*names, *aims)),
    )
    if not (is_certain or ({*large} & {*names} and not is_outweighed)):
        return None
    return Harm(place.name, {name: metrics[name] for name in metrics if name in (*lost, *large)}, is_certain)


def _watched(place: Place, goal: Goal, original: Figures) -> tuple[str, ...]:
    """Recall and false alarms trade against each other, so neither alone shows harm. Where the user or the
    production rows chose the trade-off, only the order of the rows can.
    """
    is_corpus = place.kind == "corpus"
    by_order, by_decision = ("auc", *[AT_EQUAL_RECALL] * (not is_corpus)), ("accuracy", "macro_f1")[is_corpus:]
    if original["auc"].value is None:
        return ("accuracy",)
    by_production = goal.on == "production" and (is_corpus or place.kind == "production")
    return by_order if goal.is_stated or by_production else (*by_decision, *by_order)
