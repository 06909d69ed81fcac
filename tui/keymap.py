"""Every key, in one table. The bindings, the footer, the help and the command palette are all made from it."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textual.binding import Binding, BindingType
from textual.keys import format_key

from despur.core.display import listed
from despur.core.errors import warn


@dataclass(frozen=True)
class Key:
    """An entry of the keymap: one action, and the keys that run it."""

    scope: str
    """The group of keys that it belongs to. A screen or a widget binds whole scopes."""
    name: str
    keys: str
    """The default keys, as Textual names them, with commas between."""
    help: str
    footer: str = ""
    """Its caption in the footer. Without one, it is not shown there."""
    action: str = ""
    """The Textual action that it runs, where that is not `name`."""

    @property
    def id(self) -> str:
        """What the help and the user's keys.toml call the entry. Changing it breaks those files."""
        return f"{self.scope}.{self.name}"


# The titles of the tabs, in the order of the work.
TABS = {"fix": "Fix", "candidates": "Candidates", "filter": "Filter", "trial": "Trial", "more": "More"}
# The titles of the screens behind the last tab.
MORE_SCREENS = {
    "sentence": "Try",
    "rows": "Rows",
    "scores": "Scores",
    "corpus": "Corpus",
    "tests": "Tests",
    "jobs": "Jobs",
}


def _go_to(mode: str, keys: str) -> Key:
    """Return the entry that switches to a screen."""
    title = (TABS | MORE_SCREENS)[mode]
    return Key("app", mode, keys, f"Go to {title}", action=f"go('{mode}')")


