"""Paths into records, for the text, the label and a model's predictions."""

import json
from dataclasses import replace

import pytest

from despur.core.corpus.loading import read_corpus
from despur.core.errors import InputError
from despur.core.files.options import Input, ReadOptions
from tests.conftest import FILLER, generated_rows, read_rows, write_rows
from tests.support.label_lists import COUNTS, SETS
from tests.support.logs import SYSTEM, as_csv, scored, user
from tests.support.tables import rows_in
from tests.support.tasks import read, written

ROWS = generated_rows(60)
OTHER = {"good": "bad", "bad": "good"}


def trace(text, label):
    """Return a log's record that has the text and the label at several paths."""
    return {
        "request": {"messages": [SYSTEM, user("Hello there"), {"role": "assistant", "content": "Hi"}, user(text)]},
        "turns": [{"said": "first"}, {"said": text}],
        "payload": json.dumps({"post": {"body": text}, "title": "Some other words"}),
        "results": [{"classes": scored(label), "by_name": {label: 0.9, OTHER[label]: 0.1}}],
        "scores": [{"name": "mood", "value": label}, {"name": "speed", "value": "slow"}],
        "votes": [{"by": "a", "vote": label}, {"by": "b", "vote": OTHER[label]}, {"by": "c", "vote": label}],
    }


@pytest.mark.parametrize("save", [written, as_csv])
@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("request.messages.user", "scores.mood"),
        ("request.messages.3.content", "results.0.classes.best"),
        ("turns.-1.said", "results[0].by_name.best"),
        ("payload.post.body", "votes.vote"),
    ],
)
def test_a_path_reaches_into_any_record(tmp_path, save, text, label):
    path = save(tmp_path / "traces", [trace(*row) for row in ROWS])
    assert rows_in(path, text=(text,), label=label) == ROWS


def test_a_path_that_leads_nowhere_is_told_those_that_do(tmp_path):
    path = as_csv(tmp_path / "a.csv", [trace(*row) for row in ROWS])
    with pytest.raises(InputError, match=r"payload\.post\.body"):
        rows_in(path, text=("payload.body",), label="scores.mood")


OBVIOUS = {
    "a system prompt": lambda text, label: {"input": [SYSTEM, user(text)], "label": label},
    "a JSON string": lambda text, label: {"input": json.dumps(text), "label": label},
    "a JSON object": lambda text, label: {"input": json.dumps({"text": text, "lang": "en"}), "label": label},
}


@pytest.mark.parametrize(("save", "load"), [(written, read), (as_csv, read_rows)])
@pytest.mark.parametrize("shape", OBVIOUS)
def test_the_obvious_path_needs_no_option_and_an_export_edits_only_that(despur, tmp_path, shape, save, load):
    path = save(tmp_path / "a", [OBVIOUS[shape](f"Certainly {text}", label) for text, label in ROWS])
    clean = save(tmp_path / "clean", [OBVIOUS[shape](*row) for row in ROWS])
    assert rows_in(clean) == ROWS
    despur("audit", path, "--no-model")
    despur("mark", "certainly")
    despur("export", "out", "--remedy", "delete", "--as-input", "--all-rows")
    assert load(tmp_path / "out") == load(clean)


def test_a_log_may_nest_its_text_otherwise_than_the_corpus(despur, tmp_path):
    despur("audit", written(tmp_path / "a.jsonl", [OBVIOUS["a JSON string"](*row) for row in ROWS]), "--model", "svm")
    log = written(tmp_path / "log.jsonl", [OBVIOUS["a system prompt"](*row) for row in ROWS])
    assert despur("predict", log) == despur("predict", write_rows(tmp_path / "plain.csv", ROWS))


def test_a_stored_reading_keeps_the_text_that_it_had(tmp_path):
    inputs = [Input(written(tmp_path / "a.jsonl", [OBVIOUS["a system prompt"](*row) for row in ROWS]))]
    new = read_corpus(inputs, ReadOptions())
    earlier = read_corpus(inputs, replace(new.options, conventions=True, finds_paths=False))
    assert (new.text, read_corpus(inputs, new.options).text, earlier.text) == (("input.user",), new.text, ("input",))
    assert earlier.dataset().texts.cell(0).startswith(SYSTEM["content"])


