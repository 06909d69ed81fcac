"""`despur check` by the gate of a saved folder, which needs no workspace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from despur.core.commands.save import MOST_DIFFERING, REPEATED, differing_records
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.labels import label_number, usual_positive
from despur.core.corpus.task import Record
from despur.core.display import counted, listed, percent
from despur.core.errors import InputError, Option
from despur.core.files.options import Input
from despur.core.models.model import Model
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import CandidateModel, EvalSet, Kind, of_kind
from despur.core.proof.goal import MENDED, RELIANCE, Goal
from despur.core.proof.keeping import complaint_counts
from despur.core.proof.metrics.eval_file import EvalFile
from despur.core.proof.round import LabelRecall
from despur.core.report.narrator import checks_of, complaints_check
from despur.core.workspace.models.comparison import LearnedRows, is_traffic, learning_in, with_traffic
from despur.core.workspace.models.folders import Saved
from despur.core.workspace.models.gates import Gate, OpenGate, changed_files, gate_folder, open_gate
from despur.core.workspace.models.standalone import eval_set_of, records_as_corpus, shortcut_checks
from despur.core.workspace.rows.further_files import ScoringOptions, read_like, require_columns
from despur.core.workspace.rows.live_model import LiveModel

from .bounds import file_checks, unseen_rows
from .request import ExtraTests

# On fewer test rows than this, a fall of five points would often pass unseen.
_ROWS_TO_SHOW_A_COST = 100

Findings = tuple[list[Check], list[LabelRecall]]
"""Some checks, and the recall of each label before and after."""


def check_folder(folder: Path, saved: Saved, extra: ExtraTests) -> Findings:
    """Test a saved model by its own gate: it is the model that was proven, and its faults are not back."""
    opened = open_gate(folder)
    on_files = _checks_on_files(saved, opened, saved.model, [], extra)
    if extra.only_bounds and on_files:
        return on_files, []
    if opened is None:
        why = f"there is no {gate_folder(folder)}, so nothing shows that it was proven"
        return [Check.unknown(CheckKind.PROOF, folder.name, why), *on_files], []

    gate = opened.gate
    changed = changed_files(folder, gate)
    if gate.outcome is not None and not changed:
        checks = [*_stored_claims(gate, extra.tolerance), *_rerun_checks(saved, opened)]
        by_label = gate.by_label
    else:
        checks, by_label = _check_without_proof(saved, opened, extra, has_files=bool(on_files))
    if changed:
        text = f"{listed(changed, 3)} is not as it was proven. Another model must be tested against the live one"
        checks.insert(0, Check(CheckKind.WEIGHTS, folder.name, False, text))
    if extra.only_bounds:
        checks = [check for check in checks if check.test in (CheckKind.BOUND, CheckKind.WEIGHTS)]
    return [*checks, *on_files], by_label


def check_against(model: Model, learning: LearnedRows, folder: Path, live: Saved, extra: ExtraTests) -> Findings:
    """Hold any model to a saved one and to its gate. `learning` is what that model is known to have learned from."""
    opened = open_gate(folder)
    assert opened is not None
    if opened.rows is None or not opened.answers.saved:
        why = f"the gate of {folder} holds no rows with its answers. Save it again, with its rows"
        return [Check.unknown(CheckKind.PROOF, folder.name, why)], []

    corpus = _gate_corpus(live, opened)
    gate_sets = _gate_sets(live, opened)
    file_sets = [unseen_rows(_read_file(live, opened, [learning], path, extra.scoring)) for path in extra.paths if path]
    live_answers = [*opened.answers.saved, *(rows.answered_by(live.model) for rows in file_sets)]
    live_run = {}
    for rows, answers in zip(with_traffic([*gate_sets, *file_sets]), live_answers, strict=True):
        fair = np.flatnonzero(learning.is_fair(corpus, rows)) if is_traffic(rows) else np.arange(len(rows.task))
        live_run[rows.take(fair)] = answers.take(fair)
    sets = list(live_run)
    run = {rows: learning.answers(model, rows) for rows in sets}

    goal = _goal(opened.gate, extra, sets)
    term_tests = _term_checks(model, live, opened)
    baseline = CandidateModel("live", "", live.model.head, [live_run])
    candidate = CandidateModel("it", "", model.head, [run], term_tests)
    [assessment] = evaluate(baseline, [candidate], sets, goal).assessments
    checks = list(checks_of(assessment, goal))
    if goal.metric != RELIANCE:
        checks += term_tests
    checks += _checks_on_files(live, opened, model, [learning], replace(extra, files=()))
    if extra.only_bounds:
        checks = [check for check in checks if check.test == CheckKind.BOUND]
    return checks, assessment.by_label


def _gate_records(opened: OpenGate | None) -> list[Record]:
    stored = opened.rows.sets if opened and opened.rows else []
    return [record for rows in stored for record in rows.records]


def _gate_corpus(saved: Saved, opened: OpenGate | None) -> Corpus:
    return records_as_corpus(saved.like, saved.tokenizer, _gate_records(opened))


def _gate_sets(saved: Saved, opened: OpenGate) -> list[EvalSet]:
    stored = opened.rows.sets if opened.rows else []
    return [eval_set_of(saved.like, saved.tokenizer, rows) for rows in stored]


def _goal(gate: Gate, extra: ExtraTests, sets: Sequence[EvalSet]) -> Goal:
    """Return the goal for a later model. It need not repeat the saved one's gain, but the bounds and tolerance hold."""
    is_about_terms = gate.goal.metric == RELIANCE and of_kind(sets, Kind.PRODUCTION) is None
    tolerance = gate.goal.tolerance if extra.tolerance is None else extra.tolerance
    return replace(gate.goal, metric=RELIANCE if is_about_terms else MENDED, tolerance=tolerance, is_gate=True)


