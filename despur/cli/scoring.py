"""Commands that run stored models on a file."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import AllowPickle, By, Cluster, Details, Dialect, LabelMap, ModelId, Positive
from .session import Answer, Session, meant
from .wiring import Argument, Option, typed_command

_SHOWN_ROWS = 200


def predict(
    session: Session,
    path: Annotated[Path, Argument(metavar="PATH")],
    reading: Dialect,
    models: ModelId = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Write the rows with their predictions and scores.")
    ] = None,
    cluster: Cluster = None,
) -> Answer:
    """Classify every row of a file."""
    audit = session.open(*models or (), cluster=cluster)
    name = core.training.resolve(audit, meant(models))
    texts, predictions = core.scoring.predict(audit, session.files([path])[0], reading.read_options(), name, out)

    def view() -> Iterator[Any]:
        if out:
            yield f"Wrote {core.display.counted(len(predictions), 'row')} to {out}."
            return
        rows = [
            [
                str(at + 1),
                own["label"],
                core.display.percent(core.display.chance_of(own["label"], own["scores"])),
                texts.cell(at * len(texts.fields))[:200],
            ]
            for at, own in enumerate(predictions[:_SHOWN_ROWS])
        ]
        caption = f"The first {len(rows)} of {len(predictions):,} rows; --out or --json gives all."
        yield core.report.Sheet(
            "", [">Row", "Label", ">Chance", "Text"], rows, caption * (len(rows) < len(predictions))
        )

    return Answer({"model": name, "predictions": predictions} | ({"path": str(out)} if out else {}), view)


def score(
    session: Session,
    path: Annotated[Path, Argument(metavar="PATH", help="With or without labels.")],
    reading: Dialect,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="A folder, hf:NAME, py:module:name, an id or a remedy. Repeatable. [default: the model and its fix]",
        ),
    ] = None,
    instructions: Annotated[
        list[Path] | None, Option(metavar="FILE", help="For openai:NAME. Give two, to set them side by side.")
    ] = None,
    by: By = None,
    term: Annotated[
        list[str] | None,
        Option(metavar="TERM", help="Also give the figures for its rows. [default: the spurious terms]"),
    ] = None,
    positive: Positive = None,
    label: Annotated[str | None, Option(metavar="COL", help="The true label's column or path, or none.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="One label for each line of a text file.")] = None,
    label_map: LabelMap = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="Write the rows on which the models differ.")
    ] = None,
    details: Details = False,
    cluster: Cluster = None,
    allow_pickle: AllowPickle = False,
) -> Answer:
    """Set models side by side on a file."""
    session.allowed = replace(session.allowed, pickles=allow_pickle)
    scoring = core.scoring.Scoring(
        replace(reading.read_options(), label=label, label_map=label_map), tuple(by or ()), positive
    )
    given = core.auditing.Input(session.files([path])[0], session.files([labels])[0] if labels else None)
    told = {str(path): core.training.read_instructions(path) for path in instructions or ()}
    caller = session.caller(*model or (), cluster=cluster)
    statement = core.briefing.Statement(production=given.path, reading=scoring.reading)
    audit = core.model_labelled.open_for_score(session.folder, session.scratch, model or (), statement, caller)
    session.opened = audit
    found = core.scoring.score(audit, given, model or (), scoring, term or (), told, out)

    def view() -> Iterator[Any]:
        from . import views

        overall, *others = core.report.score_sheets(found)
        asked = [sheet for sheet in others if details or (sheet.title.startswith("By") and (by or term))]
        yield from core.report.answer(core.report.score_lines(found))
        yield from (part for sheet in (overall, *asked) for part in ("", sheet))
        if out:
            yield from ("", f"Wrote the {core.display.counted(found.score.differing, 'row')} that differ to {out}.")
        elif found.score.differing:
            yield from views.next_step(typed_command("--out=changed.csv"), "write the rows that differ")
        if len(asked) < len(others):
            yield from views.next_step(typed_command("--details"), "see the rows and the slices")
        elif found.score.labelled:
            command = session.command(f"fix --production {shlex.quote(str(path))}", reads_same_file=True)
            yield from views.next_step(command, "improve the model there")

    return Answer(core.report.score_json(found) | ({"path": str(out)} if out else {}), view)
