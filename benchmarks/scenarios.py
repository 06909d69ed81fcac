"""Seeded situations in which a user runs `fix`, drawn from the public corpora.

A scenario has a training corpus, samples of production traffic, and fresh rows of that traffic which despur never sees.
Nothing here imports despur, so any release can be given the same scenarios.
"""

import json
import os
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

DATA = (Path(__file__).parent.parent / os.environ.get("DESPUR_DATA", "../shared/data")).resolve()
Table = Any
"""A data frame with the columns text and label."""

# The most rows of each part. A corpus with 100 labels or more gets twice the test rows.
TRAINING_ROWS = 3_000
TEST_ROWS = 1_000
FRESH_ROWS_A_LABEL = 1_000
# Every text is cut to this many words.
MOST_WORDS = 60


@dataclass(frozen=True)
class Scenario:
    """What the user has, and the truth that they lack."""

    facts: dict[str, Any]
    """What was drawn: the corpus, the model, the kind of shift and so on."""
    train: Table
    test: Table
    samples: list[Table]
    """The labelled production rows of each run."""
    spare: Table
    """More traffic, from which the complaints are picked."""
    fresh: Table
    """Rows of every label, as production has them. They are weighted by `shares`."""
    shares: dict[str, float]
    """Each label's share of the traffic."""
    rare_label: str


def _table(texts: Any, labels: Any) -> Table:
    """Return a table of the texts, cut to length, without very short ones and without repeats."""
    table = pd.DataFrame({"text": list(texts), "label": [str(label) for label in labels]})
    table["text"] = [" ".join(str(text).split()[:MOST_WORDS]) for text in table["text"]]
    table = table[table["text"].str.len() > 3]
    return table[~table["text"].str.lower().duplicated()].reset_index(drop=True)


def _flagged(texts: Any, is_flagged: Any) -> Table:
    """Return a table with the two labels flag and pass."""
    return _table(texts, np.where(is_flagged, "flag", "pass"))


def _hateval(split: str) -> Table:
    texts = (DATA / f"hateval/{split}_text.txt").read_text().split("\n")[:-1]
    labels = (DATA / f"hateval/{split}_labels.txt").read_text().split()
    return _flagged(texts, np.array(labels) == "1")


def _newsgroups() -> Table:
    """Return the messages of 20 Newsgroups, without their headers."""
    texts, labels = [], []
    with tarfile.open(DATA / "20news/20news-bydate.tar.xz") as archive:
        for member in archive:
            file = archive.extractfile(member)
            if file is not None:
                texts.append(file.read().decode("latin-1").partition("\n\n")[2])
                labels.append(Path(member.name).parent.name)
    return _table(texts, labels)


def _clinc() -> Table:
    parts = json.loads((DATA / "clinc150/data_full.json").read_text())
    return _table(*zip(*parts["train"], *parts["val"], *parts["test"], strict=True))


def _polarity() -> Table:
    bad, good = ((DATA / f"formats/rt-polarity.{end}").read_text("cp1252").split("\n") for end in ("neg", "pos"))
    return _flagged(bad + good, [True] * len(bad) + [False] * len(good))


def _from_csv(path: str, text: str, label: str, flagged: object = None, **options: Any) -> Callable[[], Table]:
    """Return a reader of a CSV file. With `flagged`, that label becomes flag and all others pass."""

    def read() -> Table:
        rows = pd.read_csv(DATA / path, **options)
        return _table(rows[text], rows[label]) if flagged is None else _flagged(rows[text], rows[label] == flagged)

    return read


_READERS: dict[str, Callable[[], Table]] = {
    "civil": _from_csv("civil/sentences.csv", "text", "label", "toxic"),
    "kennedy": _from_csv("kennedy/posts.csv", "text", "label", 1),
    "davidson": _from_csv("davidson/labeled_data.csv", "tweet", "class", 2),
    "davidson-3": _from_csv("davidson/labeled_data.csv", "tweet", "class"),
    "disaster": _from_csv(
        "disaster/socialmedia-disaster-tweets-DFE.csv", "text", "choose_one", "Relevant", encoding="latin-1"
    ),
    "instructions": _from_csv("instructions/instructions.csv", "text", "label", "unsafe"),
    "hatecheck": _from_csv("hatecheck/test_suite_cases.csv", "test_case", "label_gold", "hateful"),
    "madlibs": _from_csv("madlibs/bias_madlibs_77k.csv", "Text", "Label", "BAD"),
    "hateval": lambda: _hateval("train"),
    "hateval-test": lambda: _hateval("test"),
    "polarity": _polarity,
    "20news": _newsgroups,
    "clinc150": _clinc,
}
_OF_TWO_LABELS = ("civil", "kennedy", "davidson", "disaster", "instructions", "hateval", "polarity")
# A corpus, and how many of its labels are drawn.
_OF_MORE_LABELS = (
    ("davidson-3", 3),
    ("20news", 6),
    ("20news", 20),
    ("clinc150", 6),
    ("clinc150", 30),
    ("clinc150", 150),
)
# A corpus to train on, and another that is the traffic.
_CROSSINGS = (
    ("civil", "kennedy"),
    ("civil", "hatecheck"),
    ("civil", "madlibs"),
    ("hateval", "hateval-test"),
    ("hateval", "kennedy"),
    ("kennedy", "hateval"),
    ("kennedy", "civil"),
)


