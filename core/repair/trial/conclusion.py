"""Judges the finished arms of a trial, and turns them into its record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import Categories
from despur.core.display import percent
from despur.core.models.heads import head_for
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.evaluate import best_of, evaluate
from despur.core.proof.evidence import CandidateModel, Kind, of_kind
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.metrics.comparison import Comparison
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.metrics.figures import Figures
from despur.core.proof.metrics.records import Metrics
from despur.core.proof.round import Assessment, Round, Status
from despur.core.terms.filter import filter_of

from .arms import ArmScorer
from .finishing import ArmRun
from .plan import Plan, TrialData
from .predictions import TEST, Facts, Predictions
from .recipes import REMEDY, UNTREATED, Treatment
from .results import Arm, FileUse, Trial, TurnedRow, TurnedRows
from .risers import tied_words
from .sets import TrialSets

LEAST_EFFECTIVE_ROWS = 0.2
"""The share of the training rows whose worth a remedy must keep. One that leaves less has repaired another corpus."""
# How many mended test rows the record shows, and how many broken ones.
_MOST_EXAMPLES = 4

Assessed = tuple[CandidateModel, Assessment]
"""A remedy's candidate, and how it fared in the round."""


@dataclass(frozen=True)
class Reporting:
    """The settings that change how a trial is reported, but none of its models."""

    columns: Mapping[str, Categories]
    """The columns of the corpus to slice the test rows by."""
    judged: Collection[str] = ()
    """The terms that have a verdict already, and so are not reported as risers."""


def conclude(
    data: TrialData,
    plan: Plan,
    runs_by_arm: Mapping[Treatment, Sequence[ArmRun]],
    sets: TrialSets,
    reporting: Reporting,
) -> tuple[Trial, set[str]]:
    """Return the record, which is not yet worded, and the names of the remedies that could win with more seeds."""
    corpus, goal = data.corpus, sets.goal
    predictions = {treatment: [run.predictions for run in runs] for treatment, runs in runs_by_arm.items()}
    scorer = ArmScorer(data, predictions, corpus.classes.index(goal.label), reporting.columns)
    candidates = {treatment: _candidate(data, treatment, runs, scorer) for treatment, runs in runs_by_arm.items()}
    live = candidates[UNTREATED]
    remedies = [candidate for treatment, candidate in candidates.items() if treatment.role == REMEDY]
    probed = [scorer.reliance.probed[probe_number] for probe_number in scorer.reliance.order]
    proof = evaluate(live, remedies, sets.all, goal, probed)
    assessed = list(zip(remedies, proof.assessments, strict=True))

    possible_risers = tied_words(corpus, data.probes) - set(reporting.judged)
    arms = _arms(data, runs_by_arm, candidates, scorer, sets, possible_risers)
    treatments_by_name = {treatment.name: treatment for treatment in runs_by_arm}
    has_term = filter_of(corpus.rows, data.terms).holds(corpus.rows)
    turned_rows = None
    if proof.leading:
        leading = treatments_by_name[proof.leading]
        turned_rows = _turned_rows(corpus, has_term, predictions[UNTREATED][0], predictions[leading][0])

    trial = Trial(
        model=plan.spec.name,
        terms=list(data.terms),
        seeds=list(plan.seeds),
        rows_with_terms={"train": int(has_term[corpus.train].sum()), "test": int(has_term[corpus.test].sum())},
        arms=arms,
        outcome=proof.outcome,
        recommended=proof.leading if proof.outcome == "repair" else None,
        leading=proof.leading,
        exportable=_best_remedy_of_the_data(proof, live, assessed, treatments_by_name, sets),
        proof=proof,
        goal=goal,
        complaints=len(data.taught.complaints),
        positive=goal.label if goal.shows_rates else None,
        probes=probed,
        files=[_file_use(file) for file in data.files],
        turns=turned_rows,
        left_out=plan.left_out,
        warnings=plan.warnings,
        recipes={run.id: run.recipe for runs in runs_by_arm.values() for run in runs},
    )
    return trial, _contenders(proof, live, assessed, sets)


def data_cost(facts: Facts) -> tuple[float, ...]:
    """Return what a remedy of the data costs the user, as a key by which the least wins among equals.

    An edit before every prediction costs most, then lost rows, and then edited ones. The loss counts in tenths, since a
    few rows are never missed.
    """
    edits_input = bool(facts.edits)
    lost_share = round(1 - facts.effective_rows, 1)
    return edits_input, lost_share, facts.rows_changed


def _candidate(data: TrialData, treatment: Treatment, runs: Sequence[ArmRun], scorer: ArmScorer) -> CandidateModel:
    """Return an arm as a candidate. Its first run is the model that would be saved."""
    saved = runs[0]
    return CandidateModel(
        name=treatment.name,
        model=saved.id,
        head=saved.predictions.head,
        runs=[run.answers for run in runs],
        term_tests=scorer.term_tests(treatment),
        objections=_objections(data, treatment, saved),
        cost=() if treatment.treats_model else data_cost(saved.predictions.facts),
    )


def _objections(data: TrialData, treatment: Treatment, saved: ArmRun) -> list[Check]:
    """Return the tests that an arm must pass whatever its figures are."""
    objections = [Check(CheckKind.VERDICT, term, False, text) for term, text in treatment.overreach().items()]
    effective_rows = saved.predictions.facts.effective_rows
    if effective_rows < 1:
        text = f"it keeps the worth of {percent(effective_rows)} of the training rows"
        objections.append(Check(CheckKind.ROWS, "training rows", effective_rows >= LEAST_EFFECTIVE_ROWS, text))
    if saved.recipe.patch and data.taught.complaints and not data.taught.production:
        text = "it learned from the complaints, and no production rows show what that costs"
        objections.append(Check.unknown(CheckKind.GOAL, "production rows", text))
    return objections


