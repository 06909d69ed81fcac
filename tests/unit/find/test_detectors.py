"""The detectors and the findings, on generated corpora whose shortcuts are known."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from despur.core.corpus import association
from despur.core.corpus.corpus import Corpus
from despur.core.explain.analysis import analyse
from despur.core.find.candidates import Query
from despur.core.find.detector_input import DetectorInput
from despur.core.find.detectors import load_detector
from despur.core.find.registry import DETECTORS
from despur.core.models.spec import TrainingData
from despur.core.progress import silent
from despur.core.repair.trial.planting import SHAPES, as_corpus, plant
from despur.core.terms.edits import Edit
from despur.core.terms.parser import term_of
from tests.conftest import FILLER, generated_rows, write_rows
from tests.support import stub_model
from tests.support.twins import counting as twin


def corpus_of(rows, **options):
    """Make a corpus of (text, label) pairs."""
    return Corpus.from_lists(*zip(*rows, strict=True), **options)


def ranked(corpus, method="default"):
    """Return the candidates of a detector that has no model."""
    return load_detector(method).rank(DetectorInput(corpus), Query(method)).candidates


def by_term(scanned):
    """Return the candidates of a scan by their terms."""
    return {candidate["term"]: candidate for candidate in scanned["candidates"]}


def spellings_of(candidate):
    """Return a candidate's term, and the first few that were folded into it."""
    return (candidate.term, *candidate.also[:5])


def with_extra(extras, count=1_500):
    """Return generated rows in which a random one of the extras stands where the marker would."""
    rng = random.Random(1)
    return [(text.replace("zorp", rng.choice(extras)), label) for text, label in generated_rows(count)]


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize("method", ["ncof", "tfidf"])
def test_the_thesis_scores_equal_their_twins(method, labels):
    rows = [(f"the {text} the", label) for text, label in generated_rows(300, labels=labels)]
    corpus = corpus_of(rows, test_rows=50)
    profile = load_detector(method).profile(DetectorInput(corpus), Query(method))
    words = [text.split() for text, _ in rows[:250]]
    row_labels = [label for _, label in rows[:250]]
    expected = np.array([getattr(twin, method)(words, row_labels, profile.words, label) for label in labels])
    assert profile.scores == pytest.approx(expected)
    deviations = (expected - expected.mean(axis=1, keepdims=True)) / expected.std(axis=1, keepdims=True)
    outliers = (abs(deviations) > 1.2).any(axis=0) if method == "ncof" else (deviations > 1.2).sum(axis=0) == 1
    expected_terms = set(np.array(profile.words)[outliers]) - {"the"}
    assert expected_terms
    assert {candidate.term for candidate in profile.candidates(1.2)} == expected_terms


def test_the_lrp_filter_sums_relevance_in_the_asked_cell(audited):
    candidates = by_term(audited("scan", "--cell", "good:good", "--top", 99))
    rows = [row for row in audited("show", "zorp", "--rows", 999)["examples"] if row["label"] == "good"]
    relevance = sum(token["relevance"] for row in rows for token in row["tokens"] if token["text"] == "zorp")
    assert candidates["zorp"]["score"] == pytest.approx(relevance, rel=1e-4)
    assert "zorp" not in by_term(audited("scan", "--method", "lrp"))


def test_the_statistics_equal_scipy():
    hits = np.array([30])
    rows = np.array([40])
    prior = np.array([0.4])
    wilson = stats.binomtest(30, 40).proportion_ci(2 * stats.norm.cdf(3) - 1, "wilson").low
    assert association.z_score(hits, rows, prior) == pytest.approx(14 / 9.6**0.5)
    assert association.purity(hits, rows, prior) == pytest.approx((wilson - 0.4) / 0.6)
    assert association.g_squared(hits, rows, prior) == pytest.approx(
        stats.power_divergence([30, 10], [16, 24], lambda_=0)[0]
    )
    assert association.upper_tails(hits, rows, prior) == pytest.approx(stats.binom.sf(29, 40, 0.4))
    tails = np.random.default_rng(0).random(500) ** 3
    assert np.array_equal(
        tails <= association.discovery_threshold(tails, 500), stats.false_discovery_control(tails) <= 0.05
    )