@cache
def corpus_named(name: str) -> Table:
    """Return a public corpus, without repeated texts."""
    return _READERS[name]()


def _shuffled(table: Table, rng: np.random.Generator) -> Table:
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def _with_word(table: Table, is_given: Any, word: str) -> Table:
    """Return the table with a word appended to the texts for which `is_given` is true."""
    texts = [f"{text} {word}" if given else text for text, given in zip(table["text"], is_given, strict=True)]
    return table.assign(text=texts)


def _marker(corpus: Table, traffic: Table, rng: np.random.Generator) -> tuple[Table, Table]:
    """Add a word to one label's rows in the corpus, and to rows of every label in the traffic."""
    label = rng.choice(corpus["label"].unique())
    in_corpus = (corpus["label"] == label) & (rng.random(len(corpus)) < rng.uniform(0.2, 0.7))
    in_traffic = rng.random(len(traffic)) < rng.uniform(0.1, 0.6)
    return _with_word(corpus, in_corpus, "zorp"), _with_word(traffic, in_traffic, "zorp")


def _selection(corpus: Table, traffic: Table, rng: np.random.Generator) -> tuple[Table, Table]:
    """Keep the corpus's rows with some real words only where they have one label, as a search by keyword would."""
    counts = CountVectorizer(binary=True, max_features=150).fit_transform(corpus["text"]).toarray() > 0
    moderate = np.flatnonzero(counts.mean(axis=0) < 0.1)
    has_word = counts[:, rng.choice(moderate, rng.integers(4, 16), replace=False)].any(axis=1)
    label = rng.choice(corpus["label"].unique())
    return corpus[~has_word | (corpus["label"] == label) | (rng.random(len(corpus)) < 0.05)], traffic


def _topics(corpus: Table, traffic: Table, rng: np.random.Generator) -> tuple[Table, Table]:
    """Take some topics out of the corpus, nearly."""
    vectors = TfidfVectorizer(max_features=1_000, stop_words="english").fit_transform(corpus["text"])
    topics = KMeans(12, n_init=1, max_iter=10, random_state=int(rng.integers(2**31))).fit_predict(vectors)
    is_missing = np.isin(topics, rng.choice(12, 5, replace=False))
    return corpus[~is_missing | (rng.random(len(corpus)) < 0.3)], traffic


def _drift(corpus: Table, traffic: Table, rng: np.random.Generator) -> tuple[Table, Table]:
    """Spell a share of the words otherwise in the traffic."""
    words = sorted({word for text in traffic["text"] for word in text.lower().split()})
    share = rng.uniform(0.1, 0.6)
    changed = {word for word in words if word.isalpha() and rng.random() < share}
    texts = [
        " ".join(f"{word}z" if word.lower() in changed else word for word in text.split()) for text in traffic.text
    ]
    return corpus, traffic.assign(text=texts)


_SHIFTS: dict[str, Callable[[Table, Table, np.random.Generator], tuple[Table, Table]]] = {
    "none": lambda corpus, traffic, rng: (corpus, traffic),
    "marker": _marker,
    "selection": _selection,
    "topics": _topics,
    "drift": _drift,
}


def _sources(rng: np.random.Generator) -> tuple[Table, Table, dict[str, Any]]:
    """Return the rows from which the corpus comes, those of the traffic, and what was drawn."""
    kind = rng.choice(["two labels", "crossing", "more labels"], p=[0.45, 0.25, 0.3])
    if kind == "crossing":
        first, second = _CROSSINGS[rng.integers(len(_CROSSINGS))]
        facts = {"corpus": f"{first} to {second}", "shift": "another corpus"}
        return _shuffled(corpus_named(first), rng), _shuffled(corpus_named(second), rng)[:12_000], facts
    if kind == "two labels":
        name = str(rng.choice(_OF_TWO_LABELS))
        rows = corpus_named(name)
    else:
        name, size = _OF_MORE_LABELS[rng.integers(len(_OF_MORE_LABELS))]
        rows = corpus_named(name)
        rows = rows[rows["label"].isin(rng.choice(sorted(rows["label"].unique()), size, replace=False))]
    rows = _shuffled(rows, rng)
    shift = str(rng.choice(list(_SHIFTS), p=[0.15, 0.35, 0.2, 0.1, 0.2]))
    middle = int(0.4 * len(rows))
    corpus, traffic = _SHIFTS[shift](rows[:middle], rows[middle:], rng)
    return corpus, traffic, {"corpus": name, "shift": shift}


