"""How far models rely on each term, held to allowances that the original model sets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.display import listed, percent
from despur.core.proof.checks import Check, CheckKind, Probed
from despur.core.proof.metrics.bootstrap import Draws, Resampler, deviations_for, mean_value, standard_error

from .allowance import allowance, chance_reliance, directions_of, worst_by_chance
from .probes import Probe
from .reactions import Direction, Reactions, Reliance

_LEAST_ROWS = 10


class Measured(NamedTuple):
    """One term's effect on one remedy, in the direction in which that is largest."""

    direction: Direction
    seeds: list[Draws]

    @property
    def value(self) -> float:
        return mean_value(self.seeds) or 0.0


class Reliances:
    """Terms are numbered as the probes are. A sequence of reactions is one model's for each seed."""

    def __init__(
        self,
        corpus: Corpus,
        probes: Sequence[Probe],
        original: Sequence[Reactions],
        by_chance: Callable[[], Sequence[Reactions]],
        is_pretrained: bool = False,
    ) -> None:
        """`by_chance` gives the original's reactions to neutral words. It is called only where they matter."""
        self._corpus, self._probes, self._original, self._by_chance = corpus, probes, original, by_chance
        self._directions = [directions_of(probe, corpus.task, is_pretrained) for probe in probes]
        self._resamplers: dict[bytes, Resampler] = {}
        self._measured: dict[tuple[Reactions, ...], list[Measured]] = {}

    def of(self, reactions: Reactions) -> Reliance:
        corpus, key = self._corpus, reactions.rows.tobytes()
        if key not in self._resamplers:
            self._resamplers[key] = Resampler(corpus.groups[reactions.rows])
        return Reliance(reactions, corpus.task.take(reactions.rows), self._resamplers[key])

    def by_term(self, reactions: Sequence[Reactions]) -> list[Measured]:
        if (key := tuple(reactions)) not in self._measured:
            seeds = list(map(self.of, reactions))
            self._measured[key] = [_worst(seeds, at, directions) for at, directions in enumerate(self._directions)]
        return self._measured[key]

    @cached_property
    def probed(self) -> list[Probed]:
        found, deviations = [], deviations_for(len(self._probes))
        for probe, (direction, seeds) in zip(self._probes, self.by_term(self._original), strict=True):
            value = mean_value(seeds)
            margin = 1.0 if value is None else deviations * standard_error(seeds)
            limit = allowance(probe, margin, 0 if probe.leans else self._worst_by_chance)
            found.append(
                Probed(
                    probe.term,
                    self._corpus.classes[direction.label],
                    probe.leans,
                    list(probe.companions[:10]),
                    limit,
                    margin,
                    probe.on_real_rows,
                    direction.away,
                    value,
                    probe.member_of,
                    list(probe.lookalikes),
                )
            )
        return found

    @cached_property
    def order(self) -> list[int]:
        """The terms, from the one that is furthest over its allowance in the original."""
        return sorted(
            range(len(self._probes)), key=lambda at: self.probed[at].allowance - (self.probed[at].reliance or 0)
        )

    def checks(
        self, reactions: Sequence[Reactions], erased: Sequence[bool], allowances: Sequence[float] = ()
    ) -> list[Check]:
        """Both the mean of the seeds and the first seed, which is the model that is saved, must be within it."""
        first, limits = self.of(reactions[0]), allowances or [term.allowance for term in self.probed]
        both = zip(self.by_term(reactions[:1]), self.by_term(reactions), strict=True)
        return [
            self._check(
                at,
                [first] if alone.value >= mean.value else list(map(self.of, reactions)),
                max(alone, mean, key=lambda it: it.value),
                limits[at],
                erased[at],
            )
            for at, (alone, mean) in enumerate(both)
        ]

    @cached_property
    def _worst_by_chance(self) -> float:
        reactions = self._by_chance()
        neutral = chance_reliance(list(map(self.of, reactions)), len(reactions[0].after), self._corpus.task)
        return worst_by_chance(neutral, len(self._probes))

    def _check(self, at: int, seeds: Sequence[Reliance], measured: Measured, limit: float, is_erased: bool) -> Check:
        probe, direction, rows = self._probes[at], measured.direction, seeds[0].rows(at, measured.direction)
        flips, usual = (
            mean_value([part(seed, at, direction) for seed in seeds])
            for part in (Reliance.flips, Reliance.neutral_flips)
        )
        if flips is None or usual is None:
            has_rows = (self._original[0].after[at] >= 0).any() or not probe.on_real_rows
            if not has_rows:
                return Check.note(CheckKind.MODEL, probe.term, "it is in no row")
            return Check.unknown(CheckKind.MODEL, probe.term, "no row is left that it could change")
        passed, label = measured.value <= limit, self._corpus.classes[direction.label]
        facts = {"flips": flips, "neutral_flips": usual, "label": label, "allowance": limit, "rows": rows}
        facts |= {
            "by_construction": passed and is_erased,
            **({"member_of": probe.member_of} if probe.member_of else {}),
        }
        if passed and is_erased:
            return Check(
                CheckKind.MODEL,
                probe.term,
                True,
                "the model deletes it before it predicts, so this holds by construction",
                facts,
            )
        if passed and rows < _LEAST_ROWS:
            return replace(
                Check.unknown(CheckKind.MODEL, probe.term, f"only {rows} rows could change, which is too few to tell"),
                facts=facts,
            )
        way = f"{'away from' if direction.away else 'to'} {label}"
        company = f" with {listed(probe.companions, 3)}" if probe.companions else ""
        text = (
            f"inserting it{company} changes {percent(flips)} of {rows:,} predictions {way}, "
            f"and a neutral word {percent(usual)}"
        )
        if probe.on_real_rows:
            text = f"the model errs {way} on {percent(flips)} of the rows with it, and on {percent(usual)} without"
        return Check(CheckKind.MODEL, probe.term, passed, text, facts)


def _worst(seeds: Sequence[Reliance], probe: int, directions: Sequence[Direction]) -> Measured:
    worst = directions[int(np.sum([seed.estimates(probe, directions) for seed in seeds], axis=0).argmax())]
    return Measured(worst, [seed.of(probe, worst) for seed in seeds])


def at_least_zero(draws: Draws) -> Draws:
    return replace(draws, values=np.maximum(draws.values, 0))
