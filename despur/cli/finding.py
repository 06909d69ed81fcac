"""Commands that look at terms and rows."""

from collections.abc import Iterator
from typing import Annotated, Any

from despur import core

from .options import ModelId, Relevance, Sigma
from .session import Answer, Session
from .wiring import Argument, Option

_METHODS = (
    "z, purity, residual, reliance, or the outlier filters ncof, tfidf, lrp, sa, occlusion. [default: a combination]"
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
    model: ModelId = None,
) -> Answer:
    """Rank terms."""
    audit = session.open(model)
    ranking = audit.scan(method, top, sigma, cell, model)

    def view() -> Iterator[Any]:
        if plot:
            query = audit.scans.query(method, sigma, cell)
            profile = audit.scans.profile(query, model)
            for series in range(min(len(profile.series), 4)):
                yield from (core.score_chart(profile, series, query.sigma), "")
        if ranking.candidates:
            title = f"The {ranking.method} ranking. {core.DETECTORS[ranking.method].asks}"
            yield core.candidate_sheet(ranking.candidates, audit.filter.log.current(), title)
        yield from filter(None, [ranking.note])

    return Answer(ranking.to_json(), view)


def show(
    session: Session,
    term: Annotated[str, Argument(metavar="TERM")],
    rows: Annotated[int, Option(min=0, metavar="N", help="Rows to show.")] = 8,
    which: Annotated[str, Option(metavar="KIND", help="all, contradicting or wrong rows.")] = "all",
    model: ModelId = None,
) -> Answer:
    """Show the evidence for a term, and its rows."""
    audit = session.open(model)
    evidence = audit.viewer.evidence(audit.filter.spell([term])[0], model)
    evidence.flips = audit.viewer.flips(evidence, model)
    maps = audit.viewer.heat_maps(
        audit.viewer.term_rows(evidence.term, evidence.label, which, model)[:rows], [evidence.term], model=model
    )
    verdict = audit.filter.log.current().get(evidence.term)

    def view() -> Iterator[Any]:
        from . import views

        judged = [("Verdict", verdict.verdict + (f": {verdict.note}" if verdict.note else ""))] if verdict else []
        yield core.plain(evidence.term, "bold").append(f": {core.printable(evidence.summary)}", "not bold")
        yield from ("", core.pairs(core.evidence_facts(evidence) + judged))
        yield from ("", core.source_sheet(evidence)) if evidence.sources else ()
        yield from ("", core.pairs((own.caption, views.heat(own, 400)) for own in maps)) if maps else ()
        yield from [views.legend()] if maps and maps[0].label else ()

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
    model: ModelId = None,
) -> Answer:
    """Colour a sentence by relevance."""
    audit = session.open(model)
    if (not text) == (row is None):
        raise core.InputError('Give a text or a row: despur explain "a sentence", or despur explain --row 1')
    what = row if row is not None else text or []
    heat = audit.viewer.explain(what, target, method, model, delta)
    facts = heat.to_json()
    if dimensions:
        for token, values in zip(facts["tokens"], audit.viewer.by_dimension(what, heat, delta).tolist(), strict=True):
            token["dimensions"] = values

    def view() -> Iterator[Any]:
        from . import views

        truth = f"; its label is {heat.true_label}" if heat.true_label else ""
        yield from (views.heat(heat), views.legend(str(heat.target), not all(token.read for token in heat.tokens)), "")
        yield (
            f"Predicted {heat.label} ({core.percent(heat.probabilities[str(heat.label)])}){truth}. "
            f"Logit for {heat.target}: {heat.score:+.2f}."
        )
        yield from ("", _token_sheet(facts["tokens"], f"Relevance by {heat.method}")) if heat.tokens else ()

    return Answer(facts, view)


def words(
    session: Session,
    method: Relevance = None,
    top: Annotated[int, Option(min=1, metavar="N", help="Words a label.")] = 30,
    model: ModelId = None,
) -> Answer:
    """List the most relevant words of each label."""
    audit = session.open(model)
    name = audit.models.resolve(model)
    best = audit.validation.top_words(name, method, top)
    facts = {label: [{"term": word, "relevance": value} for word, value in own] for label, own in best.items()}
    return Answer(
        {"model": name, "method": method or audit.models.method_of(name), "words": facts},
        lambda: [core.sheet_table(core.words_sheet(best), wrap_last=True)],
    )


def _token_sheet(tokens: list[dict[str, Any]], title: str) -> "core.Sheet":
    strongest = sorted(tokens, key=lambda token: -abs(token["relevance"]))[:12]
    rows = [
        [
            core.shortened(token["text"], 30),
            f"{token['relevance']:+.3f}",
            _strongest_dimensions(token.get("dimensions", [])),
        ]
        for token in strongest
    ]
    return core.Sheet(title, ["Token", ">Relevance", "Strongest dimensions" * ("dimensions" in tokens[0])], rows)


def _strongest_dimensions(values: list[float]) -> str:
    return ", ".join(
        f"{at}: {value:+.3f}" for at, value in sorted(enumerate(values), key=lambda entry: -abs(entry[1]))[:4]
    )
