"""From the predictions of every arm to the record of a trial."""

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
from despur.core.proof.round import Assessment, Round, Status
from despur.core.terms.filter import filter_of

from .arms import Arms
from .plan import Plan, TrialData
from .predictions import Facts, Predictions
from .recipes import Treatment
from .results import Arm, FileUse, Trial, TurnedRow, TurnedRows
from .risers import tied_words
from .sets import TrialSets
from .settling import ArmRun

LEAST_EFFECTIVE_ROWS = 0.2
"""Of the training rows. A remedy that leaves fewer has repaired another corpus."""
_EXAMPLES = 4


@dataclass(frozen=True)
class Reporting:
    """What changes how predictions are scored, and no model."""

    columns: Mapping[str, Categories]
    """Of the corpus, to slice the test rows by."""
    judged: Collection[str] = ()


def conclude(
    data: TrialData, plan: Plan, runs: Mapping[Treatment, Sequence[ArmRun]], sets: TrialSets, reporting: Reporting
) -> tuple[Trial, set[str]]:
    """Return the record, which is not yet worded, and the names of the remedies that could win with more seeds."""
    corpus, goal = data.corpus, sets.goal
    predictions = {treatment: [run.predictions for run in seeds] for treatment, seeds in runs.items()}
    scorer = Arms(data, predictions, corpus.classes.index(goal.label), reporting.columns)
    candidates = {treatment: _candidate(data, treatment, seeds, scorer) for treatment, seeds in runs.items()}
    live = candidates[Treatment()]
    remedies = [candidate for treatment, candidate in candidates.items() if treatment.role == "remedy"]
    probed = [scorer.reliance.probed[at] for at in scorer.reliance.order]
    proof = evaluate(live, remedies, sets.all, goal, probed)

    tied, arms = tied_words(corpus, data.probes) - set(reporting.judged), []
    for treatment, seeds in runs.items():
        arm = scorer.arm(treatment, [run.id for run in seeds], tied)
        arm = _with_users_rows(arm, treatment, candidates, scorer.comparison, sets)
        if seeds[0].recipe.shifts and goal.shows_rates:
            arm = replace(arm, threshold=seeds[0].predictions.head.threshold(corpus.classes.index(goal.label)))
        arms.append(arm)
    by_name = {treatment.name: treatment for treatment in runs}
    has_term = filter_of(corpus.rows, data.terms).holds(corpus.rows)
    pairs = list(zip(remedies, proof.assessments, strict=True))
    leading, is_repair = proof.leading, proof.outcome == "repair"
    of_data = [pair for pair in pairs if is_repair and pair[1].passes and not by_name[pair[0].name].treats_model]
    exportable = None
    if of_data:
        exportable = best_of(live, of_data, sets.all, goal) if by_name[str(leading)].treats_model else leading
    turns = None
    if leading:
        turns = _turns(corpus, has_term, predictions[Treatment()][0], predictions[by_name[leading]][0])
    trial = Trial(
        model=plan.spec.name,
        terms=list(data.terms),
        seeds=list(plan.seeds),
        rows_with_terms={"train": int(has_term[corpus.train].sum()), "test": int(has_term[corpus.test].sum())},
        arms=arms,
        outcome=proof.outcome,
        recommended=leading if is_repair else None,
        leading=leading,
        exportable=exportable,
        proof=proof,
        goal=goal,
        complaints=len(data.taught.complaints),
        positive=goal.label if goal.shows_rates else None,
        probes=probed,
        files=list(map(_file_use, data.files)),
        turns=turns,
        left_out=plan.left_out,
        warnings=plan.warnings,
        recipes={run.id: run.recipe for seeds in runs.values() for run in seeds},
    )
    return trial, _hopefuls(proof, live, pairs, sets)


