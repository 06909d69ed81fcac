"""A review: the rows of an unlabelled log that one candidate changes, in the order in which they are asked for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.duplicates import near_duplicate_groups
from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record
from despur.core.models.vector_store import key_of
from despur.core.proof.goal import Goal
from despur.core.proof.metrics.side_by_side import Transition
from despur.core.proof.review import MOST_LABELS, LabelledChange, LogChanges, ReviewedSample
from despur.core.repair.patch.labelled_rows import LabelledRows, copied, near_copy_groups, rows_of_records

# Some rows are skipped, so more are lined up than can count.
_QUEUE = 2 * MOST_LABELS
_COMPARED_ROWS = 2_000
# Where a label is in doubt, so many rows that keep it are asked for, each after three that change.
_KEPT_ROWS, _CHANGED_ROWS_BETWEEN = 7, 3


def row_key(record: Record) -> str:
    """Return a name for a row's texts, which stands for them wherever git would see it."""
    return key_of("\0".join(record[:-1])).hex()


@dataclass(frozen=True)
class Log:
    """Production rows without labels."""

    name: str
    """The file's."""
    stored_as: str
    records: Sequence[Record]
    """All of them, or a random sample. Each ends in an empty label."""
    numbers: Sequence[int]
    """Each record's row in the file, from 1."""
    total: int

    def take(self, places: Sequence[int]) -> "Log":
        """Return the log with just some of its records."""
        return replace(self, records=[self.records[at] for at in places], numbers=[self.numbers[at] for at in places])


@dataclass(frozen=True)
class AskedRow:
    """A row of the log whose label is wanted."""

    number: int
    key: str
    texts: tuple[str, ...]
    before: str = ""
    after: str = ""
    """The two models' answers. A row that is drawn at random, to teach, has neither."""
    copies: int = 1
    is_evidence: bool = True
    """False for a near-copy of a row that taught the candidate, or that is asked for earlier."""

    @property
    def is_changed(self) -> bool:
        return self.before != self.after


@dataclass(frozen=True, kw_only=True)
class Review:
    """One candidate, fixed before any of its rows is labelled. The labels themselves are in the workspace's log."""

    question: str
    """A digest of all that the user had stated. With anything new, there is a new candidate."""
    live: str
    number: int
    """How many reviews against that live model came before it."""
    goal: Goal
    luck: float
    remedy: str
    model: str
    """The candidate's id."""
    extent: str
    recipes: dict[str, dict[str, Any]]
    kept_rows: list[str]
    answers: str | None
    """As in the record of a fix."""
    is_only_evidence: bool
    """Whether no held-out row of a corpus can show what the candidate does to each label."""
    has_several_labels: bool
    log: str
    labelled_before: list[str]
    """The keys of the log's rows that had a label when the candidate was made."""
    changes: LogChanges
    queue: list[AskedRow]

    def sample(self, labels: Mapping[str, str]) -> ReviewedSample:
        """Return what some labels, by their rows' keys, show of the candidate. An empty label is a skipped row."""
        done = [row for row in self.queue if labels.get(row.key) and row.is_changed]
        kept = [row for row in self.queue if labels.get(row.key) and not row.is_changed]
        waiting = self.unlabelled(labels)
        drawn, copies = (
            [
                LabelledChange(row.before, row.after, labels[row.key], row.copies)
                for row in done
                if row.is_evidence == kind
            ]
            for kind in (True, False)
        )
        changes = self.changes
        return ReviewedSample(
            replace(changes, known=[*changes.known, *copies]),
            drawn[:MOST_LABELS],
            self.luck,
            left=sum(row.is_changed for row in waiting),
            skipped=sum(labels.get(row.key) == "" for row in self.queue),
            has_several_labels=self.has_several_labels,
            is_only_evidence=self.is_only_evidence,
            kept=[LabelledChange(row.before, row.after, labels[row.key]) for row in kept],
            kept_left=sum(not row.is_changed for row in waiting),
        )

    def unlabelled(self, labels: Mapping[str, str]) -> list[AskedRow]:
        """Return the rows that can still be asked for, in their order."""
        return [row for row in self.queue if row.key not in labels]

    def wants_labels(self, labels: Mapping[str, str], goal: Goal | None = None) -> bool:
        """Return whether more labels could still prove the candidate."""
        return self.sample(labels).wants_labels(goal or self.goal)


