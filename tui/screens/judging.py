"""The verdict keys, for every screen on which a term can be judged."""

from despur.core.commands.mark import record_verdicts
from despur.core.commands.undo import undo

from .base import BaseScreen
from .dialogs import ask


class JudgingScreen(BaseScreen):
    """A screen that handles the keys of the scope "judge". A subclass says which terms they act on."""

    def terms_at_cursor(self) -> list[str]:
        """Return the terms that a verdict would apply to now."""
        raise NotImplementedError

    def after_verdict(self, terms: list[str], verdict: str | None) -> None:
        """React to a verdict that was given here, once it is on the disk."""

    def after_undo(self, terms: list[str]) -> None:
        """React to an undo that was asked for here, once it is on the disk."""

    def action_judge(self, verdict: str | None) -> None:
        """Give a verdict to the terms at the cursor. None takes their verdicts away."""
        self.judge(self.terms_at_cursor(), verdict)

    def judge(self, terms: list[str], verdict: str | None) -> None:
        """Write a verdict on some terms, and bring the screen up to date."""
        if terms:
            record_verdicts(self.project, terms, verdict)
            self.after_verdict(terms, verdict)
            self.catch_up()

    def action_undo(self) -> None:
        """Undo the last change to the verdicts."""
        if terms := undo(self.project):
            self.catch_up()
            self.after_undo(terms)
        else:
            self.host.show_message("There is nothing to undo.")

    async def action_note(self) -> None:
        """Ask for a note on the term at the cursor."""
        terms = self.terms_at_cursor()
        if not terms:
            return
        term = terms[0]
        verdict = self.state.verdicts.get(term)

        def save(typed: str) -> None:
            """Write the note. It hangs on a verdict, so a term without one becomes unsure."""
            note = typed.strip()
            if verdict:
                record_verdicts(self.project, [term], verdict.verdict, note, verdict.remedy)
                self.catch_up()
            elif note:
                record_verdicts(self.project, [term], "unsure", note)
                self.catch_up()

        old_note = verdict.note if verdict else None
        await ask(self.app, f"Note on {term}", save, old_note or "")
