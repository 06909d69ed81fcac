"""The view of `despur explain`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.session import Answer, Session
from despur.cli.views import colour_legend, coloured, spaced
from despur.core.commands.explain.command import ExplainRequest, explain
from despur.core.display import percent, probability_of, shortened
from despur.core.report.figures import Sheet

_MOST_TOKENS = 12
_MOST_DIMENSIONS = 4


def run(session: Session, request: ExplainRequest) -> Answer:
    """Show a text as a heat map, with its prediction and its strongest tokens."""
    explained = explain(session.open(request), request)
    heat_map = explained.heat_map
    facts = explained.to_json()

    def view() -> Iterator[Any]:
        yield coloured(heat_map)
        yield colour_legend(str(heat_map.target), has_unread=not all(token.read for token in heat_map.tokens))
        yield ""
        probability = percent(probability_of(str(heat_map.label), heat_map.probabilities))
        truth = f"; its label is {heat_map.true_label}" if heat_map.true_label else ""
        yield f"Predicted {heat_map.label} ({probability}){truth}. Logit for {heat_map.target}: {heat_map.score:+.2f}."
        if heat_map.tokens:
            yield from spaced([_token_sheet(facts["tokens"], f"Relevance by {heat_map.method}")])

    return Answer(facts, view)


def _token_sheet(tokens: list[dict[str, Any]], title: str) -> Sheet:
    """Return the tokens with the most relevance, for or against."""
    strongest = sorted(tokens, key=lambda token: -abs(token["relevance"]))[:_MOST_TOKENS]
    rows = [
        [shortened(token["text"], 30), f"{token['relevance']:+.3f}", _strongest_dimensions(token.get("dimensions", []))]
        for token in strongest
    ]
    last_heading = "Strongest dimensions" if "dimensions" in tokens[0] else ""
    return Sheet(title, ["Token", ">Relevance", last_heading], rows)


def _strongest_dimensions(relevance: list[float]) -> str:
    strongest = sorted(enumerate(relevance), key=lambda entry: -abs(entry[1]))[:_MOST_DIMENSIONS]
    return ", ".join(f"{dimension}: {value:+.3f}" for dimension, value in strongest)
