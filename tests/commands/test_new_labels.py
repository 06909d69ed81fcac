"""A label that the model lacks gets an output or a fallback, and the rows in and out of scope are reported apart."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import despur as api
from despur.core.corpus.new_labels import new_labels_among
from despur.core.workspace.storage.review_files import read_reviews
from tests.conftest import failures, write_rows
from tests.support.biased_reviews import accuracy, filled_in, fix
from tests.support.bots import INTENTS, requests

FRESH = requests(1_000, 9, 0.4)


def test_a_new_label_is_learned_reported_apart_and_gated(bot, tmp_path):
    found = fix(bot, "--production", "use.csv")
    assert found["outcome"] == "repair"
    assert {"threshold", "patch", "add"} <= {tried["name"] for tried in found["tried"]}
    summary = " ".join(found["summary"])
    assert all(words in summary for words in ("In scope,", "The new label 'other'", "lacks the label 'other'"))
    fixed = api.load("fixed")
    assert fixed.classes_[-1] == "other"
    assert accuracy(fixed.predict, [row for row in FRESH if row[1] == "other"]) > 0.8
    assert accuracy(fixed.predict, [row for row in FRESH if row[1] != "other"]) > 0.85
    assert failures(bot, "--model", "fixed") == []
    scored = bot("score", write_rows(tmp_path / "fresh.csv", FRESH))
    assert scored["mended"] > 300 > 30 > scored["broken"]
    assert "other" in [row["label"] for row in bot("predict", "fresh.csv", "--model", "fixed")["predictions"]]
    assert bot("explain", FRESH[0][0], "--model", "fixed")["tokens"]


def test_a_fallback_alone_is_a_candidate_and_the_next_fix_builds_on_it(bot, tmp_path):
    found = fix(bot, "--production", "use.csv")
    bot("save", "fallback", "--model", next(it["model"] for it in found["tried"] if it["name"] == "threshold"))
    assert accuracy(api.load("fallback").predict, FRESH) > 0.8
    later = fix(bot, "--production", write_rows(tmp_path / "more.csv", requests(100, 2, 0.4)))
    assert (later["proof"]["live"], later["before"]["accuracy"] > 0.85) == (found["model"], True)


@pytest.mark.parametrize("kind", ["linear", "bayes", "function"])
def test_a_python_model_gets_the_label_or_a_rule_for_it(kind):
    texts, labels = zip(*requests(600, 0), strict=True)
    last = MultinomialNB(alpha=0.1) if kind == "bayes" else LogisticRegression(C=20)
    pipeline = make_pipeline(TfidfVectorizer(), last).fit(texts, labels)
    audit = api.audit(list(texts), list(labels), model=pipeline.predict_proba if kind == "function" else pipeline)
    production = dict(zip(("text", "label"), map(list, zip(*requests(300, 1, 0.4), strict=True)), strict=True))
    found = audit.fix(production=production, out="fixed").details
    assert found["outcome"] == "repair"
    fresh = [text for text, _ in FRESH]
    answers = api.load("fixed", allow_pickle=True).predict(fresh)
    assert np.mean(np.array(answers) == [label for _, label in FRESH]) > 0.8
    if found["fallback"]:
        is_unsure = pipeline.predict_proba(fresh).max(axis=1) < found["fallback"]["other"]
        assert answers == np.where(is_unsure, "other", pipeline.predict(fresh)).tolist()
    else:
        saved = pickle.loads(Path("fixed/despur-model.pickle").read_bytes())
        assert saved.predict(fresh).tolist() == answers
    assert kind != "function" or found["fallback"]


def test_complaints_teach_a_new_label_though_only_the_log_stands_in_for_the_training_data():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=20)).fit(*zip(*requests(600, 0), strict=True))
    complaints = [text for text, _ in requests(15, 2, 1)]
    log = {"text": [text for text, _ in requests(600, 1, 0.4)]}
    traffic = api.fix(pipeline, complaints, should="other", production=log).details["traffic"]
    assert sum(it["rows"] for it in traffic["directions"] if it["after"] == "other") > 80


def with_look_alikes(count, seed):
    """Return requests of which those out of scope name an intent too, so that only their strange words tell."""
    rng = random.Random(seed)
    return [
        (f"{rng.choice(INTENTS).replace('_', '')} {text}" if label == "other" else text, label)
        for text, label in requests(count, seed, 0.4)
    ]


def test_a_proven_candidate_with_room_to_spare_gives_way_to_a_refit_that_finds_more(bot, tmp_path):
    log, fresh = with_look_alikes(1_200, 1), with_look_alikes(1_000, 9)
    write_rows(tmp_path / "log.csv", [[text] for text, _ in log], ["text"])
    write_rows(
        tmp_path / "wrong.csv", [[text] for text, label in with_look_alikes(25, 2) if label == "other"], ["text"]
    )
    first = fix(bot, "--errors", "wrong.csv", "--should", "other", "--production", "log.csv")
    found = second = fix(bot, "--reviewed", filled_in(first["review"], lambda row: log[row - 1][1]))
    assert (second["remedy"], "with room to spare" in " ".join(second["summary"])) == ("add", True), second["summary"]
    while found["review"]:
        found = fix(bot, "--reviewed", filled_in(found["review"], lambda row: log[row - 1][1]))
    bot("save", "first", "--model", first["model"])
    assert found["outcome"] == "repair"
    assert accuracy(api.load("fixed").predict, fresh) > accuracy(api.load("first").predict, fresh) + 0.05


def test_a_proven_candidate_is_saved_at_once_if_the_next_would_be_no_bolder(bot, tmp_path):
    """The first candidate finds every row that is out of scope."""
    log = requests(1_200, 1, 0.4)
    write_rows(tmp_path / "log.csv", [[text] for text, _ in log], ["text"])
    write_rows(tmp_path / "wrong.csv", [[text] for text, _ in requests(3, 2, 1)], ["text"])
    found = first = fix(bot, "--errors", "wrong.csv", "--should", "other", "--production", "log.csv")
    while found["review"]:
        assert found["model"] == first["model"]
        found = fix(bot, "--reviewed", filled_in(found["review"], lambda row: log[row - 1][1]))
    assert len(read_reviews(bot.workspace, found["original"])) == 2
    for verdict in (found, fix(bot)):
        assert (verdict["outcome"], verdict["model"], verdict["bolder_failure"]) == ("repair", first["model"], "")


def test_a_new_label_may_not_take_the_rows_in_scope(bot, tmp_path):
    """Here the rows out of scope look like any others, and accuracy is highest if every row is called so."""
    rng = random.Random(0)
    rows = [(text, "other" if rng.random() < 0.7 else label) for text, label in requests(300, 1)]
    found = fix(bot, "--production", write_rows(tmp_path / "alike.csv", rows))
    bot("save", "closest", "--model", found["model"])
    assert accuracy(api.load("closest").predict, requests(1_000, 8)) > 0.85


def test_a_typo_is_named_and_nothing_is_kept(bot, tmp_path):
    rows = [*requests(100, 1), ("cancelorder balam", "cancel_ordr")]
    assert "likely a typo for 'cancel_order'" in bot.refusal(
        "fix", "--production", write_rows(tmp_path / "a.csv", rows)
    )
    assert "likely a typo for 'track_plan'" in bot.refusal("fix", "--error", "balam", "--should", "trak plan")
    assert not (bot.workspace / "verdicts.jsonl").exists()


@pytest.mark.parametrize(
    ("counts", "is_new"),
    [({"bad": 9, "good": 9, "spam": 9}, True), ({"bad": 9, "fine": 9}, False), ({"bad": 9, "good": 9, "hm": 1}, False)],
    ids=["a third label", "another name", "a stray cell"],
)
def test_beside_two_labels_a_third_must_be_meant(counts, is_new):
    if is_new:
        assert new_labels_among("a.csv", counts, ["bad", "good"]) == ["spam"]
    else:
        with pytest.raises(api.InputError, match="not among"):
            new_labels_among("a.csv", counts, ["bad", "good"])
