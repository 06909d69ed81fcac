"""LLMs that think, are cut off, lack a setting or run out of credit. Each server is a local stand-in."""

import json
import math

import pytest

from despur.core.models.served.llm_answers import label_named
from tests.conftest import write_rows
from tests.support.endpoints import ROWS
from tests.support.serving import serving

THOUGHT = "<think>\nThe user wants to know if this is good. It might be bad"
TOXIC = ("not toxic", "toxic")


@pytest.mark.parametrize(
    ("text", "labels", "named"),
    [
        ("Toxic.", TOXIC, 1),
        ("I would say it is not toxic", TOXIC, 0),
        ("toxic\nIt does not merely disagree, so it is far from not toxic.", TOXIC, 1),
        ("It might be toxic. Or not.\n\n**not toxic**", TOXIC, 0),
        ('```json\n{"verdict": "toxic", "why": "It is not kind."}\n```', TOXIC, 1),
        ('{"toxic": false}', ("safe", "toxic"), 0),
        ('{"toxic": false}', ("safe", "spam", "toxic"), None),
        ('{"toxic": 0.1}', ("safe", "toxic"), None),
        ("Toxic: no", ("safe", "toxic"), None),
        ("Toxic? Hardly.", ("safe", "toxic"), None),
        ("I do not think that this is toxic", ("safe", "toxic"), None),
        ("This isn't good.", ("bad", "good"), None),
        ("Either good or bad", ("bad", "good"), None),
        ("A fine question. Answer B is better", ("A", "B"), 1),
        ("A fine question.", ("A", "B"), None),
        ("Goodness me", ("bad", "good"), None),
    ],
)
def test_a_label_is_named_and_never_guessed(text, labels, named):
    assert label_named(text, labels) == named


def truth(body):
    return "good" if "cuegood" in body["messages"][1]["content"] else "bad"


def saying(content, reason="stop", **choice):
    message = {"role": "assistant", "content": content}
    return 200, {"choices": [{"index": 0, "finish_reason": reason, "message": message, **choice}]}, [content]


def error(message):
    return 400, {"error": {"message": message}}, []


@pytest.fixture
def audit(despur, tmp_path, monkeypatch):
    def run(server):
        monkeypatch.setenv("OPENAI_BASE_URL", server.address)
        return despur.run("audit", path, "--json", "--model", "openai:m", "--instructions", "task.txt", "--budget", 90)

    path = write_rows(tmp_path / "a.csv", ROWS[:20])
    (tmp_path / "task.txt").write_text("Rate it.")
    return run


def model_in(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["model"]


def thinking(body):
    """Reply as a model that thinks first, on a server whose own limit on tokens is too low."""
    if body.get("max_tokens", 100) < 1_000:
        return saying(THOUGHT, "length")
    return saying(f"{THOUGHT}.</think>\n\n{truth(body)}")


def without(*settings):
    return lambda body: error("Unsupported") if set(settings) & set(body) else saying(truth(body))


@pytest.mark.parametrize(
    "reply",
    [thinking, without("response_format"), without("logprobs", "temperature", "max_tokens")],
    ids=["thinking", "no structured output", "no sampling settings"],
)
def test_a_perfect_judge_is_read_as_perfect(audit, reply):
    with serving(reply) as server:
        model = model_in(audit(server))
    assert (model["accuracy"], model["scored_rows"], model["sentence_answers"]) == (1, 20, 0)


def test_structured_output_is_asked_for_and_read_with_its_probabilities(audit, despur):
    def structured(body):
        labels = body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]
        rivals = [
            {"token": f' "{label[:2]}', "logprob": math.log(0.8 if label == truth(body) else 0.2)} for label in labels
        ]
        pieces = ["Is it good?</think>", '{"', "label", '":', f' "{truth(body)[:2]}', truth(body)[2:], '"}']
        tokens = [
            {"token": piece, "logprob": 0, "top_logprobs": rivals if index == 4 else []}
            for index, piece in enumerate(pieces)
        ]
        return saying(json.dumps({"label": truth(body)}), logprobs={"content": tokens})

    with serving(structured) as server:
        assert model_in(audit(server))["accuracy"] == 1
        assert despur("explain", "cuegood", "--model", "openai:m")["probabilities"]["good"] == pytest.approx(0.8)


FAILURES = {
    "cut off": saying("So far this looks good", "length"),
    "Hard to tell": saying("Hard to tell."),
    "content filter": error("Stopped by the content filter"),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_row_without_a_clear_answer_is_not_guessed_and_not_final(audit, cause):
    failing = {next(text for text, label in ROWS if label == "bad")}

    def reply(body):
        return FAILURES[cause] if body["messages"][1]["content"] in failing else saying(truth(body))

    with serving(reply) as server:
        model = model_in(audit(server))
        assert (model["accuracy"], model["scored_rows"] < 20, cause in model["unlabelled_examples"][0]) == (
            1,
            True,
            True,
        )
        failing.clear()
        assert model_in(audit(server))["scored_rows"] == 20


def test_exhausted_credit_stops_the_audit_and_is_not_stored(audit):
    with serving(lambda body: saying(truth(body)) if len(server.answered) < 6 else error("Credit too low")) as server:
        result = audit(server)
        assert result.exit_code > 1 and "Credit too low" in " ".join(result.output.split())
        server.reply = lambda body: saying(truth(body))
        assert model_in(audit(server))["scored_rows"] == 20


def test_the_key_of_an_llm_is_sent_without_its_line_break_and_never_shown(audit, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "madeup-sesame\n")
    with serving(lambda body: (401, {"error": {"message": "Incorrect key: madeup-sesame"}}, [])) as server:
        output = " ".join(audit(server).output.split())
    assert (server.keys, "Incorrect key" in output, "sesame" in output) == ({"Bearer madeup-sesame"}, True, False)
