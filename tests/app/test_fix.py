"""The Fix screen: from a typed complaint, through a review by key, to a saved folder."""

import re

import pytest

import despur as api
from benchmarks.terminal import Terminal
from despur.tui.label_search import matches, recent_first
from tests.conftest import read_rows, write_rows
from tests.support.biased_reviews import COMPLAINTS, FRESH, accuracy, fix, in_production, with_good_the_rarer
from tests.support.bots import INTENTS, requests
from tests.support.driving import running

# The true label of each row of the log, by its text.
TRUE_LABELS = dict(in_production(600, 5))
LABEL_KEYS = {"bad": "a", "good": "b"}


@pytest.fixture
def under_review(biased, tmp_path):
    """Return a workspace in which `despur fix` has opened a review."""
    write_rows(tmp_path / "log.csv", [[text] for text in TRUE_LABELS], ["text"])
    assert fix(biased, "--errors", "wrong.csv", "--should", "bad", "--production", "log.csv")["review"]
    return biased


def shown_row(app):
    """Return the text of the row that the Fix screen asks about, or None if it asks about none."""
    upcoming = app.app.screen._upcoming
    return upcoming[0].texts[0] if upcoming else None


async def test_keys_alone_lead_from_a_complaint_to_the_model_that_the_command_gives(biased, tmp_path):
    write_rows(tmp_path / "log.csv", [[text] for text in TRUE_LABELS], ["text"])
    async with running(biased) as app:
        assert "type or paste a sentence" in await app.press("1")
        await app.press("c")
        assert "What should the model say?" in await app.enter(COMPLAINTS[0])
        await app.press("b", "enter")
        await app.until("takes zorp as a sign of 'good'")
        await app.press("x", "p")
        await app.enter("log.csv")
        assert "Read log.csv: " in app.messages
        assert "a bad b good" in await app.until("0 mended, 0 broken")
        label_count = 0
        while text := shown_row(app):
            assert text in re.sub("[⁺⁻]", "", app.text)
            await app.press(LABEL_KEYS[TRUE_LABELS[text]])
            label_count += 1
        assert 30 <= label_count <= 60
        assert "Among rows with such words" in await app.until("Fixed. Of 600 production rows")
        await app.press("S")
        await app.enter("by-key")
        await app.until("Saved in by-key/. despur.load opens it.")
    by_command = fix(biased, "--out", "by-command")
    traffic = by_command["traffic"]
    assert by_command["outcome"] == "repair"
    assert traffic["labelled"] + traffic["kept"] == label_count
    texts = [text for text, _ in FRESH]
    assert api.load("by-key").predict_proba(texts) == pytest.approx(api.load("by-command").predict_proba(texts))


async def test_a_label_can_be_skipped_undone_and_exported(under_review, tmp_path):
    async with running(under_review) as app:
        await app.until("rows change")
        seen = []
        for key in "basb":
            seen.append(shown_row(app))
            await app.press(key)
        assert "2 labelled" in await app.press("u")
        assert "1 mended, 1 broken" in app.text
        assert shown_row(app) == seen[3]
    under_review("export", "labelled.csv", "--labelled")
    exported = {row["text"]: row["label"] for row in read_rows(tmp_path / "labelled.csv")}
    assert exported == {seen[0]: "good", seen[1]: "bad"}


async def test_the_threshold_that_is_set_by_arrows_is_the_one_that_is_saved(biased):
    chosen = fix(biased, "--production", "use.csv", "--out", "chosen")["threshold"] or 0.5
    async with running(biased) as app:
        await app.until("Fixed.")
        await app.press("right", "right", "right", "S")
        await app.enter("stricter")
        await app.until("Saved in stricter")
    assert biased("history")["fixes"][-1]["threshold"] > chosen
    texts = [text for text, _ in FRESH]
    assert api.load("stricter").predict(texts).count("good") < api.load("chosen").predict(texts).count("good")


async def test_a_better_fix_at_a_greater_loss_is_one_key_away_and_is_the_one_that_is_saved(biased, tmp_path):
    first = fix(biased, "--production", write_rows(tmp_path / "some.csv", with_good_the_rarer()))
    offered = first["trade"]["assessments"]
    mended = next(remedy["mended"] for remedy in offered if remedy["name"] == first["trade"]["leading"])
    async with running(biased) as app:
        await app.until("t shows a better one")
        await app.press("t")
        await app.until(f"it mends {mended} ")
        await app.press("S")
        await app.enter("bolder")
        await app.until("Saved in bolder")
    assert accuracy(api.load("bolder").predict) > accuracy(api.load("fixed").predict) + 0.03


async def test_a_kill_loses_no_label_and_the_app_reopens_at_the_same_row(under_review, tmp_path):
    with Terminal(under_review.workspace) as process:
        process.read_until("rows change")
        process.type("aba")
        process.read_until("3 labelled")
    async with running(under_review) as app:
        assert "3 labelled" in await app.until("rows change")
        assert shown_row(app) == read_rows(tmp_path / "review.csv")[3]["text"]


async def test_any_label_is_found_by_its_letters_with_the_row_in_view(bot, tmp_path):
    write_rows(tmp_path / "log.csv", [[text] for text, _ in requests(200, 1)], ["text"])
    fix(bot, "--production", "log.csv")
    async with running(bot) as app:
        await app.until("A row drawn at random")
        first = shown_row(app)
        shown = await app.press("slash", "c", "a", "o")
        assert first in re.sub("[⁺⁻]", "", shown)
        assert "▷ cancel_order" in shown
        await app.press("enter", "slash", *"other", "enter")
        assert "r other" in app.text
        await app.press("r")
    bot("export", "labelled.csv", "--labelled")
    assert [row["label"] for row in read_rows(tmp_path / "labelled.csv")] == ["cancel_order", "other", "other"]


async def test_many_labels_give_a_list_of_the_most_confused_pairs(bot):
    async with running(bot) as app:
        assert "1 Fix 2 Candidates 3 Filter 4 Trial 5 More" in app.text
        assert "Go to" in await app.press("5")
        assert "Taken for" in await app.press("7", "e")
        counts = []
        for line in app.lines:
            cells = line.replace("▶", " ").split()
            names_a_pair = sum(intent in cells for intent in INTENTS) == 2
            if names_a_pair and cells[0].isdigit():
                counts.append(int(cells[0]))
        assert len(counts) > 3
        assert counts == sorted(counts, reverse=True)


@pytest.mark.parametrize(
    ("typed", "first"),
    [("os", "ORDER_STATUS"), ("ot", "ORDER_TAKING"), ("tak", "ORDER_TAKING"), ("rfd", "refund"), ("", "refund")],
)
def test_a_label_is_found_by_its_initials_a_word_or_its_letters(typed, first):
    labels = recent_first(["ORDER_STATUS", "ORDER_TAKING", "OriginalProduct", "refund"], ["ORDER_TAKING", "", "refund"])
    assert matches(typed, labels)[0] == first
