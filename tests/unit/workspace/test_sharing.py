"""Two people, one workspace, and git."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from despur.core.workspace.log.ledger import Ledger
from despur.core.workspace.log.verdict_log import VerdictLog
from tests.conftest import ROOT, Despur, generated_rows, write_rows
from tests.support.git import commit, git


def test_branches_of_format_1_merge_in_either_order_to_the_same(tmp_path):
    folder = tmp_path / "shared"
    shutil.copytree(ROOT / "tests/stored/formats/1", folder)
    cli = Despur(folder / "workspace")
    with (cli.workspace / "verdicts.jsonl").open("a") as log:
        log.write('{"terms": ["mistake"], "verdict": "spurious"}\n')
    git(folder, "init", "-b", "base")
    commit(folder)
    for branch, term, verdict in (("one", "balam", "spurious"), ("two", "dorix", "genuine")):
        git(folder, "checkout", "-b", branch, "base")
        assert cli("undo")["undone"] == ["mistake"]
        cli("mark", term)
        cli("mark", "kuton", "--as", verdict)
        cli("trial", "--model", "svm", "--remedy", "delete", "--seeds", 1, "--threads", 1)
        commit(folder)

    merged = []
    for first, second in (("one", "two"), ("two", "one")):
        git(folder, "checkout", "--detach", first)
        git(folder, "merge", second)
        verdicts = cli("filter")
        rounds = [(trial["round"], trial["terms"]) for trial in cli("history")["rounds"]]
        merged.append((verdicts, rounds))
    assert merged[0] == merged[1]

    verdicts, rounds = merged[0]
    assert list(cli.verdicts()) == ["zorp", "cuegood", "balam", "kuton", "dorix"]
    assert verdicts["disagreements"] == [{"term": "kuton", "verdicts": ["genuine", "spurious"]}]
    assert [number for number, _ in rounds] == [1, 2, 3]
    assert "Disputed" in cli.text("filter")
    assert "Verdicts disagree on kuton" in cli.warnings("export", "out.csv", "--remedy", "drop")
    cli("mark", "kuton")
    assert cli("filter")["disagreements"] == []
    assert json.loads((cli.workspace / "despur.json").read_text())["format"] == 4


STEPS = st.lists(
    st.tuples(st.sampled_from(["a", "b", "undo"]), st.sampled_from(["spurious", "genuine", None])), max_size=5
)


def continue_log(folder, content, steps):
    """Take the steps in a log that starts with `content`, and return its content afterwards."""
    path = folder / "verdicts.jsonl"
    path.write_bytes(content)
    log = VerdictLog(path)
    history = [{}]
    for term, verdict in steps:
        if term == "undo":
            log.undo()
            history = history[:-1] or [{}]
        else:
            log.record([term], verdict)
            history.append(history[-1] | {term: verdict})
    if not content:
        expected = {term: verdict for term, verdict in history[-1].items() if verdict}
        assert {term: judged.verdict for term, judged in log.current().items()} == expected
        assert not any(judged.rivals for judged in log.current().values())
    return path.read_bytes()


def verdicts_in(lines):
    """Return the verdicts that lines of a log add up to."""
    ledger = Ledger()
    assert all(map(ledger.take, lines))
    return list(ledger.verdicts().values())


@settings(max_examples=40)
@given(STEPS, STEPS, STEPS, st.randoms())
def test_the_order_of_the_lines_never_matters(tmp_path_factory, shared_steps, first_steps, second_steps, rng):
    shared = continue_log(tmp_path_factory.mktemp("log"), b"", shared_steps)
    first_branch = continue_log(tmp_path_factory.mktemp("log"), shared, first_steps)
    second_branch = continue_log(tmp_path_factory.mktemp("log"), shared, second_steps)
    lines = (first_branch + second_branch).splitlines()
    assert verdicts_in(lines) == verdicts_in(rng.sample(lines, len(lines)))


MISTAKE = '{"terms": ["x"], "verdict": "genuine"}'
UNDO = '{"undo": true}'
ZORP = '{"verdict": "spurious", "terms": ["zorp"]}'
OTHER = '{"terms": ["other"], "verdict": "unsure"}'


@pytest.mark.parametrize(
    "lines",
    [
        ["", ZORP],
        [f"\ufeff{ZORP}\r"],
        ["<<<<<<< HEAD", OTHER, "=======", ZORP, ">>>>>>> two"],
        [MISTAKE, "<<<<<<< HEAD", UNDO, ZORP, "=======", UNDO, ">>>>>>> two"],
    ],
)
def test_a_log_is_a_log_however_it_starts(despur, tmp_path, lines):
    (tmp_path / "log.txt").write_text("\n".join([*lines, ""]))
    corpus = write_rows(tmp_path / "a.csv", generated_rows(300))
    assert despur.run("check", corpus, "--verdicts", "log.txt").exit_code == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<<<<<<< HEAD\nzorp\n=======\n>>>>>>> two\n", "conflict"),
        (f"{OTHER}\n{ZORP[:-9]}\n{OTHER}\n", "Line 2"),
        ("zorp,spurious\n", "more than a term"),
    ],
)
def test_the_gate_refuses_verdicts_that_it_cannot_read(despur, tmp_path, content, cause):
    (tmp_path / "log.txt").write_text(content)
    corpus = write_rows(tmp_path / "a.csv", generated_rows(300))
    assert cause in despur.refusal("check", corpus, "--verdicts", "log.txt")
