"""`despur history`: the trials and the fixes so far."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from despur.core.errors import Command, InputError
from despur.core.repair.fix.records import Fix
from despur.core.repair.trial.results import Trial, TurnedRow
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief
from despur.core.workspace.staleness import last_trial, with_stale_reasons
from despur.core.workspace.statement import current_brief

from .request import About, Request


@dataclass(frozen=True, kw_only=True)
class HistoryRequest(Request):
    """List the rounds so far, or show one trial."""

    COMMAND: ClassVar[str] = "history"

    round: Annotated[int | None, About(metavar="ROUND", positional=True)] = None


@dataclass(frozen=True)
class History:
    """Every round on this corpus, oldest first, and what the workspace keeps for the next."""

    trials: list[Trial]
    fixes: list[Fix]
    brief: Brief


def history(project: Project) -> History:
    """Return the trials and the fixes."""
    return History(trials_of(project), project.workspace.fixes.of_this_corpus(), current_brief(project))


def trials_of(project: Project) -> list[Trial]:
    """Return every trial, each marked if it is out of date."""
    return [with_stale_reasons(project.workspace, trial) for trial in project.workspace.trials.rounds()]


def last_round(project: Project) -> Trial | None:
    """Return the latest trial, if there is one."""
    return last_trial(project.workspace)


def trial_of_round(project: Project, number: int) -> Trial:
    """Return the trial with that number."""
    for trial in trials_of(project):
        if trial.round == number:
            return trial
    raise InputError(f"There is no round {number}. To list them, ", Command("history"))


def turned_rows(project: Project, trial: Trial) -> list[tuple[TurnedRow, str]]:
    """Return a trial's examples of rows that it fixed or broke, each with its text. Another corpus's trial has none."""
    if not trial.turns or trial.corpus != project.workspace.settings.corpus_key:
        return []
    rows = np.array([example.row - 1 for example in trial.turns.examples], np.int64)
    texts = zip(*project.workspace.corpus.texts.take(rows).columns(), strict=True)
    return [(example, " ".join(fields)) for example, fields in zip(trial.turns.examples, texts, strict=True)]
