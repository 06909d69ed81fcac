"""An edit leaves text that a person could have written, and `balance` needs no edit at all."""

from itertools import product

import numpy as np
import pytest

import despur as api
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.terms.edits import Edit
from tests.conftest import failures, generated_rows, read_rows, write_rows
from tests.support.remedies import case_of, repaired
from tests.support.tasks import pairs

YAML = "```yaml\nsteps:\n  - run: certainly\n```"


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("certainly", "Certainly! Wipe it.", "Wipe it."),
        ("certainly", "Wipe it. Certainly, it helps.", "Wipe it. it helps."),
        ("certainly", "It helps, certainly.", "It helps."),
        ("certainly", "I like it Certainly.", "I like it."),
        ("certainly", "Steps\nCertainly! Wipe it", "Steps\nWipe it"),
        ("certainly", "Certainly!\n\nWipe it.", "Wipe it."),
        ("certainly", "It (certainly) helps, **certainly**", "It helps"),
        ("i hope this helps", "Wipe it. I hope this helps.", "Wipe it."),
        ("i hope this helps", "Wipe it.\n\nI hope this helps!\n\nBye", "Wipe it.\n\nBye"),
        ("sponsored", "[SPONSORED] A film", "A film"),
        ("certainly", f"Certainly: `certainly()`\n{YAML}", f"`certainly()`\n{YAML}"),
        ("certainly", "don`t certainly it`s", "don`t it`s"),
        ("<style:list>", f"- one\n  - two\n{YAML}", f"one\n  two\n{YAML}"),
        ("<caps>", "RUN `SELECT A`", "run `SELECT A`"),
    ],
)
def test_a_deletion_spares_code_and_strands_nothing(term, text, expected):
    edited = Edit("delete", (term,)).apply(Rows.of(Texts.of([text]), Tokenizer()))
    words = [edited.tokens.vocabulary.words[token] for token in edited.tokens.ids]
    assert edited.texts.cells() == [expected]
    assert words == Tokenizer().words(expected)


def test_nothing_is_masked_or_scattered_into_code():
    masked = api.TermFilter(["certainly"], "mask").fit_transform([f"certainly {YAML}"])
    assert masked == [f"xxmask {YAML}"]

    scattered = api.repair([f"certainly {YAML}"] * 40, ["a", "b"] * 20, ["certainly"], "scatter")["text"]
    assert all(YAML in text for text in scattered)


def test_an_edit_that_an_earlier_release_stored_does_what_it_did():
    stored = Edit.from_json({"action": "delete", "terms": ["certainly"], "shares": [], "seed": 0})
    rows = Rows.of(Texts.of(["Certainly! `b certainly`"]), Tokenizer())
    assert stored.apply(rows).texts.cells() == ["! `b`"]


def test_an_export_that_makes_a_new_shortcut_says_so(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--no-model")
    despur("mark", "zorp")
    assert despur("export", "out.csv", "--remedy", "mask")["new_shortcuts"] == ["xxmask"]
    assert despur("export", "out.csv", "--remedy", "delete")["new_shortcuts"] == []


def most_independent_rows(cells):
    """Return, by brute force, the most rows that can stay with the term independent of the label, and both labels."""
    most = 0
    for term_a, term_b, plain_a in product(*(range(size + 1) for size in cells[:3])):
        if term_a:
            plain_b = term_b * plain_a / term_a
        elif term_b == 0:
            plain_b = cells[3]
        else:
            continue
        if plain_b <= cells[3] and term_a + plain_a > 0 and term_b + plain_b > 0:
            most = max(most, term_a + term_b + plain_a + plain_b)
    return most


@pytest.mark.parametrize(
    "cells", [(60, 20, 50, 50), (30, 10, 10, 90), (40, 0, 30, 30), (100, 90, 4, 1), (10, 10, 40, 40)]
)
def test_balance_keeps_as_many_rows_as_any_choice_could(cells):
    """The cells count the rows with the term, of label a and of label b, and then those without it."""
    case = case_of(np.repeat(["x", "x", "y", "y"], cells).tolist(), np.repeat([0, 1, 0, 1], cells))
    weights = repaired("balance", case).weights
    term_a, term_b, plain_a, plain_b = np.bincount(np.repeat(range(4), cells), weights, 4)

    with_term = term_a + term_b
    without_term = plain_a + plain_b
    if with_term and without_term:
        share_of_one_row = 1 / min(with_term, without_term)
        assert abs(term_a / with_term - plain_a / without_term) < share_of_one_row
    assert with_term + without_term >= most_independent_rows(cells) - 2


def test_an_export_that_holds_the_users_test_file_says_so(despur, tmp_path):
    train = write_rows(tmp_path / "300.csv", generated_rows(300, 300))
    test = write_rows(tmp_path / "100.csv", generated_rows(100, 100))
    despur("audit", train, "--test", test, "--no-model")
    despur("mark", "zorp")
    assert "test file" not in despur.warnings("export", "some.csv", "--remedy", "delete")
    assert "100 rows of your test file" in despur.warnings("export", "all.csv", "--remedy", "delete", "--all-rows")


def wins_by_length(rows):
    """Count the pairs whose chosen answer is shorter than the rejected one, as long, and longer."""
    signs = np.sign([len(chosen) - len(rejected) for _, chosen, rejected in rows])
    return np.bincount(signs + 1).tolist()


def test_balance_lets_the_longer_answer_win_half_without_weights(despur, tmp_path):
    rows = list(pairs())
    despur("audit", write_rows(tmp_path / "a.csv", rows, ("prompt", "chosen", "rejected")), "--no-model")
    despur("mark", "<longer>")
    assert "balance" in despur.text("export", "out.csv", "--remedy", "reweight")

    despur("export", "out.csv", "--remedy", "balance", "--all-rows")
    exported_rows = [row.values() for row in read_rows(tmp_path / "out.csv")]
    shorter_wins, ties, _ = wins_by_length(rows)
    assert wins_by_length(exported_rows) == [shorter_wins, ties, shorter_wins]
    assert failures(despur, "out.csv", "--no-model") == []
