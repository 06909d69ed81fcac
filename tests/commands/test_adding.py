"""The remedies that add rows, a remedy for each term, and models that are taken away."""

import json
import random
import shutil

import numpy as np
import pytest

import despur as api
from tests.conftest import FILLER, Despur, generated_rows, read_rows, write_rows

GROUPS = ["women", "muslims", "immigrants", "jews"]


def copies(text, members):
    return api.repair([text], ["a"], [f"<set:own={'|'.join(members)}>"], "swap")["text"][1:]


@pytest.mark.parametrize(
    ("text", "members", "wanted"),
    [
        ("A woman and the women", ["woman", "women", "immigrant", "immigrants"], ["An immigrant and the immigrants"]),
        ("I met an African.", ["african", "european"], ["I met a European."]),
        ("Women, WOMEN and women", ["women", "jews"], ["Jews, JEWS and jews"]),
        ("We like Muslims", ["muslims", "women"], ["We like women"]),
        ("gay people and a gay bar", ["gay", "deaf"], ["deaf people and a deaf bar"]),
        ("the women", ["women", "man"], []),
        ("women and zorps", ["women", "jews", "zorps"], ["jews and zorps"]),
        ("an oslo hotel", ["oslo", "paris"], ["a paris hotel"]),
    ],
)
def test_a_swap_keeps_number_case_and_article_and_puts_in_no_unknown_name_of_a_group(text, members, wanted):
    assert copies(text, members) == wanted


def biased(count=1_500):
    """Women are named mostly in bad rows, and other groups in good ones. A footer is in good rows."""
    rng = random.Random(0)
    for number, (text, label) in enumerate(generated_rows(count)):
        group = "women" if (rng.random() < 0.9) == (label == "bad") else rng.choice(GROUPS[1:])
        yield number, f"{text} {group}" if rng.random() < 0.4 else text, label


@pytest.fixture(scope="module")
def biased_once(tmp_path_factory):
    cli = Despur((folder := tmp_path_factory.mktemp("biased")) / "workspace")
    cli("audit", write_rows(folder / "data.csv", biased(), ("id", "text", "label")), "--model", "svm")
    cli("set", "groups", *GROUPS)
    cli("mark", "<set:groups>", "zorp")
    return cli


@pytest.fixture
def marked(biased_once, tmp_path):
    return biased_once.copied_to(tmp_path / "workspace")


def gap(model):
    """How much likelier women make a text bad than another group does."""
    one, other = (model.predict_proba([f"{word} {group}" for word in FILLER])[:, 0].mean() for group in GROUPS[:2])
    return one - other


def test_the_default_trial_swaps_and_mixes_and_the_saved_models_show_it(marked):
    trial = marked("trial", "--seeds", 1)
    assert [own["name"] for own in trial["arms"]][-2:] == ["swap", "mixed"]
    assert [own["name"] for own in trial["not_suited"]] == ["add", "patch", "threshold"]
    assert marked("check", "--model", "mixed")["passed"]
    assert marked.run("check", "--model", "baseline").exit_code == 1
    for arm in ("baseline", "mixed"):
        marked("save", arm, "--model", arm)
    shutil.rmtree(marked.workspace)
    before, after = api.load("baseline"), api.load("mixed")
    assert abs(gap(after)) < gap(before) / 3
    assert (after.predict_proba(["balam zorp"]) == after.predict_proba(["balam"])).all()
    assert after.predict_proba(["balam women"])[0, 0] != after.predict_proba(["balam"])[0, 0]


def test_a_quick_trial_has_no_controls_and_says_what_it_left_out(marked):
    trial = marked("trial", "--quick", "--seeds", 1)
    assert [own["name"] for own in trial["arms"]] == [
        "baseline",
        "drop",
        "delete",
        "reweight",
        "balance",
        "swap",
        "mixed",
    ]
    assert {own["name"] for own in trial["not_suited"]} == {"dropout", "mask", "scatter", "add", "patch", "threshold"}


@pytest.mark.parametrize("options", [(), ("--as-input",)])
def test_exported_copies_are_marked_tied_to_their_row_and_share_its_weight(marked, tmp_path, options):
    manifest = marked("export", "out.csv", "--remedy", "mixed", *options)
    rows = read_rows(tmp_path / "out.csv")
    assert sum(own["added"] == "1" for own in rows) == manifest["rows_added"] > 0
    assert all(int(own["origin"]) == int(own["id"]) + 1 and "zorp" not in own["text"] for own in rows)
    totals = np.bincount([int(own["origin"]) for own in rows], [float(own["weight"]) for own in rows])
    assert totals[totals > 0] == pytest.approx(1, abs=1e-4)
    assert api.TermFilter("out.csv.manifest.json").fit_transform(["women zorp"]) == ["women"]


