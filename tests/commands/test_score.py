"""Models on further files: `score`, `predict --out`, the labels of such files, and bounds in `check`."""

import json

import numpy as np
import pytest

import despur as api
from tests.conftest import generated_rows, read_rows, write_rows

ROWS = [
    (text + " zorp" * (at % 3 == 0), label, ("north", "south")[at % 2])
    for at, (text, label) in enumerate(generated_rows(300, 4, marker=None))
]
TEXTS, LABELS, REGIONS = map(np.array, zip(*ROWS, strict=True))
HEADER = ("text", "label", "region")


@pytest.fixture
def path(tmp_path):
    return write_rows(tmp_path / "use.csv", ROWS, HEADER)


def said(cli, path, model):
    return np.array([own["label"] for own in cli("predict", path, "--model", model)["predictions"]])


def test_score_gives_what_the_predictions_do(tried, path):
    found = tried("score", path, "--model", "baseline", "--model", "delete", "--by", "REGION", "--positive", "bad")
    answers = [said(tried, path, name) for name in ("baseline", "delete")]
    for model, own in zip(found["models"], answers, strict=True):
        slices = {entry["name"]: entry for entry in model["slices"]}
        assert model["metrics"]["recall"] == pytest.approx((own[LABELS == "bad"] == "bad").mean())
        assert slices["north"]["metrics"]["accuracy"] == pytest.approx((own == LABELS)[REGIONS == "north"].mean())
        assert (slices["zorp"]["rows"], slices["zorp"]["predicted"]["good"]) == (
            100,
            pytest.approx((own[::3] == "good").mean()),
        )
    differing = (np.flatnonzero(answers[0] != answers[1]) + 1).tolist()
    assert sorted(difference["row"] for difference in found["differences"]) == differing
    assert found["models"][1]["changes"]["accuracy"]["interval"][0] > 0
    assert "for the label 'bad'" in tried.text("score", path, "--positive", "bad")


@pytest.mark.parametrize("form", ["lines", "other columns", "empty labels"])
def test_score_needs_no_labels(tried, tmp_path, path, form):
    if form == "lines":
        (day := tmp_path / "day.txt").write_text("\n".join(TEXTS))
    else:
        rows = [(text, region * (form == "other columns")) for text, _, region in ROWS]
        day = write_rows(tmp_path / "day.csv", rows, ("text", "region" if form == "other columns" else "label"))
    found = tried("score", day)
    assert (found["labelled"], len(found["models"]), found["differing"] > 0) == (False, 2, True)
    assert found["models"][1]["predicted"]["good"] == pytest.approx(
        (said(tried, path, found["models"][1]["id"]) == "good").mean()
    )
    assert "no labels" in tried.text("score", day)


def test_score_says_when_the_file_has_the_shortcut_too(tried, tmp_path, path):
    tainted = write_rows(tmp_path / "tainted.csv", generated_rows(300, 4))
    assert [tried("score", file)["shared_terms"] for file in (path, tainted)] == [[], ["zorp"]]
    assert "This file has the shortcut too (zorp)" in tried.text("score", tainted)


def test_score_from_python(tried, path):
    table = api.open(tried.workspace).score(list(TEXTS), list(LABELS), models="delete")
    assert table["accuracy"] == [pytest.approx((said(tried, path, "delete") == LABELS).mean())]


def test_score_says_when_a_model_is_at_chance_or_has_seen_the_rows(audited, tmp_path):
    rows = [(text, ("bad", "good")[at % 2]) for at, (text, _) in enumerate(generated_rows(1_200))]
    answer = audited.text("score", write_rows(tmp_path / "noise.csv", rows)).partition("\n\n")[0]
    assert ("near chance" in answer, "repeat a training row" in answer) == (True, True)


def test_the_next_command_of_a_score_has_its_option_before_a_typed_double_dash(tried, path):
    advised = tried.text("score", "--model", "baseline", "--model", "delete", "--", path).rpartition("Next")[2]
    assert "despur score --details -w" in advised


