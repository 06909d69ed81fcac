"""Judges the candidate of a review by the labels so far, together with the rest of its evidence."""

from dataclasses import replace

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import record_texts
from despur.core.errors import Command, InputError
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import CandidateModel
from despur.core.proof.round import Round
from despur.core.repair.fix.contest import GREATER_TOLERANCES, Contest
from despur.core.repair.fix.records import BOLD_TOLERANCE
from despur.core.repair.fix.review import LabelledReview, Review, row_key
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.project import Project
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.fix_answers import read_fix_answers
from despur.core.workspace.storage.review_files import void_review

from .attempt import Attempt, live_candidate, record_of
from .job import FixJob

# Before a review goes on, both models must answer so many of its rows as they did.
_RECHECKED_ROWS = 30
# Changed rows lie near a threshold, where a few fall otherwise in another batch or on another processor.
_MOST_NEAR_TIES = 4


def judge_review(job: FixJob, labelled: LabelledReview, fresh: Attempt | None = None) -> Attempt:
    """Test the three claims of a review's candidate. If it was just made, `fresh` has its answers already."""
    review, sample = labelled.review, labelled.sample
    project = job.project.with_labels(review.goal.new_labels)
    recipes = {model_id: Recipe.from_json(recipe) for model_id, recipe in review.recipes.items()}
    project.models.add_recipes(recipes)
    goal = job.with_todays_tolerance(review.goal)
    contest, live, candidate = _evidence(job, project, review, fresh)
    candidate = replace(candidate, review=sample, has_learned_the_corpus=recipes[review.model].on_every_row)
    proof = evaluate(live, [candidate], contest.sets, goal)
    wants_labels = proof.outcome != "repair" and sample.wants_labels(goal)
    trade = None if wants_labels else _trade(live, candidate, contest, proof)
    if trade and labelled.is_too_timid(trade.goal.tolerance):
        # Under that tolerance, a bolder candidate would take its place.
        trade = None
    can_drop_more = bool(sample.rare_label) and goal.tolerance < BOLD_TOLERANCE
    is_bolder_on_offer = can_drop_more and labelled.is_too_timid(BOLD_TOLERANCE)
    record = replace(
        record_of(job, contest, proof, live, candidate, recipes),
        trade=trade,
        bold_share=sample.affordable_share(BOLD_TOLERANCE) if is_bolder_on_offer else None,
        extent=review.extent if review.remedy != THRESHOLD else "",
    )
    asked_rows = review.unlabelled(labelled.labels)[: sample.labels_to_ask_for] if wants_labels else []
    return Attempt(record, project, contest, live, candidate, review=review, asked_rows=asked_rows)


def _evidence(
    job: FixJob, project: Project, review: Review, fresh: Attempt | None
) -> tuple[Contest, CandidateModel, CandidateModel]:
    """Return the sets that the candidate is held to, with the live model's answers and its own."""
    corpus = project.workspace.corpus
    model = project.models.get(review.model)
    complaints, production, further = (kept_rows(project.folder, name) or () for name in review.kept_rows)
    cross_fitted = read_fix_answers(project.folder, review.answers) if review.answers else None
    if cross_fitted is None:
        # The candidate has learned these rows, so without cross-fitted answers they are no evidence.
        further = (*production, *further)
        production = ()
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
    contest = job.contest(project, taught)
    run = contest.answers_of(model)
    if cross_fitted is not None:
        rows = taught.production_set
        run[rows] = cross_fitted.in_place_of(run[rows], list(map(row_key, production)))
    candidate = CandidateModel(review.remedy, review.model, model.head, [run])
    return contest, live_candidate(job, project, contest), candidate


def _require_same_answers(project: Project, review: Review) -> None:
    """Refuse a review whose models no longer answer as they did, as after a change to the user's own code."""
    corpus = project.workspace.corpus
    first_rows = review.queue[:_RECHECKED_ROWS]
    texts = record_texts([(*row.texts, "") for row in first_rows], corpus.texts.fields)
    rows = Rows.of(texts, corpus.tokens.vocabulary.tokenizer)
    live_answers = [row.before for row in first_rows]
    candidate_answers = [row.after for row in first_rows]
    for model_id, stored_answers in ((review.live, live_answers), (review.model, candidate_answers)):
        model = project.models.get(model_id)
        if not model.reads_new_text:
            continue
        answers = map(model.head.named, model.predict(rows).tolist())
        differing = sum(old != new for old, new in zip(stored_answers, answers, strict=True))
        allowed = _MOST_NEAR_TIES if model.rounds_logits else 0
        if differing > allowed:
            void_review(project.folder, review)
            raise InputError(
                "The model no longer answers as it did when the review began. Your labels are kept, and will teach "
                "a new candidate. ",
                Command("fix"),
            )


def _trade(live: CandidateModel, candidate: CandidateModel, contest: Contest, proof: Round) -> Round | None:
    """Return what the least of some greater tolerances would prove of the same candidate, if any would."""
    if proof.outcome == "repair":
        return None
    for tolerance in GREATER_TOLERANCES:
        if tolerance > proof.goal.tolerance:
            laxer = evaluate(live, [candidate], contest.sets, replace(proof.goal, tolerance=tolerance))
            if laxer.outcome == "repair":
                return laxer
    return None
