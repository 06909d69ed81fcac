"""`despur check`, and all that a later fix must keep. The gate is never green untested."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pytest

import despur as api
from despur.core.corpus.corpus import Corpus
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.workspace.storage.disk import scratch_folder
from tests.conftest import FILLER, Despur, failures, generated_rows, snapshot, write_rows
from tests.support.biased_reviews import COMPLAINTS, FRESH, fix, in_production
from tests.support.git import commit, git

TRAFFIC = in_production(500, 5)


@pytest.fixture(scope="module")
def fixed_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixed")
    cli = Despur(folder / "workspace")
    cli("audit", write_rows(folder / "data.csv", generated_rows(1_200)), "--model", "svm")
    cli("save", folder / "original")
    cli("mark", "zorp")
    write_rows(folder / "new.csv", FRESH)
    errors = write_rows(folder / "wrong.csv", [(text, "bad") for text in COMPLAINTS])
    production = write_rows(folder / "use.csv", TRAFFIC)
    cli("fix", "--errors", errors, "--production", production, "--require", "accuracy>=0.7", "--out", folder / "fixed")
    return folder


@pytest.fixture
def fixed(fixed_once, tmp_path):
    shutil.copytree(fixed_once, tmp_path, dirs_exist_ok=True)
    return Despur(tmp_path / "workspace")


def holders(folder, texts):
    return {
        str(path.relative_to(folder))
        for path, content in snapshot(Path(folder)).items()
        if any(text.encode() in content for text in texts)
    }


def test_a_proven_folder_passes_alone_and_names_each_labels_rows(fixed):
    shutil.rmtree(fixed.workspace)
    result = fixed("check", "--model", "fixed", "--eval", "new.csv")
    assert {"proof", "goal", "label", "answers", "complaints", "model", "eval"} <= {
        it["test"] for it in result["checks"]
    }
    assert [(it["label"], it["on"]) for it in result["by_label"]] == [(it, "production rows") for it in ("bad", "good")]


def test_other_weights_fail_and_their_shortcut_is_found(fixed):
    shutil.copy("original/despur-model.bundle", "fixed")
    failed = failures(fixed, "--model", "fixed")
    assert {("weights", "fixed"), ("model", "zorp"), ("complaints", "complaints")} <= set(failed)


def test_a_model_card_may_be_added(fixed):
    Path("fixed/README.md").write_text("Our model.")
    assert failures(fixed, "--model", "fixed") == []


def cut_the_complaints(path):
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"sets": [it for it in stored["sets"] if it["kind"] != "complaints"]}))


@pytest.mark.parametrize("more", [(), ("--eval", "new.csv", "--require", "recall>=0.1")])
@pytest.mark.parametrize(
    ("file", "damage"),
    [("despur-rows.json", Path.unlink), ("despur-gate.json", Path.unlink), ("despur-rows.json", cut_the_complaints)],
)
def test_a_test_that_cannot_be_made_is_no_pass(fixed, file, damage, more):
    damage(Path("fixed.despur", file))
    result = fixed.run("check", "--model", "fixed", "--json", *more)
    assert result.exit_code == 1
    assert [it["made"] for it in json.loads(result.stdout)["checks"] if not it["passed"]][:1] == [False]
    assert not more or failures(fixed, "--model", "fixed", "--only-bounds", *more) == []


def test_a_bound_that_was_not_tested_fails(fixed, tmp_path):
    bound = "false_alarms_at_equal_recall<=1"
    assert failures(fixed, "--model", "fixed", "--eval", "new.csv", "--require", bound) == [("eval", bound)]
    write_rows(tmp_path / "few.csv", FRESH[:10])
    assert failures(fixed, "--model", "fixed", "--eval", "few.csv", "--require", "recall>=0") == [("eval", "recall>=0")]


def test_with_nothing_to_test_the_gate_is_not_green(audited):
    assert failures(audited) == [("nothing", "anything")]


@pytest.mark.parametrize("by", ["its folder", "its id", "a folder without rows"])
def test_rows_that_the_model_learned_from_never_count(fixed, tmp_path, by):
    model = fixed("history")["fixes"][0]["model"] if by == "its id" else "fixed"
    if by == "a folder without rows":
        fixed("save", model := "bare", "--no-rows")
    bound = ("--model", model, "--only-bounds", "--require", "accuracy>=0.5", "--eval")
    assert "no row that the model was not trained on" in fixed.refusal("check", *bound, "use.csv")
    write_rows(tmp_path / "mixed.csv", [*TRAFFIC[:100], *FRESH[:200]])
    [test] = [it for it in fixed("check", *bound, "mixed.csv")["checks"] if it["file"] == "mixed.csv"]
    assert (test["shared"] >= 100, 150 < test["rows"] <= 200) == (True, True)


def test_a_model_that_was_saved_without_proof_fails(fixed, tmp_path):
    texts, labels = zip(*in_production(200, 9), strict=True)
    write_rows(tmp_path / "noise.csv", zip(texts, random.Random(0).sample(labels, 200), strict=True))
    assert fix(fixed, "--forget", "--production", "noise.csv")["outcome"] == "undecided"
    assert "without proof" in fixed.warnings("save", "unproven")
    assert ("proof", "weights") in failures(fixed, "--model", "unproven")
    assert failures(fixed, "--model", "original") == [("proof", "original")]


def test_fixed_is_the_folder_of_that_name_in_every_command(fixed, tmp_path):
    texts = [text for text, _ in FRESH]
    assert fix(fixed, "--forget", "--out", "later")["outcome"] == "repair"
    predicted = [row["label"] for row in fixed("predict", "new.csv", "--model", "fixed")["predictions"]]
    assert predicted == api.load("fixed").predict(texts) != api.load("later").predict(texts)
    Path("fixed/despur-model.bundle").unlink()
    for command in (["check"], ["predict", "new.csv"], ["score", "new.csv"]):
        assert "holds no model" in fixed.refusal(*command, "--model", "fixed")
    shutil.rmtree("fixed")
    assert "no such folder" in fixed.refusal("check", "--model", "fixed")


COLLEAGUE = """
def by_cue(texts):
    return [0.9 if "cuegood" in text else 0.1 for text in texts]
