"""One attempt at a fix: makes the candidates, sets them beside the live model, and concludes. It records nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from despur.core.corpus.task import Record
from despur.core.display import listed, unbound, with_terms_unbound
from despur.core.models.model import MISSING_LABEL_LOGIT
from despur.core.proof.checks import Probed
from despur.core.proof.evidence import Answers, CandidateModel
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.round import Reason, Round
from despur.core.proof.shortcuts.probes import probes_for
from despur.core.repair.fix.conclusion import conclude
from despur.core.repair.fix.contest import Contest, Entrant, TermTester
from despur.core.repair.fix.dial import Dial
from despur.core.repair.fix.records import Fix, Tried
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.fix.review import AskedRow, Review
from despur.core.repair.fix.steering import Steering
from despur.core.repair.patch.counterfactuals import Counterfactuals
from despur.core.repair.remedies.registry import THRESHOLD
from despur.core.repair.trial.recipes import Recipe
from despur.core.report.narrator import checks_of, reason_of
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project
from despur.core.workspace.storage.added_rows import keep_patch_rows
from despur.core.workspace.storage.disk import as_record

from .candidates import Repairer
from .job import FixJob

_OWN_TEST_ROWS = (
    "The test rows come from the audited file. If the model was trained on them, their figures are too good. "
    "Audit with a test file for true ones."
)

_Scored = tuple[CandidateModel, Entrant]
"""A candidate with its threshold, and the entrant that it was made from."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """A fix that is not yet recorded."""

    fix: Fix
    project: Project
    """The project, with the labels that the attempt's models have."""
    contest: Contest
    live: CandidateModel
    leading: CandidateModel
    entrant: Entrant | None = None
    """The leading candidate's remedy and logits, before its threshold."""
    remedies: Sequence[RepairedModel] = ()
    """The remedies that made new weights."""
    review: Review | None = None
    """The review that is open, or that proved the fix."""
    asked_rows: Sequence[AskedRow] = field(default_factory=list)
    """The rows whose labels are wanted next."""

    def dial(self) -> Dial | None:
        """Return what other thresholds would do to the leading candidate on the production rows."""
        if self.entrant is None:
            return None
        rows = self.contest.taught.production_set
        return Dial.of(self.fix.goal, rows, self.leading.head, self.entrant.logits[rows])


def contest_of(
    job: FixJob,
    production: Sequence[Record],
    further: Sequence[Record],
    can_learn: bool,
    steering: Steering | None = None,
    prefers_refit: bool = False,
) -> Attempt:
    """Try every remedy, each cross-fitted on the `production` rows, and decide by the three claims.

    The `further` rows only teach. Unless `can_learn`, no weights are changed. With `steering`, an earlier review
    chooses among the remedies. With `prefers_refit`, the plain refit is the only one, if the model can be refitted.
    """
    project, taught, goal = job.teaching(production, further)
    workspace, models = project.workspace, project.models
    corpus = workspace.corpus
    workspace.progress("Reading the rows", None)
    live_model = models.get(job.live)
    labels_by_term = project.spurious_labels(job.terms)
    genuine = workspace.verdicts.terms(GENUINE)
    get_probes = cache(partial(probes_for, corpus, job.terms, genuine, labels_by_term, models.get(job.start)))
    is_about_terms = goal.metric == RELIANCE
    scattered = None
    if is_about_terms:
        scattered = get_probes()[0] if live_model.reads_new_text else []
    contest = job.contest(project, taught, scattered)

    repairer = Repairer(models, job.start, taught, is_steered=steering is not None)
    patchable_terms = Counterfactuals(live_model, corpus, job.terms, labels_by_term).terms
    learns_rows = can_learn and len(taught) > 0
    learns_anything = learns_rows or (can_learn and bool(patchable_terms))
    trained: list[RepairedModel] = []
    only_refits = prefers_refit and learns_rows and repairer.why_no_refit is None
    if learns_anything and repairer.can_patch and not only_refits:
        log = job.brief.log.records if job.brief.log else ()
        trained += repairer.patches(labels_by_term, corpus.classes.index(goal.label), log)
    # A refit ignores the verdicts. The corpus's rows share the shortcut, and would prefer it for just that.
    can_be_compared = bool(production) or not (patchable_terms and trained)
    if learns_rows and can_be_compared and repairer.why_no_refit is None:
        trained += repairer.refits()

    workspace.progress("Testing the result", None)
    as_it_is = contest.entrant(repairer.as_it_is())
    live = live_candidate(job, project, contest, as_it_is if job.start == job.live else None)
    tries_threshold = live_model.head.has_threshold and (can_learn or is_about_terms)

    @cache
    def entrants_under(round_goal: Goal) -> list[Entrant]:
        if only_refits:
            return [contest.entrant(replace(trained[0], is_steered=True))]
        if steering and trained:
            return contest.steered(trained, steering, live, round_goal)
        learners = contest.entrants(trained, live, round_goal)
        return [as_it_is, *learners] if tries_threshold else learners

    entrants = entrants_under(goal)
    tester = TermTester(corpus, live_model, get_probes)
    proof, candidates = contest.decided(live, entrants, goal, tester)
    if job.log_to_review:
        proof = contest.led_for_review(proof, live, candidates)

    pairs = list(zip(candidates, entrants, strict=True))
    leading, leading_entrant = _leader(pairs, proof) or (live, None)
    recipes = _recipes([as_it_is.remedy, *trained], pairs)
    record = record_of(job, contest, proof, live, leading, recipes, tester.probed if is_about_terms else [])
    trade = None
    if production and proof.finding in (Reason.PROVEN, Reason.FALLS_SHORT):
        trade = contest.trade(live, entrants_under, goal, proven=leading if proof.finding == Reason.PROVEN else None)
    record = replace(
        record,
        trade=trade,
        extent=trained[0].extent if trained else "",
        no_refit=repairer.why_no_refit if learns_rows else None,
        notes=[*_limits(job.terms, patchable_terms, is_frozen=learns_anything and not trained), *record.notes],
    )
    return Attempt(record, project, contest, live, leading, leading_entrant, trained)