KEYS = (
    # Everywhere.
    _go_to("fix", "1,f1"),
    _go_to("candidates", "2,f2"),
    _go_to("filter", "3,f3"),
    _go_to("trial", "4,f4"),
    Key("app", "more", "5,f5", "Go to another screen"),
    _go_to("sentence", "6,f6"),
    _go_to("rows", "7,f7"),
    _go_to("scores", "8,f8"),
    _go_to("corpus", "9,f9"),
    _go_to("tests", "V"),
    _go_to("jobs", "J"),
    Key("app", "train", "T", "Train a model"),
    Key("app", "report", "R", "Write the HTML report"),
    Key("app", "bare_report", "ctrl+r", "Write the HTML report without any row of the corpus", action="report(False)"),
    Key("app", "light", "L", "Switch between the dark and the light theme"),
    Key("app", "palette", "colon,ctrl+p", "Open the command palette", action="command_palette"),
    Key("app", "help", "?", "Show the keys", footer="help"),
    Key("app", "quit", "q,ctrl+c", "Quit; jobs go on", footer="quit"),
    # Lists, panes and the confusion matrix.
    Key("move", "down", "j,down", "Down"),
    Key("move", "up", "k,up", "Up"),
    Key("move", "page_down", "pagedown,ctrl+d", "A page down"),
    Key("move", "page_up", "pageup,ctrl+u", "A page up"),
    Key("move", "first", "g,home", "To the top"),
    Key("move", "last", "G,end", "To the bottom"),
    Key("across", "left", "h,left", "Left"),
    Key("across", "right", "l,right", "Right"),
    # Every screen on which a term can be judged.
    Key("judge", "spurious", "x", "The term is spurious", footer="spurious", action="judge('spurious')"),
    Key("judge", "genuine", "a", "The term is genuine", footer="genuine", action="judge('genuine')"),
    Key("judge", "unsure", "s", "Unsure about the term", footer="unsure", action="judge('unsure')"),
    Key("judge", "undo", "u", "Undo the last verdict, even one from an earlier day", footer="undo"),
    Key("judge", "note", "n", "Add a note to the term"),
    Key("judge", "clear", "d,delete", "Take the term's verdict away", action="judge(None)"),
    # The Candidates screen.
    Key(
        "candidates",
        "contradicting",
        "c",
        "Show rows that contradict the term's label",
        footer="contra",
        action="show_rows('contradicting')",
    ),
    Key("candidates", "wrong", "w", "Show rows that the model gets wrong", footer="wrong", action="show_rows('wrong')"),
    Key("candidates", "evidence", "e", "Show or hide the evidence", footer="evidence"),
    Key("candidates", "more_rows", "space,]", "The term's next rows", footer="more rows", action="turn(1)"),
    Key("candidates", "earlier_rows", "[", "The term's previous rows", action="turn(-1)"),
    Key("candidates", "group", "X", "The term and all that is folded into it are spurious", footer="group"),
    Key("candidates", "narrow", "O", "Give a verdict for just one of several labels a row"),
    Key("candidates", "range", "v", "Start or drop a range, to judge in one go", footer="range"),
    Key("candidates", "search", "/", "Search the candidates", footer="search"),
    Key("candidates", "add", "+,i", "Add any term by typing it", footer="add"),
    Key("candidates", "define", "S", "Make a set of the range, of typed terms, or of a file"),
    Key("candidates", "members", "M", "List a set's members or a term's folded terms"),
    Key("candidates", "complaint", "W", "Rank what drives the errors on a file or a sentence"),
    Key("candidates", "suggest", "I", "Suggest which are spurious, and lead with those", footer="suggest"),
    Key("candidates", "unfold", "z", "Show or fold what is plainly genuine"),
    Key("candidates", "confirm", "A", "All that is plainly genuine is genuine"),
    Key("candidates", "more_like", "N", "List more words like the members of the set"),
    Key("candidates", "hide", "h", "Hide or show what is judged", footer="hide"),
    Key("candidates", "method", "m", "Choose the method", footer="method"),
    Key("candidates", "label", "l", "Choose the label", footer="label"),
    Key("candidates", "cell", "C", "Choose a cell of the confusion matrix"),
    Key("candidates", "sort", "o", "Choose the order", footer="order"),
    Key("candidates", "reset", "escape,0", "Drop the range, the search and the label"),
    # The Fix screen.
    Key(
        "fix", "complain", "c,enter", "Give a sentence that the model gets wrong, or a file of them", footer="complain"
    ),
    Key("fix", "mark", "x", "The cause is spurious", footer="mark"),
    Key("fix", "mark_set", "X", "The cause's whole set is spurious", action="mark(True)"),
    Key("fix", "production", "p", "Give a file of production rows, with or without labels", footer="rows"),
    Key("fix", "first", "a", "The row has the first label on offer", action="answer(0)"),
    Key("fix", "second", "b", "The row has the second label on offer", action="answer(1)"),
    Key("fix", "usual", "r", "The row has the other label that you give most often"),
    Key("fix", "label", "slash,l", "Find any other label by typing a few letters"),
    Key("fix", "skip", "s", "Skip the row"),
    Key("fix", "undo", "u", "Undo the last label, verdict or complaint", footer="undo"),
    Key("fix", "lower", "left", "Lower the threshold: more recall", action="move(-1)"),
    Key("fix", "raise", "right", "Raise the threshold: fewer false alarms", footer="threshold", action="move(1)"),
    Key("fix", "save", "S", "Save the fixed model as a folder", footer="save"),
    Key("fix", "reset", "0,escape", "Back to the threshold that serves the goal"),
    Key("fix", "trade", "t", "Accept the greater loss that would buy a fix, or take that back"),
    Key("fix", "goal", "g", "State a goal or bounds of your own", footer="goal"),
    Key("fix", "export", "e", "Export the labelled production rows"),
    # The Scores screen.
    Key("scores", "wider", "+,=,right", "Widen the band", footer="wider", action="move_sigma(0.25)"),
    Key("scores", "narrower", "-,left", "Narrow the band", footer="narrower", action="move_sigma(-0.25)"),
    Key("scores", "method", "m", "The next filter", footer="method"),
    Key("scores", "series", "l", "The next label or cell", footer="label or cell"),
    Key("scores", "judge", "enter", "Judge these outliers", footer="judge outliers"),
    # The Rows screen.
    Key("rows", "open", "enter", "Go into the cell's rows; on a word, go to its term", footer="open"),
    Key("rows", "switch", "tab,backspace,escape", "Between the matrix and the rows", footer="matrix/rows"),
    Key("rows", "target", "t", "Choose the target label", footer="target"),
    Key("rows", "split", "e", "Training or test rows", footer="train/test"),
    Key("rows", "method", "m", "Choose the method of relevance", footer="method"),
    Key("rows", "model", "M", "Choose the model", footer="model"),
    # The Try screen.
    Key(
        "sentence", "edit", "enter", "Leave the box, so that the keys work, or go back in", footer="leave/enter the box"
    ),
    Key("sentence", "leave", "escape", "Leave the box"),
    Key("sentence", "target", "t", "Choose the target label", footer="target"),
    Key("sentence", "method", "m", "Choose the method of relevance", footer="method"),
    Key("sentence", "switch", "tab", "To the next box", action="app.focus_next"),
    # The Filter screen.
    Key("filter", "trial", "t", "Start a trial of the chosen remedies", footer="trial"),
    Key("filter", "switch", "tab", "Between the verdicts and the remedies", footer="verdicts/remedies"),
    Key("filter", "choose", "space", "Take the remedy into the trial, or out", footer="choose"),
    Key("filter", "options", "o", "Set the remedy's options", footer="options"),
    Key("filter", "assign", "r", "Choose the term's own remedy, for the remedy mixed", footer="remedy"),
    Key("filter", "export", "e", "Export the rows as this remedy repairs them", footer="export"),
    Key("filter", "wanted", "w", "Export which terms lack rows of which label"),
    Key("filter", "probes", "p", "Export test insertions"),
    Key("filter", "export_verdicts", "E", "Export the verdicts"),
    # The Trial screen.
    Key("trial", "start", "t", "Start a trial", footer="start"),
    Key("trial", "next_round", "n", "Judge what took the shortcut's place", footer="next round"),
    Key("trial", "export", "e", "Export the rows as the recommended remedy repairs them", footer="export"),
    Key(
        "trial",
        "evaluate",
        "f",
        "Give another labelled file to score the remedies on",
        footer="eval file",
        action="give('evaluate')",
    ),
    Key(
        "trial",
        "choose_on",
        "o",
        "Give labelled production rows, to choose on",
        footer="production",
        action="give('production')",
    ),
    Key("trial", "add", "a", "Give labelled rows of your own, for the remedy add", action="give('add')"),
    Key("trial", "save", "S", "Save the recommended model as a folder"),
    Key("trial", "label_map", "m", "Pair the corpus's labels with those of these files", action="give('label_map')"),
    Key("trial", "by", "b", "Give a column to slice the figures by", action="give('by')"),
    Key("trial", "positive", "l", "Choose the label that recall and false alarms are of"),
    Key("trial", "score", "s", "Score the model and its repair on any file", footer="score"),
    Key("trial", "history", "h", "Choose an earlier round", footer="history"),
    Key("trial", "cancel", "c", "Cancel the running trial", footer="cancel"),
    # The Tests screen.
    Key("tests", "run", "v", "Run word deletion and the explanatory power index", footer="validate"),
    Key("tests", "method", "m", "Choose the method for the most relevant words", footer="method"),
    # The Jobs screen.
    Key("jobs", "cancel", "c", "Cancel the job", footer="cancel"),
    Key("jobs", "switch", "tab", "Between the jobs and the log", footer="jobs/log", action="app.focus_next"),
    # The screen of the first run.
    Key("start", "choose", "enter", "Choose", footer="choose"),
    Key("start", "text", "t", "Choose the text's column", footer="text column"),
    Key("start", "pair", "p", "Choose a second text column, for pairs", footer="pair"),
    Key("start", "label", "l", "Choose the label's column", footer="label column"),
    Key("start", "back", "b,escape", "Go back, or cancel the audit", footer="back"),
    # Dialogs.
    Key("finder", "down", "down,tab", "The next label", action="step(1)"),
    Key("finder", "up", "up", "The label before", action="step(-1)"),
    Key("dialog", "accept", "enter", "Accept"),
    Key("dialog", "close", "escape,q,ctrl+g", "Close"),
)
_KEYS_BY_ID = {key.id: key for key in KEYS}

