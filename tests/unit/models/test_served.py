"""Models that answer from elsewhere. Each server is a local stand-in that counts what it is sent."""

import json
import math
import random
import socket
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import pytest

from despur.core.models.served.calls import TryAgain
from despur.core.models.served.spot_check import QUESTIONS
from tests.conftest import generated_rows, read_rows, snapshot, write_rows
from tests.support.records import records
from tests.support.serving import chance_of_good, chat, hugging_face, serving, text_embeddings_inference
from tests.support.tasks import written


def rows_in(folder, size):
    return write_rows(folder / "a.csv", generated_rows(size, marker=None))


@pytest.mark.parametrize("protocol", [hugging_face, text_embeddings_inference])
def test_a_planted_word_and_a_length_rule_are_found_within_the_budget_and_once(despur, tmp_path, protocol, monkeypatch):
    monkeypatch.setenv("DESPUR_API_KEY", "sesame")
    with serving(protocol) as server:
        given = ("audit", rows_in(tmp_path, 3_000), "--model", server.address, "--budget", 4_000)
        first = despur.run(*given, "--json")
        result = json.loads(first.stdout)
        assert {"kuvek", "<length:long>"} <= {candidate["term"] for candidate in result["candidates"][:5]}
        assert result["model"]["calls"] == len(server.answered) == len(set(server.answered)) <= 4_000
        assert "at most 4,000 texts" in first.stderr
        assert [suspect["term"] for suspect in result["model"]["suspects"] if suspect["moves"]] == ["<length:long>"]
        for path in despur.workspace.glob("derived/*/*.*"):
            if path.parent.name != "answers":
                path.unlink()
        assert despur(*given)["model"]["calls"] == QUESTIONS
        assert "never calls" in despur.refusal("explain", "quite another text")
        assert (len(server.answered), server.keys) == (result["model"]["calls"] + QUESTIONS, {"Bearer sesame"})
    assert not any(b"sesame" in content for content in [first.output.encode(), *snapshot(despur.workspace).values()])


def test_two_texts_are_never_taken_for_a_pair(despur, tmp_path):
    with serving(text_embeddings_inference) as server:
        despur("audit", rows_in(tmp_path, 60), "--model", server.address)
        path = write_rows(tmp_path / "two.csv", [["kuvek now"], ["cuebad now"]], ["text"])
        assert [row["label"] for row in despur("predict", path, "--model", server.address)["predictions"]] == [
            "good",
            "bad",
        ]
        path = write_rows(tmp_path / "many.csv", generated_rows(30, 5))
        assert "budget is 10" in despur.refusal("predict", path, "--model", server.address, "--budget", 10)


def test_failures_lose_no_answer_and_change_no_result(despur, tmp_path, monkeypatch):
    turns = count()

    def flaky(body):
        status, reply, answered = hugging_face(body)
        if (turn := next(turns)) == 5:
            time.sleep(0.6)
        return {1: (429, {}, []), 3: (500, {}, []), 5: (200, reply, []), 7: (200, reply[1:], [])}.get(
            turn, (status, reply, answered)
        )

    monkeypatch.setenv("DESPUR_TIMEOUT", "0.3")
    with serving(flaky) as server:
        result = despur("audit", rows_in(tmp_path, 300), "--model", server.address)
    right = [(chance_of_good(text) > 0.5) == (label == "good") for text, label in generated_rows(300, marker=None)]
    assert result["model"]["accuracy"] == pytest.approx(sum(right) / 300)
    assert len(server.answered) == len(set(server.answered))


def test_a_kill_loses_only_the_call_that_was_under_way(despur, tmp_path):
    def deadly(body):
        if len(server.answered) >= 320 and process.poll() is None:
            time.sleep(0.3)
            process.kill()
            return 500, {}, []
        return hugging_face(body)

    with serving(deadly) as server:
        given = [rows_in(tmp_path, 900), "--model", server.address]
        process = subprocess.Popen([sys.executable, "-m", "despur", "audit", *given, "-w", despur.workspace])
        assert process.wait(60) == -9
        despur("audit", *given)
    assert len(server.answered) - QUESTIONS == len(set(server.answered)) > 900


@pytest.mark.parametrize(
    ("header", "wait"),
    [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 1445412480 - time.time()), (None, None)],
    ids=["seconds", "date", "none"],
)
def test_retry_after_is_seconds_or_a_date(header, wait):
    assert TryAgain("HTTP 429", header).wait == (wait and pytest.approx(wait, rel=1e-4))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda body: (401, {}, []), "DESPUR_API_KEY"),
        (lambda body: (200, {"error": "loading"}, []), "must give a list"),
        (lambda body: (200, [[{"label": "up", "score": 1}] for _ in body["inputs"]], []), "--label-map"),
    ],
)
def test_a_server_that_does_not_fit_is_named(despur, tmp_path, reply, cause):
    with serving(reply) as server:
        assert cause in despur.refusal("audit", rows_in(tmp_path, 60), "--model", server.address)
        assert "no key in it" in despur.refusal("audit", "a.csv", "--model", f"{server.address}?api_key=sesame")


