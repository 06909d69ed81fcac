"""Files from the tools that people label and store with."""

import bz2
import io
import json
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, Dataset, DatasetDict

from despur.core.files import table as tables
from tests.conftest import generated_rows, read_rows, write_rows
from tests.support.chats import chat, json_lines
from tests.support.tables import ROWS, delimited, parquet, rows_in

SIDES = {"train": generated_rows(60), "validation": generated_rows(15, 1), "test": generated_rows(20, 2)}


def dataset(rows):
    """Return the rows as a Hugging Face dataset."""
    return Dataset.from_dict(
        {
            "sentence": [text for text, _ in rows],
            "label": [("bad", "good", None).index(label) % 3 if label else -1 for _, label in rows],
        }
    ).cast_column("label", ClassLabel(names=["bad", "good"]))


def as_hub_clone(folder):
    (folder / "data").mkdir()
    (folder / "README.md").write_text("# A dataset")
    for side, rows in SIDES.items():
        for index, part in enumerate([rows[:9], rows[9:]]):
            dataset(part).to_parquet(folder / f"data/{side}-0000{index}-of-00002.parquet")


def as_saved(folder):
    DatasetDict({side: dataset(rows) for side, rows in SIDES.items()}).save_to_disk(folder)


def as_files(folder):
    for side, rows in SIDES.items():
        write_rows(folder / f"reviews_{side.replace('validation', 'dev')}.csv", rows)


def as_lines(folder):
    (folder / "mapping.txt").write_text("0\tbad\n")
    for side, rows in SIDES.items():
        for index, name in enumerate(("text", "labels")):
            (folder / f"{side}_{name}.txt").write_text("".join(f"{row[index]}\n" for row in rows))


def as_column(folder):
    write_rows(
        folder / "a.csv",
        [(*row, side.title()) for side, rows in SIDES.items() for row in rows],
        ("text", "label", "part"),
    )


def as_hive(folder):
    records = [{"text": text, "label": label, "split": side} for side, rows in SIDES.items() for text, label in rows]
    pq.write_to_dataset(pa.Table.from_pylist(records), folder, ["split", "label"])
    (folder / "_SUCCESS").touch()


def as_folders(folder):
    for side, rows in SIDES.items():
        for index, (text, label) in enumerate(rows):
            (folder / side / label).mkdir(parents=True, exist_ok=True)
            (folder / side / label / f"{index}.txt").write_text(text)


@pytest.mark.parametrize("write", [as_hub_clone, as_saved, as_files, as_lines, as_column, as_hive, as_folders])
def test_a_split_that_the_user_made_is_kept(despur, tmp_path, write):
    (folder := tmp_path / "corpus").mkdir()
    write(folder)
    corpus = despur("audit", folder, "--no-model")["corpus"]
    assert (corpus["train"], corpus["test"], list(corpus["labels"])) == (75, 20, ["bad", "good"])
    despur("mark", "absent")
    despur("export", "out.csv", "--remedy", "drop")
    assert sorted(row[corpus["text"][0]] for row in read_rows(tmp_path / "out.csv")) == sorted(
        text for text, _ in SIDES["train"]
    )
    assert despur("check", "out.csv")["rows"] == 60
    assert despur("audit", "--split", "pooled")["corpus"]["test"] == pytest.approx(95 / 3, abs=1)


def test_label_names_come_from_the_metadata_and_minus_one_is_none(despur, tmp_path):
    dataset([*SIDES["train"], ("hidden", None)]).to_parquet("a.parquet")
    dataset([("hidden", None)] * 5).to_parquet("b.parquet")
    corpus = despur("audit", "a.parquet", "--no-model")["corpus"]
    assert (list(corpus["labels"]), corpus["skipped"]) == (["bad", "good"], 1)
    despur("mark", "zorp")
    despur("export", "out.parquet", "--remedy", "delete")
    assert Dataset.from_parquet("out.parquet", cache_dir="cache").features["label"].names == ["bad", "good"]
    assert "have no labels" in despur.refusal("audit", "a.parquet", "--test", "b.parquet")
    assert list(despur("audit", "a.parquet", "--no-model", "--positive", 1)["corpus"]["labels"]) == ["0", "1"]


