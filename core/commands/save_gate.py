"""Makes the gate that goes beside a saved model: the evidence that it was judged on, and the limits for later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.core.corpus.task import Record
from despur.core.display import unbound
from despur.core.proof.evidence import EvalSet, Kind, Run
from despur.core.proof.goal import RELIANCE
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.shortcuts.allowance import ALLOWED_FLIPS
from despur.core.proof.shortcuts.probes import Probe, probes_for
from despur.core.proof.shortcuts.reactions import choosing_rows, probe_rows
from despur.core.repair.fix.contest import sets_of_a_fix
from despur.core.repair.fix.records import Fix
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.terms.parser import term_of
from despur.core.terms.traits import ColumnValue
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.models.comparison import learning_of, side_by_side
from despur.core.workspace.models.gates import Gate, GateAnswers, GateRows, Shortcuts, StoredSet, text_hashes
from despur.core.workspace.models.rulings import Ruling
from despur.core.workspace.models.standalone import shortcut_checks
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import read_brief, without_training_rows
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.added_rows import kept_rows

# A later model may rely on a term by this much more than the saved one does.
_MORE_RELIANCE = 0.03


@dataclass(frozen=True)
class Proven:
    """A model with the evidence that it was judged on. The judgement may have gone against it."""

    ruling: Ruling
    sets: Sequence[EvalSet]
    live: Run
    """The live model's answers to the sets."""
    saved: Run
    """The answers of the model that is saved."""

    @property
    def model_id(self) -> str:
        """The id of the model that is saved."""
        return self.ruling.models[0]

    @property
    def sets_with_rows(self) -> list[EvalSet]:
        """The sets that are not empty."""
        return [rows for rows in self.sets if len(rows)]

    @property
    def user_records(self) -> list[Record]:
        """The complaints and the labelled production rows."""
        sets = [rows for rows in self.sets_with_rows if rows.kind in (Kind.PRODUCTION, Kind.COMPLAINTS)]
        return [record for rows in sets for record in rows.records()]


def as_it_was_judged(project: Project, ruling: Ruling) -> Proven:
    """Gather the evidence of a stored round again."""
    workspace = project.workspace
    corpus = workspace.corpus
    complaints: Sequence[Record]
    if isinstance(ruling.round, Fix):
        complaints, production = (kept_rows(workspace.folder, name) or () for name in ruling.round.kept_rows[:2])
    else:
        brief = without_training_rows(corpus, read_brief(workspace))
        complaints = brief.complaints
        production = tuple(brief.production)
    model_id = ruling.models[0]
    model = project.models.get(model_id)
    scattered = None
    if ruling.goal.metric == RELIANCE:
        scattered = _probes(project, ruling)[0] if model.reads_new_text else []
    taught = LabelledRows.of(corpus, complaints, production, ruling.terms, _further_rows(project, ruling))
    sets = sets_of_a_fix(model, corpus, taught, scattered)
    sets, (live, candidate) = side_by_side(project.models, [ruling.live, model_id], sets)
    return Proven(ruling, sets, live.saved, candidate.saved)


def gate_of(proven: Proven) -> Gate:
    """Return the judgement as a gate holds it. The digests of the model's files are yet to be added."""
    ruling = proven.ruling
    complaints = complaint_counts(proven.sets_with_rows, proven.live, proven.saved)
    return Gate(
        model=proven.model_id,
        goal=ruling.goal,
        outcome="repair" if ruling.is_proven else "undecided",
        tests=ruling.tests,
        by_label=ruling.by_label,
        complaints=complaints.rows,
        wrong_complaints=complaints.wrong_after,
        terms=list(map(unbound, ruling.terms)),
    )


def gate_rows(project: Project, proven: Proven) -> GateRows:
    """Return the rows that a gate tests on: those of the judgement, and those that the spurious terms go into."""
    stored = [StoredSet(rows.name, rows.kind, rows.records(), rows.groups.tolist()) for rows in proven.sets_with_rows]
    return GateRows(stored, _shortcuts(project, proven.ruling))


def gate_answers(project: Project, proven: Proven) -> GateAnswers:
    """Return both models' answers to each set, and the hashes of every text that the saved model learned from."""
    corpus = project.workspace.corpus
    if corpus.is_model_labelled:
        trained_on = corpus.train[:0]
    elif project.models.recipes()[proven.model_id].on_every_row:
        trained_on = np.arange(len(corpus))
    else:
        trained_on = corpus.train
    learned = [
        *corpus.task.take(trained_on).records(corpus.texts.take(trained_on)),
        *proven.user_records,
        *_further_rows(project, proven.ruling),
        *learning_of(project.models, proven.model_id).records,
    ]
    return GateAnswers(
        live=[proven.live[rows] for rows in proven.sets_with_rows],
        saved=[proven.saved[rows] for rows in proven.sets_with_rows],
        learned=np.unique(text_hashes(learned)),
    )


def _further_rows(project: Project, ruling: Ruling) -> list[Record]:
    """Return the rows that only taught a fix."""
    names = ruling.round.kept_rows[2:] if isinstance(ruling.round, Fix) else []
    return [record for name in names for record in kept_rows(project.workspace.folder, name) or ()]


def _probes(project: Project, ruling: Ruling) -> tuple[list[Probe], list[Probe]]:
    """Return the probes of a round's terms, and the neutral ones.

    A fix chose the members of a set by the audited model, and a trial by the data alone.
    """
    workspace = project.workspace
    audited = project.models.get(ruling.round.original) if isinstance(ruling.round, Fix) else None
    genuine = workspace.verdicts.terms(GENUINE)
    return probes_for(workspace.corpus, ruling.terms, genuine, project.spurious_labels(ruling.terms), audited)


def _shortcuts(project: Project, ruling: Ruling) -> Shortcuts | None:
    """Return the test of the spurious terms. Each is limited to its allowance, or to about what is left of it."""
    workspace = project.workspace
    corpus = workspace.corpus
    model = project.models.get(ruling.models[0])
    if not (ruling.terms and model.reads_new_text):
        return None
    probes, neutral = _probes(project, ruling)
    # The gate's rows have no further columns.
    probes = [probe for probe in probes if not isinstance(term_of(corpus.rows, probe.term), ColumnValue)]
    if not probes:
        return None

    rows = probe_rows(model, corpus, choosing_rows(corpus), len(probes))
    rows = np.union1d(rows, corpus.task.partners(rows))
    records = corpus.task.take(rows).records(corpus.texts.take(rows))
    unlimited = Shortcuts(records, probes, neutral, [1.0] * len(probes), model.pretrained)
    checks = shortcut_checks(model, CorpusShape.of(workspace), workspace.settings.tokenizer, unlimited)

    allowances = {probed.term: probed.allowance for probed in ruling.probes}
    tested_probes = []
    limits = []
    for probe, check in zip(probes, checks, strict=True):
        if check.made:
            reliance = max(check.facts["flips"] - check.facts["neutral_flips"], ALLOWED_FLIPS)
            tested_probes.append(probe)
            limits.append(max(allowances.get(unbound(probe.term), 0.0), reliance + _MORE_RELIANCE))
    return replace(unlimited, probes=tested_probes, limits=limits) if tested_probes else None
