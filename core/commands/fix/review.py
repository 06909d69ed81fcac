"""Proves a fix on an unlabelled log: one candidate at a time, by labels for the rows that it changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import texts_of
from despur.core.errors import Command, InputError
from despur.core.explain.relevance import affordable
from despur.core.models.model import Model, in_blocks
from despur.core.proof.evaluate import LUCK_OF_A_GAIN, evaluate
from despur.core.proof.evidence import CandidateModel, Kind, of_kind
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.review import FIRST_LABELS, luck_of_review
from despur.core.proof.round import Reason, Round, Status
from despur.core.proof.tallies import LUCK
from despur.core.repair.fix.contest import GREATER_TOLERANCES, Contest, sets_of_a_fix
from despur.core.repair.fix.review import Log, Review, changes_to, random_rows, row_key, with_kept_rows
from despur.core.repair.fix.steering import Steering
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import Recipe
from despur.core.report.narrator import NOTHING_TO_LEARN_FROM
from despur.core.workspace.project import Project
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.fix_answers import FixAnswers, keep_fix_answers, read_fix_answers
from despur.core.workspace.storage.review_files import keep_review, read_reviews, void_review

from .attempt import Attempt, contest_of, live_candidate, record_of, with_tolerance_of
from .job import FixJob

# Each model is run on as much of the log as it reads in about this time. A served one uses a share of its budget.
_LOG_SECONDS, _LOG_SECONDS_IF_SERVED = 60, 30
_STEERING_SECONDS = 10
# A review that has fewer labels than this has hardly been looked at, and uses up none of the allowance for luck.
_LABELS_OF_A_LOOK = 6
# Changed rows lie near a threshold, where a few fall otherwise in another batch or on another processor.
_MOST_NEAR_TIES = 4


def attempt(job: FixJob) -> Attempt:
    """Prove a fix by the labelled production rows or by a review, or else say which rows to label next."""
    tried = _tried(job)
    fix = replace(tried.fix, asked_rows=len(tried.asked_rows))
    if tried.asked_rows and fix.proof and fix.proof.finding == Reason.NO_CANDIDATE:
        fix = replace(fix, reason=NOTHING_TO_LEARN_FROM)
    return replace(tried, fix=fix)


def _tried(job: FixJob) -> Attempt:
    log = job.log_to_review
    if log is None:
        # Without production rows, nothing that learned from complaints could be proven.
        can_learn = bool(job.fair_rows) or not job.brief.complaints
        return _asking_at_random(job, contest_of(job, job.fair_rows, job.other_rows, can_learn))

    earlier = None
    for review, labels in standing_reviews(job):
        sample = review.sample(labels)
        if review.wants_labels(labels, with_tolerance_of(review.goal, job)) and labels is job.brief.labels:
            return _judged(job, review, labels)
        if sample.gain(mends_complaints=True).status == Status.PASSED or labels is job.brief.labels:
            earlier = _judged(job, review, labels)
            if earlier.fix.outcome == "repair":
                return earlier
    if earlier is not None and not _has_more_to_teach(job, earlier.review):
        return _asking_at_random(job, earlier)
    return _new_candidate(job, log, earlier)


def standing_reviews(job: FixJob) -> list[tuple[Review, Mapping[str, str]]]:
    """Return the reviews of today's question, each with the labels that count for it."""
    labels = job.brief.labels
    reviews = [
        review
        for review in read_reviews(job.project.workspace.folder, job.live)
        if review.question == job.question and set(review.labelled_before) <= labels.keys()
    ]
    if reviews and reviews[-1].goal.tolerance != job.goal.tolerance and not reviews[-1].sample(labels).rows:
        is_trade = any(review.sample(labels).is_gain_proven for review in reviews[:-1])
        reviews = reviews if is_trade else reviews[:-1]
    return _with_their_labels(reviews, labels)


def _with_their_labels(reviews: Sequence[Review], labels: Mapping[str, str]) -> list[tuple[Review, Mapping[str, str]]]:
    """A review ends when the next begins. Later labels are of another candidate's changes, and no fair sample."""
    ends = [{key: labels[key] for key in review.labelled_before if key in labels} for review in reviews[1:]]
    return list(zip(reviews, [*ends, labels], strict=False))


