"""Decides a trial: repair, leave or undecided. No figure of a test row is read here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..display import counted, listed, percent
from ..metrics.comparison import LEAST_LOSS, gain, harm_on, is_loss
from ..metrics.records import Metric
from ..metrics.registry import meaning_of
from .results import Arm, LabelDoubt, Outcome, Probed

LEAST_VALIDATION_ROWS = 10
# Reliance that must be ruled out before a model is called free of a term.
_LARGE_RELIANCE = 0.1
_F1 = "validation_macro_f1"


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    leading: Arm | None
    """The remedy that was chosen, or came closest."""
    reason: str


@dataclass(frozen=True)
class Grounds:
    """What the validation rows show, beside the arms' own figures."""

    probes: Sequence[Probed]
    free_rows: int
    """Validation rows without a filter term."""
    has_skill: bool
    doubt: LabelDoubt | None
    is_tie: Callable[[Arm, Arm], bool]
    """Whether two arms' macro-F1 there differs by no more than noise."""


def decide(arms: Sequence[Arm], grounds: Grounds, place_of_use: str | None = None) -> Decision:
    """The baseline comes first. Harm on a further file can stop a remedy, but never picks another."""
    remedies = [arm for arm in arms if arm.role == "remedy"]
    if not remedies:
        return Decision("undecided", None, "No remedy could be tried.")
    found = _by_place_of_use(remedies, place_of_use) if place_of_use else _by_validation(arms[0], remedies, grounds)
    if found.outcome != "repair" or found.leading is None or not found.leading.harms:
        return found
    harms = found.leading.harms
    does = "does" if any(harm.certain for harm in harms) else "may do"
    files = listed(harm.file for harm in harms)
    return replace(
        found, outcome="undecided", reason=f"{found.leading.name} would be chosen, but {does} harm on {files}."
    )


def _by_place_of_use(remedies: Sequence[Arm], file: str) -> Decision:
    # Rows of one label have no macro-F1 worth the name.
    if remedies[0].choice["auc"].mean is None:
        return _by_metric(remedies, file, "accuracy")
    # In another place the usual threshold may suit no arm, and hide that one of them orders the rows better.
    by_f1, by_auc = (_by_metric(remedies, file, name) for name in ("macro_f1", "auc"))
    return by_auc if by_f1.outcome != "repair" and by_auc.outcome == "repair" else by_f1


def _by_metric(remedies: Sequence[Arm], file: str, name: str) -> Decision:
    title = meaning_of(name, None)
    ranked = sorted(remedies, key=lambda arm: -gain(name, arm.choice[name]))
    better = [arm for arm in ranked if arm.choice[name].within_noise is False and gain(name, arm.choice[name]) > 0]
    sound = [arm for arm in better if _beats_control(arm.choice[name]) and not harm_on(file, arm.choice)]
    best, rows = (sound or ranked)[0], f"the rows of {file} that choose"
    metric = best.choice[name]
    move = f"from {percent((metric.mean or 0) - (metric.change or 0))} to {percent(metric.mean)}"
    if sound and best is ranked[0]:
        return Decision("repair", best, f"{best.name} does best on {rows}: it takes {title} there {move}.")
    if sound:
        passed_over = f"{ranked[0].name} scores higher, but {_flaw(ranked[0].choice[name])}"
        return Decision("repair", best, f"{best.name} takes {title} on {rows} {move}. {passed_over}.")
    if best in better:
        return Decision("undecided", best, f"{best.name} takes {title} on {rows} {move}, but {_flaw(metric)}.")
    if all(_rules_out_gain(arm.choice[name]) for arm in remedies):
        return Decision("leave", best, f"No remedy does better than the untreated model on {rows}.")
    reason = f"The best remedy on {rows}, {best.name}, takes {title} {move}, which is within the noise."
    return Decision("undecided", best, reason)


def _flaw(metric: Metric) -> str:
    """Why an arm's gain does not count."""
    if metric.within_noise is not False:
        return "its gain is within the noise"
    return "it does harm there in other ways" if _beats_control(metric) else "the same change at random does as well"


def _beats_control(metric: Metric) -> bool:
    return metric.against_control is None or metric.against_control.interval[0] > 0


def _rules_out_gain(metric: Metric) -> bool:
    return metric.interval is not None and metric.interval[1] < 2 * LEAST_LOSS


