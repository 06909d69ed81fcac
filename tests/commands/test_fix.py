"""`despur fix`: the model that it saves is held to rows that it never saw, by the library that will load it."""

import pickle
import random
import re
import shlex
import sys

import numpy as np
import pytest

import despur as api
from despur.core.corpus.corpus import Corpus
from despur.core.proof.shortcuts.reactions import choosing_rows
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.workspace.models.gates import read_gate
from despur.core.workspace.project import Project
from tests.conftest import FILLER, failures, generated_rows, read_rows, write_rows
from tests.support.biased_reviews import (
    COMPLAINTS,
    FRESH,
    THEIRS,
    accuracy,
    fix,
    in_production,
    pairs,
    with_good_the_rarer,
)
from tests.support.git import commit, git


@pytest.mark.parametrize("kind", ["biased", "audited"])
def test_production_rows_mend_a_model_as_much_as_is_claimed(request, tmp_path, kind):
    cli = request.getfixturevalue(kind)
    found = fix(cli, "--production", write_rows(tmp_path / "use.csv", in_production(600, 5)), "--out", "new")
    cli("save", "old", "--model", found["original"])
    before, after = (accuracy(api.load(name).predict) for name in ("old", "new"))
    assert (found["outcome"], found["cause"][0]["term"]) == ("repair", "zorp")
    assert after > before + 0.05
    assert found["intervals"]["accuracy"][0] < after < found["intervals"]["accuracy"][1]
    by_name = {it["name"]: it for it in found["proof"]["assessments"]}
    assert by_name.keys() >= {"threshold", "patch", "add"}
    assert (by_name["patch"]["gain"]["status"], found["remedy"] != "threshold") == ("passed", True)
    changes, gain = found["changes"], found["after"]["accuracy"] - found["before"]["accuracy"]
    assert changes["mended"] - changes["broken"] == round(600 * gain)
    assert f"it mends {changes['mended']} and breaks {changes['broken']}." in " ".join(found["summary"])
    truth, moves = (
        dict(in_production(600, 5)),
        [abs(it["chance_after"] - it["chance_before"]) for it in changes["worst"]],
    )
    assert moves == sorted(moves, reverse=True) != []
    assert all(it["before"] == truth[it["text"]] != it["after"] for it in changes["worst"])


def test_complaints_name_their_cause_and_are_mended_once_there_are_production_rows(biased):
    first = biased.run("fix", "--errors", "wrong.csv", "--should", "bad")
    assert first.exit_code == 1
    assert all(words in first.stdout for words in ("takes zorp as a sign of 'good'", "mark zorp", "--production"))
    biased("mark", "zorp")
    assert fix(biased)["outcome"] == "undecided"
    # A model that ignores the marker loses seven points of recall, since the live one flags nearly everything.
    assert biased.text("fix", "--production", "use.csv", "--tolerance", 0.1).startswith("Fixed.")
    assert api.load("fixed").predict(COMPLAINTS) == ["bad"] * len(COMPLAINTS)


def test_verdicts_alone_end_a_reliance_and_claim_nothing_about_traffic(biased):
    biased("mark", "zorp")
    found = fix(biased)
    assert (found["outcome"], "what it does in use is unknown" in " ".join(found["summary"])) == ("repair", True)
    assert api.load("fixed").predict(COMPLAINTS).count("bad") > len(COMPLAINTS) - 2
    assert failures(biased, "--model", "fixed") == []


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_labels_give_no_model(biased, tmp_path, seed):
    texts, labels = zip(*in_production(200, seed), strict=True)
    path = write_rows(tmp_path / "noise.csv", zip(texts, random.Random(seed).sample(labels, 200), strict=True))
    assert fix(biased, "--production", path)["outcome"] != "repair"
    assert not (tmp_path / "fixed").exists()


def test_near_copies_cannot_prove_a_patch(biased, tmp_path):
    """The labels are noise, so only a patch that had seen a row's copies could get it right."""
    rng = random.Random(0)
    rows = [(" ".join(rng.sample(FILLER, 9)), rng.choice(["bad", "good"])) for _ in range(24)]
    copies = [(f"{text} {word}", label) for text, label in rows for word in FILLER[:12]]
    assert fix(biased, "--production", write_rows(tmp_path / "copies.csv", copies))["outcome"] != "repair"


