"""A review: the rows of an unlabelled log that one candidate changes, in the order in which they are asked for.

Throughout, `labels` are those that the user has given to rows of the log, by `row_key`. An empty one is a skipped row.
A *place* is an index into a log's `records`, and a *number* is a row of its file, from 1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from despur.core.arrays import Array, RowsByLabels
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.split import Role
from despur.core.corpus.task import Record
from despur.core.models.heads import Head
from despur.core.models.vector_store import key_of
from despur.core.proof.goal import Goal
from despur.core.proof.review.log_changes import LabelledChange, LogChanges
from despur.core.proof.review.rare_label import Ranks
from despur.core.proof.review.sample import ReviewedSample
from despur.core.proof.review.sign_test import MOST_LABELS

# A bolder candidate is worth another review if so much more of a rare label's flags can go.
_WORTH_A_REVIEW = 0.15


@dataclass(frozen=True, eq=False)
class LogAnswers:
    """A model's answers to rows of a log."""

    head: Head
    logits: RowsByLabels
    """Under the model's thresholds."""

    @cached_property
    def labels(self) -> Array:
        """The name of the label that it gives each row."""
        return np.array([self.head.named(decision) for decision in self.head.decide(self.logits).tolist()], object)

    def margins(self, label: str) -> Array:
        """Return each row's margin for a label, which is over 0 where the row is given it."""
        return self.head.margins(self.logits, self.head.classes.index(label))


def row_key(record: Record) -> str:
    """Return a hash of a row's texts, which stands for them wherever git would see it."""
    return key_of("\0".join(record[:-1])).hex()


@dataclass(frozen=True)
class Log:
    """Production rows without labels."""

    name: str
    """The name of the user's file."""
    stored_as: str
    """The name under which the workspace keeps the rows."""
    records: Sequence[Record]
    """All of the rows, or a random sample. Each ends in an empty label."""
    numbers: Sequence[int]
    """Each record's row in the file, from 1."""
    total: int
    """How many unlabelled rows the file had, before any sample was drawn."""

    def take(self, places: Sequence[int]) -> Self:
        """Return the log with just some of its records."""
        records = [self.records[place] for place in places]
        numbers = [self.numbers[place] for place in places]
        return replace(self, records=records, numbers=numbers)


@dataclass(frozen=True)
class AskedRow:
    """A row of the log whose label is wanted."""

    number: int
    key: str
    texts: tuple[str, ...]
    before: str = ""
    """The live model's answer. A row that is drawn at random, to teach, has neither this nor `after`."""
    after: str = ""
    """The candidate's answer."""
    copies: int = 1
    """How many rows of the log it stands for: itself, and its near-duplicates that change in the same way."""
    ranks: Ranks | None = None
    """Where the two models rank it for the label at risk, if there is one."""
    is_evidence: bool = True
    """False for a near-copy of a row that taught the candidate, or that is asked for earlier."""

    @property
    def is_changed(self) -> bool:
        """Whether the two models answer it differently."""
        return self.before != self.after


