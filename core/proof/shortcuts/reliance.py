"""How far models rely on each term, held to allowances that the original model sets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.display import listed, percent
from despur.core.proof.checks import Check, CheckKind, Probed
from despur.core.proof.metrics.bootstrap import Draws, Resampler, mean_value, standard_error, z_for_comparisons

from .allowance import LARGE_RELIANCE, allowance, chance_reliance, directions_of, taught_directions, worst_by_chance
from .probes import Probe
from .reactions import Direction, Reactions, Reliance

# A term passes only if at least so many rows could have changed.
_LEAST_ROWS = 10
# So many of a term's companions are stored with a round.
_STORED_COMPANIONS = 10


class Measured(NamedTuple):
    """One term's effect on one remedy, in one direction."""

    direction: Direction
    seeds: list[Draws]

    @property
    def value(self) -> float:
        """The mean reliance over the seeds, or 0 if no row could change."""
        return mean_value(self.seeds) or 0.0


class Reliances:
    """Measures the reliance of any model on some terms, and tests it against their allowances.

    Terms are numbered as the probes are. A sequence of reactions is one model's, with one item for each seed.
    """

    def __init__(
        self,
        corpus: Corpus,
        probes: Sequence[Probe],
        original: Sequence[Reactions],
        by_chance: Callable[[], Sequence[Reactions]],
        is_pretrained: bool = False,
    ) -> None:
        """Take the original model's reactions to the probes.

        `by_chance` gives its reactions to neutral words, and is called only where they matter.
        """
        self._corpus = corpus
        self._probes = probes
        self._original = original
        self._by_chance = by_chance
        self._directions = [directions_of(probe, corpus.task, is_pretrained) for probe in probes]
        self._resamplers: dict[bytes, Resampler] = {}
        self._measured: dict[tuple[Reactions, ...], list[Measured]] = {}

    def of(self, reactions: Reactions) -> Reliance:
        """Return one model's reliance. Models that were tried on the same rows share their resamples."""
        key = reactions.rows.tobytes()
        if key not in self._resamplers:
            self._resamplers[key] = Resampler(self._corpus.groups[reactions.rows])
        return Reliance(reactions, self._corpus.task.take(reactions.rows), self._resamplers[key])

    def by_term(self, reactions: Sequence[Reactions]) -> list[Measured]:
        """Return a model's reliance on each term, in that term's worst direction."""
        key = tuple(reactions)
        if key not in self._measured:
            seeds = self._by_seed(reactions)
            self._measured[key] = [self._in_worst_direction(seeds, number) for number in range(len(self._probes))]
        return self._measured[key]

    @cached_property
    def probed(self) -> list[Probed]:
        """The original model's reliance on each term, with the allowance that follows from it."""
        return [self._probed(number, measured) for number, measured in enumerate(self.by_term(self._original))]

    @cached_property
    def order(self) -> list[int]:
        """The numbers of the terms, from the one that is furthest over its allowance in the original."""
        room = [term.allowance - (term.reliance or 0) for term in self.probed]
        return sorted(range(len(room)), key=lambda number: room[number])

    def checks(
        self, reactions: Sequence[Reactions], erased: Sequence[bool], allowances: Sequence[float] = ()
    ) -> list[Check]:
        """Test a model's reliance on each term, against `allowances` or else those that the original sets.

        Both the mean of the seeds and the first seed, which is the model that is saved, must be within the allowance.
        `erased` says for each term whether the model's own edits take it out.
        """
        limits = allowances or [term.allowance for term in self.probed]
        seeds = self._by_seed(reactions)
        of_first_seed = self.by_term(reactions[:1])
        of_all_seeds = self.by_term(reactions)
        checks = []
        for number, (first, mean) in enumerate(zip(of_first_seed, of_all_seeds, strict=True)):
            if first.value >= mean.value:
                checks.append(self._check(number, seeds[:1], first, limits[number], erased[number]))
            else:
                checks.append(self._check(number, seeds, mean, limits[number], erased[number]))
        return checks

    def _by_seed(self, reactions: Sequence[Reactions]) -> list[Reliance]:
        return [self.of(seed) for seed in reactions]

    def _in_worst_direction(self, seeds: Sequence[Reliance], number: int) -> Measured:
        """Measure the reliance on one term in the direction in which the seeds together show most."""
        directions = self._directions[number]
        taught = taught_directions(self._probes[number])
        totals = np.sum([seed.estimates(number, directions, taught) for seed in seeds], axis=0)
        return _measure(seeds, number, directions[int(totals.argmax())])

    def _probed(self, number: int, worst: Measured) -> Probed:
        """Describe the original model's reliance on one term.

        That is in its worst direction, unless it is within the allowance there and another direction is in doubt.
        """
        probe = self._probes[number]
        limit = allowance(probe, self._margin(worst), by_chance=0 if probe.leans else self._worst_by_chance)
        measured = worst
        if worst.value <= limit and not self._could_be_large(worst):
            measured = self._in_doubtful_direction(number) or worst
        return Probed(
            term=probe.term,
            label=self._corpus.classes[measured.direction.label],
            leans=probe.leans,
            companions=list(probe.companions[:_STORED_COMPANIONS]),
            allowance=limit,
            margin=self._margin(measured),
            on_real_rows=probe.on_real_rows,
            away=measured.direction.away,
            reliance=mean_value(measured.seeds),
            member_of=probe.member_of,
            lookalikes=list(probe.lookalikes),
        )

    def _in_doubtful_direction(self, number: int) -> Measured | None:
        """Measure the original's reliance in a taught direction where the rows cannot rule out a large one, if any.

        Many rows that do not come to one label say nothing of the few that could leave another.
        """
        seeds = self._by_seed(self._original)
        for direction in taught_directions(self._probes[number]):
            if direction in self._directions[number]:
                measured = _measure(seeds, number, direction)
                if self._could_be_large(measured):
                    return measured
        return None

    def _could_be_large(self, measured: Measured) -> bool:
        return measured.value + self._margin(measured) > LARGE_RELIANCE

    def _margin(self, measured: Measured) -> float:
        """Return half the interval of a reliance, allowing for the number of terms. Without any row, that is 1."""
        if mean_value(measured.seeds) is None:
            return 1.0
        return z_for_comparisons(len(self._probes)) * standard_error(measured.seeds)

    @cached_property
    def _worst_by_chance(self) -> float:
        """The reliance that the worst of as many neutral words as there are terms would seldom exceed."""
        reactions = self._by_chance()
        word_count = len(reactions[0].after)
        reliances = chance_reliance(self._by_seed(reactions), word_count, self._corpus.task)
        return worst_by_chance(reliances, len(self._probes))

    def _check(
        self, number: int, seeds: Sequence[Reliance], measured: Measured, limit: float, is_erased: bool
    ) -> Check:
        """Test the reliance of some seeds on one term."""
        probe = self._probes[number]
        direction = measured.direction
        flips = mean_value([seed.flips(number, direction) for seed in seeds])
        neutral_flips = mean_value([seed.neutral_flips(number, direction) for seed in seeds])
        if flips is None or neutral_flips is None:
            return self._untested(number)

        passed = measured.value <= limit
        rows = seeds[0].rows(number, direction)
        facts = {
            "flips": flips,
            "neutral_flips": neutral_flips,
            "label": self._corpus.classes[direction.label],
            "allowance": limit,
            "rows": rows,
            "by_construction": passed and is_erased,
        }
        if probe.member_of:
            facts["member_of"] = probe.member_of

        if passed and is_erased:
            text = "the model deletes it before it predicts, so this holds by construction"
        elif passed and rows < _LEAST_ROWS:
            why = f"only {rows} rows could change, which is too few to tell"
            return replace(Check.unknown(CheckKind.MODEL, probe.term, why), facts=facts)
        else:
            text = self._effect_in_words(probe, direction, flips, neutral_flips, rows)
        return Check(CheckKind.MODEL, probe.term, passed, text, facts)

    def _untested(self, number: int) -> Check:
        """Return the result for a term that could change no row. That is no failure for a trait that no row has."""
        probe = self._probes[number]
        was_tried = (self._original[0].after[number] >= 0).any()
        if probe.on_real_rows and not was_tried:
            return Check.note(CheckKind.MODEL, probe.term, "it is in no row")
        return Check.unknown(CheckKind.MODEL, probe.term, "no row is left that it could change")

    def _effect_in_words(
        self, probe: Probe, direction: Direction, flips: float, neutral_flips: float, rows: int
    ) -> str:
        """Say what a term does to a model's predictions."""
        way = f"{'away from' if direction.away else 'to'} {self._corpus.classes[direction.label]}"
        if probe.on_real_rows:
            return (
                f"the model errs {way} on {percent(flips)} of the rows with it, and on {percent(neutral_flips)} without"
            )
        company = f" with {listed(probe.companions, 3)}" if probe.companions else ""
        return (
            f"inserting it{company} changes {percent(flips)} of {rows:,} predictions {way}, "
            f"and a neutral word {percent(neutral_flips)}"
        )


def _measure(seeds: Sequence[Reliance], number: int, direction: Direction) -> Measured:
    return Measured(direction, [seed.of(number, direction) for seed in seeds])


def at_least_zero(draws: Draws) -> Draws:
    """Return a figure with its negative draws raised to 0."""
    return replace(draws, values=np.maximum(draws.values, 0))
