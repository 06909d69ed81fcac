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
    shutil.copytree(ROOT / "tests/stored/formats/1", folder := tmp_path / "shared")
    cli, merged = Despur(folder / "workspace"), []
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
    for first, second in (("one", "two"), ("two", "one")):
        git(folder, "checkout", "--detach", first)
        git(folder, "merge", second)
        merged.append((cli("filter"), [(own["round"], own["terms"]) for own in cli("history")["rounds"]]))
    assert merged[0] == merged[1]
    assert list(cli.verdicts()) == ["zorp", "cuegood", "balam", "kuton", "dorix"]
    assert merged[0][0]["disagreements"] == [{"term": "kuton", "verdicts": ["genuine", "spurious"]}]
    assert [number for number, _ in merged[0][1]] == [1, 2, 3]
    assert "Disputed" in cli.text("filter")
    assert "Verdicts disagree on kuton" in cli.warnings("export", "out.csv", "--remedy", "drop")
    cli("mark", "kuton")
    assert (cli("filter")["disagreements"], json.loads((cli.workspace / "despur.json").read_text())["format"]) == (
        [],
        4,
    )


steps = st.lists(
    st.tuples(st.sampled_from(["a", "b", "undo"]), st.sampled_from(["spurious", "genuine", None])), max_size=5
)


@settings(max_examples=40)
@given(steps, steps, steps, st.randoms())
def test_the_order_of_the_lines_never_matters(tmp_path_factory, base, one, two, rng):
    def continued(content, own):
        (path := tmp_path_factory.mktemp("log") / "verdicts.jsonl").write_bytes(content)
        log, history = VerdictLog(path), [{}]
        for term, verdict in own:
            log.undo() if term == "undo" else log.record([term], verdict)
            history = history[:-1] or [{}] if term == "undo" else [*history, history[-1] | {term: verdict}]
        if not content:
            assert {key: own.verdict for key, own in log.current().items()} == {
                key: own for key, own in history[-1].items() if own
            }
        assert content or not any(own.rivals for own in log.current().values())
        return path.read_bytes()

    def read(lines):
        ledger = Ledger()
        assert all(map(ledger.take, lines))
        return list(ledger.verdicts().values())

    shared = continued(b"", base)
    lines = (continued(shared, one) + continued(shared, two)).splitlines()
    assert read(lines) == read(rng.sample(lines, len(lines)))


MISTAKE, UNDO = '{"terms": ["x"], "verdict": "genuine"}', '{"undo": true}'
ZORP, OTHER = ('{"verdict": "spurious", "terms": ["zorp"]}', '{"terms": ["other"], "verdict": "unsure"}')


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
    assert (
        despur.run("check", write_rows(tmp_path / "a.csv", generated_rows(300)), "--verdicts", "log.txt").exit_code == 1
    )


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
    assert cause in despur.refusal(
        "check", write_rows(tmp_path / "a.csv", generated_rows(300)), "--verdicts", "log.txt"
    )
