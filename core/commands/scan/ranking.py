"""The rankings of candidates: each is computed once and stored, and then gets what the user's work adds to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from despur.core.corpus.association import z_score
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import label_number
from despur.core.display import listed
from despur.core.errors import InputError, Message, ModelAbsent, Option, require_choice, worded
from despur.core.find.candidates import DEFAULT_DEPTH, DEFAULT_SIGMA, Candidate, ListedFor, Query, Ranking
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import load_detector
from despur.core.find.profile import Profile
from despur.core.find.registry import DEFAULT_METHOD, DETECTORS
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import read_brief
from despur.core.workspace.storage.disk import digest

from .causes import cause_of

# The significant candidates that are listed by default.
_MOST_SIGNIFICANT = 50
# The terms that are listed first for having taken a repaired term's place.
_MOST_RISERS = 5
# One of the user's sets is significant if its z-score for its label is above this.
_SIGNIFICANT_Z_OF_A_SET = 3


def best_candidates(
    project: Project,
    method: str | None = None,
    top: int | None = None,
    sigma: float | None = None,
    cell: str | None = None,
    model: str | None = None,
) -> Ranking:
    """Return the best `top` candidates. Without `top`: all the outliers of a filter, or the first significant ones."""
    query = make_query(project, method, sigma, cell, top)
    ranked = _with_users_terms(project, ranking(project, query, model))
    is_filter = DETECTORS[query.method].has_profile
    notable = [candidate for candidate in ranked.candidates if candidate.significant or candidate.new]
    note = ranked.note or None
    if not (note or notable):
        note = worded(_nothing_found(is_filter), project.wording)
    if top is not None:
        return Ranking(ranked.method, ranked.candidates[:top], note)
    return Ranking(ranked.method, notable if is_filter else notable[:_MOST_SIGNIFICANT], note)


def all_candidates(project: Project, method: str, sigma: float | None = None, cell: str | None = None) -> Ranking:
    """Return every candidate that a method has ranked or, with a `sigma`, only its outliers."""
    if sigma is not None:
        return best_candidates(project, method, sigma=sigma, cell=cell)
    ranked = _with_users_terms(project, ranking(project, make_query(project, method, cell=cell)))
    note = ranked.note or None
    if not (note or any(candidate.significant for candidate in ranked.candidates)):
        note = "nothing is significant"
    return replace(ranked, note=note)


def make_query(
    project: Project, method: str | None, sigma: float | None = None, cell: str | None = None, top: int | None = None
) -> Query:
    """Check the options of a ranking as the user typed them, and return its query."""
    usual_method = _methods_taking("cell")[0] if cell else DEFAULT_METHOD
    method = require_choice(method or usual_method, DETECTORS, "method")
    for option, value in (("sigma", sigma), ("cell", cell)):
        if value is not None and option not in DETECTORS[method].options:
            choices = f" with one of: {listed(_methods_taking(option))}."
            raise InputError(Option(option), f" is not for the {method} ranking. Add ", Option("method"), choices)
    if sigma is not None and not 0 <= sigma < np.inf:
        raise InputError(Option("sigma"), " counts standard deviations, and must be 0 or more.")
    cell_labels = None if cell is None else _parse_cell(project.classes, cell)
    return Query(method, DEFAULT_SIGMA if sigma is None else sigma, cell_labels, max(top or 0, DEFAULT_DEPTH))


def ranking(project: Project, query: Query, model: str | None = None) -> Ranking:
    """Return a detector's own ranking, from the cache if it is there. A narrowed project gets only its label's."""
    workspace = project.workspace
    model_id = _model_for(project, query.method, model)
    model_key = project.models.key(model_id) if model_id else None
    key = digest(asdict(query), model_key, workspace.settings.relevance)
    # A term is listed under one label. Narrowed to another, it must be ranked for that one alone.
    if project.view and len(workspace.corpus.task.views()) > 1 and not DETECTORS[query.method].needs_model:
        key = digest(key, project.view)
        make_input = partial(DetectorInput, workspace.corpus.viewed(project.view_number), workspace.settings.preset)
    else:
        make_input = partial(_detector_input, project, model_id)

    def rank() -> dict[str, Any]:
        return load_detector(query.method).rank(make_input(), query).to_json()

    ranked = Ranking.from_json(workspace.cache.json(f"scan-{key}.json", rank))
    if project.view:
        ranked.candidates = [
            candidate for candidate in ranked.candidates if candidate.label == project.classes[project.view_number]
        ]
    if ranked.note:
        ranked = replace(ranked, note=worded(ranked.note, project.wording))
    return ranked


def risers(project: Project) -> list[str]:
    """Return the unjudged terms that took the place of the repaired ones in the last trial.

    They are those of its recommended remedy or, if it has none, those of any remedy.
    """
    trial = project.workspace.trials.last()
    if trial is None:
        return []
    arms = [arm for arm in trial.remedies if trial.recommended in (None, arm.name)]
    verdicts = project.verdicts()
    by_rank = sorted((rank, riser.term) for arm in arms for rank, riser in enumerate(arm.risers))
    unjudged = dict.fromkeys(term for _, term in by_rank if term not in verdicts)
    return list(unjudged)[:_MOST_RISERS]


def as_candidate(project: Project, term: str) -> Candidate:
    """Return any term as a candidate, with its figures and without a score."""
    [(spelled, holders)] = project.rows_of(project.spell([term])).items()
    return Candidate.of(project.workspace.corpus, spelled, holders)


def with_folded(project: Project, terms: Sequence[str]) -> list[str]:
    """Return the terms, and all that the default ranking folds together with them."""
    spelled = project.spell(terms)
    folded = []
    for candidate in ranking(project, Query(DEFAULT_METHOD)).candidates:
        group = [candidate.term, *candidate.also]
        if not set(group).isdisjoint(spelled):
            folded += group
    return list(dict.fromkeys([*spelled, *folded]))


def profile(project: Project, query: Query, model: str | None = None) -> Profile:
    """Return the scores among which an outlier filter finds its outliers."""
    outlier_filter = load_detector(require_choice(query.method, _methods_taking("sigma"), "outlier filter"))
    model_id = _model_for(project, query.method, model)
    return outlier_filter.profile(_detector_input(project, model_id), query)


def outlier_profiles(project: Project) -> dict[str, Profile]:
    """Return the profile of each filter that needs no model, and of the one that pools the model's relevance."""
    methods = [method for method in _methods_taking("sigma") if not DETECTORS[method].needs_model]
    if project.models.default:
        methods.append(project.models.method_of(project.models.default))
    return {method: profile(project, Query(method)) for method in methods}