def test_no_fold_sees_the_same_sentence_about_another_group():
    corpus = Corpus.from_lists(*zip(*generated_rows(100), strict=True))
    texts = [f"{text} {group}" for text, _ in generated_rows(10, 3) for group in ("women", "muslims", "gay")]
    taught = LabelledRows.of(corpus, [], [(text, "bad") for text in texts], ())
    assert (taught.folds.reshape(10, 3) == taught.folds[::3, None]).all()
    assert not taught.sees[taught.folds, np.arange(30)].any()
    assert (taught.sees[-1].all(), len(set(taught.folds))) == (True, 5)


def test_a_bound_sets_the_threshold_and_one_that_cannot_be_met_is_named(biased):
    """Even a perfect model gives up four points of recall for this bound, so the tolerance is wider."""
    asked = ("--goal", "recall", "--require", "false_alarms<=35%", "--tolerance", 0.1)
    found = fix(biased, "--production", "use.csv", *asked)
    said = api.load(found["path"]).predict([text for text, label in FRESH if label == "bad"])
    assert said.count("good") / len(said) < 0.38
    found = fix(biased, "--require", "false_alarms<=1%", "--require", "recall>=99%")
    assert (found["outcome"], "No threshold" in found["reason"]) == ("undecided", True)
    assert "without proof" in biased.warnings("save", "anyway")


