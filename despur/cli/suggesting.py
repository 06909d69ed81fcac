"""The command that says which candidates are likely to be spurious."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from despur import core

from .session import Answer, Session
from .wiring import Argument, Option


def suggest(
    session: Session,
    terms: Annotated[list[str] | None, Argument(metavar="TERM...", help="[default: those most worth judging]")] = None,
    describe: Annotated[
        list[str] | None,
        Option(metavar="LABEL=TEXT", help="What a label means, as in '1=a hateful post'. It is stored."),
    ] = None,
    top: Annotated[int | None, Option(min=0, metavar="N", help="[default: 30; with --mark-above, all]")] = None,
    model: Annotated[
        str | None, Option(metavar="hf:NAME", help="An instruction-tuned model. [default: hf:google/flan-t5-base]")
    ] = None,
    no_model: Annotated[bool, Option("--no-model", help="Use the corpus and the verdicts alone.")] = False,
    mark_above: Annotated[
        float | None, Option(metavar="P", help="Mark those that are at least so likely as spurious, and as suggested.")
    ] = None,
) -> Answer:
    """Say how likely each candidate is to be spurious, and why."""
    if model and no_model:
        raise core.InputError("--no-model cannot go with --model. Leave one out.")
    if odd := [own for own in describe or () if "=" not in own]:
        raise core.InputError(f"Write --describe as LABEL=TEXT; '{odd[0]}' names no label.")
    descriptions = {own.partition("=")[0]: own.partition("=")[2] for own in describe or ()}
    judge = None if no_model else model or core.suggesting.LANGUAGE_MODEL
    request = core.suggesting.SuggestRequest(
        terms or (), descriptions, top, judge, mark_above, partial(session.agrees, question="Go on?")
    )
    found = core.suggesting.suggest(session.open(), request)

    def view() -> Iterator[Any]:
        shown = found.suggestions[: top or len(terms or ()) or 30]
        yield from (core.report.suggestion_sheet(shown), "") if shown else ()
        yield from (core.report.concept_sheet(found.concepts), "") if found.concepts else ()
        yield from found.notes
        if mark_above is not None:
            undo = f" To take them all back, run: {session.command('undo')}" * bool(found.marked)
            yield f"Marked {core.display.counted(len(found.marked), 'term')} as spurious, by suggestion.{undo}"

    return Answer(found.to_json(), view)
