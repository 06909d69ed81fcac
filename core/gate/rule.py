"""The one rule, which `fix`, `trial` and `check` all call. It is a pure function of stored predictions.

A remedy is recommended only if it is usable, keeps every bound, improves the goal beyond the noise on rows that did
not teach it, and no cheaper remedy is as good.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..display import counted, percent
from ..metrics.bootstrap import Draws, deviations_for, mean_value
from ..metrics.comparison import Comparison, gain, harm_clause, moved
from ..metrics.figures import Figures
from ..metrics.records import Harm, Metric
from ..metrics.registry import meaning_of
from ..metrics.scored_sets import beats
from .bounds import Requirement
from .goals import RELIANCE, SWAY, Goal, Kind, Place
from .harm import harm_on
from .records import Check

LEAST_EFFECTIVE_ROWS = 0.2
"""Of the training rows. A remedy that leaves fewer has repaired another corpus."""
LEAST_ROWS = 10
# On fewer rows, even a good model could not show that it beats chance.
_ROWS_TO_SHOW_SKILL = {"corpus": 60, "production": 20}
# Sway can be measured very exactly, so a fall that is beyond the noise may still be too small to matter.
_LEAST_FALL_IN_SWAY = 0.2


@dataclass(frozen=True)
class Contender:
    """A remedy, or the original model."""

    name: str
    figures: Mapping[Place, Sequence[Figures]]
    """Seed by seed, each from a model that had not learned from those rows."""
    shipped: Mapping[Place, Figures] = field(default_factory=dict)
    """Of the model that would be saved, where it has learned from them."""
    cost: tuple[float, ...] = ()
    effective_rows: float = 1.0
    term_tests: Sequence[Check] = ()
    """Whether each spurious term still moves the model, or still gives the label away in its training rows."""
    objections: Sequence[Check] = ()
    """Ways in which it goes against the user's verdicts."""

    def places(self, *kinds: Kind) -> list[Place]:
        return [place for place in self.figures if place.kind in kinds]

    def draws(self, place: Place, metric: str) -> list[Draws]:
        return [run[metric] for run in self.figures[place]]

    def as_shipped(self, place: Place, metric: str) -> float | None:
        return self.shipped.get(place, self.figures[place][0])[metric].value


def tests_of(contender: Contender, original: Contender, goal: Goal, rivals: int = 1) -> list[Check]:
    """The first three steps. `rivals` is how many remedies were tried, since each has a chance of being lucky."""
    return [
        *usable(contender),
        *within_bounds(contender, original, goal),
        *improves(contender, original, goal, rivals),
    ]


def usable(contender: Contender) -> Iterator[Check]:
    yield from contender.objections
    if contender.effective_rows < 1:
        text = f"it keeps the worth of {percent(contender.effective_rows)} of the training rows"
        yield Check("rows", "training rows", contender.effective_rows >= LEAST_EFFECTIVE_ROWS, text)
    for place in (place for kind in _ROWS_TO_SHOW_SKILL for place in contender.places(kind)[:1]):  # type: ignore[arg-type]
        yield skill(contender, place)


def skill(contender: Contender, place: Place) -> Check:
    auc = mean_value(contender.draws(place, "auc"))
    if auc is None or place.size < _ROWS_TO_SHOW_SKILL[place.kind]:
        why = "have one label only" if auc is None and place.size else f"are too few ({place.size:,})"
        return Check.not_made("skill", place.name, f"the rows {why}, so no model could show that it beats chance")
    has_skill = beats(contender.figures[place], "auc", Draws.exactly(0.5))
    text = f"it {'beats' if has_skill else 'does no better than'} chance on {named(place)} (AUC {percent(auc)})"
    return Check("skill", place.name, has_skill, text)


def within_bounds(contender: Contender, original: Contender, goal: Goal) -> Iterator[Check]:
    for bound in goal.bounds:
        yield from keeps(contender, bound, goal.label)
    for harm in harms(contender, original, goal):
        text = f"it {'does' if harm.certain else 'may do'} harm on {harm.file}: {harm_clause(harm, goal.label)}"
        yield Check("harm", harm.file, False, text)
    yield from mends_complaints(contender)


