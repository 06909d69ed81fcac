"""What the user has asked for: complaints, production rows and a goal. They are kept in the log, as verdicts are.

All of it adds up, across runs and git merges, until the user withdraws some of it or starts afresh.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.task import Record
from despur.core.display import counted, listed
from despur.core.errors import InputError, Option, warn
from despur.core.proof.bounds import Requirement
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.goal import MENDED, TOLERANCE, Goal
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.metrics.registry import OF_A_LABEL
from despur.core.repair.fix.review import Log, row_key
from despur.core.workspace.log.lines import Line
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.review_files import production_log
from despur.core.workspace.workspace import Workspace

from .further_files import positive_label

Sample = tuple[str, str]
"""A file of production rows: its path, and the name under which the workspace keeps them."""


@dataclass(frozen=True)
class Brief:
    """The complaints, production rows and goal that stand in the log, with their rows read from the workspace."""

    complaints: list[Record] = field(default_factory=list)
    production: list[Record] = field(default_factory=list)
    """The production rows that have a label, from their file or by being drawn at random and labelled."""
    reviewed: list[Record] = field(default_factory=list)
    """Rows that were labelled because a candidate changed them."""
    log: Log | None = None
    """The unlabelled rows of the latest file that has enough of them."""
    labels: dict[str, str] = field(default_factory=dict)
    """The labels that rows of a log were given, by the rows' keys."""
    new_labels: tuple[str, ...] = ()
    """The labels of the user's rows that the corpus lacks. Those rows are here only if the workspace has the labels."""
    samples: list[Sample] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The names of the files of production rows."""
    missing: list[str] = field(default_factory=list)
    """The files whose rows this copy of the workspace lacks."""
    metric: str | None = None
    bounds: tuple[Requirement, ...] = ()
    positive: str | None = None

    def __bool__(self) -> bool:
        return bool(self.complaints or self.files or self.production or self.metric or self.bounds)

    def goal(self, workspace: Workspace, tolerance: float | None = None) -> Goal:
        """Return the goal as far as the user stated it. A bound on the positive label does not repeat its name."""
        corpus = workspace.corpus
        positive = corpus.classes[positive_label(workspace, self.positive)]
        shortened_bounds = [replace(bound, label="") if bound.label == positive else bound for bound in self.bounds]
        bounds = tuple(dict.fromkeys(shortened_bounds))
        is_about_positive = (
            bool(self.positive or workspace.settings.reading.positive)
            or self.metric in OF_A_LABEL
            or any(bound.metric in OF_A_LABEL and not bound.label for bound in bounds)
        )
        has_two_labels = corpus.task.loss == "one" and len(corpus.classes) == 2
        shows_rates = corpus.task.loss != "pairs" and (is_about_positive or has_two_labels)
        if tolerance is None:
            tolerance = TOLERANCE
        return Goal(self.metric or MENDED, positive, bounds, tolerance, shows_rates, new_labels=workspace.new_labels)

    def require_rows(self) -> None:
        """Raise if this copy of the workspace lacks production rows that the log names."""
        if self.missing:
            raise InputError(
                f"This copy of the workspace lacks the production rows of {listed(self.missing)}, which git ignores. "
                "Give each file again with ",
                Option("production"),
                ", or go on without it by ",
                Option("withdraw", self.missing[0]),
                ".",
            )

    def __str__(self) -> str:
        rows_by_noun = {
            "complaint": self.complaints,
            "labelled production row": self.production,
            "reviewed row": self.reviewed,
            "unlabelled one": self.log.records if self.log else (),
        }
        parts = [counted(len(rows), noun) for noun, rows in rows_by_noun.items() if rows]
        if self.metric:
            parts.append(f"the goal {self.metric}")
        parts += [f"the bound {bound}" for bound in self.bounds]
        parts += [f"{name}, whose rows are missing here" for name in self.missing]
        return listed(parts, 50)


@dataclass
class Stated:
    """The log's lines, added up, before any rows are read."""

    complaints: dict[tuple[str, ...], Record] = field(default_factory=dict)
    """The complaints by their texts."""
    samples: list[Sample] = field(default_factory=list)
    row_labels: dict[str, str] = field(default_factory=dict)
    """The labels of rows that were drawn at random, by the rows' keys."""
    labels: dict[str, str] = field(default_factory=dict)
    """Those labels, and the labels of reviewed rows too."""
    new_labels: list[str] = field(default_factory=list)
    bounds: list[str] = field(default_factory=list)
    metric: str | None = None
    positive: str | None = None

    def take(self, line: Line) -> None:
        """Add one line: first drop what it withdraws, and then add what it states."""
        self._take_complaints(line)
        self._take_samples(line)
        self._take_labels(line)
        self._take_goal(line)

    def _take_complaints(self, line: Line) -> None:
        kept = {texts: record for texts, record in self.complaints.items() if " ".join(texts) not in line.withdraw}
        self.complaints = kept | {record[:-1]: record for record in line.complaints}

    def _take_samples(self, line: Line) -> None:
        """Add the line's files at the end. In format 3's `production`, a file replaces its earlier rows."""
        dropped_paths = {*line.withdraw, *line.production}
        added = [*line.production.items(), *line.samples.items()]
        kept = [(path, name) for path, name in self.samples if path not in dropped_paths and (path, name) not in added]
        self.samples = kept + added

    def _take_labels(self, line: Line) -> None:
        of_random_rows = {row_key(record): record[-1] for record in line.labelled} | line.row_labels
        self.row_labels |= of_random_rows
        self.labels |= of_random_rows | line.reviewed
        self.new_labels += [label for label in line.new_labels if label not in self.new_labels]

    def _take_goal(self, line: Line) -> None:
        """Add the line's bounds, and take its metric and its positive label if it has any."""
        # Format 3's `require` replaces the bounds before it.
        earlier_bounds = line.goal.get("require", self.bounds)
        kept_bounds = [bound for bound in earlier_bounds if bound not in line.withdraw]
        self.bounds = list(dict.fromkeys([*kept_bounds, *line.goal.get("bounds", ())]))
        if self.metric in line.withdraw:
            self.metric = None
        self.metric = str(line.goal.get("metric", "")) or self.metric
        self.positive = str(line.goal.get("positive", "")) or self.positive