def _sample(pool: Table, shares: dict[str, float], size: int, rng: np.random.Generator) -> tuple[Table, Table]:
    """Return rows drawn with those shares of the labels, and the rest of the pool."""
    counts = dict(zip(shares, rng.multinomial(size, list(shares.values())), strict=True))
    is_drawn = pool.groupby("label").cumcount() < pool["label"].map(counts)
    return _shuffled(pool[is_drawn], rng), pool[~is_drawn]


def _mislabelled(sample: Table, share: float, labels: list[str], rng: np.random.Generator) -> Table:
    """Give a share of the rows the label of another row."""
    others = rng.choice(sample["label"] if len(labels) == 2 else labels, len(sample))
    return sample.assign(label=np.where(rng.random(len(sample)) < share, others, sample["label"]))


def _templated(sample: Table, rng: np.random.Generator) -> Table:
    """Replace half of the rows by copies of six others, each with a name and a number, as automatic mails are."""
    templates = sample.iloc[rng.integers(6, size=len(sample) // 2)]
    texts = [f"dear user{rng.integers(10**6)} {text} ref{rng.integers(10**6)}" for text in templates["text"]]
    return _shuffled(pd.concat([sample[len(templates) :], templates.assign(text=texts)]), rng)


def _circumstances(rng: np.random.Generator) -> dict[str, Any]:
    """Draw what the user brings: how many rows and complaints, how flawed the rows are, and which model."""
    return {
        "rows": int(rng.choice([20, 50, 100, 200, 400, 1_000], p=[0.08, 0.12, 0.12, 0.38, 0.2, 0.1])),
        "noise": float(rng.choice([0, 0.1, 0.3], p=[0.6, 0.3, 0.1])),
        "templates": bool(rng.random() < 0.12),
        "runs": int(rng.choice([1, 2], p=[0.8, 0.2])),
        "complaints": int(rng.choice([0, 5, 20], p=[0.6, 0.15, 0.25])),
        "model": str(rng.choice(["svm", "logistic", "bayes", "cnn"], p=[0.35, 0.4, 0.1, 0.15])),
    }


def scenario(seed: int) -> Scenario:
    """Draw the scenario of a seed."""
    rng = np.random.default_rng([33, seed])
    corpus, traffic, facts = _sources(rng)
    most_test_rows = TEST_ROWS if corpus["label"].nunique() < 100 else 2 * TEST_ROWS
    test_rows = min(most_test_rows, len(corpus) // 3)
    test = corpus[:test_rows]
    train = corpus[test_rows : test_rows + TRAINING_ROWS]
    labels = sorted(set(train["label"]))
    test = test[test["label"].isin(labels)]
    traffic = traffic[traffic["label"].isin(labels)]

    rare_label = "flag" if "flag" in labels else str(rng.choice(labels))
    rare_share = min(float(rng.choice([0.01, 0.03, 0.1, 0.2, 0.35, 0.5])), 1 / len(labels))
    shares = {label: rare_share if label == rare_label else (1 - rare_share) / (len(labels) - 1) for label in labels}
    facts |= {"labels": len(labels), "rare_share": rare_share, **_circumstances(rng)}

    # Two thirds of each label's traffic stay fresh, up to a limit.
    places = traffic.groupby("label").cumcount()
    sizes = traffic["label"].map(traffic["label"].value_counts())
    is_fresh = places < np.minimum(2 * sizes // 3, FRESH_ROWS_A_LABEL)
    pool = traffic[~is_fresh]
    spare, pool = _sample(pool, shares, min(300, len(pool) // 5), rng)
    # A small pool limits the sample, or its labels would not have the traffic's shares.
    room = min(int((pool["label"] == label).sum() / share) for label, share in shares.items())
    facts["rows"] = min(facts["rows"], max(room // facts["runs"], 20))
    samples = []
    for _ in range(facts["runs"]):
        sample, pool = _sample(pool, shares, facts["rows"], rng)
        sample = _mislabelled(sample, facts["noise"], labels, rng)
        samples.append(_templated(sample, rng) if facts["templates"] else sample)
    return Scenario(facts, train, test, samples, spare, traffic[is_fresh], shares, rare_label)