def open_review(job: FixJob) -> Review | None:
    """Return the review that is waiting for labels, if there is one. No model is run."""
    for review, labels in standing_reviews(job)[-1:] if job.log_to_review else ():
        if review.wants_labels(labels, with_tolerance_of(review.goal, job)):
            return review
    return None


def _asking_at_random(job: FixJob, tried: Attempt) -> Attempt:
    """Where nothing is proven and no changed row is worth a label, random rows teach best."""
    if job.brief.log is None or tried.fix.outcome == "repair":
        return tried
    return replace(tried, review=None, asked_rows=random_rows(job.brief.log, job.known_labels(), FIRST_LABELS))


def _has_more_to_teach(job: FixJob, review: Review | None) -> bool:
    """Return whether a candidate that is made now would know more than the last one did."""
    assert review is not None
    new = {key for key, label in job.brief.labels.items() if label} - set(review.labelled_before)
    return len(new) >= LEAST_PRODUCTION or review.sample(job.brief.labels).shows_harm


def _new_candidate(job: FixJob, log: Log, earlier: Attempt | None) -> Attempt:
    """Teach all labels so far. The labelled production rows may prove the result, and else it goes to review."""
    is_fair = len(job.fair_rows) >= LEAST_PRODUCTION
    if is_fair:
        tried = contest_of(job, job.fair_rows, job.other_rows, can_learn=True)
        if earlier is None and tried.fix.outcome != "undecided":
            return tried
        leader = tried.fix.proof and tried.fix.proof.leader
        if not (leader and leader.keeps_bounds) or any(recall.status == Status.FAILED for recall in leader.recalls):
            return _asking_at_random(job, tried)
        # Rows that are too few to rule out a loss only teach, and leave that to the review.
        is_fair = leader.keeps_labels
    if not is_fair:
        tried = _taught_by_every_label(job, log, earlier)
        if not (tried.fix.proof and tried.fix.proof.leader):
            return _asking_at_random(job, tried if earlier is None else earlier)

    review = _opened(job, log, tried, is_fair)
    judged = _judged(job, review, job.brief.labels, tried)
    if earlier is not None and earlier.fix.proof and earlier.fix.proof.leader:
        fix = replace(judged.fix, given_up=earlier.fix.proof.leader, trade=earlier.fix.trade)
        judged = replace(judged, fix=fix)
    return judged if judged.asked_rows else _asking_at_random(job, judged)


def _taught_by_every_label(job: FixJob, log: Log, earlier: Attempt | None) -> Attempt:
    """Make a candidate whose only evidence will be its review.

    Reviewed rows are those that change most, so any loss looks far greater on them than it is. They only teach, unless
    the model cannot learn and they are all there is to set its threshold by.
    """
    choosing = [] if job.live_model.can_be_patched else [*job.fair_rows, *job.new_reviewed_rows]
    chosen = set(choosing)
    further = [record for record in (*job.fair_rows, *job.other_rows) if record not in chosen]
    can_learn = bool(job.new_reviewed_rows or job.terms) or len(job.fair_rows) >= LEAST_PRODUCTION
    return contest_of(job, choosing, further, can_learn or _has_wrong_complaints(job), _steering(job, log, earlier))


def _steering(job: FixJob, log: Log, earlier: Attempt | None) -> Steering | None:
    """Return what the last review says of the threshold that matters: a new label's, or that between two labels."""
    live_model, corpus = job.live_model, job.project.workspace.corpus
    labels = job.goal.new_labels
    if not labels and len(corpus.classes) == 2:
        labels = corpus.classes[1:]
    if not (earlier and earlier.review and labels and live_model.can_be_patched and corpus.task.loss == "one"):
        return None
    _, rows = _affordable_part(job, log, _STEERING_SECONDS)
    answers = np.array(_answers(job.project, job.project.models.get(job.live), rows, "the live model"))
    return Steering(labels[0], earlier.review.sample(job.brief.labels), rows, answers, job.goal.tolerance)


