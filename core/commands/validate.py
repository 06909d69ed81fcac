"""`despur validate`: tests the explanations, and keeps the results for the app and the report."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from despur.core.errors import InputError, Option
from despur.core.explain.deletion import word_deletion
from despur.core.explain.explanatory_power import Summaries, explanatory_power, principal_map, summarise_rows
from despur.core.explain.validation import Validation
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import atomic_write

from .options import ModelChoice
from .request import About


@dataclass(frozen=True, kw_only=True)
class ValidateRequest(ModelChoice):
    """Test the explanations of a model. With no test named, all that the model allows are run."""

    COMMAND: ClassVar[str] = "validate"

    deletion: Annotated[bool, About("Delete words in order of relevance.")] = False
    epi: Annotated[bool, About("The explanatory power index of the summary vectors.")] = False
    save_vectors: Annotated[Path | None, About("Also save the summary vectors.", "FILE.npz", is_output=True)] = None


def validate(project: Project, request: ValidateRequest) -> Validation:
    """Run the tests, or take their results from the cache."""
    model_id = project.models.resolve(request.model)
    if project.workspace.corpus.task.loss != "one":
        raise InputError(
            "The tests of the explanations need one label a row. Audit one label with ", Option("positive"), "."
        )
    runs_all = not (request.deletion or request.epi or request.save_vectors)
    cache = project.workspace.cache
    key = project.models.key(model_id)

    results: Validation = {"model": model_id}
    if request.deletion or runs_all:
        results |= cache.json(f"{key}-deletion.json", partial(_deletion_test, project, model_id))
    if request.epi or (runs_all and project.models.spec(model_id).entry.is_quick):
        results |= cache.json(f"{key}-epi.json", partial(_power_test, project, model_id))
    if request.save_vectors:
        _save_vectors(project, model_id, request.save_vectors)
    return results


def stored_results(project: Project, model_id: str) -> Validation:
    """Return the results of those tests that have been run on a model. Nothing is computed."""
    key = project.models.key(model_id)
    results: Validation = {}
    for test in ("deletion", "epi"):
        if stored := project.workspace.cache.stored_json(f"{key}-{test}.json"):
            results |= stored
    return results


def _deletion_test(project: Project, model_id: str) -> Validation:
    """Delete words in the order of each method's relevance, and return what that does to the predictions."""
    workspace = project.workspace
    model = project.models.get(model_id)
    uses_occlusion = workspace.settings.relevance == "occlusion" or not model.methods
    methods = ["occlusion", *model.methods[1:]] if uses_occlusion else model.methods
    return {"deletion": word_deletion(model, workspace.corpus, methods, workspace.progress)}


def _power_test(project: Project, model_id: str) -> Validation:
    """Return the explanatory power index of each weighting of the summary vectors, with a map of the first."""
    summaries = _summaries(project, model_id)
    indices = explanatory_power(summaries, project.workspace.progress)
    first_weighting = next(iter(indices))
    points = principal_map(summaries, first_weighting, project.workspace.corpus.label_names)
    return {"epi": indices, "epi_rows": len(summaries.rows), "map": points}


def _save_vectors(project: Project, model_id: str, path: Path) -> None:
    """Write the summary vectors as .npz. A sparse matrix is stored as its three CSR arrays and its shape."""
    project.workspace.check_output(path)
    summaries = _summaries(project, model_id)
    labels = project.workspace.corpus.task.spelled(summaries.rows)
    arrays = {"rows": summaries.rows + 1, "labels": np.array(labels)}
    for weighting, vectors in summaries.vectors.items():
        if isinstance(vectors, np.ndarray):
            arrays[weighting] = vectors
        else:
            arrays |= {f"{weighting}.{part}": getattr(vectors, part) for part in ("data", "indices", "indptr", "shape")}
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _summaries(project: Project, model_id: str) -> Summaries:
    project.workspace.progress("Making summary vectors", None)
    return summarise_rows(project.models.get(model_id), project.workspace.corpus)
