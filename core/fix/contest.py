"""Turns the remedies of a fix into candidates: their answers, their thresholds and the tests of the terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import RowsByLabels
from ..corpus.corpus import Corpus
from ..metrics.records import TEST_ROWS
from ..models.heads import Head
from ..models.model import Model
from ..patch.lessons import some_records
from ..patch.taught import Taught
from ..proof.checks import Check, Probed
from ..proof.evaluate import evaluate
from ..proof.evidence import Candidate, EvalSet, Kind, Run
from ..proof.goal import RELIANCE, Goal
from ..proof.held_out import HELD_OUT_ROWS, corpus_rows, with_every_label, with_terms_scattered
from ..proof.round import Round
from ..proof.shortcuts.probes import Probe
from ..proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, react
from ..proof.shortcuts.reliance import Reliances
from ..proof.thresholds import with_thresholds
from ..trial.recipes import shifted_id
from .remedies import Remedy

_TEST_ROWS = 2_000
# Where nothing is proven, these tolerances are tried in turn, to say what a greater loss would buy.
_GREATER_TOLERANCES = (0.1, 0.2, 0.3, 0.5)

Probes = Callable[[], tuple[Sequence[Probe], Sequence[Probe]]]
"""Gives those of the spurious terms, and those of neutral words."""


def sets_of_a_fix(model: Model, corpus: Corpus, taught: Taught, scattered: Sequence[Probe] | None) -> list[EvalSet]:
    """Return the user's rows, and those of the corpus that are no near-copy of one.

    With only verdicts to go by, the terms of the probes are `scattered` over the held-out rows.
    """
    sampled = some_records(model, corpus, corpus.test, _TEST_ROWS)
    held_out = taught.without_copies(corpus, with_every_label(corpus, sampled, corpus.test, corpus.validation))
    test = corpus_rows(corpus, np.intersect1d(sampled, held_out), TEST_ROWS, Kind.TEST)
    if scattered is None:
        name = TEST_ROWS if np.isin(held_out, corpus.test).all() else HELD_OUT_ROWS
        evidence = corpus_rows(corpus, held_out, name, Kind.HELD_OUT)
    else:
        evidence = with_terms_scattered(corpus, held_out, scattered)
    return [taught.production_set, taught.complaint_set, evidence, test]


@dataclass(frozen=True, eq=False)
class Entrant:
    """A remedy, with the id of its weights and its logits for every set."""

    remedy: Remedy
    weights: str
    logits: dict[EvalSet, RowsByLabels]


class Contest:
    """The live model and the rows that every remedy of one fix is judged on."""

    def __init__(self, corpus: Corpus, taught: Taught, sets: Sequence[EvalSet], head: Head) -> None:
        self._corpus, self.taught, self.sets, self.head = corpus, taught, sets, head

    def entrant(self, remedy: Remedy, weights: str) -> Entrant:
        """Run a remedy's model on every set but the production rows, for which it has cross-fitted logits."""
        logits = {rows: remedy.logits(rows.rows, rows.task) for rows in self.sets if rows.kind != Kind.PRODUCTION}
        logits[self.taught.production_set] = remedy.held_out[~self.taught.is_complaint]
        return Entrant(remedy, weights, logits)

    def candidate(self, entrant: Entrant, live: Run, goal: Goal) -> Candidate:
        """Choose the thresholds that keep the claims."""
        folds = self.taught.folds[~self.taught.is_complaint]
        head, run = with_thresholds(goal, self.head, live, entrant.logits, folds)
        model = shifted_id(entrant.weights, head.shifts)
        return Candidate(entrant.remedy.name, model, head, [run], promise=entrant.remedy.promise)

    def decided(
        self, live: Candidate, entrants: Sequence[Entrant], goal: Goal, tester: "TermTester"
    ) -> tuple[Round, list[Candidate]]:
        """Return the round, and the candidate of each entrant."""
        candidates = [self.candidate(entrant, live.saved, goal) for entrant in entrants]
        if goal.metric != RELIANCE:
            return evaluate(live, candidates, self.sets, goal), candidates
        candidates = [
            replace(candidate, term_tests=tester.tests(entrant.remedy.model().with_shifts(candidate.head.shifts)))
            for entrant, candidate in zip(entrants, candidates, strict=True)
        ]
        return evaluate(live, candidates, self.sets, goal, tester.probed), candidates

    def trade(self, live: Candidate, entrants: Sequence[Entrant], goal: Goal) -> Round | None:
        """Return what the least of some greater tolerances would prove, if any would."""
        for tolerance in (tolerance for tolerance in _GREATER_TOLERANCES if tolerance > goal.tolerance):
            laxer = replace(goal, tolerance=tolerance)
            proof = evaluate(live, [self.candidate(it, live.saved, laxer) for it in entrants], self.sets, laxer)
            if proof.outcome == "repair":
                return proof
        return None


class TermTester:
    """Tests how far models rely on the spurious terms, with the allowances that the live model sets."""

    def __init__(self, corpus: Corpus, live: Model, probes: Probes) -> None:
        self._corpus, self._live, self._probes = corpus, live, probes

    @cached_property
    def probed(self) -> list[Probed]:
        """The live model's reliance on each term, the worst first."""
        return [self._reliances.probed[at] for at in self._reliances.order]

    def tests(self, model: Model) -> list[Check]:
        erased = [is_erased(model, self._corpus, probe) for probe in self._probes()[0]]
        checks = self._reliances.checks([self._reactions(model)], erased)
        return [checks[at] for at in self._reliances.order]

    @cached_property
    def _reliances(self) -> Reliances:
        corpus, live = self._corpus, self._live
        probes, neutral = self._probes()
        reactions = self._reactions(live)

        def by_chance() -> list[Reactions]:
            return [react(live, corpus, probe_rows(live, corpus, reactions.rows, len(neutral)), neutral, neutral)]

        return Reliances(corpus, probes, [reactions], by_chance, live.pretrained)

    def _reactions(self, model: Model) -> Reactions:
        probes, neutral = self._probes()
        rows = probe_rows(model, self._corpus, choosing_rows(self._corpus), len(probes))
        return react(model, self._corpus, rows, probes, neutral)
