"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import threading
import time

import pytest
from distributed import Client, LocalCluster

from .conftest import Despur, generated_rows, write_rows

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
