"""The command that goes from a complaint to a model that can be shipped."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import Details, Dialect, Goal, LabelMap, Positive, Require, Tolerance
from .session import FAILED_CHECK, Answer, Session
from .wiring import Option


def fix(
    session: Session,
    reading: Dialect,
    error: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A sentence that the model gets wrong. Repeatable.")
    ] = None,
    errors: Annotated[Path | None, Option(metavar="PATH", help="A file of rows that it gets wrong.")] = None,
    should: Annotated[str | None, Option(metavar="LABEL", help="The right label of complaints that have none.")] = None,
    production: Annotated[
        Path | None, Option(metavar="PATH", help="A labelled random sample of what the model meets in use.")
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
        str | None, Option(metavar="py:module:name", help="Allow the workspace's Python model to be imported.")
    ] = None,
    details: Details = False,
) -> Answer:
    """Mend the model, prove that it is better, and save it as a folder.

    Give it production rows (a labelled sample of real traffic), with any complaints (texts that the model gets
    wrong), or only terms from `despur mark`. They add up across runs. Unless the model gains and no label loses, it
    writes nothing and exits 1.
    """
    audit = session.open(model)
    if model and core.training.resolve(audit, model) != core.training.resolve(audit):
        raise core.InputError(
            f"fix works on the default model, and {model} is another. To make it the default, run: "
            "despur train --model NAME"
        )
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
        statement=statement, out=out, with_rows=not no_rows, threshold=threshold, tolerance=tolerance
    )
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
    if details:
        for sheet in (
            *core.report.by_label_sheets(record),
            core.report.fix_sheet(record),
            core.report.tried_sheet(record),
        ):
            yield from ("", sheet)
    yield ""
    if terms := core.report.unjudged_causes(record):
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
    if record.measured_on != "production rows" and record.outcome == "undecided":
        yield f"To give production rows: {session.command('fix --production FILE')}"
    if record.terms and record.outcome == "undecided":
        export = session.command("export FILE --remedy balance --as-input")
        yield f"To repair the data for your next training run: {export}"
    if record.has_unproven_model:
        yield f"No model was written. To save the closest all the same: {session.command('save FOLDER')}"
    else:
        yield "No model was written."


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
