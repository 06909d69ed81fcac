"""Rankings and findings, computed once and stored."""

import copy
from collections.abc import Container
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..corpus.labels import label_number
from ..corpus.matching import find
from ..detect import DEFAULT, DETECTORS, detector
from ..detect.candidates import DEFAULT_SIGMA, DEPTH, Candidate, Query, Ranking
from ..detect.scene import Scene
from ..detect.statistics import z_score
from ..errors import InputError, listed, require_choice
from .files import digest, read_json, write_json
from .history import History
from .models import Models
from .workspace import Workspace

if TYPE_CHECKING:
    from ..detect.profile import Profile

PROFILED = [name for name, entry in DETECTORS.items() if entry.has_profile]


class Scans:
    def __init__(self, workspace: Workspace, models: Models, history: History) -> None:
        self._workspace, self._models, self._history = workspace, models, history
        self._scenes: dict[str | None, Scene] = {}

    def query(
        self, method: str | None, sigma: float | None = None, cell: str | None = None, top: int | None = None
    ) -> Query:
        name = require_choice(method or ("lrp" if cell else DEFAULT), DETECTORS, "method")
        entry = DETECTORS[name]
        if sigma is not None and not entry.has_profile:
            raise InputError(f"--sigma is for the outlier filters. Add --method with one of: {listed(PROFILED)}.")
        if sigma is not None and not 0 <= sigma < np.inf:
            raise InputError("--sigma counts standard deviations, and must be 0 or more.")
        if cell is not None and not (entry.has_profile and entry.needs_model):
            raise InputError("--cell is for the filters that pool relevance. Use --method lrp, sa or occlusion.")
        return Query(
            name,
            DEFAULT_SIGMA if sigma is None else sigma,
            None if cell is None else self.cell(cell),
            max(top or 0, DEPTH),
        )

    def cell(self, spelled: str) -> tuple[int, int]:
        """A label may have a colon in it, so every colon is tried."""
        classes, problem = self._workspace.corpus.classes, None
        for at in (at for at, character in enumerate(spelled) if character == ":"):
            try:
                return label_number(classes, spelled[:at]), label_number(classes, spelled[at + 1 :])
            except InputError as error:
                problem = error
        raise problem or InputError(f"A cell is written TRUE:PREDICTED, as in --cell '{classes[0]}:{classes[1]}'.")

    def ranking(self, query: Query, model: str | None = None) -> Ranking:
        name = self._model_for(query.method, model)
        file = f"scan-{digest(asdict(query), name, self._workspace.settings.relevance)}.json"
        return self._workspace.cached(
            file,
            lambda path: Ranking.from_json(read_json(path)),
            lambda: detector(query.method).rank(self._scene(name), query),
            lambda path, ranking: write_json(path, ranking.to_json()),
        )

    def with_risers(self, ranking: Ranking, judged: Container[str]) -> Ranking:
        """Puts first, marked as new, what took the filter's place in the last trial."""
        risers = self._history.risers(judged) if ranking.method == DEFAULT else []
        known = {candidate.term: candidate for candidate in ranking.candidates}
        new = [replace(known.get(term) or self.candidate(term), new=True) for term in risers]
        return replace(ranking, candidates=new + [entry for entry in ranking.candidates if entry.term not in risers])

    def candidate(self, term: str) -> Candidate:
        """Any term as a candidate without a score."""
        corpus = self._workspace.corpus
        rows = corpus.in_training(find(corpus.tokens, term).rows)
        counts = np.bincount(corpus.labels[rows], minlength=len(corpus.classes))
        label = int(z_score(counts, counts.sum(), corpus.label_sizes / len(corpus.train)).argmax())
        share = float(counts[label] / len(rows)) if len(rows) else None
        return Candidate(
            term, corpus.classes[label], 0.0, len(rows), False, [], share, len(np.unique(corpus.groups[rows]))
        )

    def profile(self, query: Query, model: str | None = None) -> "Profile":
        module: Any = detector(require_choice(query.method, PROFILED, "outlier filter"))
        return module.profile(self._scene(self._model_for(query.method, model)), query)

    def thesis_profiles(self) -> dict[str, "Profile"]:
        """The three filters, or two without a model. The third pools by whatever relevance the workspace uses."""
        pooled = [self._models.method_of(self._models.default)] if self._models.default else []
        return {method: self.profile(Query(method)) for method in ("ncof", "tfidf", *pooled)}

    def findings(self) -> list[dict[str, Any]]:
        from ..detect.findings import name_field_shortcuts

        workspace, model = self._workspace, self._models.default
        found = copy.deepcopy(workspace.cached_json("findings.json", self._corpus_findings))
        if any(finding["kind"] == "field" for finding in found):
            name_field_shortcuts(found, self.ranking(Query(DEFAULT)).candidates)
        return [workspace.cached_json(f"leakage-{model}.json", partial(self._leakage, model)), *found]

    def _corpus_findings(self) -> list[dict[str, Any]]:
        from ..detect.findings import conflicts, giveaways

        self._workspace.progress("Looking at the corpus as a whole", None)
        corpus = self._workspace.corpus
        return [finding.to_json() for finding in (conflicts(corpus), *giveaways(corpus, corpus.others))]

    def _leakage(self, model: str | None) -> dict[str, Any]:
        from ..detect.findings import leakage

        settings = self._workspace.settings
        can_regroup = settings.split != "grouped" and not any(source.test for source in settings.sources)
        return leakage(
            self._workspace.corpus, self._models.analysis(model).predictions if model else None, can_regroup
        ).to_json()

    def _model_for(self, method: str, wanted: str | None) -> str | None:
        if DETECTORS[method].needs_model or (method == DEFAULT and (wanted or self._models.default)):
            return self._models.resolve(wanted)
        return None

    def _scene(self, model: str | None) -> Scene:
        if model not in self._scenes:
            workspace = self._workspace
            scene = self._scenes[model] = Scene(
                workspace.corpus, workspace.settings.preset, progress=workspace.progress
            )
            if model is not None:
                scene.model, scene.analysis = partial(self._models.get, model), partial(self._models.analysis, model)
        return self._scenes[model]
