"""The view of `despur audit`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from rich.table import Table

from despur.cli.options import Cluster, Details
from despur.cli.session import Answer, Session
from despur.cli.views import next_step, spaced
from despur.cli.wording import with_terms
from despur.core.commands.audit.command import AuditRequest, audit
from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.request import About
from despur.core.display import counted, shortened
from despur.core.find.findings import LengthHistogram
from despur.core.report.audit_answer import AuditSummary, audit_opening
from despur.core.report.corpus_figures import candidate_sheet, corpus_lines
from despur.core.report.model_figures import model_lines, suspect_sheet
from despur.core.report.terminal import answer_texts, key_value_table, plain
from despur.core.workspace.log.lines import GENUINE

_TOP = 20
_BRIEF_TOP = 10
_BARS = " ▁▂▃▄▅▆▇█"


def run(
    session: Session,
    request: AuditRequest,
    top: Annotated[int | None, About("Candidates to show. [default: 10; 20 in `json`]", "N", minimum=0)] = None,
    details: Details = False,
    cluster: Cluster = None,
) -> Answer:
    """Audit the corpus, and show its likely shortcuts."""
    request = replace(request, transient=tuple(session.copies), budget=session.options.budget)
    project = audit(session.folder, request, session.caller(cluster))
    summary = audit_summary(project, _TOP if top is None else top)

    def view() -> Iterator[Any]:
        verdicts = project.verdicts()
        genuine = {term for term, verdict in verdicts.items() if verdict.verdict == GENUINE}
        opening = audit_opening(summary, genuine)
        yield from answer_texts(opening)
        shown = summary.candidates[: top or (_TOP if details else _BRIEF_TOP)]
        if shown:
            yield from spaced([candidate_sheet(shown, verdicts, "")])
        if summary.model and summary.model.get("suspects"):
            yield from spaced([suspect_sheet(summary.model)])
        yield from spaced([plain(" ".join(corpus_lines(summary.corpus)), "dim")])
        yield from _details(summary, opening) if details else _first_finding(summary)
        command, purpose = _what_next(summary, genuine)
        yield from next_step(session.command(command), purpose)

    return Answer(summary.to_json(), view)


def _notable_findings(summary: AuditSummary) -> list[str]:
    return [str(finding.text) for finding in summary.findings if finding.notable]


def _first_finding(summary: AuditSummary) -> Iterator[Any]:
    """Give the first notable finding, if there is one, and say how many more there are."""
    findings = _notable_findings(summary)
    if len(findings) > 1:
        yield plain(f"{findings[0]} --details has {counted(len(findings) - 1, 'more finding')}.", "dim")
    elif findings:
        yield plain(findings[0], "dim")


def _details(summary: AuditSummary, opening: Sequence[str]) -> Iterator[Any]:
    """Give what the opening left out of the model, every notable finding, and the lengths of the rows."""
    if summary.model:
        yield from (line for line in model_lines(summary.model, summary.corpus.rows) if line not in opening)
    yield from spaced([key_value_table(("•", text) for text in _notable_findings(summary)), _lengths(summary.lengths)])


def _lengths(histogram: LengthHistogram) -> Table:
    """Return a small histogram of the rows' lengths for each of the largest labels."""
    largest = sorted(histogram["counts"].items(), key=lambda entry: -sum(entry[1]))[:4]
    bars = []
    for label, counts in largest:
        heights = [math.ceil((len(_BARS) - 1) * count / max(counts)) for count in counts]
        bars.append((shortened(label, 24), "".join(_BARS[height] * 2 for height in heights)))
    longest = histogram["bin_width"] * len(largest[0][1])
    return key_value_table([("Lengths", f"0 to {longest:,} tokens; the median is {histogram['median']:,.0f}"), *bars])


def _what_next(summary: AuditSummary, genuine: set[str]) -> tuple[str, str]:
    """Return the command to run next, and its purpose."""
    if moving := summary.moving_suspects(genuine):
        return with_terms("mark", moving), "leave out any that is a fair reason; then run despur fix"
    if summary.model and summary.model["pretrained"]:
        return "fix --error TEXT --should LABEL", "give it a text that the model gets wrong"
    if suspect := summary.top_suspect(genuine):
        return with_terms("show", [suspect.term]), "see its rows; if it is no real sign, despur mark it"
    return "scan --top 20", "see the nearest misses"
