"""The thesis's three filters: each word's score, the σ band, and the outliers."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult

from despur.core.commands.scan.ranking import outlier_profiles
from despur.core.display import counted, listed
from despur.core.find.profile import Profile
from despur.core.report.corpus_figures import overlap_sheet, score_chart
from despur.core.report.terminal import plain, sheet_table
from despur.tui import keymap
from despur.tui.widgets.panes import ChartView, PlainText

from .base import BaseScreen
from .candidates import go_to_candidates


class ScoresScreen(BaseScreen):
    SCOPES = ("scores",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._plot, self._outliers, self._overlap = ChartView(id="plot"), PlainText("outliers"), PlainText("overlap")
        self._profiles: dict[str, Profile] = {}
        self._method, self._series, self._sigma = "", 1, 3.0

    def body(self) -> ComposeResult:
        yield from (self._plot, self._outliers, self._overlap)

    def audit_changed(self) -> None:
        def keep(profiles: "dict[str, Profile]") -> None:
            self._profiles = profiles
            self._draw()

        self.fetch("profiles", lambda: outlier_profiles(self.project), keep, self._outliers.say, slow=True)

    def action_move_sigma(self, step: float) -> None:
        self._sigma = max(self._sigma + step, 0.25)
        self._draw()

    def action_method(self) -> None:
        names = list(self._profiles) or [self._method]
        self._method = names[(names.index(self._method) + 1) % len(names)]
        self._draw()

    def action_series(self) -> None:
        self._series += 1
        self._draw()

    async def action_judge(self) -> None:
        (await go_to_candidates(self.despur)).rank(self._method, self._sigma)

    def _draw(self) -> None:
        if not self._profiles:
            return
        self._method = self._method if self._method in self._profiles else next(iter(self._profiles))
        profile = self._profiles[self._method]
        filters = {name: own.candidates(self._sigma) for name, own in self._profiles.items()}
        self._plot.chart = score_chart(profile, self._series % max(len(profile.series), 1), self._sigma)
        self._plot.refresh()
        words = [entry.term for entry in filters[self._method]]
        heading = f"{counted(len(words), 'outlier')} at {self._sigma:g}σ: "
        self._outliers.say(Text.assemble((heading, "bold"), plain(listed(words, 150))))
        sheet = overlap_sheet(filters)
        sheet.caption += (
            ""
            if self.project.outline().model
            else f" The lrp filter needs a model: press {self.key_for('app.train')} to train one."
        )
        self._overlap.say(sheet_table(sheet))
