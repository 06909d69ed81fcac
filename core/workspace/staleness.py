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

# A reason names at most so many terms.
_LISTED_TERMS = 5


def input_staleness(workspace: Workspace) -> list[str]:
    """Return a sentence that names an input which has changed since the audit, or an empty list."""
    problem = workspace.input_problem()
    if problem and problem.fault == InputFault.CHANGED:
        return [f"{problem} since the audit."]
    return []


def with_stale_reasons(workspace: Workspace, trial: Trial) -> Trial:
    """Return the trial with every reason why it is out of date in its `stale` field."""
    is_of_this_corpus = trial.corpus == workspace.settings.corpus_key
    reasons = input_staleness(workspace) if is_of_this_corpus else ["Other data has been audited since."]
    return replace(trial, stale=[*reasons, *_verdict_changes(workspace, trial)])


def last_trial(workspace: Workspace) -> Trial | None:
    """Return the latest trial on this corpus, if there is one, with every reason why it is out of date."""
    trial = workspace.trials.last()
    return None if trial is None else with_stale_reasons(workspace, trial)


def warn_if_stale(trial: Trial) -> None:
    """Warn if a trial that has been checked is out of date."""
    if trial.stale:
        warn(trial.caution)


def warn_of_disputes(verdicts: Iterable[Verdict]) -> None:
    """Warn of the terms that two branches have judged differently."""
    disputed = [f"{verdict.term} (taken as {verdict.verdict})" for verdict in verdicts if verdict.rivals]
    if disputed:
        warn(f"Verdicts disagree on {listed(disputed)}. To settle one, ", Command("mark", "TERM"))


def _verdict_changes(workspace: Workspace, trial: Trial) -> Iterator[str]:
    """Yield a sentence for each way in which the verdicts no longer match the terms that a trial treated."""
    tried = set(map(workspace.respelled, trial.terms))
    if trial.filter != "verdicts":
        # A detector chose the terms, so only a verdict of genuine can go against them.
        now_genuine = tried.intersection(workspace.verdicts.terms(GENUINE)) - set(trial.genuine)
        if now_genuine:
            yield f"Judged genuine since: {listed(sorted(now_genuine), _LISTED_TERMS)}."
        return

    spurious = set(workspace.verdicts.terms())
    if unmarked := tried - spurious:
        yield f"No longer spurious: {listed(sorted(unmarked), _LISTED_TERMS)}."
    if changed_sets := _sets_with_other_members(workspace, trial, tried & spurious):
        yield f"The members of {listed(changed_sets, _LISTED_TERMS)} have changed."
    if replanned := _terms_with_another_remedy(workspace, trial):
        yield f"Given another remedy since: {listed(replanned, _LISTED_TERMS)}."
    if newly_marked := spurious - tried:
        yield f"Marked spurious since: {listed(sorted(newly_marked), _LISTED_TERMS)}."


def _sets_with_other_members(workspace: Workspace, trial: Trial, terms: Iterable[str]) -> list[str]:
    """Return those of the terms that name a set whose members are no longer the ones that the trial treated."""
    treated: set[str] = set()
    for recipe in trial.recipes.values():
        if recipe.treatment:
            treated.update(recipe.treatment.terms)
    set_terms = sorted(term for term in terms if "<set:" in term and "<set:name>" not in term)
    with_members = workspace.bound(set_terms)
    if not treated:
        return []
    return [term for term, bound in zip(set_terms, with_members, strict=True) if bound not in treated]


def _terms_with_another_remedy(workspace: Workspace, trial: Trial) -> list[str]:
    """Return the terms whose verdict now names another remedy than the trial's plan gave them."""
    treatments = [recipe.treatment for recipe in trial.recipes.values()]
    plan = next((dict(treatment.plan) for treatment in treatments if treatment and treatment.plan), {})
    remedies = {term: verdict.remedy for term, verdict in workspace.verdicts.current().items() if verdict.remedy}
    return [unbound(term) for term, planned in plan.items() if remedies.get(unbound(term), planned) != planned]
