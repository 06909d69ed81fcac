"""Opens the review of a candidate: runs it and the live model over the log, and lines up the rows to label."""

import numpy as np

from despur.core.commands.predict import blocks_for
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import record_texts
from despur.core.explain.relevance import affordable_rows
from despur.core.models.model import Model
from despur.core.proof.evaluate import LUCK_OF_A_GAIN
from despur.core.proof.evidence import Kind, of_kind
from despur.core.proof.review.sign_test import luck_of_review
from despur.core.proof.tallies import LUCK
from despur.core.repair.fix.line_up import LineUp
from despur.core.repair.fix.review import Log, LogAnswers, Review, row_key, with_their_labels
from despur.core.workspace.project import Project
from despur.core.workspace.storage.fix_answers import FixAnswers, keep_fix_answers
from despur.core.workspace.storage.review_files import keep_review, read_reviews

from .attempt import Attempt
from .job import FixJob

# Each model is run on as much of the log as it reads in about this time. A served one uses a share of its budget.
_LOG_SECONDS = 60
_LOG_SECONDS_IF_SERVED = 30
# A review that has fewer labels than this has hardly been looked at, and uses up none of the allowance for luck.
_LABELS_OF_A_LOOK = 6


def start_review(job: FixJob, log: Log, tried: Attempt, has_fair_rows: bool) -> Review:
    """Store the leading candidate of an attempt, and open its review.

    `has_fair_rows` says that it was cross-fitted on labelled production rows, which stay part of its evidence.
    """
    project = tried.project
    fix = tried.fix
    taught = tried.contest.taught
    models = project.models
    corpus = project.workspace.corpus
    models.add_recipes(fix.recipes)
    models.keep_remedies(tried.remedies)

    live_model = models.get(job.live)
    log, rows = affordable_part(job, log, _LOG_SECONDS_IF_SERVED if live_model.budget else _LOG_SECONDS)
    before = answers_to_the_log(project, live_model, rows, "the live model")
    after = answers_to_the_log(project, models.get(fix.model), rows, "the candidate")
    earlier = read_reviews(project.folder, job.live)
    samples = [labelled.sample for labelled in with_their_labels(earlier, job.brief.labels)]
    of_this_log = [sample for review, sample in zip(earlier, samples, strict=True) if review.log == log.stored_as]
    line_up = LineUp(log, corpus, taught, before, after, job.known_labels(), of_this_log)
    changes, queue = line_up.changes_and_queue(fix.goal.tolerance, seed=len(job.brief.labels))

    answers_file = None
    if has_fair_rows:
        cross_fitted = FixAnswers(list(map(row_key, taught.production)), tried.leading.saved[taught.production_set])
        answers_file = keep_fix_answers(project.folder, fix.model, cross_fitted)

    # Each review that failed was a chance of a false pass, so a later one must pass by more.
    failed_looks = sum(len(sample.rows) >= _LABELS_OF_A_LOOK and not sample.is_gain_proven for sample in samples)
    # The test of a gain on the fair rows has had its share of the allowance.
    allowed_luck = LUCK - LUCK_OF_A_GAIN if has_fair_rows else LUCK
    review = Review(
        question=job.question,
        live=job.live,
        number=len(earlier),
        goal=fix.goal,
        luck=luck_of_review(failed_looks, allowed_luck),
        remedy=str(fix.remedy),
        model=fix.model,
        extent=fix.extent,
        recipes={model_id: recipe.to_json() for model_id, recipe in fix.recipes.items()},
        kept_rows=fix.kept_rows,
        answers=answers_file,
        is_only_evidence=not _can_corpus_show_a_loss(job, tried),
        has_several_labels=project.has_several_labels,
        log=log.stored_as,
        labelled_before=list(job.brief.labels),
        changes=changes,
        queue=queue,
    )
    keep_review(project.folder, review)
    return review


def affordable_part(job: FixJob, log: Log, seconds: float) -> tuple[Log, Rows]:
    """Return as much of the log as the live model reads in that time, chosen at random, and its tokenised rows."""
    corpus = job.project.workspace.corpus
    rows = Rows.of(record_texts(log.records, corpus.texts.fields), corpus.tokens.vocabulary.tokenizer)
    chosen = affordable_rows(job.live_model, np.arange(len(rows)), rows.tokens.lengths, seconds)
    return log.take(chosen.tolist()), rows.take(chosen)


def answers_to_the_log(project: Project, model: Model, rows: Rows, title: str) -> LogAnswers:
    """Run a model on rows of the log. The progress names it by `title`."""
    logits = []
    for part, block in blocks_for(model, rows):
        project.workspace.progress(f"Running {title} on the log", part.start / len(rows))
        logits.append(model.logits(block))
    return LogAnswers(model.head, np.concatenate(logits))


def _can_corpus_show_a_loss(job: FixJob, tried: Attempt) -> bool:
    """Return whether held-out rows of the corpus can show what the candidate costs each label.

    Rows that a model has learned stay right whatever it loses, and a new label takes few of any corpus's rows.
    """
    if job.project.models.may_have_seen_the_test_rows or tried.leading.has_learned_the_corpus:
        return False
    return of_kind(tried.contest.sets, Kind.HELD_OUT) is not None and not tried.fix.goal.new_labels
