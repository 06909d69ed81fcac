"""Saves a model as a folder, and opens one again. A model that was tried also gets a gate, in a folder beside it."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import Record
from despur.core.display import unbound
from despur.core.errors import Command, DespurError, InputError, warn
from despur.core.models.model import Model
from despur.core.models.registry import model_entry, must_be_named
from despur.core.proof.evidence import Answers, EvalSet, Kind, Run
from despur.core.proof.goal import RELIANCE
from despur.core.proof.held_out import sample_of_records
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.shortcuts.allowance import ALLOWED_FLIPS
from despur.core.proof.shortcuts.probes import Probe, probes_for
from despur.core.proof.shortcuts.reactions import choosing_rows, probe_rows
from despur.core.repair.fix.contest import sets_of_a_fix
from despur.core.repair.fix.records import Fix
from despur.core.repair.patch.labelled_rows import LabelledRows, rows_of_records
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.models.comparison import learning_of, side_by_side
from despur.core.workspace.models.folders import Saved, read_model, write_model
from despur.core.workspace.models.gates import (
    GATE_FILES,
    Gate,
    GateAnswers,
    GateRows,
    Shortcuts,
    StoredSet,
    file_digests,
    gate_folder,
    text_hashes,
    write_gate,
)
from despur.core.workspace.models.rulings import Ruling, rounds_of, rulings
from despur.core.workspace.models.standalone import shortcut_checks
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import kept_brief, without_training_rows
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.added_rows import kept_rows
from despur.core.workspace.storage.disk import atomic_write, remove_leftovers
from despur.core.workspace.text_filter import rows_of

from .options import ModelChoice
from .request import About

_TYPICAL_ROWS = 500
MOST_DIFFERING = 0.01
"""The share of decisions that rounding, as to 16 bits or on another processor, may change."""
REPEATED = (Kind.HELD_OUT, Kind.MODEL_LABELLED)
"""The rows on which a saved model must answer as it did when it was proven."""
_NEAR_TIE = 0.05
# A later model may rely on a term by this much more than the saved one does.
_MORE_RELIANCE = 0.03


@dataclass(frozen=True, kw_only=True)
class SaveRequest(ModelChoice):
    """Save a model, by default the latest repair, as a folder."""

    COMMAND: ClassVar[str] = "save"

    folder: Annotated[Path, About(metavar="FOLDER", positional=True, is_output=True)]
    no_rows: Annotated[bool, About("Keep your rows out of the model's gate and page.")] = False


@dataclass(frozen=True)
class Proven:
    """A model with the evidence that it was judged on. The judgement may have gone against it."""

    ruling: Ruling
    sets: Sequence[EvalSet]
    live: Run
    saved: Run


def rows_for(saved: Saved, texts: Iterable[Any]) -> Rows:
    """Of strings, or for pairs of tuples or a data frame."""
    if hasattr(texts, "columns") and set(saved.fields) <= set(texts.columns):
        texts = texts[list(saved.fields)]  # type: ignore[index]
    return rows_of(texts, saved.tokenizer, fields=saved.fields)


def save(project: Project, request: SaveRequest) -> str:
    """Save the model, and return its id."""
    folder = request.folder
    # A Python model must be named to be imported at all, so its name alone does not ask for the unrepaired one.
    model = None if must_be_named(request.model or "") else request.model
    name = project.models.resolve(model or _latest_repair(project))
    require_new_folder(project, folder)
    recipe, loaded = project.models.recipes()[name], project.models.own(name)
    project = project.with_labels(recipe.new_labels)
    if recipe.spec.entry.is_user_code and loaded.pretrained and not recipe.is_repaired:
        raise InputError(f"{recipe.spec.name} is your own model, as you gave it. To repair it, ", Command("fix"))
    judged = [ruling for ruling in rulings(project.workspace) if ruling.models[0] == name and ruling.tests]
    if judged and recipe.is_repaired:
        if not judged[-1].is_proven:
            warn(f"This model is saved without proof, so `check` will fail it. {judged[-1].round.reason}")
        save_proven(project, folder, _as_it_was_judged(project, judged[-1]), with_rows=not request.no_rows)
    else:
        with _writing_model(project, folder, name, {}, ()):
            pass
    if not recipe.is_repaired:
        warn(f"No remedy was applied to {name}. To repair it first, ", Command("fix"))
    if loaded.edits and recipe.spec.entry.is_costly:
        warn(
            f"This model was trained with {loaded.edits[0].action}. despur.load applies that; "
            "with any other loader, apply despur.TermFilter to text before it predicts."
        )
    return name


def save_proven(project: Project, folder: Path, proven: Proven, with_rows: bool) -> None:
    """Write the model's folder, with the gate and the page beside it.

    The model takes its name last. So a kill leaves no model without its gate, and the next run replaces what is left.
    """
    from despur.core.report.fix_page import fix_page

    ruling, corpus = proven.ruling, project.workspace.corpus
    name = ruling.models[0]
    sets = [rows for rows in proven.sets if len(rows)]
    rows = None
    if with_rows:
        stored = [StoredSet(rows.name, rows.kind, rows.records(), rows.groups.tolist()) for rows in sets]
        rows = GateRows(stored, _shortcuts(project, ruling))
    taught = [record for rows in sets if rows.kind in (Kind.PRODUCTION, Kind.COMPLAINTS) for record in rows.records()]
    trained_on = np.arange(len(corpus)) if project.models.recipes()[name].on_every_row else corpus.train
    trained_on = trained_on[:0] if corpus.is_model_labelled else trained_on
    learned = [
        *corpus.task.take(trained_on).records(corpus.texts.take(trained_on)),
        *taught,
        *_further_rows(project, ruling),
    ]
    learned += learning_of(project.models, name).records
    answers = GateAnswers(
        [proven.live[it] for it in sets], [proven.saved[it] for it in sets], np.unique(text_hashes(learned))
    )
    page = fix_page(ruling.round, with_rows) if isinstance(ruling.round, Fix) and ruling.round.model == name else None
    complaints = complaint_counts(sets, proven.live, proven.saved)

    to_repeat = {it: proven.saved[it] for it in sets if it.kind in (Kind.COMPLAINTS, *REPEATED)}
    gate = Gate(
        model=name,
        goal=ruling.goal,
        outcome="repair" if ruling.is_proven else "undecided",
        tests=ruling.tests,
        by_label=ruling.by_label,
        complaints=complaints.rows,
        wrong_complaints=complaints.wrong_after,
        terms=list(map(unbound, ruling.terms)),
    )
    with _writing_model(project, folder, name, to_repeat, taught[::-1]) as files:
        write_gate(folder, replace(gate, files=file_digests(files)), rows, answers, page)


def _further_rows(project: Project, ruling: Ruling) -> list[Record]:
    """Return the rows that only taught a fix."""
    names = ruling.round.kept_rows[2:] if isinstance(ruling.round, Fix) else []
    return [record for name in names for record in kept_rows(project.workspace.folder, name) or ()]


def require_new_folder(project: Project, folder: Path) -> None:
    """Fail now, rather than after the work, if the model or its gate could not be written."""
    for spec in (
        recipe.spec for recipe in project.workspace.settings.models.values() if recipe.spec.entry.may_be_folder
    ):
        if Path(spec.location).is_dir() and folder.resolve().is_relative_to(Path(spec.location).resolve()):
            raise InputError(f"{folder} is in the model's own folder, which is never written. Choose another name.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new name.")
    # The gate of a model that is gone may be replaced, and nothing else.
    beside = gate_folder(folder)
    if beside.exists() and (
        beside.is_file() or any(it.name not in GATE_FILES and it.name[0] != "." for it in beside.iterdir())
    ):
        raise InputError(f"The model's gate would go in {beside}, which holds other files. Choose a new name.")
    parent = next(path for path in folder.absolute().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write {folder}, since {parent} is no folder that you may write in. Choose another.")


@contextmanager
def _writing_model(project: Project, folder: Path, name: str, proven: Run, in_use: Sequence[Record]) -> Iterator[Path]:
    """Give the model's files under a temporary name, if they give the answers that were proven, and then rename it."""
    workspace, model, spec = project.workspace, project.models.own(name), project.models.spec(name)
    held_out = [record for rows in proven if rows.kind in REPEATED for record in rows.records()[:_TYPICAL_ROWS]]
    typical = _typical_rows(project, [*in_use[:_TYPICAL_ROWS], *held_out])
    beside, folder, device = gate_folder(folder), folder.resolve(), project.models.resources.device
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(folder)
    with atomic_write(folder) as temporary:
        # A threshold fits into some networks only roughly. If that changes the answers, the user must apply it.
        for rows in (typical, None) if spec.entry.may_be_folder and any(model.head.shifts) else (typical,):
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir()
            written = write_model(temporary, model, spec, workspace.settings.tokenizer, CorpusShape.of(workspace), rows)
            # The folder of a model that answers from elsewhere holds nothing but its threshold.
            can_run = proven and not (spec.entry.is_served or spec.budget)
            difference = _difference(read_model(temporary, device, allow_pickle=True), proven) if can_run else None
            if difference is None:
                break
        else:
            raise DespurError(
                f"No model was written. Loaded again from its files, {difference}. This is a fault in despur."
            )
        shutil.rmtree(beside, ignore_errors=True)
        yield temporary
    if written.left_out:
        warn(f"These still hold the old weights, and are left out: {', '.join(written.left_out)}.")
    if not written.applies_threshold:
        warn("The saved files have no place for the new threshold. Apply it to the model's scores where you call it.")


