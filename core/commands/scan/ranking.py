"""Rankings and findings, computed once and stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from despur.core.corpus.association import z_score
from despur.core.corpus.labels import label_number
from despur.core.display import listed
from despur.core.errors import InputError, Message, ModelAbsent, Option, require_choice, worded
from despur.core.find.candidates import DEFAULT_SIGMA, DEPTH, Candidate, Query, Ranking
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import detector
from despur.core.find.profile import Profile
from despur.core.find.registry import DEFAULT, DETECTORS
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import kept_brief
from despur.core.workspace.storage.disk import digest

from .causes import cause_of

_MOST_SIGNIFICANT, _MOST_RISERS, _SET_LEAN = 50, 5, 3


def best_candidates(
    project: Project,
    method: str | None = None,
    top: int | None = None,
    sigma: float | None = None,
    cell: str | None = None,
    model: str | None = None,
) -> Ranking:
    """The best `top` candidates. Without it: an outlier filter whole, or the first significant candidates."""
    query = make_query(project, method, sigma, cell, top)
    found, is_filter = _with_risers(project, ranking(project, query, model)), DETECTORS[query.method].has_profile
    chosen = [candidate for candidate in found.candidates if candidate.significant or candidate.new]
    note = found.note or (None if chosen else worded(_nothing_found(is_filter), project.wording))
    shown = chosen if is_filter else chosen[:_MOST_SIGNIFICANT]
    return Ranking(found.method, shown if top is None else found.candidates[:top], note)


def all_candidates(project: Project, method: str, sigma: float | None = None, cell: str | None = None) -> Ranking:
    """All that a method has ranked; with a `sigma`, only its outliers."""
    if sigma is not None:
        return best_candidates(project, method, sigma=sigma, cell=cell)
    found = _with_risers(project, ranking(project, make_query(project, method, cell=cell)))
    significant = any(candidate.significant for candidate in found.candidates)
    return replace(found, note=found.note or (None if significant else "nothing is significant"))


def make_query(
    project: Project, method: str | None, sigma: float | None = None, cell: str | None = None, top: int | None = None
) -> Query:
    name = require_choice(method or (_taking("cell")[0] if cell else DEFAULT), DETECTORS, "method")
    for option, value in (("sigma", sigma), ("cell", cell)):
        if value is not None and option not in DETECTORS[name].options:
            choices = f" with one of: {listed(_taking(option))}."
            raise InputError(Option(option), f" is not for the {name} ranking. Add ", Option("method"), choices)
    if sigma is not None and not 0 <= sigma < np.inf:
        raise InputError(Option("sigma"), " counts standard deviations, and must be 0 or more.")
    place = None if cell is None else _cell(project.workspace.corpus.classes, cell)
    return Query(name, DEFAULT_SIGMA if sigma is None else sigma, place, max(top or 0, DEPTH))


def ranking(project: Project, query: Query, model: str | None = None) -> Ranking:
    name, workspace = _model_for(project, query.method, model), project.workspace
    key = digest(asdict(query), name and project.models.key(name), workspace.settings.relevance)
    # A term is listed under one label. Narrowed to another, it must be ranked for that one alone.
    if project.view and len(workspace.corpus.task.views()) > 1 and not DETECTORS[query.method].needs_model:
        key, given = (
            digest(key, project.view),
            partial(DetectorInput, workspace.corpus.viewed(project.view_number), workspace.settings.preset),
        )
    else:
        given = partial(_input, project, name)
    found = Ranking.from_json(
        workspace.cache.json(f"scan-{key}.json", lambda: detector(query.method).rank(given(), query).to_json())
    )
    if project.view:
        found.candidates = [
            candidate
            for candidate in found.candidates
            if candidate.label == workspace.corpus.classes[project.view_number]
        ]
    return replace(found, note=found.note and worded(found.note, project.wording))


def risers(project: Project) -> list[str]:
    """What took the filter's place in the last trial, and has no verdict: in its recommended arm, or else in any."""
    if (trial := project.workspace.trials.last()) is None:
        return []
    arms, judged = (
        [arm for arm in trial.remedies if trial.recommended in (None, arm.name)],
        project.workspace.verdicts.current(),
    )
    places = sorted((place, riser.term) for arm in arms for place, riser in enumerate(arm.risers))
    return list(dict.fromkeys(term for _, term in places if term not in judged))[:_MOST_RISERS]


def as_candidate(project: Project, term: str) -> Candidate:
    """Any term, without a score."""
    [(spelled, holders)] = project.rows_of(project.spell([term])).items()
    return Candidate.of(project.workspace.corpus, spelled, holders)


