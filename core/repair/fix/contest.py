"""Turns the remedies of a fix into candidates: their answers, their thresholds and the tests of the terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from despur.core.arrays import RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.models.model import Model
from despur.core.proof.checks import Check, Probed
from despur.core.proof.evaluate import best_of, evaluate
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind, Run
from despur.core.proof.gain import lead
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.held_out import HELD_OUT_ROWS, corpus_rows, with_every_label, with_terms_scattered
from despur.core.proof.metrics.records import TEST_ROWS
from despur.core.proof.round import Assessment, Round, Status
from despur.core.proof.shortcuts.probes import Probe
from despur.core.proof.shortcuts.reactions import Reactions, choosing_rows, is_erased, probe_rows, reactions_to
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.proof.thresholds import with_thresholds
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.samples import sample_records
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import shifted_id

from .remedies import RepairedModel
from .steering import Steering

# The size of the random sample of the corpus's test rows. Labels that it has too few of are then topped up.
_MOST_TEST_ROWS = 2_000
# These tolerances are tried in turn, to say what a greater loss would buy.
GREATER_TOLERANCES = (0.1, 0.2, 0.3, 0.5)

MakeProbes = Callable[[], tuple[Sequence[Probe], Sequence[Probe]]]
"""Returns the probes of the spurious terms, and those of neutral words."""


def sets_of_a_fix(
    model: Model, corpus: Corpus, taught: LabelledRows, scattered: Sequence[Probe] | None
) -> list[EvalSet]:
    """Return the sets that a fix is judged on: the user's rows, and rows of the corpus that are no near-copy of one.

    With only verdicts to go by, `scattered` has the probes whose terms are to be scattered over the held-out rows.
    """
    user_sets = [taught.production_set, taught.complaint_set]
    sampled_rows = sample_records(model, corpus, corpus.test, _MOST_TEST_ROWS)
    if corpus.is_model_labelled:
        return [*user_sets, corpus_rows(corpus, sampled_rows, "rows of the log", Kind.MODEL_LABELLED)]

    held_out_rows = with_every_label(corpus, sampled_rows, corpus.test, corpus.validation)
    held_out_rows = taught.without_copies(corpus, held_out_rows)
    test_rows = np.intersect1d(sampled_rows, held_out_rows)
    test_set = corpus_rows(corpus, test_rows, TEST_ROWS, Kind.TEST)
    if scattered is not None:
        return [*user_sets, with_terms_scattered(corpus, held_out_rows, scattered), test_set]

    name = TEST_ROWS if np.isin(held_out_rows, corpus.test).all() else HELD_OUT_ROWS
    held_out_set = corpus_rows(corpus, held_out_rows, name, Kind.HELD_OUT)
    # The test rows are among the held-out rows, so no model need be run on them again.
    test_set = replace(test_set, part_of=(held_out_set, np.searchsorted(held_out_rows, test_rows)))
    return [*user_sets, held_out_set, test_set]


@dataclass(frozen=True, eq=False)
class Entrant:
    """A remedy that has been run on every set of a contest. It becomes a candidate once its thresholds are chosen."""

    remedy: RepairedModel
    logits: dict[EvalSet, RowsByLabels]
    """Before any threshold. Those of the production rows are cross-fitted."""
    in_sample: RowsByLabels | None
    """Its model's own logits for the production rows, if it has learned from them."""


EntrantsUnder = Callable[[Goal], list[Entrant]]
"""Returns the entrants of a round with that goal. Its tolerance decides which blends are among them."""


class TermTester:
    """Tests how far models rely on the spurious terms, with the allowances that the live model sets.

    `make_probes` is called only once a test is wanted, and then many times, so it should cache its result.
    """

    def __init__(self, corpus: Corpus, live: Model, make_probes: MakeProbes) -> None:
        self._corpus = corpus
        self._live = live
        self._make_probes = make_probes

    @cached_property
    def probed(self) -> list[Probed]:
        """The live model's reliance on each term, the worst first."""
        return [self._reliances.probed[probe_number] for probe_number in self._reliances.order]

    def tests(self, model: Model) -> list[Check]:
        """Test whether a model's reliance on each term is within its allowance. The order is that of `probed`."""
        probes, _ = self._make_probes()
        erased = [is_erased(model, self._corpus, probe) for probe in probes]
        checks = self._reliances.checks([self._reactions(model)], erased)
        return [checks[probe_number] for probe_number in self._reliances.order]

    @cached_property
    def _reliances(self) -> Reliances:
        """The live model's reliance on the terms, which sets their allowances."""
        probes, neutral_probes = self._make_probes()
        reactions = self._reactions(self._live)

        def reactions_to_neutral_words() -> list[Reactions]:
            rows = probe_rows(self._live, self._corpus, reactions.rows, len(neutral_probes))
            return [reactions_to(self._live, self._corpus, rows, neutral_probes, neutral_probes)]

        return Reliances(self._corpus, probes, [reactions], reactions_to_neutral_words, self._live.pretrained)

    def _reactions(self, model: Model) -> Reactions:
        probes, neutral_probes = self._make_probes()
        rows = probe_rows(model, self._corpus, choosing_rows(self._corpus), len(probes))
        return reactions_to(model, self._corpus, rows, probes, neutral_probes)


