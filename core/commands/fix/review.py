"""Proves a fix on an unlabelled log: one candidate at a time, by labels for the rows that it changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.recalls import ENOUGH_ROWS
from despur.core.proof.review.sample import FIRST_LABELS
from despur.core.proof.round import Reason, Status
from despur.core.repair.fix.leaning import Leaning
from despur.core.repair.fix.review import Log, Review, held_out_places, random_rows
from despur.core.repair.fix.steering import LogSample, Steering
from despur.core.report.narrator import first_failure, why_random_rows
from despur.core.workspace.storage.review_files import read_reviews

from .attempt import Attempt, contest_of
from .job import FixJob
from .review_start import LabelledReview, affordable_part, answers_to_the_log, start_review, with_their_labels
from .review_verdict import judge_review

# To set a threshold, the models are run on as much of the log as the live one reads in about this time.
_STEERING_SECONDS = 15
# After so many candidates under one tolerance, one that is proven no longer gives way to a bolder one.
_MOST_CANDIDATES = 3
_MAY_BE_PICKED = "It gains on your labelled rows. They may be no random sample of the log, so a review must confirm it."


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
    return _asking_at_random(job, contest_of(job, job.fair_rows, job.other_rows, can_learn))


def _attempt_with_review(job: FixJob, log: Log) -> Attempt:
    """Return a standing review that is proven or still wants labels. Otherwise make a new candidate, if that helps."""
    tolerance = job.goal.tolerance
    reviews = standing_reviews(job)
    if not reviews:
        return _new_candidate(job, log, earlier=None)
    *earlier, (review, labels) = reviews
    # Today's tolerance may accept a candidate that was given up.
    bold_enough = [(old, its_labels) for old, its_labels in earlier if not old.is_too_timid(its_labels, tolerance)]
    if accepted := _first_proven(job, bold_enough):
        return accepted

    latest = judge_review(job, review, labels)
    if _is_last_open(job, reviews):
        return latest
    is_too_timid = review.is_too_timid(labels, tolerance)
    is_good_enough = latest.fix.outcome == "repair" and not is_too_timid
    is_last_try = sum(tried.goal.tolerance == tolerance for tried, _ in reviews) >= _MOST_CANDIDATES
    if (is_good_enough or is_last_try) and (boldest := _boldest_proven(job, earlier, latest)):
        return boldest
    if is_too_timid or _has_more_to_teach(job, review):
        return _new_candidate(job, log, latest)
    return _asking_at_random(job, latest)


def _boldest_proven(job: FixJob, earlier: Sequence[LabelledReview], latest: Attempt) -> Attempt | None:
    """Return the proven candidate that drops most flags: the latest, or one that had given way to a bolder one."""
    assert latest.review is not None and latest.fix.leader is not None
    rivals = sorted(earlier, key=lambda rival: -rival[0].dropped_share)
    if latest.fix.outcome == "repair":
        bolder_rivals = [rival for rival in rivals if rival[0].dropped_share > latest.review.dropped_share]
        return _first_proven(job, bolder_rivals) or latest
    proven = _first_proven(job, rivals)
    if proven is None:
        return None
    note = f"A bolder candidate fell short: {first_failure(latest.fix.leader, latest.fix.goal).text}."
    return replace(proven, fix=replace(proven.fix, notes=[note, *proven.fix.notes]))


def _first_proven(job: FixJob, reviews: Sequence[LabelledReview]) -> Attempt | None:
    """Return the first of some closed reviews whose candidate passes. Only those that show a gain are judged."""
    for review, labels in reviews:
        if review.sample(labels).gain(mends_complaints=True).status == Status.PASSED:
            judged = judge_review(job, review, labels)
            if judged.fix.outcome == "repair":
                return judged
    return None


def standing_reviews(job: FixJob) -> list[LabelledReview]:
    """Return the reviews of today's question, the oldest first, each with the labels that count for it."""
    labels = job.brief.labels
    reviews = [
        review
        for review in read_reviews(job.project.folder, job.live)
        if review.question == job.question and set(review.labelled_before) <= labels.keys()
    ]
    # A candidate that was made for another tolerance, and has no label yet, is dropped. It stays if an earlier review
    # proved a gain, whose loss the new tolerance may accept.
    if reviews and reviews[-1].goal.tolerance != job.goal.tolerance and not reviews[-1].sample(labels).rows:
        has_earlier_gain = any(review.sample(labels).is_gain_proven for review in reviews[:-1])
        if not has_earlier_gain:
            reviews.pop()
    return with_their_labels(reviews, labels)


def open_review(job: FixJob) -> Review | None:
    """Return the review that is waiting for labels, if there is one. No model is run."""
    reviews = standing_reviews(job) if job.log_to_review else []
    return reviews[-1][0] if reviews and _is_last_open(job, reviews) else None


def _is_last_open(job: FixJob, reviews: Sequence[LabelledReview]) -> bool:
    """Return whether more labels could prove the last candidate, and are not better spent on a bolder one.

    One that has taken the place of a proven candidate gets only a first round of them.
    """
    *earlier, (review, labels) = reviews
    goal = job.with_todays_tolerance(review.goal)
    sample = review.sample(labels)
    timid = (old.sample(its_labels) for old, its_labels in earlier if old.is_too_timid(its_labels, goal.tolerance))
    if not sample.labels_short and any(old.is_gain_proven and old.shows_no_loss(goal) for old in timid):
        return False
    return sample.wants_labels(goal) and not review.is_too_timid(labels, goal.tolerance)


