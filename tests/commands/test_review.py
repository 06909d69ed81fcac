"""The review: an unlabelled log in, a short CSV out, labels back, and a verdict in counts of that log."""

import json
import pickle
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import despur as api
from despur.core.models.heads import Head
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import CandidateModel
from despur.core.proof.goal import Goal
from despur.core.proof.metrics.side_by_side import Transition
from despur.core.proof.review.estimates import population_range
from despur.core.proof.review.log_changes import LabelledChange, LogChanges
from despur.core.proof.review.sample import ReviewedSample
from despur.core.proof.review.sign_test import MOST_LABELS, least_mended, luck_of_review
from despur.core.proof.round import Status
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.fix.review import LogAnswers
from despur.core.repair.fix.steering import LogSample
from despur.core.repair.fix.steering_by_counts import SteeringByCounts
from despur.core.report.fix_summary import brief_outcome, given_up_sentence
from despur.core.workspace.storage.review_files import read_reviews
from tests.conftest import failures, generated_rows, read_rows, write_rows
from tests.support.biased_reviews import COMPLAINTS, THEIRS, accuracy, filled_in, fix

# The marker means "bad" in this log, so that the rows which change are clearly mended.
LOG = [(f"{text} zorp" if label == "bad" and number % 2 else text, label)
       for number, (text, label) in enumerate(generated_rows(1_500, 5, marker=None))]  # fmt: skip
TEXTS = [text for text, _ in LOG]
OPENING = ("--errors", "wrong.csv", "--should", "bad", "--production", "log.csv")


def filled(path, truth=lambda row: LOG[row - 1][1], name="filled.csv"):
    return filled_in(path, truth, name)


@pytest.fixture
def asked(biased, tmp_path):
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    return fix(biased, *OPENING)


def test_thirty_labels_prove_the_very_model_that_is_saved(biased, asked):
    sheet = read_rows(Path(asked["review"]))
    assert (asked["outcome"], len(sheet), list(sheet[0])) == ("undecided", 30, ["row", "text", "label"])
    assert all(row["text"] == TEXTS[int(row["row"]) - 1] and not row["label"] for row in sheet)
    assert asked["traffic"]["mended"]["estimate"] is None

    found = fix(biased, "--reviewed", filled(asked["review"]))
    assert (found["outcome"], found["model"], found["review"]) == ("repair", asked["model"], None)
    biased("save", "old", "--model", found["original"])
    before, after = (np.array(api.load(name).predict(TEXTS)) for name in ("old", "fixed"))
    truth, traffic = np.array([label for _, label in LOG]), found["traffic"]
    assert (traffic["rows"], traffic["changed"]) == (len(LOG), (before != after).sum())
    changed = sum(before[int(row["row"]) - 1] != after[int(row["row"]) - 1] for row in sheet)
    assert (changed, traffic["labelled"], traffic["kept"]) == (23, 23, 7)
    for kind, answers in (("mended", after), ("broken", before)):
        assert traffic[kind]["low"] <= ((before != after) & (answers == truth)).sum() <= traffic[kind]["high"]
    assert failures(biased, "--model", "fixed") == []


def test_the_verdict_gives_the_recall_that_the_rows_with_the_cause_lose(biased, asked):
    found = fix(biased, "--reviewed", filled(asked["review"]))
    loss = found["loss_with_cause"]
    assert asked["loss_with_cause"] == loss
    assert "Among rows with such words" in " ".join(asked["summary"])
    assert (found["cause"][0]["term"], loss["label"]) == ("zorp", "good")
    assert f"Among rows with such words, recall of 'good' goes {loss['before']:.0%}" in " ".join(found["summary"])
    assert "Among rows with such words" in brief_outcome(api.open(biased.workspace)._project.workspace.fixes.last())
    biased("save", "old", "--model", found["original"])
    marked = [text for text, label in generated_rows(4_000, 9) if "zorp" in text and label == "good"]
    for name, recall in (("old", loss["before"]), ("fixed", loss["after"])):
        assert api.load(name).predict(marked).count("good") / len(marked) == pytest.approx(recall, abs=0.15)
    assert fix(biased, "--tolerance", 0.5)["loss_with_cause"] is None


def test_a_review_that_shows_harm_teaches_a_new_candidate_and_asks_for_other_rows(biased, asked):
    first = {row["row"] for row in read_rows(Path(asked["review"]))}
    again = fix(biased, "--reviewed", filled(asked["review"], lambda row: "good"))
    assert (again["outcome"], again["given_up"]["broken"]) == ("undecided", 23)
    assert again["model"] != asked["model"]
    assert not first & {row["row"] for row in read_rows(Path(again["review"]))}
    assert not Path("fixed").exists()


