"""What earlier releases stored still opens, whole: workspaces, saved models, gates and manifests."""

import json
import shutil

import numpy as np
import pytest

import despur
from tests.conftest import ROOT, Despur, failures, generated_rows, write_rows

RELEASES = ("7f63142", "d3d5ebc", "10e94d4")
releases = pytest.mark.parametrize("release", RELEASES)


@releases
@pytest.mark.parametrize("lost", ["nothing", "the input", "the derived files"])
def test_a_workspace_that_the_release_wrote_opens_whole(tmp_path, release, lost):
    shutil.copytree(ROOT / "tests/stored/released" / release, tmp_path / "old")
    old, then = Despur(tmp_path / "old/workspace"), json.loads((tmp_path / "old/answers.json").read_text())
    if lost == "the input":
        (tmp_path / "old/rows.csv").unlink()
    if lost == "the derived files":
        shutil.rmtree(old.workspace / "derived")
    assert [{key: own[key] for key in ("term", "verdict", "note")} for own in old("filter")["verdicts"]] == then[
        "filter"
    ]["verdicts"]
    assert old("explain", "--row", 3)["score"] == pytest.approx(then["explain"]["score"], rel=1e-3)
    trial = old("history", 1)
    assert (trial["recommended"], trial["recipes"]) == (then["history"]["recommended"], then["history"]["recipes"])
    assert trial["arms"][1]["metrics"]["accuracy"].items() >= then["history"]["arms"][1]["metrics"]["accuracy"].items()
    assert old("show", "zorp")["rows"] == then["show"]["rows"]
    assert old("export", "out.csv", *["--remedy", "add"] * (not trial["recommended"]))["remedy"] == (
        trial["recommended"] or "add"
    )
    assert old("undo")["undone"] == [{"7f63142": "balam", "d3d5ebc": "dorix", "10e94d4": "dorix"}[release]]


def test_a_saved_model_and_a_manifest_of_the_last_release_still_work():
    folder = ROOT / "tests/stored/released/d3d5ebc"
    then = json.loads((folder / "answers.json").read_text())
    np.testing.assert_allclose(despur.load(folder / "saved").predict_proba(then["texts"]), then["saved"], atol=1e-6)
    masking = despur.TermFilter(folder / "masked.csv.manifest.json", action="mask")
    assert masking.fit_transform(["zorp dolam"]) == ["xxmask dolam"]


def test_stored_results_outlive_an_upgrade_where_their_model_is_not_at_hand(tmp_path):
    shutil.copytree(ROOT / "tests/stored/released/7f63142", tmp_path / "old")
    old = Despur(tmp_path / "old/from-python")
    [stored] = old.workspace.glob("derived/*/scan-*.json")
    best = json.loads(stored.read_text())["candidates"][0]
    assert old("scan")["candidates"][0].items() >= best.items()
    assert old("show", "zorp")["relevance"] > 0


def test_the_fixes_of_format_3_show_and_their_folder_loads_and_is_gated(tmp_path):
    shutil.copytree(ROOT / "tests/stored/released/10e94d4", tmp_path, dirs_exist_ok=True)
    old, then = Despur(tmp_path / "workspace"), json.loads((tmp_path / "answers.json").read_text())
    for now, stored in zip(old("history")["fixes"], then["fixes"], strict=True):
        assert now | {"changes": stored["changes"]} == now | stored
        assert now["changes"].items() >= stored["changes"].items()
        assert stored["reason"] in now["summary"][0]
    old("report", "report.html")
    assert "Kept: 6 complaints, 500 labelled production rows, the goal accuracy, the bound accuracy>=0.6." in " ".join(
        old.text("history").split()
    )
    np.testing.assert_allclose(despur.load("fixed").predict_proba(then["texts"]), then["saved"], atol=1e-6)
    # Its bound was kept on rows that it learned from, so that takes new ones.
    assert failures(old, "--model", "fixed") == [("eval", "accuracy>=0.6")]
    write_rows(tmp_path / "new.csv", generated_rows(200, 8))
    assert failures(old, "--model", "fixed", "--eval", "new.csv") == []
    old("save", "again", "--model", then["fixes"][1]["model"])
    np.testing.assert_allclose(despur.load("again").predict_proba(then["texts"]), then["saved"], atol=1e-6)
    # Without its stored weights, the patch is tuned again from its stored rows.
    shutil.rmtree(old.workspace / "derived")
    assert "tuned again" in old.warnings("save", "remade", "--model", then["fixes"][1]["model"])
    assert despur.load("remade").predict(then["texts"]) == despur.load("fixed").predict(then["texts"])
