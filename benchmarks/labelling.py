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
from despur.core.commands.fix.labels import labels_so_far
from despur.core.workspace.project import Project
from despur.tui.label_search import matches, recent_first

from .cases import Row, bot_rows, write
from .measuring import DESPUR, hardware, print_table, require

BOTS = ("curekart", "sofmattress")
# The script gives up after this many labels.
_MOST_LABELS = 100
# How many of the bot's errors a session starts with, if it has complaints.
_COMPLAINTS = 15
# The longest wait for a screen, in seconds.
_PATIENCE = 120
# On the screen: the text of the row that is asked about, and a key with the label that it offers.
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
        """Send keys to the app, by tmux's names for them."""
        self._run("send-keys", *keys)

    def until(self, is_ready: Callable[[str], object]) -> str:
        """Return the screen, as soon as it is ready."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            screen = self._run("capture-pane", "-p")
            if is_ready(screen):
                return screen
            require(time.monotonic() < deadline, f"the app goes on from:\n{screen}")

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
    """Return a text's letters and digits alone, which are the same however the screen wraps it."""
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
    key_sequences = []
    for spelling, length in product(spellings, range(8)):
        search = spelling[:length]
        listed = matches(search, labels)
        if label in listed:
            moves = ["Down"] * listed.index(label)
            key_sequences.append(["/", *search, *moves, "Enter"])
    return min(key_sequences, key=len)


def _asks_or_has_verdict(screen: str) -> bool:
    """Return whether the screen asks about a row, or shows a final "Fixed." or "Not fixed."."""
    return bool(_ROW.search(screen)) or ("ixed." in screen and "updating" not in screen)


def by_keyboard(workspace: Path, log: Sequence[Row]) -> tuple[list[Press], str]:
    """Label rows until the app has no more to ask. Return the presses, and the first words of its verdict."""
    truth = {_letters(text): label for text, label in log}
    project = Project.open(workspace)
    presses: list[Press] = []
    with Tmux(workspace) as app:
        while len(presses) < _MOST_LABELS:
            time.sleep(0.2)
            screen = app.until(_asks_or_has_verdict)
            row = _ROW.search(screen)
            if not row:
                break
            label = truth[_letters(row[1])]
            given = labels_so_far(project)
            keys = keys_for(label, screen, recent_first(given.names, given.labels.values()))
            started = time.perf_counter()
            app.press(*keys)
            app.until(lambda shown: f" {len(presses) + 1} labelled" in shown)
            presses.append(Press(len(keys), time.perf_counter() - started, "updating" in screen))
            *_, recorded = labels_so_far(project).labels.values()
            require(recorded == label, "the keys give the label")
        screen = app.until(lambda shown: "updating" not in shown)
    return presses, "Fixed" if "Fixed." in screen else "Not yet"


def session(bot: str, with_complaints: bool) -> tuple[list[Press], str]:
    """Audit a bot, start a fix on its unlabelled traffic, and label by keyboard. Return what `by_keyboard` does."""
    distinct_rows = {_letters(text): (text, label) for text, label in bot_rows(bot, "test") if _letters(text)}
    traffic = list(distinct_rows.values())
    random.Random(0).shuffle(traffic)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        audit = despur.audit(write(scratch / "a.csv", bot_rows(bot, "train")), model="svm", workspace=scratch / "w")
        answers = audit.predict([text for text, _ in traffic])
        wrong = [row for row, answer in zip(traffic, answers, strict=True) if answer["label"] != row[1]]
        complaints = wrong[:_COMPLAINTS] if with_complaints else []
        log = [row for row in traffic if row not in complaints]
        errors = write(scratch / "errors.csv", complaints) if complaints else ()
        audit.fix(errors, production={"text": [text for text, _ in log]}, out=scratch / "fixed")
        return by_keyboard(scratch / "w", log)


def _milliseconds(presses: Sequence[Press], during_refit: bool) -> str:
    """Return the median wait after a label of one key, during a refit or outside one."""
    seconds = [press.seconds for press in presses if press.keys == 1 and press.during_refit == during_refit]
    return f"{1e3 * statistics.median(seconds):.0f} ms of {len(seconds)}" if seconds else "–"


def _line(name: str, presses: Sequence[Press], outcome: str) -> list[object]:
    """Return the table's line for some presses."""
    key_counts = [press.keys for press in presses]
    return [
        name,
        outcome,
        len(key_counts),
        statistics.median(key_counts),
        f"{statistics.mean(key_counts):.1f}",
        sum(count > 5 for count in key_counts),
        max(key_counts),
        _milliseconds(presses, during_refit=False),
        _milliseconds(presses, during_refit=True),
    ]


def _lines() -> Iterator[list[object]]:
    """Yield a line for each session, and one for all together."""
    all_presses: list[Press] = []
    for bot, with_complaints in product(BOTS, (True, False)):
        presses, outcome = session(bot, with_complaints)
        all_presses += presses
        yield _line(f"{bot}, {'with' if with_complaints else 'no'} complaints", presses, outcome)
    yield _line("All", all_presses, "")


def main() -> None:
    """Print the table."""
    columns = ["Bot", "Outcome", "Labels", "Keys, median", "Mean", "Over five", "Most", "A key", "During a refit"]
    print_table(hardware(), columns, _lines())


if __name__ == "__main__":
    main()
