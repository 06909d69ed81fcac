"""Files as people save them."""

import csv
import gzip
import io
import json

import openpyxl
import pytest

from despur.core.corpus.loading import read_corpus
from despur.core.errors import InputError, worded
from despur.core.files.options import ReadOptions, pair_inputs
from tests.conftest import generated_rows, write_rows
from tests.support.tables import RECORDS, ROWS, delimited, parquet, rows_in


def workbook(**sheets):
    """Return the bytes of a workbook with these rows on each sheet."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def saved(tmp_path):
    """Return a function that saves text or bytes, and gives the path."""

    def save(content, name="data"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "csv": delimited(),
    "tabs": delimited(delimiter="\t"),
    "semicolons": delimited(delimiter=";"),
    "pipes": delimited(delimiter="|"),
    "single quotes": delimited(quotechar="'", quoting=csv.QUOTE_ALL),
    "backslashes": delimited(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "old mac": delimited(lineterminator="\r"),
    "no header": delimited(header=()),
    "label first, no header": delimited([row[::-1] for row in ROWS], (), delimiter="\t"),
    "byte-order mark": delimited().encode("utf-8-sig"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "title": delimited(header=(("Export of May",), (), ("text", "label"))),
    "separator hint": "sep=;\r\n" + delimited(delimiter=";"),
    "padded names": delimited(header=((" Text ", "LABEL "),)),
    "empty rows": delimited([*ROWS[:9], (), ("", ""), *ROWS[9:], ("", "")]),
    "empty columns": delimited([(*row, "", "") for row in ROWS], (("text", "label", "", ""),)),
    "pandas index": delimited([(index, *row) for index, row in enumerate(ROWS)], (("", "text", "label"),)),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "json under a key": json.dumps({"version": 1, "data": RECORDS}),
    "json by column": json.dumps({name: dict(enumerate(record[name] for record in RECORDS)) for name in RECORDS[0]}),
    "fasttext": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "parquet": parquet(),
    "workbook": workbook(Notes=[("Read me",)], Data=[("A title",), ("text", "label"), *ROWS]),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows_whatever_its_name(saved, form, packed):
    path = saved(FORMS[form], "-it's [a] 100%*")
    assert rows_in(saved(gzip.compress(path.read_bytes())) if packed else path) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text", "word"),
    [
        ("cp1252", "We’d go back to the café for the “crème brûlée” alone", "We’d"),
        ("cp1250", "Bardzo dobry film, świetna obsługa i miła atmosfera", "świetna"),
        ("cp1251", "Это очень хороший фильм и мне понравился", "Это"),
    ],
)
def test_a_code_page_is_read_and_a_word_of_it_shown(saved, encoding, text, word):
    rows = [(text, "good"), ("The soup was cold, and the waiter ignored us", "bad")] * 10
    path = saved(delimited(rows).encode(encoding))
    assert rows_in(path) == rows
    assert f"it has '{word}'" in worded(read_corpus(pair_inputs([path]), ReadOptions()).notes[0])


def test_one_file_a_label_and_one_folder_a_label(saved, tmp_path):
    files = [
        saved("\n".join(text for text, row_label in ROWS if row_label == label), f"reviews.{label}")
        for label in ("bad", "good")
    ]
    for number, (text, label) in enumerate(ROWS):
        saved(text, f"tree/{label}/{number:02}.txt")
    saved("junk", "tree/good/.DS_Store")
    assert rows_in(*files) == rows_in(tmp_path / "tree") == sorted(ROWS, key=lambda row: row[1])


def test_a_text_file_is_split_on_line_feeds_alone(saved):
    texts = saved("one\x85two\u2028three\n\nfour\rfive\n", "text.txt")
    labels = saved("1\r\n0\r\n1\r\n\r\n", "labels.txt")
    assert rows_in(texts, labels=[labels]) == [("one\x85two\u2028three", "1"), ("", "0"), ("four\rfive", "1")]
    with pytest.raises(InputError, match="has 3 lines and short has 2"):
        rows_in(texts, labels=[saved("1\n0\n", "short")])


def test_standard_input_is_read_and_kept(despur):
    assert despur("audit", "-", "--no-model", stdin=delimited())["corpus"]["rows"] == len(ROWS)
    assert despur("audit", "--seed", 1)["corpus"]["rows"] == len(ROWS)


def test_several_files_are_sources(despur, tmp_path):
    paths = [
        write_rows(tmp_path / f"{seed}.csv", generated_rows(200, seed, marker=marker))
        for seed, marker in enumerate(("zorp", None))
    ]
    despur("audit", *paths, "--no-model")
    evidence = despur("show", "zorp")
    assert [(source["source"], source["rows"]) for source in evidence["sources"]] == [
        ("0.csv", evidence["rows"]),
        ("1.csv", 0),
    ]
    assert "nearly all from 0.csv" in evidence["summary"]


def test_columns_go_by_name_in_any_case_or_by_number(saved):
    path = saved(delimited([(*row, "x") for row in ROWS], (('Bo"dy [*]', "-Class%", "more"),)))
    assert rows_in(path, text=('bo"DY [*]',), label="-class%") == rows_in(path, text=("1",), label="2") == ROWS


def test_ambiguous_columns_are_shown_with_samples(despur, saved):
    path = saved(
        delimited([(index, *row, "xy"[index % 2]) for index, row in enumerate(ROWS)], (("id", "text", "mood", "kind"),))
    )
    assert all(part in despur.refusal("audit", path) for part in ("--label", "mood", "kind", "x | y"))
    assert despur("peek", path)["problem"].startswith("Which column")


def test_an_id_is_never_the_label(saved):
    with pytest.raises(InputError, match="no label column"):
        rows_in(saved(delimited([(index % 3, text) for index, (text, _) in enumerate(ROWS)], (("user_id", "text"),))))


def test_spellings_of_a_label_are_merged_aloud(despur, saved):
    labels = ["1", "1.0", " 1", "Spam", "spam", "spam", "NA", "None", "", " "]
    result = despur("peek", saved(delimited([(f"some words {index}", label) for index, label in enumerate(labels)])))
    assert (result["labels"], result["skipped"]) == ({"1": 3, "NA": 1, "None": 1, "spam": 3}, 2)
    assert sum("as one label" in note for note in result["notes"]) == 2


def test_a_column_of_scores_is_named_for_what_it_is(saved):
    with pytest.raises(InputError, match="continuous"):
        rows_in(saved(delimited([(text, f"{index / 47:.3f}") for index, (text, _) in enumerate(ROWS)])))


@pytest.mark.parametrize("labels", [["a", "b", "a,b", "b,a"], ["['a']", "['b']", "['a', 'b']", "['b', 'a']"]], ids=str)
def test_joined_labels_are_never_taken_for_labels_of_their_own(saved, labels):
    path = saved(delimited([(text, label) for (text, _), label in zip(ROWS, labels * 11, strict=True)]))
    assert read_corpus(pair_inputs([path]), ReadOptions()).label_counts == {"a": 33, "b": 33}


@pytest.mark.parametrize("strays", [[5], [5, 20], [0], [39]], ids=str)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_stray_quote_swallows_no_row(saved, strays, delimiter):
    texts = [text for text, _ in ROWS[:40]]
    opening, *closing = strays
    texts[opening] = '"' + texts[opening]
    for index in closing:
        texts[index] += '"'
    rows = [(text, label) for text, (_, label) in zip(texts, ROWS[:40], strict=True)]
    assert rows_in(saved("".join(f"{delimiter.join(row)}\n" for row in [("text", "label"), *rows]))) == rows


def test_a_stray_quote_among_real_ones_is_reported_by_line(saved):
    with pytest.raises(InputError, match="Line 2 of data"):
        rows_in(saved(delimited().replace("\n", '\n"stray,good\r\n', 1)))


def test_line_breaks_inside_quotes_are_kept(saved):
    rows = [*ROWS, ("one\r\n\r\ntwo, three\nfour", "good")]
    assert rows_in(saved(delimited(rows))) == rows


@pytest.mark.parametrize(("form", "line"), [("csv", "too,many,cells"), ("json lines", '{"text": "cut')])
def test_a_bad_line_is_reported_by_number_or_skipped_aloud(despur, saved, form, line):
    lines = FORMS[form].split("\n")
    path = saved("\n".join([*lines[:6], line, *lines[6:]]))
    assert "Line 7 of data" in despur.refusal("audit", path)
    result = despur("peek", path, "--skip-bad-lines")
    assert (result["rows"], result["notes"]) == (len(ROWS), ["Left out as unreadable: line 7."])


def test_options_override_what_would_be_found(saved):
    assert rows_in(saved(delimited()), header=False, text=("1",), label="2") == [("text", "label"), *ROWS]
    assert rows_in(saved(delimited(header=())), header=True) == ROWS[1:]
    assert rows_in(saved(delimited(delimiter="~", quotechar="^")), delimiter="~", quote="^") == ROWS
    assert rows_in(saved(delimited().encode("mac-roman")), encoding="mac-roman") == ROWS
    with pytest.raises(InputError, match="Line 42 of data is not utf-8"):
        rows_in(saved(delimited().encode("cp1252")), encoding="utf-8")


def test_a_sheet_is_asked_for_where_there_are_several(saved):
    path = saved(workbook(Train=[("text", "label"), *ROWS], Test=[("text", "label"), *ROWS[:20]]))
    assert rows_in(path, sheet="test") == rows_in(path, sheet="2") == ROWS[:20]
    with pytest.raises(InputError, match="`sheet` one of: Train, Test"):
        rows_in(path)


@pytest.mark.parametrize(
    "content",
    [FORMS["parquet"][:-40], FORMS["workbook"][:-99], gzip.compress(delimited().encode())[:-20], bytes(range(256)) * 9],
    ids=range(4),
)
def test_a_damaged_file_is_refused(despur, saved, content):
    assert "data" in despur.refusal("audit", saved(content))


NUMBERED = [(str(index % 2), f"this is the text of row number {index}") for index in range(12)]


@pytest.mark.parametrize("title", ["Report\n\n", "# exported: today\t\n"])
def test_a_title_above_rows_without_a_header_is_passed_over(saved, title):
    assert rows_in(saved(title + delimited(NUMBERED, (), delimiter="\t"))) == [row[::-1] for row in NUMBERED]


def test_a_first_row_with_an_odd_label_is_not_a_header(saved):
    assert rows_in(saved(delimited([("n/a", NUMBERED[0][1]), *NUMBERED], ())))[0] == (NUMBERED[0][1], "n/a")


def test_labels_as_numpy_and_people_write_them(saved):
    labels = ["1.000000000000000000e+00", "１", "1", "bad.", "bad", "bad", "1e3"]
    rows = rows_in(saved(delimited([("some text", label) for label in labels])))
    assert len({label for _, label in rows[:3]}) == 1
    assert [label for _, label in rows[3:]] == ["bad", "bad", "bad", "1e3"]


def test_json_lines_may_end_in_carriage_returns(saved):
    assert rows_in(saved("".join(json.dumps(record) + "\r" for record in RECORDS))) == list(map(tuple, ROWS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("// note\n" + json.dumps(RECORDS), "Line 1 .* not valid JSON"),
        ("id,label\n1,good\n2,bad\n3,good\n", "Which column .* is the text"),
    ],
)
def test_a_refusal_names_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        rows_in(saved(content))


def test_an_empty_text_column_is_read_with_a_warning(saved):
    with pytest.warns(UserWarning, match="text column 'text' .* is empty"):
        assert rows_in(saved("text,label\n,good\n,bad\n")) == [("", "good"), ("", "bad")]
