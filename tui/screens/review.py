"""The half of the Fix screen that follows the background work, and asks for labels."""

from collections import Counter
from collections.abc import Callable

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message

from despur.core.commands.fix.labels import Given, given, stamp
from despur.core.commands.fix.labels import label as labelling_label
from despur.core.commands.fix.questions import Questions
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.fix.worker import LiveFix, Look, News, Refit, Said, SavedIn, Stage
from despur.core.display import shortened
from despur.core.errors import DespurError, worded
from despur.core.repair.fix.review import AskedRow
from despur.core.report.fix_summary import given_up_sentence
from despur.core.report.terminal import plain
from despur.tui.label_search import recent_first
from despur.tui.widgets import fix_parts
from despur.tui.widgets.bars import KeyBar
from despur.tui.widgets.panes import Pane, PlainText

from .base import BaseScreen
from .dialogs import find_label, pick

_DONE = "(these labels)"
_OFFER_KEYS = ("fix.first", "fix.second")
_LABELLING_KEYS = ("first", "second", "usual", "label", "skip")
# Rows that are drawn at random teach a new candidate after each so many labels.
_LABELS_A_REFIT = 10


class Heard(Message):
    def __init__(self, news: "News") -> None:
        super().__init__()
        self.news = news


class ReviewScreen(BaseScreen):
    """A label goes to the disk and is counted here at once. The worker is asked only when there is more to decide."""

    def __init__(self) -> None:
        super().__init__()
        self._status = PlainText(classes="status")
        self._outcome = PlainText("outcome")
        self._complaint = PlainText("complaint", "words part")
        self._row = Pane("row")
        self._answers = PlainText("answers")
        self._effect = PlainText("effect", "part")
        self._worker: LiveFix | None = None
        self._look = Look()
        self._refit = Refit(None)
        self._questions = Questions()
        self._given = Given({}, 0, ())
        self._upcoming: list[AskedRow] = []
        self._drawn_row: object = None
        self._stage = ""
        self._saved = ""
        """Where the fix on the screen was saved, if it was."""
        self._seen_state: object = ()
        """The state of the workspace when this screen last looked."""
        self._awaited: tuple[int, int] | None = None
        self._is_waiting = False
        """Whether the worker has yet to answer for the log as it stood at `_awaited`."""
        self._threshold: float | None = None
        self._tolerance: float | None = None

    def body(self) -> ComposeResult:
        yield from (self._status, self._outcome, self._complaint, self._row, self._answers, self._effect)

    def on_unmount(self) -> None:
        if self._worker:
            self._worker.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def audit_changed(self) -> None:
        self._drawn_row = None
        self.call_after_refresh(self._draw)

    def catch_up(self) -> None:
        super().catch_up()
        if self._read_log():
            self._ask_worker()
            self._draw()

    def on_heard(self, message: Heard) -> None:
        match message.news:
            case Said(message=said, severity=severity):
                self.despur.tell(worded(said, self.despur.wording), severity)
            case Stage(words=words):
                self._stage = words
            case SavedIn(words=words):
                self._saved = words
                self.despur.tell(words)
            case Look() as look:
                self._look = look
            case Questions() as questions:
                self._questions = questions
                self._upcoming = questions.upcoming(self._given.labels)
            case Refit() as refit:
                self._refit, self._stage = refit, ""
                self._is_waiting = refit.stamp not in (self._awaited, None)
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer offers what can be done now."""
        if action in _LABELLING_KEYS:
            return bool(self._upcoming)
        return self._refit.dial is not None or action != "raise"

    def action_answer(self, place: int) -> None:
        for label in self._offers[place : place + 1]:
            self._give(label)

    def action_usual(self) -> None:
        if label := self._usual_label:
            self._give(label)

    async def action_label(self) -> None:
        await self._choose_label("The row's label", self._give)

    def action_skip(self) -> None:
        self._give(None)

    @property
    def _live(self) -> "LiveFix":
        if self._worker is None or not self._worker.is_alive:
            self._worker = LiveFix(self.state.folder, self.state.resources, lambda news: self.post_message(Heard(news)))
        return self._worker

    @property
    def _has_model(self) -> bool:
        return self.project.outline().model is not None

    @property
    def _offers(self) -> tuple[str, ...]:
        return self._questions.offers.get(self._upcoming[0].key, ()) if self._upcoming else ()

    @property
    def _usual_label(self) -> str | None:
        """The label that is given most often and is not on offer, such as the one for requests out of scope."""
        known = self.project.classes
        counts = Counter({label: 0.5 for label in self._given.names if label not in known})
        counts.update(filter(None, self._given.labels.values()))
        return next((label for label, _ in counts.most_common() if label not in self._offers), None)

    def _read_log(self) -> bool:
        """Take in what has been logged. Return whether the log, or the model, has changed."""
        state = stamp(self.project), self.project.outline().model
        if state == self._seen_state:
            return False
        self._seen_state = state
        try:
            self._given = given(self.project)
        except DespurError as error:
            self.despur.tell(self.despur.explained(error), "error")
        self._upcoming = self._questions.upcoming(self._given.labels)
        return True

    def _ask_worker(self) -> None:
        if self._has_model:
            self._saved = ""
            self._awaited, self._is_waiting = stamp(self.project), True
            self._live.ask(FixRequest(tolerance=self._tolerance))

    def _give(self, label: str | None) -> None:
        if not self._upcoming:
            return
        labelling_label(self.project, self._upcoming[0], label)
        self._read_log()
        is_due = self._questions.review is None and len(self._given.labels) % _LABELS_A_REFIT == 0
        if is_due or not self._upcoming:
            self._ask_worker()
        self._draw()

    async def _choose_label(self, heading: str, then: Callable[[str], object], chosen: tuple[str, ...] = ()) -> None:
        """Where a row can have several, each pick takes a label in or out, and the first line ends that."""
        names = self._given.names
        if not self.project.has_several_labels:
            await find_label(self.app, heading, recent_first(names, self._given.labels.values()), then)
            return

        def toggle(name: str) -> None:
            if name == _DONE:
                then(", ".join(chosen) or "none")
            else:
                self.call_later(self._choose_label, heading, then, tuple({*chosen} ^ {name}))

        choices = {_DONE: "Done" if chosen else "None of them"}
        choices |= {name: f"[{'x' if name in chosen else ' '}] {name}" for name in names}
        await pick(self.app, heading, choices, toggle)

    def _draw(self) -> None:
        width = self.size.width - 2
        self._status.say(fix_parts.status(self._given, self._refit.fix, self._is_waiting, width))
        self._outcome.say(self._verdict())
        self._draw_complaint(width)
        self._draw_row()
        self._draw_effect(width)

    def _verdict(self) -> Text:
        fix, review = self._refit.fix, self._questions.review
        if review and self._upcoming:
            count = fix_parts.running_count(review.sample(self._given.labels))
            earlier = given_up_sentence(fix) if fix else ""
            offer = f" {self.key_for('fix.trade')} accepts that loss." if fix and fix.trade else ""
            return Text.assemble(count, plain(f" {earlier}", "dim"), plain(offer, "cyan"))
        if self._is_waiting and (self._stage or not fix) and (self._given.complaints or self._given.labels):
            return plain(self._stage or "Loading the model…", "bold")
        if fix:
            return fix_parts.outcome(fix, self._is_waiting, self._saved, self.key_for)
        if not self._has_model:
            return Text(f"There is no model to fix. Press {self.key_for('app.train')} to train one.", "bold")
        return Text(
            f"Press {self.key_for('fix.complain')}, and type or paste a sentence that the model gets wrong.", "bold"
        )

    def _draw_complaint(self, width: int) -> None:
        is_brief = bool(self._upcoming)
        parts = list(fix_parts.complaint(self._look, self.despur.palette, width, self.key_for, is_brief))
        waiting = "Loading the model…" if self._given.complaints else "Its heat map and its cause will show here."
        self._complaint.border_title = "The complaint" if self._given.complaints < 2 else "The latest complaint"
        self._complaint.say(Text("\n").join(parts) if parts else Text(waiting, "dim"))
        # A long row needs the room.
        self._complaint.display = not self._upcoming or sum(map(len, self._upcoming[0].texts)) < 6 * width

    def _draw_row(self) -> None:
        asked = self._upcoming[0] if self._upcoming else None
        heat = self._questions.heat.get(asked.key) if asked else None
        if self._row.display != (asked is not None):
            self._row.display = self._answers.display = asked is not None
            self.query_one(KeyBar).refresh()
        if asked is None:
            return
        if self._drawn_row != (asked.key, heat is None):
            self._drawn_row = asked.key, heat is None
            kind = "A row of the review" if self._questions.review else "A row drawn at random"
            colours = f" Orange speaks for {shortened(str(heat.target), 24)}." if heat else ""
            self._row.border_title = plain(f"{kind}. Which label is right?{colours}")
            self._row.show([fix_parts.row(asked.texts, heat, self.despur.palette)])
            self._row.scroll_home(animate=False)
            self.set_focus(self._row)
        choices = [(self.key_for(key), label) for key, label in zip(_OFFER_KEYS, self._offers, strict=False)]
        if usual := self._usual_label:
            choices.append((self.key_for("fix.usual"), usual))
        choices += [(self.key_for("fix.label"), "another"), (self.key_for("fix.skip"), "skip")]
        self._answers.say(fix_parts.answers(choices))

    def _draw_effect(self, width: int) -> None:
        fix, dial, review = self._refit.fix, self._refit.dial, self._questions.review
        self._effect.border_title = "The rows that change"
        if fix and dial and self._threshold is not None:
            self._effect.say(fix_parts.dial(dial, self._threshold, fix.goal.label, self.size.height, self.key_for))
            return
        if review:
            lines = fix_parts.reviewed_rows(review, self._given.labels, bool(self._upcoming), width)
        else:
            lines = fix_parts.changed_rows(fix, width) if fix else []
        hint = (
            f"Press {self.key_for('fix.production')} to give a log of what the model meets in use. It needs no labels."
        )
        if self._upcoming:
            hint = "They will show here, once some labels have taught a candidate."
        self._effect.say(Group(*lines[: self.size.height]) if lines else Text(hint, "dim"))