def _methods_taking(option: str) -> list[str]:
    return [name for name, entry in DETECTORS.items() if option in entry.options]


def _parse_cell(labels: Sequence[str], cell: str) -> tuple[int, int]:
    """Return the numbers of the labels in TRUE:PREDICTED. A label may have a colon in it, so every colon is tried."""
    problem = None
    colons = [position for position, character in enumerate(cell) if character == ":"]
    for colon in colons:
        try:
            return label_number(labels, cell[:colon]), label_number(labels, cell[colon + 1 :])
        except InputError as error:
            problem = error
    raise problem or InputError(
        "A cell is written TRUE:PREDICTED, as in ", Option("cell", f"{labels[0]}:{labels[1]}"), "."
    )


def _with_users_terms(project: Project, ranked: Ranking) -> Ranking:
    """Add the user's sets to a ranking, and put first the causes of the complaints and the last trial's risers."""
    entry = DETECTORS[ranked.method]
    if project.workspace.verdicts.sets() and not entry.has_profile:
        ranked = _with_sets(project, ranked)
    if not entry.shows_risers:
        return ranked
    changes_by_term: dict[str, dict[str, Any]] = {}
    for term, why in _causes_of_complaints(project).items():
        changes_by_term[term] = {"significant": True, "why": why, "listed_for": ListedFor.COMPLAINTS}
    for term in risers(project):
        changes_by_term[term] = {"new": True, "why": "took a repaired term's place", "listed_for": ListedFor.TRIAL}
    by_term = {candidate.term: candidate for candidate in ranked.candidates}
    leading = [
        replace(by_term.get(term) or as_candidate(project, term), **changes)
        for term, changes in changes_by_term.items()
    ]
    rest = [candidate for candidate in ranked.candidates if candidate.term not in changes_by_term]
    return replace(ranked, candidates=leading + rest)