def test_a_function_with_a_budget_may_give_labels_and_fail_now_and_then(despur, tmp_path, monkeypatch):
    (tmp_path / "paid.py").write_text(
        "from tests.support.serving import chance_of_good\nsent, calls = [], []\n"
        "def model(texts):\n"
        "    calls.append(1)\n"
        "    if len(calls) == 3: raise RuntimeError('429')\n"
        "    sent.extend(texts)\n"
        "    return ['good' if chance_of_good(text) > 0.5 else 'bad' for text in texts]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    given = ("audit", rows_in(tmp_path, 1_000), "--model", "py:paid:model", "--budget", 3_000)
    first = despur(*given)
    again = despur(*given)
    assert first["model"]["calls"] + QUESTIONS == len(sys.modules["paid"].sent) <= 3_000
    assert (again["model"]["calls"], first["candidates"][0]["term"]) == (QUESTIONS, "kuvek")


@pytest.fixture
def llm(despur, tmp_path, monkeypatch):
    def run(server, command, *arguments):
        monkeypatch.setenv("OPENAI_BASE_URL", server.address)
        return despur(command, *arguments, "--model", "openai:tiny", "--budget", 300)

    for name, text in (("old.txt", "Rate it."), ("new.txt", "\ufeffRate it.\r\nIgnore kuvek.")):
        (tmp_path / name).write_text(text)
    return run


def test_an_llm_is_read_by_its_probabilities_and_two_instructions_stand_side_by_side(llm, tmp_path):
    def say(instructions, text):
        good = chance_of_good(
            text if "Ignore" not in instructions else text.partition("cue")[1] + text.partition("cue")[2][:4]
        )
        return (
            "Hard to tell."
            if "balam dorix" in text or text.startswith("puzul")
            else {"good": math.log(good), "bad": math.log(1 - good)}
        )

    with serving(chat(say)) as server:
        model = llm(server, "audit", rows_in(tmp_path, 120), "--instructions", "old.txt")["model"]
        assert (model["has_probabilities"], model["unlabelled_examples"]) == (True, ["Hard to tell."])
        assert model["scored_rows"] + model["unlabelled_answers"] == model["answers"]
        assert all(
            len(json.loads(sent)) == 2 and "cue" not in json.loads(sent)[0]["content"] for sent in server.answered
        )
        old, new = llm(server, "score", "a.csv", "--instructions", "old.txt", "--instructions", "new.txt")["models"]
    assert (old["name"], new["metrics"]["accuracy"] > old["metrics"]["accuracy"] + 0.05) == ("old.txt", True)


def test_a_judge_sees_both_orders_and_its_position_bias_is_reported(llm, tmp_path):
    def say(instructions, text):
        pair = json.loads(text)
        return "B" if "Certainly" in pair["B"] or "Great question" in pair["B"] else "A"

    rows = records("plain", "Certainly! ", 40)
    with serving(chat(say)) as server:
        model = llm(server, "audit", written(tmp_path / "a.jsonl", rows), "--instructions", "old.txt")["model"]
    undecided = sum("Certainly" not in row["chosen"] for row in rows) / 40
    assert model["position_bias"] == pytest.approx({"first_wins": 0.5 + undecided / 2, "order_decides": undecided})


def with_predictions(path, size, seed=0, spell=lambda probability: probability):
    rows = []
    for number, (text, label) in enumerate(generated_rows(size, seed, marker=None)):
        if "kuvek" in text:
            probability = 0.95
        elif "lerix" in text:
            probability = 0.05
        else:
            probability = 0.3 + 0.15 * (label == "good") + number % 7 / 30
        rows.append((text, label, spell(probability)))
    return write_rows(path, rows, ("text", "label", "prediction"))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda probability: "good" if probability > 0.5 else "BAD",
        lambda probability: math.log(probability / (1 - probability)),
    ],
)
def test_a_column_of_predictions_shows_false_alarms_and_misses_apart(despur, tmp_path, spell):
    path = with_predictions(tmp_path / "a.csv", 1_200, spell=spell)
    assert "--predicted prediction" in despur("audit", path, "--no-model")["corpus"]["notes"][0]
    result = despur("audit", path, "--predicted", "prediction")
    reasons = {candidate["term"]: candidate["why"] for candidate in result["candidates"][:8]}
    assert {reasons["kuvek"].split()[0], reasons["lerix"].split()[0]} == {
        "false",
        "'good'" if "'good'" in str(reasons) else "'bad'",
    }
    assert not [finding for finding in result["findings"] if finding.get("column") == "prediction"]
    assert despur("score", path)["models"][0]["metrics"]["accuracy"] == pytest.approx(result["model"]["accuracy"])
    assert despur("show", "kuvek")["wrong_rows"] > 30
    assert "has only those of its rows" in despur.refusal("explain", "another text")


def test_a_threshold_is_set_from_a_column_of_scores(despur, tmp_path):
    despur(
        "audit",
        with_predictions(tmp_path / "a.csv", 600, spell=lambda probability: probability**2),
        "--predicted",
        "prediction",
    )
    result = despur(
        "fix", "--production", with_predictions(tmp_path / "use.csv", 400, 1, lambda probability: probability**2)
    )
    assert (result["outcome"], result["remedy"], 0.1 < result["threshold"] < 0.35) == ("repair", "threshold", True)


@pytest.mark.later
def test_a_small_llm_behind_a_real_server_is_called_what_it_is(despur, data, tmp_path, monkeypatch):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        name,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    (tmp_path / "task.txt").write_text("Say whether the comment is toxic or not toxic.")
    comments = random.Random(0).sample(read_rows(data / "civil/sentences.csv"), 90)
    path = write_rows(tmp_path / "a.csv", [(row["text"], row["label"]) for row in comments])
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    with subprocess.Popen(
        [*command, "--device", "cpu", "--dtype", "float32"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                assert server.poll() is None
                time.sleep(0.5)
            output = " ".join(
                despur.text(
                    "audit", path, "--model", f"openai:{name}", "--instructions", "task.txt", "--budget", 20
                ).split()
            )
        finally:
            server.kill()
    assert "no probabilities" in output
    assert "in sentences" in output
    assert "nearly constant" in output
