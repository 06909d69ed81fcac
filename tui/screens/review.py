"""The part of the Fix screen that follows the background work, asks for labels, and draws."""

from collections import Counter
from collections.abc import Callable

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message

from despur.core.commands.fix.labels import LabelsSoFar, labels_so_far, record_label, stamp
from despur.core.commands.fix.questions import Questions
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.fix.worker import FirstLook, LiveFix, News, Notice, Rerun, SavedIn, Stage
from despur.core.display import shortened
from despur.core.errors import DespurError, worded
from despur.core.proof.evidence import PRODUCTION_ROWS
from despur.core.repair.fix.review import AskedRow, Review
from despur.core.report.fix_summary import given_up_sentence, offer_clause
from despur.core.report.terminal import plain
from despur.tui.label_search import recent_first
from despur.tui.widgets import fix_parts
from despur.tui.widgets.bars import KeyBar
from despur.tui.widgets.panes import Pane, PlainText

from .base import BaseScreen
from .dialogs import find_label, pick

# The ids of the keys that give a row the labels on offer, in their order.
_OFFER_KEYS = ("fix.first", "fix.second")
# The names of the keys that need a row to label.
_LABELLING_KEYS = ("first", "second", "usual", "label", "skip")
# Rows that are drawn at random teach a new candidate after each so many labels.
_LABELS_PER_RERUN = 10
# The complaint makes way for a row that takes this many lines or more.
_LONG_ROW_LINES = 6


class FixNews(Message):
    """Carries news of the worker from the thread that hears it to the event loop."""

    def __init__(self, news: News) -> None:
        super().__init__()
        self.news = news


