"""Whole commands on a card, held to the same commands on the CPU."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from despur.core.compute.resources import Resources
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.model import Rule, State
from despur.core.models.spec import ModelSpec
from despur.core.models.transformer import family
from tests.conftest import Despur, failures, generated_rows, write_rows
from tests.support.checkpoints import built, opened
from tests.support.tiny_bert import checkpoint

pytestmark = pytest.mark.gpu


def relevance(cli, device, text="balam zorp cuebad dorix"):
    return np.array([token["relevance"] for token in cli("explain", text, "--device", device)["tokens"]])


def scores(cli, device, *arguments):
    predictions = cli("predict", "rows.csv", "--device", device, *arguments)["predictions"]
    return np.array([prediction["scores"]["good"] for prediction in predictions])


def trial_on(folder, device):
    cli = Despur(folder)
    audit = cli("audit", "rows.csv", "--device", device, "--epochs", 3)
    cli("mark", "zorp")
    done = cli.run("trial", "--remedy", "delete", "--remedy", "drop", "--seeds", 2, "--device", device, "--json")
    assert done.exit_code == 0 and "CUDA graphs" not in done.stderr, done.stderr
    return cli, audit, json.loads(done.stdout)


def test_a_cnn_is_audited_and_tried_with_the_cpus_verdict_and_the_same_figures_twice(tmp_path, device, monkeypatch):
    write_rows(tmp_path / "rows.csv", generated_rows(1_500))
    _, cpu_audit, cpu_trial = trial_on(tmp_path / "cpu", "cpu")
    if device == "cpu":
        monkeypatch.setattr("despur.core.repair.trial.training.stack_device", lambda *_: "cpu")
    cli, audit, trial = trial_on(tmp_path / "first", device)

    assert audit["model"]["device"] == device
    assert audit["candidates"][0]["term"] == cpu_audit["candidates"][0]["term"]
    assert audit["model"]["accuracy"] == pytest.approx(cpu_audit["model"]["accuracy"], abs=0.03)
    assert trial["outcome"] == cpu_trial["outcome"] == "repair"
    # A stack has dropout of its own, so equal figures would show that it was not used.
    assert trial["arms"] != cpu_trial["arms"]
    assert trial["arms"] == trial_on(tmp_path / "second", device)[2]["arms"]
    # The trial took the audited model as it was, and a card explains that as the kernels do.
    assert cli("audit", "--device", device)["model"]["accuracy"] == audit["model"]["accuracy"]
    assert relevance(cli, device) == pytest.approx(relevance(cli, "cpu"), abs=1e-3)
    assert scores(cli, device) == pytest.approx(scores(cli, "cpu"), abs=1e-3)


@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_a_transformer_is_audited_and_fixed_and_its_folder_passes_on_the_cpu(tmp_path, device, kind):
    built(tmp_path / "live", kind)
    write_rows(tmp_path / "rows.csv", generated_rows(200))
    cued = [(f"{text.split()[0]} cue{label}", label) for text, label in generated_rows(400, 1, marker=None)]
    write_rows(tmp_path / "production.csv", [row for row in dict.fromkeys(cued) if row[0].count("cue") == 1])
    on_cpu, cli = Despur(tmp_path / "cpu"), Despur(tmp_path / "card")
    expected = on_cpu("audit", "rows.csv", "--model", "hf:live", "--device", "cpu")["model"]
    model = cli("audit", "rows.csv", "--model", "hf:live", "--device", device)["model"]

    assert (model["relevance"], model["accuracy"]) == ("lrp", pytest.approx(expected["accuracy"], abs=0.011))
    assert relevance(cli, device) == pytest.approx(relevance(on_cpu, "cpu"), abs=1e-2)
    assert scores(cli, device) == pytest.approx(scores(on_cpu, "cpu"), abs=0.05)
    # It would be planned anew for every shape of batch.
    assert torch.backends.cuda.cudnn_sdp_enabled() == (device == "cpu")
    fix = cli("fix", "--production", "production.csv", "--tolerance", 1, "--device", device)
    assert fix["remedy"].startswith("patch") and fix["after"]["accuracy"] > 0.8
    assert failures(cli, "--model", "fixed", "--device", "cpu") == []


def test_a_bare_encoder_is_fine_tuned_and_probed(tmp_path, device):
    name = checkpoint(tmp_path / "encoder", head=False)
    write_rows(tmp_path / "rows.csv", generated_rows(300))
    cli = Despur(tmp_path / "workspace")
    assert (
        cli("audit", "rows.csv", "--model", name, "--epochs", 12, "--learning-rate", 0.003, "--device", device)[
            "model"
        ]["accuracy"]
        > 0.65
    )
    cli("train", "--model", name.replace("hf:", "probe:"), "--device", device)
    assert relevance(cli, device) == pytest.approx(relevance(cli, "cpu"), abs=1e-2)


@pytest.mark.parametrize("cards", [1, 2])
def test_a_model_that_fits_only_in_16_bits_runs_on_as_many_cards_as_it_needs(tmp_path, device, monkeypatch, cards):
    names = [device] if cards == 1 else [f"cuda:{number}" for number in range(torch.cuda.device_count())][:2]
    if len(names) < cards or (cards > 1 and device == "cpu"):
        pytest.skip("This takes two GPUs")
    built(tmp_path, "llama", num_hidden_layers=6).to(torch.bfloat16).save_pretrained(tmp_path)
    rows = Rows.of(Texts.of(text for text, _ in generated_rows(20)), Tokenizer())
    expected = opened(tmp_path).explain(rows, Rule(), np.ones(20, int))

    size = (tmp_path / "model.safetensors").stat().st_size
    monkeypatch.setattr(Resources, "room", dict.fromkeys(names, 2 * size // cards))
    state = State(facts={"classes": ["bad", "good"], "pretrained": True})
    model = family.restore(ModelSpec(f"hf:{tmp_path}"), state, Resources(names[0]))
    assert {(str(weight.device), weight.dtype) for weight in model.network.parameters()} == {
        (name, torch.bfloat16) for name in names
    }
    assert model.default_method == "lrp"
    assert np.corrcoef(model.explain(rows, Rule(), np.ones(20, int)).relevance, expected.relevance)[0, 1] > 0.95


def test_only_the_card_that_is_used_gets_a_context(tmp_path, device):
    if device == "cpu" or torch.cuda.device_count() < 2:
        pytest.skip("This takes two GPUs")
    built(tmp_path / "live")
    write_rows(tmp_path / "rows.csv", generated_rows(200))
    script = """
import despur, torch
despur.audit("rows.csv", model="hf:live", device="cuda:1").train("cnn", epochs=1)
print([number for number in range(torch.cuda.device_count()) if torch._C._cuda_hasPrimaryContext(number)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[1]"
