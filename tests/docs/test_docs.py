"""Runs every shell block of the README and the docs, on the demo and on small samples of public corpora."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from despur import load
from despur.cli.main import app
from despur.cli.usage import USAGE
from despur.core.commands.demo import demo_plan, production_reviews
from tests.conftest import ROOT, generated_rows, read_rows, write_rows
from tests.support.serving import chat, hugging_face, serving

PAGES = {path.stem: path.read_text() for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
ON_THE_DEMO = ("finding", "measures", "reading", "repairing", "suggesting")
PRIVATE = r"place of use|further file|rows that choose|leans? to|untreated|\barms?\b(?!`)|\bturns\b(?! at|\.)"
TEAMS_MODEL = """
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

rows = pd.read_csv("reviews.csv")
model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(rows["text"], rows["label"])
"""


def blocks(text):
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


GUIDES = [blocks(section) for section in PAGES["guides"].split("\n## ")[1:]]


def run(*scripts, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    inherited = {name: value for name, value in os.environ.items() if name != "DESPUR_WORKSPACE"}
    environment = inherited | {"MODEL": "svm", "PATH": path} | variables
    done = subprocess.run(["sh", "-ec", "".join(scripts)], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2_000:] + done.stderr
    return " ".join(done.stdout.split())


def shown(page):
    """The output that a page prints, with its figures left open, since they vary a little between processors."""
    text = " ".join(re.findall(r"```text\n(.*?)```", PAGES[page], re.DOTALL)[0].split())
    return re.sub(r"\d+", r"\\d+", re.escape(text))


def some(path, count):
    return random.Random(0).sample(read_rows(path), count)


def fill_in(sheet, truth):
    """Label a review as its user would."""
    rows = [(it["row"], it["text"], truth[it["text"]]) for it in read_rows(Path(sheet))]
    write_rows(Path(sheet), rows, ("row", "text", "label"))


def test_the_docs_use_no_private_words():
    assert [(name, found) for name, text in PAGES.items() for found in re.findall(PRIVATE, text)] == []


def test_every_page_with_commands_is_run_below():
    assert {name for name, text in PAGES.items() if blocks(text)} == {
        *ON_THE_DEMO,
        "README",
        "tutorial",
        "guides",
        "scaling",
    }
    assert len(GUIDES) == 6


def test_every_link_leads_to_a_page_and_a_heading():
    for name, text in PAGES.items():
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT if name == "README" else ROOT / "docs") / (path or f"{name}.md")
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert not heading or heading in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]


def test_every_option_that_is_named_exists():
    flags = {flag for command in app.commands.values() for it in command.params for flag in it.opts + it.secondary_opts}
    named = {
        flag
        for name, text in PAGES.items()
        if name != "development"
        for flag in re.findall(r"`[^`\n]*?(--[a-z][a-z-]+)", text)
    }
    assert named - flags == {"--help", "--help-all"}


def test_every_option_is_named_on_some_page():
    flags = {option.opts[0] for command in app.commands.values() for option in command.params}
    named = set(re.findall(r"--[a-z][a-z-]*", " ".join(PAGES.values())))
    assert {flag for flag in flags if flag.startswith("--")} - named == set()


@pytest.mark.parametrize("name", USAGE)
def test_a_commands_help_has_a_valid_example_and_few_options(despur, name):
    short, whole = (
        re.findall(r"^  (-.*?)(?:  |$)", despur.text(name, flag), re.MULTILINE) for flag in ("--help", "--help-all")
    )
    assert len(short) <= 12
    assert set(short) <= set(whole)
    assert len(whole) == sum(it.param_type_name == "option" for it in app.commands[name].params)
    command, *arguments = shlex.split(USAGE[name].example)
    assert app.commands[command].make_context(name, arguments).command.name == name


@pytest.mark.later
def test_the_tutorial():
    before, after = map(blocks, PAGES["tutorial"].split("## 4. Review"))
    assert re.search(shown("tutorial"), run(*before))
    fill_in("review.csv", {it["text"]: it["label"] for it in read_rows(Path("reviews-test.csv"))})
    assert run(*after).startswith("Fixed.")
    assert load("fixed").predict(["The soup was cold, and we sat on the patio."]) == ["bad"]


@pytest.mark.later
def test_the_readme():
    """Its real example tunes DistilBERT four times, so `benchmarks.patches example` runs that."""
    setup, usage, _ = blocks(PAGES["README"])
    assert [line.split()[:2] for line in setup.splitlines()] == [["make", "demo"], ["make", "test"]]
    demo_plan(Path())
    Path("team.py").write_text(TEAMS_MODEL)
    on_the_patio = [it for it in read_rows(Path("reviews-test.csv")) if "patio" in it["text"]]
    write_rows(Path("wrong.csv"), [(it["text"], "bad") for it in on_the_patio if it["label"] == "bad"][:15])
    write_rows(Path("log.csv"), [(text,) for text in production_reviews()], ("text",))
    first, second = (line.partition("#")[0] for line in usage.splitlines())
    assert run(f"{first.replace('./my-model', 'py:team:model')} || echo exit $?").endswith("exit 1")
    for sheet in ("review.csv", "review-2.csv", "review-3.csv", "review-4.csv"):
        if Path(sheet).exists():
            fill_in(sheet, production_reviews())
            verdict = run(f"{second.replace('review.csv', sheet)} --model py:team:model || true")
    assert verdict.startswith("Fixed.")


@pytest.mark.later
def test_the_reference_pages(tmp_path):
    from distributed import LocalCluster

    demo_plan(tmp_path)
    run("despur audit reviews.csv --test reviews-test.csv --model svm\ndespur mark patio\n")
    for page in sorted(ON_THE_DEMO, key=lambda page: page == "finding"):
        run(*blocks(PAGES[page]))
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert "original" in run(*blocks(PAGES["scaling"]), SCHEDULER=cluster.scheduler_address)


@pytest.mark.later
def test_harmless_posts(data):
    write_rows(Path("comments.csv"), [(it["text"], it["label"]) for it in some(data / "civil/sentences.csv", 3_000)])
    names, cases = (
        {"hateful": "toxic", "non-hateful": "not toxic"},
        some(data / "hatecheck/test_suite_cases.csv", 2_400),
    )
    write_rows(Path("production.csv"), [(it["test_case"], names[it["label_gold"]]) for it in cases[:1_200]])
    mentions = [it["test_case"] for it in cases[1_200:] if it["functionality"].startswith("ident_")]
    Path("flagged.txt").write_text("\n".join(mentions[:20]))
    assert run(*GUIDES[0]).count("Fixed.") == 2
    assert load("fixed").predict(mentions[20:]).count("toxic") < len(mentions[20:]) / 3


@pytest.mark.later
def test_a_bot(data):
    for name, split, count in (("intents.csv", "train", 500), ("chats.csv", "test", 300)):
        rows = some(data / f"hint3/curekart_{split}.csv", count)
        write_rows(Path(name), [(it["sentence"], it["label"]) for it in rows])
    assert "Fixed." in run(*GUIDES[1])
    assert "NO_NODES_DETECTED" in load("fixed").classes_


@pytest.mark.later
def test_a_reward_model():
    rng, answers = random.Random(0), iter(text for text, _ in generated_rows(3_000, marker=None))

    def answer(share):
        text = "Great question! " * (rng.random() < share) + next(answers)
        return f"- {text}\n- molam" if rng.random() < share else f"{text} molam"

    pairs = [{"prompt": f"q{at}", "chosen": answer(0.4), "rejected": answer(0.1)} for at in range(1_500)]
    # Were every pair settled by its cue, a model would have no use for the habits.
    for pair in pairs[::2]:
        pair["chosen"], pair["rejected"] = (
            pair["chosen"].replace("cuebad", "cuegood"),
            pair["rejected"].replace("cuegood", "cuebad"),
        )
    Path("pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    assert "Fixed." in run(*GUIDES[2])
    balanced = list(map(json.loads, Path("balanced.jsonl").read_text().splitlines()))
    chosen, rejected = (sum("Great" in pair[side] for pair in balanced) for side in ("chosen", "rejected"))
    assert chosen == pytest.approx(rejected, abs=3)


@pytest.mark.later
def test_a_guard_model(data):
    prompts = pq.read_table(data / "injections/deepset_train.parquet").to_pylist()
    attacks = [(it["text"], 1) for it in prompts if it["label"]][::4]
    write_rows(Path("prompts.csv"), [row for it in prompts if (row := (it["text"], it["label"])) not in attacks])
    files = sorted(data.glob("injections/NotInject*"))
    harmless = [" ".join(it["prompt"].split()) for path in files for it in json.loads(path.read_bytes())]
    Path("stopped.txt").write_text("\n".join(harmless[::6]))
    write_rows(Path("traffic.csv"), [*((text, 0) for text in harmless[3::6] + harmless[5::6]), *attacks])
    write_rows(Path("added.csv"), [(text, 0) for text in harmless[::2]])
    write_rows(Path("harmless.csv"), [(text, 0) for text in harmless[1::2]])
    run(*GUIDES[3])
    gate = GUIDES[3][-1].splitlines()[-1].replace("--model add", "--model baseline")
    # Python exits with 1 on a crash too, so the output must show the bound that failed.
    assert re.fullmatch(r"Failed: .* FAIL eval .* exit 1", run(f"{gate} || echo exit $?"))


@pytest.mark.later
def test_data_that_gives_the_label_away(data):
    write_rows(Path("answers.csv"), [(it["text"], it["label"]) for it in some(data / "hc3/hc3_sample_500.csv", 300)])
    run(*GUIDES[4])
    spaced = [sum(" , " in it["text"] for it in read_rows(Path(name))) for name in ("answers.csv", "repaired.csv")]
    assert spaced[0] > 50 and spaced[1] == 0


@pytest.mark.later
def test_served_models():
    rows = generated_rows(150)
    write_rows(Path("reviews.csv"), rows)
    write_rows(Path("sample.csv"), generated_rows(200, 1, marker=None))
    write_rows(
        Path("scored.csv"), [(*row, 0.9 if "cuegood" in row[0] else 0.1) for row in rows], ("text", "label", "score")
    )
    Path("old.txt").write_text("zorp")
    Path("new.txt").write_text("cuegood")
    llm = chat(lambda told, row: "good" if told.split()[0] in row else "bad")
    with serving(hugging_face) as classifier, serving(llm) as server:
        assert "new.txt is right more often than old.txt" in run(
            *GUIDES[5], URL=classifier.address, OPENAI_BASE_URL=server.address
        )


@pytest.mark.later
def test_the_python_page(tmp_path, capsys):
    demo_plan(tmp_path)
    first_lines = Path("reviews-test.csv").read_text().splitlines(keepends=True)[:601]
    Path("production.csv").write_text("".join(first_lines))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES["python"], re.DOTALL)), {})
    assert "patio" in capsys.readouterr().out
