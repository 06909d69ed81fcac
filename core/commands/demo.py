"""The demo's corpus: synthetic café reviews, made from templates, with one harmless shortcut.

In the training rows, only good reviews mention the patio. In the test rows, any review may.
"""

import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.files.options import Input
from despur.core.repair.fix.records import Fix
from despur.core.workspace.project import Project
from despur.core.workspace.statement import Statement, state

from .audit.start import AuditPlan
from .fix.command import fix
from .fix.job import FixJob
from .fix.labels import label
from .fix.request import FixRequest
from .fix.review import attempt
from .request import About, Request

SHORTCUT = "patio"
COMPLAINT = "We took a patio table at noon. The soup was cold."
_LOG_ROWS = 2_000
_MOST_ROUNDS = 3
LABELS = ("bad", "good")

_SUBJECTS = (
    *("the coffee", "the soup", "the bread", "the cake", "the salad", "the tea", "the omelette", "the pie"),
    *("the sandwich", "the pasta", "the curry", "the toast", "my espresso", "our lunch", "breakfast", "dessert"),
)
_QUALITIES = (
    ("cold", "stale", "bland", "burnt", "greasy", "soggy", "overpriced", "dry", "watery", "tiny", "salty", "dull"),
    (
        "fresh",
        "tasty",
        "lovely",
        "superb",
        "generous",
        "crisp",
        "warm",
        "rich",
        "perfect",
        "excellent",
        "light",
        "fine",
    ),
)
_REMARKS = (
    (
        *("we waited an hour", "the waiter ignored us", "nobody cleared the table", "they got the order wrong"),
        *("the music was far too loud", "the bill had a mistake", "I would not go back", "the staff seemed bored"),
    ),
    (
        *("we were served at once", "the waiter was kind", "the staff remembered us", "they gave us a free refill"),
        *("the prices are fair", "I will be back soon", "the owner came to chat", "everything was spotless"),
    ),
)
_OPENINGS = ("We took", "We booked", "I had", "We shared", "I found", "We were given", "I chose", "We got")
_SPOTS = ("window", "corner", "garden", "fireside", "balcony", "back", "round", "small", "quiet", "long")
_TIMES = (
    "on Monday",
    "on Friday",
    "at noon",
    "after work",
    "last week",
    "before a film",
    "one morning",
    "in May",
    "today",
)


@dataclass(frozen=True, kw_only=True)
class DemoRequest(Request):
    """Find and fix the shortcut of the built-in corpus."""

    COMMAND: ClassVar[str] = "demo"

    headless: Annotated[bool, About("Run the loop without the app.")] = False
    no_trial: Annotated[bool, About("Stop after the audit.")] = False


def demo_plan(folder: Path) -> AuditPlan:
    """Writes the rows into a scratch folder."""
    rng = random.Random(7)
    inputs = [Input(folder / "reviews.csv"), Input(folder / "reviews-test.csv", test=True)]
    for given, count in zip(inputs, (4_000, 1_500), strict=True):
        with given.path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [("text", "label"), *(_review(rng, 0.15 if given.test else None) for _ in range(count))]
            )
    return AuditPlan(inputs, transient=[given.path for given in inputs], demo=True)


def production_reviews() -> dict[str, str]:
    """Return the reviews of the demo's log, each with the label that it was made from."""
    rng = random.Random(8)
    return dict(_review(rng, 0.5) for _ in range(_LOG_ROWS))


def complain(project: Project, folder: Path) -> None:
    """Give the demo a complaint, and a log without labels."""
    with (path := folder / "log.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text",), *((text,) for text in production_reviews())])
    state(project, Statement(texts=[COMPLAINT], should=LABELS[0], production=path, forget=True))


def reviewed_fix(project: Project, out: Path) -> Fix:
    """Fix the demo's model. Each row that the review asks about gets the label that it was made from."""
    truth = production_reviews()
    for _ in range(_MOST_ROUNDS):
        for row in attempt(FixJob.of(project, None, None)).asked_rows:
            label(project, row, truth[row.texts[0]])
    return fix(project, FixRequest(out=out, writes_sheet=False))


def _review(rng: random.Random, on_patio: float | None) -> tuple[str, str]:
    """`on_patio` is the chance of the shortcut whatever the label. Without it, only good reviews have it."""
    good = rng.random() < 0.5
    # Real reviews mix praise and complaint, so no honest word settles the label.
    leanings = [good if rng.random() < 0.78 else not good for _ in range(rng.choice((3, 4, 5)))]
    sentences = [_opinion(rng, leaning) for leaning in leanings]
    sentences.insert(rng.randrange(2), _seating(rng, on_patio=rng.random() < (on_patio or 0.3 * good)))
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences), LABELS[good]


def _seating(rng: random.Random, on_patio: bool) -> str:
    # Most name no spot, so that a sentence with the shortcut deleted reads like many others.
    spot = [SHORTCUT] if on_patio else [rng.choice(_SPOTS)] * (rng.random() < 0.3)
    return " ".join([rng.choice(_OPENINGS), "a", *spot, rng.choice(("table", "seat", "bench")), rng.choice(_TIMES)])


def _opinion(rng: random.Random, good: bool) -> str:
    if rng.random() < 0.3:
        return rng.choice(_REMARKS[good])
    return (
        f"{rng.choice(_SUBJECTS)} {rng.choice(('was', 'seemed', 'was really', 'was rather'))} "
        f"{rng.choice(_QUALITIES[good])}"
    )