def _hopefuls(
    proof: Round, live: CandidateModel, pairs: list[tuple[CandidateModel, Assessment]], sets: TrialSets
) -> set[str]:
    """Return the leading remedy and, while none passes, the best of its rivals that more seeds could help.

    A leader that falls behind with more seeds hands them on to the next.
    """
    if proof.outcome == "leave" or proof.leading is None:
        return set()
    rivals = [
        (candidate, assessment)
        for candidate, assessment in pairs
        if candidate.name != proof.leading
        and assessment.gain.status == Status.UNKNOWN
        and all(test.passed for test in assessment.tests)
    ]
    if proof.outcome == "repair" or not rivals:
        return {proof.leading}
    return {proof.leading, best_of(live, rivals, sets.all, sets.goal)}


def _candidate(data: TrialData, treatment: Treatment, seeds: Sequence[ArmRun], scorer: Arms) -> CandidateModel:
    first, facts = seeds[0], seeds[0].predictions.facts
    objections = [Check(CheckKind.VERDICT, term, False, text) for term, text in treatment.overreach().items()]
    if facts.effective_rows < 1:
        text = f"it keeps the worth of {percent(facts.effective_rows)} of the training rows"
        objections.append(Check(CheckKind.ROWS, "training rows", facts.effective_rows >= LEAST_EFFECTIVE_ROWS, text))
    if first.recipe.patch and data.taught.complaints and not data.taught.production:
        why = "it learned from the complaints, and no production rows show what that costs"
        objections.append(Check.unknown(CheckKind.GOAL, "production rows", why))
    return CandidateModel(
        treatment.name,
        first.id,
        first.predictions.head,
        [run.answers for run in seeds],
        scorer.term_tests(treatment),
        objections,
        data_cost(facts) if not treatment.treats_model else (),
    )


def data_cost(facts: Facts) -> tuple[float, ...]:
    """A lost row costs more than an edited one. The loss counts in tenths, since a few rows are never missed."""
    return bool(facts.edits), round(1 - facts.effective_rows, 1), facts.rows_changed


def _with_users_rows(
    arm: Arm,
    treatment: Treatment,
    candidates: Mapping[Treatment, CandidateModel],
    comparison: Comparison,
    sets: TrialSets,
) -> Arm:
    """Add the figures on the production rows that choose, and on the complaints."""
    candidate, live = candidates[treatment], candidates[Treatment()]
    if rows := of_kind(sets.all, Kind.PRODUCTION):
        controls = [other for it, other in candidates.items() if it.control and replace(it, control=None) == treatment]
        by_seed = [
            [
                rows.figures(sets.goal.label, run[rows], old[rows])
                for run, old in zip(side.runs, live.runs, strict=False)
            ]
            for side in (candidate, live, *controls)
        ]
        arm = replace(arm, choice=comparison.metrics(by_seed[0], by_seed[1], by_seed[2] if controls else ()))
    complaints = complaint_counts(sets.all, live.saved, candidate.saved)
    return replace(arm, wrong_complaints=complaints.wrong_after if complaints.rows else None)


def _file_use(file: EvalFile) -> FileUse:
    choosing, reporting = map(len, file.halves())
    return FileUse(file.name, reporting, len(file) - choosing - reporting, choosing, not len(file.unseen))


def _turns(corpus: Corpus, has_term: RowMask, baseline: Predictions, remedied: Predictions) -> TurnedRows:
    """The examples are distinct texts, and those with a filter term come first."""
    before, after = np.zeros((2, len(corpus)), np.int64)
    before[corpus.test], after[corpus.test] = (
        head_for(corpus.task).decide_by_probability(run.chances[1]) for run in (baseline, remedied)
    )
    changed = np.random.default_rng(0).permutation(np.flatnonzero(corpus.task.moved(before, after)))
    changed = changed[np.argsort(~has_term[changed], kind="stable")]
    fixed, broken = (changed[corpus.task.is_right(said[changed], changed)] for said in (after, before))
    examples = [
        TurnedRow(
            row + 1,
            corpus.task.spelled(np.array([row]))[0],
            corpus.task.named(int(before[row])),
            corpus.task.named(int(after[row])),
        )
        for rows in (fixed, broken)
        for row in corpus.one_a_group(rows)[:_EXAMPLES].tolist()
    ]
    return TurnedRows(len(fixed), len(broken), examples)
