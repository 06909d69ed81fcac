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
from despur.core.proof.review.sign_test import MOST_LABELS
from despur.core.repair.fix.review import AskedRow, random_rows
from despur.core.workspace.log.lines import Line
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import read_brief, standing_lines, stated_in

from .job import FixJob
from .request import FixRequest
from .sheets import read_sheet
from .standing_reviews import standing_reviews


@dataclass(frozen=True)
class LabelsSoFar:
    """What the workspace's log says of the user's rows. Reading it takes no file of rows."""

    labels: dict[str, str]
    """The labels by their rows' keys, in the order in which they were given. A skipped row has an empty one."""
    complaints: int
    """The number of complaints."""
    names: tuple[str, ...]
    """The labels that a row can be given."""


def labels_so_far(project: Project) -> LabelsSoFar:
    """Return the labels and the number of complaints that the user has given so far."""
    stated = stated_in(standing_lines(project.workspace))
    names = dict.fromkeys([*project.workspace.audited_corpus.classes, *stated.new_labels])
    return LabelsSoFar(stated.labels, len(stated.complaints), tuple(names))


def record_label(project: Project, row: AskedRow, typed: str | None) -> None:
    """Give a row its label, which is on the disk when this returns. None says that the row was skipped."""
    known_keys = set(map(label_key, labels_so_far(project).names))
    new_labels = []
    if typed is None:
        spelled = ""
    elif project.workspace.corpus.task.loss == "one" and label_key(typed) not in known_keys:
        spelled = typed.strip()
        new_labels = [spelled]
    else:
        spelled = project.with_new_labels().workspace.corpus.task.spelling(typed)
    # A row that was drawn at random has no candidate's answer.
    if row.after:
        line = Line(reviewed={row.key: spelled}, new_labels=new_labels)
    else:
        line = Line(row_labels={row.key: spelled}, new_labels=new_labels)
    project.workspace.verdicts.define(line)


def take_sheet(project: Project, path: Path, reading: ReadOptions) -> None:
    """Keep the labels of a review's sheet. Nothing is kept unless all of them can be read."""
    project = project.with_new_labels()
    workspace = project.workspace
    task = workspace.corpus.task
    log = read_brief(workspace).log
    if log is None:
        raise InputError("No review is open. To start one, ", Command("fix", Option("production", "LOG")))
    sheet = read_sheet(path, log, reading, task.classes)
    new_labels = []
    if task.loss == "one":
        first_spellings = {label_key(typed): typed for typed in reversed(sheet.labels.values())}
        counts = Counter(first_spellings[label_key(typed)] for typed in sheet.labels.values())
        new_labels = new_labels_among(path.name, counts, task.classes)
        task = workspace.corpus.with_labels(new_labels).task
    labels = {key: task.spelling(typed) for key, typed in sheet.labels.items()}
    workspace.verdicts.define(_line_of(FixJob.of(project, FixRequest()), labels, new_labels))
    blanks = f", and {counted(sheet.blank, 'row')} without one" if sheet.blank else ""
    tell(f"Read {path.name}: {counted(len(labels), 'label')}{blanks}.")


def _line_of(job: FixJob, labels: Mapping[str, str], new_labels: list[str]) -> Line:
    """Sort a sheet's labels into those of a random sample, which can prove a fix, and those of changed rows."""
    assert job.brief.log is not None
    stated = stated_in(standing_lines(job.project.workspace))
    new_or_corrected = {key: name for key, name in labels.items() if stated.labels.get(key) != name}
    new_keys = new_or_corrected.keys() - stated.labels.keys()
    drawn_at_random = {row.key for row in random_rows(job.brief.log, job.known_labels(), MOST_LABELS)}
    under_review = {row.key for labelled in standing_reviews(job) for row in labelled.review.queue}
    is_random_sheet = new_keys <= drawn_at_random and not new_keys <= under_review

    line = Line(new_labels=new_labels, row_labels={}, reviewed={})
    for key, name in new_or_corrected.items():
        if key in stated.row_labels or (key in new_keys and is_random_sheet):
            line.row_labels[key] = name
        else:
            line.reviewed[key] = name
    return line


def stamp(project: Project) -> tuple[int, int] | None:
    """Return a mark of the workspace's log, which differs once a verdict, a label or anything else has been added."""
    path = project.workspace.verdicts.path
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
