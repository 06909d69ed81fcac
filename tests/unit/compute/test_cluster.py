"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster

from tests.conftest import Despur, generated_rows, write_rows
from tests.support.tiny_bert import checkpoint

pytestmark = pytest.mark.later


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_many_files_are_counted_as_they_are_locally(client, tmp_path):
    paths = [write_rows(tmp_path / f"{seed}.csv", generated_rows(200, seed, marker=f"Zörp{seed}")) for seed in range(3)]
    before = tasks_run(client)
    remote = Despur(tmp_path / "remote")("audit", *paths, "--cluster", client.scheduler.address)
    assert tasks_run(client) > before
    assert remote | {"workspace": ""} == Despur(tmp_path / "local")("audit", *paths) | {"workspace": ""}


def test_a_probe_is_encoded_and_scored_on_the_workers_alone(client, tmp_path, monkeypatch):
    from despur.core.find.bag_model import BagModel
    from despur.core.models.transformer.embedding import Embedder
    from despur.core.models.transformer.probe import LinearProbe

    path, on_cluster = write_rows(tmp_path / "a.csv", generated_rows(400)), ("--cluster", client.scheduler.address)
    model = "--model", checkpoint(tmp_path / "bare", head=False).replace("hf:", "probe:")
    local, remote = Despur(tmp_path / "local"), Despur(tmp_path / "remote")
    audit, score = local("audit", path, *model), local("score", path)
    monkeypatch.setattr(Embedder, "embed", None)
    monkeypatch.setattr(BagModel, "residuals", None)
    assert remote("audit", path, *model, *on_cluster) | {"workspace": ""} == audit | {"workspace": ""}
    monkeypatch.setattr(LinearProbe, "_logits", None)
    assert remote("score", path, *on_cluster) == score


def test_a_trial_equals_the_local_one_though_a_worker_is_killed(client, audited, tried_once):

    victim, killed = next(iter(client.run(os.getpid).values())), []

    def kill_in_mid_trial():
        while not list(audited.workspace.glob("derived/*/*-predictions-*")):
            time.sleep(0.02)
        os.kill(victim, 9)
        killed.append(len(list(audited.workspace.glob("derived/*/*-predictions-*"))))

    audited("mark", "zorp")
    threading.Thread(target=kill_in_mid_trial, daemon=True).start()
    remote, local = audited("trial", "--seeds", 2, "--cluster", client.scheduler.address), tried_once("history", 1)
    assert killed[0] < 15
    assert (remote["arms"], remote["recommended"]) == (local["arms"], local["recommended"])


def test_an_unreachable_scheduler_is_a_clear_error(audited):
    audited("mark", "zorp")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in audited.refusal(
            "trial", "--cluster", f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        )


@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_a_trial_ends_when_the_scheduler_or_every_worker_is_lost(audited, lost):
    audited("mark", "zorp")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    options = {"stderr": subprocess.DEVNULL}
    parts = {
        "scheduler": subprocess.Popen(
            [
                *dask,
                "scheduler",
                "--host=127.0.0.1",
                f"--port={port}",
                "--dashboard-address=127.0.0.1:0",
                "--no-dashboard",
            ],
            **options,
        ),
        "worker": subprocess.Popen(
            [*dask, "worker", address, "--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"], **options
        ),
    }
    script = "import despur.cli, despur.core.compute.cluster as c; c.IDLE_SECONDS = 3; despur.cli.main()"
    try:
        Client(address, timeout=60, set_as_default=False).close()
        trial = subprocess.Popen(
            [sys.executable, "-c", script, "trial", "--cluster", address, "-w", audited.workspace],
            stderr=subprocess.PIPE,
            text=True,
        )
        while not list(audited.workspace.glob("derived/*/*-predictions-*")) and trial.poll() is None:
            time.sleep(0.05)
        parts[lost].kill()
        said = trial.communicate(timeout=60)[1]
    finally:
        for process in parts.values():
            process.kill()
            process.wait()
    assert trial.returncode == 3
    assert f"{lost} " in said and "a trial resumes" in said


@pytest.mark.parametrize("finished", [False, True], ids=["sent after the loss", "lost before it is fetched"])
def test_no_task_outlives_the_cluster(finished):
    script = f"""
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from despur.core.compute.cluster import _watched

task = Mock(result=lambda: time.sleep(600))
if {finished}:
    task.add_done_callback = lambda call: ThreadPoolExecutor().submit(call, task)
with _watched(Mock(sync=Mock(side_effect=OSError))) as follow:
    time.sleep({0 if finished else 2})
    print(follow(task).exception(20))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True)
    assert "no longer answers" in done.stdout