def _stored_claims(gate: Gate, tolerance: float | None) -> Iterator[Check]:
    """Give the claims as they were tested. The files are those of that model, so they still stand."""
    if gate.outcome == "repair":
        yield Check(CheckKind.PROOF, "weights", True, "these are the very files that were proven")
    else:
        yield Check(CheckKind.PROOF, "weights", False, "the model was saved without proof")
    for test in gate.tests:
        is_run_again = test.test in (CheckKind.COMPLAINTS, CheckKind.MODEL)
        if not (is_run_again and test.passed):
            yield replace(test, text=f"when it was saved, {test.text}")
    if tolerance is None:
        return
    for recall in gate.by_label:
        if recall.loss > tolerance and not (recall.is_small or recall.is_bounded):
            yield Check(CheckKind.LABEL, recall.label, False, f"its recall fell by {100 * recall.loss:.0f} points")


def _rerun_checks(saved: Saved, opened: OpenGate) -> Iterator[Check]:
    """Run the proven model again, as a library or a processor may have changed: its answers, complaints and terms."""
    if opened.rows is None:
        yield from _checks_without_rows(opened.gate)
        return
    sets = _gate_sets(saved, opened)
    proven = dict(zip(sets, opened.answers.saved, strict=True))
    if held_out := of_kind(sets, *REPEATED):
        differing = differing_records(saved.model, held_out, proven[held_out]) / len(held_out)
        text = f"it decides {percent(1 - differing)} of {len(held_out):,} {held_out.name} as it did when it was proven"
        yield Check(CheckKind.ANSWERS, held_out.name, differing <= MOST_DIFFERING, text)
    if complaints := of_kind(sets, Kind.COMPLAINTS):
        run = {complaints: complaints.answered_by(saved.model)}
        yield complaints_check(complaint_counts(sets, proven, run))
    yield from _term_checks(saved.model, saved, opened)
    test_rows = of_kind(sets, Kind.TEST)
    if test_rows and len(test_rows) < _ROWS_TO_SHOW_A_COST:
        text = f"{counted(len(test_rows), 'test row')} are too few to tell what it costs there"
        yield Check.note(CheckKind.COST, test_rows.name, text)


def _checks_without_rows(gate: Gate) -> Iterator[Check]:
    """Fail the tests that a gate cannot make without its rows."""
    why = "the gate's rows are missing, or are not those that it was saved with"
    if gate.complaints:
        yield Check.unknown(CheckKind.COMPLAINTS, "complaints", why)
    else:
        yield Check.unknown(CheckKind.ANSWERS, "rows", why)
    if gate.terms:
        yield Check.unknown(CheckKind.MODEL, listed(gate.terms, 3), why)