def _affordable_part(job: FixJob, log: Log, seconds: float) -> tuple[Log, Rows]:
    """Return as much of the log as the live model reads in that time, chosen at random."""
    corpus = job.project.workspace.corpus
    rows = Rows.of(texts_of(log.records, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
    chosen = affordable(job.live_model, np.arange(len(rows)), rows.tokens.lengths, seconds)
    return log.take(chosen.tolist()), rows.take(chosen)


def _has_wrong_complaints(job: FixJob) -> bool:
    project, taught, _ = job.teaching((), ())
    rows = taught.complaint_set
    return not rows.is_right(rows.answered_by(project.models.get(job.live))).all()


def _opened(job: FixJob, log: Log, tried: Attempt, is_fair: bool) -> Review:
    """Store the leading candidate, and run it and the live model over the log."""
    project, fix, taught = tried.project, tried.fix, tried.contest.taught
    models, folder, corpus = project.models, project.workspace.folder, project.workspace.corpus
    models.know(fix.recipes)
    models.keep_remedies(tried.remedies)
    live_model = models.get(job.live)
    log, rows = _affordable_part(job, log, _LOG_SECONDS_IF_SERVED if live_model.budget else _LOG_SECONDS)
    before = _answers(project, live_model, rows, "the live model")
    after = _answers(project, models.get(fix.model), rows, "the candidate")
    changes, queue = changes_to(log, corpus, taught, (before, after), job.known_labels(), len(job.brief.labels))
    earlier = read_reviews(folder, job.live)
    samples = [review.sample(labels) for review, labels in _with_their_labels(earlier, job.brief.labels)]
    of_this_log = (sample for review, sample in zip(earlier, samples, strict=True) if review.log == log.stored_as)
    changes = replace(changes, rare_label=next(filter(None, (sample.rare_label for sample in of_this_log)), None))
    if corpus.task.loss == "one" and (label := changes.label_in_doubt(fix.goal.tolerance)):
        queue = with_kept_rows(queue, log, (before, after), label, job.known_labels())

    answers = None
    if is_fair:
        cross_fitted = FixAnswers(list(map(row_key, taught.production)), tried.leading.saved[taught.production_set])
        answers = keep_fix_answers(folder, fix.model, cross_fitted)
    looks = sum(len(sample.rows) >= _LABELS_OF_A_LOOK and not sample.is_gain_proven for sample in samples)
    review = Review(
        question=job.question,
        live=job.live,
        number=len(earlier),
        goal=fix.goal,
        luck=luck_of_review(looks, LUCK - LUCK_OF_A_GAIN if is_fair else LUCK),
        remedy=str(fix.remedy),
        model=fix.model,
        extent=fix.extent,
        recipes={name: recipe.to_json() for name, recipe in fix.recipes.items()},
        kept_rows=fix.kept_rows,
        answers=answers,
        is_only_evidence=not _can_corpus_show_a_loss(job, tried),
        has_several_labels=corpus.task.loss == "each",
        log=log.stored_as,
        labelled_before=list(job.brief.labels),
        changes=changes,
        queue=queue,
    )
    keep_review(folder, review)
    return review


def _can_corpus_show_a_loss(job: FixJob, tried: Attempt) -> bool:
    """Rows that a model has learned stay right whatever it loses, and a new label takes few of any corpus's rows."""
    if job.project.models.may_have_seen_the_test_rows or tried.leading.has_learned_the_corpus:
        return False
    return of_kind(tried.contest.sets, Kind.HELD_OUT) is not None and not tried.fix.goal.new_labels


def _answers(project: Project, model: Model, rows: Rows, name: str) -> list[str]:
    """Return a model's answers as a person reads them. It is run a block at a time."""
    answers: list[str] = []
    for part, block in in_blocks(rows, len(rows.tokens.ids) + len(rows) if model.budget else 2 * model.tokens_a_second):
        project.workspace.progress(f"Running {name} on the log", part.start / len(rows))
        answers += map(model.head.named, model.predict(block).tolist())
    return answers


def _judged(job: FixJob, review: Review, labels: Mapping[str, str], fresh: Attempt | None = None) -> Attempt:
    """Test the three claims of a review's candidate. If it was just made, `fresh` has its answers already."""
    project = job.project.with_labels(review.goal.new_labels)
    recipes = {name: Recipe.from_json(recipe) for name, recipe in review.recipes.items()}
    project.models.know(recipes)
    goal = with_tolerance_of(review.goal, job)
    contest, live, candidate = _evidence(job, project, review, fresh)
    candidate = replace(
        candidate, review=review.sample(labels), has_learned_the_corpus=recipes[review.model].on_every_row
    )
    proof = evaluate(live, [candidate], contest.sets, goal)
    wants_labels = proof.outcome != "repair" and review.wants_labels(labels, goal)
    record = replace(
        record_of(job, contest, proof, (live, candidate), recipes),
        trade=None if wants_labels else _trade(live, candidate, contest, proof),
        extent=review.extent if review.remedy != THRESHOLD else "",
    )
    asked = review.unlabelled(labels)[:FIRST_LABELS] if wants_labels else []
    return Attempt(record, project, contest, live, candidate, review=review, asked_rows=asked)


def _evidence(
    job: FixJob, project: Project, review: Review, fresh: Attempt | None
) -> tuple[Contest, CandidateModel, CandidateModel]:
    """Return the sets that the candidate is held to, with the live model's answers and its own."""
    folder, corpus, model = project.workspace.folder, project.workspace.corpus, project.models.get(review.model)
    complaints, production, further = (kept_rows(folder, name) or () for name in review.kept_rows)
    cross_fitted = read_fix_answers(folder, review.answers) if review.answers else None
    if cross_fitted is None:
        production, further = (), (*production, *further)
    taught = LabelledRows.of(corpus, complaints, production, job.terms, further)
    if fresh is not None and cross_fitted is not None:
        return fresh.contest, fresh.live, fresh.leading
    if fresh is not None:
        contest = fresh.contest.teaching(taught)
        live_run = contest.answers_of(project.models.get(job.live), known=fresh.live.saved)
        run = contest.answers_of(model, known=fresh.leading.saved)
        return contest, replace(fresh.live, runs=[live_run]), replace(fresh.leading, runs=[run])
    project.workspace.progress("Testing the result", None)
    _require_same_answers(project, review)
    contest = Contest(corpus, taught, sets_of_a_fix(project.models.get(job.live), corpus, taught, None))
    run = contest.answers_of(model)
    if cross_fitted is not None:
        rows = taught.production_set
        run[rows] = cross_fitted.in_place_of(run[rows], list(map(row_key, production)))
    return (
        contest,
        live_candidate(job, project, contest),
        CandidateModel(review.remedy, review.model, model.head, [run]),
    )


def _require_same_answers(project: Project, review: Review) -> None:
    """Refuse a review whose models no longer answer as they did, as after a change to the user's own code."""
    corpus, asked = project.workspace.corpus, review.queue[:FIRST_LABELS]
    texts = texts_of([(*row.texts, "") for row in asked], corpus.texts.fields)
    rows = Rows.of(texts, corpus.tokens.vocabulary.tokenizer)
    for name, then in ((review.live, [row.before for row in asked]), (review.model, [row.after for row in asked])):
        model = project.models.get(name)
        now = map(model.head.named, model.predict(rows).tolist()) if model.reads_new_text else then
        if sum(old != new for old, new in zip(then, now, strict=True)) > _MOST_NEAR_TIES * model.rounds_logits:
            void_review(project.workspace.folder, review)
            raise InputError(
                "The model no longer answers as it did when the review began. Your labels are kept, and will teach "
                "a new candidate. ",
                Command("fix"),
            )


def _trade(live: CandidateModel, candidate: CandidateModel, contest: Contest, proof: Round) -> Round | None:
    """Return what the least of some greater tolerances would prove of the same candidate, if any would."""
    if proof.outcome == "repair":
        return None
    for tolerance in (tolerance for tolerance in GREATER_TOLERANCES if tolerance > proof.goal.tolerance):
        laxer = evaluate(live, [candidate], contest.sets, replace(proof.goal, tolerance=tolerance))
        if laxer.outcome == "repair":
            return laxer
    return None
