"""An arm's figures over its seeds, set beside the baseline's and its control's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.display import percent

from .bootstrap import Draws, difference, mean_value
from .figures import Figures
from .records import Metric, Metrics
from .registry import METRICS


@dataclass(frozen=True)
class Comparison:
    """Compares the arms of one trial with its baseline, all at the same confidence."""

    deviations: float
    """The half-width of every interval, in standard errors."""

    def metric(
        self, arm: Sequence[Draws], baseline: Sequence[Draws], control: Sequence[Draws] = (), fixed: bool = False
    ) -> Metric:
        """Summarise one figure of an arm. Each sequence is by seed, and `fixed` marks it as true by construction."""
        values = [draws.value for draws in arm]
        metric = Metric(
            mean=mean_value(arm),
            sd=_standard_deviation(values),
            values=values,
            against_control=difference(arm, control, self.deviations) if control else None,
            by_construction=fixed,
        )
        gap = difference(arm, baseline, self.deviations)
        if gap is None:
            return metric
        is_baseline = all(draws is baseline_draws for draws, baseline_draws in zip(arm, baseline, strict=False))
        interval = (0.0, 0.0) if is_baseline else gap.interval
        return replace(metric, change=gap.change, within_noise=gap.within_noise, interval=interval)

    def metrics(
        self,
        arm: Sequence[Figures],
        baseline: Sequence[Figures],
        control: Sequence[Figures] = (),
        fixed: Collection[str] = (),
    ) -> Metrics:
        """Summarise every figure of an arm. Each sequence is by seed, and `fixed` names those true by construction."""
        return {
            name: self.metric(
                [run[name] for run in arm],
                [run[name] for run in baseline],
                [run[name] for run in control],
                name in fixed,
            )
            for name in arm[0]
        }


def signed_change(name: str, metric: Metric) -> float:
    """Return the change in a metric, signed so that more is better."""
    return METRICS[name].better * (metric.change or 0.0)


def worded_change(metric: Metric) -> str:
    """Word the change in a metric, as in "falls from 12% to 3%"."""
    after = metric.mean or 0.0
    change = metric.change or 0.0
    if not change:
        return f"stays at {percent(after)}"
    verb = "rises" if change > 0 else "falls"
    return f"{verb} from {percent(after - change)} to {percent(after)}"


def _standard_deviation(values: Sequence[float | None]) -> float | None:
    """Return the sample standard deviation of the values that are defined: 0 for one of them, and None for none."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return float(np.std(known, ddof=1)) if len(known) > 1 else 0.0
