"""All that one run of `fix` works from: the user's rows, the goal, the live model and the model to build on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from despur.core.arrays import sample
from despur.core.corpus.task import Record
from despur.core.errors import InputError, Option, warn
from despur.core.models.model import Model
from despur.core.proof.gain import LEAST_PRODUCTION
from despur.core.proof.goal import MENDED, RELIANCE, Goal
from despur.core.proof.shortcuts.probes import Probe
from despur.core.repair.fix.contest import Contest, sets_of_a_fix
from despur.core.repair.fix.review import Log, row_key
from despur.core.repair.patch.labelled_rows import LabelledRows, rows_of_records
from despur.core.workspace.models.deployed import Deployed, deployed_model
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, read_brief, without_training_rows
from despur.core.workspace.staleness import warn_of_disputes
from despur.core.workspace.storage.disk import digest

from .request import FixRequest

# Of more labelled production rows than this, a random sample is used.
_MOST_PRODUCTION = 5_000


@dataclass(frozen=True, eq=False)
class FixJob:
    """What the workspace keeps, read once."""

    project: Project
    """The project, with every new label that the user has given."""
    request: FixRequest
    """The options of this run."""
    brief: Brief
    terms: tuple[str, ...]
    """The spurious terms, with their sets spelled out."""
    goal: Goal
    deployed: Deployed | None
    """The last fix that was saved, if that is the live model."""
    asked: str
    """A digest of the complaints and the files of traffic. A fix of the same rows is made anew, and not built on."""

    @classmethod
    def of(cls, project: Project, request: FixRequest) -> Self:
        """Read the job from the workspace. The rows and the goal of the request must have been added to it."""
        project = project.with_new_labels()
        terms = project.workspace.bound(project.spurious_terms())
        brief = _brief(project, terms)
        goal = _goal(project, brief, request)
        # More labels, a verdict or another goal ask for another answer to the same errors. Each fix may lose a little
        # recall, so building on the first would add the losses up.
        asked = digest(brief.complaints, sorted({stored_as for _, stored_as in brief.samples}))
        return cls(project, request, brief, terms, goal, deployed_model(project.models, asked), asked)

    @property
    def live(self) -> str:
        """The id of the model that every candidate is compared with."""
        return self.deployed.fix.model if self.deployed else self.project.models.resolve(None)

    @property
    def live_model(self) -> Model:
        """The live model, with only the labels that it has itself."""
        return self.project.models.own(self.live)

    @property
    def log_to_review(self) -> Log | None:
        """The unlabelled log, if a review of it can show the goal. It counts rows, and measures nothing else."""
        return self.brief.log if self.goal.figure == "accuracy" else None

    @property
    def question(self) -> str:
        """A digest of what a candidate under review was made for. More labels and another tolerance leave it alone."""
        goal = self.goal
        return digest(self.brief.complaints, self.brief.samples, self.terms, goal.metric, repr(goal.bounds), goal.cut)

    @cached_property
    def start(self) -> str:
        """The id of the model to build on.

        That is the live one wherever there is traffic that it has not learned from. Otherwise the only evidence is
        rows that taught it, and a candidate must start from the audited model to be cross-fitted on those.
        """
        has_evidence = len(self._new_to_the_live_model) >= LEAST_PRODUCTION or self.log_to_review is not None
        return self.live if has_evidence else self.project.models.resolve(None)

    @cached_property
    def fair_rows(self) -> list[Record]:
        """The production rows that are a random sample, and new to the model that is built on."""
        return self._new_to_the_live_model if self.start == self.live else self.brief.production

    @property
    def fair_rows_stand_for_the_log(self) -> bool:
        """Whether the fair rows can prove a gain on the log without a review.

        Beside a longer log, rows that came with their labels may have been picked, as those that users reported are.
        Then a model that gains on them can lose on the log.
        """
        brought_count = sum(row_key(record) not in self.brief.labels for record in self.fair_rows)
        return not brought_count or self.brief.log is None or brought_count >= len(self.brief.log.records)

    @cached_property
    def other_rows(self) -> list[Record]:
        """The labelled rows that can teach, and prove nothing."""
        fair = set(self.fair_rows)
        complaint_texts = {record[:-1] for record in self.brief.complaints}
        rows = [*self.brief.production, *self.brief.reviewed]
        return [record for record in rows if record not in fair and record[:-1] not in complaint_texts]

    @cached_property
    def new_reviewed_rows(self) -> list[Record]:
        """The rows that reviews have labelled since the live model was made."""
        learned = set(self.deployed.learning.records if self.deployed else ())
        reviewed = set(self.brief.reviewed)
        return [record for record in self.other_rows if record in reviewed and record not in learned]

    @cached_property
    def _new_to_the_live_model(self) -> list[Record]:
        """The labelled production rows that the live model has not learned from."""
        production = self.brief.production
        corpus = self.project.workspace.corpus
        if self.deployed is None or not production:
            return production
        rows, task = rows_of_records(corpus, production)
        is_learned = self.deployed.learning.has_learned(corpus, rows, task)[:: corpus.task.width]
        return [production[index] for index in np.flatnonzero(~is_learned)]

    def teaching(self, production: Sequence[Record], further: Sequence[Record]) -> tuple[Project, LabelledRows, Goal]:
        """Return the project, the rows and the goal for teaching the complaints and these rows.

        The project and the goal have only those new labels that the live model has, or that one of the rows has.
        """
        audited_count = len(self.project.workspace.audited_corpus.classes)
        labels_of_the_model = self.live_model.classes[audited_count:]
        in_rows = {record[-1] for record in (*self.brief.complaints, *production, *further)}
        labels_of_the_rows = [label for label in self.brief.new_labels if label in in_rows]
        project = self.project.with_labels(list(dict.fromkeys([*labels_of_the_model, *labels_of_the_rows])))
        taught = LabelledRows.of(project.workspace.corpus, self.brief.complaints, production, self.terms, further)
        return project, taught, replace(self.goal, new_labels=project.workspace.new_labels)

    def contest(self, project: Project, taught: LabelledRows, scattered: Sequence[Probe] | None = None) -> Contest:
        """Return the sets of rows that every candidate of this job is judged on, with or without a review.

        `project` and `taught` are as `teaching` gives them, and `scattered` is as in `sets_of_a_fix`.
        """
        corpus = project.workspace.corpus
        return Contest(corpus, taught, sets_of_a_fix(project.models.get(self.live), corpus, taught, scattered))

    def with_todays_tolerance(self, goal: Goal) -> Goal:
        """Return an earlier goal under the tolerance that the user gives now."""
        return replace(goal, tolerance=self.goal.tolerance)

    def known_labels(self) -> dict[str, str]:
        """Return every label that the user has given, by its row's key. A skipped row has an empty one."""
        given = [*self.brief.production, *self.brief.complaints]
        return self.brief.labels | {row_key(record): record[-1] for record in given}