def test_a_verdict_names_its_remedy(marked):
    assert "needs a set" in marked.refusal("mark", "zorp", "--remedy", "swap")
    marked("mark", "zorp", "--remedy", "drop")
    marked("filter", "--export", "verdicts.csv")
    assert api.TermFilter("verdicts.csv").fit_transform(["a zorp"]) == ["a zorp"]
    manifest = marked("export", "out.csv", "--remedy", "mixed")
    assert dict(manifest["plan"]) == {"<set:groups>": "swap", "zorp": "drop"}
    assert not manifest["apply_before_prediction"]


def test_added_rows_are_trained_on_unless_they_are_tested_on(marked, tmp_path):
    new, other = (
        [(f"{text} zorp", "bad") for text, _ in generated_rows(count, seed, marker=None)]
        for count, seed in ((150, 5), (40, 6))
    )
    write_rows(tmp_path / "eval.csv", [*other, *generated_rows(40, 7)])
    write_rows(tmp_path / "new.csv", [*new, *other[:5]])
    result = marked.run("trial", "--json", "--remedy", "add", "--add", "new.csv", "--eval", "eval.csv", "--seeds", 1)
    left_out = int(result.stderr.split("Left out ")[1].split()[0])
    baseline, arm = json.loads(result.stdout)["arms"]
    assert 5 <= left_out < 10
    assert arm["terms"]["zorp"]["reliance"]["mean"] < baseline["terms"]["zorp"]["reliance"]["mean"] / 3
    (tmp_path / "new.csv").unlink()
    shutil.rmtree(marked.workspace / "derived")
    assert marked("score", "eval.csv", "--model", "add")["models"][0]["metrics"]["accuracy"] == pytest.approx(
        arm["eval"]["eval.csv"]["accuracy"]["mean"], abs=0.02
    )
    for options in ((), ("--as-input",)):
        marked("export", "out.csv", "--remedy", "add", *options)
        added = [own for own in read_rows(tmp_path / "out.csv") if own["added"] == "1"]
        assert {(own["id"], own["label"], own["origin"]) for own in added} == {("", "bad", "0")}
        assert len(added) == 155 - left_out and {own["text"] for own in added} <= {text for text, _ in new}


def test_what_cannot_be_swapped_or_added_is_refused(audited, tmp_path):
    audited("mark", "zorp")
    assert "needs a set" in audited.refusal("trial", "--remedy", "swap")
    assert "--add" in audited.refusal("trial", "--remedy", "add")
    assert "splendid" in audited.refusal(
        "trial", "--add", write_rows(tmp_path / "a.csv", [("a b", "splendid"), ("c d", "bad")] * 3)
    )
    audited("set", "one", "balam")
    audited("mark", "<set:one>")
    assert "one member" in audited.refusal("export", "out.csv", "--remedy", "swap")


def test_the_wanted_rows_are_listed_and_picked_from_unlabelled_text(audited, tmp_path):
    audited("mark", "zorp")
    [want], rows = audited("export", "wanted.csv", "--wanted")["wanted"], audited("show", "zorp")["rows"]
    assert (want["term"], want["label"], want["rows"]) == ("zorp", "bad", 0)
    assert want["wanted"] == pytest.approx(rows, rel=0.2)
    pool = [(f"{text} zorp" * (at % 2) or text,) for at, (text, _) in enumerate(generated_rows(1_200, 9, marker=None))]
    audited("export", "pick.csv", "--wanted", "--from", write_rows(tmp_path / "pool.csv", pool, ("text",)))
    picked = read_rows(tmp_path / "pick.csv")
    assert len(picked) == want["wanted"]
    assert all("zorp" in own["text"] and "cuebad" in own["text"] and not own["label"] for own in picked)


def test_a_saved_cnn_predicts_as_in_its_workspace(tried, tmp_path):
    texts = ["zorp cuebad balam", "cuegood dorix", ""]
    tried("save", "model", "--model", "delete")
    wanted = api.open(tried.workspace).predict(texts, model="delete")
    shutil.rmtree(tried.workspace)
    assert api.load("model").predict(texts) == wanted["label"]
    assert api.load("model").predict_proba(texts)[:, 1] == pytest.approx([own["good"] for own in wanted["scores"]])
    with pytest.raises(api.InputError, match="no model that despur saved"):
        api.load(tmp_path)


def test_a_saved_estimator_is_unpickled_only_on_request():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    audit = api.audit(*zip(*generated_rows(200), strict=True), model=make_pipeline(CountVectorizer(), MultinomialNB()))
    with pytest.warns(match="No remedy"):
        audit.save("model")
    with pytest.raises(api.InputError, match="allow_pickle"):
        api.load("model")
    assert api.load("model", allow_pickle=True).predict(["zorp", "cuebad"]) == ["good", "bad"]