def _best_remedy_of_the_data(
    proof: Round,
    live: CandidateModel,
    assessed: Sequence[Assessed],
    treatments_by_name: Mapping[str, Treatment],
    sets: TrialSets,
) -> str | None:
    """Return the name of the best remedy that passes and can be exported as training rows, if there is one."""
    if proof.outcome != "repair":
        return None
    exportable = [
        (candidate, assessment)
        for candidate, assessment in assessed
        if assessment.passes and not treatments_by_name[candidate.name].treats_model
    ]
    if not exportable:
        return None
    if treatments_by_name[str(proof.leading)].treats_model:
        return best_of(live, exportable, sets.all, sets.goal)
    return proof.leading


def _contenders(proof: Round, live: CandidateModel, assessed: Sequence[Assessed], sets: TrialSets) -> set[str]:
    """Return the leading remedy and, while none passes, the best of its rivals that more seeds could help.

    A leader that falls behind with more seeds hands them on to the next.
    """
    if proof.outcome == "leave" or proof.leading is None:
        return set()
    rivals = [
        (candidate, assessment)
        for candidate, assessment in assessed
        if candidate.name != proof.leading
        and assessment.gain.status == Status.UNKNOWN
        and all(test.passed for test in assessment.tests)
    ]
    if proof.outcome == "repair" or not rivals:
        return {proof.leading}
    return {proof.leading, best_of(live, rivals, sets.all, sets.goal)}


def _arms(
    data: TrialData,
    runs_by_arm: Mapping[Treatment, Sequence[ArmRun]],
    candidates: Mapping[Treatment, CandidateModel],
    scorer: ArmScorer,
    sets: TrialSets,
    possible_risers: Collection[str],
) -> list[Arm]:
    """Return the record of each arm: the scorer's, with its threshold and its figures on the user's own rows."""
    arms = []
    for treatment, runs in runs_by_arm.items():
        arm = scorer.arm(treatment, [run.id for run in runs], possible_risers)
        arm = replace(arm, choice=_production_metrics(treatment, candidates, scorer.comparison, sets))
        complaints = complaint_counts(sets.all, candidates[UNTREATED].saved, candidates[treatment].saved)
        if complaints.rows:
            arm = replace(arm, wrong_complaints=complaints.wrong_after)
        if runs[0].recipe.shifts and sets.goal.shows_rates:
            positive = data.corpus.classes.index(sets.goal.label)
            arm = replace(arm, threshold=runs[0].predictions.head.threshold(positive))
        arms.append(arm)
    return arms


def _production_metrics(
    treatment: Treatment, candidates: Mapping[Treatment, CandidateModel], comparison: Comparison, sets: TrialSets
) -> Metrics:
    """Return an arm's metrics on the production rows that choose, beside those of the baseline and its control."""
    production = of_kind(sets.all, Kind.PRODUCTION)
    if not production:
        return {}
    live = candidates[UNTREATED]

    def figures_by_seed(candidate: CandidateModel) -> list[Figures]:
        return [
            production.figures(sets.goal.label, run[production], live_run[production])
            for run, live_run in zip(candidate.runs, live.runs, strict=False)
        ]

    control = treatment.control_among(candidates)
    return comparison.metrics(
        figures_by_seed(candidates[treatment]),
        figures_by_seed(live),
        figures_by_seed(candidates[control]) if control else (),
    )


def _file_use(file: EvalFile) -> FileUse:
    """Count what the rows of a further file were used for."""
    choosing_rows, reporting_rows = file.halves()
    return FileUse(
        name=file.name,
        rows=len(reporting_rows),
        shared=len(file) - len(choosing_rows) - len(reporting_rows),
        choosing=len(choosing_rows),
        is_trained_on=not len(file.unseen),
    )


def _turned_rows(corpus: Corpus, has_term: RowMask, baseline: Predictions, remedied: Predictions) -> TurnedRows:
    """Count the test rows that a remedy mends and breaks. The examples are distinct, and those with a term lead."""
    task = corpus.task
    head = head_for(task)
    # These span the corpus, and agree outside the test rows.
    before, after = np.zeros((2, len(corpus)), np.int64)
    before[corpus.test] = head.decide_by_probability(baseline.probabilities[TEST])
    after[corpus.test] = head.decide_by_probability(remedied.probabilities[TEST])

    changed_rows = np.random.default_rng(0).permutation(np.flatnonzero(task.moved(before, after)))
    changed_rows = changed_rows[np.argsort(~has_term[changed_rows], kind="stable")]
    mended_rows = changed_rows[task.is_right(after[changed_rows], changed_rows)]
    broken_rows = changed_rows[task.is_right(before[changed_rows], changed_rows)]

    examples = []
    for rows in (mended_rows, broken_rows):
        shown_rows = corpus.one_per_group(rows)[:_MOST_EXAMPLES]
        for row, label in zip(shown_rows.tolist(), task.spelled(shown_rows), strict=True):
            examples.append(TurnedRow(row + 1, label, task.named(int(before[row])), task.named(int(after[row]))))
    return TurnedRows(len(mended_rows), len(broken_rows), examples)