def keeps(contender: Contender, bound: Requirement, label: str) -> Iterator[Check]:
    """On every file that has the labels for it, and else on the test rows."""

    def measured(*kinds: Kind) -> dict[Place, float]:
        values = {place: mean_value(contender.draws(place, bound.metric)) for place in contender.places(*kinds)}
        return {place: value for place, value in values.items() if value is not None}

    meaning, places = meaning_of(bound.metric, label), measured("production", "file") or measured("test")
    if not places:
        yield Check("eval", str(bound), False, f"{meaning} is undefined on every set of rows")
    for place, mean in places.items():
        shipped = contender.as_shipped(place, bound.metric)
        value = shipped if bound.holds(mean) and shipped is not None and not bound.holds(shipped) else mean
        facts = {"file": place.name, "metric": bound.metric, "value": value, "label": label}
        text = f"{meaning} is {percent(value)} on {place.name} ({counted(place.size, 'row')})"
        yield Check("eval", str(bound), bound.holds(value), text, facts)


def missed_bounds(contender: Contender, goal: Goal) -> list[str]:
    """Their metrics."""
    return [bound.metric for bound in goal.bounds if not all(it.passed for it in keeps(contender, bound, goal.label))]


def harms(contender: Contender, original: Contender, goal: Goal) -> list[Harm]:
    places = contender.places("production", "file", "corpus")
    found = (harm_on(place, goal, contender.figures[place], original.figures[place]) for place in places)
    return list({harm.file: harm for harm in found if harm}.values())


def mends_complaints(contender: Contender) -> Iterator[Check]:
    for place in contender.places("complaints"):
        wrong = round((1 - (contender.as_shipped(place, "accuracy") or 0)) * place.size)
        passed = 2 * wrong <= place.size
        count, how = (place.size - wrong, "right") if passed else (wrong, "wrong")
        text = f"it gets {count:,} of {counted(place.size, 'complaint')} {how}"
        yield Check("complaints", place.name, passed, text, {"rows": place.size, "wrong": wrong})


def improves(contender: Contender, original: Contender, goal: Goal, rivals: int) -> Iterator[Check]:
    if goal.figure == RELIANCE:
        yield from contender.term_tests
        return
    # Keeping a bound that the original misses is a gain, even where it costs some of the goal's own metric.
    place, missed = contender.places(goal.on)[0], missed_bounds(original, goal)
    known = [it for it in missed if mean_value(original.draws(place, it)) is not None]
    figures = dict.fromkeys([*known[:1], goal.figure])
    tests = [_gains(contender, original, replace(goal, figure=it), rivals * len(figures)) for it in figures]
    yield next((test for test in reversed(tests) if test.passed), tests[0])


def _gains(contender: Contender, original: Contender, goal: Goal, rivals: int) -> Check:
    place, metric = contender.places(goal.on)[0], goal_metric(contender, original, goal, rivals)
    won, before = gain(goal.figure, metric), (metric.mean or 0) - (metric.change or 0)
    is_sure = metric.within_noise is False and place.size >= LEAST_ROWS * (goal.on != "complaints")
    passed = is_sure and won > _LEAST_FALL_IN_SWAY * before * (goal.figure == SWAY)
    remark = "" if passed or won <= 0 else ", which is too little" if is_sure else ", which could be luck"
    return Check("goal", goal.figure, passed, f"{measure(goal, place)} {moved(metric)}{remark}")


def goal_metric(contender: Contender, original: Contender, goal: Goal, rivals: int) -> Metric:
    return Comparison(deviations_for(rivals)).metric(merits(contender, goal), merits(original, goal))


def merits(contender: Contender, goal: Goal) -> list[Draws]:
    """What sets one remedy above another. Of those that end a reliance, the better model is the better remedy."""
    return contender.draws(contender.places(goal.on)[0], merit_name(goal))


def merit_name(goal: Goal) -> str:
    return "macro_f1" if goal.figure == RELIANCE else goal.figure


def measure(goal: Goal, place: Place) -> str:
    if goal.on == "complaints":
        return "the share of the complaints that it gets right without having seen them"
    return f"on {named(place)}, {meaning_of(merit_name(goal), goal.label)}"


def named(place: Place) -> str:
    return f"the {place.name}" if place.name.endswith(" rows") else place.name
