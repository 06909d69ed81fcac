"""Takes complaints, production rows, labels and the goal from the user, and keeps them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..display import counted
from ..errors import warn
from ..formats.options import ReadOptions
from ..gate.bounds import REQUIRABLE as REQUIRABLE
from ..gate.bounds import Requirement, metric_named
from ..services.brief import Brief, kept_brief, standing_lines
from ..services.further_files import positive_label
from ..workspace.added_rows import keep_rows
from ..workspace.log_lines import Line
from ..workspace.workspace import Workspace
from .given_rows import NoLabel as NoLabel
from .given_rows import live_model, read_complaints, read_production
from .opening import OpenAudit


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What is new. All that was stated before still holds, unless it is forgotten."""

    errors: Path | None = None
    texts: Sequence[str] = ()
    """Complaints that were typed, with one text for each field."""
    should: str | None = None
    """The right label of complaints that have none."""
    production: Path | None = None
    goal: str | None = None
    required: Sequence[str] = ()
    positive: str | None = None
    forget: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)


def brief(audit: OpenAudit) -> Brief:
    return kept_brief(audit.workspace)


def state(audit: OpenAudit, statement: Statement) -> Brief:
    """Nothing is kept unless all of it can be read. What is kept already is not written again."""
    workspace, line = audit.workspace, Line(forget=statement.forget)
    lines = [] if statement.forget else standing_lines(workspace)
    goal = _goal(workspace, statement)
    kept = {record[:-1]: record[-1] for earlier in lines for record in earlier.complaints}
    complaints = read_complaints(audit, statement.errors, statement.texts, statement.should, statement.reading)
    line.complaints = [record for record in complaints if kept.get(record[:-1]) != record[-1]]
    if changed := sum(record[:-1] in kept for record in line.complaints):
        warn(f"{counted(changed, 'complaint')} had another label before. The new one holds.")
    if statement.production:
        line.production = _production(audit, statement.production, statement.reading, lines)
    before = {name: value for earlier in lines for name, value in earlier.goal.items()}
    line.goal = {name: value for name, value in goal.items() if before.get(name) != value}
    workspace.verdicts.define(line)
    return kept_brief(workspace)


def _goal(workspace: Workspace, statement: Statement) -> dict[str, str | list[str]]:
    stated: dict[str, str | list[str]] = {
        "metric": metric_named(statement.goal) if statement.goal else "",
        "require": [str(Requirement.parse(bound)) for bound in statement.required],
        "positive": workspace.corpus.classes[positive_label(workspace, statement.positive)]
        if statement.positive
        else "",
    }
    return {name: value for name, value in stated.items() if value}


def _production(audit: OpenAudit, path: Path, reading: ReadOptions, lines: Sequence[Line]) -> dict[str, str]:
    workspace = audit.workspace
    records = read_production(workspace, path, reading, live_model(audit))
    name = "standard input" if path.name == "stdin" else os.path.relpath(path.resolve(), workspace.folder.resolve())
    entry, earlier = (
        {name: keep_rows(workspace.folder, records)},
        [line.production for line in lines if line.production],
    )
    return {} if earlier[-1:] == [entry] else entry


def goal_label(audit: OpenAudit) -> str:
    """The one that recall and false alarms are of, as far as the user has said."""
    named = [line.goal["positive"] for line in standing_lines(audit.workspace) if "positive" in line.goal]
    return audit.workspace.corpus.classes[positive_label(audit.workspace, str(named[-1]) if named else None)]