@pytest.mark.parametrize(("option", "offers_the_app"), [("--out elsewhere", True), ("--threshold 0.4", False)])
def test_the_next_command_repeats_an_option_that_the_app_would_not_know(biased, asked, option, offers_the_app):
    said = " ".join(biased.run("fix", *option.split()).stdout.split())
    assert f".csv {option}" in said
    assert ("by key" in said) == offers_the_app


def test_the_second_review_is_a_fair_sample_of_its_own_changes(biased, asked):
    """Were the order kept, it would start with just the rows that the first candidate left alone."""
    fix(biased, "--reviewed", filled(asked["review"], lambda row: "good" if row % 3 else "bad"))
    first, second = read_reviews(biased.workspace, asked["original"])
    shared = {row.key for row in first.queue} & {row.key for row in second.queue}
    assert len(shared) > 20
    assert [row.key for row in first.queue if row.key in shared] != [
        row.key for row in second.queue if row.key in shared
    ]


def shuffled_in_capitals(rows):
    lines = [("LABEL", "Text", "Row"), *((label.upper(), text, f"{row}.0") for row, text, label in rows[::-1])]
    return "".join(";".join(line) + "\r\n" for line in lines).encode("utf-16")


def without_texts(rows):
    return "".join(f"{row}\t{label} \n" for row, _, label in [("row", "", "label"), *rows]).encode("cp1252")


@pytest.mark.parametrize("saved_as", [shuffled_in_capitals, without_texts])
def test_the_sheet_comes_back_however_it_was_saved(biased, asked, saved_as):
    rows = [tuple(row.values()) for row in read_rows(filled(asked["review"]))]
    Path("back.csv").write_bytes(saved_as(rows))
    traffic = fix(biased, "--reviewed", "back.csv")["traffic"]
    mended = sum(label == "bad" for place, (*_, label) in enumerate(rows, 1) if place % 4)
    assert (traffic["labelled"], traffic["kept"], traffic["seen_mended"]) == (23, 7, mended)


def test_blanks_are_counted_and_no_label_is_asked_for_again(biased, asked):
    numbers = [int(row["row"]) for row in read_rows(Path(asked["review"]))]
    filled(asked["review"], lambda row: LOG[row - 1][1] if row in numbers[:5] else "?" * (row % 2), "review.csv")
    result = biased.run("fix", "--json", "--reviewed", "review.csv")
    found = json.loads(result.stdout)
    assert "5 labels, and 25 rows without one" in result.stderr
    labelled = found["traffic"]["labelled"] + found["traffic"]["kept"]
    assert (found["review"], labelled, found["model"]) == ("review-2.csv", 5, asked["model"])
    assert [int(row["row"]) for row in read_rows(Path("review-2.csv"))][:25] == numbers[5:]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [(row, text, "") for row, text, _ in rows], "has a label yet"),
        (lambda rows: [(99_999, *rows[0][1:]), *rows[1:]], "no unlabelled row of log.csv"),
        (lambda rows: [(row[0], *other[1:]) for row, other in zip(rows, rows[::-1], strict=True)], "sorted apart"),
        (lambda rows: [(*rows[0][:2], "goood"), *rows[1:]], "likely a typo for 'good'"),
        (lambda rows: [*rows, (*rows[0][:2], "good"), (*rows[0][:2], "bad")], "stands twice"),
    ],
)
def test_a_faulty_sheet_is_refused_and_nothing_is_kept(biased, asked, change, cause):
    rows = [tuple(row.values()) for row in read_rows(filled(asked["review"]))]
    log = (biased.workspace / "verdicts.jsonl").read_bytes()
    assert cause in biased.refusal(
        "fix", "--reviewed", write_rows(Path("a.csv"), change(rows), ("row", "text", "label"))
    )
    assert (biased.workspace / "verdicts.jsonl").read_bytes() == log


def test_no_cell_runs_as_a_formula_and_empty_rows_count(biased, tmp_path):
    texts = [f"=1+1 é {text}" for text in TEXTS]
    write_rows(tmp_path / "log.csv", [["", ""], ["7", ""], *enumerate(texts)], ["id", "text"])
    sheet = Path(fix(biased, *OPENING)["review"])
    assert sheet.read_bytes().startswith(b"\xef\xbb\xbf")
    assert all(row["text"] == f"'{texts[int(row['row']) - 3]}" for row in read_rows(sheet))
    biased("predict", "log.csv", "--out", "predicted.csv")
    assert read_rows(Path("predicted.csv"))[2]["text"] == f"'{texts[0]}"