def task(text, *choices):
    """Return a task of Label Studio, with an annotation for each choice."""
    results = [
        {"was_cancelled": False, "result": [{"from_name": "mood", "value": {"choices": [choice]}}]}
        for choice in choices
    ]
    return {"id": 1, "annotations": results, "file_upload": f"week{len(text) % 2}.csv", "data": {"text": text}}


def in_tar(content):
    """Return a compressed tar archive of one file."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("data/a.csv")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def in_zip(content, others=("README.txt", "__MACOSX/._a.csv")):
    """Return a zip archive of a table and some other files."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("a.csv", *others):
            archive.writestr(name, content)
    return buffer.getvalue()


OTHER = {"good": "bad", "bad": "good"}
CSV = delimited().encode()
FORMS = {
    "Label Studio": json.dumps(
        [task(text, label, OTHER[label], label) for text, label in ROWS] + [task("tied", "good", "bad"), task("new")]
    ),
    "Prodigy": json_lines(
        [
            {"text": text, "label": OTHER[label] if index % 2 else label, "answer": ("accept", "reject")[index % 2]}
            for index, (text, label) in enumerate(ROWS)
        ]
        + [{"text": "passed over", "label": "good", "answer": "ignore"}]
    ),
    "Prodigy's choices": json_lines(
        [{"text": text, "accept": [label], "answer": "accept"} for text, label in ROWS]
        + [{"text": "no", "accept": ["bad"], "answer": "reject"}]
    ),
    "spaCy": json_lines({"text": text, "cats": {"odd": 0, label: 1.0, OTHER[label]: False}} for text, label in ROWS),
    "chat": json_lines(chat(*row) for row in ROWS),
    "keyed by label": json.dumps({name: [text for text, label in ROWS if label == name] for name in OTHER}),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "lz4": pa.compress(parquet(), "lz4", asbytes=True),
    "zip": in_zip(CSV),
    "tar": in_tar(CSV),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_gives_the_rows_that_were_meant(tmp_path, form):
    (path := tmp_path / "data").write_bytes(FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form])
    assert sorted(rows_in(path)) == sorted(ROWS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("nlu.yml", b"nlu:\n- intent: good\n", "is YAML"),
        ("r.txt", b"% note\n@relation r\n@attribute class {a,b}\n", "is ARFF"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.zip", in_zip(CSV, ["b.csv"]), "archive of 2 files"),
        (
            "a.jsonl",
            json_lines({"text": text, "label": "GOOD", "answer": "accept"} for text, _ in ROWS).encode(),
            "--label answer",
        ),
        ("a.jsonl", json_lines({"text": text} for text, _ in ROWS).encode(), "Add one, or"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(despur, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    message = despur.refusal("audit", name)
    assert (cause in message, "--delimiter" in message, "--encoding" in message) == (True, False, False)


def test_files_with_other_names_for_columns_and_labels_are_one_corpus(despur, tmp_path):
    write_rows(tmp_path / "a.csv", generated_rows(40))
    write_rows(
        tmp_path / "b.csv",
        [(text, text, int(label == "good"), index % 2) for index, (text, label) in enumerate(generated_rows(40))],
        ("title", "prose", "up", "odd"),
    )
    columns = "b.csv:text=prose,label=up"
    assert "--file-map b.csv:LABEL=0,LABEL=1" in despur.refusal("audit", "a.csv", "b.csv", "--file-map", columns)
    both = despur("audit", "a.csv", "b.csv", "--no-model", "--file-map", f"{columns},good=1,bad=0")["corpus"]["labels"]
    assert both == {name: 2 * count for name, count in despur("peek", "a.csv")["labels"].items()}


def test_a_categorical_column_counts_once(tmp_path):
    codes = pa.array(
        [f"a source with a long name, number {index % 9_000}" for index in range(90_000)]
    ).dictionary_encode()
    pq.write_table(pa.table({"text": ["a b", "c d"] * 45_000, "label": [0, 1] * 45_000, "shop": codes}), "a.parquet")
    assert len(rows_in(tmp_path / "a.parquet")) == 90_000


def test_a_large_column_is_widened_before_rows_are_taken(monkeypatch):
    monkeypatch.setattr(tables, "_LARGE_COLUMN", 20)
    taken = tables.take_rows(pa.table({"long": ["a" * 30, "b"], "short": ["a", "b"]}), [1])
    assert (taken.schema.types, taken.to_pylist()) == ([pa.large_string(), pa.string()], [{"long": "b", "short": "b"}])
