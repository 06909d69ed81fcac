"""The part of `check` that holds a model to what a workspace keeps: complaints, bounds and the live model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.options import Input
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import CandidateModel, EvalSet, Kind, of_kind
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
from despur.core.workspace.models.rulings import Ruling, rulings
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import Brief, kept_brief, without_training_rows
from despur.core.workspace.rows.further_files import ScoringOptions, read_further, require_columns
from despur.core.workspace.workspace import Workspace

from .bounds import file_checks, unseen_rows
from .gate import Findings
from .request import Asked
from .terms import CheckSubject


def check_model(
    project: Project, subject: CheckSubject, against: str | None, asked: Asked, term_tests: Sequence[Check]
) -> Findings:
    """Return the tests of the terms, and the model's other tests.

    A model from elsewhere, or one that is set `against` another, must pass the claims of a fix. A remedy's own claims
    were tested by its trial or its fix, and what failed there fails here.
    """
    workspace, models, name = project.workspace, project.models, str(subject.model)
    kept = kept_brief(workspace)
    brief = replace(kept, positive=asked.scoring.positive or kept.positive)
    goal = replace(brief.goal(workspace, asked.tolerance), metric=MENDED, is_gate=True)
    is_compared = not asked.only_bounds and (against is not None or models.is_from_elsewhere(name))
    if asked.files and not (goal.bounds or is_compared):
        raise InputError(f"Say what {asked.files[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    fixes = saved_fixes(models)
    live = (
        models.resolve(against or (fixes[-1].model if fixes and is_compared else None))
        if against or models.default
        else name
    )
    files = _files(project, name, asked)
    checks = list(_given_bounds(project, (live, name), goal, asked, files))
    if brief.missing and (is_compared or goal.bounds):
        why = f"this copy of the workspace lacks the rows of {listed(brief.missing)}"
        checks.append(Check.unknown(CheckKind.GOAL if is_compared else CheckKind.BOUND, "production rows", why))
    if not (is_compared or brief.complaints or goal.bounds):
        return _with_rulings(
            project, subject, [*term_tests, *checks], asked
        ), subject.ruling.by_label if subject.ruling else []

    further = [unseen_rows(file) for path, file in files.items() if path and (is_compared or path in asked.files)]
    is_of_terms = is_compared and bool(term_tests) and not (brief.production or brief.complaints or further)
    goal = replace(goal, metric=RELIANCE) if is_of_terms else goal
    sets = [*_sets(project, name, brief, goal), *further]
    sets = sets if is_compared or goal.bounds else [rows for rows in sets if rows.kind == Kind.COMPLAINTS]
    sets, (before, candidate) = side_by_side(models, [live, name], with_traffic(sets) if is_compared else sets)
    of_model = [test for test in term_tests if test.test == CheckKind.MODEL]
    if not is_compared:
        checks += _of_the_brief(subject.ruling, before, candidate, sets, goal, asked)
        return _with_rulings(
            project, subject, [*term_tests, *checks], asked
        ), subject.ruling.by_label if subject.ruling else []
    [assessment] = evaluate(before, [replace(candidate, term_tests=of_model)], sets, goal).assessments
    claims = [check for check in checks_of(assessment, goal) if check.test != CheckKind.COMPLAINTS]
    if assessment.complaints.rows:
        is_fix = any(fix.model == live for fix in fixes)
        claims.append(complaints_check(assessment.complaints, assessment.complaints.wrong_before if is_fix else 0))
    # Its training rows are not known, so the corpus's say nothing of it.
    return [*claims, *([] if is_of_terms else of_model), *checks], assessment.by_label


def _sets(project: Project, name: str, brief: Brief, goal: Goal) -> list[EvalSet]:
    workspace, corpus, model = project.workspace, project.workspace.corpus, project.models.get(name)
    terms = workspace.bound(project.spurious_terms())
    taught = LabelledRows.of(corpus, brief.complaints, without_training_rows(corpus, brief).production, terms)
    return sets_of_a_fix(model, corpus, taught, make_probes(corpus, terms) if goal.metric == RELIANCE else None)


def _of_the_brief(
    ruling: Ruling | None,
    live: CandidateModel,
    candidate: CandidateModel,
    sets: Sequence[EvalSet],
    goal: Goal,
    asked: Asked,
) -> Iterator[Check]:
    """Test the complaints and the bounds. Only as many complaints may be wrong as were when the model was judged."""
    if of_kind(sets, Kind.COMPLAINTS) and not asked.only_bounds:
        then = [test.facts["wrong"] for test in (ruling.tests if ruling else ()) if test.test == CheckKind.COMPLAINTS]
        yield complaints_check(complaint_counts(sets, live.saved, candidate.saved), max(then, default=0))
    yield from (bound_check(result, goal) for result in bound_results(goal, sets, live.saved, candidate))


def _files(project: Project, name: str, asked: Asked) -> dict[Path | None, EvalFile]:
    """Read the files that were given, and mark the rows that the model learned from. None is the test rows."""
    workspace, files = project.workspace, {}
    for path in dict.fromkeys([*(path for path, _ in asked.required), *asked.files]):
        if path:
            file = read_further(workspace, Input(path), asked.scoring, model=live_model(project))
        else:
            file = _test_rows(workspace, asked.scoring)
        assert file.task is not None
        is_learned = learning_of(project.models, name).has_learned(workspace.corpus, file.rows, file.task)
        files[path] = replace(file, in_training=file.in_training | is_learned)
    require_columns(asked.scoring.by if files else (), list(files.values()))
    return files


def _given_bounds(
    project: Project, names: tuple[str, str], goal: Goal, asked: Asked, files: dict[Path | None, EvalFile]
) -> Iterator[Check]:
    """Test each bound on its file. The live model is run only for a bound that equals one of its rates."""
    live, name = names
    for path, file in files.items():
        bounds = [
            bound.spelled_as(project.workspace.corpus.classes) for place, bound in asked.required if place == path
        ]
        if bounds:
            rows = unseen_rows(file)
            is_equalled = any("_at_equal_" in bound.metric for bound in bounds)
            before = rows.answered_by(project.models.get(live)) if is_equalled else None
            answers = rows.answered_by(project.models.get(name))
            yield from file_checks(file, rows, replace(goal, bounds=tuple(bounds)), answers, before)


def _test_rows(workspace: Workspace, scoring: ScoringOptions) -> EvalFile:
    corpus, by = workspace.corpus, {name.casefold(): name for name in scoring.by}
    test, rows = corpus.test, corpus.rows.take(corpus.test)
    columns = {
        by[name.casefold()]: replace(column, codes=column.codes[test])
        for name, column in corpus.others.items()
        if name.casefold() in by
    }
    nowhere = np.zeros(len(test), bool)
    sides = corpus.task.take(test), corpus.groups[test], nowhere, ~nowhere
    return EvalFile(TEST_ROWS, rows.texts, rows.tokens, *sides, columns, tuple(corpus.others))


def _with_rulings(project: Project, subject: CheckSubject, checks: list[Check], asked: Asked) -> list[Check]:
    """Add what a trial or a fix failed the model for. A loss stands even after a later round that lacked its file."""
    if asked.only_bounds or (last := subject.ruling) is None:
        return checks
    is_retested = subject.flips is not None or subject.is_new_data
    failing = {(check.test, check.term) for check in checks if not check.passed}
    tested = {check.term for check in checks if check.test == CheckKind.MODEL}
    for ruling in (ruling for ruling in rulings(project.workspace) if subject.model in ruling.models):
        for test in (test for test in ruling.tests if not test.passed and (test.test, test.term) not in failing):
            is_loss = (
                test.test in (CheckKind.HARM, CheckKind.LABEL)
                and test.made
                and ruling.goal.tolerance >= last.goal.tolerance
            )
            # Training rows are tested again in full, and a term that is no longer spurious has no test.
            is_superseded = test.test == CheckKind.DATA or (
                test.test == CheckKind.MODEL and (is_retested or test.term not in tested)
            )
            if (ruling == last or is_loss) and not is_superseded:
                failing.add((test.test, test.term))
                facts = test.facts | {"round": ruling.round.round}
                checks.append(replace(test, text=f"in {ruling.source}, {test.text}", facts=facts))
    if not (last.tests and last.is_proven):
        return checks
    claims = [
        replace(test, text=f"in {last.source}, {test.text}")
        for test in last.tests
        if test.test in (CheckKind.GOAL, CheckKind.LABEL)
    ]
    if last.goal.metric == RELIANCE or is_retested:
        return [*checks, *claims]
    # It was proven for another goal, which the user put first. What is left of the terms is then only noted.
    return [*map(_as_noted, checks), *claims]


def _as_noted(check: Check) -> Check:
    if check.passed or check.test not in (CheckKind.MODEL, CheckKind.DATA):
        return check
    return replace(
        check, passed=True, text=f"noted, as the goal was another: {check.text}", facts=check.facts | {"noted": True}
    )
