"""Turns the remedies of a fix into candidates: their answers, their thresholds and the tests of the terms."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.models.model import Model
from despur.core.proof.checks import Check, Probed
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind, Run
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.held_out import HELD_OUT_ROWS, corpus_rows, with_every_label, with_terms_scattered
from despur.core.proof.metrics.records import TEST_ROWS
from despur.core.proof.round import Round
from despur.core.proof.shortcuts.probes import Probe
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, react
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.proof.thresholds import with_thresholds
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.samples import some_records
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import shifted_id

from .remedies import RepairedModel
from .steering import Steering

_TEST_ROWS = 2_000
# Where nothing is proven, these tolerances are tried in turn, to say what a greater loss would buy.
GREATER_TOLERANCES = (0.1, 0.2, 0.3, 0.5)

Probes = Callable[[], tuple[Sequence[Probe], Sequence[Probe]]]
"""Gives those of the spurious terms, and those of neutral words."""


def sets_of_a_fix(
    model: Model, corpus: Corpus, taught: LabelledRows, scattered: Sequence[Probe] | None
) -> list[EvalSet]:
    """Return the user's rows, and those of the corpus that are no near-copy of one.

    With only verdicts to go by, the terms of the probes are `scattered` over the held-out rows.
    """
    own = [taught.production_set, taught.complaint_set]
    sampled = some_records(model, corpus, corpus.test, _TEST_ROWS)
    if corpus.is_model_labelled:
        return [*own, corpus_rows(corpus, sampled, "rows of the log", Kind.MODEL_LABELLED)]
    held_out = taught.without_copies(corpus, with_every_label(corpus, sampled, corpus.test, corpus.validation))
    tested = np.intersect1d(sampled, held_out)
    test = corpus_rows(corpus, tested, TEST_ROWS, Kind.TEST)
    if scattered is not None:
        return [*own, with_terms_scattered(corpus, held_out, scattered), test]
    name = TEST_ROWS if np.isin(held_out, corpus.test).all() else HELD_OUT_ROWS
    evidence = corpus_rows(corpus, held_out, name, Kind.HELD_OUT)
    return [*own, evidence, replace(test, part_of=(evidence, np.searchsorted(held_out, tested)))]


@dataclass(frozen=True, eq=False)
class Entrant:
    """A remedy, with its logits for every set."""

    remedy: RepairedModel
    logits: dict[EvalSet, RowsByLabels]
    in_sample: RowsByLabels | None
    """Its model's own logits for the production rows, if it has learned from them."""