def is_anything_stated(brief: Brief) -> bool:
    """Return whether the user has given rows, a goal or a bound."""
    return bool(brief.complaints or brief.production or brief.log or brief.metric or brief.bounds)


def _brief(project: Project, terms: Sequence[str]) -> Brief:
    """Return what the workspace keeps, without production rows that are training rows. Raise if that is nothing."""
    kept = read_brief(project.workspace)
    kept.require_rows()
    brief = without_training_rows(project.workspace.corpus, kept)
    if not (is_anything_stated(brief) or terms):
        raise InputError(
            "There is nothing to fix yet. Give a sentence that the model gets wrong with ",
            Option("error"),
            ", a file of them with ",
            Option("errors"),
            f", or {LEAST_PRODUCTION} rows or more from production with ",
            Option("production"),
            ".",
        )
    warn_of_disputes(project.verdicts().values())
    if len(brief.production) > _MOST_PRODUCTION:
        warn(f"A sample of {_MOST_PRODUCTION:,} of the {len(brief.production):,} production rows is used.")
    chosen = sample(np.arange(len(brief.production)), _MOST_PRODUCTION)
    return replace(brief, production=[brief.production[index] for index in chosen])


def _goal(project: Project, brief: Brief, request: FixRequest) -> Goal:
    """Return the goal of the fix. With verdicts and no rows, it is to end the reliance on the spurious terms."""
    goal = brief.goal(project.workspace, request.tolerance)
    if goal.metric == MENDED and project.spurious_terms() and not (brief.production or brief.complaints or brief.log):
        goal = replace(goal, metric=RELIANCE)
    if request.threshold is None:
        return goal
    head = project.models.get(project.models.resolve(None)).head
    if not head.has_threshold:
        raise InputError("A reward model has no threshold, since one would move both answers alike.")
    return replace(goal, cut=head.margin_for_threshold(request.threshold), shows_rates=True)
