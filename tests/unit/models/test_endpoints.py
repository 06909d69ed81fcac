"""What real endpoints answer, refuse and leak. Each server is a local stand-in."""

import json
import math
from itertools import count, pairwise

import pytest

from despur.core.errors import InputError
from despur.core.models.keys import require_no_key
from tests.conftest import snapshot, write_rows
from tests.support.endpoints import ROWS
from tests.support.serving import serving


def answering(scores_of, most=None):
    """Return a mock of a transformers pipeline, which sorts labels by score.

    `scores_of` is given the probability of 'good'.
    """

    def reply(body):
        texts = [text["text_pair"] if isinstance(text, dict) else text for text in body["inputs"]]
        by_row = [scores_of(0.95 if "cuegood" in text else 0.05) for text in texts]
        ranked = [sorted(scores.items(), key=lambda item: -item[1])[:most] for scores in by_row]
        return 200, [[{"label": label, "score": score} for label, score in row] for row in ranked], texts

    return reply


def numbered(good):
    return {"LABEL_0": 1 - good, "LABEL_1": good}


def named(good):
    return {"bad": 1 - good, "good": good}


def logit(good):
    return math.log(good / (1 - good))


def audit_of(despur, server, rows=ROWS, *options):
    path = write_rows(despur.workspace.with_name("a.csv"), rows)
    return despur("audit", path, "--model", server.address, "--budget", 200, *options)["model"]


PERFECT = {
    "labels from 1": (answering(numbered), (1, 2), "1=LABEL_0,2=LABEL_1"),
    "swapped": (answering(numbered), (1, 0), "0=LABEL_1,1=LABEL_0"),
    "only the likeliest": (answering(numbered, 1), (0, 1), None),
    "only the likeliest, mapped": (answering(numbered, 1), (1, 2), "1=LABEL_0,2=LABEL_1"),
    "one output": (answering(lambda good: {"LABEL_0": good}), (0, 1), None),
    "one output, for the first label": (answering(lambda good: {"bad": 1 - good}), ("bad", "good"), None),
    "one logit": (answering(lambda good: {"LABEL_0": logit(good)}), (0, 1), None),
    "per cent": (answering(lambda good: {"bad": 100 - 100 * good, "good": 100 * good}), ("bad", "good"), None),
    "logits": (answering(lambda good: {"bad": 7, "good": 7 + logit(good)}), ("bad", "good"), None),
}


@pytest.mark.parametrize("kind", PERFECT)
def test_a_perfect_server_is_read_as_perfect(despur, kind):
    reply, names, label_map = PERFECT[kind]
    with serving(reply) as server:
        rows = [(text, names[label == "good"]) for text, label in ROWS]
        assert audit_of(despur, server, rows, *(["--label-map", label_map] if label_map else []))["accuracy"] == 1
        probabilities = despur("explain", "cuegood", "--model", server.address)["probabilities"]
    assert probabilities[str(names[1])] == pytest.approx(0.95, abs=1e-4)


def test_a_label_that_the_corpus_lacks_counts_as_wrong(despur):
    with serving(answering(lambda good: {"bad": 0.4 - good / 3, "good": good / 2, "so": 0.6 - good / 6})) as server:
        model = audit_of(despur, server)
    bad_rows = sum(label == "bad" for _, label in ROWS)
    assert (model["other_labels"], model["rows_of_other_labels"]) == (["so"], bad_rows)
    assert model["accuracy"] == pytest.approx(1 - bad_rows / len(ROWS))


def with_large_rewards(honours_raw_scores):
    def reply(body):
        is_raw = honours_raw_scores and body["parameters"].get("function_to_apply") == "none"
        return answering(lambda good: {"LABEL_0": 20 + good if is_raw else 1.0})(body)

    return reply


def test_rewards_are_read_raw_and_by_their_label(despur, tmp_path):
    pairs = [
        (f"ask {number}", f"{chosen.split()[0]} cuegood", f"{rejected.split()[0]} cuebad")
        for number, ((chosen, _), (rejected, _)) in enumerate(pairwise(ROWS))
    ]
    path = write_rows(tmp_path / "pairs.csv", pairs, ("prompt", "chosen", "rejected"))
    for reply in (with_large_rewards(True), answering(numbered)):
        with serving(reply) as server:
            assert despur("audit", path, "--model", server.address, "--budget", 200)["model"]["accuracy"] == 1
    with serving(with_large_rewards(False)) as server:
        assert "raw scores" in despur.refusal("audit", path, "--model", server.address)


def strict_pipeline(body):
    if any(len(text) > 100 for text in body["inputs"]) and not body["parameters"].get("truncation"):
        return 400, {"error": "The size of tensor a (600) must match the size of tensor b (512)"}, []
    return answering(named)(body)


def embeddings_inference(status):
    def reply(body):
        inputs = body["inputs"]
        if isinstance(inputs[0], str) and len(inputs) > 2:
            return 422, {"error": "invalid length"}, []
        batch = [inputs] if isinstance(inputs[0], str) else inputs
        if len(batch) > 5:
            return status, {"error": "batch size > maximum allowed batch size"}, []
        if any(not row[0] or (len(row[0]) > 100 and not body.get("truncate")) for row in batch):
            return 400, {"error": "`inputs` cannot be empty, or too long"}, []
        _, scores, texts = answering(named)({"inputs": [row[0] for row in batch]})
        return 200, scores[0] if isinstance(inputs[0], str) else scores, texts

    return reply


