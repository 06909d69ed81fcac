"""Commands that look at terms and rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from despur import core

from .options import LabelMap, ModelId, Relevance, Sigma, one_of
from .session import Answer, Session
from .wiring import Argument, Option

_METHODS = (
    f"{one_of(name for name in core.catalogue.DETECTORS if name != core.catalogue.DEFAULT)} [default: a combination]"
)


def scan(
    session: Session,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHODS)] = None,
    top: Annotated[int | None, Option(min=0, metavar="N", help="List the best N, significant or not.")] = None,
    sigma: Sigma = None,
    cell: Annotated[
        str | None, Option(metavar="TRUE:PREDICTED", help="Pool relevance in this cell of the confusion matrix.")
    ] = None,
    plot: Annotated[bool, Option("--plot", help="For an outlier filter, also plot the scores.")] = False,
    errors: Annotated[
        Path | None, Option(metavar="PATH", help="Rank what drives the model's errors on these rows.")
    ] = None,
    error: Annotated[
        list[str] | None, Option(metavar="TEXT", help="The same for a sentence that it gets wrong. Repeatable.")
    ] = None,
    text: Annotated[list[str] | None, Option(metavar="COL", help="The text's column in that file.")] = None,
    label: Annotated[str | None, Option(metavar="COL", help="The label's column in that file.")] = None,
    label_map: LabelMap = None,
    models: ModelId = None,
) -> Answer:
    """List the likely shortcuts, or the causes of some errors."""
    audit, model = session.open_for(models)
    if errors or error:
        if method or cell or (errors and error):
            raise core.InputError("Give --errors or --error alone, without --method or --cell.")
        scoring = core.scoring.Scoring(core.auditing.ReadOptions(tuple(text or ()), label, label_map=label_map))
        found = core.tracing.trace(audit, session.files([errors])[0] if errors else error or [], scoring, model, top)
        sheets = core.report.cause_sheets(found.causes, found.texts) if found.causes else []
        opening = []
        if cause := found.cause:
            opening = [core.report.cause_sentence(cause.terms, cause.diagnosis)]
            opening += core.report.neighbour_lines(cause.diagnosis)
        return Answer(
            found.to_json(), lambda: [*opening, found.note, *(part for sheet in sheets for part in ("", sheet))]
        )
    ranking = core.scanning.scan(audit, method, top, sigma, cell, model)

    def view() -> Iterator[Any]:
        if plot:
            query = core.scanning.make_query(audit, method, sigma, cell)
            profile = core.scanning.profile(audit, query, model)
            for series in range(min(len(profile.series), 4)):
                yield from (core.report.score_chart(profile, series, query.sigma), "")
        if ranking.candidates:
            title = f"The {ranking.method} ranking. {core.catalogue.DETECTORS[ranking.method].asks}"
            yield core.report.candidate_sheet(ranking.candidates, core.judging.verdicts(audit), title)
        yield from filter(None, [ranking.note])

    return Answer(ranking.to_json(), view)


def show(
    session: Session,
    term: Annotated[str, Argument(metavar="TERM")],
    rows: Annotated[int, Option(min=0, metavar="N", help="Rows to show.")] = 8,
    which: Annotated[str, Option(metavar="KIND", help="all, contradicting or wrong rows.")] = "all",
    models: ModelId = None,
) -> Answer:
    """Show the evidence for a term, and its rows."""
    audit, model = session.open_for(models)
    evidence = core.viewing.evidence(audit, term, model)
    evidence.flips = core.viewing.flips(audit, evidence, model)
    maps = core.viewing.heat_maps(
        audit,
        core.viewing.term_rows(audit, evidence.term, evidence.label, which, model)[:rows],
        [evidence.term],
        model=model,
    )
    verdict = core.judging.verdicts(audit).get(evidence.term)

    def view() -> Iterator[Any]:
        from . import views

        judged = [("Verdict", verdict.verdict + (f": {verdict.remark}" if verdict.remark else ""))] if verdict else []
        yield core.report.plain(evidence.term, "bold").append(
            f": {core.display.printable(evidence.summary)}", "not bold"
        )
        yield from ("", core.report.pairs(core.report.evidence_facts(evidence) + judged))
        yield from ("", core.report.source_sheet(evidence)) if evidence.sources else ()
        yield from (
            (
                "",
                core.report.pairs(
                    (own.caption, views.heat(own, 400)) for one in maps for own in filter(None, (one, one.rival))
                ),
            )
            if maps
            else ()
        )
        yield from (
            [views.legend(str(maps[0].target) if maps[0].rival else "the prediction")] if maps and maps[0].label else ()
        )

    return Answer(
        {**evidence.to_json(), "verdict": verdict and verdict.verdict, "examples": [own.to_json() for own in maps]},
        view,
    )


def explain(
    session: Session,
    text: Annotated[list[str] | None, Argument(metavar="TEXT", help="In quotes. Two for a pair.")] = None,
    row: Annotated[int | None, Option(metavar="N", help="A row of the corpus, from 1.")] = None,
    target: Annotated[str | None, Option(metavar="LABEL", help="[default: the predicted label]")] = None,
    method: Relevance = None,
    delta: Annotated[
        int, Option(min=0, max=1, metavar="0|1", help="With 1, LRP hands the biases on, and sums to the logit.")
    ] = 0,
    dimensions: Annotated[
        bool, Option("--dimensions", help="For a CNN, also give relevance by embedding dimension.")
    ] = False,
    models: ModelId = None,
) -> Answer:
    """Show which words of a text decided its prediction."""
    audit, model = session.open_for(models)
    if (not text) == (row is None):
        raise core.InputError('Give a text or a row: despur explain "a sentence", or despur explain --row 1')
    what = row if row is not None else text or []
    heat = core.viewing.explain(audit, what, target, method, model, delta)
    facts = heat.to_json()
    if dimensions:
        for token, values in zip(
            facts["tokens"], core.viewing.by_dimension(audit, what, heat, delta).tolist(), strict=True
        ):
            token["dimensions"] = values

    def view() -> Iterator[Any]:
        from . import views

        truth = f"; its label is {heat.true_label}" if heat.true_label else ""
        yield from (views.heat(heat), views.legend(str(heat.target), not all(token.read for token in heat.tokens)), "")
        chance = core.display.percent(core.display.chance_of(str(heat.label), heat.probabilities))
        yield f"Predicted {heat.label} ({chance}){truth}. Logit for {heat.target}: {heat.score:+.2f}."
        yield from ("", _token_sheet(facts["tokens"], f"Relevance by {heat.method}")) if heat.tokens else ()

    return Answer(facts, view)


def words(
    session: Session,
    method: Relevance = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Words a label.")] = 30,
    models: ModelId = None,
) -> Answer:
    """List the most relevant words of each label."""
    audit, model = session.open_for(models)
    name = core.training.resolve(audit, model)
    best = core.validating.relevant_words(audit, name, method, top)
    facts = {label: [{"term": word, "relevance": value} for word, value in own] for label, own in best.items()}
    return Answer(
        {"model": name, "method": method or core.training.relevance_method(audit, name), "words": facts},
        lambda: [replace(core.report.words_sheet(best), wraps=True)],
    )


def _token_sheet(tokens: list[dict[str, Any]], title: str) -> "core.report.Sheet":
    strongest = sorted(tokens, key=lambda token: -abs(token["relevance"]))[:12]
    rows = [
        [
            core.display.shortened(token["text"], 30),
            f"{token['relevance']:+.3f}",
            _strongest_dimensions(token.get("dimensions", [])),
        ]
        for token in strongest
    ]
    return core.report.Sheet(title, ["Token", ">Relevance", "Strongest dimensions" * ("dimensions" in tokens[0])], rows)


def _strongest_dimensions(values: list[float]) -> str:
    return ", ".join(
        f"{at}: {value:+.3f}" for at, value in sorted(enumerate(values), key=lambda entry: -abs(entry[1]))[:4]
    )
