"""The reliance of a trial's arms on each term, with each term's label and allowance set by the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..gate.allowance import allowance, chance_reliance, own_label, worst_by_chance
from ..gate.reactions import Reactions, Reliance
from ..metrics.bootstrap import Draws, Resampler, deviations_for, mean_value, standard_error
from ..metrics.figures import Figures
from .plan import TrialData
from .predictions import Predictions
from .results import Probed


class TrialReliance:
    """Terms are numbered as the probes are. `runs` is an arm's predictions, seed by seed."""

    def __init__(self, data: TrialData, baseline: Sequence[Predictions]) -> None:
        self._data, self._baseline = data, baseline
        self._resamplers: dict[bytes, Resampler] = {}
        seeds = [self.of(run.validation) for run in baseline]
        self.labels = [own_label(probe, at, seeds) for at, probe in enumerate(data.probes)]

    def of(self, reactions: Reactions) -> Reliance:
        corpus, key = self._data.corpus, reactions.rows.tobytes()
        if key not in self._resamplers:
            self._resamplers[key] = Resampler(corpus.groups[reactions.rows])
        return Reliance(reactions, corpus.task.take(reactions.rows), self._resamplers[key])

    def by_term(self, reactions: Sequence[Reactions]) -> list[list[Draws]]:
        """Terms × seeds."""
        seeds = [self.of(own) for own in reactions]
        return [[own.toward(at, label) for own in seeds] for at, label in enumerate(self.labels)]

    @cached_property
    def probed(self) -> list[Probed]:
        data, found = self._data, []
        neutral = chance_reliance([self.of(run.by_chance) for run in self._baseline], len(data.neutral))
        by_chance, deviations = worst_by_chance(neutral, len(data.probes)), deviations_for(len(data.probes))
        draws = self.by_term([run.validation for run in self._baseline])
        for probe, label, seeds in zip(data.probes, self.labels, draws, strict=True):
            margin = 1.0 if mean_value(seeds) is None else deviations * standard_error(seeds)
            facts = data.corpus.classes[label], probe.label is not None, list(probe.companions[:10])
            found.append(Probed(probe.term, *facts, allowance(probe, margin, by_chance), margin, probe.on_real_rows))
        return found

    def excesses(self, by_term: Sequence[Sequence[Draws]]) -> list[float]:
        """How far each term is over its allowance."""
        return [(mean_value(seeds) or 0.0) - own.allowance for seeds, own in zip(by_term, self.probed, strict=True)]

    @cached_property
    def order(self) -> list[int]:
        """The terms, from the one that is furthest over its allowance in the baseline."""
        excesses = self.excesses(self.by_term([run.validation for run in self._baseline]))
        return sorted(range(len(excesses)), key=lambda at: -excesses[at])

    def worst_figures(self, reactions: Sequence[Reactions], by_term: Sequence[Sequence[Draws]]) -> list[Figures]:
        """For each seed, the reliance on the arm's worst term, and its two parts."""
        means = [mean_value(by_term[at]) for at in self.order]
        worst = self.order[int(np.argmax([-1 if mean is None else max(mean, 0) for mean in means]))]
        return [
            {
                "reliance": at_least_zero(draws),
                "insertion_flips": self.of(own).flips(worst, self.labels[worst]),
                "neutral_flips": self.of(own).neutral_flips(worst, self.labels[worst]),
            }
            for own, draws in zip(reactions, by_term[worst], strict=True)
        ]


def at_least_zero(draws: Draws) -> Draws:
    return replace(draws, values=np.maximum(draws.values, 0))
