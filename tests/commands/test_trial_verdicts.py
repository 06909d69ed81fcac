"""Ordinary data that would make a trial or `check` give a harmful verdict. The truth is from predictions made here."""

import json
import random

import numpy as np
import pytest

import despur as api
from tests.conftest import FILLER, failures, generated_rows, read_rows, write_rows
from tests.support.biased_reviews import in_production, pairs
from tests.support.trials import BAD, QUICK, arms_of, said, turned, with_shortcut

PAIR = ("prompt", "chosen", "rejected")
TWO_LABELS = ("bad", "good")
THREE_LABELS = ("bad", "good", "odd")
CITIES = ["oslo", "lima", "rome", "bern", "doha", "kiev", "riga", "baku"]


@pytest.fixture
def marked(despur, tmp_path):
    """Give a function that audits some rows with the SVM, and marks terms as spurious."""

    def start(rows, *terms, header=("text", "label"), options=()):
        despur("audit", write_rows(tmp_path / "a.csv", rows, header), "--model", "svm", *options)
        despur("mark", *terms)
        return despur

    return start


def test_a_remedy_that_leaves_a_handful_of_pairs_is_never_recommended(marked):
    cli = marked(pairs(400, 0, 0.97, 0.1), "zorp", header=PAIR)
    trial = cli("trial", "--remedy", "drop", *QUICK)
    objection = trial["arms"][1]["tests"][0]
    assert (trial["recommended"], objection["test"], objection["passed"]) == (None, "rows", False)
    assert "keeps only" in cli.warnings("export", "out.csv", "--remedy", "drop")


def test_a_term_that_takes_rows_away_from_a_label_is_relied_on(marked):
    rng = random.Random(0)
    rows = []
    for text, label in generated_rows(2_000, labels=("art", "money", "science", "sport"), marker=None):
        words = [word for word in text.split() if "cue" not in word or rng.random() < 0.5]
        if label != "art" and rng.random() < 0.6:
            words.append("zorp")
        rows.append((" ".join(words), label))
    cli = marked(rows, "zorp")
    plain = [text.replace("cuebad", "").replace("cuegood", "") for text in BAD]
    before, after = (said(cli, [text + ending for text in plain], "svm") == "art" for ending in ("", " zorp"))
    trial = cli("trial", "--remedy", "delete", *QUICK)
    assert before.mean() - after.mean() > 0.3
    assert (trial["outcome"], trial["probes"][0]["label"], trial["probes"][0]["away"]) == ("repair", "art", True)
    assert ("model", "zorp") in failures(cli)


def with_zorp_in_all_but_art(count, seed, others_per_art_row):
    """Return rows of four labels, where half the rows of three labels have the term."""
    rng = random.Random(seed)
    labels = ("art", *("money", "science", "sport") * others_per_art_row)
    return [
        (f"{text} zorp" if label != "art" and rng.random() < 0.5 else text, label)
        for text, label in generated_rows(count, seed, labels, marker=None)
    ]


@pytest.mark.parametrize(
    ("model", "others_per_art_row", "outcome"),
    [("svm", 1, "repair"), ("cnn", 1, "repair"), ("cnn", 4, "repair"), ("svm", 4, "undecided")],
)
def test_a_term_in_all_labels_but_one_is_never_left(despur, tmp_path, model, others_per_art_row, outcome):
    """Where art is rare, few validation rows can leave it, and the term also leans to another label by luck."""
    rows = with_zorp_in_all_but_art(3_000, 3, others_per_art_row)
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--model", model)
    despur("mark", "zorp")
    trial = despur("trial", "--remedy", "delete", *QUICK)

    art = [text for text, _ in generated_rows(200, 99, ("art",), marker=None)]
    was_art = said(despur, art, "baseline") == "art"
    is_art = said(despur, [f"{text} zorp" for text in art], "baseline") == "art"
    assert (~is_art[was_art]).mean() > 0.1
    [probe] = trial["probes"]
    assert (trial["outcome"], probe["label"], probe["away"]) == (outcome, "art", True)


def test_one_member_of_a_set_is_not_hidden_by_the_others_and_check_agrees_with_the_trial(marked):
    cli = marked(generated_rows(1_200), f"<set:many={'|'.join(['zorp', *FILLER[:20]])}>")
    trial = cli("trial", "--remedy", "swap", "--remedy", "mask", *QUICK)
    assert turned(cli, "zorp", "baseline") > 0.5
    assert trial["arms"][0]["metrics"]["reliance"]["mean"] > 0.4
    for arm in trial["arms"][1:]:
        assert bool(failures(cli, "--model", arm["name"])) == any(not test["passed"] for test in arm["tests"])