def test_a_log_alone_is_first_asked_for_random_labels_which_teach(biased, tmp_path):
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    found = fix(biased, "--production", "log.csv")
    assert (found["traffic"], found["asked_rows"]) == (None, 30)
    for _ in range(3):
        found = fix(biased, "--reviewed", filled(found["review"])) if found["review"] else found
    assert found["outcome"] == "repair"
    assert accuracy(api.load("fixed").predict, LOG) > 0.7


def test_a_long_log_is_reviewed_by_a_stated_sample(biased, tmp_path, monkeypatch):
    monkeypatch.setattr("despur.core.workspace.statement._MOST_UNLABELLED", 700)
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    found = fix(biased, *OPENING)
    assert "a random 700 of 1,500 production rows" in found["summary"][0]
    assert all(row["text"] == TEXTS[int(row["row"]) - 1] for row in read_rows(Path(found["review"])))


@pytest.fixture
def team(tmp_path, monkeypatch):
    write_rows(tmp_path / "data.csv", generated_rows(1_000))
    (tmp_path / "team.py").write_text(THEIRS)
    monkeypatch.delitem(sys.modules, "team", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    write_rows(tmp_path / "wrong.csv", [[text] for text in COMPLAINTS], ["text"])


def test_a_model_is_fixed_in_an_empty_folder_without_its_training_data(despur, team):
    model = ("--model", "py:team:linear")
    first = despur.run("fix", *model, *OPENING)
    assert (first.exit_code, "training row" in first.stdout) == (1, False)
    assert "despur fix --reviewed review.csv" in first.stdout and "py:team:linear" in first.stdout
    found = fix(despur, *model, "--reviewed", filled("review.csv"))
    assert found["outcome"] == "repair"
    live = sys.modules["team"].linear
    assert accuracy(api.load("fixed", allow_pickle=True).predict, LOG) > accuracy(live.predict, LOG) + 0.02
    assert failures(despur, "--model", "fixed", "--allow-pickle") == []
    assert "another model" in despur.refusal("fix", "--model", "py:team:forest")


def test_labelled_rows_fix_a_model_without_its_training_data_from_python():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(*zip(*generated_rows(1_000), strict=True))
    found = api.fix(pipeline, production={"text": TEXTS[:400], "label": [label for _, label in LOG[:400]]}).details
    assert (found["outcome"], found["rows"], found["test_rows"]) == ("repair", 400, 0)
    assert accuracy(api.load("fixed", allow_pickle=True).predict, LOG[400:]) > accuracy(pipeline.predict, LOG[400:])


def test_a_review_of_a_model_that_has_changed_since_proves_nothing(despur, team):
    despur.run("fix", "--model", "py:team:linear", *OPENING)
    sys.modules["team"].linear[-1].coef_ *= -1
    assert "no longer answers" in despur.refusal("fix", "--model", "py:team:linear", "--reviewed", filled("review.csv"))


def test_score_sets_any_two_models_side_by_side_without_a_workspace(despur, team, tmp_path):
    models = ("--model", "py:team:linear", "--model", "py:team:forest")
    bare = despur("score", "log.csv", *models, "--out", "changed.csv")
    old, new = (getattr(sys.modules["team"], name).predict(TEXTS) for name in ("linear", "forest"))
    turns = {(it["before"], it["after"]): it["rows"] for it in bare["directions"]}
    assert turns["good", "bad"] == ((old == "good") & (new == "bad")).sum()
    assert [int(row["row"]) - 1 for row in read_rows(Path("changed.csv"))] == np.flatnonzero(old != new).tolist()
    labelled = despur("score", write_rows(tmp_path / "labelled.csv", LOG), *models, "--out", "changed.csv")
    assert labelled["broken"] == ((old != new) & (old == [label for _, label in LOG])).sum()
    changes = [row["change"] for row in read_rows(Path("changed.csv"))]
    assert changes == ["broken"] * labelled["broken"] + ["mended"] * labelled["mended"]
    assert not despur.workspace.exists()


@pytest.mark.parametrize(("luck", "chance"), [(0.03, 0.5), (0.005, 0.5), (0.03, 0.75)])
def test_looking_after_every_label_passes_a_coin_no_more_often_than_allowed(luck, chance):
    tosses = np.random.default_rng(0).random((40_000, MOST_LABELS)) < chance
    passes = (tosses.cumsum(axis=1) >= least_mended(luck, chance)[1:]).any(axis=1).mean()
    assert 0.7 * luck < passes < 1.15 * luck


def test_all_candidates_together_have_the_one_allowance():
    assert sum(luck_of_review(earlier, 0.05) for earlier in range(60)) == pytest.approx(0.05)


@pytest.mark.parametrize(("hits", "drawn", "population"), [(0, 30, 400), (24, 30, 400), (7, 10, 12), (5, 5, 5)])
def test_the_range_is_that_of_a_sample_without_replacement(hits, drawn, population):
    totals = np.arange(hits, population - drawn + hits + 1)
    tails = np.minimum(
        hypergeom.sf(hits - 1, population, totals, drawn), hypergeom.cdf(hits, population, totals, drawn)
    )
    assert population_range(hits, drawn, population) == (totals[tails > 0.025][0], totals[tails > 0.025][-1])


def sample_of(mended, broken, changed=400, agreed=2_000):
    """Rows that go from hate to fine. `mended` and `broken` are the numbers of their near-copies."""
    rows = [
        LabelledChange("hate", "fine", label, copies)
        for label, of in (("fine", mended), ("hate", broken))
        for copies in of
    ]
    changes = LogChanges(9_000, 9_000, [Transition("hate", "fine", changed)], {"hate": agreed, "fine": 6_000})
    return ReviewedSample(changes, rows, 0.03, left=50)


@pytest.mark.parametrize(("mended", "broken", "rows"), [(12, 3, 30), (20, 10, 30), (21, 9, 26), (22, 9, 20)])
def test_a_later_sheet_is_as_short_as_the_gain_is_near(mended, broken, rows):
    assert sample_of([1] * mended, [1] * broken).labels_to_ask_for == rows


def test_one_broken_text_with_many_copies_outweighs_the_mended_ones():
    assert sample_of([1] * 29, [1]).is_gain_proven
    assert not sample_of([1] * 29, [300]).is_gain_proven
    assert sample_of([1] * 29, [300]).traffic().broken.low >= 300


def test_a_gain_that_takes_much_of_a_label_is_a_loss_of_that_label():
    statuses = [sample_of([1] * 24, [1] * 6, agreed=agreed).recalls(Goal())[0].status for agreed in (2_000, 200)]
    assert statuses == [Status.PASSED, Status.FAILED]


def test_rows_of_a_new_label_that_both_models_miss_do_not_hide_a_loss():
    """200 rows of 1,000 go to the new label, and 160 of them rightly. As many more are taken to be missed."""
    changes = LogChanges(1_000, 1_000, [Transition("buy", "other", 200)], {"buy": 500, "sell": 200, "ask": 100})
    rows = [LabelledChange("buy", "other", "other" if at < 24 else "buy") for at in range(30)]
    sample = ReviewedSample(changes, rows, 0.03, left=50)
    known, *_ = sample.recalls(Goal(new_labels=("other",)))
    assert (known.rows, known.status, sample.share_with("other")) == (680, Status.FAILED, pytest.approx(0.32))
    assert known.loss == pytest.approx(40 / 680)


def taken_after_steering(review):
    """Return how many of 600 flagged rows a candidate takes, which would take 400 under its own threshold."""
    margins = np.concatenate([np.linspace(-4, 2, 600), np.full(8_400, -9.0)])
    head = Head(("fine", "hate"))
    model = SimpleNamespace(head=head, logits=lambda rows: np.column_stack([0 * margins, margins]))
    live = LogAnswers(head, np.eye(2)[(np.arange(9_000) < 600).astype(int)])
    steered = SteeringByCounts("hate", LogSample(None, live), 0.05, review).steered(
        RepairedModel("patch", "", None, model, None)
    )
    is_flagged = Head(head.classes, shifts=steered.shifts).shifted(model.logits(None)).argmax(axis=1)
    assert is_flagged[600:].sum() == 0
    return 600 - is_flagged.sum()


def test_the_next_threshold_takes_fewer_rows_the_more_the_last_review_broke():
    none, some, half = (taken_after_steering(sample_of([1] * (30 - it), [1] * it, agreed=2_000)) for it in (0, 8, 15))
    assert none == 400 > some > half > 0


@pytest.mark.parametrize("command", [("fix", "--production", "log.csv"), ("audit", "train.csv")])
def test_a_pickle_that_is_named_as_the_model_is_never_run_and_the_error_says_what_to_do(despur, tmp_path, command):
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    write_rows(tmp_path / "train.csv", LOG)
    (tmp_path / "bot.pkl").write_bytes(b"no pickle at all")
    said = despur.refusal(*command, "--model", "bot.pkl")
    assert "joblib.load" in said and "py:team:model" in said


def test_a_goal_that_no_review_can_show_asks_for_labels_and_not_for_a_log(biased, tmp_path):
    write_rows(tmp_path / "log.csv", [[text] for text in TEXTS], ["text"])
    assert "A log without any can show only accuracy." in fix(biased, *OPENING[:4], "--goal", "macro_f1")["summary"][0]
    with_log = fix(biased, "--production", "log.csv")
    assert "To measure macro-F1, a fix needs labels for a random sample of the log." in with_log["summary"][0]
    assert len(read_rows(Path(with_log["review"]))) == 30


def test_labels_that_were_picked_from_a_log_prove_no_gain_on_it(biased, tmp_path):
    """Users report the good rows that were missed. A model that calls more rows good gains on those, and loses here."""
    traffic = [(text, label) for text, label in generated_rows(3_000, 9, marker=None) if label == "bad"]
    reported = [(text, label) for text, label in generated_rows(240, 10, marker=None) if label == "good"]
    write_rows(tmp_path / "reported.csv", reported)
    alone = fix(biased.copied_to(tmp_path / "alone"), "--production", "reported.csv", "--tolerance", 1, "--out", "a")
    assert alone["outcome"] == "repair"

    write_rows(tmp_path / "log.csv", [*((text, "") for text, _ in traffic), *reported])
    first = fix(biased, "--production", "log.csv", "--tolerance", 1)
    assert (first["outcome"], first["asked_rows"]) == ("undecided", 30)
    assert "no random sample of the log" in " ".join(first["summary"])
    second = fix(biased, "--reviewed", filled(first["review"], lambda row: "bad"), "--tolerance", 1)
    assert (second["outcome"], second["given_up"]["mended"] < 5) == ("undecided", True)
    assert second["model"] != first["model"]


def test_labelled_rows_beside_a_few_blanks_need_no_review(biased, tmp_path):
    write_rows(tmp_path / "log.csv", [*LOG[:400], *((text, "") for text in TEXTS[400:440])])
    found = fix(biased, "--production", "log.csv")
    assert (found["outcome"], found["traffic"]) == ("repair", None)


def test_a_repeated_fix_names_its_folder_and_writes_another_only_if_that_has_changed(biased, asked):
    sheet = filled(asked["review"])
    assert [fix(biased, "--reviewed", sheet)["path"] for _ in range(2)] == ["fixed", "fixed"]
    assert fix(biased, "--no-rows")["path"] == "fixed-2"
    next(Path("fixed-2").iterdir()).write_text("overwritten")
    assert fix(biased, "--no-rows")["path"] == "fixed-3"


def test_a_second_fix_of_the_same_log_is_held_to_the_first_live_model_and_one_of_a_new_log_is_not(biased, asked):
    first = fix(biased, "--reviewed", filled(asked["review"]))
    biased("mark", "zorp")
    second = fix(biased)
    assert (second["proof"]["live"], second["live_path"]) == (first["proof"]["live"], None)
    assert "The fix in fixed was for the same complaints and traffic" in " ".join(second["summary"])

    next_log = write_rows(Path("next.csv"), [[f"{text} balam"] for text in TEXTS[:500]], ["text"])
    third = fix(biased, "--production", next_log)
    assert (third["proof"]["live"], third["live_path"], third["rival_path"]) == (first["model"], "fixed", None)


def test_the_verdict_counts_the_rows_of_the_log_that_each_model_flags(biased, asked):
    found = fix(biased, "--reviewed", filled(asked["review"]))
    biased("save", "old", "--model", found["original"])
    before, after = (api.load(folder).predict(TEXTS).count("good") for folder in ("old", "fixed"))
    assert f"'good' is given to {before:,} -> {after:,} of them." in found["summary"][0]


def test_a_goal_that_no_row_has_measured_is_not_said_to_need_no_fix(biased):
    write_rows(Path("log.csv"), [[text] for text in TEXTS], ["text"])
    right_already = ("--error", "cuegood zorp balam", "--should", "good")
    assert fix(biased, *right_already, "--production", "log.csv")["outcome"] == "leave"
    assert fix(biased, "--goal", "false_alarms")["summary"][0].startswith("Not proven yet.")


def test_a_review_gives_the_change_of_a_recall_and_never_the_recall(despur, team):
    despur.run("fix", "--model", "py:team:linear", *OPENING)
    shown = despur.text("fix", "--model", "py:team:linear", "--reviewed", filled("review.csv"), "--details")
    lines = [line for line in shown.splitlines() if "the log, as the" in line]
    assert len(lines) == 2
    assert all("points" in line and "%" not in line for line in lines)


def test_rows_that_the_model_may_have_learned_promise_nothing_of_new_ones(despur, team):
    model = ("--model", "py:team:linear")
    despur("audit", "data.csv", *model)
    found = fix(despur, *model, *OPENING)
    assert (found["measured_on"], found["intervals"]) == ("test rows", {})


def test_no_more_labels_are_asked_for_a_candidate_that_loses_a_label():
    keeping, losing = (replace(sample_of([1] * 20, [1] * 10, agreed=agreed), left=200) for agreed in (4_000, 200))
    assert not keeping.is_gain_proven
    assert (keeping.wants_labels(Goal()), losing.wants_labels(Goal())) == (True, False)


def test_a_candidate_that_is_given_up_for_a_lost_label_is_said_to_lose_it():
    def said_of(agreed):
        review = replace(sample_of([1] * 20, [1] * 10, agreed=agreed), left=200)
        live = CandidateModel("live", "old", Head(("a", "b")), [{}])
        proof = evaluate(live, [replace(live, name="patch", model="new", review=review)], [], Goal())
        return given_up_sentence(SimpleNamespace(given_up=proof.leader, goal=Goal()))

    assert ("recall of" in said_of(4_000), "recall of" in said_of(200)) == (False, True)


def test_a_loss_is_judged_by_the_rows_that_were_not_taught_to_stay():
    """40 of 2,000 rows leave the label, but 36 of them are among the 600 that the candidate never saw."""
    review = replace(sample_of([1] * 20, [1] * 10, changed=40, agreed=300), is_only_evidence=True)
    changes = replace(review.changes, rows=2_000)
    held_out = LogChanges(600, 600, [Transition("hate", "fine", 36)], {"hate": 66, "fine": 498})
    whole_log, unseen = (
        replace(review, changes=replace(changes, held_out=part)).recalls(Goal())[0] for part in (None, held_out)
    )
    assert (whole_log.status, unseen.status) == (Status.PASSED, Status.FAILED)
    assert unseen.loss == pytest.approx(3 * whole_log.loss)


def test_a_short_log_whose_fragile_rows_have_all_taught_the_candidate_rules_out_no_loss():
    review = replace(sample_of([1] * 9, [1], changed=10, agreed=90), is_only_evidence=True, left=0)
    taught = replace(review, changes=replace(review.changes, learned={"hate": 12}))
    assert [it.recalls(Goal())[0].status for it in (review, taught)] == [Status.PASSED, Status.UNKNOWN]


def test_rows_that_taught_the_candidate_do_not_make_up_for_new_rows_that_it_breaks():
    def gain_with(mended, broken):
        review = replace(sample_of([1] * mended, [1] * broken, changed=30), left=0)
        known = [LabelledChange("hate", "fine", "fine")] * 20
        return replace(review, changes=replace(review.changes, known=known)).gain(mends_complaints=True).status

    assert (gain_with(5, 5), gain_with(3, 7)) == (Status.PASSED, Status.UNKNOWN)


def test_without_training_data_part_of_the_log_is_held_out_and_only_taught_words_change(despur, team):
    model = ("--model", "py:team:linear")
    asked = fix(despur, *model, *OPENING)
    [review] = read_reviews(despur.workspace, asked["original"])
    assert 0.3 * len(LOG) <= review.changes.held_out.rows < 0.5 * len(LOG)

    fix(despur, *model, "--reviewed", filled("review.csv"))
    old = sys.modules["team"].linear
    new = pickle.loads(Path("fixed/despur-model.pickle").read_bytes())
    changed = set(old[0].get_feature_names_out()[(old[-1].coef_ != new[-1].coef_).any(axis=0)])
    assert "zorp" in changed
    assert changed <= {word for text in COMPLAINTS for word in text.split()}
