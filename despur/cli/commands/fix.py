"""The view of `despur fix`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from despur.cli.options import Details
from despur.cli.session import FAILED_CHECK, Answer, Session
from despur.cli.typed import given_options
from despur.cli.views import spaced
from despur.cli.wording import with_terms
from despur.core.commands.fix.command import fix
from despur.core.commands.fix.loading_advice import loading_advice
from despur.core.commands.fix.opening import open_for_fix
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.request import flag_of, options_of
from despur.core.display import excerpt, listed
from despur.core.models.registry import model_entry
from despur.core.proof.evidence import PRODUCTION_ROWS
from despur.core.repair.fix.records import Blamed, Fix
from despur.core.repair.remedies.registry import ADD
from despur.core.report.cause_summary import neighbour_lines
from despur.core.report.fix_figures import by_label_sheets, fix_sheet, tried_sheet
from despur.core.report.fix_summary import (
    example_lines,
    fix_json,
    fix_lines,
    offer_clause,
    unjudged_causes,
)
from despur.core.workspace.models.folders import PICKLE_FILE
from despur.core.workspace.models.gates import PAGE_FILE, gate_folder

_QUOTED_CHARACTERS = 64


def run(session: Session, request: FixRequest, details: Details = False) -> Answer:
    """Fix the model, and exit 1 unless one was saved."""
    session.project = open_for_fix(session.folder, request, session.caller())
    record = fix(session.project, request)
    status = 0 if record.path else FAILED_CHECK
    return Answer(fix_json(record), lambda: fix_view(session, record, not request.no_rows, details), status)


def fix_view(session: Session, record: Fix, with_rows: bool = True, details: bool = False) -> Iterator[Any]:
    """Give the verdict, the rows behind it, and what to do next."""
    yield from fix_lines(record)
    if details or not record.is_under_review:
        yield from _quoted_rows(record, most_training_rows=3 if details else 1)
    if details:
        yield from spaced([*by_label_sheets(record), fix_sheet(record), tried_sheet(record)])
    yield ""
    # A verdict starts a new candidate, so none is suggested in the middle of a review.
    if not record.is_under_review:
        yield from _terms_to_mark(session, record)
    if tolerance := record.offered_tolerance:
        command = _next_command(session, record, "fix", "--tolerance", f"{tolerance:g}")
        yield f"{offer_clause(record)}: {command}"
    if record.path:
        yield from _saved(Path(record.path), record, with_rows)
    else:
        yield from _ways_on(session, record)


def _quoted_rows(record: Fix, most_training_rows: int) -> Iterator[str]:
    """Give rows that changed, training rows that taught the cause, and those nearest to the complaints."""
    examples = example_lines(record) if record.path else []
    quotes = list(_teaching_rows(record.cause[0], most_training_rows)) if record.cause else []
    for paragraph in (examples, quotes, list(neighbour_lines(record.diagnosis, most_training_rows))):
        if paragraph:
            yield ""
            yield from (f"  {line}" for line in paragraph)


def _teaching_rows(cause: Blamed, most: int) -> Iterator[str]:
    """Quote training rows that taught the cause, each with the part that has its words."""
    for text in cause.taught_by[:most]:
        quote = excerpt(" ".join(text.split()), cause.members or [cause.term], _QUOTED_CHARACTERS)
        yield f'A training row that taught this: "{quote}"'


def _terms_to_mark(session: Session, record: Fix) -> Iterator[str]:
    """Suggest a verdict for the causes that have none."""
    terms = unjudged_causes(record)
    if not terms:
        return
    opening = "To go further, if" if record.path else "If"
    command = session.command(with_terms("mark", terms))
    yield f"{opening} {listed(terms, 3)} should not count toward the label, say so and fix again: {command}"
    term_set = record.cause[0].in_set
    if term_set and term_set not in record.terms:
        yield f"Or for all words of its kind: {session.command(with_terms('mark', [term_set]))}"


def _ways_on(session: Session, record: Fix) -> Iterator[str]:
    """Say what can be done, now that no model was saved."""
    save = _next_command(session, record, "save", "FOLDER")
    if record.review:
        command = _next_command(session, record, "fix", "--reviewed", record.review)
        yield f"Fill in the label of the {record.asked_rows} rows in {record.review}, and run: {command}"
        # The app asks where to save, and would go on without any other option of this run.
        if not given_options(_carried_flags(with_output=False), FixRequest.COMMAND):
            yield f"Or label them by key: {session.command('tui')}"
        if record.is_under_review:
            yield f"To stop here, and save this candidate without proof: {save}"
        return
    if record.outcome == "undecided" and record.measured_on != PRODUCTION_ROWS:
        yield f"To give production rows: {_next_command(session, record, 'fix', '--production', 'FILE')}"
    if record.outcome == "undecided" and record.terms:
        export = session.command("export FILE --remedy balance --as-input")
        yield f"To repair the data for your next training run: {export}"
    if record.has_unproven_model:
        yield f"No model was written. To save the closest all the same: {save}"
    else:
        yield "No model was written."


def _next_command(session: Session, record: Fix, command: str, *arguments: str) -> str:
    """Return a command that goes on from this run, with those of this run's options that still hold and that it takes.

    An option among the arguments has a new value. A folder that this run has filled cannot be written again.
    """
    flags = [flag for flag in _carried_flags(with_output=not record.path) if flag not in arguments]
    carried = [word for option in given_options(flags, command) for word in option if word]
    return session.command(shlex.join([command, *arguments, *carried]))


def _carried_flags(with_output: bool) -> list[str]:
    """Return the flags of the options that the workspace does not keep for the next run."""
    return [
        flag_of(option.name)
        for option in options_of(FixRequest)
        if option.about.is_carried_over and (with_output or not option.about.is_output)
    ]


def _saved(folder: Path, record: Fix, with_rows: bool) -> Iterator[str]:
    """Say where the model is, how to load it, and what of the user's rows it gives away."""
    beside = gate_folder(folder)
    is_pickled = (folder / PICKLE_FILE).exists()
    yield f"Saved in {folder}/. {loading_advice(folder, record)} Its page is {beside / PAGE_FILE}."

    cautions = []
    if with_rows:
        cautions.append(f"{beside}/ holds your rows, which --no-rows leaves out")
    is_transformer = any(folder.glob("*config.json"))
    is_elsewhere = model_entry(record.name).is_served or (record.name.startswith("py:") and not is_pickled)
    if not (is_transformer or is_elsewhere):
        refitted = " and of your production rows and complaints" if record.remedy == ADD else ""
        cautions.append(f"the model holds the words of your corpus{refitted}, as any model of words does")
    if cautions:
        yield f"Before you publish: {'; '.join(cautions)}."
