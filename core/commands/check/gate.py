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
from despur.core.workspace.models.comparison import Learning, is_traffic, learning_in, with_traffic
from despur.core.workspace.models.folders import Saved
from despur.core.workspace.models.gates import Gate, OpenGate, changed_files, gate_folder, open_gate
from despur.core.workspace.models.standalone import as_set, corpus_of, shortcut_checks
from despur.core.workspace.rows.further_files import ScoringOptions, read_like, require_columns
from despur.core.workspace.rows.live_model import LiveModel

from .bounds import file_checks, unseen_rows
from .request import Asked

# On fewer test rows than this, a fall of five points would often pass unseen.
_ROWS_TO_SHOW_A_COST = 100


Findings = tuple[list[Check], list[LabelRecall]]


def check_folder(folder: Path, saved: Saved, asked: Asked) -> Findings:
    """Test a saved model by its own gate: it is the model that was proven, and its faults are not back."""
    opened = open_gate(folder)
    on_files = _on_files(saved, opened, saved.model, [], asked)
    if asked.only_bounds and on_files:
        return on_files, []
    if opened is None:
        why = f"there is no {gate_folder(folder)}, so nothing shows that it was proven"
        return [Check.unknown(CheckKind.PROOF, folder.name, why), *on_files], []
    gate = opened.gate
    changed = changed_files(folder, gate)
    if gate.outcome is not None and not changed:
        checks, by_label = [*_of_the_proof(gate, asked.tolerance), *_again(saved, opened)], gate.by_label
    else:
        checks, by_label = _anew(saved, opened, asked, bool(on_files))
    if changed:
        text = f"{listed(changed, 3)} is not as it was proven. Another model must be tested against the live one"
        checks.insert(0, Check(CheckKind.WEIGHTS, folder.name, False, text))
    checks = (
        [check for check in checks if check.test in (CheckKind.BOUND, CheckKind.WEIGHTS)]
        if asked.only_bounds
        else checks
    )
    return [*checks, *on_files], by_label


def check_against(model: Model, learning: Learning, folder: Path, live: Saved, asked: Asked) -> Findings:
    """Hold any model to a saved one and to its gate. `learning` is what that model is known to have learned from."""
    opened = open_gate(folder)
    assert opened is not None
    if opened.rows is None or not opened.answers.saved:
        why = f"the gate of {folder} holds no rows with its answers. Save it again, with its rows"
        return [Check.unknown(CheckKind.PROOF, folder.name, why)], []
    corpus, sets = _corpus(live, opened), _sets(live, opened)
    files = [unseen_rows(_read(live, opened, [learning], path, asked.scoring)) for path in _paths(asked)]
    of_live = [*opened.answers.saved, *(rows.answered_by(live.model) for rows in files)]
    live_run = {}
    for rows, answers in zip(with_traffic([*sets, *files]), of_live, strict=True):
        fair = np.flatnonzero(learning.is_fair(corpus, rows)) if is_traffic(rows) else np.arange(len(rows.task))
        live_run[rows.take(fair)] = answers.take(fair)
    run = {rows: learning.answers(model, rows) for rows in live_run}
    goal, term_tests = _goal(opened.gate, asked, list(run)), _of_shortcuts(model, live, opened)
    candidate = CandidateModel("it", "", model.head, [run], term_tests)
    [assessment] = evaluate(
        CandidateModel("live", "", live.model.head, [live_run]), [candidate], list(run), goal
    ).assessments
    checks = [*checks_of(assessment, goal), *(term_tests if goal.metric != RELIANCE else ())]
    checks += _on_files(live, opened, model, [learning], replace(asked, files=()))
    return [check for check in checks if check.test == CheckKind.BOUND or not asked.only_bounds], assessment.by_label


def _corpus(saved: Saved, opened: OpenGate | None) -> Corpus:
    return corpus_of(saved.like, saved.tokenizer, _records(opened))


def _records(opened: OpenGate | None) -> list[Record]:
    stored = opened.rows.sets if opened and opened.rows else []
    return [record for rows in stored for record in rows.records]


def _sets(saved: Saved, opened: OpenGate) -> list[EvalSet]:
    return [as_set(saved.like, saved.tokenizer, stored) for stored in (opened.rows.sets if opened.rows else ())]


def _goal(gate: Gate, asked: Asked, sets: Sequence[EvalSet]) -> Goal:
    """The goal that the saved model met is no goal for the next, but its bounds and its tolerance hold."""
    is_of_terms = gate.goal.metric == RELIANCE and of_kind(sets, Kind.PRODUCTION) is None
    tolerance = gate.goal.tolerance if asked.tolerance is None else asked.tolerance
    return replace(gate.goal, metric=RELIANCE if is_of_terms else MENDED, tolerance=tolerance, is_gate=True)


def _of_the_proof(gate: Gate, tolerance: float | None) -> Iterator[Check]:
    """Give the claims as they were tested. The files are those of that model, so they still stand."""
    if gate.outcome == "repair":
        yield Check(CheckKind.PROOF, "weights", True, "these are the very files that were proven")
    else:
        yield Check(CheckKind.PROOF, "weights", False, "the model was saved without proof")
    for test in gate.tests:
        if test.test not in (CheckKind.COMPLAINTS, CheckKind.MODEL) or not test.passed:
            yield replace(test, text=f"when it was saved, {test.text}")
    for recall in gate.by_label:
        if tolerance is not None and recall.loss > tolerance and not (recall.is_small or recall.is_bounded):
            yield Check(CheckKind.LABEL, recall.label, False, f"its recall fell by {100 * recall.loss:.0f} points")