class Contest:
    """Judges every remedy of one fix on the same sets of rows."""

    def __init__(self, corpus: Corpus, taught: LabelledRows, sets: Sequence[EvalSet]) -> None:
        self._corpus = corpus
        self.taught = taught
        self.sets = sets
        self._entrants: dict[RepairedModel, Entrant] = {}

    def teaching(self, taught: LabelledRows) -> "Contest":
        """Return a contest on the same rows of the corpus, with other rows of the user's."""
        corpus_sets = [eval_set for eval_set in self.sets if eval_set.kind not in (Kind.PRODUCTION, Kind.COMPLAINTS)]
        return Contest(self._corpus, taught, [taught.production_set, taught.complaint_set, *corpus_sets])

    def answers_of(self, model: Model, known: Run | None = None) -> dict[EvalSet, Answers]:
        """Return a model's answers to every set, under its own thresholds. It is run only where none are `known`."""
        known = known or {}
        logits = _logits_by_set(model, [eval_set for eval_set in self.sets if eval_set not in known])
        return {
            eval_set: known[eval_set] if eval_set in known else Answers.of(model.head, logits[eval_set])
            for eval_set in self.sets
        }

    def entrant(self, remedy: RepairedModel) -> Entrant:
        """Run a remedy's model on every set, once. The production rows are judged by its cross-fitted logits."""
        if remedy in self._entrants:
            return self._entrants[remedy]
        production = self.taught.production_set
        other_sets = [eval_set for eval_set in self.sets if eval_set.kind != Kind.PRODUCTION]
        logits = {production: remedy.held_out} | _logits_by_set(remedy.model, other_sets)
        in_sample = None if remedy.name == THRESHOLD else remedy.model.logits(production.rows)
        self._entrants[remedy] = Entrant(remedy, logits, in_sample)
        return self._entrants[remedy]

    def entrants(self, remedies: Sequence[RepairedModel], live: CandidateModel, goal: Goal) -> list[Entrant]:
        """Return each remedy with one blend: the strongest at which any of them keeps every label, or else the first.

        Every further candidate takes a share of the allowance for luck, so a milder blend enters only where needed.
        """

        def with_blends_of(share: float) -> list[Entrant]:
            return [self.entrant(remedy) for remedy in remedies if remedy.share in (1, share)]

        @cache
        def keeps_labels(entrant: Entrant) -> bool:
            return self._assessment(self.candidate(entrant, live.saved, goal), live, goal).keeps_labels

        shares = sorted({remedy.share for remedy in remedies} - {1}, reverse=True)
        for share in shares:
            if any(map(keeps_labels, with_blends_of(share))):
                return with_blends_of(share)
        return with_blends_of(max(shares, default=1))

    def steered(
        self, remedies: Sequence[RepairedModel], steering: Steering, live: CandidateModel, goal: Goal
    ) -> list[Entrant]:
        """Return the remedies whose thresholds can suit both the last review and the corpus.

        If none can, their blends are tried, ever nearer the live model. The nearest are returned even if none suits.
        """
        entrants: list[Entrant] = []
        for share in sorted({remedy.share for remedy in remedies}, reverse=True):
            entrants = [self.entrant(steering.steered(remedy)) for remedy in remedies if remedy.share == share]
            allowed = []
            for entrant in entrants:
                candidate = self.candidate(entrant, live.saved, goal)
                # No label of a review could save a candidate that loses on the corpus's rows.
                recalls = self._assessment(candidate, live, goal).recalls
                loses_a_label = any(recall.status == Status.FAILED for recall in recalls)
                if not loses_a_label and steering.allows(entrant.remedy, candidate.head):
                    allowed.append(entrant)
            if allowed:
                return allowed
        return entrants

    def candidate(self, entrant: Entrant, live: Run, goal: Goal) -> CandidateModel:
        """Return an entrant as a candidate, under the thresholds that keep the claims beside the live model."""
        remedy = entrant.remedy
        has_learned_the_corpus = remedy.recipe.on_every_row
        folds = self.taught.folds[self.taught.is_production]
        seeks_gain = not remedy.is_steered
        head, run = with_thresholds(
            goal, remedy.starting_head, live, entrant.logits, folds, has_learned_the_corpus, seeks_gain
        )
        if entrant.in_sample is not None:
            production = self.taught.production_set
            in_sample = Answers.of(remedy.starting_head, head.shifted(entrant.in_sample))
            run = {**run, production: _worse_of(run[production], in_sample, production)}
        return CandidateModel(
            name=remedy.name,
            model=shifted_id(remedy.weights, head.shifts),
            head=head,
            runs=[run],
            has_learned=entrant.in_sample is not None,
            promise=remedy.promise,
            has_learned_the_corpus=has_learned_the_corpus,
        )

    def decided(
        self, live: CandidateModel, entrants: Sequence[Entrant], goal: Goal, tester: TermTester
    ) -> tuple[Round, list[CandidateModel]]:
        """Judge the entrants against the live model. Return the round, and the candidate of each entrant.

        The terms are tested only where less reliance on them is the goal.
        """
        candidates = [self.candidate(entrant, live.saved, goal) for entrant in entrants]
        if goal.metric != RELIANCE:
            return evaluate(live, candidates, self.sets, goal), candidates
        tested = []
        for entrant, candidate in zip(entrants, candidates, strict=True):
            model = entrant.remedy.model.with_shifts(candidate.head.shifts)
            tested.append(replace(candidate, term_tests=tester.tests(model)))
        return evaluate(live, tested, self.sets, goal, tester.probed), tested

    def led_for_review(self, proof: Round, live: CandidateModel, candidates: Sequence[CandidateModel]) -> Round:
        """Return a round without a gain, led by the best candidate whose gain a review could still show.

        That is one which keeps the second claim already, and is not simply the live model.
        """
        if proof.leader is None or proof.leader.gain.status == Status.PASSED:
            return proof
        provable = [
            (candidate, assessment)
            for candidate, assessment in zip(candidates, proof.assessments, strict=True)
            if assessment.keeps_all and assessment.gain.status == Status.UNKNOWN and candidate.model != live.model
        ]
        return replace(proof, leading=best_of(live, provable, self.sets, proof.goal)) if provable else proof

    def trade(
        self, live: CandidateModel, entrants_under: EntrantsUnder, goal: Goal, proven: CandidateModel | None
    ) -> Round | None:
        """Return the round under the least of some greater tolerances that proves a repair, if any does.

        If one is `proven` under the goal's own tolerance, the other must do clearly better. It must also make up half
        of what the tolerance costs, so that a small gain does not hide a large one.
        """
        production = self.taught.production_set
        least_gain = 0.0
        if proven:
            rivals = map(self._without_thresholds, entrants_under(goal))
            gaps = [lead(goal, production, rival, proven) for rival in rivals]
            clear_gains = [gap.size for gap in gaps if gap.is_clear]
            if not clear_gains:
                return None
            least_gain = max(clear_gains) / 2

        for tolerance in GREATER_TOLERANCES:
            if tolerance <= goal.tolerance:
                continue
            laxer_goal = replace(goal, tolerance=tolerance)
            candidates = [self.candidate(entrant, live.saved, laxer_goal) for entrant in entrants_under(laxer_goal)]
            proof = evaluate(live, candidates, self.sets, laxer_goal)
            if proof.outcome != "repair":
                continue
            if proven is None:
                return proof
            leader = next(candidate for candidate in candidates if candidate.name == proof.leading)
            gap = lead(goal, production, leader, proven)
            if gap.is_clear and gap.size >= least_gain:
                return proof
        return None

    def _assessment(self, candidate: CandidateModel, live: CandidateModel, goal: Goal) -> Assessment:
        """Test the claims of one candidate, as if it were the only one."""
        [assessment] = evaluate(live, [candidate], self.sets, goal).assessments
        return assessment

    def _without_thresholds(self, entrant: Entrant) -> CandidateModel:
        """Return an entrant as a candidate that has answered only the production rows, under no new threshold."""
        remedy = entrant.remedy
        head = remedy.starting_head
        answers = Answers.of(head, head.shifted(remedy.held_out))
        return CandidateModel(remedy.name, remedy.weights, head, [{self.taught.production_set: answers}])


def _worse_of(cross_fitted: Answers, in_sample: Answers, production: EvalSet) -> Answers:
    """Return the folds' decisions, or the saved model's if it does worse than they do on the very rows that taught it.

    Training is partly luck, and a threshold that suits the folds' models may not suit the one that is saved.
    """
    right_in_sample = production.is_right(in_sample) @ production.weights
    right_cross_fitted = production.is_right(cross_fitted) @ production.weights
    if right_in_sample < right_cross_fitted:
        return replace(in_sample, logits=cross_fitted.logits)
    return cross_fitted


def _logits_by_set(model: Model, sets: Sequence[EvalSet]) -> dict[EvalSet, RowsByLabels]:
    """Run a model on each set. A set that is part of another must come after it."""
    logits: dict[EvalSet, RowsByLabels] = {}
    for eval_set in sets:
        if eval_set.part_of:
            whole_set, rows = eval_set.part_of
            logits[eval_set] = logits[whole_set][rows]
        elif eval_set.kind == Kind.COMPLAINTS:
            # Every complaint must be right once the model is saved, so rounding may not decide one.
            with model.in_full_precision():
                logits[eval_set] = model.logits(eval_set.rows)
        else:
            logits[eval_set] = model.logits(eval_set.rows)
    return logits
