"""The audit, from Python."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, SupportsIndex

from despur import core

from .results import HeatMap, Table

Location = str | os.PathLike[str]

_FORM = ("encoding", "delimiter", "quote", "header", "sheet", "skip_bad_lines")
_TASK = ("threshold", "band", "prompt", "chosen", "rejected", "winner", "label_list", "predicted")
_TRAINING = ("epochs", "batch_size", "learning_rate", "instructions", "budget")


def audit(
    data: Any,
    labels: Any = None,
    *,
    test: Any = None,
    test_labels: Any = None,
    text: str | Sequence[str] = (),
    label: str | Sequence[str] | None = None,
    labels_keep: Iterable[object] = (),
    positive: object = None,
    source: str | None = None,
    model: Any = "cnn",
    label_map: dict[Any, Any] | None = None,
    vectors: str | None = None,
    preset: str | None = None,
    split: str = "random",
    language: str = "english",
    relevance: str | None = None,
    seed: int = 0,
    device: str = "auto",
    workspace: Location | None = None,
    file_map: dict[Any, dict[Any, Any]] | None = None,
    **options: Any,
) -> "Audit":
    """Reads a corpus, trains or takes a model, and ranks the candidates. The options are those of `despur audit`.

    `data` and `test` are each a path, a list of texts or of pairs with their `labels`, a dictionary of columns, a
    pandas, Polars or Arrow table, or a Hugging Face dataset. `model` is a name, None for no model, a scikit-learn
    estimator (fitted or not), or a function from a list of texts to an array of texts × labels of probabilities.
    `options` may say how a file is read (`encoding`, `delimiter`, `quote`, `header`, `sheet`, `skip_bad_lines`) and how
    the model is trained (`epochs`, `batch_size`, `learning_rate`). Scores take `threshold` and `band`, and preferences
    `prompt`, `chosen`, `rejected` and `winner`, which may be a list of raters' columns. A served model takes `budget`,
    an LLM the text of its `instructions`, and `predicted` names a column that stands for the model.

    >>> texts = ["great soup on the patio", "cold soup"] * 120
    >>> found = audit(texts, ["good", "bad"] * 120, model=None, workspace="example")
    >>> found.summary["corpus"]["labels"]
    {'bad': 120, 'good': 120}
    """
    form, training = _divided(options, (*_FORM, *_TASK), _TRAINING)
    model = f"{core.catalogue.COLUMN}:{form['predicted']}" if form.get("predicted") else model
    spec, allowed = _spec(model, label_map, vectors, training), _allowing(core.opening.Allowed(device), model, vectors)
    columns = _names([label or ()])
    if not isinstance(form.get("winner"), str | None):
        form["raters"] = tuple(form.pop("winner"))
    reading = core.auditing.ReadOptions(
        _names([text]),
        columns[0] if len(columns) == 1 else None,
        source,
        tuple(map(str, labels_keep)),
        _named(positive),
        label_map=_pairs(label_map),
        file_maps=tuple(f"{name}:{_pairs(own)}" for name, own in (file_map or {}).items()),
        label_columns=columns if len(columns) > 1 else (),
        **form,
    )
    with core.opening.scratch_folder() as scratch:
        copies = [Path(scratch, "data.parquet"), Path(scratch, "test.parquet")]
        inputs = _inputs(data, labels, copies[0], test=False) + (
            [] if test is None else _inputs(test, test_labels, copies[1], test=True)
        )
        request = core.auditing.AuditRequest(
            inputs, reading, spec, preset, split, seed, language, relevance=relevance, transient=copies
        )
        opened = core.auditing.start_audit(_folder(workspace), request, core.opening.Caller(allowed))
    core.auditing.summary(opened)
    return Audit(opened)


def fix(
    model: Any,
    errors: Location | Sequence[str] = (),
    *,
    should: object = None,
    production: Any = None,
    workspace: Location | None = None,
    device: str = "auto",
    **options: Any,
) -> Table:
    """Repairs a model without its training data: the `production` rows stand in for that.

    `model` is a folder, a name such as "hf:NAME", a fitted scikit-learn estimator or a function. The other arguments
    and the result are those of `Audit.fix`. Call it again with the same model and `reviewed` to give the labels.
    """
    model = os.fspath(model) if isinstance(model, os.PathLike) else model
    caller = core.opening.Caller(_allowing(core.opening.Allowed(device), model))
    with core.opening.scratch_folder() as scratch:
        reading = (options.get("text", ()), options.get("label"), options.get("label_map"))
        statement = _statement(errors, should, production, Path(scratch), *reading)
        opened = core.model_labelled.open_for_fix(_folder(workspace), _name_of(model), statement, caller)
    return Audit(opened).fix(errors, should=should, production=production, **options)


def open(workspace: Location | None = None, *, model: Any = None, device: str = "auto") -> "Audit":
    """Opens a workspace. If it was audited with a Python model, pass that model again: none is ever stored."""
    opened = core.opening.open_audit(
        _folder(workspace), core.opening.Caller(_allowing(core.opening.Allowed(device), model))
    )
    if model is not None and not isinstance(model, str):
        core.training.require_known(opened, _name_of(model))
    return Audit(opened)


class Audit:
    """An open workspace, from `despur.audit` or `despur.open`. `despur -w WORKSPACE` opens the same one in the app."""

    def __init__(self, opened: "core.opening.OpenAudit") -> None:
        self._audit = opened

    @property
    def workspace(self) -> Path:
        return core.opening.outline(self._audit).folder

    @property
    def summary(self) -> dict[str, Any]:
        """The corpus, the model, the findings and the first candidates, as `despur audit --json` gives them."""
        return core.auditing.summary(self._audit)

    @property
    def verdicts(self) -> Table:
        verdicts = list(core.judging.verdicts(self._audit).values())
        return Table([verdict.to_json() for verdict in verdicts], [core.report.verdict_sheet(verdicts, {})])

    def view(self, label: object) -> "Audit":
        """The same audit, with its candidates, new verdicts and figures narrowed to one label."""
        return Audit(core.opening.viewing(self._audit, str(label)))

    def scan(
        self, method: str | None = None, *, top: int | None = None, sigma: float | None = None, cell: str | None = None
    ) -> Table:
        """Candidates, best first: the significant ones, or the `top` best."""
        ranking = core.scanning.scan(self._audit, method, top, sigma, cell)
        sheet = core.report.candidate_sheet(
            ranking.candidates, core.judging.verdicts(self._audit), str(ranking.note or "")
        )
        return Table(ranking.to_json()["candidates"], [sheet], {"method": ranking.method, "note": ranking.note})

    def evidence(self, term: str) -> dict[str, Any]:
        """What `despur show` tells of a term; `summary` is the sentence."""
        evidence = core.viewing.evidence(self._audit, term)
        evidence.flips = core.viewing.flips(self._audit, evidence)
        return evidence.to_json()

    def explain(
        self,
        text: str | Sequence[str] | int,
        *,
        target: object = None,
        method: str | None = None,
        model: str | None = None,
    ) -> HeatMap:
        """Of a text, a pair of texts, or the row with that number. `model` is an id, or an arm of the last trial."""
        what = [text] if isinstance(text, str) else int(text) if isinstance(text, SupportsIndex) else text
        return HeatMap(core.viewing.explain(self._audit, what, None if target is None else str(target), method, model))

    def mark(
        self, *terms: str | Iterable[str], verdict: str = "spurious", note: str | None = None, remedy: str | None = None
    ) -> None:
        core.judging.mark(self._audit, _names(terms), verdict, note, remedy)

    def suggest(
        self,
        *terms: str | Iterable[str],
        describe: dict[Any, str] | None = None,
        top: int | None = None,
        model: str | None = "hf:google/flan-t5-base",
        mark_above: float | None = None,
    ) -> Table:
        """How likely each term is to be `spurious`, and the `reason`. With `model=None`, from the corpus alone."""
        descriptions = {str(label): text for label, text in (describe or {}).items()}
        request = core.suggesting.SuggestRequest(_names(terms), descriptions, top, model, mark_above)
        facts = (found := core.suggesting.suggest(self._audit, request)).to_json()
        return Table(facts.pop("suggestions"), [core.report.suggestion_sheet(found.suggestions)], facts, found.notes)

    def set(self, name: str, *terms: str | Iterable[str]) -> Table:
        """Defines the term <set:NAME>, if terms are given. One row a member, with its figures."""
        if terms:
            core.defining.define(self._audit, name, _names(terms))
        members = core.defining.members(self._audit, name)
        return Table(
            list(map(asdict, members)), [core.report.member_sheet(members, core.judging.verdicts(self._audit), "")]
        )

    def trace(self, errors: Location | Sequence[str], *, top: int | None = None) -> Table:
        """What drives the model's errors on a file, or on a list of texts that it gets wrong."""
        found = core.tracing.trace(
            self._audit, Path(errors) if isinstance(errors, str | os.PathLike) else errors, top=top
        )
        return Table(
            found.to_json()["candidates"], core.report.cause_sheets(found.causes, found.texts), {"note": found.note}
        )

    def train(
        self,
        model: Any = "cnn",
        *,
        vectors: str | None = None,
        label_map: dict[Any, Any] | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Trains one more model, which becomes the default. `options` are those of `despur.audit` for training."""
        spec = _spec(model, label_map, vectors, *_divided(options, _TRAINING))
        core.training.allow(self._audit, lambda allowed: _allowing(allowed, model, vectors))
        return core.training.train(self._audit, spec or core.training.ModelSpec(), seed)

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
    ) -> Table:
        """Repairs the live model, proves the result, and for a repair writes the folder `out`.

        `errors` is a file of rows that the model gets wrong, or a list of such texts, and `should` their right label.
        `production` is real traffic, in any form that `despur.audit` takes. If it has no labels, `details["review"]` is
        the path of a CSV of rows to label, which comes back as `reviewed`. No label may lose more recall than
        `tolerance`. There is one row a metric, with its `before` and `after`. `details` has the `outcome`, the `path`,
        and all else that `despur fix --json` gives.
        """
        with core.opening.scratch_folder() as scratch:
            statement = replace(
                _statement(errors, should, production, Path(scratch), text, label, label_map),
                goal=goal,
                required=_names([require]),
                positive=_named(positive),
                forget=forget,
                withdrawn=_names([withdraw]),
            )
            request = core.fixing.FixRequest(
                statement=statement, reviewed=_path(reviewed), out=_path(out), with_rows=rows, tolerance=tolerance
            )
            return _fix_table(core.fixing.fix(self._audit, request))

    def trial(
        self,
        *remedies: str | Iterable[str],
        filter: str | None = None,
        rate: float | None = None,
        keep: float | None = None,
        seeds: int | None = None,
        evaluate: Iterable[Location] = (),
        model: str | None = None,
        by: str | Sequence[str] = (),
        positive: object = None,
        label_map: dict[Any, Any] | None = None,
        sigma: float | None = None,
        add: Location | None = None,
        quick: bool = False,
        production: Location | None = None,
        goal: str | None = None,
        require: str | Sequence[str] = (),
        tolerance: float | None = None,
        **options: float,
    ) -> Table:
        """Retrains under each remedy, all by default. One row an arm, with each metric's mean and its `_sd`.

        `details` has the `outcome`, the `summary` in plain sentences, and every interval.
        """
        core.training.allow(self._audit, lambda allowed: _allowing(allowed, model))
        paths = tuple(map(Path, [evaluate] if isinstance(evaluate, str | os.PathLike) else evaluate))
        request = core.trials.TrialRequest(
            remedies=_names(remedies),
            filter=filter,
            sigma=sigma,
            options={"rate": rate, "keep": keep, **options},
            seeds=seeds,
            evaluate=paths,
            spec=_spec(model),
            add=None if add is None else Path(add),
            quick=quick,
            production=None if production is None else Path(production),
            tolerance=tolerance,
            goal=goal,
            required=_names([require]),
            scoring=core.scoring.Scoring(
                core.auditing.ReadOptions(label_map=_pairs(label_map)), _names([by]), _named(positive)
            ),
        )
        record = core.trials.run_trial(self._audit, request)
        arms = [
            {"arm": arm.name, "role": arm.role}
            | {
                name + ending: value
                for name, own in arm.metrics.items()
                for ending, value in (("", own.mean), ("_sd", own.sd))
            }
            for arm in record.arms
        ]
        lines = [*core.report.summary_of(record), f"{core.report.outcome_title(record)} {record.reason}"]
        return Table(arms, core.report.trial_sheets(record), core.report.trial_json(record), lines)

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
    ) -> Table:
        """Models side by side on any rows, with or without labels. One row a model; `details` has the slices.

        `out` gets the rows on which they differ. With labels, those that the second model breaks come first.
        """
        label = label if labels is None or isinstance(data, str | os.PathLike) else "label"
        reading = core.auditing.ReadOptions(_names([text]), label, label_map=_pairs(label_map))
        scoring = core.scoring.Scoring(reading, _names([by]), _named(positive))
        with core.opening.scratch_folder() as scratch:
            [given] = _inputs(data, labels, Path(scratch, "data.parquet"), test=False)
            found = core.scoring.score(self._audit, given, _names([models]), scoring, _names([terms]), out=_path(out))
        rows = [{"id": model.id, "name": model.name, **model.metrics} for model in found.score.models]
        return Table(
            rows, list(core.report.score_sheets(found)), core.report.score_json(found), core.report.score_lines(found)
        )

    def predict(self, data: Any, *, model: str | None = None) -> Table:
        """One row a text, with its `label` and its `scores`. `data` is as for `despur.audit`."""
        if isinstance(data, str) and not os.path.exists(data):  # noqa: PTH110
            raise core.InputError(
                f"There is no file {core.display.shortened(data, 60)!r}. For one text, give a list of it."
            )
        with core.opening.scratch_folder() as scratch:
            [given] = _inputs(data, None, Path(scratch, "data.parquet"), test=False)
            rows = core.scoring.predict(self._audit, given.path, core.auditing.ReadOptions(), model)[1]
        shown = [
            [row["label"], core.display.percent(core.display.chance_of(row["label"], row["scores"]))]
            for row in rows[:20]
        ]
        return Table(rows, [core.report.Sheet("", ["Label", ">Chance"], shown, core.display.counted(len(rows), "row"))])

    def export(
        self,
        path: Location,
        remedy: str | None = None,
        *,
        as_input: bool = False,
        round: int | None = None,
        all_rows: bool = False,
    ) -> dict[str, Any]:
        """Writes the training rows as the remedy repairs them, by default the recommended one. Returns the manifest."""
        return core.exporting.export_repaired(
            self._audit,
            Path(path),
            core.trials.TrialRequest(remedies=(remedy,) if remedy else ()),
            as_input=as_input,
            number=round,
            all_rows=all_rows,
        )

    def save(self, folder: Location, model: str | None = None) -> None:
        """Writes a model, by default the recommended repair, as a folder for `despur.load`."""
        core.saving.save(self._audit, Path(folder), model)

    def report(self, path: Location, *, rows: bool = True) -> None:
        """Writes the audit as one page. Without `rows`, it holds no row of the corpus."""
        core.reporting.write_report(self._audit, Path(path), rows)

    def __repr__(self) -> str:
        return (
            f"<despur.Audit of {core.display.counted(core.opening.row_count(self._audit), 'row')} in {self.workspace}>"
        )

    def _repr_html_(self) -> str:
        summary = self.summary
        about = core.report.corpus_lines(summary["corpus"]) + (
            core.report.model_lines(summary["model"], core.opening.row_count(self._audit)) if summary["model"] else []
        )
        about += [finding["text"] for finding in summary["findings"] if finding["notable"]]
        return (
            core.report.sheet_html(core.report.Sheet("", ["Audit"], [[line] for line in about]))
            + self.scan(top=20)._repr_html_()
        )


def _statement(
    errors: Location | Sequence[str],
    should: object,
    production: Any,
    scratch: Path,
    text: str | Sequence[str],
    label: str | None,
    label_map: dict[Any, Any] | None,
) -> "core.briefing.Statement":
    """Return the rows of a fix. Production rows that are not in a file are written to the scratch folder."""
    return core.briefing.Statement(
        errors=Path(errors) if isinstance(errors, str | os.PathLike) else None,
        texts=() if isinstance(errors, str | os.PathLike) else _names(errors),
        should=_named(should),
        production=None if production is None else _inputs(production, None, scratch / "data.parquet", False)[0].path,
        reading=core.auditing.ReadOptions(_names([text]), label, label_map=_pairs(label_map)),
    )


def _fix_table(record: "core.fixing.Fix") -> Table:
    figures = [
        {"metric": name, "before": value, "after": record.after.get(name)} for name, value in record.before.items()
    ]
    sheets = [*core.report.by_label_sheets(record), *([core.report.fix_sheet(record)] if figures else [])]
    return Table(figures, sheets, core.report.fix_json(record), core.report.fix_lines(record))


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)


def _names(given: Iterable[str | Iterable[str]]) -> tuple[str, ...]:
    """Given one by one, or in lists."""
    return tuple(name for own in given for name in ([own] if isinstance(own, str) else own))


def _named(label: object) -> str | None:
    return None if label is None else str(label)


def _pairs(label_map: dict[Any, Any] | None) -> str | None:
    """A label may be paired with a list of others."""
    lists = {
        ours: theirs if isinstance(theirs, list | tuple) else [theirs] for ours, theirs in (label_map or {}).items()
    }
    return ",".join(f"{ours}={name}" for ours, theirs in lists.items() for name in theirs) or None


def _folder(workspace: Location | None) -> Path:
    return core.opening.default_workspace() if workspace is None else Path(workspace)


def _inputs(data: Any, labels: Any, copy: Path, test: bool) -> "list[core.auditing.Input]":
    if isinstance(data, str | os.PathLike):
        if not isinstance(labels, str | os.PathLike | None):
            raise core.InputError(
                "With a path, `labels` is the path of a file of labels. To name a column, use `label`."
            )
        return [core.auditing.Input(Path(data), None if labels is None else Path(labels), test)]
    if isinstance(data, list | tuple) and data and all(isinstance(path, Path) for path in data):
        return [core.auditing.Input(path, None, test) for path in data]
    if isinstance(labels, str):
        raise core.InputError(f"`labels` holds one label a text. To name a column, use label={labels!r}.")
    core.peeking.write_frame(data, labels, copy)
    return [core.auditing.Input(copy, None, test)]


def _spec(
    model: Any,
    label_map: dict[Any, Any] | None = None,
    vectors: str | None = None,
    training: dict[str, Any] | None = None,
) -> "core.training.ModelSpec | None":
    if model is None:
        return None
    spec = core.training.ModelSpec(_name_of(model), vectors=vectors, label_map=_pairs(label_map), **training or {})
    return spec.without_idle_options()


def _allowing(allowed: "core.opening.Allowed", model: Any, vectors: str | None = None) -> "core.opening.Allowed":
    if model is None or isinstance(model, str):
        return allowed.naming(model, vectors)
    return allowed.supplying(_name_of(model), model).naming(_name_of(model), vectors)


def _name_of(model: Any) -> str:
    return (
        model if isinstance(model, str) else "py:" + re.sub(r"\W", "", getattr(model, "__name__", type(model).__name__))
    )


def _divided(options: dict[str, Any], *kinds: Sequence[str]) -> list[dict[str, Any]]:
    if unknown := options.keys() - {name for names in kinds for name in names}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return [{name: options[name] for name in names if name in options} for names in kinds]
