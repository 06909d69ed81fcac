"""An arm's figures over its seeds, set beside the baseline's and its control's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from despur.core.display import percent

from .bootstrap import Draws, difference, mean_value
from .figures import Figures
from .records import Metric, Metrics
from .registry import METRICS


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
        is_baseline = all(one is other for one, other in zip(own, baseline, strict=False))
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


def moved(metric: Metric) -> str:
    after, change = metric.mean or 0.0, metric.change or 0.0
    return (
        f"{'rises' if change > 0 else 'falls'} from {percent(after - change)} to {percent(after)}"
        if change
        else f"stays at {percent(after)}"
    )
