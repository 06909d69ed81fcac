"""Commands that read a corpus and train on it."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import Cluster, Details, Labelled, Training
from .session import Answer, Session
from .wiring import Argument, Option
from .wording import as_typed

_TOP, _BRIEF_TOP = 20, 10


def peek(
    session: Session,
    paths: Annotated[list[Path], Argument(metavar="PATH...")],
    reading: Labelled,
    rows: Annotated[int, Option(min=0, metavar="N", help="Rows to give in --json.")] = 5,
) -> Answer:
    """Show how a file will be read."""
    facts = core.peeking.peek(
        core.auditing.pair_inputs(session.files(paths), (), session.files(reading.labels)),
        reading.read_options(),
        rows,
        as_typed,
    )

    def view() -> Iterator[Any]:
        yield from (*core.report.corpus_lines(facts), "", core.report.peek_sheet(facts))
        yield from ("", core.report.plain(facts["problem"], "bold")) if facts["problem"] else ()

    return Answer(facts, view)


def audit(
    session: Session,
    training: Training,
    reading: Labelled,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH...", help="Files or a folder; - is standard input. None repeats the last audit."),
    ] = None,
    test: Annotated[
        list[Path] | None, Option(metavar="PATH", help="The test rows. Without it, a third is held out.")
    ] = None,
    test_labels: Annotated[list[Path] | None, Option(metavar="FILE", help="As --labels, for --test.")] = None,
    no_model: Annotated[bool, Option("--no-model", help="Rank from the data alone.")] = False,
    predicted: Annotated[
        str | None, Option(metavar="COL", help="Audit a model by its labels or scores, in this column or path.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="thesis or arras: that paper's tokens, vocabulary and length.")
    ] = None,
    keep_headers: Annotated[
        bool, Option("--keep-headers", help="With --preset arras, keep what is above the first empty line.")
    ] = False,
    split: Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="random keeps a split that the input has, and pooled does not; grouped keeps copies together.",
        ),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", help="For stems; none for no stems. [default: english]")
    ] = None,
    relevance: Annotated[
        str | None, Option(metavar="NAME", help="lrp, sa or occlusion, wherever relevance is used.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For the split and the training. [default: 0]")] = None,
    top: Annotated[
        int | None, Option(min=0, metavar="N", help="Candidates to show. [default: 10; 20 in --json]")
    ] = None,
    details: Details = False,
    cluster: Cluster = None,
) -> Answer:
    """Read your training data and your model, and list the likely shortcuts.

    A shortcut is a word or a trait that predicts the label without being a reason for it. Without --model, a small
    model is trained for you.
    """
    if predicted and (training.model or not paths):
        raise core.InputError("--predicted takes the place of --model, and needs the file that has the column.")
    training = replace(training, model=f"{core.catalogue.COLUMN}:{predicted}") if predicted else training
    if no_model and training.is_given:
        raise core.InputError("--no-model cannot go with --model or other training options. Leave one out.")
    if paths:
        inputs = core.auditing.pair_inputs(
            session.files(paths), session.files(test), session.files([*(reading.labels or ()), *(test_labels or ())])
        )
        options = replace(reading.read_options(), label_map=training.label_map, predicted=predicted)
        request = core.auditing.AuditRequest(inputs, options, transient=session.transient)
    elif test or reading != Labelled():
        raise core.InputError("Name the file to audit: despur audit PATH")
    else:
        request = core.auditing.repeat_request(session.folder)
    given: dict[str, Any] = {
        "preset": preset,
        "split": split,
        "seed": seed,
        "language": language and language.lower(),
        "relevance": relevance,
        "keep_headers": keep_headers or None,
    }
    request = replace(request, **{name: value for name, value in given.items() if value is not None})
    if request.spec and not (paths or no_model or training.model):
        request = replace(request, spec=training.applied_to(request.spec))
    elif no_model or training.is_given or paths:
        request = replace(
            request,
            spec=None if no_model else training.spec("cnn2" if request.preset == "arras" else "cnn", session.budget),
        )
    opened = core.auditing.start_audit(
        session.folder, request, session.caller(training.model, training.vectors, cluster=cluster)
    )
    facts = core.auditing.summary(opened, _TOP if top is None else top)

    def view() -> Iterator[Any]:
        from . import views

        verdicts = core.judging.verdicts(opened)
        yield from views.summary(facts, verdicts, top or (_TOP if details else _BRIEF_TOP), details)
        command, purpose = _after_audit(facts, views.genuine_terms(verdicts))
        yield from views.next_step(session.command(command), purpose)

    return Answer(facts, view)


def _after_audit(facts: dict[str, Any], genuine: set[str]) -> tuple[str, str]:
    if moving := [term for term in core.report.moving_suspects(facts) if term not in genuine]:
        return shlex.join(["mark", *moving]), "leave out any that is a fair reason; then run despur fix"
    if (facts["model"] or {}).get("pretrained"):
        return "fix --error TEXT --should LABEL", "give it a text that the model gets wrong"
    if suspect := core.report.top_suspect(facts, genuine):
        dashes = ["--"] * suspect["term"].startswith("-")
        return shlex.join(["show", *dashes, suspect["term"]]), "see its rows; if it is no real sign, despur mark it"
    return "scan --top 20", "see the nearest misses"


def train(
    session: Session,
    training: Training,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="[default: the audit's]")] = None,
) -> Answer:
    """Train one more model, which becomes the default."""
    opened = session.open(training.model, training.vectors)
    model = core.training.train(opened, training.spec(budget=session.budget), seed)
    return Answer({"model": model}, lambda: core.report.model_lines(model, core.opening.row_count(opened)))
