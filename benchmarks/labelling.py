"""How many keys a label takes in the app, and how soon each is answered: the bots of hint3, in tmux at 80×24.

A script reads each row off the screen, and gives it its true label by the fewest keys, until the fix is proven or it
has given 100. It knows the names of the labels, as the bot's owner would.
"""

import random
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import despur
from despur.core.commands.fix.labels import labels_so_far as labelling_given
from despur.core.workspace.project import Project
from despur.tui.label_search import matches, recent_first

from .cases import Row, bot_rows, write
from .measuring import DESPUR, hardware, print_table, require

BOTS = ("curekart", "sofmattress")
_MOST_LABELS, _COMPLAINTS = 100, 15
_PATIENCE = 120
_ROW = re.compile(r"Which label is right.*?\n(.*?)\n[^\n]* [ar/] \xa0", re.DOTALL)
_OFFER = re.compile(r" ([abr]) \xa0(\S+)")


class Tmux:
    """The app in a tmux server of its own."""

    def __init__(self, workspace: Path) -> None:
        self._socket = workspace.with_name("tmux")
        self._run("new-session", "-d", "-x", "80", "-y", "24", shlex.join(map(str, [*DESPUR, "-w", workspace])))
        self._run("set", "status", "off")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._run("kill-server")

    def press(self, *keys: str) -> None:
        self._run("send-keys", *keys)

    def until(self, is_ready: Callable[[str], object]) -> str:
        """Return the screen, as soon as it is ready."""
        deadline = time.monotonic() + _PATIENCE
        while not is_ready(screen := self._run("capture-pane", "-p")):
            require(time.monotonic() < deadline, f"the app goes on from:\n{screen}")
        return screen

    def _run(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-S", str(self._socket), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@dataclass(frozen=True)
class Press:
    """The giving of one label."""

    keys: int
    seconds: float
    during_refit: bool


def _letters(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())


def keys_for(label: str, screen: str, labels: Sequence[str]) -> list[str]:
    """Return the key of an offer, or else the shortest search that puts the label first."""
    for key, offered in _OFFER.findall(screen):
        if offered == label:
            return [key]
    if label not in labels:
        return ["/", *label, "Enter"]
    words = re.findall("[a-z]+", label.lower())
    spellings = [*words, "".join(words), "".join(word[0] for word in words)]
    searches = [[*spelling[:length]] for spelling, length in product(spellings, range(8))]
    ways = [
        ["/", *letters, *["Down"] * found.index(label), "Enter"]
        for letters in searches
        if label in (found := matches("".join(letters), labels))
    ]
    return min(ways, key=len)


def by_keyboard(workspace: Path, log: Sequence[Row]) -> tuple[list[Press], str]:
    """Label rows until the app has no more to ask. Return the presses, and the first words of its verdict."""
    truth = {_letters(text): label for text, label in log}
    audit, presses = Project.open(workspace), list[Press]()
    with Tmux(workspace) as app:
        while len(presses) < _MOST_LABELS:
            time.sleep(0.2)
            screen = app.until(lambda shown: _ROW.search(shown) or ("ixed." in shown and "updating" not in shown))
            if not (row := _ROW.search(screen)):
                break
            label, given = truth[_letters(row[1])], labelling_given(audit)
            keys = keys_for(label, screen, recent_first(given.names, given.labels.values()))
            started = time.perf_counter()
            app.press(*keys)
            app.until(lambda shown: f" {len(presses) + 1} labelled" in shown)
            presses.append(Press(len(keys), time.perf_counter() - started, "updating" in screen))
            require([*labelling_given(audit).labels.values()][-1] == label, "the keys give the label")
        screen = app.until(lambda shown: "updating" not in shown)
    return presses, "Fixed" if "Fixed." in screen else "Not yet"


def session(bot: str, with_complaints: bool) -> tuple[list[Press], str]:
    traffic = list({_letters(text): (text, label) for text, label in bot_rows(bot, "test") if _letters(text)}.values())
    random.Random(0).shuffle(traffic)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        audit = despur.audit(write(scratch / "a.csv", bot_rows(bot, "train")), model="svm", workspace=scratch / "w")
        answers = audit.predict([text for text, _ in traffic])
        wrong = [row for row, answer in zip(traffic, answers, strict=True) if answer["label"] != row[1]]
        complaints = wrong[: _COMPLAINTS * with_complaints]
        log = [row for row in traffic if row not in complaints]
        errors = write(scratch / "errors.csv", complaints) if complaints else ()
        audit.fix(errors, production={"text": [text for text, _ in log]}, out=scratch / "fixed")
        return by_keyboard(scratch / "w", log)


def _milliseconds(presses: Sequence[Press], during_refit: bool) -> str:
    seconds = [it.seconds for it in presses if it.keys == 1 and it.during_refit == during_refit]
    return f"{1e3 * statistics.median(seconds):.0f} ms of {len(seconds)}" if seconds else "–"


def _line(name: str, presses: Sequence[Press], outcome: str) -> list[object]:
    keys = sorted(press.keys for press in presses)
    counts = [len(keys), statistics.median(keys), f"{statistics.mean(keys):.1f}", sum(it > 5 for it in keys), keys[-1]]
    return [name, outcome, *counts, _milliseconds(presses, False), _milliseconds(presses, True)]


def main() -> None:
    def lines() -> Iterator[list[object]]:
        every: list[Press] = []
        for bot, with_complaints in product(BOTS, (True, False)):
            presses, outcome = session(bot, with_complaints)
            every += presses
            yield _line(f"{bot}, {'with' if with_complaints else 'no'} complaints", presses, outcome)
        yield _line("All", every, "")

    columns = ["Bot", "Outcome", "Labels", "Keys, median", "Mean", "Over five", "Most", "A key", "During a refit"]
    print_table(hardware(), columns, lines())


if __name__ == "__main__":
    main()
