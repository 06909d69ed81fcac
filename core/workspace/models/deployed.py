"""The live model, where that is an earlier fix and no longer the audited one."""

from contextlib import suppress
from dataclasses import dataclass

from despur.core.errors import InputError, warn
from despur.core.repair.fix.records import Fix

from .comparison import LearnedRows, learning_of
from .store import ModelStore


@dataclass(frozen=True)
class Deployed:
    """A fix whose model is taken to be live, and the rows that the model has learned."""

    fix: Fix
    learning: LearnedRows


def saved_fixes(models: ModelStore) -> list[Fix]:
    """Return the proven fixes of the default model that were saved since the last fresh start, the oldest first."""
    workspace = models.workspace
    fresh_start = max((line.time for line in workspace.verdicts.definitions() if line.forget), default="")
    return [
        fix
        for fix in workspace.fixes.of_this_corpus()
        if fix.path and fix.original == models.default and fix.time > fresh_start
    ]


def deployed_model(models: ModelStore, asked: str | None = None) -> Deployed | None:
    """Return the last fix that was saved, or None if the audited model counts as live.

    `asked` identifies the rows that are to be fixed now. The latest fixes of the same rows are passed over, so that
    another run takes their place and does not build on them.
    """
    fixes = saved_fixes(models)
    while fixes and asked and fixes[-1].asked == asked:
        fixes.pop()
    if not fixes:
        return None
    fix = fixes[-1]
    with suppress(InputError):
        learning = learning_of(models, fix.model)
        if learning.cross_fitted or not fix.answers:
            # This raises if the model can be neither loaded nor made again.
            models.own(fix.model)
            return Deployed(fix, learning)
    warn(f"This copy of the workspace lacks the rows of the fix in {fix.path}, so the audited model counts as live.")
    return None