def _again(saved: Saved, opened: OpenGate) -> Iterator[Check]:
    """Run the proven model again, as a library or a processor may have changed: its answers, complaints and terms."""
    gate, sets = opened.gate, _sets(saved, opened)
    if opened.rows is None:
        yield from _without_rows(gate)
        return
    proven = dict(zip(sets, opened.answers.saved, strict=True))
    if held_out := of_kind(sets, *REPEATED):
        differing = differing_records(saved.model, held_out, proven[held_out]) / len(held_out)
        text = f"it decides {percent(1 - differing)} of {len(held_out):,} {held_out.name} as it did when it was proven"
        yield Check(CheckKind.ANSWERS, held_out.name, differing <= MOST_DIFFERING, text)
    if complaints := of_kind(sets, Kind.COMPLAINTS):
        yield complaints_check(complaint_counts(sets, proven, {complaints: complaints.answered_by(saved.model)}))
    yield from _of_shortcuts(saved.model, saved, opened)
    if (test := of_kind(sets, Kind.TEST)) and len(test) < _ROWS_TO_SHOW_A_COST:
        yield Check.note(
            CheckKind.COST, test.name, f"{counted(len(test), 'test row')} are too few to tell what it costs there"
        )


def _without_rows(gate: Gate) -> Iterator[Check]:
    why = "the gate's rows are missing, or are not those that it was saved with"
    yield Check.unknown(
        CheckKind.COMPLAINTS if gate.complaints else CheckKind.ANSWERS, "complaints" if gate.complaints else "rows", why
    )
    if gate.terms:
        yield Check.unknown(CheckKind.MODEL, listed(gate.terms, 3), why)


def _of_shortcuts(model: Model, saved: Saved, opened: OpenGate) -> list[Check]:
    if opened.rows is None or opened.rows.shortcuts is None:
        return []
    return shortcut_checks(model, saved.like, saved.tokenizer, opened.rows.shortcuts)


def _anew(saved: Saved, opened: OpenGate, asked: Asked, has_files: bool) -> Findings:
    """Test files that no proof vouches for beside the model that was live, on the rows that they did not learn from."""
    gate, head, sets = opened.gate, saved.model.head, _sets(saved, opened)
    complaints = of_kind(sets, Kind.COMPLAINTS)
    if not sets or (len(complaints) if complaints else 0) < gate.complaints:
        return list(_without_rows(gate)), []
    live = {
        rows: replace(answers, decisions=head.decide_by_probability(answers.probabilities))
        if gate.format == 1
        else answers
        for rows, answers in zip(sets, opened.answers.live, strict=True)
        if rows.kind != Kind.PRODUCTION
    }
    run = {rows: rows.answered_by(saved.model) for rows in live}
    goal = _goal(gate, asked, sets)
    is_of_traffic = len(live) < len(sets)
    goal = replace(goal, bounds=()) if is_of_traffic else goal
    candidate = CandidateModel("it", "", head, [run])
    [assessment] = evaluate(CandidateModel("live", "", head, [live]), [candidate], list(live), goal).assessments
    # The gain, and the recall of a label that the production rows had enough of, were claims about those rows.
    checks = [
        check
        for check in checks_of(assessment, goal)
        if check.test == CheckKind.BOUND or (check.test == CheckKind.LABEL and not is_of_traffic)
    ]
    if is_of_traffic and not has_files:
        why = "the model may have learned from the production rows. Give a file of new ones"
        checks += [Check.unknown(CheckKind.BOUND, str(bound), why) for bound in gate.goal.bounds]
    if complaints:
        checks.append(complaints_check(assessment.complaints, gate.wrong_complaints))
    return [*checks, *_of_shortcuts(saved.model, saved, opened)], assessment.by_label


def _paths(asked: Asked) -> list[Path]:
    return list(dict.fromkeys([*(path for path, _ in asked.required if path), *asked.files]))


def _read(
    saved: Saved, opened: OpenGate | None, others: Sequence[Learning], path: Path, scoring: ScoringOptions
) -> EvalFile:
    """Read a labelled file, and mark the rows that the saved model or the others learned from."""
    live = LiveModel(lambda: saved.model, saved.tokenizer, learned=partial(_records, opened))
    file = read_like(saved.like, Input(path), scoring, True, partial(EvalFile.alone, saved.tokenizer), live)
    require_columns(scoring.by, [file])
    assert file.task is not None
    corpus = _corpus(saved, opened)
    marks = [learning.has_learned(corpus, file.rows, file.task) for learning in (learning_in(opened), *others)]
    return replace(file, in_training=np.any(marks, axis=0))


def _on_files(
    saved: Saved, opened: OpenGate | None, model: Model, others: Sequence[Learning], asked: Asked
) -> list[Check]:
    """Test the bounds that were given, and the gate's own, on the files that were given."""
    if any(path is None for path, _ in asked.required):
        raise InputError("A folder has no test rows. Name the file for each bound with ", Option("eval"), ".")
    kept = [bound.about(opened.gate.goal.label) for bound in opened.gate.goal.bounds] if opened else []
    if asked.files and not kept:
        raise InputError(f"Say what {asked.files[0].name} must meet, as in ", Option("require", "recall>=0.6"), ".")
    names, checks = saved.like.names, list[Check]()
    named = asked.scoring.positive or (opened.gate.goal.label if opened else saved.like.options.positive)
    for path in _paths(asked):
        file = _read(saved, opened, others, path, asked.scoring)
        rows = unseen_rows(file)
        label = names[label_number(names, named) if named else usual_positive(names, rows.task.sizes())]
        given = [bound.spelled_as(names) for place, bound in asked.required if place == path]
        goal = Goal(label=label, bounds=tuple(dict.fromkeys(given or kept)))
        checks += file_checks(file, rows, goal, rows.answered_by(model), None)
    return checks
