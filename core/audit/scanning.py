"""Rankings and findings, computed once and stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from ..corpus.association import z_score
from ..corpus.labels import label_number
from ..detect.candidates import DEFAULT_SIGMA, DEPTH, Candidate, Query, Ranking
from ..detect.detector_input import DetectorInput
from ..detect.detectors import detector
from ..detect.profile import Profile
from ..detect.registry import DEFAULT, DETECTORS
from ..display import listed
from ..errors import InputError, Message, ModelAbsent, Option, require_choice, worded
from ..services.brief import kept_brief
from ..threads import meanwhile
from ..workspace.files import digest
from .causes import cause_of
from .judging import rows_of, spell
from .opening import OpenAudit

_MOST_SIGNIFICANT, _MOST_RISERS, _SET_LEAN = 50, 5, 3


def scan(
    audit: OpenAudit,
    method: str | None = None,
    top: int | None = None,
    sigma: float | None = None,
    cell: str | None = None,
    model: str | None = None,
) -> Ranking:
    """The best `top` candidates. Without it: an outlier filter whole, or the first significant candidates."""
    query = make_query(audit, method, sigma, cell, top)
    found, is_filter = _with_risers(audit, ranking(audit, query, model)), DETECTORS[query.method].has_profile
    chosen = [candidate for candidate in found.candidates if candidate.significant or candidate.new]
    note = found.note or (None if chosen else worded(_nothing_found(is_filter), audit.wording))
    shown = chosen if is_filter else chosen[:_MOST_SIGNIFICANT]
    return Ranking(found.method, shown if top is None else found.candidates[:top], note)


def all_candidates(audit: OpenAudit, method: str, sigma: float | None = None, cell: str | None = None) -> Ranking:
    """All that a method has ranked; with a `sigma`, only its outliers."""
    if sigma is not None:
        return scan(audit, method, sigma=sigma, cell=cell)
    found = _with_risers(audit, ranking(audit, make_query(audit, method, cell=cell)))
    significant = any(candidate.significant for candidate in found.candidates)
    return replace(found, note=found.note or (None if significant else "nothing is significant"))


def make_query(
    audit: OpenAudit, method: str | None, sigma: float | None = None, cell: str | None = None, top: int | None = None
) -> Query:
    name = require_choice(method or (_taking("cell")[0] if cell else DEFAULT), DETECTORS, "method")
    for option, value in (("sigma", sigma), ("cell", cell)):
        if value is not None and option not in DETECTORS[name].options:
            choices = f" with one of: {listed(_taking(option))}."
            raise InputError(Option(option), f" is not for the {name} ranking. Add ", Option("method"), choices)
    if sigma is not None and not 0 <= sigma < np.inf:
        raise InputError(Option("sigma"), " counts standard deviations, and must be 0 or more.")
    place = None if cell is None else _cell(audit.workspace.corpus.classes, cell)
    return Query(name, DEFAULT_SIGMA if sigma is None else sigma, place, max(top or 0, DEPTH))


def ranking(audit: OpenAudit, query: Query, model: str | None = None) -> Ranking:
    name, workspace = _model_for(audit, query.method, model), audit.workspace
    key = digest(asdict(query), name and audit.models.key(name), workspace.settings.relevance)
    # A term is listed under one label. Narrowed to another, it must be ranked for that one alone.
    if audit.view and len(workspace.corpus.task.views()) > 1 and not DETECTORS[query.method].needs_model:
        key, given = (
            digest(key, audit.view),
            partial(DetectorInput, workspace.corpus.viewed(audit.view_number), workspace.settings.preset),
        )
    else:
        given = partial(_input, audit, name)
    found = Ranking.from_json(
        workspace.cache.json(
            f"scan-{key}.json", "detect", lambda: detector(query.method).rank(given(), query).to_json()
        )
    )
    if audit.view:
        found.candidates = [
            candidate
            for candidate in found.candidates
            if candidate.label == workspace.corpus.classes[audit.view_number]
        ]
    return replace(found, note=found.note and worded(found.note, audit.wording))


def risers(audit: OpenAudit) -> list[str]:
    """What took the filter's place in the last trial, and has no verdict: in its recommended arm, or else in any."""
    if (trial := audit.workspace.trials.last()) is None:
        return []
    arms, judged = (
        [arm for arm in trial.remedies if trial.recommended in (None, arm.name)],
        audit.workspace.verdicts.current(),
    )
    places = sorted((place, riser.term) for arm in arms for place, riser in enumerate(arm.risers))
    return list(dict.fromkeys(term for _, term in places if term not in judged))[:_MOST_RISERS]


def as_candidate(audit: OpenAudit, term: str) -> Candidate:
    """Any term, without a score."""
    [(spelled, holders)] = rows_of(audit, spell(audit, [term])).items()
    return Candidate.of(audit.workspace.corpus, spelled, holders)


def with_folded(audit: OpenAudit, terms: Sequence[str]) -> list[str]:
    """The terms, and all that the default ranking folds together with them."""
    spelled = spell(audit, terms)
    groups = [[entry.term, *entry.also] for entry in ranking(audit, Query(DEFAULT)).candidates]
    return list(
        dict.fromkeys([*spelled, *(term for group in groups if not set(group).isdisjoint(spelled) for term in group)])
    )


