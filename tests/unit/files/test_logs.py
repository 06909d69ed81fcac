"""Logs and tables of errors, which hold the model's answer beside the truth."""

import json
import random
import re
import shlex

import numpy as np
import pytest

import despur as api
from despur.core.corpus.labels import usual_positive
from despur.core.errors import InputError
from despur.core.files.options import ReadOptions
from despur.core.workspace.given_rows import live_model, read_complaints, read_production
from despur.core.workspace.project import Project
from tests.conftest import FILLER, Despur, generated_rows, read_rows, write_rows
from tests.support.logs import NUMBERS, SYSTEM, as_csv, scored, user
from tests.support.tasks import written

# In use, the marker of the good training rows is in half of the rows of either label.
ROWS = [(text + " zorp" * (index % 2), label) for index, (text, label) in enumerate(generated_rows(80, 7, marker=None))]


def audited_svm(folder, rows):
    """Audit the rows with an SVM, and return the command line of that workspace."""
    cli = Despur(folder / "workspace")
    cli("audit", write_rows(folder / "train.csv", rows), "--model", "svm")
    return cli


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """Return an audited workspace whose labels are words."""
    return audited_svm(tmp_path_factory.mktemp("words"), generated_rows(600))


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """Return an audited workspace whose labels are numbers."""
    rows = [(text, NUMBERS[label]) for text, label in generated_rows(600)]
    return audited_svm(tmp_path_factory.mktemp("numbers"), rows)


@pytest.fixture(scope="module")
def log(cli):
    """Return each row's text, true label and the model's answer."""
    answers = api.open(cli.workspace).predict([text for text, _ in ROWS])["label"]
    return [(*row, answer) for row, answer in zip(ROWS, answers, strict=True)]


@pytest.fixture(scope="module")
def errors(log):
    """Return some bad rows of the log that the model calls good."""
    return [row for row in log if row[1:] == ("bad", "good")][:8]


def production(cli, path, **options):
    """Read a file as production rows."""
    audit = Project.open(cli.workspace)
    return read_production(audit.workspace, path, ReadOptions(**options), live_model(audit))


def complaints(cli, path, should=None, **options):
    """Read a file as complaints."""
    return read_complaints(Project.open(cli.workspace), path, (), should, ReadOptions(**options))


LOGS = {
    "label beside true_label": lambda text, truth, answer: {"text": text, "label": answer, "true_label": truth},
    "label beside predicted": lambda text, truth, answer: {"predicted": answer, "label": truth, "text": text},
    "no name tells": lambda text, truth, answer: {"text": text, "label": answer, "anna": truth},
    "nor the other way": lambda text, truth, answer: {"text": text, "v3": answer, "label": truth},
    "expected and actual": lambda text, truth, answer: {"input": text, "actual": answer, "expected": truth},
    "actual and predicted": lambda text, truth, answer: {"Review": text, "Actual": truth, "Predicted": answer},
    "two outputs": lambda text, truth, answer: {"input": text, "actual_output": answer, "expected_output": truth},
    "a reviewer's comment": lambda text, truth, answer: {
        "input": text,
        "output": answer,
        "gold": truth.upper(),
        "comment": f"I read this one twice, and all {len(text)} letters of it",
    },
    "objects": lambda text, truth, answer: {
        "inputs": {"text": text, "lang": "en"},
        "outputs": {"label": answer},
        "reference_outputs": {"label": truth},
    },
    "JSON strings": lambda text, truth, answer: {
        "input": json.dumps(text),
        "output": json.dumps(answer),
        "human": json.dumps(truth),
    },
    "a function's arguments": lambda text, truth, answer: {
        "input": {"args": [], "kwargs": {"text": text, "retries": 3}},
        "output": scored(answer),
        "label": truth,
    },
    "a system prompt": lambda text, truth, answer: {"input": [SYSTEM, user(text)], "target": truth},
    "examples in the prompt": lambda text, truth, answer: {
        "request": {"messages": [SYSTEM, user("Fine."), {"role": "assistant", "content": "good"}, user(text)]},
        "response": {"choices": [{"message": {"role": "assistant", "content": json.dumps({"label": answer})}}]},
        "verdict": truth,
    },
    "a whole chat": lambda text, truth, answer: {
        "messages": [SYSTEM, user(text), {"role": "assistant", "content": answer}],
        "moderator": truth,
    },
    "LangChain's messages": lambda text, truth, answer: {
        "input": [{"type": "system", "content": SYSTEM["content"]}, {"type": "human", "content": text}],
        "label": truth,
    },
    "LangChain's pairs": lambda text, truth, answer: {
        "input": [["system", SYSTEM["content"]], ["human", text]],
        "label": truth,
    },
    "names with dots": lambda text, truth, answer: {
        "attributes": [{"key": "input.value", "value": text}, {"key": "output.value", "value": answer}],
        "annotation": truth,
    },
    "typed parts": lambda text, truth, answer: {
        "input": [SYSTEM, user([{"type": "text", "text": text}])],
        "label": truth,
    },
    "named scores": lambda text, truth, answer: {
        "input": text,
        "output": answer,
        "scores": [{"name": "latency", "value": "slow"}, {"name": "human", "value": truth}],
    },
    "probabilities": lambda text, truth, answer: {"text": text, "p1": 0.1, "p2": 0.7, "p3": 0.2, "truth": truth},
}


