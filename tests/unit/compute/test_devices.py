"""A shared GPU server, with stand-ins for the devices and the limits."""

import errno
import gc
import subprocess
import sys
import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from despur.core import quotas
from despur.core.commands.trial import command as trials
from despur.core.compute import cluster, executors, gpus, resources
from despur.core.compute.resources import Resources
from despur.core.errors import DespurWarning, InputError
from despur.core.models.batches import has_bfloat16
from despur.core.models.cnn import model as cnn
from despur.core.models.cnn.graphs import GraphedStep
from despur.core.models.cnn.network import CnnSettings, Weights
from despur.core.models.cnn.torch_trainer import TorchTrainer
from despur.core.models.heads import Head, PairsHead
from despur.core.models.spec import ModelSpec
from despur.core.models.words import WORD_RULES, Encoded, WordIds

STEP = gpus.step_on


@pytest.fixture
def server(monkeypatch):
    """Give it each card as (free MB, compute mode, what its step does)."""

    def install(*cards):
        def step(device):
            outcome = 1 if device == "cpu" else cards[int(device[5:])][2]
            if isinstance(outcome, str):
                raise RuntimeError(outcome)
            return STEP("cpu") * outcome

        listing = "".join(f"GPU-{at}, {free}, {mode}\n" for at, (free, mode, _) in enumerate(cards))
        monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=listing))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda at: SimpleNamespace(uuid=at))
        monkeypatch.setattr(gpus, "may_have_gpu", lambda: True)
        monkeypatch.setattr(gpus, "step_on", step)

    resources._usable.cache_clear()
    yield install
    resources._usable.cache_clear()


def test_a_card_without_figures_hides_nothing_of_the_others(server, monkeypatch):
    server(("[N/A]", "Default", 1), (60_000, "Exclusive_Process", 1))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (5 << 30, 0))
    assert gpus.listed_gpus() == [gpus.Gpu("cuda:1", 60_000 << 20, True), gpus.Gpu("cuda:0", 5 << 30)]


def test_the_freest_gpu_comes_first(server):
    server((4_000, "Default", 1), (60_000, "Default", 1))
    assert Resources().devices == ["cuda:1", "cuda:0"]


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        ((200, "Default", 1), "200 MB free"),
        ((9_000, "Default", "CUDA error: no kernel image is available"), "no kernel image"),
        ((9_000, "Exclusive_Process", "CUDA error: device is busy or unavailable"), "busy"),
        ((9_000, "Default", 0), "differ"),
    ],
)
def test_a_gpu_that_cannot_be_used_gives_way_to_the_cpu(server, card, cause):
    server(card)
    with pytest.warns(DespurWarning, match=cause):
        assert Resources().devices == ["cpu"]
    with pytest.raises(InputError, match=cause):
        Resources("cuda").check_device()


@pytest.mark.parametrize(
    ("mode", "processes", "workers"),
    [("Default", False, [["cuda:0", "cuda:1"]]), ("Exclusive_Process", True, [])],
)
def test_no_process_drives_two_cards(server, monkeypatch, mode, processes, workers):
    server((9_000, mode, 1), (8_000, mode, 1))
    started = []
    monkeypatch.setattr(executors, "_processes", lambda data, devices, **_: nullcontext(started.append(devices)))
    monkeypatch.setattr(executors, "run_task", lambda data, recipe, device: device)
    allowed = Resources(processes=processes)
    data = SimpleNamespace(resources=allowed, corpus=SimpleNamespace(tokens=SimpleNamespace(ids=[])))
    with trials._executor(allowed, ModelSpec())(data, 4) as submit:
        assert started == workers
        assert workers or {submit(None).result() for _ in range(4)} == {"cuda:0"}


def test_each_worker_of_a_machine_takes_its_own_gpu(server, monkeypatch):
    server((8_000, "Default", 1), (9_000, "Default", 1))
    addresses = ["tcp://a:1", "tcp://a:2", "tcp://b:1"]
    places, taken = cluster._places(SimpleNamespace(nthreads=lambda: addresses)), []
    monkeypatch.setattr(cluster, "run_task", lambda data, recipe, device: taken.append(device))
    monkeypatch.setattr(cluster, "work_alone", lambda: None)
    for address in addresses:
        monkeypatch.setattr("distributed.get_worker", lambda own=address: SimpleNamespace(address=own))
        cluster._run(SimpleNamespace(resources=Resources()), cluster._Sealed((None, places)))
    assert taken == ["cuda:0", "cuda:1", "cuda:0"]


