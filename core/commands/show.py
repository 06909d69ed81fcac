"""`despur show`: the evidence for a term, and its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array, RowNumbers, mean_of, sample
from despur.core.corpus.corpus import Corpus
from despur.core.errors import require_choice
from despur.core.explain.heat_map import HeatMap
from despur.core.explain.relevance import affordable_rows
from despur.core.explain.reliance import removal_flips
from despur.core.find.evidence import Evidence, Flips, gather_evidence, member_figures
from despur.core.models.model import Model
from despur.core.proof.metrics.bootstrap import Resampler
from despur.core.proof.shortcuts.allowance import directions_of
from despur.core.proof.shortcuts.probes import Probe, make_probes
from despur.core.proof.shortcuts.reactions import Direction, Reliance, probe_rows, reactions_to
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.spans import Spans
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project

from .explain.heat_maps import heat_maps, model_if_any
from .options import ModelChoice
from .request import About

ROW_KINDS = ("all", "contradicting", "wrong")

# A term is removed from at most this many rows, and inserted into at most twice as many.
_FLIP_ROWS = 500
# The time for each of those two measurements. The app makes them for every term that the cursor rests on.
_FLIP_SECONDS = 0.5
# With fewer test rows than this, a term is inserted into training rows.
_LEAST_TEST_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class ShowRequest(ModelChoice):
    """Show the evidence for a term, and its rows."""

    COMMAND: ClassVar[str] = "show"

    term: Annotated[str, About(metavar="TERM", positional=True)]
    rows: Annotated[int, About("Rows to show.", "N", minimum=0)] = 8
    which: Annotated[str, About("all, contradicting or wrong rows.", "KIND")] = "all"


@dataclass(frozen=True)
class ShownTerm:
    """A term's evidence, its verdict if it has one, and some of its rows."""

    evidence: Evidence
    verdict: Verdict | None
    examples: list[HeatMap]

    def to_json(self) -> dict[str, Any]:
        """Return the result as plain values."""
        examples = [heat_map.to_json() for heat_map in self.examples]
        return self.evidence.to_json() | {"verdict": self.verdict and self.verdict.verdict, "examples": examples}


def show(project: Project, request: ShowRequest) -> ShownTerm:
    """Gather all that is known of a term."""
    model = request.model
    evidence = evidence_of(project, request.term, model)
    evidence.flips = flips_of(project, evidence, model)
    rows = term_rows(project, evidence.term, evidence.label, request.which, model)[: request.rows]
    examples = heat_maps(project, rows, [evidence.term], model=model)
    return ShownTerm(evidence, project.verdicts().get(evidence.term), examples)


def evidence_of(project: Project, term: str, model: str | None = None) -> Evidence:
    """Return what the corpus and the model's stored relevance say of a term, as the user typed it."""
    corpus = project.workspace.corpus
    [spelled] = project.spell([term])
    [bound] = project.workspace.bound([spelled])
    rows, spans = _occurrences(corpus, bound)
    model_id = model_if_any(project, model)
    analysis = None if model_id is None else project.models.analysis(model_id)
    label = project.view_number if project.view else None
    evidence = gather_evidence(corpus, spelled, rows, spans, analysis, label)
    evidence.members = member_figures(corpus, term_of(corpus.rows, bound))
    return evidence


def flips_of(project: Project, evidence: Evidence, model: str | None = None, if_quick: bool = False) -> Flips | None:
    """Measure how often inserting a term, or removing it, changes a prediction, as a trial measures it.

    Return None if there is no model that may be run here or, with `if_quick`, if the model is slow.
    """
    models = project.models
    model_id = model_if_any(project, model)
    corpus = project.workspace.corpus
    if model_id is None:
        return None
    may_run = models.spec(model_id).entry.is_quick if if_quick else models.is_allowed(model_id)
    if not may_run:
        return None
    [term] = project.workspace.bound([evidence.term])
    loaded = models.get(model_id)
    probe = make_probes(corpus, [term], project.workspace.verdicts.terms(GENUINE))[0]
    if probe.on_real_rows or not loaded.reads_new_text:
        return Flips(inserted=None, inserted_rows=0, removed=None, removed_rows=0)

    inserted, inserted_rows = _insertion_flips(loaded, corpus, probe, evidence.label)
    holders, _ = _occurrences(corpus, term)
    holders = sample(corpus.in_training(holders), _FLIP_ROWS)
    holders = affordable_rows(loaded, holders, corpus.tokens.lengths, _FLIP_SECONDS)
    removed = removal_flips(loaded, corpus.task, corpus.rows.take(holders), [term])
    return Flips(inserted, inserted_rows, mean_of(removed), len(holders))


def _insertion_flips(model: Model, corpus: Corpus, probe: Probe, label: str | None) -> tuple[float | None, int]:
    """Return the share of rows that a probe turns to a label, and of how many. None is where it turns the most."""
    # A model is surer of the rows that it was trained on, so a term changes fewer of them.
    pool = corpus.test if len(corpus.test) >= _LEAST_TEST_ROWS else corpus.train
    rows = probe_rows(model, corpus, sample(pool, 2 * _FLIP_ROWS), 1, _FLIP_SECONDS)
    reactions = reactions_to(model, corpus, rows, [probe], ())
    reliance = Reliance(reactions, corpus.task.take(rows), Resampler(corpus.groups[rows]))
    if label is None:
        directions = directions_of(replace(probe, label=None, lacks=None), corpus.task)
        direction = directions[int(reliance.estimates(0, directions).argmax())]
    else:
        direction = Direction(corpus.classes.index(label))
    return reliance.flips(0, direction).value, reliance.rows(0, direction)


def term_rows(
    project: Project,
    term: str,
    label: str | None,
    kind: str = "all",
    model: str | None = None,
    first: Sequence[int] = (),
) -> Array:
    """Return the training rows that hold a term and are of one of the `ROW_KINDS`, in the order to show them.

    The rows in `first`, which count from 1, lead. Then comes one row of each group of near-copies, and then the rest.
    """
    corpus = project.workspace.corpus
    [bound] = project.workspace.bound([term])
    holders, _ = _occurrences(corpus, bound)
    rows = corpus.in_training(holders)
    if require_choice(kind, ROW_KINDS, "kind of row") == "contradicting" and label is not None:
        rows = rows[~corpus.task.has(corpus.classes.index(label), rows)]
    elif kind == "wrong":
        rows = project.models.analysis(project.models.resolve(model)).wrong(corpus, rows)
    _, first_of_each_group = np.unique(corpus.groups[rows], return_index=True)
    is_copy = np.ones(len(rows), bool)
    is_copy[first_of_each_group] = False
    is_leading = np.isin(rows + 1, first)
    return rows[np.lexsort((is_copy, ~is_leading))]


@lru_cache(16)
def _occurrences(corpus: Corpus, term: str) -> tuple[RowNumbers, Spans]:
    """Return the rows and the spans of a term. They are cached, since the app asks several things of each term."""
    term_filter = filter_of(corpus.rows, [term])
    spans = term_filter.spans(corpus.rows)
    rows = term_filter.rows_of_each(corpus.rows)[0] if term_filter.without_spans else spans.rows
    return rows, spans
