"""Audit: the one object that the Python API, the command line and the app drive."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .corpus.corpus import Corpus
from .corpus.labels import label_number
from .corpus.reading.options import Input, ReadOptions
from .corpus.texts import Texts
from .detect import DEFAULT, DETECTORS
from .detect.candidates import Candidate, Ranking
from .errors import InputError, require_choice, warn
from .evaluate.comparison import harm_clause
from .evaluate.recipes import Recipe, Treatment
from .evaluate.results import Trial, Turn
from .models import family_of
from .models.spec import ModelSpec, Resources
from .progress import Progress, silent
from .remedy import REMEDIES
from .workspace.history import History
from .workspace.models import Models
from .workspace.services import Services
from .workspace.workspace import Workspace, read_settings

if TYPE_CHECKING:
    from .evaluate.score import Score
    from .workspace.further_files import Scoring
    from .workspace.opening import AuditRequest
    from .workspace.trials import TrialRequest

LISTED = 20
_MOST_SIGNIFICANT = 50


def default_workspace() -> Path:
    return Path(os.environ.get("DESPUR_WORKSPACE") or "despur-workspace")


class Audit(Services):
    @classmethod
    def create(
        cls, folder: Path, request: AuditRequest, resources: Resources | None = None, progress: Progress = silent
    ) -> Self:
        from .workspace.opening import start_audit

        return cls(*start_audit(folder, request, resources or Resources(), progress))

    @classmethod
    def open(cls, folder: Path, resources: Resources | None = None, progress: Progress = silent) -> Self:
        workspace = Workspace(folder, read_settings(folder), progress)
        history = History(workspace)
        return cls(workspace, history, Models(workspace, history, resources or Resources()))

    @property
    def corpus(self) -> Corpus:
        return self.workspace.corpus

    def summary(self, top: int = LISTED) -> dict[str, Any]:
        corpus, model = self.corpus, self.models.default
        counts = np.bincount(corpus.labels, minlength=len(corpus.label_names)).tolist()
        sizes = {"rows": len(corpus), "train": len(corpus.train), "test": len(corpus.test)}
        return {
            "workspace": str(self.workspace.folder),
            "corpus": {
                **sizes,
                **self.workspace.settings.account,
                "labels": dict(zip(corpus.label_names, counts, strict=True)),
            },
            "model": self.models.summary(model) if model else None,
            "candidates": [candidate.to_json() for candidate in self.scan(top=top).candidates],
            "findings": self.scans.findings(),
        }

    def train(self, spec: ModelSpec, seed: int | None = None) -> dict[str, Any]:
        settings = self.workspace.settings
        recipe = Recipe(replace(spec, preset=settings.preset).located(), settings.seed if seed is None else seed)
        family_of(recipe.spec)
        self.models.resources.check_device()
        self.models.get(name := self.models.id_of(recipe), recipe)
        with self.workspace.editing() as current:
            current.make_default(name, recipe)
        self.scan()
        return self.models.summary(name)

    def scan(
        self,
        method: str | None = None,
        top: int | None = None,
        sigma: float | None = None,
        cell: str | None = None,
        model: str | None = None,
    ) -> Ranking:
        """The best `top` candidates. Without it: an outlier filter whole, or the first significant candidates."""
        query = self.scans.query(method, sigma, cell, top)
        ranking = self.scans.with_risers(self.scans.ranking(query, model), self.filter.log.current())
        chosen = [candidate for candidate in ranking.candidates if candidate.significant or candidate.new]
        if top is None and not DETECTORS[query.method].has_profile:
            chosen = chosen[:_MOST_SIGNIFICANT]
        note = ranking.note or (None if chosen else _nothing_found(query.method))
        return Ranking(ranking.method, chosen if top is None else ranking.candidates[:top], note)

    def candidates(self, method: str, sigma: float | None = None, cell: str | None = None) -> Ranking:
        """All that a method has ranked; with a `sigma`, only its outliers."""
        if sigma is not None:
            return self.scan(method, sigma=sigma, cell=cell)
        ranking = self.scans.with_risers(
            self.scans.ranking(self.scans.query(method, cell=cell)), self.filter.log.current()
        )
        significant = any(candidate.significant for candidate in ranking.candidates)
        return replace(ranking, note=ranking.note or (None if significant else "nothing is significant"))

    def with_folded(self, terms: Sequence[str]) -> list[str]:
        """The terms, and all that the default ranking folds together with them."""
        spelled = self.filter.spell(terms)
        candidates: list[Candidate] = self.scans.ranking(self.scans.query(DEFAULT)).candidates
        groups = [[entry.term, *entry.also] for entry in candidates]
        return list(
            dict.fromkeys(
                [*spelled, *(term for group in groups if not set(group).isdisjoint(spelled) for term in group)]
            )
        )

    def filter_terms(self, request: TrialRequest) -> tuple[str, ...]:
        if request.filter is None:
            return self.filter.terms()
        if not (
            terms := [
                entry.term for entry in self.scan(request.filter, sigma=request.sigma).candidates if entry.significant
            ]
        ):
            raise InputError(
                f"{request.filter} finds no outliers, so the filter is empty. Lower --sigma, or mark terms yourself."
            )
        return tuple(sorted(terms))

    def trial(self, request: TrialRequest) -> Trial:
        self.models.resources.check_device()
        return self.trials.run(request, self.filter_terms(request), self.filter.log.current())

    def confirmed_trial(self, request: TrialRequest) -> Trial:
        """Chooses the remedy with the CNN, which is quick, and tries only that one on the costly model."""
        chosen = self.trial(replace(request, spec=ModelSpec(), control="none"))
        if (remedy := chosen.recommended) is None:
            return chosen
        strength = {} if remedy == "dropout" else {"rate": None, "keep": None}
        return self.trial(replace(request, remedies=(remedy,), control="none", **strength))  # type: ignore[arg-type]

    def predict(
        self, path: Path, options: ReadOptions, model: str | None = None, out: Path | None = None
    ) -> tuple[Texts, list[dict[str, Any]]]:
        from .workspace.scores import predict_file

        return predict_file(self.workspace, self.models.get(self.models.resolve(model)), path, options, out)

    def score(self, given: Input, models: Sequence[str], scoring: Scoring, terms: Sequence[str] = ()) -> Score:
        """Sliced by the terms, or else by those of the filter."""
        from .workspace.scores import score_file

        sliced = self.filter.spell(terms) or sorted(self.filter.log.terms())
        return score_file(self.workspace, self.models, self.history, given, models, scoring, sliced)

    def risers(self) -> list[str]:
        return self.history.risers(self.filter.log.current())

    def turned_rows(self, trial: Trial) -> list[tuple[Turn, str]]:
        """The examples of a trial on this corpus, each with its text."""
        if not trial.turns or trial.corpus != self.workspace.settings.corpus_key:
            return []
        rows = np.array([own.row - 1 for own in trial.turns.examples], np.int64)
        texts = zip(*self.corpus.texts.take(rows).columns(), strict=True)
        return [(own, " ".join(fields)) for own, fields in zip(trial.turns.examples, texts, strict=True)]

    def treatment(self, request: TrialRequest) -> Treatment:
        """The one remedy asked for, on today's filter; or else what the last trial recommended, as it was tried."""
        if request.remedies:
            require_choice(request.remedies[0], REMEDIES, "remedy")
            trial = self.history.last()
            if request.filter is None and not self.filter.log.terms() and trial:
                return request.treatments(tuple(trial.terms))[0]
            return request.treatments(self.filter_terms(request))[0]
        if (trial := self.history.last()) is None:
            self.filter.terms()
            raise InputError("No trial has recommended a remedy yet. Run: despur trial, or name one with --remedy.")
        if trial.recommended is None:
            raise InputError(f"The last trial recommended no remedy. {trial.reason} Name one with --remedy.")
        return trial.recipes[trial.arm(trial.recommended).models[0]].treatment or Treatment()

    def export(self, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
        from .workspace.exports import export_repaired

        treatment = self.treatment(request)
        if trial := self.history.last():
            for arm in (arm for arm in trial.remedies if trial.recipes[arm.models[0]].treatment == treatment):
                for harm in arm.harms:
                    warn(f"In the last trial, {arm.name} did harm on {harm.file}: {harm_clause(harm, trial.positive)}.")
        return export_repaired(self.workspace, path, treatment, spreadsheet)

    def export_probes(self, path: Path, request: TrialRequest, spreadsheet: bool = False) -> dict[str, Any]:
        from .workspace.exports import export_probes

        return export_probes(self.workspace, path, self.filter_terms(request), spreadsheet)

    def plant(
        self, path: Path, test_path: Path, shape: str, label: str | None, share: float, words: Sequence[str], seed: int
    ) -> dict[str, Any]:
        from .evaluate.planting import plant
        from .workspace.exports import export_planted

        classes = self.corpus.classes
        number = len(classes) - 1 if label is None else label_number(classes, label)
        planted = plant(self.corpus, shape, number, share, words, seed)
        export_planted(self.workspace, path, test_path, planted)
        facts = {
            "shape": shape,
            "terms": list(planted.terms),
            "label": classes[number],
            "rows_changed": planted.changed,
        }
        return {"path": str(path), "test_path": str(test_path), **facts}

    def report(self, path: Path, rows: bool = True) -> None:
        from .report.page import write_report

        self.workspace.check_output(path)
        write_report(path, self, self.summary(top=40), rows)

    def save_model(self, folder: Path, model: str | None = None) -> str:
        """As an ordinary Hugging Face folder. Returns the model's id."""
        trial = self.history.last()
        name = self.models.resolve(model or (trial.recommended if trial and trial.model.startswith("hf:") else None))
        self.models.save_checkpoint(name, folder)
        return name


def _nothing_found(method: str) -> str:
    if DETECTORS[method].has_profile:
        return "No word is an outlier. Lower --sigma, or list the best with --top 20."
    return "No term is significant at a false-discovery rate of 0.05: the best may be chance."
