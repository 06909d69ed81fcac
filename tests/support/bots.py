"""A small bot, and requests that are out of its scope."""

import random

import pytest

from tests.conftest import FILLER, Despur, write_rows

INTENTS = [f"{verb}_{noun}" for verb in ("cancel", "track", "return", "change") for noun in ("order", "plan", "card")]


STRANGE_WORDS = [f"{word}ish" for word in FILLER]


def requests(count, seed, out_of_scope=0.0):
    """A request names its intent, and one in twelve names another's. One that is out of scope has other words."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        label = "other" if rng.random() < out_of_scope else rng.choice(INTENTS)
        named = rng.choice(INTENTS) if rng.random() < 0.08 else label
        words = rng.sample(STRANGE_WORDS, 2) if label == "other" else [named.replace("_", "")]
        rows.append((" ".join([*words, *rng.sample(FILLER, 4)]), label))
    return rows


@pytest.fixture(scope="module")
def bot_once(tmp_path_factory):
    cli = Despur((folder := tmp_path_factory.mktemp("bot")) / "workspace")
    cli("audit", write_rows(folder / "bot.csv", requests(1_000, 0)), "--model", "svm")
    return cli


@pytest.fixture
def bot(bot_once, tmp_path):
    write_rows(tmp_path / "use.csv", requests(300, 1, 0.4))
    return bot_once.copied_to(tmp_path / "workspace")
