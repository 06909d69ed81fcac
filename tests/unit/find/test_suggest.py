"""Suggestions, with stand-ins for the two models. A benchmark holds the real ones to people's verdicts."""

import json
import random
import zlib

import numpy as np
import pytest

import despur as api
from despur.core.commands.suggest import command as suggesting
from despur.core.find.suggest.neighbours import neighbours_lean
from despur.core.workspace.log.ledger import Ledger
from tests.conftest import FILLER, Despur, write_rows
from tests.support.driving import running

PRAISE = ["great", "lovely", "superb", "fine"]
BLAME = ["awful", "dull", "poor", "bad"]
GENRES = ["comedy", "romance", "drama"]
NEUTRAL = [f"{word}{end}" for word in FILLER for end in "aeo"]


def reviews():
    """Yield reviews in which praise and blame are genuine. Genres lean to 1 as much, and mean nothing."""
    rng = random.Random(0)
    for label in [0, 1] * 700:
        words = [*rng.sample(NEUTRAL, 7), rng.choice(PRAISE if (rng.random() < 0.85) == label else BLAME)]
        genre = rng.choice(GENRES)
        if rng.random() < (0.5 if label else 0.06):
            words.append(genre)
        if rng.random() < 0.02:
            words.append("thriller")
        yield " ".join(rng.sample(words, len(words))), label


def stub_vector(text):
    """Return a random unit vector, which is near those of other words of the same kind."""
    kinds = [PRAISE, BLAME, [*GENRES, "horror", "thriller"]]
    vector = np.random.default_rng(zlib.crc32(text.encode())).normal(size=64) / 8
    vector[:3] += [2 * (text in kind) for kind in kinds]
    return vector / np.linalg.norm(vector)


def stub_embeddings(models, name, may_fetch, texts):
    """Stand in for the encoder."""
    return np.array([stub_vector(text) for text in texts])


def stub_answers(questions):
    """Stand in for the language model: say yes where the quoted word is of the kind asked about, with some noise."""
    logits = []
    for question in questions:
        word = question.split('"')[1]
        kind = PRAISE if "praise" in question else BLAME
        noise = len(question) % 3 / 9
        logits.append(3.0 + noise if word in kind else noise)
    return np.array(logits)


@pytest.fixture(scope="module")
def reviewed_once(tmp_path_factory):
    """Audit the reviews, once for the module."""
    folder = tmp_path_factory.mktemp("reviews")
    cli = Despur(folder / "workspace")
    cli("audit", write_rows(folder / "reviews.csv", reviews()), "--model", "svm")
    return cli


@pytest.fixture
def reviewed(reviewed_once, tmp_path, monkeypatch):
    """Return a copy of the audit in which `suggest` has run, with both labels described."""
    monkeypatch.setattr(suggesting, "embeddings", stub_embeddings)
    monkeypatch.setattr(suggesting, "answers", lambda models, name, may_fetch: stub_answers)
    cli = reviewed_once.copied_to(tmp_path / "workspace")
    cli("suggest", "--describe", "1=praise", "--describe", "0=blame")
    return cli


def probabilities(cli, *arguments):
    """Return the probability that each suggested term is spurious."""
    suggestions = cli("suggest", *arguments)["suggestions"]
    return {suggestion["term"]: suggestion["spurious"] for suggestion in suggestions}


def test_what_means_nothing_comes_first_and_no_verdict_is_made(reviewed):
    assert set(list(probabilities(reviewed))[:4]) == {*GENRES, "<length:long>"}
    spurious = probabilities(reviewed, "GREAT", "comedy", "awful")
    assert list(spurious) == ["great", "comedy", "awful"]
    assert max(spurious["great"], spurious["awful"]) < 0.15 < 0.5 < spurious["comedy"]
    assert spurious["comedy"] == pytest.approx(probabilities(reviewed, "comedy")["comedy"])
    assert not reviewed.verdicts()


def test_a_verdict_moves_like_terms_most(reviewed):
    before = probabilities(reviewed, "romance", NEUTRAL[0])
    reviewed("mark", "comedy", "drama", "--as", "genuine")
    result = reviewed("suggest", "romance", NEUTRAL[0])
    like, other = result["suggestions"]
    assert before["romance"] - like["spurious"] > 0.2 > 0.05 > abs(before[NEUTRAL[0]] - other["spurious"])
    assert "judged genuine" in like["reason"]
    assert "Every verdict so far is genuine" in " ".join(result["notes"])