def standing_lines(workspace: Workspace) -> list[Line]:
    """Return the lines of definitions that no fresh start has forgotten, the oldest first."""
    lines: list[Line] = []
    for line in workspace.verdicts.definitions():
        if line.forget:
            # A fresh start of format 3 names no lines, and forgets them all.
            lines = [earlier for earlier in lines if line.forgets is not None and earlier.id not in line.forgets]
        lines.append(line)
    return lines


def stated_in(lines: Iterable[Line]) -> Stated:
    """Add up lines of the log, which come oldest first."""
    stated = Stated()
    for line in lines:
        stated.take(line)
    return stated


def read_brief(workspace: Workspace) -> Brief:
    """Read the log, and the rows that it names. What does not fit the corpus is left out, with a warning."""
    lines = standing_lines(workspace)
    stated = stated_in(lines)
    rows_by_sample = {(path, name): kept_rows(workspace.folder, name) for path, name in stated.samples}
    rows = _joined_samples([records for records in rows_by_sample.values() if records is not None])
    production, reviewed = _labelled_rows(rows, stated, lines)
    missing_paths = [path for (path, _), records in rows_by_sample.items() if records is None]
    return Brief(
        complaints=_fitting_records(workspace, stated.complaints.values(), stated.new_labels),
        production=_fitting_records(workspace, production, stated.new_labels),
        reviewed=_fitting_records(workspace, reviewed, stated.new_labels),
        log=_latest_log(workspace, rows_by_sample),
        labels=stated.labels,
        new_labels=tuple(label for label in stated.new_labels if label not in workspace.audited_corpus.classes),
        samples=stated.samples,
        files=_file_names(path for path, _ in stated.samples),
        missing=_file_names(missing_paths),
        metric=stated.metric,
        bounds=_fitting_bounds(workspace, stated),
        positive=stated.positive,
    )


def _file_names(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(PurePath(path).name for path in paths))


def _joined_samples(samples: Sequence[Sequence[Record]]) -> list[Record]:
    """Return the rows of all samples. A text that is in several counts once, with the latest label that it has."""
    rows: list[Record] = []
    for sample in samples:
        relabelled_texts = {record[:-1] for record in sample if record[-1]}
        rows = [record for record in rows if record[:-1] not in relabelled_texts]
        known_texts = {record[:-1] for record in rows}
        rows += [record for record in sample if record[:-1] not in known_texts]
    return rows


