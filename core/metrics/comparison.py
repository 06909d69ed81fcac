"""An arm's figures over its seeds, set beside the baseline's and its control's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..display import percent
from .bootstrap import Draws, difference, mean_value
from .figures import Figures
from .records import Harm, Metric, Metrics
from .registry import METRICS, meaning_of

# Recall and false alarms trade against each other as a threshold moves, so neither alone shows harm.
_OVERALL = ("accuracy", "macro_f1", "auc", "false_alarms_at_equal_recall")
LEAST_LOSS, _LARGE_LOSS = 0.01, 0.05


@dataclass(frozen=True)
class Comparison:
    deviations: float
    """The half-width of every interval."""

    def metric(
        self, own: Sequence[Draws], baseline: Sequence[Draws], control: Sequence[Draws] = (), fixed: bool = False
    ) -> Metric:
        values = [draws.value for draws in own]
        known = [value for value in values if value is not None]
        found = difference(own, baseline, self.deviations)
        is_baseline = all(one is other for one, other in zip(own, baseline, strict=True))
        return Metric(
            mean_value(own),
            float(np.std(known, ddof=1)) if len(known) > 1 else 0.0 if known else None,
            values,
            found.change if found else None,
            found.within_noise if found else None,
            None if found is None else (0.0, 0.0) if is_baseline else found.interval,
            difference(own, control, self.deviations) if control else None,
            fixed,
        )

    def metrics(
        self,
        own: Sequence[Figures],
        baseline: Sequence[Figures],
        control: Sequence[Figures] = (),
        fixed: Collection[str] = (),
    ) -> Metrics:
        """Each is a list by seed. `fixed` names the figures that are true by construction."""
        return {
            name: self.metric(
                [run[name] for run in own],
                [run[name] for run in baseline],
                [run[name] for run in control],
                name in fixed,
            )
            for name in own[0]
        }


def gain(name: str, metric: Metric) -> float:
    """The change, signed so that more is better."""
    return METRICS[name].better * (metric.change or 0.0)


def is_loss(name: str, metric: Metric) -> bool:
    return metric.within_noise is False and gain(name, metric) <= -LEAST_LOSS


def harm_on(file: str, metrics: Metrics) -> Harm | None:
    """A loss beyond its interval, or a large one that no sure gain outweighs. With it goes any fall in recall."""
    certain = any(is_loss(name, metrics[name]) for name in _OVERALL)
    gains = any(metrics[name].within_noise is False and gain(name, metrics[name]) > 0 for name in _OVERALL)
    if not (certain or (not gains and any(_is_large(name, metrics[name]) for name in _OVERALL))):
        return None
    losses = [name for name in ("recall", *_OVERALL) if is_loss(name, metrics[name]) or _is_large(name, metrics[name])]
    return Harm(file, {name: metrics[name] for name in losses}, certain)


def harm_clause(harm: Harm, positive: str | None) -> str:
    moves = [f"{meaning_of(name, positive)} {moved(metric)}" for name, metric in harm.metrics.items()]
    shown = [move for name, move in zip(harm.metrics, moves, strict=True) if name != "accuracy" or len(moves) < 3]
    return ", ".join(shown[:-1]) + " and " * (len(shown) > 1) + shown[-1]


def moved(metric: Metric) -> str:
    after, change = metric.mean or 0.0, metric.change or 0.0
    return (
        f"{'rises' if change > 0 else 'falls'} from {percent(after - change)} to {percent(after)}"
        if change
        else f"stays at {percent(after)}"
    )


def _is_large(name: str, metric: Metric) -> bool:
    return gain(name, metric) <= -_LARGE_LOSS
