"""Every key, in one table. The bindings, the footer, the help and the command palette are all made from it."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from textual.binding import Binding, BindingType
from textual.keys import format_key

from despur.core.display import listed
from despur.core.errors import warn


@dataclass(frozen=True)
class Key:
    scope: str
    name: str
    keys: str
    help: str
    footer: str = ""
    action: str = ""
    """The name, unless it is given."""

    @property
    def id(self) -> str:
        return f"{self.scope}.{self.name}"


TABS = {"fix": "Fix", "candidates": "Candidates", "filter": "Filter", "trial": "Trial", "more": "More"}
"""The job, in order. The other screens are behind the last."""
SCREENS = {"sentence": "Try", "rows": "Rows", "scores": "Scores", "corpus": "Corpus", "tests": "Tests", "jobs": "Jobs"}
_SCREEN_KEYS = ("6,f6", "7,f7", "8,f8", "9,f9", "V", "J")
KEYS = (
    *(
        Key("app", name, f"{number},f{number}", f"Go to {title}", action=f"go('{name}')")
        for number, (name, title) in enumerate(list(TABS.items())[:-1], 1)
    ),
    Key("app", "more", "5,f5", "Go to another screen"),
    *(
        Key("app", name, keys, f"Go to {title}", action=f"go('{name}')")
        for keys, (name, title) in zip(_SCREEN_KEYS, SCREENS.items(), strict=True)
    ),
    Key("app", "train", "T", "Train a model"),
    Key("app", "report", "R", "Write the HTML report"),
    Key("app", "bare_report", "ctrl+r", "Write the HTML report without any row of the corpus", action="report(False)"),
    Key("app", "light", "L", "Switch between the dark and the light theme"),
    Key("app", "palette", "colon,ctrl+p", "Open the command palette", action="command_palette"),
    Key("app", "help", "?", "Show the keys", "help"),
    Key("app", "quit", "q,ctrl+c", "Quit; jobs go on", "quit"),
    Key("move", "down", "j,down", "Down"),
    Key("move", "up", "k,up", "Up"),
    Key("move", "page_down", "pagedown,ctrl+d", "A page down"),
    Key("move", "page_up", "pageup,ctrl+u", "A page up"),
    Key("move", "first", "g,home", "To the top"),
    Key("move", "last", "G,end", "To the bottom"),
    Key("across", "left", "h,left", "Left"),
    Key("across", "right", "l,right", "Right"),
    Key("judge", "spurious", "x", "The term is spurious", "spurious", "judge('spurious')"),
    Key("judge", "genuine", "a", "The term is genuine", "genuine", "judge('genuine')"),
    Key("judge", "unsure", "s", "Unsure about the term", "unsure", "judge('unsure')"),
    Key("judge", "undo", "u", "Undo the last verdict, even one from an earlier day", "undo"),
    Key("judge", "note", "n", "Add a note to the term"),
    Key("judge", "clear", "d,delete", "Take the term's verdict away", action="judge(None)"),
    Key(
        "candidates",
        "contradicting",
        "c",
        "Show rows that contradict the term's label",
        "contra",
        "show_rows('contradicting')",
    ),
    Key("candidates", "wrong", "w", "Show rows that the model gets wrong", "wrong", "show_rows('wrong')"),
    Key("candidates", "evidence", "e", "Show or hide the evidence", "evidence"),
    Key("candidates", "more_rows", "space,]", "The term's next rows", "more rows", "turn(1)"),
    Key("candidates", "earlier_rows", "[", "The term's previous rows", action="turn(-1)"),
    Key("candidates", "group", "X", "The term and all that is folded into it are spurious", "group"),
    Key("candidates", "narrow", "O", "Give a verdict for just one of several labels a row"),
    Key("candidates", "range", "v", "Start or drop a range, to judge in one go", "range"),
    Key("candidates", "search", "/", "Search the candidates", "search"),
    Key("candidates", "add", "+,i", "Add any term by typing it", "add"),
    Key("candidates", "define", "S", "Make a set of the range, of typed terms, or of a file"),
    Key("candidates", "members", "M", "List a set's members or a term's folded terms"),
    Key("candidates", "complaint", "W", "Rank what drives the errors on a file or a sentence"),
    Key("candidates", "suggest", "I", "Suggest which are spurious, and lead with those", "suggest"),
    Key("candidates", "unfold", "z", "Show or fold what is plainly genuine"),
    Key("candidates", "confirm", "A", "All that is plainly genuine is genuine"),
    Key("candidates", "more_like", "N", "List more words like the members of the set"),
    Key("candidates", "hide", "h", "Hide or show what is judged", "hide"),
    Key("candidates", "method", "m", "Choose the method", "method"),
    Key("candidates", "label", "l", "Choose the label", "label"),
    Key("candidates", "cell", "C", "Choose a cell of the confusion matrix"),
    Key("candidates", "sort", "o", "Choose the order", "order"),
    Key("candidates", "reset", "escape,0", "Drop the range, the search and the label"),
    Key("fix", "complain", "c,enter", "Give a sentence that the model gets wrong, or a file of them", "complain"),
    Key("fix", "mark", "x", "The cause is spurious", "mark"),
    Key("fix", "mark_set", "X", "The cause's whole set is spurious", action="mark(True)"),
    Key("fix", "production", "p", "Give a file of production rows, with or without labels", "rows"),
    Key("fix", "first", "a", "The row has the first label on offer", action="answer(0)"),
    Key("fix", "second", "b", "The row has the second label on offer", action="answer(1)"),
    Key("fix", "usual", "r", "The row has the other label that you give most often"),
    Key("fix", "label", "slash,l", "Find any other label by typing a few letters"),
    Key("fix", "skip", "s", "Skip the row"),
    Key("fix", "undo", "u", "Undo the last label, verdict or complaint", "undo"),
    Key("fix", "lower", "left", "Lower the threshold: more recall", action="move(-1)"),
    Key("fix", "raise", "right", "Raise the threshold: fewer false alarms", "threshold", "move(1)"),
    Key("fix", "save", "S", "Save the fixed model as a folder", "save"),
    Key("fix", "reset", "0,escape", "Back to the threshold that serves the goal"),
    Key("fix", "trade", "t", "Accept the greater loss that would buy a fix, or take that back"),
    Key("fix", "goal", "g", "State a goal or bounds of your own", "goal"),
    Key("fix", "export", "e", "Export the labelled production rows"),
    Key("scores", "wider", "+,=,right", "Widen the band", "wider", "move_sigma(0.25)"),
    Key("scores", "narrower", "-,left", "Narrow the band", "narrower", "move_sigma(-0.25)"),
    Key("scores", "method", "m", "The next filter", "method"),
    Key("scores", "series", "l", "The next label or cell", "label or cell"),
    Key("scores", "judge", "enter", "Judge these outliers", "judge outliers"),
    Key("rows", "open", "enter", "Go into the cell's rows; on a word, go to its term", "open"),
    Key("rows", "switch", "tab,backspace,escape", "Between the matrix and the rows", "matrix/rows"),
    Key("rows", "target", "t", "Choose the target label", "target"),
    Key("rows", "split", "e", "Training or test rows", "train/test"),
    Key("rows", "method", "m", "Choose the method of relevance", "method"),
    Key("rows", "model", "M", "Choose the model", "model"),
    Key("sentence", "edit", "enter", "Leave the box, so that the keys work, or go back in", "leave/enter the box"),
    Key("sentence", "leave", "escape", "Leave the box"),
    Key("sentence", "target", "t", "Choose the target label", "target"),
    Key("sentence", "method", "m", "Choose the method of relevance", "method"),
    Key("sentence", "switch", "tab", "To the next box", action="app.focus_next"),
    Key("filter", "trial", "t", "Start a trial of the chosen remedies", "trial"),
    Key("filter", "switch", "tab", "Between the verdicts and the remedies", "verdicts/remedies"),
    Key("filter", "choose", "space", "Take the remedy into the trial, or out", "choose"),
    Key("filter", "options", "o", "Set the remedy's options", "options"),
    Key("filter", "assign", "r", "Choose the term's own remedy, for the remedy mixed", "remedy"),
    Key("filter", "export", "e", "Export the rows as this remedy repairs them", "export"),
    Key("filter", "wanted", "w", "Export which terms lack rows of which label"),
    Key("filter", "probes", "p", "Export test insertions"),
    Key("filter", "export_verdicts", "E", "Export the verdicts"),
    Key("trial", "start", "t", "Start a trial", "start"),
    Key("trial", "next_round", "n", "Judge what took the shortcut's place", "next round"),
    Key("trial", "export", "e", "Export the rows as the recommended remedy repairs them", "export"),
    Key(
        "trial", "evaluate", "f", "Give another labelled file to score the remedies on", "eval file", "give('evaluate')"
    ),
    Key(
        "trial",
        "choose_on",
        "o",
        "Give labelled production rows, to choose on",
        "production",
        "give('production')",
    ),
    Key("trial", "add", "a", "Give labelled rows of your own, for the remedy add", action="give('add')"),
    Key("trial", "save", "S", "Save the recommended model as a folder"),
    Key("trial", "label_map", "m", "Pair the corpus's labels with those of these files", action="give('label_map')"),
    Key("trial", "by", "b", "Give a column to slice the figures by", action="give('by')"),
    Key("trial", "positive", "l", "Choose the label that recall and false alarms are of"),
    Key("trial", "score", "s", "Score the model and its repair on any file", "score"),
    Key("trial", "history", "h", "Choose an earlier round", "history"),
    Key("trial", "cancel", "c", "Cancel the running trial", "cancel"),
    Key("tests", "run", "v", "Run word deletion and the explanatory power index", "validate"),
    Key("tests", "method", "m", "Choose the method for the most relevant words", "method"),
    Key("jobs", "cancel", "c", "Cancel the job", "cancel"),
    Key("jobs", "switch", "tab", "Between the jobs and the log", "jobs/log", "app.focus_next"),
    Key("start", "choose", "enter", "Choose", "choose"),
    Key("start", "text", "t", "Choose the text's column", "text column"),
    Key("start", "pair", "p", "Choose a second text column, for pairs", "pair"),
    Key("start", "label", "l", "Choose the label's column", "label column"),
    Key("start", "back", "b,escape", "Go back, or cancel the audit", "back"),
    Key("finder", "down", "down,tab", "The next label", action="step(1)"),
    Key("finder", "up", "up", "The label before", action="step(-1)"),
    Key("dialog", "accept", "enter", "Accept"),
    Key("dialog", "close", "escape,q,ctrl+g", "Close"),
)

MOVING = ("move", "across")
_EVERYWHERE, _FIRST_KEYS = (*MOVING, "app"), 12
_SHOWN = {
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
    """All have priority, so that keys that arrive in one burst, as they do over SSH, act in the order typed."""
    return [Binding(key.keys, key.action or key.name, key.help, id=key.id, priority=True) for key in in_scopes(scopes)]


def in_scopes(scopes: Iterable[str]) -> list[Key]:
    return [key for scope in scopes for key in KEYS if key.scope == scope]


def by_need(scopes: Sequence[str]) -> tuple[list[Key], list[Key]]:
    """The dozen keys that matter most on a screen, and the rest."""
    here = [key for key in in_scopes(scopes) if key.scope not in _EVERYWHERE]
    first = sorted(here, key=lambda key: not key.footer)[:_FIRST_KEYS]
    return [key for key in here if key in first], [key for key in in_scopes(scopes) if key not in first]


def shown(key: Key, overrides: Mapping[str, str]) -> list[str]:
    names = keys_of(key.id, overrides)
    return [_SHOWN.get(name) or format_key(name).replace("ctrl+", "^") for name in names]


def keys_of(name: str, overrides: Mapping[str, str]) -> list[str]:
    """Return the keys of an entry, by its id, as Textual names them."""
    [key] = [key for key in KEYS if key.id == name]
    return [typed.strip() for typed in overrides.get(name, key.keys).split(",")]


def keys_file() -> Path:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("DESPUR_KEYS") or home / "despur" / "keys.toml")


def read_overrides() -> dict[str, str]:
    """`[judge]` and then `spurious = "z"`, for example. A fault in the file is a warning, and the defaults stand."""
    path = keys_file()
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        warn(f"{path} is not used: {error}")
        return {}
    entries = {
        f"{scope}.{name}": keys
        for scope, table in tables.items()
        for name, keys in (table.items() if isinstance(table, dict) else [("", None)])
    }
    entries = {name: ",".join(map(str, keys)) if isinstance(keys, list) else keys for name, keys in entries.items()}
    known = {key.id for key in KEYS}
    usable = {
        name: keys for name, keys in entries.items() if name in known and isinstance(keys, str) and all(keys.split(","))
    }
    if unusable := entries.keys() - usable.keys():
        warn(f"{path} has entries that are not keys of despur: {listed(sorted(unusable))}. Press ? for their names.")
    return usable
