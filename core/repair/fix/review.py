"""A review: the rows of an unlabelled log that one candidate changes, in the order in which they are asked for.

Throughout, `labels` are those that the user has given to rows of the log, by `row_key`. An empty one is a skipped row.
A *place* is an index into a log's `records`, and a *number* is a row of its file, from 1.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.duplicates import near_duplicate_groups
from despur.core.corpus.split import Role
from despur.core.corpus.task import Record
from despur.core.models.vector_store import key_of
from despur.core.proof.goal import Goal
from despur.core.proof.review.log_changes import LabelledChange, LogChanges
from despur.core.proof.review.sample import ReviewedSample
from despur.core.proof.review.sign_test import MOST_LABELS
from despur.core.repair.patch.labelled_rows import (
    LabelledRows,
    RowsWithTask,
    near_copy_groups,
    near_copy_mask,
    rows_of_records,
)

# Some rows are skipped, so more are lined up than can count.
_QUEUE_LENGTH = 2 * MOST_LABELS
# Only this many changed rows are searched for near-copies, and the queue is filled from those.
_MOST_COMPARED_ROWS = 2_000
# Where a label is in doubt, this many rows that keep it are asked for too.
_KEPT_ROWS = 7
# Each of those comes after this many rows that change.
_CHANGED_ROWS_BETWEEN = 3

LogAnswers = tuple[Sequence[str], Sequence[str]]
"""The label that the live model gives each record of a log, and the label that the candidate gives it."""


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
                kept.append(LabelledChange(row.before, row.after, label))
            elif row.is_evidence:
                evidence.append(LabelledChange(row.before, row.after, label, row.copies))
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

    def wants_labels(self, labels: Mapping[str, str], goal: Goal | None = None) -> bool:
        """Return whether more labels could still prove the candidate, under its own goal or another."""
        return self.sample(labels).wants_labels(goal or self.goal)

    def is_too_timid(self, labels: Mapping[str, str], tolerance: float) -> bool:
        """Return whether a tolerance that has been raised lets over twice as many flags of a rare label go."""
        rare_label = self.sample(labels).rare_label
        if rare_label is None or tolerance <= self.goal.tolerance:
            return False
        return 2 * self.changes.loss_if_rare(rare_label) < tolerance


def line_up_review(
    log: Log, corpus: Corpus, taught: LabelledRows, answers: LogAnswers, labels: Mapping[str, str], seed: int
) -> tuple[LogChanges, list[AskedRow]]:
    """Count how the candidate's answers to a log differ from the live model's, and line up the rows to ask for.

    `labels` are those that are known, by their rows' keys. The seed sets the order. It must change once rows have been
    labelled, or the front of the old order would hold only rows that no earlier candidate changed.
    """
    transitions = list(zip(*answers, strict=True))
    changed_places = [place for place, (before, after) in enumerate(transitions) if before != after]
    keys = {place: row_key(log.records[place]) for place in changed_places}
    changed_places.sort(key=lambda place: (key_of(f"{seed} {keys[place]}"), place))

    known: list[LabelledChange] = []
    waiting: list[AskedRow] = []
    for places in _duplicate_groups(log, corpus, changed_places, transitions):
        first = places[0]
        before, after = transitions[first]
        given_labels = [labels[keys[place]] for place in places if labels.get(keys[place])]
        if given_labels:
            known.append(LabelledChange(before, after, given_labels[0], len(places)))
        elif keys[first] not in labels:
            texts = log.records[first][:-1]
            waiting.append(AskedRow(log.numbers[first], keys[first], texts, before, after, copies=len(places)))

    taught_labels = {record[:-1]: record[-1] for record in (*taught.production, *taught.further)}
    answered = zip(log.records, transitions, strict=True)
    learned = Counter(after for record, (_, after) in answered if taught_labels.get(record[:-1]) == after)
    changes = replace(LogChanges.of(transitions, log.total), known=known, learned=dict(learned))
    held_out = [transitions[place] for place in held_out_places(log, corpus)]
    if len(held_out) < len(transitions):
        changes = replace(changes, held_out=LogChanges.of(held_out, len(held_out)))
    return changes, _queue_of(waiting[:_MOST_COMPARED_ROWS], corpus, taught)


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


def with_kept_rows(
    queue: Sequence[AskedRow], log: Log, answers: LogAnswers, label: str, labels: Mapping[str, str]
) -> list[AskedRow]:
    """Mix into the front of a queue some random unlabelled rows to which both models give `label`.

    They show whether the label is rare, which the rows that change cannot.
    """
    transitions = zip(*answers, strict=True)
    kept_places = [place for place, transition in enumerate(transitions) if transition == (label, label)]
    mixed_queue = list(queue)
    for count, row in enumerate(random_rows(log.take(kept_places), labels, _KEPT_ROWS), 1):
        position = count * (_CHANGED_ROWS_BETWEEN + 1) - 1
        mixed_queue.insert(position, replace(row, before=label, after=label, is_evidence=False))
    return mixed_queue


def _duplicate_groups(
    log: Log, corpus: Corpus, places: Sequence[int], transitions: Sequence[tuple[str, str]]
) -> list[list[int]]:
    """Group the places whose records are near-duplicates and change in the same way. Their order is kept."""
    rows, _ = _tokenised(corpus, [log.records[place][:-1] for place in places])
    groups: dict[tuple[int, tuple[str, str]], list[int]] = {}
    for place, group in zip(places, near_duplicate_groups(rows.tokens).tolist(), strict=True):
        groups.setdefault((group, transitions[place]), []).append(place)
    return list(groups.values())


def _queue_of(waiting: Sequence[AskedRow], corpus: Corpus, taught: LabelledRows) -> list[AskedRow]:
    """Return the waiting rows that are evidence, and after them the near-copies, if those are worth labelling."""
    evidence: list[AskedRow] = []
    near_copies: list[AskedRow] = []
    for row, is_independent in zip(waiting, _are_independent(waiting, corpus, taught), strict=True):
        if is_independent:
            evidence.append(row)
        else:
            near_copies.append(replace(row, is_evidence=False))
    # The near-copies prove nothing. They are worth labelling only if that leaves no changed row unknown.
    queue = evidence + near_copies if len(waiting) <= MOST_LABELS else evidence
    return queue[:_QUEUE_LENGTH]


def _are_independent(rows: Sequence[AskedRow], corpus: Corpus, taught: LabelledRows) -> RowMask:
    """Return whether each row is no near-copy of an earlier one, nor of one that taught the candidate."""
    compared = _tokenised(corpus, [row.texts for row in rows])
    _, first_of_each_group = np.unique(near_copy_groups(corpus, taught.terms, compared), return_index=True)
    is_first = np.zeros(len(rows), bool)
    is_first[first_of_each_group] = True
    is_taught = near_copy_mask(corpus, taught.terms, compared, (taught.rows, taught.task))
    return np.asarray(is_first & ~is_taught)


def _tokenised(corpus: Corpus, texts_by_row: Sequence[tuple[str, ...]]) -> RowsWithTask:
    """Return unlabelled texts as rows. Comparing them takes a task, so all get the first label."""
    return rows_of_records(corpus, [(*texts, corpus.classes[0]) for texts in texts_by_row])
