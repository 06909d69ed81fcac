"""`despur fix`: names the cause, tries the remedies that act on the model in hand, and saves the one that is proved."""

from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ..fix.records import Blamed as Blamed
from ..fix.records import Cause as Cause
from ..fix.records import Fix as Fix
from ..fix.review import row_key
from ..models.registry import must_be_named
from ..proof.goal import require_share
from ..services.brief import kept_brief, standing_lines, stated_in
from ..services.predicted import fill_column
from ..services.proofs import Ruling
from ..services.review_sheets import write_sheet
from ..workspace.fix_answers import FixAnswers, keep_fix_answers
from ..workspace.workspace import require_writable
from .attempts import Attempt
from .briefing import Statement, state
from .causes import cause_of
from .fix_job import FixJob
from .judging import spurious_terms
from .labelling import take_sheet
from .opening import OpenAudit
from .reviewing import attempt
from .saving import Proven, require_new_folder, save_proven


@dataclass(frozen=True, kw_only=True)
class FixRequest:
    """What a user asks of `fix`."""

    statement: Statement = field(default_factory=Statement)
    reviewed: Path | None = None
    """The sheet of the last review, with labels."""
    out: Path | None = None
    with_rows: bool = True
    """Whether the gate and the page hold the user's rows."""
    threshold: float | None = None
    """A probability that the user set by hand."""
    tolerance: float | None = None
    """The most recall that any label may lose. It holds for this run alone."""
    writes_sheet: bool = True
    """Whether the rows to label go into a CSV. The app shows them itself."""

    def __post_init__(self) -> None:
        require_share(self.tolerance)


def fix(audit: OpenAudit, request: FixRequest) -> Fix:
    """Keep what the user states, try the remedies on all that is kept, and write the folder if one is proven."""
    workspace = audit.workspace
    require_writable(workspace.folder)
    audit.models.resources.check_device()
    folder = request.out or usual_folder()
    require_new_folder(audit, folder)
    _take_rows(audit, request)

    job = FixJob.of(audit, request.tolerance, request.threshold)
    tried = attempt(job)
    models = tried.audit.models
    models.know(tried.fix.recipes)
    models.keep_remedies(tried.remedies)
    record = with_cause(tried.fix, cause_in(job))
    if record.outcome == "repair":
        workspace.progress("Saving", None)
        save_proven(tried.audit, folder, _proven(tried, record), request.with_rows)
        record = replace(record, path=str(folder))
    elif tried.asked_rows and request.writes_sheet:
        record = replace(record, review=str(write_sheet(folder.parent, tried.asked_rows)))
    return _recorded(audit, record, tried)


def _take_rows(audit: OpenAudit, request: FixRequest) -> None:
    """Add the user's rows, labels and goal to the workspace."""
    statement = request.statement
    name = audit.models.resolve(None)
    spec = audit.models.spec(name)
    # A model that was not named fails here. The others are slow to load, so the labels are checked first.
    if must_be_named(spec.name) and not (model := audit.models.own(name)).reads_new_text:
        for path in filter(None, (statement.errors, statement.production)):
            fill_column(audit.workspace, model, spec.location, path, statement.reading)
    if request.reviewed:
        take_sheet(audit, request.reviewed, statement.reading)
    state(audit, replace(statement, positive=statement.positive or audit.view))


def cause_in(job: FixJob) -> Cause | None:
    """Return why the live model gets the complaints wrong or, without any, the labelled production rows."""
    return cause_of(job.audit, job.brief.complaints or job.fair_rows, job.live, quotes_rows=bool(job.brief.complaints))


def with_cause(record: Fix, cause: Cause | None) -> Fix:
    return replace(record, cause=cause.terms, diagnosis=cause.diagnosis) if cause else record


def _proven(tried: Attempt, record: Fix) -> Proven:
    tests = next(it.tests for it in record.tried if it.name == record.remedy)
    return Proven(
        Ruling(record, str(record.remedy), [record.model], tests),
        tried.contest.sets,
        tried.live.saved,
        tried.leading.saved,
    )


def _recorded(audit: OpenAudit, record: Fix, tried: Attempt) -> Fix:
    """Store the record. All in it that quotes a production row goes to a file of its own, which git ignores."""
    taught, folder = tried.contest.taught, audit.workspace.folder
    answers = FixAnswers(
        list(map(row_key, taught.production)), tried.leading.saved[taught.production_set], record.changes
    )
    name = keep_fix_answers(folder, record.model, answers) if taught.production else None
    stored = audit.workspace.fixes.add(
        replace(record, answers=name, changes=replace(record.changes, worst=[], best=[]))
    )
    return replace(stored, changes=record.changes)


def usual_folder(parent: Path = Path()) -> Path:
    """The first of fixed, fixed-2 and so on that is free."""
    return next(
        path for number in count(1) if not (path := parent / (f"fixed-{number}" if number > 1 else "fixed")).exists()
    )


def has_work(audit: OpenAudit) -> bool:
    brief = kept_brief(audit.workspace)
    return bool(
        brief.complaints or brief.production or brief.log or brief.metric or brief.bounds or spurious_terms(audit)
    )


def comes_first(audit: OpenAudit) -> bool:
    """Whether the user has come to mend a model, rather than to look through a corpus."""
    default, stated = audit.models.default, stated_in(standing_lines(audit.workspace))
    is_brought = default is not None and bool(audit.models.spec(default).entry.location)
    return is_brought or (default is not None and bool(stated.complaints or stated.samples))


def fixes(audit: OpenAudit) -> list[Fix]:
    return audit.workspace.fixes.of_this_corpus()