def test_predict_writes_the_rows_with_their_predictions(audited, tmp_path, path):
    predictions = audited("predict", path, "--out", "out.csv")["predictions"]
    assert [
        (row["text"], row["region"], row["prediction"], float(row["score_good"]))
        for row in read_rows(tmp_path / "out.csv")
    ] == [
        (text, region, own["label"], pytest.approx(own["scores"]["good"]))
        for (text, _, region), own in zip(ROWS, predictions, strict=True)
    ]
    assert "is an input" in audited.refusal("predict", path, "--out", path)


@pytest.mark.parametrize("label_map", ["good=yes,bad=no,bad=never", "yes=good,no=bad,never=bad"])
def test_labels_are_paired_by_a_map(audited, tmp_path, path, label_map):
    rows = [(text, "yes" if label == "good" else ("no", "never")[len(text) % 2]) for text, label, _ in ROWS]
    other = write_rows(tmp_path / "other.csv", rows)
    assert "--label-map" in audited.refusal("score", other)
    assert audited("score", other, "--label-map", label_map)["models"] == audited("score", path)["models"]


@pytest.mark.parametrize("selection", [["--positive", "0"], ["--labels-keep", "0", "--labels-keep", "1"]])
def test_strange_labels_are_not_swallowed_by_a_selection(despur, tmp_path, selection):
    train = write_rows(tmp_path / "a.csv", generated_rows(150, labels="012"))
    test = write_rows(tmp_path / "b.csv", generated_rows(60, 1, labels=("hateful", "non-hateful")))
    assert "hateful" in despur.refusal("audit", train, "--test", test, *selection)
    counts = despur("audit", train, "--test", test, *selection, "--label-map", "0=hateful,1=non-hateful")["corpus"]
    assert (counts["test"], counts["labels"]["0"]) == (
        60,
        sum(row["label"] in ("0", "hateful") for own in (train, test) for row in read_rows(own)),
    )
    despur("audit", train, *selection)
    assert "hateful" in despur.refusal("score", test)
    assert despur("score", write_rows(tmp_path / "c.csv", generated_rows(20, 2, labels="1")))["rows"] == 20


def bounds(cli, *arguments):
    result = cli.run("check", "--json", "--model", "delete", *arguments)
    checks = [own for own in json.loads(result.stdout)["checks"] if own["test"] == "eval"]
    assert result.exit_code == (not all(own["passed"] for own in checks))
    return [(own["file"], own["term"], own["passed"]) for own in checks]


def test_check_holds_each_file_to_the_bounds_after_it(tried, tmp_path, path):
    write_rows(tmp_path / "wrong.csv", [(text, "bad" if label == "good" else "good") for text, label, _ in ROWS])
    recall = (said(tried, path, "delete")[LABELS == "good"] == "good").mean()
    floor, above = f"recall>={recall - 0.02:.2g}", f"recall>={recall + 0.02:.2g}"
    assert bounds(
        tried,
        "--eval",
        path,
        "--require",
        floor,
        "--require",
        above,
        "--eval",
        "wrong.csv",
        "--require",
        "accuracy<=50%",
    ) == [
        ("use.csv", floor, True),
        ("use.csv", above, False),
        ("wrong.csv", "accuracy<=0.5", True),
    ]
    assert [own[2] for own in bounds(tried, "--require", "accuracy>0.5", "--eval", path, "--eval", "wrong.csv")] == [
        True,
        False,
    ]
    assert bounds(tried, "--require", "accuracy>0.5") == [("test rows", "accuracy>0.5", True)]
    assert len(bounds(tried, "--eval", path, "--require", floor, "--by", "region")) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "--eval", "use.csv"], "--require"),
        (["check", "--eval", "use.csv", "--require", "recall"], "in quotes"),
        (["check", "--eval", "use.csv", "--require", "recall>0.1", "--no-model"], "needs the model"),
        (["check", "--eval", "harmless.csv", "--require", "recall>0.1"], "undefined"),
        (["score", "use.csv", "--by", "town"], "region"),
        (["score", "use.csv", "--positive", "fine"], "no label 'fine'"),
        (["trial", "--eval", "use.csv", "--by", "town"], "no column 'town'"),
    ],
    ids=str,
)
def test_what_cannot_be_measured_is_refused(tried, tmp_path, path, arguments, cause):
    write_rows(tmp_path / "harmless.csv", [row for row in ROWS if row[1] == "bad"], HEADER)
    assert cause in tried.refusal(*arguments)
