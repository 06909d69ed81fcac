"""Runs a trial as a race: one seed for each remedy, more for those that can still win, and a control for the best."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from despur.core.proof.goal import Goal

from .conclusion import Reporting, conclude
from .plan import Plan, TrialData
from .recipes import Recipe, Treatment
from .results import Trial
from .sets import TrialSets
from .settling import ArmRun, ModelSource, Settler

Train = Callable[[Sequence[Recipe]], dict[Recipe, ArmRun]]


def race(data: TrialData, plan: Plan, train: Train, goal: Goal, shelf: ModelSource, reporting: Reporting) -> Trial:
    """A plan that is not raced gives every arm every seed."""
    every, runs, settler = len(plan.seeds), dict[Recipe, ArmRun](), None
    seeds = {arm: 1 if plan.is_raced else every for arm in plan.treatments if not (plan.is_raced and arm.control)}
    while True:
        recipes = {arm: plan.recipes_of(arm)[: seeds[arm]] for arm in plan.treatments if arm in seeds}
        runs |= train([recipe for listed in recipes.values() for recipe in listed if recipe not in runs])
        trained = {arm: [runs[recipe] for recipe in listed] for arm, listed in recipes.items()}
        settler = settler or Settler(data, plan, TrialSets(data, goal, trained[Treatment()][0].predictions), shelf)
        trial, hopefuls = conclude(data, plan, settler.settled(trained), settler.sets, reporting)
        more = {arm: every for arm in seeds if arm.remedy is None or arm.name in hopefuls}
        more |= {
            arm: 1 for arm in plan.treatments if arm not in seeds and replace(arm, control=None).name == trial.leading
        }
        if seeds == (seeds := seeds | more):
            return trial
