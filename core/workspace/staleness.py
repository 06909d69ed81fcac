"""Says where a stored result no longer matches the input or the verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from despur.core.display import listed, unbound
from despur.core.errors import Command, warn
from despur.core.repair.trial.results import Trial

from .log.ledger import Verdict
from .log.lines import GENUINE
from .storage.inputs import InputFault
from .workspace import Workspace


def of_input(workspace: Workspace) -> list[str]:
    problem = workspace.input_problem()
    return [f"{problem} since the audit."] if problem and problem.fault == InputFault.CHANGED else []


def checked(workspace: Workspace, trial: Trial) -> Trial:
    """With every reason why it is out of date."""
    same_data = trial.corpus == workspace.settings.corpus_key
    reasons = of_input(workspace) if same_data else ["Other data has been audited since."]
    return replace(trial, stale=[*reasons, *_of_verdicts(workspace, trial)])


def last_trial(workspace: Workspace) -> Trial | None:
    trial = workspace.trials.last()
    return trial and checked(workspace, trial)


def warn_if_stale(trial: Trial) -> None:
    if trial.stale:
        warn(trial.caution)


def warn_of_disputes(verdicts: Iterable[Verdict]) -> None:
    if disputed := [f"{verdict.term} (taken as {verdict.verdict})" for verdict in verdicts if verdict.rivals]:
        warn(f"Verdicts disagree on {listed(disputed)}. To settle one, ", Command("mark", "TERM"))


def _of_verdicts(workspace: Workspace, trial: Trial) -> Iterator[str]:
    tried, now = set(map(workspace.respelled, trial.terms)), set(workspace.verdicts.terms())
    if trial.filter != "verdicts":
        if spared := tried.intersection(workspace.verdicts.terms(GENUINE)) - set(trial.genuine):
            yield f"Judged genuine since: {listed(sorted(spared), 5)}."
        return
    if tried - now:
        yield f"No longer spurious: {listed(sorted(tried - now), 5)}."
    as_tried = {
        term for recipe in trial.recipes.values() for term in (recipe.treatment.terms if recipe.treatment else ())
    }
    sets = sorted(term for term in tried & now if "<set:" in term and "<set:name>" not in term)
    if changed := [
        term for term, own in zip(sets, workspace.bound(sets), strict=True) if as_tried and own not in as_tried
    ]:
        yield f"The members of {listed(changed, 5)} have changed."
    plans = [
        dict(recipe.treatment.plan) for recipe in trial.recipes.values() if recipe.treatment and recipe.treatment.plan
    ][:1]
    named = {term: own.remedy for term, own in workspace.verdicts.current().items() if own.remedy}
    if other := [term for plan in plans for term, own in plan.items() if named.get(unbound(term), own) != own]:
        yield f"Given another remedy since: {listed(map(unbound, other), 5)}."
    if now - tried:
        yield f"Marked spurious since: {listed(sorted(now - tried), 5)}."
