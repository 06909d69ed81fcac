"""The command that goes from a complaint to a model that can be shipped."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import Details, Dialect, Goal, LabelMap, Positive, Require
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
    no_rows: Annotated[bool, Option("--no-rows", help="Keep your rows out of the folder.")] = False,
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

    Give it complaints (texts that the model gets wrong), production rows (a labelled sample of real traffic), or
    terms from `despur mark`. They are kept for the next run. Unless the fix is proven, it writes nothing and exits 1.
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
        reading=replace(reading.read_options(), label=label, label_map=label_map),
    )
    record = core.fixing.fix(audit, statement, out, not no_rows, threshold)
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
        yield from ("", core.report.fix_sheet(record), "", core.report.tried_sheet(record))
    yield ""
    if terms := core.report.unjudged_causes(record):
        mark = session.command(shlex.join(["mark", *["--"] * any(term[0] == "-" for term in terms), *terms]))
        gain = "To go further, if" if record.path else "If"
        yield f"{gain} {core.display.listed(terms, 3)} should not count toward the label, say so and fix again: {mark}"
        if (kin := record.cause[0].in_set) and kin not in record.terms:
            yield f"Or for all words of its kind: {session.command(shlex.join(['mark', kin]))}"
    if record.path:
        if record.changes.broken:
            yield (
                "Rows that were right only by the shortcut can now be wrong. Try some, and fix again with any that are."
            )
        yield from _saved(Path(record.path), record.name, with_rows)
    elif record.has_unproven_model:
        yield f"No model was written. To save the closest all the same: {session.command('save FOLDER')}"
        if not record.complaints.rows:
            yield f"To give it rows that your model gets wrong: {session.command('fix --errors FILE')}"
        if record.terms:
            export = session.command("export FILE --remedy balance --as-input")
            yield f"To repair the data for your next training run: {export}"
    else:
        yield "No model was written."


def _saved(folder: Path, name: str, with_rows: bool) -> Iterator[str]:
    files = core.saving.files_with_text(folder, with_rows)
    loads = "It loads wherever your model did" if name.startswith(("hf:", "py:")) else "despur.load opens it"
    if core.catalogue.model_entry(name).is_served:
        loads = "The model is unchanged: apply its new threshold where you call it"
    pickled = f", from {core.saving.PICKLE_FILE}" * (core.saving.PICKLE_FILE in files)
    yield f"Saved in {folder}/. {loads}{pickled}. Its page is {folder / core.saving.PAGE_FILE}."
    rows, words = ([file for file in files if files[file] == kind] for kind in ("rows", "words"))
    held = [f"{' and '.join(rows)} hold your rows, which --no-rows leaves out"] * bool(rows)
    if held := held + [f"{file} holds your corpus's words" for file in words]:
        yield f"Before you publish it: {'; '.join(held)}."
