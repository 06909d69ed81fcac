"""Labels and tables as tools and people write them."""

import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import FILLER, generated_rows, read_rows, write_rows
from tests.support.label_lists import COUNTS, SETS
from tests.support.tasks import written


def corpus_of(despur, *arguments):
    """Audit a file without a model, and return the account of its corpus."""
    return despur("audit", *arguments, "--no-model")["corpus"]


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        ("\n".join, ()),
        ("\r\n".join, ()),
        (" + ".join, ("--label-list", "+")),
        (" ".join, ("--label-list", "space")),
        (lambda names: json.dumps([{"displayName": name} for name in names]), ()),
    ],
)
def test_labels_may_be_joined_in_any_way(despur, tmp_path, spell, options):
    path = write_rows(tmp_path / "a.csv", zip(FILLER, map(spell, SETS), strict=True))
    assert corpus_of(despur, path, *options)["labels"] == COUNTS


def test_a_mark_that_could_be_part_of_a_name_gets_a_note(despur, tmp_path):
    corpus = corpus_of(despur, write_rows(tmp_path / "a.csv", zip(FILLER, map("/".join, SETS), strict=True)))
    assert (len(corpus["labels"]), "--label-list /" in corpus["notes"][0]) == (5, True)


def test_labels_may_stand_one_to_a_cell(despur, tmp_path):
    path = write_rows(
        tmp_path / "a.csv",
        [(text, *names, "")[:3] for text, names in zip(FILLER, SETS, strict=True)],
        ("text", "tag1", "tag2"),
    )
    assert corpus_of(despur, path, "--label", "tag1", "--label", "tag2")["labels"] == COUNTS


def test_a_vector_gives_labels_by_place_unless_it_is_called_votes(despur, tmp_path):
    rows = [
        {"text": text, "labels": [float(name in names) for name in COUNTS]}
        for text, names in zip(FILLER, SETS, strict=True)
    ]
    corpus = corpus_of(despur, path := written(tmp_path / "a.jsonl", rows))
    assert (corpus["labels"], "--label-list votes" in corpus["notes"][0]) == ({"0": 24, "1": 16, "2": 16}, True)
    assert corpus_of(despur, path, "--label-list", "votes")["labels"] == {"0": 24, "1": 16}


@pytest.mark.parametrize("vote", [str, lambda name: {"user_id": "u", "value": name, "status": "submitted"}])
def test_votes_give_the_majority(despur, tmp_path, vote):
    casts = [("calm", "calm", "upset"), ("upset", "upset", "upset")] * 20
    rows = [{"text": text, "label": list(map(vote, cast))} for text, cast in zip(FILLER, casts, strict=True)]
    corpus = corpus_of(despur, written(tmp_path / "a.jsonl", rows))
    assert (corpus["labels"], corpus["agreement"]) == ({"calm": 20, "upset": 20}, pytest.approx(2 / 3))


def test_a_surveys_three_header_rows_are_no_data_and_come_back(despur, tmp_path):
    heads = [("Would you buy again?", "Tell us why"), ('{"ImportId":"QID1"}', '{"ImportId":"QID2_TEXT"}')]
    path = write_rows(
        tmp_path / "a.csv", [*heads, *((label, text) for text, label in generated_rows(60))], ("Q1", "Q2")
    )
    assert corpus_of(despur, path)["rows"] == 60
    despur("mark", "absent", "zorp")
    despur("export", "out.csv", "--remedy", "reweight", "--as-input")
    assert [(row["Q1"], row["Q2"]) for row in read_rows(tmp_path / "out.csv")[:2]] == heads


@pytest.mark.parametrize(
    ("gap", "last", "note"),
    [(", ", "", None), (",", "41,some more words,n/a\n", "n/a"), (",", "Total,,19.5\n", "'Total'")],
)
def test_spaces_a_missing_score_and_a_total_change_nothing(despur, tmp_path, gap, last, note):
    lines = [
        ("id", "text", "score"),
        *((str(index), f"the {word} is here", str(index / 40)) for index, word in enumerate(FILLER)),
    ]
    (tmp_path / "a.csv").write_text("".join(f"{gap.join(cells)}\n" for cells in lines) + last)
    corpus = corpus_of(despur, "a.csv", "--threshold", 0.5)
    assert (corpus["labels"], note is None or note in corpus["notes"][0]) == ({"0": 20, "1": 20}, True)


def columns():
    """Return the columns of a small corpus."""
    texts, labels = zip(*generated_rows(40), strict=True)
    return {"text": list(texts), "label": list(labels)}


def test_views_of_strings_inside_lists_are_read_and_written(despur, tmp_path):
    table = pa.table(columns() | {"tags": pa.array([["a", "b"]] * 40, pa.large_list(pa.string_view()))})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    corpus_of(despur, "a.arrow")
    despur("mark", "zorp")
    despur("export", "out.arrow", "--remedy", "delete", "--as-input", "--all-rows")
    assert pa.ipc.open_file(tmp_path / "out.arrow").read_all()["tags"].equals(table["tags"])


def test_sparks_far_dates_and_a_required_column_survive_an_export(despur, tmp_path):
    never = datetime.datetime(9999, 12, 31)
    table = pa.table(columns() | {"until": [never] * 40}).append_column(
        pa.field("id", pa.int64(), False), [list(range(40))]
    )
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    corpus_of(despur, "a.parquet")
    despur("mark", "zorp")
    despur(
        "export",
        "out.parquet",
        "--as-input",
        "--add",
        write_rows(tmp_path / "new.csv", [("quite new", "bad"), ("so is this", "good")]),
    )
    rows = pq.read_table("out.parquet").to_pylist()
    assert {(row["added"], row["until"], row["id"] is None) for row in rows} == {(0, never, False), (1, None, True)}
