"""Counts how a candidate's answers to a log differ from the live model's, and lines up the rows to ask for.

A *place* is an index into the log's `records`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from despur.core.arrays import Array, RowMask
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.duplicates import near_duplicate_groups
from despur.core.models.vector_store import key_of
from despur.core.proof.review.log_changes import LabelledChange, LogChanges
from despur.core.proof.review.rare_label import RankedLabel, RankedLog, ranks_of
from despur.core.proof.review.sample import FIRST_LABELS, ReviewedSample
from despur.core.proof.review.sign_test import MOST_LABELS
from despur.core.repair.patch.labelled_rows import (
    LabelledRows,
    RowsWithTask,
    near_copy_groups,
    near_copy_mask,
    rows_of_records,
)

from .review import AskedRow, Log, LogAnswers, held_out_places, row_key

# Some rows are skipped, so more are lined up than can count.
_QUEUE_LENGTH = 2 * MOST_LABELS
# Only this many changed rows are searched for near-copies, and the queue is filled from those.
_MOST_COMPARED_ROWS = 2_000
# Where a label is in doubt, so many of the first rows to ask for are ones that keep it.
_KEPT_ROWS = 7
# Once it is known to be rare, a gain takes fewer labels to prove, and its recall is the open question.
_KEPT_ROWS_IF_RARE = 10


@dataclass(frozen=True, eq=False)
class LineUp:
    """Two models' answers to a log, and what is known before the review begins."""

    log: Log
    corpus: Corpus
    taught: LabelledRows
    live: LogAnswers
    candidate: LogAnswers
    labels: Mapping[str, str]
    """Those that the user has given, by their rows' keys."""
    earlier: Sequence[ReviewedSample] = ()
    """The earlier reviews of this log."""

    def changes_and_queue(self, tolerance: float, seed: int) -> tuple[LogChanges, list[AskedRow]]:
        """Return how the answers differ, and the rows to ask for, in order.

        The seed sets the order. It must change once rows have been labelled, or the front of the old order would hold
        only rows that no earlier candidate changed.
        """
        known, waiting = self._changed_rows(seed)
        changes = replace(self._changes, known=known, ranked=self._ranked).with_rare_label(self._rare_label)
        queue = _queue_of(waiting[:_MOST_COMPARED_ROWS], self.corpus, self.taught)
        if changes.presumed_broken:
            queue = [row for row in queue if row.after != self._rare_label]

        if changes.is_label_in_doubt(tolerance, self._taught_labels):
            count = _KEPT_ROWS_IF_RARE if self._rare_label else _KEPT_ROWS
            for number, row in enumerate(self._kept_rows(count, seed), 1):
                queue.insert(number * (FIRST_LABELS // count) - 1, row)
        return changes, queue

    @cached_property
    def _transitions(self) -> list[tuple[str, str]]:
        return list(zip(self.live.labels.tolist(), self.candidate.labels.tolist(), strict=True))

    @cached_property
    def _rare_label(self) -> str | None:
        return next((sample.rare_label for sample in self.earlier if sample.rare_label), None)

    @property
    def _taught_labels(self) -> list[str]:
        return [record[-1] for record in self.taught.records]

    @cached_property
    def _held_out_places(self) -> list[int]:
        return held_out_places(self.log, self.corpus)

    @cached_property
    def _changes(self) -> LogChanges:
        """The counts that take no label of the review."""
        transitions = self._transitions
        taught_labels = {record[:-1]: record[-1] for record in (*self.taught.production, *self.taught.further)}
        answered = zip(self.log.records, transitions, strict=True)
        learned = Counter(after for record, (_, after) in answered if taught_labels.get(record[:-1]) == after)
        changes = replace(LogChanges.of(transitions, self.log.total), learned=dict(learned))
        held_out = [transitions[place] for place in self._held_out_places]
        if len(held_out) < len(transitions):
            changes = replace(changes, held_out=LogChanges.of(held_out, len(held_out)))
        return changes

    @cached_property
    def _ranked(self) -> RankedLog | None:
        """How the models rank the log for the label at risk. Only a task with two labels has one."""
        if self.corpus.task.loss != "one" or not len(self.live.head.classes) == len(self.corpus.classes) == 2:
            return None
        label = self._rare_label or self._changes.label_at_risk(self._taught_labels)
        if label not in self.corpus.classes:
            return None
        labelled: list[RankedLabel] = []
        for sample in self.earlier:
            if sample.changes.ranked and sample.changes.ranked.label == label:
                labelled += sample.ranked_labels
        places = self._held_out_places
        return RankedLog.of(label, self.live.margins(label)[places], self.candidate.margins(label)[places], labelled)

    @cached_property
    def _ranks(self) -> Array | None:
        """Rows × 2: each row's ranks for the label at risk."""
        if self._ranked is None:
            return None
        return ranks_of(self.live.margins(self._ranked.label), self.candidate.margins(self._ranked.label))

    def _asked(self, place: int) -> AskedRow:
        record = self.log.records[place]
        row = AskedRow(self.log.numbers[place], row_key(record), record[:-1], *self._transitions[place])
        return row if self._ranks is None else replace(row, ranks=tuple(self._ranks[place].tolist()))

    def _changed_rows(self, seed: int) -> tuple[list[LabelledChange], list[AskedRow]]:
        """Return the changed rows that have a label, and in a random order the others. Near-duplicates count as one."""
        changed_places = [place for place, (before, after) in enumerate(self._transitions) if before != after]
        keys = {place: row_key(self.log.records[place]) for place in changed_places}
        changed_places.sort(key=lambda place: (key_of(f"{seed} {keys[place]}"), place))

        known: list[LabelledChange] = []
        waiting: list[AskedRow] = []
        for places in _duplicate_groups(self.log, self.corpus, changed_places, self._transitions):
            first = places[0]
            given_labels = [self.labels[keys[place]] for place in places if self.labels.get(keys[place])]
            if given_labels:
                known.append(LabelledChange(*self._transitions[first], given_labels[0], len(places)))
            elif keys[first] not in self.labels:
                waiting.append(replace(self._asked(first), copies=len(places)))
        return known, waiting

    def _kept_rows(self, most: int, seed: int) -> list[AskedRow]:
        """Return some unlabelled rows to which both models give the label at risk, in a random order.

        They are spread over the candidate's ranks, and lie closer together near the top. So they show whether the
        label is rare and how its true rows thin out, and they find some of those for the next candidate to learn from.
        """
        assert self._ranked is not None
        label = self._ranked.label
        best_first = np.argsort(-self.candidate.margins(label), kind="stable").tolist()
        kept_places = [place for place in best_first if self._transitions[place] == (label, label)]
        place_by_key = {row_key(self.log.records[place]): place for place in kept_places}
        places = [place for key, place in place_by_key.items() if key not in self.labels]

        count = min(most, len(places))
        steps = np.arange(count)
        positions = steps + ((steps + 0.5) / most) ** 2 * (len(places) - count)
        chosen = np.random.default_rng(seed).permutation(positions.astype(int))
        return [replace(self._asked(places[position]), is_evidence=False) for position in chosen.tolist()]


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
