"""A shared GPU server, with stand-ins for the devices and the limits."""

import errno
import gc
import subprocess
import sys
import weakref
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from despur.core import quotas
from despur.core.compute import cluster, executors, gpus, resources
from despur.core.compute.resources import Resources
from despur.core.errors import DespurWarning, InputError
from despur.core.models.batches import has_bfloat16
from despur.core.models.cnn import model as cnn
from despur.core.models.cnn.graphs import GraphedStep
from despur.core.models.cnn.network import CnnSettings, Learner, Weights
from despur.core.models.cnn.stack_trainer import StackTrainer
from despur.core.models.heads import Head, PairsHead
from despur.core.models.spec import ModelSpec
from despur.core.models.words import WORD_RULES, Encoded, WordIds
from despur.core.repair.trial import training
from despur.core.repair.trial.recipes import Recipe
from despur.core.repair.trial.training import TrialTask
from tests.conftest import generated_rows, write_rows

STEP = gpus.step_on


@pytest.fixture
def server(monkeypatch):
    """Give it each card as (free MB, compute mode, what its step does). It returns the cards that get a context."""
    opened = []

    def install(*cards, total=80 << 30):
        def step(device):
            if device == "cpu":
                return STEP("cpu")
            opened.append(device)
            outcome = cards[int(device[5:])][2]
            if isinstance(outcome, str):
                raise RuntimeError(outcome)
            return STEP("cpu") * outcome

        def free_memory(device):
            opened.append(str(device))
            free = cards[device.index][0]
            return (free << 20 if isinstance(free, int) else total // 2), total

        listing = "".join(f"GPU-{number}, {free}, {mode}\n" for number, (free, mode, _) in enumerate(cards))
        monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=listing))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(
            torch.cuda, "get_device_properties", lambda number: SimpleNamespace(uuid=number, total_memory=total)
        )
        monkeypatch.setattr(torch.cuda, "mem_get_info", free_memory)
        monkeypatch.setattr(gpus, "may_have_gpu", lambda: True)
        monkeypatch.setattr(gpus, "step_on", step)
        return opened

    monkeypatch.setattr(resources, "_chosen_gpus", {})
    return install


def test_an_instance_of_mig_is_measured_when_it_is_started(server):
    opened = server(("[N/A]", "Default", 1), total=10 << 30)
    assert (gpus.listed_gpus(), opened) == ([gpus.Gpu("cuda:0", 10 << 30)], [])
    assert Resources().room == {"cuda:0": 5 << 30}


def test_an_instance_of_mig_is_not_given_the_memory_of_its_whole_card(server):
    server((70_000, "Exclusive_Process", 1), total=10 << 30)
    assert gpus.listed_gpus() == [gpus.Gpu("cuda:0", 10 << 30, True)]


def test_the_freest_gpu_comes_first_and_no_other_gets_a_context(server):
    opened = server((4_000, "Default", 1), (60_000, "Default", 1))
    assert (Resources().devices, set(opened)) == (["cuda:1", "cuda:0"], {"cuda:1"})


def test_a_worker_whose_card_fails_takes_the_first(server):
    server((4_000, "Default", "CUDA error: uncorrectable ECC error"), (60_000, "Default", 1))
    assert Resources().on_if_usable("cuda:0").devices == ["cuda:1"]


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
    ("mode", "model", "workers"),
    [
        ("Default", "hf:x", ["cuda:0", "cuda:1"]),
        ("Exclusive_Process", "hf:x", ["cuda:0"]),
        ("Default", "cnn", ["cpu", "cpu"]),
        ("Default", "svm", ["cpu", "cpu"]),
    ],
)
def test_a_trial_has_one_worker_a_card_and_only_for_a_model_that_needs_it(server, monkeypatch, mode, model, workers):
    opened = server((9_000, mode, 1), (8_000, mode, 1))
    monkeypatch.setattr(executors, "thread_count", lambda: 2)
    assert executors.worker_devices(Resources(), ModelSpec(model), 1_000, 4) == workers
    assert set(opened) == set(workers[:1]) - {"cpu"}


