"""Makes the next candidate for a log from all labels so far, and opens its review."""

from collections import Counter
from dataclasses import replace

from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.recalls import ENOUGH_ROWS
from despur.core.proof.review.sample import FIRST_LABELS
from despur.core.proof.round import Status
from despur.core.repair.fix.review import LabelledReview, Log, held_out_places, random_rows
from despur.core.repair.fix.steering import LogSample, Steering
from despur.core.repair.fix.steering_by_counts import SteeringByCounts
from despur.core.repair.fix.steering_by_ranks import SteeringByRanks
from despur.core.repair.remedies.registry import ADD

from .attempt import Attempt, contest_of
from .job import FixJob
from .review_start import affordable_part, answers_to_the_log, start_review
from .review_verdict import judge_review
from .standing_reviews import standing_reviews

# To set a threshold, the models are run on as much of the log as the live one reads in about this time.
_STEERING_SECONDS = 15
_MAY_BE_PICKED = "It gains on your labelled rows. They may be no random sample of the log, so a review must confirm it."


def next_candidate(job: FixJob, log: Log, earlier: Attempt | None) -> Attempt:
    """Teach all labels so far. The labelled production rows may prove the result, and else it goes to review."""
    has_fair_rows = _can_fair_rows_choose(job)
    if has_fair_rows:
        tried = contest_of(job, job.fair_rows, job.other_rows, can_learn=True)
        if earlier is None and tried.fix.outcome != "undecided" and job.fair_rows_stand_for_the_log:
            return tried
        leader = tried.fix.leader
        if not (leader and leader.keeps_bounds) or any(recall.status == Status.FAILED for recall in leader.recalls):
            return asking_at_random(job, tried)
        # Rows that are too few to rule out a loss only teach, and leave that to the review.
        has_fair_rows = leader.keeps_labels
    if not has_fair_rows:
        tried = _taught_by_every_label(job, log, earlier)
        if not tried.fix.leader:
            return asking_at_random(job, earlier or tried)

    review = start_review(job, log, tried, has_fair_rows)
    judged = judge_review(job, LabelledReview(review, job.brief.labels), fresh=tried)
    if tried.fix.outcome == "repair" and has_fair_rows and judged.asked_rows:
        judged = replace(judged, fix=replace(judged.fix, notes=[_MAY_BE_PICKED, *judged.fix.notes]))
    if earlier is not None and (given_up := earlier.fix.leader):
        trade = None if judged.fix.outcome == "repair" else earlier.fix.trade
        judged = replace(judged, fix=replace(judged.fix, given_up=given_up, trade=trade))
    return judged if judged.asked_rows else asking_at_random(job, judged)


def asking_at_random(job: FixJob, tried: Attempt) -> Attempt:
    """Ask for random rows of the log, unless the attempt is proven. They teach best once no changed row can help."""
    if job.brief.log is None or tried.fix.outcome == "repair":
        return tried
    return replace(tried, review=None, asked_rows=random_rows(job.brief.log, job.known_labels(), FIRST_LABELS))


def _can_fair_rows_choose(job: FixJob) -> bool:
    """Return whether the fair rows can choose the next candidate and its threshold. Otherwise they only teach.

    They cannot if one that they chose did harm in its review, since they would only choose it again. Nor can they if
    a review has found a label to be rare, and they have too few rows of it to show its recall.
    """
    label_sizes = Counter(record[-1] for record in job.fair_rows)
    for labelled in standing_reviews(job):
        sample = labelled.sample
        if labelled.review.answers and sample.shows_harm:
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
    return contest_of(job, choosing, further, can_learn, _steering(job, log, earlier), _prefers_refit(job, earlier))


def _prefers_refit(job: FixJob, earlier: Attempt | None) -> bool:
    """Return whether the next candidate should be the plain refit, under no new threshold.

    Once a review has labelled rows on both sides of a new label, a refit draws that line better than a patch does, and
    better than another model's errors could steer it. That holds until a refit has itself lost a label.
    """
    if not (earlier and earlier.review and job.goal.new_labels) or job.terms:
        return False
    refits = [labelled.sample for labelled in standing_reviews(job) if labelled.review.remedy == ADD]
    return all(recall.status != Status.FAILED for sample in refits for recall in sample.recalls(job.goal))


def _steering(job: FixJob, log: Log, earlier: Attempt | None) -> Steering | None:
    """Return what the last review says of the threshold that matters: a new label's, or that between two labels."""
    corpus = job.project.workspace.corpus
    labels = job.goal.new_labels
    if not labels and len(corpus.classes) == 2:
        labels = corpus.classes[1:]
    if not (earlier and earlier.review and labels and job.live_model.can_be_patched and corpus.task.loss == "one"):
        return None
    sample = earlier.review.sample(job.brief.labels)
    if sample.rare_label and not job.goal.new_labels:
        return SteeringByRanks(sample.rare_label, _log_sample(job, log), job.goal.tolerance, sample.all_ranked_labels)
    return SteeringByCounts(labels[0], _log_sample(job, log), job.goal.tolerance, sample)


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
