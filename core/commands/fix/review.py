"""Proves a fix on an unlabelled log: one candidate at a time, by labels for the rows that it changes."""

from collections.abc import Sequence
from dataclasses import replace

from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.review.sample import FIRST_LABELS
from despur.core.proof.round import Reason, Status
from despur.core.repair.fix.review import LabelledReview, Log
from despur.core.report.narrator import first_failure, why_random_rows

from .attempt import Attempt, contest_of
from .job import FixJob
from .next_candidate import asking_at_random, next_candidate
from .review_verdict import judge_review
from .standing_reviews import is_last_open, is_outdone, standing_reviews

# After more labels than this under one tolerance, a candidate that is proven no longer gives way to a bolder one.
_MOST_LABELS_BEFORE_A_BOLDER_ONE = 2 * FIRST_LABELS


def attempt(job: FixJob) -> Attempt:
    """Prove a fix by the labelled production rows or by a review, or else say which rows to label next."""
    log = job.log_to_review
    tried = _attempt_without_review(job) if log is None else _attempt_with_review(job, log)
    fix = replace(tried.fix, asked_rows=len(tried.asked_rows))
    if tried.asked_rows and fix.proof and fix.proof.finding == Reason.NO_CANDIDATE:
        fix = replace(fix, reason=why_random_rows(fix.goal))
    return replace(tried, fix=fix)


def _attempt_without_review(job: FixJob) -> Attempt:
    # Without production rows, nothing that learned from complaints could be proven.
    can_learn = bool(job.fair_rows) or not job.brief.complaints
    return asking_at_random(job, contest_of(job, job.fair_rows, job.other_rows, can_learn))


def _attempt_with_review(job: FixJob, log: Log) -> Attempt:
    """Return a standing review that is proven or still wants labels. Otherwise make a new candidate, if that helps."""
    tolerance = job.goal.tolerance
    reviews = standing_reviews(job)
    if not reviews:
        return next_candidate(job, log, earlier=None)
    *earlier, last = reviews
    # Today's tolerance may accept a candidate that was given up.
    bold_enough = [old for old in earlier if not old.is_too_timid(tolerance)]
    if accepted := _first_proven(job, bold_enough):
        return accepted

    latest = judge_review(job, last)
    if is_last_open(job, reviews):
        return latest
    is_too_timid = last.is_too_timid(tolerance)
    is_good_enough = latest.fix.outcome == "repair" and not is_too_timid
    under_todays_tolerance = [tried.sample for tried in reviews if tried.review.goal.tolerance == tolerance]
    labels_spent = sum(max(sample.labelled, FIRST_LABELS) for sample in under_todays_tolerance)
    is_last_try = labels_spent > _MOST_LABELS_BEFORE_A_BOLDER_ONE or is_outdone(job, reviews)
    if (is_good_enough or is_last_try) and (boldest := _boldest_proven(job, earlier, latest)):
        return boldest
    if not (is_too_timid or _has_more_to_teach(job, last)):
        return asking_at_random(job, latest)
    following = next_candidate(job, log, latest)
    if is_outdone(job, standing_reviews(job)):
        return _boldest_proven(job, earlier, latest) or following
    return following


def _boldest_proven(job: FixJob, earlier: Sequence[LabelledReview], latest: Attempt) -> Attempt | None:
    """Return the boldest candidate that is proven: the latest, or one that had given way to a bolder one."""
    assert latest.review is not None and latest.fix.leader is not None
    rivals = sorted(earlier, key=lambda rival: -rival.review.boldness)
    if latest.fix.outcome == "repair":
        bolder_rivals = [rival for rival in rivals if rival.review.boldness > latest.review.boldness]
        return _first_proven(job, bolder_rivals) or latest
    proven = _first_proven(job, rivals)
    if proven is None:
        return None
    if not latest.fix.leader.rows:
        return proven
    failure = first_failure(latest.fix.leader, latest.fix.goal).text
    return replace(proven, fix=replace(proven.fix, bolder_failure=failure))


def _first_proven(job: FixJob, reviews: Sequence[LabelledReview]) -> Attempt | None:
    """Return the first of some closed reviews whose candidate passes. Only those that show a gain are judged."""
    for labelled in reviews:
        if labelled.sample.gain(mends_complaints=True).status == Status.PASSED:
            judged = judge_review(job, labelled)
            if judged.fix.outcome == "repair":
                return judged
    return None


def _has_more_to_teach(job: FixJob, last: LabelledReview) -> bool:
    """Return whether a candidate that is made now would know more than the last one did."""
    labelled_since = {key for key, label in job.brief.labels.items() if label} - set(last.review.labelled_before)
    return len(labelled_since) >= LEAST_PRODUCTION or last.sample.shows_harm
