"""`despur fix`: names the cause, tries the remedies that act on the model in hand, and saves the one that is proved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np

from ..arrays import sample
from ..corpus.task import Record
from ..display import counted, listed, unbound, with_terms_unbound
from ..errors import Command, InputError, Option, warn
from ..fix.conclusion import conclude
from ..fix.contest import Contest, Entrant, TermTester, sets_of_a_fix
from ..fix.dial import Dial
from ..fix.records import Blamed as Blamed
from ..fix.records import Fix as Fix
from ..fix.records import Tried
from ..fix.remedies import Remedy, as_it_is, by_patch, by_retraining, repeated
from ..models.model import Model
from ..models.registry import must_be_named
from ..patch.counterfactuals import Counterfactuals
from ..patch.patching import Patcher
from ..patch.taught import Taught, rows_of_records
from ..progress import silent
from ..proof.evidence import Answers, Candidate
from ..proof.goal import MENDED, RELIANCE, Goal, require_share
from ..proof.round import Finding
from ..proof.shortcuts.probes import probes_for
from ..remedy.registry import ADD
from ..report.narrator import checks_of, reason_of
from ..services.brief import Brief, kept_brief, row_key, standing_lines, stated_in, without_training_rows
from ..services.deployed import Deployed, deployed_model
from ..services.predicted import fill_column
from ..services.proofs import Ruling
from ..services.staleness import warn_of_disputes
from ..trial.recipes import Recipe, Treatment
from ..workspace.added_rows import keep_rows, taught_rows_kept
from ..workspace.files import as_record
from ..workspace.fix_answers import FixAnswers, keep_fix_answers
from ..workspace.log_lines import GENUINE
from ..workspace.workspace import require_writable
from .briefing import Statement, state
from .judging import scopes, spurious_terms, verdicts
from .opening import OpenAudit
from .saving import Proven, require_new_folder, save_proven
from .tracing import cause_of

_MOST_PRODUCTION = 5_000
_OWN_TEST_ROWS = "The test rows come from the audited file. If the model saw them, audit with a test file."


@dataclass(frozen=True, kw_only=True)
class FixRequest:
    """What a user asks of `fix`."""

    statement: Statement = field(default_factory=Statement)
    out: Path | None = None
    with_rows: bool = True
    """Whether the gate and the page hold the user's rows."""
    threshold: float | None = None
    """A probability that the user set by hand."""
    tolerance: float | None = None
    """The most recall that any label may lose. It holds for this run alone."""

    def __post_init__(self) -> None:
        require_share(self.tolerance)


@dataclass(frozen=True, eq=False)
class Attempt:
    """A fix that is not yet recorded."""

    fix: Fix
    contest: Contest
    live: Candidate
    leading: Candidate
    entrant: Entrant | None
    """That of the leading candidate."""
    remedies: dict[str, Remedy]
    """By the id of its weights, each that made a new model."""

    def dial(self) -> Dial | None:
        rows = self.contest.taught.production_set
        return Dial.of(self.fix.goal, rows, self.leading.head, self.entrant.logits[rows]) if self.entrant else None


def fix(audit: OpenAudit, request: FixRequest) -> Fix:
    """Keep what the user states, try the remedies on all that is kept, and write the folder if one is proven."""
    workspace, statement = audit.workspace, request.statement
    require_writable(workspace.folder)
    audit.models.resources.check_device()
    folder = request.out or usual_folder()
    require_new_folder(audit, folder)
    spec = audit.models.spec(name := audit.models.resolve(None))
    # A model that was not named fails here. The others are slow to load, so the labels are checked first.
    if must_be_named(spec.name) and not (model := audit.models.get(name)).reads_new_text:
        for path in filter(None, (statement.errors, statement.production)):
            fill_column(workspace, model, spec.location, path, statement.reading)
    state(audit, replace(statement, positive=statement.positive or audit.view))
    tried = attempt(audit, request)
    audit.models.know(tried.fix.recipes)
    for name, remedy in tried.remedies.items():
        audit.models.keep(name, remedy.model())
    taught = tried.contest.taught
    cause = cause_of(audit, *rows_of_records(workspace.corpus, taught.complaints or taught.production))
    record = replace(tried.fix, cause=cause)
    if record.outcome == "repair":
        workspace.progress("Saving", None)
        save_proven(audit, folder, _proven(tried, record), request.with_rows)
        record = replace(record, path=str(folder))
    return _recorded(audit, record, tried)


def _proven(tried: Attempt, record: Fix) -> Proven:
    tests = next(it.tests for it in record.tried if it.name == record.remedy)
    return Proven(
        Ruling(record, str(record.remedy), [record.model], tests),
        tried.contest.sets,
        tried.live.saved,
        tried.leading.saved,
    )