def test_a_cell_may_be_taken_whole_and_a_labels_object_keeps_its_column(tmp_path):
    rows = [{"call": json.dumps({"query": text, "n": 1}), "label": [{"value": label}]} for text, label in ROWS]
    reading = read_corpus([Input(written(tmp_path / "a.jsonl", rows))], ReadOptions(("call.all",)))
    assert (reading.dataset().texts.cell(0), reading.label) == (rows[0]["call"], "label")


def test_a_corpus_of_conversations_is_read_whole(despur, tmp_path):
    rows = [{"chat": [user(text), {"role": "assistant", "content": "I see"}], "label": label} for text, label in ROWS]
    assert rows_in(written(tmp_path / "a.jsonl", rows))[0][0].split() == [*ROWS[0][0].split(), "I", "see"]


DOCUMENTS = {
    "two levels down": lambda records: {
        "version": "1",
        "assets": {"intents": [{"category": "good"}, {"category": "bad"}], "utterances": records},
    },
    "under one key": lambda records: {"nlu": {"synonyms": [], "examples": records}},
    "by label": lambda records: {
        "intents": [
            {"intent": label, "examples": [{"text": record["text"]} for record in records if record["intent"] == label]}
            for label in OTHER
        ]
    },
}


@pytest.mark.parametrize("shape", DOCUMENTS)
def test_records_are_found_in_nested_lists(tmp_path, shape):
    records = [{"text": text, "intent": label} for text, label in ROWS]
    (path := tmp_path / "a.json").write_text(json.dumps(DOCUMENTS[shape](records)))
    assert sorted(rows_in(path)) == sorted(ROWS)


def test_several_lists_of_records_are_named(tmp_path):
    records = [{"text": text, "intent": label} for text, label in ROWS]
    (path := tmp_path / "a.json").write_text(json.dumps({"v": 1, "data": {"new": records[:20], "old": records[20:]}}))
    with pytest.raises(InputError, match=r"data\.new, data\.old"):
        rows_in(path)
    assert rows_in(path, text=("data.old.text",)) == ROWS[20:]


@pytest.mark.parametrize(
    ("spell", "column"),
    [
        (scored, "said"),
        (lambda answer: repr([{"label": answer, "score": 0.9}]), "said"),
        (lambda answer: {answer: 0.7, OTHER[answer]: 0.3}, "said"),
        (lambda answer: json.dumps(answer), "said"),
        (lambda answer: {"label": answer, "score": 0.6}, "said"),
        (scored, "said.good"),
        (lambda answer: [{"scores": {"good": float(answer == "good")}}], "said.0.scores.good"),
    ],
)
def test_predictions_may_be_names_with_scores(despur, tmp_path, spell, column):
    rows = [
        {"text": text, "label": label, "said": spell(label if index % 4 else OTHER[label])}
        for index, (text, label) in enumerate(ROWS)
    ]
    result = despur("audit", path := written(tmp_path / "a.jsonl", rows), "--predicted", column)
    assert result["model"]["accuracy"] == despur("score", path)["models"][0]["metrics"]["accuracy"] == 0.75


@pytest.mark.parametrize("header", [[], ["use,text,label"]])
def test_rows_may_differ_in_length_by_their_labels(despur, tmp_path, header):
    lines = [f"TRAINING,the {word} is here,{','.join(names)}" for word, names in zip(FILLER, SETS, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join([*header, *lines]))
    assert despur("audit", "a.csv", "--no-model")["corpus"]["labels"] == COUNTS
    despur("mark", "here")
    despur("export", "out.csv", "--remedy", "delete", "--as-input", "--all-rows")
    assert despur("peek", "out.csv")["labels"] == COUNTS


def test_an_unquoted_comma_does_not_make_a_label(despur, tmp_path):
    path = write_rows(tmp_path / "a.csv", [*ROWS, ("well", " thanks", "good"), ("oh", " thanks", "bad")])
    assert "Line 62" in despur.refusal("audit", path)
