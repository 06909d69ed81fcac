"""The audit, from Python."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, SupportsIndex

from despur import core

from .results import HeatMap, Table

Location = str | os.PathLike[str]


def audit(
    data: Any,
    labels: Any = None,
    *,
    test: Any = None,
    test_labels: Any = None,
    text: str | Sequence[str] = (),
    label: str | None = None,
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
) -> "Audit":
    """Reads a corpus, trains or takes a model, and ranks the candidates. The options are those of `despur audit`.

    `data` and `test` are each a path, a list of texts or of pairs with their `labels`, a dictionary of columns, a
    pandas, Polars or Arrow table, or a Hugging Face dataset. `model` is a name, None for no model, a scikit-learn
    estimator (fitted or not), or a function from a list of texts to an array of texts × labels of probabilities.

    >>> texts = ["great soup on the patio", "cold soup"] * 120
    >>> found = audit(texts, ["good", "bad"] * 120, model=None, workspace="example")
    >>> found.summary["corpus"]["labels"]
    {'bad': 120, 'good': 120}
    """
    spec, resources = _model(model, core.Resources(device).naming(vectors), label_map, vectors)
    columns = (text,) if isinstance(text, str) else tuple(text)
    options = core.ReadOptions(
        columns, label, source, tuple(map(str, labels_keep)), _named(positive), label_map=_pairs(label_map)
    )
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, "data.parquet"), Path(scratch, "test.parquet")]
        inputs = _inputs(data, labels, copies[0], test=False) + (
            [] if test is None else _inputs(test, test_labels, copies[1], test=True)
        )
        request = core.AuditRequest(
            inputs, options, spec, preset, split, seed, language, relevance=relevance, transient=copies
        )
        opened = core.Audit.create(_folder(workspace), request, resources)
    opened.summary()
    return Audit(opened)


def open(workspace: Location | None = None, *, model: Any = None, device: str = "auto") -> "Audit":
    """Opens a workspace. If it was audited with a Python model, pass that model again: none is ever stored."""
    return Audit(core.Audit.open(_folder(workspace), _model(model, core.Resources(device))[1]))


class Audit:
    """An open workspace, from `despur.audit` or `despur.open`. `despur -w WORKSPACE` opens the same one in the app."""

    def __init__(self, opened: "core.Audit") -> None:
        self._audit = opened

    @property
    def workspace(self) -> Path:
        return self._audit.workspace.folder

    @property
    def summary(self) -> dict[str, Any]:
        """The corpus, the model, the findings and the first candidates, as `despur audit --json` gives them."""
        return self._audit.summary()

    @property
    def verdicts(self) -> Table:
        verdicts = list(self._audit.filter.log.current().values())
        return Table(list(map(asdict, verdicts)), [core.verdict_sheet(verdicts, {})])

    def scan(
        self, method: str | None = None, *, top: int | None = None, sigma: float | None = None, cell: str | None = None
    ) -> Table:
        """Candidates, best first: the significant ones, or the `top` best."""
        ranking = self._audit.scan(method, top, sigma, cell)
        sheet = core.candidate_sheet(ranking.candidates, self._audit.filter.log.current(), ranking.note or "")
        return Table(ranking.to_json()["candidates"], [sheet], {"method": ranking.method, "note": ranking.note})

    def evidence(self, term: str) -> dict[str, Any]:
        """What `despur show` tells of a term; `summary` is the sentence."""
        evidence = self._audit.viewer.evidence(self._audit.filter.spell([term])[0])
        evidence.flips = self._audit.viewer.flips(evidence)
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
        return HeatMap(self._audit.viewer.explain(what, None if target is None else str(target), method, model))

    def mark(self, *terms: str | Iterable[str], verdict: str = "spurious", note: str | None = None) -> None:
        self._audit.filter.mark(_names(terms), verdict, note)

    def train(
        self,
        model: Any = "cnn",
        *,
        vectors: str | None = None,
        label_map: dict[Any, Any] | None = None,
        seed: int | None = None,
    ) -> dict[str, Any]:
        """Trains one more model, which becomes the default."""
        models = self._audit.models
        spec, models.resources = _model(model, models.resources.naming(vectors), label_map, vectors)
        return self._audit.train(spec or core.ModelSpec(), seed)

    def trial(
        self,
        *remedies: str | Iterable[str],
        filter: str | None = None,
        rate: float | None = None,
        keep: float | None = None,
        seeds: int = 3,
        evaluate: Iterable[Location] = (),
        model: str | None = None,
        choose_on: Location | None = None,
        by: str | Sequence[str] = (),
        positive: object = None,
        label_map: dict[Any, Any] | None = None,
    ) -> Table:
        """Retrains under each remedy, all by default. One row an arm, with each metric's mean and its `_sd`.

        `details` has the `outcome`, the `summary` in plain sentences, and every interval.
        """
        spec, self._audit.models.resources = _model(model, self._audit.models.resources)
        paths = tuple(map(Path, [evaluate] if isinstance(evaluate, str | os.PathLike) else evaluate))
        request = core.TrialRequest(
            *(_names(remedies), filter, None, rate, keep, seeds, paths),
            spec=spec,
            choose_on=None if choose_on is None else Path(choose_on),
            scoring=core.Scoring(core.ReadOptions(label_map=_pairs(label_map)), _names([by]), _named(positive)),
        )
        record = self._audit.trial(request)
        rows = [
            {"arm": arm.name, "role": arm.role}
            | {
                name + ending: value
                for name, own in arm.metrics.items()
                for ending, value in (("", own.mean), ("_sd", own.sd))
            }
            for arm in record.arms
        ]
        lines = [*core.summary_of(record), f"{core.outcome_title(record)} {record.reason}"]
        return Table(rows, core.trial_sheets(record), core.trial_json(record), lines)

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
    ) -> Table:
        """Models side by side on any rows, with or without labels. One row a model; `details` has the slices."""
        reading = core.ReadOptions(_names([text]), label, label_map=_pairs(label_map))
        scoring = core.Scoring(reading, _names([by]), _named(positive))
        with tempfile.TemporaryDirectory() as scratch:
            [given] = _inputs(data, labels, Path(scratch, "data.parquet"), test=False)
            found = self._audit.score(given, _names([models]), scoring, _names([terms]))
        rows = [{"id": own.id, "name": own.name, **own.metrics} for own in found.models]
        return Table(rows, list(core.score_sheets(found)), asdict(found), core.score_lines(found))

    def predict(self, data: Any, *, model: str | None = None) -> Table:
        """One row a text, with its `label` and its `scores`. `data` is as for `despur.audit`."""
        if isinstance(data, str) and not os.path.exists(data):  # noqa: PTH110
            raise core.InputError(f"There is no file {core.shortened(data, 60)!r}. For one text, give a list of it.")
        with tempfile.TemporaryDirectory() as scratch:
            [given] = _inputs(data, None, Path(scratch, "data.parquet"), test=False)
            rows = self._audit.predict(given.path, core.ReadOptions(), model)[1]
        shown = [[row["label"], core.percent(row["scores"][row["label"]])] for row in rows[:20]]
        return Table(rows, [core.Sheet("", ["Label", ">Chance"], shown, core.counted(len(rows), "row"))])

    def export(self, path: Location, remedy: str | None = None) -> dict[str, Any]:
        """Writes the training rows as the remedy repairs them, by default the recommended one. Returns the manifest."""
        return self._audit.export(Path(path), core.TrialRequest((remedy,) if remedy else ()))

    def report(self, path: Location, *, rows: bool = True) -> None:
        """Writes the audit as one page. Without `rows`, it holds no row of the corpus."""
        self._audit.report(Path(path), rows)

    def __repr__(self) -> str:
        return f"<despur.Audit of {core.counted(len(self._audit.corpus), 'row')} in {self.workspace}>"

    def _repr_html_(self) -> str:
        summary = self.summary
        about = core.corpus_lines(summary["corpus"]) + (
            core.model_lines(summary["model"], len(self._audit.corpus)) if summary["model"] else []
        )
        about += [finding["text"] for finding in summary["findings"] if finding["notable"]]
        return core.sheet_html(core.Sheet("", ["Audit"], [[line] for line in about])) + self.scan(top=20)._repr_html_()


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
    return core.default_workspace() if workspace is None else Path(workspace)


def _inputs(data: Any, labels: Any, copy: Path, test: bool) -> "list[core.Input]":
    if isinstance(data, str | os.PathLike):
        if not isinstance(labels, str | os.PathLike | None):
            raise core.InputError(
                "With a path, `labels` is the path of a file of labels. To name a column, use `label`."
            )
        return [core.Input(Path(data), None if labels is None else Path(labels), test)]
    if isinstance(data, list | tuple) and data and all(isinstance(path, Path) for path in data):
        return [core.Input(path, None, test) for path in data]
    if isinstance(labels, str):
        raise core.InputError(f"`labels` holds one label a text. To name a column, use label={labels!r}.")
    core.write_frame(data, labels, copy)
    return [core.Input(copy, None, test)]


def _model(
    model: Any, resources: "core.Resources", label_map: dict[Any, Any] | None = None, vectors: str | None = None
) -> "tuple[core.ModelSpec | None, core.Resources]":
    if model is None:
        return None, resources
    if not isinstance(model, str):
        name = "py:" + re.sub(r"\W", "", getattr(model, "__name__", type(model).__name__))
        model, resources = name, resources.supplying(name, model)
    return core.ModelSpec(model, vectors=vectors, label_map=_pairs(label_map)).without_idle_options(), resources.naming(
        model
    )
