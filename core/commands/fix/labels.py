"""Labels for rows of the log: given one at a time by key, or in the sheet of a review."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from despur.core.corpus.new_labels import new_labels_among
from despur.core.display import counted
from despur.core.errors import Command, InputError, Option, tell
from despur.core.files.cells import label_key
from despur.core.files.options import ReadOptions
from despur.core.proof.review import MOST_LABELS
from despur.core.repair.fix.review import AskedRow, random_rows
from despur.core.workspace.log.lines import Line
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import kept_brief, standing_lines, stated_in

from .job import FixJob
from .review import standing_reviews
from .sheets import read_sheet


@dataclass(frozen=True)
class Given:
    """What the workspace's log says of the user's rows. Reading it takes no file of rows."""

    labels: dict[str, str]
    """By their rows' keys, in the order in which they were given. A skipped row has an empty one."""
    complaints: int
    names: tuple[str, ...]
    """The labels that a row can be given."""


def given(project: Project) -> Given:
    stated = stated_in(standing_lines(project.workspace))
    names = dict.fromkeys([*project.workspace.audited_corpus.classes, *stated.new_labels])
    return Given(stated.labels, len(stated.complaints), tuple(names))


def label(project: Project, row: AskedRow, typed: str | None) -> None:
    """Give a row its label, which is on the disk when this returns. None says that the row was skipped."""
    names = given(project).names
    is_new = typed is not None and project.workspace.corpus.task.loss == "one" and not _is_among(typed, names)
    spelled = (
        ""
        if typed is None
        else typed.strip()
        if is_new
        else project.with_new_labels().workspace.corpus.task.spelling(typed)
    )
    line = Line(reviewed={row.key: spelled}) if row.after else Line(row_labels={row.key: spelled})
    line.new_labels = [spelled] if is_new else []
    project.workspace.verdicts.define(line)


def take_sheet(project: Project, path: Path, reading: ReadOptions) -> None:
    """Keep the labels of a review's sheet. Nothing is kept unless all of them can be read."""
    project = project.with_new_labels()
    workspace, task = project.workspace, project.workspace.corpus.task
    log = kept_brief(workspace).log
    if log is None:
        raise InputError("No review is open. To start one, ", Command("fix", Option("production", "LOG")))
    sheet = read_sheet(path, log, reading, task.classes)
    new_labels = []
    if task.loss == "one":
        spellings = {label_key(label): label for label in reversed(sheet.labels.values())}
        counts = Counter(spellings[label_key(label)] for label in sheet.labels.values())
        new_labels = new_labels_among(path.name, counts, task.classes)
        task = workspace.corpus.with_labels(new_labels).task
    labels = {key: task.spelling(label) for key, label in sheet.labels.items()}
    workspace.verdicts.define(_line_of(FixJob.of(project, None, None), labels, new_labels))
    blanks = f", and {counted(sheet.blank, 'row')} without one" if sheet.blank else ""
    tell(f"Read {path.name}: {counted(len(labels), 'label')}{blanks}.")


def _line_of(job: FixJob, labels: Mapping[str, str], new_labels: list[str]) -> Line:
    """Sort the labels into those of a random sample, which can prove a fix, and those of changed rows."""
    assert job.brief.log is not None
    stated = stated_in(standing_lines(job.project.workspace))
    fresh = {key: label for key, label in labels.items() if stated.labels.get(key) != label}
    at_random = {row.key for row in random_rows(job.brief.log, job.known_labels(), MOST_LABELS)}
    under_review = {row.key for review, _ in standing_reviews(job) for row in review.queue}
    unknown = fresh.keys() - stated.labels.keys()
    is_random_sheet = unknown <= at_random and not unknown <= under_review
    line = Line(new_labels=new_labels, row_labels={}, reviewed={})
    for key, label in fresh.items():
        is_random = key in stated.row_labels or (key in unknown and is_random_sheet)
        (line.row_labels if is_random else line.reviewed)[key] = label
    return line


def _is_among(typed: str, names: tuple[str, ...]) -> bool:
    return label_key(typed) in map(label_key, names)


def stamp(project: Project) -> tuple[int, int] | None:
    """It differs once a verdict, a label or anything else has been logged."""
    log = project.workspace.verdicts.path
    return ((status := log.stat()).st_size, status.st_mtime_ns) if log.exists() else None