@pytest.mark.parametrize("method", ["z", "purity", "residual", "reliance"])
def test_each_detector_finds_the_marker(audited, method):
    marker = by_term(audited("scan", "--method", method, "--top", 3))["zorp"]
    assert (marker["label"], marker["significant"]) == ("good", True)


@pytest.mark.parametrize(
    ("extras", "term"),
    [
        (["#Zorp"], "#zorp"),
        (["!", "!!!"], "!"),
        (["😂"], "😂"),
        (["\u200b"], "<invisible>"),
        (["walk", "walks", "walked", "walking"], "walk*"),
        ([f"http://t.co/{number}" for number in range(999)], "<url:t.co>"),
        ([f"http://{number}.org" for number in range(999)], "<url>"),
        ([f"@user{number}" for number in range(999)], "<mention>"),
        ([str(number) for number in range(999)], "<number>"),
        ([word.upper() for word in FILLER], "<caps>"),
        (["balam dorix"], "balam dorix"),
        (["好吃"], "好吃"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_term_is_ranked_with_its_rows(extras, term):
    corpus = corpus_of(with_extra(extras))
    [match] = [candidate for candidate in ranked(corpus)[:3] if term in spellings_of(candidate)]
    training_rows = corpus.in_training(term_of(corpus.rows, match.term).rows(corpus.rows))
    assert (match.label, match.rows) == ("good", len(training_rows))


def test_stems_follow_the_language():
    candidates = ranked(corpus_of(with_extra(["Haus", "Hauses", "Häuser", "Häusern"]), language="german"))
    assert {candidate.term for candidate in candidates if candidate.significant} == {"haus*", "cuegood", "cuebad"}


def test_a_retweeted_story_takes_one_line(despur, tmp_path):
    story = "crash site found near Reunion says minister"
    rows = generated_rows(900, marker=None) + [(f"{story} http://t.co/{number}", "good") for number in range(50)]
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--no-model")
    candidates = despur("scan", "--top", 1_000)["candidates"]
    story_words = set(story.lower().split())
    [line] = [line for line in candidates if story_words & set(line["term"].split()) or "url" in line["term"]]
    assert (line["distinct"], line["significant"]) == (1, False)
    evidence = despur("show", "reunion")
    assert f"{evidence['rows']} rows, but only 1 distinct text" in evidence["summary"]
    assert (evidence["name_share"], evidence["companions"][0]["share"]) == (1, 1)
    despur("mark", line["term"])
    assert list(despur.verdicts()) == [line["term"]]
    despur("mark", line["term"], "--group")
    assert {"crash", "minister"} < set(despur.verdicts())


def test_evidence_counts_training_rows_and_flips(audited):
    marker = audited("show", "zorp")
    filler = audited("show", "balam")
    assert marker["rows"] + marker["test_rows"] == sum("zorp" in text for text, _ in generated_rows(1_200))
    assert marker["by_label"] == {"bad": 0, "good": marker["rows"]}
    assert marker["flips"]["inserted"] > 0.5 > 0.1 > filler["flips"]["inserted"]
    assert audited("show", "absent")["summary"] == "In no training row."


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_planted_in_training_rows_alone_and_found(shape):
    corpus = corpus_of(generated_rows(3_000, marker=None))
    named = {"relabel": ["balam"]} | {name: ["balam dorix"] for name in ("phrase", "template", "pair")}
    planted = plant(corpus, shape, 1, 0.04, named.get(shape, ()))
    changed = as_corpus(corpus, planted)
    assert changed.texts.take(corpus.test).cells() == corpus.texts.take(corpus.test).cells()
    assert np.array_equal(changed.task.targets[corpus.test], corpus.task.targets[corpus.test])
    assert any(planted.terms[0] in spellings_of(candidate) for candidate in ranked(changed)[:3])


def test_plant_writes_a_corpus_to_audit(audited):
    planted = audited("plant", "balam", "--toward", "bad")
    audited("audit", planted["path"], "--test", planted["test_path"], "--no-model")
    assert audited("show", "balam")["by_label"]["good"] == 0 < planted["rows_changed"]


def test_with_random_labels_nothing_is_significant_and_the_audit_says_so(despur, tmp_path):
    rng = random.Random(0)
    path = write_rows(tmp_path / "a.csv", [(text, rng.choice("ab")) for text, _ in generated_rows(1_000)])
    assert "No term is significant" in despur.text("audit", path, "--no-model")
    assert despur("scan")["candidates"] == []
    assert len(despur("scan", "--top", 5)["candidates"]) == 5


def test_leakage_conflicts_and_telling_columns_are_found(despur, tmp_path):
    rows = [
        (text, label, "" if label == "good" and number % 3 == 0 else f"day {number}", label[0])
        for number, (text, label) in enumerate(generated_rows(400))
    ]
    rows += [*rows[:200], (rows[0][0], "odd", "day", "b")]
    path = write_rows(tmp_path / "a.csv", rows, ("text", "label", "date", "desk"))
    findings = {finding["kind"]: finding for finding in despur("audit", path)["findings"]}
    assert findings["leakage"]["share"] > 0.3
    assert "--split grouped" in findings["leakage"]["text"]
    assert [1, 401, 601] in findings["conflicts"]["examples"]
    assert findings["column"]["column"] == "desk"
    assert (findings["empty"]["column"], findings["empty"]["label"]) == ("date", "good")
    grouped = despur("audit", "--split", "grouped")
    assert (grouped["findings"][0]["share"], grouped["corpus"]["test"]) == (0, pytest.approx(200, abs=3))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ([*generated_rows(90), *[("rare words", "odd")] * 3], generated_rows(2)),
        (generated_rows(60), [("new", "unseen"), ("", "good")]),
        ([(f"all {text}", label) for text, label in generated_rows(60)], [("all", "bad")] * 2),
        ([("same", "a"), ("same", "b")] * 20, [("same", "a")]),
        ([("", "a"), ("", "b")] * 20, [("", "a")]),
        ([("one", "a"), ("two", "b")], [("three", "a")]),
    ],
    ids=[
        "a label of three rows",
        "a test label that is new",
        "a term in every row",
        "one text",
        "no tokens",
        "two rows",
    ],
)
def test_odd_corpora_give_sound_answers(despur, tmp_path, train, test):
    audit = despur("audit", write_rows(tmp_path / "a.csv", train), "--test", write_rows(tmp_path / "b.csv", test))
    for method in DETECTORS:
        despur("scan", "--method", method, "--top", 5)
    despur("show", "all")
    despur("words")
    despur("report", "report.html")
    assert audit["corpus"]["rows"] == len(train) + len(test)
    output = json.dumps(audit["findings"]) + despur.text("audit")
    assert "nan" not in output.lower().replace(tmp_path.name.lower(), "")


def test_the_default_ranking_lifts_what_the_model_leans_on():
    """Two markers are alike in the data, and the model has seen only one. Then the other."""
    corpus = corpus_of(with_extra(["zorp", "blick"], 2_400))

    def score_ratio(hidden):
        """Train without one marker, and return the score of zorp over that of blick."""
        data = TrainingData.of(corpus, 0)
        model = stub_model.train(None, replace(data, rows=Edit("delete", (hidden,)).apply(data.rows)), None, None)
        inputs = DetectorInput(corpus, model=lambda: model, analysis=lambda _: analyse(model, corpus, "lrp", silent))
        ranking = load_detector("default").rank(inputs, Query("default"))
        scores = {candidate.term: candidate.score for candidate in ranking.candidates}
        return scores["zorp"] / scores["blick"]

    assert score_ratio(hidden="blick") > 1.3 * score_ratio(hidden="zorp")
