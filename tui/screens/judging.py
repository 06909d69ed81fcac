"""The verdict keys, for every screen on which a term can be judged."""

from despur.core.commands.mark import record
from despur.core.commands.undo import undo

from .base import BaseScreen
from .dialogs import ask


class JudgingScreen(BaseScreen):
    def terms_at_cursor(self) -> list[str]:
        raise NotImplementedError

    def judged(self, terms: list[str], verdict: str | None) -> None:
        """Called once the verdict is on the disk."""

    def undone(self, terms: list[str]) -> None:
        """Called once the undo is on the disk."""

    def action_judge(self, verdict: str | None) -> None:
        self.record(self.terms_at_cursor(), verdict)

    def record(self, terms: list[str], verdict: str | None) -> None:
        if terms:
            record(self.project, terms, verdict)
            self.judged(terms, verdict)
            self.catch_up()

    def action_undo(self) -> None:
        if terms := undo(self.project):
            self.catch_up()
            self.undone(terms)
        else:
            self.despur.tell("There is nothing to undo.")

    async def action_note(self) -> None:
        if (term := next(iter(self.terms_at_cursor()), None)) is None:
            return
        before = self.state.verdicts.get(term)

        def save(note: str) -> None:
            # A note hangs on a verdict, so a term without one becomes unsure.
            if before or note.strip():
                record(
                    self.project,
                    [term],
                    before.verdict if before else "unsure",
                    note.strip(),
                    before.remedy if before else None,
                )
                self.catch_up()

        await ask(self.app, f"Note on {term}", save, (before and before.note) or "")