def _recorded(audit: OpenAudit, record: Fix, tried: Attempt) -> Fix:
    """Store the record. All in it that quotes a production row goes to a file of its own, which git ignores."""
    taught, folder = tried.contest.taught, audit.workspace.folder
    answers = FixAnswers(
        list(map(row_key, taught.production)), tried.leading.saved[taught.production_set], record.changes
    )
    name = keep_fix_answers(folder, record.model, answers) if taught.production else None
    stored = audit.workspace.fixes.add(
        replace(record, answers=name, changes=replace(record.changes, worst=[], best=[]))
    )
    return replace(stored, changes=record.changes)


def usual_folder(parent: Path = Path()) -> Path:
    """The first of fixed, fixed-2 and so on that is free."""
    return next(
        path for number in count(1) if not (path := parent / (f"fixed-{number}" if number > 1 else "fixed")).exists()
    )


def has_work(audit: OpenAudit) -> bool:
    brief = kept_brief(audit.workspace)
    return bool(brief.complaints or brief.production or brief.metric or brief.bounds or spurious_terms(audit))


def comes_first(audit: OpenAudit) -> bool:
    """Whether the user has come to mend a model, rather than to look through a corpus."""
    default, stated = audit.models.default, stated_in(standing_lines(audit.workspace))
    is_brought = default is not None and bool(audit.models.spec(default).entry.location)
    return is_brought or (default is not None and bool(stated.complaints or stated.samples))


def fixes(audit: OpenAudit) -> list[Fix]:
    return audit.workspace.fixes.of_this_corpus()


def attempt(audit: OpenAudit, request: FixRequest) -> Attempt:
    """Try the remedies on all that the workspace keeps, and decide.

    Every remedy starts from the audited model and learns from all rows so far, so that each of them can be
    cross-fitted. It is compared with the live model, which may be an earlier fix.
    """
    workspace, models, corpus = audit.workspace, audit.models, audit.workspace.corpus
    name, terms = models.resolve(None), workspace.bound(spurious_terms(audit))
    brief, labels = _brief(audit, terms), scopes(audit, terms)
    model, recipe = models.get(name), models.recipes()[name]
    workspace.progress("Reading the rows", None)
    taught = Taught.of(corpus, brief.complaints, brief.production, terms)
    kept = taught_rows_kept(workspace.folder, taught.complaints, taught.production)
    patcher = models.patcher(name, recipe, terms, labels)
    head = patcher.top.head if patcher else model.head
    goal = _goal(audit, brief, request, model)
    probes = cache(partial(probes_for, corpus, terms, workspace.verdicts.terms(GENUINE), labels, model))
    scattered = (probes()[0] if model.reads_new_text else []) if goal.metric == RELIANCE else None
    contest = Contest(corpus, taught, sets_of_a_fix(model, corpus, taught, scattered), head)
    audited = contest.entrant(as_it_is(model, patcher, taught), name)
    deployed = deployed_model(models, (kept, list(terms), goal))

    steadied = Counterfactuals(model, corpus, terms, labels).terms
    # Without production rows, nothing that learned from complaints could be proven.
    can_learn = bool(taught.production or (steadied and not taught.complaints))
    learned = list(_learned(audit, recipe, patcher, taught, goal)) if can_learn else []
    workspace.progress("Step 3 of 3: testing the result" if patcher else "Testing the result", None)
    recipes = {name: recipe} | {weights: how for weights, how, _ in learned}
    entrants = [audited] if head.has_threshold and (taught.production or goal.metric == RELIANCE) else []
    entrants += [contest.entrant(remedy, weights) for weights, _, remedy in learned]
    live = _live(contest, audited, deployed)
    tester = TermTester(corpus, deployed.model if deployed else model, probes)
    proof, candidates = contest.decided(live, entrants, goal, tester)

    by_name = {it.name: (it, entrant) for it, entrant in zip(candidates, entrants, strict=True)}
    leading, entrant = by_name[proof.leading] if proof.leading else (live, None)
    for candidate, source in by_name.values():
        recipes[candidate.model] = replace(recipes[source.weights], shifts=candidate.head.shifts)
    probed = tester.probed if goal.metric == RELIANCE else []
    is_short = proof.finding == Finding.FALLS_SHORT and bool(taught.production)
    record = replace(
        conclude(contest, proof, live, leading, entrant),
        reason=reason_of(proof, probed),
        tried=[Tried(it.name, it.model, it.gain.after, checks_of(it, goal)) for it in proof.assessments],
        trade=contest.trade(live, entrants, goal) if is_short else None,
        probes=probed,
    )
    notes = list(_limits(brief, terms, steadied, can_learn and not learned))
    if model.pretrained and not workspace.settings.has_test_file:
        notes.append(_OWN_TEST_ROWS)
    record = replace(
        as_record(with_terms_unbound(record.to_json()), Fix),
        original=name,
        name=recipe.spec.name,
        live_path=deployed.fix.path if deployed else None,
        examples=record.examples,
        changes=record.changes,
        notes=notes,
        bound_terms=list(terms),
        kept_rows=kept,
        recipes=recipes,
    )
    return Attempt(record, contest, live, leading, entrant, {weights: remedy for weights, _, remedy in learned})


