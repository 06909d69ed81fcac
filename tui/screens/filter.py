"""The verdicts, what they touch, and what each remedy would do."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from despur.core.commands.export.choice import preview as repairing_preview
from despur.core.commands.export.repaired import usual_name
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.filter import export_verdicts
from despur.core.commands.filter import reach as judging_reach
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.request import TrialRequest
from despur.core.display import counted, listed, percent, shortened
from despur.core.errors import InputError
from despur.core.repair.remedies.registry import REMEDIES, remedies_for_a_term, remedies_for_data
from despur.core.report.corpus_figures import reach_line
from despur.core.report.terminal import pairs, plain
from despur.core.workspace.log.ledger import Verdict
from despur.tui import keymap
from despur.tui.widgets.line_list import LineList
from despur.tui.widgets.lines import column
from despur.tui.widgets.panes import Pane, PlainText, verdict_mark

from .dialogs import ask, pick
from .judging import JudgingScreen

_ORDER = ("spurious", "unsure", "genuine")


class FilterScreen(JudgingScreen):
    SCOPES = ("filter", "judge")
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._verdicts = LineList[Verdict](self._verdict_line)
        self._remedies = LineList[str](self._remedy_line, self._preview, id="remedies")
        self._reach, self._pane = PlainText("reach"), Pane(can_focus=False)
        self._rows: dict[str, int] = {}

    def body(self) -> ComposeResult:
        heading = PlainText(classes="heading")
        heading.say(f"   {'Term':<22}{'Rows':>8}  Note")
        remedies = PlainText(classes="status")
        remedies.say(Text("Remedies to try", "bold"))
        near = Vertical(heading, self._verdicts, self._reach, remedies, self._remedies, classes="near")
        yield Container(near, Vertical(self._pane, classes="far"), classes="split")

    def audit_changed(self) -> None:
        self.verdicts_changed()

    def verdicts_changed(self) -> None:
        def show(reach: dict[str, Any]) -> None:
            self._rows = reach["term_rows"]
            self._reach.say(reach_line(reach) if reach["rows"] else "")
            self._verdicts.redraw()

        verdicts = sorted(self.state.verdicts.values(), key=lambda own: _ORDER.index(own.verdict))
        self._verdicts.fill(
            verdicts, empty=f"No verdicts yet. Press {self.key_for('app.candidates')} to judge the candidates."
        )
        self._remedies.fill(remedies_for_data())
        self.fetch("reach", lambda: judging_reach(self.project), show, self._reach.say, slow=True)

    def terms_at_cursor(self) -> list[str]:
        return [self._verdicts.current.term] if self.focused is self._verdicts and self._verdicts.current else []

    def action_switch(self) -> None:
        self.set_focus(self._remedies if self.focused is self._verdicts else self._verdicts)

    def action_choose(self) -> None:
        if self.focused is self._remedies:
            self.state.remedies ^= {str(self._remedies.current)}
        self.set_focus(self._remedies)
        self._remedies.redraw()

    async def action_options(self) -> None:
        remedy = str(self._remedies.current)
        if not (options := REMEDIES[remedy].options):
            raise InputError(f"{remedy} has no options.")

        def keep(typed: str) -> None:
            try:
                given = {name: float(value) for name, _, value in (pair.partition("=") for pair in typed.split())}
            except ValueError:
                raise InputError(f"Write an option as {options[0].name}=0.5, or leave the box empty.") from None
            TrialRequest(remedies=(remedy,), strengths=given)
            own = self.state.options_of(remedy)
            self.state.remedy_options = {
                name: value for name, value in self.state.remedy_options.items() if name not in own
            } | given
            self._remedies.fill(remedies_for_data())

        typed = " ".join(f"{name}={value:g}" for name, value in self.state.options_of(remedy).items())
        hint = "  ".join(f"{option.name}: {option.about}" for option in options)
        await ask(self.app, f"Options of {remedy}, as NAME=VALUE", keep, typed, hint=hint)

    async def action_trial(self) -> None:
        self.state.start_trial()
        await self.despur.action_go("trial")

    async def action_export(self) -> None:
        remedy = str(self._remedies.current)
        strengths = self.state.options_of(remedy)
        start = partial(
            self.despur.start_on_path,
            "Export",
            lambda path: ExportRequest(out=path, as_input=True, remedy=remedy, strengths=strengths),
        )
        await ask(self.app, f"Export the rows, repaired by {remedy}, to", start, usual_name(self.project))

    async def action_assign(self) -> None:
        if verdict := self._verdicts.current:

            def assign(remedy: str | None) -> None:
                mark(self.project, MarkRequest(terms=(verdict.term,), verdict=verdict.verdict, remedy=remedy))
                self.catch_up()

            choices: dict[str | None, str] = {
                None: "by its kind",
                **{own: own for own in remedies_for_a_term()},
            }
            await pick(self.app, f"The remedy for {verdict.term}", choices, assign, verdict.remedy)

    async def action_wanted(self) -> None:
        await ask(
            self.app,
            "Export the wants to",
            partial(self.despur.start_on_path, "Wants", lambda path: ExportRequest(out=path, wanted=True)),
            "wanted.csv",
        )

    async def action_probes(self) -> None:
        await ask(
            self.app,
            "Export test insertions to",
            partial(self.despur.start_on_path, "Test insertions", lambda path: ExportRequest(out=path, probes=True)),
            "probes.csv",
        )

    async def action_export_verdicts(self) -> None:
        def write(name: str) -> None:
            export_verdicts(self.state.folder, path := Path(name).expanduser())
            self.despur.tell(f"Wrote {path}.")

        await ask(self.app, "Export the verdicts to", write, "verdicts.csv")

    def _verdict_line(self, verdict: "Verdict", width: int) -> Text:
        rows = f"{self._rows[verdict.term]:,}" if verdict.term in self._rows else ""
        return Text.assemble(
            verdict_mark(verdict),
            " ",
            column(verdict.term, 22, "bold"),
            column(rows, 8, right=True),
            "  ",
            column(verdict.remark, max(width - 34, 1), "italic"),
        )

    def _remedy_line(self, name: str, width: int) -> Text:
        return Text.assemble(
            "[✓] " if name in self.state.remedies else "[ ] ",
            column(name, 9, "bold"),
            column(
                "".join(f"{key} {value:g}. " for key, value in self.state.options_of(name).items())
                + REMEDIES[name].does,
                max(width - 13, 1),
                "dim",
            ),
        )

    def _preview(self) -> None:
        remedy, terms = str(self._remedies.current), self.project.spurious_terms()
        if not terms:
            self.workers.cancel_group(self, "preview")
            self._pane.show(
                [Text("Once a term is marked spurious, the rows that each remedy changes show here.", "dim")]
            )
            return
        self.fetch(
            "preview",
            lambda: repairing_preview(
                self.project, TrialRequest(remedies=(remedy,), strengths=self.state.options_of(remedy))
            ),
            lambda found: self._pane.show(_parts(remedy, found)),
            lambda message: self._pane.show([message]),
            slow=True,
            delay=0.05,
        )


def _parts(remedy: str, preview: dict[str, Any]) -> Iterator[Any]:
    balance = listed((f"{label} {percent(share)}" for label, share in preview["balance"].items()), 3)
    added = f" and adding {preview['added']:,}" * bool(preview["added"])
    yield Text.assemble(
        (remedy, "bold"),
        plain(
            f" changes {counted(preview['changed'], 'row')}, removing {preview['removed']:,}{added}. Then: {balance}."
        ),
    )
    yield from preview["warnings"]
    rows: list[tuple[str, str | Text]] = []
    for row in preview["examples"]:
        before, after = (shortened(row[key], 240) for key in ("before", "after"))
        what = "removed" if row["weight"] == 0 else f"× {row['weight']:.2f}" if row["weight"] != 1 else "from"
        rows.append((f"{row['row']} {what}", plain(before, "dim" if what == "from" else "")))
        rows += [("  to", after)] if what == "from" else []
    yield pairs(rows)