def _typical_rows(project: Project, in_use: Sequence[Record]) -> Rows:
    """Return rows of the corpus and of the user, for a threshold in the weights to keep its decisions on."""
    corpus = project.workspace.corpus
    training = sample_of_records(corpus, corpus.train, _TYPICAL_ROWS)
    records = corpus.task.take(training).records(corpus.texts.take(training))
    return rows_of_records(corpus, [*records, *in_use])[0] if in_use else corpus.rows.take(training)


def _difference(saved: Saved, proven: Run) -> str | None:
    """Return how a saved model's decisions differ from those that were proven, if they do."""
    for rows, answers in proven.items():
        differing = differing_records(saved.model, rows, answers)
        if differing > (0 if rows.kind == Kind.COMPLAINTS else MOST_DIFFERING * len(rows)):
            return f"it decides {differing:,} of the {len(rows):,} {rows.name} otherwise than the model that was proven"
    return None


def differing_records(model: Model, rows: EvalSet, proven: Answers) -> int:
    """Count the records that a model decides otherwise than it did. Rounding may turn a tie, but no complaint."""
    differs = model.predict(rows.rows) != proven.decisions
    if rows.kind != Kind.COMPLAINTS and model.rounds_logits:
        differs &= model.head.closest_call(proven.logits) > _NEAR_TIE
    return int(differs.sum()) // rows.task.width


