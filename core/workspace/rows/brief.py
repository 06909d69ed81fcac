"""What the user has asked for: complaints, production rows and a goal. They are kept in the log, as verdicts are.

All of it adds up, across runs and git merges, until the user withdraws some of it or starts afresh.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.task import Record
from despur.core.display import counted, listed
from despur.core.errors import InputError, Option, warn
from despur.core.proof.bounds import OF_A_LABEL, Requirement
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.goal import MENDED, TOLERANCE, Goal
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.repair.fix.review import Log, row_key
from despur.core.workspace.log.lines import Line
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.review_files import log_of
from despur.core.workspace.workspace import Workspace

from .further_files import positive_label

Sample = tuple[str, str]
"""A file of production rows: its path, and the name under which the workspace keeps them."""


@dataclass(frozen=True)
class Brief:
    """All that stands in the log."""

    complaints: list[Record] = field(default_factory=list)
    production: list[Record] = field(default_factory=list)
    """Those with a label."""
    reviewed: list[Record] = field(default_factory=list)
    """Rows that were labelled because a candidate changed them."""
    log: Log | None = None
    """The unlabelled rows of the latest file that has enough of them."""
    labels: dict[str, str] = field(default_factory=dict)
    """By their keys, the labels that rows of a log were given."""
    new_labels: tuple[str, ...] = ()
    """The labels of the user's rows that the corpus lacks. Those rows are here only if the workspace has the labels."""
    samples: list[Sample] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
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
        label = corpus.classes[positive_label(workspace, self.positive)]
        bounds = tuple(dict.fromkeys(replace(it, label="") if it.label == label else it for it in self.bounds))
        is_named = bool(self.positive or workspace.settings.reading.positive) or self.metric in OF_A_LABEL
        is_named |= any(bound.metric in OF_A_LABEL and not bound.label for bound in bounds)
        shows_rates = corpus.task.loss != "pairs" and (is_named or has_two_labels(corpus))
        tolerance = TOLERANCE if tolerance is None else tolerance
        return Goal(self.metric or MENDED, label, bounds, tolerance, shows_rates, new_labels=workspace.new_labels)

    def require_rows(self) -> None:
        """Refuse to go on without production rows that the log names."""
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
        counts = {
            "complaint": self.complaints,
            "labelled production row": self.production,
            "reviewed row": self.reviewed,
            "unlabelled one": self.log.records if self.log else (),
        }
        parts = [counted(len(rows), noun) for noun, rows in counts.items() if rows]
        parts += [f"the goal {self.metric}"] if self.metric else []
        parts += [f"the bound {bound}" for bound in self.bounds]
        parts += [f"{name}, whose rows are missing here" for name in self.missing]
        return listed(parts, 50)


@dataclass
class Stated:
    """The log's lines, added up, before any rows are read."""

    complaints: dict[tuple[str, ...], Record] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    row_labels: dict[str, str] = field(default_factory=dict)
    """Those of rows that were drawn at random."""
    labels: dict[str, str] = field(default_factory=dict)
    """Those and the reviewed ones."""
    new_labels: list[str] = field(default_factory=list)
    bounds: list[str] = field(default_factory=list)
    metric: str | None = None
    positive: str | None = None

    def take(self, line: Line) -> None:
        """Add one line."""
        self.complaints = {texts: it for texts, it in self.complaints.items() if " ".join(texts) not in line.withdraw}
        self.complaints |= {record[:-1]: record for record in line.complaints}
        dropped = {*line.withdraw, *line.production}
        given = [*line.production.items(), *line.samples.items()]
        self.samples = [sample for sample in self.samples if sample[0] not in dropped and sample not in given] + given
        at_random = {row_key(record): record[-1] for record in line.labelled} | line.row_labels
        self.row_labels |= at_random
        self.labels |= at_random | line.reviewed
        self.new_labels += [label for label in line.new_labels if label not in self.new_labels]
        kept = [bound for bound in line.goal.get("require", self.bounds) if bound not in line.withdraw]
        self.bounds = list(dict.fromkeys([*kept, *line.goal.get("bounds", ())]))
        self.metric = None if self.metric in line.withdraw else self.metric
        self.metric = str(line.goal.get("metric", "")) or self.metric
        self.positive = str(line.goal.get("positive", "")) or self.positive


def has_two_labels(corpus: Corpus) -> bool:
    return corpus.task.loss == "one" and len(corpus.classes) == 2


def standing_lines(workspace: Workspace) -> list[Line]:
    """Return the lines that no fresh start has forgotten, the oldest first."""
    lines: list[Line] = []
    for line in workspace.verdicts.definitions():
        if line.forget:
            lines = [earlier for earlier in lines if line.forgets is not None and earlier.id not in line.forgets]
        lines.append(line)
    return lines


def stated_in(lines: Iterable[Line]) -> Stated:
    stated = Stated()
    for line in lines:
        stated.take(line)
    return stated


