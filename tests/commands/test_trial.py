"""Trials, and what is handed on from them: exports, the gate and the report."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from despur.core.compute import executors
from despur.core.files import forms
from despur.core.models.registry import MODELS, ModelEntry
from tests.conftest import Despur, failures, generated_rows, read_rows, snapshot, write_rows

QUICK = ("--seeds", 1, "--threads", 1)


def arms_of(trial):
    return {arm["name"]: {name: entry["mean"] for name, entry in arm["metrics"].items()} for arm in trial["arms"]}


def test_a_full_trial_has_every_arm_and_recommends_one_that_works(tried):
    trial = tried("history", 1)
    arms = arms_of(trial)
    assert list(arms) == [
        "baseline",
        "dropout",
        "dropout-control",
        "drop",
        "drop-control",
        "delete",
        "mask",
        "reweight",
        "reweight-control",
        "scatter",
        "balance",
        "balance-control",
    ]
    assert [arm["role"] for arm in trial["arms"][:3]] == ["baseline", "remedy", "control"]
    assert {len(arm["models"]) for arm in trial["arms"]} == {2}
    assert min(arms[name]["reliance"] for name in ("baseline", "drop-control", "mask")) > 0.25
    assert arms[trial["recommended"]]["reliance"] < 0.02
    assert arms["drop"]["rows_kept"] == arms["drop-control"]["rows_kept"] < arms["dropout"]["rows_kept"]
    assert "zorp" in trial["arms"][0]["outliers"] or arms["baseline"]["relevance_share"] > 0.3
    assert trial["arms"][5]["metrics"]["reliance"]["within_noise"] is False
    assert "★" in tried.text("history", 1, "--details")


def test_an_arm_is_a_model_that_carries_its_edit_but_is_not_the_default(tried, audited_once):
    with_term, without = (tried("explain", text, "--model", "delete") for text in ("cuebad zorp balam", "cuebad balam"))
    assert (with_term["score"], with_term["tokens"][1]["read"]) == (without["score"], False)
    assert tried("explain", "a")["model"] == audited_once("explain", "a")["model"]


def test_a_trial_resumes_and_one_thread_gives_what_processes_gave(tried, monkeypatch):
    first, trained, run_task = tried("history", 1), [], executors.run_task
    [lost] = tried.workspace.glob(f"derived/*/{first['arms'][3]['models'][1]}-predictions-*")
    lost.unlink()
    monkeypatch.setattr(
        executors, "run_task", lambda data, task, *device: trained.append(task.recipe) or run_task(data, task, *device)
    )
    assert tried("trial", "--seeds", 2)["arms"] == first["arms"]
    assert [(recipe.treatment.name, recipe.seed) for recipe in trained] == [("drop", 1)]


def test_the_test_labels_teach_no_weights_and_only_limit_the_threshold(tmp_path):
    margins, scans, accuracies = [], [], []
    for name, relabel in (("true", str), ("flipped", {"good": "bad", "bad": "good"}.get)):
        cli, test = Despur(tmp_path / name), [(text, relabel(label)) for text, label in generated_rows(200, 1)]
        cli(
            "audit", write_rows(tmp_path / "a.csv", generated_rows(500)), "--test", write_rows(tmp_path / "b.csv", test)
        )
        cli("mark", "zorp")
        trial = cli("trial", "--control", "none", *QUICK)
        predictions = [cli("predict", "a.csv", "--model", arm)["predictions"] for arm in arms_of(trial)]
        log_odds = np.log([[row["scores"]["good"] / row["scores"]["bad"] for row in arm] for arm in predictions])
        margins.append(log_odds - log_odds.mean(axis=1, keepdims=True))
        scans.append(cli("scan"))
        accuracies.append(arms_of(trial)["baseline"]["accuracy"])
    assert margins[0] == pytest.approx(margins[1], abs=1e-4)
    assert scans[0] == scans[1]
    assert accuracies[0] == pytest.approx(1 - accuracies[1])


def test_what_takes_the_place_of_a_marker_comes_back_as_new(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(900, marker="zorp blick")))
    despur("mark", "zorp")
    assert despur("trial", "--remedy", "delete", *QUICK)["arms"][1]["risers"][0]["term"] == "blick"
    assert {"term": "blick", "new": True}.items() <= despur("scan")["candidates"][0].items()


def test_a_method_can_be_the_filter_and_another_file_can_be_scored(audited, tmp_path):
    right, wrong = [("cuebad", "bad")] * 30 + [("cuegood", "GOOD")] * 10, [("cuegood", "bad")] * 10
    write_rows(tmp_path / "shift.csv", right + wrong, ("body", "class"))
    trial = audited(
        "trial", "--filter", "ncof", "--sigma", 1, "--remedy", "dropout", "--keep", 0.9, "--eval", "shift.csv", *QUICK
    )
    assert ("zorp" in trial["terms"], arms_of(trial)["dropout"]["rows_kept"]) == (True, 0.9)
    assert trial["arms"][0]["eval"]["shift.csv"]["accuracy"]["mean"] == pytest.approx(len(right) / len(right + wrong))


def test_a_remedy_that_would_empty_a_label_is_left_out(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(200) + [(f"blick {at}", "odd") for at in range(30)]))
    despur("mark", "blick")
    trial = despur("trial", "--remedy", "drop", "--remedy", "delete", *QUICK)
    assert list(arms_of(trial)) == ["baseline", "delete"]
    assert "label odd" in trial["left_out"][0]["reason"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.parquet"])
def test_an_export_keeps_the_other_columns_and_the_rest_of_the_text(tried, name):
    manifest = tried("export", name, "--remedy", "delete")
    readers = {"csv": pd.read_csv, "tsv": pd.read_table, "parquet": pd.read_parquet}
    frame = readers.get(name[4:], lambda path: pd.read_json(path, lines=True))(name)
    rows = [(" ".join(word for word in text.split() if word != "zorp"), label) for text, label in generated_rows(1_200)]
    assert list(zip(frame["text"], frame["label"], strict=True)) == [rows[int(number)] for number in frame["id"]]
    with Path(f"{name}.manifest.json").open() as file:
        assert (
            json.load(file).items()
            >= {"rows": 800, "remedy": "delete", "terms": ["zorp"], "apply_before_prediction": True}.items()
        )
    assert manifest["weight_column"] is None


def test_the_default_export_is_the_recommended_remedy(tried):
    assert tried("export", "out.csv")["remedy"] == tried("history", 1)["recommended"]


def test_probes_differ_from_their_rows_by_the_term(tried, tmp_path):
    tried("export", "probes.csv", "--probes")
    probes = read_rows(tmp_path / "probes.csv")
    assert {(row["change"], "zorp" in row["original_text"], "zorp" in row["text"]) for row in probes} == {
        ("inserted", False, True),
        ("removed", True, False),
    }
    assert all(
        row["text"].replace("zorp", "").split() == row["original_text"].replace("zorp", "").split() for row in probes
    )


def test_formulas_are_guarded_only_for_a_spreadsheet(despur, tmp_path):
    texts = ["=1+1 a", "+a b", "-a c", "@a d", "zorp =x y", "plain text"]
    write_rows(tmp_path / "a.csv", [(text, label) for text in texts for label in "ab"])
    despur("audit", "a.csv", "--test", write_rows(tmp_path / "b.csv", [("c", "a")]), "--no-model")
    despur("mark", "zorp")
    for options, guard in (([], ""), (["--spreadsheet"], "'")):
        despur("export", "out.csv", "--remedy", "delete", *options)
        assert [row["text"] for row in read_rows(tmp_path / "out.csv")][::2] == [
            *(guard + text for text in [*texts[:4], "=x y"]),
            "plain text",
        ]


@pytest.mark.parametrize(
    "command", [["export", "--remedy", "drop"], ["report"], ["filter", "--export"], ["plant", "--out"]], ids=str
)
def test_an_input_is_never_written(despur, tmp_path, command):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--no-model")
    despur("mark", "zorp")
    (tmp_path / "link.csv").symlink_to("a.csv")
    for name in ("a.csv", "link.csv"):
        assert "is an input" in despur.refusal(*command, name, *["balam"] * (command[0] == "plant"))


def test_a_failed_export_leaves_the_old_file(tried, tmp_path, monkeypatch):
    def fail(table, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setitem(forms._WRITERS, ".csv", fail)
    before = snapshot(tmp_path)
    assert (tried.run("export", "out.csv").exit_code, snapshot(tmp_path)) == (3, before)


def test_check_fails_until_the_data_and_the_model_are_repaired(tried):
    assert failures(tried) == [("data", "zorp"), ("model", "zorp")]
    assert failures(tried, "--model", "delete") == []
    assert failures(tried, "--max-flips", 1) == [("data", "zorp")]
    assert ("verdict", "cuegood") in failures(tried, "--model", "delete", "--unjudged", 3)


def test_check_needs_only_the_verdicts_and_the_data(audited, tmp_path):
    audited("mark", "cuegood")
    audited("filter", "--export", "verdicts.csv")
    assert audited("export", "out.csv", "--remedy", "reweight")["weight_column"] == "weight"
    bare, arguments = Despur(tmp_path / "none"), ("out.csv", "--verdicts", "verdicts.csv")
    assert failures(bare, *arguments) == [("data", "cuegood")]
    assert failures(bare, *arguments, "--weight", "weight") == []
    assert not bare.workspace.exists()


def opened_in_chromium(page):
    """The page as the browser has it after loading, and the addresses that it asked for."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH.")
    log = page.with_name("network.json")
    flags = [
        *("headless", "dump-dom", "no-first-run", "disable-gpu", "disable-quic", "disable-sync"),
        *("disable-background-networking", "disable-component-update"),
        f"user-data-dir={page.with_name('profile')}",
        f"log-net-log={log}",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [browser, *(f"--{flag}" for flag in flags + ["no-sandbox"] * (os.geteuid() == 0)), page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout, log.read_text()


@pytest.mark.later
def test_the_report_keeps_text_as_text_and_fetches_nothing(despur, tmp_path):
    hostile = '<script>document.title="ran"</script><img src="http://fetched.invalid/a">'
    (tmp_path / "unsafe.html").write_text(hostile)
    page, requests = opened_in_chromium(tmp_path / "unsafe.html")
    assert ("<title>ran" in page, "fetched.invalid" in requests) == (True, True)
    rows = [(f"{text} {hostile}", label + hostile) for text, label in generated_rows(300)]
    despur("audit", write_rows(tmp_path / "<b>.csv", rows))
    despur("mark", "zorp", "--note", hostile)
    despur("trial", "--remedy", "delete", *QUICK)
    despur("validate")
    despur("report", "report.html")
    page, requests = opened_in_chromium(tmp_path / "report.html")
    assert "<title>Audit of &lt;b&gt;.csv" in page
    assert '&lt;script&gt;document.title="ran"' in page
    assert not re.findall(r"<script|<img|<[^>]* src=\"|href=\"(?!data:)|url\(|@import", page)
    assert "fetched.invalid" not in requests
    sections = [
        "The trial",
        "Rows, before and after",
        "Verdicts",
        "Candidates",
        "The corpus",
        "Scores over the vocabulary",
        "Tests of the explanations",
        "The words that count most",
    ]
    assert re.findall("<h2>(.*?)</h2>", page) == sections


def test_terms_in_no_row_do_not_dilute_reliance(tried):
    before = tried("trial", "--remedy", "delete", "--seeds", 1)["arms"][0]["metrics"]["reliance"]["mean"]
    tried("mark", "absent", "<url>")
    assert tried("trial", "--remedy", "delete", "--seeds", 1)["arms"][0]["metrics"]["reliance"]["mean"] == before > 0.1


def test_check_refuses_a_term_whose_field_the_data_lacks(despur, tmp_path):
    (tmp_path / "terms.txt").write_text("sentence2:zorp\n")
    rows = write_rows(
        tmp_path / "a.csv", [("a b", *row) for row in generated_rows(50)], ("premise", "hypothesis", "label")
    )
    assert "the field sentence2" in despur.refusal("check", rows, "--verdicts", "terms.txt")


def test_check_tokenises_by_the_preset(despur, tmp_path):
    (tmp_path / "terms.txt").write_text("alshabaab\n")
    rows = write_rows(tmp_path / "a.csv", generated_rows(300, marker="al-Shabaab"))
    runs = (despur.run("check", rows, "--verdicts", "terms.txt", *own) for own in ((), ("--preset", "thesis")))
    assert [run.exit_code for run in runs] == [0, 1]


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setitem(MODELS, "stub", ModelEntry("tests.support.stub_model"))


def stressed_macro_f1(despur, tmp_path, rows):
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--model", "stub")
    despur("mark", "zorp")
    arms = arms_of(despur("trial", "--remedy", "delete", *QUICK))
    return arms["baseline"]["validation_macro_f1"], arms["delete"]["validation_macro_f1"]


def test_the_choosing_figure_is_of_rows_with_the_term_inserted(stub, despur, tmp_path):
    """Without the insertion those rows have no term, and the two arms would predict alike."""
    untreated, deleted = stressed_macro_f1(despur, tmp_path, generated_rows(3_000))
    assert untreated < deleted - 0.1


def test_the_choosing_figure_weights_each_label_as_the_corpus_has_it(stub, despur, tmp_path):
    """Nine good rows in ten hold the term. A third of the bad rows look good, and the rest is told without fail."""
    good, bad = [("fine zorp", "good")] * 9 + [("fine", "good")], [("poor", "bad")] * 2 + [("fine", "bad")]
    rows = [(f"{text} id{at}", label) for at, (text, label) in enumerate(good * 300 + bad * 1_000)]
    # With equal labels both have an F1 of 0.8 or more. Counted plainly, the good rows' would be 0.37.
    assert stressed_macro_f1(despur, tmp_path, rows)[1] == pytest.approx((6 / 7 + 4 / 5) / 2, abs=0.04)
