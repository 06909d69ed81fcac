"""One attempt at a fix: makes the candidates, sets them beside the live model, and concludes. It records nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from despur.core.corpus.task import Record
from despur.core.display import listed, unbound, with_terms_unbound
from despur.core.models.model import NEVER
from despur.core.proof.checks import Probed
from despur.core.proof.evidence import Answers, CandidateModel
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.round import Reason, Round
from despur.core.proof.shortcuts.probes import probes_for
from despur.core.repair.fix.conclusion import conclude
from despur.core.repair.fix.contest import Contest, Entrant, TermTester, sets_of_a_fix
from despur.core.repair.fix.dial import Dial
from despur.core.repair.fix.records import Fix, Tried
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.fix.review import AskedRow, Review
from despur.core.repair.fix.steering import Steering
from despur.core.repair.patch.counterfactuals import Counterfactuals
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import Recipe
from despur.core.report.narrator import checks_of, reason_of
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project
from despur.core.workspace.storage.added_rows import taught_rows_kept
from despur.core.workspace.storage.disk import as_record

from .candidates import Repairer
from .job import FixJob

_OWN_TEST_ROWS = "The test rows come from the audited file. If the model saw them, audit with a test file."


@dataclass(frozen=True, eq=False)
class Attempt:
    """A fix that is not yet recorded."""

    fix: Fix
    project: Project
    """With the labels that its models have."""
    contest: Contest
    live: CandidateModel
    leading: CandidateModel
    entrant: Entrant | None = None
    """That of the leading candidate."""
    remedies: Sequence[RepairedModel] = ()
    """Those that made new weights."""
    review: Review | None = None
    """The one that is open, or that proved the fix."""
    asked_rows: Sequence[AskedRow] = field(default_factory=list)
    """The rows whose labels are wanted next."""

    def dial(self) -> Dial | None:
        rows = self.contest.taught.production_set
        return Dial.of(self.fix.goal, rows, self.leading.head, self.entrant.logits[rows]) if self.entrant else None


def contest_of(
    job: FixJob,
    production: Sequence[Record],
    further: Sequence[Record],
    can_learn: bool,
    steering: Steering | None = None,
) -> Attempt:
    """Try every remedy, each cross-fitted on the `production` rows, and decide by the three claims."""
    project, taught, goal = job.teaching(production, further)
    workspace, models, corpus = project.workspace, project.models, project.workspace.corpus
    workspace.progress("Reading the rows", None)
    live_model, labels = models.get(job.live), project.spurious_labels(job.terms)
    probes = cache(
        partial(probes_for, corpus, job.terms, workspace.verdicts.terms(GENUINE), labels, models.get(job.start))
    )
    scattered = (probes()[0] if live_model.reads_new_text else []) if goal.metric == RELIANCE else None
    contest = Contest(corpus, taught, sets_of_a_fix(live_model, corpus, taught, scattered))

    repairer = Repairer(models, job.start, taught, is_steered=steering is not None)
    steadied = Counterfactuals(live_model, corpus, job.terms, labels).terms
    learned: list[RepairedModel] = []
    if can_learn and (len(taught) or steadied) and repairer.can_patch:
        learned += repairer.patches(labels, corpus.classes.index(goal.label))
    # A refit ignores the verdicts. The corpus's rows share the shortcut, and would prefer it for just that.
    can_be_compared = bool(production) or not (steadied and learned)
    if can_learn and len(taught) and can_be_compared and repairer.why_no_refit is None:
        learned += repairer.refits()

    workspace.progress("Testing the result", None)
    as_it_is = contest.entrant(repairer.as_it_is())
    live = live_candidate(job, project, contest, as_it_is if job.start == job.live else None)
    has_threshold = live_model.head.has_threshold and (can_learn or goal.metric == RELIANCE)
    entrants = [as_it_is] if has_threshold else []
    if steering and learned:
        entrants = contest.steered(learned, steering, live, goal)
    else:
        entrants += map(contest.entrant, contest.worth_trying(learned, live))
    tester = TermTester(corpus, live_model, probes)
    proof, candidates = contest.decided(live, entrants, goal, tester)

    recipes = {remedy.weights: remedy.recipe for remedy in (as_it_is.remedy, *learned)}
    leading, leading_entrant = live, None
    for candidate, entrant in zip(candidates, entrants, strict=True):
        recipes[candidate.model] = replace(entrant.remedy.recipe, shifts=candidate.head.shifts)
        if candidate.name == proof.leading:
            leading, leading_entrant = candidate, entrant
    is_short = proof.finding == Reason.FALLS_SHORT and bool(production)
    record = record_of(job, contest, proof, (live, leading), recipes, tester.probed if goal.metric == RELIANCE else [])
    record = replace(
        record,
        trade=contest.trade(live, entrants, goal) if is_short else None,
        extent=next((remedy.extent for remedy in learned), ""),
        no_refit=repairer.why_no_refit if can_learn and len(taught) else None,
        notes=[
            *_limits(job.terms, steadied, can_learn and bool(len(taught) or steadied) and not learned),
            *record.notes,
        ],
    )
    return Attempt(record, project, contest, live, leading, leading_entrant, learned)


def live_candidate(job: FixJob, project: Project, contest: Contest, scored: Entrant | None = None) -> CandidateModel:
    """Return the live model's answers. `scored` has its logits already, before its thresholds."""
    model = project.models.get(job.live)
    if scored is not None and not (job.deployed and project.workspace.new_labels):
        run = {rows: Answers.of(model.head, model.head.shifted(logits)) for rows, logits in scored.logits.items()}
    else:
        run = contest.answers_of(model)
    if job.deployed and job.deployed.learning.cross_fitted:
        rows = contest.taught.production_set
        run[rows] = job.deployed.learning.answers(model, rows)
    return CandidateModel("live", job.live, model.head, [run])