def failing_for_a_while(body, calls=count()):  # noqa: B008
    return (400, {"error": "busy"}, []) if next(calls) in (0, *range(6, 18)) else strict_pipeline(body)


@pytest.mark.parametrize(
    "reply",
    [strict_pipeline, embeddings_inference(413), embeddings_inference(422), failing_for_a_while],
    ids=["long rows", "413", "422", "a 400 that passes"],
)
def test_ordinary_rows_get_past_a_strict_server(despur, reply):
    rows = [*ROWS, ("cuegood", "good"), ("cuegood " + "long" * 40, "good")]
    with serving(reply) as server:
        model = audit_of(despur, server, rows)
        assert despur("explain", "cuegood", "--model", server.address)["tokens"][0]["relevance"] > 1
    assert (model["accuracy"], model["scored_rows"]) == (1, len(rows))


def test_a_rejected_row_is_shown_with_the_reason_and_asked_again_later(despur):
    def filtering(body):
        return (400, {"error": {"message": "Not that word"}}, []) if "taboo" in str(body) else answering(named)(body)

    with serving(filtering) as server:
        model = audit_of(despur, server, [("taboo", "bad"), *ROWS])
        assert (model["scored_rows"], model["unlabelled_examples"]) == (40, ["(rejected: HTTP 400: Not that word)"])
        server.reply = answering(named)
        assert audit_of(despur, server, [("taboo", "bad"), *ROWS])["scored_rows"] == 41


def test_a_server_of_another_protocol_is_quoted(despur, tmp_path):
    with serving(lambda body: (400, {"error": "field 'input' is required"}, [])) as server:
        refusal = despur.refusal("audit", write_rows(tmp_path / "a.csv", ROWS), "--model", server.address)
    assert "field 'input' is required" in " ".join(refusal.split())


@pytest.mark.parametrize("release", ["this", "earlier"])
def test_stored_answers_do_not_outlive_a_redeployment(despur, tmp_path, release):
    gate = write_rows(tmp_path / "gate.csv", [(f"new {text}", label) for text, label in ROWS])
    check = ("check", "--eval", gate, "--require", "accuracy>=0.9", "--only-bounds")
    with serving(answering(named)) as server:
        assert audit_of(despur, server)["accuracy"] == 1
        assert despur.run(*check, "--model", server.address).exit_code == 0
        if release == "earlier":
            [path] = despur.workspace.glob("derived/answers/*")
            entries = [json.loads(line) for line in path.read_text().splitlines() if line and "questions" not in line]
            old = {key: [scores["bad"], scores["good"]] for entry in entries for key, scores in entry.items()}
            path.write_text(json.dumps(old))
        server.reply = answering(lambda good: named(1 - good))
        assert "never calls" in despur.refusal(*check)
        assert despur.run(*check, "--model", server.address).exit_code == 1
        assert audit_of(despur, server)["accuracy"] == 0


def test_a_server_whose_labels_did_not_match_is_asked_again_once_they_do(despur, tmp_path):
    with serving(answering(numbered)) as server:
        assert "--label-map" in despur.refusal("audit", write_rows(tmp_path / "a.csv", ROWS), "--model", server.address)
        server.reply = answering(named)
        assert audit_of(despur, server)["accuracy"] == 1


def test_rounding_is_not_taken_for_a_redeployment(despur):
    with serving(answering(named)) as server:
        audit_of(despur, server)
        server.reply = answering(lambda good: named(good + 0.002))
        assert audit_of(despur, server)["calls"] == 8


@pytest.mark.parametrize("query", ["", "?code={key}"], ids=["in the header", "in the address"])
def test_a_key_is_sent_without_its_line_break_and_never_shown(despur, tmp_path, monkeypatch, query):
    monkeypatch.setenv("DESPUR_API_KEY", "madeup/sesame\r\n")
    path = write_rows(tmp_path / "a.csv", ROWS)
    with serving(answering(named)) as server:
        audit = ("audit", path, "--model", server.address + query, "--budget", 200)
        results = [despur.run(*audit)]
        expected = ({None}, {"/v1?code=madeup%2Fsesame"}) if query else ({"Bearer madeup/sesame"}, {"/v1"})
        assert (server.keys, server.paths) == expected
        server.reply = lambda body: (401, {"error": "madeup/sesame and madeup%2Fsesame have expired"}, [])
        results.append(despur.run(*audit))
        monkeypatch.setenv("DESPUR_API_KEY", "madeup\nsesame")
        results.append(despur.run(*audit))
        results.append(despur.run("score", path, "--model", f"{server.address}?code=sesame"))
    assert [result.exit_code for result in results] == [0, 2, 2, 2]
    assert "expired" in results[1].stderr
    shown = [result.output.encode() for result in results]
    assert not any(b"sesame" in content for content in (*shown, *snapshot(despur.workspace).values()))


@pytest.mark.parametrize(
    "address",
    ["?code=abc", "?subscription-key=abc", "?x=a1b2c3d4e5f6a7b8c9d0e1", "#access_token=abc", "/madeup-sesame"],
)
def test_an_address_with_a_key_is_refused(monkeypatch, address):
    monkeypatch.setenv("DESPUR_API_KEY", "madeup-sesame")
    require_no_key("http://127.0.0.1/v1?api-version=2024-02-15-preview&model=distilbert-base-uncased-finetuned")
    with pytest.raises(InputError, match="no key in it"):
        require_no_key(f"http://127.0.0.1/v1{address}")
