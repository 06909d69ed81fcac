"""What the core's messages point to, as keys."""

from collections.abc import Callable

from despur.core.errors import Command, Option
from despur.core.repair.remedies.registry import remedy_options

_COMMANDS = {
    "train": "app.train",
    "set": "candidates.define",
    "suggest": "candidates.suggest",
    "scan": "app.candidates",
    "mark": "judge.spurious",
    "history": "trial.history",
    "trial": "trial.start",
    "fix": "app.fix",
    "save": "trial.save",
}
_OPTIONS = {
    "text": "start.text",
    "label": "start.label",
    "method": "candidates.method",
    "cell": "candidates.cell",
    "describe": "candidates.suggest",
    "sigma": "scores.narrower",
    "remedy": "filter.export",
    "eval": "trial.evaluate",
    "label_map": "trial.label_map",
    "add": "trial.add",
    "by": "trial.by",
    "round": "trial.history",
    "positive": "trial.positive",
    "error": "fix.complain",
    "errors": "fix.complain",
    "production": "fix.production",
    "goal": "fix.goal",
    "require": "fix.goal",
}
_PLACES = {
    "judge": " on a candidate",
    "fix": " on the Fix screen",
    "trial": " on the Trial screen",
    "filter": " on the Filter screen",
    "scores": " on the Scores screen",
}


def by_keys(pointer: "Option | Command", key_for: Callable[[str], str]) -> str:
    """What has no key is named as the command line has it."""

    def key(name: str) -> str:
        return key_for(name) + _PLACES.get(name.partition(".")[0], "")

    if isinstance(pointer, Command):
        return (
            f"press {key(_COMMANDS[pointer.name])}."
            if pointer.name in _COMMANDS
            else f"quit, and run: despur {pointer.name}"
        )
    name = "filter.options" if pointer.name in remedy_options() else _OPTIONS.get(pointer.name)
    if pointer.name == "model" and pointer.value:
        return f"--model {pointer.value} when you start despur"
    words = " ".join(filter(None, [pointer.name.replace("_", "-"), pointer.value]))
    return f"the {words} ({key(name)})" if name else f"--{words} on the command line"
