"""From the tests of every remedy to the outcome, with its reason and with what would settle a doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..display import counted, percent
from ..metrics.bootstrap import difference, mean_value
from ..metrics.comparison import gain
from ..metrics.registry import METRICS
from .goals import LEAST_COMPLAINTS, LEAST_PRODUCTION, RELIANCE, Goal
from .harm import LEAST_LOSS
from .records import Check, Outcome, Probed
from .rule import LEAST_ROWS, Contender, goal_metric, merit_name, merits, missed_bounds, skill, tests_of

# Reliance that must be ruled out before a model is called free of a term.
_LARGE_RELIANCE = 0.1
# A remedy within this many standard errors of the best is as good.
_AS_GOOD = 1.0
_MOST_ROWS_TO_ASK_FOR = 2_000
_WAYS_ON = {
    "verdict": "Try a remedy that acts on one label, such as reweight.",
    "rows": "Mark fewer or narrower terms, or try a remedy that keeps the rows.",
    "skill": "Check the labels of those rows, or give more of them.",
    "eval": "No threshold that was tried keeps every bound. Loosen one, or label more production rows.",
    "harm": "If those rows share a shortcut, mark it. If the model was trained on them, label production rows.",
    "complaints": "Give more complaints or production rows like the ones that stay wrong.",
    "model": "Give complaints or production rows, to judge it by real errors, or mark what is left of the shortcut.",
    "data": "Mark what is left of the shortcut, or try another remedy.",
}


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    leading: str | None
    """The remedy that was chosen, or came closest."""
    reason: str
    tests: dict[str, list[Check]]
    """By remedy."""


def decide(original: Contender, remedies: Sequence[Contender], goal: Goal, probed: Sequence[Probed] = ()) -> Decision:
    tests = {remedy.name: tests_of(remedy, original, goal, len(remedies)) for remedy in remedies}
    if not remedies:
        return Decision("undecided", None, "No remedy could be tried.", tests)
    failed = {name: [test for test in made if not test.passed] for name, made in tests.items()}
    qualified = [remedy for remedy in remedies if not failed[remedy.name]]
    leading = (
        cheapest_of_the_best(qualified, goal)
        if qualified
        else min(remedies, key=lambda remedy: (_distance(failed[remedy.name]), -_merit(remedy, goal)))
    )
    if (goal.figure == RELIANCE or not qualified) and (settled := _without_a_remedy(original, remedies, goal, probed)):
        return Decision(settled[0], leading.name, settled[1], tests)
    if qualified:
        return Decision("repair", leading.name, _why(leading, qualified, goal, tests[leading.name]), tests)
    first = failed[leading.name][0]
    way = _WAYS_ON.get(first.test) or _more_rows(leading, original, goal, len(remedies))
    reason = f"No remedy qualifies. The closest is {leading.name}, but {_shortfall(first, original)}. {way}"
    return Decision("undecided", leading.name, reason, tests)


def _shortfall(failed: Check, original: Contender) -> str:
    """A remedy that falls short may still have done most of the work, so a reliance is set beside the original's."""
    facts = failed.facts
    was = next((it.facts for it in original.term_tests if it.term == failed.term), {})
    if failed.test == "model" and "flips" in was and "flips" in facts:
        share = f"{percent(facts['flips'], 0)} of {counted(facts['rows'], 'prediction')}"
        now = f"still changes {share}" if facts["label"] == was["label"] else f"now changes {share} the other way"
        return (
            f"'{failed.term}' {now}. It changed {percent(was['flips'], 0)} before, "
            f"and a repair must bring that down to {percent(facts['neutral_flips'] + facts['allowance'], 0)}"
        )
    subject = f"for '{failed.term}', " * (failed.test in ("model", "data"))
    return subject + failed.text + f", and the bound is {failed.term}" * (failed.test == "eval")


def cheapest_of_the_best(qualified: Sequence[Contender], goal: Goal) -> Contender:
    """The fourth step."""
    best = max(qualified, key=lambda remedy: _merit(remedy, goal))
    gaps = ((remedy, difference(merits(best, goal), merits(remedy, goal), _AS_GOOD)) for remedy in qualified)
    return min((remedy for remedy, gap in gaps if gap is None or gap.within_noise), key=lambda remedy: remedy.cost)


def hopefuls(remedies: Sequence[Contender], decision: Decision, goal: Goal) -> set[str]:
    """The leading remedy and, while none qualifies, its strongest rival of those that more seeds could help.

    A leader that falls behind with more seeds hands them on to the next.
    """
    if decision.outcome == "leave" or decision.leading is None:
        return set()
    if decision.outcome == "repair":
        return {decision.leading}
    failed = {name: {test.test for test in tests if not test.passed} for name, tests in decision.tests.items()}
    rivals = [it for it in remedies if failed[it.name] <= {"goal", "harm", "skill"} and it.name != decision.leading]
    [leading] = [remedy for remedy in remedies if remedy.name == decision.leading]
    # One that costs more must score higher to win.
    rivals = [rival for rival in rivals if rival.cost < leading.cost or _merit(rival, goal) > _merit(leading, goal)]
    return {leading.name, *(rival.name for rival in sorted(rivals, key=lambda it: -_merit(it, goal))[:1])}