class Contest:
    """The rows that every remedy of one fix is judged on."""

    def __init__(self, corpus: Corpus, taught: LabelledRows, sets: Sequence[EvalSet]) -> None:
        self._corpus, self.taught, self.sets = corpus, taught, sets

    def teaching(self, taught: LabelledRows) -> "Contest":
        """Return a contest on the same rows of the corpus, with other rows of the user's."""
        of_corpus = [rows for rows in self.sets if rows.kind not in (Kind.PRODUCTION, Kind.COMPLAINTS)]
        return Contest(self._corpus, taught, [taught.production_set, taught.complaint_set, *of_corpus])

    def answers_of(self, model: Model, known: Run | None = None) -> dict[EvalSet, Answers]:
        """Run a model on every set for which its answers are not `known`, under its own thresholds."""
        known = known or {}
        logits = _logits(model, [rows for rows in self.sets if rows not in known])
        return {rows: known[rows] if rows in known else Answers.of(model.head, logits[rows]) for rows in self.sets}

    def entrant(self, remedy: RepairedModel) -> Entrant:
        """Run a remedy's model on every set but the production rows, for which it has cross-fitted logits."""
        others = _logits(remedy.model, [rows for rows in self.sets if rows.kind != Kind.PRODUCTION])
        production = self.taught.production_set
        in_sample = None if remedy.name == THRESHOLD else remedy.model.logits(production.rows)
        return Entrant(remedy, {production: remedy.held_out} | others, in_sample)

    def worth_trying(self, remedies: Sequence[RepairedModel], live: CandidateModel) -> list[RepairedModel]:
        """Leave out each blend that breaks no fewer production rows than the remedy that it blends."""
        rows = self.taught.production_set
        was_right = rows.is_right(live.saved[rows])

        def broken(remedy: RepairedModel) -> int:
            head = replace(remedy.model.head, shifts=remedy.shifts)
            return int((was_right & ~rows.task.is_right(head.decide(head.shifted(remedy.held_out)))).sum())

        counts = {remedy.weights: broken(remedy) for remedy in remedies}
        return [it for it in remedies if not it.recipe.blend or counts[it.weights] < counts[it.recipe.blend.new]]

    def steered(
        self, remedies: Sequence[RepairedModel], steering: Steering, live: CandidateModel, goal: Goal
    ) -> list[Entrant]:
        """Return the remedies whose thresholds can suit both the last review and the corpus, or else their blends."""
        entrants: list[Entrant] = []
        for share in sorted({remedy.share for remedy in remedies}, reverse=True):
            entrants = [self.entrant(steering.steered(remedy)) for remedy in remedies if remedy.share == share]
            heads = [self.candidate(entrant, live.saved, goal).head for entrant in entrants]
            if allowed := [it for it, head in zip(entrants, heads, strict=True) if steering.allows(it.remedy, head)]:
                return allowed
        return entrants

    def candidate(self, entrant: Entrant, live: Run, goal: Goal) -> CandidateModel:
        """Choose the thresholds that keep the claims."""
        remedy, folds = entrant.remedy, self.taught.folds[self.taught.is_production]
        has_learned_the_corpus = remedy.recipe.on_every_row
        start = replace(remedy.model.head, shifts=remedy.shifts)
        head, run = with_thresholds(
            goal, start, live, entrant.logits, folds, has_learned_the_corpus, not remedy.is_steered
        )
        if entrant.in_sample is not None:
            rows = self.taught.production_set
            run = {**run, rows: _worse_of(run[rows], Answers.of(start, head.shifted(entrant.in_sample)), rows)}
        model = shifted_id(remedy.weights, head.shifts)
        return CandidateModel(
            remedy.name,
            model,
            head,
            [run],
            has_learned=entrant.in_sample is not None,
            promise=remedy.promise,
            has_learned_the_corpus=has_learned_the_corpus,
        )

    def decided(
        self, live: CandidateModel, entrants: Sequence[Entrant], goal: Goal, tester: "TermTester"
    ) -> tuple[Round, list[CandidateModel]]:
        """Return the round, and the candidate of each entrant."""
        candidates = [self.candidate(entrant, live.saved, goal) for entrant in entrants]
        if goal.metric != RELIANCE:
            return evaluate(live, candidates, self.sets, goal), candidates
        candidates = [
            replace(candidate, term_tests=tester.tests(entrant.remedy.model.with_shifts(candidate.head.shifts)))
            for entrant, candidate in zip(entrants, candidates, strict=True)
        ]
        return evaluate(live, candidates, self.sets, goal, tester.probed), candidates

    def trade(self, live: CandidateModel, entrants: Sequence[Entrant], goal: Goal) -> Round | None:
        """Return what the least of some greater tolerances would prove, if any would."""
        for tolerance in (tolerance for tolerance in GREATER_TOLERANCES if tolerance > goal.tolerance):
            laxer = replace(goal, tolerance=tolerance)
            proof = evaluate(live, [self.candidate(it, live.saved, laxer) for it in entrants], self.sets, laxer)
            if proof.outcome == "repair":
                return proof
        return None


def _worse_of(cross_fitted: Answers, in_sample: Answers, rows: EvalSet) -> Answers:
    """Return the folds' decisions, or the saved model's if it does worse than they do on the very rows that taught it.

    Training is partly luck, and a threshold that suits the folds' models may not suit the one that is saved.
    """
    if rows.is_right(in_sample) @ rows.weights < rows.is_right(cross_fitted) @ rows.weights:
        return replace(in_sample, logits=cross_fitted.logits)
    return cross_fitted


def _logits(model: Model, sets: Sequence[EvalSet]) -> dict[EvalSet, RowsByLabels]:
    """Run a model on each set. Every complaint must be right once it is saved, so rounding may not decide one."""
    logits: dict[EvalSet, RowsByLabels] = {}
    for rows in sets:
        if rows.part_of:
            logits[rows] = logits[rows.part_of[0]][rows.part_of[1]]
            continue
        with model.in_full_precision() if rows.kind == Kind.COMPLAINTS else nullcontext():
            logits[rows] = model.logits(rows.rows)
    return logits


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
