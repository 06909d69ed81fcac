"""`despur fix`: names the cause, tries the remedies that act on the model in hand, and saves the one that is proved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np

from ..arrays import sample
from ..corpus.task import Record
from ..display import counted, listed, unbound, with_terms_unbound
from ..errors import Command, InputError, Option, warn
from ..fix.conclusion import conclude
from ..fix.measuring import Measured, Measures
from ..fix.records import Blamed as Blamed
from ..fix.records import Fix as Fix
from ..fix.remedies import Remedy, as_it_is, by_patch, by_retraining, repeated
from ..gate.decision import decide
from ..gate.goals import RELIANCE
from ..gate.probes import probes_for
from ..models.model import Model
from ..models.registry import must_be_named
from ..patch.counterfactuals import Counterfactuals
from ..patch.proof import Proof
from ..patch.taught import Taught, rows_of_records
from ..progress import silent
from ..remedy.registry import ADD
from ..services.brief import Brief, kept_brief, standing_lines, without_training_rows
from ..services.predicted import fill_column
from ..services.staleness import warn_of_disputes
from ..trial.recipes import Recipe, Treatment, shifted_id
from ..workspace.added_rows import keep_rows
from ..workspace.files import as_record
from ..workspace.log_lines import GENUINE
from ..workspace.workspace import require_writable
from .briefing import Statement, state
from .judging import scopes, spurious_terms, verdicts
from .opening import OpenAudit
from .saving import require_new_folder, save_fix
from .tracing import cause_of

_MOST_PRODUCTION = 5_000
_OWN_TEST_ROWS = "The test rows come from the audited file. If the model saw them, audit with a test file."


@dataclass(frozen=True, eq=False)
class Attempt:
    """A fix that is not yet recorded."""

    fix: Fix
    proof: Proof
    leading: Measured
    remedies: dict[str, Remedy]
    """By the id of its weights, each that made a new model."""


def fix(
    audit: OpenAudit,
    statement: Statement,
    out: Path | None = None,
    with_rows: bool = True,
    threshold: float | None = None,
) -> Fix:
    """The folder is written only for a repair. `threshold` is a probability that the user set by hand."""
    workspace = audit.workspace
    require_writable(workspace.folder)
    audit.models.resources.check_device()
    folder = out or usual_folder()
    require_new_folder(audit, folder)
    spec = audit.models.spec(name := audit.models.resolve(None))
    # A model that was not named fails here. The others are slow to load, so the labels are checked first.
    if must_be_named(spec.name) and not (model := audit.models.get(name)).reads_new_text:
        for path in filter(None, (statement.errors, statement.production)):
            fill_column(workspace, model, spec.location, path, statement.reading)
    state(audit, replace(statement, positive=statement.positive or audit.view))
    tried = attempt(audit, threshold)
    for name, remedy in tried.remedies.items():
        audit.models.keep(name, remedy.model())
    taught = tried.proof.taught
    kept = [keep_rows(workspace.folder, rows) for rows in (taught.complaints, taught.production)]
    cause = cause_of(audit, *rows_of_records(workspace.corpus, taught.complaints or taught.production))
    record = workspace.fixes.add(replace(tried.fix, cause=cause, kept_rows=kept))
    if record.outcome != "repair":
        return record
    workspace.progress("Saving", None)
    save_fix(audit, folder, record, with_rows)
    return replace(record, path=str(folder))


def usual_folder(parent: Path = Path()) -> Path:
    """The first of fixed, fixed-2 and so on that is free."""
    return next(path for number in count(1) if not (path := parent / ("fixed" + f"-{number}" * (number > 1))).exists())


def has_work(audit: OpenAudit) -> bool:
    brief = kept_brief(audit.workspace)
    return bool(brief.complaints or brief.production or brief.metric or brief.bounds or spurious_terms(audit))


def comes_first(audit: OpenAudit) -> bool:
    """Whether the user has come to mend a model, rather than to look through a corpus."""
    default, lines = audit.models.default, standing_lines(audit.workspace)
    is_brought = default is not None and bool(audit.models.spec(default).entry.location)
    return is_brought or (default is not None and any(line.complaints or line.production for line in lines))


def fixes(audit: OpenAudit) -> list[Fix]:
    return audit.workspace.fixes.of_this_corpus()


def attempt(audit: OpenAudit, threshold: float | None = None) -> Attempt:
    """Tries the remedies on all that the workspace keeps, and decides."""
    workspace, models, corpus = audit.workspace, audit.models, audit.workspace.corpus
    name, terms = models.resolve(None), workspace.bound(spurious_terms(audit))
    brief, labels, model, recipe = _brief(audit, terms), scopes(audit, terms), models.get(name), models.recipes()[name]
    workspace.progress("Reading the rows", None)
    taught, patcher = (
        Taught.of(corpus, brief.complaints, brief.production, terms),
        models.patcher(name, recipe, terms, labels),
    )
    original = as_it_is(model, patcher, taught)
    probes = cache(partial(probes_for, corpus, terms, workspace.verdicts.terms(GENUINE), labels, model))
    head, edits = patcher.top.head if patcher else model.head, Counterfactuals(model, corpus, terms, labels)
    if threshold is not None and not head.has_threshold:
        raise InputError("A reward model has no threshold, since one would move both answers alike.")
    cut = None if threshold is None else head.cut_at(threshold)
    measures = Measures(corpus, taught, original, head, edits, probes)
    proof = measures.proof(
        replace(brief.goal(workspace), cut=cut), bool(brief.positive or workspace.settings.reading.positive)
    )
    made = [(name, recipe, original)] * head.has_threshold
    if patcher and (len(taught) or edits.terms):
        patched = models.patch_recipe(name, recipe, taught, labels, proof.positive)
        tuned = patcher.tuned(taught, proof.positive, workspace.progress)
        made.append((models.id_of(patched), patched, by_patch(patcher, tuned)))
    elif len(taught) and model.can_be_retrained:
        made.append(_retrained(audit, recipe, taught))
        if model.pretrained and proof.goal.on == "production":
            measures.compare_costs_with(_train(audit, recipe, ()))
    workspace.progress("Step 3 of 3: testing the result" if patcher else "Testing the result", None)
    before, measured = measures.of(original, proof, moves=False), [measures.of(remedy, proof) for *_, remedy in made]
    probed = [measures.reliances.probed[at] for at in measures.reliances.order] if proof.goal.figure == RELIANCE else []
    decision = decide(before.contender, [side.contender for side in measured], proof.goal, probed)
    ids = {
        it.remedy.name: shifted_id(weights, it.head.shifts) for (weights, *_), it in zip(made, measured, strict=True)
    }
    recipes = {weights: how for weights, how, _ in made}
    recipes |= {
        ids[it.remedy.name]: replace(how, shifts=it.head.shifts) for (_, how, _), it in zip(made, measured, strict=True)
    }
    record = conclude(proof, before, measured, decision, name, ids, probed)
    notes = [*record.notes, *_limits(brief, terms, edits.terms, len(made) - head.has_threshold, len(taught))]
    notes += [_OWN_TEST_ROWS] * (model.pretrained and not workspace.settings.has_test_file)
    record = replace(
        as_record(with_terms_unbound(record.to_json()), Fix), examples=record.examples, changes=record.changes
    )
    leading = next((side for side in measured if side.remedy.name == decision.leading), before)
    new = {weights: remedy for weights, _, remedy in made if weights != name}
    return Attempt(
        replace(record, name=recipe.spec.name, recipes={name: recipe} | recipes, notes=notes, bound_terms=list(terms)),
        proof,
        leading,
        new,
    )


def _brief(audit: OpenAudit, terms: Sequence[str]) -> Brief:
    brief = without_training_rows(audit.workspace.corpus, kept_brief(audit.workspace))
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


def _limits(brief: Brief, terms: Sequence[str], steadied: Sequence[str], learners: int, taught: int) -> Iterator[str]:
    if taught and not learners:
        yield "This model can be neither patched nor retrained, so only its threshold was tried."
    if traits := [unbound(term) for term in terms if term not in steadied]:
        yield (
            f"{listed(traits, 3)} is no part of the text, so a patch cannot hold it steady. A trial can weight it out."
        )
    if len(brief.files) > 1:
        yield f"The production rows are those of {listed(brief.files, 4)}."
    if brief.unlabelled:
        yield f"{counted(len(brief.unlabelled), 'production row')} without a label can be labelled by key in the app."
