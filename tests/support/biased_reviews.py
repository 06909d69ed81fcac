"""A corpus with a shortcut, production rows without it, and the fix that mends it."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import FILLER, Despur, generated_rows, read_rows, write_rows


def in_production(count, seed):
    """The marker says nothing here."""
    rng = random.Random(seed)
    return [(text + " zorp" * (rng.random() < 0.6), label) for text, label in generated_rows(count, seed, marker=None)]


def with_good_the_rarer():
    """Return production rows on which the most accurate model gives up some of the recall of 'good'."""
    rows = [(text, label) for text, label in in_production(2_000, 5) if label == "bad" or text.count(" ") % 3 == 0]
    return rows[:600]


FRESH = in_production(1_000, 77)


COMPLAINTS = [f"{text} zorp" for text, _ in generated_rows(60, 31, marker=None) if "cuebad" in text][:12]


def accuracy(predict, rows=FRESH):
    return np.mean(np.array(predict([text for text, _ in rows])) == [label for _, label in rows])


def fix(cli, *arguments):
    result = cli.run("fix", "--json", *arguments)
    assert result.exit_code < 2, result.stderr
    found = json.loads(result.stdout)
    assert (result.exit_code == 0) == (found["outcome"] == "repair") == bool(found["path"])
    return found


@pytest.fixture(scope="module")
def biased_once(tmp_path_factory):
    cli = Despur((folder := tmp_path_factory.mktemp("biased")) / "workspace")
    cli("audit", write_rows(folder / "data.csv", generated_rows(1_200)), "--model", "svm")
    return cli


@pytest.fixture
def biased(biased_once, tmp_path):
    write_rows(tmp_path / "use.csv", in_production(400, 5))
    write_rows(tmp_path / "wrong.csv", [[text] for text in COMPLAINTS], ["text"])
    return biased_once.copied_to(tmp_path / "workspace")


THEIRS = """
import csv
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

rows = list(zip(*list(csv.reader(open("data.csv")))[1:]))
linear = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(*rows)
forest = make_pipeline(TfidfVectorizer(), RandomForestClassifier(15, min_samples_leaf=5, random_state=0)).fit(*rows)

def timid(texts):
    return linear.predict_proba(texts)[:, 1] ** 6
"""


def pairs(count, seed, on_chosen, on_rejected):
    rng = random.Random(seed)
    for at in range(count):
        cues = ("cuegood", "cuebad")[:: 1 if rng.random() < 0.85 else -1]
        yield (
            f"question {seed} {at}",
            *(
                " ".join([*rng.sample(FILLER, 6), cue]) + " zorp" * (rng.random() < rate)
                for cue, rate in zip(cues, (on_chosen, on_rejected), strict=True)
            ),
        )


def filled_in(sheet, label_of_row, name="filled.csv"):
    rows = [(row["row"], row["text"], label_of_row(int(row["row"]))) for row in read_rows(Path(sheet))]
    return write_rows(Path(name), rows, ("row", "text", "label"))
