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
from .rows.brief import Brief, Stated, kept_brief, standing_lines, stated_in
from .rows.further_files import positive_label, row_numbers
from .storage.added_rows import keep_rows
from .storage.review_files import keep_row_numbers
from .workspace import Workspace

_MOST_UNLABELLED = 50_000


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What is new. All that was stated before still holds, unless it is withdrawn or forgotten."""

    errors: Path | None = None
    texts: Sequence[str] = ()
    """Complaints that were typed, with one text for each field."""
    should: str | None = None
    """The right label of complaints that have none."""
    production: Path | None = None
    goal: str | None = None
    required: Sequence[str] = ()
    positive: str | None = None
    withdrawn: Sequence[str] = ()
    """Each is a bound, the goal's metric, a file of production rows or the text of a complaint."""
    forget: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)


def brief(project: Project) -> Brief:
    return kept_brief(project.with_new_labels().workspace)


def state(project: Project, statement: Statement) -> Brief:
    """Add a statement to the log. Nothing is kept unless all of it can be read, and nothing is written twice."""
    project = project.with_labels(()) if statement.forget else project.with_new_labels()
    line = Line(forget=statement.forget)
    stated = stated_in([] if statement.forget else standing_lines(project.workspace))
    production: list[Record] = []
    if statement.production:
        production = read_production(project.workspace, statement.production, statement.reading, live_model(project))
        project = _with_labels_of(project, production)
    complaints = read_complaints(project, statement.errors, statement.texts, statement.should, statement.reading)
    project = _with_labels_of(project, complaints)
    workspace = project.workspace
    line.new_labels = [label for label in workspace.new_labels if label not in stated.new_labels]

    label = workspace.corpus.classes[positive_label(workspace, statement.positive or stated.positive)]
    line.withdraw = [name for typed in statement.withdrawn for name in _withdrawn(workspace, stated, typed, label)]
    stated.take(line)
    line.goal = _new_in_goal(workspace, statement, stated, label)
    line.complaints = [record for record in complaints if stated.complaints.get(record[:-1]) != record]
    if changed := sum(record[:-1] in stated.complaints for record in line.complaints):
        warn(f"{counted(changed, 'complaint')} had another label before. The new one holds.")
    if statement.production:
        kept = _name_of(workspace, statement.production), _keep_sample(workspace, statement, production)
        line.samples = {} if stated.samples[-1:] == [kept] else dict([kept])
    workspace.verdicts.define(line)
    return kept_brief(workspace)


def _with_labels_of(project: Project, records: Sequence[Record]) -> Project:
    return project.with_labels([*project.workspace.new_labels, *new_labels_in(project.workspace.corpus, records)])


def _new_in_goal(workspace: Workspace, statement: Statement, stated: Stated, label: str) -> dict[str, str | list[str]]:
    """Return what the statement adds to the goal. `label` is the positive one."""
    bounds = [str(bound_about(workspace, typed, label)) for typed in statement.required]
    goal: dict[str, str | list[str]] = {"bounds": [bound for bound in bounds if bound not in stated.bounds]}
    if statement.goal and metric_named(statement.goal) != stated.metric:
        goal["metric"] = metric_named(statement.goal)
    if statement.positive and label != stated.positive:
        goal["positive"] = label
    return {name: value for name, value in goal.items() if value}


def _keep_sample(workspace: Workspace, statement: Statement, records: Sequence[Record]) -> str:
    """Store a file's labelled rows and a random sample of its others, and return the name that they are found by."""
    assert statement.production is not None
    unlabelled = [record for record in records if not record[-1]]
    kept = [unlabelled[place] for place in sample(np.arange(len(unlabelled)), _MOST_UNLABELLED)]
    name = keep_rows(workspace.folder, [*(record for record in records if record[-1]), *kept])
    if kept:
        numbers = row_numbers(workspace, statement.production, statement.reading, kept)
        keep_row_numbers(workspace.folder, name, numbers, len(unlabelled))
    return name


def bound_about(workspace: Workspace, typed: str, label: str) -> Requirement:
    """Read a bound. It keeps the label that it is about now, whichever is the positive one later."""
    return Requirement.parse(typed).spelled_as(workspace.corpus.classes).about(label)


def _name_of(workspace: Workspace, path: Path) -> str:
    return "standard input" if path.name == "stdin" else os.path.relpath(path.resolve(), workspace.folder.resolve())


def _withdrawn(workspace: Workspace, stated: Stated, typed: str, label: str) -> list[str]:
    """Return the names that the log has for what the user takes back."""
    names = {typed, _name_of(workspace, Path(typed))}
    with suppress(InputError):
        names |= {str(Requirement.parse(typed)), str(bound_about(workspace, typed, label))}
    files = list(dict.fromkeys(path for path, _ in stated.samples))
    kept = [*stated.bounds, *filter(None, [stated.metric])]
    matches = [name for name in (*kept, *files, *map(" ".join, stated.complaints)) if name in names]
    if matches := matches or [path for path in files if PurePath(path).name == typed]:
        return matches
    choices = [*kept, *(PurePath(path).name for path in files)]
    choices += [f"the text of one of {counted(len(stated.complaints), 'complaint')}"] if stated.complaints else []
    raise InputError(f"The workspace keeps no '{shortened(typed, 60)}'. It keeps: {listed(choices) or 'nothing'}.")


def goal_label(project: Project) -> str:
    """Return the label that recall and false alarms are of, as far as the user has said."""
    project = project.with_new_labels()
    named = [line.goal["positive"] for line in standing_lines(project.workspace) if "positive" in line.goal]
    return project.workspace.corpus.classes[positive_label(project.workspace, str(named[-1]) if named else None)]
