"""The rows that the app asks about, each with two labels to offer and a heat map that gives no model's answer away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from despur.core.commands.explain.heat_maps import explain_texts
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import UNANSWERED, record_texts
from despur.core.explain.heat_map import HeatMap
from despur.core.explain.relevance import affordable_rows
from despur.core.proof.review.sign_test import MOST_LABELS
from despur.core.repair.fix.review import AskedRow, Review, random_rows
from despur.core.workspace.project import Project

from .attempt import Attempt
from .job import FixJob

# Only as many of the rows get a heat map as the live model explains in about this time.
_SECONDS_FOR_HEAT_MAPS = 6


@dataclass(frozen=True)
class Questions:
    """The rows to label, in their order."""

    review: Review | None = None
    """None where the rows are drawn at random, to teach."""
    rows: Sequence[AskedRow] = ()
    offers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By a row's key, its likely labels in alphabetical order."""
    heat: dict[str, HeatMap] = field(default_factory=dict)
    """By a row's key, its heat map, for those that have one."""

    @classmethod
    def of_review(cls, review: Review) -> Self:
        """Return the rows of a review, each with the two models' answers on offer. They have no heat maps yet."""
        offers = {}
        for row in review.queue:
            # A row that keeps its label is asked for only where there are two, and must look like any other.
            change = row if row.is_changed else review.changes.directions[0]
            offers[row.key] = tuple(sorted({change.before, change.after} - {UNANSWERED}))
        return cls(review, review.queue, offers)

    def upcoming(self, labels: Mapping[str, str]) -> list[AskedRow]:
        """Return the rows that still want a label. A review that proves a gain still gets its first round in full."""
        if self.review is not None and not self.review.wants_labels(labels):
            sample = self.review.sample(labels)
            if not (sample.is_gain_proven and sample.labels_short):
                return []
        return [row for row in self.rows if row.key not in labels]


def questions_for(job: FixJob, tried: Attempt) -> Questions:
    """Return what to ask after an attempt."""
    if tried.review is not None:
        questions = Questions.of_review(replace(tried.review, goal=tried.fix.goal))
    elif tried.asked_rows and job.brief.log is not None:
        rows = random_rows(job.brief.log, job.known_labels(), MOST_LABELS)
        questions = Questions(None, rows, _likeliest_labels(tried.project, job.live, rows))
    else:
        return Questions()
    upcoming = questions.upcoming(job.brief.labels)[:MOST_LABELS]
    model_ids = (job.live, tried.review.model) if tried.review else (job.live,)
    return replace(questions, heat=_heat_maps(tried.project, model_ids, upcoming, questions.offers))


def _likeliest_labels(project: Project, model_id: str, asked: Sequence[AskedRow]) -> dict[str, tuple[str, ...]]:
    """Return a model's two likeliest labels for each row, by its key. A row that can have several gets no offer."""
    model = project.models.get(model_id)
    if model.head.loss != "one":
        return {}
    if len(model.classes) == 2:
        return {row.key: tuple(sorted(model.classes)) for row in asked}
    logits = model.logits(_rows_of(project, asked))
    top_two = np.argsort(-logits, axis=1)[:, :2].tolist()
    return {
        row.key: tuple(sorted(model.classes[label] for label in labels))
        for row, labels in zip(asked, top_two, strict=True)
    }


def _heat_maps(
    project: Project, model_ids: Sequence[str], asked: Sequence[AskedRow], offers: Mapping[str, tuple[str, ...]]
) -> dict[str, HeatMap]:
    """Explain each row toward the first label on offer, by one of the models. Which one depends on the row's key."""
    live = project.models.get(model_ids[0])
    if not (asked and live.reads_new_text) or live.budget:
        return {}
    audited_labels = project.workspace.audited_corpus.classes
    lengths = _rows_of(project, asked).tokens.lengths
    count = len(affordable_rows(live, np.arange(len(asked)), lengths, _SECONDS_FOR_HEAT_MAPS, live.default_method))
    batches: dict[tuple[str, str], list[AskedRow]] = {}
    for row in asked[:count]:
        model_id = model_ids[int(row.key, 16) % len(model_ids)]
        target = next((label for label in offers.get(row.key, ()) if label in audited_labels), audited_labels[0])
        batches.setdefault((model_id, target), []).append(row)
    heat: dict[str, HeatMap] = {}
    for (model_id, target), rows in batches.items():
        maps = explain_texts(project, [row.texts for row in rows], target, model_id)
        heat |= {row.key: heat_map for row, heat_map in zip(rows, maps, strict=True)}
    return heat


def _rows_of(project: Project, asked: Sequence[AskedRow]) -> Rows:
    texts = record_texts([(*row.texts, "") for row in asked], project.workspace.corpus.texts.fields)
    return Rows.of(texts, project.workspace.settings.tokenizer)