@dataclass(frozen=True, kw_only=True)
class Review:
    """One candidate, fixed before any of its rows is labelled. The labels themselves are in the workspace's log."""

    question: str
    """A digest of all that the user had stated. With anything new, there is a new candidate."""
    live: str
    """The live model's id."""
    number: int
    """How many reviews against that live model came before it."""
    goal: Goal
    luck: float
    """The chance of a false pass that this candidate is allowed."""
    remedy: str
    model: str
    """The candidate's id."""
    extent: str
    recipes: dict[str, dict[str, Any]]
    kept_rows: list[str]
    answers: str | None
    """This and the three fields above are as in `Fix`."""
    is_only_evidence: bool
    """Whether no held-out row of a corpus can show what the candidate does to each label."""
    has_several_labels: bool
    log: str
    """The name under which the workspace keeps the log."""
    labelled_before: list[str]
    """The keys of the log's rows that had a label when the candidate was made."""
    changes: LogChanges
    queue: list[AskedRow]
    """The rows to ask for, in order."""

    @property
    def boldness(self) -> float:
        """The share of the flags of the label at risk that the candidate drops, or else of the log that it changes."""
        changes = self.changes
        return changes.ranked.dropped_share if changes.ranked else changes.changed / changes.rows

    def sample(self, labels: Mapping[str, str]) -> ReviewedSample:
        """Return what some labels, by their rows' keys, show of the candidate. An empty label is a skipped row."""
        evidence: list[LabelledChange] = []
        near_copies: list[LabelledChange] = []
        kept: list[LabelledChange] = []
        for row in self.queue:
            label = labels.get(row.key)
            if not label:
                continue
            if not row.is_changed:
                kept.append(LabelledChange(row.before, row.after, label, ranks=row.ranks))
            elif row.is_evidence:
                evidence.append(LabelledChange(row.before, row.after, label, row.copies, row.ranks))
            else:
                near_copies.append(LabelledChange(row.before, row.after, label, row.copies))

        waiting = self.unlabelled(labels)
        return ReviewedSample(
            replace(self.changes, known=[*self.changes.known, *near_copies]),
            evidence[:MOST_LABELS],
            self.luck,
            left=sum(row.is_changed for row in waiting),
            skipped=sum(labels.get(row.key) == "" for row in self.queue),
            has_several_labels=self.has_several_labels,
            is_only_evidence=self.is_only_evidence,
            kept=kept,
            kept_left=sum(not row.is_changed for row in waiting),
        )

    def unlabelled(self, labels: Mapping[str, str]) -> list[AskedRow]:
        """Return the rows that can still be asked for, in their order."""
        return [row for row in self.queue if row.key not in labels]

    def wants_labels(self, labels: Mapping[str, str]) -> bool:
        """Return whether more labels could still prove the candidate."""
        return self.sample(labels).wants_labels(self.goal)


@dataclass(frozen=True, eq=False)
class LabelledReview:
    """A review with the labels that count for it."""

    review: Review
    labels: Mapping[str, str]

    @cached_property
    def sample(self) -> ReviewedSample:
        """What the labels show of the candidate."""
        return self.review.sample(self.labels)

    def is_too_timid(self, tolerance: float) -> bool:
        """Return whether the labels, or a tolerance that has been raised, leave room for a much bolder candidate.

        That would drop many more flags of a rare label, or find many more rows of a new one.
        """
        if self.sample.labels_short:
            return False
        goal = replace(self.review.goal, tolerance=tolerance)
        if set(goal.new_labels) & set(self.review.changes.new_answers):
            return self.sample.passes(goal) and self.sample.could_break_twice_as_many(goal)
        if self.review.changes.ranked is None or not self.sample.rare_label:
            return False
        return self.sample.affordable_share(tolerance) >= self._reached_share + _WORTH_A_REVIEW

    @cached_property
    def _reached_share(self) -> float:
        """The share of the flags that a bolder candidate must drop many more than."""
        changes = self.review.changes
        if not (changes.ranked and changes.rare_label):
            return self.review.boldness
        # This candidate was made to drop all that it could. If it drops fewer, the corpus would stop the next too.
        return max(self.review.boldness, changes.ranked.affordable_share(self.review.goal.tolerance))


def with_their_labels(reviews: Sequence[Review], labels: Mapping[str, str]) -> list[LabelledReview]:
    """Pair each review with the labels that were given until the next one began. The last gets `labels` itself.

    Later labels are of another candidate's changes, and so are no fair sample.
    """
    labels_at_the_end: list[Mapping[str, str]] = []
    for following in reviews[1:]:
        labels_at_the_end.append({key: labels[key] for key in following.labelled_before if key in labels})
    return list(map(LabelledReview, reviews, [*labels_at_the_end, labels]))


def held_out_places(log: Log, corpus: Corpus) -> list[int]:
    """Return the places of the rows that show how much a candidate changes new traffic.

    Without training data, a patch is taught to keep its answers to part of the log, which then changes too little.
    """
    every_place = range(len(log.records))
    if not corpus.is_model_labelled:
        return list(every_place)
    kept_texts = corpus.texts_with_role(Role.FIT)
    return [place for place in every_place if log.records[place][:-1] not in kept_texts] or list(every_place)


def random_rows(log: Log, labels: Mapping[str, str], count: int) -> list[AskedRow]:
    """Return the next unlabelled rows of a random order that never changes, so the labelled ones are a fair sample."""
    place_by_key = {row_key(record): place for place, record in enumerate(log.records)}
    rows = []
    for key in sorted(place_by_key.keys() - labels.keys())[:count]:
        place = place_by_key[key]
        rows.append(AskedRow(log.numbers[place], key, log.records[place][:-1]))
    return rows
