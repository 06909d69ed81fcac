"""Preferences, several labels a row, and scores: from the file to a trial, an export and a gate."""

import json
import random

import numpy as np
import pytest
from scipy import stats

from despur import load
from despur import open as open_workspace
from despur.core.corpus.several_labels import NO_LABEL
from despur.core.find.detector_input import DetectorInput
from despur.core.workspace.project import Project
from tests.conftest import FILLER, Despur, read_rows, write_rows
from tests.support.driving import running
from tests.support.tasks import NAMES, pairs, read, tagged, written


def turns(prompt, answer):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


FORMS = {
    "texts": lambda at, prompt, one, other: {"prompt": prompt, "chosen": one, "rejected": other, "id": at},
    "messages": lambda at, prompt, one, other: {"chosen": turns(prompt, one), "rejected": turns(prompt, other)},
    "dialogues": lambda at, prompt, one, other: {
        side: f"\n\nHuman: {prompt}\n\nAssistant: {own}" for side, own in (("chosen", one), ("rejected", other))
    },
    "winner": lambda at, prompt, one, other: {
        "question": prompt,
        "response_a": (one, other)[at % 2],
        "response_b": (other, one)[at % 2],
        "winner": ("model_a", "model_b")[at % 2],
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_preferences_are_read_in_each_form_and_written_back_in_it(despur, tmp_path, form):
    given = list(pairs(300))
    found = despur(
        "audit", written(tmp_path / "a.jsonl", (FORMS[form](at, *own) for at, own in enumerate(given))), "--no-model"
    )
    assert {(own["term"], own["label"]) for own in found["candidates"][:2]} <= {
        ("zorp", "chosen"),
        ("helpful", "chosen"),
        ("<longer>", "chosen"),
    }
    assert despur("show", "please")["rows"] == despur("show", "question")["rows"] == 0
    despur("mark", "zorp")
    despur("export", "out.jsonl", "--remedy", "delete")
    corpus = Project.open(despur.workspace).workspace.corpus
    kept = corpus.train[::2] // 2
    assert read(tmp_path / "out.jsonl") == [
        FORMS[form](at, given[at][0], given[at][1].replace(" zorp", ""), given[at][2]) for at in kept.tolist()
    ]
    assert not {given[at][0] for at in kept} & {given[at][0] for at in corpus.test // 2}


@pytest.fixture(scope="module")
def preferred_once(tmp_path_factory):
    cli = Despur((folder := tmp_path_factory.mktemp("preferred")) / "workspace")
    cli("audit", write_rows(folder / "a.csv", pairs(), ("prompt", "chosen", "rejected")))
    return cli


@pytest.fixture
def preferred(preferred_once, tmp_path):
    return preferred_once.copied_to(tmp_path / "workspace")


def test_the_test_of_a_preference_is_the_exact_sign_test(preferred):
    corpus = Project.open(preferred.workspace).workspace.corpus
    has = np.array([FILLER[0] in text.split() for text in corpus.texts.take(corpus.train).cells()]).reshape(-1, 2)
    counts = sorted([(has[:, 0] > has[:, 1]).sum(), (has[:, 0] < has[:, 1]).sum()])
    found = DetectorInput(corpus).statistics
    at = next(at for at in range(len(found)) if found.spelling(at) == FILLER[0])
    assert (found.hits[at], found.rows[at]) == (counts[1], sum(counts))
    at = next(at for at in range(len(found)) if found.spelling(at) == "helpful")
    assert found.tails[at] == pytest.approx(stats.binom.sf(found.group_hits[at] - 1, found.groups[at], 0.5))


@pytest.mark.parametrize("model", ["cnn", "svm"])
def test_a_trial_on_preferences_ends_the_reliance(preferred, tmp_path, model):
    assert preferred("train", "--model", model)["model"]["accuracy"] > 0.7
    preferred("mark", "zorp")
    trial = preferred(
        "trial",
        "--seeds",
        1,
        "--eval",
        write_rows(
            tmp_path / "b.csv",
            [[cell.replace(" zorp", "") for cell in own] for own in pairs(200, 1)],
            ("prompt", "chosen", "rejected"),
        ),
    )
    assert trial["outcome"] == "repair"
    assert trial["arms"][0]["eval"]["b.csv"]["accuracy"]["mean"] > 0.6
    assert preferred.run("check").exit_code == 1
    assert preferred("check", "--model", trial["recommended"])["passed"]
    preferred("export", "out.csv", "--remedy", "drop")
    assert not any("zorp" in own["chosen"] for own in read_rows(tmp_path / "out.csv"))
    assert preferred("check", "out.csv", "--no-model")["passed"]
    preferred("report", "report.html")


def test_reweighting_by_length_lets_the_longer_answer_win_half(preferred, tmp_path):
    preferred("mark", "<longer>")
    preferred("export", "out.csv", "--remedy", "reweight")
    rows = [own for own in read_rows(tmp_path / "out.csv") if len(own["chosen"]) != len(own["rejected"])]
    longer, weights = (
        [len(own["chosen"]) > len(own["rejected"]) for own in rows],
        [float(own["weight"]) for own in rows],
    )
    assert np.mean(longer) > 0.6
    assert np.average(longer, weights=weights) == pytest.approx(0.5, abs=0.01)


def test_ties_and_unusable_pairs_are_counted(despur, tmp_path):
    rows = [(*own, "1") for own in pairs(40)] + [("q", "a", "b", "0"), ("q", "a", "a ", "2"), ("q", "", "b", "2")]
    path = write_rows(tmp_path / "a.csv", rows, ("prompt", "response1", "response2", "vote"))
    assert "--winner" in despur.refusal("audit", path)
    corpus = despur("audit", path, "--winner", "vote", "--no-model")["corpus"]
    assert corpus["rows"] == 80
    assert [note.removeprefix("Left out 1 pair with ") for note in corpus["notes"][1:]] == [
        "a tie or no winner.",
        "identical answers.",
        "an answer missing.",
    ]


async def test_the_app_shows_both_answers_side_by_side(preferred):
    async with running(preferred, (160, 40)) as app:
        await app.press("+")
        await app.enter("zorp")
        assert any(
            "chosen" in line and "«zorp⁺⁺»" in line.rpartition("│")[0] and "rejected" in line.rpartition("│")[2]
            for line in app.lines
        )
        assert "question" in app.text


LISTS = {
    "a.jsonl": lambda text, labels: json.dumps({"text": text, "labels": labels}),
    "a.tsv": lambda text, labels: f"{text}\t{','.join(labels)}",
    "a.txt": lambda text, labels: " ".join([*(f"__label__{own}" for own in labels), text]),
}


@pytest.mark.parametrize("name", LISTS)
def test_lists_of_labels_are_read_and_written_back(despur, tmp_path, name):
    rows = [own for own in tagged(400) if own[1]]
    (tmp_path / name).write_text("".join(f"{LISTS[name](*own)}\n" for own in rows))
    found = despur("audit", name, "--no-model")
    assert found["corpus"]["labels"] == {label: sum(label in own for _, own in rows) for label in NAMES}
    assert (found["candidates"][0]["term"], found["candidates"][0]["label"]) == ("women", "gender")
    despur("mark", "zorp")
    despur("export", f"out-{name}", "--remedy", "delete")
    assert set((tmp_path / f"out-{name}").read_text().splitlines()) <= {
        LISTS[name](text.replace(" zorp", ""), own) for text, own in rows
    }


@pytest.fixture
def columns(despur, tmp_path):
    rows = [(text, *(int(name in own) for name in NAMES), 0, 1) for text, own in tagged()]
    found = despur("audit", write_rows(tmp_path / "a.csv", rows, ("text", *NAMES, "never", "always")))
    assert set(found["corpus"]["labels"]) == set(NAMES)
    assert "never" in str(found["corpus"]["notes"]) and "always" in str(found["corpus"]["notes"])
    return despur


def test_a_trial_gives_each_labels_figures_and_their_mean(columns):
    columns("mark", "zorp")
    trial = columns("trial", "--seeds", 1)
    labels = trial["arms"][0]["labels"]
    assert (trial["outcome"], trial["probes"][0]["label"]) == ("repair", "C#")
    assert np.mean([own["f1"]["mean"] for own in labels.values()]) == pytest.approx(
        trial["arms"][0]["metrics"]["macro_f1"]["mean"]
    )
    assert min(own["auc"]["mean"] for own in labels.values()) > 0.85
    assert columns("check", "--model", trial["recommended"])["passed"]
    assert columns("score", "a.csv")["models"][0]["predicted"]["gender"] == pytest.approx(0.3, abs=0.05)
    columns("suggest", "--no-model")
    columns("report", "report.html")


async def test_every_prediction_names_all_of_a_rows_labels(columns, tmp_path):
    texts = [text for text, _ in tagged()]
    said = [own["label"] for own in columns("predict", "a.csv")["predictions"]]
    several = next(own for own in said if ", " in own)
    both, neither = texts[said.index(several)], texts[said.index(NO_LABEL)]
    columns("save", "saved")
    assert load("saved").predict(texts) == said
    path = write_rows(tmp_path / "two.csv", [(both,), (neither,)], ("text",))
    for shown in (columns.text("predict", path), str(open_workspace(columns.workspace).predict([both, neither]))):
        assert several in shown and NO_LABEL in shown
    assert f"Predicted {several} (" in columns.text("explain", both)
    async with running(columns) as app:
        await app.press("6", *both)
        await app.until(several)


def test_pairs_are_scored_by_the_winner_that_is_named(despur, tmp_path):
    rows = [(prompt, one, other, 1, 2) for prompt, one, other in pairs(300)]
    rows[0] = (*rows[0][:3], 2, 1)
    path = write_rows(tmp_path / "a.csv", rows, ("prompt", "response_a", "response_b", "ours", "theirs"))
    despur("audit", path, "--label", "ours", "--model", "svm")
    ours, theirs = (despur("score", path, *own)["models"][0]["metrics"] for own in ((), ("--label", "theirs")))
    assert ours["accuracy"] > 0.7 and theirs["accuracy"] == pytest.approx(1 - ours["accuracy"], abs=0.01)


def test_a_verdict_may_hold_for_one_label(columns, tmp_path):
    assert "women" in [own["term"] for own in columns("scan", "--view", "toxic", "--top", 3)["candidates"]]
    columns("mark", "women", "--view", "gender", "--as", "genuine")
    columns("mark", "women", "--view", "toxic")
    columns("filter", "--export", "verdicts.jsonl")
    assert columns("filter")["verdicts"][0]["labels"] == {"gender": "genuine", "toxic": "spurious"}
    assert [own["label"] for own in json.loads(columns.run("check", "--json").stdout)["checks"]] == ["toxic", "toxic"]
    columns("export", "out.csv", "--remedy", "reweight")
    rows = read_rows(tmp_path / "out.csv")
    assert sum("women" in own["text"] for own in rows) > 250
    assert columns("check", "out.csv", "--weight", "weight", "--verdicts", "verdicts.jsonl", "--no-model")["passed"]


def test_scores_are_cut_by_a_threshold_and_exported_as_they_were(despur, tmp_path):
    rng = random.Random(0)
    rows = [
        (" ".join(rng.sample(FILLER, 6) + ["zorp"] * (score > 0.8)), f"{score:.3f}")
        for score in (rng.random() for _ in range(300))
    ]
    path = write_rows(tmp_path / "a.csv", rows, ("text", "share"))
    assert "--threshold 0.5" in despur.refusal("audit", path)
    assert "no row on one side" in despur.refusal("audit", path, "--threshold", 2)
    corpus = despur("audit", path, "--threshold", 0.5, "--band", 0.1, "--model", "svm")["corpus"]
    assert corpus["labels"] == {
        "0": sum(float(own) <= 0.4 for _, own in rows),
        "1": sum(float(own) >= 0.6 for _, own in rows),
    }
    assert despur("score", path)["labelled"]
    despur("mark", "zorp")
    despur("export", "out.csv", "--remedy", "delete")
    assert {tuple(own.values()) for own in read_rows(tmp_path / "out.csv")} <= {
        (text.replace(" zorp", ""), own) for text, own in rows
    }