def test_a_trials_cnns_go_to_a_gpu_only_if_they_would_take_long(server, monkeypatch):
    opened = server((9_000, "Default", 1))
    monkeypatch.setattr(training, "thread_count", lambda: 2)

    def device_for(tokens, models, device="auto"):
        corpus = SimpleNamespace(train=[0], tokens=SimpleNamespace(lengths=np.array([tokens])))
        return training.stack_device(SimpleNamespace(corpus=corpus, resources=Resources(device)), ModelSpec(), models)

    assert (device_for(500_000, 1), device_for(20_000, 16), opened) == (None, None, [])
    assert [device_for(500_000, 16), device_for(10**7, 1), device_for(100, 1, "cuda")] == ["cuda:0"] * 3


def test_small_jobs_do_not_import_torch_on_a_gpu_server(tmp_path):
    write_rows(tmp_path / "a.csv", generated_rows(400))
    script = """
import sys, despur
from despur.core.compute import gpus
gpus.may_have_gpu = lambda: True
audit = despur.audit("a.csv")
audit.explain("zorp")
audit.mark("zorp")
audit.trial("drop", seeds=1)
audit.fix()
sys.exit("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_each_worker_of_a_machine_takes_its_own_gpu(server, monkeypatch):
    opened = server((8_000, "Default", 1), (9_000, "Default", 1))
    addresses = ["tcp://a:1", "tcp://a:2", "tcp://b:1"]
    places = cluster._places(SimpleNamespace(nthreads=lambda: addresses))
    monkeypatch.setattr(cluster, "run_task", lambda data, task, resources: resources.device)
    monkeypatch.setattr(cluster, "work_alone", lambda: None)

    def device_at(address):
        monkeypatch.setattr("distributed.get_worker", lambda: SimpleNamespace(address=address))
        task = TrialTask(Recipe(ModelSpec("hf:x")))
        return cluster._run(SimpleNamespace(resources=Resources()), cluster._Sealed((task, places)))

    assert (device_at(addresses[0]), set(opened)) == ("cuda:0", {"cuda:0"})
    assert list(map(device_at, addresses[1:])) == ["cuda:1", "cuda:0"]


def trainer_on(device, head=None):
    settings = replace(CnnSettings.of(ModelSpec()), word_dropout=0.1)
    rows = Encoded(np.arange(80, dtype=np.int32) % 9 + 1, np.array([0, 2, 4, 6, 8, 26, 44, 62, 80]))
    weights = Weights.initial(settings, 10, 1, np.random.default_rng(0))
    learners = [Learner(weights, rows, np.arange(8) % 2, np.ones(8, np.float32), seed) for seed in range(2)]
    return StackTrainer(learners, settings, head or Head(), device)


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
    trainer, batch = trainer_on("meta", head), torch.arange(16, device="meta").view(2, 8)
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
    for first in (0, 0, 4, 4):
        trainer.train(np.tile(np.arange(first, first + 4), (1, 2, 1)))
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
def test_a_block_of_the_corpus_is_explained_on_a_gpu_only_if_that_is_started(server, monkeypatch, name):
    server((9_000, "Default", 1))
    monkeypatch.setattr(cnn.Cnn, "_on_gpu", "the GPU")
    weights = Weights.initial(CnnSettings.of(ModelSpec(name)), 10, 1, np.random.default_rng(0))
    model = cnn.Cnn(weights, WordIds([], WORD_RULES[None]), np.empty(0), {"classes": "ab"}, Resources())
    block, row = (Encoded(np.empty(size, np.int32), np.zeros(1)) for size in (2 * model.tokens_a_second, 20))
    assert model._network(block) != "the GPU"
    assert Resources().devices == ["cuda:0"]
    assert model._network(block) == "the GPU" != model._network(row)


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
