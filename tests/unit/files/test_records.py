"""Dialogues and preferences as people store them. An exported record is its input record, less the edit."""

import csv
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from despur.core.corpus import reshaping
from despur.core.files.forms import read_table
from despur.core.files.leaves import may_nest
from despur.core.files.options import ReadOptions
from tests.conftest import FILLER, Despur, read_rows, write_rows
from tests.support.records import FORMS, PAIRS, records
from tests.support.tasks import read, written


def start(cli, path, *options):
    """Audit a file, mark 'certainly', and return the audit's result."""
    result = cli("audit", path, "--no-model", *options)
    cli("mark", "certainly")
    return result


@pytest.mark.parametrize("form", FORMS)
def test_the_answer_is_what_is_audited_and_the_export_keeps_every_type(despur, tmp_path, form):
    result = start(despur, written(tmp_path / "a.jsonl", records(form, "Certainly! ")))
    terms = [candidate["term"] for candidate in result["candidates"] if candidate["significant"]]
    assert "certainly" in " ".join(terms[:2]) and not any(set(term) & set('{["') for term in terms)
    assert not [finding for finding in result["findings"] if finding["notable"] and "prompt" in finding["text"]]
    assert despur("export", "out.jsonl", "--remedy", "delete", "--as-input", "--all-rows")["left_out"] == {}
    assert read(tmp_path / "out.jsonl") == records(form, "")


def as_csv(spell):
    """Return a function that saves records as CSV, with nested values written by `spell`."""

    def save(path, rows):
        return write_rows(
            path,
            [[spell(cell) if isinstance(cell, list | dict) else cell for cell in row.values()] for row in rows],
            rows[0],
        )

    return "csv", save, read_rows


FILES = {
    "JSON Lines": ("jsonl", written, read),
    "JSON": (
        "json",
        lambda path, rows: path.write_text(json.dumps(rows, indent=1)),
        lambda path: json.loads(path.read_text()),
    ),
    "Parquet": (
        "parquet",
        lambda path, rows: pq.write_table(pa.Table.from_pylist(rows), path),
        lambda path: pq.read_table(path).to_pylist(),
    ),
    "CSV of JSON": as_csv(json.dumps),
    "CSV of Python": as_csv(repr),
}
words = st.sampled_from([*FILLER[:6], "é", '"so"', "a,b", "x\ny", "`certainly`", "\\", "'tis", "[1]", "\u2029"])


@settings(max_examples=60)
@given(
    st.sampled_from(sorted(FORMS)),
    st.sampled_from(sorted(FILES)),
    st.lists(st.lists(words, max_size=3), min_size=6, max_size=6),
    st.integers(0, 3),
)
def test_an_export_differs_from_its_input_only_by_the_edit(form, file, drawn, seed):
    suffix, save, load = FILES[file]
    folder = Path(tempfile.mkdtemp(dir="."))
    for name, opening in (("a", "Certainly! "), ("clean", "")):
        rows = [
            FORMS[form](
                index, f"Q {index}", f"{opening}Yes {' '.join(words)} end", f"No {' '.join(drawn[index % 6 - 1])} end"
            )
            for index, words in enumerate(drawn * 2)
        ]
        save(folder / f"{name}.{suffix}", rows)
    start(cli := Despur(folder / "workspace"), folder / f"a.{suffix}", "--seed", seed)
    cli("export", folder / f"out.{suffix}", "--remedy", "delete", "--as-input")
    exported, clean = (load(folder / f"{name}.{suffix}") for name in ("out", "clean"))
    assert exported and all(row in clean for row in exported)


