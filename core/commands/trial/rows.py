"""Gathers the rows that a trial is judged on: the user's files, the held-out rows and the probes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.corpus.corpus import Corpus
from despur.core.corpus.task import Record
from despur.core.display import counted
from despur.core.errors import InputError, Option, warn
from despur.core.files.options import Input
from despur.core.models.spec import ModelSpec
from despur.core.proof.evidence import EvalSet, Kind
from despur.core.proof.held_out import HELD_OUT_ROWS, corpus_rows, sample_of_records, with_terms_scattered
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.shortcuts.probes import Probe, probes_for
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.trial.plan import TrialData
from despur.core.repair.trial.predictions import MOST_ROWS
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.log.lines import GENUINE
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, as_eval_file
from despur.core.workspace.rows.further_files import read_further, with_distinct_names

from .request import TrialRequest

# The production rows are halved, to choose the remedy and to report on it. Each half needs this many.
_LEAST_ROWS_A_HALF = 10


def further_paths(request: TrialRequest) -> list[Path]:
    """Return the user's files, each once, with the production rows first.

    If those were also scored as another file, the trial would report on the rows that chose the remedy.
    """
    paths = [request.production, *request.evaluate] if request.production else request.evaluate
    by_location: dict[Path, Path] = {}
    for path in paths:
        by_location.setdefault(path.resolve(), path)
    return list(by_location.values())


def read_files(project: Project, request: TrialRequest, brief: Brief) -> list[EvalFile]:
    """Read the user's files. The production rows come first: those of the request, or else those that are kept."""
    workspace = project.workspace
    paths = further_paths(request)
    live = live_model(project)
    files = with_distinct_names(
        [read_further(workspace, Input(path), request.scoring, model=live) for path in paths], paths
    )
    if request.production:
        production = files.pop(0)
    elif brief.production:
        production = as_eval_file(workspace.corpus, "production", brief.production)
    else:
        return files

    production = replace(production, chooses=True)
    if min(map(len, production.halves())) >= _LEAST_ROWS_A_HALF:
        return [production, *files]
    shared = counted(len(production) - len(production.unseen), "row")
    problem = (
        f"{production.name} has too few distinct rows of its own to choose on: {len(production.unseen):,}, "
        f"beside {shared} that the corpus has too."
    )
    if request.production:
        raise InputError(f"{problem} Give ", Option("production"), f" at least {2 * _LEAST_ROWS_A_HALF} labelled rows.")
    warn(problem)
    return files


def trial_data(
    project: Project, terms: tuple[str, ...], spec: ModelSpec, files: list[EvalFile], brief: Brief
) -> TrialData:
    """Gather all that a worker needs to train one model of the trial and to run it."""
    workspace = project.workspace
    corpus = workspace.corpus
    probes, neutral = probes_for(corpus, terms, workspace.verdicts.terms(GENUINE), project.spurious_labels(terms), None)
    taught = LabelledRows.of(corpus, brief.complaints, _choosing_records(files), terms)
    vectors = project.models.vectors(Recipe(spec))
    return TrialData(
        corpus=corpus,
        terms=terms,
        probes=probes,
        neutral=neutral,
        resources=project.models.resources,
        taught=taught,
        held_out=_held_out(corpus, taught, probes),
        relevance=workspace.settings.relevance,
        vectors=vectors,
        files=files,
        first_seed=workspace.settings.seed,
    )


def _choosing_records(files: Sequence[EvalFile]) -> list[Record]:
    """Return the half of the production rows that chooses the remedy."""
    records: list[Record] = []
    for file in files:
        if file.task:
            choosing, _ = file.halves()
            records += file.task.take(choosing).records(file.texts.take(choosing))
    return records


def _held_out(corpus: Corpus, taught: LabelledRows, probes: Sequence[Probe]) -> EvalSet:
    """Return the test and validation rows, which no arm learns from.

    Without production rows, the terms are scattered into them.
    """
    rows = sample_of_records(corpus, np.union1d(corpus.test, corpus.validation), MOST_ROWS)
    rows = taught.without_copies(corpus, rows)
    if taught.production:
        return corpus_rows(corpus, rows, HELD_OUT_ROWS, Kind.HELD_OUT)
    return with_terms_scattered(corpus, rows, probes)
