"""The command that goes from a complaint to a model that can be shipped."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import Details, Dialect, Goal, LabelMap, Positive, Require, Tolerance
from .session import FAILED_CHECK, Answer, Session
from .wiring import Option, given_options


def fix(
    session: Session,
    reading: Dialect,
    error: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A sentence that the model gets wrong. Repeatable.")
    ] = None,
    errors: Annotated[Path | None, Option(metavar="PATH", help="A file of rows that it gets wrong.")] = None,
    should: Annotated[str | None, Option(metavar="LABEL", help="The right label of complaints that have none.")] = None,
    production: Annotated[
        Path | None,
        Option(metavar="PATH", help="A log or a random sample of what the model meets in use. It needs no labels."),
    ] = None,
    reviewed: Annotated[
        Path | None, Option(metavar="FILE", help="The review.csv of the last run, with your labels in it.")
    ] = None,
    goal: Goal = None,
    require: Require = None,
    tolerance: Tolerance = None,
    withdraw: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Take back a bound, a goal, a complaint or a file of production rows."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FOLDER", help="For the fixed model. [default: fixed, then fixed-2 and so on]"),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            min=1e-6, max=1 - 1e-6, metavar="X", help="Flag rows over this probability. [default: chosen for the goal]"
        ),
    ] = None,
    no_rows: Annotated[bool, Option("--no-rows", help="Keep your rows out of the gate and the page.")] = False,
    forget: Annotated[
        bool, Option("--forget", help="Start afresh, without the rows and the goal of earlier runs.")
    ] = False,
    positive: Positive = None,
    label: Annotated[str | None, Option(metavar="COL", help="The label's column in those files.")] = None,
    label_map: LabelMap = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Without an audit: the model's folder, hf:NAME or py:module:name.")
    ] = None,
    details: Details = False,
) -> Answer:
    """Mend the model, prove that it is better, and save it as a folder.

    Give it complaints (texts that the model gets wrong) and production rows (a log of real traffic), or only terms
    from `despur mark`. They add up across runs. If the log has no labels, it asks for about 30. Unless the model gains
    and no label loses, it saves none and exits 1.
    """
    statement = core.briefing.Statement(
        errors=session.file(errors),
        texts=error or (),
        should=should,
        production=session.file(production),
        goal=goal,
        required=require or (),
        positive=positive,
        forget=forget,
        withdrawn=withdraw or (),
        reading=replace(reading.read_options(), label=label, label_map=label_map),
    )
    request = core.fixing.FixRequest(
        statement=statement,
        reviewed=session.file(reviewed),
        out=out,
        with_rows=not no_rows,
        threshold=threshold,
        tolerance=tolerance,
    )
    session.opened = audit = core.model_labelled.open_for_fix(session.folder, model, statement, session.caller(model))
    record = core.fixing.fix(audit, request)
    return Answer(
        core.report.fix_json(record),
        lambda: fix_view(session, record, not no_rows, details),
        0 if record.path else FAILED_CHECK,
    )


def fix_view(
    session: Session, record: "core.fixing.Fix", with_rows: bool = True, details: bool = False
) -> Iterator[Any]:
    yield from core.report.fix_lines(record)
    if record.path and (examples := core.report.example_lines(record)):
        yield from ("", *(f"  {line}" for line in examples))
    for cause in (cause for cause in record.cause[:1] if cause.taught_by):
        rows = cause.taught_by[: 3 if details else 1]
        shown = (core.display.shortened(" ".join(text.split()), 64) for text in rows)
        yield from ("", *(f'  Taught by: "{text}"' for text in shown))
    if neighbours := list(core.report.neighbour_lines(record.diagnosis, 3 if details else 1)):
        yield from ("", *(f"  {line}" for line in neighbours))
    if details:
        for sheet in (
            *core.report.by_label_sheets(record),
            core.report.fix_sheet(record),
            core.report.tried_sheet(record),
        ):
            yield from ("", sheet)
    yield ""
    # A verdict starts a new candidate, so it is not suggested in the middle of a review.
    is_under_way = record.review and (
        record.given_up or (record.proof and record.proof.leader and record.proof.leader.rows)
    )
    if not is_under_way and (terms := core.report.unjudged_causes(record)):
        mark = session.command(shlex.join(["mark", *["--"] * any(term[0] == "-" for term in terms), *terms]))
        gain = "To go further, if" if record.path else "If"
        yield f"{gain} {core.display.listed(terms, 3)} should not count toward the label, say so and fix again: {mark}"
        if (kin := record.cause[0].in_set) and kin not in record.terms:
            yield f"Or for all words of its kind: {session.command(shlex.join(['mark', kin]))}"
    if record.path:
        yield from _saved(Path(record.path), record, with_rows)
        return
    if record.trade:
        yield f"To accept that loss: {session.command(f'fix --tolerance {record.trade.goal.tolerance:g}')}"
    if record.review:
        command = session.command(f"fix --reviewed {shlex.quote(record.review)}{_options_to_repeat()}")
        yield f"Fill in the label of the {record.asked_rows} rows in {record.review}, and run: {command}"
        yield f"Or label them by key: {session.command('tui')}"
        if is_under_way:
            yield f"To stop here, and save this candidate without proof: {session.command('save FOLDER')}"
        return
    if record.measured_on != "production rows" and record.outcome == "undecided":
        yield f"To give production rows: {session.command('fix --production FILE')}"
    if record.terms and record.outcome == "undecided":
        export = session.command("export FILE --remedy balance --as-input")
        yield f"To repair the data for your next training run: {export}"
    if record.has_unproven_model:
        yield f"No model was written. To save the closest all the same: {session.command('save FOLDER')}"
    else:
        yield "No model was written."


def _options_to_repeat() -> str:
    """Return the options of this run that the next round of a review needs too."""
    options = given_options(("--out", "--tolerance", "--threshold", "--no-rows"), "fix")
    return "".join(f" {shlex.join(filter(None, option))}" for option in options)


def _saved(folder: Path, record: "core.fixing.Fix", with_rows: bool) -> Iterator[str]:
    beside, is_pickled = core.saving.gate_folder(folder), (folder / core.saving.PICKLE_FILE).exists()
    page = f"Its page is {beside / core.saving.PAGE_FILE}."
    is_users = record.name.startswith(("hf:", "py:"))
    if core.saving.read_written(folder).applies_threshold:
        loads = "It loads wherever your model did" if is_users else "despur.load opens it"
        yield f"Saved in {folder}/. {loads}{f', from {core.saving.PICKLE_FILE}' if is_pickled else ''}. {page}"
    else:
        rule = core.report.threshold_rule(record)
        yield f"The files lack the threshold, so apply it where you call the model: {rule}."
        yield f"Saved in {folder}/. {page}"
    held = [f"{beside}/ holds your rows, which --no-rows leaves out"] if with_rows else []
    if not any(folder.glob("*config.json")) and (is_pickled or not record.name.startswith("py:")):
        refitted = " and of your production rows and complaints" if record.remedy == "add" else ""
        if not core.catalogue.model_entry(record.name).is_served:
            held.append(f"the model holds the words of your corpus{refitted}, as any model of words does")
    if held:
        yield f"Before you publish: {'; '.join(held)}."
