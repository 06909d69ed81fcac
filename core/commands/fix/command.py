"""`despur fix`: names the cause, tries the remedies that act on the model in hand, and saves the one that is proved."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from despur.core.commands.save import require_new_folder, save_proven
from despur.core.commands.save_gate import Proven
from despur.core.commands.scan.causes import cause_of
from despur.core.errors import InputError
from despur.core.models.registry import must_be_named
from despur.core.proof.evidence import Kind, of_kind
from despur.core.repair.fix.records import Cause, Fix
from despur.core.repair.fix.review import row_key
from despur.core.repair.fix.side_effects import loss_with_the_cause
from despur.core.workspace.models.deployed import saved_fixes
from despur.core.workspace.models.gates import changed_files, read_gate
from despur.core.workspace.models.rulings import Ruling
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import read_brief, standing_lines, stated_in
from despur.core.workspace.rows.predicted_column import fill_column
from despur.core.workspace.statement import add_statement
from despur.core.workspace.storage.fix_answers import FixAnswers, keep_fix_answers
from despur.core.workspace.workspace import require_writable

from .attempt import Attempt
from .job import FixJob, is_anything_stated
from .labels import take_sheet
from .request import FixRequest
from .review import attempt
from .sheets import write_sheet


def fix(project: Project, request: FixRequest) -> Fix:
    """Keep what the user states, try the remedies on all that is kept, and write the folder if one is proven."""
    workspace = project.workspace
    require_writable(workspace.folder)
    project.models.resources.check_device()
    folder = request.out or usual_folder()
    require_new_folder(project, folder)
    _take_rows(project, request)

    job = FixJob.of(project, request)
    tried = attempt(job)
    models = tried.project.models
    models.add_recipes(tried.fix.recipes)
    models.keep_remedies(tried.remedies)
    record = with_cause(tried, cause_in(job))
    earlier = _last_fix_of_the_same_rows(project, record)
    if earlier and earlier.model != record.model:
        record = replace(record, rival_path=earlier.path)
    if record.outcome == "repair":
        path = None if request.out else _saved_before(earlier, record, with_rows=not request.no_rows)
        if path is None:
            workspace.progress("Saving", None)
            save_proven(tried.project, folder, _proven(tried, record), with_rows=not request.no_rows)
        record = replace(record, path=path or str(folder))
    elif tried.asked_rows and request.writes_sheet:
        record = replace(record, review=str(write_sheet(folder.parent, tried.asked_rows)))
    return _recorded(project, record, tried)


def _last_fix_of_the_same_rows(project: Project, record: Fix) -> Fix | None:
    """Return the last fix that was saved, if it had the same complaints and files of traffic."""
    fixes = saved_fixes(project.models)
    return fixes[-1] if fixes and fixes[-1].asked == record.asked else None


def _saved_before(earlier: Fix | None, record: Fix, with_rows: bool) -> str | None:
    """Return the folder of an earlier fix, if this one repeats it and the folder is a usual one that is unchanged."""
    if earlier is None or (earlier.goal, earlier.bound_terms) != (record.goal, record.bound_terms):
        return None
    folder = Path(str(earlier.path))
    if folder not in takewhile(Path.exists, _usual_folders(Path())):
        return None
    with suppress(InputError):
        gate = read_gate(folder)
        if gate and gate.model == record.model and bool(gate.rows) == with_rows and not changed_files(folder, gate):
            return str(folder)
    return None


def _take_rows(project: Project, request: FixRequest) -> None:
    """Add the user's rows, labels and goal to the workspace."""
    statement = request.statement
    model_id = project.models.resolve(None)
    spec = project.models.spec(model_id)
    # A model that was not named fails here. The others are slow to load, so the labels are checked first.
    if must_be_named(spec.name):
        model = project.models.own(model_id)
        if not model.reads_new_text:
            for path in filter(None, (statement.errors, statement.production)):
                fill_column(project.workspace, model, spec.location, path, statement.reading)
    if request.reviewed:
        take_sheet(project, request.reviewed, statement.reading)
    add_statement(project, replace(statement, positive=statement.positive or project.view))


def cause_in(job: FixJob) -> Cause | None:
    """Return why the live model gets the complaints wrong or, without any, the labelled production rows."""
    complaints = job.brief.complaints
    return cause_of(job.project, complaints or job.fair_rows, job.live, quotes_rows=bool(complaints))


def with_cause(tried: Attempt, cause: Cause | None) -> Fix:
    """Return an attempt's record with the cause, and with what the candidate costs the corpus's rows of that cause."""
    if cause is None:
        return tried.fix
    record = replace(tried.fix, cause=cause.terms, diagnosis=cause.diagnosis)
    held_out = of_kind(tried.contest.sets, Kind.HELD_OUT)
    may_be_saved = record.outcome == "repair" or tried.review is not None
    if held_out is None or tried.leading.has_learned_the_corpus or not may_be_saved:
        return record
    return replace(record, loss_with_cause=loss_with_the_cause(record, held_out, tried.live.saved, tried.leading.saved))


def _proven(tried: Attempt, record: Fix) -> Proven:
    """Return the leading candidate with its evidence, as `save` takes it."""
    tests = next(remedy.tests for remedy in record.tried if remedy.name == record.remedy)
    ruling = Ruling(record, str(record.remedy), [record.model], tests)
    return Proven(ruling, tried.contest.sets, tried.live.saved, tried.leading.saved)


def _recorded(project: Project, record: Fix, tried: Attempt) -> Fix:
    """Store the record. All in it that quotes a production row goes to a file of its own, which git ignores."""
    taught = tried.contest.taught
    answers_file = None
    if taught.production:
        keys = list(map(row_key, taught.production))
        answers = FixAnswers(keys, tried.leading.saved[taught.production_set], record.changes)
        answers_file = keep_fix_answers(project.workspace.folder, record.model, answers)
    without_quotes = replace(record.changes, worst=[], best=[])
    stored = project.workspace.fixes.add(replace(record, answers=answers_file, changes=without_quotes))
    return replace(stored, changes=record.changes)


def usual_folder(parent: Path = Path()) -> Path:
    """Return the first of fixed, fixed-2 and so on that is free."""
    return next(path for path in _usual_folders(parent) if not path.exists())


def _usual_folders(parent: Path) -> Iterator[Path]:
    """Yield fixed, fixed-2, fixed-3 and so on, without end."""
    yield parent / "fixed"
    for number in count(2):
        yield parent / f"fixed-{number}"


def has_work(project: Project) -> bool:
    """Return whether the user has given anything to fix: rows, a goal, a bound or a spurious term."""
    return is_anything_stated(read_brief(project.workspace)) or bool(project.spurious_terms())


def has_model_to_fix(project: Project) -> bool:
    """Return whether the user has come to mend a model, rather than to look through a corpus.

    That is so if the model is the user's own, or if there are complaints or production rows.
    """
    model_id = project.models.default
    stated = stated_in(standing_lines(project.workspace))
    if model_id is None:
        return False
    return bool(project.models.spec(model_id).entry.location or stated.complaints or stated.samples)