def _labelled_rows(rows: Sequence[Record], stated: Stated, lines: Sequence[Line]) -> tuple[list[Record], list[Record]]:
    """Return the labelled production rows, and the reviewed rows. A label in the log overrules one in a file."""
    production = [record for record in rows if record[-1]]
    reviewed: list[Record] = []
    if not stated.labels:
        return production, reviewed

    texts_by_key = {row_key(record): record[:-1] for line in lines for record in line.labelled}
    texts_by_key |= {row_key(record): record[:-1] for record in rows}
    production = [record for record in production if not stated.labels.get(row_key(record))]
    # In the order of labelling, so that the earlier rows stay where they were.
    for key, label in stated.labels.items():
        if not label or key not in texts_by_key:
            continue
        record = (*texts_by_key[key], label)
        if key in stated.row_labels:
            production.append(record)
        else:
            reviewed.append(record)
    return production, reviewed


def _latest_log(workspace: Workspace, rows_by_sample: Mapping[Sample, Sequence[Record] | None]) -> Log | None:
    """Return the unlabelled rows of the latest sample that has enough of them, if one has."""
    record_length = len(workspace.settings.account.text) + 1
    for (path, name), records in reversed(list(rows_by_sample.items())):
        unlabelled = [record for record in records or () if not record[-1] and len(record) == record_length]
        if len(unlabelled) >= LEAST_PRODUCTION:
            return production_log(workspace.folder, PurePath(path).name, name, unlabelled)
    return None


def _fitting_bounds(workspace: Workspace, stated: Stated) -> tuple[Requirement, ...]:
    """Return the bounds that are on no label or on one of the corpus. Warn of those whose label is not a new one."""
    bounds = []
    for bound in map(Requirement.parse, stated.bounds):
        if not bound.label or bound.label in workspace.corpus.classes:
            bounds.append(bound)
        elif bound.label not in stated.new_labels:
            warn(f"Left out the bound {bound}, whose label this corpus lacks.")
    return tuple(bounds)


def _fitting_records(workspace: Workspace, records: Iterable[Record], new_labels: Sequence[str]) -> list[Record]:
    """Return the records that fit the corpus, with its spelling of their labels, and warn of the others.

    A later audit may have other labels or other columns. Rows of a new label are left out in silence, unless the
    caller has asked for a workspace with that label.
    """
    records = [record for record in records if record[-1] not in new_labels or record[-1] in workspace.corpus.classes]
    if not records:
        return []
    corpus = workspace.corpus
    spellings = {}
    for label in {record[-1] for record in records}:
        with suppress(InputError):
            spellings[label] = corpus.task.spelling(label)
    # A record is its texts and a label. For a pair of answers, it has two cells more.
    record_length = len(corpus.texts.fields) + 2 * corpus.task.width - 1
    fitting = [
        (*record[:-1], spellings[record[-1]])
        for record in records
        if record[-1] in spellings and len(record) == record_length
    ]
    if left_out := len(records) - len(fitting):
        warn(f"Left out {counted(left_out, 'kept row')} whose label or columns this corpus lacks.")
    return fitting


def as_eval_file(corpus: Corpus, name: str, records: Sequence[Record]) -> EvalFile:
    """Return labelled records as a further file of the corpus, which knows the rows that repeat training rows."""
    texts, task = corpus.task.of_records(records, corpus.texts.fields)
    return EvalFile.beside(corpus, name, texts, task)


def without_training_rows(corpus: Corpus, brief: Brief) -> Brief:
    """Return the brief without the production rows that repeat a training row, or that a complaint contradicts.

    The model has learned the former, so they would flatter it.
    """
    complaint_texts = {record[:-1] for record in brief.complaints}
    rows = [record for record in brief.production if record[:-1] not in complaint_texts or record in brief.complaints]
    if contradicted := len(brief.production) - len(rows):
        warn(f"Left out {counted(contradicted, 'production row')} whose label a complaint contradicts.")
    if not rows:
        return replace(brief, production=[])
    is_repeat = as_eval_file(corpus, "", rows).in_training[:: corpus.task.width]
    if is_repeat.any():
        warn(f"Left out {counted(int(is_repeat.sum()), 'production row')} that the training rows have too.")
    return replace(brief, production=[rows[number] for number in np.flatnonzero(~is_repeat)])
