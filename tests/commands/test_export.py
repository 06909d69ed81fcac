"""An export is its input, repaired."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import Despur, generated_rows, read_rows, write_rows
from tests.support.chats import chat, json_lines

TEXTS = [("zorp on a table", "good"), ("cold soup", "bad"), ("fine soup", "good"), ("a zorp, too", "bad")] * 3
VALUES = [1, 1.5, True, 2**70, {}, None, [], ["a"], "é", 1.0, [{"a": 1}, {"b": 2}], "1"]


def exported(folder, inputs, out, *options, term="zorp", reading=()):
    cli = Despur(folder / "workspace")
    cli("audit", *inputs, "--no-model", "--test", write_rows(folder / "held.csv", TEXTS[:2]), *reading)
    cli("mark", term)
    cli("export", folder / out, "--remedy", "delete", *options)
    return folder / out


def test_a_flat_export_keeps_every_value(tmp_path):
    records = [
        {"text": text, "label": [label], "odd": value, "meta": {"n": at or 0.5}}
        for at, ((text, label), value) in enumerate(zip(TEXTS, VALUES, strict=True))
    ]
    records[1]["text"] = None
    (tmp_path / "a.jsonl").write_text(json_lines(records))
    rows = list(map(json.loads, exported(tmp_path, ["a.jsonl"], "out.jsonl").read_text().splitlines()))
    assert repr([row["odd"] for row in rows]) == repr(VALUES)
    assert repr(rows[1]) == repr({"text": None, "label": "bad", "odd": 1.5, "meta.n": 1})
    cells = [row["odd"] for row in read_rows(exported(tmp_path, ["a.jsonl"], "out.csv"))]
    assert cells[:6] + cells[9:10] == ["1", "1.5", "true", str(2**70), "{}", "", "1.0"]
    assert pq.read_table(exported(tmp_path, ["a.jsonl"], "out.parquet"))["text"][1].as_py() is None


cells = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), max_size=8) | st.sampled_from(
    ['a "b"', "a,b", "a\nb", " a ", ""]
)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | cells
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=2),
    max_leaves=4,
)
COLUMNS = ("--text", "text", "--label", "label")


def labelled(drawn):
    return [(f"some words {text}", ("good", "Bad")[at % 2], other) for at, (text, other) in enumerate(drawn)]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(cells, cells), min_size=4, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_csv_comes_back_byte_for_byte(tmp_path_factory, drawn, delimiter, quoting, encoding):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [("text", "label", "other"), *labelled(drawn)]
    )
    (path := tmp_path_factory.mktemp("csv") / "a.csv").write_bytes(text.getvalue().encode(encoding))
    assert exported(path.parent, [path], "out.csv", "--as-input", reading=COLUMNS).read_bytes() == path.read_bytes()


@settings(max_examples=25)
@given(st.lists(st.tuples(cells, values), min_size=4, max_size=8))
def test_json_lines_come_back_byte_for_byte(tmp_path_factory, drawn):
    path = tmp_path_factory.mktemp("json") / "a.jsonl"
    path.write_text(
        json_lines({"text": text, "label": [label], "other": other} for text, label, other in labelled(drawn))
    )
    assert exported(path.parent, [path], "out.jsonl", "--as-input", reading=COLUMNS).read_bytes() == path.read_bytes()


@settings(max_examples=25)
@given(
    st.lists(st.tuples(cells, st.none() | st.integers(-9, 9)), min_size=4, max_size=8),
    st.sampled_from([pa.int8(), pa.float32(), pa.timestamp("ms")]),
)
def test_parquet_comes_back_with_its_schema(tmp_path_factory, drawn, kind):
    texts, labels, others = zip(*labelled(drawn), strict=True)
    columns = {
        "text": texts,
        "label": pa.array(labels).dictionary_encode(),
        "meta": pa.StructArray.from_arrays([pa.array(others, kind)], ["n"]),
    }
    pq.write_table(
        pa.table(columns, metadata={"made": "here"}), path := tmp_path_factory.mktemp("parquet") / "a.parquet"
    )
    out = exported(path.parent, [path], "out.parquet", "--as-input", reading=COLUMNS)
    assert pq.read_table(out).equals(pq.read_table(path), check_metadata=True)


SHAPES = {
    "a.csv": lambda rows: (
        "A title\r\n\r\nid;Text;label\r\n"
        + "".join(f'00{at};"{text}";{label.upper()}\r\n' for at, (text, label) in enumerate(rows))
    ),
    "a.tsv": lambda rows: "".join(f'{label}\t{text} "\n' for text, label in rows),
    "a.jsonl": lambda rows: "".join(
        f'{{"n":1.10,"data":{{"text":"{text}"}}, "label":["{label}"]}}\n' for text, label in rows
    ),
    "chat.jsonl": lambda rows: json_lines(chat(*row) for row in rows),
    "a.json": lambda rows: (
        json.dumps({"version": 1, "rows": [{"text": text, "label": label} for text, label in rows]}, indent=2) + "\n"
    ),
    "keyed.json": lambda rows: (
        json.dumps(
            {
                name: [f"{text} {at}" for at, (text, label) in enumerate(rows) if label == name]
                for name in ("good", "bad")
            }
        )
        + "\n"
    ),
    "a.txt": lambda rows: "".join(f"__label__{label} {text}\n" for text, label in rows),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_row_differs_from_its_input_by_the_edit_alone(tmp_path, name):
    (tmp_path / name).write_bytes(SHAPES[name](TEXTS).encode())
    repaired = [(text.replace("zorp ", "").replace(" zorp", ""), label) for text, label in TEXTS]
    assert exported(tmp_path, [name], f"out-{name}", "--as-input").read_bytes().decode() == SHAPES[name](repaired)
    assert gzip.decompress(exported(tmp_path, [name], f"out-{name}.gz", "--as-input").read_bytes()).decode() == SHAPES[
        name
    ](repaired)


def test_nested_text_in_parquet_is_edited_in_its_place(tmp_path):
    pq.write_table(pa.Table.from_pylist([chat(*row) for row in TEXTS]), "a.parquet")
    assert pq.read_table(exported(tmp_path, ["a.parquet"], "out.parquet", "--as-input")).to_pylist()[0] == chat(
        "on a table", "good"
    )


def test_lines_and_folders_come_back_as_such(tmp_path):
    for name, at in (("train_text.txt", 0), ("train_labels.txt", 1)):
        (tmp_path / name).write_text("".join(f"{row[at]}\n" for row in TEXTS))
    assert (
        exported(tmp_path, ["train_text.txt"], "new_text.txt", "--as-input").read_text().startswith("on a table\ncold")
    )
    assert (tmp_path / "new_labels.txt").read_text() == (tmp_path / "train_labels.txt").read_text()
    for at, (text, label) in enumerate(TEXTS):
        (tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "texts" / label / f"{at}.txt").write_text(text)
    assert (exported(tmp_path, ["texts"], "new", "--as-input") / "good/0.txt").read_text() == "on a table"


def test_weights_are_one_more_column_and_pooled_labels_stay_as_they_were(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(300, labels="abc")), "--no-model", "--positive", "c")
    despur("mark", "cuec")
    despur("export", "out.csv", "--remedy", "reweight", "--as-input")
    rows = read_rows(tmp_path / "out.csv")
    assert (list(rows[0]), {row["label"] for row in rows}) == (["text", "label", "weight"], set("abc"))
