"""Runs the tests of the explanations, and keeps their results for the app and the report."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluate.deletion import word_deletion
from ..evaluate.explanatory_power import Summaries, explanatory_power, principal_map, summarise_rows
from ..explain.top_words import top_words
from .files import DAMAGED, read_json, whole
from .models import Models
from .workspace import Workspace

KEYS = ("deletion", "epi")


class Validation:
    def __init__(self, workspace: Workspace, models: Models) -> None:
        self._workspace, self._models = workspace, models

    def stored(self, model: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key in KEYS:
            with suppress(*DAMAGED):
                found |= read_json(self._workspace.derived / f"{model}-{key}.json")["value"]
        return found

    def deletion(self, name: str) -> dict[str, Any]:
        def measure() -> dict[str, Any]:
            model, own = self._models.get(name), self._workspace.settings.relevance
            methods = ["occlusion", *model.methods[1:]] if own == "occlusion" or not model.methods else model.methods
            return {"deletion": word_deletion(model, self._workspace.corpus, methods, self._workspace.progress)}

        return dict(self._workspace.cached_json(f"{name}-deletion.json", measure))

    def explanatory_power(self, name: str) -> dict[str, Any]:
        def measure() -> dict[str, Any]:
            summaries = self._summaries(name)
            indices = explanatory_power(summaries, self._workspace.progress)
            points = principal_map(summaries, next(iter(indices))) | {"names": self._workspace.corpus.label_names}
            return {"epi": indices, "epi_rows": len(summaries.rows), "map": points}

        return dict(self._workspace.cached_json(f"{name}-epi.json", measure))

    def save_vectors(self, name: str, path: Path) -> None:
        """As .npz. A sparse matrix is stored as its three CSR arrays and its shape."""
        self._workspace.check_output(path)
        summaries = self._summaries(name)
        arrays = {"rows": summaries.rows + 1, "labels": np.array(self._workspace.corpus.label_names)[summaries.labels]}
        for weighting, vectors in summaries.vectors.items():
            parts = ("data", "indices", "indptr", "shape")
            arrays |= (
                {weighting: vectors}
                if isinstance(vectors, np.ndarray)
                else {f"{weighting}.{part}": getattr(vectors, part) for part in parts}
            )
        with whole(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def top_words(self, name: str, method: str | None, count: int) -> dict[str, list[tuple[str, float]]]:
        is_bag = not self._models.recipes()[name].spec.name.startswith(("cnn", "hf:"))
        return top_words(self._workspace.corpus, self._models.analysis(name, method), count, by_row=is_bag)

    def _summaries(self, name: str) -> Summaries:
        self._workspace.progress("Making summary vectors", None)
        return summarise_rows(self._models.get(name), self._workspace.corpus)