def _term_checks(model: Model, saved: Saved, opened: OpenGate) -> list[Check]:
    """Test a model's reliance on the spurious terms of a saved model's gate."""
    if opened.rows is None or opened.rows.shortcuts is None:
        return []
    return shortcut_checks(model, saved.like, saved.tokenizer, opened.rows.shortcuts)


def _check_without_proof(saved: Saved, opened: OpenGate, extra: ExtraTests, has_files: bool) -> Findings:
    """Test a model that no proof vouches for beside the one that was live, on rows that it did not learn from."""
    gate = opened.gate
    head = saved.model.head
    sets = _gate_sets(saved, opened)
    complaints = of_kind(sets, Kind.COMPLAINTS)
    complaint_count = len(complaints) if complaints else 0
    if not sets or complaint_count < gate.complaints:
        return list(_checks_without_rows(gate)), []

    live_run = {}
    for rows, answers in zip(sets, opened.answers.live, strict=True):
        if rows.kind == Kind.PRODUCTION:
            continue
        if gate.format == 1:
            answers = replace(answers, decisions=head.decide_by_probability(answers.probabilities))
        live_run[rows] = answers
    run = {rows: rows.answered_by(saved.model) for rows in live_run}
    has_production = len(live_run) < len(sets)
    goal = _goal(gate, extra, sets)
    if has_production:
        goal = replace(goal, bounds=())
    baseline = CandidateModel("live", "", head, [live_run])
    candidate = CandidateModel("it", "", head, [run])
    [assessment] = evaluate(baseline, [candidate], list(live_run), goal).assessments

    # The gain, and the recall of a label that the production rows had enough of, were claims about those rows.
    kinds = [CheckKind.BOUND] if has_production else [CheckKind.BOUND, CheckKind.LABEL]
    checks = [check for check in checks_of(assessment, goal) if check.test in kinds]
    if has_production and not has_files:
        why = "the model may have learned from the production rows. Give a file of new ones"
        checks += [Check.unknown(CheckKind.BOUND, str(bound), why) for bound in gate.goal.bounds]
    if complaints:
        checks.append(complaints_check(assessment.complaints, gate.wrong_complaints))
    return [*checks, *_term_checks(saved.model, saved, opened)], assessment.by_label


def _read_file(
    saved: Saved, opened: OpenGate | None, other_learnings: Sequence[LearnedRows], path: Path, scoring: ScoringOptions
) -> EvalFile:
    """Read a labelled file, and mark the rows that the saved model or the other models learned from."""
    live = LiveModel(lambda: saved.model, saved.tokenizer, learned=partial(_gate_records, opened))
    make_file = partial(EvalFile.alone, saved.tokenizer)
    file = read_like(saved.like, Input(path), scoring, True, make_file, live)
    require_columns(scoring.by, [file])
    assert file.task is not None
    corpus = _gate_corpus(saved, opened)
    learnings = [learning_in(opened), *other_learnings]
    is_learned = [learning.has_learned(corpus, file.rows, file.task) for learning in learnings]
    return replace(file, in_training=np.any(is_learned, axis=0))


def _checks_on_files(
    saved: Saved, opened: OpenGate | None, model: Model, other_learnings: Sequence[LearnedRows], extra: ExtraTests
) -> list[Check]:
    """Test each file that was given by its own bounds or, if it has none, by the gate's."""
    if None in extra.paths:
        raise InputError("A folder has no test rows. Name the file for each bound with ", Option("eval"), ".")
    gate_bounds = [bound.about(opened.gate.goal.label) for bound in opened.gate.goal.bounds] if opened else []
    if extra.files and not gate_bounds:
        raise InputError(f"Say what {extra.files[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    labels = saved.like.names
    stored_positive = opened.gate.goal.label if opened else saved.like.options.positive
    named_positive = extra.scoring.positive or stored_positive

    checks: list[Check] = []
    for path in filter(None, extra.paths):
        file = _read_file(saved, opened, other_learnings, path, extra.scoring)
        rows = unseen_rows(file)
        positive = label_number(labels, named_positive) if named_positive else usual_positive(labels, rows.task.sizes())
        bounds = extra.bounds_on(path, labels) or gate_bounds
        goal = Goal(label=labels[positive], bounds=tuple(dict.fromkeys(bounds)))
        checks += file_checks(file, rows, goal, rows.answered_by(model), None)
    return checks
