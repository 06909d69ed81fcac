"""Words the options and commands that the core's messages point to, as the keys to press."""

from collections.abc import Callable

from despur.core.errors import Command, Option
from despur.core.repair.remedies.registry import remedy_options

# For each command that the app can run, the id of its key.
_COMMAND_KEYS = {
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
# For each option that the app can set, the id of its key.
_OPTION_KEYS = {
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
# Where the keys of a scope work, for the scopes whose place a message names.
_SCOPE_PLACES = {
    "judge": " on a candidate",
    "fix": " on the Fix screen",
    "trial": " on the Trial screen",
    "filter": " on the Filter screen",
    "scores": " on the Scores screen",
}


def by_keys(pointer: Option | Command, key_for: Callable[[str], str]) -> str:
    """Word an option or a command as the key to press. What has no key is named as on the command line.

    `key_for` takes the id of an entry in the keymap, and returns its key.
    """
    if isinstance(pointer, Command):
        return _command_words(pointer, key_for)
    return _option_words(pointer, key_for)


def _command_words(command: Command, key_for: Callable[[str], str]) -> str:
    if command.name in _COMMAND_KEYS:
        return f"press {_key_and_place(_COMMAND_KEYS[command.name], key_for)}."
    return f"quit, and run: despur {command.name}"


def _option_words(option: Option, key_for: Callable[[str], str]) -> str:
    """Name an option with its key, as in "the label (l)", or else as a flag."""
    if option.name == "model" and option.value:
        return f"--model {option.value} when you start despur"
    words = option.name.replace("_", "-")
    if option.value:
        words += f" {option.value}"
    key_id = "filter.options" if option.name in remedy_options() else _OPTION_KEYS.get(option.name)
    if key_id is None:
        return f"--{words} on the command line"
    return f"the {words} ({_key_and_place(key_id, key_for)})"


def _key_and_place(key_id: str, key_for: Callable[[str], str]) -> str:
    scope = key_id.partition(".")[0]
    return key_for(key_id) + _SCOPE_PLACES.get(scope, "")