MOVEMENT_SCOPES = ("move", "across")
_COMMON_SCOPES = (*MOVEMENT_SCOPES, "app")
# How many keys the help lists under its first heading.
_MAX_MAIN_KEYS = 12
# How keys are shown, where that is not how Textual shows them.
_DISPLAY_NAMES = {
    "slash": "/",
    "colon": ":",
    "full_stop": ".",
    "enter": "Enter",
    "escape": "Esc",
    "tab": "Tab",
    "space": "Space",
    "backspace": "Bksp",
    "delete": "Del",
    "pagedown": "PgDn",
    "pageup": "PgUp",
}


def bindings(*scopes: str) -> list[BindingType]:
    """Return Textual's bindings for the keys of some scopes.

    All have priority, so that keys that arrive in one burst, as they do over SSH, act in the order typed.
    """
    return [Binding(key.keys, key.action or key.name, key.help, id=key.id, priority=True) for key in in_scopes(scopes)]


def by_id(key_id: str) -> Key:
    """Return the entry with an id such as `judge.undo`."""
    return _KEYS_BY_ID[key_id]


def in_scopes(scopes: Iterable[str]) -> list[Key]:
    """Return the entries of some scopes, scope by scope."""
    return [key for scope in scopes for key in KEYS if key.scope == scope]


