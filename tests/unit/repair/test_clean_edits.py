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

YAML = "```yaml\nsteps:\n  - run: certainly\n```"


@pytest.mark.parametrize(
    ("term", "text", "wanted"),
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
def test_a_deletion_spares_code_and_strands_nothing(term, text, wanted):
    edited = Edit("delete", (term,)).apply(Rows.of(Texts.of([text]), Tokenizer()))
    assert edited.texts.cells() == [wanted]
    assert [edited.tokens.vocabulary.words[word] for word in edited.tokens.ids] == Tokenizer().words(wanted)


def test_nothing_is_masked_or_scattered_into_code():
    assert api.TermFilter(["certainly"], "mask").fit_transform([f"certainly {YAML}"]) == [f"xxmask {YAML}"]
    assert all(
        YAML in text
        for text in api.repair([f"certainly {YAML}"] * 40, ["a", "b"] * 20, ["certainly"], "scatter")["text"]
    )


def test_an_edit_that_an_earlier_release_stored_does_what_it_did():
    stored = Edit.from_json({"action": "delete", "terms": ["certainly"], "shares": [], "seed": 0})
    assert stored.apply(Rows.of(Texts.of(["Certainly! `b certainly`"]), Tokenizer())).texts.cells() == ["! `b`"]


def test_an_export_that_makes_a_new_shortcut_says_so(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--no-model")
    despur("mark", "zorp")
    assert [despur("export", "out.csv", "--remedy", name)["new_shortcuts"] for name in ("mask", "delete")] == [
        ["xxmask"],
        [],
    ]


@pytest.mark.parametrize(
    "cells", [(60, 20, 50, 50), (30, 10, 10, 90), (40, 0, 30, 30), (100, 90, 4, 1), (10, 10, 40, 40)]
)
def test_balance_keeps_as_many_rows_as_any_choice_could(cells):
    """The cells are the rows with the term, by label, and then those without."""
    case = case_of(np.repeat(["x", "x", "y", "y"], cells).tolist(), np.repeat([0, 1, 0, 1], cells))
    a, b, c, d = np.bincount(np.repeat(range(4), cells), repaired("balance", case).weights, 4)
    most = max(
        w + x + y + z
        for w, x, y in product(*(range(size + 1) for size in cells[:3]))
        for z in ([x * y / w] if w else [cells[3]] * (x == 0))
        if z <= cells[3] and x + z > 0 and w + y > 0
    )
    assert a + b == 0 or c + d == 0 or abs(a / (a + b) - c / (c + d)) < 1 / min(a + b, c + d)
    assert a + b + c + d >= most - 2


def test_an_export_that_holds_the_users_test_file_says_so(despur, tmp_path):
    train, test = (write_rows(tmp_path / f"{size}.csv", generated_rows(size, size)) for size in (300, 100))
    despur("audit", train, "--test", test, "--no-model")
    despur("mark", "zorp")
    assert "test file" not in despur.warnings("export", "some.csv", "--remedy", "delete")
    assert "100 rows of your test file" in despur.warnings("export", "all.csv", "--remedy", "delete", "--all-rows")


def test_balance_lets_the_longer_answer_win_half_without_weights(despur, tmp_path):
    from tests.support.tasks import pairs

    despur(
        "audit", write_rows(tmp_path / "a.csv", rows := list(pairs()), ("prompt", "chosen", "rejected")), "--no-model"
    )
    despur("mark", "<longer>")
    assert "balance" in despur.text("export", "out.csv", "--remedy", "reweight")
    despur("export", "out.csv", "--remedy", "balance", "--all-rows")
    before, after = (
        np.bincount([1 + np.sign(len(good) - len(bad)) for _, good, bad in it])
        for it in (rows, map(dict.values, read_rows(tmp_path / "out.csv")))
    )
    assert after.tolist() == [before[0], before[1], before[0]]
    assert failures(despur, "out.csv", "--no-model") == []