def with_folded(project: Project, terms: Sequence[str]) -> list[str]:
    """The terms, and all that the default ranking folds together with them."""
    spelled = project.spell(terms)
    groups = [[entry.term, *entry.also] for entry in ranking(project, Query(DEFAULT)).candidates]
    return list(
        dict.fromkeys([*spelled, *(term for group in groups if not set(group).isdisjoint(spelled) for term in group)])
    )


def profile(project: Project, query: Query, model: str | None = None) -> Profile:
    module = detector(require_choice(query.method, _taking("sigma"), "outlier filter"))
    return module.profile(_input(project, _model_for(project, query.method, model)), query)


def outlier_profiles(project: Project) -> dict[str, Profile]:
    """Of the filters that need no model, and of the one that pools by whatever relevance the workspace uses."""
    pooled = [project.models.method_of(project.models.default)] if project.models.default else []
    by_counts = [name for name in _taking("sigma") if not DETECTORS[name].needs_model]
    return {method: profile(project, Query(method)) for method in (*by_counts, *pooled)}


def _taking(option: str) -> list[str]:
    return [name for name, entry in DETECTORS.items() if option in entry.options]


def _cell(classes: Sequence[str], spelled: str) -> tuple[int, int]:
    """A label may have a colon in it, so every colon is tried."""
    problem = None
    for at in (at for at, character in enumerate(spelled) if character == ":"):
        try:
            return label_number(classes, spelled[:at]), label_number(classes, spelled[at + 1 :])
        except InputError as error:
            problem = error
    raise problem or InputError(
        "A cell is written TRUE:PREDICTED, as in ", Option("cell", f"{classes[0]}:{classes[1]}"), "."
    )


def _with_sets(project: Project, found: Ranking) -> Ranking:
    """The user's own sets stand before the first candidate that leans less."""
    candidates, corpus = list(found.candidates), project.workspace.corpus

    def lean(own: Candidate) -> float:
        size = np.array(own.distinct or own.rows)
        return float(z_score((own.label_share or 0) * size, size, corpus.priors[corpus.classes.index(own.label)]))

    for own in (as_candidate(project, f"<set:{name}>") for name in project.workspace.verdicts.sets()):
        own.significant = lean(own) > _SET_LEAN
        place = next(
            (
                at
                for at, other in enumerate(candidates)
                if lean(other) < lean(own) and own.significant >= other.significant
            ),
            len(candidates),
        )
        candidates.insert(
            place, replace(own, score=candidates[min(place, len(candidates) - 1)].score if candidates else 0.0)
        )
    return replace(found, candidates=candidates)


def _with_risers(project: Project, found: Ranking) -> Ranking:
    if project.workspace.verdicts.sets() and not DETECTORS[found.method].has_profile:
        found = _with_sets(project, found)
    if not DETECTORS[found.method].shows_risers:
        return found
    known = {candidate.term: candidate for candidate in found.candidates}
    first = {term: {"significant": True, "why": why} for term, why in _causes(project).items()}
    first |= {term: {"new": True, "why": "took a repaired term's place"} for term in risers(project)}
    leading = [replace(known.get(term) or as_candidate(project, term), **facts) for term, facts in first.items()]  # type: ignore[arg-type]
    return replace(found, candidates=leading + [entry for entry in found.candidates if entry.term not in first])


def _causes(project: Project) -> dict[str, str]:
    """Of the complaints, each with why it is listed."""
    workspace, name = project.workspace, project.models.default
    if name is None or not (complaints := kept_brief(workspace).complaints):
        return {}

    def traced() -> dict[str, str]:
        cause = cause_of(project, complaints, name)
        return {it.term: f"drives {it.mended:,} of your complaints" for it in (cause.terms if cause else ())}

    with suppress(ModelAbsent):
        return dict(workspace.cache.json(f"causes-{digest(project.models.key(name), complaints)}.json", traced))
    return {}


def _nothing_found(is_filter: bool) -> Message:
    if is_filter:
        return "No word is an outlier. Lower ", Option("sigma"), ", or list the best with ", Option("top", "20"), "."
    return "No term is significant at a false-discovery rate of 0.05: the best may be chance."


def _model_for(project: Project, method: str, wanted: str | None) -> str | None:
    entry = DETECTORS[method]
    return (
        project.models.resolve(wanted)
        if entry.needs_model or (entry.uses_model and (wanted or project.models.default))
        else None
    )


def _input(project: Project, model: str | None) -> DetectorInput:
    if model not in project.detector_inputs:
        workspace = project.workspace
        given = project.detector_inputs[model] = DetectorInput(
            workspace.corpus,
            workspace.settings.preset,
            progress=workspace.progress,
            by_source=workspace.settings.reading.source is not None,
            spread=project.models.resources.spread,
        )
        if model is not None:
            given.model, given.analysis = partial(project.models.get, model), partial(project.models.analysis, model)
    return project.detector_inputs[model]