def changes_to(
    log: Log,
    corpus: Corpus,
    taught: LabelledRows,
    answers: tuple[Sequence[str], Sequence[str]],
    labels: Mapping[str, str],
    seed: int,
) -> tuple[LogChanges, list[AskedRow]]:
    """Count how the candidate's answers to a log differ from the live model's, and line up the rows to ask for.

    `labels` are those that are known, by their rows' keys. The seed sets the order. It must change once rows have been
    labelled, or the front of the old order would hold only rows that no earlier candidate changed.
    """
    before, after = answers
    changed = [place for place, (old, new) in enumerate(zip(before, after, strict=True)) if old != new]
    keys = {place: row_key(log.records[place]) for place in changed}
    changed.sort(key=lambda place: (key_of(f"{seed} {keys[place]}"), place))
    directions = Counter((before[place], after[place]) for place in changed)

    rows, _ = _rows_of(corpus, [log.records[place] for place in changed])
    duplicates: dict[tuple[int, str, str], list[int]] = {}
    for place, group in zip(changed, near_duplicate_groups(rows.tokens).tolist(), strict=True):
        duplicates.setdefault((group, before[place], after[place]), []).append(place)
    known, waiting = [], []
    for places in duplicates.values():
        first = places[0]
        if label := next(filter(None, (labels.get(keys[place]) for place in places)), None):
            known.append(LabelledChange(before[first], after[first], label, len(places)))
        elif keys[first] not in labels:
            waiting.append(places)

    waiting = waiting[:_COMPARED_ROWS]
    is_evidence = _are_independent(corpus, taught, [log.records[places[0]] for places in waiting])
    queue = [
        AskedRow(
            log.numbers[first], keys[first], log.records[first][:-1], before[first], after[first], 1 + len(rest), flag
        )
        for (first, *rest), flag in zip(waiting, is_evidence.tolist(), strict=True)
    ]
    evidence = [row for row in queue if row.is_evidence]
    # The near-copies prove nothing. They are worth labelling only if that leaves no changed row unknown.
    queue = [*evidence, *(row for row in queue if not row.is_evidence)] if len(queue) <= MOST_LABELS else evidence
    changes = LogChanges(
        log_rows=log.total,
        rows=len(log.records),
        directions=[Transition(old, new, count) for (old, new), count in directions.most_common()],
        agreed=dict(Counter(old for old, new in zip(before, after, strict=True) if old == new)),
        known=known,
    )
    return changes, queue[:_QUEUE]


def random_rows(log: Log, labels: Mapping[str, str], count: int) -> list[AskedRow]:
    """Return the next rows of a random order that never changes, so that the labelled ones are a fair sample."""
    rows = {row_key(record): (number, record) for number, record in zip(log.numbers, log.records, strict=True)}
    keys = sorted(rows.keys() - labels.keys())[:count]
    return [AskedRow(rows[key][0], key, rows[key][1][:-1]) for key in keys]


def with_kept_rows(
    queue: Sequence[AskedRow],
    log: Log,
    answers: tuple[Sequence[str], Sequence[str]],
    label: str,
    labels: Mapping[str, str],
) -> list[AskedRow]:
    """Mix some random rows to which both models give a label into the front of a queue. None has `labels` yet."""
    places = [place for place, pair in enumerate(zip(*answers, strict=True)) if pair == (label, label)]
    mixed = list(queue)
    for count, row in enumerate(random_rows(log.take(places), labels, _KEPT_ROWS), 1):
        kept = replace(row, before=label, after=label, is_evidence=False)
        mixed.insert(count * (_CHANGED_ROWS_BETWEEN + 1) - 1, kept)
    return mixed


def _are_independent(corpus: Corpus, taught: LabelledRows, records: Sequence[Record]) -> Array:
    """Return whether each row is no near-copy of an earlier one, nor of one that taught the candidate."""
    rows = _rows_of(corpus, records)
    is_first = np.zeros(len(records), bool)
    is_first[np.unique(near_copy_groups(corpus, taught.terms, rows), return_index=True)[1]] = True
    return np.asarray(is_first & ~copied(corpus, taught.terms, rows, (taught.rows, taught.task)))


def _rows_of(corpus: Corpus, unlabelled: Sequence[Record]) -> tuple[Rows, Any]:
    """Return records of a log as rows. Comparing them takes a task, so all get the first label."""
    return rows_of_records(corpus, [(*record[:-1], corpus.classes[0]) for record in unlabelled])
