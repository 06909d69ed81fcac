"""The choices that every screen of heat maps offers: the target label, and the method of relevance."""

from despur.core.explain.relevance import METHODS

from .base import BaseScreen
from .dialogs import choices_or_none, pick


class ExplainingScreen(BaseScreen):
    """A screen that shows relevance, and lets the user choose for which label and by which method."""

    target: str | None = None
    """The label to explain, or None for the predicted one."""
    method: str | None = None
    """The method of relevance, or None for the model's default."""

    def load_explanations(self) -> None:
        """Fetch and show what the screen explains, for the current target and method."""
        raise NotImplementedError

    async def action_target(self) -> None:
        """Ask which label to explain."""

        def choose(target: str | None) -> None:
            self.target = target
            self.load_explanations()

        choices = choices_or_none(self.project.classes, "the predicted label")
        await pick(self.app, "Relevance for", choices, choose, self.target)

    async def action_method(self) -> None:
        """Ask which method of relevance to use."""

        def choose(method: str | None) -> None:
            self.method = method
            self.load_explanations()

        await pick(self.app, "Relevance by", choices_or_none(METHODS, "the model's own"), choose, self.method)
