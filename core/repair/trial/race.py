"""Runs a trial as a race: one seed for each remedy, more for those that can still win, and a control for the best."""

from collections.abc import Callable, Collection, Sequence

from despur.core.proof.goal import Goal

from .conclusion import Reporting, conclude
from .finishing import ArmFinisher, ArmRun, ModelSource
from .plan import Plan, TrialData
from .recipes import UNTREATED, Recipe, Treatment
from .results import Trial
from .sets import TrialSets

Train = Callable[[Sequence[Recipe]], dict[Recipe, ArmRun]]
"""Trains the model of each recipe, or loads its predictions from a cache."""

SeedCounts = dict[Treatment, int]
"""How many of the plan's seeds each arm is trained with. An arm that is missing is not trained."""


def race(data: TrialData, plan: Plan, train: Train, goal: Goal, models: ModelSource, reporting: Reporting) -> Trial:
    """Train and compare the arms until none earns more seeds. A plan that is not raced gives every arm every seed."""
    seed_counts = _first_seed_counts(plan)
    runs: dict[Recipe, ArmRun] = {}
    finisher: ArmFinisher | None = None
    while True:
        recipes_by_arm = {
            arm: plan.recipes_of(arm)[: seed_counts[arm]] for arm in plan.treatments if arm in seed_counts
        }
        untrained = [recipe for recipes in recipes_by_arm.values() for recipe in recipes if recipe not in runs]
        runs |= train(untrained)
        runs_by_arm = {arm: [runs[recipe] for recipe in recipes] for arm, recipes in recipes_by_arm.items()}

        if finisher is None:
            sets = TrialSets(data, goal, baseline=runs_by_arm[UNTREATED][0].predictions)
            finisher = ArmFinisher(data, plan, sets, models)
        trial, contenders = conclude(data, plan, finisher.finish(runs_by_arm), finisher.sets, reporting)

        next_counts = _next_seed_counts(plan, seed_counts, contenders, trial.leading)
        if next_counts == seed_counts:
            return trial
        seed_counts = next_counts


def _first_seed_counts(plan: Plan) -> SeedCounts:
    if plan.is_raced:
        return {arm: 1 for arm in plan.treatments if not arm.control}
    return dict.fromkeys(plan.treatments, len(plan.seeds))


def _next_seed_counts(plan: Plan, counts: SeedCounts, contenders: Collection[str], leading: str | None) -> SeedCounts:
    """Give every seed to the baseline and to the contenders, and a first seed to the leading remedy's control."""
    next_counts = dict(counts)
    for arm in plan.treatments:
        if arm not in counts:
            if arm.without_control().name == leading:
                next_counts[arm] = 1
        elif arm.remedy is None or arm.name in contenders:
            next_counts[arm] = len(plan.seeds)
    return next_counts