class ReviewScreen(BaseScreen):
    """Shows how a fix stands, and takes labels by key. A worker process does all that needs a model.

    A label goes to the disk and is counted here at once. The worker is asked only when there is more to decide.
    """

    def __init__(self) -> None:
        super().__init__()
        self._status = PlainText(classes="status")
        self._outcome = PlainText("outcome")
        self._complaint = PlainText("complaint", "words part")
        self._row = Pane("row")
        self._answers = PlainText("answers")
        self._effect = PlainText("effect", "part")
        self._drawn_row: tuple[str, bool] | None = None
        """The key of the row on screen, and whether it was drawn with a heat map."""

        # The worker, and its latest news of each kind.
        self._worker: LiveFix | None = None
        self._look = FirstLook()
        self._rerun = Rerun(None)
        self._questions = Questions()
        self._stage = ""
        self._saved_message = ""
        """Where the fix on the screen was saved, if it was."""
        self._requested_stamp: tuple[int, int] | None = None
        self._is_waiting = False
        """Whether the worker has yet to answer for the log as it stood at `_requested_stamp`."""

        # What the workspace's log holds.
        self._given = LabelsSoFar({}, 0, ())
        self._upcoming: list[AskedRow] = []
        """The rows that still want a label. The first is on screen."""
        self._last_read: object = None
        """The log's stamp and the model, when this screen last read the log."""

        # What the user has set by hand.
        self._threshold: float | None = None
        self._tolerance: float | None = None

    def body(self) -> ComposeResult:
        """Yield the parts of the screen, from top to bottom."""
        yield from (self._status, self._outcome, self._complaint, self._row, self._answers, self._effect)

    def on_unmount(self) -> None:
        """Let the worker end."""
        if self._worker:
            self._worker.close()

    def on_resize(self) -> None:
        """Draw everything at the new size."""
        self.call_after_refresh(self._draw)

    def audit_changed(self) -> None:
        """Draw everything again, and the row too, since the theme may be new."""
        self._drawn_row = None
        self.call_after_refresh(self._draw)

    def catch_up(self) -> None:
        """Call the hooks, and ask for a rerun if the log or the model has changed."""
        super().catch_up()
        if self._read_log():
            self._request_rerun()
            self._draw()

    def on_fix_news(self, message: FixNews) -> None:
        """Take in one piece of news from the worker."""
        match message.news:
            case Notice(message=parts, severity=severity):
                self.host.show_message(worded(parts, self.host.wording), severity)
            case Stage(words=words):
                self._stage = words
            case SavedIn(words=words):
                self._saved_message = words
                self.host.show_message(words)
            case FirstLook() as look:
                self._look = look
            case Questions() as questions:
                self._questions = questions
                self._upcoming = questions.upcoming(self._given.labels)
            case Rerun() as rerun:
                self._rerun = rerun
                self._stage = ""
                self._is_waiting = rerun.stamp not in (self._requested_stamp, None)
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether a key can be used now. The footer asks by the key's name, and Textual by its action."""
        if action in _LABELLING_KEYS:
            return bool(self._upcoming)
        if action == "raise":
            return self._rerun.dial is not None
        return True

    def action_answer(self, index: int) -> None:
        """Give the row the first (0) or the second (1) label on offer."""
        offers = self._offers
        if index < len(offers):
            self._answer_row(offers[index])

    def action_usual(self) -> None:
        """Give the row the label that is given most often and is not on offer."""
        if usual_label := self._usual_label:
            self._answer_row(usual_label)

    async def action_label(self) -> None:
        """Ask for any label, and give it to the row."""
        await self._ask_for_label("The row's label", self._answer_row)

    def action_skip(self) -> None:
        """Go on to the next row, and leave this one without a label."""
        self._answer_row(None)

    @property
    def _has_model(self) -> bool:
        return self.project.outline().model is not None

    @property
    def _offers(self) -> tuple[str, ...]:
        """The labels that one key gives to the row on screen."""
        return self._questions.offers.get(self._upcoming[0].key, ()) if self._upcoming else ()

    @property
    def _usual_label(self) -> str | None:
        """The label that is given most often and is not on offer, such as the one for requests out of scope."""
        classes = self.project.classes
        # A label that the user made up counts for half a use, so that it is offered before its first and wins a tie.
        counts = Counter({name: 0.5 for name in self._given.names if name not in classes})
        counts.update(name for name in self._given.labels.values() if name)
        return next((name for name, _ in counts.most_common() if name not in self._offers), None)

    def _running_worker(self) -> LiveFix:
        """Return the worker. It is started at its first use, and again if it has died."""
        if self._worker is None or not self._worker.is_alive:
            self._worker = LiveFix(
                self.state.folder, self.state.resources, lambda news: self.post_message(FixNews(news))
            )
        return self._worker

    def _read_log(self) -> bool:
        """Take in what has been logged. Return whether the log, or the model, has changed."""
        stamp_and_model = (stamp(self.project), self.project.outline().model)
        if stamp_and_model == self._last_read:
            return False
        self._last_read = stamp_and_model
        try:
            self._given = labels_so_far(self.project)
        except DespurError as error:
            self.host.show_error(error)
        self._upcoming = self._questions.upcoming(self._given.labels)
        return True

    def _request_rerun(self) -> None:
        """Ask the worker to try a fix, for the log as it stands."""
        if not self._has_model:
            return
        self._saved_message = ""
        self._requested_stamp = stamp(self.project)
        self._is_waiting = True
        self._running_worker().ask(FixRequest(tolerance=self._tolerance))

    def _answer_row(self, answer: str | None) -> None:
        """Log the label of the row on screen, or None if it is skipped, and show the next row."""
        if not self._upcoming:
            return
        record_label(self.project, self._upcoming[0], answer)
        self._read_log()
        is_rerun_due = self._questions.review is None and len(self._given.labels) % _LABELS_PER_RERUN == 0
        if is_rerun_due or not self._upcoming:
            self._request_rerun()
        self._draw()

    async def _ask_for_label(self, heading: str, on_answer: Callable[[str], object]) -> None:
        """Ask for one label, or for any number of them in a multi-label task."""
        if self.project.has_several_labels:
            await self._ask_for_several_labels(heading, on_answer, set())
        else:
            names = recent_first(self._given.names, self._given.labels.values())
            await find_label(self.app, heading, names, on_answer)

    async def _ask_for_several_labels(self, heading: str, on_answer: Callable[[str], object], chosen: set[str]) -> None:
        """Offer the labels as checkboxes. Each pick toggles one and asks again, until the first line is picked."""

        def toggle(name: str | None) -> None:
            if name is None:
                on_answer(", ".join(chosen) or "none")
            else:
                self.call_later(self._ask_for_several_labels, heading, on_answer, chosen ^ {name})

        choices: dict[str | None, str] = {None: "Done" if chosen else "None of them"}
        for name in self._given.names:
            choices[name] = f"[x] {name}" if name in chosen else f"[ ] {name}"
        await pick(self.app, heading, choices, toggle)

    def _draw(self) -> None:
        """Draw every part of the screen."""
        width = self.size.width - 2
        self._status.show(fix_parts.status_line(self._given, self._rerun.fix, self._is_waiting, width))
        self._outcome.show(self._outcome_text())
        self._draw_complaint(width)
        self._draw_row()
        self._draw_effect(width)

    def _outcome_text(self) -> Text:
        """Return how the review stands, what the worker is doing, the outcome of the fix, or how to begin."""
        fix = self._rerun.fix
        if self._questions.review and self._upcoming:
            return self._review_progress(self._questions.review)
        has_rows = self._given.complaints or self._given.labels
        if self._is_waiting and has_rows and (self._stage or not fix):
            return plain(self._stage or "Loading the model…", "bold")
        if fix:
            return fix_parts.outcome_text(fix, self._is_waiting, self._saved_message, self.key_for)
        if not self._has_model:
            return Text(f"There is no model to fix. Press {self.key_for('app.train')} to train one.", "bold")
        return Text(
            f"Press {self.key_for('fix.complain')}, and type or paste a sentence that the model gets wrong.", "bold"
        )

    def _review_progress(self, review: Review) -> Text:
        """Return the counts of an open review, why the candidate before it was given up, and any trade on offer."""
        fix = self._rerun.fix
        counts = fix_parts.running_count(review.sample(self._given.labels))
        given_up = given_up_sentence(fix) if fix else ""
        trade = f" {offer_clause(fix)}: {self.key_for('fix.trade')}." if fix and fix.offered_tolerance else ""
        return Text.assemble(counts, plain(f" {given_up}", "dim"), plain(trade, "cyan"))

    def _draw_complaint(self, width: int) -> None:
        """Draw the latest complaint and its cause, unless a long row needs the room."""
        is_labelling = bool(self._upcoming)
        lines = list(fix_parts.complaint_lines(self._look, self.host.palette, width, self.key_for, is_labelling))
        self._complaint.border_title = "The complaint" if self._given.complaints < 2 else "The latest complaint"
        if lines:
            self._complaint.show(Text("\n").join(lines))
        elif self._given.complaints:
            self._complaint.show(Text("Loading the model…", "dim"))
        else:
            self._complaint.show(Text("Its heat map and its cause will show here.", "dim"))
        is_row_long = is_labelling and sum(map(len, self._upcoming[0].texts)) >= _LONG_ROW_LINES * width
        self._complaint.display = not is_row_long

    def _draw_row(self) -> None:
        """Draw the row to label and the keys that label it, or hide both if there is no such row."""
        is_labelling = bool(self._upcoming)
        if self._row.display != is_labelling:
            self._row.display = is_labelling
            self._answers.display = is_labelling
            self.query_one(KeyBar).refresh()
        if is_labelling:
            self._draw_row_text(self._upcoming[0])
            self._answers.show(fix_parts.answer_keys(self._answer_choices()))

    def _draw_row_text(self, row: AskedRow) -> None:
        """Draw a row from its top. One that is on screen is left alone, so that it stays where it was scrolled to."""
        heat_map = self._questions.heat.get(row.key)
        drawn_row = (row.key, heat_map is not None)
        if drawn_row == self._drawn_row:
            return
        self._drawn_row = drawn_row
        origin = "A row of the review" if self._questions.review else "A row drawn at random"
        title = f"{origin}. Which label is right?"
        if heat_map:
            title += f" Orange speaks for {shortened(str(heat_map.target), 24)}."
        self._row.border_title = plain(title)
        self._row.show([fix_parts.row_text(row.texts, heat_map, self.host.palette)])
        self._row.scroll_home(animate=False)
        self.set_focus(self._row)

    def _answer_choices(self) -> list[tuple[str, str]]:
        """Return each key that answers for the row, with its caption."""
        choices = [(self.key_for(key_id), offer) for key_id, offer in zip(_OFFER_KEYS, self._offers, strict=False)]
        if usual_label := self._usual_label:
            choices.append((self.key_for("fix.usual"), usual_label))
        choices.append((self.key_for("fix.label"), "another"))
        choices.append((self.key_for("fix.skip"), "skip"))
        return choices

    def _draw_effect(self, width: int) -> None:
        """Draw the rows that the fix changes, or those that cross a threshold that the user has moved."""
        fix = self._rerun.fix
        dial = self._rerun.dial
        height = self.size.height
        self._effect.border_title = "The rows that change"
        if fix and dial and self._threshold is not None:
            self._effect.show(fix_parts.threshold_view(dial, self._threshold, fix.goal.label, height, self.key_for))
        elif lines := self._changed_rows(width):
            self._effect.show(Group(*lines[:height]))
        elif self._upcoming:
            self._effect.show(Text("They will show here, once some labels have taught a candidate.", "dim"))
        elif fix and fix.measured_on == PRODUCTION_ROWS:
            self._effect.show(Text("The closest candidate changes none of your production rows.", "dim"))
        else:
            key = self.key_for("fix.production")
            advice = f"Press {key} to give a log of what the model meets in use. It needs no labels."
            self._effect.show(Text(advice, "dim"))

    def _changed_rows(self, width: int) -> list[Text]:
        """Return a line for each row of the review, or else for examples of what the fix changes."""
        if review := self._questions.review:
            return fix_parts.reviewed_rows(review, self._given.labels, bool(self._upcoming), width)
        if fix := self._rerun.fix:
            return fix_parts.changed_rows(fix, width)
        return []