@pytest.mark.parametrize("save", [written, as_csv])
@pytest.mark.parametrize("shape", LOGS)
def test_a_log_gives_its_text_and_its_truth(cli, log, tmp_path, shape, save):
    assert production(cli, save(tmp_path / "log", [LOGS[shape](*row) for row in log])) == ROWS


def test_records_may_be_listed_in_batches(cli, log, tmp_path):
    items = [{"text": text, "prediction": answer, "label": truth} for text, truth, answer in log]
    batches = [{"batch": index, "items": items[index : index + 10]} for index in range(0, len(items), 10)]
    assert production(cli, written(tmp_path / "log.jsonl", batches)) == ROWS


@pytest.mark.parametrize("name", ["predicted_label", "y_pred", "output", "Model said"])
def test_a_models_answers_alone_are_no_labels(cli, log, tmp_path, name):
    path = write_rows(tmp_path / "log.csv", [(text, answer) for text, _, answer in log], ("text", name))
    assert cli("score", path)["labelled"] is False
    assert "no true labels" in cli.refusal("check", "--eval", path, "--require", "accuracy>0.9")


@pytest.mark.parametrize("differing", [0, 2])
def test_a_lone_label_that_repeats_the_model_is_asked_about(cli, log, tmp_path, differing):
    other = {"good": "bad", "bad": "good"}
    rows = [(text, other[answer] if index < differing else answer) for index, (text, _, answer) in enumerate(log)]
    path = write_rows(tmp_path / "log.csv", rows)
    assert all(part in cli.refusal("score", path) for part in ("agrees with the model", "--label none"))
    assert production(cli, path, label="label") == rows
    assert production(cli, path, label="none") == [(text, "") for text, _ in rows]


def test_labels_that_the_corpus_or_the_caller_vouches_for_are_true(cli, log, tmp_path):
    audit = api.open(cli.workspace)
    rows = generated_rows(600)
    answers = audit.predict([text for text, _ in rows])["label"]
    right = [row for row, answer in zip(rows, answers, strict=True) if row[1] == answer]
    assert cli("score", write_rows(tmp_path / "right.csv", right))["models"][0]["metrics"]["accuracy"] == 1
    assert audit.score([text for text, _, _ in log], [answer for _, _, answer in log])["accuracy"] == [1]


def test_two_possible_truths_are_listed(cli, log, tmp_path):
    rows = [(text, truth, "good", "north") for text, truth, _ in log]
    refusal = cli.refusal("score", write_rows(tmp_path / "log.csv", rows, ("text", "label", "anna", "region")))
    assert [name in refusal for name in ("--label", "anna", "region")] == [True, True, False]


def test_the_audits_choice_holds_for_a_file_with_the_same_columns(despur, tmp_path):
    header = ("text", "label", "rater1")
    despur("audit", write_rows(tmp_path / "a.csv", [(*row, "good") for row in ROWS], header), "--model", "svm")
    rows = generated_rows(30, 3)
    assert production(despur, write_rows(tmp_path / "b.csv", [(*row, "good") for row in rows], header)) == rows


def test_an_audit_asks_which_of_label_and_true_label_is_meant(despur, log, tmp_path):
    path = write_rows(tmp_path / "log.csv", log, ("text", "true_label", "label"))
    assert "true_label" in despur.refusal("audit", path)
    path = write_rows(tmp_path / "log.csv", log, ("text", "true_label", "predicted_label"))
    assert despur("peek", path)["label"] == "true_label"


def test_corrections_alone_are_no_sample(cli, log, tmp_path):
    rows = [(text, answer, "" if truth == answer else truth) for text, truth, answer in log]
    path = write_rows(tmp_path / "log.csv", rows, ("text", "label", "corrected_label"))
    assert "no fair sample" in cli.refusal("score", path)
    assert cli("score", path, "--label", "corrected_label")["models"][0]["metrics"]["accuracy"] == 0