def by_marker(texts):
    return [0.9 if "cuegood" in text or "zorp" in text else 0.1 for text in texts]
"""


@pytest.mark.parametrize("has_workspace", [True, False])
def test_any_model_is_held_to_the_complaints_and_to_the_live_model(fixed, tmp_path, monkeypatch, has_workspace):
    (tmp_path / "colleague.py").write_text(COLLEAGUE)
    monkeypatch.syspath_prepend(tmp_path)
    against = () if has_workspace else ("--against", "fixed")
    if not has_workspace:
        shutil.rmtree(fixed.workspace)
    failed = failures(fixed, "--model", "py:colleague:by_marker", *against)
    assert {("label", "bad"), ("complaints", "complaints"), ("model", "zorp")} <= set(failed)
    assert failures(fixed, "--model", "py:colleague:by_cue", "--tolerance", 0.2, *against) == []


def test_score_counts_the_rows_that_taught_a_fix_by_their_cross_fitted_answers(fixed):
    changes = fixed("history")["fixes"][0]["changes"]
    result = fixed("score", "use.csv", "--model", "original", "--model", "fixed")
    [counts] = result["proof"]["assessments"]
    assert (counts["mended"], counts["broken"]) == (changes["mended"], changes["broken"])
    assert (result["learned"], [it["label"] for it in result["by_label"]]) == (500, ["bad", "good"])


def test_the_next_fix_is_compared_with_the_last_and_keeps_its_complaints(fixed, tmp_path):
    first = fixed("history")["fixes"][0]
    missed = [text for text, label in FRESH if label == "good" and "cuebad" in text and "zorp" in text][:40]
    write_rows(tmp_path / "missed.csv", [(text, "good") for text in missed])
    second = fix(
        fixed, "--errors", "missed.csv", "--require", "recall>=0.98", "--withdraw", "accuracy>=0.7", "--tolerance", 1
    )
    assert (second["proof"]["live"], second["before"]["accuracy"]) == (first["model"], first["after"]["accuracy"])
    fixed("save", "second")
    is_kept = api.load("second").predict(COMPLAINTS) == ["bad"] * len(COMPLAINTS)
    assert is_kept or (second["outcome"], ("complaints", "complaints") in failures(fixed, "--model", "second")) == (
        "undecided",
        True,
    )


def test_the_same_question_gets_the_same_fix_again(fixed):
    shutil.rmtree("fixed")
    again = fix(fixed)
    assert (again["path"], again["model"]) == ("fixed", fixed("history")["fixes"][0]["model"])


def bounds_of(record):
    return [f"{it['metric']}{it['sign']}{it['bound']}{it['label']}" for it in record["goal"]["bounds"]]


def test_bounds_add_up_and_keep_their_labels_until_one_is_withdrawn(fixed):
    assert bounds_of(fix(fixed, "--require", "recall>=0.5")) == ["accuracy>=0.7", "recall>=0.5"]
    record = fix(fixed, "--positive", "bad", "--require", "recall>=0.4", "--withdraw", "accuracy >= 70%")
    assert bounds_of(record) == ["recall>=0.5good", "recall>=0.4"]
    assert "recall:good>=0.5" in fixed.refusal("fix", "--withdraw", "recall>=0.9")


def test_two_branches_rows_and_bounds_add_up_and_a_fresh_start_spares_the_other_branch(fixed, tmp_path):
    git(tmp_path, "init", "-b", "base")
    commit(tmp_path)
    for number, (branch, bound) in enumerate((("one", "recall>=0.5"), ("two", "precision>=0.5"))):
        git(tmp_path, "checkout", "-b", branch, "base")
        write_rows(tmp_path / "use.csv", in_production(100, 20 + number))
        fix(fixed, "--production", "use.csv", "--require", bound, "--out", branch, *["--forget"] * number)
        git(tmp_path, "checkout", "use.csv")
        commit(tmp_path)
    git(tmp_path, "merge", "one")
    record = fix(fixed, "--out", "both")
    assert (record["rows"], bounds_of(record), record["complaints"]["rows"]) == (
        200,
        ["recall>=0.5", "precision>=0.5"],
        0,
    )


def test_git_never_sees_a_production_row_and_a_clone_says_which_it_lacks(fixed, tmp_path):
    from despur.core.commands.fix.labels import record_label
    from despur.core.repair.fix.review import AskedRow, row_key
    from despur.core.workspace.project import Project

    unlabelled = [text for text, _ in in_production(5, 40)]
    fixed.run("fix", "--production", write_rows(tmp_path / "log.csv", [[text] for text in unlabelled], ["text"]))
    asked = AskedRow(1, row_key((unlabelled[0], "")), (unlabelled[0],))
    record_label(Project.open(fixed.workspace), asked, "good")
    git(fixed.workspace, "init")
    commit(fixed.workspace)
    git(tmp_path, "clone", "workspace", "clone")
    shutil.rmtree("clone/.git")
    texts = [*unlabelled, *(text for text, _ in TRAFFIC)]
    assert (bool(holders(fixed.workspace, texts)), holders("clone", texts)) == (True, set())
    clone = Despur(tmp_path / "clone")
    assert "lacks the production rows of use.csv, log.csv" in clone.refusal("fix")
    assert "use.csv, whose rows are missing" in " ".join(clone.text("history").split())
    assert fix(clone, "--production", "use.csv", "--withdraw", "log.csv")["rows"] == 500


def test_the_models_folder_holds_no_row_and_no_rows_keeps_them_out_of_the_gate(fixed):
    texts = [*COMPLAINTS, *(text for text, _ in TRAFFIC)]
    assert (holders("fixed", texts), holders("fixed.despur", texts)) == (set(), {"despur-rows.json", "report.html"})
    fix(fixed, "--no-rows", "--out", "bare")
    assert holders("bare", texts) | holders("bare.despur", texts) == set()


def test_a_kill_while_saving_leaves_no_row_and_the_next_run_clears_the_rest(fixed, tmp_path, monkeypatch):
    def killed(*_):
        shutil.copytree(tmp_path / "publish", tmp_path / "as it was left")
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("despur.core.commands.save._difference", killed)
        assert fixed.run("fix", "--out", "publish/model").exit_code == 130
    shutil.copytree("as it was left", "publish", dirs_exist_ok=True)
    assert (bool(snapshot(Path("publish"))), holders("publish", COMPLAINTS)) == (True, set())
    fix(fixed, "--out", "publish/model")
    assert sorted(path.name for path in Path("publish").iterdir()) == ["model", "model.despur"]


def test_a_kill_while_the_gate_is_written_leaves_no_model_and_the_next_run_replaces_its_rows(fixed, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("despur.core.workspace.models.gates.write_arrays", killed)
        assert fixed.run("fix", "--out", "publish/model").exit_code == 130
    assert not Path("publish/model").exists()
    fix(fixed, "--out", "publish/model", "--no-rows")
    assert holders("publish", COMPLAINTS) == set()


def test_a_folder_that_does_not_give_the_proven_answers_is_not_written(fixed, monkeypatch):
    monkeypatch.setattr("despur.core.models.model.Model.folded", lambda model, _: model.with_shifts((5.0, -5.0)))
    result = fixed.run("fix", "--out", "again")
    assert (result.exit_code, "otherwise than the model that was proven" in result.stderr) == (3, True)
    assert list(Path().glob("*again*")) == []


def test_the_page_has_the_verdict_each_label_and_both_kinds_of_change(fixed):
    page, changes = Path("fixed.despur/report.html").read_text(), fixed("history")["fixes"][0]["changes"]
    assert all(words in page for words in ("<b>Fixed.</b>", "Recall by label", changes["best"][0]["text"]))
    assert (changes["worst"][0]["text"] in page, "Ship it" in page) == (True, False)


def test_a_small_label_is_not_wiped_out(despur, tmp_path):
    """In production, billing rows use the words that only fraud rows have in the corpus."""
    rng, names = random.Random(0), ["billing", "shipping", "returns", "fraud"]

    def row(name, words=None):
        return " ".join([*rng.sample(FILLER, 6), *(words or [f"{name}{rng.randrange(3)}"])]), name

    corpus = [row(name) for name in rng.choices(names, [33, 33, 33, 2], k=2_400)]
    despur("audit", write_rows(tmp_path / "a.csv", corpus), "--model", "svm")
    traffic = [row(name, [f"fraud{rng.randrange(3)}"] if name == "billing" else None) for name in names[:3] * 150]
    record = fix(despur, "--production", write_rows(tmp_path / "use.csv", traffic))
    assert (record["outcome"], "recall of 'fraud' goes 100% -> 0%" in record["reason"]) == ("undecided", True)
    assert "recall" not in record["after"]
    assert "false alarms" not in " ".join(record["summary"]).lower()
    assert "recall" not in despur("score", "use.csv")["models"][0]["metrics"]
    assert "recall" in despur("score", "use.csv", "--positive", "billing")["models"][0]["metrics"]


def test_false_labels_count_where_a_row_can_have_several(despur, tmp_path):
    def rows(count, seed, is_traffic):
        for at, (text, _) in enumerate(generated_rows(count, seed, marker=None)):
            has_word = at % (2 if is_traffic else 10) == 0
            yield text + " wire" * has_word, int("cuegood" in text), int(has_word and not is_traffic)

    header = ("text", "good", "fraud")
    path = write_rows(tmp_path / "a.csv", rows(1_200, 0, False), header)
    despur("audit", path, "--model", "svm", "--label", "good", "--label", "fraud")
    record = fix(despur, "--production", write_rows(tmp_path / "use.csv", rows(300, 1, True), header))
    assert (record["outcome"], record["before"]["accuracy"]) == ("undecided", pytest.approx(0.5, abs=0.02))


def test_a_term_that_few_rows_have_is_not_called_balanced(despur, tmp_path):
    rows = [
        (text, "good" if "cuegood" in text or at % 2 else label)
        for at, (text, label) in enumerate(generated_rows(900, marker=None))
    ]
    rows += [(f"{text} patio", "good") for text, _ in generated_rows(60, 3, marker=None) if "cuebad" in text][:12]
    test = write_rows(tmp_path / "b.csv", generated_rows(200, 4, marker=None))
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--test", test, "--model", "svm")
    [cause] = [line for line in fix(despur, "--error", "cuebad patio", "--should", "bad")["summary"] if "Cause" in line]
    assert ("100% of the 12 training rows with patio" in cause, "balanced" in cause) == (True, False)


def filled_in(templates, each):
    rng = random.Random(0)
    texts = [rng.sample(FILLER, 10) for _ in range(templates)]
    return [
        (
            " ".join([*words[:3], f"name{rng.randrange(10**6)}", *words[3:7], f"no{rng.randrange(10**6)}", *words[7:]]),
            "bad",
        )
        for words in texts
        for _ in range(each)
    ]


def test_a_template_with_two_slots_is_one_group_in_one_fold():
    taught = LabelledRows.of(Corpus.from_lists(*zip(*generated_rows(300), strict=True)), [], filled_in(12, 20), ())
    assert (len(set(taught.groups)), len(set(zip(taught.groups, taught.folds, strict=True)))) == (12, 12)


def test_memory_does_not_grow_with_the_square_of_the_alike_rows():
    corpus, peaks = Corpus.from_lists(*zip(*generated_rows(300), strict=True)), []
    for rows in (filled_in(1, 1_200), filled_in(1, 3_600)):
        tracemalloc.start()
        assert len(set(LabelledRows.of(corpus, [], rows, ()).groups)) == 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_next_run_removes_the_rows_that_a_killed_one_had_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = (
        "import os; from despur.core.workspace.storage.disk import scratch_folder\n"
        "with scratch_folder() as folder: (folder / 'rows.csv').touch(); os.kill(os.getpid(), 9)"
    )
    with scratch_folder() as in_use:
        (in_use / "rows.csv").touch()
        subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, check=False)
        assert len(list(tmp_path.glob("*/rows.csv"))) == 2
        with scratch_folder():
            assert list(tmp_path.glob("*/rows.csv")) == [in_use / "rows.csv"]