def trainer_on(device, head=None):
    settings, rows = CnnSettings.of(ModelSpec()), Encoded(np.arange(40, dtype=np.int32) % 9 + 1, np.arange(0, 41, 5))
    weights = Weights.initial(settings, 10, 1, np.random.default_rng(0))
    return TorchTrainer(weights, settings, rows, np.arange(8) % 2, np.ones(8, np.float32), 0, device, head)


class Recordable(TorchDispatchMode):
    """Fails on what a CUDA graph cannot hold: a tensor on the host, or a result whose value or shape needs the data."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        on_host = [
            own
            for own in tree_leaves((arguments, options))
            if isinstance(own, torch.Tensor) and own.device.type != "meta"
        ]
        assert not on_host, f"{function} takes a tensor on the host"
        assert torch.Tag.data_dependent_output not in function.tags, f"{function} waits for the device"
        return function(*arguments, **options or {})


@pytest.mark.parametrize("head", [Head(), PairsHead()])
def test_the_training_step_could_be_recorded(monkeypatch, head):
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_, **__: None)
    trainer, batch = trainer_on("meta", head), torch.arange(8, device="meta")
    trainer._learn(batch, 16)
    with Recordable():
        trainer._learn(batch, 16)
        for slip in (lambda: batch.sum().item(), lambda: batch[batch > 0], lambda: batch + torch.ones(8)):
            with pytest.raises((AssertionError, NotImplementedError)):
                slip()


def test_graphs_share_a_pool_and_go_with_their_trainer(monkeypatch):
    pools, stream = [], SimpleNamespace(wait_stream=lambda _: None)
    stand_ins = {
        "Stream": lambda _: stream,
        "current_stream": lambda: stream,
        "device": nullcontext,
        "stream": nullcontext,
        "graph_pool_handle": object,
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: None),
        "graph": lambda graph, pool, **_: nullcontext(pools.append(pool)),
    }
    trainer = trainer_on("cpu")
    for name, own in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, own)
    trainer._graphed = GraphedStep(trainer._learn, "cuda:0")
    for size in (4, 4, 2, 2):
        trainer.train(np.arange(size))
    assert len(pools) == 2 and pools[0] is pools[1]
    graphed = weakref.ref(trainer._graphed)
    gc.disable()
    try:
        del trainer
        assert graphed() is None
    finally:
        gc.enable()


def test_emulated_bfloat16_does_not_count(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not has_bfloat16("cuda:0")


@pytest.mark.parametrize("name", ["cnn", "cnn2", "cnn3"])
def test_a_block_of_the_corpus_is_explained_on_the_gpu(server, monkeypatch, name):
    server((9_000, "Default", 1))
    monkeypatch.setattr(cnn, "_load", lambda device, weights: device)
    weights = Weights.initial(CnnSettings.of(ModelSpec(name)), 10, 1, np.random.default_rng(0))
    model = cnn.Cnn(weights, WordIds([], WORD_RULES[None]), np.empty(0), {"classes": "ab"}, Resources())
    assert model._network(Encoded(np.empty(2 * model.tokens_a_second, np.int32), np.zeros(1))) == "cuda:0"
    assert model._network(Encoded(np.empty(20, np.int32), np.zeros(1))) != "cuda:0"


@pytest.mark.parametrize(
    ("membership", "files", "variables"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": str(2**30)},
            {},
        ),
        (
            "2:cpu:/job\n1:memory:/",
            {
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": str(2**30),
            },
            {},
        ),
        ("0::/", {}, {"SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "1024"}),
    ],
)
def test_the_limits_of_a_container_or_a_job_are_kept(tmp_path, monkeypatch, membership, files, variables):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(quotas, "CGROUPS", tmp_path)
    monkeypatch.setattr(quotas, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(quotas, "cores", quotas.cores.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert (quotas.cores(), quotas.memory()) == (1, 2**30)


def test_a_file_system_without_locks_is_named(audited, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    assert "has no locks" in audited.refusal("mark", "zorp")