def _goal(audit: OpenAudit, brief: Brief, request: FixRequest, model: Model) -> Goal:
    """With verdicts and no rows, the goal is to end the reliance on the spurious terms."""
    goal = brief.goal(audit.workspace, request.tolerance)
    if goal.metric == MENDED and spurious_terms(audit) and not (brief.production or brief.complaints):
        goal = replace(goal, metric=RELIANCE)
    if request.threshold is None:
        return goal
    if not model.head.has_threshold:
        raise InputError("A reward model has no threshold, since one would move both answers alike.")
    return replace(goal, cut=model.head.cut_at(request.threshold), shows_rates=True)


def _learned(
    audit: OpenAudit, recipe: Recipe, patcher: Patcher | None, taught: Taught, goal: Goal
) -> Iterator[tuple[str, Recipe, Remedy]]:
    """Give the remedies that make new weights, each with their id and their recipe."""
    models, name = audit.models, audit.models.resolve(None)
    if patcher:
        positive = audit.workspace.corpus.classes.index(goal.label)
        patched = models.patch_recipe(name, recipe, taught, scopes(audit, taught.terms), positive)
        tuned = patcher.tuned(taught, positive, audit.workspace.progress)
        yield models.id_of(patched), patched, by_patch(patcher, tuned)
    elif len(taught) and models.get(name).can_be_retrained:
        yield _retrained(audit, recipe, taught)


def _live(contest: Contest, audited: Entrant, deployed: Deployed | None) -> Candidate:
    if deployed is None:
        run = {rows: Answers.of(contest.head, logits) for rows, logits in audited.logits.items()}
        return Candidate("live", audited.weights, contest.head, [run])
    run = {rows: deployed.learning.answers(deployed.model, rows) for rows in contest.sets}
    return Candidate("live", deployed.fix.model, deployed.model.head, [run])


def _brief(audit: OpenAudit, terms: Sequence[str]) -> Brief:
    kept = kept_brief(audit.workspace)
    kept.require_rows()
    brief = without_training_rows(audit.workspace.corpus, kept)
    if not (brief.complaints or brief.production or brief.metric or brief.bounds or terms):
        if brief.unlabelled:
            raise InputError(
                f"The {counted(len(brief.unlabelled), 'production row')} that the workspace now keeps have no "
                "labels. Add a column of "
                "labels and give the file again. Or to label them by key, ",
                Command("tui"),
            )
        raise InputError(
            "There is nothing to fix yet. Give a sentence that the model gets wrong with ", Option("error"),
            ", a file of them with ", Option("errors"), ", or labelled rows from "
            "production with ", Option("production"), ".",
        )  # fmt: skip
    warn_of_disputes(verdicts(audit).values())
    if len(brief.production) > _MOST_PRODUCTION:
        warn(f"A sample of {_MOST_PRODUCTION:,} of the {len(brief.production):,} production rows is used.")
    return replace(
        brief, production=[brief.production[at] for at in sample(np.arange(len(brief.production)), _MOST_PRODUCTION)]
    )


def _retrained(audit: OpenAudit, original: Recipe, taught: Taught) -> tuple[str, Recipe, Remedy]:
    workspace, corpus = audit.workspace, audit.workspace.corpus

    added = keep_rows(workspace.folder, repeated([*taught.complaints, *taught.production], len(corpus.train)))
    recipe = replace(original, treatment=Treatment(ADD, added=added))
    return (
        audit.models.id_of(recipe),
        recipe,
        by_retraining(partial(_train, audit, original), taught, len(corpus.train)),
    )


def _train(audit: OpenAudit, original: Recipe, added: Sequence[Record]) -> Model:
    audit.workspace.progress("Retraining", None)
    recipe = replace(original, treatment=Treatment(ADD, new_rows=tuple(added)) if added else Treatment())
    return recipe.train(audit.workspace.corpus, audit.models.vectors(recipe), audit.models.resources, silent)


def _limits(brief: Brief, terms: Sequence[str], steadied: Sequence[str], is_frozen: bool) -> Iterator[str]:
    if is_frozen:
        yield "This model can be neither patched nor retrained, so only its threshold was tried."
    if traits := [unbound(term) for term in terms if term not in steadied]:
        yield (
            f"{listed(traits, 3)} is no part of the text, so a patch cannot hold it steady. A trial can weight it out."
        )
    if len(brief.files) > 1:
        yield f"The production rows are those of {listed(brief.files, 4)}."
    if brief.unlabelled:
        yield f"{counted(len(brief.unlabelled), 'production row')} without a label can be labelled by key in the app."