def _asking_at_random(job: FixJob, tried: Attempt) -> Attempt:
    """Ask for random rows of the log, unless the attempt is proven. They teach best once no changed row can help."""
    if job.brief.log is None or tried.fix.outcome == "repair":
        return tried
    return replace(tried, review=None, asked_rows=random_rows(job.brief.log, job.known_labels(), FIRST_LABELS))


def _has_more_to_teach(job: FixJob, review: Review) -> bool:
    """Return whether a candidate that is made now would know more than the last one did."""
    labelled_since = {key for key, label in job.brief.labels.items() if label} - set(review.labelled_before)
    return len(labelled_since) >= LEAST_PRODUCTION or review.sample(job.brief.labels).shows_harm


def _new_candidate(job: FixJob, log: Log, earlier: Attempt | None) -> Attempt:
    """Teach all labels so far. The labelled production rows may prove the result, and else it goes to review."""
    has_fair_rows = _can_fair_rows_choose(job)
    if has_fair_rows:
        tried = contest_of(job, job.fair_rows, job.other_rows, can_learn=True)
        if earlier is None and tried.fix.outcome != "undecided" and job.fair_rows_stand_for_the_log:
            return tried
        leader = tried.fix.leader
        if not (leader and leader.keeps_bounds) or any(recall.status == Status.FAILED for recall in leader.recalls):
            return _asking_at_random(job, tried)
        # Rows that are too few to rule out a loss only teach, and leave that to the review.
        has_fair_rows = leader.keeps_labels
    if not has_fair_rows:
        tried = _taught_by_every_label(job, log, earlier)
        if not tried.fix.leader:
            return _asking_at_random(job, earlier or tried)

    review = start_review(job, log, tried, has_fair_rows)
    judged = judge_review(job, review, job.brief.labels, fresh=tried)
    if tried.fix.outcome == "repair" and has_fair_rows and judged.asked_rows:
        judged = replace(judged, fix=replace(judged.fix, notes=[_MAY_BE_PICKED, *judged.fix.notes]))
    if earlier is not None and (given_up := earlier.fix.leader):
        trade = None if judged.fix.outcome == "repair" else earlier.fix.trade
        judged = replace(judged, fix=replace(judged.fix, given_up=given_up, trade=trade))
    return judged if judged.asked_rows else _asking_at_random(job, judged)


def _can_fair_rows_choose(job: FixJob) -> bool:
    """Return whether the fair rows can choose the next candidate and its threshold. Otherwise they only teach.

    They cannot if one that they chose did harm in its review, since they would only choose it again. Nor can they if
    a review has found a label to be rare, and they have too few rows of it to show its recall.
    """
    label_sizes = Counter(record[-1] for record in job.fair_rows)
    for review, labels in standing_reviews(job):
        sample = review.sample(labels)
        if review.answers and sample.shows_harm:
            return False
        if sample.rare_label and label_sizes[sample.rare_label] < ENOUGH_ROWS and job.live_model.can_be_patched:
            return False
    return len(job.fair_rows) >= LEAST_PRODUCTION


def _taught_by_every_label(job: FixJob, log: Log, earlier: Attempt | None) -> Attempt:
    """Make a candidate whose only evidence will be its review.

    Reviewed rows are those that change most, so any loss looks far greater on them than it is. They only teach, unless
    the model cannot learn and they are all there is to set its threshold by.
    """
    choosing = [] if job.live_model.can_be_patched else [*job.fair_rows, *job.new_reviewed_rows]
    chosen = set(choosing)
    further = [record for record in (*job.fair_rows, *job.other_rows) if record not in chosen]
    has_rows_or_terms = bool(job.new_reviewed_rows or job.terms) or len(job.fair_rows) >= LEAST_PRODUCTION
    can_learn = has_rows_or_terms or _has_wrong_complaints(job)
    return contest_of(job, choosing, further, can_learn, _steering(job, log, earlier))


def _steering(job: FixJob, log: Log, earlier: Attempt | None) -> Steering | Leaning | None:
    """Return what the last review says of the threshold that matters: a new label's, or that between two labels."""
    corpus = job.project.workspace.corpus
    labels = job.goal.new_labels
    if not labels and len(corpus.classes) == 2:
        labels = corpus.classes[1:]
    if not (earlier and earlier.review and labels and job.live_model.can_be_patched and corpus.task.loss == "one"):
        return None
    sample = earlier.review.sample(job.brief.labels)
    if sample.rare_label and not job.goal.new_labels:
        return Leaning(sample.rare_label, _log_sample(job, log), job.goal.tolerance, sample.all_ranked_labels)
    return Steering(labels[0], sample, _log_sample(job, log), job.goal.tolerance)


def _log_sample(job: FixJob, log: Log) -> LogSample:
    """Return rows of the log to set a threshold by."""
    held_out = log.take(held_out_places(log, job.project.workspace.corpus))
    _, rows = affordable_part(job, held_out, _STEERING_SECONDS)
    return LogSample(rows, answers_to_the_log(job.project, job.project.models.get(job.live), rows, "the live model"))


def _has_wrong_complaints(job: FixJob) -> bool:
    project, taught, _ = job.teaching((), ())
    complaints = taught.complaint_set
    answers = complaints.answered_by(project.models.get(job.live))
    return not complaints.is_right(answers).all()
