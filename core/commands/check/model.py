"""The part of `check` that holds a model to what a workspace keeps: complaints, bounds and the live model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.options import Input
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import EvalSet, Kind, of_kind
from despur.core.proof.goal import MENDED, RELIANCE, Goal
from despur.core.proof.keeping import bound_results, complaint_counts
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.metrics.records import TEST_ROWS
from despur.core.proof.shortcuts.probes import make_probes
from despur.core.repair.fix.contest import sets_of_a_fix
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.report.narrator import bound_check, checks_of, complaints_check
from despur.core.workspace.given_rows import live_model
from despur.core.workspace.models.comparison import learning_of, side_by_side, with_traffic
from despur.core.workspace.models.deployed import saved_fixes
from despur.core.workspace.models.rulings import Ruling
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, read_brief, without_training_rows
from despur.core.workspace.rows.further_files import ScoringOptions, read_further, require_columns
from despur.core.workspace.workspace import Workspace

from .bounds import file_checks, unseen_rows
from .earlier_rounds import with_rulings
from .gate import Findings
from .request import ExtraTests
from .terms import CheckSubject


def check_model(
    project: Project, subject: CheckSubject, against: str | None, extra: ExtraTests, term_tests: Sequence[Check]
) -> Findings:
    """Return the tests of the terms, and the model's other tests.

    A model from elsewhere, or one that is set `against` another, must pass the claims of a fix. A remedy's own claims
    were tested by its trial or its fix, and what failed there fails here.
    """
    model_id = str(subject.model)
    kept = read_brief(project.workspace)
    brief = replace(kept, positive=extra.scoring.positive or kept.positive)
    goal = replace(brief.goal(project.workspace, extra.tolerance), metric=MENDED, is_gate=True)
    is_compared = not extra.only_bounds and (against is not None or project.models.is_from_elsewhere(model_id))
    if extra.files and not (goal.bounds or is_compared):
        raise InputError(f"Say what {extra.files[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    live_id = _live_model_id(project, model_id, against, is_compared)
    matchup = _Matchup(project, live_id, model_id, brief, goal)

    files = _read_files(project, model_id, extra)
    checks = list(_given_bound_checks(matchup, extra, files))
    if brief.missing and (is_compared or goal.bounds):
        why = f"this copy of the workspace lacks the rows of {listed(brief.missing)}"
        checks.append(Check.unknown(CheckKind.GOAL if is_compared else CheckKind.BOUND, "production rows", why))

    if is_compared:
        file_sets = [unseen_rows(file) for path, file in files.items() if path]
        claims, by_label = _claims_of_a_fix(matchup, file_sets, term_tests)
        return [*claims, *checks], by_label
    if brief.complaints or goal.bounds:
        file_sets = [unseen_rows(file) for path, file in files.items() if path in extra.files]
        checks += _brief_checks(matchup, file_sets, subject.ruling, extra.only_bounds)
    checks = [*term_tests, *checks]
    if subject.ruling is None:
        return checks, []
    if not extra.only_bounds:
        checks = with_rulings(project, subject, subject.ruling, checks)
    return checks, subject.ruling.by_label


@dataclass(frozen=True)
class _Matchup:
    """The model that is checked, the live model, and the user's rows and goal that both are measured by."""

    project: Project
    live_id: str
    model_id: str
    brief: Brief
    goal: Goal

    def sets(self, inserts_terms: bool = False) -> list[EvalSet]:
        """Return the sets of rows that a fix would be judged on, with the spurious terms scattered in if asked."""
        workspace = self.project.workspace
        corpus = workspace.corpus
        model = self.project.models.get(self.model_id)
        terms = workspace.bound(self.project.spurious_terms())
        production = without_training_rows(corpus, self.brief).production
        taught = LabelledRows.of(corpus, self.brief.complaints, production, terms)
        return sets_of_a_fix(model, corpus, taught, make_probes(corpus, terms) if inserts_terms else None)


def _live_model_id(project: Project, model_id: str, against: str | None, is_compared: bool) -> str:
    """Return the model to measure beside: `against`, else the last saved fix in a comparison, else the audited one."""
    models = project.models
    if against:
        return models.resolve(against)
    if not models.default:
        return model_id
    fixes = saved_fixes(models) if is_compared else []
    return models.resolve(fixes[-1].model if fixes else None)


