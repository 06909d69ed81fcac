"""Takes complaints, production rows, labels and the goal from the user, and keeps them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..corpus.task import Record
from ..display import counted, listed, shortened
from ..errors import InputError, Option, warn
from ..formats.options import ReadOptions
from ..gate.bounds import REQUIRABLE as REQUIRABLE
from ..gate.bounds import Requirement, metric_named
from ..metrics.further_rows import exact_copies
from ..patch.taught import rows_of_records
from ..services.brief import Brief, as_file, kept_brief, standing_lines
from ..services.further_files import positive_label, read_records
from ..workspace.added_rows import keep_rows
from ..workspace.log_lines import Line
from ..workspace.workspace import Workspace
from .opening import OpenAudit


class NoLabel(InputError):
    """A complaint came without its right label."""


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
    line.complaints = [record for record in _complaints(audit, statement) if kept.get(record[:-1]) != record[-1]]
    if changed := sum(record[:-1] in kept for record in line.complaints):
        warn(f"{counted(changed, 'complaint')} had another label before. The new one holds.")
    if statement.production:
        line.production = _production(workspace, statement.production, statement.reading, lines)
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


def _production(workspace: Workspace, path: Path, reading: ReadOptions, lines: Sequence[Line]) -> dict[str, str]:
    records, corpus = read_records(workspace, path, reading), workspace.corpus
    labelled = [record for record in records if record[-1]]
    if strangers := {record[-1] for record in labelled if corpus.task.loss == "one"} - set(corpus.classes):
        raise InputError(
            f"{path.name} has the label {listed(strangers)}, which no training row has. Leave those rows out."
        )
    if len(labelled) == len(records) and as_file(corpus, "", labelled).in_training.all():
        raise InputError(f"Every row of {path.name} repeats a training row. Give rows that the model meets in use.")
    name = "standard input" if path.name == "stdin" else os.path.relpath(path.resolve(), workspace.folder.resolve())
    entry, earlier = (
        {name: keep_rows(workspace.folder, records)},
        [line.production for line in lines if line.production],
    )
    return {} if earlier[-1:] == [entry] else entry


def _complaints(audit: OpenAudit, statement: Statement) -> list[Record]:
    corpus, fields = audit.workspace.corpus, audit.workspace.corpus.texts.fields
    if statement.texts and corpus.task.width > 1:
        raise InputError(
            "A complaint about preferences is a pair of answers. Give a file of them with ", Option("errors"), "."
        )
    if len(statement.texts) % len(fields) or not all(map(str.strip, statement.texts)):
        raise InputError(f"A complaint needs a text for each field ({listed(fields)}), and none may be empty.")
    records = read_records(audit.workspace, statement.errors, statement.reading) if statement.errors else []
    records += [(*statement.texts[at : at + len(fields)], "") for at in range(0, len(statement.texts), len(fields))]
    if statement.should is not None and not records:
        raise InputError(
            Option("should"),
            " is the right label of the complaints. Give those with ",
            Option("error"),
            " or ",
            Option("errors"),
            ".",
        )
    should = None if statement.should is None else corpus.task.spelling(statement.should)
    if should is None and (bare := [record for record in records if not record[-1]]):
        raise NoLabel(
            f"{counted(len(bare), 'complaint')} without a label: say what the model should answer, with ",
            Option("should"),
            f". The labels are: {listed(corpus.classes)}.",
        )
    records = list(dict.fromkeys((*record[:-1], record[-1] or str(should)) for record in records))
    _require_agreement(audit, records)
    return records


def _require_agreement(audit: OpenAudit, records: Sequence[Record]) -> None:
    """Complaints may overrule the corpus, whose labels can be wrong, but not one another."""
    corpus, labels = audit.workspace.corpus, dict[tuple[str, ...], Record]()
    for record in records:
        texts = tuple(" ".join(text.casefold().split()) for text in record[:-1])
        other = labels.setdefault((texts[0], *sorted(texts[1:])) if corpus.task.width > 1 else texts, record)
        if other[-1] != record[-1] or (corpus.task.width > 1 and other[1:3] == record[2:0:-1]):
            raise InputError(
                f"Two complaints contradict each other: '{shortened(' '.join(record[:-1]), 60)}' is given as both "
                f"{other[-1]} and {record[-1] if corpus.task.width == 1 else 'second'}. Keep one of them."
            )
    if not records:
        return
    rows, task = rows_of_records(corpus, records)
    same = exact_copies(corpus, rows.tokens)
    against = [
        at
        for at, row in enumerate(same.tolist())
        if row >= 0 and corpus.task.spelled(np.array([row])) != task.spelled(np.array([at]))
    ]
    if against and corpus.task.width == 1:
        row = int(same[against[0]])
        warn(
            f"The corpus has {counted(len(against), 'complaint')} with another label, such as row {row + 1:,}, "
            "which is "
            f"{corpus.task.spelled(np.array([row]))[0]}. The complaints hold; "
            "mend the corpus before you next train on it."
        )


def goal_label(audit: OpenAudit) -> str:
    """The one that recall and false alarms are of, as far as the user has said."""
    named = [line.goal["positive"] for line in standing_lines(audit.workspace) if "positive" in line.goal]
    return audit.workspace.corpus.classes[positive_label(audit.workspace, str(named[-1]) if named else None)]