def test_a_concept_is_judged_as_one_set_and_finds_more_like_it(reviewed):
    [concept] = [concept for concept in reviewed("suggest")["concepts"] if "comedy" in concept["terms"]]
    assert (concept["name"], set(concept["terms"]) - {"thriller"}) == ("genres", set(GENRES))
    reviewed("mark", "<set:genres>")
    reviewed("mark", "drama", "--as", "genuine")
    assert "comedy" not in probabilities(reviewed, "--no-model")
    assert api.TermFilter(reviewed.workspace).fit_transform(["a comedy drama"]) == ["a drama"]
    reviewed("suggest")
    reviewed("set", "two", "comedy", "romance")
    assert set(reviewed("set", "two", "--more")["sets"][0]["more"][:2]) == {"drama", "thriller"}


def test_suggested_verdicts_spare_a_persons_are_counted_and_go_together(reviewed, tmp_path):
    reviewed("mark", "drama", "--as", "unsure")
    marked = reviewed("suggest", *GENRES, "great", "--mark-above", 0.5)["marked"]
    assert marked == ["comedy", "romance"]
    assert [verdict.get("suggested") for verdict in reviewed("filter")["verdicts"]] == [None, True, True]
    trial = reviewed("trial", "--remedy", "delete", "--seeds", 1)
    assert trial["suggested"] == reviewed("export", "out.csv", "--remedy", "delete")["suggested"] == 2
    assert "suggested" in trial["summary"][-1]
    reviewed("report", "report.html")
    assert "2 of these: suggested" in (tmp_path / "report.html").read_text()
    assert reviewed("undo")["undone"] == marked
    assert reviewed.verdicts() == {"drama": "unsure"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_later_suggestion_from_another_branch_gives_way_to_a_person(order):
    lines = [
        {"terms": ["a"], "verdict": "genuine", "id": "1", "time": "2026-01-01T00:00:00+00:00"},
        {"terms": ["a"], "verdict": "spurious", "suggested": True, "id": "2", "time": "2026-02-01T00:00:00+00:00"},
    ]
    ledger = Ledger()
    for line in lines[::order]:
        ledger.take(json.dumps(line).encode())
    assert (ledger.verdicts()["a"].verdict, ledger.verdicts()["a"].rivals) == ("genuine", ())


def test_it_says_what_it_lacked(reviewed_once, tmp_path, monkeypatch):
    def unreachable(*arguments):
        raise api.InputError("Cannot fetch it.")

    cli = reviewed_once.copied_to(tmp_path / "workspace")
    assert "There is no label 'good'" in cli.refusal("suggest", "--describe", "good=praise")
    assert "LABEL=TEXT" in cli.refusal("suggest", "--describe", "praise")
    assert "despur suggest" in cli.refusal("set", "identity", "--more")
    monkeypatch.setattr(suggesting, "answers", lambda *arguments: unreachable)
    monkeypatch.setattr(suggesting, "embeddings", stub_embeddings)
    assert "--describe 0=TEXT" in " ".join(cli("suggest")["notes"])
    result = cli("suggest", "--describe", "1=praise")
    assert result["suggestions"] and "Cannot fetch it." in " ".join(result["notes"])
    assert "Cannot fetch it." in cli.refusal("suggest", "--model", "hf:some/model")


def test_a_word_is_left_out_of_its_own_neighbours():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(80, 8))
    log_odds = rng.normal(size=(80, 2))
    is_own_word = np.eye(80, dtype=bool)[:1]
    with_first_changed = np.vstack([[9, 9], log_odds[1:]])
    before = neighbours_lean(vectors, log_odds, vectors[:1], np.array([1]), is_own_word)
    after = neighbours_lean(vectors, with_first_changed, vectors[:1], np.array([1]), is_own_word)
    assert before == pytest.approx(after)


async def test_the_app_leads_with_suspects_learns_and_confirms_the_genuine(reviewed):
    async with running(reviewed, (130, 30)) as app:
        assert app.cursor.startswith("<set:genres>")
        assert "8 plainly genuine" in app.text
        second = app.app.screen.list.items[1].term
        await app.press("x")
        assert app.cursor.startswith(second)
        assert "lovely" not in [item.term for item in app.app.screen.list.items]
        await app.press("A")
    assert reviewed.verdicts() == {"<set:genres>": "spurious"} | dict.fromkeys(PRAISE + BLAME, "genuine")


async def test_the_app_asks_what_bare_labels_mean(reviewed_once, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("despur.tui.screens.candidates.download_notice", lambda: "This needs a download.")
    async with running(reviewed_once.copied_to(tmp_path / "workspace")) as app:
        monkeypatch.setattr(app.app.state, "start", lambda *arguments: started.append(arguments[1].arguments()))
        assert "What does the label 0 mean?" in await app.press("I")
        await app.enter("blame")
        assert "This needs a download." in await app.enter("praise")
        assert started == []
        await app.press("enter")
    assert started == [["suggest", "--describe=0=blame", "--describe=1=praise"]]