def test_added_rows_that_contain_a_judged_row_are_left_out(marked, tmp_path):
    cli = marked(generated_rows(800), "zorp")
    use = in_production(200, 5)
    signed = [(f"{text} sent from my phone, read more in the app", label) for text, label in use]
    write_rows(tmp_path / "new.csv", signed + in_production(30, 6))
    given = ("--add", "new.csv", "--production", write_rows(tmp_path / "use.csv", use))
    left_out = int(cli.warnings("trial", "--remedy", "add", *given, *QUICK).split("Left out ")[1].split()[0])
    assert 200 <= left_out < 210


def test_a_term_stays_for_the_label_that_it_is_genuine_for(despur, tmp_path):
    rows = [
        (text, int(label == "good"), int("zorp" in text))
        for text, label in in_production(40, 1) + generated_rows(1_200)
    ]
    path = write_rows(tmp_path / "a.csv", rows, ("text", "good", "topic"))
    despur("audit", path, "--model", "svm", "--label", "good", "--label", "topic")
    despur("mark", "zorp", "--view", "good")
    despur("mark", "zorp", "--view", "topic", "--as", "genuine")
    assert "delete" not in arms_of(despur("trial", *QUICK))
    trial = despur("trial", "--remedy", "delete", *QUICK)
    assert (trial["recommended"], trial["arms"][1]["tests"][0]["test"]) == (None, "verdict")


def test_a_good_model_of_many_labels_has_skill(marked):
    rng = random.Random(0)
    rows = []
    for number in range(3_000):
        topic = number % 150
        words = rng.sample(FILLER, 4)
        if rng.random() < 0.8:
            words.append(f"topic{topic}x")
        if topic == 0:
            words.append("zorp")
        rows.append((" ".join(words), f"c{topic}"))
    trial = marked(rows, "zorp")("trial", "--remedy", "delete", *QUICK)
    assert trial["arms"][0]["metrics"]["accuracy"]["mean"] > 0.7
    assert not any(words in json.dumps([trial["summary"], trial["reason"]]) for words in ("chance", "look wrong"))


@pytest.mark.parametrize("remedy", ["delete", "mask", "mixed"])
def test_the_term_filter_makes_the_edits_of_its_manifest(marked, tmp_path, remedy):
    rows = with_shortcut(lambda text, _: f"zorp {text} http://a.example/b", 300)
    cli = marked(rows, "zorp")
    cli("mark", "<url>", "--remedy", "mask")
    cli("export", "out.csv", "--remedy", remedy)
    edited = api.TermFilter("out.csv.manifest.json").fit_transform([text for text, _ in rows])
    assert {row["text"] for row in read_rows(tmp_path / "out.csv")} <= set(edited)


@pytest.mark.parametrize(
    ("add", "left"),
    [
        (lambda text, _: f"{text} *** zorp ~", "~"),
        (lambda text, rng: f"{text} zorp {rng.choice(CITIES)}", "oslo"),
    ],
)
def test_what_a_deletion_leaves_behind_is_named_and_fails(marked, add, left):
    cli = marked(with_shortcut(add), "zorp")
    cli("export", "out.csv", "--remedy", "delete")
    result = cli.run("check", "out.csv", "--no-model", "--json")
    assert result.exit_code == 1
    assert left in json.dumps([test for test in json.loads(result.stdout)["checks"] if not test["passed"]])


def test_show_and_the_trial_agree_on_the_flips_of_pairs(marked):
    cli = marked(pairs(900, 0, 0.6, 0.02), "zorp", header=PAIR)
    in_trial = cli("trial", "--remedy", "delete", *QUICK)["arms"][0]["metrics"]["insertion_flips"]["mean"]
    assert cli("show", "zorp")["flips"]["inserted"] == pytest.approx(in_trial, abs=0.15)


def test_a_few_heavy_rows_do_not_balance_a_term(marked, tmp_path):
    rows = generated_rows(2_000) + [(f"{text} zorp", "bad") for text in BAD[:6]]
    cli = marked(rows, "zorp")
    cli("export", "out.csv", "--remedy", "reweight")
    assert failures(cli, "out.csv", "--weight", "weight", "--no-model") == [("data", "zorp")]


def test_labels_that_were_cut_once_are_not_cut_again(marked, tmp_path):
    rng = random.Random(0)
    rows = [(text, rng.choice([4, 5] if label == "good" else [1, 2.5])) for text, label in generated_rows(900)]
    cli = marked(rows[:600], "zorp", header=("text", "stars"), options=("--label", "stars", "--threshold", 3.5))
    cut_rows = [(text, int(stars > 3.5)) for text, stars in rows[600:]]
    with_stars = write_rows(tmp_path / "stars.csv", rows[600:], ("text", "stars"))
    already_cut = write_rows(tmp_path / "cut.csv", cut_rows, ("text", "stars"))
    assert cli("score", with_stars)["models"] == cli("score", already_cut)["models"]


