"""Finds the reviews that count for a job, and the one that is waiting for labels. No model is run here."""

from collections.abc import Sequence

from despur.core.repair.fix.review import LabelledReview, Review, with_their_labels
from despur.core.workspace.storage.review_files import read_reviews

from .job import FixJob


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
    """Return the review that is waiting for labels, if there is one."""
    reviews = standing_reviews(job) if job.log_to_review else []
    return reviews[-1].review if reviews and is_last_open(job, reviews) else None


def is_last_open(job: FixJob, reviews: Sequence[LabelledReview]) -> bool:
    """Return whether more labels could prove the last candidate, and are not better spent on a bolder one.

    One that has taken the place of a proven candidate gets only a first round of them.
    """
    *earlier, last = reviews
    goal = job.with_todays_tolerance(last.review.goal)
    if is_outdone(job, reviews) or (not last.sample.labels_short and _proven_but_timid(job, earlier, last)):
        return False
    return last.sample.wants_labels(goal) and not last.is_too_timid(goal.tolerance)


def is_outdone(job: FixJob, reviews: Sequence[LabelledReview]) -> bool:
    """Return whether the last candidate was to be bolder than a proven one, and is not. It then needs no labels."""
    *earlier, last = reviews
    is_for_today = last.review.goal.tolerance == job.goal.tolerance
    rivals = _proven_but_timid(job, earlier, last)
    return is_for_today and any(rival.review.boldness >= last.review.boldness for rival in rivals)


def _proven_but_timid(job: FixJob, earlier: Sequence[LabelledReview], last: LabelledReview) -> list[LabelledReview]:
    """Return the earlier reviews that passed, and gave way only since there was room for a bolder candidate."""
    goal = job.with_todays_tolerance(last.review.goal)
    return [old for old in earlier if old.is_too_timid(goal.tolerance) and old.sample.passes(goal)]
