"""Words the first claim of a proof: what a candidate gains. Each function returns a clause, without a full stop."""

from collections.abc import Sequence

from despur.core.display import counted, percent
from despur.core.proof.checks import Probed
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.metrics.registry import meaning_of
from despur.core.proof.metrics.side_by_side import Transition
from despur.core.proof.round import Assessment, Basis, Estimate, Gain, Status, Traffic

from .wording import before_and_after


def gain_clause(assessment: Assessment, probed: Sequence[Probed] = ()) -> str:
    """Return what a candidate gains, or why no gain is shown. `probed` has the live model's reliance on each term."""
    gain = assessment.gain
    if assessment.traffic is not None:
        return traffic_clause(assessment.traffic)
    if gain.basis == Basis.RELIANCE:
        return _reliance_clause(gain, probed)
    if gain.basis == Basis.COMPLAINTS:
        mended = assessment.complaints.mended
        effect = f"mends {counted(mended, 'complaint')}" if mended else "keeps the complaints right"
        return f"it {effect}, and {changes_clause(assessment)}"
    if gain.basis == Basis.CHANCE:
        return f"it does no better than chance on the {assessment.on} (AUC {percent(gain.after, 0)})"
    return _production_clause(assessment)


def changes_clause(assessment: Assessment) -> str:
    """Return how many rows a candidate mends and breaks."""
    return f"of {assessment.rows:,} {assessment.on}, it mends {assessment.mended:,} and breaks {assessment.broken:,}"


def traffic_clause(traffic: Traffic) -> str:
    """Return how many rows of a log change, and how many of those are mended and broken."""
    rows = f"{traffic.rows:,} production rows"
    if traffic.rows < traffic.log_rows:
        rows = f"a random {traffic.rows:,} of {traffic.log_rows:,} production rows"
    verb = "changes" if traffic.changed == 1 else "change"
    changes = f"of {rows}, {traffic.changed:,} {verb}"

    mended = traffic.mended
    broken = traffic.broken
    if mended.estimate is None or not traffic.changed:
        return changes
    if mended.low == mended.high and broken.low == broken.high:
        return f"{changes}: {mended.low:,} are mended, and {broken.low:,} broken"
    return (
        f"{changes}: about {mended.estimate:,} are mended ({_interval_text(mended)}), "
        f"and {broken.estimate:,} broken ({_interval_text(broken)})"
    )


def directions_clause(directions: Sequence[Transition], most: int = 3) -> str:
    """Return how many rows go from each answer to each other one."""
    clauses = [f"{move.rows:,} from '{move.before}' to '{move.after}'" for move in directions[:most]]
    other_rows = sum(move.rows for move in directions[most:])
    if other_rows:
        clauses.append(f"and {other_rows:,} otherwise")
    return ", ".join(clauses)


def labelled_clause(traffic: Traffic) -> str:
    """Return what the labels of a review show by themselves."""
    rows = f"{counted(traffic.labelled, 'changed row')} that you labelled"
    if traffic.presumed_broken:
        rows += f", drawn from those that leave '{traffic.rare_label}'"
    asides = [f"{traffic.kept:,} more did not change, and show how often a flag is right"] if traffic.kept else []
    if traffic.skipped:
        asides.append(f"{traffic.skipped:,} skipped")
    if asides:
        rows += f" ({'; '.join(asides)})"
    return f"of {rows}, it mends {traffic.seen_mended:,} and breaks {traffic.seen_broken:,}"


def _reliance_clause(gain: Gain, probed: Sequence[Probed]) -> str:
    """Return how many predictions the spurious terms change now, and how many the worst one did before."""
    if gain.status != Status.PASSED:
        return "the model may still rely on the terms marked spurious"
    clause = f"the terms marked spurious change {percent(gain.after, 0)} of predictions"
    before = max((term.reliance or 0.0 for term in probed), default=None)
    if before:
        clause += f", down from {percent(before, 0)}"
    return clause


def _production_clause(assessment: Assessment) -> str:
    """Return what labelled production rows show of a gain, as counts or as the goal's metric."""
    gain = assessment.gain
    if not assessment.rows:
        return "no labelled production rows show what it does in use"
    if assessment.distinct < LEAST_PRODUCTION:
        return f"{counted(assessment.distinct, 'distinct production row')} cannot show what it does in use"

    if gain.basis == Basis.METRIC:
        metric = meaning_of(gain.metric, gain.label)
        if gain.after is None:
            return f"{metric} is undefined on the {assessment.on}"
        clause = f"{metric} goes {before_and_after(gain.before, gain.after)} on the {assessment.on}"
    else:
        clause = changes_clause(assessment)
    if gain.status == Status.UNKNOWN:
        clause += ", which could be luck"
        has_many_copies = 10 * assessment.distinct < 9 * assessment.rows
        if has_many_copies:
            clause += f" among {assessment.distinct:,} distinct texts"
    return clause


def _interval_text(estimate: Estimate) -> str:
    return f"{estimate.low:,} to {estimate.high:,}"