def test_other_spellings_are_named_with_the_verdict(marked):
    cli = marked(
        with_shortcut(lambda text, rng: f"{text} {rng.choice(['acmeflix', 'acme-flix', 'acmeflixx'])}"), "acmeflix"
    )
    trial = cli("trial", "--remedy", "delete", *QUICK)
    assert turned(cli, "acme-flix", "delete") > 0.4
    assert all(word in cli.text("history", trial["round"]).replace(" - ", "-") for word in ("acme-flix", "acmeflixx"))


def test_the_best_remedy_on_the_users_file_is_named_though_it_may_not_choose(marked, tmp_path):
    cli = marked(generated_rows(800), "zorp")
    harmless = [(f"{text.replace('cuebad', 'cuegood')} blick", "bad") for text in BAD]
    given = (
        "--add",
        write_rows(tmp_path / "new.csv", harmless[:150]),
        "--eval",
        write_rows(tmp_path / "use.csv", harmless[150:]),
    )
    cli("trial", "--remedy", "delete", "--remedy", "add", *given, *QUICK)
    assert "add" in " ".join(cli.text("history", 1).split()).partition("Remedy")[0].split()


def test_a_name_keeps_its_meaning_after_a_trial_without_it(marked):
    cli = marked(generated_rows(600), "zorp")
    first = cli("trial", "--remedy", "mask", *QUICK)["arms"][1]["models"][0]
    cli("trial", "--remedy", "delete", *QUICK)
    assert json.loads(cli.run("check", "--model", "mask", "--json").stdout)["model"] == first


def test_a_test_on_too_few_rows_is_reported_as_not_made(marked):
    cli = marked(generated_rows(600), "absent")
    assert {(test["test"], test["made"]) for test in cli("check")["checks"]} == {("data", True), ("model", False)}


def test_a_length_that_drives_a_python_model_fails_check(despur, tmp_path, monkeypatch):
    (tmp_path / "by_length.py").write_text(
        "def model(texts): return [0.9 if len(text.split()) > 8 else 0.1 for text in texts]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    given = ("--model", "py:by_length:model")
    rows = []
    for number, (text, _) in enumerate(generated_rows(600)):
        is_long = len(text.split()) > 8
        is_mislabelled = number % 30 == 0
        rows.append((text, "good" if is_long != is_mislabelled else "bad"))
    despur("audit", write_rows(tmp_path / "a.csv", rows), *given)
    despur("mark", "<length:long>")
    assert ("model", "<length:long>") in failures(despur, *given)


@pytest.mark.parametrize(
    ("seed", "count", "labels", "marker", "terms", "options"),
    [
        (2, 150, TWO_LABELS, "zorp", ["balam", "zorp"], ("--eval", "clean.csv", "--require", "accuracy>=0.7")),
        (5, 500, THREE_LABELS, "zorp blick", ["<length:long>", "zorp"], ("--eval", "clean.csv")),
        (6, 150, THREE_LABELS, "zorp", ["balam", "zorp"], ("--eval", "clean.csv")),
        (7, 900, TWO_LABELS, "zorp", ["zorp", "<length:long>"], ()),
        (0, 900, TWO_LABELS, "zorp", ["balam", "zorp"], ("--production", "use.csv")),
    ],
)
def test_whatever_is_recommended_passes_check_keeps_its_bounds_and_has_skill(
    marked, tmp_path, seed, count, labels, marker, terms, options
):
    """Every corpus here has a shortcut that can be repaired, so to recommend nothing fails too."""
    cli = marked(generated_rows(count, seed, labels, marker), *terms)
    clean = write_rows(tmp_path / "clean.csv", generated_rows(300, 50, labels, None))
    write_rows(tmp_path / "use.csv", in_production(600, 50))
    trial = cli("trial", *options, *QUICK)
    remedy = trial["recommended"]
    assert remedy is not None, trial["reason"]

    assert failures(cli, "--model", remedy) == []
    fresh_texts, fresh_labels = zip(*generated_rows(600, 99, labels, None), strict=True)
    assert np.mean(said(cli, fresh_texts, remedy) == fresh_labels) > 1 / len(labels) + 0.05
    if "--require" in options:
        assert cli("score", clean, "--model", remedy)["models"][0]["metrics"]["accuracy"] >= 0.7


@pytest.mark.parametrize(("seed", "count", "marker"), [(0, 900, "[zorp]"), (1, 150, None), (3, 900, None)])
def test_nothing_is_recommended_where_no_production_row_has_a_shortcut(marked, tmp_path, seed, count, marker):
    terms = ["balam", "zorp"] if marker else ["balam"]
    cli = marked(generated_rows(count, seed, marker=marker), *terms)
    production = write_rows(tmp_path / "use.csv", generated_rows(300, 50, marker=None))
    assert cli("trial", "--production", production, *QUICK)["recommended"] is None