def _by_validation(baseline: Arm, remedies: Sequence[Arm], grounds: Grounds) -> Decision:
    if grounds.free_rows < LEAST_VALIDATION_ROWS:
        rows = counted(grounds.free_rows, "validation row")
        reason = (
            f"The filter's terms are in all but {rows}, and {LEAST_VALIDATION_ROWS} without them are needed to choose."
        )
        return Decision("undecided", remedies[0], reason)
    cured = [arm for arm in remedies if not arm.relies_on]
    qualified = [arm for arm in cured if not is_loss(_F1, arm.metrics[_F1])]
    closest = min(remedies, key=lambda arm: _mean(arm, "validation_reliance"))
    leading, standing = _best(qualified, grounds) if qualified else ((cured or [closest])[0], "")
    if not grounds.has_skill:
        reason = "On validation rows the untreated model does no better than chance, so no repair can be shown."
        return Decision("undecided", leading, reason)
    if unproven := _without_reliance(baseline, grounds.probes):
        return Decision(unproven[0], leading, unproven[1])
    if not cured:
        return Decision("undecided", leading, _uncured(leading, grounds.probes))
    if not qualified:
        loss = f"{-100 * gain(_F1, leading.metrics[_F1]):.1f} points of macro-F1 on validation rows"
        return Decision(
            "undecided", leading, f"No remedy qualifies: {leading.name} ends the reliance, but costs {loss}."
        )
    return Decision("repair", leading, f"{leading.name} {_cure(baseline, leading)}, and {standing}.")


def _without_reliance(baseline: Arm, probes: Sequence[Probed]) -> tuple[Outcome, str] | None:
    """None if the untreated model surely relies on a term."""
    shown = [(own, _reliance(baseline, own.term)) for own in probes if own.term in baseline.terms]
    if any(_is_sure(own, value) for own, value in shown):
        return None
    doubtful = [(own, value) for own, value in shown if value > own.allowance]
    doubtful += [(own, value) for own, value in shown if own.leans and value + own.margin > _LARGE_RELIANCE]
    if not doubtful:
        return "leave", "On validation rows the untreated model relies on no term of the filter beyond chance."
    own, value = doubtful[0]
    return "undecided", (
        f"The validation rows cannot tell whether the untreated model relies on {own.term}: "
        f"its reliance is {100 * value:.1f} ± {100 * own.margin:.1f} points."
    )


def _is_sure(probed: Probed, reliance: float) -> bool:
    """Training labels that follow the term are evidence of their own, so the validation rows need show less."""
    if probed.leans:
        return reliance > max(probed.allowance, probed.margin / 2)
    return reliance - probed.margin > probed.allowance


def _uncured(closest: Arm, probes: Sequence[Probed]) -> str:
    [own] = [own for own in probes if own.term == closest.relies_on[0]]
    company = f" with its companions ({listed(own.companions, 3)})" if own.companions else ""
    value = _reliance(closest, own.term) if own.term in closest.terms else _mean(closest, "validation_reliance")
    return (
        f"No remedy qualifies: even after {closest.name}, reliance on {own.term}{company} is {100 * value:.1f} points "
        f"on validation rows, and {100 * own.allowance:.1f} are allowed."
    )


def _best(qualified: Sequence[Arm], grounds: Grounds) -> tuple[Arm, str]:
    best = max(qualified, key=lambda arm: _mean(arm, _F1))
    close = [arm for arm in qualified if grounds.is_tie(best, arm)]
    least = min(close, key=lambda arm: _mean(arm, "data_changed"))
    fewest = min(close, key=lambda arm: (_mean(arm, "rows_kept"), _mean(arm, "data_changed")))
    if grounds.doubt and fewest is not least:
        return fewest, (
            f"is preferred to {least.name} because the labels of the filter's rows look wrong: "
            f"only {percent(grounds.doubt.agreement, 0)} of them follow from the other words, "
            f"against {percent(grounds.doubt.usual, 0)} elsewhere"
        )
    score = f"macro-F1 on validation rows ({percent(_mean(least, _F1))})"
    if len(qualified) == 1:
        return least, "is the only remedy tried that qualifies"
    if least is best:
        return least, f"has the best {score} of the {len(qualified)} remedies that qualify"
    return least, f"changes the data least of those whose {score} is within the noise of the best"


def _cure(baseline: Arm, arm: Arm) -> str:
    if arm.metrics["validation_reliance"].by_construction:
        return "takes the terms out before prediction, leaves no companion that turns rows"
    before, after = (100 * _mean(own, "validation_reliance") for own in (baseline, arm))
    return f"takes reliance on validation rows from {before:.1f} to {after:.1f} points"


def _reliance(arm: Arm, term: str) -> float:
    return arm.terms[term]["validation_reliance"].mean or 0.0


def _mean(arm: Arm, metric: str) -> float:
    return arm.metrics[metric].mean or 0.0
