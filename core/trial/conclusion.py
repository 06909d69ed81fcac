"""From the predictions of every arm to the record of a trial."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import RowMask
from ..corpus.corpus import Corpus
from ..corpus.labels import Categories
from ..features.filter import filter_of
from ..gate.decision import cheapest_of_the_best, decide, hopefuls
from ..gate.goals import Goal
from ..gate.records import Check
from ..gate.rule import Contender, harms, mends_complaints
from ..metrics.comparison import Comparison
from ..metrics.further_rows import FurtherRows
from ..models.heads import head_for
from ..patch.proof import PRODUCTION, VALIDATION, Proof
from .arms import Arms
from .plan import Plan, TrialData
from .predictions import Facts, Predictions
from .recipes import Treatment
from .results import Arm, FileUse, Trial, Turn, Turns
from .risers import tied_words
from .settling import Run

_EXAMPLES = 4


@dataclass(frozen=True)
class Reporting:
    """What changes how predictions are scored, and no model."""

    columns: Mapping[str, Categories]
    """Of the corpus, to slice the test rows by."""
    judged: Collection[str] = ()


def conclude(
    data: TrialData, plan: Plan, runs: Mapping[Treatment, Sequence[Run]], proof: Proof, reporting: Reporting
) -> tuple[Trial, set[str]]:
    """With the names of the remedies that could win, if they had more seeds."""
    corpus, goal = data.corpus, proof.goal
    predictions = {treatment: [run.predictions for run in seeds] for treatment, seeds in runs.items()}
    scorer = Arms(data, predictions, proof.positive, reporting.columns)
    contenders = {treatment: _contender(treatment, runs, scorer, proof) for treatment in runs}
    remedies = [contenders[treatment] for treatment in runs if treatment.role == "remedy"]
    probed = [scorer.reliance.probed[at] for at in scorer.reliance.order]
    decision = decide(contenders[Treatment()], remedies, goal, probed)
    tied, arms = tied_words(corpus, data.probes) - set(reporting.judged), []
    for treatment, seeds in runs.items():
        arm = scorer.arm(treatment, [run.id for run in seeds], tied)
        arm = _with_rulings(arm, treatment, contenders, scorer.comparison, goal)
        threshold = seeds[0].predictions.head.threshold(proof.positive) if seeds[0].recipe.shifts else None
        arms.append(replace(arm, tests=decision.tests.get(arm.name, []), threshold=threshold))
    by_name, has_term = (
        {treatment.name: treatment for treatment in runs},
        filter_of(corpus.rows, data.terms).holds(corpus.rows),
    )
    leading, is_repair = decision.leading, decision.outcome == "repair"
    of_data = [remedy for remedy in remedies if not by_name[remedy.name].treats_model and is_repair]
    of_data = [remedy for remedy in of_data if all(test.passed for test in decision.tests[remedy.name])]
    exportable = (
        leading
        if any(remedy.name == leading for remedy in of_data)
        else of_data and cheapest_of_the_best(of_data, goal).name
    )
    trial = Trial(
        model=plan.spec.name,
        terms=list(data.terms),
        seeds=list(plan.seeds),
        rows_with_terms={"train": int(has_term[corpus.train].sum()), "test": int(has_term[corpus.test].sum())},
        arms=arms,
        outcome=decision.outcome,
        recommended=leading if is_repair else None,
        leading=leading,
        exportable=exportable or None,
        reason=decision.reason,
        goal=goal,
        complaints=len(data.taught.complaints),
        positive=goal.label,
        probes=probed,
        files=list(map(_file_use, data.files)),
        turns=_turns(corpus, has_term, predictions[Treatment()][0], predictions[by_name[leading]][0])
        if leading
        else None,
        left_out=plan.left_out,
        warnings=plan.warnings,
        recipes={run.id: run.recipe for seeds in runs.values() for run in seeds},
    )
    return trial, hopefuls(remedies, decision, goal)


def _contender(treatment: Treatment, runs: Mapping[Treatment, Sequence[Run]], scorer: Arms, proof: Proof) -> Contender:
    """The production rows that choose come before those that report, since the goal is measured on the first."""
    first, original, facts = runs[treatment][0], runs[Treatment()], runs[treatment][0].predictions.facts
    seeds = [
        proof.figures(run.held_out, base.held_out) | judged
        for run, base, judged in zip(runs[treatment], original, scorer.judged(treatment), strict=False)
    ]
    return Contender(
        treatment.name,
        {place: [seed[place] for seed in seeds] for place in seeds[0]},
        proof.figures(first.predictions.chances[-1], original[0].held_out),
        (not treatment.treats_model, bool(first.recipe.patch), *data_cost(facts)),
        facts.effective_rows,
        scorer.term_tests(treatment),
        [Check("verdict", term, False, text) for term, text in treatment.overreach().items()],
    )


def data_cost(facts: Facts) -> tuple[float, ...]:
    """A lost row costs more than an edited one. The loss counts in tenths, since a few rows are never missed."""
    return bool(facts.edits), round(1 - facts.effective_rows, 1), facts.rows_changed


def _with_rulings(
    arm: Arm, treatment: Treatment, contenders: Mapping[Treatment, Contender], comparison: Comparison, goal: Goal
) -> Arm:
    contender, original = contenders[treatment], contenders[Treatment()]
    sides = [
        contender,
        original,
        *(other for it, other in contenders.items() if it.control and replace(it, control=None) == treatment),
    ]
    chosen = [place for place in contender.places("production") if place.name == PRODUCTION]
    return replace(
        arm,
        choice=comparison.metrics(*(side.figures[chosen[0]] for side in sides)) if chosen else {},  # type: ignore[arg-type]
        harms=[harm for harm in harms(contender, original, goal) if harm.file not in (VALIDATION, PRODUCTION)],
        wrong_complaints=next((test.facts["wrong"] for test in mends_complaints(contender)), None),
    )


def _file_use(file: FurtherRows) -> FileUse:
    choosing, reporting = map(len, file.halves())
    return FileUse(file.name, reporting, len(file) - choosing - reporting, choosing, not len(file.unseen))


def _turns(corpus: Corpus, has_term: RowMask, baseline: Predictions, remedied: Predictions) -> Turns:
    """The examples are distinct texts, and those with a filter term come first."""
    before, after = np.zeros((2, len(corpus)), np.int64)
    before[corpus.test], after[corpus.test] = (
        head_for(corpus.task).decide_by_chance(run.chances[1]) for run in (baseline, remedied)
    )
    changed = np.random.default_rng(0).permutation(np.flatnonzero(corpus.task.moved(before, after)))
    changed = changed[np.argsort(~has_term[changed], kind="stable")]
    fixed, broken = (changed[corpus.task.is_right(said[changed], changed)] for said in (after, before))
    examples = [
        Turn(
            row + 1,
            corpus.task.spelled(np.array([row]))[0],
            corpus.task.named(int(before[row])),
            corpus.task.named(int(after[row])),
        )
        for rows in (fixed, broken)
        for row in corpus.one_a_group(rows)[:_EXAMPLES].tolist()
    ]
    return Turns(len(fixed), len(broken), examples)
