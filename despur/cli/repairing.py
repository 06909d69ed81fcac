"""Commands that try remedies and hand the result on."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import (
    By,
    Cluster,
    Details,
    FilterMethod,
    Goal,
    ModelId,
    Positive,
    RemedyOptions,
    Require,
    Sigma,
    Tolerance,
    Training,
    one_of,
)
from .session import Answer, Session
from .wiring import Argument, Option

Add = Annotated[Path | None, Option(metavar="PATH", help="Labelled rows of your own, for the remedy add.")]
_REMEDIES = one_of(core.catalogue.REMEDIES)
_WORTH_ASKING_SECONDS = 600


def trial(
    session: Session,
    training: Training,
    strengths: RemedyOptions,
    remedy: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{_REMEDIES} Repeatable. [default: all that suit]")
    ] = None,
    method: FilterMethod = None,
    sigma: Sigma = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Models for each remedy. [default: 1, and 3 for those that can win]")
    ] = None,
    evaluate: Annotated[
        list[Path] | None, Option("--eval", metavar="PATH", help="Another labelled file to score on.")
    ] = None,
    production: Annotated[
        Path | None, Option(metavar="PATH", help="Labelled production rows: half choose, and half report.")
    ] = None,
    goal: Goal = None,
    require: Require = None,
    tolerance: Tolerance = None,
    add: Add = None,
    quick: Annotated[bool, Option("--quick", help="Try only the promising remedies, without controls.")] = False,
    by: By = None,
    positive: Positive = None,
    text: Annotated[list[str] | None, Option(metavar="COL", help="The text's column in those files.")] = None,
    label: Annotated[str | None, Option(metavar="COL", help="The label's column in those files.")] = None,
    control: Annotated[
        str, Option(metavar="KIND", help="A control copies the change in label balance, only in size, or none is run.")
    ] = "balance",
    choose_with_cnn: Annotated[
        bool, Option("--choose-with-cnn", help="Choose the remedy with the CNN, and confirm only that one.")
    ] = False,
    estimate: Annotated[
        bool, Option("--estimate", help="For a Hugging Face model, only say how long it would take.")
    ] = False,
    details: Details = False,
    cluster: Cluster = None,
) -> Answer:
    """Repair the training data in several ways, retrain, and say which is best."""
    audit = session.open(training.model, training.vectors, cluster=cluster)
    named = core.trials.TrialRequest(spec=core.training.ModelSpec(training.model) if training.model else None)
    spec = training.applied_to(core.trials.spec_for(audit, named)) if training.is_given else None
    reading = core.auditing.ReadOptions(tuple(text or ()), label, label_map=training.label_map)
    request = core.trials.TrialRequest(
        remedies=tuple(remedy or ()),
        filter=method,
        sigma=sigma,
        options=vars(strengths),
        seeds=seeds,
        evaluate=tuple(session.files(evaluate)),
        control=control,
        add=session.file(add),
        quick=quick,
        spec=spec,
        production=session.file(production),
        tolerance=tolerance,
        goal=goal,
        required=tuple(require or ()),
        scoring=core.scoring.Scoring(reading, tuple(by or ()), positive),
    )
    if estimate or (core.trials.is_costly(audit, request) and not (choose_with_cnn or cluster)):
        models, seconds = core.trials.estimate(audit, request)
        cost = (
            f"This fine-tunes {core.display.counted(models, 'model')}, "
            f"which takes about {core.display.counted(max(round(seconds / 60), 1), 'minute')} here."
        )
        if estimate:
            return Answer({"models": models, "seconds": seconds}, lambda: [cost])
        choose_with_cnn = _offer_cnn(session, cost, len(request.remedies) != 1, seconds)
    record = core.trials.confirmed_trial(audit, request) if choose_with_cnn else core.trials.run_trial(audit, request)

    def view() -> Iterator[Any]:
        from . import views

        yield from views.trial(record, core.trials.turned_rows(audit, record), details)
        if risers := core.scanning.risers(audit):
            yield f"Words that took the shortcut's place, and now lead despur scan: {core.display.listed(risers, 3)}."
        command, purpose = _after(record, core.exporting.usual_name(audit))
        yield from views.next_step(session.command(command), purpose)

    return Answer(core.report.trial_json(record), view)


def _after(record: "core.trials.Trial", export_name: str) -> tuple[str, str]:
    if record.recommended != record.exportable:
        return "save FOLDER", "save the repaired model"
    if record.recommended:
        return f"export {shlex.quote(export_name)} --as-input", "write the repaired training rows"
    if record.outcome == "undecided" and not any(use.choosing for use in record.files):
        return "trial --production FILE", "let labelled production rows choose"
    return f"history {record.round} --details", "see every measure"


def history(
    session: Session, number: Annotated[int | None, Argument(metavar="ROUND")] = None, details: Details = False
) -> Answer:
    """List the trials so far, or show one."""
    audit = session.open()
    rounds, fixes, brief = core.trials.rounds(audit), core.fixing.fixes(audit), core.briefing.brief(audit)
    if number is None:
        return Answer(
            {"rounds": list(map(core.report.trial_json, rounds)), "fixes": list(map(core.report.fix_json, fixes))},
            lambda: [
                core.report.history_sheet(rounds) if rounds else "No trial has been run yet.",
                *(f"Fix {fix.round}, {fix.time[:10]}: {core.report.fix_lines(fix)[0]}" for fix in fixes),
                *[f"Kept: {brief}."] * bool(brief),
            ],
        )
    found = core.trials.one_round(audit, number)
    from . import views

    return Answer(
        core.report.trial_json(found), lambda: views.trial(found, core.trials.turned_rows(audit, found), details)
    )


def export(
    session: Session,
    out: Annotated[Path, Argument(metavar="OUT", help="A .csv, .tsv, .jsonl or .parquet file.")],
    strengths: RemedyOptions,
    remedy: Annotated[
        str | None, Option(metavar="NAME", help=f"{_REMEDIES} [default: the last trial's recommendation]")
    ] = None,
    method: FilterMethod = None,
    sigma: Sigma = None,
    as_input: Annotated[
        bool, Option("--as-input", help="Keep the input's exact shape, for the same training script.")
    ] = False,
    all_rows: Annotated[bool, Option("--all-rows", help="Write the test rows too, for the final fit.")] = False,
    number: Annotated[
        int | None, Option("--round", metavar="N", help="Export this trial's repair, even if it is out of date.")
    ] = None,
    probes: Annotated[
        bool, Option("--probes", help="Write test rows with the spurious terms inserted and removed instead.")
    ] = False,
    add: Add = None,
    labelled: Annotated[bool, Option("--labelled", help="Write the labelled production rows instead.")] = False,
    wanted: Annotated[bool, Option("--wanted", help="Write which terms lack rows of which label instead.")] = False,
    source: Annotated[
        Path | None,
        Option(
            "--from", metavar="PATH", help="With --wanted: pick the rows of this file that are most worth labelling."
        ),
    ] = None,
    spreadsheet: Annotated[
        bool, Option("--spreadsheet", help="Keep cells that start with = + - @ from running as formulas.")
    ] = False,
) -> Answer:
    """Write the repaired training data."""
    if labelled:
        count = core.labelling.export_labelled(session.open(), out, spreadsheet)
        return Answer(
            {"path": str(out), "rows": count}, lambda: [f"Wrote {core.display.counted(count, 'row')} to {out}."]
        )
    request = core.trials.TrialRequest(
        remedies=(remedy or "add",) if remedy or add else (),
        filter=method,
        sigma=sigma,
        options=vars(strengths),
        add=session.file(add),
    )
    if wanted or source:
        facts = core.wanting.export_wanted(session.open(), out, request, session.files([source])[0] if source else None)
        rows = [[own["term"], own["label"], f"{own['rows']:,}", f"{own['wanted']:,}"] for own in facts["wanted"][:15]]
        sheet = core.report.Sheet("", ["Term", "Label", ">Rows", ">Wanted"], rows)
        said = f"Wrote {core.display.counted(facts['rows'], 'row')} to {out}. Once you have labelled rows, run: "
        return Answer(facts, lambda: [sheet, "", said + session.command("trial --add FILE")])
    if probes:
        facts = core.synthesising.export_probes(session.open(), out, request, spreadsheet)
    else:
        facts = core.exporting.export_repaired(session.open(), out, request, spreadsheet, as_input, number, all_rows)
    more = ["For the final fit, --all-rows writes the test rows too."] * (
        core.exporting.HELD_BACK in facts.get("left_out", ())
    )
    return Answer(facts, lambda: [*core.report.export_lines(facts), *more])


def save(
    session: Session,
    folder: Annotated[Path, Argument(metavar="FOLDER")],
    models: ModelId = None,
    no_rows: Annotated[bool, Option("--no-rows", help="Keep your rows out of the model's gate and page.")] = False,
) -> Answer:
    """Save a model as a folder. By default it is the latest repair."""
    audit, model = session.open_for(models)
    # A Python model must be named to be imported at all, so its name alone does not ask for the unrepaired one.
    name = core.saving.save(audit, folder, None if core.catalogue.must_be_named(model or "") else model, not no_rows)
    return Answer({"model": name, "path": str(folder)}, lambda: [f"Saved {name} in {folder}."])


def report(
    session: Session,
    out: Annotated[Path, Argument(metavar="OUT.html")],
    no_rows: Annotated[bool, Option("--no-rows", help="Leave out the rows of the corpus.")] = False,
) -> Answer:
    """Write the audit as one HTML page."""
    core.reporting.write_report(session.open(), out, not no_rows)
    return Answer({"path": str(out)}, lambda: [f"Wrote {out}."])


def _offer_cnn(session: Session, cost: str, has_choice: bool, seconds: float) -> bool:
    session.progress.say(
        cost + " --choose-with-cnn would fine-tune only the original and the CNN's best remedy." * has_choice
    )
    if not (has_choice and seconds > _WORTH_ASKING_SECONDS and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    session.progress.say("Choose with the CNN? [Y/n]")
    return not sys.stdin.readline().strip().lower().startswith("n")
