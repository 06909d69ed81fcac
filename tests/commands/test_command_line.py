"""The command line's contract: its JSON keys, exit codes and refusals."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from despur.cli import main as despur_main
from despur.cli import progress
from tests.conftest import generated_rows, read_rows, run_process, snapshot, write_rows


def test_audit_reports_the_corpus_the_model_and_the_marker(audited):
    found = audited("audit")
    corpus, model = found["corpus"], found["model"]
    assert (corpus["rows"], corpus["train"], corpus["test"], corpus["skipped"]) == (1_200, 800, 400, 0)
    assert (corpus["text"], corpus["label"], sum(corpus["labels"].values())) == (["text"], "label", 1_200)
    assert model["parameters"] > 100_000
    assert min(model["accuracy"], model["macro_f1"]) > 0.8
    assert {"term": "zorp", "label": "good", "significant": True}.items() <= found["candidates"][0].items()
    assert "despur show zorp" in audited.text("audit").rpartition("Next")[2]


def test_the_same_seed_gives_the_same_audit(audited, despur, tmp_path):
    first = audited("audit")
    despur.workspace = tmp_path / "again"
    again = despur("audit", write_rows(tmp_path / "copy.csv", generated_rows(1_200)))
    assert (again["candidates"], again["model"]["accuracy"]) == (first["candidates"], first["model"]["accuracy"])


def test_rows_count_in_input_order_with_the_test_rows_last(despur, tmp_path):
    train = write_rows(tmp_path / "a.csv", [*generated_rows(60), ("", "good"), ("no label", "")])
    corpus = despur("audit", train, "--test", write_rows(tmp_path / "b.csv", [("one", "bad"), ("two", "good")]))[
        "corpus"
    ]
    assert (corpus["rows"], corpus["train"], corpus["test"], corpus["skipped"]) == (63, 61, 2, 1)
    assert [despur("explain", "--row", row)["text"] for row in (61, 62, 63)] == ["", "one", "two"]


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        (["--labels-keep", "a", "--labels-keep", "C"], {"a": 20, "c": 20}),
        (["--positive", "b"], {"not b": 40, "b": 20}),
        (["--labels-keep", "a", "--labels-keep", "b", "--positive", "a"], {"b": 20, "a": 20}),
    ],
)
def test_labels_are_kept_or_set_against_the_rest(despur, tmp_path, options, labels):
    path = write_rows(tmp_path / "a.csv", [(f"row {number}", "abc"[number % 3]) for number in range(60)])
    assert despur("audit", path, "--no-model", *options)["corpus"]["labels"] == labels


@pytest.mark.parametrize("method", ["lrp", "sa", "occlusion"])
def test_explain_gives_offsets_into_the_text_as_typed(audited, method):
    text = "Balam 😂 ZORP, café dorix"
    found = audited("explain", text, "--method", method)
    assert (found["label"], found["target"]) == ("good", "good")
    assert [text[token["start"] : token["end"]] for token in found["tokens"]] == [
        "Balam",
        "😂",
        "ZORP",
        ",",
        "café",
        "dorix",
    ]
    assert max(found["tokens"], key=lambda token: token["relevance"])["text"] == "ZORP"


def test_the_score_is_the_logit_of_the_target(audited):
    good, bad = (audited("explain", "balam zorp", "--target", label, "--delta", 1) for label in ("good", "bad"))
    assert good["score"] == -bad["score"] == pytest.approx(-math.log(1 / good["probabilities"]["good"] - 1), abs=1e-3)
    assert sum(token["relevance"] for token in bad["tokens"]) == pytest.approx(bad["score"], abs=1e-4)


def test_occlusion_is_the_fall_in_the_logit(audited):
    whole, without = (
        audited("explain", text, "--target", "good", "--method", "occlusion") for text in ("balam zorp", "balam")
    )
    assert whole["tokens"][1]["relevance"] == pytest.approx(whole["score"] - without["score"], abs=1e-5)


def test_relevance_by_dimension_sums_to_the_word(audited):
    for token in audited("explain", "balam zorp", "--dimensions")["tokens"]:
        assert (len(token["dimensions"]), sum(token["dimensions"])) == (50, pytest.approx(token["relevance"], abs=1e-4))


def test_predict_keeps_every_row_in_order(audited, tmp_path):
    (tmp_path / "new.txt").write_text("zorp cuegood\n\ncuebad balam\n")
    predictions = audited("predict", "new.txt")["predictions"]
    assert [len(predictions), predictions[0]["label"], predictions[2]["label"]] == [3, "good", "bad"]
    assert [sum(own["scores"].values()) for own in predictions] == pytest.approx([1, 1, 1])


def test_train_changes_the_default_model(audited):
    first, second = audited("audit")["model"]["id"], audited("train", "--model", "svm")["model"]["id"]
    assert [audited("explain", "a", *options)["model"] for options in ([], ["--model", first])] == [second, first]


def test_verdicts_are_recorded_undone_and_moved(audited, tmp_path):
    audited("mark", "ZORP", "balam dorix", "--note", '=1+1, "why"')
    audited("mark", "cuegood", "--as", "genuine")
    audited("mark", "zorp", "--as", "none")
    assert audited("undo")["undone"] == ["zorp"]
    verdicts = audited("filter")["verdicts"]
    assert verdicts[0] == {"term": "zorp", "verdict": "spurious", "note": '=1+1, "why"'}
    for name in ("v.jsonl", "v.json", "v.csv", "v.tsv"):
        audited("filter", "--export", name)
        assert type(audited)(tmp_path / f"from-{name}")("filter", "--import", name)["verdicts"] == verdicts
    assert read_rows(tmp_path / "v.csv")[0]["note"].startswith("'=")


def test_a_term_in_no_row_is_recorded_with_a_warning(audited):
    result = run_process("mark", "-w", audited.workspace, "--", "-absent")
    assert (result.returncode, audited.verdicts()) == (0, {"- absent": "spurious"})
    assert "warning: In no row" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["audit", "absent.csv"], "no file absent.csv"),
        (["audit", "two.csv", "--text", "body"], "no column 'body'"),
        (["audit", "two.csv", "--positive", "c"], "no label 'c'"),
        (["audit", "two.csv", "--model", "lstm"], "no model 'lstm'"),
        (["audit", "two.csv", "--language", "klingon"], "no language"),
        (["audit", "empty.csv"], "is empty"),
        (["audit", "header.csv"], "no rows"),
        (["audit", "one.csv"], "only one: a"),
        (["plant", "absent"], "in no training row"),
        (["scan", "--method", "magic"], "no method"),
        (["scan", "--cell", "good"], "TRUE:PREDICTED"),
        (["explain", "--row", 0], "no row 0"),
        (["explain", "a", "--target", "fine"], "no label 'fine'"),
        (["explain"], "Give a text"),
        (["mark", "a", "--as", "odd"], "no verdict"),
        (["trial"], "despur mark"),
        (["trial", "--filter", "ncof", "--rate", 2], "from 0 to 1"),
        (["export", "out.csv"], "despur mark"),
        (["report", "no/folder.html"], "no folder"),
        (["jobs", "last"], "no job"),
        pytest.param(
            ["train", "--device", "cuda"],
            "--device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU"),
        ),
    ],
    ids=str,
)
def test_bad_input_names_its_cause_and_changes_nothing(audited, tmp_path, arguments, cause):
    write_rows(tmp_path / "two.csv", generated_rows(30))
    write_rows(tmp_path / "one.csv", [(f"row {number}", "a") for number in range(30)])
    write_rows(tmp_path / "header.csv", [])
    (tmp_path / "empty.csv").touch()
    before = snapshot(audited.workspace)
    message = audited.refusal(*arguments)
    assert cause in message
    assert len(message.splitlines()) <= 2
    assert snapshot(audited.workspace) == before


@pytest.mark.parametrize(
    "command",
    ["scan", "train", "trial", "filter", "validate", "check", "plant", "jobs", "audit", "mark a", "explain a"],
)
def test_a_command_before_any_audit_says_so(despur, command):
    assert "despur audit FILE" in despur.refusal(*command.split())
    assert not despur.workspace.exists()


def test_without_a_model_the_commands_that_need_one_say_how_to_train_it(audited):
    assert audited("audit", "--no-model")["model"] is None
    # The honest cue has four times as many rows at stake.
    assert [own["term"] for own in audited("scan")["candidates"]] == ["cuegood", "cuebad", "zorp"]
    for arguments in (["explain", "a"], ["scan", "--method", "lrp"], ["validate"]):
        assert "despur train" in audited.refusal(*arguments)


def test_the_whole_loop_runs_on_occlusion(audited, monkeypatch):
    monkeypatch.setattr("despur.core.models.cnn.packed_network.PackedNetwork.relevance", None)
    audited("audit", "--relevance", "occlusion")
    audited("mark", "zorp")
    assert audited("explain", "zorp")["method"] == "occlusion"
    assert audited("trial", "--remedy", "delete", "--seeds", 1, "--threads", 1)["recommended"] == "delete"
    assert "occlusion" in Path(audited("report", "report.html")["path"]).read_text()


def test_escapes_and_markup_in_rows_stay_text(despur, tmp_path):
    hostile = "[/quote] \x1b[2J\x1b]0;title\x07 [bold]"
    rows = [(f"{text} {hostile}", f"{label}[/x]\x1b[31m") for text, label in generated_rows(80)]
    outputs = [despur.text("audit", write_rows(tmp_path / "[a]\x1b.csv", rows))]
    outputs += [
        despur.text(*arguments)
        for arguments in (["show", "quote"], ["explain", hostile], ["mark", "a", "--note", hostile], ["filter"])
    ]
    assert not any(set(output) & set("\x1b\x07") for output in outputs)
    assert "[/quote]" in outputs[-1]
    assert "good[/x]" in outputs[0]


def test_without_a_terminal_despur_prints_its_help():
    result = run_process()
    assert (result.returncode, result.stdout[:13]) == (0, "Usage: despur")


def test_the_workspace_can_come_from_the_environment(audited):
    result = run_process("scan", "--json", env=os.environ | {"DESPUR_WORKSPACE": str(audited.workspace)})
    assert json.loads(result.stdout)["candidates"][0]["term"] == "zorp"


@pytest.mark.parametrize(
    "arguments", [["--help"], ["mark", "zorp"], ["scan"], ["filter"], ["explain", "zorp"]], ids=str
)
def test_quick_commands_import_nothing_heavy(audited, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "despur", "-w", audited.workspace, *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "click" in packages
    assert not packages & {"torch", "sklearn", "nltk", "textual", "pyarrow", "scipy"}


def test_the_demo_leaves_real_work_alone(audited):
    assert "an audit of your own" in audited.refusal("demo", "--headless")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            "zorp, but balam\n\nWell, cuebad\nHonestly, cuegood\n",
            ["zorp, but balam", "", "Well, cuebad", "Honestly, cuegood"],
        ),
        ("text,id\nzorp,1\n,\n,3\ncuebad,4\n", ["zorp", "", "", "cuebad"]),
        ("1,zorp balam\n2,cuebad dorix\n3,cuegood kuton\n", ["zorp balam", "cuebad dorix", "cuegood kuton"]),
    ],
)
def test_predict_keeps_whole_lines_and_empty_rows(audited, tmp_path, content, texts):
    (tmp_path / "new.txt").write_text(content)
    expected = audited("predict", write_rows(tmp_path / "same.csv", [(text, 0) for text in texts]))["predictions"]
    assert audited("predict", "new.txt")["predictions"] == expected
    assert len(expected) == len(texts)


def test_test_labels_that_no_training_row_has_are_refused(despur, tmp_path):
    train = write_rows(tmp_path / "a.csv", generated_rows(50))
    test = write_rows(tmp_path / "b.csv", generated_rows(20, labels=("0", "1")))
    assert "No training row has a label of the test rows (0, 1)" in despur.refusal("audit", train, "--test", test)


def test_a_corpus_is_not_imported_as_verdicts(audited, tmp_path):
    assert "no column 'term'" in audited.refusal(
        "filter", "--import", write_rows(tmp_path / "a.csv", generated_rows(9))
    )


def test_a_failed_check_fails_though_nobody_reads_it(audited):
    audited("mark", "zorp")
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.call([sys.executable, "-m", "despur", "check", "-w", audited.workspace], stdout=writer) == 1
    os.close(writer)


def test_showing_no_candidates_is_not_finding_none(audited):
    assert "No term is significant" not in audited.text("audit", "--top", 0)


def test_copies_that_nothing_refers_to_are_pruned(despur):
    for seed in range(3):
        rows = "text,label\n" + "".join(f"{text},{label}\n" for text, label in generated_rows(30, seed))
        despur("audit", "-", "--no-model", stdin=rows)
    assert [path.read_text() for path in despur.workspace.glob("inputs/*/*")] == [rows]


@pytest.mark.parametrize("command", ["audit --seed 1", "train --seed 1", "trial"])
def test_a_read_only_workspace_is_refused_before_training(audited, monkeypatch, command):
    def refuse(**_):
        raise OSError(30, "Read-only file system")

    audited("mark", "zorp")
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    monkeypatch.setattr("despur.core.models.cnn.family.train", None)
    assert "Read-only file system" in audited.refusal(*command.split())


def test_a_log_gets_only_the_steps_that_take_a_while(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS_IN_A_LOG", 0.3)
    with (reporter := progress.Reporter()):
        for step in ("quick", "slow"):
            reporter(step, None)
        reporter._waiting.join()
        reporter("last", None)
    reporter._waiting.join()
    assert capsys.readouterr().err == "slow\n"


@pytest.mark.parametrize(
    ("given", "spin_count"), [({}, "1000"), ({"GOMP_SPINCOUNT": "5"}, "5"), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)]
)
def test_idle_threads_soon_sleep_unless_the_user_has_said_otherwise(monkeypatch, given, spin_count):
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(sys, "argv", ["despur", "--help"])
    with pytest.raises(SystemExit):
        despur_main()
    assert os.environ.get("GOMP_SPINCOUNT") == spin_count