def _with_sets(project: Project, ranked: Ranking) -> Ranking:
    """Insert each of the user's sets before the first candidate that leans less to its label, with that one's score."""
    corpus = project.workspace.corpus
    candidates = list(ranked.candidates)
    for name in project.workspace.verdicts.sets():
        term_set = as_candidate(project, f"<set:{name}>")
        z = _z_score_of(term_set, corpus)
        term_set.significant = z > _SIGNIFICANT_Z_OF_A_SET
        weaker_positions = (
            position
            for position, other in enumerate(candidates)
            if _z_score_of(other, corpus) < z and (term_set.significant or not other.significant)
        )
        position = next(weaker_positions, len(candidates))
        score = candidates[min(position, len(candidates) - 1)].score if candidates else 0.0
        candidates.insert(position, replace(term_set, score=score))
    return replace(ranked, candidates=candidates)


def _z_score_of(candidate: Candidate, corpus: Corpus) -> float:
    """Return how far the share of a candidate's label among its rows is above that label's usual share."""
    row_count = np.array(candidate.distinct or candidate.rows)
    prior = corpus.priors[corpus.classes.index(candidate.label)]
    return float(z_score((candidate.label_share or 0) * row_count, row_count, prior))


def _causes_of_complaints(project: Project) -> dict[str, str]:
    """Return each term that drives the complaints, with why it is listed. There is none if the model is not at hand."""
    workspace = project.workspace
    model_id = project.models.default
    if model_id is None:
        return {}
    complaints = read_brief(workspace).complaints
    if not complaints:
        return {}

    def find_causes() -> dict[str, str]:
        cause = cause_of(project, complaints, model_id)
        terms = cause.terms if cause else []
        return {blamed.term: f"drives {blamed.mended:,} of your complaints" for blamed in terms}

    with suppress(ModelAbsent):
        key = digest(project.models.key(model_id), complaints)
        return dict(workspace.cache.json(f"causes-{key}.json", find_causes))
    return {}


def _nothing_found(is_filter: bool) -> Message:
    if is_filter:
        return "No word is an outlier. Lower ", Option("sigma"), ", or list the best with ", Option("top", "20"), "."
    return "No term is significant at a false-discovery rate of 0.05: the best may be chance."


def _model_for(project: Project, method: str, wanted: str | None) -> str | None:
    """Return the id of the model that a method ranks with, or None if it ranks from the data alone."""
    entry = DETECTORS[method]
    has_model = wanted or project.models.default
    if entry.needs_model or (entry.uses_model and has_model):
        return project.models.resolve(wanted)
    return None


def _detector_input(project: Project, model_id: str | None) -> DetectorInput:
    """Return what the detectors work from. The project keeps one for each model, which is loaded only if needed."""
    if model_id not in project.detector_inputs:
        workspace = project.workspace
        detector_input = DetectorInput(
            workspace.corpus,
            workspace.settings.preset,
            progress=workspace.progress,
            by_source=workspace.settings.reading.source is not None,
            spread=project.models.resources.spread,
        )
        if model_id is not None:
            detector_input.model = partial(project.models.get, model_id)
            detector_input.analysis = partial(project.models.analysis, model_id)
        project.detector_inputs[model_id] = detector_input
    return project.detector_inputs[model_id]