def _as_it_was_judged(project: Project, ruling: Ruling) -> Proven:
    """Gather the evidence of a stored round again."""
    workspace, models, corpus = project.workspace, project.models, project.workspace.corpus
    complaints: Sequence[Record]
    if isinstance(ruling.round, Fix):
        complaints, production = (kept_rows(workspace.folder, name) or () for name in ruling.round.kept_rows[:2])
    else:
        brief = without_training_rows(corpus, kept_brief(workspace))
        complaints, production = brief.complaints, tuple(brief.production)
    model = models.get(ruling.models[0])
    scattered = None
    if ruling.goal.metric == RELIANCE:
        scattered = _probes(project, ruling)[0] if model.reads_new_text else []
    sets = sets_of_a_fix(
        model,
        corpus,
        LabelledRows.of(corpus, complaints, production, ruling.terms, _further_rows(project, ruling)),
        scattered,
    )
    sets, (live, saved) = side_by_side(models, [ruling.live, ruling.models[0]], sets)
    return Proven(ruling, sets, live.saved, saved.saved)


def _probes(project: Project, ruling: Ruling) -> tuple[list[Probe], list[Probe]]:
    """A fix chose the members of a set by the audited model, and a trial by the data alone."""
    workspace, terms = project.workspace, ruling.terms
    audited = project.models.get(ruling.round.original) if isinstance(ruling.round, Fix) else None
    return probes_for(
        workspace.corpus, terms, workspace.verdicts.terms(GENUINE), project.spurious_labels(terms), audited
    )


def _shortcuts(project: Project, ruling: Ruling) -> Shortcuts | None:
    """Return the test of the spurious terms. Each is limited to its allowance, or to about what is left of it."""
    workspace, corpus, model = project.workspace, project.workspace.corpus, project.models.get(ruling.models[0])
    if not (ruling.terms and model.reads_new_text):
        return None
    probes, neutral = _probes(project, ruling)
    # The gate's rows have no further columns.
    if not (probes := [probe for probe in probes if not probe.term.startswith("<column:")]):
        return None
    rows = probe_rows(model, corpus, choosing_rows(corpus), len(probes))
    rows = np.union1d(rows, corpus.task.partners(rows))
    records = corpus.task.take(rows).records(corpus.texts.take(rows))
    unlimited = Shortcuts(records, probes, neutral, [1.0] * len(probes), model.pretrained)
    checks = shortcut_checks(model, CorpusShape.of(workspace), workspace.settings.tokenizer, unlimited)
    allowances = {term.term: term.allowance for term in ruling.probes}
    tested = [(probe, check.facts) for probe, check in zip(probes, checks, strict=True) if check.made]
    limits = [
        max(
            allowances.get(unbound(probe.term), 0.0),
            max(facts["flips"] - facts["neutral_flips"], ALLOWED_FLIPS) + _MORE_RELIANCE,
        )
        for probe, facts in tested
    ]
    return replace(unlimited, probes=[probe for probe, _ in tested], limits=limits) if tested else None


def _latest_repair(project: Project) -> str | None:
    """Not that of a quick model that only stood in for a costly one."""
    rounds, default = rounds_of(project.workspace), project.models.default
    if not rounds:
        return None
    if isinstance(last := rounds[-1], Fix):
        return None if last.outcome == "leave" else last.model
    is_stand_in = default and project.models.spec(default).entry.is_costly and not model_entry(last.model).is_costly
    return None if is_stand_in else last.recommended
