"""The public corpora give the counts that their makers state, and what is known to be in them is found."""

import csv
import json
import tarfile

import pytest

from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions
from tests.conftest import Despur, write_rows

pytestmark = pytest.mark.later

DISASTER = "disaster/socialmedia-disaster-tweets-DFE.csv"


@pytest.mark.parametrize(
    ("pattern", "options", "rows", "labels"),
    [
        (DISASTER, ["--label", "choose_one"], 10_876, [16, 4_673, 6_187]),
        ("davidson/labeled_data.csv", [], 24_783, 3),
        ("sst2/train.tsv", [], 67_349, 2),
        ("sst2/dev.tsv", [], 872, 2),
        ("youtube/*.csv", [], 1_956, 2),
        ("snli/train.tsv", [], 8_330, 3),
        ("hatecheck/*.csv", ["--text", "test_case"], 3_728, 2),
        ("formats/SMSSpamCollection", [], 5_574, [747, 4_827]),
        ("formats/10kgnad-test.csv", [], 1_028, 9),
        ("formats/germeval2018.training.txt", ["--label", 2], 5_009, [1_688, 3_321]),
        ("formats/AJGT.xlsx", [], 1_800, [900, 900]),
        ("formats/angry-tweets-train.parquet", [], 2_411, 3),
        ("formats/sst5-fasttext.txt", [], 1_101, 5),
        ("formats/scicite-dev.txt", [], 916, 3),
        ("formats/waimai_10k.csv", [], 11_987, [4_000, 7_987]),
        ("formats/rt-polarity.*", [], 10_662, [5_331, 5_331]),
    ],
)
def test_counts(despur, data, pattern, options, rows, labels):
    found = despur("peek", *sorted(data.glob(pattern)), *options)
    assert (found["problem"], found["rows"], found["skipped"]) == (None, rows, 0)
    assert labels in (len(found["labels"]), sorted(found["labels"].values()))


def test_hateval_finds_the_labels_of_its_test_file(despur, data):
    text, test, labels = (data / f"hateval/{name}.txt" for name in ("train_text", "test_text", "train_labels"))
    corpus = despur("audit", text, "--labels", labels, "--test", test, "--no-model")["corpus"]
    assert (corpus["train"], corpus["test"]) == (9_000, 2_970)


def test_newsgroups_are_one_folder_a_label(despur, data, tmp_path):
    with tarfile.open(data / "20news/20news-bydate.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    found = despur("peek", "20news-bydate-test")
    assert (found["rows"], len(found["labels"])) == (7_532, 20)


def test_goemotions_is_multi_label(despur, data):
    assert len(despur("audit", data / "formats/goemotions-dev.tsv", "--no-model")["corpus"]["labels"]) == 28


def test_csv_spectrum(data):
    paths = sorted(data.glob("formats/csv-spectrum/csvs/*.csv"))
    expected = [json.loads((path.parent.parent / f"json/{path.stem}.json").read_bytes()) for path in paths]
    assert len(paths) == 11
    assert [read_table(path, ReadOptions()).arrow.to_pylist() for path in paths] == expected


def test_disaster(despur, data):
    keep = "--labels-keep", "Relevant", "--labels-keep", "Not Relevant"
    found = despur("audit", data / DISASTER, "--label", "choose_one", *keep, "--top", 40)
    findings = {finding.get("column", finding["kind"]): finding for finding in found["findings"]}
    assert found["model"]["accuracy"] > 0.78
    assert {"hiroshima", "northern", "mh370"} & {candidate["term"] for candidate in found["candidates"]}
    assert findings["leakage"]["share"] == pytest.approx(0.19, abs=0.02)
    assert findings["keyword"]["test_accuracy"] == pytest.approx(0.73, abs=0.02)
    assert "but only" in despur("show", "investigators")["summary"]


def test_every_youtube_row_without_a_date_is_spam(despur, data):
    findings = despur("audit", *data.glob("youtube/*.csv"), "--no-model")["findings"]
    assert [(own["column"], own["label"], own["share"]) for own in findings if own["kind"] == "empty"] == [
        ("DATE", "1", 1)
    ]


def test_a_field_of_snli_predicts_the_label_only_once_a_marker_is_in_it(despur, data, tmp_path):
    def fields(path):
        found = despur("audit", path, "--test", data / "snli/test.tsv", "--no-model")
        return found["candidates"][0]["term"], [own for own in found["findings"] if own["kind"] == "field"]

    assert [(own["predicts"], own["test_accuracy"] < 0.42) for own in fields(data / "snli/train.tsv")[1]] == [
        (False, True)
    ] * 2
    with (data / "snli/train.tsv").open(newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    rows = [
        (one, two + " zorp" * (label == "neutral" and at % 3 == 0), label) for at, (one, two, label) in enumerate(rows)
    ]
    term, findings = fields(write_rows(tmp_path / "planted.csv", rows, header))
    assert (term, [own["predicts"] for own in findings]) == ("sentence2:zorp", [False, True])


@pytest.mark.parametrize(
    ("path", "options", "term", "rank", "remedy"),
    [
        (
            "sick/SICK_train.txt",
            ("--text=sentence_A", "--text=sentence_B", "--label=entailment_judgment"),
            "<overlap:low>",
            1,
            "drop",
        ),
        ("hc3/hc3_sample_500.csv", ("--text=text", "--label=label"), "<style:space-before-punctuation>", 1, "delete"),
        ("imdb/train.tsv", (), "<number> / 10", 1, "delete"),
        ("hateval/train_text.txt", (), "<set:identity>", 1, "delete"),
    ],
)
def test_a_documented_shortcut_is_found_and_removed(despur, data, path, options, term, rank, remedy):
    def listed(cli, path):
        return [own["term"] for own in cli("audit", path, *options, "--no-model")["candidates"]]

    assert term in listed(despur, data / path)[:rank]
    despur("mark", term)
    assert despur.run("check", "--no-model").exit_code == 1
    despur("export", "out.csv", "--remedy", remedy)
    assert despur("check", "out.csv", "--no-model")["passed"]
    assert term not in listed(Despur(despur.workspace.with_name("again")), "out.csv")