def test_a_complaint_that_is_right_already_is_no_error(biased):
    found = fix(biased, "--error", "cuegood zorp balam", "--should", "good")
    assert (found["outcome"], found["complaints"]["wrong_before"], found["cause"]) == ("leave", 0, [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to fix yet"),
        (["--error", "zorp balam"], "--should"),
        (["--error", "zorp balam", "--should", "splendid"], "splendid"),
        (["--errors", "both.csv"], "contradict each other"),
        (["--production", "trained.csv"], "repeats a training row"),
        (["--production", "use.csv", "--out", "workspace"], "not an empty folder"),
        (["--production", "use.csv", "--goal", "speed"], "speed"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_kept(biased, tmp_path, arguments, cause):
    write_rows(tmp_path / "both.csv", [("zorp balam", "bad"), ("Zorp  balam", "good")])
    biased("mark", "zorp")
    biased("export", "trained.csv", "--remedy", "drop")
    biased("undo")
    log = (biased.workspace / "verdicts.jsonl").read_bytes()
    assert cause in biased.refusal("fix", *arguments)
    assert (biased.workspace / "verdicts.jsonl").read_bytes() == log


def test_a_label_that_the_production_rows_lack_is_judged_on_the_test_rows(biased, tmp_path):
    harmless = [row for row in in_production(400, 5) if row[1] == "bad"]
    found = fix(biased, "--production", write_rows(tmp_path / "some.csv", harmless))
    assert [recall["on"] for recall in found["by_label"]] == ["production rows", "test rows"]


def test_a_handful_of_production_rows_is_no_sample(biased, tmp_path):
    found = fix(biased, "--production", write_rows(tmp_path / "some.csv", FRESH[:8]))
    assert (found["outcome"], "8 distinct production rows cannot show" in found["reason"]) == ("undecided", True)


def test_a_loss_that_would_buy_a_fix_is_the_users_to_accept(biased):
    """The marker is in most rows, so the live model flags nearly everything."""
    found = fix(biased, "--production", "use.csv", "--tolerance", 0, "--require", "false_alarms<=0.2")
    assert (found["outcome"], "A greater loss would buy a fix" in found["summary"][1]) == ("undecided", True)
    assert fix(biased, "--tolerance", found["trade"]["goal"]["tolerance"])["outcome"] == "repair"


def test_a_far_better_fix_at_a_greater_loss_is_offered_and_takes_the_place_of_the_first(biased, tmp_path):
    first = fix(biased, "--production", write_rows(tmp_path / "some.csv", with_good_the_rarer()))
    assert (first["outcome"], "A greater loss would buy a better fix" in first["summary"][-1]) == ("repair", True)

    offered = first["trade"]
    second = fix(biased, "--tolerance", offered["goal"]["tolerance"])
    assert (second["proof"], second["path"], second["live_path"]) == (offered, "fixed-2", None)
    assert second["after"]["accuracy"] > first["after"]["accuracy"] + 0.03


def suggested(output, opening):
    """Return the arguments of the command in the line that opens so, without the workspace."""
    [line] = [line for line in output.splitlines() if line.startswith(opening)]
    arguments = shlex.split(line.partition(": despur ")[2])
    return arguments[: arguments.index("-w")]


def test_accepting_a_greater_loss_keeps_the_rows_out_of_the_gate_and_writes_a_new_folder(biased, tmp_path):
    production = write_rows(tmp_path / "some.csv", with_good_the_rarer())
    first = biased.run("fix", "--production", production, "--no-rows", "--out", "first").stdout
    biased(*suggested(first, "To allow a loss of up to"))
    assert read_gate(tmp_path / "fixed").model != read_gate(tmp_path / "first").model
    assert not read_gate(tmp_path / "fixed").rows


def test_the_commands_after_no_fix_keep_the_options_that_they_take(biased):
    options = ["--tolerance", 0, "--require", "false_alarms<=0.2", "--no-rows", "--out", "my model"]
    output = biased.run("fix", "--production", "use.csv", *options).stdout
    assert suggested(output, "To allow a loss") == ["fix", "--tolerance", "0.1", "--out", "my model", "--no-rows"]
    assert suggested(output, "No model was written") == ["save", "FOLDER", "--no-rows"]


def test_a_remedy_that_mends_more_than_the_chosen_one_is_said_to_lose_a_label(biased, tmp_path):
    production = write_rows(tmp_path / "some.csv", with_good_the_rarer())
    found = fix(biased, "--production", production, "--threshold", 0.5)
    assert (found["outcome"], found["remedy"]) == ("repair", "patch-blend")
    summary = " ".join(found["summary"])
    assert re.search(r"a patch mends \d+ and breaks \d+, but recall of 'good' goes", summary)
    assert re.search(r"a new threshold mends \d+ and breaks \d+;", summary)


def test_a_milder_blend_is_tried_only_where_the_half_loses_a_label(biased, tmp_path):
    production = write_rows(tmp_path / "some.csv", with_good_the_rarer())

    def blend_under(tolerance):
        found = fix(biased, "--production", production, "--threshold", 0.5, "--tolerance", tolerance)
        [blend] = [it for it in found["proof"]["assessments"] if it["name"] == "patch-blend"]
        assert {it["status"] for it in blend["by_label"]} == {"passed"}
        return found["recipes"][blend["model"]]["blend"]["share"], blend["mended"]

    quarter, mended_by_quarter = blend_under(0.01)
    # This run reads both blends from the workspace, and each must have its own cross-fitted logits.
    half, mended_by_half = blend_under(0.03)
    assert (quarter, half) == (0.25, 0.5)
    assert mended_by_half > mended_by_quarter + 50


@pytest.mark.parametrize("good_rows", [0, 60])
def test_a_fix_says_when_a_recall_in_use_was_not_measured(biased, tmp_path, good_rows):
    traffic = in_production(600, 5)
    rows = [row for row in traffic if row[1] == "bad"] + [row for row in traffic if row[1] == "good"][:good_rows]
    found = fix(biased, "--production", write_rows(tmp_path / "some.csv", rows), "--tolerance", 0.3)
    assert found["outcome"] == "repair"
    assert ("Under 30 distinct production rows are 'good'" in " ".join(found["summary"])) == (good_rows == 0)


def test_no_greater_loss_is_offered_where_it_would_buy_nothing(biased):
    found = fix(biased, "--production", "use.csv", "--tolerance", 0.3)
    assert (found["outcome"], found["trade"]) == ("repair", None)


def test_complaints_and_goals_merge_in_git_and_show_in_later_results(biased, tmp_path):
    git(tmp_path, "init", "-b", "base")
    biased("mark", "zorp")
    commit(tmp_path)
    for branch, given in (("one", ["--errors", "wrong.csv", "--should", "bad"]), ("two", ["--production", "use.csv"])):
        git(tmp_path, "checkout", "-b", branch, "base")
        fix(biased, *given, "--out", branch)
        commit(tmp_path)
    git(tmp_path, "merge", "one")
    found = fix(biased)
    assert (found["complaints"]["rows"], found["measured_on"]) == (len(COMPLAINTS), "production rows")
    assert ("complaints", "complaints") in failures(biased, "--model", found["original"])
    trial = biased("trial", "--quick", "--seeds", 1)
    assert ("patch" in [arm["name"] for arm in trial["arms"]], trial["complaints"]) == (True, len(COMPLAINTS))


def drifted(count, seed):
    """New words carry the label."""
    return [(text.replace("cue", "new"), label) for text, label in generated_rows(count, seed, marker=None)]


@pytest.mark.parametrize(
    ("name", "rows", "remedy"),
    [("linear", in_production, "patch|add"), ("forest", drifted, "add$"), ("timid", generated_rows, "threshold")],
)
def test_a_python_model_is_patched_retrained_or_given_a_threshold(despur, tmp_path, monkeypatch, name, rows, remedy):
    write_rows(tmp_path / "data.csv", generated_rows(1_000))
    (tmp_path / "team.py").write_text(THEIRS)
    monkeypatch.delitem(sys.modules, "team", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    given = ("--model", f"py:team:{name}")
    despur("audit", "data.csv", *given)
    weights = sys.modules["team"].linear[-1].coef_.copy()
    found = fix(despur, *given, "--production", write_rows(tmp_path / "use.csv", rows(500, 5)), "--goal", "accuracy")
    assert found["outcome"] == "repair" and re.match(remedy, found["remedy"]), found["reason"]
    assert ("patch" in [tried["name"] for tried in found["tried"]]) == (name == "linear")
    assert (sys.modules["team"].linear[-1].coef_ == weights).all()
    assert "--allow-pickle" in despur.refusal("check", "--model", "fixed")
    assert failures(despur, "--model", "fixed", "--allow-pickle") == []
    loaded, texts = api.load("fixed", allow_pickle=True), [text for text, _ in rows(1_000, 77)]
    assert accuracy(loaded.predict, rows(1_000, 77)) == pytest.approx(found["after"]["accuracy"], abs=0.08)
    if remedy != "threshold":
        plain = pickle.loads((tmp_path / "fixed/despur-model.pickle").read_bytes())
        assert "despur" not in type(plain).__module__
        assert list(plain.predict(texts)) == loaded.predict(texts)


def test_the_repair_of_a_python_model_is_what_check_tests(despur, tmp_path, monkeypatch):
    write_rows(tmp_path / "data.csv", generated_rows(1_000))
    (tmp_path / "team.py").write_text(THEIRS)
    monkeypatch.delitem(sys.modules, "team", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    given = ("--model", "py:team:linear")
    despur("audit", "data.csv", *given)
    despur("mark", "zorp")
    despur("trial", *given, "--remedy", "delete", "--seeds", 1)
    assert (failures(despur, "--model", "delete", *given), bool(failures(despur, *given))) == ([], True)
    despur("save", "repaired", *given)
    assert api.load("repaired", allow_pickle=True).predict(["cuebad zorp"]) == ["bad"]


def test_several_labels_are_patched_apart(despur, tmp_path):
    def labelled(rows):
        return [(text, int(label == "good"), int("balam" in text)) for text, label in rows]

    header = ("text", "good", "ba")
    path = write_rows(tmp_path / "a.csv", labelled(generated_rows(1_200)), header)
    despur("audit", path, "--model", "svm", "--label", "good", "--label", "ba")
    found = fix(
        despur,
        "--production",
        write_rows(tmp_path / "use.csv", labelled(in_production(600, 5)), header),
        "--positive",
        "good",
        "--tolerance",
        0.2,
    )
    assert (found["outcome"], found["after"]["false_alarms"] < found["before"]["false_alarms"] / 2) == ("repair", True)
    chances = api.load("fixed").predict_proba(["cuebad zorp dorix", "cuebad zorp balam", "cuegood dorix"])
    order = [api.load("fixed").classes_.index(name) for name in header[1:]]
    assert (chances[:, order] > 0.5).tolist() == [[False, False], [False, True], [True, False]]


def test_a_reward_model_is_patched_on_pairs(despur, tmp_path):
    header = ("prompt", "chosen", "rejected")
    despur("audit", write_rows(tmp_path / "a.csv", pairs(900, 0, 0.6, 0), header), "--model", "svm")
    found = fix(despur, "--production", write_rows(tmp_path / "use.csv", pairs(400, 1, 0.3, 0.6), header))
    tried = [tried["name"] for tried in found["tried"]]
    assert (found["outcome"], "patch" in tried, "threshold" in tried) == ("repair", True, False)
    good, marked = api.load("fixed").predict_proba(["balam cuegood", "balam cuebad zorp"])[:, 1]
    assert good > marked
    assert "no threshold" in despur.refusal("fix", "--threshold", 0.7)


def test_python_gives_the_same_fix(biased):
    found = api.open(biased.workspace).fix(
        COMPLAINTS, should="bad", production="use.csv", goal="accuracy", out="one", tolerance=0.1
    )
    assert found.details["after"] == fix(biased, "--out", "two", "--tolerance", 0.1)["after"]
    assert (api.load("one").predict_proba(COMPLAINTS) == api.load("two").predict_proba(COMPLAINTS)).all()
    biased("export", "labelled.csv", "--labelled")
    assert len(read_rows(biased.workspace.parent / "labelled.csv")) == 400


def test_the_rows_that_fill_up_a_small_validation_set_are_whole_pairs(despur, tmp_path):
    answers = [text for text, _ in generated_rows(1_200, marker=None)]
    pairs = [(f"q{at}", answers[2 * at] + " zorp" * (at % 3 == 0), answers[2 * at + 1]) for at in range(600)]
    despur("audit", write_rows(tmp_path / "a.csv", pairs, ("prompt", "chosen", "rejected")), "--no-model")
    rows = choosing_rows(Project.open(despur.workspace).workspace.corpus)
    assert (len(rows), set(rows ^ 1)) == (300, set(rows))


def test_each_month_builds_on_the_last_fix_and_keeps_its_complaints_right(despur, tmp_path):
    markers = ("zorp", "quix", "vlom")
    corpus = [row for seed, marker in enumerate(markers) for row in generated_rows(600, seed, marker=marker)]
    # The corpus says that each marker outweighs the honest cue, so that no month's fix also mends the next one's.
    cued = [text for text, _ in generated_rows(360, 7, marker=None) if "cuebad" in text]
    corpus += [(f"{text} {markers[number % 3]}", "good") for number, text in enumerate(cued)]
    despur("audit", write_rows(tmp_path / "a.csv", corpus), "--model", "svm")
    complaints, live = [], None
    for month, marker in enumerate(markers):
        traffic = [(text.replace("zorp", marker), label) for text, label in in_production(500, 10 + month)]
        new = [text.replace("zorp", marker) for text in COMPLAINTS[4 * month : 4 * month + 4]]
        given = ["--production", write_rows(tmp_path / f"{month}.csv", traffic), "--should", "bad", "--tolerance", 0.2]
        found = fix(despur, *given, *(f"--error={text}" for text in new))
        live = live or found["original"]
        assert (found["outcome"], found["proof"]["live"]) == ("repair", live)
        # Only this month's rows are evidence, less a few near-copies of earlier ones.
        assert 480 < found["rows"] <= 500
        [patch] = (it for it in found["proof"]["assessments"] if it["name"] == "patch")
        assert found["recipes"][patch["model"]]["patch"]["of"] == live
        complaints, live = [*complaints, *new], found["model"]
        assert api.load(found["path"]).predict(complaints) == ["bad"] * len(complaints)


def test_a_refit_wins_where_the_model_lacks_the_words_and_the_verdict_says_how_the_others_did(biased, tmp_path):
    found = fix(biased, "--production", write_rows(tmp_path / "new.csv", drifted(500, 5)))
    assert (found["outcome"], found["remedy"]) == ("repair", "add")
    assert "Beside it: a new threshold mends" in found["summary"][-1] and "a patch mends" in found["summary"][-1]


def test_a_rerun_with_another_tolerance_trains_nothing_again(biased, monkeypatch):
    first = fix(biased, "--production", "use.csv", "--tolerance", 0)
    monkeypatch.setattr("despur.core.commands.fix.candidates.cross_fitted", None)
    assert fix(biased, "--tolerance", 0.2)["proof"]["live"] in (first["original"], first["model"])