def kept_brief(workspace: Workspace) -> Brief:
    """Read the log, and the rows that it names."""
    lines = standing_lines(workspace)
    stated = stated_in(lines)
    samples = {sample: kept_rows(workspace.folder, sample[1]) for sample in stated.samples}
    rows = _joined([records for records in samples.values() if records is not None])
    labelled = [record for record in rows if record[-1]]
    reviewed: list[Record] = []
    if stated.labels:
        texts = {row_key(record): record[:-1] for line in lines for record in line.labelled}
        texts |= {row_key(record): record[:-1] for record in rows}
        labelled = [record for record in labelled if not stated.labels.get(row_key(record))]
        # In the order of labelling, so that the earlier rows stay where they were.
        for key, label in stated.labels.items():
            if label and key in texts:
                (labelled if key in stated.row_labels else reviewed).append((*texts[key], label))
    bounds = map(Requirement.parse, stated.bounds)
    return Brief(
        complaints=_fitting(workspace, stated.complaints.values(), stated.new_labels),
        production=_fitting(workspace, labelled, stated.new_labels),
        reviewed=_fitting(workspace, reviewed, stated.new_labels),
        log=_latest_log(workspace, samples),
        labels=stated.labels,
        new_labels=tuple(label for label in stated.new_labels if label not in workspace.audited_corpus.classes),
        samples=stated.samples,
        files=list(dict.fromkeys(PurePath(path).name for path, _ in stated.samples)),
        missing=list(dict.fromkeys(PurePath(path).name for (path, _), records in samples.items() if records is None)),
        metric=stated.metric,
        bounds=tuple(bound for bound in bounds if not bound.label or _is_known(workspace, bound, stated.new_labels)),
        positive=stated.positive,
    )


def _joined(samples: Sequence[Sequence[Record]]) -> list[Record]:
    """Return the rows of all samples. Of two labels for a text, the later holds."""
    rows: list[Record] = []
    for new in samples:
        labelled = {record[:-1] for record in new if record[-1]}
        rows = [record for record in rows if record[:-1] not in labelled]
        known = {record[:-1] for record in rows}
        rows += [record for record in new if record[:-1] not in known]
    return rows


def _latest_log(workspace: Workspace, samples: Mapping[Sample, Sequence[Record] | None]) -> Log | None:
    size = len(workspace.settings.account["text"]) + 1
    for (path, name), records in reversed(list(samples.items())):
        unlabelled = [record for record in records or () if not record[-1] and len(record) == size]
        if len(unlabelled) >= LEAST_PRODUCTION:
            return log_of(workspace.folder, PurePath(path).name, name, unlabelled)
    return None


def _is_known(workspace: Workspace, bound: Requirement, new_labels: Sequence[str]) -> bool:
    if bound.label not in (*workspace.corpus.classes, *new_labels):
        warn(f"Left out the bound {bound}, whose label this corpus lacks.")
    return bound.label in workspace.corpus.classes


def _fitting(workspace: Workspace, records: Iterable[Record], new_labels: Sequence[str]) -> list[Record]:
    """A later audit may have other labels or other columns. Rows of a new label are left to those who ask for it."""
    records = [it for it in records if it[-1] not in new_labels or it[-1] in workspace.corpus.classes]
    if not records:
        return []
    corpus, spellings = workspace.corpus, {}
    for label in {record[-1] for record in records}:
        try:
            spellings[label] = corpus.task.spelling(label)
        except InputError:
            continue
    size = len(corpus.texts.fields) + 2 * corpus.task.width - 1
    fitting = [
        (*record[:-1], spellings[record[-1]]) for record in records if record[-1] in spellings and len(record) == size
    ]
    if len(fitting) < len(records):
        warn(f"Left out {counted(len(records) - len(fitting), 'kept row')} whose label or columns this corpus lacks.")
    return fitting


def as_file(corpus: Corpus, name: str, records: Sequence[Record]) -> EvalFile:
    return EvalFile.beside(corpus, name, *corpus.task.of_records(records, corpus.texts.fields))


def without_training_rows(corpus: Corpus, brief: Brief) -> Brief:
    """The model has learned those, so they would flatter it. Where a complaint is among the rows, its label holds."""
    complained = {record[:-1] for record in brief.complaints}
    rows = [record for record in brief.production if record[:-1] not in complained or record in brief.complaints]
    if len(rows) < len(brief.production):
        warn(
            f"Left out {counted(len(brief.production) - len(rows), 'production row')} whose label a complaint "
            "contradicts."
        )
    if not rows:
        return replace(brief, production=[])
    repeats = as_file(corpus, "", rows).in_training[:: corpus.task.width]
    if repeats.any():
        warn(f"Left out {counted(int(repeats.sum()), 'production row')} that the training rows have too.")
    return replace(brief, production=[rows[at] for at in np.flatnonzero(~repeats)])
