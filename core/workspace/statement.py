"""Takes complaints, production rows, labels and the goal from the user, and keeps them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import numpy as np

from despur.core.arrays import sample
from despur.core.corpus.task import Record
from despur.core.display import counted, listed, shortened
from despur.core.errors import InputError, warn
from despur.core.files.options import ReadOptions
from despur.core.proof.bounds import Requirement, metric_named

from .given_rows import live_model, new_labels_in, read_complaints, read_production
from .log.lines import Line
from .project import Project
from .rows.brief import Brief, Stated, read_brief, standing_lines, stated_in
from .rows.further_files import positive_label, row_numbers
from .storage.added_rows import keep_rows
from .storage.review_files import keep_row_numbers
from .workspace import Workspace

# Of a file's unlabelled rows, a random sample of at most so many is stored.
_MOST_UNLABELLED = 50_000


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What the user adds to the brief. All that was stated before still holds, unless it is withdrawn or forgotten."""

    errors: Path | None = None
    """A file of complaints."""
    texts: Sequence[str] = ()
    """Complaints that were typed, with one text for each field."""
    should: str | None = None
    """The right label of complaints that have none."""
    production: Path | None = None
    goal: str | None = None
    """The metric to improve."""
    required: Sequence[str] = ()
    """Bounds as they were typed, such as 'recall>=0.9'."""
    positive: str | None = None
    withdrawn: Sequence[str] = ()
    """Each is a bound, the goal's metric, a file of production rows or the text of a complaint."""
    forget: bool = False
    """Whether to start afresh."""
    reading: ReadOptions = field(default_factory=ReadOptions)


def current_brief(project: Project) -> Brief:
    """Return all that the user has stated, including the rows whose labels the corpus lacks."""
    return read_brief(project.with_new_labels().workspace)


def add_statement(project: Project, statement: Statement) -> Brief:
    """Add a statement to the log as one line, and return the brief that results.

    Nothing is kept unless all of it can be read, and nothing is written twice.
    """
    if statement.forget:
        project = project.with_labels(())
        stated = Stated()
    else:
        project = project.with_new_labels()
        stated = stated_in(standing_lines(project.workspace))

    production: list[Record] = []
    if statement.production:
        production = read_production(project.workspace, statement.production, statement.reading, live_model(project))
        project = _with_labels_of(project, production)
    complaints = read_complaints(project, statement.errors, statement.texts, statement.should, statement.reading)
    workspace = _with_labels_of(project, complaints).workspace
    positive = workspace.corpus.classes[positive_label(workspace, statement.positive or stated.positive)]

    line = Line(forget=statement.forget)
    line.new_labels = [label for label in workspace.new_labels if label not in stated.new_labels]
    for typed in statement.withdrawn:
        line.withdraw += _names_to_withdraw(workspace, stated, typed, positive)
    # From here on, what the line withdraws no longer counts as stated, and so may be stated again.
    stated.take(line)
    line.goal = _new_in_goal(workspace, statement, stated, positive)
    line.complaints = _new_complaints(stated, complaints)
    if statement.production:
        path = _path_in_log(workspace, statement.production)
        name = _keep_sample(workspace, statement.production, statement.reading, production)
        is_latest_already = stated.samples[-1:] == [(path, name)]
        if not is_latest_already:
            line.samples = {path: name}
    workspace.verdicts.define(line)
    return read_brief(workspace)


def bound_about(workspace: Workspace, typed: str, label: str) -> Requirement:
    """Read a typed bound. One on the positive `label` names it, so that it stays on it if another becomes positive."""
    return Requirement.parse(typed).spelled_as(workspace.corpus.classes).about(label)


def _with_labels_of(project: Project, records: Sequence[Record]) -> Project:
    return project.with_labels([*project.workspace.new_labels, *new_labels_in(project.workspace.corpus, records)])


def _new_complaints(stated: Stated, complaints: Sequence[Record]) -> list[Record]:
    """Return the complaints that the log lacks, and warn of those that it has with another label."""
    new = [record for record in complaints if stated.complaints.get(record[:-1]) != record]
    if relabelled := sum(record[:-1] in stated.complaints for record in new):
        warn(f"{counted(relabelled, 'complaint')} had another label before. The new one holds.")
    return new


def _new_in_goal(
    workspace: Workspace, statement: Statement, stated: Stated, positive: str
) -> dict[str, str | list[str]]:
    """Return what the statement adds to the goal, as the log stores it."""
    goal: dict[str, str | list[str]] = {}
    bounds = [str(bound_about(workspace, typed, positive)) for typed in statement.required]
    if new_bounds := [bound for bound in bounds if bound not in stated.bounds]:
        goal["bounds"] = new_bounds
    metric = metric_named(statement.goal) if statement.goal else None
    if metric and metric != stated.metric:
        goal["metric"] = metric
    if statement.positive and positive != stated.positive:
        goal["positive"] = positive
    return goal


def _keep_sample(workspace: Workspace, path: Path, reading: ReadOptions, records: Sequence[Record]) -> str:
    """Store a file's labelled rows and a random sample of its others, and return the name that they are found by."""
    labelled = [record for record in records if record[-1]]
    unlabelled = [record for record in records if not record[-1]]
    sampled = [unlabelled[number] for number in sample(np.arange(len(unlabelled)), _MOST_UNLABELLED)]
    name = keep_rows(workspace.folder, [*labelled, *sampled])
    if sampled:
        numbers = row_numbers(workspace, path, reading, sampled)
        keep_row_numbers(workspace.folder, name, numbers, len(unlabelled))
    return name


def _path_in_log(workspace: Workspace, path: Path) -> str:
    """Return what the log calls a file: its path from the workspace."""
    if path.name == "stdin":
        return "standard input"
    return os.path.relpath(path.resolve(), workspace.folder.resolve())


def _names_to_withdraw(workspace: Workspace, stated: Stated, typed: str, positive: str) -> list[str]:
    """Return the names that the log has for what the user takes back, or raise if it has no such thing."""
    spellings = {typed, _path_in_log(workspace, Path(typed))}
    with suppress(InputError):
        spellings |= {str(Requirement.parse(typed)), str(bound_about(workspace, typed, positive))}

    goal_parts = list(stated.bounds)
    if stated.metric:
        goal_parts.append(stated.metric)
    paths = list(dict.fromkeys(path for path, _ in stated.samples))
    complaint_texts = [" ".join(texts) for texts in stated.complaints]
    matches = [name for name in (*goal_parts, *paths, *complaint_texts) if name in spellings]
    if not matches:
        matches = [path for path in paths if PurePath(path).name == typed]
    if matches:
        return matches

    choices = [*goal_parts, *(PurePath(path).name for path in paths)]
    if stated.complaints:
        choices.append(f"the text of one of {counted(len(stated.complaints), 'complaint')}")
    raise InputError(f"The workspace keeps no '{shortened(typed, 60)}'. It keeps: {listed(choices) or 'nothing'}.")
