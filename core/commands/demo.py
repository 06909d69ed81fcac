"""The demo's corpus: synthetic café reviews, made from templates, with one harmless shortcut.

In the training rows, only good reviews mention the patio. In the test rows, any review may.
"""

import csv
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from despur.core.files.options import Input
from despur.core.repair.fix.records import Fix
from despur.core.workspace.project import Project
from despur.core.workspace.statement import Statement, add_statement

from .audit.start import AuditPlan
from .fix.command import fix
from .fix.job import FixJob
from .fix.labels import record_label
from .fix.request import FixRequest
from .fix.review import attempt
from .request import About, Request

SHORTCUT = "patio"
COMPLAINT = "We took a patio table at noon. The soup was cold."
LABELS = ("bad", "good")

_TRAINING_ROWS = 4_000
_TEST_ROWS = 1_500
_LOG_ROWS = 2_000
# Rounds of labelling that the demo answers by itself.
_MOST_ROUNDS = 3

# The share of reviews that mention the patio: of the good training rows, of all test rows, and of the log.
_SHORTCUT_RATE_IF_GOOD = 0.3
_SHORTCUT_RATE_IN_TEST = 0.15
_SHORTCUT_RATE_IN_LOG = 0.5
# Real reviews mix praise and complaint, so only this share of the opinions agree with the label.
_AGREEING_SHARE = 0.78
# Most reviews name no spot, so that a sentence with the shortcut deleted reads like many others.
_SPOT_RATE = 0.3
# The share of opinions that are about the service, and not the food.
_REMARK_RATE = 0.3

# The parts of the templates. The qualities and the remarks are by label: first the bad ones, and then the good.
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
    """Write the training and the test rows into a scratch folder, and return the plan that audits them."""
    rng = random.Random(7)
    training = Input(folder / "reviews.csv")
    test = Input(folder / "reviews-test.csv", test=True)
    _write_csv(training.path, ("text", "label"), [_review(rng, None) for _ in range(_TRAINING_ROWS)])
    _write_csv(test.path, ("text", "label"), [_review(rng, _SHORTCUT_RATE_IN_TEST) for _ in range(_TEST_ROWS)])
    return AuditPlan([training, test], transient=[training.path, test.path], demo=True)


def production_reviews() -> dict[str, str]:
    """Return the reviews of the demo's log, each with the label that it was made from."""
    rng = random.Random(8)
    return dict(_review(rng, _SHORTCUT_RATE_IN_LOG) for _ in range(_LOG_ROWS))


def complain(project: Project, folder: Path) -> None:
    """Give the demo a complaint, and a log without labels."""
    path = folder / "log.csv"
    _write_csv(path, ("text",), [(text,) for text in production_reviews()])
    add_statement(project, Statement(texts=[COMPLAINT], should=LABELS[0], production=path, forget=True))


def reviewed_fix(project: Project, out: Path) -> Fix:
    """Fix the demo's model. Each row that the review asks about gets the label that it was made from."""
    truth = production_reviews()
    for _ in range(_MOST_ROUNDS):
        for row in attempt(FixJob.of(project, FixRequest())).asked_rows:
            record_label(project, row, truth[row.texts[0]])
    return fix(project, FixRequest(out=out, writes_sheet=False))


def _write_csv(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def _review(rng: random.Random, shortcut_rate: float | None) -> tuple[str, str]:
    """Draw the text and the label of a review.

    `shortcut_rate` is the probability of the shortcut whatever the label. Without it, only good reviews have it.
    """
    is_good = rng.random() < 0.5
    opinion_count = rng.choice((3, 4, 5))
    praises = [is_good if rng.random() < _AGREEING_SHARE else not is_good for _ in range(opinion_count)]
    sentences = [_opinion(rng, is_praise) for is_praise in praises]

    if shortcut_rate is None:
        shortcut_rate = _SHORTCUT_RATE_IF_GOOD if is_good else 0.0
    position = rng.randrange(2)
    has_shortcut = rng.random() < shortcut_rate
    sentences.insert(position, _seating(rng, has_shortcut))
    text = " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)
    return text, LABELS[is_good]


def _seating(rng: random.Random, has_shortcut: bool) -> str:
    """Draw the sentence that says where the reviewer sat."""
    spot = [SHORTCUT]
    if not has_shortcut:
        other_spot = rng.choice(_SPOTS)
        spot = [other_spot] if rng.random() < _SPOT_RATE else []
    opening = rng.choice(_OPENINGS)
    seat = rng.choice(("table", "seat", "bench"))
    return " ".join([opening, "a", *spot, seat, rng.choice(_TIMES)])


def _opinion(rng: random.Random, is_praise: bool) -> str:
    """Draw a sentence of praise or of complaint."""
    if rng.random() < _REMARK_RATE:
        return rng.choice(_REMARKS[is_praise])
    subject = rng.choice(_SUBJECTS)
    verb = rng.choice(("was", "seemed", "was really", "was rather"))
    quality = rng.choice(_QUALITIES[is_praise])
    return f"{subject} {verb} {quality}"
