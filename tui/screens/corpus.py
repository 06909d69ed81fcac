"""The Corpus screen: what was read, and what is amiss with the corpus as a whole."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.explain.heat_maps import one_of_each_label
from despur.core.display import shortened
from despur.core.find.findings import Finding, FindingKind
from despur.core.models.summary import ModelSummary
from despur.core.report.corpus_figures import corpus_lines, length_chart
from despur.core.report.model_figures import model_lines, suspect_sheet
from despur.core.report.terminal import key_value_table, plain
from despur.tui.widgets.panes import Pane

from .base import BaseScreen

# How much of a near-duplicate row is quoted.
_QUOTED_CHARACTERS = 200


class CorpusScreen(BaseScreen):
    """Shows the summary of the audit: the corpus, the model and the findings."""

    def __init__(self) -> None:
        super().__init__()
        self._pane = Pane()

    def body(self) -> ComposeResult:
        """Yield the one pane."""
        yield self._pane

    def audit_changed(self) -> None:
        """Fetch the summary again."""
        self.fetch("summary", lambda: list(self._parts()), self._pane.show, self._pane.show_message, slow=True)

    def _parts(self) -> Iterator[Any]:
        """Yield all that the pane shows. This is slow, and runs on a thread."""
        audit = audit_summary(self.project, top=0)
        yield from corpus_lines(audit.corpus)
        yield from self._model_parts(audit.model, audit.corpus.rows)

        findings = sorted(audit.findings, key=lambda finding: not finding.notable)
        yield ""
        yield plain("Findings", "bold")
        yield key_value_table(map(_finding_line, findings))
        yield ""
        yield length_chart(audit.lengths)
        for finding in findings:
            if finding.kind == FindingKind.CONFLICTS and finding.facts["examples"]:
                yield from self._conflict_parts(finding.facts["examples"])

    def _model_parts(self, model: ModelSummary | None, row_count: int) -> Iterator[Any]:
        """Yield the model's figures and its suspects, or how to train a model."""
        if not model:
            yield f"There is no model. Press {self.key_for('app.train')} to train one."
            return
        yield from model_lines(model, row_count)
        if model.get("suspects"):
            yield ""
            yield suspect_sheet(model)

    def _conflict_parts(self, groups: list[list[int]]) -> Iterator[Any]:
        """Yield one row of each label, for each group of near-duplicate rows whose labels disagree."""
        yield ""
        yield plain("Near-duplicates that disagree", "bold")
        for rows in groups:
            examples = one_of_each_label(self.project, rows)
            yield key_value_table(
                (example.caption, shortened(example.text, _QUOTED_CHARACTERS)) for example in examples
            )
            yield ""


def _finding_line(finding: Finding) -> tuple[str, Text]:
    if finding.notable:
        return "!", plain(str(finding.text))
    return "·", plain(str(finding.text), "dim")