def _merit(remedy: Contender, goal: Goal) -> float:
    return METRICS[merit_name(goal)].better * (mean_value(merits(remedy, goal)) or 0.0)


def _distance(failed: Sequence[Check]) -> tuple[bool, ...]:
    """A remedy that is no use is further from qualifying than one that misses the goal, or then a bound."""
    kinds = {test.test for test in failed}
    return bool(kinds & {"rows", "verdict"}), "skill" in kinds, bool(kinds & {"goal", "model"}), len(kinds) > 1


def _why(chosen: Contender, qualified: Sequence[Contender], goal: Goal, tests: Sequence[Check]) -> str:
    does = next((test.text for test in tests if test.test == "goal"), "the spurious terms no longer move the model")
    best = max(qualified, key=lambda remedy: _merit(remedy, goal))
    standing = (
        "It is the only remedy tried that qualifies"
        if len(qualified) == 1
        else f"It is the best of the {len(qualified)} remedies that qualify"
        if chosen is best
        else f"{best.name} scores a little higher, within the noise, but costs more"
    )
    return f"With {chosen.name}, {does}. {standing}."


def _without_a_remedy(
    original: Contender, remedies: Sequence[Contender], goal: Goal, probed: Sequence[Probed]
) -> tuple[Outcome, str] | None:
    """The outcome where there is nothing to repair, or no way to tell."""
    place = original.places(goal.on)[0]
    if goal.figure == RELIANCE:
        if place.size < LEAST_ROWS:
            rows = counted(place.size, "validation row")
            return "undecided", f"The spurious terms are in all but {rows}. Give labelled production rows to decide."
        if not skill(original, place).passed:
            reason = "On validation rows the original model does no better than chance, so no repair can be shown."
            return "undecided", f"{reason} Train a better model, or on more rows."
        return _without_reliance(probed)
    if goal.on == "complaints" and mean_value(merits(original, goal)) == 1:
        return "leave", "The model already gets every complaint right."
    has_grievance = missed_bounds(original, goal) or any(
        original.as_shipped(rows, "accuracy") != 1 for rows in original.places("complaints")
    )
    metrics = (goal_metric(remedy, original, goal, len(remedies)) for remedy in remedies)
    most = [max(METRICS[goal.figure].better * end for end in metric.interval or (-1, 1)) for metric in metrics]
    if max(most) < 2 * LEAST_LOSS and not has_grievance:
        return "leave", f"No remedy does better than the original model on {place.name}."
    return None


def _without_reliance(probed: Sequence[Probed]) -> tuple[Outcome, str] | None:
    """None if the original model surely relies on a term."""
    if any(map(_is_sure, probed)):
        return None
    doubtful = [term for term in probed if (term.reliance or 0) > term.allowance]
    doubtful += [term for term in probed if term.leans and (term.reliance or 0) + term.margin > _LARGE_RELIANCE]
    if not doubtful:
        return "leave", "The terms marked spurious change the model's predictions no more than ordinary words do."
    term = doubtful[0]
    return "undecided", (
        f"The validation rows cannot tell whether the model relies on {term.term}: it changes "
        f"{percent(term.reliance or 0)} ± {percent(term.margin)} of the predictions. "
        "A larger corpus or labelled production rows would decide."
    )


def _is_sure(term: Probed) -> bool:
    """Training labels that follow the term are evidence of their own, so the validation rows need show less."""
    reliance = term.reliance or 0.0
    return reliance > max(term.allowance, term.margin / 2) if term.leans else reliance - term.margin > term.allowance


def _more_rows(leading: Contender, original: Contender, goal: Goal, rivals: int) -> str:
    """An interval narrows as the root of the rows, and must come to well under the gain that was seen."""
    place, metric = original.places(goal.on)[0], goal_metric(leading, original, goal, rivals)
    won = gain(goal.figure, metric)
    if goal.on == "complaints" and place.size < LEAST_COMPLAINTS:
        more = 2 * LEAST_COMPLAINTS - place.size
        return f"Mark the cause as spurious, or give about {more} more complaints in other words."
    if goal.on == "corpus":
        return f"About {10 * LEAST_PRODUCTION} labelled production rows would decide."
    noun = "complaints" if goal.on == "complaints" else "labelled production rows"
    needed = (
        place.size * (1.2 * (metric.interval[1] - metric.interval[0]) / 2 / won) ** 2
        if metric.interval and won > 0
        else math.inf
    )
    if needed > place.size + _MOST_ROWS_TO_ASK_FOR:
        more = max(place.size, 10 * LEAST_PRODUCTION if goal.on == "production" else LEAST_PRODUCTION)
        return f"About {more:,} more {noun} would give a remedy more to learn from."
    return f"About {10 * math.ceil(max(needed - place.size, 10) / 10):,} more {noun} would decide."