def record_of(
    job: FixJob,
    contest: Contest,
    proof: Round,
    sides: tuple[CandidateModel, CandidateModel],
    recipes: dict[str, Recipe],
    probed: Sequence[Probed] = (),
) -> Fix:
    """Return the record of a decided round. `sides` are the live model and the leading candidate."""
    models = job.project.models
    audited = models.resolve(None)
    concluded = replace(
        conclude(contest, proof, *sides),
        reason=reason_of(proof, probed),
        tried=[Tried(it.name, it.model, it.gain.after, checks_of(it, proof.goal)) for it in proof.assessments],
        probes=list(probed),
    )
    notes = [f"The production rows are those of {listed(job.brief.files, 4)}."] if len(job.brief.files) > 1 else []
    if models.may_have_seen_the_test_rows:
        notes.append(_OWN_TEST_ROWS)
    return replace(
        as_record(with_terms_unbound(concluded.to_json()), Fix),
        original=audited,
        name=models.spec(audited).name,
        live_path=job.deployed.fix.path if job.deployed else None,
        examples=concluded.examples,
        changes=concluded.changes,
        notes=notes,
        bound_terms=list(job.terms),
        kept_rows=kept_rows_of(job, contest.taught),
        fallback=_fallback(job, sides[1]),
        asked=job.asked,
        recipes={audited: models.recipes()[audited]} | recipes,
    )


def _fallback(job: FixJob, leading: CandidateModel) -> dict[str, float]:
    """Return the confidence below which each new label is given, by a model that has no layer to put it in."""
    if job.live_model.can_be_patched or leading.name != THRESHOLD:
        return {}
    shifts = zip(leading.head.classes, leading.head.shifts, strict=False)
    return {label: math.exp(NEVER + shift) for label, shift in shifts if shift and label in job.goal.new_labels}


def kept_rows_of(job: FixJob, taught: LabelledRows) -> list[str]:
    return taught_rows_kept(job.project.workspace.folder, taught.complaints, taught.production, taught.further)


def with_tolerance_of(goal: Goal, job: FixJob) -> Goal:
    """Return an earlier goal under the tolerance that the user gives now."""
    return replace(goal, tolerance=job.goal.tolerance)


def _limits(terms: Sequence[str], steadied: Sequence[str], is_frozen: bool) -> Iterator[str]:
    if is_frozen:
        yield "This model can be neither patched nor retrained, so only its threshold was tried."
    if traits := [unbound(term) for term in terms if term not in steadied]:
        names = listed(traits, 3)
        yield f"{names} is no part of the text, so a patch cannot hold it steady. A trial can weight it out."
