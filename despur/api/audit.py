"""An open workspace, with a method for each command. Further `options` of a method are those of its command."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, SupportsIndex

from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.check.command import run_check
from despur.core.commands.check.request import CheckRequest
from despur.core.commands.explain.command import ExplainRequest, explain
from despur.core.commands.export.command import export
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.fix.command import fix
from despur.core.commands.history import history, trial_of_round
from despur.core.commands.mark import NO_VERDICT, MarkRequest, mark
from despur.core.commands.predict import PredictRequest, predict
from despur.core.commands.report import ReportRequest, write_report
from despur.core.commands.save import SaveRequest, save
from despur.core.commands.scan.command import ScanRequest, scan
from despur.core.commands.scan.errors import trace_errors
from despur.core.commands.score import ScoreRequest, score
from despur.core.commands.set import SetRequest, change_set, set_members
from despur.core.commands.show import evidence_of, flips_of
from despur.core.commands.suggest.command import SuggestRequest, suggest
from despur.core.commands.suggest.language_models import LANGUAGE_MODEL
from despur.core.commands.train import TrainRequest, train
from despur.core.commands.trial.command import estimate, run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import counted, shortened
from despur.core.errors import InputError
from despur.core.report.corpus_figures import candidate_sheet, cause_sheets, corpus_lines, member_sheet, verdict_sheet
from despur.core.report.figures import Sheet
from despur.core.report.fix_summary import fix_json
from despur.core.report.html import sheet_html
from despur.core.report.model_figures import model_lines
from despur.core.report.suggestion_figures import suggestion_sheet
from despur.core.report.trial_figures import history_sheet
from despur.core.report.trial_summary import trial_json
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import scratch_folder
from despur.results import HeatMap, Table

from .arguments import (
    Location,
    allowing,
    as_files,
    as_one_file,
    complaint_options,
    fix_request,
    flattened,
    is_location,
    model_name,
    training_options,
)
from .tables import check_table, fix_table, prediction_table, score_table, trial_table


class Audit:
    """An open workspace, from `despur.audit` or `despur.open`. `despur -w WORKSPACE` opens the same one in the app."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @property
    def workspace(self) -> Path:
        """The folder in which the work is kept."""
        return self._project.folder

    @property
    def summary(self) -> dict[str, Any]:
        """The corpus, the model, the findings and the first candidates, as `despur audit --json` gives them."""
        return audit_summary(self._project).to_json()

    @property
    def verdicts(self) -> Table:
        """One row a judged term."""
        verdicts = list(self._project.verdicts().values())
        return Table([verdict.to_json() for verdict in verdicts], [verdict_sheet(verdicts, {})])

    def view(self, label: object) -> "Audit":
        """Return the same audit, with its candidates, new verdicts and figures narrowed to one label."""
        return Audit(self._project.viewing(str(label)))

    def scan(
        self,
        method: str | None = None,
        *,
        top: int | None = None,
        sigma: float | None = None,
        cell: str | None = None,
        model: str | None = None,
    ) -> Table:
        """Return the candidates, best first: the significant ones, or the `top` best."""
        ranking = scan(self._project, ScanRequest.of(method=method, top=top, sigma=sigma, cell=cell, models=model))
        sheet = candidate_sheet(ranking.candidates, self._project.verdicts(), str(ranking.note or ""))
        return Table(ranking.to_json()["candidates"], [sheet], {"method": ranking.method, "note": ranking.note})

    def evidence(self, term: str) -> dict[str, Any]:
        """Return what `despur show` tells of a term; `summary` is the sentence."""
        evidence = evidence_of(self._project, term)
        evidence.flips = flips_of(self._project, evidence)
        return evidence.to_json()

    def explain(
        self,
        text: str | Sequence[str] | int,
        *,
        target: object = None,
        method: str | None = None,
        model: str | None = None,
    ) -> HeatMap:
        """Explain a text, a pair of texts, or the row with that number. `model` is an id, or a remedy of a trial."""
        subject = {"row": int(text)} if isinstance(text, SupportsIndex) else {"text": text}
        request = ExplainRequest.of(**subject, target=target, method=method, models=model)
        return HeatMap(explain(self._project, request).heat_map)

    def mark(
        self, *terms: str | Iterable[str], verdict: str = "spurious", note: str | None = None, remedy: str | None = None
    ) -> None:
        """Judge terms as "spurious", "genuine" or "unsure". The verdict "none" takes one away."""
        mark(
            self._project, MarkRequest(terms=flattened(terms), verdict=verdict or NO_VERDICT, note=note, remedy=remedy)
        )

    def suggest(
        self,
        *terms: str | Iterable[str],
        describe: dict[Any, str] | None = None,
        top: int | None = None,
        model: str | None = LANGUAGE_MODEL,
        mark_above: float | None = None,
    ) -> Table:
        """Say how likely each term is to be `spurious`, and the `reason`. With `model=None`, from the corpus alone."""
        request = SuggestRequest(
            terms=flattened(terms),
            describe=tuple(f"{label}={text}" for label, text in (describe or {}).items()),
            top=top,
            model=model,
            no_model=model is None,
            mark_above=mark_above,
        )
        suggested = suggest(self._project, request)
        facts = suggested.to_json()
        return Table(facts.pop("suggestions"), [suggestion_sheet(suggested.suggestions)], facts, suggested.notes)

    def set(self, name: str, *terms: str | Iterable[str]) -> Table:
        """Define the term <set:NAME>, if terms are given. There is one row a member, with its figures."""
        change_set(self._project, SetRequest(name=name, terms=flattened(terms)))
        figures = set_members(self._project, name)
        return Table(list(map(asdict, figures)), [member_sheet(figures, self._project.verdicts(), "")])

    def trace(self, errors: Location | Sequence[str], *, top: int | None = None, **options: Any) -> Table:
        """Return what drives the model's errors on a file, or on a list of texts that it gets wrong."""
        traced = trace_errors(self._project, ScanRequest.of(**complaint_options(errors), top=top, **options))
        return Table(traced.to_json()["candidates"], cause_sheets(traced.causes, traced.texts), {"note": traced.note})

    def train(
        self,
        model: Any = "cnn",
        *,
        vectors: str | None = None,
        label_map: dict[Any, Any] | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Train one more model, which becomes the default. `options` are those of `despur.audit` for training."""
        request = TrainRequest.of(
            model=model_name(model), vectors=vectors, label_map=label_map, seed=seed, **training_options(options)
        )
        self._project.allow(lambda resources: allowing(resources, model, vectors))
        return dict(train(self._project, request))

    def fix(
        self,
        errors: Location | Sequence[str] = (),
        *,
        should: object = None,
        production: Any = None,
        reviewed: Location | None = None,
        goal: str | None = None,
        require: str | Sequence[str] = (),
        out: Location | None = None,
        rows: bool = True,
        positive: object = None,
        text: str | Sequence[str] = (),
        label: str | None = None,
        label_map: dict[Any, Any] | None = None,
        forget: bool = False,
        withdraw: str | Sequence[str] = (),
        tolerance: float | None = None,
        **options: Any,
    ) -> Table:
        """Repair the live model, prove the result, and for a repair write the folder `out`.

        `errors` is a file of rows that the model gets wrong, or a list of such texts, and `should` their right label.
        `production` is real traffic, in any form that `despur.audit` takes. If it has no labels, `details["review"]` is
        the path of a CSV of rows to label, which comes back as `reviewed`. No label may lose more recall than
        `tolerance`. There is one row a metric, with its `before` and `after`. `details` has the `outcome`, the `path`,
        and all else that `despur fix --json` gives.
        """
        with scratch_folder() as scratch:
            request = fix_request(
                errors,
                production,
                scratch,
                rows,
                should=should,
                reviewed=reviewed,
                goal=goal,
                require=require,
                out=out,
                positive=positive,
                text=text,
                label=label,
                label_map=label_map,
                forget=forget,
                withdraw=withdraw,
                tolerance=tolerance,
                **options,
            )
            return fix_table(fix(self._project, request))

    def trial(self, *remedies: str | Iterable[str], model: str | None = None, **options: Any) -> Table:
        """Retrain under each remedy, all by default. There is one row an arm, with each metric's mean and its `_sd`.

        `options` are those of `despur trial`, such as `seeds`, `production`, `goal`, `require` and `rate`; `evaluate`
        names further files to score on. `details` has the `outcome`, the `summary` in plain sentences, and every
        interval.
        """
        request = TrialRequest.of(remedies=flattened(remedies), model=model, **options)
        self._project.allow(lambda resources: resources.naming(*request.named_models))
        if request.estimate:
            cost = estimate(self._project, request)
            return Table([asdict(cost)], [], asdict(cost), [str(cost)])
        return trial_table(run_trial(self._project, request))

    def history(self, round: int | None = None) -> Table:
        """Return one row a trial, with the fixes in `details["fixes"]`. With a number, return that trial again."""
        if round is not None:
            return trial_table(trial_of_round(self._project, round))
        so_far = history(self._project)
        sheets = [history_sheet(so_far.trials)] if so_far.trials else []
        return Table(list(map(trial_json, so_far.trials)), sheets, {"fixes": list(map(fix_json, so_far.fixes))})

    def check(
        self,
        model: Location | None = None,
        *,
        data: Location | Sequence[Location] = (),
        evaluate: Location | Sequence[Location] = (),
        require: str | Sequence[str] = (),
        **options: Any,
    ) -> Table:
        """Test a model of this workspace, or new `data`. The arguments and the result are those of `despur.check`."""
        request = CheckRequest.of(models=model, paths=data, evaluate=evaluate, require=require, **options)
        return check_table(run_check(self._project.folder, request, self._project.caller))

    def score(
        self,
        data: Any,
        labels: Any = None,
        *,
        models: str | Sequence[str] = (),
        by: str | Sequence[str] = (),
        terms: str | Sequence[str] = (),
        positive: object = None,
        text: str | Sequence[str] = (),
        label: str | None = None,
        label_map: dict[Any, Any] | None = None,
        out: Location | None = None,
        **options: Any,
    ) -> Table:
        """Set models side by side on any rows, with or without labels. One row a model; `details` has the slices.

        `out` gets the rows on which they differ. With labels, those that the second model breaks come first.
        """
        if labels is not None and not is_location(data):
            label = "label"
        with scratch_folder() as scratch:
            [path], label_files = as_files(data, labels, scratch / "data.parquet")
            request = ScoreRequest.of(
                path=path,
                labels=label_files[0] if label_files else None,
                models=models,
                by=by,
                terms=terms,
                positive=positive,
                text=text,
                label=label,
                label_map=label_map,
                out=out,
                **options,
            )
            return score_table(score(self._project, request))

    def predict(self, data: Any, *, model: str | None = None, **options: Any) -> Table:
        """Return one row a text, with its `label` and its `scores`. `data` is as for `despur.audit`."""
        # Unlike Path.exists, this does not fail on a text that is too long for a name.
        if isinstance(data, str) and not os.path.exists(data):  # noqa: PTH110
            raise InputError(f"There is no file {shortened(data, 60)!r}. For one text, give a list of it.")
        with scratch_folder() as scratch:
            request = PredictRequest.of(path=as_one_file(data, scratch / "data.parquet"), models=model, **options)
            return prediction_table(predict(self._project, request).predictions)

    def export(
        self,
        path: Location,
        remedy: str | None = None,
        *,
        as_input: bool = False,
        round: int | None = None,
        all_rows: bool = False,
        **options: Any,
    ) -> dict[str, Any]:
        """Write the training rows as the remedy repairs them, by default the recommended one. Return the manifest."""
        request = ExportRequest.of(
            out=path, remedy=remedy, as_input=as_input, round=round, all_rows=all_rows, **options
        )
        return export(self._project, request).to_json()

    def save(self, folder: Location, model: str | None = None, *, rows: bool = True) -> None:
        """Write a model, by default the latest repair, as a folder for `despur.load`."""
        save(self._project, SaveRequest.of(folder=folder, models=model, no_rows=not rows))

    def report(self, path: Location, *, rows: bool = True) -> None:
        """Write the audit as one page. Without `rows`, it holds no row of the corpus."""
        write_report(self._project, ReportRequest.of(out=path, no_rows=not rows))

    def __repr__(self) -> str:
        return f"<despur.Audit of {counted(self._project.row_count, 'row')} in {self.workspace}>"

    def _repr_html_(self) -> str:
        summary = audit_summary(self._project)
        lines = corpus_lines(summary.corpus)
        if summary.model:
            lines += model_lines(summary.model, self._project.row_count)
        lines += [str(finding.text) for finding in summary.findings if finding.notable]
        return sheet_html(Sheet("", ["Audit"], [[line] for line in lines])) + self.scan(top=20)._repr_html_()
