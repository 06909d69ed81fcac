"""`despur show`: the evidence for a term, and its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np

from despur.core.arrays import Array, RowNumbers, mean_of, sample
from despur.core.corpus.corpus import Corpus
from despur.core.errors import require_choice
from despur.core.explain.analysis import Analysis
from despur.core.explain.heat_map import HeatMap
from despur.core.explain.relevance import affordable
from despur.core.explain.reliance import removal_flips
from despur.core.find.evidence import Evidence, Flips, gather_evidence, member_figures
from despur.core.proof.metrics.bootstrap import Resampler
from despur.core.proof.shortcuts.allowance import directions_of
from despur.core.proof.shortcuts.probes import make_probes
from despur.core.proof.shortcuts.reactions import Direction, Reliance, probe_rows, react
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import term_of
from despur.core.terms.spans import Spans
from despur.core.workspace.log.ledger import Verdict
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project

from .explain.heat_maps import heat_maps, model_if_any
from .options import ModelChoice
from .request import About

_FLIP_ROWS, _FLIP_SECONDS = 500, 0.5


ROW_KINDS = ("all", "contradicting", "wrong")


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
    corpus = project.workspace.corpus
    [spelled] = project.spell([term])
    [bound] = project.workspace.bound([spelled])
    found = gather_evidence(
        corpus,
        spelled,
        *_occurrences(corpus, bound),
        _analysis(project, model),
        project.view_number if project.view else None,
    )
    found.members = member_figures(corpus, term_of(corpus.rows, bound))
    return found


def flips_of(project: Project, found: Evidence, model: str | None = None, if_quick: bool = False) -> Flips | None:
    """Measured as a trial measures it. None where no model may be run here, or none is quick if that is asked."""
    name, models, corpus = model_if_any(project, model), project.models, project.workspace.corpus
    if name is None or not (models.spec(name).entry.is_quick if if_quick else models.is_allowed(name)):
        return None
    [term], loaded = project.workspace.bound([found.term]), models.get(name)
    probe = make_probes(corpus, [term], project.workspace.verdicts.terms(GENUINE))[0]
    if probe.on_real_rows or not loaded.reads_new_text:
        return Flips(None, 0, None, 0)
    # A model is surer of the rows that it was trained on, so a term changes fewer of them.
    rows = probe_rows(
        loaded,
        corpus,
        sample(corpus.test if len(corpus.test) >= 50 else corpus.train, 2 * _FLIP_ROWS),
        1,
        _FLIP_SECONDS,
    )
    reliance = Reliance(
        react(loaded, corpus, rows, [probe], ()), corpus.task.take(rows), Resampler(corpus.groups[rows])
    )
    ways = directions_of(replace(probe, label=None, lacks=None), corpus.task)
    way = (
        Direction(corpus.classes.index(found.label))
        if found.label is not None
        else ways[int(reliance.estimates(0, ways).argmax())]
    )
    holders = sample(corpus.in_training(_occurrences(corpus, term)[0]), _FLIP_ROWS)
    holders = affordable(loaded, holders, corpus.tokens.lengths, _FLIP_SECONDS)
    removed = removal_flips(loaded, corpus.task, corpus.rows.take(holders), [term])
    return Flips(reliance.flips(0, way).value, reliance.rows(0, way), mean_of(removed), len(holders))


def term_rows(
    project: Project,
    term: str,
    label: str | None,
    kind: str = "all",
    model: str | None = None,
    first: Sequence[int] = (),
) -> Array:
    """Training rows with the term, those numbered in `first` and then one of each group first."""
    corpus = project.workspace.corpus
    rows = corpus.in_training(_occurrences(corpus, project.workspace.bound([term])[0])[0])
    if require_choice(kind, ROW_KINDS, "kind of row") == "contradicting" and label is not None:
        rows = rows[~corpus.task.has(corpus.classes.index(label), rows)]
    elif kind == "wrong":
        rows = project.models.analysis(project.models.resolve(model)).wrong(corpus, rows)
    is_copy = np.ones(len(rows), bool)
    is_copy[np.unique(corpus.groups[rows], return_index=True)[1]] = False
    return rows[np.lexsort((is_copy, ~np.isin(rows + 1, first)))]


@lru_cache(16)
def _occurrences(corpus: Corpus, term: str) -> tuple[RowNumbers, Spans]:
    """The app asks several things of each term that the cursor passes."""
    features = filter_of(corpus.rows, [term])
    spans = features.spans(corpus.rows)
    return features.rows_of_each(corpus.rows)[0] if features.without_spans else spans.rows, spans


def _analysis(project: Project, model: str | None) -> Analysis | None:
    return None if (name := model_if_any(project, model)) is None else project.models.analysis(name)
