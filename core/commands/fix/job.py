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
from despur.core.repair.fix.review import Log, row_key
from despur.core.repair.patch.labelled_rows import FOLDS, FOLDS_OF_A_COSTLY_MODEL, LabelledRows, rows_of_records
from despur.core.workspace.models.deployed import Deployed, deployed_model
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, kept_brief, without_training_rows
from despur.core.workspace.staleness import warn_of_disputes
from despur.core.workspace.storage.disk import digest

_MOST_PRODUCTION = 5_000


@dataclass(frozen=True, eq=False)
class FixJob:
    """What the workspace keeps, read once."""

    project: Project
    """With every new label that the user has given."""
    brief: Brief
    terms: tuple[str, ...]
    goal: Goal
    deployed: Deployed | None
    """The last fix that was saved, if that is the live model."""
    asked: str
    """A digest of all the above. A fix that was asked the same is repeated, and not built on."""

    @classmethod
    def of(cls, project: Project, tolerance: float | None, threshold: float | None) -> Self:
        project = project.with_new_labels()
        terms = project.workspace.bound(project.spurious_terms())
        brief = _brief(project, terms)
        goal = _goal(project, brief, tolerance, threshold)
        log = brief.log and brief.log.stored_as
        asked = digest(brief.complaints, brief.production, brief.labels, log, terms, repr(goal))
        return cls(project, brief, terms, goal, deployed_model(project.models, asked), asked)

    @property
    def live(self) -> str:
        """The id of the model that every candidate is compared with."""
        return self.deployed.fix.model if self.deployed else self.project.models.resolve(None)

    @property
    def live_model(self) -> Model:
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

    @cached_property
    def other_rows(self) -> list[Record]:
        """The labelled rows that can teach, and prove nothing."""
        fair = set(self.fair_rows)
        complained = {record[:-1] for record in self.brief.complaints}
        rows = [*self.brief.production, *self.brief.reviewed]
        return [record for record in rows if record not in fair and record[:-1] not in complained]

    @cached_property
    def new_reviewed_rows(self) -> list[Record]:
        """The rows that reviews have labelled since the live model was made."""
        learned = set(self.deployed.learning.records if self.deployed else ())
        reviewed = set(self.brief.reviewed)
        return [record for record in self.other_rows if record in reviewed and record not in learned]

    @cached_property
    def _new_to_the_live_model(self) -> list[Record]:
        production, corpus = self.brief.production, self.project.workspace.corpus
        if self.deployed is None or not production:
            return production
        is_learned = self.deployed.learning.has_learned(corpus, *rows_of_records(corpus, production))
        return [production[place] for place in np.flatnonzero(~is_learned[:: corpus.task.width])]

    def teaching(self, production: Sequence[Record], further: Sequence[Record]) -> tuple[Project, LabelledRows, Goal]:
        """Return the rows as they are taught, with an audit and a goal that have just those new labels which count."""
        own_count = len(self.project.workspace.audited_corpus.classes)
        used = {record[-1] for record in (*self.brief.complaints, *production, *further)}
        labels = [*self.live_model.classes[own_count:], *(it for it in self.brief.new_labels if it in used)]
        project = self.project.with_labels(list(dict.fromkeys(labels)))
        is_costly = project.models.spec(self.live).entry.is_costly
        fold_count = FOLDS_OF_A_COSTLY_MODEL if is_costly else FOLDS
        taught = LabelledRows.of(
            project.workspace.corpus, self.brief.complaints, production, self.terms, further, fold_count
        )
        return project, taught, replace(self.goal, new_labels=project.workspace.new_labels)

    def known_labels(self) -> dict[str, str]:
        """Return every label that the user has given, by its row's key. A skipped row has an empty one."""
        given = [*self.brief.production, *self.brief.complaints]
        return self.brief.labels | {row_key(record): record[-1] for record in given}


def _brief(project: Project, terms: Sequence[str]) -> Brief:
    kept = kept_brief(project.workspace)
    kept.require_rows()
    brief = without_training_rows(project.workspace.corpus, kept)
    if not (brief.complaints or brief.production or brief.log or brief.metric or brief.bounds or terms):
        raise InputError(
            "There is nothing to fix yet. Give a sentence that the model gets wrong with ", Option("error"),
            ", a file of them with ", Option("errors"), f", or {LEAST_PRODUCTION} rows or more from "
            "production with ", Option("production"), ".",
        )  # fmt: skip
    warn_of_disputes(project.verdicts().values())
    if len(brief.production) > _MOST_PRODUCTION:
        warn(f"A sample of {_MOST_PRODUCTION:,} of the {len(brief.production):,} production rows is used.")
    chosen = sample(np.arange(len(brief.production)), _MOST_PRODUCTION)
    return replace(brief, production=[brief.production[place] for place in chosen])


def _goal(project: Project, brief: Brief, tolerance: float | None, threshold: float | None) -> Goal:
    """With verdicts and no rows, the goal is to end the reliance on the spurious terms."""
    goal = brief.goal(project.workspace, tolerance)
    if goal.metric == MENDED and project.spurious_terms() and not (brief.production or brief.complaints or brief.log):
        goal = replace(goal, metric=RELIANCE)
    if threshold is None:
        return goal
    head = project.models.get(project.models.resolve(None)).head
    if not head.has_threshold:
        raise InputError("A reward model has no threshold, since one would move both answers alike.")
    return replace(goal, cut=head.cut_at(threshold), shows_rates=True)