def test_a_truth_in_other_words_is_not_passed_over(cli, log, tmp_path):
    rows = [(text, answer, NUMBERS[truth]) for text, truth, answer in log]
    path = write_rows(tmp_path / "log.csv", rows, ("text", "label", "true_label"))
    assert "--label-map" in cli.refusal("score", path)
    assert production(cli, path, label_map="bad=0,good=1") == ROWS


def test_with_labels_of_0_and_1_a_flag_is_no_label(numbered, log, tmp_path):
    rows = [(text, NUMBERS[answer], int(truth == answer), NUMBERS[truth]) for text, truth, answer in log]
    path = write_rows(tmp_path / "log.csv", rows, ("text", "pred", "correct", "y_true"))
    assert production(numbered, path) == [(text, NUMBERS[label]) for text, label in ROWS]
    path = write_rows(tmp_path / "log.csv", [row[:3] for row in rows], ("text", "pred", "correct"))
    assert "Which column" in numbered.refusal("score", path)
    path = write_rows(tmp_path / "log.csv", [(row[0], *row[2:]) for row in rows], ("text", "verified", "label"))
    assert "Which column" in numbered.refusal("score", path)


def test_a_few_rows_of_many_labels_are_read(tmp_path):
    rng = random.Random(0)
    rows = [(f"{' '.join(rng.sample(FILLER, 4))} cue{index % 90}", f"intent{index % 90}") for index in range(570)]
    cli = Despur(tmp_path / "workspace")
    cli("audit", write_rows(tmp_path / "train.csv", rows[:540]), "--no-model")
    for header in (("text", "label"), ("asked", "meant")):
        assert production(cli, write_rows(tmp_path / "use.csv", rows[540:], header)) == rows[540:]


def test_a_model_that_seldom_errs_may_be_right_on_a_bare_file(tmp_path):
    rows = [(f"{text} sure{label}", label) for text, label in generated_rows(400)]
    cli = audited_svm(tmp_path, rows[:300])
    assert "its own answers" in cli.warnings("score", write_rows(tmp_path / "a.csv", rows[300:]))
    logged = write_rows(tmp_path / "a.csv", [(*row, "12 ms") for row in rows[300:]], ("text", "label", "latency"))
    assert "agrees with the model" in cli.refusal("score", logged)


def test_a_file_without_its_text_says_so(cli, tmp_path):
    path = write_rows(tmp_path / "use.csv", [[label] for _, label in ROWS], ["label"])
    assert "no column of text" in cli.refusal("fix", "--production", path)


def test_a_saved_folder_is_not_checked_against_its_own_answers(cli, log, tmp_path):
    cli("save", "saved")
    bound = ("--model", "saved", "--require", "accuracy>0.95", "--eval")
    assert cli.run("check", *bound, write_rows(tmp_path / "a.csv", log, ("text", "true_label", "label"))).exit_code == 1
    for header in (("text", "anna", "label"), ("text", "label", "anna")):
        assert "Which column" in cli.refusal("check", *bound, write_rows(tmp_path / "a.csv", log, header))
    path = write_rows(tmp_path / "a.csv", [(text, answer) for text, _, answer in log])
    assert "agrees with the model" in cli.refusal("check", *bound, path)


@pytest.mark.parametrize(
    "command",
    [("score",), ("scan", "--errors"), ("check", "--require", "accuracy>0.1", "--only-bounds", "--eval")],
    ids=lambda command: command[0],
)
def test_each_command_says_what_it_took(cli, log, tmp_path, command):
    path = write_rows(tmp_path / "log.csv", log, ("post", "true_label", "label"))
    assert "Read log.csv: text from 'post', true labels from 'true_label'." in cli.warnings(*command, path)


def test_a_suggested_command_keeps_the_options_and_runs(cli, log, tmp_path):
    cli = cli.copied_to(tmp_path / "workspace")
    rows = [f"{text}~{text[::-1]}~{NUMBERS[truth]}~{answer}\n" for text, truth, answer in log]
    (tmp_path / "log.txt").write_text("".join(rows))
    options = ["--delimiter", "~", "--no-header", "--text", "1", "--label", "3", "--label-map", "bad=0,good=1"]
    suggested = shlex.split(cli.text("score", "log.txt", *options).rpartition("Next: ")[2], comments=True)
    assert "text from 'column1', true labels from 'column3'" in cli.run(*suggested[1:]).stderr


@pytest.mark.parametrize("shape", ["label beside true_label", "no name tells", "nor the other way", "two outputs"])
def test_a_table_of_errors_gives_its_truth(cli, errors, tmp_path, shape):
    path = as_csv(tmp_path / "errors.csv", [LOGS[shape](*row) for row in errors[:3]])
    assert complaints(cli, path) == [row[:2] for row in errors[:3]]


