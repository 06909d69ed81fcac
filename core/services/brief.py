"""What the user has asked for: complaints, production rows and a goal. They are kept in the log, as verdicts are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import numpy as np

from ..corpus.corpus import Corpus
from ..corpus.task import Record
from ..display import counted, listed
from ..errors import InputError, Option, warn
from ..gate.bounds import Requirement
from ..gate.goals import RELIANCE, Goal
from ..metrics.further_rows import FurtherRows
from ..workspace.added_rows import kept_rows
from ..workspace.log_lines import Line
from ..workspace.workspace import Workspace
from .further_files import positive_label


@dataclass(frozen=True)
class Brief:
    complaints: list[Record] = field(default_factory=list)
    production: list[Record] = field(default_factory=list)
    """Those with a label."""
    unlabelled: list[Record] = field(default_factory=list)
    skipped: int = 0
    files: list[str] = field(default_factory=list)
    metric: str | None = None
    bounds: tuple[Requirement, ...] = ()
    positive: str | None = None

    def __bool__(self) -> bool:
        return bool(self.complaints or self.production or self.unlabelled or self.metric or self.bounds)

    def goal(self, workspace: Workspace) -> Goal:
        """As far as the user stated it."""
        return Goal(
            self.metric or RELIANCE, workspace.corpus.classes[positive_label(workspace, self.positive)], self.bounds
        )

    def __str__(self) -> str:
        counts = {
            "complaint": self.complaints,
            "labelled production row": self.production,
            "unlabelled one": self.unlabelled,
        }
        goal = [f"the goal {self.metric}"] * bool(self.metric) + [f"the bound {bound}" for bound in self.bounds]
        return listed([*(counted(len(rows), noun) for noun, rows in counts.items() if rows), *goal])


def standing_lines(workspace: Workspace) -> list[Line]:
    """Since the last fresh start."""
    lines = workspace.verdicts.definitions()
    return lines[max((at for at, line in enumerate(lines) if line.forget), default=0) :]


def kept_brief(workspace: Workspace) -> Brief:
    lines = standing_lines(workspace)
    goal = {name: value for line in lines for name, value in line.goal.items()}
    complaints = {record[:-1]: record for line in lines for record in line.complaints}
    files, rows = production_rows(workspace.folder, [entry for line in lines for entry in line.production.items()])
    given = {record[:-1]: record[-1] for line in lines for record in line.labelled}
    # In the order of labelling, so that the earlier rows stay where they were.
    labelled = [record for record in rows if record[-1] and not given.get(record[:-1])]
    labelled += [(*texts, label) for texts, label in given.items() if label]
    return Brief(
        _fitting(workspace, complaints.values()),
        _fitting(workspace, labelled),
        [record for record in dict.fromkeys(rows) if not record[-1] and record[:-1] not in given],
        sum(not label for label in given.values()),
        [PurePath(name).name for name in files],
        str(goal.get("metric", "")) or None,
        tuple(map(Requirement.parse, goal.get("require", ()))),
        str(goal.get("positive", "")) or None,
    )


def production_rows(workspace: Path, given: Sequence[tuple[str, str]]) -> tuple[list[str], list[Record]]:
    """A file that is given again replaces its earlier rows. Where two have a text, the later one's label holds."""
    files: dict[str, str] = {}
    for name, content in given:
        files.pop(name, None)
        files[name] = content
    rows: list[Record] = []
    for name, content in files.items():
        if (new := kept_rows(workspace, content)) is None:
            raise InputError(
                f"The workspace has lost the rows of {name}. Give it again with ", Option("production"), "."
            )
        labelled = {record[:-1] for record in new if record[-1]}
        rows = [record for record in rows if record[:-1] not in labelled]
        known = {record[:-1] for record in rows}
        rows += [record for record in new if record[:-1] not in known]
    return list(files), rows


def _fitting(workspace: Workspace, records: Iterable[Record]) -> list[Record]:
    """A later audit may have other labels or other columns."""
    records = list(records)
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


def as_file(corpus: Corpus, name: str, records: Sequence[Record]) -> FurtherRows:
    return FurtherRows.beside(corpus, name, *corpus.task.of_records(records, corpus.texts.fields))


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
