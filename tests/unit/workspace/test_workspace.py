"""What goes wrong with a workspace, and that no verdict is lost to it."""

import json
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from benchmarks import kills
from despur.core.workspace.jobs import Jobs
from despur.core.workspace.log.verdict_log import VerdictLog
from tests.conftest import ROOT, Despur, generated_rows, run_process, snapshot, write_rows


@pytest.fixture
def marked(despur, tmp_path):
    """Make an audit with one verdict, whose input the test may change."""
    despur("audit", write_rows(tmp_path / "data.csv", generated_rows(300)))
    despur("mark", "zorp")
    return despur


def wait_for(condition, seconds=120):
    """Wait until the condition holds, or fail after so many seconds."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_log_cut_at_any_byte_keeps_its_whole_lines_and_takes_more(tmp_path):
    path = tmp_path / "verdicts.jsonl"
    VerdictLog(path).record(["one"], "spurious")
    first = path.read_bytes()
    VerdictLog(path).record(["två"], "genuine", "é")
    both = path.read_bytes()
    for size in range(len(first), len(both)):
        path.write_bytes(both[:size])
        VerdictLog(path).record(["three"], "unsure")
        lacks_only_its_newline = size == len(both) - 1
        expected = ["one", "två", "three"] if lacks_only_its_newline else ["one", "three"]
        assert list(VerdictLog(path).current()) == expected


def test_a_full_disk_fails_the_mark_and_loses_no_earlier_one(audited):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (120, 120))

    audited("mark", "zorp")
    for arguments in (["mark", "balam"], ["audit", "--seed", 1]):
        result = run_process(*arguments, "-w", audited.workspace, preexec_fn=fill_disk)
        assert (result.returncode, result.stdout) == (3, "")
        assert "Traceback" not in result.stderr
    audited("mark", "dorix")
    assert list(audited.verdicts()) == ["zorp", "dorix"]
    assert audited("scan")["candidates"][0]["term"] == "zorp"


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: b"[]",
        lambda content: content[:-9] + bytes(8) + b"\1",
    ],
    ids=["empty", "cut", "other JSON", "garbled"],
)
def test_damaged_derived_files_are_made_again(audited, damage):
    def answers():
        return audited("scan"), audited("show", "zorp"), audited("explain", "--row", 3), audited("audit")

    before = answers()
    for path, content in snapshot(audited.workspace / "derived").items():
        path.write_bytes(damage(content))
    assert answers() == before


def test_a_workspace_from_git_has_no_derived_files_and_gives_the_same(tried):
    before = tried("scan"), tried("explain", "zorp balam", "--model", "scatter")
    shutil.rmtree(tried.workspace / "derived")
    assert (tried("scan"), tried("explain", "zorp balam", "--model", "scatter")) == before


@pytest.mark.parametrize("command", ["scan", "mark a", "audit", "filter", "undo", "demo --headless", "check"])
def test_a_newer_format_is_refused_untouched(audited, command):
    (audited.workspace / "despur.json").write_text('{"format": 99}')
    before = snapshot(audited.workspace)
    assert "format 99" in audited.refusal(*command.split())
    assert snapshot(audited.workspace) == before


def test_a_workspace_of_format_1_opens_whole(tmp_path):
    shutil.copytree(ROOT / "tests/stored/formats/1", tmp_path / "old")
    old = Despur(tmp_path / "old/workspace")
    assert old("filter")["verdicts"] == [
        {"term": "zorp", "verdict": "spurious", "note": "planted"},
        {"term": "cuegood", "verdict": "genuine", "note": None},
    ]
    assert old("scan", "--method", "purity", "--top", 1)["candidates"][0]["rows"] > 0
    assert old("history", 1)["recommended"] == old("export", "out.csv")["remedy"] == "delete"
    assert [token["read"] for token in old("explain", "zorp balam", "--model", "delete")["tokens"]] == [False, True]


def test_a_changed_input_is_noticed_and_the_verdicts_outlive_it(marked, tmp_path):
    write_rows(tmp_path / "data.csv", generated_rows(200, 1))
    assert "data.csv has changed" in run_process("scan", "-w", marked.workspace).stderr
    assert marked("audit")["corpus"]["rows"] == 200
    assert marked.verdicts() == {"zorp": "spurious"}


def test_a_moved_workspace_without_its_input_says_what_still_works(marked, tmp_path):
    before = marked("scan")
    (tmp_path / "data.csv").unlink()
    moved = marked.copied_to(tmp_path / "far/away")
    result = run_process("scan", "--json", "-w", moved.workspace)
    assert json.loads(result.stdout) == before
    assert "is missing" in result.stderr
    assert moved("export", "out.csv", "--remedy", "delete")["rows"] == 200
    shutil.rmtree(moved.workspace / "derived")
    assert "Verdicts can still be given" in moved.refusal("scan")
    moved("mark", "balam")
    assert list(moved.verdicts()) == ["zorp", "balam"]


def test_a_workspace_from_a_stranger_runs_no_code(audited, tmp_path):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    path = audited.workspace / "despur.json"
    path.write_text(path.read_text().replace('"name": "cnn"', '"name": "py:trap:model"'))
    shutil.rmtree(audited.workspace / "derived")
    for command in (
        ["scan"],
        ["explain", "a"],
        ["audit"],
        ["trial", "--filter", "ncof", "--sigma", 1],
        ["report", "a.html"],
    ):
        assert "never imports code" in audited.refusal(*command)
    assert not (tmp_path / "sprung").exists()


def test_the_loop_opens_no_socket(despur, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(200)))
    despur("mark", "zorp")
    assert despur("trial", "--remedy", "delete", "--seeds", 1, "--threads", 1)["recommended"] == "delete"


@pytest.mark.later
def test_kills_at_random_moments_lose_no_verdict(marked):
    assert kills.kill_at_random(marked.workspace, 6) == {"audit": 2, "mark": 2, "trial": 2}


def test_processes_mark_scan_and_train_at_once(audited):
    commands = [["train", "--seed=1"], ["train", "--seed=2"], ["scan", "--method=z"]]
    running = [
        subprocess.Popen([sys.executable, "-m", "despur", *command, "-w", audited.workspace], stdout=subprocess.DEVNULL)
        for command in commands
    ]
    assert kills.mark_at_once(audited.workspace, 8, 2) == 16
    assert [process.wait() for process in running] == [0, 0, 0]
    assert len(json.loads((audited.workspace / "despur.json").read_text())["models"]) == 3


def test_jobs_are_followed_cancelled_and_seen_to_die(audited):
    audited("mark", "zorp")
    jobs = Jobs(audited.workspace)
    cancelled, killed = (jobs.start("Trial", ["trial", "--seeds=50", "--threads=1"]) for _ in range(2))
    assert audited("jobs", cancelled.id, "--cancel")["jobs"][0]["state"] == "cancelled"
    pid = json.loads((audited.workspace / f"jobs/{killed.id}/job.json").read_text())["pid"]
    subprocess.run(["kill", "-9", str(pid)], check=True)
    wait_for(lambda: jobs.get(killed.id).state == "failed")
    for arguments, state, printed in (
        (["show", "zorp"], "done", "100% are good"),
        (["train", "--model=odd"], "failed", "no model 'odd'"),
    ):
        [job] = audited("jobs", jobs.start("Job", arguments).id, "--follow")["jobs"]
        assert job["state"] == state
        assert printed in job["log"]
    assert [job["state"] for job in audited("jobs")["jobs"]] == ["failed", "done", "failed", "cancelled"]