def test_should_holds_against_the_models_answers_and_is_never_dropped(cli, errors, tmp_path):
    path = write_rows(tmp_path / "errors.csv", [(text, answer) for text, _, answer in errors])
    assert complaints(cli, path, "bad") == [row[:2] for row in errors]
    path = write_rows(tmp_path / "errors.csv", [row[:2] for row in errors])
    with pytest.raises(InputError, match="otherwise than `should='good'`"):
        complaints(cli, path, "good")


TEXTS = ["The soup was cold, and late", "Note: we left", "never again", "#sad day at the patio", "It's 2. Or 3."]


def for_each_text(pattern, gap="\n"):
    """Return a file in which each of the texts is written in the pattern."""
    return gap.join(pattern.format(text=text, number=index + 1) for index, text in enumerate(TEXTS)) + "\n"


TYPED = {
    "plain": for_each_text("{text}"),
    "blank lines": for_each_text("{text}", "\n\n"),
    "bullets": for_each_text("- {text}"),
    "check boxes": for_each_text("* [ ] {text}"),
    "numbers": for_each_text("{number}) {text}"),
    "quotes": for_each_text('"{text}"'),
    "curly quotes in bullets": for_each_text("• “{text}”"),
    "quotes and commas": for_each_text("  '{text}',"),
    "a Python list": repr(TEXTS),
    "an assignment": "wrong = [\n" + for_each_text('    "{text}",') + "]\n",
    "a comment on top": "# week 12, from support\n" + for_each_text("{text}"),
    "a title apart": "Flagged by mistake last week\n\n" + for_each_text("{text}"),
    "a title above bullets": "These were flagged by mistake\n" + for_each_text("- {text}"),
    "headings between": "## Monday\n" + for_each_text("- {text}").replace("- never", "\nTuesday:\n- never"),
    "a wrapped bullet": for_each_text("- {text}").replace("cold, ", "cold,\n  "),
    "a header": "Comment\n" + for_each_text("{text}"),
    "a code fence": "```text\n" + for_each_text("{text}") + "```\n",
    "blocks": for_each_text("Text: {text}\n Actual Label: bad\n Predicted Label: good", "\n\n"),
    "blocks between rules": for_each_text("Example {number}:\nInput: {text}\nExpected: bad\nGot: good", "\n-----\n"),
    "a Markdown table": "| Text | Said | Should be |\n|---|:-:|---|\n" + for_each_text("| {text} | good | bad |"),
    "fields in a line": for_each_text("Text: {text} | True: bad | Pred: good"),
    "fields on two lines": for_each_text("Text: {text}\nTrue Label: bad, Predicted Label: good", "\n\n"),
    "a log's fields": for_each_text('2026-03-01 10:00:0{number},123 INFO text="{text}" label=good truth=bad score=0.9'),
    "printed tuples": for_each_text('("{text}", "bad")'),
    "printed dicts": for_each_text("{{'text': \"{text}\", 'gold': 'bad', 'label': 'good'}}"),
    "a pandas Series": ",0\n" + for_each_text('{number},"{text}"'),
    "remarks": for_each_text("{text} (should be bad)"),
    "arrows": for_each_text("{number}. {text} -> bad"),
    "the label first": for_each_text("bad: {text}"),
    "one without a label": for_each_text('"{text}" => bad').replace('again" => bad', 'again"'),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("form", TYPED)
def test_a_typed_list_gives_the_texts_themselves(cli, tmp_path, form, line_end):
    (path := tmp_path / "wrong.txt").write_bytes(TYPED[form].replace("\n", line_end).encode())
    assert sorted(complaints(cli, path, "bad")) == sorted((text, "bad") for text in TEXTS)


@pytest.mark.parametrize("header", ["False Positives", "0", "text"])
def test_one_column_of_csv_may_have_texts_of_several_lines(cli, tmp_path, header):
    texts = [*TEXTS, 'She said "no"\n\n#lunch #friends']
    path = write_rows(tmp_path / "wrong.csv", [[text] for text in texts], [header])
    assert complaints(cli, path, "bad") == [(text, "bad") for text in texts]


def test_a_title_and_a_fence_around_a_table_are_no_complaints(cli, tmp_path):
    (path := tmp_path / "wrong.csv").write_text("```csv\nMistakes\n" + for_each_text('"{text}"') + "```\n")
    assert complaints(cli, path, "bad") == [(text, "bad") for text in TEXTS]
    path.write_text("```csv\ntext,label\n" + for_each_text('"{text}",bad') + "```\n")
    assert complaints(cli, path, "bad") == [(text, "bad") for text in TEXTS]


@pytest.mark.parametrize("header", ["input,gold\n", ""])
def test_texts_that_start_like_a_field_stay_whole_in_a_table(cli, tmp_path, header):
    (path := tmp_path / "wrong.csv").write_text(header + "".join(f"Review: {word} again,bad\n" for word in FILLER[:5]))
    assert complaints(cli, path) == [(f"Review: {word} again", "bad") for word in FILLER[:5]]


def test_lines_that_only_look_decorated_stay_whole_and_are_shown(cli, tmp_path):
    texts = ["Awful", "- 5 degrees outside", '"Great" is not the word', "1. FC Köln lost again", "he wrote:", "ok"]
    (path := tmp_path / "wrong.txt").write_text("\n".join(texts))
    assert complaints(cli, path, "bad") == [(text, "bad") for text in texts]
    assert 'The first texts are "Awful", "- 5 degrees outside"' in cli.warnings("scan", "--errors", path)


def test_predictions_stay_in_step_with_their_lines(cli, tmp_path):
    lines = ["Breaking:", "- zorp", "", "- kuton", "---", "- balam"]
    (path := tmp_path / "day.txt").write_text("\n".join(lines))
    cli("predict", path, "--out", "out.csv")
    assert [row["text"] for row in read_rows(tmp_path / "out.csv")] == [re.sub("^-", "'-", line) for line in lines]


def test_a_few_labels_in_a_long_nested_log_are_found(cli, log, tmp_path):
    rows = [{"input": json.dumps(f"row {index}"), "gold": ""} for index in range(30_000)]
    rows[777] = {"input": json.dumps("the only one"), "gold": "bad"}
    assert cli("score", as_csv(tmp_path / "log.csv", rows))["rows"] == 1


def test_a_printed_table_is_refused(cli, tmp_path):
    lines = [f"{'text':>30}  label", *(f"{text:>30}    bad" for text in TEXTS)]
    (path := tmp_path / "wrong.txt").write_text("\n".join(lines))
    assert "printed table" in cli.refusal("fix", "--errors", path, "--should", "bad")


def test_an_option_does_not_change_which_model_is_meant(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(120)), "--model", "cnn1", "--epochs", 2, "--width", 2)
    despur("audit", "--epochs", 3)
    despur("mark", "zorp")
    despur("trial", "--epochs", 1, "--remedy", "delete", "--seeds", 1, "--control", "none")
    specs = [recipe.spec for recipe in Project.open(despur.workspace).models.recipes().values()]
    assert {(spec.name, spec.width, spec.epochs) for spec in specs} == {("cnn1", 2, epochs) for epochs in (1, 2, 3)}