def _claims_of_a_fix(matchup: _Matchup, file_sets: Sequence[EvalSet], term_tests: Sequence[Check]) -> Findings:
    """Hold the model to the live one as a fix would. Without any labelled rows, its goal is to drop the terms."""
    models = matchup.project.models
    has_labelled_rows = matchup.brief.production or matchup.brief.complaints or file_sets
    is_about_terms = bool(term_tests) and not has_labelled_rows
    goal = replace(matchup.goal, metric=RELIANCE) if is_about_terms else matchup.goal
    sets = with_traffic([*matchup.sets(inserts_terms=is_about_terms), *file_sets])
    sets, (live, candidate) = side_by_side(models, [matchup.live_id, matchup.model_id], sets)
    # The model's training rows are not known, so the tests of the corpus's say nothing of it.
    reliance_tests = [test for test in term_tests if test.test == CheckKind.MODEL]
    [assessment] = evaluate(live, [replace(candidate, term_tests=reliance_tests)], sets, goal).assessments

    claims = [check for check in checks_of(assessment, goal) if check.test != CheckKind.COMPLAINTS]
    if assessment.complaints.rows:
        is_live_a_fix = any(fix.model == matchup.live_id for fix in saved_fixes(models))
        allowed_wrong = assessment.complaints.wrong_before if is_live_a_fix else 0
        claims.append(complaints_check(assessment.complaints, allowed_wrong))
    if not is_about_terms:
        claims += reliance_tests
    return claims, assessment.by_label


def _brief_checks(
    matchup: _Matchup, file_sets: Sequence[EvalSet], ruling: Ruling | None, only_bounds: bool
) -> Iterator[Check]:
    """Test the kept complaints and bounds. Only as many complaints may be wrong as were when the model was judged."""
    goal = matchup.goal
    sets = [*matchup.sets(), *file_sets]
    if not goal.bounds:
        sets = [rows for rows in sets if rows.kind == Kind.COMPLAINTS]
    sets, (live, candidate) = side_by_side(matchup.project.models, [matchup.live_id, matchup.model_id], sets)
    if of_kind(sets, Kind.COMPLAINTS) and not only_bounds:
        earlier_tests = ruling.tests if ruling else ()
        wrong_then = [test.facts["wrong"] for test in earlier_tests if test.test == CheckKind.COMPLAINTS]
        yield complaints_check(complaint_counts(sets, live.saved, candidate.saved), max(wrong_then, default=0))
    for result in bound_results(goal, sets, live.saved, candidate):
        yield bound_check(result, goal)


def _read_files(project: Project, model_id: str, extra: ExtraTests) -> dict[Path | None, EvalFile]:
    """Read the files that were given, and mark the rows that the model learned from. None is the test rows."""
    workspace = project.workspace
    files = {}
    for path in extra.paths:
        if path:
            file = read_further(workspace, Input(path), extra.scoring, model=live_model(project))
        else:
            file = _test_rows(workspace, extra.scoring)
        assert file.task is not None
        is_learned = learning_of(project.models, model_id).has_learned(workspace.corpus, file.rows, file.task)
        files[path] = replace(file, in_training=file.in_training | is_learned)
    require_columns(extra.scoring.by if files else (), list(files.values()))
    return files


def _given_bound_checks(matchup: _Matchup, extra: ExtraTests, files: dict[Path | None, EvalFile]) -> Iterator[Check]:
    """Test each given bound on its file. The live model is run only for a bound that equals one of its rates."""
    project = matchup.project
    for path, file in files.items():
        bounds = extra.bounds_on(path, project.classes)
        if not bounds:
            continue
        rows = unseen_rows(file)
        needs_live_model = any(bound.needs_live_answers for bound in bounds)
        live_answers = rows.answered_by(project.models.get(matchup.live_id)) if needs_live_model else None
        answers = rows.answered_by(project.models.get(matchup.model_id))
        yield from file_checks(file, rows, replace(matchup.goal, bounds=tuple(bounds)), answers, live_answers)


def _test_rows(workspace: Workspace, scoring: ScoringOptions) -> EvalFile:
    """Return the corpus's test rows as a file, with the columns to slice by under the names that the user typed."""
    corpus = workspace.corpus
    test = corpus.test
    rows = corpus.rows.take(test)
    typed_names = {name.casefold(): name for name in scoring.by}
    columns = {
        typed_names[name.casefold()]: replace(column, codes=column.codes[test])
        for name, column in corpus.others.items()
        if name.casefold() in typed_names
    }
    return EvalFile(
        TEST_ROWS,
        rows.texts,
        rows.tokens,
        corpus.task.take(test),
        corpus.groups[test],
        in_training=np.zeros(len(test), bool),
        in_test=np.ones(len(test), bool),
        columns=columns,
        header=tuple(corpus.others),
    )