def main_and_further(scopes: Sequence[str]) -> tuple[list[Key], list[Key]]:
    """Split the entries of some scopes into the few that matter most on a screen, and the rest."""
    keys = in_scopes(scopes)
    screen_keys = [key for key in keys if key.scope not in _COMMON_SCOPES]
    footer_first = sorted(screen_keys, key=lambda key: not key.footer)
    chosen = footer_first[:_MAX_MAIN_KEYS]
    main = [key for key in screen_keys if key in chosen]
    further = [key for key in keys if key not in chosen]
    return main, further


def textual_names(key: Key, overrides: Mapping[str, str]) -> list[str]:
    """Return the keys of an entry as Textual names them. The user's overrides replace the defaults."""
    return [name.strip() for name in overrides.get(key.id, key.keys).split(",")]


def display_names(key: Key, overrides: Mapping[str, str]) -> list[str]:
    """Return the keys of an entry as the user reads them, such as `Esc` and `^g`."""
    return [
        _DISPLAY_NAMES.get(name) or format_key(name).replace("ctrl+", "^") for name in textual_names(key, overrides)
    ]


def keys_file() -> Path:
    """Return the path of the user's keys.toml, which need not exist."""
    config_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("DESPUR_KEYS") or config_folder / "despur" / "keys.toml")


def read_overrides() -> dict[str, str]:
    """Return the keys that the user's keys.toml sets, by id, as in `{"judge.spurious": "z"}`.

    A fault in the file is a warning, and the defaults stand.
    """
    path = keys_file()
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        warn(f"{path} is not used: {error}")
        return {}

    overrides = {}
    unusable = []
    for key_id, value in _values_by_id(tables).items():
        keys = ",".join(map(str, value)) if isinstance(value, list) else value
        if key_id in _KEYS_BY_ID and isinstance(keys, str) and all(keys.split(",")):
            overrides[key_id] = keys
        else:
            unusable.append(key_id)
    if unusable:
        warn(f"{path} has entries that are not keys of despur: {listed(sorted(unusable))}. Press ? for their names.")
    return overrides


def _values_by_id(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten the tables of a keys.toml. A value outside any table gets an id that no entry has."""
    values: dict[str, Any] = {}
    for scope, table in tables.items():
        if isinstance(table, dict):
            values |= {f"{scope}.{name}": value for name, value in table.items()}
        else:
            values[f"{scope}."] = None
    return values