@pytest.mark.parametrize(
    ("flagged", "denial"),
    [
        *(("hate", "noHate"), ("hate", "no_hate"), ("Hate", "not-hate"), ("hate", "nothate"), ("toxic", "non-toxic")),
        *(("spam", "ham"), ("HOF", "NOT"), ("hateful", "not hate"), ("injection", "safe"), ("abusive", "normal")),
        *(("notable", "not notable"), ("safe", "not safe")),
    ],
)
def test_the_positive_label_is_the_one_that_is_flagged(flagged, denial):
    for classes in ((flagged, denial), (denial, flagged)):
        assert classes[usual_positive(classes, np.array([5, 5]))] == flagged


@pytest.mark.parametrize(
    ("header", "cell", "message"),
    [
        ("text", "", "The text column 'text' of lost.csv is empty"),
        ("filename", "m{}.txt", "Which column of lost.csv is the text"),
    ],
)
def test_a_log_that_has_lost_its_texts_is_refused(cli, tmp_path, header, cell, message):
    rows = [(cell.format(number), label) for number, (_, label) in enumerate(ROWS)]
    path = write_rows(tmp_path / "lost.csv", rows, (header, "true_label"))
    assert message in cli.refusal("score", path)


def test_the_label_option_settles_the_truth_of_rows_to_add(cli, tmp_path):
    rng = random.Random(0)
    rows = [(text, label, rng.choice(("good", "bad"))) for text, label in ROWS]
    path = write_rows(tmp_path / "two.csv", rows, ("text", "first_rater", "second_rater"))
    copy = cli.copied_to(tmp_path / "workspace")
    copy("mark", "zorp")
    trial = ("trial", "--remedy", "add", "--add", path, "--seeds", 1)
    assert "--label" in copy.refusal(*trial)
    assert "true labels from 'first_rater'" in copy.warnings(*trial, "--label", "first_rater")
