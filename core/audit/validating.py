"""Runs the tests of the explanations, and keeps their results for the app and the report."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, Option
from ..explain.deletion import word_deletion
from ..explain.explanatory_power import Summaries, explanatory_power, principal_map, summarise_rows
from ..explain.top_words import top_words
from ..workspace.files import atomic_write
from .opening import OpenAudit


def validate(
    audit: OpenAudit, model: str | None, deletion: bool, power: bool, vectors: Path | None = None
) -> dict[str, Any]:
    """With nothing asked for, all that the model allows."""
    name, both = audit.models.resolve(model), not (deletion or power or vectors)
    if audit.workspace.corpus.task.loss != "one":
        raise InputError(
            "The tests of the explanations need one label a row. Audit one label with ", Option("positive"), "."
        )
    results: dict[str, Any] = {"model": name}
    if deletion or both:
        results |= audit.workspace.cache.json(
            f"{audit.models.key(name)}-deletion.json", "audit", partial(_deletion, audit, name)
        )
    if power or (both and audit.models.spec(name).entry.is_quick):
        results |= audit.workspace.cache.json(
            f"{audit.models.key(name)}-epi.json", "audit", partial(_power, audit, name)
        )
    if vectors:
        _save_vectors(audit, name, vectors)
    return results


def stored_results(audit: OpenAudit, model: str) -> dict[str, Any]:
    found = (
        audit.workspace.cache.stored_json(f"{audit.models.key(model)}-{test}.json") for test in ("deletion", "epi")
    )
    return {key: value for own in found for key, value in (own or {}).items()}


def relevant_words(audit: OpenAudit, model: str, method: str | None, count: int) -> dict[str, list[tuple[str, float]]]:
    by_row = audit.models.spec(model).entry.is_bag_of_words
    return top_words(audit.workspace.corpus, audit.models.analysis(model, method), count, by_row)


def _deletion(audit: OpenAudit, name: str) -> dict[str, Any]:
    model, workspace = audit.models.get(name), audit.workspace
    occludes = workspace.settings.relevance == "occlusion" or not model.methods
    methods = ["occlusion", *model.methods[1:]] if occludes else model.methods
    return {"deletion": word_deletion(model, workspace.corpus, methods, workspace.progress)}


def _power(audit: OpenAudit, name: str) -> dict[str, Any]:
    summaries = _summaries(audit, name)
    indices = explanatory_power(summaries, audit.workspace.progress)
    points = principal_map(summaries, next(iter(indices))) | {"names": audit.workspace.corpus.label_names}
    return {"epi": indices, "epi_rows": len(summaries.rows), "map": points}


def _save_vectors(audit: OpenAudit, name: str, path: Path) -> None:
    """As .npz. A sparse matrix is stored as its three CSR arrays and its shape."""
    audit.workspace.check_output(path)
    summaries = _summaries(audit, name)
    arrays = {"rows": summaries.rows + 1, "labels": np.array(audit.workspace.corpus.task.spelled(summaries.rows))}
    for weighting, vectors in summaries.vectors.items():
        if isinstance(vectors, np.ndarray):
            arrays[weighting] = vectors
        else:
            arrays |= {f"{weighting}.{part}": getattr(vectors, part) for part in ("data", "indices", "indptr", "shape")}
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _summaries(audit: OpenAudit, name: str) -> Summaries:
    audit.workspace.progress("Making summary vectors", None)
    return summarise_rows(audit.models.get(name), audit.workspace.corpus)