def profile(audit: OpenAudit, query: Query, model: str | None = None) -> Profile:
    module = detector(require_choice(query.method, _taking("sigma"), "outlier filter"))
    return module.profile(_input(audit, _model_for(audit, query.method, model)), query)


def outlier_profiles(audit: OpenAudit) -> dict[str, Profile]:
    """Of the filters that need no model, and of the one that pools by whatever relevance the workspace uses."""
    pooled = [audit.models.method_of(audit.models.default)] if audit.models.default else []
    by_counts = [name for name in _taking("sigma") if not DETECTORS[name].needs_model]
    return {method: profile(audit, Query(method)) for method in (*by_counts, *pooled)}


def findings(audit: OpenAudit) -> list[dict[str, Any]]:
    from ..detect.findings import (
        beyond_length,
        conflicts,
        giveaways,
        leakage,
        name_features,
        name_field_shortcuts,
        of_source,
    )

    workspace, model = audit.workspace, audit.models.default

    def of_corpus() -> list[dict[str, Any]]:
        corpus = workspace.corpus
        return [
            finding.to_json()
            for finding in (
                conflicts(corpus),
                *giveaways(corpus, corpus.others),
                *([of_source(corpus)] if workspace.settings.reading.source else ()),
            )
        ]

    def of_split() -> dict[str, Any]:
        can_regroup = workspace.settings.split != "grouped" and not workspace.settings.has_test_file
        return leakage(
            workspace.corpus, audit.models.analysis(model).predictions if model else None, can_regroup
        ).to_json()

    found = [workspace.cache.json(f"leakage-{model and audit.models.key(model)}.json", "detect", of_split)]
    with meanwhile(partial(workspace.cache.json, "findings.json", "detect", of_corpus)) as rest:
        candidates = ranking(audit, Query(DEFAULT)).candidates
        found = [{**own, "text": worded(own["text"], audit.wording)} for own in (*found, *rest())]
    name_field_shortcuts(found, candidates)
    name_features(found, candidates)
    found += [own.to_json() for own in beyond_length(workspace.corpus, candidates)]
    return found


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


def _with_sets(audit: OpenAudit, found: Ranking) -> Ranking:
    """The user's own sets stand before the first candidate that leans less."""
    candidates, corpus = list(found.candidates), audit.workspace.corpus

    def lean(own: Candidate) -> float:
        size = np.array(own.distinct or own.rows)
        return float(z_score((own.label_share or 0) * size, size, corpus.priors[corpus.classes.index(own.label)]))

    for own in (as_candidate(audit, f"<set:{name}>") for name in audit.workspace.verdicts.sets()):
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


def _with_risers(audit: OpenAudit, found: Ranking) -> Ranking:
    if audit.workspace.verdicts.sets() and not DETECTORS[found.method].has_profile:
        found = _with_sets(audit, found)
    if not DETECTORS[found.method].shows_risers:
        return found
    known = {candidate.term: candidate for candidate in found.candidates}
    first = {term: {"significant": True, "why": why} for term, why in _causes(audit).items()}
    first |= {term: {"new": True, "why": "took a repaired term's place"} for term in risers(audit)}
    leading = [replace(known.get(term) or as_candidate(audit, term), **facts) for term, facts in first.items()]  # type: ignore[arg-type]
    return replace(found, candidates=leading + [entry for entry in found.candidates if entry.term not in first])


def _causes(audit: OpenAudit) -> dict[str, str]:
    """Of the complaints, each with why it is listed."""
    workspace, name = audit.workspace, audit.models.default
    if name is None or not (complaints := kept_brief(workspace).complaints):
        return {}

    def traced() -> dict[str, str]:
        cause = cause_of(audit, complaints, name)
        return {it.term: f"drives {it.mended:,} of your complaints" for it in (cause.terms if cause else ())}

    with suppress(ModelAbsent):
        return dict(workspace.cache.json(f"causes-{digest(audit.models.key(name), complaints)}.json", "audit", traced))
    return {}


def _nothing_found(is_filter: bool) -> Message:
    if is_filter:
        return "No word is an outlier. Lower ", Option("sigma"), ", or list the best with ", Option("top", "20"), "."
    return "No term is significant at a false-discovery rate of 0.05: the best may be chance."


def _model_for(audit: OpenAudit, method: str, wanted: str | None) -> str | None:
    entry = DETECTORS[method]
    return (
        audit.models.resolve(wanted)
        if entry.needs_model or (entry.uses_model and (wanted or audit.models.default))
        else None
    )


def _input(audit: OpenAudit, model: str | None) -> DetectorInput:
    if model not in audit.detector_inputs:
        workspace = audit.workspace
        given = audit.detector_inputs[model] = DetectorInput(
            workspace.corpus,
            workspace.settings.preset,
            progress=workspace.progress,
            by_source=workspace.settings.reading.source is not None,
            spread=audit.models.resources.spread,
        )
        if model is not None:
            given.model, given.analysis = partial(audit.models.get, model), partial(audit.models.analysis, model)
    return audit.detector_inputs[model]
