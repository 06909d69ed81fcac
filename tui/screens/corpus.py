"""What was read, and what is amiss with the corpus as a whole."""

from collections.abc import Iterator
from typing import Any

from textual.app import ComposeResult

from despur.core.commands.audit.summary import summary as auditing_summary
from despur.core.commands.explain.heat_maps import one_of_each_label
from despur.core.display import shortened
from despur.core.report.corpus_figures import corpus_lines, length_chart
from despur.core.report.model_figures import model_lines, suspect_sheet
from despur.core.report.terminal import pairs, plain
from despur.tui.widgets.panes import Pane

from .base import BaseScreen


class CorpusScreen(BaseScreen):
    def __init__(self) -> None:
        super().__init__()
        self._pane = Pane()

    def body(self) -> ComposeResult:
        yield self._pane

    def audit_changed(self) -> None:
        self.fetch(
            "summary",
            lambda: list(self._parts(auditing_summary(self.project, top=0))),
            self._pane.show,
            lambda message: self._pane.show([message]),
            slow=True,
        )

    def _parts(self, summary: dict[str, Any]) -> Iterator[Any]:
        findings = sorted(summary["findings"], key=lambda finding: not finding["notable"])
        yield from corpus_lines(summary["corpus"])
        yield from (
            model_lines(summary["model"], summary["corpus"]["rows"])
            if summary["model"]
            else [f"There is no model. Press {self.key_for('app.train')} to train one."]
        )
        if (summary["model"] or {}).get("suspects"):
            yield from ("", suspect_sheet(summary["model"]))
        yield from ("", plain("Findings", "bold"))
        yield pairs(
            (
                "!" if finding["notable"] else "·",
                plain(finding["text"], "" if finding["notable"] else "dim"),
            )
            for finding in findings
        )
        yield from ("", length_chart(findings))
        for groups in (finding["examples"] for finding in findings if finding["kind"] == "conflicts"):
            yield from ("", plain("Near-duplicates that disagree", "bold")) if groups else ()
            for rows in groups:
                maps = one_of_each_label(self.project, rows)
                yield from (pairs((own.caption, shortened(own.text, 200)) for own in maps), "")
