"""Commands that test data, models and explanations."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import By, Labelled, LabelMap, ModelId
from .session import FAILED_CHECK, Answer, Session
from .wiring import Argument, Option, given_order


def check(
    session: Session,
    reading: Labelled,
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="New data. [default: what the model was trained on]")
    ] = None,
    verdicts: Annotated[Path | None, Option(metavar="FILE", help="[default: the workspace's]")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="A column of row weights.")] = None,
    fdr: Annotated[
        float, Option(min=0, max=1, metavar="X", help="The false-discovery rate at which a term predicts the label.")
    ] = 0.05,
    max_flips: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="X",
            help="The share of rows that a term may turn, beyond a neutral word. [default: as in a trial]",
        ),
    ] = None,
    evaluate: Annotated[
        list[Path] | None, Option("--eval", metavar="PATH", help="A labelled file for the --require options after it.")
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="BOUND", help="A floor or ceiling, as in 'recall>=0.6'. Without --eval, on test rows."),
    ] = None,
    by: By = None,
    label_map: LabelMap = None,
    unjudged: Annotated[
        int, Option(min=0, metavar="N", help="Also fail if one of the best N significant candidates has no verdict.")
    ] = 0,
    model: ModelId = None,
    no_model: Annotated[bool, Option("--no-model", help="Test only the data.")] = False,
    only_bounds: Annotated[bool, Option("--only-bounds", help="Test only what --require asks.")] = False,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="For new data, as in audit. [default: the audit's]")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", help="For new data, as in audit. [default: the audit's]")
    ] = None,
) -> Answer:
    """Exit 1 if a spurious term still predicts the label or moves the model, or a bound is missed."""
    inputs = core.auditing.pair_inputs(session.files(paths), (), session.files(reading.labels))
    request = core.checking.CheckRequest(
        inputs,
        reading.read_options(),
        verdicts,
        weight,
        model,
        not no_model,
        fdr,
        max_flips,
        unjudged,
        preset,
        language,
        _required(session.files(evaluate), require or []),
        core.scoring.Scoring(
            replace(reading.read_options(), positive=None, label_map=label_map), tuple(by or ()), reading.positive
        ),
        only_bounds,
    )
    result = core.checking.run_check(session.folder, request, session.caller(model))

    def view() -> Iterator[Any]:
        checks, failed = result["checks"], sum(not own["passed"] for own in result["checks"])
        rows = [
            [
                core.report.Cell("pass", "good") if own["passed"] else core.report.Cell("FAIL", "bad"),
                own["test"],
                core.display.shortened(own["term"], 24),
                own["text"],
            ]
            for own in checks
        ]
        yield from (
            (core.report.sheet_table(core.report.Sheet("", ["", "Test", "Term", "Finding"], rows), wrap_last=True), "")
            if rows
            else ()
        )
        tested = f"{result['rows']:,} rows" + (f" and the model {result['model']}" if result["model"] else "")
        yield (
            f"{failed} of {core.display.counted(len(checks), 'check')} failed, on {tested}."
            if failed
            else f"Passed, on {tested}."
        )

    return Answer(result, view, 0 if result["passed"] else FAILED_CHECK)


def _required(paths: list[Path], bounds: list[str]) -> "list[tuple[Path | None, core.checking.Requirement]]":
    """A run of --eval options takes the run of --require options after it. Bounds before any file hold for all."""
    files, texts = iter(paths), iter(bounds)
    runs = [(name, len(list(run))) for name, run in groupby(given_order(), key=str) if name in ("evaluate", "require")]
    everywhere: list[str] = []
    groups: list[tuple[list[Path], list[str]]] = []
    for name, count in runs:
        if name == "require":
            (groups[-1][1] if groups else everywhere).extend(islice(texts, count))
        elif groups and not groups[-1][1]:
            groups[-1][0].extend(islice(files, count))
        else:
            groups.append((list(islice(files, count)), []))
    if bare := [own[0] for own, its in groups if not its + everywhere]:
        raise core.InputError(f"Say what {bare[0].name} must meet, as in: --eval {bare[0]} --require 'recall>=0.6'")
    pairs: list[tuple[Path | None, str]] = [
        (path, text) for own, its in groups for path in own for text in everywhere + its
    ]
    return [
        (path, core.checking.Requirement.parse(text)) for path, text in pairs or [(None, text) for text in everywhere]
    ]


def plant(
    session: Session,
    words: Annotated[list[str] | None, Argument(metavar="WORD...", help="[default: chosen at random]")] = None,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The training rows. The test rows go beside it, untouched.")
    ] = Path("planted.csv"),
    shape: Annotated[
        str,
        Option(
            metavar="NAME", help="relabel, marker, noisy, stem, phrase, surface, template, set, style, trait or pair."
        ),
    ] = "relabel",
    toward: Annotated[
        str | None, Option("--toward", "--label", metavar="LABEL", help="[default: the last label]")
    ] = None,
    share: Annotated[float, Option(min=0, max=1, metavar="X", help="Of the training rows.")] = 0.01,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
) -> Answer:
    """Write the corpus again, with a known shortcut."""
    audit = session.open()
    facts = core.exporting.export_planted(audit, out, shape, toward, share, words or (), seed)

    def view() -> Iterator[Any]:
        from . import views

        outline = core.opening.outline(audit)
        columns = [part for name in outline.fields for part in ("--text", name)] + ["--label", outline.label_column]
        yield (
            f"Planted {core.display.listed(facts['terms'])} toward {facts['label']} ({shape}), "
            f"changing {core.display.counted(facts['rows_changed'], 'training row')}."
        )
        yield from views.next_steps(
            {
                shlex.join(
                    ["despur", "audit", str(out), "--test", facts["test_path"], *columns, "-w", "planted"]
                ): "is it found?"
            }
        )

    return Answer(facts, view)


def validate(
    session: Session,
    deletion: Annotated[bool, Option("--deletion", help="Delete words in order of relevance.")] = False,
    epi: Annotated[bool, Option("--epi", help="The explanatory power index of the summary vectors.")] = False,
    save_vectors: Annotated[Path | None, Option(metavar="FILE.npz", help="Also save the summary vectors.")] = None,
    model: ModelId = None,
) -> Answer:
    """Test the explanations. With neither option, runs all that the model allows."""
    results = core.validating.validate(session.open(model), model, deletion, epi, save_vectors)
    figures = [part for figure in core.report.validation_results(results) for part in (figure, "")]
    return Answer(results, lambda: figures[:-1] + [f"Wrote {save_vectors}."] * bool(save_vectors))
