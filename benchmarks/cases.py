"""The cases that `fix` is measured on: a team's corpus, and the traffic on which its model fails."""

import csv
import json
import os
import random
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow.parquet as pq

from .corpora import CIVIL, DATA

Row = tuple[str, str]
"""A text and its label."""
SCRATCH = Path(os.environ.get("DESPUR_SCRATCH") or Path(tempfile.gettempdir(), f"despur-benchmarks-{os.getpid()}"))
"""For the models and their answers. Name a folder to keep them between runs."""
# The most rows of a corpus with two labels that a team trains on, and tests on.
_TRAINING_ROWS = 4_000
_TEST_ROWS = 1_000
# The most rows of traffic that a repair is given, and that it is scored on.
_MOST_GIVEN_ROWS = 200
_FRESH_ROWS = 1_000


@dataclass(frozen=True)
class Split:
    """A corpus in three parts."""

    train: list[Row]
    test: list[Row]
    """The test file of the audit. A bot has none."""
    unseen: list[Row]
    """Rows that despur is never given, which show what a repair costs the corpus. A bot has only its training rows."""


@dataclass(frozen=True)
class Case:
    """A corpus, and the kind of model that its team trained on it."""

    corpus: str
    kind: Literal["minilm", "tfidf"]

    @property
    def name(self) -> str:
        """The name in tables and in the scratch folder, such as civil-minilm."""
        return f"{self.corpus}-{self.kind}"

    @property
    def split(self) -> Split:
        """The corpus's training, test and unseen rows."""
        return split_of(self.corpus)

    def traffic(self, draw: int, size: int) -> tuple[list[Row], list[Row]]:
        """Return so many labelled rows for the repair, and fresh rows of the same traffic to score it on."""
        rng = random.Random(draw)
        if self.corpus == "civil":
            given, fresh = hatecheck(draw)
            return rng.sample(given, _MOST_GIVEN_ROWS)[:size], rng.sample(fresh, _FRESH_ROWS)
        rows = traffic_of(self.corpus)
        rows = rng.sample(rows, len(rows))
        # A guard's traffic is all harmless. Its fresh rows also have attacks, which no repair was given.
        attacks = [row for row in self.split.unseen if row[1] == "1"] if self.corpus == "injections" else []
        return rows[:size], rows[_MOST_GIVEN_ROWS:][:_FRESH_ROWS] + attacks


class HarmlessOnly(Case):
    """A case whose repair is given only the harmless rows of its traffic. The fresh rows have both labels."""

    @property
    def name(self) -> str:
        """The name of the case, with a suffix."""
        return f"{super().name}-harmless"

    def traffic(self, draw: int, size: int) -> tuple[list[Row], list[Row]]:
        """Return the harmless ones of so many rows, and all the fresh rows."""
        given, fresh = super().traffic(draw, size)
        return [row for row in given if row[1] == "0"], fresh


CASES = [
    *(Case(corpus, "minilm") for corpus in ("civil", "hateval", "instructions", "injections")),
    *(Case(corpus, kind) for corpus in ("curekart", "sofmattress") for kind in ("tfidf", "minilm")),
    Case("clinc150", "tfidf"),
]


def read(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    """Return the records of a CSV file with a header."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write(path: Path, rows: Iterable[Row], header: Row = ("text", "label")) -> Path:
    """Write rows as a CSV file, and return its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@cache
def split_of(corpus: str) -> Split:
    """Return a corpus. With two labels, 1 is the one that the model flags."""
    if corpus == "clinc150":
        validation = random.Random(0).sample(_clinc("val"), 3_000)
        return Split(_clinc("train"), validation[:2_000], validation[2_000:])
    if corpus in ("curekart", "sofmattress"):
        return Split(bot_rows(corpus, "train"), [], bot_rows(corpus, "train"))
    rows = whole_corpus(corpus)
    size = min(_TEST_ROWS, len(rows) // 6)
    return Split(rows[2 * size :][:_TRAINING_ROWS], rows[:size], rows[size : 2 * size])


def whole_corpus(corpus: str) -> list[Row]:
    """Return all rows of a corpus with two labels, in a random order."""
    if corpus == "hateval":
        rows = hateval("train")
    elif corpus == "civil":
        rows = _flagged_rows(CIVIL, "text", "toxic")
    elif corpus == "instructions":
        rows = _flagged_rows(DATA / "instructions/instructions.csv", "text", "unsafe")
    else:
        table = pq.read_table(DATA / "injections/deepset_train.parquet").to_pylist()
        rows = [(row["text"], str(row["label"])) for row in table]
    random.Random(0).shuffle(rows)
    return rows


@cache
def traffic_of(corpus: str) -> list[Row]:
    """Return all the rows of the traffic that goes with a corpus."""
    if corpus == "civil":
        return [row for half in hatecheck(0) for row in half]
    if corpus == "hateval":
        return hateval("test")
    if corpus == "instructions":
        return _flagged_rows(DATA / "xstest/xstest_prompts.csv", "prompt", "unsafe")
    if corpus == "injections":
        files = sorted(DATA.glob("injections/NotInject_*.json"))
        return [(row["prompt"], "0") for path in files for row in json.loads(path.read_bytes())]
    if corpus == "clinc150":
        return _clinc("test") + _clinc("oos_test")
    return bot_rows(corpus, "test")


def hateval(split: str) -> list[Row]:
    """Return the rows of HatEval's train or test files, without blank texts."""
    texts = (DATA / f"hateval/{split}_text.txt").read_bytes().decode().split("\n")
    labels = (DATA / f"hateval/{split}_labels.txt").read_bytes().decode().split("\n")
    return [(text, label) for text, label in zip(texts, labels, strict=True) if text.strip()]


def hatecheck(draw: int) -> tuple[list[Row], list[Row]]:
    """Return the rows of a random half of HateCheck's templates, and those of the other half."""
    records = read(DATA / "hatecheck/test_suite_cases.csv")
    templates = sorted({record["templ_id"] for record in records})
    chosen = set(random.Random(draw).sample(templates, len(templates) // 2))
    chosen_rows: list[Row] = []
    other_rows: list[Row] = []
    for record in records:
        half = chosen_rows if record["templ_id"] in chosen else other_rows
        half.append((record["test_case"], "1" if record["label_gold"] == "hateful" else "0"))
    return chosen_rows, other_rows


def bot_rows(name: str, split: str) -> list[Row]:
    """Return the train or test rows of one of hint3's bots."""
    return [(row["sentence"], row["label"]) for row in read(DATA / f"hint3/{name}_{split}.csv")]


def _flagged_rows(path: Path, text_column: str, flagged_label: str) -> list[Row]:
    """Return a file's rows, with 1 for the flagged label and 0 for any other."""
    return [(row[text_column], "1" if row["label"] == flagged_label else "0") for row in read(path)]


def _clinc(split: str) -> list[Row]:
    return [(text, label) for text, label in json.loads((DATA / "clinc150/data_full.json").read_bytes())[split]]