def _leader(pairs: Sequence[_Scored], proof: Round) -> _Scored | None:
    """Return the candidate that leads a round, with its entrant. Of several with its name, that is the last."""
    leaders = [(candidate, entrant) for candidate, entrant in pairs if candidate.name == proof.leading]
    return leaders[-1] if leaders else None


def _recipes(remedies: Sequence[RepairedModel], pairs: Sequence[_Scored]) -> dict[str, Recipe]:
    """Return, by model id, the recipe of each remedy's weights, and of each candidate with its thresholds."""
    recipes = {remedy.weights: remedy.recipe for remedy in remedies}
    for candidate, entrant in pairs:
        recipes[candidate.model] = replace(entrant.remedy.recipe, shifts=candidate.head.shifts)
    return recipes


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
    live: CandidateModel,
    leading: CandidateModel,
    recipes: dict[str, Recipe],
    probed: Sequence[Probed] = (),
) -> Fix:
    """Return the record of a decided round, which sets the leading candidate beside the live model."""
    models = job.project.models
    audited_id = models.resolve(None)
    tried = [
        Tried(assessment.name, assessment.model, assessment.gain.after, checks_of(assessment, proof.goal))
        for assessment in proof.assessments
    ]
    concluded = replace(
        conclude(contest, proof, live, leading), reason=reason_of(proof, probed), tried=tried, probes=list(probed)
    )
    notes = []
    if len(job.brief.files) > 1:
        notes.append(f"The production rows are those of {listed(job.brief.files, 4)}.")
    taught = contest.taught
    if models.may_have_seen_the_test_rows:
        notes.append(_OWN_TEST_ROWS)
        # Rows that the model may have been trained on say nothing of new ones.
        if not taught.production:
            concluded = replace(concluded, intervals={})
    return replace(
        # Sets are named without their members, and then the quoted rows are put back as they were.
        as_record(with_terms_unbound(concluded.to_json()), Fix),
        examples=concluded.examples,
        changes=concluded.changes,
        original=audited_id,
        name=models.spec(audited_id).name,
        live_path=job.deployed.fix.path if job.deployed else None,
        notes=notes,
        bound_terms=list(job.terms),
        kept_rows=keep_patch_rows(job.project.folder, taught.complaints, taught.production, taught.further),
        fallback=_fallback(job, leading),
        asked=job.asked,
        recipes={audited_id: models.recipes()[audited_id]} | recipes,
    )


def _fallback(job: FixJob, leading: CandidateModel) -> dict[str, float]:
    """Return the confidence below which each new label is given, by a model that has no layer to put it in."""
    if job.live_model.can_be_patched or leading.name != THRESHOLD:
        return {}
    shifts = zip(leading.head.classes, leading.head.shifts, strict=False)
    return {
        label: math.exp(MISSING_LABEL_LOGIT + shift)
        for label, shift in shifts
        if shift and label in job.goal.new_labels
    }


def _limits(terms: Sequence[str], patchable_terms: Sequence[str], is_frozen: bool) -> Iterator[str]:
    """Yield a note on each thing that the remedies could not do."""
    if is_frozen:
        yield "This model can be neither patched nor retrained, so only its threshold was tried."
    if traits := [unbound(term) for term in terms if term not in patchable_terms]:
        names = listed(traits, 3)
        yield f"{names} is no part of the text, so a patch cannot hold it steady. A trial can weight it out."
