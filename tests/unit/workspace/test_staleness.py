"""Nothing that is out of date passes for current."""

import os

import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import despur as api
from tests.conftest import generated_rows, read_rows, run_process, write_rows


@pytest.mark.parametrize("keeps_time", [False, True])
def test_an_input_that_was_sorted_gives_no_row_the_id_of_another(tmp_path, keeps_time):
    rows = [(f"{number:03}", *row) for number, row in enumerate(generated_rows(90))]
    path = write_rows(tmp_path / "a.csv", rows, ("id", "text", "label"))
    audit = api.audit(path, model=None)
    before = path.stat()
    audit.mark("zorp")
    write_rows(path, sorted(rows, key=lambda row: row[1]), ("id", "text", "label"))
    if keeps_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.warns(UserWarning, match="a.csv has changed"):
        audit.export("out.csv", "drop")
    assert list(read_rows(tmp_path / "out.csv")[0]) == ["text", "label"]
    with pytest.raises(api.InputError, match="shape cannot be kept"):
        audit.export("out.csv", "drop", as_input=True)


def test_a_trial_of_other_verdicts_says_so_and_is_exported_only_by_name(tried, tmp_path):
    assert tried("history", 1)["stale"] == []
    tried("mark", "zorp", "--as", "genuine")
    assert "despur mark" in tried.refusal("export", "out.csv", "--remedy", "drop")
    tried("mark", "balam")
    assert tried("history", 1)["stale"] == ["No longer spurious: zorp.", "Marked spurious since: balam."]
    tried("report", "report.html")
    shown = [tried.text("history"), tried.text("history", 1), (tmp_path / "report.html").read_text()]
    shown.append(tried.warnings("explain", "a", "--model", "delete"))
    assert all("out of date" in output for output in shown)
    assert "--round 1" in tried.refusal("export", "out.csv")
    assert tried("export", "out.csv", "--remedy", "drop")["terms"] == ["balam"]
    manifest = tried("export", "out.csv", "--round", 1)
    assert (manifest["terms"], manifest["round"], len(manifest["stale"])) == (["zorp"], 1, 2)


def test_a_changed_input_shows_in_json_in_the_report_and_at_the_gate(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(300)), "--no-model")
    despur("mark", "absent")
    assert "stale" not in despur("scan")
    write_rows(tmp_path / "a.csv", generated_rows(300, marker="absent"))
    reasons = ["The input a.csv has changed since the audit."]
    assert despur("scan")["stale"] == reasons
    assert despur("report", "r.html")["stale"] == reasons
    assert "a.csv has changed" in (tmp_path / "r.html").read_text()
    assert "has changed" in despur.refusal("check")


def test_a_refitted_model_is_not_given_the_old_one_s_figures():
    frame = pd.DataFrame(generated_rows(400), columns=["text", "label"])
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(frame["text"], frame["label"])
    audit = api.audit(frame, model=pipeline)
    accuracy = audit.summary["model"]["accuracy"]
    pipeline.fit(frame["text"], frame["label"].map({"good": "bad", "bad": "good"}))
    assert audit.explain("zorp cuegood").label == "good"
    with pytest.warns(UserWarning, match="has changed since the audit"):
        assert api.open(model=pipeline).summary["model"]["accuracy"] == pytest.approx(1 - accuracy)
    with pytest.warns(UserWarning, match="is not used"):
        api.open(model=lambda texts: None)


def test_an_edited_python_model_is_explained_afresh(tmp_path):
    source = "def rule(texts):\n    return [0.9 if {!r} in text else 0.2 for text in texts]\n"
    (tmp_path / "mine.py").write_text(source.format("zorp"))
    corpus = write_rows(tmp_path / "a.csv", generated_rows(200))
    assert run_process("audit", corpus, "--model", "py:mine:rule").returncode == 0
    (tmp_path / "mine.py").write_text(source.format("cuegood"))
    result = run_process("words", "--model", "py:mine:rule", "--top", 1)
    assert "cuegood" in result.stdout
    assert "zorp" not in result.stdout
    assert "has changed" in result.stderr
