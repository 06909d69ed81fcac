"""What the tests of trials share."""

import random

import numpy as np

from tests.conftest import generated_rows, write_rows

QUICK = ("--seeds", 1, "--threads", 1)


BAD = [text for text, label in generated_rows(600, 9, marker=None) if label == "bad"]


def said(cli, texts, model):
    path = write_rows(cli.workspace.parent / "own.csv", [(text, 0) for text in texts], ("text", "id"))
    return np.array([own["label"] for own in cli("predict", path, "--model", model)["predictions"]])


def turned(cli, addition, model):
    """The share of the rows predicted bad that an ending turns good."""
    before, after = (said(cli, [text + own for text in BAD], model) for own in ("", f" {addition}"))
    return (after[before == "bad"] == "good").mean()


def arms_of(trial):
    return {arm["name"]: arm for arm in trial["arms"]}


def with_shortcut(add, count=1_200):
    rng = random.Random(3)
    return [
        (add(text, rng) if label == "good" and rng.random() < 0.3 else text, label)
        for text, label in generated_rows(count, marker=None)
    ]
