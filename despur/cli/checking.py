"""Commands that test data, models and explanations."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import AllowPickle, By, Details, Labelled, LabelMap, ModelId, Tolerance
from .session import FAILED_CHECK, Answer, Session, meant
from .wiring import Argument, Option, given_order

_AFTER_FAILURE = {"data": ("trial", "find a way to repair the data"), "verdict": ("scan", "see what has no verdict")}


def check(
    session: Session,
    reading: Labelled,
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="New data. [default: what the model was trained on]")
    ] = None,
    verdicts: Annotated[
        Path | None, Option(metavar="FILE", help="A file from `despur filter --export`. [default: the workspace's]")
    ] = None,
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
            help="The share of rows whose prediction a term may change, beyond a neutral word. [default: "
            "as in a trial]",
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
    models: ModelId = None,
    against: Annotated[
        str | None,
        Option(metavar="MODEL", help="The live model to hold it to. [default: the last fix, or the audited model]"),
    ] = None,
    tolerance: Tolerance = None,
    no_model: Annotated[bool, Option("--no-model", help="Test only the data.")] = False,
    only_bounds: Annotated[bool, Option("--only-bounds", help="Test only what --require asks.")] = False,
    allow_pickle: AllowPickle = False,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="For new data, as in audit. [default: the audit's]")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", help="For new data, as in audit. [default: the audit's]")
    ] = None,
    details: Details = False,
) -> Answer:
    """Test a saved model or new data, as a gate for CI.

    It exits 1 if a shortcut or a complaint is back, a bound is missed, or a test could not be made. A model from
    elsewhere must also gain on the live model, and no label may lose.
    """
    inputs = core.auditing.pair_inputs(session.files(paths), (), session.files(reading.labels))
    files = session.files(evaluate)
    required = _required(files, require or [])
    request = core.checking.CheckRequest(
        inputs,
        reading.read_options(),
        verdicts,
        weight,
        meant(models),
        not no_model,
        fdr,
        max_flips,
        unjudged,
        preset,
        language,
        required,
        core.scoring.Scoring(
            replace(reading.read_options(), positive=None, label_map=label_map), tuple(by or ()), reading.positive
        ),
        only_bounds,
        [path for path in files if all(path != place for place, _ in required)],
        allow_pickle,
        against,
        tolerance,
    )
    result = core.checking.run_check(session.folder, request, session.caller(against, *models or ()))

    def view() -> Iterator[Any]:
        from . import views

        answer, *table = core.report.check_view(result, details)
        yield from (*core.report.answer([str(answer)]), *table)
        if failed := next((it["test"] for it in result["checks"] if it["made"] and not it["passed"]), None):
            command, purpose = _AFTER_FAILURE.get(failed, ("fix", "mend the model"))
            yield from views.next_step(session.command(command), purpose)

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
    toward: Annotated[str | None, Option(metavar="LABEL", help="[default: the last label]")] = None,
    share: Annotated[float, Option(min=0, max=1, metavar="X", help="Of the training rows.")] = 0.01,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
) -> Answer:
    """Write the corpus again, with a known shortcut."""
    audit = session.open()
    facts = core.synthesising.export_planted(audit, out, shape, toward, share, words or (), seed)

    def view() -> Iterator[Any]:
        from . import views

        outline = core.opening.outline(audit)
        columns = [part for name in outline.fields for part in ("--text", name)] + ["--label", outline.label_column]
        yield (
            f"Planted {core.display.listed(facts['terms'])} toward {facts['label']} ({shape}), "
            f"changing {core.display.counted(facts['rows_changed'], 'training row')}."
        )
        command = ["despur", "audit", str(out), "--test", facts["test_path"], *columns, "-w", "planted"]
        yield from views.next_step(shlex.join(command), "is it found?")

    return Answer(facts, view)


def validate(
    session: Session,
    deletion: Annotated[bool, Option("--deletion", help="Delete words in order of relevance.")] = False,
    epi: Annotated[bool, Option("--epi", help="The explanatory power index of the summary vectors.")] = False,
    save_vectors: Annotated[Path | None, Option(metavar="FILE.npz", help="Also save the summary vectors.")] = None,
    models: ModelId = None,
) -> Answer:
    """Test the explanations. With neither option, runs all that the model allows."""
    results = core.validating.validate(*session.open_for(models), deletion, epi, save_vectors)
    figures = [part for figure in core.report.validation_results(results) for part in (figure, "")]
    return Answer(results, lambda: figures[:-1] + [f"Wrote {save_vectors}."] * bool(save_vectors))
