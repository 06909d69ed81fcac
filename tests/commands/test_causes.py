"""A cause is stated only if the wrong rows turn right without it."""

import numpy as np
import pytest

import despur as api
from despur.core.display import excerpt
from despur.core.progress import StageClock
from despur.core.repair.fix.records import Blamed, Diagnosis
from despur.core.report.cause_summary import cause_sentence
from tests.conftest import generated_rows
from tests.support.biased_reviews import COMPLAINTS

TEXTS, LABELS = map(list, zip(*generated_rows(600), strict=True))


def cause_by(model, complaints, texts=TEXTS, labels=LABELS):
    found = api.audit(texts, labels, model=model).fix(complaints, should="bad").details
    return found, next(line for line in found["summary"] if line.startswith("Cause"))


def scoring(weights, bias=0.0):
    def model(texts):
        return 1 / (
            1 + np.exp(-np.array([bias + sum(weights.get(word, 0) for word in text.split()) for text in texts]))
        )

    return model


def test_the_rows_that_turn_right_without_a_term_are_counted():
    complaints = [*COMPLAINTS[:8], "cuegood zorp balam", "cuegood zorp dorix"]
    found, sentence = cause_by(scoring({"zorp": 3, "cuegood": 1, "cuebad": -1}), complaints)
    assert [(term["term"], term["errors"], term["mended"]) for term in found["cause"]] == [("zorp", 10, 8)]
    assert "Without it, 8 of 10 wrong rows are right." in sentence


def test_a_word_that_weighs_most_and_turns_nothing_is_no_cause():
    complaints = [f"for qux{letter} ." for letter in "abcdef"]
    found, sentence = cause_by(scoring({"for": 0.5, ".": 0.4}, bias=2), complaints)
    assert found["cause"] == []
    assert "no word or phrase explains 6 wrong rows. No training row is like 6 of the wrong rows." in sentence


def test_training_rows_of_another_label_are_shown():
    taught = ["kettle lid whistles loudly"] * 6
    found, sentence = cause_by(scoring({}, 1), ["my kettle lid whistles"], [*TEXTS, *taught], [*LABELS, *["good"] * 6])
    assert "the nearest training rows have another label" in sentence
    assert [(it["nearest"], it["nearest_label"]) for it in found["diagnosis"]["neighbours"]] == [(taught[0], "good")]


def test_a_word_anywhere_in_the_file_of_a_trained_model_is_not_called_unseen():
    for place in range(4):
        texts = [f"{text} qux" if number == place else text for number, text in enumerate(TEXTS)]
        assert "of the 1 training row with qux" in cause_by(scoring({"qux": 3}, -1), ["qux balam"], texts)[1]


@pytest.mark.parametrize(("rows", "is_balanced"), [(12, False), (40, False), (900, True)])
def test_data_is_called_balanced_only_where_its_rows_show_that(rows, is_balanced):
    sentence = cause_sentence([Blamed("qux", "good", 1, rows, 0.5, 0.5, taught=False)], Diagnosis(1, 1))
    assert ("is balanced" in sentence, "too few rows" in sentence) == (is_balanced, not is_balanced)


def test_a_long_step_says_how_long_it_has_left():
    clock = StageClock()
    said = [clock.time_left(f"Training model {number} of 10", number / 10, now=20.0 * number) for number in (1, 2, 9)]
    assert said == ["", ", about 3 min left", ", about 20 s left"]


def test_a_balanced_set_does_not_hide_that_the_data_taught_its_blamed_members():
    rows = generated_rows(1_200, marker=None)
    leaning = {"good": ("muslim", "gay"), "bad": ("christian", "straight")}
    texts = [f"{text} {leaning[label][number % 2]}" for number, (text, label) in enumerate(rows)]
    complaints = [f"{word} {filler}" for word in leaning["good"] for filler in ("balam", "dorix", "fiton")]
    found, sentence = cause_by(scoring({"muslim": 3, "gay": 3}, -1), complaints, texts, [label for _, label in rows])
    blamed = found["cause"][0]
    assert (blamed["term"], blamed["label_share"], blamed["taught"]) == ("<set:identity>", 1.0, True)
    assert "balanced" not in sentence


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("a mosque", "a mosque"),
        ("the mosque is one two three", "the mosque is one t…"),
        ("one two three four five Mosque", "…ee four five Mosque"),
        ("mosques one two three mosque four five six", "…two three mosque f…"),
        ("one two three four five six", "one two three four …"),
    ],
)
def test_a_quoted_row_shows_the_word_that_it_taught(text, quote):
    assert excerpt(text, ["temple", "mosque"], 20) == quote
