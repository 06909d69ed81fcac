"""What was read, and what is amiss with the corpus as a whole."""

from collections.abc import Iterator
from typing import Any

from textual.app import ComposeResult

from despur import core

from ..widgets.panes import Pane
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
            lambda: list(self._parts(core.auditing.summary(self.audit, top=0))),
            self._pane.show,
            lambda message: self._pane.show([message]),
            slow=True,
        )

    def _parts(self, summary: dict[str, Any]) -> Iterator[Any]:
        findings = sorted(summary["findings"], key=lambda finding: not finding["notable"])
        yield from core.report.corpus_lines(summary["corpus"])
        yield from (
            core.report.model_lines(summary["model"], summary["corpus"]["rows"])
            if summary["model"]
            else [f"There is no model. Press {self.key_for('app.train')} to train one."]
        )
        if (summary["model"] or {}).get("suspects"):
            yield from ("", core.report.suspect_sheet(summary["model"]))
        yield from ("", core.report.plain("Findings", "bold"))
        yield core.report.pairs(
            (
                "!" if finding["notable"] else "·",
                core.report.plain(finding["text"], "" if finding["notable"] else "dim"),
            )
            for finding in findings
        )
        yield from ("", core.report.length_chart(findings))
        for groups in (finding["examples"] for finding in findings if finding["kind"] == "conflicts"):
            yield from ("", core.report.plain("Near-duplicates that disagree", "bold")) if groups else ()
            for rows in groups:
                maps = core.viewing.one_of_each_label(self.audit, rows)
                yield from (core.report.pairs((own.caption, core.display.shortened(own.text, 200)) for own in maps), "")
