"""The delimiter and the quoting are found from the content, where no usual header gives them away."""

import csv

import pytest

from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions
from tests.support.tables import delimited

TEXTS = ['She said "no", twice', "it's fine; really", "'tis a | b", "plain words", "one, two, three", "so it goes"]
ROWS = [[text, "ab"[index % 2]] for index, text in enumerate(TEXTS)]
QUOTINGS = {
    "where needed": {},
    "everywhere": {"quoting": csv.QUOTE_ALL},
    "single": {"quoting": csv.QUOTE_ALL, "quotechar": "'"},
    "backslashes": {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"},
}


def rows_of(tmp_path, content):
    """Save the content, and return the rows that are read from it."""
    path = tmp_path / "data"
    path.write_bytes(content.encode())
    return [list(row.values()) for row in read_table(path, ReadOptions()).arrow.to_pylist()]


@pytest.mark.parametrize("title", ["", "Export of May\n"])
@pytest.mark.parametrize("quoting", QUOTINGS)
@pytest.mark.parametrize("delimiter", ",;|\t")
def test_a_dialect_is_found_despite_the_punctuation_in_texts(tmp_path, delimiter, quoting, title):
    content = delimited(ROWS, [("Kommentar", "Urteil")], delimiter=delimiter, **QUOTINGS[quoting])
    assert rows_of(tmp_path, title + content) == ROWS


def test_a_space_may_stand_before_a_quote(tmp_path):
    content = "".join(f'{"ab"[index % 2]}, "row {index}, said \\"so\\""\n' for index in range(6))
    assert [text for _, text in rows_of(tmp_path, content)] == [f'row {index}, said "so"' for index in range(6)]


def test_sentences_with_commas_stay_lines(tmp_path):
    assert rows_of(tmp_path, "\n".join(TEXTS)) == [[text] for text in TEXTS]
