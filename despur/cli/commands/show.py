"""The view of `despur show`."""

from collections.abc import Iterator
from typing import Any

from despur.cli.session import Answer, Session
from despur.cli.views import colour_legend, coloured, spaced
from despur.core.commands.show import ShownTerm, ShowRequest, show
from despur.core.display import printable
from despur.core.report.corpus_figures import evidence_facts, source_sheet
from despur.core.report.terminal import key_value_table, plain

_MOST_CHARACTERS = 400


def run(session: Session, request: ShowRequest) -> Answer:
    """Show a term's evidence, and some of its rows as heat maps."""
    shown = show(session.open(request), request)
    return Answer(shown.to_json(), lambda: _view(shown))


def _view(shown: ShownTerm) -> Iterator[Any]:
    evidence = shown.evidence
    yield plain(evidence.term, "bold").append(f": {printable(evidence.summary)}", "not bold")

    facts = evidence_facts(evidence)
    if verdict := shown.verdict:
        facts.append(("Verdict", f"{verdict.verdict}: {verdict.remark}" if verdict.remark else verdict.verdict))
    yield from spaced([key_value_table(facts)])
    if evidence.sources:
        yield from spaced([source_sheet(evidence)])

    if shown.examples:
        heat_maps = [heat_map for example in shown.examples for heat_map in (example, example.rival) if heat_map]
        yield from spaced(
            [key_value_table((heat_map.caption, coloured(heat_map, _MOST_CHARACTERS)) for heat_map in heat_maps)]
        )
        first = shown.examples[0]
        if first.label:
            yield colour_legend(str(first.target) if first.rival else "the prediction")
