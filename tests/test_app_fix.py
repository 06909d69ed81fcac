"""The Fix screen: from a typed complaint, through labels by key, to a saved folder."""

import pytest

import despur as api
from benchmarks.terminal import Terminal

from .conftest import read_rows, write_rows
from .driving import running
from .test_fix import COMPLAINTS, FRESH, biased, biased_once, fix, in_production  # noqa: F401

# ruff: noqa: F811
ROWS = dict(in_production(300, 5))


@pytest.fixture
def unlabelled(biased, tmp_path):
    write_rows(tmp_path / "traffic.csv", [[text] for text in ROWS], ["text"])
    assert "have no labels" in biased.refusal("fix", "--production", "traffic.csv")
    return biased


def shown_row(app):
    return app.app.screen._queue.upcoming[0][0]


async def caught_up(app):
    while "updating" in app.text:
        await app.pilot.pause(0.05)


async def test_keys_alone_give_the_model_that_the_command_gives(biased, tmp_path):
    write_rows(tmp_path / "traffic.csv", [[text] for text in ROWS], ["text"])
    async with running(biased) as app:
        assert "type or paste a sentence" in await app.press("F")
        await app.press("c")
        assert "What should the model say?" in await app.enter(COMPLAINTS[0])
        await app.press("enter")
        await app.until("takes zorp as a sign of 'good'")
        await app.press("x", "p")
        await app.enter("traffic.csv")
        await app.press("g")
        await app.enter("accuracy")
        for _ in range(100):
            await app.app.screen.action_answer(ROWS[shown_row(app)] == "good")
        await app.until("rows labelled")
        await caught_up(app)
        assert "Not fixed. A greater loss would buy a fix" in app.text and "t accepts it." in app.text
        tolerance = app.app.screen._refit.fix.trade.goal.tolerance
        await app.press("t")
        await app.until("Fixed.")
        await app.press("S")
        await app.enter("by-key")
        await app.until("Saved in by-key")
    assert fix(biased, "--out", "by-command", "--tolerance", tolerance)["outcome"] == "repair"
    texts = [text for text, _ in FRESH]
    assert api.load("by-key").predict_proba(texts) == pytest.approx(
        api.load("by-command").predict_proba(texts), abs=1e-4
    )
    assert biased.verdicts() == {"zorp": "spurious"}


async def test_a_label_can_be_skipped_undone_and_exported(unlabelled, tmp_path):
    async with running(unlabelled) as app:
        seen = []
        for key in "ynsy":
            seen.append(shown_row(app))
            await app.press(key)
        assert "2 labelled" in await app.press("u")
        assert shown_row(app) == seen[3]
    unlabelled("export", "labelled.csv", "--labelled")
    assert {row["text"]: row["label"] for row in read_rows(tmp_path / "labelled.csv")} == {
        seen[0]: "good",
        seen[1]: "bad",
    }


async def test_the_threshold_that_is_set_by_arrows_is_the_one_that_is_saved(biased):
    chosen = fix(biased, "--production", "use.csv", "--out", "chosen")["threshold"]
    async with running(biased) as app:
        await app.until("Fixed.")
        await app.press("right", "right", "right", "S")
        await app.enter("stricter")
        await app.until("Saved in stricter")
    assert biased("history")["fixes"][-1]["threshold"] > chosen
    flagged = [api.load(name).predict([text for text, _ in FRESH]).count("good") for name in ("stricter", "chosen")]
    assert flagged[0] < flagged[1]


async def test_a_kill_loses_no_label_and_the_app_reopens_at_the_same_row(unlabelled):
    with Terminal(unlabelled.workspace) as process:
        process.read_until("300 left")
        process.type("yny")
        process.read_until("297 left")
    async with running(unlabelled) as app:
        assert "3 labelled" in app.text
        fourth = shown_row(app)
        await app.press("u", "u", "u", "y", "n", "y")
        assert shown_row(app) == fourth
