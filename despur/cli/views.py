"""Turns what a command shows into text for the terminal."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from despur import core


@cache
def console() -> Console:
    # Piped output is not cut to the 80 columns that Rich would assume.
    return Console(width=None if sys.stdout.isatty() else shutil.get_terminal_size((120, 24)).columns, highlight=False)


def render(parts: Iterable[Any]) -> str:
    with console().capture() as captured:
        for part in parts:
            console().print(
                _renderable(part), soft_wrap=isinstance(part, str) or (isinstance(part, Text) and bool(part.no_wrap))
            )
    return "".join(f"{line.rstrip(' ')}\n" for line in captured.get().split("\n")[:-1])


def _renderable(part: Any) -> Any:
    if isinstance(part, str):
        return core.report.plain(part)
    if isinstance(part, core.report.Sheet):
        return core.report.sheet_table(part)
    return core.report.Plot(part, 16) if isinstance(part, core.report.Chart) else part


def heat(heat_map: "core.viewing.HeatMap", most: int | None = None) -> Text:
    return core.report.heat_text(heat_map, core.report.Palette.of(console()), most)


def legend(target: str = "the prediction", unread: bool = False) -> Text:
    return core.report.legend(core.report.Palette.of(console()), target, unread)


def next_step(command: str, purpose: str) -> Iterator[Any]:
    yield ""
    yield Text.assemble(
        ("Next: ", "bold"), core.report.plain(command, "cyan"), core.report.plain(f"  # {purpose}", "dim"), no_wrap=True
    )


def summary(
    facts: Mapping[str, Any], verdicts: Mapping[str, "core.judging.Verdict"], shown: int, details: bool
) -> Iterator[Any]:
    model, rows = facts["model"], facts["corpus"]["rows"]
    opening = core.report.audit_opening(facts, genuine_terms(verdicts))
    yield from core.report.answer(opening)
    if candidates := [core.scanning.Candidate(**entry) for entry in facts["candidates"][:shown]]:
        yield from ("", core.report.candidate_sheet(candidates, verdicts, ""))
    if model and model.get("suspects"):
        yield from ("", core.report.suspect_sheet(model))
    yield from ("", core.report.plain(" ".join(core.report.corpus_lines(facts["corpus"])), "dim"))
    notable = [finding["text"] for finding in facts["findings"] if finding["notable"]]
    if details:
        yield from (line for line in (core.report.model_lines(model, rows) if model else ()) if line not in opening)
        yield from ("", core.report.pairs(("•", text) for text in notable), "", _lengths(facts["findings"]))
    elif notable:
        more = f" --details has {core.display.counted(len(notable) - 1, 'more finding')}." * (len(notable) > 1)
        yield core.report.plain(notable[0] + more, "dim")


def genuine_terms(verdicts: Mapping[str, "core.judging.Verdict"]) -> set[str]:
    return {term for term, verdict in verdicts.items() if verdict.verdict == "genuine"}


def trial(record: "core.trials.Trial", turned: Sequence[Any] = (), details: bool = False) -> Iterator[Any]:
    yield from (*core.report.answer(core.report.trial_opening(record)), "", core.report.verdict_table(record))
    yield from (f"{entry['name']} was left out. {entry['reason']}" for entry in record.left_out)
    if details:
        yield from ("", *core.report.conclusion(record))
        for sheet in (
            *core.report.trial_sheets(record),
            *core.report.turn_sheet(record, turned),
            *core.report.trial_details(record),
        ):
            yield from ("", sheet)


def _lengths(findings: Iterable[Mapping[str, Any]]) -> Table:
    [histogram] = [finding["histogram"] for finding in findings if finding["kind"] == "length"]
    largest = sorted(histogram["counts"].items(), key=lambda entry: -sum(entry[1]))[:4]
    bars = [
        (core.display.shortened(name, 24), "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // max(counts))] * 2 for count in counts))
        for name, counts in largest
    ]
    span = f"0 to {histogram['bin_width'] * len(largest[0][1]):,} tokens; the median is {histogram['median']:,.0f}"
    return core.report.pairs([("Lengths", span), *bars])
