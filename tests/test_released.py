"""All that a release offered still works: its options, JSON keys, signatures and workspaces."""

import json
import shutil

import pytest

from . import surface
from .conftest import ROOT, Despur

RELEASED = json.loads((ROOT / "tests/released/7f63142.json").read_text())


def test_every_command_and_option_is_still_there():
    now = surface.options()
    for name, (required, repeats, is_flag) in RELEASED["options"].items():
        assert now[name] in ([required, repeats, is_flag], [required, True, is_flag]), name
    commands = {name.split()[0] for name in RELEASED["options"]}
    assert [
        name for name in now.keys() - RELEASED["options"].keys() if now[name][0] and name.split()[0] in commands
    ] == []


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_every_public_call_takes_what_it_took(name):
    then, now = RELEASED["signatures"][name], surface.signatures()[name]
    by_position = [own for own in then if own[1] != "KEYWORD_ONLY"]
    assert now[: len(by_position)] == by_position
    assert [own for own in then if own not in now] == []
    assert [own for own in now if own not in then and "_empty" in own[2] and own[1] != "VAR_KEYWORD"] == []


def test_every_json_key_is_still_given(tmp_path):
    # The demo's list of risers is empty, since no word is tied to its shortcut. The keys of a riser show in `trial`.
    released = {key for key in RELEASED["keys"] if not key.startswith("demo.arms[].risers[]")}
    assert sorted(released - surface.json_keys(tmp_path)) == []


@pytest.mark.parametrize("lost", ["nothing", "the input", "the derived files"])
def test_a_workspace_that_the_release_wrote_opens_whole(tmp_path, lost):
    shutil.copytree(ROOT / "tests/released/7f63142", tmp_path / "old")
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
    assert old("export", "out.csv")["remedy"] == trial["recommended"]
    assert old("undo")["undone"] == ["balam"]


def test_stored_results_outlive_an_upgrade_where_their_model_is_not_at_hand(tmp_path):
    shutil.copytree(ROOT / "tests/released/7f63142", tmp_path / "old")
    old = Despur(tmp_path / "old/from-python")
    [stored] = old.workspace.glob("derived/*/scan-*.json")
    best = json.loads(stored.read_text())["candidates"][0]
    assert old("scan")["candidates"][0].items() >= best.items()
    assert old("show", "zorp")["relevance"] > 0
