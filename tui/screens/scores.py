"""The Scores screen: each word's score under the thesis's three filters, the σ band, and the outliers."""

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

# The half-width of the band in standard deviations, at first and at the least.
_INITIAL_SIGMA = 3.0
_MIN_SIGMA = 0.25
# The most outliers that are named.
_MAX_OUTLIERS_LISTED = 150


class ScoresScreen(BaseScreen):
    """Plots the scores of one filter, lists the words outside the band, and shows how the filters overlap."""

    SCOPES = ("scores",)
    BINDINGS: ClassVar = keymap.bindings(*SCOPES)

    def __init__(self) -> None:
        super().__init__()
        self._plot = ChartView(id="plot")
        self._outliers = PlainText("outliers")
        self._overlap = PlainText("overlap")
        self._profiles: dict[str, Profile] = {}
        """The scores of each filter, by its method."""
        self._method = ""
        self._series = 1
        """Which label or cell is plotted. It only counts up, and wraps round when it is used."""
        self._sigma = _INITIAL_SIGMA

    def body(self) -> ComposeResult:
        """Yield the plot, the outliers and the table of overlaps."""
        yield from (self._plot, self._outliers, self._overlap)

    def audit_changed(self) -> None:
        """Fetch the scores again."""

        def show(profiles: dict[str, Profile]) -> None:
            self._profiles = profiles
            self._draw()

        self.fetch("profiles", lambda: outlier_profiles(self.project), show, self._outliers.show, slow=True)

    def action_move_sigma(self, step: float) -> None:
        """Widen the band by a step, or narrow it by a negative one."""
        self._sigma = max(self._sigma + step, _MIN_SIGMA)
        self._draw()

    def action_method(self) -> None:
        """Show the next filter."""
        methods = list(self._profiles) or [self._method]
        next_index = (methods.index(self._method) + 1) % len(methods)
        self._method = methods[next_index]
        self._draw()

    def action_series(self) -> None:
        """Plot the next label or cell."""
        self._series += 1
        self._draw()

    async def action_judge(self) -> None:
        """List the outliers on the Candidates screen."""
        candidates_screen = await go_to_candidates(self.host)
        candidates_screen.rank(self._method, self._sigma)

    def _draw(self) -> None:
        """Draw the plot, the outliers and the overlaps, for the current filter and sigma."""
        if not self._profiles:
            return
        if self._method not in self._profiles:
            self._method = next(iter(self._profiles))
        outliers_by_method = {method: profile.candidates(self._sigma) for method, profile in self._profiles.items()}

        profile = self._profiles[self._method]
        series = self._series % max(len(profile.series), 1)
        self._plot.chart = score_chart(profile, series, self._sigma)
        self._plot.refresh()

        words = [candidate.term for candidate in outliers_by_method[self._method]]
        heading = f"{counted(len(words), 'outlier')} at {self._sigma:g}σ: "
        self._outliers.show(Text.assemble((heading, "bold"), plain(listed(words, _MAX_OUTLIERS_LISTED))))

        sheet = overlap_sheet(outliers_by_method)
        if not self.project.outline().model:
            sheet.caption += f" The lrp filter needs a model: press {self.key_for('app.train')} to train one."
        self._overlap.show(sheet_table(sheet))
