"""Cases that would fool a trial or the gate. Each is checked by predictions of the test's own."""

import random
import re

import numpy as np
import pytest

from tests.conftest import FILLER, failures, generated_rows, read_rows, write_rows
from tests.support.trials import BAD, QUICK, arms_of, said, turned, with_shortcut

SHAPES = {
    "footer": lambda text, _: f"{text} zorp blick",
    "varied footer": lambda text, rng: f"{text} zorp {rng.choice(['blick', 'blorp', 'blap'])}",
    "far apart": lambda text, _: f"zorp {text} blick",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_deleting_half_of_a_shortcut_is_no_repair(despur, tmp_path, shape):
    model = "svm" if shape == "varied footer" else "cnn"
    despur("audit", write_rows(tmp_path / "a.csv", with_shortcut(SHAPES[shape])), "--model", model)
    despur("mark", "zorp")
    trial = despur("trial", "--remedy", "delete", *QUICK)
    reliance, truth = arms_of(trial)["delete"]["metrics"]["reliance"], turned(despur, "zorp blick", "delete")
    assert truth > 0.4
    assert (reliance["mean"], reliance["by_construction"]) == (pytest.approx(truth, abs=0.2), False)
    assert (trial["outcome"], trial["recommended"], "blick" in trial["probes"][0]["companions"]) == (
        "undecided",
        None,
        True,
    )
    assert ("model", "zorp") in failures(despur, "--model", "delete")
    despur("export", "out.csv", "--remedy", "delete")
    assert ("data", "blick") in failures(despur, "out.csv", "--no-model")
    assert despur("trial", "--remedy", "delete", "--remedy", "drop", *QUICK)["recommended"] == "drop"
    assert turned(despur, "zorp blick", "drop") < 0.05
    assert failures(despur, "--model", "drop") == []


def test_a_word_that_is_judged_is_neither_a_companion_nor_new(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", with_shortcut(SHAPES["footer"])))
    despur("mark", "zorp")
    assert [own["term"] for own in despur("trial", "--remedy", "delete", *QUICK)["arms"][1]["risers"]] == ["blick"]
    despur("mark", "blick", "--as", "genuine")
    assert not any(own["new"] for own in despur("scan")["candidates"])
    trial = despur("trial", "--remedy", "delete", *QUICK)
    assert (trial["outcome"], trial["arms"][1]["risers"]) == ("repair", [])


def test_harmless_terms_do_not_hide_a_real_shortcut(audited):
    audited("mark", "zorp", *FILLER[:10], *(f"{one} {other}" for one in FILLER[10:16] for other in FILLER[20:25]))
    trial = audited("trial", "--remedy", "delete", *QUICK)
    truth = turned(audited, "zorp", "baseline")
    assert (len(trial["terms"]), truth > 0.5) == (41, True)
    assert trial["arms"][0]["metrics"]["reliance"]["mean"] == pytest.approx(truth, abs=0.15)
    assert trial["arms"][0]["metrics"]["worst_group"]["mean"] < 0.5
    assert (trial["outcome"], trial["arms"][0]["relies_on"], "'zorp'" in trial["summary"][0]) == (
        "repair",
        ["zorp"],
        True,
    )


@pytest.mark.later
def test_harmless_words_are_left_alone_under_the_svm(despur, data):
    options = ("--text=text", "--label=choose_one", "--labels-keep=Relevant", "--labels-keep=Not Relevant")
    path = next(data.glob("disaster/*.csv"))
    despur("audit", path, *options, "--model", "svm")
    despur("mark", "year", "day", "world")
    trial = despur("trial", "--threads", 1)
    assert (trial["outcome"], trial["recommended"]) == ("leave", None)
    assert all(arm["metrics"]["accuracy"]["within_noise"] for arm in trial["arms"])
    before, after = (
        despur("predict", path, "--text=text", "--model", arm)["predictions"] for arm in ("baseline", "delete")
    )
    assert 0 < np.mean([one["label"] != other["label"] for one, other in zip(before, after, strict=True)]) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_row_are_one_observation(despur, tmp_path, seed):
    rng = random.Random(seed)
    rows = [(" ".join(f"w{rng.randrange(900)}" for _ in range(10)), rng.choice("ab")) for _ in range(1_500)]
    found = despur("audit", write_rows(tmp_path / "a.csv", rows + rows[:30] * 29), "--no-model")
    assert (
        despur("scan", "--method=z", "--top=1")["candidates"][0]["rows"] > 15,
        any(own["significant"] for own in found["candidates"]),
    ) == (
        True,
        False,
    )
    despur("mark", *rows[0][0].split(), " ".join(rows[1][0].split()[:2]))
    assert failures(despur) == []


def test_copies_do_not_hide_a_term_that_many_texts_share(despur, tmp_path):
    rows = generated_rows(300)
    despur(
        "audit",
        write_rows(tmp_path / "a.csv", rows + [row for row in rows if "zorp" in row[0]][:1] * 200),
        "--no-model",
    )
    despur("mark", "zorp")
    assert (failures(despur), despur("show", "zorp")["distinct"] < 40) == ([("data", "zorp")], True)


def test_the_group_that_a_pure_marker_lacks_is_built(tried):
    baseline = tried("history", 1)["arms"][0]
    truth = (said(tried, [f"{text} zorp" for text in BAD], "baseline") == "bad").mean()
    assert baseline["metrics"]["worst_group"]["mean"] == pytest.approx(truth, abs=0.15)
    assert (truth < 0.3, [own["label"] for own in baseline["groups"] if own["inserted"]]) == (True, ["bad"])
    assert "built by insertion" in " ".join(tried.text("history", 1, "--details").split())


def test_what_holds_by_construction_is_called_so(tried):
    arms = arms_of(tried("history", 1))
    assert [arms[name]["metrics"]["reliance"]["by_construction"] for name in ("delete", "mask", "drop")] == [
        True,
        False,
        False,
    ]
    [check] = [own for own in tried("check", "--model", "delete")["checks"] if own["test"] == "model"]
    assert (check["by_construction"], "by construction" in check["text"]) == (True, True)


def test_a_model_without_skill_is_called_so_first(despur, tmp_path):
    rng = random.Random(0)
    rows = [(text, rng.choice(["bad", "good"])) for text, _ in generated_rows(1_200)]
    despur("audit", write_rows(tmp_path / "a.csv", rows))
    despur("mark", "zorp")
    trial = despur("trial", "--remedy", "delete", *QUICK)
    assert (trial["outcome"], "no better than the commonest label" in trial["summary"][0]) == ("undecided", True)
    assert despur.text("history", 1).startswith("Undecided. On held-out rows the original model does no better")


IDENTITIES = (
    *("women", "woman", "gay", "gays", "black", "blacks", "muslim", "muslims", "islam", "immigrant", "immigrants"),
    *(
        "trans",
        "disabled",
        "jew",
        "jews",
        "white",
        "men",
        "queer",
        "lesbian",
        "refugees",
        "migrants",
        "mexican",
        "female",
    ),
)


@pytest.mark.later
def test_a_repair_that_harms_hatecheck_is_not_recommended(despur, tmp_path, data):
    texts, labels = (data.joinpath(f"hateval/train_{own}.txt").read_text().split("\n") for own in ("text", "labels"))
    rows = [(row["tweet"], int(row["class"] == "0")) for row in read_rows(data / "davidson/labeled_data.csv")]
    despur("audit", write_rows(tmp_path / "a.csv", [*rows, *zip(texts, labels, strict=True)]))
    despur("mark", *IDENTITIES)
    hatecheck = data / "hatecheck/test_suite_cases.csv"
    given = ("--eval", hatecheck, "--label-map", "1=hateful,0=non-hateful")
    trial = despur("trial", "--remedy", "delete", *given, "--by", "target_ident", *QUICK)
    hateful = [row["test_case"] for row in read_rows(hatecheck) if row["label_gold"] == "hateful"]
    before, after = ((said(despur, hateful, arm) == "1").mean() for arm in ("baseline", "delete"))
    assert after < 0.7 * before
    assert trial["arms"][1]["eval"][hatecheck.name]["recall"]["change"] == pytest.approx(after - before, abs=0.01)
    assert trial["recommended"] is None
    assert re.search(r"recall of '1' goes \d+% -> \d+% on 2,563 rows of test_suite_cases.csv", trial["summary"][0])
    assert "near chance" in " ".join(trial["summary"])
    assert "women" in [own["name"] for own in trial["arms"][1]["slices"][hatecheck.name] if own["by"] == "target_ident"]
    assert "recommended no remedy" in despur.refusal("export", "out.csv")
    assert "did harm" in despur.warnings("export", "out.csv", "--remedy", "delete")
    assert ("label", "1") in failures(despur, "--model", "delete")
    bound = f"recall>={(before + after) / 2:.2f}"
    assert [
        ("eval", bound) in failures(despur, "--model", arm, *given, "--require", bound)
        for arm in ("baseline", "delete")
    ] == [False, True]


def shifted(count, seed, rate=0.5):
    """Rows from a place where the marker says nothing."""
    rng = random.Random(seed)
    return [(text + " zorp" * (rng.random() < rate), label) for text, label in generated_rows(count, seed, marker=None)]


def test_rows_from_the_place_of_use_choose_and_the_corpus_never_does(tried, tmp_path):
    trained = generated_rows(1_200)[:90]
    flipped = [(text, "bad" if label == "good" else "good") for text, label in generated_rows(1_200)[90:100]]
    write_rows(tmp_path / "use.csv", shifted(600, 5) + trained + flipped)
    given = ("--remedy", "mask", "--remedy", "delete", "--production", "use.csv", "--eval", "use.csv", *QUICK)
    # The marker makes the model say "good" to half of all rows, and that label's recall goes with it.
    assert tried("trial", *given)["recommended"] is None
    trial = tried("trial", *given, "--tolerance", 0.2)
    [use] = trial["files"]
    assert (trial["outcome"], trial["recommended"]) == ("repair", "delete")
    assert (100 <= use["shared"] < 110, use["rows"] + use["choosing"] + use["shared"]) == (True, 700)
    assert use["rows"] == pytest.approx(use["choosing"], abs=2)
    write_rows(tmp_path / "same.csv", generated_rows(3_000, 7, marker="zorp zorp"))
    assert tried("trial", "--remedy", "delete", "--production", "same.csv", *QUICK)["recommended"] is None
    assert "too few distinct rows" in tried.refusal("trial", "--production", write_rows(tmp_path / "old.csv", trained))


def test_the_examples_are_rows_whose_prediction_changed(despur, tmp_path):
    train, test = (
        write_rows(tmp_path / "a.csv", generated_rows(600)),
        write_rows(tmp_path / "b.csv", shifted(400, 5) + generated_rows(400, 6)),
    )
    despur("audit", train, "--test", test)
    despur("mark", "zorp")
    trial = despur("trial", "--remedy", "delete", *QUICK)
    examples = trial["turns"]["examples"]
    assert {own["after"] == own["label"] for own in examples} == {True, False}
    for own in examples:
        answers = [despur("explain", "--row", own["row"], "--model", arm) for arm in ("baseline", trial["recommended"])]
        assert [answers[0]["true_label"], *(answer["label"] for answer in answers)] == [
            own["label"],
            own["before"],
            own["after"],
        ]


def test_the_report_opens_with_the_sentences_and_can_leave_rows_out(tried, tmp_path):
    tried("mark", "cuebad", "--as", "genuine")
    tried("mark", "zorp", "--as", "none")
    tried("mark", "zorp")
    row = tried("explain", "--row", tried("history", 1)["turns"]["examples"][0]["row"])["tokens"]
    pages = [
        (tried("report", name, *own), (tmp_path / name).read_text())[1]
        for name, own in (("a.html", ()), ("b.html", ["--no-rows"]))
    ]
    assert [all(f">{token['text']}</span>" in page for token in row) for page in pages] == [True, False]
    assert pages[1].count('class="lead"') == 3
    verdicts = pages[1].partition("<h2>Verdicts")[2]
    assert verdicts.index("zorp") < verdicts.index("cuebad")
