"""The choices that every screen of heat maps offers."""

from despur.core.explain.relevance import METHODS

from .base import BaseScreen
from .dialogs import pick


class ExplainingScreen(BaseScreen):
    target: str | None = None
    method: str | None = None

    def choices_changed(self) -> None:
        raise NotImplementedError

    async def action_target(self) -> None:
        choices: dict[str | None, str] = {
            None: "the predicted label",
            **{name: name for name in self.project.classes},
        }
        await pick(self.app, "Relevance for", choices, lambda target: self._choose(target, self.method), self.target)

    async def action_method(self) -> None:
        choices: dict[str | None, str] = {None: "the model's own", **{name: name for name in METHODS}}
        await pick(self.app, "Relevance by", choices, lambda method: self._choose(self.target, method), self.method)

    def _choose(self, target: str | None, method: str | None) -> None:
        self.target, self.method = target, method
        self.choices_changed()