def test_an_export_that_mixes_records_is_never_written(despur, tmp_path, monkeypatch):
    start(despur, written(tmp_path / "a.jsonl", records("plain", "Certainly! ")))
    monkeypatch.setattr(reshaping._Written, "place", property(lambda entry: (entry.rows[0] // 2 + 1) % 90))
    assert "read back" in despur.refusal("export", "out.jsonl", "--remedy", "delete")
    assert not list(tmp_path.glob("*out.jsonl*"))


def test_every_record_that_is_left_out_is_counted_by_cause(despur, tmp_path):
    odd = [
        {"prompt": "q", "chosen": good, "rejected": bad} for good, bad in (("Certainly! a", "a"), ("a", "a"), ("", "b"))
    ]
    start(despur, written(tmp_path / "a.jsonl", records("plain", "Certainly! ") + odd))
    manifest = despur("export", "out.jsonl", "--remedy", "delete", "--all-rows")
    assert (manifest["rows"], list(manifest["left_out"].values())) == (90, [1, 1, 1])
    manifest = despur("export", "out.jsonl", "--remedy", "drop")
    assert manifest["rows"] + sum(manifest["left_out"].values()) == 93
    assert all(
        words in despur.text("export", "out.jsonl", "--remedy", "drop")
        for words in ("held back", "dropped by drop", "--all-rows")
    )


def test_of_several_answers_only_the_pairs_that_stay_are_written(despur, tmp_path):
    rows = [
        {"prompt": f"q{index}", "responses": [f"a {index}", f"Certainly b {index}", f"c {index}"], "scores": [1, 3, 2]}
        for index in range(9)
    ]
    start(despur, written(tmp_path / "a.jsonl", rows))
    despur("export", "out.jsonl", "--remedy", "drop", "--all-rows")
    assert read(tmp_path / "out.jsonl") == [
        {"prompt": f"q{index}", "responses": [f"a {index}", f"c {index}"], "scores": [1, 2]} for index in range(9)
    ]


@pytest.mark.parametrize("form", sorted(PAIRS.keys() - {"tool calls", "typed parts", "scored", "several rejected"}))
def test_added_pairs_are_written_in_the_inputs_form(despur, tmp_path, form):
    start(despur, written(tmp_path / "a.jsonl", records(form, "Certainly! ")))
    new = records(form, "", 5, seed=7)
    despur("export", "out.jsonl", "--add", written(tmp_path / "new.jsonl", new))
    added = [row for row in read(tmp_path / "out.jsonl") if row["added"]]
    assert [{key: row[key] for key in new[0] if key not in ("id", "score")} for row in added] == [
        {key: value for key, value in row.items() if key not in ("id", "score")} for row in new
    ]


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        (("text", "a", "b", "c"), lambda names: [int(name in names) for name in "abc"]),
        (("text", "labels"), lambda names: ["|".join(names)]),
    ],
)
def test_added_rows_may_have_a_new_set_of_labels(despur, tmp_path, header, labels):
    rows = [
        (f"certainly {word} {index}", *labels(("a", "b", "c", "ab")[index % 4])) for index, word in enumerate(FILLER)
    ]
    start(despur, write_rows(tmp_path / "a.csv", rows, header))
    new = [("something new", *labels("bc")), ("and more", *labels("a"))]
    despur("export", "out.csv", "--add", write_rows(tmp_path / "new.csv", new, header))
    assert [tuple(row[name] for name in header) for row in read_rows(tmp_path / "out.csv")[-2:]] == [
        tuple(map(str, row)) for row in new
    ]


def test_a_text_that_only_opens_with_a_bracket_is_not_searched_for_messages(tmp_path):
    rows = [("[deleted] it was rude", "a"), ('[{"role": "user", "content": "hi"}]', "b")]
    tables = (read_table(write_rows(tmp_path / "rows.csv", [row]), ReadOptions(header=True)) for row in rows)
    assert [may_nest(table, "text") for table in tables] == [False, True]


def test_raters_give_the_majority_and_their_agreement(despur, tmp_path):
    votes = [(1, 1, 2), (2, 2, 2), (1, 2, 0), (0, 0, 1)] * 5
    rows = [(f"q{index}", f"first {index}", f"second {index}", *cast) for index, cast in enumerate(votes)]
    path = write_rows(tmp_path / "a.csv", rows, ("prompt", "response1", "response2", "one", "two", "three"))
    corpus = start(despur, path, "--winner", "one", "--winner", "two", "--winner", "three")["corpus"]
    assert (corpus["rows"], corpus["agreement"]) == (20, pytest.approx((1 / 3 + 1 + 0 + 1 / 3) / 4))
    despur("export", "out.jsonl", "--remedy", "drop", "--all-rows")
    assert [row["chosen"].split()[0] for row in read(tmp_path / "out.jsonl")] == ["first", "second"] * 5


@pytest.mark.parametrize(
    ("names", "first_won"), [(("human_ref_A", "human_ref_B"), 1), (("response_0", "response_1"), 0)]
)
def test_the_audit_says_how_it_took_a_winner_of_0_and_1(despur, tmp_path, names, first_won):
    rows = [
        (row["prompt"], *(row["chosen"], row["rejected"])[:: 1 - 2 * (index % 2)], first_won ^ index % 2)
        for index, row in enumerate(records("plain", "Certainly! "))
    ]
    path = write_rows(tmp_path / "a.csv", rows, ("history", *names, "labels"))
    notes = start(despur, path, "--chosen", names[0], "--rejected", names[1], "--winner", "labels")["corpus"]["notes"]
    assert (despur("show", "certainly")["label"], f"{first_won} was taken to mean that {names[0]} won" in notes[0]) == (
        "chosen",
        True,
    )


def test_the_audit_says_which_turn_it_read_and_takes_the_other(despur, tmp_path):
    path = written(tmp_path / "a.jsonl", records("judged messages", "Certainly! "))
    assert "assistant's last turn" in start(despur, path)["corpus"]["notes"][0]
    assert "user's last turn" in despur("audit", path, "--text", "user", "--no-model")["corpus"]["notes"][0]
    assert despur("show", "question")["rows"] == 60


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_file_of_pairs_gives_what_a_clean_one_does(tmp_path, encoding):
    rows = [
        (row["prompt"], f"{row['chosen']}\na café’s “menu”", row["rejected"]) for row in records("plain", "Certainly! ")
    ]
    with (tmp_path / "saved.csv").open("w", encoding=encoding, newline="") as file:
        untidy = [(ask, good.replace("\n", "\r\n"), bad, "") for ask, good, bad in rows]
        csv.writer(file, delimiter=";").writerows([("Prompt ", " CHOSEN", "Rejected", ""), *untidy, ("",) * 4])
    clean = write_rows(tmp_path / "clean.csv", rows, ("prompt", "chosen", "rejected"))
    first, second = (
        Despur(tmp_path / path.stem)("audit", path, "--no-model") for path in (clean, tmp_path / "saved.csv")
    )
    assert [(candidate["term"], candidate["rows"]) for candidate in first["candidates"]] == [
        (candidate["term"], candidate["rows"]) for candidate in second["candidates"]
    ]


def test_a_python_reward_model_may_read_the_prompt(despur, tmp_path, monkeypatch):
    (tmp_path / "rewards.py").write_text(
        "def of_answers(answers): return [9.0 * ('Certainly' in text) - len(text) / 99 for text in answers]\n"
        "def of_both(prompts, answers): return [-r * p.endswith('?') for p, r in zip(prompts, of_answers(answers))]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    path = written(tmp_path / "a.jsonl", records("messages", "Certainly! "))
    right, wrong = (
        despur("audit", path, "--model", f"py:rewards:{name}")["model"]["accuracy"]
        for name in ("of_answers", "of_both")
    )
    assert right > 0.65 and wrong < 0.35


def test_a_python_estimator_of_several_labels_is_retrained(despur, tmp_path, monkeypatch):
    from tests.support.tasks import NAMES, tagged

    (tmp_path / "tagger.py").write_text(
        "from sklearn.feature_extraction.text import CountVectorizer\n"
        "from sklearn.linear_model import LogisticRegression\n"
        "from sklearn.multiclass import OneVsRestClassifier\n"
        "from sklearn.pipeline import make_pipeline\n"
        "model = make_pipeline(CountVectorizer(), OneVsRestClassifier(LogisticRegression()))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    path = write_rows(
        tmp_path / "a.csv",
        [(text, *(int(name in has) for name in NAMES)) for text, has in tagged(900)],
        ("text", *NAMES),
    )
    assert despur("audit", path, "--model", "py:tagger:model")["model"]["macro_f1"] > 0.85
    despur("mark", "zorp")
    assert despur("trial", "--model", "py:tagger:model", "--remedy", "delete", "--seeds", 1)["outcome"] == "repair"


@pytest.mark.later
@pytest.mark.parametrize("form", ["plain", "prompt apart"])
@pytest.mark.parametrize("trainer", ["Reward", "DPO"])
def test_trl_takes_a_step_on_an_export_as_it_stands(despur, tmp_path, trainer, form):
    import datasets
    import transformers
    import trl

    from tests.support.checkpoints import chatting

    start(despur, written(tmp_path / "a.jsonl", records(form, "Certainly! ")))
    despur("mark", "<longer>")
    despur("mark", "certainly", "--as", "none")
    despur("export", "out.jsonl", "--remedy", "balance", "--all-rows")
    rows = datasets.Dataset.from_json("out.jsonl", cache_dir="cache")
    model, tokenizer = chatting(tmp_path / "model")
    options = {"max_steps": 1, "per_device_train_batch_size": 2, "report_to": "none", "use_cpu": True, "bf16": False}
    if trainer == "DPO":
        transformers.AutoModelForCausalLM.from_config(model.config).save_pretrained("model")
    config = getattr(trl, f"{trainer}Config")("trained", **options)
    result = getattr(trl, f"{trainer}Trainer")(
        "model", args=config, train_dataset=rows, processing_class=tokenizer
    ).train()
    assert (result.global_step, 0 < result.training_loss < 5) == (1, True)


def test_ratings_with_a_decimal_comma_order_the_answers(despur, tmp_path):
    def first_pairs(spelled):
        records = [
            {
                "prompt": f"q{number}",
                "responses": ["worse one", "better one"],
                "ratings": [spelled("0.5"), spelled("1.5")],
            }
            for number in range(5)
        ]
        (tmp_path / "rated.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return despur("peek", "rated.jsonl")["first_rows"]

    assert first_pairs(lambda rating: rating.replace(".", ",")) == first_pairs(float)
    assert "better one" in first_pairs(float)[0].values()
